//===- Elementwise.cpp - Entries for elementwise layers -------------------===//

#include "LayerReader.h"

#include <cmath>

namespace nnc::armnn {
namespace {

/// With one encoding throughout, the codes order as the real values do, and
/// decoding and encoding one gives it back.
bool keepsCodes(const LayerReader &R) {
  return !R.Declared[0].Quant.isPerAxis() &&
         llvm::all_of(R.Inputs, [&](ValueId X) {
           return encodeAlike(R.typeOf(X), R.Declared[0]);
         });
}

SmallVector<ValueId> decodedInputs(LayerReader &R) {
  SmallVector<ValueId> Operands;
  for (ValueId X : R.Inputs)
    Operands.push_back(R.decoded(X));
  return Operands;
}

Error compute(LayerReader &R, StringRef Operator) {
  if (Operator != "maximum" && Operator != "minimum")
    return R.finish(R.emit(Operator, decodedInputs(R)));
  // With a NaN, Arm NN gives its first operand, and these give their second.
  SmallVector<ValueId> Operands = keepsCodes(R) ? R.Inputs : decodedInputs(R);
  return R.finish(R.emit(Operator, {Operands[1], Operands[0]}));
}

Error compare(LayerReader &R, StringRef Operator) {
  return R.finish(R.emit({Scalar::Bool, {}, {}}, Operator, decodedInputs(R)));
}

Error readArithmetic(LayerReader &R) { return compute(R, R.operation()); }
Error readComparison(LayerReader &R) { return compare(R, R.operation()); }

template <Error (*Build)(LayerReader &, StringRef)>
Error readChosen(LayerReader &R) {
  NNC_LET(Operator,
          R.operation(R.options<schema::OperationLayer>().operation()));
  return Build(R, Operator);
}

/// Where the bounds cross, the upper one wins.
Error readRectifier(LayerReader &R, float Low, float High) {
  bool OnCodes = isQuantized(R.Declared[0]) && keepsCodes(R);
  Attributes Bounds{{"min", std::min(Low, High)}};
  if (High != INFINITY)
    Bounds.emplace("max", High);
  return R.finish(
      R.emit("clamp", OnCodes ? R.input() : R.real(R.input()), Bounds));
}

Error readActivation(LayerReader &R) {
  using schema::Activation;
  const auto &O = R.options<schema::ActivationLayer>();
  auto Of = [&](StringRef Operator) {
    return R.emit(Operator, R.real(R.input()));
  };
  auto Times = [&](ValueId X, float Factor) {
    return Factor == 1 ? X : R.emit("mul", {X, R.scalar(Factor)});
  };
  switch (O.function()) {
  case Activation::ReLu:
    return readRectifier(R, 0, INFINITY);
  case Activation::BoundedReLu:
    return readRectifier(R, O.b(), O.a());
  case Activation::Linear:
    return R.finish(
        R.emit("add", {Times(R.real(R.input()), O.a()), R.scalar(O.b())}));
  case Activation::TanH:
    return R.finish(
        Times(R.emit("tanh", Times(R.real(R.input()), O.b())), O.a()));
  case Activation::SoftReLu:
    return R.finish(R.emit("log", R.emit("add", {Of("exp"), R.scalar(1)})));
  case Activation::LeakyReLu:
    return R.finish(
        R.emit("leaky_relu", R.real(R.input()), {{"alpha", O.a()}}));
  case Activation::Elu:
    return R.finish(R.emit("leaky_relu", Of("elu"), {{"alpha", O.a()}}));
  case Activation::Sigmoid:
    return R.finish(Of("logistic"));
  case Activation::Abs:
    return R.finish(Of("abs"));
  case Activation::Sqrt:
    return R.finish(Of("sqrt"));
  case Activation::Square:
    return R.finish(Of("square"));
  case Activation::HardSwish:
    return R.finish(Of("hard_swish"));
  case Activation::Gelu:
    return R.finish(Of("gelu"));
  }
  return fail("there is no activation function {}", int(O.function()));
}

Error readQuantize(LayerReader &R) {
  NNC_REQUIRE(isQuantized(R.Declared[0]), "the result must be quantized");
  return R.finish(R.input());
}

Error readDequantize(LayerReader &R) {
  NNC_REQUIRE(isFloat(R.Declared[0].Element), "the result must be of floats");
  return R.finish(R.input());
}

/// Codes count as plain numbers. Narrow integers round and saturate as Quantize
/// does, and wide ones truncate.
Error readCast(LayerReader &R) {
  const TensorType &To = R.Declared[0];
  ValueId X = R.input();
  if (isInteger(To.Element) && byteSize(To.Element) <= 2)
    X = R.emit({To.Element, {}, {{1}, {0}}}, "quantize",
               R.emit(TensorType(), "cast", X));
  return R.finish(R.emit(To, "cast", X));
}

Error readConstant(LayerReader &R) {
  NNC_LET(Held,
          R.constant(R.layer<schema::ConstantLayer>().value(), "the value"));
  // The slot describes the elements to the layers that read them.
  Value &V = R.Network.Main.Values[Held];
  TensorType &Seen = R.Declared[0];
  NNC_REQUIRE(Seen.Element == V.Type.Element,
              "its value is {}, but its result is {}", nameOf(V.Type.Element),
              nameOf(Seen.Element));
  if (elementCount(Seen.Dims) != elementCount(V.Type.Dims))
    Seen.Dims = V.Type.Dims;
  if (!Seen.Quant || V.Type.Quant.isPerAxis())
    Seen.Quant = V.Type.Quant;
  NNC_TRY(verifyTensor(Seen, V.Constant));
  V.Type = Seen;
  R.Outputs[0] = Held;
  return Error::success();
}

} // namespace

ArrayRef<LayerEntry> elementwiseEntries() {

  static constexpr LayerEntry Table[] = {
      {Kind::Abs, "abs", {1, 1}, readArithmetic},
      {Kind::Activation,
       "logistic tanh add clamp log leaky_relu abs sqrt square elu hard_swish "
       "gelu",
       {1, 1},
       readActivation},
      {Kind::Addition, "add", {2, 2}, readArithmetic},
      {Kind::Cast, "cast", {1, 1}, readCast},
      {Kind::Comparison,
       "equal greater greater_equal less less_equal not_equal",
       {2, 2},
       readChosen<compare>},
      {Kind::Constant, "", {0, 0}, readConstant},
      {Kind::Dequantize, "dequantize", {1, 1}, readDequantize},
      {Kind::Division, "div", {2, 2}, readArithmetic},
      {Kind::ElementwiseBinary,
       "add div maximum minimum mul sub squared_difference pow floor_div",
       {2, 2},
       readChosen<compute>},
      {Kind::ElementwiseUnary,
       "abs rsqrt sqrt exp neg not log sin ceil",
       {1, 1},
       readChosen<compute>},
      {Kind::Equal, "equal", {2, 2}, readComparison},
      {Kind::Floor, "floor", {1, 1}, readArithmetic},
      {Kind::Greater, "greater", {2, 2}, readComparison},
      {Kind::LogicalBinary, "and or", {2, 2}, readChosen<compute>},
      {Kind::Maximum, "maximum", {2, 2}, readArithmetic},
      {Kind::Minimum, "minimum", {2, 2}, readArithmetic},
      {Kind::Multiplication, "mul", {2, 2}, readArithmetic},
      {Kind::Prelu, "prelu", {2, 2}, readArithmetic},
      {Kind::Quantize, "quantize", {1, 1}, readQuantize},
      {Kind::Rsqrt, "rsqrt", {1, 1}, readArithmetic},
      {Kind::Subtraction, "sub", {2, 2}, readArithmetic},
  };
  return Table;
}

} // namespace nnc::armnn
