//===- Indexing.cpp - Gathers and scatters --------------------------------===//
//
// A negative index counts from the end, which the graph's operators leave to
// their operands.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

Error readGather(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Axis, R.axisAttr(X.rank(), 0));
  return R.yield(gather(X, wrapIndices(R.input(1), X.extent(Axis)), Axis));
}

Error readGatherElements(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Axis, R.axisAttr(X.rank(), 0));
  return R.yield(
      gatherElements(X, wrapIndices(R.input(1), X.extent(Axis)), Axis));
}

/// Input 1, whose last dimension holds positions along the axes of input 0 from
/// \p First on.
Expected<Val> indexVectors(NodeReader &R, int64_t First) {
  Val X = R.input(0), Indices = convert(R.input(1), Scalar::I64);
  NNC_REQUIRE(Indices.rank() > First && First + Indices.dim(-1) <= X.rank(),
              "indices of shape {} do not fit data of shape {}",
              Indices.describeShape(), X.describeShape());
  Val Extents =
      X.extents().slice(First, First + Indices.dim(-1)).value(R.builder());
  return where(compare("less", Indices, 0), Indices + Extents, Indices);
}

Error readGatherND(NodeReader &R) {
  int64_t BatchRank = R.sizeAttr("batch_dims", 0, 0);
  NNC_LET(Indices, indexVectors(R, BatchRank));
  // The position in the batch goes before each vector.
  ShapeVal OneNumber = Indices.extents();
  Vals Parts;
  for (int Axis = 0; Axis < BatchRank && !OneNumber.empty(); ++Axis) {
    OneNumber.back() = 1;
    Val Position = iota(R.builder(), R.input(0).extent(Axis));
    Parts.push_back(
        broadcastTo(alongAxis(Position, Axis, Indices.rank()), OneNumber));
  }
  Parts.push_back(Indices);
  return R.yield(apply("gather_nd", {R.input(0), concatenate(Parts, -1)}));
}

/// \p Scatter takes the data, the updates and a combiner of the graph.
Error yieldScattered(NodeReader &R,
                     function_ref<Val(Val, Val, std::string)> Scatter) {
  StringRef Reduction =
      R.choiceAttr("reduction", {"none", "add", "mul", "min", "max", "mean"});
  Val X = R.input(0), Updates = R.input(2);
  if (Reduction != "mean")
    return R.yield(Scatter(X, Updates,
                           Reduction == "none"  ? "replace"
                           : Reduction == "add" ? "sum"
                           : Reduction == "mul" ? "product"
                                                : Reduction.str()));
  NNC_REQUIRE(X.type() != Scalar::Bool, "bool has no mean");
  Scalar Wide = isFloat(X.type()) ? Scalar::F32 : Scalar::I64;
  auto Ones = [&](Val Model) {
    return broadcastTo(number(R.builder(), Wide, 1), Model.extents());
  };
  Val Sums = Scatter(convert(X, Wide), convert(Updates, Wide), "sum");
  Val Counts = Scatter(Ones(X), Ones(Updates), "sum");
  return R.yieldNarrowed(
      apply(isFloat(Wide) ? "div" : "floor_div", {Sums, Counts}));
}

Error readScatterElements(NodeReader &R) {
  NNC_LET(Axis, R.axisAttr(R.input(0).rank(), 0));
  Val Indices = wrapIndices(R.input(1), R.input(0).extent(Axis));
  return yieldScattered(R, [&](Val X, Val Updates, std::string Combiner) {
    return apply("scatter_elements", {X, Indices, Updates},
                 {{"axis", int64_t(Axis)}, {"combiner", std::move(Combiner)}});
  });
}

Error readScatterND(NodeReader &R) {
  NNC_LET(Indices, indexVectors(R, 0));
  return yieldScattered(R, [&](Val X, Val Updates, std::string Combiner) {
    return applyAs(X.type(), "scatter_nd",
                   {Indices, Updates, X.extents().value(R.builder()), X},
                   {{"combiner", std::move(Combiner)}});
  });
}

/// Writes the update into a cache, from a position for each item of the batch.
Error readTensorScatter(NodeReader &R) {
  Val Cache = R.input(0), Update = R.input(1), Starts = R.input(2);
  int Rank = Cache.rank();
  NNC_LET(Axis, R.axisAttr(Rank, -2));
  Val Position = alongAxis(iota(R.builder(), Update.extent(Axis)), Axis, Rank);
  if (Starts)
    Position = Position + alongAxis(Starts, 0, Rank);
  if (R.choiceAttr("mode", {"linear", "circular"}) == "circular")
    Position = apply("floor_mod",
                     {Position, extentLike(Position, Cache.extent(Axis))});
  return R.yield(apply("scatter_elements",
                       {Cache, broadcastTo(Position, Update.extents()), Update},
                       {{"axis", int64_t(Axis)}}));
}

} // namespace

ArrayRef<OperatorEntry> indexingEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Gather", 2, 2, readGather, "gather"},
      {"GatherElements", 2, 2, readGatherElements, "gather_elements"},
      {"GatherND", 2, 2, readGatherND, "gather_nd"},
      {"Scatter", 3, 3, readScatterElements, "scatter_elements"},
      {"ScatterElements", 3, 3, readScatterElements, "scatter_elements"},
      {"ScatterND", 3, 3, readScatterND, "scatter_nd"},
      {"TensorScatter", 2, 3, readTensorScatter, "scatter_elements"},
  };
  return Table;
}

} // namespace nnc::onnx
