//===- Pipeline.h - Streams operands through local memory -------*- C++ -*-===//

#ifndef NNC_SCHEDULE_EMIT_PIPELINE_H
#define NNC_SCHEDULE_EMIT_PIPELINE_H

#include "Emitters.h"

namespace nnc {

/// A decoded weight as a float, so that a whole vector can be rounded at once.
Expr beforeRounding(Expr Weight);
/// All that \p Weights need of their \p Step, so that it can be read ahead.
Index wordsToDecode(ArrayRef<Expr> Weights, Expr Step);

/// One work-item's part in filling a tile's slots. Plain aligned reads are
/// copied in the background where the target can do that. Any other expression,
/// such as a fused conversion, passes through registers. Packed weights wait
/// there as words, and are decoded as they are written.
class TileCopy {
public:
  /// An operand's element at a position of the tile, in one of the steps.
  using Source = function_ref<Expr(Expr Step, Expr Across, Expr Along)>;

  /// Each part of a split sum has its own slots, from \p Part on.
  TileCopy(KernelBuilder &B, const LocalTile &Tile, Source Element,
           int64_t Steps, const Team &Workers, const Target &T, Expr Part = 0,
           int64_t Parts = 1);

  bool isAsync() const { return IsAsync; }
  bool isBulk() const { return Tile.Signals; }
  /// Starts the copy or, if it is not asynchronous, reads into registers.
  /// \p Block gives values to the variables of the source, besides the step.
  void start(Expr Number, Expr Slot,
             const Substitution &Block = Substitution());
  /// Writes what start() has read.
  void finish(Expr Slot);
  /// How many steps start() is ahead of the one that finish() then writes. A
  /// fence waits for all reads, so words get a whole step in which to arrive.
  int lead() const { return !Words.empty(); }

private:
  struct Piece {
    /// Where it starts in the tile, and whether this work-item has it.
    Expr Across, Along, Exists;
    Expr Value;
    /// An asynchronous copy takes Otherwise where Choice is false, as in the
    /// second of two products that are joined along K.
    Expr Choice = {}, Otherwise = {};
    Expr Registers = {};
  };
  /// Cuts the tile into pieces, whose values run along the axis that it
  /// returns.
  Expr plan(Source Element, const Team &Workers);
  /// False if some piece is no plain read.
  bool planAsync(Source Element, const Team &Workers);
  void planBulk(Source Element);
  /// False if the source has no packed words.
  bool planDecoding(Source Element, const Team &Workers, const Target &T);
  void startDecoding(const Substitution &Position);
  Expr asVector(Expr Value, Expr Lane) const;
  void startAsync(const Substitution &Position, Expr Slot) const;
  void startBulk(const Substitution &Position, Expr Slot) const;

  KernelBuilder *B;
  LocalTile Tile;
  Expr Step, Part;
  int64_t Parts;
  /// Each piece is a vector of Lanes elements, in this direction.
  int64_t Lanes = 0;
  bool RunsAlongDepth, IsAsync = false;
  SmallVector<Piece> Pieces;
  /// Of each piece of a bulk copy.
  Expr BulkBytes;
  /// What a copy that decodes reads, and its registers for two steps.
  Index Words, Coming, Arrived;
};

/// Tells when the bulk copies into a slot have ended. It outlasts a block's
/// pipeline, and does nothing if \p Tiles have no such copies.
class SlotSignals {
public:
  /// A barrier must come before the first await().
  SlotSignals(KernelBuilder &B, ArrayRef<LocalTile> Tiles);
  /// Once for each time that \p Slot is filled.
  void await(Expr Slot) const;

private:
  KernelBuilder &B;
  const Buffer *Signals = nullptr;
  /// A bit for each slot.
  Expr Parities;
};

/// A software pipeline: while one step is multiplied, the next are on their way
/// into the other slots.
class Pipeline {
public:
  /// \p Lag is 1 if a step's slot is still being read after its advance(). Bulk
  /// copies need \p Signals.
  Pipeline(KernelBuilder &B, SmallVector<TileCopy, 2> Copies,
           const Schedule &Sched, int Lag, Expr Steps, const Team &Workers,
           const SlotSignals *Signals = nullptr);

  /// The block that a work-group takes after \p Turn others.
  struct BlockOfTurn {
    Expr Exists;
    /// For the variables of the copies' sources.
    Substitution Position;
  };
  /// Makes this one pipeline for all the blocks of a work-group, whose steps it
  /// numbers through. Its copies must be asynchronous.
  void stream(std::function<BlockOfTurn(Expr Turn)> BlockAt);
  /// Makes run() take that block of a stream.
  void moveTo(Expr Turn) { First = Turn * Steps; }
  Expr slotOf(Expr Step) const { return (First + Step) % Slots; }

  bool isStream() const { return bool(BlockAt); }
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
  bool hasAsyncCopy() const;
  /// Whether it commits its work-items' copies in groups, and waits for those.
  bool hasGroups() const;
  void publish(int PendingGroups);
  void awaitBulk(Expr Slot) const;
  void refill(Expr Step);
  /// Starts the asynchronous copies of a step, if there is one of that number.
  void startAsync(Expr Number);

  KernelBuilder &B;
  SmallVector<TileCopy, 2> Copies;
  const SlotSignals *Signals;
  const Team &Workers;
  Expr Steps;
  int Slots, Lag;
  /// How many steps have been started before the first is used.
  int Ahead;
  bool FeedsAsyncInstruction;
  /// Only in a stream, where First is the number of run()'s first step.
  std::function<BlockOfTurn(Expr Turn)> BlockAt;
  Expr First = 0;
};

} // namespace nnc

#endif // NNC_SCHEDULE_EMIT_PIPELINE_H
