//===- Ranking.h - Finding the largest elements -----------------*- C++ -*-===//

#ifndef NNC_PASSES_LOWERING_RANKING_H
#define NNC_PASSES_LOWERING_RANKING_H

#include "compiler/Passes/Lowering/Lowering.h"

namespace nnc {

/// Packs an element of a row and its position into one integer, so that a plain
/// maximum finds both. The larger element has the larger key, and of two equal
/// ones, the earlier. The two float zeros are equal; a NaN ranks beyond the
/// infinity of its sign.
class RankKey {
public:
  explicit RankKey(int64_t RowLength);

  /// \p Value is a float or fits an I32.
  Expr of(Expr Value, Expr Position) const;
  Expr position(Expr Key) const;
  /// The value in the key of a float.
  Expr floatValue(Expr Key) const;

private:
  int64_t RowLength;
  /// The values that the low bits, which hold the position, can take.
  int64_t Slots;
};

/// For each row of the matrix \p Values, the positions of its \p Count largest
/// elements, in RankKey's descending order. Where a row has fewer, the others
/// are unspecified.
Tensor topPositions(Lowering &L, const Tensor &Values, int64_t Count);

/// The attribute of an operator that sorts, for algorithms that do the least
/// work but take each row on one thread. The results are the same.
constexpr llvm::StringLiteral SequentialAttr = "sequential";
/// Sets it wherever it applies. False if that is nowhere.
bool preferSequential(Graph &G);

/// Appends a scan over the axes \p Row and \p Steps, which makes all of \p
/// Stores at each step at which \p Mask holds.
void scanRows(Lowering &L, Expr Row, const Index &Steps, Expr Mask,
              ArrayRef<Store> Stores);

/// Some of the positions in each row of a matrix, in RankKey's descending
/// order.
struct SortedRows {
  Tensor Items, Counts;

  Expr position(Expr Row, Expr Rank) const;
};
/// Sorts those elements of \p Values for which \p Keeps holds, sequentially.
SortedRows sortByRadix(Lowering &L, const Tensor &Values,
                       Lowering::IndexFn Keeps);

} // namespace nnc

#endif // NNC_PASSES_LOWERING_RANKING_H
