//===- InferUsage.cpp - What operators tell about inputs and outputs ------===//

#include "compiler/Passes/Lowering/Traits.h"
#include "compiler/Passes/Passes.h"

#include "llvm/ADT/STLExtras.h"

namespace nnc {
namespace {

/// Gives \p V its own advice, which may then be changed.
Usage &adviceFor(Value &V) {
  auto Advice = std::make_shared<Usage>(V.Advice ? *V.Advice : Usage());
  V.Advice = Advice;
  return *Advice;
}

/// Records the range of each float input whose only reader quantizes it.
void inferInputRanges(Function &F) {
  std::vector<SmallVector<const Node *, 1>> Readers(F.Values.size());
  for (const Node &N : F.Nodes)
    for (ValueId Id : N.Operands)
      if (Id != NoValue)
        Readers[Id].push_back(&N);
  for (ValueId Input : F.Arguments) {
    if (Readers[Input].size() != 1 || !isFloat(F.Values[Input].Type.Element))
      continue;
    const Node &Reader = *Readers[Input].front();
    // A model that only quantizes is asked for the saturated codes too.
    if (Reader.Operator != "quantize" || Reader.Results.size() != 1 ||
        Readers[Reader.Results[0]].empty())
      continue;
    const TensorType &Codes = F.Values[Reader.Results[0]].Type;
    if (!Codes.Quant || Codes.Quant.isPerAxis() || !isInteger(Codes.Element))
      continue;
    auto RealOf = [&](int64_t Code) {
      return (float(Code) - float(Codes.Quant.zeroPoint())) *
             Codes.Quant.scale();
    };
    Usage &Advice = adviceFor(F.Values[Input]);
    Advice.Lowest = RealOf(rangeOf(Codes.Element).Min);
    Advice.Highest = RealOf(rangeOf(Codes.Element).Max);
  }
}

void inferOutputRoles(Function &F) {
  constexpr OutputRole DetectionResults[] = {OutputRole::DetectionBoxes,
                                             OutputRole::DetectionClasses,
                                             OutputRole::DetectionScores};
  struct Finding {
    OutputRole Role = OutputRole::Unknown;
    uint32_t ClassCount = 0;
  };
  std::vector<Finding> Found(F.Values.size());
  for (const Node &N : F.Nodes) {
    if (N.Results.empty())
      continue;
    Meaning Result = traitsOf(N).Result;
    if (Result == Meaning::OfOperand && !N.Operands.empty() &&
        N.Operands[0] != NoValue)
      Found[N.Results[0]] = Found[N.Operands[0]];
    if (Result == Meaning::Probabilities)
      Found[N.Results[0]].Role = OutputRole::Probabilities;
    auto Classes = N.Attrs.find("classes");
    if (N.Operator == "detection_post_process" && Classes != N.Attrs.end())
      if (const auto *Count = std::get_if<int64_t>(&Classes->second))
        for (auto [Id, Role] : llvm::zip(N.Results, DetectionResults))
          Found[Id] = {Role, uint32_t(*Count)};
  }
  for (ValueId Output : F.Results)
    if (Found[Output].Role != OutputRole::Unknown) {
      Usage &Advice = adviceFor(F.Values[Output]);
      Advice.Role = Found[Output].Role;
      Advice.ClassCount = Found[Output].ClassCount;
    }
}

} // namespace

Error inferUsage(Graph &G) {
  for (Function &F : G.Functions)
    if (F.IsEntry) {
      inferInputRanges(F);
      inferOutputRoles(F);
    }
  return Error::success();
}

} // namespace nnc
