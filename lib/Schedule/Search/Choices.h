//===- Choices.h - The schedules that a stage may have ----------*- C++ -*-===//
//
// These list what is legal and not too long for a driver to compile. The cost
// model chooses among them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_SCHEDULE_SEARCH_CHOICES_H
#define NNC_SCHEDULE_SEARCH_CHOICES_H

#include "CostModel.h"

namespace nnc {

/// Visits each tile with its inner loop. None of them splits the reduction.
void forEachTile(const StageSummary &P, const Target &T,
                 function_ref<void(const Schedule &)> Visit);
/// Those that are staged, which only a kernel of one stage can be.
void forEachStagedTile(const StageSummary &P, const Target &T,
                       function_ref<void(const Schedule &)> Visit);

/// The ways to share out a reduction, starting with not at all.
SmallVector<ReductionSplit> splitsOf(const StageSummary &P, const Target &T,
                                     int64_t MaxParts);

/// The schedule of the stage that adds up a split reduction's parts.
Schedule scheduleCombination(const StageSummary &P, int GroupSize,
                             const Target &T);

} // namespace nnc

#endif // NNC_SCHEDULE_SEARCH_CHOICES_H
