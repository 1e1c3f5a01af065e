//===- Stores.cpp - A stage's stores, for a tile of points ----------------===//

#include "compiler/Schedule/FlatStage.h"

#include "llvm/ADT/MapVector.h"

namespace nnc {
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

/// Floats, one of which reaches Limit wherever a condition holds.
struct Threshold {
  Expr Limit;
  Index Values;

  /// False if \p Condition implies no such thing.
  bool add(Expr Condition) {
    if (Condition.is(Op::Le) && Condition.operand(0).is(Op::Const) &&
        Condition.operand(0).type() == Scalar::F32) {
      Limit = Limit ? min(Limit, Condition.operand(0)) : Condition.operand(0);
      Values.push_back(Condition.operand(1));
      return true;
    }
    if (Condition.is(Op::Select) && Condition.operand(2) == boolean(false))
      return add(Condition.operand(1));
    if (Condition.is(Op::Or))
      return add(Condition.operand(0)) && add(Condition.operand(1));
    return Condition == boolean(false) ||
           (Condition.is(Op::And) &&
            (add(Condition.operand(0)) || add(Condition.operand(1))));
  }

  /// One instruction for each value.
  Expr isReached() const {
    Expr Largest;
    for (Expr Value : Values)
      for (unsigned I = 0; I < Value.lanes(); ++I)
        Largest =
            Largest ? call("fmax", Scalar::F32, 1, {Largest, laneOf(Value, I)})
                    : laneOf(Value, I);
    return Largest ? Limit <= Largest : boolean(false);
  }
};

struct PendingWrite {
  const Buffer *Target;
  Expr Offset, Value, When;
  unsigned Lanes;
};

class StoreEmitter {
public:
  StoreEmitter(KernelBuilder &B, const Stage &S, Expr Lane)
      : B(B), S(S), Lane(Lane), Axes(S.Axes) {
    if (S.Form == Stage::Scan)
      Axes.append(S.InnerAxes);
  }

  /// All \p Points share the branch of a check with a constant message.
  void check(const Store &Out, ArrayRef<StorePoint> Points) {
    Expr Fails = boolean(false);
    Threshold Screen;
    bool IsScreened = Points.size() * Lane.extent() > 1;
    for (const StorePoint &Point : Points) {
      Expr When = vectorize(substitute(predicate(Out.When), Axes, Point.At),
                            Lane, resultAt(Point));
      IsScreened = IsScreened && Screen.add(When);
      for (unsigned I = 0; I < When.lanes(); ++I)
        Fails = Fails | laneOf(When, I);
    }
    B.when(IsScreened ? Screen.isReached() : boolean(true),
           [&] { B.when(Fails, [&] { B.write(Out.Target, 0, Out.Value); }); });
  }

  void prepare(const Store &Out, const StorePoint &Point) {
    Substitution Vectors = resultAt(Point);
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
  Substitution resultAt(const StorePoint &Point) const {
    Substitution Vectors;
    if (S.Result && Point.Result)
      Vectors[S.Result] = Point.Result;
    return Vectors;
  }

  /// Fixes the value of \p E before any store can change it.
  Expr settle(Expr E) { return isConstantData(E) ? E : B.let("at", E); }

  KernelBuilder &B;
  const Stage &S;
  Expr Lane;
  Index Axes;
  std::vector<PendingWrite> Writes;
};

/// The conditions on positions within \p When that all \p Points share.
Expr sharedCondition(const Stage &S, Expr When, ArrayRef<StorePoint> Points,
                     Expr Lane, Index &Parts) {
  if (When.is(Op::And) ||
      (When.is(Op::Guard) && When.operand(2) == boolean(false))) {
    Expr First = sharedCondition(S, When.operand(0), Points, Lane, Parts);
    return First & sharedCondition(S, When.operand(1), Points, Lane, Parts);
  }
  if (!collect(When, Op::Read).empty() || (S.Result && uses(When, S.Result)))
    return boolean(true);
  Expr Placed = substitute(When, S.Axes, Points[0].At);
  if (uses(Placed, Lane) || llvm::any_of(Points, [&](const StorePoint &Point) {
        return substitute(When, S.Axes, Point.At) != Placed;
      }))
    return boolean(true);
  Parts.push_back(When);
  return Placed;
}

void emitTogether(KernelBuilder &B, const Stage &S, ArrayRef<Store> Stores,
                  ArrayRef<StorePoint> Points, Expr Lane) {
  StoreEmitter Emitter(B, S, Lane);
  // A flag that any point may set is raised like a fault.
  auto IsCheck = [&](const Store &Out) {
    return Out.Value.is(Op::Const) &&
           (Out.raisesFault() ||
            (Out.Target->size() == 1 && Out.Value == boolean(true) &&
             !S.reads(Out.Target)));
  };
  for (const StorePoint &Point : Points)
    for (const Store &Out : Stores)
      if (!IsCheck(Out))
        Emitter.prepare(Out, Point);
  for (const Store &Out : llvm::make_filter_range(Stores, IsCheck))
    Emitter.check(Out, Points);
  Emitter.write();
}

} // namespace

void emitStores(KernelBuilder &B, const Stage &S, ArrayRef<StorePoint> Points,
                Expr Lane) {
  if (S.Form != Stage::Contract || S.Stores.size() == 1 || readsItsOutput(S))
    return emitTogether(B, S, S.Stores, Points, Lane);
  // A store that a whole tile leaves out is not even computed.
  llvm::MapVector<Expr, SmallVector<Store, 2>> ByCondition;
  for (Store Out : S.Stores) {
    Index Parts;
    Expr Shared = sharedCondition(S, Out.When, Points, Lane, Parts);
    Out.When = substitute(Out.When, Parts, Index(Parts.size(), boolean(true)));
    ByCondition[Shared].push_back(Out);
  }
  for (const auto &Group : ByCondition)
    B.when(Group.first,
           [&] { emitTogether(B, S, Group.second, Points, Lane); });
}

} // namespace nnc
