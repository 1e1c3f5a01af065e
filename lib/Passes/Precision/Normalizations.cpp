//===- Normalizations.cpp - Finds values divided by their row's size ------===//

#include "Normalizations.h"

#include "Magnitude.h"

namespace nnc {
namespace {

/// Bounds the work on expressions that are no normalization.
constexpr int MaxPatternDepth = 8;

bool isSquare(Expr E) { return E.is(Op::Mul) && E.operand(0) == E.operand(1); }

/// Whether \p E is \p Pattern at some position along \p Axes.
bool isInstanceOf(Expr E, Expr Pattern, ArrayRef<Expr> Axes, Substitution &At,
                  int Depth = 0) {
  if (llvm::is_contained(Axes, Pattern))
    return At.try_emplace(Pattern, E).first->second == E &&
           Pattern.range().contains(E.range());
  if (Pattern.operands().empty())
    return E == Pattern;
  if (Depth > MaxPatternDepth || E.op() != Pattern.op() ||
      E.type() != Pattern.type() || E.buffer() != Pattern.buffer())
    return false;
  return llvm::all_of(llvm::zip(E.operands(), Pattern.operands()), [&](auto P) {
    return isInstanceOf(std::get<0>(P), std::get<1>(P), Axes, At, Depth + 1);
  });
}

/// Fusion may store a value's square beside it. A load of that square becomes
/// the square of a load.
Expr throughStoredSquare(Expr Term, const BufferUses &Uses) {
  if (!Term.is(Op::Load) || !Uses.isValue(Term.buffer()))
    return Term;
  const Stage &Writer = Uses.stage(Uses.of(Term.buffer()).Writers[0]);
  for (const Store &Square : Writer.Stores)
    for (const Store &Root : Writer.Stores)
      if (Square.Target == Term.buffer() && isSquare(Square.Value) &&
          Square.Value.operand(0) == Root.Value && Uses.isValue(Root.Target) &&
          Writer.definesWhole(Square) && Writer.definesWhole(Root))
        return square(load(Root.Target, Term.operands()));
  return Term;
}

/// A factor of a product, or a term of a sum, which may be inverted or negated.
struct Part {
  Expr Value;
  bool IsInverse;
};

void flatten(Expr E, Op Direct, Op Inverse, llvm::SmallVectorImpl<Part> &Parts,
             bool IsInverse = false, int Depth = 0) {
  if (Depth == MaxPatternDepth / 2 || !(E.is(Direct) || E.is(Inverse)))
    return Parts.push_back({E, IsInverse});
  flatten(E.operand(0), Direct, Inverse, Parts, IsInverse, Depth + 1);
  flatten(E.operand(1), Direct, Inverse, Parts, IsInverse != E.is(Inverse),
          Depth + 1);
}

/// `(x - mean) * f` for `x * f` and `mean * f`, or null.
Expr factoredDifference(Expr Minuend, Expr Subtrahend) {
  if (Minuend.is(Op::Mul) && Subtrahend.is(Op::Mul))
    for (int I : {0, 1})
      for (int J : {0, 1})
        if (Minuend.operand(I) == Subtrahend.operand(J))
          return (Minuend.operand(1 - I) - Subtrahend.operand(1 - J)) *
                 Minuend.operand(I);
  return {};
}

/// Keras writes a layer norm as `x * f + (offset - mean * f)`. Null unless
/// \p InProduct finds a quotient once such terms are joined.
Expr replaceInSum(Expr Sum, function_ref<Expr(Expr)> InProduct) {
  SmallVector<Part> Terms;
  flatten(Sum, Op::Add, Op::Sub, Terms);
  for (const Part &Added : Terms)
    for (const Part &Taken : Terms) {
      if (Added.IsInverse || !Taken.IsInverse)
        continue;
      Expr Joined = factoredDifference(Added.Value, Taken.Value);
      Expr Result = Joined ? InProduct(Joined) : Expr();
      if (!Result)
        continue;
      for (const Part &Other : Terms)
        if (&Other != &Added && &Other != &Taken)
          Result =
              Other.IsInverse ? Result - Other.Value : Result + Other.Value;
      return Result;
    }
  return {};
}

} // namespace

Normalizations::Statistic
Normalizations::Statistic::raisedTo(double Exponent) const {
  return {Term, InnerAxes, std::pow(Scale, Exponent), Power * Exponent};
}

Normalizations::Normalizations(Block &Body) {
  BufferUses Uses(Body);
  for (size_t Position = 0; Position < Uses.size(); ++Position)
    note(Uses, Position);
}

void Normalizations::note(const BufferUses &Uses, size_t Position) {
  const Stage &S = Uses.stage(Position);
  if (S.Form == Stage::Reduce && S.How == Combiner::Sum) {
    Expr Term = throughStoredSquare(S.Operand, Uses);
    bool IsFinal = llvm::all_of(collect(Term, Op::Load), [&](Expr Load) {
      ArrayRef<size_t> Writers = Uses.of(Load.buffer()).Writers;
      return Writers.empty() || Writers.back() < Position;
    });
    if (IsFinal && (isSquare(Term) || Term.is(Op::Exp)))
      Sums[S.Result] = {Term, S.InnerAxes};
  }
  for (const Store &Out : S.Stores)
    if (Uses.isValue(Out.Target) && S.definesWhole(Out))
      if (std::optional<Statistic> Found = statisticOf(Out.Value))
        Stored[Out.Target] = {*Found, S.Axes};
}

std::optional<Normalizations::Statistic>
Normalizations::statisticOf(Expr E, int Depth) const {
  if (auto It = Sums.find(E); It != Sums.end())
    return It->second;
  if (auto It = Stored.find(E.buffer()); It != Stored.end()) {
    Statistic S = It->second.Value;
    S.Term = substitute(S.Term, It->second.Axes, E.operands());
    return S;
  }
  if (E.type() != Scalar::F32 || E.operands().empty() || E.buffer() ||
      Depth > MaxPatternDepth)
    return std::nullopt;

  // What is left is a function of a statistic and, at most, a constant.
  bool ConstantIsFirst = E.operand(0).is(Op::Const);
  double Constant =
      floatConstant(ConstantIsFirst ? E.operand(0) : E.operands().back())
          .value_or(NAN);
  std::optional<Statistic> S = statisticOf(
      ConstantIsFirst ? E.operands().back() : E.operand(0), Depth + 1);
  if (!S)
    return std::nullopt;
  if (E.is(Op::Sqrt))
    return S->raisedTo(0.5);
  if (E.is(Op::Pow) && !ConstantIsFirst && std::isnormal(Constant))
    return S->raisedTo(Constant);
  if ((E.is(Op::Add) || E.is(Op::Max)) && Constant >= 0 && S->Power > 0)
    return S;
  if (!(E.is(Op::Mul) || E.is(Op::Div)) || !(Constant > 0))
    return std::nullopt;
  if (E.is(Op::Div) && ConstantIsFirst)
    S = S->raisedTo(-1);
  S->Scale *= E.is(Op::Div) && !ConstantIsFirst ? 1 / Constant : Constant;
  return S;
}

Expr Normalizations::replaceInProduct(
    Expr Product, function_ref<Expr(const Normalized &)> StandIn) const {
  SmallVector<Part> Factors;
  flatten(Product, Op::Mul, Op::Div, Factors);
  for (const Part &Norm : Factors) {
    std::optional<Statistic> S = statisticOf(Norm.Value);
    if (S && Norm.IsInverse)
      S = S->raisedTo(-1);
    if (!S || S->Power != (isSquare(S->Term) ? -0.5 : -1))
      continue;
    Expr Pattern = isSquare(S->Term) ? S->Term.operand(0) : S->Term;
    const Part *Element = llvm::find_if(Factors, [&](const Part &F) {
      Substitution At;
      return !F.IsInverse && isInstanceOf(F.Value, Pattern, S->InnerAxes, At);
    });
    if (Element == Factors.end())
      continue;
    Expr Result = StandIn(
        {Element->Value, elementCount(extentsOf(S->InnerAxes)), S->Scale});
    for (const Part &Other : Factors)
      if (&Other != &Norm && &Other != Element)
        Result = Other.IsInverse ? Result / Other.Value : Result * Other.Value;
    return Result;
  }
  return {};
}

Expr Normalizations::replace(
    Expr Value, function_ref<Expr(const Normalized &)> StandIn) const {
  auto InProduct = [&](Expr E) { return replaceInProduct(E, StandIn); };
  return rewrite(Value, [&](Expr E) {
    Expr New;
    if (E.type() == Scalar::F32 && (E.is(Op::Mul) || E.is(Op::Div)))
      New = InProduct(E);
    if (E.type() == Scalar::F32 && (E.is(Op::Add) || E.is(Op::Sub)))
      New = replaceInSum(E, InProduct);
    return New ? New : E;
  });
}

} // namespace nnc
