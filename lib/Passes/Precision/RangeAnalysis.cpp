//===- RangeAnalysis.cpp - The magnitudes of a program's floats -----------===//

#include "RangeAnalysis.h"

namespace nnc {
namespace {

/// Covers the roundings that the bounds, which are those of real numbers, leave
/// out: of both sides of a product to halves, and of sums.
constexpr double RoundingSlack = 1 + 0x1p-7;

/// A trained network keeps its activations of one size. So beyond TrustedDepth,
/// each layer forgets half of the estimate's exponent.
Magnitude damped(Magnitude M) {
  if (M.Depth >= TrustedDepth && M.Typical > 0 && M.likelyFitsHalf())
    M.scaleEstimates(1 / std::sqrt(M.Typical));
  return M;
}

Magnitude ofWeightedSum(const Magnitude &Operand, const RowNorms &Rows) {
  // Terms of both signs add up as a random walk does; others, in full.
  bool HasOneSign = Operand.Low >= 0 || Operand.High <= 0;
  Magnitude M = damped(Operand);
  double Typical = M.Typical;
  M.scaleEstimates(std::max(Rows.TypicalL2, HasOneSign ? Rows.TypicalSum : 0));
  M.Peak = Typical * std::max(Rows.LargestL2, HasOneSign ? Rows.LargestSum : 0);
  M.High = Rows.LargestL1 == 0 || Operand.bound() == 0
               ? 0
               : Operand.bound() * Rows.LargestL1 * RoundingSlack;
  M.Low = -M.High;
  return M;
}

Magnitude ofDotProduct(const Magnitude &A, const Magnitude &B, int64_t Count) {
  Magnitude Term = productOf(damped(A), damped(B));
  Magnitude M = sumOf(Term, Count);
  M.Low *= M.Low < 0 ? RoundingSlack : 0;
  M.High *= M.High > 0 ? RoundingSlack : 0;
  if (Term.Low < 0 && Term.High > 0)
    M.scaleEstimates(1 / std::sqrt(double(Count)));
  return M;
}

/// A pool pads with its combiner's identity, which is never its result.
Expr withoutPadding(const Stage &S) {
  Expr Term = S.Operand;
  while (Term.is(Op::Guard) &&
         Term.operand(2) == identityOf(S.How, Term.type()))
    Term = Term.operand(1);
  return Term;
}

Magnitude ofQuotient(const Normalized &N, const Magnitude &Element) {
  double Bound = N.Bound * RoundingSlack;
  Magnitude M = Magnitude::within(Element.Low < 0 ? -Bound : 0, Bound,
                                  N.Bound / std::sqrt(double(N.Count)));
  if (Element.Typical > 0)
    M.Peak = std::min(Bound, M.Typical * Element.Peak / Element.Typical);
  return M;
}

} // namespace

RangeAnalysis::RangeAnalysis(Block &Body, WeightSizes &Weights,
                             BufferSet Halves)
    : Quotients(Body), Weights(Weights), Halves(std::move(Halves)) {
  for (const Step &S : Body)
    if (S.Form == Step::Compute)
      noteStores(S.Work, /*Widen=*/false);
    else
      sweepLoop(S);
}

/// An If may hold loops, so it is taken for one.
void RangeAnalysis::sweepLoop(const Step &Loop) {
  constexpr int SweepsBeforeWidening = 2;
  bool Moved = true;
  for (int Sweep = 0; std::exchange(Moved, false); ++Sweep)
    for (const Block *Steps : {&Loop.Body, &Loop.Else})
      forEachStage(*Steps, [&](const Stage &S) {
        Moved |= noteStores(S, Sweep >= SweepsBeforeWidening);
      });
}

bool RangeAnalysis::noteStores(const Stage &S, bool Widen) {
  Magnitudes Known = of(S);
  bool Moved = false;
  for (const Store &Out : S.Stores) {
    Magnitude New = Known.lookup(Out.Value);
    // A running sum or product may reach any size.
    if (S.Form == Stage::Scan && S.reads(Out.Target)) {
      New.Low = -INFINITY, New.High = INFINITY;
      New.scaleEstimates(double(elementCount(extentsOf(S.InnerAxes))));
    }
    auto [It, IsFirst] = Written.try_emplace(Out.Target, New);
    Magnitude &Old = It->second;
    Moved |= IsFirst || New.Low < Old.Low || New.High > Old.High;
    if (!Widen) {
      Old = either(Old, New);
      continue;
    }
    if (New.Low < Old.Low)
      Old.Low = New.Low >= 0 ? 0 : -INFINITY;
    if (New.High > Old.High)
      Old.High = INFINITY;
  }
  return Moved;
}

Magnitude RangeAnalysis::of(const Buffer *B) const {
  if (B->Kind == Storage::Constant)
    return Weights.elementsOf(B);
  if (B->Kind == Storage::Input || B->Kind == Storage::State)
    return {};
  // Only a loop reads what is not yet written, and it is swept again.
  auto It = Written.find(B);
  return It == Written.end() ? Magnitude::ofConstant(0) : It->second;
}

Magnitude RangeAnalysis::ofLoad(Expr Load) const {
  const Buffer *B = Load.buffer();
  Magnitude M = of(B);
  // Which row of a table is read varies with the inputs.
  if (B->Kind == Storage::Constant &&
      !collect(Load.operands(), Op::Load).empty())
    M.Variation = M.Typical;
  if (Halves.contains(B)) {
    M.Low = std::clamp(M.Low, -LargestHalf, LargestHalf);
    M.High = std::clamp(M.High, -LargestHalf, LargestHalf);
  }
  return M;
}

Magnitude RangeAnalysis::ofResult(const Stage &S,
                                  const Magnitudes &Known) const {
  if (!isFloat(S.Result.type()))
    return magnitudeOfInteger(S.Result);
  int64_t Count = elementCount(extentsOf(S.InnerAxes));
  if (S.Form == Stage::Reduce && S.How == Combiner::Sum)
    return sumOf(Known.lookup(S.Operand), Count);
  if (S.Form == Stage::Reduce && S.How != Combiner::Product)
    return Known.lookup(withoutPadding(S));
  if (S.Form == Stage::Contract) {
    Magnitude A = Known.lookup(S.Operand), B = Known.lookup(S.Factor), M;
    if (auto Rows = Weights.rowsOf(S.Factor, S.InnerAxes))
      M = ofWeightedSum(A, *Rows);
    else if (auto Rows = Weights.rowsOf(S.Operand, S.InnerAxes))
      M = ofWeightedSum(B, *Rows);
    else
      M = ofDotProduct(A, B, Count);
    ++M.Depth;
    return M;
  }
  // Attention takes a weighted mean of its values.
  if (S.Form == Stage::Attend) {
    Magnitude M = Known.lookup(S.Factor);
    M.Low = std::min(0.0, M.Low * RoundingSlack);
    M.High = std::max(0.0, M.High * RoundingSlack);
    return M;
  }
  // Any other form is as unknown as an input: unbounded, and of size 1.
  return {};
}

void RangeAnalysis::evaluate(Expr Root, Magnitudes &Known) const {
  walk(Root, [&](Expr E) {
    if (Known.count(E))
      return;
    SmallVector<Magnitude, 3> Operands;
    for (Expr Operand : E.operands())
      Operands.push_back(Known.lookup(Operand));
    Known[E] = !isFloat(E.type()) ? magnitudeOfInteger(E)
               : E.buffer()       ? ofLoad(E)
                                  : magnitudeAfter(E, Operands);
  });
}

void RangeAnalysis::evaluateNormalized(Expr Root, Magnitudes &Known) const {
  evaluate(Root, Known);
  Expr Simpler = Quotients.replace(Root, [&](const Normalized &N) {
    evaluate(N.Element, Known);
    Expr StandIn = makeVariable("normalized", Scalar::F32);
    Known.try_emplace(StandIn, ofQuotient(N, Known.lookup(N.Element)));
    return StandIn;
  });
  evaluate(Simpler, Known);
  Magnitude Better = Known.lookup(Simpler);
  Known[Root] = Better;
}

Magnitudes RangeAnalysis::of(const Stage &S) const {
  Magnitudes Known;
  // The weights' rows come first: measuring them measures their elements too.
  if (S.Form == Stage::Contract)
    Weights.rowsOf(S.Factor, S.InnerAxes);
  if (S.Form == Stage::Attend) {
    for (Expr Side : {S.Score.Query, S.Score.Key})
      evaluateNormalized(Side, Known);
    Magnitude Score =
        ofDotProduct(Known.lookup(S.Score.Query), Known.lookup(S.Score.Key),
                     S.Score.Axis.extent());
    Known.try_emplace(S.Score.Result, Score);
  }
  for (Expr Side : {S.Operand, S.Factor})
    if (Side)
      evaluateNormalized(Side, Known);
  if (S.Result)
    Known.try_emplace(S.Result, ofResult(S, Known));
  for (const Store &Out : S.Stores)
    evaluateNormalized(Out.Value, Known);
  for (Expr Root : S.expressions())
    evaluate(Root, Known);
  return Known;
}

} // namespace nnc
