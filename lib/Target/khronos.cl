// Dot products and half arithmetic, for whichever extensions the device has.

static inline int add_wrapping(int a, int b) {
  return as_int(as_uint(a) + as_uint(b));
}

// These add the four products of the bytes of a and b to c. Those of b are
// signed; those of a too in DOT4_SIGNED, but not in DOT4_MIXED. A vendor's file
// may have defined either, with an instruction of its own. A driver may emulate
// the standard functions; the runtime defines FAST_... as 0 for those.
#if defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
#if !defined(FAST_SIGNED_DOT)
#define FAST_SIGNED_DOT 1
#define FAST_MIXED_DOT 1
#endif
#if !defined(DOT4_MIXED) && FAST_MIXED_DOT
#define DOT4_MIXED(a, b, c)                                                    \
  add_wrapping(dot_4x8packed_us_int(as_uint(a), as_uint(b)), c)
#endif
#if !defined(DOT4_SIGNED) && (FAST_SIGNED_DOT || !defined(DOT4_MIXED))
#define DOT4_SIGNED(a, b, c)                                                   \
  add_wrapping(dot_4x8packed_ss_int(as_uint(a), as_uint(b)), c)
#endif
#elif !defined(DOT4_SIGNED) && !defined(DOT4_MIXED)
static inline int dot4_widened(int4 a, int b, int c) {
  const int4 products = a * convert_int4(as_char4(b));
  return add_wrapping(products.x + products.y + products.z + products.w, c);
}
#define DOT4_SIGNED(a, b, c) dot4_widened(convert_int4(as_char4(a)), b, c)
#define DOT4_MIXED(a, b, c) dot4_widened(convert_int4(as_uchar4(a)), b, c)
#endif

// Either gives the other: a byte with its top bit flipped, read with the other
// signedness, is off by 128. All rows of a tile share the correction.
#define TOP_BITS as_int(0x80808080u)
#if !defined(DOT4_MIXED)
#define DOT4_MIXED(a, b, c)                                                    \
  DOT4_SIGNED(a ^ TOP_BITS, b, add_wrapping(-DOT4_SIGNED(TOP_BITS, b, 0), c))
#elif !defined(DOT4_SIGNED)
#define DOT4_SIGNED(a, b, c)                                                   \
  DOT4_MIXED(a ^ TOP_BITS, b, add_wrapping(-DOT4_MIXED(TOP_BITS, b, 0), c))
#endif

static inline int dot4_i8_i8(int a, int b, int c) {
  return DOT4_SIGNED(a, b, c);
}
static inline int dot4_u8_i8(int a, int b, int c) {
  return DOT4_MIXED(a, b, c);
}

// nnc's rescale for a multiplier >= 0 and a shift of 1 to 31. These GPUs emulate
// 64-bit integers, which takes many registers, and more so for a whole vector.
static inline int rescale(int x, int multiplier, int shift) {
  const uint low = (uint)x * (uint)multiplier;
  const int high = 2 * mul_hi(x, multiplier) + (int)(((low >> 30) + 1) >> 1);
  return (((high - (x < 0)) >> (shift - 1)) + 1) >> 1;
}
static inline int2 rescale_x2(int2 x, int2 m, int2 s) {
  return (int2)(rescale(x.lo, m.lo, s.lo), rescale(x.hi, m.hi, s.hi));
}
static inline int4 rescale_x4(int4 x, int4 m, int4 s) {
  return (int4)(rescale_x2(x.lo, m.lo, s.lo), rescale_x2(x.hi, m.hi, s.hi));
}
static inline int8 rescale_x8(int8 x, int8 m, int8 s) {
  return (int8)(rescale_x4(x.lo, m.lo, s.lo), rescale_x4(x.hi, m.hi, s.hi));
}

// The accuracy of native_exp2 and native_recip is the vendor's choice.
static inline float fast_exp2(float x) { return exp2(x); }
static inline float fast_reciprocal(float x) { return 1.0f / x; }
static inline uint and_xor(uint x, uint mask, uint flip) { return (x & mask) ^ flip; }

// fma_halfN is a * b + c, for one half and two vectors of N, held as their bits.
// It may round twice, as a driver may emulate fma(), or lack it.
#if defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HAS_HALF_CONVERSIONS
static inline float from_half(ushort bits) { return (float)as_half(bits); }
static inline ushort to_half(float x) { return as_ushort(convert_half_rte(x)); }
#define DEFINE_FMA_HALF(n)                                                     \
  static inline ushort##n fma_half##n(ushort a, ushort##n b, ushort##n c) {    \
    return as_ushort##n(                                                       \
        mad((half##n)(as_half(a)), as_half##n(b), as_half##n(c)));             \
  }
#else
#define DEFINE_FMA_HALF(n)                                                     \
  static inline ushort##n fma_half##n(ushort a, ushort##n b, ushort##n c) {    \
    const float##n sum = vload_half(0, (const half *)&a) *                     \
                             vload_half##n(0, (const half *)&b) +              \
                         vload_half##n(0, (const half *)&c);                   \
    vstore_half##n##_rte(sum, 0, (half *)&c);                                  \
    return c;                                                                  \
  }
#endif
DEFINE_FMA_HALF(2)
DEFINE_FMA_HALF(4)
DEFINE_FMA_HALF(8)
