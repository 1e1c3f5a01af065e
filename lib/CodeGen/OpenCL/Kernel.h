//===- Kernel.h - Scheduled stages that run as one launch -------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_KERNEL_H
#define NNC_CODEGEN_OPENCL_KERNEL_H

#include "Search.h"
#include "compiler/Passes/MemoryPlan.h"

namespace nnc {

/// Each work-group runs Body for its own point of Grid, with a barrier after
/// each stage.
struct Kernel {
  /// The steps that it stands for, as they were before tiling.
  Block Source;
  Index Grid;
  int64_t Groups = 1;
  int GroupSize = 1;
  /// If so there is no grid, and all work-groups share the only stage.
  bool IsSpread = false;
  /// Flat stages, and repeats of them.
  Block Body;
  /// One for each stage of Body, in order.
  std::vector<Schedule> Schedules;
  /// Only if its first schedule is staged.
  std::optional<Panels> Staging;
  /// Where its local buffers lie, once it is complete.
  MemoryPlan Local;
  /// How it was chosen: what a tuning file calls it, and the expected time.
  std::string Choice;
  double Cycles = 0;

  /// Adds the flat stage \p S to \p Steps: as several, if \p How splits it.
  void append(Block &Steps, const Stage &S, const Schedule &How,
              const Target &T);
};

Kernel makeKernel(const Stage &S, const KernelSchedule &Chosen,
                  const Target &T);

inline bool hasLoop(ArrayRef<Step> Steps) {
  return llvm::any_of(Steps,
                      [](const Step &S) { return S.Form == Step::Repeat; });
}

/// Places the local buffers of \p Steps, which may reuse those of \p Staging.
MemoryPlan planLocalMemory(ArrayRef<Step> Steps, const Target &T,
                           const std::optional<Panels> &Staging = {});

StmtList emitKernel(const Kernel &K, const Target &T);
/// The same for one share of a relay's leg.
StmtList emitLeg(const Kernel &K, LegLayout Layout, Expr Share,
                 const Target &T);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_KERNEL_H
