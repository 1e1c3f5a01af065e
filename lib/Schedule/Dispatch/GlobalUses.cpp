//===- GlobalUses.cpp - The global memory that some steps use -------------===//

#include "GlobalUses.h"

namespace nnc {

void GlobalUses::add(ArrayRef<Step> Steps) {
  auto Note = [&](const Buffer *B, bool Writes) {
    if (!B || B->Kind == Storage::Local || B->Kind == Storage::Fault)
      return;
    Use &Known = Of[B];
    ++Known.Accesses;
    Known.IsWritten |= Writes;
  };
  for (const Step &S : Steps) {
    walk(S.Work.expressions(), [&](Expr E) { Note(E.buffer(), false); });
    for (const Store &Out : S.Work.Stores)
      Note(Out.Target, true);
    add(S.Body);
    add(S.Else);
  }
}

bool GlobalUses::conflictWith(const GlobalUses &Other) const {
  return llvm::any_of(Of, [&](const auto &Own) {
    Use Theirs = Other.Of.lookup(Own.first);
    return Own.second.IsWritten ? Theirs.Accesses > 0 : Theirs.IsWritten;
  });
}

} // namespace nnc
