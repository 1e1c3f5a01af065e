//===- Refusals.h - Many errors as a short list of causes -------*- C++ -*-===//
//
// A reader or a lowering joins one error for each operator that it refuses.
// What the user reads is grouped by cause.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_SUPPORT_REFUSALS_H
#define NNC_SUPPORT_REFUSALS_H

#include "compiler/Support/Error.h"

namespace nnc {

/// One error for each cause in \p Problems: the first of its errors, with long
/// names cut short, and the number of the others. Errors have the same cause if
/// they differ only in numbers, shapes, and the quoted names of operators,
/// tensors and functions.
Error groupByCause(Error Problems);

/// \p Name, or its start and end if it is long. Exporters join the names of all
/// the modules behind an operator, which can make kilobytes.
std::string shortenName(StringRef Name);

} // namespace nnc

#endif // NNC_SUPPORT_REFUSALS_H
