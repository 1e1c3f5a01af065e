//===- NameTable.h - The names in one function's text -----------*- C++ -*-===//

#ifndef NNC_KERNELIR_NAMETABLE_H
#define NNC_KERNELIR_NAMETABLE_H

#include "compiler/KernelIR/Stmt.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace nnc {

/// Gives variables, buffers and bound values distinct names: a hint and a
/// number.
class NameTable {
public:
  const std::string &nameOf(const Buffer *B) { return nameOf(B, B->Name); }
  const std::string &nameOf(Expr Var) { return nameOf(Var.node(), Var.name()); }
  /// For what is declared outside the statements, under a name of its own.
  void setName(const Buffer *B, std::string Name) {
    Names[B] = std::move(Name);
  }
  void setName(Expr Var, std::string Name) {
    Names[Var.node()] = std::move(Name);
  }

  /// A new name for the value of the Bind \p S, until its scope ends.
  std::string bind(const Stmt &S);
  /// Empty if \p E is not bound here.
  std::string lookup(Expr E) const { return Bound.lookup(E); }
  void inScope(function_ref<void()> Body);

private:
  const std::string &nameOf(const void *Key, StringRef Hint);
  std::string fresh(StringRef Hint);

  std::map<const void *, std::string> Names;
  llvm::StringMap<unsigned> HintCounts;
  llvm::DenseMap<Expr, std::string> Bound;
  std::vector<Expr> BindOrder;
};

} // namespace nnc

#endif // NNC_KERNELIR_NAMETABLE_H
