//===- SplitReductions.cpp - Split-K across work-groups -------------------===//

#include "../Search/Candidates.h"
#include "Planner.h"

#include "compiler/Schedule/Chunks.h"

#include "compiler/IR/ExprScope.h"

namespace nnc {
namespace {

/// Among how many work-groups each result of \p S is worth sharing out.
int64_t partsToFillDevice(const Stage &S, const Target &T) {
  constexpr int64_t ResultsInGroup = 16, MinParts = 8;
  // The further stage is cheap in a persistent kernel.
  int64_t MinTermsInGroup =
      T.PersistentGroupSize && S.Form == Stage::Reduce ? 512 : 4096;
  int64_t Terms = elementCount(extentsOf(S.InnerAxes));
  int64_t Results = elementCount(extentsOf(S.Axes));
  // A wave can take a whole row, as in a normalization.
  if (T.HasShuffle && S.Form == Stage::Reduce && S.InnerAxes.size() == 1 &&
      Terms <= MaxHeldElements * T.Model.WaveSize &&
      Results >= T.Model.ComputeUnits)
    return 1;
  int64_t Groups = ceilDiv(Results, ResultsInGroup);
  int64_t NumParts =
      std::min(T.Model.ComputeUnits * 2 / Groups, Terms / MinTermsInGroup * 2);
  return S.reduces() && NumParts >= MinParts ? NumParts : 1;
}

std::optional<ReductionSplit> splitNear(const Stage &S, int64_t Wanted) {
  for (size_t Axis = 0; Axis < S.InnerAxes.size(); ++Axis)
    for (int64_t NumParts = Wanted;
         NumParts >= std::max<int64_t>(4, Wanted / 8); --NumParts)
      if (S.InnerAxes[Axis].extent() % NumParts == 0)
        return ReductionSplit{Axis, NumParts};
  if (S.Form == Stage::Reduce && S.InnerAxes[0].extent() > Wanted)
    return ReductionSplit{0, Wanted};
  return std::nullopt;
}

double bestCycles(const Stage &S, const Target &T) {
  return stageCandidates(S, T, 1).front().Time.rank(T);
}

/// The deeper the product \p S, the more partial sums its larger blocks pay
/// for.
int64_t maxResultsInUnit(const Stage &S) {
  constexpr int64_t Least = 4096, Most = 8192;
  return std::clamp(S.InnerAxes[0].extent(), Least, Most);
}

/// Split-K for a deep product whose blocks are too few, or too small, to keep
/// the device busy. The cost model decides.
std::optional<ReductionSplit> splitOfProduct(const Stage &S, const Target &T) {
  constexpr int64_t MinDepthOfPart = 192, MinRows = 32;
  // The estimate must win by more than its own error.
  constexpr double Margin = 0.9;
  int64_t Results = elementCount(extentsOf(S.Axes));
  if (T.isCPU() || !isMatrixProduct(S) || S.InnerAxes.size() != 1 ||
      S.InnerAxes[0].extent() < 4 * MinDepthOfPart ||
      Results < MinRows * S.Axes.back().extent() ||
      Results > maxResultsInUnit(S) * T.Model.ComputeUnits)
    return std::nullopt;
  ExprScope Trial;
  // The combination mostly joins the kernel after it, such as a normalization.
  double Boundary =
      (T.PersistentGroupSize ? T.Model.HandOver : T.Model.LaunchLatency) / 2;
  double Least = bestCycles(S, T) * Margin - Boundary;
  std::optional<ReductionSplit> Best;
  for (int64_t Parts : {2, 3, 4, 6, 8}) {
    int64_t Depth = S.InnerAxes[0].extent();
    if (Depth % (Parts * 64) != 0 || Depth < Parts * MinDepthOfPart)
      continue;
    auto [First, Second] = splitReduction(S, {0, Parts}, Storage::Temporary);
    if (double Cycles = bestCycles(First, T) + bestCycles(Second, T) / 2;
        Cycles < Least) {
      Least = Cycles;
      Best = ReductionSplit{0, Parts};
    }
  }
  return Best;
}

/// The split across work-groups that \p S is worth, for which its inner axes
/// may become one.
std::optional<ReductionSplit> chooseSplit(Stage &S, const Substitution &Nominal,
                                          const Target &T) {
  Stage Usual = cutIntoChunks(packRows(S), Nominal).Work;
  int64_t Wanted = partsToFillDevice(Usual, T);
  if (Wanted == 1)
    return splitOfProduct(Usual, T);
  // Each part is then one run of memory, and not a slice of every row.
  if (S.Form == Stage::Reduce && flatten(S).InnerAxes.size() == 1)
    S.InnerAxes = {mergeAxes(S, "r", S.InnerAxes)};
  return splitNear(S, Wanted);
}

/// Appends the stages that stand for the first of \p Steps, and perhaps for the
/// second too. Returns for how many.
size_t appendSplit(Block &Split, llvm::MutableArrayRef<Step> Steps,
                   const Substitution &Nominal, const Target &T) {
  Stage &Work = Steps[0].Work;
  Stage Unmerged = Work;
  if (std::optional<ReductionSplit> How = chooseSplit(Work, Nominal, T)) {
    if (Steps.size() > 1)
      if (auto Moments = splitMoments(Unmerged, Steps[1].Work, How->Parts)) {
        llvm::transform(*Moments, std::back_inserter(Split), Step::compute);
        return 2;
      }
    auto [Parts, Whole] = splitReduction(Work, *How, Storage::Temporary);
    Split.push_back(Step::compute(std::move(Parts)));
    Work = std::move(Whole);
  }
  Split.push_back(std::move(Steps[0]));
  return 1;
}

} // namespace

void splitLongReductions(Block &Steps, const Substitution &Nominal,
                         const Target &T) {
  Block Split;
  for (llvm::MutableArrayRef<Step> Rest = Steps; !Rest.empty();)
    Rest = Rest.drop_front(appendSplit(Split, Rest, Nominal, T));
  Steps = std::move(Split);
}

} // namespace nnc
