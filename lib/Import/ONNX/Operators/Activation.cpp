//===- Activation.cpp - Activation functions ------------------------------===//
//
// A formula of several steps is computed in F32, and rounded once.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

Error readRelu(NodeReader &R) {
  return R.yield(clamped(R.input(0), 0, INFINITY));
}

Error readLeakyRelu(NodeReader &R) {
  return R.yield(apply("leaky_relu", R.input(0),
                       {{"alpha", double(R.floatAttr("alpha", 0.01F))}}));
}

Error readThresholdedRelu(NodeReader &R) {
  Val X = widened(R.input(0));
  return R.yieldNarrowed(
      where(compare("greater", X, R.floatAttr("alpha", 1)), X, 0));
}

/// \p X where it is positive, and `Alpha * (exp(Exponent) - 1)` elsewhere.
Val exponentialUnit(Val X, Val Exponent, float Alpha) {
  return where(compare("greater", X, 0), X, apply("expm1", Exponent) * Alpha);
}

Error readElu(NodeReader &R) {
  Val X = widened(R.input(0));
  return R.yieldNarrowed(exponentialUnit(X, X, R.floatAttr("alpha", 1)));
}

Error readSelu(NodeReader &R) {
  Val X = widened(R.input(0));
  return R.yieldNarrowed(
      exponentialUnit(X, X, R.floatAttr("alpha", 1.67326319F)) *
      R.floatAttr("gamma", 1.05070102F));
}

Error readCelu(NodeReader &R) {
  Val X = widened(R.input(0));
  float Alpha = R.floatAttr("alpha", 1);
  return R.yieldNarrowed(exponentialUnit(X, X / Alpha, Alpha));
}

Error readHardSigmoid(NodeReader &R) {
  Val Line = widened(R.input(0)) * R.floatAttr("alpha", 0.2F) +
             R.floatAttr("beta", 0.5F);
  return R.yieldNarrowed(clamped(Line, 0, 1));
}

Error readSoftsign(NodeReader &R) {
  Val X = widened(R.input(0));
  return R.yieldNarrowed(X / (apply("abs", X) + 1));
}

Error readMish(NodeReader &R) {
  Val X = widened(R.input(0));
  return R.yieldNarrowed(X * apply("tanh", apply("softplus", X)));
}

Error readShrink(NodeReader &R) {
  Val X = convert(R.input(0), Scalar::F32);
  float Bias = R.floatAttr("bias"), Bound = R.floatAttr("lambd", 0.5F);
  return R.yieldNarrowed(
      where(compare("less", X, -Bound), X + Bias,
            where(compare("greater", X, Bound), X - Bias, 0)));
}

/// A gated unit multiplies \p Activated by its second input.
Error yieldGated(NodeReader &R, Val Activated) {
  return R.yieldNarrowed(R.input(1) ? Activated * widened(R.input(1))
                                    : Activated);
}

Val gelu(Val X, bool ByTanh) {
  return apply("gelu", X, {{"approximate", int64_t(ByTanh)}});
}

Error readGelu(NodeReader &R) {
  bool ByTanh = R.choiceAttr("approximate", {"none", "tanh"}) == "tanh";
  return yieldGated(R, gelu(widened(R.input(0)), ByTanh));
}

Error readSwish(NodeReader &R) {
  return yieldGated(R, swish(widened(R.input(0)), R.floatAttr("alpha", 1)));
}

Error readQuickGelu(NodeReader &R) {
  return R.yieldNarrowed(
      swish(widened(R.input(0)), R.floatAttr("alpha", 1.702F)));
}

template <bool ByTanh> Error readBiasedGelu(NodeReader &R) {
  return R.yieldNarrowed(
      gelu(plusOptional(widened(R.input(0)), widened(R.input(1))), ByTanh));
}

