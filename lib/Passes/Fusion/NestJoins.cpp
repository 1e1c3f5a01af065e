//===- NestJoins.cpp - A concatenation inside another one -----------------===//
//
// Each layer of a dense block appends its result to all that came before. With
// every such tensor stored as a part of the next, nothing is copied.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

/// Each nesting moves all parts so far. This keeps the time linear.
constexpr size_t MaxNestedParts = 64;

/// The concatenation that the map at \p Position copies, whole and finished,
/// into a part of another that nothing has touched yet; or null.
const Buffer *copiedJoin(const BufferUses &Uses, size_t Position) {
  const Stage &S = Uses.stage(Position);
  if (!fillsBox(S))
    return nullptr;
  const Store &Out = S.Stores[0];
  const Buffer *Inner = Out.Value.buffer(), *Outer = Out.Target;
  if (!Inner || Inner->Kind != Storage::Temporary ||
      Outer->Kind != Storage::Temporary || Out.When != boolean(true) ||
      Out.Needed != boolean(true) || extentsOf(S.Axes) != Inner->Dims ||
      offsetOf(Out.Value) != linearize(S.Axes, Inner->Dims))
    return nullptr;
  const BufferUses::Accesses &In = Uses.of(Inner), &Around = Uses.of(Outer);
  auto IsEarlier = [&](size_t Writer) {
    return Writer < Position && Uses.inSameBlock(Writer, Position);
  };
  auto IsApart = [&](size_t Writer) {
    return Writer == Position || storeApart(S, Uses.stage(Writer));
  };
  bool Fits = In.Writers.size() > 1 && In.Writers.size() < MaxNestedParts &&
              !In.IsCondition && Around.Writers.size() > 1 &&
              !Around.Readers.empty() &&
              Around.Readers[0] > Around.Writers.back() &&
              llvm::all_of(In.Writers, IsEarlier) &&
              llvm::all_of(Around.Writers, IsApart);
  return Fits ? Inner : nullptr;
}

} // namespace

void nestJoins(BufferUses &Uses) {
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Buffer *Inner = copiedJoin(Uses, Position);
    if (!Inner)
      continue;
    Stage Copy = Uses.stage(Position);
    const Store &Into = Copy.Stores[0];
    auto Moved = [&](ArrayRef<Expr> At) {
      Index New;
      for (auto [Inside, Place, Axis] : llvm::zip(At, Into.At, Copy.Axes))
        New.push_back(Inside + (Place - Axis));
      return New;
    };
    Uses.replace(Position, {});
    moveTensor(Uses, Inner, Into.Target, Moved);
  }
}

} // namespace nnc
