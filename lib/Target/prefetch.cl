// Asks the shared cache for the next kernel's weights, in lines of 64 bytes.
// Only NVIDIA's are known to be large enough, and it ignores prefetch().
static inline void fetch_weights(__global const uchar *first, uint lines) {
#ifdef __NV_CL_C_VERSION
  #pragma unroll 1
  for (uint line = get_global_id(0); line < lines; line += get_global_size(0))
    asm volatile("prefetch.global.L2 [%0];" : : "l"(first + line * 64));
#endif
}

