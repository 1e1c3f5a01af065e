//===- Quantized.cpp - Operators on codes ---------------------------------===//
//
// Products are summed in integers, and scaled once in F32. The other operators
// compute on real values, which fusion keeps out of memory.
//
//===----------------------------------------------------------------------===//

#include "Products.h"
#include "Window.h"

namespace nnc::onnx {
namespace {

/// Input \p I, a scale or zero point, with its elements along \p Axis of a
/// tensor of rank \p Rank. Null if it is left out.
Val parameterAlong(NodeReader &R, size_t I, int Axis, int Rank) {
  Val Given = widened(R.input(I));
  if (!Given)
    return Given;
  if (Given.size() == 1)
    return reshape(Given, {});
  return Given.rank() == 1 ? alongAxis(Given, Axis, Rank) : Given;
}
Val perRow(NodeReader &R, size_t I) { return parameterAlong(R, I, 0, 2); }
Val perColumn(NodeReader &R, size_t I) { return parameterAlong(R, I, 1, 2); }

/// Input \p I, which must be one number.
Val perTensor(NodeReader &R, size_t I, bool IsRequired = false) {
  if (!R.input(I) && IsRequired)
    return R.builder().reject(fail("input {} is missing", I));
  return R.input(I) ? reshape(widened(R.input(I)), {}) : Val();
}

/// The codes of \p Sums times \p Gain, where input \p ScaleAt is the result's
/// scale and the next its zero point.
Val requantize(NodeReader &R, Val Sums, Val Gain, size_t ScaleAt) {
  Val Zero = perTensor(R, ScaleAt + 1, /*IsRequired=*/true);
  Val Steps = convert(Sums, Scalar::F32) * (Gain / perTensor(R, ScaleAt, true));
  return quantizeLinear(Steps, numberLike(Steps, 1), Zero, Zero.type());
}

Expected<Val> convolveCodes(NodeReader &R, Val X, size_t ZeroAt, Val Filter,
                            size_t FilterZeroAt) {
  return convolve(
      R, centered(X, perTensor(R, ZeroAt)),
      centered(Filter, parameterAlong(R, FilterZeroAt, 0, Filter.rank())));
}

Error readConvInteger(NodeReader &R) {
  NNC_LET(Sums, convolveCodes(R, R.input(0), 2, R.input(1), 3));
  return R.yield(Sums);
}

Error readQLinearConv(NodeReader &R) {
  bool IsLast = R.flagAttr("channels_last");
  Val X = IsLast ? channelsFirst(R.input(0)) : R.input(0);
  NNC_LET(Sums, convolveCodes(R, X, 2, R.input(3), 5));
  Val Gain = perTensor(R, 1) * parameterAlong(R, 4, 1, X.rank());
  Val Codes = requantize(
      R, plusOptional(Sums, parameterAlong(R, 8, 1, X.rank())), Gain, 6);
  return R.yield(IsLast ? channelsLast(Codes) : Codes);
}

Error readMatMulInteger(NodeReader &R) {
  return R.yield(multiplyAsNumPy(R.input(0), R.input(1), [&](Val A, Val B) {
    return integerMatmul(A, perRow(R, 2), B, perColumn(R, 3));
  }));
}

Error readQLinearMatMul(NodeReader &R) {
  return R.yield(multiplyAsNumPy(R.input(0), R.input(3), [&](Val A, Val B) {
    return requantize(R, integerMatmul(A, perRow(R, 2), B, perColumn(R, 5)),
                      perRow(R, 1) * perColumn(R, 4), 6);
  }));
}

/// Without a scale for the result, it is of floats.
Error readQGemm(NodeReader &R) {
  Val A = R.input(0), B = R.input(3);
  NNC_TRY(requireRank(A, 2, "A"));
  NNC_TRY(requireRank(B, 2, "B"));
  Val Sums = integerMatmul(
      R.flagAttr("transA") ? moveAxis(A, 0, 1) : A, perTensor(R, 2),
      R.flagAttr("transB") ? moveAxis(B, 0, 1) : B, perColumn(R, 5));
  Sums = plusOptional(Sums, R.input(6));
  Val Gain = perTensor(R, 1) * R.floatAttr("alpha", 1) * perColumn(R, 4);
  return R.yield(R.input(7) ? requantize(R, Sums, Gain, 7)
                            : dequantizeLinear(Sums, Gain, {}));
}

/// The real product of \p Left and input 1, plus the bias at \p BiasAt.
Val multiplyToFloat(NodeReader &R, const Dequantized &Left, size_t ScaleAt,
                    size_t ZeroAt, size_t BiasAt) {
  Val Product = multiplyCodes(
      Left, {R.input(1), perColumn(R, ScaleAt), perColumn(R, ZeroAt)});
  return convert(plusOptional(Product, widened(R.input(BiasAt))),
                 R.input(ScaleAt).type());
}

Error readMatMulIntegerToFloat(NodeReader &R) {
  return R.yield(multiplyToFloat(
      R, {R.input(0), perTensor(R, 2), perTensor(R, 4)}, 3, 5, 6));
}

Error readDynamicQuantizeMatMul(NodeReader &R) {
  return R.yield(multiplyToFloat(R, quantizeDynamically(R.input(0)), 2, 3, 4));
}

/// The real values of input \p I, which its scale and zero point follow.
Val realInput(NodeReader &R, size_t I) {
  if (!R.input(I))
    return R.builder().reject(fail("input {} is missing", I));
  return dequantizeLinear(R.input(I), perTensor(R, I + 1, /*IsRequired=*/true),
                          perTensor(R, I + 2));
}

/// Yields \p Real in the type of input \p Like, by the scale at \p ScaleAt and
/// the zero point after it.
Error yieldCodes(NodeReader &R, Val Real, size_t ScaleAt, size_t Like = 0) {
  NNC_REQUIRE(is8Bit(R.input(Like).type()), "the codes must be i8 or u8");
  Val Zero = perTensor(R, ScaleAt + 1);
  NNC_REQUIRE(!Zero || Zero.type() == R.input(Like).type(),
              "the result's zero point must be of the codes' type");
  return R.yield(quantizeLinear(Real,
                                perTensor(R, ScaleAt, /*IsRequired=*/true),
                                Zero, R.input(Like).type()));
}

Error readQLinearBinary(NodeReader &R) {
  return yieldCodes(
      R, apply(R.graphOperator(), {realInput(R, 0), realInput(R, 3)}), 6);
}

Error readQLinearSigmoid(NodeReader &R) {
  return yieldCodes(R, apply("logistic", realInput(R, 0)), 3);
}

Error readQLinearLeakyRelu(NodeReader &R) {
  double Alpha = R.floatAttr("alpha", 0.01F);
  return yieldCodes(R, apply("leaky_relu", realInput(R, 0), {{"alpha", Alpha}}),
                    3);
}

/// `opset` is that of the Softmax that it stands for.
Error readQLinearSoftmax(NodeReader &R) {
  Val X = realInput(R, 0);
  NNC_LET(Axis, R.axisAttr(X.rank(), -1));
  Val Rows = R.intAttr("opset", 13) < 13 ? flattenFrom(X, Axis) : X;
  return yieldCodes(
      R,
      reshape(apply("softmax", Rows, {{"axis", int64_t(Axis)}}), X.extents()),
      3);
}

Error readQLinearReduceMean(NodeReader &R) {
  Val X = realInput(R, 0);
  Shape Axes = R.intsAttr("axes", axesBetween(0, X.rank()));
  return yieldCodes(R, reduce("mean", X, Axes, R.flagAttr("keepdims", true)),
                    3);
}

Error readQLinearWhere(NodeReader &R) {
  return yieldCodes(R, where(R.input(0), realInput(R, 1), realInput(R, 4)), 7,
                    1);
}

Error readQLinearConcat(NodeReader &R) {
  NNC_LET(Triples, R.inputsFrom(2));
  Vals Parts;
  for (size_t I = 0; I < Triples.size(); I += 3)
    Parts.push_back(realInput(R, 2 + I));
  NNC_LET(Axis, R.axisAttr(Parts[0].rank(), 0));
  return yieldCodes(R, concatenate(Parts, Axis), 0, 2);
}

template <bool IsGlobal> Error readQLinearAveragePool(NodeReader &R) {
  bool IsLast = R.flagAttr("channels_last");
  Val X = IsLast ? channelsFirst(realInput(R, 0)) : realInput(R, 0);
  NNC_LET(Means, IsGlobal ? reduce("mean", X, axesBetween(2, X.rank()))
                          : averagePool(R, X));
  return yieldCodes(R, IsLast ? channelsLast(Means) : Means, 3);
}

} // namespace

ArrayRef<OperatorEntry> quantizedEntries() {
  static constexpr OperatorEntry Table[] = {
      {"ConvInteger", 2, 4, readConvInteger, "conv depthwise_conv conv_3d"},
      {"MatMulInteger", 2, 4, readMatMulInteger, "batch_matmul"},
      {"QLinearConv", 8, 9, readQLinearConv, "conv depthwise_conv conv_3d"},
      {"QLinearMatMul", 8, 8, readQLinearMatMul, "batch_matmul"},
      {"com.microsoft.DynamicQuantizeMatMul", 3, 5, readDynamicQuantizeMatMul,
       "batch_matmul"},
      {"com.microsoft.MatMulIntegerToFloat", 4, 7, readMatMulIntegerToFloat,
       "batch_matmul"},
      {"com.microsoft.QGemm", 6, 9, readQGemm, "batch_matmul"},
      {"com.microsoft.QLinearAdd", 2, 8, readQLinearBinary, "add"},
      {"com.microsoft.QLinearAveragePool", 2, 5, readQLinearAveragePool<false>,
       "average_pool"},
      {"com.microsoft.QLinearConcat", 5, OperatorEntry::Variadic,
       readQLinearConcat, "concatenate"},
      {"com.microsoft.QLinearConv", 8, 9, readQLinearConv,
       "conv depthwise_conv conv_3d"},
      {"com.microsoft.QLinearGlobalAveragePool", 2, 5,
       readQLinearAveragePool<true>, "mean"},
      {"com.microsoft.QLinearLeakyRelu", 2, 5, readQLinearLeakyRelu,
       "leaky_relu"},
      {"com.microsoft.QLinearMul", 2, 8, readQLinearBinary, "mul"},
      {"com.microsoft.QLinearReduceMean", 2, 5, readQLinearReduceMean, "mean"},
      {"com.microsoft.QLinearSigmoid", 2, 5, readQLinearSigmoid, "logistic"},
      {"com.microsoft.QLinearSoftmax", 2, 5, readQLinearSoftmax, "softmax"},
      {"com.microsoft.QLinearWhere", 9, 9, readQLinearWhere, "select"},
  };
  return Table;
}

} // namespace nnc::onnx
