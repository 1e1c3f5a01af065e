//===- StagedTiles.cpp - Float products through local memory --------------===//
//
// Register tiles that read global memory for themselves are bound by the cache
// at under half of the arithmetic's rate. Here a work-group copies each step of
// its block's operands and weights into two panels, once for all its tiles.
// Each way of a split sum has panels and work-items of its own.
//
// A panel has a line for each depth. A tile takes its rows and columns from it
// in vectors that lie as far apart as they can, so that neighbouring work-items
// read neighbouring vectors.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

namespace nnc {
namespace {

constexpr int64_t Lanes = 4;

/// One work-item's part in filling a panel.
struct Copy {
  const Buffer *Panel;
  Expr Value, Offset;
  /// Whether the lanes of Value run along the depth, and so across the lines.
  bool Transposes;
};

class StagedEmitter {
public:
  StagedEmitter(LoopBuilder &B, const Stage &Block, const Schedule &How,
                const Panels &Local, const Team &Group)
      : B(B), S(mergeWindow(Block, How.Step)), How(How), Local(Local),
        Row(S.Axes.end()[-2]), Column(S.Axes.back()),
        Down(Row.extent() / How.Rows), Across(Column.extent() / How.Columns),
        Id(Group.Id % (Down * Across)), Y(B.let("down", Id / Across)),
        X(B.let("across", Id % Across)),
        Way(B.let("way", Group.Id / (Down * Across))),
        Step(makeAxis("k", ceilDiv(S.InnerAxes[0].extent(), How.Step))),
        Line(makeAxis("line", How.Step)) {
    assert(Down * Across * How.Split.Ways == Group.Size);
    for (int64_t I = 0; I < How.Rows * How.Columns / Lanes; ++I)
      Sums.push_back(B.declare("acc", 0.0F, Lanes));
  }

  void accumulate(function_ref<void()> Synchronize) {
    planCopies(Local.Operands, atStep(S.Operand), Row);
    Expr Weights = atStep(S.Factor);
    Index Order(outerAxes().begin(), outerAxes().end());
    Order.append({Step, Line, Column});
    if (isConstantData(Weights))
      if (Expr Packed = pack(Weights, Order))
        Weights = Packed;
    planCopies(Local.Factors, Weights, Column);

    auto Emit = [&](ArrayRef<Expr> Values) {
      Synchronize();
      for (auto [Part, Value] : llvm::zip(Copies, Values))
        write(Part, Value);
      Synchronize();
      multiply();
    };
    forEachStep(B, Step.extent() * How.Step, How, [&](Expr Number) {
      SmallVector<Expr> Values;
      for (const Copy &Part : Copies)
        Values.push_back(substitute(Part.Value, Step, Number));
      return StepCode{Values, Emit};
    });
  }

  void store() {
    Expr Lane = makeAxis("lane", Lanes);
    SmallVector<StorePoint> Points;
    for (int64_t R = 0; R < How.Rows; ++R)
      for (int64_t V = 0; V < vectorsInRow(); ++V) {
        Index At = outerPosition();
        At.append({firstRowOf(R / Lanes) + R % Lanes, firstColumnOf(V) + Lane});
        Points.push_back({At, Sums[R * vectorsInRow() + V]});
      }
    emitStores(B, S, Points, Lane);
  }

private:
  /// A block is one point along these, but for the ways of a split sum.
  ArrayRef<Expr> outerAxes() const {
    return ArrayRef<Expr>(S.Axes).drop_back(2);
  }
  Index outerPosition() const {
    Index At;
    for (Expr Axis : outerAxes())
      At.push_back(Axis.extent() > 1 ? Way : 0);
    return At;
  }
  Expr offsetIn(const Buffer *Panel, Expr Depth, Expr Along) const {
    return linearize({Way, Depth, Along}, Panel->Dims);
  }
  int64_t vectorsInRow() const { return How.Columns / Lanes; }
  Expr firstRowOf(int64_t Vector) const { return (Vector * Down + Y) * Lanes; }
  Expr firstColumnOf(int64_t Vector) const {
    return (Vector * Across + X) * Lanes;
  }

