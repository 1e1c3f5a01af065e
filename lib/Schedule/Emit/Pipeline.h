//===- Pipeline.h - Streams operands through local memory -------*- C++ -*-===//

#ifndef NNC_SCHEDULE_EMIT_PIPELINE_H
#define NNC_SCHEDULE_EMIT_PIPELINE_H

#include "Emitters.h"

namespace nnc {

/// One work-item's part in filling a tile's slots. Plain aligned reads are
/// copied in the background where the target can do that. Any other expression,
/// such as a fused conversion, passes through registers.
class TileCopy {
public:
  /// An operand's element at a position of the tile, in one of the steps.
  using Source = function_ref<Expr(Expr Step, Expr Across, Expr Along)>;

  /// Each part of a split sum has its own slots, from \p Part on.
  TileCopy(KernelBuilder &B, const LocalTile &Tile, Source Element,
           int64_t Steps, const Team &Workers, const Target &T, Expr Part = 0,
           int64_t Parts = 1);

  bool isAsync() const { return IsAsync; }
  /// Starts the copy or, if it is not asynchronous, reads into registers.
  void start(Expr Number, Expr Slot);
  /// Writes what start() has read.
  void finish(Expr Slot);

private:
  struct Piece {
    /// Where it starts in the tile, and whether this work-item has it.
    Expr Across, Along, Exists;
    Expr Value, Registers = {};
  };
  void plan(Source Element, const Team &Workers);

  KernelBuilder *B;
  LocalTile Tile;
  Expr Step, Part;
  int64_t Parts;
  /// Each piece is a vector of Lanes elements, in this direction.
  int64_t Lanes = 0;
  bool RunsAlongDepth, IsAsync = false;
  SmallVector<Piece> Pieces;
};

/// A software pipeline: while one step is multiplied, the next are on their way
/// into the other slots.
class Pipeline {
public:
  /// \p Lag is 1 if a step's slot is still being read after its advance().
  Pipeline(KernelBuilder &B, SmallVector<TileCopy, 2> Copies,
           const Schedule &Sched, int Lag, Expr Steps, const Team &Workers);

  bool isAsync() const;
  /// Starts the first steps' copies.
  void fill();
  /// Waits until slot 0 holds the first step.
  void awaitFirst();

  /// A step's code calls this once, when it has read its slot. It returns the
  /// next step's slot, which is then ready, or null if there is only one step.
  using Advance = function_ref<Expr()>;
  void run(function_ref<void(Expr Step, Expr Slot, Advance)> Body);

private:
  void publish(int PendingGroups);
  void refill(Expr Step);

  KernelBuilder &B;
  SmallVector<TileCopy, 2> Copies;
  const Team &Workers;
  Expr Steps;
  int Slots;
  /// How many steps have been started before the first is used.
  int Ahead;
  bool FeedsAsyncInstruction;
};

} // namespace nnc

#endif // NNC_SCHEDULE_EMIT_PIPELINE_H
