//===- Kernel.h - Scheduled stages that run as one launch -------*- C++ -*-===//

#ifndef NNC_SCHEDULE_KERNEL_H
#define NNC_SCHEDULE_KERNEL_H

#include "compiler/Passes/MemoryPlan.h"
#include "compiler/Schedule/LocalTile.h"

#include <cmath>

namespace nnc {

/// A kernel's cycles in a launch of its own, and as a phase of a persistent
/// kernel.
struct Duration {
  double Alone = INFINITY, AsPhase = INFINITY;
  /// What Alone was computed from.
  KernelKind Kind = KernelKind::Fused;
  CostFeatures Features = {};
  /// The work-groups that it expects a compute unit to run at once.
  int Resident = 1;

  /// The better of the two, with what it costs to leave a persistent kernel.
  double rank(const Target &T) const;
};

/// How a persistent kernel's work-groups stand in for those of a phase.
struct PhaseLayout {
  /// Each task is this many of the phase's work-groups.
  int64_t Tasks, GroupsInTask;
  /// How many of those run side by side; 0 if not even one fits.
  int64_t Teams;
};
PhaseLayout layOutPhase(int64_t Groups, int GroupSize, int64_t LocalBytes,
                        bool IsAsync, const Target &T);

/// Each work-group runs Body for its own point of Grid, with a barrier after
/// each stage.
struct Kernel {
  /// The steps that it stands for, as they were before tiling.
  Block Source;
  Index Grid;
  /// See TiledStages.
  Substitution Unstepped = Substitution();
  /// Fewer than Grid has points, if its schedule loops over blocks. With open
  /// extents, those of one chunk.
  int64_t Groups = 1;
  /// Empty unless an extent is open: how many positions along each axis of Grid
  /// a run launches. Those work-groups for which IsNeeded is false do nothing.
  OpenShape Counts;
  Expr IsNeeded;
  int GroupSize = 1;
  /// If so, all work-groups of a chunk share the only stage.
  bool IsSpread = false;
  /// Whether its stages are reductions of rows and then a map, and run as one
  /// with those rows in registers.
  bool HoldsRows = false;
  /// Whether its later stages start their reads of global memory at once.
  bool ReadsEarly = false;
  /// Whether it reads what it can through images: see readThroughImages().
  bool ReadsImages = false;
  /// Flat stages, and repeats of them.
  Block Body;
  /// One for each stage of Body, in order.
  std::vector<Schedule> Schedules;
  /// Those of its first stage, if that is pipelined.
  SmallVector<LocalTile, 3> Tiles;
  /// Where its local buffers lie, once it is complete.
  MemoryPlan Local;
  /// How it was chosen: what a tuning file calls it, and the expected time.
  std::string Choice;
  Duration Time;

  /// Adds the flat stage \p S to \p Steps: as several, if \p Sched splits it.
  void append(Block &Steps, const Stage &S, const Schedule &Sched,
              const Target &T);

  bool isAsync() const { return !Schedules.empty() && Schedules[0].isAsync(); }
  /// How many work-groups a run has.
  Expr groups() const { return Counts.empty() ? Groups : Counts.count(); }
  PhaseLayout layOutAsPhase(const Target &T) const;
};

/// A way to run one stage as a kernel.
struct KernelSchedule {
  Schedule Sched;
  /// The rows and columns of one work-group. Without them, the tiles are dealt
  /// out to all work-items in order.
  int64_t BlockM = 0, BlockN = 0;
  int GroupSize = 1;
  Duration Time = {};
  /// Only if the schedule loops over blocks.
  int64_t Groups = 0;

  std::string str() const;
};

/// \p S must be flat.
Kernel makeKernel(const Stage &S, const KernelSchedule &Chosen,
                  const Target &T);

inline bool hasLoop(ArrayRef<Step> Steps) {
  return llvm::any_of(Steps,
                      [](const Step &S) { return S.Form == Step::Repeat; });
}

/// What the local memory of a kernel with \p Tiles must start at a multiple of.
int64_t localAlignmentOf(ArrayRef<LocalTile> Tiles);
/// Places the local buffers of \p Steps, which may reuse those of \p Tiles.
MemoryPlan planLocalMemory(ArrayRef<Step> Steps, const Target &T,
                           ArrayRef<LocalTile> Tiles = {});

StmtList emitKernel(const Kernel &K, const Target &T);
/// The same for one task of a persistent kernel's phase.
StmtList emitPhase(const Kernel &K, PhaseLayout Layout, Expr Task,
                   const Target &T);

} // namespace nnc

#endif // NNC_SCHEDULE_KERNEL_H
