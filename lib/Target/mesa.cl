
// No macro tells Mesa's drivers apart, but they need a compiler this new.
#if __clang_major__ < 15
static inline int stay_rolled(int end) { return end; }
#else
// Whatever its pragma says, Mesa unrolls a short loop whose end it knows, and then
// starts all its reads at once, which spills. Every launch has one dimension.
static inline int stay_rolled(int end) { return end * (int)get_work_dim(); }

// It cannot link sin() and cos() with some releases of its library.
// 32 binary digits of 2 / pi, counted from 32 zeros before them.
static inline ulong digits_from(uint first) {
  const ulong a = 0xA2F9836EUL, b = 0x4E441529FC2757D1UL,
              c = 0xF534DDC0DB629599UL, d = 0x3C439041FE5163ABUL;
  const ulong high = first < 64 ? a : first < 128 ? b : first < 192 ? c : d;
  const ulong low = first < 64 ? b : first < 128 ? c : d;
  return (high << first % 64 | low >> 1 >> (63 - first % 64)) >> 32;
}

// sin(x + quarters * pi / 2), for x >= 0. Payne and Hanek's reduction multiplies
// x by just those digits of 2 / pi that matter modulo 4.
static inline float shifted_sine(float x, uint quarters) {
  float r = x;
  if (x > 0.75f) {
    const ulong mantissa = as_uint(x) & 0x7FFFFF | 0x800000;
    const uint first = (as_uint(x) >> 23) - 120;
    const ulong turns = (mantissa * digits_from(first) << 32) +
                        mantissa * digits_from(first + 32) +
                        (mantissa * digits_from(first + 64) >> 32);
    quarters += (uint)((turns + (1UL << 61)) >> 62);
    r = (float)as_long(turns << 2) * (M_PI_2_F * 0x1p-64f);
  }
  // Taylor's series suffice up to pi / 4.
  const float s = r * r;
  const float sine = r + r * s * (-1.0f / 6 + s * (1.0f / 120 +
                     s * (-1.0f / 5040 + s * (1.0f / 362880))));
  const float cosine = 1 + s * (-0.5f + s * (1.0f / 24 + s * (-1.0f / 720 +
                       s * (1.0f / 40320 + s * (-1.0f / 3628800)))));
  const float y = quarters & 1 ? cosine : sine;
  return x < INFINITY ? (quarters & 2 ? -y : y) : NAN;
}

#define OVERLOAD static inline __attribute__((overloadable))
OVERLOAD float own_sin(float x) {
  return copysign(1.0f, x) * shifted_sine(fabs(x), 0);
}
OVERLOAD float own_cos(float x) { return shifted_sine(fabs(x), 1); }
#define DEFINE_BY_HALVES(type)                                                 \
  OVERLOAD type own_sin(type x) { return (type)(own_sin(x.lo), own_sin(x.hi)); } \
  OVERLOAD type own_cos(type x) { return (type)(own_cos(x.lo), own_cos(x.hi)); }
DEFINE_BY_HALVES(float2)
DEFINE_BY_HALVES(float4)
DEFINE_BY_HALVES(float8)
DEFINE_BY_HALVES(float16)
#undef sin
#undef cos
#define sin own_sin
#define cos own_cos
#endif
