//===- PackedWeights.h - Codes that share a word ----------------*- C++ -*-===//

#ifndef NNC_PASSES_PACKEDWEIGHTS_H
#define NNC_PASSES_PACKEDWEIGHTS_H

#include "compiler/IR/Expr.h"

namespace nnc {

constexpr int WordBits = 32;

/// The two's complement code at bit \p Offset of \p Word, less any \p
/// ZeroPoint, as a float.
Expr floatOfCode(Expr Word, Expr Offset, int Bits, Expr ZeroPoint = {});

} // namespace nnc

#endif // NNC_PASSES_PACKEDWEIGHTS_H
