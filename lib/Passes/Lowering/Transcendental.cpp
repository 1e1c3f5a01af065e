//===- Transcendental.cpp - Functions that are built from others ----------===//
//
// Each formula keeps its relative accuracy near zero, and does not overflow
// before its result does.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Elementwise.h"

#include <cmath>

namespace nnc {
namespace {

/// From here on, `x * x + 1` is `x * x` in a float.
constexpr float SquareAbsorbsOne = 0x1p13F;
constexpr auto LogOfTwo = float(M_LN2);

/// `log(1 + X)`. The quotient makes up for the rounding of the sum.
Expr logOnePlus(Expr X) {
  Expr Sum = 1.0F + X, Log = math(Op::Log, Sum);
  return select(eq(Sum, 1.0F), X,
                select(X > SquareAbsorbsOne, Log, Log * (X / (Sum - 1.0F))));
}

Expr softplus(Expr X) {
  return max(X, 0.0F) + logOnePlus(math(Op::Exp, -abs(X)));
}

Expr withSignOf(Expr X, Expr Magnitude) {
  return select(X < 0.0F, -Magnitude, Magnitude);
}

Expr tangent(Expr X) { return math(Op::Sin, X) / math(Op::Cos, X); }

/// The cosine that goes with the sine \p X, or the reverse.
Expr otherLeg(Expr X) { return math(Op::Sqrt, (1.0F - X) * (1.0F + X)); }

Expr arcSine(Expr X) { return math(Op::Atan2, X, otherLeg(X)); }
Expr arcCosine(Expr X) { return math(Op::Atan2, otherLeg(X), X); }
Expr arcTangent(Expr X) { return math(Op::Atan2, X, 1.0F); }

Expr hyperbolicCosine(Expr X) {
  Expr Root = math(Op::Exp, 0.5F * abs(X));
  return 0.5F * Root * Root + 0.5F * math(Op::Exp, -abs(X));
}

Expr hyperbolicSine(Expr X) { return math(Op::Tanh, X) * hyperbolicCosine(X); }

Expr areaSine(Expr X) {
  Expr A = abs(X), Square = A * A;
  Expr Near = logOnePlus(A + Square / (1.0F + math(Op::Sqrt, 1.0F + Square)));
  return withSignOf(
      X, select(A > SquareAbsorbsOne, math(Op::Log, A) + LogOfTwo, Near));
}

Expr areaCosine(Expr X) {
  Expr Excess = X - 1.0F;
  Expr Near =
      logOnePlus(Excess + math(Op::Sqrt, Excess) * math(Op::Sqrt, X + 1.0F));
  return select(X > SquareAbsorbsOne, math(Op::Log, X) + LogOfTwo, Near);
}

Expr areaTangent(Expr X) { return 0.5F * (logOnePlus(X) - logOnePlus(-X)); }

template <Expr (*Function)(Expr)> Error lowerOfReal(Lowering &L) {
  NNC_TRY(sharedDomain(L, Domain::Real).takeError());
  return yieldUnary(L, [](Expr X) { return Function(widen(X)); });
}

} // namespace

ArrayRef<Operator> transcendentalOperators() {
  static constexpr Operator Table[] = {
      {"acos", 1, 1, 1, lowerOfReal<arcCosine>, Elementwise},
      {"acosh", 1, 1, 1, lowerOfReal<areaCosine>, Elementwise},
      {"asin", 1, 1, 1, lowerOfReal<arcSine>, Elementwise},
      {"asinh", 1, 1, 1, lowerOfReal<areaSine>, Elementwise},
      {"atan", 1, 1, 1, lowerOfReal<arcTangent>, Elementwise},
      {"atanh", 1, 1, 1, lowerOfReal<areaTangent>, Elementwise},
      {"cosh", 1, 1, 1, lowerOfReal<hyperbolicCosine>, Elementwise},
      {"log1p", 1, 1, 1, lowerOfReal<logOnePlus>, Elementwise},
      {"sinh", 1, 1, 1, lowerOfReal<hyperbolicSine>, Elementwise},
      {"softplus", 1, 1, 1, lowerOfReal<softplus>, Elementwise},
      {"tan", 1, 1, 1, lowerOfReal<tangent>, Elementwise},
  };
  return Table;
}

} // namespace nnc
