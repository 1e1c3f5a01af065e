//===- Fading.h - Outputs that shrink with their inputs ---------*- C++ -*-===//
//
// Beside a bias or an ordinary value, what underflows a half is lost to
// rounding in any case. It matters only where a whole output shrinks with an
// input, as it does after layers without a bias.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_PASSES_PRECISION_FADING_H
#define NNC_LIB_PASSES_PRECISION_FADING_H

#include "RangeAnalysis.h"

namespace nnc {

/// A float input whose underflow would show in an output.
struct FadingInput {
  const Port *Input;
  /// A Bool variable: whether all the input's elements are below Least.
  Expr IsSmall;
  float Least = 0;
  /// In terms of the inputs' IsSmall: whether such an output is small too. It
  /// is false for an input that can only keep an output from being small.
  Expr Shows = boolean(false);
};

/// \p Halves and \p HalfProducts say where \p E is going to round.
std::vector<FadingInput>
findFadingInputs(const Entry &E, const RangeAnalysis &Estimates,
                 const BufferSet &Halves,
                 const llvm::DenseSet<const Stage *> &HalfProducts);

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_FADING_H
