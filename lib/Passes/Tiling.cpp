//===- Tiling.cpp - Cuts stages into tiles and partial sums ---------------===//

#include "compiler/Passes/Tiling.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// The positions along one dimension that a tile needs: `Base + Span`.
struct Window {
  Expr Base;
  Range Span;
};

/// Splits \p Position into what the tile decides, through the variables
/// \p Outer, and what varies within it.
Window windowOf(Expr Position, ArrayRef<Expr> Outer) {
  LinearForm Fixed, Varying(Position);
  llvm::erase_if(Varying.Terms, [&](const LinearForm::Term &T) {
    bool IsFixed = true;
    walk(T.Atom, [&](Expr E) {
      IsFixed &= E.is(Op::Var) ? isSymbol(E) || llvm::is_contained(Outer, E)
                               : !E.buffer();
    });
    if (IsFixed)
      Fixed.Terms.push_back(T);
    return IsFixed;
  });
  return {Fixed.toExpr(), Varying.range()};
}

/// Restricts \p S to \p Extents points from \p Origin on.
void restrictTo(Stage &S, ArrayRef<Expr> Origin, ArrayRef<int64_t> Extents) {
  Index Axes = makeAxes("i", Extents), At;
  for (size_t I = 0; I < Axes.size(); ++I)
    At.push_back(Origin[I] + Axes[I]);
  S.substitute(S.Axes, At);
  S.Axes = Axes;
}

/// Makes \p Producer compute, in local memory, just what \p Consumers read.
void localize(Stage &Producer, llvm::MutableArrayRef<Stage> Consumers,
              ArrayRef<Expr> Grid) {
  Shape Dims = extentsOf(Producer.Axes), Extents = Dims;
  std::vector<std::optional<Window>> Needed(Dims.size());
  for (const Stage &Consumer : Consumers)
    for (Expr Load : Consumer.loads()) {
      if (!Producer.writes(Load.buffer()))
        continue;
      for (size_t I = 0; I < Dims.size(); ++I) {
        Window W = windowOf(Load.operand(I), Grid);
        if (Needed[I] && Needed[I]->Base != W.Base)
          W = {0, {0, Dims[I] - 1}};
        else if (Needed[I])
          W.Span = {std::min(W.Span.Min, Needed[I]->Span.Min),
                    std::max(W.Span.Max, Needed[I]->Span.Max)};
        Needed[I] = W;
      }
    }
  // A window that sticks out slides inside: what it loses there is guarded.
  Index Origin;
  for (size_t I = 0; I < Dims.size(); ++I) {
    // Consumers that see only its padding need nothing, and get one element.
    Window W = Needed[I].value_or(Window{0, {0, 0}});
    Extents[I] = std::min(Dims[I], W.Span.Max - W.Span.Min + 1);
    Origin.push_back(clamp(W.Base + W.Span.Min, 0, Dims[I] - Extents[I]));
  }
  restrictTo(Producer, Origin, Extents);

  for (Store &Out : Producer.Stores) {
    if (Out.raisesFault())
      continue;
    Buffer Description = *Out.Target;
    Description.Name = "tile";
    Description.Kind = Storage::Local;
    Description.Dims = Extents;
    const Buffer *Whole =
        std::exchange(Out.Target, Buffer::create(Description));
    Out.At = Producer.Axes;
    auto Redirect = [&](Expr E) {
      if (E.buffer() != Whole)
        return E;
      Index At;
      for (size_t I = 0; I < Origin.size(); ++I)
        At.push_back(E.operand(I) - Origin[I]);
      return load(Out.Target, At);
    };
    for (Stage &Consumer : Consumers)
      Consumer.transform([&](Expr Root) { return rewrite(Root, Redirect); });
  }
}

bool addressesByResult(const Stage &S) {
  bool Found = false;
  auto Note = [&](Expr Position) { Found |= uses(Position, S.Result); };
  walk(S.storeExpressions(), [&](Expr E) {
    if (E.buffer())
      llvm::for_each(E.operands(), Note);
  });
  for (const Store &Out : S.Stores)
    llvm::for_each(Out.At, Note);
  return Found;
}

/// Whether the mask of the reduction \p S may end \p Axis early, which would
/// leave all but the first of its runs empty, and no read gains from runs.
bool prefersTurns(const Stage &S, Expr Axis) {
  bool IsContiguous = false;
  walk(S.Operand, [&](Expr E) {
    if (E.buffer() && !E.operands().empty())
      IsContiguous |=
          strideAlong(E.is(Op::Read) ? E.operand(0) : E.operands().back(),
                      Axis) == 1;
  });
  return S.Form == Stage::Reduce && uses(S.Mask, Axis) && !IsContiguous;
}

} // namespace

bool canComputeOnDemand(const Stage &S) {
  return llvm::all_of(S.Stores, [&](const Store &Out) {
    return Out.raisesFault() || (S.definesWhole(Out) && !S.reads(Out.Target));
  });
}

TiledStages tileStages(ArrayRef<Stage> Stages, ArrayRef<int64_t> Tile) {
  TiledStages Result{{}, Stages.vec()};
  Stage &Last = Result.Stages.back();
  Index Origin;
  for (size_t I = 0; I < Tile.size(); ++I) {
    int64_t Extent = Last.Axes[I].extent();
    Expr Number = 0;
    if (Tile[I] < Extent)
      Number = Result.Grid.emplace_back(
          makeAxis("g", (Extent + Tile[I] - 1) / Tile[I]));
    Origin.push_back(min(Number * Tile[I], Extent - Tile[I]));
    if (Tile[I] < Extent && Extent % Tile[I] != 0)
      Result.Unstepped[Origin.back()] = Number * Tile[I];
  }
  restrictTo(Last, Origin, Tile);
  llvm::MutableArrayRef<Stage> All = Result.Stages;
  for (size_t I = All.size() - 1; I-- > 0;)
    localize(All[I], All.drop_front(I + 1), Result.Grid);
  return Result;
}

