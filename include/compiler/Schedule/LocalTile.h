//===- LocalTile.h - An operand's steps in local memory ---------*- C++ -*-===//

#ifndef NNC_SCHEDULE_LOCALTILE_H
#define NNC_SCHEDULE_LOCALTILE_H

#include "compiler/Schedule/Schedule.h"

namespace nnc {

/// A ring of slots, each with one step of an operand: Width rows or columns of
/// the product, and Depth elements of K.
///
/// For the matrix unit, a slot is cut into panels whose lines have up to 128
/// bytes, and the 16-byte chunks of a line are swizzled: chunk C lies at
/// `C ^ (line * chunks / 8 % chunks)`. Eight lines then never meet in a bank.
/// For plain arithmetic, lines run along Width and are padded instead.
struct LocalTile {
  static constexpr int64_t ChunkBytes = 16, MaxLineBytes = 128;
  /// The swizzle repeats after this, and the hardware takes it from addresses.
  static constexpr int64_t SwizzleAlignment = 1024;
  static constexpr int64_t PaddingElements = 4;

  const Buffer *Memory;
  int64_t Width, Depth;
  bool LinesRunAlongDepth, IsSwizzled;
  /// Whether its copies pass through the nearest cache.
  bool IsCached = false;
  /// Set if each panel of a slot is one bulk copy: a signal for each slot.
  const Buffer *Signals = nullptr;
  /// Its lines may be permuted within runs of this many.
  int64_t LinesInRun = 1;

  static LocalTile create(StringRef Name, Scalar Type, int64_t Slots,
                          int64_t Width, int64_t Depth, bool LinesRunAlongDepth,
                          bool IsSwizzled);

  int64_t elementBytes() const { return byteSize(Memory->Element); }
  int64_t lineBytes() const;
  int64_t lines() const { return LinesRunAlongDepth ? Width : Depth; }
  int64_t panelBytes() const { return lineBytes() * lines(); }
  int64_t panels() const {
    return Width * Depth * elementBytes() / panelBytes();
  }
  Expr offsetOf(Expr Slot, Expr Across, Expr Along) const;
};

/// Where the swizzle puts an element of a line. The sizes count elements.
Expr swizzleLine(Expr Line, Expr InLine, int64_t LineSize, int64_t ChunkSize);

/// Whether every read of \p Side moves by one element along \p Axis.
bool isContiguousAlong(Expr Side, Expr Axis);

/// The flat \p S with one inner axis and, if its factor is constant, with that
/// in the one layout from which all pipelined schedules on this unit copy.
Stage prepareForPipeline(Stage S, const Schedule &Sched);

/// The tiles for one block of a pipelined stage: of the operand and the factor,
/// or of attention's queries, keys and values.
SmallVector<LocalTile, 3> createTiles(const Stage &Block,
                                      const Schedule &Sched);

} // namespace nnc

#endif // NNC_SCHEDULE_LOCALTILE_H
