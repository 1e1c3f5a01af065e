//===- Weights.h - The sizes of constants -----------------------*- C++ -*-===//

#ifndef NNC_LIB_PASSES_PRECISION_WEIGHTS_H
#define NNC_LIB_PASSES_PRECISION_WEIGHTS_H

#include "Magnitude.h"
#include "compiler/IR/Program.h"

#include <map>

namespace nnc {

/// Norms of the rows of weights, where a row is what one result sums over.
struct RowNorms {
  double LargestL1 = 0;
  /// The root mean square over all rows, and the largest: of a row's length,
  /// and of its sum.
  double TypicalL2 = 0, LargestL2 = 0;
  double TypicalSum = 0, LargestSum = 0;
};

/// Reads each float constant once, and remembers.
class WeightSizes {
public:
  const Magnitude &elementsOf(const Buffer *Constant);
  /// None unless \p Side is an element of a float constant, or zero, and no
  /// two points of \p InnerAxes have the same one.
  std::optional<RowNorms> rowsOf(Expr Side, ArrayRef<Expr> InnerAxes);

private:
  /// \p IsSummed says which dimensions lie within a row.
  const RowNorms &measure(const Buffer *Constant,
                          const std::vector<bool> &IsSummed);

  std::map<const Buffer *, Magnitude> Elements;
  std::map<std::pair<const Buffer *, std::vector<bool>>, RowNorms> Rows;
};

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_WEIGHTS_H
