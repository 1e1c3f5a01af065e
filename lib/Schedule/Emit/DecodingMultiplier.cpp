//===- DecodingMultiplier.cpp - Packed weights as fragments ---------------===//
//
// An asynchronous instruction can take its A from registers. With the weights
// as that A, they never pass through local memory, whose bandwidth would bound
// the product. The sums are then transposed: a fragment's rows are the result's
// columns.
//
//===----------------------------------------------------------------------===//

#include "Multiplier.h"

namespace nnc {
namespace {

/// No more than a step has, so that waiting for one also ends the step before.
constexpr int FragmentsInFlight = 4;

class DecodingMultiplier final : public Multiplier {
public:
  DecodingMultiplier(KernelBuilder &B, const Schedule &Sched,
                     const LocalTile &Operands, TileCopy::Source Weight,
                     int64_t Steps, Expr Id, const Target &T)
      : B(B), I(*Sched.Instruction), T(T), Operands(Operands),
        Slices(Sched.TileK / I.K), Order{I, MatrixDim::M, Sched.VectorWidth},
        Step(makeAxis("k", Steps)),
        FirstRow(Id / I.lanes() / Sched.TilesN * Sched.TileM),
        FirstColumn(Id / I.lanes() % Sched.TilesN * Sched.TileN),
        Sums(B, I, Sched.TileN, Sched.TileM, Id % I.lanes()) {
    assert(Sched.TileN == I.M && Slices >= FragmentsInFlight);
    for (int64_t Slice = 0; Slice < Slices; ++Slice)
      for (int E = 0; E < I.A.Element.size(); ++E) {
        auto PositionAlong = [&](MatrixDim Dim) {
          return I.A.Lane.positionAlong(Dim, Id % I.lanes()) +
                 I.A.Element.positionAlong(Dim, E);
        };
        auto [Vector, InVector] = Order.locate(PositionAlong(MatrixDim::M));
        Weights.push_back(beforeRounding(
            Weight(Step, FirstColumn + Vector * Order.VectorWidth + InVector,
                   Slice * I.K + PositionAlong(MatrixDim::K))));
      }
    combineReads(Weights, T.VectorBytes);
    Words = wordsToDecode(Weights, Step);
    for (Expr Word : Words) {
      Arrived.push_back(B.declare("arrived", wordAt(Word, 0), Word.lanes()));
      Coming.push_back(B.declare("ahead", wordAt(Word, 1), Word.lanes()));
    }
  }

  /// A fragment's registers are free again once its instruction has ended. The
  /// unit has the later ones to work on meanwhile.
  void accumulate(Pipeline &Steps) override {
    Steps.run([&](Expr Now, Expr Slot, Pipeline::Advance Advance) {
      for (int64_t Slice = 0; Slice < Slices; ++Slice) {
        Sums.await(FragmentsInFlight - 1);
        Expr OfA = fragmentOf(Slice);
        B.matrixBatch([&] {
          Sums.multiply(OfA,
                        Sums.fragmentsOf(MatrixDim::N,
                                         {Operands, Slot, FirstRow}, Slice));
        });
      }
      Advance();
      // Behind the barrier, these reads get a whole step in which to arrive.
      for (auto [Word, Old, New] : llvm::zip(Words, Arrived, Coming)) {
        B.assign(Old, New);
        B.assign(New, wordAt(Word, Now + 2));
      }
    });
    Sums.await(0);
  }

  SmallVector<StorePoint> results(Expr Lane) const override {
    return Sums.storePoints(Order, FirstRow, FirstColumn, Lane);
  }

private:
  Expr wordAt(Expr Word, Expr Number) const {
    return substitute(Word, Step, min(Number, Step.extent() - 1));
  }

  Expr fragmentOf(int64_t Slice) const {
    size_t Size = I.A.Element.size();
    Expr Values = makeVector(ArrayRef<Expr>(Weights).slice(Slice * Size, Size));
    Values = joinMasksAndFlips(substitute(Values, Words, Arrived), T);
    Expr Packed = reinterpret(Scalar::I32, cast(I.TypeA, Values), Size);
    return B.declare("words", Packed, Packed.lanes());
  }

  KernelBuilder &B;
  const MatrixInstruction &I;
  const Target &T;
  const LocalTile &Operands;
  int64_t Slices;
  ColumnOrder Order;
  Expr Step, FirstRow, FirstColumn;
  MatrixTile Sums;
  /// This lane's elements of each slice in any Step, the reads that they need,
  /// and the registers that hold those for two steps.
  Index Weights, Words, Arrived, Coming;
};

} // namespace

std::unique_ptr<Multiplier>
Multiplier::createDecoding(KernelBuilder &B, const Schedule &Sched,
                           const LocalTile &Operands, TileCopy::Source Weight,
                           int64_t Steps, Expr Id, const Target &T) {
  return std::make_unique<DecodingMultiplier>(B, Sched, Operands, Weight, Steps,
                                              Id, T);
}

} // namespace nnc
