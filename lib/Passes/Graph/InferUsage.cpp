//===- InferUsage.cpp - What operators tell about inputs and outputs ------===//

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

/// Whether the result of \p N means what its first operand does.
bool keepsMeaning(const Node &N) {
  constexpr StringRef Names[] = {"cast", "dequantize", "quantize", "reshape",
                                 "squeeze"};
  return llvm::is_contained(Names, N.Operator) && !N.Operands.empty() &&
         N.Operands[0] != NoValue;
}

void inferOutputRoles(Function &F) {
  constexpr StringRef Normalizing[] = {"log_softmax", "logistic", "softmax"};
  constexpr OutputRole DetectionResults[] = {OutputRole::DetectionBoxes,
                                             OutputRole::DetectionClasses,
                                             OutputRole::DetectionScores};
  struct Meaning {
    OutputRole Role = OutputRole::Unknown;
    uint32_t ClassCount = 0;
  };
  std::vector<Meaning> Meanings(F.Values.size());
  for (const Node &N : F.Nodes) {
    if (N.Results.empty())
      continue;
    if (keepsMeaning(N))
      Meanings[N.Results[0]] = Meanings[N.Operands[0]];
    if (llvm::is_contained(Normalizing, N.Operator))
      Meanings[N.Results[0]].Role = OutputRole::Probabilities;
    auto Classes = N.Attrs.find("classes");
    if (N.Operator == "detection_post_process" && Classes != N.Attrs.end())
      if (const auto *Count = std::get_if<int64_t>(&Classes->second))
        for (auto [Id, Role] : llvm::zip(N.Results, DetectionResults))
          Meanings[Id] = {Role, uint32_t(*Count)};
  }
  for (ValueId Output : F.Results)
    if (Meanings[Output].Role != OutputRole::Unknown) {
      Usage &Advice = adviceFor(F.Values[Output]);
      Advice.Role = Meanings[Output].Role;
      Advice.ClassCount = Meanings[Output].ClassCount;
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
