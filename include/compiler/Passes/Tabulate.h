//===- Tabulate.h - Functions computed at compile time ----------*- C++ -*-===//

#ifndef NNC_PASSES_TABULATE_H
#define NNC_PASSES_TABULATE_H

#include "compiler/IR/ExprWalk.h"

namespace nnc {

/// A constant with `Function(Key)` for each of the few \p Keys. \p Function may
/// use nothing but its argument and constants.
const Buffer *makeTable(Range Keys, function_ref<Expr(Expr)> Function);

/// `Function(Key)`, from a table over the range of the integer \p Key.
Expr tabulate(Expr Key, function_ref<Expr(Expr)> Function);

} // namespace nnc

#endif // NNC_PASSES_TABULATE_H
