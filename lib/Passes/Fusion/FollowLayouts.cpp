//===- FollowLayouts.cpp - Keeps tensors in their producers' layout -------===//
//
// `channels-last` cannot see through a reshape, so a group norm between two
// convolutions, or tokens that become an image, still sit between transposes.
// Here a map that reads across the rows of its operand takes its loops, and the
// layout of its result, from that operand. The layout spreads forward until it
// meets the transpose back, which is then a copy.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

/// `Axes[Position] / Unit % Count`, and how far a load moves with each step.
struct AxisPart {
  size_t Position;
  int64_t Unit, Count;
  int64_t Stride = 0;
};
/// Loops, from the outermost.
using LoopOrder = SmallVector<AxisPart, 6>;

/// The load that moves the most data; of equal ones, the last.
Expr leadingLoad(const Stage &S) {
  auto Rank = [](Expr Load) {
    const Buffer *B = Load.buffer();
    return std::pair(B->size(), B->Kind == Storage::Temporary);
  };
  Expr Lead;
  for (Expr Load : S.reduces() ? collect(S.Operand, Op::Load) : S.loads())
    if (Load.buffer()->Kind != Storage::Constant &&
        (!Lead || Rank(Load) >= Rank(Lead)))
      Lead = Load;
  return Lead;
}

/// \p Axes, cut where \p Offset takes a remainder of one.
LoopOrder partsOf(ArrayRef<Expr> Axes, Expr Offset, bool MaySplit) {
  LoopOrder Parts;
  for (size_t I = 0; I < Axes.size(); ++I) {
    Shape Cuts{1};
    for (Expr Rest : collect(Offset, Op::Mod))
      if (MaySplit && Rest.operand(0) == Axes[I])
        Cuts.push_back(Rest.operand(1).asInt().value_or(1));
    llvm::sort(Cuts, std::greater<>());
    int64_t Above = Axes[I].extent();
    for (int64_t Unit : Cuts)
      if (Unit > 0 && Above % Unit == 0 &&
          (Unit < Above || Axes[I].extent() == 1)) {
        Parts.push_back({I, Unit, Above / Unit});
        Above = Unit;
      }
  }
  return Parts;
}

/// One new axis for each of \p Parts, and the \p Rank old ones in their terms.
std::pair<Index, Index> axesOf(const LoopOrder &Parts, size_t Rank,
                               StringRef Prefix) {
  Shape Counts;
  for (const AxisPart &D : Parts)
    Counts.push_back(D.Count);
  Index New = makeAxes(Prefix, Counts), Old(Rank, 0);
  for (auto [D, Axis] : llvm::zip(Parts, New))
    Old[D.Position] = Old[D.Position] + Axis * D.Unit;
  return {New, Old};
}

/// The loops of a map, or the inner ones of a reduction, in the order in which
/// its leading load lies in memory. Empty if the innermost is right already.
LoopOrder memoryOrder(const Stage &S) {
  Expr Lead =
      S.Form == Stage::Map || S.Form == Stage::Reduce ? leadingLoad(S) : Expr();
  ArrayRef<Expr> Axes = S.reduces() ? S.InnerAxes : S.Axes;
  if (!Lead || Axes.empty() || S.points() == 0)
    return {};
  // An open extent must stay the bound of one axis.
  bool MaySplit = S.needed() == boolean(true) && S.Mask == boolean(true);
  LoopOrder Parts = partsOf(Axes, offsetOf(Lead), MaySplit);
  auto [New, Old] = axesOf(Parts, Axes.size(), "d");
  LinearForm Offset(substitute(offsetOf(Lead), Axes, Old));
  // A loop that the load does not follow stays behind the one before it.
  int64_t Stride = INT64_MAX, Innermost = INT64_MAX;
  for (auto [D, Axis] : llvm::zip(Parts, New)) {
    int64_t Least = INT64_MAX;
    for (auto [Atom, Coefficient] : Offset.Terms)
      if (uses(Atom, Axis))
        Least = std::min(Least, std::abs(Coefficient));
    D.Stride = Stride = Least == INT64_MAX ? Stride : Least;
    if (D.Count > 1)
      Innermost = Stride;
  }
  llvm::stable_sort(Parts, [](const AxisPart &A, const AxisPart &B) {
    return A.Stride > B.Stride;
  });
  return Parts.back().Stride < Innermost ? Parts : LoopOrder();
}

