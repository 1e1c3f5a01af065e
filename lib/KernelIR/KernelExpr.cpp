//===- KernelExpr.cpp - The kernel level's expressions --------------------===//

#include "compiler/KernelIR/KernelExpr.h"

namespace nnc {
namespace {

/// Local memory is aligned to this, and everything else to more.
constexpr int64_t MaxAlignment = 32;
constexpr int64_t ConstantAlignment = 64;

Expr makeRead(const Buffer *From, Scalar Type, unsigned Lanes, Expr Offset,
              Expr When, Expr Otherwise) {
  if (!Otherwise || When == boolean(true))
    Otherwise = constantWord(Type, 0);
  bool Aligned = isAligned(From, Offset, byteSize(Type) * Lanes);
  return build(
      {Op::Read, Type, Lanes, {Offset, When, Otherwise}, Aligned, From});
}

/// A word of type \p To that repeats the bits of \p Constant.
Expr repeatBits(Scalar To, Expr Constant) {
  int64_t Width = byteSize(Constant.type()) * 8;
  uint64_t Bits = uint64_t(Constant.word()) << (64 - Width) >> (64 - Width);
  for (; Width < 64; Width *= 2)
    Bits |= Bits << Width;
  return constantWord(To, Word(Bits));
}

/// Without a condition, the rows of a tile share one read of a bias.
bool isAlwaysSafe(Expr Read) {
  const Buffer *From = Read.buffer();
  return From->Kind == Storage::Constant && Read.lanes() == 1 &&
         Read.type() == From->Element &&
         Range{0, From->size() - 1}.contains(Read.operand(0).range()) &&
         collect(Read.operand(0), Op::Read).empty();
}

Expr restrict(Expr E, Expr When) {
  if (When == boolean(true))
    return E;
  return rewrite(E, [&](Expr Part) {
    if (!Part.is(Op::Read) || isAlwaysSafe(Part))
      return Part;
    return withOperands(
        Part, {Part.operand(0), When & Part.operand(1), Part.operand(2)});
  });
}

Expr lowerGuard(Expr Condition, Expr IfTrue, Expr IfFalse) {
  if (IfTrue.is(Op::Read) && IfTrue.operand(1) == boolean(true))
    return withOperands(IfTrue,
                        {restrict(IfTrue.operand(0), Condition), Condition,
                         restrict(IfFalse, logicalNot(Condition))});
  // Converting the border instead keeps the read and its condition together.
  if (IfTrue.is(Op::Cast) && IfFalse.is(Op::Const)) {
    Expr Fill = cast(IfTrue.operand(0).type(), IfFalse);
    if (cast(IfTrue.type(), Fill) == IfFalse)
      return cast(IfTrue.type(),
                  lowerGuard(Condition, IfTrue.operand(0), Fill));
  }
  return select(Condition, restrict(IfTrue, Condition),
                restrict(IfFalse, logicalNot(Condition)));
}

} // namespace

bool isAligned(const Buffer *B, Expr Offset, int64_t Bytes) {
  return B->Kind != Storage::Private &&
         Bytes <= (B->Kind == Storage::Constant ? ConstantAlignment
                                                : MaxAlignment) &&
         knownDivisor(Offset) * byteSize(B->Element) % Bytes == 0;
}

Expr read(const Buffer *From, Expr Offset, unsigned Lanes, Expr When,
          Expr Otherwise) {
  Scalar Type = From->Element == Scalar::Bool ? Scalar::U8 : From->Element;
  return makeRead(From, Type, Lanes, Offset, When, Otherwise);
}

Expr addressOf(const Buffer *B, Expr Offset) {
  return build({Op::Address, Scalar::I64, 1, Offset, 0, B});
}

Expr makeVector(ArrayRef<Expr> Lanes) {
  if (llvm::all_of(Lanes, [&](Expr Lane) { return Lane == Lanes[0]; }))
    return Lanes[0];
  bool IsWhole =
      Lanes[0].is(Op::Lane) && Lanes[0].operand(0).lanes() == Lanes.size();
  for (size_t I = 0; IsWhole && I < Lanes.size(); ++I)
    IsWhole = Lanes[I] == laneOf(Lanes[0].operand(0), I);
  if (IsWhole)
    return Lanes[0].operand(0);
  return build({Op::Vector, Lanes[0].type(), unsigned(Lanes.size()), Lanes});
}

Expr laneOf(Expr Vector, unsigned Position) {
  if (Vector.lanes() == 1)
    return Vector;
  if (Vector.is(Op::Vector))
    return Vector.operand(Position);
  return build({Op::Lane, Vector.type(), 1, Vector, Position});
}

Expr sliceOf(Expr Vector, unsigned First, unsigned Count) {
  Index Lanes;
  for (unsigned I = 0; I < Count; ++I)
    Lanes.push_back(laneOf(Vector, First + I));
  return makeVector(Lanes);
}

Expr reinterpret(Scalar To, Expr X, unsigned Lanes) {
  auto NewLanes = unsigned(byteSize(X.type()) * Lanes / byteSize(To));
  if (X.is(Op::Const))
    return repeatBits(To, X);
  if (X.lanes() < Lanes)
    X = build({Op::Vector, X.type(), Lanes, Index(Lanes, X)});
  else if (X.is(Op::Read) && isAligned(X) && X.operand(2).is(Op::Const))
    return makeRead(X.buffer(), To, NewLanes, X.operand(0), X.operand(1),
                    repeatBits(To, X.operand(2)));
  return X.type() == To ? X : build({Op::Bitcast, To, NewLanes, X});
}

Expr call(StringRef Name, Scalar Type, unsigned Lanes, ArrayRef<Expr> Args) {
  return build({Op::Call, Type, Lanes, Args, 0, nullptr, Name});
}

Expr callPerLane(StringRef Name, Scalar Type, unsigned Lanes,
                 ArrayRef<Expr> Args) {
  return build({Op::Call, Type, Lanes, Args, true, nullptr, Name});
}

Expr predicate(Expr E, Expr When) {
  return restrict(rewrite(E,
                          [](Expr Part) {
                            if (!Part.is(Op::Guard))
                              return Part;
                            return lowerGuard(Part.operand(0), Part.operand(1),
                                              Part.operand(2));
                          }),
                  When);
}

} // namespace nnc
