//===- Magnitude.h - How large a float value is -----------------*- C++ -*-===//
//
// Two kinds of knowledge. Bounds are proved, with every float input unbounded;
// they decide where an overflow needs no check. Estimates follow from the
// weights, for inputs of size 1; they decide what is worth trying as a half. A
// wrong estimate costs speed or fails a run, but gives no wrong result.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_PASSES_PRECISION_MAGNITUDE_H
#define NNC_LIB_PASSES_PRECISION_MAGNITUDE_H

#include "compiler/IR/Expr.h"

#include <cmath>

namespace nnc {

constexpr double LargestHalf = 65504;
/// From here on, a float rounds to an infinite half.
constexpr double HalfOverflow = 65520;
/// Values of this typical size still have all of a half's precision, as the
/// least normal half is 2^-14.
constexpr double LeastTypicalHalf = 0x1p-12;
/// The largest estimate that leaves room for outliers.
constexpr double LargestTypicalHalf = LargestHalf / 32;
/// The contractions of a transformer's block. The errors of estimates compound,
/// so they are trusted only this far from an input or a normalization.
constexpr int TrustedDepth = 3;

/// The default describes a float input.
struct Magnitude {
  /// Proved bounds.
  double Low = -INFINITY, High = INFINITY;
  /// The estimated root mean square of all elements, and of the largest
  /// channel's.
  double Typical = 1, Peak = 1;
  /// The part of Typical that varies with the inputs.
  double Variation = 1;
  /// What is left of Typical as the inputs go to zero.
  double Floor = 0;
  /// The value grows as this power of the inputs' size: 0 after a
  /// normalization, 2 for a square. An exponential that may be large has 2.
  double Degree = 1;
  /// The contractions since the last input or normalization.
  int Depth = 0;

  /// A value whose size does not depend on that of the inputs.
  static Magnitude within(double Low, double High, double Typical);
  static Magnitude ofConstant(double Value);

  double bound() const { return std::fmax(-Low, High); }
  bool provablyFitsHalf() const { return bound() < HalfOverflow; }
  /// Whether neither overflow nor underflow is to be expected.
  bool likelyFitsHalf() const;
  /// Whether small inputs make this too small for a half.
  bool fadesWithInputs() const {
    return Degree > 0 && Floor < LeastTypicalHalf;
  }
  /// Multiplies the estimates by \p Gain.
  void scaleEstimates(double Gain);
};

/// Of a value that is either \p A or \p B.
Magnitude either(const Magnitude &A, const Magnitude &B);
Magnitude productOf(const Magnitude &A, const Magnitude &B);
/// Of the sum of \p Count values, which may all have one sign.
Magnitude sumOf(const Magnitude &Term, int64_t Count);
/// Of the float expression \p E, which is no load and no variable, from those
/// of its operands.
Magnitude magnitudeAfter(Expr E, ArrayRef<Magnitude> Operands);
/// Of an integer or Bool.
Magnitude magnitudeOfInteger(Expr E);

/// The value of a float constant.
std::optional<double> floatConstant(Expr E);

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_MAGNITUDE_H