Stage reordered(Stage S, const LoopOrder &Parts) {
  Index &Axes = S.reduces() ? S.InnerAxes : S.Axes;
  auto [New, Old] = axesOf(Parts, Axes.size(), S.reduces() ? "r" : "i");
  S.substitute(Index(Axes), Old);
  Axes = New;
  return S;
}

/// Stores \p B with the parts of its axes in the order of \p Parts, where its
/// writers are maps and its readers are no products, which have their own
/// wishes.
void layOut(BufferUses &Uses, const Buffer *B, LoopOrder Parts) {
  BufferUses::Accesses Of = Uses.of(B);
  bool Splits = Parts.size() > B->Dims.size();
  auto IsFlexible = [&](size_t Reader) {
    const Stage &S = Uses.stage(Reader);
    return (S.Form == Stage::Map || S.Form == Stage::Reduce) && !S.writes(B);
  };
  auto Fills = [&](size_t Writer) {
    const Stage &S = Uses.stage(Writer);
    return fillsBox(S) && (!Splits || S.definesWhole(S.Stores[0]));
  };
  if (B->Kind != Storage::Temporary || Of.IsCondition ||
      !llvm::all_of(Of.Readers, IsFlexible) || !llvm::all_of(Of.Writers, Fills))
    return;
  auto Sized = [&](ArrayRef<int64_t> Dims) {
    LoopOrder Own = Parts;
    for (AxisPart &D : Own)
      D.Count = Splits ? D.Count : Dims[D.Position];
    return Own;
  };
  Parts = Sized(B->Dims);
  auto Moved = [&](ArrayRef<Expr> At) {
    Index New;
    for (const AxisPart &D : Parts) {
      Expr Above = At[D.Position] / D.Unit;
      bool IsHighest = D.Unit * D.Count == B->Dims[D.Position];
      New.push_back(IsHighest ? Above : Above % D.Count);
    }
    return New;
  };
  Buffer Description{B->Name, B->Kind, B->Element, {}};
  Description.Values = B->Values;
  for (const AxisPart &D : Parts)
    Description.Dims.push_back(D.Count);

  for (size_t Writer : Of.Writers) {
    const Stage &Old = Uses.stage(Writer);
    Uses.replace(Writer, reordered(Old, Sized(extentsOf(Old.Axes))));
  }
  moveTensor(Uses, B, Buffer::create(std::move(Description)), Moved);
}

/// How many elements the maps of \p Body transpose.
int64_t transposedElements(const Block &Body) {
  int64_t Count = 0;
  forEachStage(Body, [&](const Stage &S) {
    if (S.Form == Stage::Map && !memoryOrder(S).empty())
      Count += S.points();
  });
  return Count;
}

} // namespace

bool followLayouts(Block &Body) {
  int64_t Before = transposedElements(Body);
  if (Before == 0)
    return false;
  Block Trial = Body;
  BufferUses Uses(Trial);
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Stage &S = Uses.stage(Position);
    LoopOrder Parts = memoryOrder(S);
    if (Parts.empty())
      continue;
    if (S.reduces())
      Uses.replace(Position, reordered(S, Parts));
    else if (fillsBox(S))
      layOut(Uses, S.Stores[0].Target, Parts);
  }
  // A transpose that only moves is best where it was: in a product's epilogue.
  if (transposedElements(Trial) >= Before)
    return false;
  Body = std::move(Trial);
  return true;
}

} // namespace nnc
