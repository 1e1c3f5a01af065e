//===- Normalizations.h - Finds values divided by their row's size -*- C++ -*-//
//
// Intervals cannot bound `x / sqrt(sum(x * x))` or `exp(x) / sum(exp(x))`, as
// they forget that the numerator is one of the sum's terms. This finds such
// quotients, in however many stages a model spells them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_PASSES_PRECISION_NORMALIZATIONS_H
#define NNC_LIB_PASSES_PRECISION_NORMALIZATIONS_H

#include "compiler/Passes/BufferUses.h"

namespace nnc {

/// One of \p Count elements, divided by a norm of them all.
struct Normalized {
  Expr Element;
  int64_t Count;
  /// The most that the quotient's absolute value can be.
  double Bound;
};

class Normalizations {
public:
  explicit Normalizations(Block &Body);

  /// \p Value, with what \p StandIn gives in place of each such quotient.
  Expr replace(Expr Value,
               function_ref<Expr(const Normalized &)> StandIn) const;

private:
  /// A value that is at least (if Power is positive) or at most (if negative)
  /// `Scale * sum(Term over InnerAxes)^Power`. No term is negative.
  struct Statistic {
    Expr Term;
    Index InnerAxes;
    double Scale = 1, Power = 1;

    Statistic raisedTo(double Exponent) const;
  };
  struct StoredStatistic {
    Statistic Value;
    Index Axes;
  };

  void note(const BufferUses &Uses, size_t Position);
  std::optional<Statistic> statisticOf(Expr E, int Depth = 0) const;
  /// Null unless the product \p Product has such a quotient.
  Expr replaceInProduct(Expr Product,
                        function_ref<Expr(const Normalized &)> StandIn) const;

  /// By a reduction's Result, and by the buffer that holds one.
  llvm::DenseMap<Expr, Statistic> Sums;
  llvm::DenseMap<const Buffer *, StoredStatistic> Stored;
};

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_NORMALIZATIONS_H
