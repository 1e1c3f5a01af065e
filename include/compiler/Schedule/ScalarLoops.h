//===- ScalarLoops.h - The C++ back end's schedules -------------*- C++ -*-===//

#ifndef NNC_SCHEDULE_SCALARLOOPS_H
#define NNC_SCHEDULE_SCALARLOOPS_H

#include "compiler/KernelIR/KernelBuilder.h"

namespace nnc {

/// \p S as scalar loops whose innermost one a C++ compiler can vectorize.
StmtList buildScalarLoops(const Stage &S);

} // namespace nnc

#endif // NNC_SCHEDULE_SCALARLOOPS_H
