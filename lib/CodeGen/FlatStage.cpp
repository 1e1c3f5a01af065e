//===- FlatStage.cpp - Stages on their way to loops -----------------------===//

#include "FlatStage.h"

namespace nnc {
namespace {

Expr flattenLoads(Expr Root) {
  return rewrite(Root, [](Expr E) {
    if (!E.is(Op::Load))
      return E;
    return cast(E.type(), read(E.buffer(), offsetOf(E)));
  });
}

/// Merges neighbouring axes wherever only their combination is used.
void collapse(Stage &S, Index Stage::*Which) {
  for (size_t I = (S.*Which).size(); I-- > 1;) {
    Expr Outer = (S.*Which)[I - 1], Inner = (S.*Which)[I];
    Expr Merged = makeAxis(Inner.name(), Outer.extent() * Inner.extent());
    Expr High = Merged / Inner.extent(), Low = Merged % Inner.extent();
    Stage Trial = S;
    Trial.substitute({Outer, Inner}, {High, Low});
    bool Divides = false;
    // Constant factors are packed, whatever their own layout.
    SmallVector<Expr> Roots = Trial.expressions();
    if (Which == &Stage::InnerAxes && S.Factor && isConstantData(S.Factor))
      llvm::erase_if(Roots, [&](Expr E) { return E == Trial.Factor; });
    walk(Roots, [&](Expr E) {
      Divides |= (E.is(Op::Div) || E.is(Op::Mod)) && uses(E, Merged);
    });
    if (Divides)
      continue;
    S = std::move(Trial);
    (S.*Which)[I - 1] = Merged;
    (S.*Which).erase((S.*Which).begin() + I);
  }
}

/// A row's position is worked out once for a whole inner loop, so rows and
/// columns merge even where that takes a division.
void arrangeAsMatrix(Stage &S) {
  Index Batch, Rows, Columns;
  for (Expr Axis : S.Axes) {
    bool InOperand = uses(S.Operand, Axis), InFactor = uses(S.Factor, Axis);
    (!InFactor ? Rows : Batch).push_back(Axis);
    if (InFactor && !InOperand && Axis == S.Axes.back())
      Columns.push_back(Batch.pop_back_val());
  }
  Batch.push_back(mergeAxes(S, "row", Rows));
  S.Axes = Batch;
  S.Axes.append(Columns);
}

} // namespace

Expr mergeAxes(Stage &S, StringRef Name, ArrayRef<Expr> Axes) {
  Shape Extents = extentsOf(Axes);
  Expr Merged = makeAxis(Name, elementCount(Extents));
  S.substitute(Axes, delinearize(Merged, Extents));
  return Merged;
}

Stage flatten(Stage S) {
  S.transform(flattenLoads);
  for (Store &Out : S.Stores)
    if (Out.At.size() != 1)
      Out.At = {Out.offset()};
  for (Index *Axes : {&S.Axes, &S.InnerAxes})
    for (size_t I = Axes->size(); I-- > 0;)
      if ((*Axes)[I].extent() == 1) {
        S.substitute((*Axes)[I], Expr(0));
        Axes->erase(Axes->begin() + I);
      }
  if (S.Form != Stage::Map && S.InnerAxes.empty())
    S.InnerAxes.push_back(makeAxis("r", 1));
  collapse(S, &Stage::InnerAxes);
  collapse(S, &Stage::Axes);
  if (isMatrixProduct(S))
    arrangeAsMatrix(S);
  while (S.Axes.size() < 2)
    S.Axes.insert(S.Axes.begin(), makeAxis("i", 1));
  return S;
}

bool readsItsOutput(const Stage &S) {
  bool Found = false;
  walk(S.expressions(),
       [&](Expr E) { Found |= E.buffer() && S.writes(E.buffer()); });
  return Found;
}

bool isConstantData(Expr E) {
  return llvm::all_of(collect(E, Op::Read), [](Expr Read) {
    return Read.buffer()->Kind == Storage::Constant;
  });
}

Expr pack(Expr Value, ArrayRef<Expr> Order) {
  constexpr int64_t MaxGrowth = 8, Slack = 1 << 16;
  Index Axes;
  SmallVector<Expr> Vars = collect(Value, Op::Var);
  // Variables that the order leaves out, such as the work-group's, come first.
  for (Expr Var : Vars)
    if (!llvm::is_contained(Order, Var))
      Axes.push_back(Var);
  for (Expr Var : Order)
    if (llvm::is_contained(Vars, Var))
      Axes.push_back(Var);
  int64_t Source = 0, Size = elementCount(extentsOf(Axes));
  for (Expr Read : collect(Value, Op::Read))
    Source += Read.buffer()->size();
  if (Source == 0 || Size > std::min(Source * MaxGrowth + Slack, MaxElements))
    return {};
  const Buffer *Packed = Buffer::create(
      {"packed", Storage::Constant, Value.type(), {Size}, {}, Axes, Value});
  return read(Packed, linearize(Axes, extentsOf(Axes)));
}

namespace {

/// Where \p Value clamps a vector to bytes, one conversion does it all.
Expr saturateNatively(Expr Value) {
  if (!Value.is(Op::Cast) || !is8Bit(Value.type()) || Value.lanes() < 4)
    return Value;
  Range Limits = rangeOf(Value.type());
  Expr X = Value.operand(0);
  if (X.type() != Scalar::I32 || !Limits.contains(X.range()))
    return Value;
  if (X.is(Op::Min) && X.operand(1) == Limits.Max)
    X = X.operand(0);
  if (X.is(Op::Max) && X.operand(1) == Limits.Min)
    X = X.operand(0);
  return call(
      format("convert_{}char{}_sat", Limits.Min < 0 ? "" : "u", X.lanes()),
      Value.type(), X.lanes(), X);
}

struct PendingWrite {
  const Buffer *Target;
  Expr Offset, Value, When;
  unsigned Lanes;
};

class StoreEmitter {
public:
  StoreEmitter(LoopBuilder &B, const Stage &S, Expr Lane)
      : B(B), S(S), Lane(Lane), Axes(S.Axes) {
    if (S.Form == Stage::Scan)
      Axes.append(S.InnerAxes);
  }

