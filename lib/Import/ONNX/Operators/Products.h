//===- Products.h - What the linear operators share -------------*- C++ -*-===//
//
// Quantized products run in integers in each of ONNX's three forms: as
// operators of their own, after dynamic quantization, and between
// DequantizeLinear and QuantizeLinear. All become I32 sums of codes, which are
// then scaled in F32; fusion puts that, and what follows, in the epilogue.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_IMPORT_ONNX_PRODUCTS_H
#define NNC_LIB_IMPORT_ONNX_PRODUCTS_H

#include "../NodeReader.h"

namespace nnc::onnx {

/// NumPy's matmul, where either side may be a vector. \p Multiply gets
/// matrices.
Val multiplyAsNumPy(Val A, Val B, function_ref<Val(Val, Val)> Multiply);

/// `Codes - Zero` as an operand of a graph operator with `raw_sums`. \p Zero
/// broadcasts against the codes, and may be null.
Val centered(Val Codes, Val Zero);

/// The I32 product of the matrices `A - ZeroA` and `B - ZeroB`. A zero point
/// may be null, one number, or one for each row of A or column of B.
Val integerMatmul(Val A, Val ZeroA, Val B, Val ZeroB);

/// The node's convolution of \p X with \p Filter, channels first. They are
/// floats, or centered() codes, which give I32 sums and take no \p Bias.
Expected<Val> convolve(NodeReader &R, Val X, Val Filter, Val Bias = {});

/// `Real / Scale`, rounded to even, offset and saturated. \p Scale and \p Zero
/// broadcast against \p Real; the latter may be null.
Val quantizeLinear(Val Real, Val Scale, Val Zero, Scalar To);
/// The inverse, in F32.
Val dequantizeLinear(Val Codes, Val Scale, Val Zero);
/// The codes, scale and zero point that DynamicQuantizeLinear gives.
Dequantized quantizeDynamically(Val Real);

/// The real product of \p Left and \p Right, whose scales and zero points may
/// differ by column.
Val multiplyCodes(const Dequantized &Left, const Dequantized &Right);

/// \p X after the activation that a fused operator names, whose parameters are
/// \p Parameters.
Expected<Val> fusedActivation(NodeReader &R, Val X, ArrayRef<float> Parameters);

/// Whether \p Parameter, which broadcasts against \p Codes, changes along no
/// axis but \p Axis.
bool variesOnlyAlong(Val Parameter, Val Codes, int Axis);

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_PRODUCTS_H
