//===- Indexing.cpp - Shapes and indices that are operands ----------------===//

#include "compiler/Passes/Lowering/Indexing.h"

namespace nnc {
namespace {

/// \p T, as a constant if it is known, so that loads from it fold.
Tensor folded(Lowering &L, const Tensor &T) {
  Data Contents = L.evaluate(T);
  return Contents ? L.constant(T.type(), T.shape(), Contents) : T;
}

} // namespace

Expr elementOf(Lowering &L, const Tensor &T, int64_t Offset) {
  return folded(L, T).flat(Offset);
}

Expected<Expr> scalarOperand(Lowering &L, const Tensor &T, StringRef Role) {
  NNC_REQUIRE(T.size() == 1, "{} must have one element, but has shape {}", Role,
              formatList(T.shape()));
  return elementOf(L, T, 0);
}

Expected<Index> intOperand(Lowering &L, const Tensor &T, int64_t Count,
                           StringRef Role) {
  NNC_TRY(requireIntegers(T, Role));
  NNC_REQUIRE(T.size() == Count, "{} must have {} element{}, but has shape {}",
              Role, Count, Count == 1 ? "" : "s", formatList(T.shape()));
  Tensor Source = folded(L, T);
  Index Values;
  for (int64_t I = 0; I < Count; ++I)
    Values.push_back(
        clamp(cast(Scalar::I64, Source.flat(I)), INT32_MIN, INT32_MAX));
  return Values;
}

Expected<Index> shapeOperand(Lowering &L, const Tensor &T, StringRef Role) {
  NNC_TRY(requireRank(T, 1, Role));
  NNC_REQUIRE(T.size() <= int64_t(MaxRank),
              "{} has {} elements; the limit on ranks is {}", Role, T.size(),
              MaxRank);
  return intOperand(L, T, T.size(), Role);
}

Expected<int> axisOperand(Lowering &L, const Tensor &T, int Rank) {
  NNC_LET(Axis, intOperand(L, T, 1, "the axis"));
  std::optional<int64_t> Known = Axis[0].asInt();
  NNC_REQUIRE(Known, "the axis must be known at compile time");
  return normalizeAxis(*Known, Rank);
}

Expected<Shape> resultShape(Lowering &L, ArrayRef<Expr> Extents,
                            size_t Result) {
  const Shape &Stored = L.resultType(Result).Dims;
  Shape Dims;
  Expr Matches = boolean(true);
  for (Expr Extent : Extents) {
    std::optional<int64_t> Known = Extent.asInt();
    NNC_REQUIRE(Known || Stored.size() == Extents.size(),
                "the result's shape depends on run-time values, and the stored "
                "shape {} is not of rank {}",
                formatList(Stored), Extents.size());
    Dims.push_back(Known ? *Known : Stored[Dims.size()]);
    Matches = Matches & eq(Extent, Dims.back());
  }
  NNC_TRY(withContext(verifyShape(Dims), "the result"));
  NNC_TRY(ensure(L, Matches,
                 format("the operands ask for another shape than the stored {}",
                        formatList(Dims))));
  return Dims;
}

Index extentsFrom(ArrayRef<int64_t> Dims) {
  Index Extents;
  for (int64_t Extent : Dims)
    Extents.push_back(constantOf(Scalar::I64, Extent));
  return Extents;
}

Error ensure(Lowering &L, ArrayRef<int64_t> Dims, Lowering::IndexFn Holds,
             StringRef Message) {
  Tensor Always;
  L.capture([&] {
    Always =
        L.reduce(Combiner::Min, {}, Dims,
                 [&](const Index &, const Index &At) { return Holds(At); });
  });
  if (Data Known = L.evaluate(Always))
    NNC_REQUIRE(Known.intAt(Scalar::Bool, 0), "{}", Message);
  else
    L.check(Dims, Holds, format("{}: {}", L.describeNode(), Message));
  return Error::success();
}

Error ensure(Lowering &L, Expr Holds, StringRef Message) {
  if (Holds == boolean(true))
    return Error::success();
  return ensure(
      L, {}, [&](const Index &) { return Holds; }, Message);
}

Error requireIntegers(const Tensor &T, StringRef Role) {
  return requireType(T, {Scalar::I16, Scalar::I32, Scalar::I64}, Role);
}

Error requireIndexResult(Lowering &L) {
  Scalar Type = L.resultType().Element;
  NNC_REQUIRE(Type == Scalar::I32 || Type == Scalar::I64,
              "the result must be i32 or i64, not {}", nameOf(Type));
  return Error::success();
}

Expr clampIndex(Expr X, int64_t Extent) {
  if (rangeOf(Scalar::I32).contains(X.range()))
    X = cast(Scalar::I32, X);
  return cast(Scalar::I32, clamp(X, 0, std::max<int64_t>(Extent - 1, 0)));
}

Index indexVector(const Tensor &Indices, ArrayRef<Expr> At,
                  ArrayRef<int64_t> Dims) {
  Index Position;
  for (int64_t Extent : Dims) {
    Expr Component = int(Position.size());
    Position.push_back(
        clampIndex(Indices(joined<Index>({At, Component})), Extent));
  }
  return Position;
}

Error ensureVectorsInside(Lowering &L, const Tensor &Indices,
                          ArrayRef<int64_t> Dims) {
  NNC_TRY(requireIntegers(Indices, "the indices"));
  auto Inside = [&](const Index &At) {
    Index Position;
    for (int I = 0; I < int(Dims.size()); ++I)
      Position.push_back(Indices(joined<Index>({At, Expr(I)})));
    return inBounds(Position, Dims);
  };
  return ensure(L, ArrayRef<int64_t>(Indices.shape()).drop_back(), Inside,
                format("an index is outside {}", formatList(Dims)));
}

Error ensureElementsInside(Lowering &L, const Tensor &Indices,
                           const Tensor &Table, int Axis) {
  NNC_TRY(requireIntegers(Indices, "the indices"));
  NNC_TRY(requireRank(Indices, Table.rank(), "the indices"));
  for (int I = 0; I < Table.rank(); ++I)
    NNC_REQUIRE(I == Axis || Indices.dim(I) <= Table.dim(I),
                "indices of shape {} do not fit a table of shape {}",
                formatList(Indices.shape()), formatList(Table.shape()));
  return ensure(
      L, Indices.shape(),
      [&](const Index &At) { return inBounds(Indices(At), Table.dim(Axis)); },
      format("an index is outside [0, {})", Table.dim(Axis)));
}

Expected<std::optional<Combiner>> combinerOf(Lowering &L) {
  std::string Name = L.stringAttr("combiner", "replace");
  const std::pair<StringRef, std::optional<Combiner>> Choices[] = {
      {"replace", std::nullopt},
      {"sum", Combiner::Sum},
      {"product", Combiner::Product},
      {"min", Combiner::Min},
      {"max", Combiner::Max}};
  for (const auto &[Spelling, How] : Choices)
    if (Spelling == Name)
      return How;
  return fail("the combiner {} is not supported", quoteName(Name));
}

} // namespace nnc
