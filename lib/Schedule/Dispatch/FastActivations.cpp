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

/// `1 + erf(X)`, from `erfc(a) = 2^(a * p(a))`. The polynomial is a minimax fit
/// with an absolute error of 6e-7, and falls for all larger a.
Expr onePlusErf(Expr X) {
  static constexpr float Coefficients[] = {
      -0.0029441917F, 0.029590158F, -0.14866576F, -0.9185093F, -1.627889F};
  Expr Size = abs(X), Sum;
  for (float Coefficient : Coefficients)
    Sum = Sum ? fma(Sum, Size, Coefficient) : Coefficient;
  Expr Tail = fastMath("fast_exp2", Sum * Size);
  return select(X < 0.0F, Tail, 2.0F - Tail);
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
    return onePlusErf(X);
  if (Expr X = argumentOfOnePlus(Op::Tanh, E))
    return fastLogistic(X, -2) * 2.0F;
  if (E.is(Op::Div) && E.operand(0) == Expr(1.0F))
    if (Expr X = argumentOfOnePlus(Op::Exp, E.operand(1)))
      return fastLogistic(X, 1);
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
