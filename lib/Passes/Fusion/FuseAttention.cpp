//===- FuseAttention.cpp - Fuses a softmax with two products --------------===//
//
// The match is on stages, after fusion, so it does not matter which operators
// spelled a scale, a mask, a soft cap or a broadcast of the keys: whatever lies
// between the first product and the softmax is part of the logit.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "compiler/Passes/Passes.h"
#include "compiler/Passes/Tiling.h"

#include <set>

namespace nnc {
namespace {

/// With fewer queries the scores are no larger than the keys, and separate
/// stages spread better over a device. A cache is the exception: attention
/// reads only its filled part.
constexpr int64_t MinQueries = 8;
/// A row of queries and one of results must fit the smallest local memory.
constexpr int64_t MaxHeadWidth = 1024;
/// A smaller scale may be what keeps the scores from overflowing.
constexpr float MinMovedScale = 1.0F / MaxHeadWidth;

bool isFloatProduct(const Stage &S) {
  return S.Form == Stage::Contract && S.Result.type() == Scalar::F32 &&
         S.InnerAxes.size() == 1;
}

/// \p E as a value times a constant.
std::pair<Expr, float> splitScale(Expr E) {
  if (!E.is(Op::Mul) || !E.operand(1).is(Op::Const))
    return {E, 1};
  auto [Value, Scale] = splitScale(E.operand(0));
  return {Value, Scale * decodeFloat(Scalar::F32, E.operand(1).word())};
}

/// \p E before its conversion to another float type, if it ends in one.
Expr withoutRounding(Expr E) {
  bool Converts =
      E.is(Op::Cast) && isFloat(E.type()) && isFloat(E.operand(0).type());
  return Converts ? E.operand(0) : E;
}

/// Writes one side of a contraction in terms of the stages that lead to it.
class AttentionMatcher {
public:
  AttentionMatcher(const BufferUses &Uses, size_t Position)
      : Uses(Uses), Position(Position), S(Uses.stage(Position)),
        Key(S.InnerAxes[0]) {}

  std::optional<Stage> match(bool WeightsAreFactor) {
    if (WeightsAreFactor)
      std::swap(S.Operand, S.Factor);
    if (!matchSoftmax() || !matchScores() || !orderAxes() || !isSelfContained())
      return std::nullopt;
    S.Form = Stage::Attend;
    S.InnerExtent = limitAlong(Key, S.Mask, {});
    if (S.Mask != (Key < S.InnerExtent) || S.InnerExtent.range().Min < 1)
      return std::nullopt;
    // A weight of zero does not hide an unspecified value.
    S.Factor = guardSide(S.Factor, std::exchange(S.Mask, boolean(true)));
    for (size_t Part : Absorbed)
      S.addOrigins(Uses.stage(Part));
    foldCausalMask(S);
    return S;
  }

private:
  /// The stage that computes what a load reads, at the point where it does.
  struct Source {
    size_t Position;
    Stage Work;
    Expr Value;
  };

  std::optional<Source> sourceOf(Expr Load) const {
    const Buffer *B = Load.buffer();
    if (!Uses.isValue(B))
      return std::nullopt;
    size_t Writer = Uses.of(B).Writers[0];
    if (Writer >= Position || !Uses.inSameBlock(Writer, Position))
      return std::nullopt;
    Stage Work = Uses.stage(Writer);
    auto IsLink = [&](const Store &Out) { return Out.Target == B; };
    const Store &Link = *llvm::find_if(Work.Stores, IsLink);
    std::optional<Index> Point =
        invertAccess(Work.Axes, Link.offset(), B, offsetOf(Load));
    if (!Point || Link.When != boolean(true) ||
        llvm::count_if(Work.Stores, IsLink) > 1)
      return std::nullopt;
    Work.substitute(Work.Axes, *Point);
    return Source{Writer, Work, Link.Value};
  }

  /// \p E with the maps inlined that stand between it and a reduction.
  Expr inlineMaps(Expr E, unsigned Levels = 4) {
    return rewrite(E, [&](Expr Part) {
      std::optional<Source> From;
      if (Part.is(Op::Load) && Levels > 0)
        From = sourceOf(Part);
      if (!From || From->Work.Form != Stage::Map)
        return Part;
      Expr Value = inlineMaps(From->Value, Levels - 1);
      if (!findSource(Value, Stage::Reduce).first &&
          !findSource(Value, Stage::Contract, Key).first)
        return Part;
      Absorbed.insert(From->Position);
      return Value;
    });
  }

