//===- Emitters.h - From a scheduled stage to statements --------*- C++ -*-===//

#ifndef NNC_SCHEDULE_EMIT_EMITTERS_H
#define NNC_SCHEDULE_EMIT_EMITTERS_H

#include "compiler/Schedule/LocalTile.h"

namespace nnc {

/// The work-items that share a stage.
struct Team {
  Expr Id;
  int64_t Size;
  /// Which of a work-group's teams this is; null if it is the whole group.
  Expr Number = {};
  /// Whether its stages meet in global memory too.
  bool FencesGlobal = false;

  /// Deals out the points of \p Extents. The last is repeated as needed for
  /// each \p Together neighbouring work-items to take the same path.
  void forEach(KernelBuilder &B, ArrayRef<int64_t> Extents,
               function_ref<void(const Index &)> Body,
               int64_t Together = 1) const;
  void synchronize(KernelBuilder &B) const;
};

/// Runs \p Body for each whole step along \p Depth elements, in a loop, and
/// then for the rest. It gets the step's number, and returns the values that
/// the loop reads and the function that emits their use. Steps from the element
/// \p Limit on may be left out.
struct StepCode {
  SmallVector<Expr> Values;
  std::function<void(ArrayRef<Expr>)> Emit;
};
void forEachStep(KernelBuilder &B, int64_t Depth, const Schedule &Sched,
                 function_ref<StepCode(Expr Number)> Body, Expr Limit = {});

/// As KernelBuilder::loops(), but each loop ends once \p Matters can hold at no
/// further position, for any values of \p Varying.
void loopsWhile(KernelBuilder &B, StringRef Prefix, ArrayRef<int64_t> Extents,
                function_ref<Expr(const Index &)> Matters,
                ArrayRef<Expr> Varying, function_ref<void(const Index &)> Body,
                unsigned Unroll = 0);

/// The Id that tells the variables made so far from those made later.
unsigned nextVariableId();
/// Does here the reads of \p Later that no branch encloses, and that need no
/// variable from the Id \p FirstLater on.
void hoistReads(KernelBuilder &B, StmtList &Later, unsigned FirstLater);

/// \p S with one inner axis, which is taken in steps of \p Step.
Stage mergeWindow(Stage S, int64_t Step);
/// \p S with a signed factor, as the instructions on bytes want it.
Stage withSignedFactor(Stage S);

/// \p Root, a scalar or a vector made of scalars, with each `(x & a) ^ b` as
/// one instruction. Left to itself, NVIDIA's compiler takes two, as an
/// instruction holds only one constant.
Expr joinMasksAndFlips(Expr Root, const Target &T);

/// The \p X of the work-item whose number differs in the bits of \p Mask.
Expr shuffleXor(Expr X, int64_t Mask);
/// Like emitStores() for one work-item's tile, but first combines the parts
/// that the split merges. The work-item that has the first of those stores.
void emitMergedStores(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                      ArrayRef<StorePoint> Points, Expr Lane);

/// Each work-item keeps a tile of results in registers.
void emitRegisterTiles(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                       const Team &Workers, const Target &T);
/// Unless a microkernel can read the operand of \p S where it is: a stage that
/// copies each row's window into local memory (im2col), where \p S then reads.
std::optional<std::pair<Stage, Schedule>>
gatherRows(Stage &S, const Schedule &Sched, const Target &T);
/// \p S must have been through gatherRows().
void emitMicrokernelTiles(KernelBuilder &B, const Stage &S,
                          const Schedule &Sched, const Target &T);
/// The first of the two axes of \p S is that of the parts which shuffles leave
/// of each sum.
void emitMatrixVector(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                      const Team &Workers, const Target &T);
/// See Kernel::HoldsRows. The reductions store to private buffers.
void emitRowChain(KernelBuilder &B, ArrayRef<Stage> Stages,
                  const Schedule &Sched, const Team &Workers);
/// Each subgroup feeds the matrix unit for itself, through the cache.
void emitDirectGemm(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                    const Team &Workers);

/// The blocks that one work-group takes: First, First + Stride... of Grid.
struct BlockSequence {
  Index Grid;
  Expr First;
  int64_t Stride;
};
/// The work-group passes the operands of \p Block through \p Tiles. Without
/// \p Blocks, the stage is already that of the group's only block.
void emitPipelinedGemm(KernelBuilder &B, const Stage &Block,
                       const Schedule &Sched, ArrayRef<LocalTile> Tiles,
                       const Team &Workers, const Target &T,
                       const std::optional<BlockSequence> &Blocks = {});
/// Attention on the matrix unit, with its scores in registers.
void emitMatrixAttention(KernelBuilder &B, const Stage &Block,
                         const Schedule &Sched, ArrayRef<LocalTile> Tiles,
                         const Team &Workers, const Target &T);

} // namespace nnc

#endif // NNC_SCHEDULE_EMIT_EMITTERS_H
