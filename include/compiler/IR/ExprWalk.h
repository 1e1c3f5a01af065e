//===- ExprWalk.h - Inspecting and rewriting expressions --------*- C++ -*-===//
//
// Each function meets a shared subexpression once, so its time follows the
// size of the graph and not of the tree.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_IR_EXPRWALK_H
#define NNC_IR_EXPRWALK_H

#include "compiler/IR/Expr.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

namespace nnc {

using llvm::function_ref;
using Substitution = llvm::DenseMap<Expr, Expr>;

/// Visits every subexpression of \p Roots, operands first.
void walk(ArrayRef<Expr> Roots, function_ref<void(Expr)> Visit);

/// The distinct subexpressions of \p Roots that are of \p Kind.
SmallVector<Expr> collect(ArrayRef<Expr> Roots, Op Kind);

/// Whether \p Part is a subexpression of \p E.
bool uses(Expr E, Expr Part);

/// Rebuilds \p E from the leaves up. \p Rule gets each node once its operands
/// are rewritten, and returns it or its replacement.
Expr rewrite(Expr E, function_ref<Expr(Expr)> Rule);

/// Replaces subexpressions, all at once.
Expr substitute(Expr E, const Substitution &With);
Expr substitute(Expr E, ArrayRef<Expr> Old, ArrayRef<Expr> New);

/// Roughly how many instructions \p Roots take, apart from their loads and the
/// arithmetic on positions.
int64_t workOf(ArrayRef<Expr> Roots);

/// Applies the pure operation \p Node to \p Count sets of operands. This is the
/// definition of each operation's meaning.
void evaluate(const ExprNode &Node, ArrayRef<const Word *> Operands, Word *Out,
              size_t Count);

/// An I32 expression as `Constant + sum of Coefficient * Atom`.
struct LinearForm {
  struct Term {
    Expr Atom;
    int64_t Coefficient;
  };
  /// In a canonical order.
  SmallVector<Term, 6> Terms;
  int64_t Constant = 0;

  LinearForm() = default;
  explicit LinearForm(Expr E) { add(E, 1); }

  void add(Expr E, int64_t Factor);
  int64_t coefficientOf(Expr Atom) const;
  /// Bounds on the exact sum, which may lie outside I32.
  Range range() const;
  Expr toExpr() const;
};

/// How much \p E grows with each step of \p Axis, if that is a constant.
std::optional<int64_t> strideAlong(Expr E, Expr Axis);

/// Divides \p E, or is 0 if \p E is. If \p E wraps, only its powers of two do.
int64_t knownDivisor(Expr E);

} // namespace nnc

#endif // NNC_IR_EXPRWALK_H
