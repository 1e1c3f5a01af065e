//===- Chunks.cpp - Scheduling stages of open extents ---------------------===//

#include "compiler/Schedule/Chunks.h"

#include "compiler/Schedule/FlatStage.h"

#include <cmath>

namespace nnc {
namespace {

/// An entry with less arithmetic than this at its bounds is bound by latency
/// there too, so the schedules for its bounds serve all its runs.
constexpr double MinOperationsToChunk = 1 << 26;
/// So they do if its usual size is at least this share of the largest.
constexpr double MaxShareToChunk = 0.2;
/// A wide range has a middle tier, for runs this many times the usual one.
constexpr int64_t TierRatio = 5;

/// A guess at the most common run: one item, and a quarter of any other bound.
Substitution usualSizes(const Entry &E) {
  constexpr int64_t MaxBatch = 256;
  Substitution Usual;
  for (const Port &Input : E.Inputs)
    for (size_t Axis = 0; Axis < Input.Extents.size(); ++Axis) {
      Expr Symbol = Input.Extents[Axis];
      Range Values = Symbol.range();
      bool IsBatch =
          Axis == 0 && Input.Extents.size() > 1 && Values.Max <= MaxBatch;
      if (isSymbol(Symbol))
        Usual.try_emplace(Symbol, std::max({Values.Min, int64_t(1),
                                            IsBatch ? 1 : Values.Max / 4}));
    }
  return Usual;
}

/// \p Sizes for a run that is about \p Factor times as large: the first
/// symbols, which are those of batches, grow first.
Substitution scaledUp(const Entry &E, Substitution Sizes, int64_t Factor) {
  for (Expr Symbol : E.Symbols) {
    int64_t Old = Sizes[Symbol].word();
    int64_t New = std::min(Old * Factor, Symbol.range().Max);
    Sizes[Symbol] = New;
    Factor = std::max<int64_t>(Old * Factor / New, 1);
  }
  return Sizes;
}

/// The first symbol that can be, at half of its bound, and the others at
/// theirs.
Substitution halfOfLargest(const Entry &E) {
  Substitution Sizes;
  bool IsHalved = false;
  for (Expr Symbol : E.Symbols) {
    Range Values = Symbol.range();
    int64_t Half = ceilDiv(Values.Max, 2);
    bool Halves = !IsHalved && Half >= Values.Min && Half < Values.Max;
    Sizes[Symbol] = Halves ? Half : Values.Max;
    IsHalved |= Halves;
  }
  return Sizes;
}

/// The needed extents of \p S, with the bound for any that the host does not
/// know.
OpenShape hostExtents(const Stage &S) {
  OpenShape Extents = S.neededExtents();
  for (auto [Extent, Axis] : llvm::zip(Extents, S.Axes))
    if (!isHostComputable(Extent))
      Extent = Axis.extent();
  return Extents;
}

/// Whether running a point of \p S twice, even at once, does no harm.
bool mayRepeatPoints(const Stage &S) {
  return S.Form != Stage::Scan && !readsItsOutput(S);
}

/// Where the work-group \p Number of a spread kernel has needed points, in
/// terms of its work-item \p Id.
Expr neededByItem(const Kernel &K, Expr Number, Expr Id, Index &Varying) {
  const Stage &S = K.Body[0].Work;
  Shape Tile = tileOf(S, K.Schedules[0]);
  Index At =
      delinearize(Number * K.GroupSize + Id, tileCounts(S, K.Schedules[0]));
  for (size_t I = 0; I < At.size(); ++I)
    At[I] = tileStart(At[I], Tile[I], S.Axes[I].extent()) +
            Varying.emplace_back(makeAxis("j", Tile[I]));
  Varying.push_back(Id);
  return substitute(S.needed(), S.Axes, At);
}

} // namespace

double neededShare(const Stage &S, const Substitution &Symbols) {
  OpenShape Extents = S.neededExtents();
  Index Axes = S.Axes;
  for (Expr Axis : S.InnerAxes) {
    Axes.push_back(Axis);
    Extents.push_back(S.InnerExtent ? S.InnerExtent
                                    : limitAlong(Axis, S.Mask, S.InnerAxes));
  }
  double Share = 1;
  for (auto [Extent, Axis] : llvm::zip(Extents, Axes))
    Share *=
        double(substitute(Extent, Symbols).range().Max) / double(Axis.extent());
  return Share;
}

std::vector<SizeTier> sizeTiersOf(const Entry &E, bool IsWide) {
  if (E.Symbols.empty())
    return {SizeTier{Substitution()}};
  SizeTier Usual{usualSizes(E)};
  double Most = 0, AsUsual = 0;
  const Stage *Heaviest = nullptr;
  forEachStage(E.Body, [&](const Stage &S) {
    Most += double(S.operations());
    AsUsual += double(S.operations()) * neededShare(S, Usual.Nominal);
    if (hostExtents(S).isOpen() &&
        (!Heaviest || S.operations() > Heaviest->operations()))
      Heaviest = &S;
  });
  if (!Heaviest || Most < MinOperationsToChunk ||
      AsUsual > Most * MaxShareToChunk)
    return {SizeTier{Substitution()}};
  if (!IsWide)
    return {Usual};
  Expr Points = hostExtents(*Heaviest).count();
  auto PointsAt = [&](const SizeTier &Tier) {
    return double(substitute(Points, Tier.Nominal).range().Max);
  };
  std::vector<SizeTier> Tiers{Usual};
  if (double(Points.range().Max) >= PointsAt(Usual) * TierRatio * TierRatio)
    Tiers.push_back({scaledUp(E, Usual.Nominal, TierRatio)});
  // A run above a tier's size only takes more turns, while one below it leaves
  // compute units idle. So the last tier is not for the bounds themselves.
  Tiers.push_back({halfOfLargest(E)});
  // Each tier serves the runs that are nearer to its own size, as a ratio.
  for (size_t I = 0; I + 1 < Tiers.size(); ++I) {
    double Middle = std::sqrt(PointsAt(Tiers[I]) * PointsAt(Tiers[I + 1]));
    Tiers[I].IsExceeded = Points > int64_t(Middle);
  }
  llvm::erase_if(Tiers, [](const SizeTier &Tier) {
    return Tier.IsExceeded && Tier.IsExceeded.is(Op::Const);
  });
  return Tiers;
}

Chunk cutIntoChunks(Stage S, const Substitution &Nominal) {
  if (Nominal.empty() || S.needed() == boolean(true) || !mayRepeatPoints(S))
    return {std::move(S)};
  OpenShape Extents = hostExtents(S);
  Index Numbers, Axes = S.Axes, At = S.Axes;
  for (size_t I = 0; I < Axes.size(); ++I) {
    int64_t Bound = Axes[I].extent();
    int64_t Size = std::max<int64_t>(substitute(Extents[I], Nominal).word(), 1);
    if (Size == Bound)
      continue;
    Numbers.push_back(makeAxis("chunk", ceilDiv(Bound, Size)));
    Axes[I] = makeAxis(Axes[I].name(), Size);
    At[I] = tileStart(Numbers.back(), Size, Bound) + Axes[I];
  }
  S.substitute(S.Axes, At);
  S.Axes = Axes;
  return {std::move(S), Numbers};
}

Stage packRows(Stage S) {
  if (!isMatrixProduct(S) || S.needed() == boolean(true) || !mayRepeatPoints(S))
    return S;
  Index Rows, Others;
  OpenShape Extents;
  for (auto [Axis, Extent] : llvm::zip(S.Axes, hostExtents(S)))
    if (uses(S.Factor, Axis)) {
      Others.push_back(Axis);
    } else {
      Rows.push_back(Axis);
      Extents.push_back(Extent);
    }
  // Only an open axis within another leaves gaps.
  const Expr *Outermost = llvm::find_if(Extents, [](Expr E) { return E != 1; });
  if (Outermost == Extents.end() ||
      !Extents.from(int(Outermost - Extents.begin()) + 1).isOpen())
    return S;
  Expr Row = makeAxis("row", elementCount(Extents.bounds()));
  for (Store &Out : S.Stores)
    Out.Needed = (Row < Extents.count()) & mayHold(Out.Needed, Rows);
  S.substitute(Rows, Extents.positionAt(Row));
  Others.insert(Others.end() - 1, Row);
  S.Axes = Others;
  return S;
}

void packTerms(Stage &S) {
  if (S.Form != Stage::Reduce || S.InnerAxes.size() < 2)
    return;
  OpenShape Extents;
  for (Expr Axis : S.InnerAxes)
    Extents.push_back(limitAlong(Axis, S.Mask, S.InnerAxes));
  if (!Extents.from(1).isOpen() || !llvm::all_of(Extents, isHostComputable))
    return;
  Expr Term = makeAxis("r", elementCount(Extents.bounds()));
  Expr Count = Extents.count();
  bool IsWhole = S.Mask == Extents.contains(S.InnerAxes);
  // Terms beyond the last read it again, so that no read waits behind a branch.
  S.substitute(S.InnerAxes, Extents.positionAt(min(Term, max(Count - 1, 0))));
  S.InnerAxes = {Term};
  S.Mask = IsWhole ? Term < Count : (Term < Count) & S.Mask;
  Scalar Type = S.Result.type();
  if (IsWhole)
    S.Operand = select(S.Mask, cast(Type, S.Operand), identityOf(S.How, Type));
}

void fitGridToExtents(Kernel &K, ArrayRef<Expr> Numbers) {
  const Step &Last = K.Body.back();
  bool HasGrid = K.IsSpread || !K.Grid.empty() || !Numbers.empty();
  if (!HasGrid || (Numbers.empty() && Last.Work.needed() == boolean(true)))
    return;
  Index Varying;
  Expr Needed;
  if (K.IsSpread) {
    K.Grid = {makeAxis("g", K.Groups)};
    Needed = neededByItem(K, K.Grid[0], makeAxis("id", K.GroupSize), Varying);
  } else {
    Varying = Last.Work.Axes;
    // A last tile that steps back is needed only for the points that are new.
    Needed = substitute(Last.Work.needed(), K.Unstepped);
    if (std::exchange(K.Schedules[0].LoopsOverBlocks, false))
      K.Groups = elementCount(extentsOf(K.Grid));
  }
  K.Grid.insert(K.Grid.begin(), Numbers.begin(), Numbers.end());
  K.IsNeeded = mayHold(Needed, Varying);
  // What the kernel itself computes cannot tell whether it is to start.
  for (Expr Read : collect(K.IsNeeded, Op::Read))
    forEachStage(K.Body, [&](const Stage &S) {
      if (S.writes(Read.buffer()))
        K.IsNeeded = boolean(true);
    });
  for (Expr Axis : K.Grid) {
    Expr Count = limitAlong(Axis, K.IsNeeded, K.Grid);
    K.Counts.push_back(isHostComputable(Count) ? Count : Axis.extent());
  }
}

} // namespace nnc
