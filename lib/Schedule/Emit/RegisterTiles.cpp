//===- RegisterTiles.cpp - A tile of results for each work-item -----------===//
//
// One emitter serves maps, reductions, sliding windows and matrix products. It
// copies the stage's expressions for each point of the tile; reads that several
// copies have in common are one expression, and so happen once.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

#include "compiler/IR/Interpreter.h"
#include "compiler/Target/InstructionSet.h"

#include <cmath>

namespace nnc {
namespace {

/// Calls \p Visit with each point of \p Extents, as constants.
void unroll(ArrayRef<int64_t> Extents,
            function_ref<void(const Index &)> Visit) {
  for (int64_t I = 0, Count = elementCount(Extents); I < Count; ++I)
    Visit(delinearize(I, Extents));
}

class TileEmitter {
public:
  TileEmitter(KernelBuilder &B, Stage Work, const Schedule &Sched,
              const Target &T, const Index &Number)
      : B(B), S(std::move(Work)), Sched(Sched), T(T), Number(Number),
        Lane(makeAxis("lane", Sched.VectorWidth)) {
    if (Sched.Multiplier == Unit::Dot)
      DotWidth = T.Dot == DotProduct::Bytes ? 4 : 2;
    MultipliesAsPairs = canMultiplyAsPairs();
    if (DotWidth == 4)
      S = withSignedFactor(S);
    Shape Tile = tileOf(S, Sched), Vectors = Tile;
    Vectors.back() /= Sched.VectorWidth;
    Within = makeAxes("j", Vectors);
    for (size_t I = 0; I < Tile.size(); ++I)
      Position.push_back(tileStart(Number[I], Tile[I], S.Axes[I].extent()) +
                         (I + 1 < Tile.size()
                              ? Within[I]
                              : Within[I] * Sched.VectorWidth + Lane));
    unroll(Vectors, [&](const Index &At) { Offsets.push_back(At); });
  }

  void run() {
    // The lanes of a wave that exchange their sums must all be there.
    Expr Needed = Sched.shuffles() ? boolean(true) : S.needed();
    B.when(
        predicate(mayHold(substitute(Needed, S.Axes, Position), withinTile())),
        [&] { emitTile(); });
  }

private:
  /// The variables that tell the points of the tile apart.
  Index withinTile() const {
    Index Variables = Within;
    Variables.push_back(Lane);
    return Variables;
  }

  void emitTile() {
    SmallVector<StorePoint> Points;
    for (const Index &Offset : Offsets)
      Points.push_back({positionAt(Offset), {}});
    if (S.Form == Stage::Scan)
      return loopsWhile(
          B, "r", extentsOf(S.InnerAxes),
          [&](const Index &Inner) {
            return substitute(substitute(S.Mask, S.Axes, Position), S.InnerAxes,
                              Inner);
          },
          withinTile(),
          [&](const Index &Inner) {
            Points[0].At.append(Inner);
            emitScanStep(Points[0]);
          });
    if (S.reduces()) {
      reduce();
      for (size_t I = 0; I < Points.size(); ++I)
        Points[I].Result = OperandSums.empty()
                               ? Sums[I]
                               : Sums[I] - operandSumOf(I) * S.FactorOffset;
    }
    if (Sched.Split.Merged > 1)
      return emitMergedStores(B, S, Sched, Points, Lane);
    if (S.reduces() && loopsOverStores(Sched, T))
      return storeRowByRow(Points);
    emitStores(B, S, Points, Lane);
  }

  /// Several stores share one branch, which spares a step that stores nothing
  /// their arithmetic.
  void emitScanStep(const StorePoint &Point) {
    if (S.Stores.size() == 1)
      return emitStores(B, S, Point, Lane);
    Expr First = S.Stores[0].When;
    auto IsAlike = [&](const Store &Out) { return Out.When == First; };
    Expr Shared = llvm::all_of(S.Stores, IsAlike) ? First : S.Mask;
    Stage Inside = S;
    for (Store &Out : Inside.Stores)
      Out.When = substitute(Out.When, Shared, boolean(true));
    Index Axes = S.Axes;
    Axes.append(S.InnerAxes);
    B.when(vectorize(substitute(predicate(Shared), Axes, Point.At), Lane),
           [&] { emitStores(B, Inside, Point, Lane); });
  }

  Index positionAt(const Index &Offset) const {
    Index At;
    for (Expr Along : Position)
      At.push_back(substitute(Along, Within, Offset));
    return At;
  }

