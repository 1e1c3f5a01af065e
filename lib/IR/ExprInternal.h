//===- ExprInternal.h - What the files behind Expr.h share ------*- C++ -*-===//

#ifndef NNC_IR_EXPRINTERNAL_H
#define NNC_IR_EXPRINTERNAL_H

#include "compiler/IR/ExprWalk.h"

namespace nnc {

/// The one expression equal to \p Node, which is not simplified.
Expr intern(const ExprNode &Node);

/// Bounds on \p Node's value, from those of its operands.
Range inferRange(const ExprNode &Node);

/// Whether \p Kind is computed from its operands' values and nothing else.
inline bool isPure(Op Kind) { return Kind >= Op::Cast && Kind <= Op::MulAdd; }

/// `X / Divisor` and `X % Divisor`, for an I32 and a positive divisor.
Expr simplifyDiv(Expr X, int64_t Divisor);
Expr simplifyMod(Expr X, int64_t Divisor);

template <typename T> T floorDiv(T A, T B) {
  return A / B - (A % B != 0 && (A < 0) != (B < 0));
}

} // namespace nnc

#endif // NNC_IR_EXPRINTERNAL_H
