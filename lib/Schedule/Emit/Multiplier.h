//===- Multiplier.h - What multiplies a pipeline's steps --------*- C++ -*-===//

#ifndef NNC_SCHEDULE_EMIT_MULTIPLIER_H
#define NNC_SCHEDULE_EMIT_MULTIPLIER_H

#include "MatrixTile.h"
#include "Pipeline.h"

namespace nnc {

/// Gives each work-item or subgroup a tile of a block's sums.
class Multiplier {
public:
  /// Declares the sums. \p Id counts within \p Part of a split sum.
  static std::unique_ptr<Multiplier> create(KernelBuilder &B,
                                            const Schedule &Sched,
                                            ArrayRef<LocalTile> Tiles, Expr Id,
                                            Expr Part);
  /// For Schedule::DecodesInRegisters. \p Weight is the factor at a position of
  /// the block, in one of the \p Steps.
  static std::unique_ptr<Multiplier>
  createDecoding(KernelBuilder &B, const Schedule &Sched,
                 const LocalTile &Operands, TileCopy::Source Weight,
                 int64_t Steps, Expr Id, const Target &T);
  virtual ~Multiplier() = default;

  /// Runs the K loop, after which the sums can be read.
  virtual void accumulate(Pipeline &Steps) = 0;
  /// The results, at their row and column in the block. On the matrix unit they
  /// are ordered by their columns, which lie evenly apart.
  virtual SmallVector<StorePoint> results(Expr Lane) const = 0;
};

/// The order of the columns in \p Factors, for a schedule on the matrix unit.
ColumnOrder columnOrderFor(const Schedule &Sched, const LocalTile &Factors);

} // namespace nnc

#endif // NNC_SCHEDULE_EMIT_MULTIPLIER_H
