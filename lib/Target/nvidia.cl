// NVIDIA's instructions, through inline PTX.

// Adds the four products of the bytes of a and b to c.
#define DEFINE_DOT4(name, types)                                               \
  static inline int name(int a, int b, int c) {                                \
    asm("dp4a." types " %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));          \
    return c;                                                                  \
  }
DEFINE_DOT4(dot4_i8_i8, "s32.s32")
DEFINE_DOT4(dot4_u8_i8, "u32.s32")

// A wave adds the product of a 16-row and an 8-column tile, each 32 bytes deep,
// to c. Work-item 4g + t holds words t and t + 4 of row g in a.s02, of row g + 8
// in a.s13 and of column g in b; and columns 2t and 2t + 1 of those rows of c.
#define DEFINE_MMA(name, sums, r, shape)                                       \
  static inline sums name(int4 a, int2 b, sums c) {                            \
    asm volatile("mma.sync.aligned." shape                                     \
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"               \
        : r(c.x), r(c.y), r(c.z), r(c.w)                                       \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));         \
    return c;                                                                  \
  }
DEFINE_MMA(mma_i8, int4, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
DEFINE_MMA(mma_u8, int4, "+r", "m16n8k32.row.col.s32.s8.u8.s32")
DEFINE_MMA(mma_f16, float4, "+f", "m16n8k16.row.col.f32.f16.f16.f32")

#define HAS_HALF_CONVERSIONS
static inline float from_half(ushort bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
static inline ushort to_half(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

// The x of the work-item whose number in the wave differs in the bits of mask.
static inline int shuffle_xor(int x, int mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(x) : "r"(mask));
  return x;
}

// One instruction saturates two values and shifts them into a word.
#define DEFINE_SATURATE(bytes, type)                                           \
  static inline int pack_##bytes(int4 x) {                                     \
    int word;                                                                  \
    asm("cvt.pack.sat." type ".s32.b32 %0, %1, %2, 0;"                         \
        : "=r"(word) : "r"(x.w), "r"(x.z));                                    \
    asm("cvt.pack.sat." type ".s32.b32 %0, %1, %2, %0;"                        \
        : "+r"(word) : "r"(x.y), "r"(x.x));                                    \
    return word;                                                               \
  }                                                                            \
  static inline int2 pack8_##bytes(int8 x) {                                   \
    return (int2)(pack_##bytes(x.lo), pack_##bytes(x.hi));                     \
  }
DEFINE_SATURATE(char, "s8")
DEFINE_SATURATE(uchar, "u8")
#define convert_char4_sat(x) as_char4(pack_char(x))
#define convert_char8_sat(x) as_char8(pack8_char(x))
#define convert_uchar4_sat(x) as_uchar4(pack_uchar(x))
#define convert_uchar8_sat(x) as_uchar8(pack8_uchar(x))
