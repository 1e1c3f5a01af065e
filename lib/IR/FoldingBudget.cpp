//===- FoldingBudget.cpp - Bounds the work on constants -------------------===//

#include "compiler/IR/FoldingBudget.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// Arithmetic on shapes is free, so that it goes on when nothing is left.
constexpr int64_t FreeAmount = 1024;

/// The scalar operations that \p Roots take at each of \p Points, with those of
/// the formulas that they read.
uint64_t workOf(ArrayRef<Expr> Roots, uint64_t Points) {
  uint64_t Work = 0;
  walk(Roots, [&](Expr E) {
    Work = llvm::SaturatingAdd(Work, Points);
    if (const Buffer *B = E.buffer(); B && B->Formula)
      Work = llvm::SaturatingAdd(Work, workOf(B->Formula, B->size()));
  });
  return Work;
}

uint64_t workOf(const Stage &S) {
  // The interpreter takes as long for one point as for this many.
  constexpr uint64_t LeastWidth = 8;
  uint64_t Outer = elementCount(extentsOf(S.Axes));
  uint64_t Inner = elementCount(extentsOf(S.InnerAxes));
  if (S.Form == Stage::Scan)
    Outer = std::max(Outer, LeastWidth);
  uint64_t Points = llvm::SaturatingMultiply(Outer, Inner);
  return S.reduces() ? llvm::SaturatingAdd(workOf(S.term(), Points),
                                           workOf(S.storeExpressions(), Outer))
                     : workOf(S.storeExpressions(), Points);
}

} // namespace

FoldingBudget::FoldingBudget(int64_t StoredBytes)
    : BytesLeft(MaxFoldedBytes.at(StoredBytes)),
      WorkLeft(MaxFoldingWork.at(StoredBytes)) {}

bool FoldingBudget::spend(int64_t Bytes, int64_t Work) {
  if (std::max(Bytes, Work) <= FreeAmount)
    return true;
  if (Bytes > BytesLeft || Work > WorkLeft)
    return false;
  BytesLeft -= Bytes;
  WorkLeft -= Work;
  return true;
}

bool FoldingBudget::spend(const Buffer *Result, ArrayRef<Stage> Writers) {
  uint64_t Work = 0;
  for (const Stage &S : Writers)
    Work = llvm::SaturatingAdd(Work, workOf(S));
  return spend(Result->bytes(), int64_t(std::min<uint64_t>(Work, INT64_MAX)));
}

} // namespace nnc
