//===- Planner.h - Groups stages into kernels -------------------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_PLANNER_H
#define NNC_CODEGEN_OPENCL_PLANNER_H

#include "Kernel.h"
#include "compiler/Passes/BufferUses.h"

namespace nnc {

class Tuning;

/// A way to run some neighbouring steps as one kernel.
struct Candidate {
  std::string Choice;
  Duration Time;
  std::function<Kernel()> Build;
  /// Whether it has a loop in one work-group, and leaves the device idle.
  bool IsLoneLoop = false;
};

/// Whether all that use a buffer are among the steps at hand.
using IsInternal = function_ref<bool(const Buffer *)>;

/// Up to \p Count ways to run a chain of stages tile by tile, with the tensors
/// between them in local memory. None if that is not legal.
std::vector<Candidate> tiledCandidates(ArrayRef<Step> Steps,
                                       IsInternal Internal, const Target &T,
                                       size_t Count);

/// Cycles for one work-group to run \p S; infinite if it cannot, or clearly
/// should not.
double cyclesInOneGroup(const Step &S, int GroupSize, const Target &T);
Kernel makeOneGroupKernel(ArrayRef<Step> Steps, IsInternal Internal,
                          int GroupSize, const Target &T);

/// What a tuning file calls a candidate.
inline std::string nameChoice(const std::string &Choice, bool IsLeg) {
  return IsLeg ? Choice + " leg" : Choice;
}

/// A Step whose stages have become kernels.
struct KernelStep {
  Step::Kind Form = Step::Compute;
  Kernel Work = {};
  /// What a tuning file calls the steps behind Work; empty without one.
  std::string Key = {};
  Expr Counter = {};
  const Buffer *Condition = nullptr;
  std::vector<KernelStep> Body = {}, Else = {};
  /// Whether it is meant for a relay, and there needs nothing from the legs
  /// that may still run with the one before it.
  bool IsLeg = false, Overlaps = false;

  /// A relay is one launch, with its legs as its Body.
  bool isRelay() const { return Form == Step::Compute && !Body.empty(); }
};

/// Splits \p Body into the kernels that take the least time in all.
std::vector<KernelStep> planKernels(Block Body, const Target &T,
                                    const Tuning *Measured);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_PLANNER_H
