//===- Schedule.h - How a stage is spread over work-items -------*- C++ -*-===//

#ifndef NNC_SCHEDULE_SCHEDULE_H
#define NNC_SCHEDULE_SCHEDULE_H

#include "compiler/Passes/Tiling.h"
#include "compiler/Schedule/FlatStage.h"
#include "compiler/Target/Target.h"

namespace nnc {

/// What multiplies in a contraction's innermost step.
enum class Unit : uint8_t {
  Plain,
  /// The target's dot product.
  Dot,
  Matrix,
  /// That of the C++ back end's instruction set.
  Microkernel,
};

/// As in a GEMM, M runs along a flat stage's rows, N along its columns and K
/// along its last inner axis. For attention they are the queries, the columns
/// of the values, and the keys.
struct Schedule {
  /// The tile of one work-item or, on the matrix unit, of one subgroup, along
  /// the stage's last three axes.
  int64_t Planes = 1, TileM = 1, TileN = 1;
  /// Columns are computed, or on the matrix unit stored, in vectors of this.
  int64_t VectorWidth = 1;
  Unit Multiplier = Unit::Plain;
  /// The elements of K in one step, and how often the K loop is unrolled.
  int64_t TileK = 1;
  unsigned UnrollK = 1;
  /// How many steps before their use operands are read into registers.
  int64_t PrefetchSteps = 0;
  /// Whether the other inner axes are unrolled too, so that neighbouring
  /// windows share their reads.
  bool UnrollsWindow = false;
  /// On the matrix unit, whether all inner axes count as one.
  bool MergesWindow = false;
  /// With more than one part, this schedule is that of the partial sums.
  ReductionSplit Split = {};
  const MatrixInstruction *Instruction = nullptr;
  /// If not 0, the stage is a product of one row, and this many neighbouring
  /// work-items share each TileN rows of its weights.
  int64_t ItemsInRow = 0;

  /// If not 0, a work-group promotes both operands of its block to local
  /// memory, which holds this many steps of them.
  int Stages = 0;
  /// The tiles of such a block.
  int64_t TilesM = 1, TilesN = 1;
  /// Whether each work-group takes several blocks, and fetches the next one's
  /// first steps during an epilogue.
  bool LoopsOverBlocks = false;
  /// Whether the steps of those blocks form one pipeline, which never drains.
  bool StreamsBlocks = false;
  /// Whether the operand's copies pass through the nearest cache, where the
  /// next taps of a window find them.
  bool CachesOperand = false;
  /// Whether the epilogue's reads, such as of a bias and a residual, start
  /// before the K loop and wait in registers.
  bool PrefetchesEpilogue = false;
  /// Whether packed weights skip local memory: each lane decodes its own part
  /// of the instruction's A, and the operand is the B.
  bool DecodesInRegisters = false;

  bool usesMatrixUnit() const { return Multiplier == Unit::Matrix; }
  bool isPipelined() const { return Stages > 0; }
  bool isAsync() const { return Instruction && Instruction->isAsync(); }
  int64_t blockM() const { return TileM * TilesM; }
  int64_t blockN() const { return TileN * TilesN; }
  /// How many steps' operands are in registers at once.
  int64_t loadsInFlight() const {
    return PrefetchSteps ? PrefetchSteps + 1 : UnrollK;
  }
  /// Whether the work-items of a wave exchange partial results.
  bool shuffles() const { return Split.Merged > TileN; }
  /// Tuning files store this text.
  std::string str() const;
};

/// Whether weights of \p Bytes each are packed so that one load has a step's
/// worth, where the tile has no vector of columns to load.
inline bool readsStepAsVector(const Schedule &Sched, int64_t Bytes,
                              const Target &T) {
  return !T.isCPU() && Sched.VectorWidth == 1 &&
         Sched.Multiplier == Unit::Plain &&
         Sched.TileK * Bytes == T.VectorBytes;
}

/// Whether a reduction's tile passes through an array, and one row's epilogue
/// runs in a loop. The C++ compiler's time goes by the size of the code.
inline bool loopsOverStores(const Schedule &Sched, const Target &T) {
  return T.Instructions && Sched.Planes * Sched.TileM > 1;
}

/// Whether attention keeps a row's reference for its exponentials until the
/// peak has grown far beyond it, and rescales its sums behind a branch. Without
/// the branch, the driver needs more registers for a long step than it can
/// spare.
inline bool decaysLazily(const Schedule &Sched) {
  constexpr int64_t MinKeys = 128;
  return Sched.isAsync() && Sched.TileK >= MinKeys && Sched.Stages > 1;
}

/// The tile along each axis of \p S, and how many tiles there are.
Shape tileOf(const Stage &S, const Schedule &Sched);
Shape tileCounts(const Stage &S, const Schedule &Sched);

/// Whether the work-items of a wave can exchange values of this type.
inline bool canShuffle(Scalar Type) {
  return Type == Scalar::F32 || isInteger(Type);
}

} // namespace nnc

#endif // NNC_SCHEDULE_SCHEDULE_H
