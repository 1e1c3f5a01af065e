
// Hopper's warpgroup instructions. The driver compiles OpenCL C for sm_90, which
// lacks them, so they pass through it as comments. The runtime then takes the
// program's PTX, removes this mark, and builds that for sm_90a.
#define SM_90A "//sm_90a "

// Each kernel starts with this. It ends the kernel that is built for sm_90, which
// never runs, so the driver spends no time on its machine code.
#define skip_first_build()                                                     \
  asm volatile(SM_90A "/*\nexit;\n" SM_90A "*/\n" : : : "memory")

// Leaves registers for this many work-groups on a compute unit. The runtime moves
// a marked directive in front of its kernel's body.
#define keep_resident(groups) asm volatile(SM_90A ".minnctapersm " #groups "\n")

#define SUMS(constraint, v)                                                    \
  constraint((v).x), constraint((v).y), constraint((v).z), constraint((v).w)

// Keeps the compiler from moving a use of v across the statements around it.
#define pin_float4(v) asm volatile("" : SUMS("+f", v) : : "memory")
#define pin_int4(v) asm volatile("" : SUMS("+r", v) : : "memory")

#define begin_matrix_batch()                                                   \
  asm volatile(SM_90A "wgmma.fence.sync.aligned;\n" : : : "memory")
#define end_matrix_batch()                                                     \
  asm volatile(SM_90A "wgmma.commit_group.sync.aligned;\n" : : : "memory")
#define await_matrix(pending)                                                  \
  asm volatile(SM_90A "wgmma.wait_group.sync.aligned %0;\n"                    \
      : : "n"(pending) : "memory")
// Shows this work-item's writes to local memory to the matrix unit.
#define publish_tiles()                                                        \
  asm volatile(SM_90A "fence.proxy.async.shared::cta;\n" : : : "memory")

// Bulk copies, which the tensor memory accelerator (TMA) runs. A signal is an
// mbarrier that counts their bytes. The first work-item acts for all.
#define AS_FIRST(instructions)                                                 \
  SM_90A "{ .reg .pred first; .reg .u32 id; mov.u32 id, %%tid.x;"              \
         " setp.eq.u32 first, id, 0; " instructions " }\n"

static inline void init_signal(__local void *signal, int copies) {
  asm volatile(AS_FIRST("@first mbarrier.init.shared::cta.b64 [%0], %1;")
      : : "r"(local_address(signal)), "r"(copies) : "memory");
}
static inline void copy_bulk(__local void *to, __global const void *from,
                             int bytes, __local void *signal) {
  asm volatile(AS_FIRST(
      "@first mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
      " @first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1], %2, [%3];")
      : : "r"(local_address(to)), "l"(from), "r"(bytes), "r"(local_address(signal))
      : "memory");
}
static inline void await_signal(__local void *signal, int parity) {
  asm volatile(SM_90A "{ .reg .pred flipped; AGAIN:"
      " mbarrier.try_wait.parity.shared::cta.b64 flipped, [%0], %1;"
      " @!flipped bra AGAIN; }\n"
      : : "r"(local_address(signal)), "r"(parity) : "memory");
}

// The descriptor of a swizzled tile, whose lines have 32, 64 or 128 bytes.
static inline long describe_tile(__local const void *start, int line_bytes,
                                 int panel_bytes) {
  const uint swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
  const uint eight_lines = 8 * line_bytes;
  return as_long((uint2)((local_address(start) >> 4) + (panel_bytes >> 4 << 16),
                         eight_lines >> 4 | swizzle << 30));
}
