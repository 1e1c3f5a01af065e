//===- Candidates.h - The ways to run some steps as a kernel ----*- C++ -*-===//

#ifndef NNC_SCHEDULE_SEARCH_CANDIDATES_H
#define NNC_SCHEDULE_SEARCH_CANDIDATES_H

#include "Search.h"

namespace nnc {

/// A bound on a row kernel's code: the elements of a row in one work-item.
constexpr int64_t MaxHeldElements = 64;

/// A way to run some neighbouring steps as one kernel.
struct Candidate {
  std::string Choice;
  Duration Time;
  std::function<Kernel()> Build;
  /// Whether it has a loop in one work-group, and leaves the device idle.
  bool IsLoneLoop = false;
  /// See Chunk::Numbers.
  Index Chunks = {};
};

/// Up to about \p Count ways of each kind to run \p S, the best first. Their
/// times are for these values of the symbols.
std::vector<Candidate>
stageCandidates(const Stage &S, const Target &T, size_t Count,
                const Substitution &Nominal = Substitution());
/// Those for an Attend that need no matrix unit.
std::vector<Candidate> tiledAttentionCandidates(const Stage &S, const Target &T,
                                                size_t Count,
                                                const Substitution &Nominal);

/// Has \p Options, which run \p Steps, read through images where \p T wants
/// that. A tuner gets both forms.
void adoptImages(std::vector<Candidate> &Options, ArrayRef<Step> Steps,
                 const Target &T, bool IsTuned);

/// A stage of a fused kernel, and how often a work-group runs it.
struct RepeatedStage {
  StageSummary Summary;
  double Times = 1;
};
struct FusedSchedule {
  /// One for each stage.
  std::vector<Schedule> Schedules;
  Duration Time;
};
SmallVector<int, 3> fusedGroupSizes(const Target &T);
/// Schedules \p Stages, whose buffers take \p LocalBytes, in each of \p Groups
/// work-groups.
FusedSchedule scheduleFused(ArrayRef<RepeatedStage> Stages, int64_t Groups,
                            int GroupSize, int64_t LocalBytes, double Footprint,
                            const Target &T);
Kernel makeFusedKernel(const Index &Grid, const Block &Body, int GroupSize,
                       ArrayRef<Schedule> Schedules, const Target &T);

/// Whether all that use a buffer are among the steps at hand.
using IsInternal = function_ref<bool(const Buffer *)>;

/// Up to \p Count ways to run a chain of stages tile by tile, with the tensors
/// between them in local memory. None if that is not legal. \p BestTile is the
/// result of the search for an equal chain, which is then not repeated, or is
/// empty and receives it.
std::vector<Candidate> tiledCandidates(ArrayRef<Step> Steps,
                                       const Substitution &Nominal,
                                       IsInternal Internal, const Target &T,
                                       size_t Count, Shape &BestTile);

/// The ways to run reductions along rows and the map that reads their results
/// with the rows in registers. None if \p Steps are no such chain.
std::vector<Candidate> rowCandidates(ArrayRef<Step> Steps,
                                     const Substitution &Nominal,
                                     IsInternal Internal, const Target &T);

/// Cycles for one work-group to run \p S; infinite if it cannot, or clearly
/// should not.
double cyclesInOneGroup(const Step &S, int GroupSize, const Target &T);
Kernel makeOneGroupKernel(ArrayRef<Step> Steps, IsInternal Internal,
                          int GroupSize, const Target &T);

} // namespace nnc

#endif // NNC_SCHEDULE_SEARCH_CANDIDATES_H
