//===- Magnitude.cpp - Arithmetic on bounds and estimates -----------------===//

#include "Magnitude.h"

#include <algorithm>

namespace nnc {
namespace {

/// Keeps quotients of estimates from becoming NaN.
constexpr double LargestEstimate = 1e100;
/// The logarithm of any positive float is within this of zero.
constexpr double LargestLogarithm = 104, TypicalLogarithm = 8;
/// How far above its root mean square an exponent is expected to go.
constexpr double ExponentOutlier = 4;

/// Makes the estimates agree with the bounds.
Magnitude settled(Magnitude M) {
  if (!(M.Low <= M.High)) // NaN
    M.Low = -INFINITY, M.High = INFINITY;
  double Limit = std::min(M.bound(), LargestEstimate);
  M.Typical = std::fmin(M.Typical, Limit);
  M.Peak = std::fmin(std::fmax(M.Peak, M.Typical), Limit);
  M.Variation = std::fmin(M.Variation, M.Typical);
  M.Floor = std::fmin(M.Floor, M.Typical);
  return M;
}

/// A clamp to a small range ends the dependence on the inputs' size.
Magnitude saturated(Magnitude M) {
  if (M.bound() <= LargestTypicalHalf)
    M.Degree = 0;
  return settled(M);
}

Magnitude negated(Magnitude M) {
  M.Low = -std::exchange(M.High, -M.Low);
  return M;
}

Magnitude plus(const Magnitude &A, const Magnitude &B) {
  Magnitude M = either(A, B);
  M.Low = A.Low + B.Low;
  M.High = A.High + B.High;
  M.Typical = std::hypot(A.Typical, B.Typical);
  M.Peak = std::hypot(A.Peak, B.Peak);
  M.Variation = std::hypot(A.Variation, B.Variation);
  return settled(M);
}

Magnitude absoluteOf(Magnitude M) {
  M.Low = std::max({M.Low, -std::exchange(M.High, M.bound()), 0.0});
  return M;
}

/// Of `|A|^Exponent`.
Magnitude powerOf(const Magnitude &A, double Exponent) {
  Magnitude M = absoluteOf(A);
  auto Raise = [&](double X) { return std::pow(X, Exponent); };
  std::tie(M.Low, M.High) = std::minmax({Raise(M.Low), Raise(M.High)});
  M.Typical = M.Variation = Raise(A.Typical);
  M.Peak = Raise(A.Peak);
  M.Floor = Raise(A.Floor);
  M.Degree = A.Degree * Exponent;
  return saturated(M);
}

/// Gives \p M, the magnitude of an absolute value, any sign that \p Source has.
Magnitude withSignsOf(Magnitude M, const Magnitude &Source) {
  if (Source.Low < 0)
    M.Low = -M.High;
  return M;
}

Magnitude quotientOf(const Magnitude &A, const Magnitude &B) {
  Magnitude Inverse = withSignsOf(powerOf(B, -1), B);
  if (B.Variation == 0)
    Inverse.Variation = 0;
  // A divisor of at least 1 that outgrows A is a gate, as in SiLU. Any other
  // cancels A's growth, even if an epsilon bounds its inverse.
  bool IsGate = Inverse.bound() <= 1 && B.Degree > A.Degree;
  Inverse.Degree = IsGate ? 0 : -B.Degree;
  return productOf(A, Inverse);
}

Magnitude exponentialOf(const Magnitude &A) {
  Magnitude M = Magnitude::within(std::exp(A.Low), std::exp(A.High), 1);
  double Exponent =
      A.Degree == 0 ? std::min(A.High, ExponentOutlier * A.Peak) : A.High;
  M.Degree = std::exp(Exponent) > LargestTypicalHalf ? 2 : 0;
  return M;
}

/// A constant limit says little about the size of what it limits.
Magnitude maximumOf(const Magnitude &A, const Magnitude &B) {
  Magnitude M = B.Low == B.High && B.High <= 0   ? A
                : A.Low == A.High && A.High <= 0 ? B
                                                 : either(A, B);
  M.Low = std::max(A.Low, B.Low);
  M.High = std::max(A.High, B.High);
  return saturated(M);
}

/// Of a function with a slope of about 1 at zero, and values within +-1.
Magnitude squashed(Magnitude M) {
  M.Low = -1, M.High = 1;
  return saturated(M);
}

/// \p M, for a function of \p Argument that passes through zero.
Magnitude vanishingWith(Magnitude M, const Magnitude &Argument) {
  M.Floor = std::min(M.Floor, Argument.Floor);
  return M;
}

Magnitude rounded(Magnitude M) {
  M.Low = std::floor(M.Low), M.High = std::ceil(M.High);
  M.Typical = std::max(M.Typical, 1.0);
  return settled(M);
}

/// Whether \p Whole is \p X rounded down to a position, perhaps with a clamp.
bool isWholePartOf(Expr Whole, Expr X) {
  bool Rounds = false;
  for (; Whole != X; Whole = Whole.operand(0)) {
    Rounds |= Whole.is(Op::Floor) || isInteger(Whole.type());
    if (!Whole.is(Op::Floor) && !Whole.is(Op::Cast) && !Whole.is(Op::Min) &&
        !Whole.is(Op::Max))
      return false;
  }
  return Rounds;
}

Magnitude ofDifference(Expr E, ArrayRef<Magnitude> Of) {
  Magnitude M = plus(Of[0], negated(Of[1]));
  // The weight of an interpolation is far smaller than its positions.
  return isWholePartOf(E.operand(1), E.operand(0))
             ? Magnitude::within(M.Low, M.High, 0.5)
             : M;
}

Magnitude ofPow(Expr E, ArrayRef<Magnitude> Of) {
  if (std::optional<double> Exponent = floatConstant(E.operand(1)))
    return withSignsOf(powerOf(Of[0], *Exponent), Of[0]);
  Magnitude M;
  M.Degree = 2;
  return M;
}

} // namespace

Magnitude Magnitude::within(double Low, double High, double Typical) {
  return settled({Low, High, Typical, Typical, Typical, Typical, 0, 0});
}

Magnitude Magnitude::ofConstant(double Value) {
  Magnitude M = within(Value, Value, std::fabs(Value));
  M.Variation = 0;
  return M;
}

bool Magnitude::likelyFitsHalf() const {
  if (Typical > 0 && Typical < LeastTypicalHalf)
    return false;
  return provablyFitsHalf() ||
         (Degree >= 0 && Degree <= 1 && Peak <= LargestTypicalHalf);
}

void Magnitude::scaleEstimates(double Gain) {
  for (double *Estimate : {&Typical, &Peak, &Variation, &Floor})
    *Estimate = std::fmin(*Estimate * Gain, LargestEstimate);
}

Magnitude either(const Magnitude &A, const Magnitude &B) {
  return {std::min(A.Low, B.Low),
          std::max(A.High, B.High),
          std::max(A.Typical, B.Typical),
          std::max(A.Peak, B.Peak),
          std::max(A.Variation, B.Variation),
          std::max(A.Floor, B.Floor),
          std::max(A.Degree, B.Degree),
          std::max(A.Depth, B.Depth)};
}

Magnitude productOf(const Magnitude &A, const Magnitude &B) {
  // An infinite bound stands for any finite value, so zero times it is zero.
  auto Times = [](double X, double Y) { return X == 0 || Y == 0 ? 0 : X * Y; };
  Magnitude M = either(A, B);
  std::tie(M.Low, M.High) =
      std::minmax({Times(A.Low, B.Low), Times(A.Low, B.High),
                   Times(A.High, B.Low), Times(A.High, B.High)});
  M.Typical = A.Typical * B.Typical;
  // Two activations may be large in the same channel, as a gate and its value
  // are. A constant's largest channel is taken to be another one.
  M.Peak = A.Variation > 0 && B.Variation > 0
               ? A.Peak * B.Peak
               : std::max(A.Peak * B.Typical, A.Typical * B.Peak);
  M.Variation = std::max(A.Variation * B.Typical, A.Typical * B.Variation);
  M.Floor = A.Floor * B.Floor;
  // Of two factors that both grow with the inputs, one is mostly a mask or a
  // gate, which stays small.
  if (A.Degree <= 0 || B.Degree <= 0)
    M.Degree = A.Degree + B.Degree;
  return settled(M);
}

Magnitude sumOf(const Magnitude &Term, int64_t Count) {
  Magnitude M = productOf(Term, Magnitude::ofConstant(double(Count)));
  M.Peak = M.Typical;
  return M;
}

Magnitude magnitudeOfInteger(Expr E) {
  auto Low = double(E.range().Min), High = double(E.range().Max);
  // An I64 of which nothing is known is a mask or a count, and no sample.
  double Largest = std::max(-Low, High);
  return Magnitude::within(Low, High, Largest > UINT32_MAX ? 1 : Largest / 2);
}

Magnitude magnitudeAfter(Expr E, ArrayRef<Magnitude> Of) {
  switch (E.op()) {
  case Op::Const:
    return Magnitude::ofConstant(*floatConstant(E));
  case Op::Cast:
    return Of[0];
  case Op::Add:
    return plus(Of[0], Of[1]);
  case Op::Sub:
    return ofDifference(E, Of);
  case Op::Mul:
    return E.operand(0) == E.operand(1) ? powerOf(Of[0], 2)
                                        : productOf(Of[0], Of[1]);
  case Op::Div:
    return quotientOf(Of[0], Of[1]);
  case Op::Fma:
  case Op::MulAdd:
    return plus(productOf(Of[0], Of[1]), Of[2]);
  case Op::Max:
    return maximumOf(Of[0], Of[1]);
  case Op::Min:
    return negated(maximumOf(negated(Of[0]), negated(Of[1])));
  case Op::Select:
  case Op::Guard:
    return either(Of[1], Of[2]);
  case Op::Abs:
    return absoluteOf(Of[0]);
  case Op::Floor:
  case Op::Ceil:
  case Op::RoundAway:
  case Op::RoundEven:
    return rounded(Of[0]);
  case Op::Mod:
    return Magnitude::within(-Of[1].bound(), Of[1].bound(), Of[1].Typical);
  case Op::Sqrt:
    return powerOf(Of[0], 0.5);
  case Op::Pow:
    return ofPow(E, Of);
  case Op::Exp:
    return exponentialOf(Of[0]);
  case Op::Expm1: // ELU's, which uses it below zero.
    return vanishingWith(Magnitude::within(-1, std::expm1(Of[0].High), 1),
                         Of[0]);
  case Op::Log:
    return Magnitude::within(-LargestLogarithm, LargestLogarithm,
                             TypicalLogarithm);
  case Op::Tanh:
  case Op::Erf:
    return squashed(Of[0]);
  case Op::Sin:
    return vanishingWith(Magnitude::within(-1, 1, 1), Of[0]);
  case Op::Cos:
    return Magnitude::within(-1, 1, 1);
  case Op::Atan2:
    return Magnitude::within(-M_PI, M_PI, 1);
  default:
    return {};
  }
}

std::optional<double> floatConstant(Expr E) {
  if (E.is(Op::Const) && isFloat(E.type()))
    return decodeFloat(E.type(), E.word());
  return std::nullopt;
}

} // namespace nnc
