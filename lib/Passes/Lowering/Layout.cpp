//===- Layout.cpp - Reshaping, reordering and repeating -------------------===//

#include "compiler/Passes/Lowering/Indexing.h"

namespace nnc {
namespace {

/// \p Extents, with a -1 replaced by what keeps the size of \p Source. An
/// extent of 0 in both shapes cancels.
Index inferExtent(Index Extents, ArrayRef<int64_t> Source) {
  Expr Given = constantOf(Scalar::I64, 1), Total = Given;
  Expr HasZero = boolean(false);
  for (Expr Extent : Extents) {
    Given = Given * max(Extent, 1);
    HasZero = HasZero | eq(Extent, 0);
  }
  for (int64_t Extent : Source)
    Total = Total * max(Extent, HasZero);
  for (Expr &Extent : Extents)
    Extent = select(eq(Extent, -1), Total / Given, Extent);
  return Extents;
}

/// The new shape is the second operand, or else the attribute `shape`.
Error lowerReshape(Lowering &L) {
  Tensor In = L.operand(0), Wanted = L.operand(1);
  if (!Wanted)
    Wanted = L.table(Scalar::I64, L.intsAttr("shape"));
  NNC_LET(Extents, shapeOperand(L, Wanted, "the shape"));
  Expr Open = 0;
  for (Expr Extent : Extents)
    Open = Open + eq(Extent, -1);
  NNC_TRY(ensure(L, Open <= 1, "only one extent may be -1"));
  NNC_LET(Dims, resultShape(L, inferExtent(Extents, In.shape())));
  NNC_REQUIRE(elementCount(Dims) == In.size(), "cannot reshape {} to {}",
              formatList(In.shape()), formatList(Dims));
  return L.yield(L.reshape(In, Dims));
}

/// Which of \p Rank dimensions \p Axes names.
Expected<SmallVector<bool>> markAxes(ArrayRef<int64_t> Axes, int Rank) {
  SmallVector<bool> Marked(Rank, false);
  for (int64_t Given : Axes) {
    NNC_LET(Axis, normalizeAxis(Given, Rank));
    Marked[Axis] = true;
  }
  return Marked;
}

/// Removes the dimensions `axes`, or without them, each of extent 1.
Error lowerSqueeze(Lowering &L) {
  Tensor In = L.operand(0);
  Shape Axes = L.intsAttr("axes"), Dims;
  NNC_LET(Marked, markAxes(Axes, In.rank()));
  for (int I = 0; I < In.rank(); ++I) {
    NNC_REQUIRE(!Marked[I] || In.dim(I) == 1,
                "cannot remove dimension {} of {}", I, formatList(In.shape()));
    if (Axes.empty() ? In.dim(I) != 1 : !Marked[I])
      Dims.push_back(In.dim(I));
  }
  return L.yield(L.reshape(In, Dims));
}

Error lowerExpandDims(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_LET(Axis, axisOperand(L, L.operand(1), In.rank() + 1));
  Shape Dims = In.shape();
  Dims.insert(Dims.begin() + Axis, 1);
  return L.yield(L.reshape(In, Dims));
}

Error lowerTranspose(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_TRY(requireShape(L.operand(1), In.rank(), "the permutation"));
  NNC_LET(Order, L.knownInts(L.operand(1), "the permutation"));
  NNC_LET(Marked, markAxes(Order, In.rank()));
  NNC_REQUIRE(!llvm::is_contained(Marked, false), "{} is not a permutation",
              formatList(Order));
  for (int64_t &Axis : Order)
    Axis += Axis < 0 ? In.rank() : 0;
  return L.yield(L.transpose(In, Order));
}

Error lowerBroadcastTo(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_LET(Extents, shapeOperand(L, L.operand(1), "the shape"));
  NNC_LET(Dims, resultShape(L, Extents));
  NNC_LET(Common, broadcastShapes(In.shape(), Dims));
  NNC_REQUIRE(Common == Dims, "cannot broadcast {} to {}",
              formatList(In.shape()), formatList(Dims));
  return L.yield(
      L.map(Dims, [&](const Index &At) { return In.broadcast(At); }));
}

Error lowerTile(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_LET(Extents, intOperand(L, L.operand(1), In.rank(), "the multiples"));
  for (int I = 0; I < In.rank(); ++I)
    Extents[I] = Extents[I] * In.dim(I);
  NNC_LET(Dims, resultShape(L, Extents));
  return L.yield(L.map(Dims, [&](Index At) {
    for (int I = 0; I < In.rank(); ++I)
      At[I] = At[I] % In.dim(I);
    return In(At);
  }));
}

Error lowerReverse(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_REQUIRE(L.operand(1).size() <= In.rank(), "names {} axes of {}",
              L.operand(1).size(), In.rank());
  NNC_LET(Axes, L.knownInts(L.operand(1), "the axes"));
  NNC_LET(Marked, markAxes(Axes, In.rank()));
  NNC_REQUIRE(size_t(llvm::count(Marked, true)) == Axes.size(),
              "the axes {} repeat", formatList(Axes));
  return L.yield(L.map(In.shape(), [&](Index At) {
    for (int I = 0; I < In.rank(); ++I)
      At[I] = Marked[I] ? In.dim(I) - 1 - At[I] : At[I];
    return In(At);
  }));
}

/// Along `axis`, reverses as many leading elements as the second operand gives
/// for that position along `batch_axis`.
Error lowerReverseSequence(Lowering &L) {
  Tensor In = L.operand(0), Lengths = L.operand(1);
  NNC_LET(Axis, normalizeAxis(L.intAttr("axis"), In.rank()));
  NNC_LET(Batch, normalizeAxis(L.intAttr("batch_axis"), In.rank()));
  NNC_REQUIRE(Axis != Batch, "axis {} holds both batch and sequence", Axis);
  NNC_TRY(requireIntegers(Lengths, "the lengths"));
  NNC_TRY(requireShape(Lengths, In.dim(Batch), "the lengths"));
  int64_t Steps = In.dim(Axis);
  NNC_TRY(ensure(
      L, Lengths.shape(), [&](const Index &At) { return Lengths(At) <= Steps; },
      format("a length is above {}", Steps)));
  return L.yield(L.map(In.shape(), [&](const Index &At) {
    Expr Mirrored = clampIndex(Lengths(At[Batch]), Steps + 1) - 1 - At[Axis];
    Expr Source = select(Mirrored < 0, At[Axis], max(Mirrored, 0));
    return In(replaced(At, Axis, Source));
  }));
}

} // namespace

ArrayRef<Operator> layoutOperators() {
  static constexpr Operator Table[] = {
      {"broadcast_to", 2, 2, 1, lowerBroadcastTo},
      {"expand_dims", 2, 2, 1, lowerExpandDims},
      {"reshape", 1, 2, 1, lowerReshape, Reshapes},
      {"reverse", 2, 2, 1, lowerReverse, Traits::axesInOperand()},
      {"reverse_sequence", 2, 2, 1, lowerReverseSequence},
      {"squeeze", 1, 1, 1, lowerSqueeze, Reshapes},
      {"tile", 2, 2, 1, lowerTile, Traits::rowPerAxis(1)},
      {"transpose", 2, 2, 1, lowerTranspose},
  };
  return Table;
}

} // namespace nnc