  /// The first load in \p E that a stage of this form computes and, if \p Axis
  /// is given, that moves along it and along a further axis.
  std::pair<Expr, Source> findSource(Expr E, Stage::Kind Form, Expr Axis = {},
                                     std::optional<Combiner> How = {}) const {
    for (Expr Load : collect(E, Op::Load))
      if (std::optional<Source> From = sourceOf(Load))
        if (From->Work.Form == Form && (!How || From->Work.How == How) &&
            (!Axis || (uses(Load, Axis) && collect(Load, Op::Var).size() > 1)))
          return {Load, *From};
    return {};
  }

  /// What the reduction \p From combines, if it runs along the keys.
  Expr termAlongKeys(const Source &From) {
    const Stage &Work = From.Work;
    if (Work.InnerAxes.size() != 1 ||
        Work.InnerAxes[0].extent() != Key.extent() ||
        substitute(Work.Mask, Work.InnerAxes[0], Key) != S.Mask)
      return {};
    Absorbed.insert(From.Position);
    return inlineMaps(substitute(Work.Operand, Work.InnerAxes[0], Key));
  }

  /// Replaces `exp((x - max(x)) * c) / sum(the same)` by `x * c`.
  bool matchSoftmax() {
    // A model in halves rounds its weights, which are now never stored.
    Expr Weight = withoutRounding(inlineMaps(S.Operand));
    auto [SumLoad, Sum] = findSource(Weight, Stage::Reduce, {}, Combiner::Sum);
    Expr Power = SumLoad ? termAlongKeys(Sum) : Expr();
    if (!Power || !Power.is(Op::Exp))
      return false;
    Weight = substitute(Weight, SumLoad, Sum.Value);
    Expr Total = Sum.Work.Result;
    if (Weight != Power / Total && Weight != Power * (1 / Total) &&
        Weight != (1 / Total) * Power)
      return false;

    auto [PeakLoad, Peak] = findSource(Power, Stage::Reduce, {}, Combiner::Max);
    Expr Logit = PeakLoad ? termAlongKeys(Peak) : Expr();
    if (!Logit || Peak.Value != Peak.Work.Result)
      return false;
    auto [Distance, Scale] = splitScale(Power.operand(0));
    if (Distance == PeakLoad - Logit)
      Scale = -Scale;
    else if (Distance != Logit - PeakLoad)
      return false;
    S.Operand = Logit * Scale;
    // A larger scale would take a mask of the lowest float to infinity.
    return Scale > 0 && Scale <= 1 && Logit.type() == Scalar::F32;
  }

  /// Exporters scale the queries and the keys, not the scores. If \p Side of
  /// the stage at \p Product, or a map for it alone, only scales a tensor, the
  /// side becomes that tensor, and the scale is returned.
  float takeScale(Expr &Side, size_t Product) {
    std::optional<Source> From;
    if (Side.is(Op::Load))
      From = sourceOf(Side);
    if (From &&
        (From->Work.Form != Stage::Map || From->Work.Stores.size() > 1 ||
         !ArrayRef<size_t>(Uses.of(Side.buffer()).Readers).equals(Product)))
      return 1;
    auto [Scaled, Scale] =
        splitScale(withoutRounding(From ? From->Value : Side));
    Expr Plain = withoutRounding(Scaled);
    if (!Plain.is(Op::Load) || Plain.type() != Side.type() ||
        !(MinMovedScale <= Scale && Scale < 1))
      return 1;
    if (From)
      Absorbed.insert(From->Position);
    Side = Plain;
    return Scale;
  }

  /// Nests the product from which the logits come.
  bool matchScores() {
    auto [Load, From] = findSource(S.Operand, Stage::Contract, Key);
    const Stage &Product = From.Work;
    if (!Load || !isFloatProduct(Product) || Product.Mask != boolean(true))
      return false;
    Absorbed.insert(From.Position);
    Expr Depth = makeAxis("d", Product.InnerAxes[0].extent());
    S.Score = {Depth, substitute(Product.Operand, Product.InnerAxes[0], Depth),
               substitute(Product.Factor, Product.InnerAxes[0], Depth),
               makeVariable("score", Scalar::F32)};
    if (uses(S.Score.Query, Key))
      std::swap(S.Score.Query, S.Score.Key);
    float Scale = takeScale(S.Score.Query, From.Position) *
                  takeScale(S.Score.Key, From.Position);
    S.Operand = substitute(
        S.Operand, Load,
        substitute(From.Value, Product.Result, S.Score.Result * Scale));
    return !uses(S.Score.Query, Key) && Depth.extent() <= MaxHeadWidth;
  }

