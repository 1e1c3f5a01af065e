//===- StageSummary.cpp - A stage in numbers ------------------------------===//

#include "StageSummary.h"

#include <cmath>
#include <numeric>

namespace nnc {
namespace {

Access describe(const Stage &S, const Buffer *B, Expr Offset) {
  Access A;
  A.Bytes = byteSize(B->Element);
  A.BufferSize = B->size();
  A.IsLocal = B->Kind == Storage::Local;
  auto StrideOf = [&](Expr Axis) {
    std::optional<int64_t> Stride = strideAlong(Offset, Axis);
    return Stride && *Stride >= 0 ? *Stride : Access::Irregular;
  };
  for (size_t I = 0; I < std::min<size_t>(3, S.Axes.size()); ++I)
    A.Stride[Column - I] = StrideOf(S.Axes.end()[-1 - ptrdiff_t(I)]);
  A.ColumnAlignment = knownDivisor(substitute(Offset, S.Axes.back(), Expr(0)));
  // An axis that a reshape has cut, as into heads, still has long runs. So
  // has a panel of weights.
  if (int64_t Run = B->HasFinalLayout ? 16 : 32;
      A.Stride[Column] == Access::Irregular &&
      S.Axes.back().extent() % Run == 0) {
    Expr First = makeAxis("i", S.Axes.back().extent() / Run) * Run;
    Expr Within = makeAxis("j", Run);
    if (strideAlong(substitute(Offset, S.Axes.back(), First + Within),
                    Within) == 1) {
      A.Stride[Column] = 1;
      A.ColumnAlignment =
          knownDivisor(substitute(Offset, S.Axes.back(), First));
    }
  }
  if (S.InnerAxes.empty())
    return A;
  A.Stride[Depth] = StrideOf(S.InnerAxes.back());
  A.DepthAlignment =
      knownDivisor(substitute(Offset, S.InnerAxes.back(), Expr(0)));
  for (Expr Inner : S.InnerAxes) {
    int64_t Step = StrideOf(Inner);
    for (int D : {Plane, Row, Column})
      if (Step > 0 && A.Stride[D] > 0 && A.Stride[D] % Step == 0 &&
          A.Stride[D] / Step < Inner.extent()) {
        A.Taps[D] = Inner.extent();
        A.Shift[D] = A.Stride[D] / Step;
      }
  }
  return A;
}

Access partialsAccess(const StageSummary &P, int64_t NumParts) {
  Access A;
  A.Bytes = byteSize(P.SumType);
  A.BufferSize = P.results() * NumParts;
  A.IsLocal = true;
  A.Stride = {P.Extent[Row] * P.Extent[Column], P.Extent[Column], 1, 0};
  A.ColumnAlignment = P.Extent[Column];
  return A;
}

/// Makes the parts of an interleaved split the columns.
void shiftAxes(StageSummary &P, int64_t NumParts) {
  P.Outer *= P.Extent[Plane];
  bool IsEven = P.Extent[Depth] % NumParts == 0;
  P.Extent = {P.Extent[Row], P.Extent[Column], NumParts,
              ceilDiv(P.Extent[Depth], NumParts)};
  P.IsProduct = false;
  for (Access &A : P.Accesses) {
    int64_t Along = A.Stride[Depth];
    A.Stride = {A.Stride[Row], A.Stride[Column],
                IsEven ? Along : Access::Irregular,
                Along < 0 ? Along : Along * NumParts};
    A.Taps = A.Shift = {1, 1, 1};
    A.ColumnAlignment = A.DepthAlignment;
    A.IsGuarded |= !IsEven;
  }
}

bool hasPlainSides(const Stage &S) {
  Expr Read = S.Operand;
  while (Read.is(Op::Guard) && Read.operand(2).is(Op::Const) &&
         !uses(Read.operand(0), S.InnerAxes.back()))
    Read = Read.operand(1);
  return Read.is(Op::Read) && isConstantData(S.Factor) &&
         llvm::none_of(collect(S.Factor, Op::Var), isSymbol);
}

} // namespace

StageSummary::StageSummary(const Stage &S)
    : Form(S.Form), IsInPlace(readsItsOutput(S)) {
  Shape Extents = extentsOf(S.Axes), Inner = extentsOf(S.InnerAxes);
  for (int D = Column; D >= Plane && !Extents.empty(); --D)
    Extent[D] = Extents.pop_back_val();
  Outer = elementCount(Extents);
  if (!Inner.empty())
    Extent[Depth] = Inner.pop_back_val();
  WindowRank = Inner.size();
  Window = elementCount(Inner);
  FirstWindow = Inner.empty() ? 1 : Inner[0];

  auto AddReads = [&](ArrayRef<Expr> Roots, bool InTerm, bool IsFactor) {
    bool IsGuarded = !collect(Roots, Op::Guard).empty();
    for (Expr Read : collect(Roots, Op::Read)) {
      Access &A =
          Accesses.emplace_back(describe(S, Read.buffer(), Read.operand(0)));
      A.InTerm = InTerm;
      A.IsFactor = IsFactor;
      A.IsPacked = IsFactor && isConstantData(S.Factor);
      A.IsGuarded = IsGuarded && !A.IsPacked;
    }
  };
  if (S.reduces()) {
    AddReads(S.Operand, true, false);
    TermWork = double(workOf(S.Operand));
    OperandType = S.Operand.type();
    SumType = S.Result.type();
  }
  if (S.Factor) {
    AddReads(S.Factor, true, true);
    FactorType = S.Factor.type();
    IsProduct = isMatrixProduct(S);
    HasPlainSides = hasPlainSides(S);
    HasFactorOffset = S.FactorOffset != (FactorType == Scalar::U8 ? 128 : 0);
  }
  // Each point of stacked products runs the stores of only one.
  Stage Typical = S;
  llvm::erase_if(Typical.Stores, [&](const Store &Out) {
    return substitute(Out.When, S.Axes[0], Expr(0)) == boolean(false);
  });
  if (Typical.Stores.empty())
    Typical.Stores = S.Stores;
  IsStacked = Typical.Stores.size() < S.Stores.size();
  AddReads(Typical.storeExpressions(), false, false);
  SmallVector<Expr> Values;
  for (const Store &Out : Typical.Stores) {
    // The elements of a tile share a check's branch.
    if (Out.raisesFault()) {
      ++StoreWork;
      continue;
    }
    Accesses.push_back(describe(S, Out.Target, Out.At[0]));
    Accesses.back().IsStore = true;
    Values.push_back(Out.Value);
  }
  // Where weights are decoded, each lane's shifts and masks are constants.
  constexpr int64_t DecodedLanes = 8;
  if (!S.reduces() && llvm::any_of(collect(Values, Op::Read), [](Expr Read) {
        return Read.buffer()->HasFinalLayout;
      }))
    for (Expr &Value : Values)
      Value = substitute(Value, S.Axes.back(), S.Axes.back() * DecodedLanes);
  StoreWork += double(workOf(Values));
}

bool StageSummary::hasPackedFactor() const {
  return llvm::any_of(Accesses, [](const Access &A) { return A.IsPacked; });
}

bool StageSummary::hasPlainRows(int64_t TileK) const {
  const Access &Operand = Accesses.front();
  return WindowRank == 0 && Extent[Depth] % TileK == 0 && !Operand.IsGuarded &&
         Operand.Stride[Row] != Access::Irregular;
}

double StageSummary::footprint() const {
  double Bytes = 0;
  for (const Access &A : Accesses) {
    if (A.IsLocal)
      continue;
    auto Elements = double(Outer);
    if (A.InTerm || Form == Stage::Scan)
      Elements *= double(Window * (A.Stride[Depth] ? Extent[Depth] : 1));
    for (int D : {Plane, Row, Column})
      if (A.Stride[D] != 0)
        Elements *= double((Extent[D] - 1) * A.Shift[D] + A.Taps[D]) /
                    double(A.Taps[D]);
    // Rows that were merged hide the overlap of their windows.
    if (IsProduct && A.InTerm && !A.IsFactor &&
        A.Stride[Row] == Access::Irregular)
      Elements /= std::sqrt(double(Window));
    Bytes += std::min(Elements, double(A.BufferSize)) * double(A.Bytes);
  }
  return Bytes;
}

std::pair<StageSummary, StageSummary>
StageSummary::split(ReductionSplit Split) const {
  StageSummary First = *this, Second = *this;
  llvm::erase_if(First.Accesses, [](const Access &A) { return !A.InTerm; });
  llvm::erase_if(Second.Accesses, [](const Access &A) { return A.InTerm; });
  First.Merged = Split.Merged;
  int64_t Left = Split.Parts / Split.Merged;
  if (Left > 1)
    First.StoreWork = 0;
  First.IsInPlace = false;
  Access Partial = partialsAccess(*this, Left);
  Partial.InTerm = true;
  Partial.Stride[Depth] = results();
  if (Split.Interleaved) {
    shiftAxes(First, Split.Parts);
    Partial.Stride = {Access::Irregular, Access::Irregular, Left, 1};
    Partial.DepthAlignment = Left;
  } else {
    First.Outer *= Split.Parts;
    int64_t &Shared =
        Split.Axis == WindowRank ? First.Extent[Depth] : First.Window;
    Shared = ceilDiv(Shared, Split.Parts);
    for (Access &A : First.Accesses)
      if (Split.Axis == WindowRank)
        A.DepthAlignment = std::gcd(A.DepthAlignment, Shared);
  }
  First.Accesses.push_back(partialsAccess(First, 1));
  First.Accesses.back().IsStore = true;

  Second.Accesses.push_back(Partial);
  Second.Form = Stage::Reduce;
  Second.Extent[Depth] = Left;
  Second.Window = Second.FirstWindow = 1;
  Second.WindowRank = 0;
  Second.TermWork = 0;
  Second.OperandType = SumType;
  Second.IsProduct = false;
  return {First, Second};
}

} // namespace nnc
