//===- OverflowChecks.h - Fails a run in which a half overflows -*- C++ -*-===//

#ifndef NNC_LIB_PASSES_PRECISION_OVERFLOWCHECKS_H
#define NNC_LIB_PASSES_PRECISION_OVERFLOWCHECKS_H

#include "Magnitude.h"
#include "compiler/IR/Program.h"

namespace nnc {

/// Whether the float \p Value, which has magnitude \p Size, is finite but
/// rounds to an infinite half. An infinity does not count, so that the stages
/// after an overflow, which still run, do not report it as theirs.
Expr overflowsHalf(Expr Value, const Magnitude &Size);

/// Adds to stages a store to the fault word, with a message that names them.
class OverflowChecks {
public:
  OverflowChecks(Program &P, const Entry &E);

  /// For the results of \p S, where \p Overflows holds.
  void checkResults(Stage &S, Expr Overflows);
  /// For \p S, which copies \p Input to halves.
  void checkInput(Stage &S, const Buffer *Input, Expr Overflows);
  /// For the contraction \p S, which rounds a side as it reads it. An infinite
  /// side makes every sum with it infinite or NaN, so only sums are tested.
  void checkSides(Stage &S, bool InOperand, bool InFactor);
  /// Makes \p S fail the run with \p Message where \p Fails holds.
  void raise(Stage &S, Expr Fails, std::string Message);

private:
  void add(Stage &S, Expr Fails, StringRef What, StringRef NameToKeep = "");

  Program &P;
  const Entry &E;
  const Buffer *FaultWord = nullptr;
};

} // namespace nnc

#endif // NNC_LIB_PASSES_PRECISION_OVERFLOWCHECKS_H