  /// \p Side in terms of Step and Line.
  Expr atStep(Expr Side) const {
    Expr Depth = S.InnerAxes[0], Along = Step * How.Step + Line;
    return predicate(
        beyondDepth(substitute(Side, Depth, Along), Along < Depth.extent(), 0));
  }

  /// Shares out the vectors of \p Side, whose lines run along \p Axis.
  void planCopies(const Buffer *Panel, Expr Side, Expr Axis) {
    Side = substitute(Side, outerAxes(), outerPosition());
    bool Transposes = llvm::any_of(collect(Side, Op::Read), [&](Expr Read) {
      return strideAlong(Read.operand(0), Axis) != 1;
    });
    Expr Lane = makeAxis("lane", Lanes);
    int64_t Run = Transposes ? How.Step : Axis.extent();
    int64_t Vectors = Axis.extent() * How.Step / Lanes;
    assert(Vectors % (Down * Across) == 0);
    for (int64_t First = 0; First < Vectors; First += Down * Across) {
      Expr Number = Id + First;
      Expr Slow = Number / (Run / Lanes), Fast = Number % (Run / Lanes) * Lanes;
      Expr Value =
          substitute(Side, {Transposes ? Axis : Line, Transposes ? Line : Axis},
                     {Slow, Fast + Lane});
      Copies.push_back({Panel, vectorize(Value, Lane),
                        Transposes ? offsetIn(Panel, Fast, Slow)
                                   : offsetIn(Panel, Slow, Fast),
                        Transposes});
    }
  }

  void write(const Copy &Part, Expr Value) {
    Value = B.let("copied", cast(Scalar::F32, Value));
    if (!Part.Transposes)
      return B.write(Part.Panel, Part.Offset, Value, Lanes);
    for (unsigned I = 0; I < Lanes; ++I)
      B.write(Part.Panel, Part.Offset + I * Part.Panel->Dims.back(),
              laneOf(Value, I));
  }

  void multiply() {
    Expr Depth = makeAxis("line", How.Step);
    auto Vector = [&](const Buffer *Panel, Expr First) {
      return read(Panel, offsetIn(Panel, Depth, First), Lanes);
    };
    auto AddLine = [&] {
      for (int64_t R = 0; R < How.Rows; ++R)
        for (int64_t V = 0; V < vectorsInRow(); ++V) {
          Expr Operands = Vector(Local.Operands, firstRowOf(R / Lanes));
          Expr Sum = Sums[R * vectorsInRow() + V];
          B.assign(Sum, mulAdd(laneOf(Operands, R % Lanes),
                               Vector(Local.Factors, firstColumnOf(V)), Sum));
        }
    };
    B.loop(Depth, AddLine, How.Step);
  }

  LoopBuilder &B;
  Stage S;
  const Schedule &How;
  const Panels &Local;
  Expr Row, Column;
  /// The block's tiles along each axis.
  int64_t Down, Across;
  /// This work-item's tile, by number and position, and its part of the sum.
  Expr Id, Y, X, Way;
  Expr Step, Line;
  Index Sums;
  SmallVector<Copy> Copies;
};

} // namespace

Panels::Panels(int64_t Rows, int64_t Columns, const Schedule &How) {
  auto Create = [&](const char *Name, int64_t Extent) {
    return Buffer::create({Name,
                           Storage::Local,
                           Scalar::F32,
                           {How.Split.Ways, How.Step, Extent + Padding}});
  };
  Operands = Create("operands", Rows);
  Factors = Create("factors", Columns);
}

void emitStagedTiles(LoopBuilder &B, const Stage &Block, const Schedule &How,
                     const Panels &Local, const Team &Workers,
                     function_ref<void()> Synchronize) {
  StagedEmitter Emitter(B, Block, How, Local, Workers);
  Emitter.accumulate(Synchronize);
  // Partial sums take the panels' place.
  if (How.Split.Ways > 1)
    Synchronize();
  Emitter.store();
}

} // namespace nnc