  void prepare(const Store &Out, const StorePoint &Point) {
    Substitution Vectors;
    if (S.reduces())
      Vectors[S.Result] = Point.Result;
    auto Place = [&](Expr E, Expr When) {
      return substitute(predicate(E, When), Axes, Point.At);
    };
    auto Widen = [&](Expr E) { return vectorize(E, Lane, Vectors); };
    Expr Condition = predicate(Out.When);
    Expr When = settle(Widen(Place(Condition, boolean(true))));
    Expr Value =
        B.let("y", saturateNatively(Widen(Place(Out.Value, Condition))));
    Expr Offset = Place(Out.At[0], Condition);
    auto Lanes = unsigned(Lane.extent());
    if (When.lanes() == 1 && strideAlong(Offset, Lane) == 1)
      if (Expr First = Widen(Offset - Lane); First.lanes() == 1)
        return Writes.push_back(
            {Out.Target, settle(First), Value, When, Lanes});
    for (unsigned I = 0; I < Lanes; ++I) {
      Expr At = laneOf(Widen(substitute(Offset, Lane, Expr(int(I)))), I);
      Writes.push_back(
          {Out.Target, settle(At), laneOf(Value, I), laneOf(When, I), 1});
    }
  }

  void write() {
    for (const PendingWrite &W : Writes)
      B.when(W.When, [&] { B.write(W.Target, W.Offset, W.Value, W.Lanes); });
  }

private:
  /// Fixes the value of \p E before any store can change it.
  Expr settle(Expr E) { return isConstantData(E) ? E : B.let("at", E); }

  LoopBuilder &B;
  const Stage &S;
  Expr Lane;
  Index Axes;
  std::vector<PendingWrite> Writes;
};

} // namespace

void emitStores(LoopBuilder &B, const Stage &S, ArrayRef<StorePoint> Points,
                Expr Lane) {
  StoreEmitter Emitter(B, S, Lane);
  for (const StorePoint &Point : Points)
    for (const Store &Out : S.Stores)
      Emitter.prepare(Out, Point);
  Emitter.write();
}

} // namespace nnc
