//===- CostModel.h - Estimates a kernel's time ------------------*- C++ -*-===//

#ifndef NNC_SCHEDULE_SEARCH_COSTMODEL_H
#define NNC_SCHEDULE_SEARCH_COSTMODEL_H

#include "StageSummary.h"

#include "compiler/Schedule/Kernel.h"

namespace nnc {

constexpr double BarrierLatency = 60;

inline double ceiling(double A, double B) { return std::ceil(A / B); }

/// What one work-group spends. On a CPU, a wave is one work-item.
struct Cost {
  /// Instructions, counted once for each wave.
  double Issue = 0;
  /// Cycles of the unit that loads and stores, and of the matrix unit.
  double Memory = 0, Matrix = 0;
  /// Cycles from start to end, if nothing else runs.
  double Latency = 0;
  /// Bytes from beyond the compute unit's own cache.
  double Traffic = 0;
  double Registers = 0;
  int64_t LocalBytes = 0;
  KernelKind Kind = KernelKind::Fused;
  /// As in TileCost.
  double Vectors = 0, Runs = 0;

  /// One stage after another.
  Cost &operator+=(const Cost &Next);
  Cost operator*(double Times) const;
};

/// \p P's cost for a group of \p GroupSize, leaving the schedule's split aside.
Cost estimate(const StageSummary &P, const Schedule &Sched, int GroupSize,
              const Target &T);

/// A work-item's part of estimate(), for one tile.
struct TileCost {
  double Instructions = 0, Memory = 0, Matrix = 0;
  /// Cycles of loads that must finish before the next can start.
  double Waits = 0;
  double Registers = 0;
  /// The vectors that its terms read, each of which takes the nearest cache the
  /// same time whichever lanes share it.
  double Vectors = 0;
  /// The rows of the operand from which its wave copies a step's short run.
  double Runs = 0;
};
TileCost estimateTile(const StageSummary &P, const Schedule &Sched,
                      const Target &T);

/// Cycles for \p Groups work-groups, which together touch \p Footprint bytes;
/// infinite if one does not fit the device.
double estimateKernel(const Cost &Group, int64_t Groups, int GroupSize,
                      double Footprint, const Target &T);

Duration estimateDuration(const Cost &Group, int64_t Groups, int GroupSize,
                          double Footprint, const Target &T);

/// What a kernel that takes \p Cycles adds to a run.
double withLaunch(double Cycles, const Target &T);

/// The cycles that the target's weights give.
inline double weigh(KernelKind Kind, const CostFeatures &F, const Target &T) {
  return T.Weights[size_t(Kind)].dot(F);
}

/// How many such work-groups a compute unit runs at once; 0 if none fits.
double residentGroups(double Registers, int64_t LocalBytes, int GroupSize,
                      const Machine &M);

/// \p FeaturesAt gives a kernel's features for a number of resident groups.
Duration durationOf(KernelKind Kind, double Registers, int64_t LocalBytes,
                    int64_t Groups, int GroupSize, const Target &T,
                    function_ref<CostFeatures(double Resident)> FeaturesAt);

/// Then reading ahead spills, and a shorter form of a tile is worth a try.
inline bool hasFewRegisters(const Target &T) {
  return T.Model.HoistedLoads > 0;
}

} // namespace nnc

#endif // NNC_SCHEDULE_SEARCH_COSTMODEL_H
