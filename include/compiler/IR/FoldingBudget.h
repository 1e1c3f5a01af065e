//===- FoldingBudget.h - Bounds the work on constants -----------*- C++ -*-===//

#ifndef NNC_IR_FOLDINGBUDGET_H
#define NNC_IR_FOLDINGBUDGET_H

#include "compiler/IR/Program.h"

namespace nnc {

/// What a pass may still compute at compile time. A few bytes of a model can
/// describe a tensor of any size, and any amount of work to compute it.
class FoldingBudget {
public:
  /// For a model whose constants take \p StoredBytes.
  explicit FoldingBudget(int64_t StoredBytes);

  /// These account for what is about to be computed. If that is more than is
  /// left, they return false and take nothing.
  bool spend(int64_t Bytes, int64_t Work = 0);
  bool spend(const Buffer *Result, ArrayRef<Stage> Writers);

private:
  int64_t BytesLeft, WorkLeft;
};

} // namespace nnc

#endif // NNC_IR_FOLDINGBUDGET_H
