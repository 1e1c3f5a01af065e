//===- MatrixVector.cpp - One row of operands by stored weights -----------===//
//
// Each weight is read once, so the reads decide the time. Neighbouring
// work-items take neighbouring runs of a row of weights, which makes whole
// cache lines of their reads. Each takes several rows, which share its
// operands.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

namespace nnc {
namespace {

class MatrixVectorEmitter {
public:
  MatrixVectorEmitter(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                      const Team &Workers, const Target &T)
      : B(B), S(S), Sched(Sched), T(T), Workers(Workers),
        Lane(Workers.Id % Sched.ItemsInRow),
        Runs(S.InnerAxes[0].extent() / Sched.TileK) {}

  void run() {
    int64_t Rows = S.Axes.back().extent();
    int64_t Sets = Workers.Size / Sched.ItemsInRow;
    auto Pass = [&](const Index &Number) {
      Expr Own =
          (Number[0] * Sets + Workers.Id / Sched.ItemsInRow) * Sched.TileN;
      First = B.let("row", min(Own, Rows - Sched.TileN));
      Sums.clear();
      for (int64_t I = 0; I < Sched.TileN; ++I)
        Sums.push_back(B.declare("acc", 0.0F, 1));
      accumulate(T.PersistentGroupSize && Rows <= Sets * Sched.TileN);
      store(Own);
    };
    B.loops("pass", ceilDiv(Rows, Sets * Sched.TileN), Pass, /*Unroll=*/1);
  }

private:
  /// A run of one row: `Scale * sum(Operands * Weights)`, if it Exists.
  struct RunValues {
    size_t Row;
    Expr Exists;
    /// The scale, and then pairs of an operand and a weight.
    size_t Begin;
  };

  void accumulate(bool StartsEarly) {
    int64_t Steps = ceilDiv(Runs, Sched.ItemsInRow), Batch = Sched.UnrollK;
    int64_t Whole = Runs / Sched.ItemsInRow / Batch;
    // Outside the loop, the first reads can start before a phase waits.
    int64_t Peeled = StartsEarly && Whole > 1;
    if (Peeled)
      addSteps(0, Batch);
    if (Whole > Peeled)
      B.loops(
          "k", Whole - Peeled,
          [&](const Index &At) { addSteps((At[0] + Peeled) * Batch, Batch); },
          1);
    if (Steps > Whole * Batch)
      addSteps(Whole * Batch, Steps - Whole * Batch);
  }

  /// A scale that the whole run shares multiplies its sum, and not each weight.
  static std::pair<Expr, Expr> splitScale(Expr Weight, Expr Within) {
    if (Weight.is(Op::Mul) && !uses(Weight.operand(1), Within))
      return {Weight.operand(0), Weight.operand(1)};
    return {widen(Weight), 1.0F};
  }

  void addSteps(Expr FirstStep, int64_t Count) {
    Expr Within = makeAxis("j", Sched.TileK);
    SmallVector<Expr> Values;
    SmallVector<RunValues> Parts;
    for (int64_t Step = 0; Step < Count; ++Step) {
      Expr Run = (FirstStep + Step) * Sched.ItemsInRow + Lane;
      Expr Along = min(Run, Runs - 1) * Sched.TileK + Within;
      Expr Operand =
          predicate(widen(substitute(S.Operand, S.InnerAxes, Along)));
      for (size_t Row = 0; Row < Sums.size(); ++Row) {
        auto [Weight, Scale] =
            splitScale(substitute(S.Factor, {S.Axes.back(), S.InnerAxes[0]},
                                  {First + int64_t(Row), Along}),
                       Within);
        Parts.push_back({Row, Run < Runs, Values.size()});
        Values.push_back(Scale);
        for (int64_t J = 0; J < Sched.TileK; ++J)
          Values.append({substitute(Operand, Within, Expr(J)),
                         substitute(Weight, Within, Expr(J))});
      }
    }
    combineReads(Values, T.VectorBytes);
    // All reads of weights start before the first is needed.
    Substitution Fetched;
    for (Expr Read : collect(Values, Op::Read))
      if (Read.buffer()->Kind == Storage::Constant)
        Fetched[Read] = B.let("stored", Read);
    for (Expr &Value : Values)
      Value = joinMasksAndFlips(substitute(Value, Fetched), T);
    for (const RunValues &Part : Parts)
      addRun(Part, ArrayRef<Expr>(Values).drop_front(Part.Begin));
  }

  void addRun(const RunValues &Part, ArrayRef<Expr> Values) {
    Expr Sum = Sums[Part.Row], Scale = Values[0];
    bool IsScaled = Scale != Expr(1.0F);
    Expr Dot =
        IsScaled ? Values[1] * Values[2] : mulAdd(Values[1], Values[2], Sum);
    for (int64_t J = 1; J < Sched.TileK; ++J)
      Dot = mulAdd(Values[1 + 2 * J], Values[2 + 2 * J], Dot);
    B.assign(Sum, select(Part.Exists, IsScaled ? mulAdd(Dot, Scale, Sum) : Dot,
                         Sum));
  }

  /// Adds up the lanes that can exchange values. As long as a lane has several
  /// rows it passes half of them on, so R rows take about R shuffles in all.
  void store(Expr OwnFirst) {
    int64_t Width = Sched.Split.Merged;
    Index Left = Sums;
    Expr Row = First, Stores = boolean(true);
    for (int64_t Mask = Width / 2; Mask > 0; Mask /= 2) {
      Expr IsUpper = eq(Lane / Mask % 2, 1);
      if (Left.size() == 1) {
        Left[0] = B.let("part", Left[0] + shuffleXor(Left[0], Mask));
        Stores = Stores & logicalNot(IsUpper);
        continue;
      }
      size_t Half = Left.size() / 2;
      for (size_t I = 0; I < Half; ++I) {
        Expr Passed =
            shuffleXor(select(IsUpper, Left[I], Left[Half + I]), Mask);
        Left[I] =
            B.let("part", select(IsUpper, Left[Half + I], Left[I]) + Passed);
      }
      Left.resize(Half);
      Row = Row + Lane / Mask % 2 * int64_t(Half);
    }
    // A set of rows that stepped back leaves those that it repeats to their
    // owner.
    for (size_t I = 0; I < Left.size(); ++I) {
      StorePoint Point{{Lane / Width, Row + int64_t(I)}, Left[I]};
      B.when(Stores & (OwnFirst <= Point.At[1]),
             [&] { emitStores(B, S, Point, makeAxis("lane", 1)); });
    }
  }

  KernelBuilder &B;
  const Stage &S;
  const Schedule &Sched;
  const Target &T;
  const Team &Workers;
  /// The work-item's place among those that share its rows.
  Expr Lane;
  int64_t Runs;
  /// The first of its current rows, and a sum for each.
  Expr First;
  Index Sums;
};

} // namespace

Expr joinMasksAndFlips(Expr Root, const Target &T) {
  return rewrite(Root, [&](Expr E) {
    if (!T.HasFastMath || !E.is(Op::Xor) || E.type() != Scalar::U32 ||
        !E.operand(0).is(Op::And))
      return E;
    Expr Masked = E.operand(0);
    return call("and_xor", Scalar::U32, 1,
                {Masked.operand(0), Masked.operand(1), E.operand(1)});
  });
}

void emitMatrixVector(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                      const Team &Workers, const Target &T) {
  MatrixVectorEmitter(B, S, Sched, Workers, T).run();
}

} // namespace nnc
