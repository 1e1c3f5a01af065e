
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

// Its log() reads a table, which its driver for Mali cannot always place. With
// s = (m - 1) / (m + 1), log(m) = 2 * (s + s^3 / 3 + s^5 / 5 + ...).
OVERLOAD float own_log(float x) {
  int exponent;
  float m = frexp(x, &exponent);
  const bool is_low = m < M_SQRT1_2_F;
  m = is_low ? m * 2 : m;
  const float s = (m - 1) / (m + 1), t = s * s;
  const float rest = t * (1.0f / 3 + t * (1.0f / 5 + t * (1.0f / 7 + t * (1.0f / 9))));
  const float y = (float)(exponent - is_low) * M_LN2_F + 2 * (s + s * rest);
  return x > 0 ? (x < INFINITY ? y : x) : x == 0 ? -INFINITY : NAN;
}

#define BY_HALVES(name, type)                                                  \
  OVERLOAD type name(type x) { return (type)(name(x.lo), name(x.hi)); }
#define FOR_VECTORS(name)                                                      \
  BY_HALVES(name, float2) BY_HALVES(name, float4)                              \
  BY_HALVES(name, float8) BY_HALVES(name, float16)
FOR_VECTORS(own_sin)
FOR_VECTORS(own_cos)
FOR_VECTORS(own_log)
#undef sin
#undef cos
#undef log
#define sin own_sin
#define cos own_cos
#define log own_log
#endif
