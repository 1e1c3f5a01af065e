//===- WorkGroup.h - Runs kernel IR for one work-group ----------*- C++ -*-===//

#ifndef NNC_TEST_SIMULATOR_WORKGROUP_H
#define NNC_TEST_SIMULATOR_WORKGROUP_H

#include "Memory.h"

#include <deque>

namespace nnc::simulator {

/// All work-items run each statement together, under a mask. The built-ins of
/// the `nvidia` targets have the meaning that the PTX ISA gives them.
class WorkGroup {
public:
  /// \p Parameters gives the free variables their values.
  WorkGroup(GroupMemory &Memory, int Items, int64_t Number,
            const llvm::DenseMap<Expr, Word> &Parameters);

  /// Throws a Violation.
  void run(const StmtList &Body);

private:
  /// An expression's words, by lane and then by work-item.
  using Values = std::vector<Word>;
  using Mask = std::vector<bool>;
  /// A matrix in row-major order.
  using Matrix = std::vector<double>;

  template <typename Fn> void forEachActive(Fn Visit) const {
    for (int Item = 0; Item < Items; ++Item)
      if (Active[Item])
        Visit(Item);
  }
  /// A scalar stands for all lanes.
  Word at(const Values &V, unsigned Lane, int Item) const {
    return V[(V.size() > size_t(Items) ? size_t(Lane) * Items : 0) + Item];
  }
  SmallVector<uint8_t, 64> bytesOf(const Values &V, Scalar Type, unsigned Lanes,
                                   int Item) const;
  void setFromBytes(Values &V, Scalar Type, ArrayRef<uint8_t> Bytes,
                    int Item) const;

  const Values &value(Expr E);
  Values compute(Expr E);
  Values read(Expr E);
  Word addressIn(const Buffer *B, Word Offset, int Item);
  void assign(Expr Var, const Values &New);
  void run(const Stmt &S);
  void runMasked(const StmtList &Body, function_ref<bool(int)> Takes);
  void runLoop(const Stmt &S);
  void runIf(const Stmt &S);
  void runWhile(const Stmt &S);
  void runSwitch(const Stmt &S);
  void write(const Stmt &S);
  void copy(const Stmt &S);
  void runBulk(const Stmt &S);

  // Builtins.cpp.
  Values callBuiltin(Expr Call);
  Word callScalar(Expr Call, unsigned Lane, int Item);
  Values loadFragments(Expr Call);
  void requireWhole(int Lanes, StringRef What) const;
  Matrix gather(Expr Fragment, const FragmentLayout &Layout, MatrixDim Dim,
                const MatrixInstruction &I, Scalar Type, int First);
  Matrix readTile(Expr Descriptor, int Width, bool LinesRunAlongDepth,
                  const MatrixInstruction &I, Scalar Type, int First);
  void multiply(const Stmt &S);
  void awaitMatrix(int64_t Pending);

  GroupMemory &Memory;
  int Items;
  int64_t Number;
  Mask Active;
  std::map<const ExprNode *, Values> Variables, Bound, Computed;
  /// The keys of Bound, the innermost last.
  std::vector<Expr> BindOrder;
  std::map<const Buffer *, Values> Pointers;
  /// What each asynchronous batch in flight reads: addresses and work-items.
  std::deque<std::vector<std::pair<Word, int>>> Batches;
};

} // namespace nnc::simulator

#endif // NNC_TEST_SIMULATOR_WORKGROUP_H
