//===- SharedWeights.cpp - One layout for all entries ---------------------===//
//
// A kernel packs its weights in the order in which its schedule reads them. Two
// entries of different shapes choose different schedules, and would each store
// a copy. So weights that several entries read get their layout first, from the
// target alone, and the schedules take it as given. The bundle stores equal
// bytes once.
//
//===----------------------------------------------------------------------===//

#include "../Emit/Emitters.h"
#include "Planner.h"

#include <set>

namespace nnc {
namespace {

/// A further copy of smaller weights costs less than the speed it brings.
constexpr int64_t MinSharedWeights = 1 << 14;

/// The bytes of the model that \p E is computed from, if there is one source.
/// Entries have buffers of their own, but share those.
const void *sourceOf(Expr E) {
  const void *Found = nullptr;
  for (Expr Load : collect(E, Op::Load)) {
    const Buffer *B = Load.buffer();
    if (B->Kind != Storage::Constant || B->HasFinalLayout)
      return nullptr;
    if (B->size() >= MinSharedWeights)
      Found = B->Formula ? sourceOf(B->Formula) : B->Contents.bytes().data();
  }
  return Found;
}

/// How many neighbours along K the target multiplies at once, and so wants side
/// by side; 0 for all of K.
int64_t runAlongDepth(const Stage &S, const Target &T) {
  if (is8Bit(S.Factor.type()) && T.Dot == DotProduct::Pairs)
    return S.InnerAxes.back().extent() % 2 == 0 ? 2 : 1;
  bool ReadsRows =
      (is8Bit(S.Factor.type()) && T.Dot == DotProduct::Bytes) ||
      llvm::any_of(T.MatrixInstructions, [&](const MatrixInstruction &I) {
        return I.TypeB == S.Factor.type();
      });
  return ReadsRows ? 0 : 1;
}

/// \p Known has the layouts of earlier factors. The tiers of an entry have the
/// same factors, which are then packed once.
void fixLayout(Stage &S, const Target &T, llvm::DenseMap<Expr, Expr> &Known) {
  if (T.Dot == DotProduct::Bytes)
    S = withSignedFactor(S);
  Index At;
  for (Expr Axis : ArrayRef<Expr>(S.Axes).drop_back())
    if (uses(S.Factor, Axis))
      At.push_back(Axis);
  Index Axes = At;
  Expr Formula = S.Factor, Column = S.Axes.back(), Depth = S.InnerAxes.back();
  auto Add = [&](Expr Axis, Expr Position) {
    Axes.push_back(Axis);
    At.push_back(Position);
  };
  int64_t Run = runAlongDepth(S, T);
  if (Run == 0)
    Add(Column, Column);
  for (Expr Axis : ArrayRef<Expr>(S.InnerAxes).drop_back(Run != 0))
    Add(Axis, Axis);
  if (Run != 0) {
    Expr Outer = makeAxis("r", Depth.extent() / Run),
         Inner = makeAxis("r", Run);
    Formula = substitute(Formula, Depth, Outer * Run + Inner);
    Add(Outer, Depth / Run);
    Add(Column, Column);
    Add(Inner, Depth % Run);
  }
  Buffer Shared{
      "shared", Storage::Constant, Formula.type(), extentsOf(Axes), {}, Axes,
      Formula};
  Shared.HasFinalLayout = true;
  Expr &Packed = Known[S.Factor];
  if (!Packed || !llvm::equal(Packed.operands(), At))
    Packed = load(Buffer::create(Shared), At);
  S.Factor = Packed;
}

} // namespace

void layOutSharedWeights(std::vector<Entry> &Entries, const Target &T) {
  auto WeightsOf = [](const Stage &S) {
    return isMatrixProduct(S) &&
                   llvm::none_of(S.freeVariables(),
                                 [&](Expr Var) { return uses(S.Factor, Var); })
               ? sourceOf(S.Factor)
               : nullptr;
  };
  std::map<const void *, std::set<const Entry *>> Readers;
  for (const Entry &E : Entries)
    forEachStage(E.Body, [&](const Stage &S) {
      if (const void *Weights = WeightsOf(S))
        Readers[Weights].insert(&E);
    });
  llvm::DenseMap<Expr, Expr> Known;
  for (Entry &E : Entries)
    forEachStage(E.Body, [&](Stage &S) {
      if (Readers[WeightsOf(S)].size() > 1)
        fixLayout(S, T, Known);
    });
}

} // namespace nnc
