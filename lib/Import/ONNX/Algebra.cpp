//===- Algebra.cpp - Graph operators as functions of values ---------------===//

#include "Algebra.h"

#include "Decoder.h"

#include <numeric>

namespace nnc::onnx {
namespace {

/// Makes \p Axis count from the start. If \p X lacks it, that is a problem.
bool resolveAxis(Val X, int &Axis) {
  Expected<int> Found = normalizeAxis(Axis, X.rank());
  if (Found)
    Axis = *Found;
  else
    X.builder().reject(Found.takeError());
  return !X.builder().hasProblem();
}

double numberAt(const Data &Contents, Scalar Type, int64_t I) {
  return isFloat(Type) ? double(Contents.floatAt(Type, I))
                       : double(Contents.intAt(Type, I));
}

Expected<Data> knownContents(Val X, StringRef Role) {
  NNC_REQUIRE(X, "{} must be given", Role);
  Data Contents = X.builder().evaluate(X);
  NNC_REQUIRE(Contents, "{} must be known at compile time", Role);
  NNC_TRY(X.builder().Memory.spend(X.size() * sizeof(int64_t)));
  return Contents;
}

} // namespace

Val intList(Builder &B, ArrayRef<int64_t> Numbers) {
  return B.constant({Scalar::I64, {int64_t(Numbers.size())}, {}},
                    Data::from(Numbers.vec()));
}

Val floatList(Builder &B, ArrayRef<float> Numbers) {
  return B.constant({Scalar::F32, {int64_t(Numbers.size())}, {}},
                    Data::from(Numbers.vec()));
}

Val number(Builder &B, Scalar Type, double Number) {
  if (isFloat(Type))
    return B.constant({Type, {}, {}}, Data::fromFloats(Type, float(Number)));
  if (Number != std::trunc(Number) || std::abs(Number) >= 0x1p63)
    return B.reject(fail("is not defined on {}", nameOf(Type)));
  return B.constant({Type, {}, {}}, Data::fromInts(Type, int64_t(Number)));
}

Val iota(Builder &B, const DimVal &Count) {
  return apply("range", {number(B, Scalar::I64, 0), Count.value(B),
                         number(B, Scalar::I64, 1)});
}

Val extentLike(Val X, const DimVal &Number) {
  return Number.isOpen() ? convert(Number.value(X.builder()), X.type())
                         : numberLike(X, double(*Number.fixed()));
}

Expected<Shape> knownInts(Val X, StringRef Role) {
  NNC_LET(Contents, knownContents(X, Role));
  NNC_REQUIRE(!isFloat(X.type()), "{} must be of integers, not {}", Role,
              nameOf(X.type()));
  Shape Numbers;
  for (int64_t I = 0; I < X.size(); ++I)
    Numbers.push_back(Contents.intAt(X.type(), I));
  return Numbers;
}

Expected<std::vector<double>> knownNumbers(Val X, StringRef Role) {
  NNC_LET(Contents, knownContents(X, Role));
  std::vector<double> Numbers;
  for (int64_t I = 0; I < X.size(); ++I)
    Numbers.push_back(numberAt(Contents, X.type(), I));
  return Numbers;
}

Expected<double> knownNumber(Val X, StringRef Role) {
  NNC_LET(Numbers, knownNumbers(X, Role));
  NNC_REQUIRE(Numbers.size() == 1, "{} must have one element, not {}", Role,
              Numbers.size());
  return Numbers[0];
}

Expected<int64_t> knownSize(Val X, int64_t Least, StringRef Role) {
  NNC_LET(Size, knownNumber(X, Role));
  NNC_REQUIRE(double(Least) <= Size && Size <= double(MaxElements),
              "{} must be from {} to {}, not {}", Role, Least, MaxElements,
              Size);
  return int64_t(Size);
}

std::optional<double> uniformValue(Val X) {
  Data Contents = X.builder().evaluate(X);
  // A comparison of open extents may hold in every run.
  if (!Contents && X.type() == Scalar::Bool && !X.isOpen() && X.size() == 1)
    return X.builder().formulaOf(X, 0).asInt();
  if (!Contents || X.size() == 0)
    return std::nullopt;
  double First = numberAt(Contents, X.type(), 0);
  for (int64_t I = 1; I < X.size(); ++I)
    if (numberAt(Contents, X.type(), I) != First)
      return std::nullopt;
  return First;
}

Error requireRank(Val X, int Rank, StringRef Role) {
  NNC_REQUIRE(X.rank() == Rank, "{} must have rank {}, but has shape {}", Role,
              Rank, X.describeShape());
  return Error::success();
}

Error requireShape(Val X, const ShapeVal &Dims, StringRef Role) {
  ShapeVal Own = X.extents();
  NNC_REQUIRE(std::equal(Own.begin(), Own.end(), Dims.begin(), Dims.end(),
                         std::mem_fn(&DimVal::mayEqual)),
              "{} must have shape {}, not {}", Role, Dims.str(), Own.str());
  return Error::success();
}

Expected<Shape> normalizeAxes(ArrayRef<int64_t> Axes, int Rank) {
  Shape Found;
  for (int64_t Given : Axes) {
    NNC_LET(Axis, normalizeAxis(Given, Rank));
    NNC_REQUIRE(!llvm::is_contained(Found, Axis), "axis {} is named twice",
                Axis);
    Found.push_back(Axis);
  }
  return Found;
}

Shape axesBetween(int First, int End) {
  Shape Axes(std::max(End - First, 0));
  std::iota(Axes.begin(), Axes.end(), First);
  return Axes;
}

Val applyAs(Scalar Type, StringRef Operator, ArrayRef<Val> Operands,
            Attributes Attrs) {
  return Operands[0].builder().emit(
      Operator, Operands, TensorType{Type, {}, {}}, std::move(Attrs))[0];
}

Val apply(StringRef Operator, ArrayRef<Val> Operands, Attributes Attrs) {
  Val First = Operands[0];
  return First.builder().emit(
      Operator, Operands, TensorType{First.type(), {}, First.quantization()},
      std::move(Attrs))[0];
}

Val convert(Val X, Scalar To) {
  return X.type() == To && !X.quantization() ? X : applyAs(To, "cast", X);
}

Val widened(Val X) {
  return X && isFloat(X.type()) ? convert(X, Scalar::F32) : X;
}

Val clamped(Val X, double Low, double High) {
  if (isFloat(X.type()))
    return apply("clamp", X, {{"min", Low}, {"max", High}});
  if (!std::isinf(Low))
    X = apply("maximum", {X, numberLike(X, Low)});
  return std::isinf(High) ? X : apply("minimum", {X, numberLike(X, High)});
}

Val swish(Val X, double Gain) { return X * apply("logistic", X * Gain); }

Val reshape(Val X, const ShapeVal &Dims) {
  if (Dims == X.extents())
    return X;
  if (Dims.isOpen())
    return apply("reshape", {X, Dims.value(X.builder())});
  return apply("reshape", X,
               {{"shape", ArrayRef<int64_t>(Dims.bounds()).vec()}});
}

Val flattenFrom(Val X, int Axis) {
  ShapeVal Dims = X.extents().slice(0, Axis);
  Dims.push_back(X.extents().slice(Axis).count());
  return reshape(X, Dims);
}

Val unsqueeze(Val X, int Axis) {
  int Position = std::clamp(Axis < 0 ? Axis + X.rank() + 1 : Axis, 0, X.rank());
  if (X.isOpen())
    return apply("expand_dims", {X, intList(X.builder(), Position)});
  Shape Dims = X.shape();
  Dims.insert(Dims.begin() + Position, 1);
  return reshape(X, Dims);
}

Val alongAxis(Val X, int Axis, int Rank) {
  ShapeVal Dims = Shape(std::max(Axis < 0 ? -Axis : Rank - Axis, 1), 1);
  Dims.front() = X.extents().count();
  return reshape(X, Dims);
}

Val transpose(Val X, ArrayRef<int64_t> Order) {
  return Order.equals(axesBetween(0, X.rank()))
             ? X
             : apply("transpose", {X, intList(X.builder(), Order)});
}

Val moveAxis(Val X, int From, int To) {
  if (!resolveAxis(X, From) || !resolveAxis(X, To))
    return X;
  Shape Order = axesBetween(0, X.rank());
  Order.erase(Order.begin() + From);
  Order.insert(Order.begin() + To, From);
  return transpose(X, Order);
}

Val broadcastTo(Val X, const ShapeVal &Dims) {
  return Dims == X.extents()
             ? X
             : apply("broadcast_to", {X, Dims.value(X.builder())});
}

Val slice(Val X, int Axis, const DimVal &Start, const DimVal &Count,
          int64_t Step) {
  if (!resolveAxis(X, Axis) || (Start == 0 && Count == X.extent(Axis)))
    return X;
  Builder &B = X.builder();
  ShapeVal Starts = Shape(X.rank(), 0), Ends = X.extents();
  Starts[Axis] = Count == 0 ? 0 : Start;
  if (Step == 1 || Count == 0 || Count == 1) {
    ShapeVal Sizes = X.extents();
    Sizes[Axis] = Count;
    // A size of -1 takes the whole axis.
    for (int I = 0; I < X.rank(); ++I)
      Sizes[I] = I != Axis && Sizes[I].isOpen() ? -1 : Sizes[I];
    return apply("slice", {X, Starts.value(B), Sizes.value(B)});
  }
  // An end of -1 would be the last position, and not the one before the first.
  DimVal End = Start + (Count - 1) * Step + (Step < 0 ? -1 : 1);
  Ends[Axis] =
      Step < 0 ? End.ifEquals(-1, -1 - X.extent(Axis), End) : greatest(End, 0);
  Shape Steps(X.rank(), 1);
  Steps[Axis] = Step;
  return apply("strided_slice",
               {X, Starts.value(B), Ends.value(B), intList(B, Steps)});
}

Val reverse(Val X, int Axis) {
  return apply("reverse", {X, intList(X.builder(), Axis)});
}

Val pad(Val X, const ShapeVal &Borders, Val Fill) {
  Val Amounts = Borders.value(X.builder());
  return apply("pad", {X, reshape(Amounts, {X.rank(), 2}), Fill});
}

Val padAxis(Val X, int Axis, const DimVal &Before, const DimVal &After,
            Val Fill) {
  if (!resolveAxis(X, Axis) || (Before == 0 && After == 0))
    return X;
  if (Before.isOpen() || After.isOpen()) {
    ShapeVal Borders = Shape(2 * size_t(X.rank()), 0);
    DimVal &AddedBefore = Borders[2 * size_t(Axis)] = greatest(Before, 0);
    Borders[2 * size_t(Axis) + 1] = greatest(After, 0);
    return slice(pad(X, Borders, Fill), Axis, AddedBefore - Before,
                 X.extent(Axis) + Before + After);
  }
  std::vector<int64_t> None(X.rank()), Befores = None, Afters = None;
  Befores[Axis] = *Before.fixed();
  Afters[Axis] = *After.fixed();
  return apply("interior_pad", {X, Fill},
               {{"before", Befores}, {"after", Afters}, {"between", None}});
}

Vals split(Val X, int Axis, const ShapeVal &Sizes) {
  Builder &B = X.builder();
  if (llvm::any_of(Sizes.bounds(), [](int64_t Size) { return Size < 0; }))
    B.reject(fail("a part's size is negative"));
  return B.emit("split", {X, intList(B, Axis), Sizes.value(B)},
                std::vector<TensorType>(Sizes.size(), {X.type(), {}, {}}));
}

Val concatenate(ArrayRef<Val> Parts, int Axis) {
  if (Val Rows =
          Parts.size() == 2 ? appendToCache(Parts[0], Parts[1], Axis) : Val())
    return Rows;
  return Parts.size() == 1
             ? Parts[0]
             : apply("concatenate", Parts, {{"axis", int64_t(Axis)}});
}

Val gather(Val X, Val Indices, int Axis) {
  return apply("gather", {X, Indices}, {{"axis", int64_t(Axis)}});
}

Val gatherElements(Val X, Val Indices, int Axis) {
  return apply("gather_elements", {X, Indices}, {{"axis", int64_t(Axis)}});
}

Val wrapIndices(Val Indices, const DimVal &Extent) {
  return where(compare("less", Indices, 0),
               Indices + extentLike(Indices, Extent), Indices);
}

Val repeatEach(Val X, int Axis, int64_t Times) {
  if (Times == 1 || !resolveAxis(X, Axis))
    return X;
  ShapeVal Spread = X.extents(), Merged = Spread;
  Spread.insert(Spread.begin() + Axis + 1, Times);
  Merged[Axis] = Merged[Axis] * Times;
  return reshape(broadcastTo(unsqueeze(X, Axis + 1), Spread), Merged);
}

Val reduce(StringRef Operator, Val X, ArrayRef<int64_t> Axes, bool KeepDims) {
  return Axes.empty() ? X
                      : apply(Operator, {X, intList(X.builder(), Axes)},
                              {{"keep_dims", int64_t(KeepDims)}});
}

Val matmul(Val A, Val B) {
  if (isFloat(A.type()))
    return apply("batch_matmul", {A, B});
  if (!A.extent(-1).mayEqual(B.extent(-2)))
    return A.builder().reject(
        fail("the rows of {} cannot multiply the columns of {}",
             A.describeShape(), B.describeShape()));
  return reduce("sum", unsqueeze(A, -1) * unsqueeze(B, -3), -2,
                /*KeepDims=*/false);
}

Val matmulTransposed(Val A, Val B) {
  // This reads the weights as they are stored, with no transposed copy.
  if (isFloat(A.type()) && B.rank() == 2)
    return apply("fully_connected", {A, B}, {{"keep_dims", int64_t(1)}});
  return matmul(A, moveAxis(B, -1, -2));
}

} // namespace nnc::onnx
