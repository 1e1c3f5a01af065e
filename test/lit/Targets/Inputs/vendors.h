// The vendors' dot products in plain OpenCL C, as their specifications define
// them. Each exists only with its macro, and is a call that a test can count.

// Oclgrind defines these, but does not implement them.
#undef cl_khr_fp16
#if !defined(WITH_cl_arm_integer_dot_product_int8)
#undef cl_arm_integer_dot_product_int8
#endif
#if !defined(WITH_cl_arm_integer_dot_product_accumulate_int8)
#undef cl_arm_integer_dot_product_accumulate_int8
#endif

#define BUILTIN __attribute__((noinline, overloadable))

static inline long exact_dot(int4 a, int4 b) {
  const int4 products = a * b;
  return products.x + products.y + products.z + products.w;
}
#define SIGNED(word) convert_int4(as_char4(word))
#define UNSIGNED(word) convert_int4(as_uchar4(word))

#if defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
BUILTIN int packed_dot(bool a_signed, uint a, uint b) {
  return (int)exact_dot(a_signed ? SIGNED(a) : UNSIGNED(a), SIGNED(b));
}
#define dot_4x8packed_ss_int(a, b) packed_dot(true, a, b)
#define dot_4x8packed_us_int(a, b) packed_dot(false, a, b)
#endif

#if defined(cl_arm_integer_dot_product_int8)
BUILTIN int arm_dot(char4 a, char4 b) {
  return (int)exact_dot(SIGNED(a), SIGNED(b));
}
#endif

#if defined(cl_arm_integer_dot_product_accumulate_int8)
BUILTIN int arm_dot_acc(char4 a, char4 b, int sum) {
  return (int)(sum + exact_dot(SIGNED(a), SIGNED(b)));
}
#endif

#if defined(cl_qcom_dot_product8)
BUILTIN int qcom_dot8_acc(uint a, uint b, int sum) {
  return convert_int_sat(sum + exact_dot(SIGNED(a), UNSIGNED(b)));
}
#endif

#if defined(__GFX11__) || defined(__gfx1030__)
BUILTIN int amd_dot(bool a_signed, int a, bool b_signed, int b, int sum,
                    bool saturates) {
  const long exact = sum + exact_dot(a_signed ? SIGNED(a) : UNSIGNED(a),
                                     b_signed ? SIGNED(b) : UNSIGNED(b));
  return saturates ? convert_int_sat(exact) : (int)exact;
}
#endif
#if defined(__GFX11__)
#define __builtin_amdgcn_sudot4 amd_dot
#elif defined(__gfx1030__)
#define __builtin_amdgcn_sdot4(a, b, sum, saturates)                           \
  amd_dot(true, a, true, b, sum, saturates)
#endif
