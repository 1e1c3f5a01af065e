// Adds to each lane of c the products of the two values in a with that lane's two
// 16-bit weights in b.
#if defined(__AVX2__)
#define MULTIPLY_PAIRS(a, b) __builtin_ia32_pmaddwd256(a, b)
#else
#define MULTIPLY_PAIRS(a, b)                                                   \
  (convert_int8((a).even) * convert_int8((b).even) +                           \
   convert_int8((a).odd) * convert_int8((b).odd))
#endif
#define DEFINE_DOT2(name, bytes)                                               \
  static inline int8 name(short a, int8 b, int8 c) {                           \
    short16 pairs = convert_short16(as_##bytes((short8)(a)));                  \
    return c + MULTIPLY_PAIRS(pairs, as_short16(b));                           \
  }
DEFINE_DOT2(dot2_i8, char16)
DEFINE_DOT2(dot2_u8, uchar16)
static inline int8 dot2_i16(int a, int8 b, int8 c) {
  return c + MULTIPLY_PAIRS(as_short16((int8)(a)), as_short16(b));
}

// nnc's rescale for shifts from 1, with the even and the odd lanes multiplied where
// they are.
static inline int8 rescale_x8(int8 x, int8 multiplier, int8 shift) {
  const long4 a = as_long4(x), b = as_long4(multiplier), half_step = 1 << 30;
#if defined(__AVX2__)
  const long4 even = __builtin_ia32_pmuldq256(x, multiplier);
  const long4 odd = __builtin_ia32_pmuldq256(as_int8(as_ulong4(a) >> 32),
                                             as_int8(as_ulong4(b) >> 32));
#else
  const long4 even = convert_long4(x.even) * convert_long4(multiplier.even);
  const long4 odd = (a >> 32) * (b >> 32);
#endif
  int8 high = as_int8(as_ulong4(even + half_step) >> 31);
  high.odd = as_int8(as_ulong4(odd + half_step) << 1).odd;
  return (((high + (x >> 31)) >> (shift - 1)) + 1) >> 1;
}

// PoCL's own mad() is never fused.
#pragma OPENCL FP_CONTRACT ON
#define DEFINE_MAD(type)                                                       \
  static inline __attribute__((overloadable)) type contracted_mad(             \
      type a, type b, type c) {                                                \
    return a * b + c;                                                          \
  }
DEFINE_MAD(float)
DEFINE_MAD(float2)
DEFINE_MAD(float4)
DEFINE_MAD(float8)
#undef mad
#define mad contracted_mad

// PoCL converts a half in software, one lane at a time. A kernel with a thousand
// vectors of those keeps its compiler busy for minutes.
static inline float8 from_half_x8(ushort8 bits) {
#if defined(__F16C__)
  return __builtin_ia32_vcvtph2ps256(as_short8(bits));
#else
  return vload_half8(0, (const half *)&bits);
#endif
}
static inline ushort8 to_half_x8(float8 x) {
#if defined(__F16C__)
  return as_ushort8(__builtin_ia32_vcvtps2ph256(x, /*to nearest even*/ 0));
#else
  ushort8 bits;
  vstore_half8_rte(x, 0, (half *)&bits);
  return bits;
#endif
}
