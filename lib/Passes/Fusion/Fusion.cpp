//===- Fusion.cpp - Removes the tensors between stages --------------------===//

#include "Fusion.h"

#include "compiler/Passes/Passes.h"

namespace nnc {

bool updatesInPlace(const Stage &S, const Buffer *B) {
  if (S.Form == Stage::Scan)
    return !S.reads(B);
  for (Expr Load : S.loads())
    for (const Store &Out : S.Stores)
      if (Load.buffer() == B && Out.Target == B &&
          offsetOf(Load) != Out.offset())
        return false;
  return true;
}

bool fillsBox(const Stage &S) {
  if (S.Form != Stage::Map || S.Stores.size() != 1 ||
      S.Stores[0].At.size() != S.Axes.size())
    return false;
  return llvm::all_of(llvm::zip(S.Stores[0].At, S.Axes), [](auto Pair) {
    return (std::get<0>(Pair) - std::get<1>(Pair)).is(Op::Const);
  });
}

static bool areDisjoint(const Store &A, const Store &B) {
  if (A.Target != B.Target)
    return true;
  for (size_t I = 0; I < A.At.size(); ++I)
    if (A.At[I].range().Max < B.At[I].range().Min ||
        B.At[I].range().Max < A.At[I].range().Min)
      return true;
  return false;
}

bool storeApart(const Stage &A, const Stage &B) {
  return llvm::all_of(A.Stores, [&](const Store &X) {
    return llvm::all_of(B.Stores,
                        [&](const Store &Y) { return areDisjoint(X, Y); });
  });
}

void moveTensor(BufferUses &Uses, const Buffer *Old, const Buffer *New,
                function_ref<Index(ArrayRef<Expr>)> Place) {
  SmallVector<size_t, 2> Users = Uses.of(Old).Readers;
  Users.append(Uses.of(Old).Writers);
  for (size_t Position : Users) {
    Stage S = Uses.stage(Position);
    S.transform([&](Expr Root) {
      return rewrite(Root, [&](Expr E) {
        return E.buffer() == Old ? load(New, Place(E.operands())) : E;
      });
    });
    for (Store &Out : S.Stores)
      if (Out.Target == Old) {
        Out.Target = New;
        Out.At = Place(Out.At);
      }
    Uses.replace(Position, std::move(S));
  }
}

unsigned depthOf(const Stage &S) {
  unsigned Depth = 0;
  for (Expr E : S.expressions())
    Depth = std::max(Depth, E.node()->Depth);
  return Depth;
}

void inlineViews(Block &Body) {
  BufferUses Uses(Body);
  inlineMaps(Uses, /*OnlyViews=*/true);
}

// Arithmetic goes to its producer before it goes to its consumer: a reduction's
// wide sums then never reach memory.
void fuse(Program &P) {
  for (Entry &E : P.Entries) {
    inlineViews(E.Body);
    if (followLayouts(E.Body))
      inlineViews(E.Body);
    BufferUses Uses(E.Body);
    nestJoins(Uses);
    mergeEpilogues(Uses, /*OnlyIntoReductions=*/true);
    inlineMaps(Uses, /*OnlyViews=*/false);
    mergeEpilogues(Uses, /*OnlyIntoReductions=*/false);
    inlineMaps(Uses, /*OnlyViews=*/false);
    distributeEpilogues(Uses);
    alignShapes(Uses);
  }
  removeDeadStages(P);
}

} // namespace nnc
