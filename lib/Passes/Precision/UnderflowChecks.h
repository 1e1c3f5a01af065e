//===- UnderflowChecks.h - Fails a run whose input underflows ---*- C++ -*-===//

#ifndef NNC_LIB_PASSES_PRECISION_UNDERFLOWCHECKS_H
#define NNC_LIB_PASSES_PRECISION_UNDERFLOWCHECKS_H

#include "Fading.h"
#include "OverflowChecks.h"

namespace nnc {

/// Fails a run in which one of \p Inputs is small but not all zero, if that
/// shows. The first \p CopySteps steps of \p E copy inputs to halves.
void checkUnderflow(Entry &E, ArrayRef<FadingInput> Inputs, size_t CopySteps,
                    OverflowChecks &Checks);

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_UNDERFLOWCHECKS_H