Error readGemmFastGelu(NodeReader &R) {
  Val Product = widened(matmul(R.input(0), R.input(1)));
  return R.yieldNarrowed(
      gelu(plusOptional(Product, widened(R.input(2))), /*ByTanh=*/true));
}

/// The second half of each row gates the first.
Error readBiasSplitGelu(NodeReader &R) {
  Val X = widened(R.input(0)) + widened(R.input(1));
  int64_t Half = X.dim(-1) / 2;
  NNC_REQUIRE(X.dim(-1) % 2 == 0, "cannot halve rows of {}", X.dim(-1));
  return R.yieldNarrowed(slice(X, -1, 0, Half) *
                         gelu(slice(X, -1, Half, Half), /*ByTanh=*/false));
}

Error readBiasAdd(NodeReader &R) {
  return R.yieldNarrowed(widened(R.input(0)) + widened(R.input(1)) +
                         widened(R.input(2)));
}

/// Before opset 13, a row is all that follows the axis.
Error yieldAlongRows(NodeReader &R, function_ref<Val(Val, int)> Function) {
  Val X = R.input(0);
  bool Flattens = R.opset() < 13;
  NNC_LET(Axis, R.axisAttr(X.rank(), Flattens ? 1 : -1));
  if (!Flattens)
    return R.yield(Function(X, Axis));
  return R.yield(reshape(Function(flattenFrom(X, Axis), Axis), X.extents()));
}

Error readSoftmax(NodeReader &R) {
  return yieldAlongRows(R, [&](Val X, int Axis) {
    return apply(R.graphOperator(), X, {{"axis", int64_t(Axis)}});
  });
}

Error readHardmax(NodeReader &R) {
  return yieldAlongRows(R, [&](Val X, int Axis) {
    Val Best = applyAs(Scalar::I64, "arg_max", {X, intList(R.builder(), Axis)});
    Val Position = alongAxis(iota(R.builder(), X.extent(Axis)), Axis, X.rank());
    return convert(compare("equal", Position, unsqueeze(Best, Axis)), X.type());
  });
}

} // namespace

ArrayRef<OperatorEntry> activationEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Celu", 1, 1, readCelu, "expm1"},
      {"Elu", 1, 1, readElu, "expm1"},
      {"GeGLU", 2, 2, readGelu, "gelu"},
      {"Gelu", 1, 1, readGelu, "gelu"},
      {"HardSigmoid", 1, 1, readHardSigmoid, "clamp"},
      {"Hardmax", 1, 1, readHardmax, "arg_max"},
      {"LeakyRelu", 1, 1, readLeakyRelu, "leaky_relu"},
      {"LogSoftmax", 1, 1, readSoftmax, "log_softmax"},
      {"Mish", 1, 1, readMish, "softplus tanh"},
      {"Relu", 1, 1, readRelu, "clamp"},
      {"Selu", 1, 1, readSelu, "expm1"},
      {"Shrink", 1, 1, readShrink, "select"},
      {"Softmax", 1, 1, readSoftmax, "softmax"},
      {"Softsign", 1, 1, readSoftsign, "div"},
      {"SwiGLU", 2, 2, readSwish, "logistic"},
      {"Swish", 1, 1, readSwish, "logistic"},
      {"ThresholdedRelu", 1, 1, readThresholdedRelu, "select"},
      {"com.microsoft.BiasAdd", 3, 3, readBiasAdd, "add"},
      {"com.microsoft.BiasGelu", 2, 2, readBiasedGelu<false>, "gelu"},
      {"com.microsoft.BiasSplitGelu", 2, 2, readBiasSplitGelu, "gelu"},
      {"com.microsoft.FastGelu", 1, 2, readBiasedGelu<true>, "gelu"},
      {"com.microsoft.GemmFastGelu", 2, 3, readGemmFastGelu,
       "batch_matmul gelu"},
      {"com.microsoft.QuickGelu", 1, 1, readQuickGelu, "logistic"},
  };
  return Table;
}

} // namespace nnc::onnx
