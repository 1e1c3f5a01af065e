//===- Choices.h - The schedules that a stage may have ----------*- C++ -*-===//
//
// These list what is legal and not too long for a driver to compile. The cost
// model chooses among them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_OPENCL_CHOICES_H
#define NNC_CODEGEN_OPENCL_CHOICES_H

#include "CostModel.h"

namespace nnc {

/// Visits each tile with its inner loop. None of them splits the reduction.
void forEachTile(const Profile &P, const Target &T,
                 function_ref<void(const Schedule &)> Visit);
/// Those that are staged, which only a kernel of one stage can be.
void forEachStagedTile(const Profile &P, const Target &T,
                       function_ref<void(const Schedule &)> Visit);

/// The ways to share out a reduction, starting with not at all.
SmallVector<ReductionSplit> splitsOf(const Profile &P, const Target &T,
                                     int64_t MaxWays);

/// The schedule of the stage that adds up a split reduction's parts.
Schedule scheduleCombination(const Profile &P, int GroupSize, const Target &T);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_CHOICES_H