  void storeRowByRow(ArrayRef<StorePoint> Points) {
    Scalar Type = S.Result.type();
    int64_t Width = Sched.VectorWidth;
    const Buffer *Results =
        B.array("sums", Type, int64_t(Points.size()) * Width,
                S.How == Combiner::Sum ? S.Result.range() : Range());
    for (size_t I = 0; I < Points.size(); ++I)
      B.write(Results, int64_t(I) * Width, Points[I].Result, Width);
    Shape Vectors = extentsOf(Within);
    auto StoreRow = [&](Index Offset) {
      SmallVector<StorePoint> Row;
      Offset.emplace_back();
      for (int64_t Column = 0; Column < Vectors.back(); ++Column) {
        Offset.back() = Column;
        Expr Result = read(Results, linearize(Offset, Vectors) * Width, Width);
        Row.push_back({positionAt(Offset), cast(Type, Result)});
      }
      emitStores(B, S, Row, Lane);
    };
    B.loops("j", ArrayRef<int64_t>(Vectors).drop_back(), StoreRow, 1);
  }

  size_t vectorsInRow() const { return Sched.TileN / Sched.VectorWidth; }
  Expr operandSumOf(size_t Point) const {
    return OperandSums[Point / vectorsInRow()];
  }

  void reduce() {
    Expr Zero = identityOf(S.How, S.Result.type());
    bool IsBounded =
        S.How == Combiner::Sum && !(DotWidth == 4 && S.FactorOffset);
    for (size_t I = 0; I < Offsets.size(); ++I)
      Sums.push_back(B.declare("acc", Zero, Sched.VectorWidth,
                               IsBounded ? S.Result.range() : Range()));
    if (DotWidth == 4 && S.FactorOffset)
      for (size_t I = 0; I < Offsets.size(); I += vectorsInRow())
        OperandSums.push_back(
            B.declare("total", 0, T.isCPU() ? Sched.VectorWidth : 1));
    prepareTerm();

    Expr Depth = S.InnerAxes.back();
    ArrayRef<Expr> Taps = ArrayRef<Expr>(S.InnerAxes).drop_back();
    auto MaskAt = [&](const Index &Tap) {
      return substitute(substitute(S.Mask, S.Axes, Position), Taps, Tap);
    };
    Index Varying = withinTile();
    auto AtTap = [&](const Index &Tap) {
      forEachStep(
          B, Depth.extent(), Sched,
          [&](Expr Step) { return stepCode(Tap, Step); },
          predicate(limitAlong(Depth, MaskAt(Tap), withinTile())));
    };
    Varying.push_back(Depth);
    if (Sched.UnrollsWindow)
      unroll(extentsOf(Taps), AtTap);
    else
      loopsWhile(B, "r", extentsOf(Taps), MaskAt, Varying, AtTap, 1);
  }

  /// Writes Operand and Factor in terms of the tile's own variables.
  void prepareTerm() {
    int64_t Depth = S.InnerAxes.back().extent();
    StepNumber = makeAxis("k", ceilDiv(Depth, Sched.TileK));
    Substep = makeAxis("u", ceilDiv(Sched.TileK, DotWidth));
    InDot = makeAxis("d", DotWidth);
    Expr Along = StepNumber * Sched.TileK + Substep * DotWidth + InDot;
    Inside = Along < Depth;
    auto Place = [&](Expr E) {
      return substitute(substitute(E, S.Axes, Position), S.InnerAxes.back(),
                        Along);
    };
    Operand = guardSide(Place(S.Operand), Inside);
    if (S.Factor)
      prepareFactor(Place(S.Factor));
  }

  /// Whether both sides fit 16 bits. With zeros in the high halves of the
  /// factor's lanes, a dot product of pairs then multiplies them.
  bool canMultiplyAsPairs() const {
    Range Short = rangeOf(Scalar::I16);
    return T.Instructions && T.Instructions->MultipliesAsPairs &&
           DotWidth == 1 && Sched.VectorWidth >= 4 && S.Factor &&
           S.Result.type() == Scalar::I32 &&
           Short.contains(S.Operand.range()) &&
           Short.contains((S.Factor - S.FactorOffset).range());
  }

  /// The narrowest type that costs the inner loop no more than it saves.
  Scalar widenedFactorType() const {
    Scalar Stored = S.Factor.type();
    if (isFloat(Stored))
      return Stored;
    if (S.FactorOffset && !is8Bit(Stored))
      return S.Result.type();
    Scalar Type = DotWidth == 2         ? Scalar::I16
                  : !isMatrixProduct(S) ? Scalar::I32
                  : S.FactorOffset      ? Scalar::I16
                                        : Stored;
    return byteSize(Type) >= byteSize(Stored) ? Type : Stored;
  }

