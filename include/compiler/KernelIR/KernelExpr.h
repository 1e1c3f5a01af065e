//===- KernelExpr.h - The kernel level's expressions ------------*- C++ -*-===//
//
// The same expressions as the tensor level's, with vectors, and with flat reads
// in place of loads and guards. An operand of a vector operation may be a
// scalar, which all lanes share.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_KERNELIR_KERNELEXPR_H
#define NNC_KERNELIR_KERNELEXPR_H

#include "compiler/IR/Program.h"

namespace nnc {

/// \p Lanes elements from \p Offset on; where \p When is false, \p Otherwise
/// and no access. A buffer of Bool is read as U8.
Expr read(const Buffer *From, Expr Offset, unsigned Lanes = 1,
          Expr When = boolean(true), Expr Otherwise = {});
/// Whether a Read's address is a multiple of its size.
inline bool isAligned(Expr Read) { return Read.word() != 0; }
/// Whether an access of \p Bytes at \p Offset in \p B is known to be aligned.
bool isAligned(const Buffer *B, Expr Offset, int64_t Bytes);
Expr addressOf(const Buffer *B, Expr Offset);

Expr makeVector(ArrayRef<Expr> Lanes);
Expr laneOf(Expr Vector, unsigned Position);
/// \p Count lanes of \p Vector, from \p First on.
Expr sliceOf(Expr Vector, unsigned First, unsigned Count);
/// The bytes of \p Lanes values, which \p X holds or repeats, as \p To.
Expr reinterpret(Scalar To, Expr X, unsigned Lanes);

/// A call of one of the target's built-ins.
Expr call(StringRef Name, Scalar Type, unsigned Lanes, ArrayRef<Expr> Args);
/// A built-in on scalars, applied to each lane.
Expr callPerLane(StringRef Name, Scalar Type, unsigned Lanes,
                 ArrayRef<Expr> Args);
inline bool isPerLane(Expr Call) { return Call.word() != 0; }

/// Turns each guard into conditions on the reads below it. \p E is needed only
/// where \p When holds.
Expr predicate(Expr E, Expr When = boolean(true));

/// \p E for all values of the axis \p Lane at once, and with \p Vectors in
/// place of its keys. A scalar results if nothing varies.
Expr vectorize(Expr E, Expr Lane, const Substitution &Vectors = Substitution());

/// Replaces scalar reads of neighbouring elements by lanes of aligned reads of
/// up to \p MaxBytes.
void combineReads(llvm::MutableArrayRef<Expr> Values, int64_t MaxBytes);

} // namespace nnc

#endif // NNC_KERNELIR_KERNELEXPR_H
