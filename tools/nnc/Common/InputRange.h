//===- InputRange.h - Catches inputs that are scaled wrongly ----*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_INPUTRANGE_H
#define NNC_TOOLS_COMMON_INPUTRANGE_H

#include "Runner.h"

namespace nnc::tool {

/// The real values that a tensor can hold.
struct RealRange {
  double Low;
  double High;
  /// Between two neighbouring values; 0 for floats.
  double Step;
};

/// With several scales, the range that covers them all, and the finest step.
RealRange realRangeOf(const TensorType &Type);

/// Fails, giving both ranges, if a large share of \p Values would saturate in
/// \p Input, or if rounding would leave next to nothing of a picture.
Error checkInputRange(const Parameter &Input, RealValues Values);

/// The .npy file \p File as \p Input, with that check on floats.
Expected<Tensor> parseArrayFor(const Data &File, const Parameter &Input);

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_INPUTRANGE_H
