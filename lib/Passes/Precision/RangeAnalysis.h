//===- RangeAnalysis.h - The magnitudes of a program's floats ---*- C++ -*-===//

#ifndef NNC_LIB_PASSES_PRECISION_RANGEANALYSIS_H
#define NNC_LIB_PASSES_PRECISION_RANGEANALYSIS_H

#include "Normalizations.h"
#include "Weights.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc {

using BufferSet = llvm::DenseSet<const Buffer *>;
using Magnitudes = llvm::DenseMap<Expr, Magnitude>;

/// Gives each buffer one Magnitude, which covers all that is stored in it.
class RangeAnalysis {
public:
  /// A run fails if a value in one of \p Halves is beyond a half's range, so
  /// their readers may assume that none is.
  RangeAnalysis(Block &Body, WeightSizes &Weights, BufferSet Halves = {});

  /// Of what is stored in \p B, before any rounding to a half.
  Magnitude of(const Buffer *B) const;
  /// Of every subexpression of \p S.
  Magnitudes of(const Stage &S) const;

private:
  void sweepLoop(const Step &Loop);
  /// Returns whether a bound has moved. With \p Widen, it moves to its limit.
  bool noteStores(const Stage &S, bool Widen);
  void evaluate(Expr Root, Magnitudes &Known) const;
  void evaluateNormalized(Expr Root, Magnitudes &Known) const;
  Magnitude ofLoad(Expr Load) const;
  Magnitude ofResult(const Stage &S, const Magnitudes &Known) const;

  Normalizations Quotients;
  WeightSizes &Weights;
  BufferSet Halves;
  llvm::DenseMap<const Buffer *, Magnitude> Written;
};

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_RANGEANALYSIS_H
