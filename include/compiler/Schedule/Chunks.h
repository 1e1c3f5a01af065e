//===- Chunks.h - Scheduling stages of open extents -------------*- C++ -*-===//
//
// Schedules are chosen for stages of one size. An open stage is cut into chunks
// of a nominal size, and one chunk is scheduled. A launch has the work-groups
// of as many chunks as the run needs, and tiles beyond the extents do nothing.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_SCHEDULE_CHUNKS_H
#define NNC_SCHEDULE_CHUNKS_H

#include "compiler/Schedule/Kernel.h"

namespace nnc {

/// The runs of an entry that one set of kernels serves.
struct SizeTier {
  /// The values of the symbols for which its schedules are chosen.
  Substitution Nominal;
  /// Which runs are too large for it; null for the last tier.
  Expr IsExceeded = {};
};

/// From the smallest runs to the largest. There is one unless the extents of
/// \p E vary widely, and \p IsWide: a device that small runs leave idle.
std::vector<SizeTier> sizeTiersOf(const Entry &E, bool IsWide);

/// The share of the points of \p S that these values of the symbols need.
double neededShare(const Stage &S, const Substitution &Symbols);

/// A part of a stage, at a place that variables choose.
struct Chunk {
  Stage Work;
  /// Each runs over the chunks along one axis. There are none if Work is whole.
  Index Numbers = {};
};

/// Cuts \p S into chunks of the size that it has at \p Nominal. A last chunk
/// that would stick out steps back.
Chunk cutIntoChunks(Stage S, const Substitution &Nominal);

/// If \p S is a matrix product whose rows lie along several open axes, gives it
/// one axis without gaps for them, so that every block but the last is full.
Stage packRows(Stage S);

/// The same for the terms of a reduction, such as a mean over an image.
void packTerms(Stage &S);

/// Has \p K run for each of the chunks \p Numbers, and sets its Counts.
void fitGridToExtents(Kernel &K, ArrayRef<Expr> Numbers);

} // namespace nnc

#endif // NNC_SCHEDULE_CHUNKS_H
