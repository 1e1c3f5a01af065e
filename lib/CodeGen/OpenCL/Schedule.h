//===- Schedule.h - How a stage is spread over work-items -------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_SCHEDULE_H
#define NNC_CODEGEN_OPENCL_SCHEDULE_H

#include "../FlatStage.h"
#include "compiler/Passes/Tiling.h"
#include "compiler/Target/Target.h"

namespace nnc {

/// What multiplies in a contraction's innermost step.
enum class Unit : uint8_t {
  Plain,
  /// The target's dot product.
  Dot,
  Matrix,
};

struct Schedule {
  /// The tile of one work-item, or of one wave on the matrix unit, along the
  /// last three axes of a flat stage.
  int64_t Planes = 1, Rows = 1, Columns = 1;
  /// Columns are computed in vectors of this many.
  int64_t Lanes = 1;
  Unit Multiplier = Unit::Plain;
  /// Elements of the last inner axis in one iteration of the innermost loop,
  /// and how often that loop is unrolled.
  int64_t Step = 1;
  unsigned Unroll = 1;
  /// How many iterations before their use operands are read.
  int64_t ReadsAhead = 0;
  /// Whether the other inner axes are unrolled too, so that neighbouring
  /// windows share their reads.
  bool UnrollsWindow = false;
  /// On the matrix unit, whether all inner axes count as one.
  bool MergesWindow = false;
  /// Whether a work-group copies each step to local memory for all its tiles.
  bool IsStaged = false;
  /// With more than one way, this schedule is that of the partial sums.
  ReductionSplit Split = {};

  bool usesMatrixUnit() const { return Multiplier == Unit::Matrix; }
  /// How many steps' operands are in registers at once.
  int64_t loadsInFlight() const { return ReadsAhead ? ReadsAhead + 1 : Unroll; }
  /// Whether the work-items of a wave exchange partial results.
  bool shuffles() const { return Split.Merged > Columns; }
  std::string str() const;
};

/// Whether weights of \p Bytes each are packed so that one load has a step's
/// worth, where the tile has no vector of columns to load.
inline bool readsStepAsVector(const Schedule &How, int64_t Bytes,
                              const Target &T) {
  return !T.isCPU() && How.Lanes == 1 && How.Multiplier == Unit::Plain &&
         How.Step * Bytes == T.VectorBytes;
}

/// The work-items that share a stage.
struct Team {
  Expr Id;
  int64_t Size;

  /// Shares out the points of \p Extents. The last is repeated as needed for
  /// each \p Together neighbouring work-items to take the same path.
  void forEach(LoopBuilder &B, ArrayRef<int64_t> Extents,
               function_ref<void(const Index &)> Body,
               int64_t Together = 1) const;
};

/// The tile along each axis of \p S, and how many tiles there are.
Shape tileOf(const Stage &S, const Schedule &How);
Shape tileCounts(const Stage &S, const Schedule &How);

/// Runs \p Body for each whole step along \p Depth elements, in a loop, and
/// then for the rest. It gets the step's number, and returns the values that
/// the loop reads and the function that emits their use.
struct StepCode {
  SmallVector<Expr> Values;
  std::function<void(ArrayRef<Expr>)> Emit;
};
void forEachStep(LoopBuilder &B, int64_t Depth, const Schedule &How,
                 function_ref<StepCode(Expr Number)> Body);

/// \p S with one inner axis, which is taken in steps of \p Step.
Stage mergeWindow(Stage S, int64_t Step);
/// \p S with a signed factor, as the instructions on bytes want it.
Stage withSignedFactor(Stage S);
/// \p Side of a contraction where \p Inside holds. Elsewhere it reads nothing,
/// and is \p Fill or, without one, any finite value.
Expr beyondDepth(Expr Side, Expr Inside, Expr Fill = {});

bool canShuffle(Scalar Type);
/// Like emitStores() for one work-item's tile, but first combines the parts
/// that the split merges. The work-item that has the first of those stores.
void emitMergedStores(LoopBuilder &B, const Stage &S, const Schedule &How,
                      ArrayRef<StorePoint> Points, Expr Lane);

/// Each work-item keeps a tile of results in registers.
void emitRegisterTiles(LoopBuilder &B, const Stage &S, const Schedule &How,
                       const Team &Workers, const Target &T);
/// Each wave keeps a tile of results in the matrix unit's layout.
void emitMatrixTiles(LoopBuilder &B, const Stage &S, const Schedule &How,
                     const Team &Workers);

/// Where a work-group keeps one step of a staged product's two sides.
struct Panels {
  /// Floats after each line, which spread a transposing copy over the banks.
  static constexpr int64_t Padding = 4;
  const Buffer *Operands, *Factors;

  Panels(int64_t Rows, int64_t Columns, const Schedule &How);
  static int64_t bytes(int64_t Rows, int64_t Columns, const Schedule &How) {
    return (Rows + Columns + 2 * Padding) * How.Step * How.Split.Ways * 4;
  }
};
/// \p Block must have exactly one tile for each work-item.
void emitStagedTiles(LoopBuilder &B, const Stage &Block, const Schedule &How,
                     const Panels &Local, const Team &Workers,
                     function_ref<void()> Synchronize);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_SCHEDULE_H
