//===- Generate.cpp - Constants, shapes and positions ---------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

Error readConstant(NodeReader &R) {
  Builder &B = R.builder();
  if (R.has("value_int"))
    return R.yield(
        B.constant({Scalar::I64, {}, {}},
                   Data::fromInts(Scalar::I64, R.intAttr("value_int"))));
  if (R.has("value_float"))
    return R.yield(number(B, Scalar::F32, R.floatAttr("value_float")));
  if (R.has("value_ints"))
    return R.yield(intList(B, R.intsAttr("value_ints")));
  if (R.has("value_floats"))
    return R.yield(floatList(B, R.floatsAttr("value_floats")));
  NNC_REQUIRE(R.has("value"), "strings and sparse values are not supported");
  NNC_LET(Stored, R.tensorAttr("value"));
  return R.yield(Stored);
}

Error readConstantOfShape(NodeReader &R) {
  NNC_LET(Dims, knownInts(R.input(0), "the shape"));
  NNC_LET(Fill, R.has("value") ? R.tensorAttr("value")
                               : number(R.builder(), Scalar::F32, 0));
  return R.yield(broadcastTo(reshape(Fill, {}), Dims));
}

Error readShape(NodeReader &R) {
  ArrayRef<int64_t> Dims = R.input(0).shape();
  auto Rank = int64_t(Dims.size());
  auto Bound = [&](int64_t Axis) {
    return std::clamp<int64_t>(Axis < 0 ? Axis + Rank : Axis, 0, Rank);
  };
  int64_t Start = Bound(R.intAttr("start"));
  int64_t End = std::max(Start, Bound(R.intAttr("end", Rank)));
  return R.yield(intList(R.builder(), Dims.slice(Start, End - Start)));
}

Error readSize(NodeReader &R) {
  return R.yield(number(R.builder(), Scalar::I64, double(R.input(0).size())));
}

Error readRange(NodeReader &R) {
  R.ignore({"stash_type"});
  NNC_LET(Start, knownNumber(R.input(0), "the start"));
  NNC_LET(Limit, knownNumber(R.input(1), "the limit"));
  NNC_LET(Step, knownNumber(R.input(2), "the step"));
  double Count = std::ceil((Limit - Start) / Step);
  NNC_REQUIRE(Step != 0 && Count < double(MaxElements),
              "cannot count from {} to {} by {}", Start, Limit, Step);
  Val First = reshape(widened(R.input(0)), {});
  Val Steps = iota(R.builder(), int64_t(std::max(Count, 0.0)));
  return R.yieldNarrowed(
      convert(Steps, First.type()) * reshape(widened(R.input(2)), {}) + First);
}

/// Column minus row, over the last two dimensions of \p X.
Val diagonalNumbers(Val X) {
  return iota(X.builder(), X.dim(-1)) -
         unsqueeze(iota(X.builder(), X.dim(-2)), 1);
}

Error readEyeLike(NodeReader &R) {
  Val X = R.input(0);
  NNC_TRY(requireRank(X, 2, "the input"));
  NNC_LET(Type, R.typeAttr("dtype", X.type()));
  return R.yield(convert(
      compare("equal", diagonalNumbers(X), double(R.intAttr("k"))), Type));
}

Error readTrilu(NodeReader &R) {
  Val X = R.input(0), K = R.input(1);
  NNC_REQUIRE(X.rank() >= 2, "the input must hold matrices, but has shape {}",
              formatList(X.shape()));
  Val Kept = compare(R.flagAttr("upper", true) ? "greater_equal" : "less_equal",
                     diagonalNumbers(X),
                     K ? reshape(K, {}) : number(R.builder(), Scalar::I64, 0));
  return R.yield(where(Kept, X, 0));
}

Error readOneHot(NodeReader &R) {
  Val Indices = convert(R.input(0), Scalar::I64), Values = R.input(2);
  NNC_LET(Depth, knownSize(R.input(1), 0, "the depth"));
  NNC_TRY(requireShape(Values, 2, "the values"));
  NNC_LET(Axis, R.axisAttr(Indices.rank() + 1, -1));
  Val Class = alongAxis(iota(R.builder(), Depth), Axis, Indices.rank() + 1);
  Val IsOn =
      compare("equal", unsqueeze(wrapIndices(Indices, Depth), Axis), Class);
  return R.yield(where(IsOn, slice(Values, 0, 1, 1), slice(Values, 0, 0, 1)));
}

/// The row-major offsets of the elements of \p X that are not zero.
Expected<Shape> nonZeroOffsets(Val X) {
  NNC_REQUIRE(X.builder().evaluate(X),
              "the shape of its result depends on the data");
  NNC_LET(Numbers, knownNumbers(X, "the input"));
  Shape Offsets;
  for (size_t I = 0; I < Numbers.size(); ++I)
    if (Numbers[I] != 0)
      Offsets.push_back(int64_t(I));
  return Offsets;
}

/// Older exporters write a range as NonZero of a constant.
Error readNonZero(NodeReader &R) {
  Val X = R.input(0);
  NNC_REQUIRE(X.rank() > 0, "the input must not be a scalar");
  NNC_LET(Offsets, nonZeroOffsets(X));
  Val Rest = unsqueeze(intList(R.builder(), Offsets), 0);
  Vals Rows(X.rank());
  for (int Axis = X.rank() - 1; Axis >= 0; --Axis) {
    Val Extent = numberLike(Rest, double(std::max<int64_t>(X.dim(Axis), 1)));
    Rows[Axis] = apply("floor_mod", {Rest, Extent});
    Rest = Rest / Extent;
  }
  return R.yield(concatenate(Rows, 0));
}

Error readCompress(NodeReader &R) {
  Val X = R.has("axis") ? R.input(0) : reshape(R.input(0), R.input(0).size());
  NNC_LET(Axis, R.axisAttr(X.rank(), 0));
  NNC_LET(Chosen, nonZeroOffsets(R.input(1)));
  return R.yield(gather(X, intList(R.builder(), Chosen), Axis));
}

} // namespace

ArrayRef<OperatorEntry> generateEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Compress", 2, 2, readCompress, "gather"},
      {"Constant", 0, 0, readConstant, ""},
      {"ConstantOfShape", 1, 1, readConstantOfShape, "broadcast_to"},
      {"EyeLike", 1, 1, readEyeLike, "equal"},
      {"NonZero", 1, 1, readNonZero, ""},
      {"OneHot", 3, 3, readOneHot, "select"},
      {"Range", 3, 3, readRange, "range"},
      {"Shape", 1, 1, readShape, ""},
      {"Size", 1, 1, readSize, ""},
      {"Trilu", 1, 2, readTrilu, "select"},
  };
  return Table;
}

} // namespace nnc::onnx
