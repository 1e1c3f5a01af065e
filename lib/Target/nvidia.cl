// NVIDIA's instructions, through inline PTX.

// Adds the four products of the bytes of a and b to c.
#define DEFINE_DOT4(name, types)                                               \
  static inline int name(int a, int b, int c) {                                \
    asm("dp4a." types " %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));          \
    return c;                                                                  \
  }
DEFINE_DOT4(dot4_i8_i8, "s32.s32")
DEFINE_DOT4(dot4_u8_i8, "u32.s32")

// A wave adds the product of a and b to c. MatrixInstruction.cpp has the layouts.
#define DEFINE_MMA(name, sums, r, shape)                                       \
  static inline sums name(int4 a, int2 b, sums c) {                            \
    asm volatile("mma.sync.aligned." shape                                     \
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"               \
        : r(c.x), r(c.y), r(c.z), r(c.w)                                       \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));         \
    return c;                                                                  \
  }
DEFINE_MMA(mma_i8_i8, int4, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
DEFINE_MMA(mma_i8_u8, int4, "+r", "m16n8k32.row.col.s32.s8.u8.s32")
DEFINE_MMA(mma_u8_i8, int4, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
DEFINE_MMA(mma_f16, float4, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_MMA(mma_bf16, float4, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")

#define local_address(pointer) ((uint)(ulong)(pointer))

// A wave reads four tiles of 8 lines of 16 bytes, a word of each for each
// work-item. Work-item 8t + l points to line l of tile t.
#define DEFINE_LOAD_FRAGMENTS(name, order)                                     \
  static inline int4 name(__local const void *line) {                          \
    int4 x;                                                                    \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 "          \
        "{%0,%1,%2,%3}, [%4];"                                                 \
        : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)                           \
        : "r"(local_address(line)) : "memory");                                \
    return x;                                                                  \
  }
DEFINE_LOAD_FRAGMENTS(load_fragments, "")
DEFINE_LOAD_FRAGMENTS(load_fragments_transposed, ".trans")

// Starts to copy from global to local memory if inside. If not, it writes zeros,
// or the word fill. Only copies of 16 bytes can bypass the nearest cache.
#define DEFINE_COPY(name, bytes, cache, store)                                 \
  static inline void name(__local void *to, __global const void *from,         \
                          bool inside) {                                       \
    asm volatile("cp.async." cache ".shared.global [%0], [%1], " #bytes ", %2;" \
        : : "r"(local_address(to)), "l"(from), "r"(inside ? bytes : 0)         \
        : "memory");                                                           \
  }                                                                            \
  static inline void name##_or(__local void *to, __global const void *from,    \
                               bool inside, int fill) {                        \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"                       \
        " @p cp.async." cache ".shared.global [%0], [%1], " #bytes ";"         \
        " @!p st.shared" store "; }"                                           \
        : : "r"(local_address(to)), "l"(from), "r"((int)inside), "r"(fill)     \
        : "memory");                                                           \
  }
DEFINE_COPY(copy_async4, 4, "ca", ".b32 [%0], %3")
DEFINE_COPY(copy_async8, 8, "ca", ".v2.b32 [%0], {%3,%3}")
DEFINE_COPY(copy_async16, 16, "cg", ".v4.b32 [%0], {%3,%3,%3,%3}")
DEFINE_COPY(copy_async16_cached, 16, "ca", ".v4.b32 [%0], {%3,%3,%3,%3}")
#define commit_copies() asm volatile("cp.async.commit_group;" : : : "memory")
#define await_copies(pending)                                                  \
  asm volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory")

// 2^x, within 2 units in the last place, or 0 where that is subnormal.
static inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
static inline float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// For factors that fit 32 bits. The driver does not see that in a converted
// vector, and takes four instructions for one.
static inline long mul_wide(long a, long b) {
  long product;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"((int)a), "r"((int)b));
  return product;
}

// (x & mask) ^ flip.
static inline uint and_xor(uint x, uint mask, uint flip) {
  uint y;
  asm("lop3.b32 %0, %1, %2, %3, 0x6A;" : "=r"(y) : "r"(x), "r"(mask), "r"(flip));
  return y;
}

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

static inline uint to_half_pair(float low, float high) {
  uint bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}
static inline ushort2 to_half_x2(float2 x) {
  return as_ushort2(to_half_pair(x.s0, x.s1));
}
static inline ushort4 to_half_x4(float4 x) {
  return as_ushort4((uint2)(to_half_pair(x.s0, x.s1), to_half_pair(x.s2, x.s3)));
}
static inline ushort8 to_half_x8(float8 x) {
  return as_ushort8((uint4)(to_half_pair(x.s0, x.s1), to_half_pair(x.s2, x.s3),
                            to_half_pair(x.s4, x.s5), to_half_pair(x.s6, x.s7)));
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
