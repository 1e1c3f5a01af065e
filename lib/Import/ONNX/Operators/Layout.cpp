//===- Layout.cpp - Reshaping, reordering and repeating -------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

Error readReshape(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Dims, R.extentsOf(1, "shape"));
  bool ZeroCopies = !R.flagAttr("allowzero");
  for (int I = 0; ZeroCopies && I < int(Dims.size()); ++I) {
    NNC_REQUIRE(Dims[I] != 0 || I < X.rank(), "cannot copy extent {} of {}", I,
                X.describeShape());
    if (I < X.rank())
      Dims[I] = Dims[I].ifEquals(0, X.extent(I), Dims[I]);
  }
  return R.yield(reshape(X, Dims));
}

Error readFlatten(NodeReader &R) {
  Val X = R.input(0);
  int64_t Axis = R.intAttr("axis", 1);
  NNC_REQUIRE(-X.rank() <= Axis && Axis <= X.rank(),
              "axis {} is outside rank {}", Axis, X.rank());
  Axis += Axis < 0 ? X.rank() : 0;
  ShapeVal Dims = X.extents();
  return R.yield(
      reshape(X, {Dims.slice(0, Axis).count(), Dims.slice(Axis).count()}));
}

Error readSqueeze(NodeReader &R) {
  NNC_LET(Axes, R.intsOf(1, "axes"));
  return R.yield(
      apply("squeeze", R.input(0), {{"axes", ArrayRef<int64_t>(Axes).vec()}}));
}

Error readUnsqueeze(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Given, R.intsOf(1, "axes"));
  NNC_REQUIRE(Given.size() <= MaxRank, "adds {} axes; the limit on ranks is {}",
              Given.size(), MaxRank);
  NNC_LET(Axes, normalizeAxes(Given, X.rank() + int(Given.size())));
  llvm::sort(Axes);
  ShapeVal Dims = X.extents();
  for (int64_t Axis : Axes)
    Dims.insert(Dims.begin() + Axis, 1);
  return R.yield(reshape(X, Dims));
}

Error readTranspose(NodeReader &R) {
  Shape Reversed = axesBetween(0, R.input(0).rank());
  std::reverse(Reversed.begin(), Reversed.end());
  return R.yield(transpose(R.input(0), R.intsAttr("perm", Reversed)));
}

Error readExpand(NodeReader &R) {
  NNC_LET(Given, R.extentsOf(1, "shape"));
  if (!Given.isOpen())
    NNC_TRY(withContext(verifyShape(Given.bounds()), "the shape"));
  ShapeVal Dims = R.input(0).extents();
  Dims.insert(Dims.begin(), std::max(Given.size(), Dims.size()) - Dims.size(),
              DimVal(1));
  for (auto [Own, Wanted] :
       llvm::zip(llvm::reverse(Dims), llvm::reverse(Given)))
    Own = Own == 1 ? Wanted : Wanted.ifEquals(1, Own, Wanted);
  return R.yield(broadcastTo(R.input(0), Dims));
}

Error readTile(NodeReader &R) {
  NNC_LET(Repeats, R.extentsOf(1, "repeats"));
  return R.yield(apply("tile", {R.input(0), Repeats.value(R.builder())}));
}

/// Null, unless \p Parts are the end and the start of one tensor, which is how
/// PyTorch writes a roll. As a part of that tensor's repetition, it is a view.
Val rolled(ArrayRef<Val> Parts, int Axis) {
  if (Parts.size() != 2)
    return {};
  ArrayRef<Val> End = Parts[0].operandsIf("slice");
  ArrayRef<Val> Start = Parts[1].operandsIf("slice");
  if (End.empty() || Start.empty() || End[0].key() != Start[0].key())
    return {};
  Val X = End[0];
  ShapeVal Dims = X.extents();
  std::optional<int64_t> Shift = Parts[1].extent(Axis).fixed();
  int64_t Bound = 2;
  for (const DimVal &Dim : Dims)
    Bound = elementCount({Bound, Dim.range().Max});
  if (!Shift || !Dims[Axis].fixed() || Bound >= MaxElements)
    return {};
  auto IsCut = [&](Val Part, Val Begin, int64_t First, int64_t Count) {
    Dims[Axis] = Count;
    return Part.extents() == Dims && Begin.stored() &&
           Begin.stored().intAt(Begin.type(), Axis) == First;
  };
  if (!IsCut(Parts[0], End[1], *Shift, X.dim(Axis) - *Shift) ||
      !IsCut(Parts[1], Start[1], 0, *Shift))
    return {};
  Shape Repeats(X.rank(), 1);
  Repeats[Axis] = 2;
  return slice(apply("tile", {X, intList(X.builder(), Repeats)}), Axis, *Shift,
               X.dim(Axis));
}

