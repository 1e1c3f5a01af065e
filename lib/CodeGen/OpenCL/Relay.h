//===- Relay.h - Several kernels in one launch ------------------*- C++ -*-===//
//
// A launch costs more than a small layer takes. A relay runs a row of kernels,
// its legs, in one launch of a work-group for each compute unit. Each leg is
// cut into shares. A work-group draws the next share's ticket, waits until the
// shares that it needs are done, and runs it.
//
// Tickets are drawn in order, so a work-group waits only for work-groups that
// have started. A relay therefore ends however few of them run at once, as on a
// smaller GPU or beside another session.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_OPENCL_RELAY_H
#define NNC_CODEGEN_OPENCL_RELAY_H

#include "Planner.h"

namespace nnc {

/// Joins each row of legs in \p Steps into relays.
void formRelays(std::vector<KernelStep> &Steps);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_RELAY_H
