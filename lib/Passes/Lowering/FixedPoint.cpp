//===- FixedPoint.cpp - Elementary functions in fixed point ---------------===//

#include "compiler/Passes/Lowering/FixedPoint.h"

#include "compiler/Passes/Lowering/Quantization.h"
#include "compiler/Passes/Tabulate.h"

#include <cmath>

namespace nnc {
namespace {

/// A fixed-point number in a word of 16 or 32 bits. Sums wrap, products round.
struct Fixed {
  Expr Raw;
  Scalar Word;
  int IntegerBits;

  int fractionBits() const { return int(byteSize(Word)) * 8 - 1 - IntegerBits; }
  Fixed with(Expr Bits) const {
    return {widen(cast(Word, Bits)), Word, IntegerBits};
  }
  /// The number nearest to \p Real that has \p Bits integer bits.
  Fixed constant(double Real, int Bits) const {
    Fixed Result{{}, Word, Bits};
    int64_t Steps = std::llround(std::ldexp(Real, Result.fractionBits()));
    return Result.with(std::min(Steps, rangeOf(Word).Max));
  }
  Fixed constant(double Real) const { return constant(Real, IntegerBits); }
  /// This times `2^Power`, exactly: only the binary point moves.
  Fixed timesTwoTo(int Power) const { return {Raw, Word, IntegerBits + Power}; }
  /// The same value with \p Bits integer bits, rounded or saturated.
  Fixed in(int Bits) const {
    return {Bits < IntegerBits
                ? shiftLeftSaturating(Raw, IntegerBits - Bits, Word)
                : shiftRightRounding(Raw, Bits - IntegerBits),
            Word, Bits};
  }
  /// This divided by `2^Power`, rounded to the same format.
  Fixed overTwoTo(int Power) const {
    return timesTwoTo(-Power).in(IntegerBits);
  }
};

Fixed operator+(const Fixed &A, const Fixed &B) {
  assert(A.IntegerBits == B.IntegerBits);
  return A.with(A.Raw + B.Raw);
}

Fixed operator-(const Fixed &A, const Fixed &B) {
  assert(A.IntegerBits == B.IntegerBits);
  return A.with(A.Raw - B.Raw);
}

Fixed operator*(const Fixed &A, const Fixed &B) {
  return {A.Word == Scalar::I16 ? multiplyQ15(A.Raw, B.Raw)
                                : rescale(A.Raw, B.Raw, 0),
          A.Word, A.IntegerBits + B.IntegerBits};
}

/// The mean of two numbers whose sum is not negative, with ties upward.
Fixed mean(const Fixed &A, const Fixed &B) {
  return A.with((A.Raw >> 1) + (B.Raw >> 1) + ((A.Raw | B.Raw) & 1));
}

/// exp on [-1/4, 0): the Taylor polynomial of degree 4 around -1/8.
Fixed expNearZero(const Fixed &X) {
  Fixed D = X + X.constant(0.125);
  Fixed Square = D * D;
  Fixed Higher = (Square * Square).overTwoTo(2) + Square * D;
  Fixed Tail = (Higher * X.constant(1.0 / 3) + Square).overTwoTo(1);
  Fixed Center = X.constant(std::exp(-0.125));
  Expr Room = rangeOf(X.Word).Max - Center.Raw;
  Expr Change = (Center * (D + Tail)).Raw;
  // Only the short word is coarse enough for the sum to reach 1.
  return Center + X.with(X.Word == Scalar::I16 ? min(Change, Room) : Change);
}

/// exp of a number that is at most zero. It is a rest in [-1/4, 0) less some
/// quarters, and each bit of those contributes a constant factor.
Fixed expOfNegative(const Fixed &X) {
  Fixed Quarter = X.constant(0.25);
  Fixed Rest = X.with(X.Raw & (Quarter.Raw - 1)) - Quarter;
  Expr Quarters = (Rest - X).Raw;
  Fixed Result = expNearZero(Rest.in(0));
  for (int Power = -2; Power < std::min(X.IntegerBits, 5); ++Power) {
    Fixed Scaled = Result * Result.constant(std::exp(-std::ldexp(1.0, Power)));
    Expr Bit = Quarters & (1 << (X.fractionBits() + Power));
    Result.Raw = select(ne(Bit, 0), Scaled.Raw, Result.Raw);
  }
  if (X.IntegerBits > 5)
    Result.Raw = select(X.Raw < X.constant(-32).Raw, 0, Result.Raw);
  return Result.with(select(eq(X.Raw, 0), Result.constant(1).Raw, Result.Raw));
}

/// `2 / (1 + X)` for X in [0, 1], with two integer bits: three Newton steps
/// from the best linear estimate.
Fixed twoOverOnePlus(const Fixed &X) {
  Fixed Divisor = mean(X, X.constant(1));
  Fixed Y = X.constant(48.0 / 17, 2) + Divisor * X.constant(-32.0 / 17, 2);
  for (int Step = 0; Step < 3; ++Step)
    Y = Y + (Y * (Y.constant(1) - Divisor * Y)).in(2);
  return Y;
}

Fixed oneOverOnePlus(const Fixed &X) {
  return twoOverOnePlus(X).timesTwoTo(-1).in(0);
}

Fixed logisticOfMagnitude(const Fixed &Negated) {
  return oneOverOnePlus(expOfNegative(Negated));
}

Fixed tanhOfMagnitude(const Fixed &Negated) {
  Fixed Y = twoOverOnePlus(expOfNegative(Negated.timesTwoTo(1)));
  return (Y - Y.constant(1)).in(0);
}

/// `Function(-|X|)` from a table, which replaces over a hundred dependent
/// operations. All uses share it.
template <Fixed (*Function)(const Fixed &)>
Expr lookUpByMagnitude(Expr X, int IntegerBits) {
  constexpr int MaxIntegerBits = 6;
  assert(0 <= IntegerBits && IntegerBits <= MaxIntegerBits);
  // These are copies, so that they outlive any ExprScope.
  static thread_local std::optional<Buffer> Tables[MaxIntegerBits + 1];
  std::optional<Buffer> &Table = Tables[IntegerBits];
  if (!Table)
    Table = *makeTable({0, 32768}, [&](Expr Magnitude) {
      Fixed Negated{-Magnitude, Scalar::I16, IntegerBits};
      return cast(Scalar::I16, Function(Negated).Raw);
    });
  return load(&*Table, max(abs(cast(Scalar::I16, X)), 0));
}

/// `log(X) + log(2) / 4` for X in [1/2^(1/2), 1], as a rational function. The
/// two factors of the result are returned apart, as they are scaled apart.
std::pair<Fixed, Fixed> logNearOne(const Fixed &X) {
  const double Root = std::pow(2.0, 0.25);
  Fixed Center = X.constant(1 / Root);
  Fixed D = (X - Center) + (X - Center);
  Fixed Square = D * D;
  Fixed Numerator = D * X + D * Square * X.constant(11.0 / 240 * Root);
  Fixed Slope =
      X.constant(2 / Root - Root) + D + X.constant(Root / 20) * Square;
  return {Numerator,
          oneOverOnePlus(mean(X, Center) * Slope + X.constant(Root / 4) * D)};
}

} // namespace

Expr multiplyQ15(Expr A, Expr B) {
  return min((A * B + (1 << 14)) >> 15, INT16_MAX);
}

Expr shiftLeftSaturating(Expr X, int Count, Scalar Limit) {
  Count = std::min(Count, int(byteSize(Limit)) * 8 - 1);
  auto [Least, Greatest] = rangeOf(Limit);
  if (Limit == Scalar::I16)
    return clamp(X << Count, Least, Greatest);
  return select(X > Greatest >> Count, Greatest,
                max(X, Least >> Count) << Count);
}

Expr logisticQ15(Expr X, int IntegerBits) {
  Expr Y = lookUpByMagnitude<logisticOfMagnitude>(X, IntegerBits);
  return select(eq(X, 0), 1 << 14, select(X > 0, Y, INT16_MAX - Y));
}

Expr tanhQ15(Expr X, int IntegerBits) {
  Expr Y = lookUpByMagnitude<tanhOfMagnitude>(X, IntegerBits);
  return select(eq(X, 0), 0, select(X > 0, Y, -Y));
}

Expr expQ31(Expr X) { return expOfNegative({X, Scalar::I32, 5}).Raw; }

// X is a fraction times a power of two. Of the two splits whose powers lie half
// an octave apart, the one with the smaller fraction is taken.
Expr logQ26(Expr X, Expr IntegerBits) {
  constexpr int WorkingBits = 6;
  Fixed Whole{X, Scalar::I32, 0};
  Fixed RootOfHalf = Whole.constant(std::sqrt(0.5));
  Expr Room = countLeadingZeros(X) - 1;
  Expr WiderRoom = countLeadingZeros((Whole * RootOfHalf).Raw) - 1;
  Expr Halfway = (Whole.with(X << Room) * RootOfHalf).timesTwoTo(1).in(0).Raw;
  Expr Plain = select(WiderRoom > Room, INT32_MAX, X << Room);
  auto [Numerator, Quotient] = logNearOne(Whole.with(min(Halfway, Plain)));

  Expr Quarters = 4 * IntegerBits - min(4 * Room + 3, 4 * WiderRoom + 1);
  Fixed Power{Quarters << (29 - WorkingBits), Scalar::I32, WorkingBits};
  Fixed Log = Power * Whole.constant(std::log(2.0)) +
              Numerator.in(WorkingBits)*Quotient;
  return Log.in(5).Raw;
}

Expr rescale(Expr X, const ComputedMultiplier &By) {
  return rescale(X << max(By.Exponent, 0), By.Mantissa, max(-By.Exponent, 0));
}

ComputedMultiplier reciprocal(Expr X) {
  Expr Zeros = countLeadingZeros(X);
  Expr Fraction = (cast(Scalar::I32, X) << Zeros) & INT32_MAX;
  return {oneOverOnePlus({Fraction, Scalar::I32, 0}).Raw, Zeros - 31};
}

// A power of 4 brings X into [1/4, 1), where five Newton steps from 1 suffice.
ComputedMultiplier inverseSquareRoot(Expr X) {
  Expr Pairs = ((countLeadingZeros(X) - 1) >> 1) - 1;
  Expr Scaled = select(Pairs < 0, X >> 2, X << 2 * Pairs);
  Fixed Half = Fixed{Scaled >> 1, Scalar::I32, 3}.overTwoTo(1);
  Fixed Y = Half.constant(1);
  for (int Step = 0; Step < 5; ++Step)
    Y = (Y.constant(1.5) * Y - Half * (Y * Y * Y).in(3)).in(3);
  Expr Mantissa = (Y * Y.constant(std::sqrt(0.5), 0)).Raw;
  return {select(X <= 1, INT32_MAX, Mantissa << max(Pairs - 11, 0)),
          select(X <= 1, 0, min(Pairs - 11, 0))};
}

} // namespace nnc
