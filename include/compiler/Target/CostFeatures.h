//===- CostFeatures.h - The cost model's features and weights ---*- C++ -*-===//

#ifndef NNC_TARGET_COSTFEATURES_H
#define NNC_TARGET_COSTFEATURES_H

#include "compiler/Support/Format.h"

#include <array>

namespace nnc {

/// The features of a kernel, or a target's weights for them.
struct CostFeatures {
#define NNC_FEATURE(Name) double Name = 0;
#include "compiler/Target/CostFeatures.def"

  double dot(const CostFeatures &Other) const {
    double Sum = 0;
#define NNC_FEATURE(Name) Sum += Name * Other.Name;
#include "compiler/Target/CostFeatures.def"
    return Sum;
  }

  SmallVector<std::pair<StringRef, double>> list() const {
    return {
#define NNC_FEATURE(Name) {#Name, Name},
#include "compiler/Target/CostFeatures.def"
    };
  }
};

/// Each has weights of its own. "Async" is on an asynchronous matrix unit.
enum class KernelKind : uint8_t {
  RegisterTiles,
  /// The same for a product of floats.
  RegisterGemm,
  DirectGemm,
  PlainGemm,
  MatrixGemm,
  AsyncGemm,
  Attention,
  AsyncAttention,
  /// Several stages.
  Fused,
};
constexpr size_t KernelKinds = size_t(KernelKind::Fused) + 1;
StringRef nameOf(KernelKind Kind);

using CostWeights = std::array<CostFeatures, KernelKinds>;
/// Those that were fitted to the target. Where none were, a kernel takes its
/// Bottleneck and its Latency.
CostWeights costWeightsFor(StringRef Target);

} // namespace nnc

#endif // NNC_TARGET_COSTFEATURES_H
