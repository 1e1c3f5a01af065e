//===- KernelBuilder.h - Builds statements ----------------------*- C++ -*-===//

#ifndef NNC_KERNELIR_KERNELBUILDER_H
#define NNC_KERNELIR_KERNELBUILDER_H

#include "compiler/KernelIR/Stmt.h"

#include <map>

namespace nnc {

/// Appends statements. A variable is made where it is bound, so one of an inner
/// loop is always younger than that loop's own.
class KernelBuilder {
public:
  /// \p Values is what the caller knows beyond the value's own range.
  Expr let(StringRef Name, Expr Value, Range Values = {});
  Expr declare(StringRef Name, Expr Initial, unsigned Lanes, Range Values = {});
  void assign(Expr Var, Expr Value);
  void write(const Buffer *To, Expr Offset, Expr Value, unsigned Lanes = 1);
  const Buffer *array(StringRef Name, Scalar Type, int64_t Size,
                      Range Values = {});
  /// Appends a statement that has nothing but arguments.
  Stmt &emit(Stmt::Kind Form, ArrayRef<Expr> Args = {});
  /// Starts to copy what the aligned \p Read would give.
  void copyAsync(const Buffer *To, Expr Offset, Expr Read, bool IsCached);
  /// Runs the asynchronous multiplications that \p Body appends.
  void matrixBatch(function_ref<void()> Body);
  void comment(std::string Text);
  void when(Expr Condition, function_ref<void()> Body,
            function_ref<void()> Else = nullptr);
  void loopWhile(Expr Condition, function_ref<void()> Body);
  /// Has \p Selector choose among \p Count cases, which \p Body appends.
  void switchOn(Expr Selector, int Count, function_ref<void(int)> Body);
  void callFunction(StringRef Name, ArrayRef<Expr> Args);

  /// Runs \p Body for \p Axis = Begin, Begin + Step... below \p End, which is
  /// at most its extent, and that if null.
  void loop(Expr Axis, function_ref<void()> Body, unsigned Unroll = 0,
            Expr Begin = 0, int64_t Step = 1, Expr End = {});
  /// Nested loops over new axes; one of extent 1 is just 0.
  void loops(StringRef Prefix, ArrayRef<int64_t> Extents,
             function_ref<void(const Index &)> Body, unsigned Unroll = 0);

  StmtList take() { return std::exchange(Current, {}); }

  /// What \p Body appends, to be changed or appended later.
  StmtList capture(function_ref<void()> Body);
  void append(StmtList List) { llvm::move(List, std::back_inserter(Current)); }

private:
  /// Declares pointers here that take the invariant conditions off the reads in
  /// \p Loop.
  void hoistGuards(Stmt &Loop);
  /// A constant of \p Size elements that holds what stands in for \p Read.
  const Buffer *borderOf(Expr Read, int64_t Size);

  StmtList Current;
  std::map<std::tuple<Scalar, Scalar, Word, int64_t>, const Buffer *> Borders;
};

} // namespace nnc

#endif // NNC_KERNELIR_KERNELBUILDER_H