/// The same where the end is negated, as in a rotary embedding.
Val rolledWithSigns(ArrayRef<Val> Parts, int Axis) {
  ArrayRef<Val> Negated = Parts[0].operandsIf("neg");
  if (Negated.empty() || Parts.size() != 2 || !isFloat(Parts[0].type()))
    return rolled(Parts, Axis);
  Val X = rolled({Negated[0], Parts[1]}, Axis);
  if (!X)
    return {};
  Val IsNegated =
      compare("less", iota(X.builder(), X.dim(Axis)), Parts[0].dim(Axis));
  return X * alongAxis(where(IsNegated, -1, numberLike(X, 1)), Axis, X.rank());
}

Error readConcat(NodeReader &R) {
  NNC_LET(Parts, R.inputsFrom(0));
  NNC_REQUIRE(R.has("axis"), "the attribute axis is missing");
  // PyTorch starts a cache as an empty vector, whatever it is joined with.
  Vals Filled;
  llvm::copy_if(Parts, std::back_inserter(Filled),
                [](Val Part) { return Part.extents() != ShapeVal{0}; });
  ArrayRef<Val> Joined = Filled.empty() ? Parts : Filled;
  NNC_LET(Axis, R.axisAttr(Joined[0].rank(), 0));
  Val Rolled = rolledWithSigns(Joined, Axis);
  return R.yield(Rolled ? Rolled : concatenate(Joined, Axis));
}

/// With the mode DCR a block's position is the slow part of a channel's
/// number, and with CRD the fast part.
Error readDepthToSpace(NodeReader &R) {
  Val X = R.input(0);
  NNC_TRY(requireRank(X, 4, "the input"));
  int64_t Side = R.sizeAttr("blocksize", 1);
  DimVal N = X.extent(0), C = X.extent(1) / (Side * Side), H = X.extent(2),
         W = X.extent(3);
  Val Spread =
      R.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(X, {N, Side, Side, C, H, W}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(X, {N, C, Side, Side, H, W}), {0, 1, 4, 2, 5, 3});
  return R.yield(reshape(Spread, {N, C, H * Side, W * Side}));
}

Error readSpaceToDepth(NodeReader &R) {
  Val X = R.input(0);
  NNC_TRY(requireRank(X, 4, "the input"));
  int64_t Side = R.sizeAttr("blocksize", 1);
  DimVal N = X.extent(0), C = X.extent(1), H = X.extent(2) / Side,
         W = X.extent(3) / Side;
  Val Blocks = reshape(X, {N, C, H, Side, W, Side});
  Val Stacked = R.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
                    ? transpose(Blocks, {0, 3, 5, 1, 2, 4})
                    : transpose(Blocks, {0, 1, 3, 5, 2, 4});
  return R.yield(reshape(Stacked, {N, C * Side * Side, H, W}));
}

Error readReverseSequence(NodeReader &R) {
  return R.yield(apply("reverse_sequence", {R.input(0), R.input(1)},
                       {{"axis", R.intAttr("time_axis", 0)},
                        {"batch_axis", R.intAttr("batch_axis", 1)}}));
}

} // namespace

ArrayRef<OperatorEntry> layoutEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Concat", 1, OperatorEntry::Variadic, readConcat, "concatenate"},
      {"DepthToSpace", 1, 1, readDepthToSpace, "transpose"},
      {"Expand", 2, 2, readExpand, "broadcast_to"},
      {"Flatten", 1, 1, readFlatten, "reshape"},
      {"Reshape", 2, 2, readReshape, "reshape"},
      {"ReverseSequence", 2, 2, readReverseSequence, "reverse_sequence"},
      {"SpaceToDepth", 1, 1, readSpaceToDepth, "transpose"},
      {"Squeeze", 1, 2, readSqueeze, "squeeze"},
      {"Tile", 2, 2, readTile, "tile"},
      {"Transpose", 1, 1, readTranspose, "transpose"},
      {"Unsqueeze", 1, 2, readUnsqueeze, "reshape"},
  };
  return Table;
}

} // namespace nnc::onnx