  void prepareFactor(Expr Weights) {
    // Larger weights are widened as they are read: their bytes cost more.
    constexpr int64_t MaxWidenedWeights = 1 << 20;
    auto Widen = [&](Expr E) {
      if (MultipliesAsPairs)
        return (E - S.FactorOffset) & UINT16_MAX;
      return DotWidth == 4 ? E
                           : cast(widenedFactorType(),
                                  S.FactorOffset ? E - S.FactorOffset : E);
    };
    bool WidensLate = DotWidth != 4 &&
                      llvm::any_of(collect(Weights, Op::Read), [&](Expr Read) {
                        return Read.buffer()->size() > MaxWidenedWeights;
                      });
    Factor = predicate(WidensLate ? guardSide(Weights, Inside, S.FactorOffset)
                                  : guardSide(Widen(Weights), Inside, 0));
    StepsInHalf = canStepInHalf();
    if (isConstantData(Factor))
      if (Expr Packed = pack(Factor, packingOrder()))
        Factor = Packed;
    if (WidensLate)
      Factor = Widen(Factor);
  }

  /// Whether the products of one step can be summed as halves. If its weights
  /// add up to less than one, no such sum exceeds the largest operand.
  bool canStepInHalf() const {
    constexpr float MaxWeightOfStep = 0.98F; // Leaves room for rounding.
    if (!T.HasHalfArithmetic || Operand.type() != Scalar::F16 ||
        Factor.type() != Scalar::F16 || Sched.VectorWidth == 1 ||
        Sched.TileK < 4 || uses(Operand, Lane) || !isConstantData(Factor) ||
        !uses(Factor, Substep))
      return false;
    Expr Steps = pack(Factor, Substep);
    if (!Steps)
      return false;
    Data Weights = contentsOf(Steps.buffer());
    for (int64_t I = 0, Size = Steps.buffer()->size(); I < Size;) {
      float Weight = 0;
      for (int64_t End = I + Substep.extent(); I < End; ++I)
        Weight += std::fabs(Weights.floatAt(Scalar::F16, I));
      if (!(Weight <= MaxWeightOfStep))
        return false;
    }
    return true;
  }

  /// A CPU's work-item streams through its own weights; on a GPU neighbouring
  /// work-items read neighbouring weights at the same time.
  Index packingOrder() const {
    Index Order = T.isCPU() ? Number : Index();
    Order.append(S.InnerAxes.begin(), S.InnerAxes.end() - 1);
    bool StepIsVector = readsStepAsVector(Sched, byteSize(Factor.type()), T);
    Order.push_back(StepNumber);
    if (!StepIsVector)
      Order.push_back(Substep);
    Order.append(Within);
    if (!T.isCPU())
      Order.append(Number);
    Order.append({StepIsVector ? Substep : Lane, InDot});
    return Order;
  }

  /// Packs the values of \p E along InDot, and along Lane, into words.
  Expr words(Expr E, Scalar Word, int64_t Lanes) const {
    Expr Both = makeAxis("lane", Lanes * DotWidth);
    auto WordsOf = [&](Expr First, Expr Along) {
      Expr Placed = substitute(E, {Lane, InDot},
                               {First + Along / DotWidth, Along % DotWidth});
      return reinterpret(Word, vectorize(Placed, Along), Along.extent());
    };
    Expr Whole = WordsOf(0, Both);
    constexpr int64_t LongestOpenCLVector = 16;
    if (T.Instructions || Both.extent() <= LongestOpenCLVector ||
        Whole.is(Op::Read))
      return Whole;
    Index Each;
    for (int64_t I = 0; I < Lanes; ++I)
      Each.push_back(WordsOf(I, InDot));
    return makeVector(Each);
  }

  /// The same for the factor. One that is not packed lies along the lanes, so
  /// its rows are interleaved in registers.
  Expr factorWords(Expr F) const {
    if (!T.Instructions || isConstantData(F))
      return words(F, Scalar::I32, Sched.VectorWidth);
    int64_t Bits = 32 / DotWidth;
    Expr Word = 0;
    for (int64_t D = 0; D < DotWidth; ++D)
      Word = Word | (widen(substitute(F, InDot, Expr(D))) & ((1 << Bits) - 1))
                        << D * Bits;
    return vectorize(Word, Lane);
  }

