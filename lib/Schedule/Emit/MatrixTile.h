//===- MatrixTile.h - A subgroup's sums on the matrix unit ------*- C++ -*-===//

#ifndef NNC_SCHEDULE_EMIT_MATRIXTILE_H
#define NNC_SCHEDULE_EMIT_MATRIXTILE_H

#include "Emitters.h"

namespace nnc {

/// The part of a slot that starts at a row or column of the product.
struct TileSlice {
  const LocalTile &Tile;
  Expr Slot, First;
};

/// Which column of a tile each position along one dimension of the instruction
/// stands for. It does not matter as long as the factor and the stores agree,
/// so each lane gets neighbouring columns, and stores them as one vector.
struct ColumnOrder {
  const MatrixInstruction &I;
  MatrixDim Dim;
  int64_t VectorWidth;

  /// The number of the vector, and the position in it.
  std::pair<Expr, Expr> locate(Expr Position) const;
};

/// An M by N tile of sums, as a grid of the instruction's fragments. Everything
/// that is known about the instruction comes from its table row.
class MatrixTile {
public:
  /// \p Lane is this work-item's number in the subgroup.
  MatrixTile(KernelBuilder &B, const MatrixInstruction &I, int64_t M, int64_t N,
             Expr Lane);

  int64_t fragmentsAlong(MatrixDim Dim) const {
    return Dim == MatrixDim::M ? FragmentsM : FragmentsN;
  }
  Expr sum(int64_t M, int64_t N) const { return Sums[M * FragmentsN + N]; }

  /// What multiply() takes for instruction number \p Slice along K: A's
  /// fragments along M, or B's along N. An asynchronous instruction gets
  /// descriptors, and just one for B.
  Index fragmentsOf(MatrixDim Dim, const TileSlice &From, int64_t Slice) const;
  void multiply(ArrayRef<Expr> A, ArrayRef<Expr> OfB, bool Accumulates = true,
                bool BIsTransposed = false) const;
  /// Waits until at most \p Pending asynchronous batches are in flight.
  void await(int Pending) const;

  struct ResultVector {
    /// Its row in the tile is this plus laneRow().
    int64_t RowOffset;
    /// Its number along that row.
    Expr Number;
    Expr Values;
  };
  /// This lane's sums, by column and then by row.
  SmallVector<ResultVector> results(const ColumnOrder &Order) const;
  Expr laneRow(const ColumnOrder &Order) const;
  /// The results of a tile that starts at \p FirstRow and \p FirstColumn of a
  /// block. \p InVector runs along each vector.
  SmallVector<StorePoint> storePoints(const ColumnOrder &Order, Expr FirstRow,
                                      Expr FirstColumn, Expr InVector) const;
  /// The bits in which the numbers of a row's lanes differ.
  SmallVector<int> masksAlongRow() const;
  /// Where columns cannot be permuted beforehand, the lanes of a row exchange
  /// \p Narrow, their parts of each fragment, so that each has whole rows of
  /// fragments. Nothing changes if those cannot be shared out evenly.
  SmallVector<ResultVector>
  widenByShuffles(SmallVector<ResultVector> Narrow) const;

private:
  KernelBuilder &B;
  const MatrixInstruction &I;
  int64_t FragmentsM, FragmentsN;
  Expr Lane;
  std::vector<Expr> Sums;
};

/// Runs the stores of \p Block for \p Points, a few at a time, so that what the
/// epilogue reads and computes fits beside the sums.
void emitEpilogue(KernelBuilder &B, const Stage &Block,
                  ArrayRef<StorePoint> Points, Expr Lane);

} // namespace nnc

#endif // NNC_SCHEDULE_EMIT_MATRIXTILE_H
