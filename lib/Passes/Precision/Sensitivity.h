//===- Sensitivity.h - What a half is too coarse for ------------*- C++ -*-===//

#ifndef NNC_LIB_PASSES_PRECISION_SENSITIVITY_H
#define NNC_LIB_PASSES_PRECISION_SENSITIVITY_H

#include "RangeAnalysis.h"

namespace nnc {

/// What stays in fp32 whatever its magnitude.
struct KeptSingle {
  BufferSet Buffers;
  /// Contractions that must not round their sides.
  llvm::DenseSet<const Stage *> Products;
};

/// Finds what feeds a function that would magnify a half's rounding error, or
/// that needs more than a half's range.
KeptSingle findSensitive(Block &Body, const RangeAnalysis &Ranges);

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_SENSITIVITY_H
