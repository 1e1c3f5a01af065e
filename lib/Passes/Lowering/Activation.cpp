//===- Activation.cpp - Activation functions ------------------------------===//

#include "SampledFunction.h"
#include "compiler/Passes/Lowering/Elementwise.h"
#include "compiler/Passes/Lowering/FixedPoint.h"
#include "compiler/Passes/Tabulate.h"

#include <cmath>

namespace nnc {
namespace {

Expected<bool> isReal(Lowering &L) {
  NNC_LET(Kind, sharedDomain(L, {Domain::Real, Domain::Quantized}));
  return Kind == Domain::Real;
}

/// The factor from the first operand's codes to the result's, times \p Gain.
/// TFLite computes it in float.
Multiplier toResult(Lowering &L, float Gain = 1) {
  return Multiplier(L.operand(0).Quant.scale() * Gain /
                    L.resultType().Quant.scale());
}

/// The first operand's \p Code without its zero point.
Expr stepsOf(Lowering &L, Expr Code) {
  return Code - L.operand(0).Quant.zeroPoint();
}

/// The rectifiers: a clamp to `min` and `max`, either of which may be left out.
Error lowerClamp(Lowering &L) {
  Activation Bounds{L.floatAttr("min", -INFINITY),
                    L.floatAttr("max", INFINITY)};
  NNC_REQUIRE(Bounds.Low <= Bounds.High, "min is {}, but max is {}", Bounds.Low,
              Bounds.High);
  NNC_LET(Real, isReal(L));
  const TensorType &Out = L.resultType();
  return yieldUnary(L, [&](Expr X) {
    if (!Real)
      X = rescale(stepsOf(L, X), toResult(L)) + Out.Quant.zeroPoint();
    return Bounds.apply(X, Out);
  });
}

/// \p Steps rescaled, or if that is negative, \p Scaled rescaled by \p Gain
/// too.
Expr leak(Lowering &L, Expr Steps, Expr Scaled, float Gain) {
  return encode(select(Steps < 0, rescale(Scaled, toResult(L, Gain)),
                       rescale(Steps, toResult(L))),
                L.resultType());
}

Error lowerLeakyRelu(Lowering &L) {
  float Alpha = L.floatAttr("alpha");
  NNC_REQUIRE(std::isfinite(Alpha), "alpha must be finite, not {}", Alpha);
  NNC_LET(Real, isReal(L));
  return yieldUnary(L, [&](Expr X) {
    return Real ? select(X > 0, X, X * Alpha)
                : leak(L, stepsOf(L, X), stepsOf(L, X), Alpha);
  });
}

Error lowerPrelu(Lowering &L) {
  NNC_LET(Real, isReal(L));
  Quantization OfAlpha = L.operand(1).Quant;
  return yieldBinary(L, [&](Expr X, Expr Alpha) {
    if (Real)
      return select(X >= 0, X, X * Alpha);
    Expr Steps = stepsOf(L, X);
    return leak(L, Steps, Steps * (Alpha - OfAlpha.zeroPoint()),
                OfAlpha.scale());
  });
}

/// Hard swish of 8-bit codes, in 16-bit arithmetic: the value at the result's
/// scale times a gate, which is X / 3 saturated and moved to [0, 1].
Expr hardSwishSteps(Expr Steps, float From, float To) {
  constexpr int Headroom = 7;
  Expr X = cast(Scalar::I16, Steps << Headroom);
  float Step = From / (1 << Headroom);
  Multiplier ToGate(Step / (3.0F / 32768)), ToResult(Step / To);

  // The last doubling follows the product, so that early saturation is unseen.
  int Late = ToGate.Exponent > 0;
  Expr Gate = multiplyQ15(
      shiftLeftSaturating(X, std::max(ToGate.Exponent - 1, 0), Scalar::I16),
      ToGate.shortMantissa());
  Gate = shiftRightRounding(shiftLeftSaturating(Gate, Late, Scalar::I16),
                            std::max(-ToGate.Exponent, 0));
  Expr Value = multiplyQ15(X, ToResult.shortMantissa());
  Expr Product = divideTruncating(((Gate + 32768) >> 1) * Value, 32768);
  if (ToResult.Exponent > 0)
    return shiftLeftSaturating(Product, ToResult.Exponent, Scalar::I16);
  return shiftRightRounding(Product, -ToResult.Exponent);
}

Error lowerHardSwish(Lowering &L) {
  const TensorType &Out = L.resultType();
  if (!is8Bit(Out.Element))
    return yieldRealFunction(
        L, [](Expr X) { return X * clamp(X + 3, 0, 6) * (1.0F / 6); });
  NNC_TRY(sharedDomain(L, Domain::Quantized).takeError());
  auto Compute = [&](Expr Code) {
    return encode(hardSwishSteps(stepsOf(L, Code), L.operand(0).Quant.scale(),
                                 Out.Quant.scale()),
                  Out);
  };
  return yieldUnary(L, [&](Expr Code) { return tabulate(Code, Compute); });
}

/// The logistic function at multiples of 1/24, in units of 2^-16. Each value
/// moves by half the error that interpolation makes between it and the next.
Tensor logisticSamples() {
  auto At = [](double I) { return 65536 / (1 + std::exp(-I / 24)); };
  std::vector<int64_t> Values(256, UINT16_MAX);
  for (int I = 0; I < 255; ++I)
    Values[I] =
        std::lround(At(I) + (At(I + 0.5) - (At(I) + At(I + 1)) / 2) / 2);
  return Lowering::table(Scalar::U16, Values);
}

/// A 16-bit \p Code at \p Scale, in units of 1/(3 * 2^12). Scales of 2^-12 up
/// to 2^(ExactShifts - 12) are taken to be exact.
Expr toSampleUnits(Expr Code, float Scale, int ExactShifts) {
  if (std::optional<int> Power = exponentOf(Scale))
    if (Range{0, ExactShifts}.contains(*Power + 12))
      return Code * (3 << (*Power + 12));
  // A larger factor would saturate the function at the first step as well.
  double Factor = std::min(Scale * 4096.0 * 3, 0x1p17);
  int Shift = 0;
  for (; Factor <= 32767.0 / 2 && Shift < 31; ++Shift)
    Factor *= 2;
  if (Factor > INT16_MAX)
    Code = clamp(Code, -8, 8);
  return (Code * int64_t(Factor) + (int64_t(1) << Shift >> 1)) >> Shift;
}

/// The logistic function of `|X| / (24 * 2^Bits)`, in units of 2^-(16 + Bits),
/// or \p Beyond past the last sample.
Expr interpolateLogistic(Expr X, int Bits, int32_t Beyond) {
  Tensor Samples = logisticSamples();
  Expr Position = abs(X) >> Bits, Left = clamp(Position, 0, 254);
  Expr Rise =
      (abs(X) & ((1 << Bits) - 1)) * (Samples(Left + 1) - Samples(Left));
  return select(Position > 254, Beyond, (Samples(Left) << Bits) + Rise);
}

Expr logistic16(Expr Code, float Scale) {
  Expr X = toSampleUnits(Code, Scale, 0);
  Expr Y = interpolateLogistic(X, 9, INT16_MAX << 10);
  return (select(X < 0, (1 << 25) - 1 - Y, Y) + (1 << 9)) >> 10;
}

/// tanh(x) is `2 * logistic(2 * x) - 1`.
Expr tanh16(Expr Code, float Scale) {
  Expr X = toSampleUnits(Code, Scale, 1);
  Expr Y = interpolateLogistic(X, 8, UINT16_MAX << 8) - (1 << 23);
  return (select(X < 0, -1 - Y, Y) + (1 << 7)) >> 8;
}

/// A function of an S shape, which has its own arithmetic for 16-bit codes.
Error lowerSigmoid(Lowering &L, Expr (*OfReal)(Expr),
                   Expr (*OfCode)(Expr, float)) {
  const TensorType &Out = L.resultType();
  if (Out.Element != Scalar::I16)
    return yieldRealFunction(L, OfReal);
  NNC_TRY(sharedDomain(L, Domain::Quantized).takeError());
  NNC_TRY(requireSymmetric(L));
  NNC_TRY(requireQuantization(Out.Quant, 0x1p-15F, 0, "the result"));
  return yieldUnary(
      L, [&](Expr Code) { return OfCode(Code, L.operand(0).Quant.scale()); });
}

Error lowerLogistic(Lowering &L) {
  return lowerSigmoid(L, logistic, logistic16);
}

Error lowerTanh(Lowering &L) {
  return lowerSigmoid(
      L, [](Expr X) { return math(Op::Tanh, X); }, tanh16);
}

Error lowerElu(Lowering &L) {
  return yieldRealFunction(
      L, [](Expr X) { return select(X < 0, math(Op::Expm1, X), X); });
}

Expr approximateGelu(Expr X) {
  const auto Slope = float(M_2_SQRTPI * M_SQRT1_2);
  return 0.5F * X * (1 + math(Op::Tanh, Slope * (X + 0.044715F * X * X * X)));
}

Error lowerGelu(Lowering &L) {
  if (L.flagAttr("approximate"))
    return yieldRealFunction(L, approximateGelu);
  NNC_LET(Real, isReal(L));
  const auto Slope = float(M_SQRT1_2);
  if (Real)
    return yieldUnary(
        L, [&](Expr X) { return 0.5F * X * (1 + math(Op::Erf, X * Slope)); });
  return yieldSampled(
      L, [&](float X) { return 0.5F * X * std::erfc(-X * Slope); });
}

} // namespace

ArrayRef<Operator> activationOperators() {
  static constexpr Operator Table[] = {
      {"clamp", 1, 1, 1, lowerClamp, Elementwise},
      {"elu", 1, 1, 1, lowerElu, Elementwise},
      {"gelu", 1, 1, 1, lowerGelu, Elementwise},
      {"hard_swish", 1, 1, 1, lowerHardSwish, Elementwise},
      {"leaky_relu", 1, 1, 1, lowerLeakyRelu, Elementwise},
      {"logistic", 1, 1, 1, lowerLogistic,
       Elementwise.means(Meaning::Probabilities)},
      {"prelu", 2, 2, 1, lowerPrelu, Elementwise},
      {"tanh", 1, 1, 1, lowerTanh, Elementwise},
  };
  return Table;
}

} // namespace nnc
