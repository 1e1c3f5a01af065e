//===- Fading.cpp - Outputs that shrink with their inputs -----------------===//

#include "Fading.h"

#include <cfloat>
#include <numeric>
#include <set>

namespace nnc {
namespace {

constexpr double LeastNormalHalf = 0x1p-14;
constexpr unsigned MaxFormulaDepth = 64;

/// How a value shrinks with the inputs, which are known by their positions.
struct Fade {
  /// In terms of the inputs' IsSmall; null if the value does not shrink.
  Expr When;
  std::set<size_t> Sources;
  /// How much larger than its sources the value is expected to be.
  double Gain = 1;
  /// The sources that were rounded to halves on the way, with the least gain at
  /// such a rounding.
  std::map<size_t, double> Rounded;

  void noteRounding(size_t Source, double AtGain) {
    double &Least = Rounded.try_emplace(Source, AtGain).first->second;
    Least = std::min(Least, AtGain);
  }
  void round() {
    for (size_t Source : Sources)
      noteRounding(Source, Gain);
  }
};

/// A product is small if either operand is, and all else if both are.
Fade joinFades(Fade A, const Fade &B, bool IsProduct = false) {
  if (!A.When || !B.When)
    return A.When ? A : B;
  if (A.When != B.When)
    A.When = IsProduct ? A.When | B.When : A.When & B.When;
  A.Sources.insert(B.Sources.begin(), B.Sources.end());
  // Layers that mix the same inputs again and again would make the formula as
  // deep as the network. It then only asks whether all of them are small.
  if (A.When.node()->Depth > MaxFormulaDepth) {
    SmallVector<Expr> Variables = collect(A.When, Op::Var);
    A.When = std::accumulate(Variables.begin(), Variables.end(), boolean(true),
                             std::bit_and<>());
  }
  A.Gain = std::max(A.Gain, B.Gain);
  for (auto [Source, Gain] : B.Rounded)
    A.noteRounding(Source, Gain);
  return A;
}

/// A maximum's window is padded with infinities, which are never its result.
bool padsWithInfinity(Expr E) {
  return E.is(Op::Guard) && std::isinf(floatConstant(E.operand(2)).value_or(0));
}

/// Whether \p E divides its first operand, or either factor, by its size.
bool cancelsGrowth(Expr E, const Magnitudes &Known) {
  if (E.is(Op::Div))
    return Known.lookup(E).Degree < Known.lookup(E.operand(0)).Degree;
  return E.is(Op::Mul) && llvm::any_of(E.operands(), [&](Expr Factor) {
           return Known.lookup(Factor).Degree < 0;
         });
}

class FadeTracer {
public:
  FadeTracer(const Entry &E, const RangeAnalysis &Estimates,
             const BufferSet &Halves)
      : Estimates(Estimates), Halves(Halves) {
    for (const Port &In : E.Inputs) {
      Expr IsSmall = makeVariable("small", Scalar::Bool);
      if (In.Memory->Element == Scalar::F32 && In.Memory->size() > 0)
        Stored[In.Memory] = {IsSmall, {Inputs.size()}, 1, {}};
      Inputs.push_back({&In, IsSmall});
    }
  }

  void trace(const Stage &S, bool RoundsSides) {
    Values.clear();
    if (llvm::none_of(S.loads(), [&](Expr Load) {
          return bool(Stored.lookup(Load.buffer()).When);
        }))
      return;
    Known = Estimates.of(S);
    if (S.Result)
      Values.try_emplace(S.Result, settle(S.Result, ofResult(S, RoundsSides)));
    for (const Store &Out : S.Stores) {
      Fade Value = of(Out.Value);
      if (Halves.contains(Out.Target))
        Value.round();
      Stored[Out.Target] = joinFades(Stored.lookup(Out.Target), Value);
    }
    if (llvm::any_of(S.Stores, [](const Store &Out) {
          return !isFloat(Out.Value.type());
        }))
      noteRankings(S);
  }

