//===- MatrixAttention.cpp - Attention on the matrix unit -----------------===//
//
// Two products share one Pipeline over the keys. The first one's sums are the
// scores; an online softmax turns them into weights where they are, and they
// become the second one's operand.
//
//===----------------------------------------------------------------------===//

#include "MatrixTile.h"
#include "Pipeline.h"

#include <cfloat>
#include <cmath>

namespace nnc {
namespace {

Expr fastExp2(Expr X) { return call("fast_exp2", Scalar::F32, 1, X); }
/// One instruction. A NaN that it drops still spoils its own exponential.
Expr fastMax(Expr A, Expr B) { return call("fmax", Scalar::F32, 1, {A, B}); }

class MatrixAttention {
public:
  MatrixAttention(KernelBuilder &B, Stage Block, const Schedule &Sched,
                  ArrayRef<LocalTile> Tiles, const Team &Workers,
                  const Target &T)
      : B(B), S(std::move(Block)), Sched(Sched), I(*Sched.Instruction),
        Queries(Tiles[0]), Keys(Tiles[1]), Values(Tiles[2]), Workers(Workers),
        T(T), Query(S.Axes.end()[-2]), Key(S.InnerAxes[0]),
        Lane(Workers.Id % I.lanes()),
        FirstRow(Workers.Id / I.lanes() * Sched.TileM),
        Order{I, MatrixDim::N, I.C.Element.countAlong(MatrixDim::N)},
        Scores(B, I, Sched.TileM, Sched.TileK, Lane),
        Sums(B, I, Sched.TileM, Sched.TileN, Lane) {
    S.substitute(ArrayRef<Expr>(S.Axes).drop_back(2),
                 Index(S.Axes.size() - 2, 0));
    // The logit's last scale joins that of the exponential.
    for (Logit = S.Operand; Logit.is(Op::Mul) && Logit.operand(1).is(Op::Const);
         Logit = Logit.operand(0)) {
      float Factor = decodeFloat(Scalar::F32, Logit.operand(1).word());
      if (!(Factor > 0))
        break;
      Scale *= Factor;
    }
    forEachElement(Scores, [&](Expr, int64_t Row, int64_t) {
      if (!Rows.count(Row))
        Rows[Row] = {B.declare("peak", -FLT_MAX, 1),
                     B.declare("total", 0.0F, 1)};
      return Expr();
    });
  }

  void accumulate() {
    Pipeline Steps = startPipeline();
    std::vector<Index> OfQueries;
    for (int64_t Slice = 0; Slice < Queries.Depth / I.K; ++Slice)
      OfQueries.push_back(
          Scores.fragmentsOf(MatrixDim::M, {Queries, 0, FirstRow}, Slice));
    Steps.run([&](Expr Step, Expr Slot, Pipeline::Advance Advance) {
      multiply(Scores, OfQueries, Keys, Slot, /*Accumulates=*/false);
      computeLogits(Step);
      exponentiate();
      multiply(Sums, weightFragments(), Values, Slot, /*Accumulates=*/true);
      Advance();
    });
  }

  void store() {
    for (auto &[Offset, Row] : Rows)
      Row.Total = B.let("norm", 1 / acrossRow(Row.Total, std::plus<>()));
    SmallVector<MatrixTile::ResultVector> Results = Sums.results(Order);
    for (MatrixTile::ResultVector &V : Results)
      V.Values = V.Values * Rows[V.RowOffset].Total;
    // A pair of halves from each lane would fill only half a sector.
    if (llvm::any_of(S.Stores, [](const Store &Out) {
          return Out.Target->Element == Scalar::F16;
        }))
      Results = Sums.widenByShuffles(std::move(Results));
    Expr InVector = makeAxis("lane", Results[0].Values.lanes());
    SmallVector<StorePoint> Points;
    for (const MatrixTile::ResultVector &V : Results) {
      Index At(S.Axes.size() - 2, 0);
      At.append(
          {queryAt(V.RowOffset), V.Number * InVector.extent() + InVector});
      Points.push_back({At, V.Values});
    }
    emitEpilogue(B, S, Points, InVector);
  }

private:
  /// The running maximum of a query's logits, and this lane's part of the sum
  /// of their exponentials.
  struct RowState {
    Expr Peak, Total;
  };

  Expr queryAt(int64_t RowOffset) const {
    return FirstRow + Scores.laneRow(Order) + RowOffset;
  }
  Expr extentAt(Expr OfQuery) const {
    return substitute(S.InnerExtent, Query, OfQuery);
  }

  /// \p Side at a position along each of two axes; zero beyond their ends.
  static Expr sideAt(Expr Side, ArrayRef<Expr> Axes, ArrayRef<Expr> At) {
    return guardSide(substitute(Side, Axes, At), inBounds(At, extentsOf(Axes)),
                     0);
  }

