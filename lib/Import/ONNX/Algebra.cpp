//===- Algebra.cpp - Graph operators as functions of values ---------------===//

#include "Algebra.h"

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

Val iota(Builder &B, int64_t Count) {
  return apply("range", {number(B, Scalar::I64, 0),
                         number(B, Scalar::I64, double(Count)),
                         number(B, Scalar::I64, 1)});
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
              Rank, formatList(X.shape()));
  return Error::success();
}

Error requireShape(Val X, ArrayRef<int64_t> Dims, StringRef Role) {
  NNC_REQUIRE(Dims.equals(X.shape()), "{} must have shape {}, not {}", Role,
              formatList(Dims), formatList(X.shape()));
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

Val reshape(Val X, ArrayRef<int64_t> Dims) {
  return Dims.equals(X.shape()) ? X
                                : apply("reshape", X, {{"shape", Dims.vec()}});
}

Val flattenFrom(Val X, int Axis) {
  ArrayRef<int64_t> All = X.shape(), Outer = All.take_front(Axis);
  Shape Dims(Outer.begin(), Outer.end());
  Dims.push_back(elementCount(All.drop_front(Outer.size())));
  return reshape(X, Dims);
}

Val unsqueeze(Val X, int Axis) {
  Shape Dims = X.shape();
  int Position = Axis < 0 ? Axis + X.rank() + 1 : Axis;
  Dims.insert(Dims.begin() + std::clamp(Position, 0, X.rank()), 1);
  return reshape(X, Dims);
}

Val alongAxis(Val X, int Axis, int Rank) {
  Shape Dims(std::max(Axis < 0 ? -Axis : Rank - Axis, 1), 1);
  Dims.front() = X.size();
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

Val broadcastTo(Val X, ArrayRef<int64_t> Dims) {
  return Dims.equals(X.shape())
             ? X
             : apply("broadcast_to", {X, intList(X.builder(), Dims)});
}

Val slice(Val X, int Axis, int64_t Start, int64_t Count, int64_t Step) {
  if (!resolveAxis(X, Axis) || (Start == 0 && Count == X.dim(Axis)))
    return X;
  Builder &B = X.builder();
  Shape Starts(X.rank(), 0), Ends = X.shape(), Steps(X.rank(), 1);
  Starts[Axis] = Count == 0 ? 0 : Start;
  if (Step == 1 || Count <= 1) {
    Ends[Axis] = Count;
    return apply("slice", {X, intList(B, Starts), intList(B, Ends)});
  }
  // An end of -1 would be the last position, and not the one before the first.
  int64_t End = Start + (Count - 1) * Step + (Step < 0 ? -1 : 1);
  Ends[Axis] = End < 0 ? -X.dim(Axis) - 1 : End;
  Steps[Axis] = Step;
  return apply("strided_slice",
               {X, intList(B, Starts), intList(B, Ends), intList(B, Steps)});
}

Val reverse(Val X, int Axis) {
  return apply("reverse", {X, intList(X.builder(), Axis)});
}

Val padAxis(Val X, int Axis, int64_t Before, int64_t After, Val Fill) {
  if (!resolveAxis(X, Axis) || (Before == 0 && After == 0))
    return X;
  std::vector<int64_t> None(X.rank()), Befores = None, Afters = None;
  Befores[Axis] = Before;
  Afters[Axis] = After;
  return apply("interior_pad", {X, Fill},
               {{"before", Befores}, {"after", Afters}, {"between", None}});
}

Vals split(Val X, int Axis, ArrayRef<int64_t> Sizes) {
  Builder &B = X.builder();
  if (llvm::any_of(Sizes, [](int64_t Size) { return Size < 0; }))
    B.reject(fail("a part's size is negative"));
  return B.emit("split", {X, intList(B, Axis), intList(B, Sizes)},
                std::vector<TensorType>(Sizes.size(), {X.type(), {}, {}}));
}

Val concatenate(ArrayRef<Val> Parts, int Axis) {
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

Val wrapIndices(Val Indices, int64_t Extent) {
  return where(compare("less", Indices, 0), Indices + double(Extent), Indices);
}

Val repeatEach(Val X, int Axis, int64_t Times) {
  if (Times == 1 || !resolveAxis(X, Axis))
    return X;
  Shape Spread = X.shape(), Merged = X.shape();
  Spread.insert(Spread.begin() + Axis + 1, Times);
  Merged[Axis] *= Times;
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
  if (A.dim(-1) != B.dim(-2))
    return A.builder().reject(
        fail("rows of {} elements cannot multiply columns of {}", A.dim(-1),
             B.dim(-2)));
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
