//===- FastActivations.cpp - Cheaper activations, for halves --------------===//
//
// On a matrix unit, a library's erf() in the epilogue can take as long as half
// of the product. These forms of GELU's and the logistic's cores are within
// 1e-6, which is far below a half's step.
//
//===----------------------------------------------------------------------===//

#include "Planner.h"

#include <cmath>

namespace nnc {
namespace {

Expr fastMath(StringRef Builtin, Expr X) {
  return callPerLane(Builtin, Scalar::F32, 1, X);
}

/// The other factor, if \p E is a product with the constant \p Factor.
Expr cofactorOf(float Factor, Expr E) {
  return E.is(Op::Mul) && E.operand(1) == Expr(Factor) ? E.operand(0) : Expr();
}

/// `(1 + erf(X)) / 2`, from `erfc(a) = 2^(a * p(a))`. The polynomial is a
/// minimax fit with an absolute error of 6e-7, and falls for all larger a.
Expr halfOnePlusErf(Expr X) {
  static constexpr std::array Coefficients = {
      -0.0029441917, 0.029590158, -0.14866576, -0.9185093, -1.627889};
  // GELU's own scale goes into the coefficients.
  double Scale = 1;
  if (Expr Unscaled = cofactorOf(M_SQRT1_2, X)) {
    X = Unscaled;
    Scale = M_SQRT1_2;
  }
  Expr Size = abs(X), Sum;
  size_t Power = Coefficients.size();
  for (double Coefficient : Coefficients) {
    auto Scaled = float(Coefficient * std::pow(Scale, Power--));
    Sum = Sum ? mulAdd(Sum, Size, Scaled) : Scaled;
  }
  Expr Tail = fastMath("fast_exp2", mulAdd(Sum, Size, -1.0F));
  return select(X < 0.0F, Tail, 1.0F - Tail);
}

/// `1 / (1 + e^(X * Slope))`.
Expr fastLogistic(Expr X, double Slope) {
  return fastMath("fast_reciprocal",
                  fastMath("fast_exp2", X * (Slope * M_LOG2E)) + 1.0F);
}

/// The argument of \p Function in `Function(x) + 1`, or null.
Expr argumentOfOnePlus(Op Function, Expr E) {
  return E.is(Op::Add) && E.operand(1) == Expr(1.0F) &&
                 E.operand(0).is(Function)
             ? E.operand(0).operand(0)
             : Expr();
}

Expr approximate(Expr E) {
  if (Expr X = argumentOfOnePlus(Op::Erf, E))
    return halfOnePlusErf(X) * 2.0F;
  if (Expr X = argumentOfOnePlus(Op::Tanh, E))
    return fastLogistic(X, -2) * 2.0F;
  if (E.is(Op::Div) && E.operand(0) == Expr(1.0F))
    if (Expr X = argumentOfOnePlus(Op::Exp, E.operand(1)))
      return fastLogistic(X, 1);
  if (E.is(Op::Mul))
    if (Expr Halved = cofactorOf(0.5F, E.operand(0)))
      if (Expr Doubled = cofactorOf(2.0F, E.operand(1)))
        return Halved * Doubled;
  return E;
}

} // namespace

void approximateActivations(Stage &S) {
  if (!llvm::all_of(S.Stores, [](const Store &Out) {
        return Out.raisesFault() || Out.Target->Element == Scalar::F16;
      }))
    return;
  for (Store &Out : S.Stores) {
    Out.Value = rewrite(Out.Value, approximate);
    Out.When = rewrite(Out.When, approximate);
  }
}

} // namespace nnc
