//===- Search.h - Finds the best schedules for a stage ----------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_SEARCH_H
#define NNC_CODEGEN_OPENCL_SEARCH_H

#include "Choices.h"

namespace nnc {

/// A way to run one stage as a kernel.
struct KernelSchedule {
  Schedule How;
  /// The rows and columns of one work-group. Without them, the tiles are dealt
  /// out to all work-items in order.
  int64_t BlockRows = 0, BlockColumns = 0;
  int GroupSize = 1;
  Duration Time = {};

  std::string str() const;
};

/// The \p Count best ways, the best first.
std::vector<KernelSchedule> searchKernel(const Profile &P, const Target &T,
                                         size_t Count);

struct GroupSchedule {
  Schedule How;
  Cost Spent;
};

/// The best way for one work-group to run all of \p P, given \p LocalBytes for
/// partial sums. \p Groups such groups share the device.
GroupSchedule searchInGroup(const Profile &P, int GroupSize, int64_t Groups,
                            int64_t LocalBytes, const Target &T);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_SEARCH_H
