//===- AlignShapes.cpp - One shape on both sides of a reshape -------------===//
//
// A reshape that fusion has removed still shows in the positions of a load or a
// store. A tiled chain needs them plain, to tell which part a tile reads.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

Shape withoutOnes(Shape Dims) {
  llvm::erase_value(Dims, 1);
  return Dims;
}

/// Gives \p B the shape \p Dims, with its elements in the same order.
void reshapeTensor(BufferUses &Uses, const Buffer *B, const Shape &Dims,
                   function_ref<Index(ArrayRef<Expr>)> Place) {
  Buffer Description{B->Name, B->Kind, B->Element, Dims};
  Description.Values = B->Values;
  moveTensor(Uses, B, Buffer::create(std::move(Description)), Place);
}

/// Makes the axes of extent 1 in \p Out's target those of the stage \p S.
void alignOnes(BufferUses &Uses, const Stage &S, const Store &Out) {
  const Buffer *B = Out.Target;
  Shape Old = B->Dims, Dims = extentsOf(S.Axes);
  if (Old == Dims || withoutOnes(Old) != withoutOnes(Dims) ||
      Out.offset() != linearize(S.Axes, Dims))
    return;
  reshapeTensor(Uses, B, Dims, [&](ArrayRef<Expr> At) {
    Index New;
    size_t Next = 0;
    for (int64_t Extent : Dims) {
      while (Extent != 1 && Old[Next] == 1)
        ++Next;
      New.push_back(Extent == 1 ? Expr(0) : At[Next++]);
    }
    return New;
  });
}

/// The first of two axes of \p B that \p Reader walks as one, if there is one.
std::optional<size_t> mergedAxis(const Stage &Reader, const Buffer *B) {
  for (Expr Load : Reader.loads())
    for (size_t I = 0; Load.buffer() == B && I + 2 < B->Dims.size(); ++I)
      for (Expr Axis : Reader.Axes)
        if (B->Dims[I] > 1 && B->Dims[I + 1] > 1 &&
            Load.operand(I) == Axis / B->Dims[I + 1] &&
            Load.operand(I + 1) == Axis % B->Dims[I + 1])
          return I;
  return std::nullopt;
}

/// Makes the map at \p Position compute an image as the tokens that it is read
/// as next.
void alignRows(BufferUses &Uses, size_t Position) {
  Stage S = Uses.stage(Position);
  const Buffer *B = S.Stores[0].Target;
  ArrayRef<size_t> Readers = Uses.of(B).Readers;
  if (Readers.empty() || Readers[0] <= Position ||
      Uses.stage(Readers[0]).Form != Stage::Reduce)
    return;
  std::optional<size_t> First = mergedAxis(Uses.stage(Readers[0]), B);
  if (!First)
    return;
  size_t I = *First;
  int64_t Width = B->Dims[I + 1];
  Expr Token = makeAxis(S.Axes[I].name(), B->Dims[I] * Width);
  S.substitute({S.Axes[I], S.Axes[I + 1]}, {Token / Width, Token % Width});
  S.Axes[I] = Token;
  S.Axes.erase(S.Axes.begin() + I + 1);
  Shape Dims = extentsOf(S.Axes);
  Uses.replace(Position, std::move(S));
  reshapeTensor(Uses, B, Dims, [&](ArrayRef<Expr> At) {
    Index New(At.begin(), At.end());
    New[I] = At[I] * Width + At[I + 1];
    New.erase(New.begin() + I + 1);
    return New;
  });
}

} // namespace

void alignShapes(BufferUses &Uses) {
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Stage &S = Uses.stage(Position);
    for (size_t I = 0; I < S.Stores.size(); ++I)
      if (S.Form != Stage::Scan && Uses.isValue(S.Stores[I].Target))
        alignOnes(Uses, S, S.Stores[I]);
    if (S.Form == Stage::Map && S.Stores.size() == 1 &&
        Uses.isValue(S.Stores[0].Target) && S.definesWhole(S.Stores[0]) &&
        S.needed() == boolean(true))
      alignRows(Uses, Position);
  }
}

} // namespace nnc
