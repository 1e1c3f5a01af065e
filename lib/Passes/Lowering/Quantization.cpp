//===- Quantization.cpp - Quantized arithmetic, made explicit -------------===//

#include "compiler/Passes/Lowering/Quantization.h"

#include <cmath>

namespace nnc {
namespace {

template <typename T> bool allEqual(ArrayRef<T> Values) {
  return llvm::all_of(Values, [&](T Value) { return Value == Values[0]; });
}

template <typename Fn>
Expr perMultiplier(ArrayRef<Multiplier> All, Expr Channel, Fn Part) {
  std::vector<int64_t> Values;
  for (Multiplier M : All)
    Values.push_back(Part(M));
  return perChannel(Values, Channel);
}

Expr channelOf(const Quantization &Quant, ArrayRef<Expr> At) {
  return Quant.isPerAxis() ? At[Quant.Axis] : Expr(0);
}

Expr zeroPointAt(const Quantization &Quant, ArrayRef<Expr> At) {
  std::vector<int64_t> All(Quant.ZeroPoints.begin(), Quant.ZeroPoints.end());
  return perChannel(All, channelOf(Quant, At));
}

/// `Steps + Zero` saturated to \p To, in an order that cannot wrap.
Expr offsetSaturating(Expr Steps, Expr Zero, Scalar To) {
  if (byteSize(To) >= 4)
    return saturate(To, cast(Scalar::I64, Steps) + Zero);
  Range Limits = rangeOf(To);
  return cast(To, clamp(Steps, Limits.Min - Zero, Limits.Max - Zero) + Zero);
}

} // namespace

Multiplier::Multiplier(double Real) {
  constexpr int64_t One = int64_t(1) << 31;
  // Beyond this range every product saturates or vanishes.
  Real = std::isnan(Real) ? 0 : std::clamp(Real, -0x1p30 + 1, 0x1p30 - 1);
  int64_t Fixed = std::llround(std::frexp(Real, &Exponent) * One);
  if (Fixed == One) {
    Fixed /= 2;
    ++Exponent;
  }
  if (Exponent < -31)
    Fixed = Exponent = 0;
  Mantissa = int32_t(Fixed);
}

Expr rescale(Expr X, Multiplier By) {
  // A power of two needs no product: its mantissa only halves, ties upward.
  if (By.Mantissa != 1 << 30 || X.type() == Scalar::I64)
    return rescale(X, By, Expr(0));
  if (By.Exponent > 0)
    return X << (By.Exponent - 1);
  if (widen(X).range().Max == INT32_MAX)
    return rescale(X, By, Expr(0));
  return shiftRightRounding((X + 1) / 2, -By.Exponent);
}

Expr rescale(Expr X, ArrayRef<Multiplier> By, Expr Channel) {
  auto Each = [&](auto Part) { return perMultiplier(By, Channel, Part); };
  if (X.type() == Scalar::I64) {
    Expr Mantissa = Each([](Multiplier M) { return M.shortMantissa(); });
    Expr Shift = Each([](Multiplier M) { return 15 - M.Exponent; });
    Expr Half = constantOf(Scalar::I64, 1) << (Shift - 1);
    return cast(Scalar::I32, (X * Mantissa + Half) >> Shift);
  }
  // Any shift suits a factor of zero, and the back ends are quicker with one.
  return rescale(
      X << Each([](Multiplier M) { return std::max(M.Exponent, 0); }),
      Each([](Multiplier M) { return M.Mantissa; }), Each([](Multiplier M) {
        return M.Mantissa ? std::max(-M.Exponent, 0) : 1;
      }));
}

Expr shiftRightRounding(Expr X, Expr Count) {
  X = widen(X);
  std::optional<int64_t> Known = Count.asInt();
  if (Known == 0)
    return X;
  // Adding half a step is shorter, where that cannot overflow.
  if (Known && Range{1, 30}.contains(*Known) &&
      X.range().Max < rangeOf(X.type()).Max - (1 << *Known))
    return (X + (1 << (*Known - 1)) - (X < 0)) >> Count;
  Expr Mask = (constantOf(X.type(), 1) << Count) - 1;
  return (X >> Count) + ((X & Mask) > (Mask >> 1) + (X < 0));
}

Expr saturate(Scalar To, Expr X) {
  Range Limits = rangeOf(To);
  if (X.type() == Scalar::U32)
    X = cast(Scalar::I64, X);
  return cast(To, clamp(X, Limits.Min, Limits.Max));
}

Expr encode(Expr Steps, const TensorType &To) {
  return offsetSaturating(Steps, To.Quant.zeroPoint(), To.Element);
}

Expr perChannel(ArrayRef<int64_t> Values, Expr Channel) {
  if (allEqual(Values))
    return Values[0];
  bool Fit = llvm::all_of(Values, [](int64_t V) { return V == int32_t(V); });
  return Lowering::table(Fit ? Scalar::I32 : Scalar::I64, Values)(Channel);
}

Expr perChannel(ArrayRef<float> Values, Expr Channel) {
  return allEqual(Values) ? Values[0] : Lowering::table(Values)(Channel);
}

// Markstein's theorem: with R the correctly rounded 1/D and Q within one unit
// of X/D, the fused `Q + (X - Q * D) * R` is the correctly rounded quotient.
// The first correction brings Q that close.
Expr divideExactly(Expr X, ArrayRef<float> Divisor, Expr Channel) {
  std::vector<float> Negated, Reciprocal;
  for (float D : Divisor) {
    Negated.push_back(-D);
    Reciprocal.push_back(1 / D);
  }
  Expr MinusD = perChannel(Negated, Channel);
  Expr R = perChannel(Reciprocal, Channel);
  Expr Estimate = X * R, Q = Estimate;
  auto IsPowerOfTwo = [](float D) {
    return D == std::ldexp(1.0F, std::ilogb(D));
  };
  if (llvm::all_of(Divisor, IsPowerOfTwo))
    return Estimate;
  for (int Step = 0; Step < 2; ++Step)
    Q = fma(fma(Q, MinusD, X), R, Q);
  // The corrections turn an infinite quotient into NaN.
  return select(eq(Q, Q), Q, Estimate);
}

Expr ratioOfExtents(Expr Dividend, Expr Divisor) {
  Expr X = cast(Scalar::F32, Dividend), D = cast(Scalar::F32, Divisor);
  Expr Q = X / D;
  if (Q.is(Op::Const))
    return Q;
  // A device's quotient may be off by a few places; its remainder is exact.
  return fma(fma(Q, -D, X), 1 / D, Q);
}

Expr dequantize(Expr Code, const Quantization &Quant, ArrayRef<Expr> At) {
  if (!Quant || isFloat(Code.type()))
    return cast(Scalar::F32, Code);
  return cast(Scalar::F32, Code - zeroPointAt(Quant, At)) *
         perChannel(Quant.Scales, channelOf(Quant, At));
}

/// `saturate(rint(Steps) + Zero)`, and the lowest code for NaN. It avoids a
/// conversion, which a GPU does at an eighth of the rate of an addition.
static Expr roundToByte(Expr Steps, int64_t Zero, Scalar To) {
  // Added to this, a float is rounded to a whole number in its low bits.
  constexpr float Rounder = 0x1.8p23F;
  int64_t Lowest = To == Scalar::I8 ? INT8_MIN : 0, Low = Lowest - Zero;
  Expr Inside = min(float(Low + UINT8_MAX), max(float(Low), Steps));
  Expr Bits = bitcast(Scalar::I32, Inside + Rounder);
  return cast(To, ((Bits - Low) & UINT8_MAX) + Lowest);
}

Expr quantize(Expr Real, const TensorType &To, ArrayRef<Expr> At, Op Round) {
  if (isFloat(To.Element))
    return cast(To.Element, Real);
  if (!To.Quant)
    return saturate(To.Element, cast(Scalar::I64, math(Round, Real)));
  Expr Steps = divideExactly(Real, To.Quant.Scales, channelOf(To.Quant, At));
  Expr Zero = zeroPointAt(To.Quant, At);
  if (Round == Op::RoundEven && is8Bit(To.Element) && Zero.is(Op::Const))
    return roundToByte(Steps, *Zero.asInt(), To.Element);
  return offsetSaturating(cast(Scalar::I32, math(Round, Steps)), Zero,
                          To.Element);
}

Expected<Activation> Activation::of(Lowering &L) {
  std::string Name = L.stringAttr("activation", "none");
  if (Name == "none")
    return Activation{-INFINITY, INFINITY};
  if (Name == "relu")
    return Activation{0, INFINITY};
  if (Name == "relu6")
    return Activation{0, 6};
  if (Name == "relu_n1_to_1")
    return Activation{-1, 1};
  return fail("the fused activation {} is not supported", quoteName(Name));
}

Expr Activation::apply(Expr X, const TensorType &To) const {
  if (isFloat(To.Element)) {
    X = std::isinf(Low) ? X : max(X, Low);
    return cast(To.Element, std::isinf(High) ? X : min(X, High));
  }
  Range Limits = rangeOf(To.Element);
  auto CodeOf = [&](float Real) -> int64_t {
    double Code =
        double(std::round(Real / To.Quant.scale())) + To.Quant.zeroPoint();
    if (Code <= double(Limits.Min))
      return Limits.Min;
    return Code >= double(Limits.Max) ? Limits.Max : int64_t(Code);
  };
  return cast(To.Element, clamp(X, CodeOf(Low), CodeOf(High)));
}

Error requirePerTensor(const Quantization &Quant, StringRef Role) {
  NNC_REQUIRE(Quant.Scales.size() == 1, "{} must have one scale, but has {}",
              Role, Quant.Scales.size());
  return Error::success();
}

} // namespace nnc
