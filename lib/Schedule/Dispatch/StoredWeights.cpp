//===- StoredWeights.cpp - Products with weights that cannot be packed ----===//
//
// The usual schedules run vectors along the columns, and pack their weights to
// match. Stored weights are contiguous along K alone, so the stage adapts.
//
//===----------------------------------------------------------------------===//

#include "Planner.h"

#include "compiler/Passes/Generation.h"
#include "compiler/Passes/VectorChains.h"

namespace nnc {
namespace {

/// Makes the last inner axis one of \p Inner steps, and puts the rest before
/// it. What depends only on the outer part, such as a word or a scale, is then
/// read once for all of those.
void splitDepth(Stage &S, int64_t Inner) {
  Expr Depth = S.InnerAxes.back();
  if (Depth.extent() % Inner != 0 || Depth.extent() == Inner)
    return;
  Index Parts = makeAxes("r", {Depth.extent() / Inner, Inner});
  S.substitute(Depth, Parts[0] * Inner + Parts[1]);
  S.InnerAxes = Parts;
}

/// Nothing is gained by rounding a weight that is never stored.
Expr unrounded(Expr Weight) {
  while (Weight.is(Op::Cast) && isFloat(Weight.operand(0).type()))
    Weight = Weight.operand(0);
  return Weight;
}

/// For one row on a processor: the lanes of a vector are the weights of a run.
void vectorizeAlongDepth(Block &Steps, Stage &S, int64_t Run) {
  auto [Parts, Whole] =
      splitReduction(S, {0, Run, /*Interleaved=*/true}, Storage::Temporary);
  // The runs of the smallest common block share its scale.
  constexpr int64_t BlockSize = 32;
  if (!Parts.Factor.is(Op::Load))
    splitDepth(Parts, BlockSize / Run);
  Steps.push_back(Step::compute(std::move(Parts)));
  S = std::move(Whole);
}

/// For several rows: the vectors run along a transposed copy of the operand,
/// and each weight is decoded once for all their lanes.
void swapSides(Block &Steps, Stage &S, int64_t Run) {
  Index Rows(S.Axes.begin(), S.Axes.end() - 1), Transposed = S.InnerAxes;
  llvm::stable_sort(Rows,
                    [](Expr A, Expr B) { return A.extent() < B.extent(); });
  Transposed.append(Rows);
  Expr Operand = materialize(Steps, S, Transposed, widen(S.Operand));
  Expr Weight = unrounded(S.Factor);
  S.Operand = widen(Weight);
  S.Factor = Operand;
  Rows.insert(Rows.end() - 1, S.Axes.back());
  S.Axes = Rows;
  if (!Weight.is(Op::Load))
    splitDepth(S, Run);
}

/// Whether the matrix unit should get halves that a stage of their own decodes.
/// Otherwise each block of rows decodes them again.
bool paysToExpand(const Stage &S, int64_t Rows, const Target &T) {
  constexpr int64_t MinRows = 256;
  // More halves than this pass through memory, which takes longer than to
  // decode them beside an asynchronous instruction.
  constexpr int64_t MaxCachedWeights = 1 << 23;
  bool Overlaps =
      llvm::any_of(T.MatrixInstructions,
                   [](const MatrixInstruction &I) { return I.isAsync(); });
  int64_t Weights = S.Axes.back().extent() * S.InnerAxes[0].extent();
  return T.hasMatrixUnit() && S.Factor.type() == Scalar::F16 &&
         !S.Factor.is(Op::Load) && Rows >= MinRows &&
         !(Overlaps && Weights > MaxCachedWeights);
}

void adaptProduct(Block &Steps, Stage &S, int64_t Run, const Target &T) {
  int64_t Rows = elementCount(extentsOf(S.Axes)) / S.Axes.back().extent();
  if (Expr Exact = unrounded(S.Factor); (Rows == 1 || T.Instructions) &&
                                        Exact.type() != S.Factor.type() &&
                                        !Exact.is(Op::Load)) {
    S.Operand = widen(S.Operand);
    S.Factor = Exact;
  }
  if (T.Instructions && readFromPanels(Steps, S))
    return;
  if (Rows == 1) {
    if (T.isCPU())
      vectorizeAlongDepth(Steps, S, Run);
  } else if (!T.HasFastLocalMemory) {
    if (S.freeVariables().empty())
      swapSides(Steps, S, Run);
  } else if (paysToExpand(S, Rows, T)) {
    S.Factor = materialize(Steps, S, {S.Axes.back(), S.InnerAxes[0]}, S.Factor);
  }
}

} // namespace

void adaptToStoredWeights(Block &Steps, const Target &T) {
  for (Step &S : std::exchange(Steps, {})) {
    if (int64_t Run = runOfStoredWeights(S.Work);
        Run != 0 && llvm::all_of(S.Work.freeVariables(), isHostComputable))
      adaptProduct(Steps, S.Work, Run, T);
    Steps.push_back(std::move(S));
  }
}

} // namespace nnc
