//===- ValueNames.h - Which values of a function have names -----*- C++ -*-===//

#ifndef NNC_CODEGEN_VALUENAMES_H
#define NNC_CODEGEN_VALUENAMES_H

#include "compiler/KernelIR/KernelBuilder.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"

#include <map>

namespace nnc {

/// Names variables, buffers and the subexpressions that are used twice, and
/// forgets a subexpression when its scope ends or its value may have changed.
class ValueNames {
public:
  ValueNames() = default;
  explicit ValueNames(const StmtList &Body);

  const std::string &nameOf(const Buffer *B) { return fixed(B, B->Name); }
  const std::string &nameOf(Expr Var) { return fixed(Var.node(), Var.name()); }

  bool isShared(Expr E) const { return UseCounts.lookup(E) > 1; }
  /// Empty if \p E has no name here.
  std::string lookup(Expr E) const { return Bound.lookup(E); }
  std::string bind(Expr E);

  void enterScope() { ScopeStarts.push_back(BindOrder.size()); }
  void leaveScope();
  void forgetMemory() { forget(FromMemory); }
  void forgetVariables() { forget(FromVariables); }

  /// The index arithmetic in the For \p Loop that can be done before it.
  SmallVector<Expr> invariantsOf(const Stmt &Loop) const;

private:
  enum Dependence : uint8_t {
    OnAssigned = 1,
    OnWritten = 2,
    OnAnyRead = 4,
  };

  const std::string &fixed(const void *Key, StringRef Hint);
  std::string fresh(StringRef Hint);
  void forget(std::vector<Expr> &List);

  llvm::DenseMap<Expr, unsigned> UseCounts;
  llvm::DenseMap<Expr, uint8_t> Dependences;
  std::map<const void *, std::string> Fixed;
  llvm::StringMap<unsigned> HintCounts;
  llvm::DenseMap<Expr, std::string> Bound;
  std::vector<Expr> BindOrder, FromMemory, FromVariables;
  std::vector<size_t> ScopeStarts;
};

} // namespace nnc

#endif // NNC_CODEGEN_VALUENAMES_H