  /// The operand, the factor and a mask of the operand's bytes that count, for
  /// each update of a sum.
  SmallVector<Expr> stepValues(const Index &Tap, Expr Step) const {
    Index Old(S.InnerAxes.begin(), S.InnerAxes.end() - 1), New = Tap;
    Old.push_back(StepNumber);
    New.push_back(Step);
    Expr StepOperand = predicate(substitute(Operand, Old, New));
    Expr StepFactor = Factor ? substitute(Factor, Old, New) : Expr(0);
    Expr StepInside = substitute(Inside, Old, New);
    SmallVector<Expr> Values;
    Index Vars = Within;
    Vars.push_back(Substep);
    for (int64_t U = 0; U < Substep.extent(); ++U) {
      Expr Needed = substitute(StepInside, Substep, Expr(U));
      if (Needed == boolean(false))
        break;
      Expr Mask = DotWidth == 4
                      ? words(cast(Scalar::I8, -cast(Scalar::I32, Needed)),
                              Scalar::I32, 1)
                      : 0;
      for (Index At : Offsets) {
        At.push_back(U);
        Expr A = substitute(StepOperand, Vars, At),
             F = substitute(StepFactor, Vars, At);
        if (DotWidth == 1)
          Values.append({vectorize(A, Lane), vectorize(F, Lane), 0});
        else
          Values.append({words(A,
                               DotWidth * byteSize(A.type()) == 4 ? Scalar::I32
                                                                  : Scalar::I16,
                               1),
                         factorWords(F), Mask});
      }
    }
    return Values;
  }

  StepCode stepCode(const Index &Tap, Expr Step) {
    SmallVector<Expr> Values = stepValues(Tap, Step);
    if (!T.isCPU())
      combineReads(Values, T.VectorBytes);
    return {Values, [this](ArrayRef<Expr> Ready) {
              if (StepsInHalf)
                return updateInHalf(Ready);
              for (size_t I = 0; I < Ready.size(); I += 3)
                update(I / 3 % Sums.size(), Ready[I], Ready[I + 1],
                       Ready[I + 2]);
            }};
  }

  void updateInHalf(ArrayRef<Expr> Values) {
    std::string Name = format("fma_half{}", Sched.VectorWidth);
    for (size_t Point = 0; Point < Sums.size(); ++Point) {
      Expr Step = constantOf(Scalar::F16, 0);
      for (size_t I = Point * 3; I < Values.size(); I += Sums.size() * 3)
        Step = call(Name, Scalar::F16, Sched.VectorWidth,
                    {Values[I], Values[I + 1], Step});
      B.assign(Sums[Point], Sums[Point] + cast(Scalar::F32, Step));
    }
  }

  void update(size_t Point, Expr A, Expr F, Expr Mask) {
    Expr Sum = Sums[Point];
    Scalar Type = Sum.type();
    StringRef Sign = nameOf(S.Operand.type());
    if (DotWidth == 4) {
      std::string Name = format("dot4_{}_i8", Sign);
      B.assign(Sum, callPerLane(Name, Type, Sched.VectorWidth, {A, F, Sum}));
      // Zeros among the ones, in place of the mask, crash Intel's CPU compiler.
      constexpr int32_t Ones = 0x01010101;
      if (!OperandSums.empty() && Point % vectorsInRow() == 0)
        B.assign(operandSumOf(Point),
                 call(Name, Type, operandSumOf(Point).lanes(),
                      {A & Mask, Ones, operandSumOf(Point)}));
    } else if (DotWidth == 2) {
      B.assign(Sum, call(format("dot2_{}", Sign), Type, Sched.VectorWidth,
                         {A, F, Sum}));
    } else if (MultipliesAsPairs) {
      B.assign(Sum,
               call("dot2_i16", Type, Sched.VectorWidth, {widen(A), F, Sum}));
    } else if (!S.Factor) {
      B.assign(Sum, combine(S.How, Sum, cast(Type, A)));
    } else {
      B.assign(Sum, isFloat(Type) ? mulAdd(A, F, Sum)
                                  : Sum + cast(Type, A) * cast(Type, F));
    }
  }

  KernelBuilder &B;
  Stage S;
  const Schedule &Sched;
  const Target &T;
  int64_t DotWidth = 1;
  bool StepsInHalf = false, MultipliesAsPairs = false;

  /// A point is tile Number, the vector Within it, and a Lane of that.
  const Index &Number;
  Index Within;
  Expr Lane;
  Index Position;
  /// All values of Within.
  std::vector<Index> Offsets;

  /// Likewise along the last inner axis; Inside is false beyond its end.
  Expr StepNumber, Substep, InDot, Inside;
  Expr Operand, Factor;
  Index Sums;
  /// For each row, what the factor's offset is multiplied by.
  Index OperandSums;
};

} // namespace

void emitRegisterTiles(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                       const Team &Workers, const Target &T) {
  Workers.forEach(
      B, tileCounts(S, Sched),
      [&](const Index &Number) { TileEmitter(B, S, Sched, T, Number).run(); },
      Sched.shuffles() ? T.Model.WaveSize : 1);
}

} // namespace nnc
