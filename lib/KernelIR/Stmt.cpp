//===- Stmt.cpp - The kernel level's statements ---------------------------===//

#include "compiler/KernelIR/Stmt.h"

#include "llvm/ADT/MapVector.h"

namespace nnc {

void forEachStmt(const StmtList &List, function_ref<void(const Stmt &)> Visit) {
  for (const Stmt &S : List) {
    Visit(S);
    forEachStmt(S.Body, Visit);
    forEachStmt(S.Else, Visit);
  }
}

void substituteIn(StmtList &List, const Substitution &With) {
  for (Stmt &S : List) {
    for (Expr &Arg : S.Args)
      Arg = substitute(Arg, With);
    substituteIn(S.Body, With);
    substituteIn(S.Else, With);
  }
}

std::vector<BufferAccess> buffersOf(const StmtList &List) {
  llvm::MapVector<const Buffer *, bool> Used;
  SmallVector<const Buffer *> Declared;
  std::vector<Expr> Roots;
  forEachStmt(List, [&](const Stmt &S) { llvm::append_range(Roots, S.Args); });
  walk(Roots, [&](Expr E) {
    if (E.buffer())
      Used[E.buffer()] = false;
  });
  forEachStmt(List, [&](const Stmt &S) {
    if (S.writesMemory())
      Used[S.Memory] = true;
    else if (S.Memory)
      Declared.push_back(S.Memory);
  });
  std::vector<BufferAccess> Found;
  for (auto [Memory, IsWritten] : Used)
    if (!llvm::is_contained(Declared, Memory))
      Found.push_back({Memory, IsWritten});
  return Found;
}

} // namespace nnc
