//===- Products.cpp - What the linear operators share ---------------------===//

#include "Products.h"

namespace nnc::onnx {
namespace {

/// The zero point of all codes, if it is one that is known now.
std::optional<double> commonZero(Val Zero) {
  return Zero ? uniformValue(Zero) : 0;
}

/// `Real / Step`, if \p Real is a sum of a few dequantized tensors and
/// constants; else null. The division then moves into their scales, as in the
/// integer kernels of ONNX Runtime.
Val foldDivision(Val Real, double Step, int Levels = 2) {
  Builder &B = Real.builder();
  if (ArrayRef<Val> Sum = Real.operandsIf("add"); !Sum.empty() && Levels > 0) {
    Val Left = foldDivision(Sum[0], Step, Levels - 1);
    if (!Left)
      return {};
    Val Right = B.evaluate(Sum[1]) ? Sum[1] / Step
                                   : foldDivision(Sum[1], Step, Levels - 1);
    return Right ? Left + Right : Val();
  }
  ArrayRef<Val> Product = Real.operandsIf("mul");
  ArrayRef<Val> Codes =
      Product.empty() ? Product : Product[0].operandsIf("cast");
  if (Codes.empty() || !isInteger(Codes[0].type()) || !B.evaluate(Product[1]))
    return {};
  return Product[0] * (Product[1] / Step);
}

} // namespace

Val multiplyAsNumPy(Val A, Val B, function_ref<Val(Val, Val)> Multiply) {
  Val Product = Multiply(A.rank() == 1 ? unsqueeze(A, 0) : A,
                         B.rank() == 1 ? unsqueeze(B, 1) : B);
  std::vector<int64_t> Added;
  if (A.rank() == 1)
    Added.push_back(-2);
  if (B.rank() == 1)
    Added.push_back(-1);
  return Added.empty() ? Product : apply("squeeze", Product, {{"axes", Added}});
}

Val centered(Val Codes, Val Zero) {
  Builder &B = Codes.builder();
  if (!is8Bit(Codes.type()) || (Zero && Zero.type() != Codes.type()))
    return B.reject(fail("codes and their zero points must both be i8 or u8"));
  std::optional<double> Common = commonZero(Zero);
  if (!Common)
    Codes = convert(Codes, Scalar::I16) - convert(Zero, Scalar::I16);
  TensorType Type{Codes.type(),
                  Codes.stored() ? Codes.shape() : Shape(),
                  {{1}, {int32_t(Common.value_or(0))}}};
  return Codes.stored() ? B.constant(Type, Codes.stored())
                        : B.emit("cast", Codes, Type)[0];
}

Val integerMatmul(Val A, Val ZeroA, Val B, Val ZeroB) {
  // A zero point that dynamic quantization computes is taken out of the sum,
  // which keeps both sides at 8 bits: (A - z) B = A B - z (column sums of B).
  bool TakenOut = !commonZero(ZeroA);
  Val Sums =
      applyAs(Scalar::I32, "batch_matmul",
              {centered(A, TakenOut ? Val() : ZeroA), centered(B, ZeroB)},
              {{"raw_sums", int64_t(1)}});
  if (!TakenOut)
    return Sums;
  Val Columns = reduce("sum", convert(B, Scalar::I32), -2);
  if (ZeroB)
    Columns = Columns -
              convert(ZeroB, Scalar::I32) * extentLike(Columns, B.extent(-2));
  return Sums - convert(ZeroA, Scalar::I32) * Columns;
}

Val quantizeLinear(Val Real, Val Scale, Val Zero, Scalar To) {
  Real = convert(Real, Scalar::F32);
  std::optional<double> Step = uniformValue(Scale), Offset = commonZero(Zero);
  // The graph's operator divides exactly on every device.
  if (Step && Offset && std::isnormal(float(*Step)) && *Step > 0) {
    if (Val Steps = foldDivision(Real, *Step))
      std::tie(Real, Step) = std::pair(Steps, 1);
    TensorType Codes{To, {}, {{float(*Step)}, {int32_t(*Offset)}}};
    return convert(Real.builder().emit("quantize", Real, Codes,
                                       {{"ties_to_even", int64_t(1)}})[0],
                   To);
  }
  Val Steps = apply("round", Real / convert(Scale, Scalar::F32));
  return convert(Zero ? Steps + convert(Zero, Scalar::F32) : Steps, To);
}

Val dequantizeLinear(Val Codes, Val Scale, Val Zero) {
  if (commonZero(Zero) != 0)
    Codes = convert(Codes, Scalar::I32) - convert(Zero, Scalar::I32);
  return convert(Codes, Scalar::F32) * widened(Scale);
}

Dequantized quantizeDynamically(Val Real) {
  Shape All = axesBetween(0, Real.rank());
  Val Low = clamped(reduce("reduce_min", Real, All, false), -INFINITY, 0);
  Val High = clamped(reduce("reduce_max", Real, All, false), 0, INFINITY);
  Val Scale = where(compare("equal", High, Low), 1, (High - Low) / UINT8_MAX);
  Val Zero = convert(apply("round", -Low / Scale), Scalar::U8);
  return {quantizeLinear(Real, Scale, Zero, Scalar::U8), Scale, Zero};
}

Val multiplyCodes(const Dequantized &Left, const Dequantized &Right) {
  return multiplyAsNumPy(Left.Codes, Right.Codes, [&](Val A, Val B) {
    return dequantizeLinear(integerMatmul(A, Left.Zero, B, Right.Zero),
                            widened(Left.Scale) * widened(Right.Scale), {});
  });
}

Expected<Val> fusedActivation(NodeReader &R, Val X,
                              ArrayRef<float> Parameters) {
  StringRef Name = R.stringAttr("activation");
  if (Name.empty())
    return X;
  if (Name == "Relu")
    return clamped(X, 0, INFINITY);
  if (Name == "Tanh" || Name == "Sigmoid")
    return apply(Name == "Tanh" ? "tanh" : "logistic", X);
  if (Name == "LeakyRelu" && !Parameters.empty())
    return apply("leaky_relu", X, {{"alpha", double(Parameters[0])}});
  if (Name == "HardSigmoid" && Parameters.size() > 1)
    return clamped(X * Parameters[0] + Parameters[1], 0, 1);
  NNC_REQUIRE(Name == "Clip" && Parameters.size() > 1,
              "the activation {} with {} parameters is not supported",
              quoteName(Name), Parameters.size());
  return clamped(X, Parameters[0], Parameters[1]);
}

bool variesOnlyAlong(Val Parameter, Val Codes, int Axis) {
  int FromEnd = Axis < 0 ? Axis : Axis - Codes.rank();
  return !Parameter.isOpen() && Parameter.size() == Parameter.dim(FromEnd);
}

} // namespace nnc::onnx
