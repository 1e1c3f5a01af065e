//===- FoldScales.cpp - Folds batch normalization into convolutions -------===//
//
//   conv(x, w, b) * gain + offset  =  conv(x, w * gain, b * gain + offset)
//
// The new weights and bias are nodes, which fold as any constants do.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Passes.h"

#include "compiler/Passes/Lowering/Traits.h"

namespace nnc {
namespace {

constexpr int64_t ChannelAxis = 3;

bool scalesLastAxis(const Node &N) {
  return N.Operator == "scale_channels" && N.Operands.size() == 3 &&
         N.Results.size() == 1 && !llvm::is_contained(N.Operands, NoValue) &&
         N.Attrs == Attributes{{"axis", ChannelAxis}};
}

/// The axis of the weights that gives the channels, if \p N is linear in them.
std::optional<int64_t> weightsChannelAxis(const Function &F, const Node &N) {
  if (N.Attrs.count("activation") || N.Operands.size() < 2 ||
      N.Results.size() != 1 || N.Operands[1] == NoValue ||
      !isFloat(F.Values[N.Operands[1]].Type.Element))
    return std::nullopt;
  return traitsOf(N).WeightChannelAxis;
}

/// Appends what computes the result of \p Scale from the operands of \p Conv.
void appendFolded(Function &F, Node Conv, const Node &Scale, int64_t Axis) {
  auto Scaled = [&](ValueId X, ValueId Offsets, int64_t Along) {
    ValueId Result = F.addValue({F.Values[X].Name, F.Values[X].Type, {}});
    F.Nodes.push_back({Scale.Operator,
                       {X, Scale.Operands[1], Offsets},
                       {Result},
                       {{"axis", Along}},
                       Scale.Source});
    return Result;
  };
  if (Conv.Operands.size() == 2)
    Conv.Operands.push_back(NoValue);
  ValueId &Weights = Conv.Operands[1], &Bias = Conv.Operands[2];
  ValueId Offsets = Scale.Operands[2];
  Weights = Scaled(Weights, NoValue, Axis);
  Bias = Bias == NoValue ? Offsets : Scaled(Bias, Offsets, -1);
  Conv.Results = Scale.Results;
  F.Nodes.push_back(std::move(Conv));
}

void foldIn(Function &F) {
  std::vector<unsigned> Uses(F.Values.size());
  for (ValueId Id : F.Results)
    ++Uses[Id];
  for (const Node &N : F.Nodes)
    for (ValueId Id : N.Operands)
      if (Id != NoValue)
        ++Uses[Id];

  std::map<ValueId, size_t> Producers;
  for (Node &N : std::exchange(F.Nodes, {})) {
    std::optional<int64_t> Axis;
    auto Found =
        scalesLastAxis(N) ? Producers.find(N.Operands[0]) : Producers.end();
    if (Found != Producers.end() && Uses[Found->first] == 1)
      Axis = weightsChannelAxis(F, F.Nodes[Found->second]);
    if (Axis)
      appendFolded(F, F.Nodes[Found->second], N, *Axis);
    else
      F.Nodes.push_back(std::move(N));
    for (ValueId Id : F.Nodes.back().Results)
      Producers[Id] = F.Nodes.size() - 1;
  }
}

} // namespace

Error foldScales(Graph &G) {
  bool Any = false;
  for (Function &F : G.Functions)
    if (llvm::any_of(F.Nodes, scalesLastAxis)) {
      foldIn(F);
      Any = true;
    }
  return Any ? removeDeadNodes(G) : Error::success();
}

} // namespace nnc