  Pipeline startPipeline() {
    int64_t MaxSteps = ceilDiv(Key.extent(), Sched.TileK);
    Expr Depth = S.Score.Axis;
    TileCopy OfQueries(
        B, Queries,
        [&](Expr, Expr Across, Expr Along) {
          return sideAt(S.Score.Query, {Query, Depth}, {Across, Along});
        },
        1, Workers, T);
    TileCopy OfKeys(
        B, Keys,
        [&](Expr Step, Expr Across, Expr Along) {
          return sideAt(S.Score.Key, {Key, Depth},
                        {Step * Sched.TileK + Across, Along});
        },
        MaxSteps, Workers, T);
    TileCopy OfValues(
        B, Values,
        [&](Expr Step, Expr Across, Expr Along) {
          return sideAt(S.Factor, {Key, S.Axes.back()},
                        {Step * Sched.TileK + Along, Across});
        },
        MaxSteps, Workers, T);
    // Steps that are hidden from all the block's queries are skipped.
    Expr Count =
        B.let("steps",
              (extentAt(Query.extent() - 1) + (Sched.TileK - 1)) / Sched.TileK);
    Pipeline Steps(B, {OfKeys, OfValues}, Sched, /*Lag=*/0, Count, Workers);
    OfQueries.start(0, 0);
    Steps.fill();
    OfQueries.finish(0);
    if (OfQueries.isAsync() && !OfKeys.isAsync() && !OfValues.isAsync()) {
      B.emit(Stmt::CommitCopies);
      B.emit(Stmt::AwaitCopies, Expr(0));
    }
    Steps.awaitFirst();
    return Steps;
  }

  /// \p OfA has the fragments for each slice of K.
  void multiply(const MatrixTile &Into, ArrayRef<Index> OfA,
                const LocalTile &OfB, Expr Slot, bool Accumulates) {
    auto AllSlices = [&] {
      for (size_t Slice = 0; Slice < OfA.size(); ++Slice)
        Into.multiply(
            OfA[Slice],
            Into.fragmentsOf(MatrixDim::N, {OfB, Slot, 0}, int64_t(Slice)),
            Accumulates || Slice > 0, !OfB.LinesRunAlongDepth);
    };
    I.isAsync() ? B.matrixBatch(AllSlices) : AllSlices();
    Into.await(0);
  }

  /// Visits this lane's elements of \p Tile, with the offsets of their row and
  /// column from the lane's first. What \p Visit returns, if not null, replaces
  /// the element.
  void forEachElement(const MatrixTile &Tile,
                      function_ref<Expr(Expr, int64_t, int64_t)> Visit) {
    const IndexLayout &Elements = I.C.Element;
    for (int64_t M = 0; M < Tile.fragmentsAlong(MatrixDim::M); ++M)
      for (int64_t N = 0; N < Tile.fragmentsAlong(MatrixDim::N); ++N) {
        Index New;
        for (int E = 0; E < Elements.size(); ++E)
          New.push_back(
              Visit(laneOf(Tile.sum(M, N), E),
                    M * I.M + Elements.positionAlong(MatrixDim::M, E),
                    N * I.N + Elements.positionAlong(MatrixDim::N, E)));
        if (!New[0])
          continue;
        combineReads(New, LocalTile::ChunkBytes);
        B.assign(Tile.sum(M, N), makeVector(New));
      }
  }

  void computeLogits(Expr Step) {
    Expr FirstKey =
        Step * Sched.TileK + I.C.Lane.positionAlong(MatrixDim::N, Lane);
    if (Logit != S.Score.Result)
      forEachElement(Scores, [&](Expr Score, int64_t Row, int64_t Column) {
        Expr At = FirstKey + Column;
        return predicate(substitute(Logit, {S.Score.Result, Query, Key},
                                    {Score, queryAt(Row), At}),
                         At < Key.extent());
      });
    B.when(extentAt(0) < (Step + 1) * Sched.TileK, [&] {
      forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t Column) {
        return select(Column < extentAt(queryAt(Row)) - FirstKey, Value,
                      -INFINITY);
      });
    });
  }

  /// Combines \p X over the lanes that hold parts of one row.
  Expr acrossRow(Expr X, function_ref<Expr(Expr, Expr)> Combine) {
    for (int Mask : Sums.masksAlongRow()) {
      X = B.let("part", X);
      X = Combine(X, shuffleXor(X, Mask));
    }
    return X;
  }

