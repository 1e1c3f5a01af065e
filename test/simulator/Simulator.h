//===- Simulator.h - Runs a target's kernels without its device -*- C++ -*-===//

#ifndef NNC_TEST_SIMULATOR_SIMULATOR_H
#define NNC_TEST_SIMULATOR_SIMULATOR_H

#include "Common/Runner.h"

#include "compiler/Schedule/Tuning.h"

namespace nnc::simulator {

/// Runs the kernel IR that \p P has for \p T: with its matrix instructions,
/// asynchronous copies and the teams of its persistent kernels. A call fails on
/// an access out of bounds, and on a race in local memory.
std::unique_ptr<tool::Runner> makeSimulator(const Program &P, const Target &T,
                                            Tuning *Measured);

} // namespace nnc::simulator

#endif // NNC_TEST_SIMULATOR_SIMULATOR_H
