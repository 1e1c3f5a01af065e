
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

// Its log(), expm1() and pow() read tables, which its driver for Mali cannot
// always place, and its erf() takes a vector through memory.

// The m between the roots of a half and of two for which x = m * 2^exponent.
static inline float near_one(float x, int *exponent) {
  const float m = frexp(x, exponent);
  *exponent -= m < M_SQRT1_2_F;
  return m < M_SQRT1_2_F ? m * 2 : m;
}
// With s = (m - 1) / (m + 1), log(m) = 2 * (s + s^3 / 3 + s^5 / 5 + ...).
static inline float beyond_first_term(float s) {
  const float t = s * s;
  return s * t * (1.0f / 3 + t * (1.0f / 5 + t * (1.0f / 7 + t * (1.0f / 9))));
}
OVERLOAD float own_log(float x) {
  int exponent;
  const float m = near_one(x, &exponent), s = (m - 1) / (m + 1);
  const float y = (float)exponent * M_LN2_F + 2 * (s + beyond_first_term(s));
  return x > 0 ? (x < INFINITY ? y : x) : x == 0 ? -INFINITY : NAN;
}

// a * b - c, where c is so close to the product that its rounding would show.
// Dekker's parts of 12 bits multiply exactly.
static inline float product_minus(float a, float b, float c) {
  const float a_high = as_float(as_uint(a) & ~0xFFFu), a_low = a - a_high;
  const float b_high = as_float(as_uint(b) & ~0xFFFu), b_low = b - b_high;
  return a_high * b_high - c + a_high * b_low + a_low * b_high + a_low * b_low;
}
// exp(y * log(x)) magnifies the logarithm's error, so that is held as two floats.
static inline float power_of_positive(float x, float y) {
  int exponent;
  const float m = near_one(x, &exponent), sum = m + 1, s = (m - 1) / sum;
  const float s_low = -(product_minus(s, sum, m - 1) + s * (m - (sum - 1))) / sum;
  // The high part of log(2) has so few bits that this is exact.
  const float whole = (float)exponent * 0.693359375f, first = whole + 2 * s;
  const float rest = 2 * s - (first - whole) + (float)exponent * -2.12194440e-4f +
                     2 * (s_low + beyond_first_term(s));
  const float high = first + rest, low = rest - (high - first);
  const float product = y * high, power = exp(product);
  const float missing = product_minus(y, high, product) + y * low;
  return power > 0 && power < INFINITY ? power + power * missing : power;
}
OVERLOAD float own_pow(float x, float y) {
  const float size = fabs(x);
  const bool is_usual = size > 0 && size < INFINITY, is_whole = y == floor(y);
  const float power =
      y == 0 || (size == 1 && (x > 0 || y == y)) ? 1
      : x != x || y != y                         ? NAN
      : is_usual                                 ? power_of_positive(size, y)
      : (size > 0) == (y > 0)                    ? INFINITY
                                                 : 0;
  return is_whole ? (y / 2 == floor(y / 2) ? power : copysign(power, x))
         : x < 0 && is_usual ? NAN
                             : power;
}

// What the rounding of sum = a + b has lost, by Knuth's method.
static inline float lost_in_sum(float a, float b, float sum) {
  const float of_b = sum - a;
  return a - (sum - of_b) + (b - of_b);
}
// Nor can it link fma() for a device that lacks the instruction. Boldo and
// Melquiond avoid a second rounding: the small terms' sum is rounded to odd.
OVERLOAD float own_fma(float a, float b, float c) {
  const float product = a * b, sum = product + c;
  const float x = lost_in_sum(product, c, sum), y = product_minus(a, b, product);
  const float rest = x + y, lost = lost_in_sum(x, y, rest);
  const int toward_zero = as_int(rest) - ((lost < 0) != (rest < 0));
  const float odd = lost != 0 ? as_float(toward_zero | 1) : rest;
  return isfinite(sum) && odd != 0 ? sum + odd : sum;
}

OVERLOAD float own_expm1(float x) {
  const float near = x * (1 + x * (1.0f / 2 + x * (1.0f / 6 + x * (1.0f / 24 +
                     x * (1.0f / 120 + x * (1.0f / 720 + x * (1.0f / 5040 +
                     x * (1.0f / 40320))))))));
  return fabs(x) < 0.5f ? near : exp(x) - 1;
}

// The polynomials are those of the C++ back end.
OVERLOAD float own_erf(float x) {
  const float a = fabs(x) > 4 ? 4 : fabs(x), s = a * a;
  const float near = a * (1.12837917f + s * (-0.376126271f + s * (0.112836002f +
                     s * (-0.0268544446f + s * (0.00518953534f +
                     s * (-0.000802084126f + s * 7.88911947e-05f))))));
  const float log_of_rest = -0.000354678448f + a * (-1.12703598f +
                     a * (-0.638232691f + a * (-0.103031007f + a * (0.0218021317f +
                     a * (-0.00293877222f + a * 0.000185484626f)))));
  return copysign(a < 1 ? near : 1 - exp(log_of_rest), x);
}

#define UNARY(name, type)                                                      \
  OVERLOAD type name(type x) { return (type)(name(x.lo), name(x.hi)); }
#define BINARY(name, type)                                                     \
  OVERLOAD type name(type x, type y) {                                         \
    return (type)(name(x.lo, y.lo), name(x.hi, y.hi));                         \
  }
#define TERNARY(name, type)                                                    \
  OVERLOAD type name(type x, type y, type z) {                                 \
    return (type)(name(x.lo, y.lo, z.lo), name(x.hi, y.hi, z.hi));             \
  }
#define FOR_VECTORS(define, name)                                              \
  define(name, float2) define(name, float4)                                    \
  define(name, float8) define(name, float16)
FOR_VECTORS(UNARY, own_sin)
FOR_VECTORS(UNARY, own_cos)
FOR_VECTORS(UNARY, own_log)
FOR_VECTORS(UNARY, own_expm1)
FOR_VECTORS(UNARY, own_erf)
FOR_VECTORS(BINARY, own_pow)
FOR_VECTORS(TERNARY, own_fma)
#if !defined(FP_FAST_FMAF) && !defined(fma)
#define fma own_fma
#endif
#undef sin
#define sin own_sin
#undef cos
#define cos own_cos
#undef log
#define log own_log
#undef expm1
#define expm1 own_expm1
#undef erf
#define erf own_erf
#undef pow
#define pow own_pow
#endif