  /// Combines this lane's scores of each row, in a few independent chains.
  std::map<int64_t, Expr> reduceRows(function_ref<Expr(Expr, Expr)> Combine) {
    constexpr int64_t Chains = 2;
    std::map<std::pair<int64_t, int64_t>, Expr> Parts;
    forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t Column) {
      Expr &Part = Parts[{Row, Column % Chains}];
      Part = Part ? Combine(Part, Value) : Value;
      return Expr();
    });
    std::map<int64_t, Expr> Whole;
    for (auto [At, Part] : Parts) {
      Expr &Row = Whole[At.first];
      Row = Row ? Combine(Row, Part) : Part;
    }
    return Whole;
  }

  /// A bare score is scaled as its peak is subtracted, in one instruction. The
  /// rounding of a huge scaled peak would show, or even overflow the weights,
  /// so such a peak is subtracted beforehand.
  void exponentiateScores() {
    constexpr float LargestScaledPeak = 0x1p12F;
    std::map<int64_t, Expr> Shifts;
    Expr AnyHuge = boolean(false);
    for (auto &[Offset, Row] : Rows) {
      Shifts[Offset] = B.declare("shift", Row.Peak * -Scale, 1);
      AnyHuge = AnyHuge | (abs(Shifts[Offset]) > LargestScaledPeak);
    }
    B.when(AnyHuge, [&] {
      forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t) {
        return Value - Rows[Row].Peak;
      });
      for (auto [Offset, Shift] : Shifts)
        B.assign(Shift, 0.0F);
    });
    forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t) {
      return fastExp2(fma(Value, Scale, Shifts[Row]));
    });
  }

  /// Turns the logits into weights relative to each row's new peak, and scales
  /// the sums so far to that.
  void exponentiate() {
    // Of a weight, where the peak lags behind. It must fit a half.
    constexpr float MaxExponent = 8;
    auto Power = [&](Expr X, Expr Peak) {
      return fastExp2((X - Peak) * Scale);
    };
    std::map<int64_t, Expr> Decays;
    for (auto [Offset, Largest] : reduceRows(fastMax)) {
      Expr Peak = Rows[Offset].Peak, Old = B.let("old", Peak);
      Expr OfStep = acrossRow(Largest, fastMax);
      B.assign(Peak,
               decaysLazily(Sched)
                   ? select((OfStep - Old) * Scale > MaxExponent, OfStep, Old)
                   : fastMax(Old, OfStep));
      Decays[Offset] = B.let("decay", Power(Old, Peak));
    }
    if (Logit == S.Score.Result)
      exponentiateScores();
    else
      forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t) {
        return Power(Value, Rows[Row].Peak);
      });
    for (auto [Offset, Sum] : reduceRows(std::plus<>()))
      B.assign(Rows[Offset].Total,
               mulAdd(Rows[Offset].Total, Decays[Offset], Sum));
    Expr AnyDecays = boolean(!decaysLazily(Sched));
    for (auto [Offset, Decay] : Decays)
      AnyDecays = AnyDecays | ne(Decay, 1.0F);
    B.when(AnyDecays, [&] {
      forEachElement(Sums, [&](Expr Value, int64_t Row, int64_t) {
        return Value * Decays[Row];
      });
    });
  }

  /// The weights as the A of the second product. A lane holds the same
  /// positions of A as of C, so they stay in its registers.
  std::vector<Index> weightFragments() {
    std::map<std::pair<int64_t, int64_t>, Expr> Weights;
    forEachElement(Scores, [&](Expr Value, int64_t Row, int64_t Column) {
      Weights[{Row, Column}] = Value;
      return Expr();
    });
    const IndexLayout &Elements = I.A.Element;
    std::vector<Index> Fragments(Sched.TileK / I.K);
    for (int64_t Slice = 0; Slice < Sched.TileK / I.K; ++Slice)
      for (int64_t First = 0; First < Sched.TileM; First += I.M) {
        Index Lanes;
        for (int E = 0; E < Elements.size(); ++E)
          Lanes.push_back(Weights.at(
              {First + Elements.positionAlong(MatrixDim::M, E),
               Slice * I.K + Elements.positionAlong(MatrixDim::K, E)}));
        Expr Words = reinterpret(Scalar::I32, cast(I.TypeA, makeVector(Lanes)),
                                 Lanes.size());
        Fragments[Slice].push_back(B.declare("words", Words, Words.lanes()));
      }
    return Fragments;
  }

  KernelBuilder &B;
  Stage S;
  const Schedule &Sched;
  const MatrixInstruction &I;
  const LocalTile &Queries, &Keys, &Values;
  const Team &Workers;
  const Target &T;
  Expr Query, Key, Lane, FirstRow;
  ColumnOrder Order;
  MatrixTile Scores, Sums;
  /// A weight is `2^(Logit * Scale)`.
  Expr Logit;
  float Scale = M_LOG2E;
  /// By the row's offset from the lane's first.
  std::map<int64_t, RowState> Rows;
};

} // namespace

void emitMatrixAttention(KernelBuilder &B, const Stage &Block,
                         const Schedule &Sched, ArrayRef<LocalTile> Tiles,
                         const Team &Workers, const Target &T) {
  MatrixAttention Emitter(B, Block, Sched, Tiles, Workers, T);
  Emitter.accumulate();
  Emitter.store();
}

} // namespace nnc
