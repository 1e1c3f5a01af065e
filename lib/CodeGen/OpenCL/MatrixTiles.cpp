//===- MatrixTiles.cpp - Matrix products on the matrix unit ---------------===//
//
// One instruction multiplies 16 columns' weights by 8 rows' operands, 32 bytes
// deep. Work-item 4g + t of a wave supplies a quarter of the depth, for row g
// and for two columns, and receives those columns of rows 2t and 2t + 1.
//
// Which quarter and which columns does not matter as long as both sides agree.
// So each work-item takes neighbouring ones, and all its accesses are vectors.
//
// Waves read straight from global memory and share through the cache. Copying
// tiles to local memory first measured slower within OpenCL's 48 KB.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

namespace nnc {
namespace {

constexpr int64_t WaveSize = 32, FragmentRows = 8, FragmentColumns = 16;
constexpr int64_t VectorBytes = 16;

class MatrixEmitter {
public:
  MatrixEmitter(LoopBuilder &B, const Stage &S, const Schedule &How,
                const Index &Number, Expr InWave)
      : B(B), S(S), How(How), Number(Number), InWave(InWave),
        Group(B.let("group", InWave / 4)),
        Quarter(B.let("quarter", InWave % 4)),
        ElementBytes(byteSize(S.Operand.type())),
        RowFragments(How.Rows / FragmentRows),
        ColumnFragments(How.Columns / FragmentColumns),
        Halves(How.Step * ElementBytes / 32),
        Depth(S.InnerAxes.back().extent()) {
    Expr Zero = constantOf(S.Result.type(), 0);
    for (int64_t I = 0; I < RowFragments * ColumnFragments; ++I)
      Sums.push_back(B.declare("acc", Zero, 4));
    for (int64_t I = 0; S.FactorOffset && I < RowFragments; ++I)
      OperandSums.push_back(B.declare("total", Zero, 4));
  }

  void accumulate();
  void store();

private:
  /// The variables that the weights' layout is written in.
  struct WeightSlot {
    Expr Step, Fragment, Half, Tile, Lane, Element;
  };

  Expr rowOf(Expr Tile, Expr Row) const {
    return min(Tile * How.Rows + Row, S.Axes.end()[-2].extent() - 1);
  }
  Expr firstColumnOf(Expr Tile, Expr OfGroup) const {
    return tileStart(Tile * 8 + OfGroup, How.Lanes, S.Axes.back().extent());
  }
  Expr place(Expr E, Expr Row, Expr Column, Expr Along) const {
    Index Old = S.Axes, New = Number;
    New.back() = Column;
    New.end()[-2] = Row;
    Old.push_back(S.InnerAxes.back());
    New.push_back(Along);
    return substitute(E, Old, New);
  }
  Expr atTap(Expr E, const Index &Tap) const {
    return substitute(E, ArrayRef<Expr>(S.InnerAxes).drop_back(), Tap);
  }
  static Expr words(Expr E, Expr Element) {
    return reinterpret(Scalar::I32, vectorize(predicate(E), Element),
                       Element.extent());
  }

  Expr operandWords(Expr Row, const Index &Tap, Expr Step) const;
  Expr onesWords(Expr Step) const;
  void prepareWeights();
  Expr weightWords(const Index &Tap, ArrayRef<Expr> Slot) const;
  void multiply(ArrayRef<Expr> Values);