  std::vector<FadingInput> finish(const Entry &E) {
    for (const Port &Out : E.Outputs)
      if (Estimates.of(Out.Memory).Floor < LeastTypicalHalf)
        noteVisible(Stored.lookup(Out.Memory));
    llvm::erase_if(Inputs, [](const FadingInput &In) { return In.Least == 0; });
    return std::move(Inputs);
  }

private:
  /// Small values that are ranked, as by ARG_MAX, must stay distinct.
  void noteRankings(const Stage &S) {
    walk(S.expressions(), [&](Expr E) {
      if (E.type() != Scalar::Bool || E.operands().size() != 2)
        return;
      Fade A = of(E.operand(0)), B = of(E.operand(1));
      if (A.When && B.When)
        noteVisible(joinFades(A, B));
    });
  }

  void noteVisible(const Fade &Value) {
    if (Value.Rounded.empty())
      return;
    for (size_t Source : Value.Sources) {
      FadingInput &In = Inputs[Source];
      auto It = Value.Rounded.find(Source);
      bool IsRounded = It != Value.Rounded.end();
      double Least = LeastNormalHalf / (IsRounded ? It->second : 1);
      In.Least = std::max({In.Least, float(Least), FLT_MIN});
      if (IsRounded)
        In.Shows = In.Shows | Value.When;
    }
  }

  /// \p Value, unless the estimates of \p E show that something holds it up.
  Fade settle(Expr E, Fade Value) const {
    Magnitude Size = Known.lookup(E);
    if (!isFloat(E.type()) || cancelsGrowth(E, Known) ||
        (Size.Floor >= LeastTypicalHalf && !padsWithInfinity(E)))
      return {};
    // The estimates are for inputs of size 1, which a clamp may cut off.
    if (Size.Degree > 0)
      Value.Gain = std::max(1.0, Size.Variation);
    return Value;
  }

  Fade ofResult(const Stage &S, bool RoundsSides) {
    // Small queries or keys only make attention's weights even.
    Fade Value = S.Form == Stage::Attend ? of(S.Factor)
                 : S.Factor ? joinFades(of(S.Operand), of(S.Factor), true)
                            : of(S.Operand);
    if (RoundsSides)
      Value.round();
    return Value;
  }

  Fade of(Expr Root) {
    walk(Root, [&](Expr E) {
      if (Values.count(E))
        return;
      Fade Value = Stored.lookup(E.buffer());
      bool Multiplies = E.is(Op::Mul) || E.is(Op::Fma) || E.is(Op::MulAdd);
      size_t Count = E.is(Op::Div) ? 1 : E.operands().size();
      for (size_t I = 0; I < Count; ++I)
        Value = joinFades(std::move(Value), Values.lookup(E.operand(I)),
                          Multiplies && I == 1);
      Values[E] = settle(E, std::move(Value));
    });
    return Values.lookup(Root);
  }

  const RangeAnalysis &Estimates;
  const BufferSet &Halves;
  std::vector<FadingInput> Inputs;
  llvm::DenseMap<const Buffer *, Fade> Stored;
  /// For the stage at hand.
  Magnitudes Known;
  llvm::DenseMap<Expr, Fade> Values;
};

} // namespace

std::vector<FadingInput>
findFadingInputs(const Entry &E, const RangeAnalysis &Estimates,
                 const BufferSet &Halves,
                 const llvm::DenseSet<const Stage *> &HalfProducts) {
  FadeTracer Tracer(E, Estimates, Halves);
  auto Trace = [&](const Stage &S) {
    Tracer.trace(S, HalfProducts.contains(&S));
  };
  for (const Step &S : E.Body) {
    if (S.Form == Step::Compute)
      Trace(S.Work);
    // A loop reads what its later stages wrote, so it is swept twice.
    for (const Block *Steps : {&S.Body, &S.Else, &S.Body, &S.Else})
      forEachStage(*Steps, Trace);
  }
  return Tracer.finish(E);
}

} // namespace nnc
