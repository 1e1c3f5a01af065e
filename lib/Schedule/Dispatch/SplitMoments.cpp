//===- SplitMoments.cpp - A mean and a variance in one pass ---------------===//
//
// The merge is that of Chan, Golub and LeVeque. For parts of n values, with the
// mean m and the squared deviations q = sum((x - m)^2),
//
//   sum(x) = sum(n * m),   sum((x - c)^2) = sum(q + n * (m - c)^2).
//
// No term is negative, so nothing cancels as it does in E[x^2] - E[x]^2.
//
//===----------------------------------------------------------------------===//

#include "Planner.h"

namespace nnc {
namespace {

bool isFloatSum(const Stage &S) {
  return S.Form == Stage::Reduce && S.How == Combiner::Sum &&
         S.Result.type() == Scalar::F32 && S.Mask == boolean(true) &&
         S.needed() == boolean(true);
}

/// Writes \p S in terms of \p New in place of its axes \p Own. False if they
/// differ in more than axes of one position.
bool renameAxes(Stage &S, Index Stage::*Own, Index New) {
  auto IsUnit = [](Expr Axis) { return Axis.extent() == 1; };
  Index Old = S.*Own;
  llvm::erase_if(Old, IsUnit);
  llvm::erase_if(New, IsUnit);
  if (extentsOf(Old) != extentsOf(New))
    return false;
  S.substitute(Old, New);
  for (Expr &Axis : S.*Own)
    Axis = substitute(Axis, Old, New);
  return true;
}

/// The c of `sum((Value - c)^2)`, or null if \p Squares is no such sum.
Expr centerOf(const Stage &Squares, Expr Value) {
  Expr Term = Squares.Operand;
  if (!Term.is(Op::Mul) || Term.operand(0) != Term.operand(1))
    return {};
  Expr Deviation = Term.operand(0);
  if (!Deviation.is(Op::Sub) || Deviation.operand(0) != Value)
    return {};
  Expr Center = Deviation.operand(1);
  bool Varies = llvm::any_of(Squares.InnerAxes,
                             [&](Expr Axis) { return uses(Center, Axis); });
  return Varies ? Expr() : Center;
}

/// Has \p S store \p Value in a new tensor, and returns a load of that.
Expr storeEach(Stage &S, const char *Name, Expr Value) {
  const Buffer *Target = Buffer::create(
      {Name, Storage::Temporary, Scalar::F32, extentsOf(S.Axes)});
  S.Stores.push_back({Target, S.Axes, Value});
  return load(Target, S.Axes);
}

} // namespace

std::optional<std::array<Stage, 4>> splitMoments(Stage Sum, Stage Squares,
                                                 int64_t Parts) {
  if (!isFloatSum(Sum) || !isFloatSum(Squares) ||
      !renameAxes(Squares, &Stage::Axes, Sum.Axes) ||
      !renameAxes(Squares, &Stage::InnerAxes, Sum.InnerAxes))
    return std::nullopt;
  Expr Value = cast(Scalar::F32, Sum.Operand);
  Expr Center = centerOf(Squares, Value);
  Shape Window = extentsOf(Sum.InnerAxes);
  if (!Center || elementCount(Window) % Parts != 0 ||
      llvm::any_of(collect(Value, Op::Load),
                   [&](Expr Load) { return Sum.writes(Load.buffer()); }))
    return std::nullopt;

  int64_t Length = elementCount(Window) / Parts;
  Expr Part = makeAxis("part", Parts), Within = makeAxis("r", Length);
  Value = substitute(Value, Sum.InnerAxes,
                     delinearize(Part * Length + Within, Window));
  auto SumOverPart = [&](Stage S, Expr Term) {
    S.Axes = Sum.Axes;
    S.Axes.insert(S.Axes.begin(), Part);
    S.InnerAxes = {Within};
    S.Operand = Term;
    S.Result = makeVariable("acc", Scalar::F32);
    S.Stores.clear();
    return S;
  };
  auto Count = float(Length);
  Stage Means = SumOverPart(Sum, Value);
  Expr OwnMean = storeEach(Means, "mean", Means.Result / Count);
  Stage Tuples = SumOverPart(Squares, (Value - OwnMean) * (Value - OwnMean));
  // Only the last stage of a tiled kernel stores to global memory.
  Expr Mean = storeEach(Tuples, "mean", OwnMean);
  Expr Spread = storeEach(Tuples, "squares", Tuples.Result);

  Sum.InnerAxes = Squares.InnerAxes = {Part};
  Sum.Operand = Mean * Count;
  Squares.Operand = Spread + (Mean - Center) * (Mean - Center) * Count;
  return {{Means, Tuples, Sum, Squares}};
}

} // namespace nnc