  LoopBuilder &B;
  const Stage &S;
  const Schedule &How;
  const Index &Number;
  Expr InWave, Group, Quarter;
  int64_t ElementBytes, RowFragments, ColumnFragments;
  /// Instructions along the depth in one step.
  int64_t Halves;
  int64_t Depth;
  Index Sums, OperandSums;
  WeightSlot Vars;
  Expr Weights;
};

Expr MatrixEmitter::operandWords(Expr Row, const Index &Tap, Expr Step) const {
  Expr Element = makeAxis("e", How.Step / 4);
  Expr Along = Step * How.Step + Quarter * Element.extent() + Element;
  return words(
      beyondDepth(atTap(place(S.Operand, Row, 0, Along), Tap), Along < Depth),
      Element);
}

/// What sums the operands of a row: ones as far as the depth goes.
Expr MatrixEmitter::onesWords(Expr Step) const {
  if (!S.FactorOffset)
    return 0;
  Expr Element = makeAxis("e", How.Step / 4);
  Expr Along = Step * How.Step + Quarter * Element.extent() + Element;
  return words(cast(Scalar::I8, Along < Depth), Element);
}

void MatrixEmitter::prepareWeights() {
  Vars = {makeAxis("k", ceilDiv(Depth, How.Step)),
          makeAxis("f", ColumnFragments),
          makeAxis("h", Halves),
          makeAxis("t", tileCounts(S, How).back()),
          makeAxis("l", WaveSize),
          makeAxis("e", 16 / ElementBytes)};
  // The four words alternate between the two columns.
  int64_t PerWord = 4 / ElementBytes;
  Expr Word = Vars.Element / PerWord;
  Expr Column =
      firstColumnOf(Vars.Tile, Vars.Lane / 4) + Vars.Fragment * 2 + Word % 2;
  Expr Along = Vars.Step * How.Step + Vars.Lane % 4 * (How.Step / 4) +
               (Vars.Half * 2 + Word / 2) * PerWord + Vars.Element % PerWord;
  Weights = predicate(
      beyondDepth(place(S.Factor, 0, Column, Along), Along < Depth, 0));
  Index Order(S.InnerAxes.begin(), S.InnerAxes.end() - 1);
  Order.append({Vars.Step, Vars.Tile, Vars.Fragment, Vars.Half, Vars.Lane,
                Vars.Element});
  if (isConstantData(Weights))
    if (Expr Packed = pack(Weights, Order))
      Weights = Packed;
}

/// \p Slot is the step, tile, fragment, half and work-item.
Expr MatrixEmitter::weightWords(const Index &Tap, ArrayRef<Expr> Slot) const {
  Expr Placed = substitute(
      atTap(Weights, Tap),
      {Vars.Step, Vars.Tile, Vars.Fragment, Vars.Half, Vars.Lane}, Slot);
  if (Placed.is(Op::Read) && Placed.buffer()->Formula && isConstantData(Placed))
    return words(Placed, Vars.Element);
  // Unpacked, a word at a time is what may be contiguous.
  Index Words;
  Expr InWord = makeAxis("e", 4 / ElementBytes);
  for (int I = 0; I < 4; ++I)
    Words.push_back(
        words(substitute(Placed, Vars.Element, InWord + I * InWord.extent()),
              InWord));
  return makeVector(Words);
}

/// \p Values is the ones, each row fragment's operands, and then the weights.
void MatrixEmitter::multiply(ArrayRef<Expr> Values) {
  std::string Name = format("mma_{}", nameOf(S.Operand.type()));
  ArrayRef<Expr> Operands = Values.slice(1, RowFragments);
  ArrayRef<Expr> Factors = Values.drop_front(1 + RowFragments);
  for (unsigned Half = 0; Half < Halves; ++Half) {
    auto Pick = [&](Expr Words, ArrayRef<unsigned> Which) {
      Index Lanes;
      for (unsigned Position : Which)
        Lanes.push_back(laneOf(Words, Half * 2 + Position));
      return Lanes.size() > 1 && makeVector(Lanes).lanes() == 1
                 ? build(
                       {Op::Vector, Scalar::I32, unsigned(Lanes.size()), Lanes})
                 : makeVector(Lanes);
    };
    auto Add = [&](Expr Sum, Expr Factor, Expr Operand) {
      B.assign(Sum,
               call(Name, Sum.type(), 4, {Factor, Pick(Operand, {0, 1}), Sum}));
    };
    for (int64_t F = 0; F < ColumnFragments; ++F)
      for (int64_t R = 0; R < RowFragments; ++R)
        Add(Sums[R * ColumnFragments + F], Factors[F * Halves + Half],
            Operands[R]);
    for (size_t R = 0; R < OperandSums.size(); ++R)
      Add(OperandSums[R], Pick(Values[0], {0, 0, 1, 1}), Operands[R]);
  }
}

void MatrixEmitter::accumulate() {
  prepareWeights();
  Index Rows;
  for (int64_t R = 0; R < RowFragments; ++R)
    Rows.push_back(
        B.let("m", rowOf(Number.end()[-2], Group + R * FragmentRows)));
  auto AtTap = [&](const Index &Tap) {
    forEachStep(B, Depth, How, [&](Expr Step) {
      SmallVector<Expr> Values{onesWords(Step)};
      for (Expr Row : Rows)
        Values.push_back(operandWords(Row, Tap, Step));
      for (int64_t F = 0; F < ColumnFragments; ++F)
        for (int64_t Half = 0; Half < Halves; ++Half)
          Values.push_back(
              weightWords(Tap, {Step, Number.back(), F, Half, InWave}));
      combineReads(Values, VectorBytes);
      return StepCode{Values,
                      [this](ArrayRef<Expr> Ready) { multiply(Ready); }};
    });
  };
  Shape Window = extentsOf(ArrayRef<Expr>(S.InnerAxes).drop_back());
  B.loops("r", Window, AtTap, How.UnrollsWindow ? elementCount(Window) : 1);
}

void MatrixEmitter::store() {
  Expr Lane = makeAxis("lane", How.Lanes);
  SmallVector<StorePoint> Points;
  for (int64_t R = 0; R < RowFragments; ++R)
    for (int Odd = 0; Odd < 2; ++Odd) {
      Index At = Number, Lanes;
      At.back() = firstColumnOf(Number.back(), Group) + Lane;
      At.end()[-2] = B.let(
          "m", rowOf(Number.end()[-2], Quarter * 2 + (R * FragmentRows + Odd)));
      for (int64_t I = 0; I < How.Lanes; ++I)
        Lanes.push_back(
            laneOf(Sums[R * ColumnFragments + I / 2], I % 2 * 2 + Odd));
      Expr Result = makeVector(Lanes);
      if (S.FactorOffset)
        Result = Result - laneOf(OperandSums[R], Odd) * S.FactorOffset;
      Points.push_back({At, Result});
    }
  emitStores(B, S, Points, Lane);
}

} // namespace

void emitMatrixTiles(LoopBuilder &B, const Stage &Original, const Schedule &How,
                     const Team &Workers) {
  Stage S = withSignedFactor(How.MergesWindow ? mergeWindow(Original, How.Step)
                                              : Original);
  Expr InWave = B.let("in_wave", Workers.Id % WaveSize);
  Team Waves{Workers.Id / WaveSize, Workers.Size / WaveSize};
  Waves.forEach(B, tileCounts(S, How), [&](const Index &Number) {
    MatrixEmitter Emitter(B, S, How, Number, InWave);
    Emitter.accumulate();
    Emitter.store();
  });
}

} // namespace nnc
