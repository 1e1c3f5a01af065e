//===- CostFeatures.cpp - The cost model's weights ------------------------===//

#include "compiler/Target/CostFeatures.h"

namespace nnc {

StringRef nameOf(KernelKind Kind) {
  static constexpr const char *Names[KernelKinds] = {
      "RegisterTiles", "RegisterGemm",   "DirectGemm",
      "PlainGemm",     "MatrixGemm",     "AsyncGemm",
      "Attention",     "AsyncAttention", "Fused"};
  return Names[size_t(Kind)];
}

CostWeights costWeightsFor(StringRef Target) {
  CostFeatures Unfitted;
  Unfitted.Bottleneck = Unfitted.Latency = 1;
  CostWeights Weights;
  Weights.fill(Unfitted);
  struct Row {
    StringRef Target;
    KernelKind Kind;
    CostFeatures Weights;
  };
  static const Row Fitted[] = {
#define NNC_WEIGHTS(Target, Kind, ...)                                         \
  {Target, KernelKind::Kind, {__VA_ARGS__}},
#include "CostWeights.def"
#undef NNC_WEIGHTS
  };
  for (const Row &R : Fitted)
    if (R.Target == Target)
      Weights[size_t(R.Kind)] = R.Weights;
  return Weights;
}

} // namespace nnc