  /// Whether \p E reads a state, itself or through a few maps.
  bool readsState(Expr E, unsigned Levels = 3) const {
    return llvm::any_of(collect(E, Op::Load), [&](Expr Load) {
      std::optional<Source> From = Levels > 0 ? sourceOf(Load) : std::nullopt;
      return Load.buffer()->Kind == Storage::State ||
             (From && From->Work.Form == Stage::Map &&
              readsState(From->Value, Levels - 1));
    });
  }

  /// Where head H reads the keys of group `H / N`, the N heads of a group get
  /// an axis of their own, along which they share their reads.
  void separateGroups() {
    for (Expr Group : collect(S.Score.Key, Op::Div)) {
      Expr Heads = Group.operand(0), *Place = llvm::find(S.Axes, Heads);
      int64_t Size = Group.operand(1).asInt().value_or(0);
      if (Place == S.Axes.end() || Size < 2 || Heads.extent() % Size != 0)
        continue;
      Index Parts = makeAxes("h", {Heads.extent() / Size, Size});
      *Place = Parts[1];
      S.Axes.insert(Place, Parts[0]);
      Expr Head = Parts[0] * Size + Parts[1];
      S.substitute(Heads, Head);
      for (Expr *Side : {&S.Score.Query, &S.Score.Key})
        *Side = substitute(*Side, Heads, Head);
      return;
    }
  }

  /// Moves the query and the column to the end.
  bool orderAxes() {
    bool IsCached = readsState(S.Score.Key);
    if (IsCached)
      separateGroups();
    Expr Query, Column;
    for (Expr Axis : S.Axes) {
      bool InKeys = uses(S.Score.Key, Axis), InValues = uses(S.Factor, Axis);
      bool InLogits = uses(S.Score.Query, Axis) || uses(S.Operand, Axis);
      if (InValues && !InKeys && !InLogits)
        Column = Axis;
      if (!InValues && !InKeys && (!Query || Axis.extent() >= Query.extent()))
        Query = Axis;
    }
    if (!Query || !Column || (Query.extent() < MinQueries && !IsCached) ||
        Column.extent() > MaxHeadWidth)
      return false;
    llvm::erase_if(S.Axes, [&](Expr E) { return E == Query || E == Column; });
    S.Axes.append({Query, Column});
    return true;
  }

  /// Whether the absorbed stages can go, and their inputs are still there.
  bool isSelfContained() const {
    SmallVector<Expr> Roots = S.expressions();
    Roots.append({S.Score.Query, S.Score.Key});
    for (Expr Load : collect(Roots, Op::Load)) {
      const Buffer *B = Load.buffer();
      if (S.writes(B))
        return false;
      for (size_t Part : Absorbed)
        if (Uses.stage(Part).writes(B) ||
            (Uses.stage(Part).reads(B) &&
             Uses.isWrittenBetween(B, Part, Position)))
          return false;
    }
    for (size_t Part : Absorbed)
      for (const Store &Out : Uses.stage(Part).Stores)
        if (!Uses.isValue(Out.Target) ||
            llvm::any_of(Uses.of(Out.Target).Readers, [&](size_t Reader) {
              return Reader != Position && !Absorbed.count(Reader);
            }))
          return false;
    return true;
  }

  const BufferUses &Uses;
  size_t Position;
  Stage S;
  Expr Key;
  /// The stages whose work the match has taken over.
  std::set<size_t> Absorbed;
};

} // namespace

void fuseAttention(Program &P) {
  bool Found = false;
  for (Entry &E : P.Entries) {
    BufferUses Uses(E.Body);
    for (size_t Position = 0; Position < Uses.size(); ++Position)
      for (bool WeightsAreFactor : {false, true})
        if (isFloatProduct(Uses.stage(Position)))
          if (std::optional<Stage> Fused =
                  AttentionMatcher(Uses, Position).match(WeightsAreFactor)) {
            Uses.replace(Position, std::move(*Fused));
            Found = true;
          }
  }
  if (!Found)
    return;
  removeDeadStages(P);
  // Attention copies its tiles in any case, so it can read through transposes
  // that a plain product would not.
  for (Entry &E : P.Entries)
    inlineViews(E.Body);
  removeDeadStages(P);
}

} // namespace nnc
