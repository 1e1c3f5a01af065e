//===- ReplaceBuffers.h - Moves tensors to other buffers --------*- C++ -*-===//

#ifndef NNC_PASSES_REPLACEBUFFERS_H
#define NNC_PASSES_REPLACEBUFFERS_H

#include "compiler/IR/Program.h"

namespace nnc {

using BufferMap = llvm::DenseMap<const Buffer *, const Buffer *>;

/// \p E as \p Type, converted inside its guards, so that a guarded load stays
/// one.
Expr castInside(Scalar Type, Expr E);

/// Makes \p S use the buffers that \p With has for its own. They have the same
/// shapes; where their types differ, loads and stores convert.
void replaceBuffers(Stage &S, const BufferMap &With);

} // namespace nnc

#endif // NNC_PASSES_REPLACEBUFFERS_H