TiledStages tileWithGuards(Stage S, ArrayRef<int64_t> Tile) {
  Shape Padded;
  for (auto [Axis, Extent] : llvm::zip(S.Axes, Tile))
    Padded.push_back(int64_t(llvm::alignTo(Axis.extent(), Extent)));
  Index Axes = makeAxes("i", Padded);
  // Comparing an axis with its own extent would fold away, hence the new ones.
  auto Inside = [&](ArrayRef<Expr> Roots) {
    Expr All = boolean(true);
    for (auto [Old, New] : llvm::zip(S.Axes, Axes))
      if (Roots.empty() || llvm::is_contained(collect(Roots, Op::Var), Old))
        All = All & (New < Old.extent());
    return All;
  };
  for (Expr *Side : {&S.Operand, &S.Factor, &S.Score.Query, &S.Score.Key})
    if (*Side && !(Side == &S.Operand && S.Form == Stage::Attend))
      *Side = guardSide(*Side, Inside(*Side));
  // A query beyond the end repeats the last one's mask.
  if (S.Form == Stage::Attend)
    for (Expr *Part : {&S.Operand, &S.InnerExtent})
      for (auto [Old, New] : llvm::zip(S.Axes, Axes))
        *Part = substitute(*Part, Old, min(New, Old.extent() - 1));
  for (Store &Out : S.Stores)
    Out.When = Out.When == boolean(true)
                   ? Inside({})
                   : guard(Inside({}), Out.When, boolean(false));
  S.substitute(S.Axes, Axes);
  S.Axes = Axes;
  return tileStages(S, Tile);
}

Expr guardSide(Expr Side, Expr Inside, Expr Fill) {
  // Sharing the border's value keeps it one guarded read.
  if (!Fill && Side.is(Op::Guard) && Side.operand(2).is(Op::Const) &&
      !isFloat(Side.type()))
    Fill = Side.operand(2);
  return guard(Inside, Side,
               Fill ? cast(Side.type(), Fill) : constantOf(Side.type(), 0));
}

void guardByMask(Stage &S) {
  if (!S.reduces() || S.Mask == boolean(true))
    return;
  if (S.Form == Stage::Reduce) {
    if (S.Operand.is(Op::Select) && S.Operand.operand(0) == S.Mask &&
        S.Operand.operand(2) == identityOf(S.How, S.Result.type()))
      return;
    Expr Term = cast(S.Result.type(), S.Operand);
    S.Operand = guard(S.Mask, Term, identityOf(S.How, Term.type()));
    return;
  }
  S.Operand = guard(S.Mask, S.Operand, constantOf(S.Operand.type(), 0));
  // Zero times an unspecified float may be NaN.
  if (isFloat(S.Factor.type()))
    S.Factor = guardSide(S.Factor, S.Mask);
}

std::pair<Stage, Stage> splitReduction(const Stage &S, ReductionSplit Split,
                                       Storage Partials) {
  Expr Whole = S.InnerAxes[Split.Axis];
  int64_t Length = (Whole.extent() + Split.Parts - 1) / Split.Parts;
  Expr Part = makeAxis("part", Split.Parts), Within = makeAxis("r", Length);
  Expr Position = Split.Interleaved || prefersTurns(S, Whole)
                      ? Within * Split.Parts + Part
                      : Part * Length + Within;

  Stage First = S;
  First.Stores.clear();
  First.substitute(Whole, Position);
  First.InnerAxes[Split.Axis] = Within;
  First.Axes.insert(Split.Interleaved ? First.Axes.end() : First.Axes.begin(),
                    Part);
  if (Length * Split.Parts != Whole.extent()) {
    assert(S.Form == Stage::Reduce);
    First.Operand = guard(Position < Whole.extent(), First.Operand,
                          identityOf(S.How, S.Result.type()));
  }
  Shape Extents = extentsOf(First.Axes);
  Extents.back() /= Split.Merged;
  Buffer Description{
      "partial", Partials, S.Result.type(), {elementCount(Extents)}};
  // Every partial sum is within the bounds of the whole.
  if (S.How == Combiner::Sum)
    Description.Values = S.Result.range();
  const Buffer *Partial = Buffer::create(Description);
  Expr Offset = linearize(First.Axes, Extents);
  auto OffsetAt = [&](Expr Place) { return substitute(Offset, Part, Place); };
  First.Result = makeVariable("acc", S.Result.type(), Description.Values);
  First.Stores.push_back(
      {Partial, {OffsetAt(Part / Split.Merged)}, First.Result});
  // A partial result that is left out may be anything, which no address may.
  if (!addressesByResult(S))
    First.Stores[0].Needed = S.needed();

  Stage Second = S;
  Second.Form = Stage::Reduce;
  Second.InnerAxes = {makeAxis("part", Split.Parts / Split.Merged)};
  Second.Operand = load(Partial, OffsetAt(Second.InnerAxes[0]));
  Second.Factor = {};
  Second.FactorOffset = 0;
  Second.Mask = boolean(true);
  return {First, Second};
}

} // namespace nnc
