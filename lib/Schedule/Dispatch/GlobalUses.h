//===- GlobalUses.h - The global memory that some steps use -----*- C++ -*-===//

#ifndef NNC_SCHEDULE_DISPATCH_GLOBALUSES_H
#define NNC_SCHEDULE_DISPATCH_GLOBALUSES_H

#include "compiler/IR/Program.h"

namespace nnc {

struct GlobalUses {
  struct Use {
    /// Its distinct reads and its stores, over all stages.
    int Accesses = 0;
    bool IsWritten = false;
  };
  llvm::DenseMap<const Buffer *, Use> Of;

  GlobalUses() = default;
  /// The stages may be flat or not.
  explicit GlobalUses(ArrayRef<Step> Steps) { add(Steps); }

  void add(ArrayRef<Step> Steps);
  /// Whether one of the two writes what the other uses.
  bool conflictWith(const GlobalUses &Other) const;
};

} // namespace nnc

#endif // NNC_SCHEDULE_DISPATCH_GLOBALUSES_H
