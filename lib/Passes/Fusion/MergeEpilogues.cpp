//===- MergeEpilogues.cpp - Fuses a map into its producer -----------------===//
//
// A map that reads each element of a tensor exactly once can run at the point
// where that element is made. That puts activations, residual sums, transposes
// and the copies into a concatenation at the end of the convolution before. A
// map of a concatenation goes to the ends of all its parts.
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

/// More stores than this in one stage gain little and cost registers.
constexpr size_t MaxStores = 8;

/// The point of \p Consumer at which \p Load reads the element at \p Offset.
std::optional<Index> invert(const Stage &Consumer, Expr Load, Expr Offset) {
  return invertAccess(Consumer.Axes, offsetOf(Load), Load.buffer(), Offset);
}

/// One stage that does the work of both, which \p Load connects.
std::optional<Stage> merge(const Stage &Producer, const Stage &Consumer,
                           Expr Load) {
  const Store &Link = *llvm::find_if(Producer.Stores, [&](const Store &S) {
    return S.Target == Load.buffer();
  });
  if (Link.When != boolean(true) ||
      elementCount(extentsOf(Producer.Axes)) != Link.Target->size() ||
      !storeApart(Producer, Consumer))
    return std::nullopt;
  std::optional<Index> Point = invert(Consumer, Load, Link.offset());
  if (!Point)
    return std::nullopt;

  // The consumer's loads of what the producer stores become those values. They
  // stay hidden until the rest is checked, as they may read the same buffers.
  Expr Linked = makeVariable("linked", Load.type(), Load.range());
  Stage Tail = Consumer;
  Tail.substitute(Load, Linked);
  Tail.substitute(Consumer.Axes, *Point);
  Index Old{Linked}, New{Link.Value};
  for (Expr Other : Tail.loads())
    for (const Store &Out : Producer.Stores) {
      if (Out.Target != Other.buffer())
        continue;
      if (Out.When != boolean(true) || Out.offset() != offsetOf(Other))
        return std::nullopt;
      Old.push_back(Other);
      New.push_back(Out.Value);
    }
  Tail.substitute(Old, New);

  Stage Merged = Producer;
  Merged.Stores.append(Tail.Stores);
  Merged.addOrigins(Consumer);
  for (const Store &Out : Tail.Stores)
    if (!updatesInPlace(Merged, Out.Target))
      return std::nullopt;
  return Merged;
}

/// Whether \p S may move across the stages strictly between two positions.
bool canCross(const BufferUses &Uses, const Stage &S, size_t After,
              size_t Before) {
  for (Expr Load : S.loads())
    if (Uses.isWrittenBetween(Load.buffer(), After, Before))
      return false;
  for (const Store &Out : S.Stores) {
    if (Uses.isReadBetween(Out.Target, After, Before) ||
        (Uses.of(Out.Target).IsCondition && After + 1 != Before))
      return false;
    for (size_t Writer : Uses.of(Out.Target).Writers)
      if (After < Writer && Writer < Before &&
          !storeApart(S, Uses.stage(Writer)))
        return false;
  }
  return true;
}

bool tryMerge(BufferUses &Uses, size_t From, size_t Into, Expr Load) {
  const Stage &Producer = Uses.stage(Into), &Consumer = Uses.stage(From);
  bool Hoist = canCross(Uses, Consumer, Into, From);
  if (!Hoist && !canCross(Uses, Producer, Into, From))
    return false;
  std::optional<Stage> Merged = merge(Producer, Consumer, Load);
  if (!Merged || depthOf(*Merged) > MaxFusedDepth)
    return false;
  llvm::erase_if(Merged->Stores, [&](const Store &Out) {
    ArrayRef<size_t> Readers = Uses.of(Out.Target).Readers;
    return Uses.isValue(Out.Target) && Readers.equals(From) &&
           Producer.writes(Out.Target);
  });
  if (Merged->Stores.size() > MaxStores)
    return false;
  Uses.replace(Hoist ? From : Into, {});
  Uses.replace(Hoist ? Into : From, std::move(*Merged));
  return true;
}

/// Whether the store of the map at \p Position could as well be done, piece by
/// piece, by any stage from \p First on.
bool canStoreFrom(const BufferUses &Uses, size_t Position, size_t First,
                  const Buffer *Link) {
  Stage Rest = Uses.stage(Position);
  const Store &Out = Rest.Stores[0];
  Rest.transform([&](Expr Root) {
    return rewrite(Root, [&](Expr E) {
      return E.buffer() == Link ? makeVariable("linked", E.type()) : E;
    });
  });
  const Stage &Earliest = Uses.stage(First);
  return Out.When == boolean(true) && collect(Out.At, Op::Load).empty() &&
         !Rest.reads(Out.Target) && !Earliest.reads(Out.Target) &&
         storeApart(Rest, Earliest) && canCross(Uses, Rest, First, Position) &&
         llvm::none_of(Rest.loads(), [&](Expr Load) {
           return Earliest.writes(Load.buffer());
         });
}

/// Moves the map at \p Position into each of the stages that write a part of
/// what \p Load reads, if nothing else reads that.
bool tryDistribute(BufferUses &Uses, size_t Position, Expr Load) {
  const Buffer *Link = Load.buffer();
  const Stage &Consumer = Uses.stage(Position);
  BufferUses::Accesses Of = Uses.of(Link);
  auto IsLink = [&](Expr E) { return E.buffer() == Link; };
  auto IsBefore = [&](size_t Writer) {
    return Writer < Position && Uses.inSameBlock(Writer, Position);
  };
  if (Link->Kind != Storage::Temporary || Of.IsCondition ||
      Of.Writers.size() < 2 || Of.Readers.size() != 1 ||
      llvm::count_if(Consumer.loads(), IsLink) != 1 ||
      !llvm::all_of(Of.Writers, IsBefore) || !invert(Consumer, Load, 0) ||
      !canStoreFrom(Uses, Position, Of.Writers[0], Link))
    return false;
  for (size_t Writer : Of.Writers)
    if (depthOf(Uses.stage(Writer)) + depthOf(Consumer) > MaxFusedDepth)
      return false;
  for (size_t Writer : Of.Writers) {
    Stage Merged = Uses.stage(Writer);
    for (Store &Out : Merged.Stores) {
      if (Out.Target != Link)
        continue;
      Index Old = Consumer.Axes, New = *invert(Consumer, Load, Out.offset());
      Old.push_back(Load);
      New.push_back(Out.Value);
      Stage Tail = Consumer;
      Tail.substitute(Old, New);
      Tail.Stores[0].When = Out.When;
      // The position may depend on a scan's steps, and this must not.
      Tail.Stores[0].Needed = Out.Needed;
      Out = Tail.Stores[0];
    }
    Merged.addOrigins(Consumer);
    Uses.replace(Writer, std::move(Merged));
  }
  Uses.replace(Position, {});
  return true;
}

/// Whether \p S only turns bytes into something wider, as the first step of a
/// dequantization does. If its readers take it, memory holds just the bytes.
bool widensBytes(const Stage &S) {
  SmallVector<Expr> Loads = S.loads();
  return Loads.size() == 1 && is8Bit(Loads[0].type()) &&
         S.Stores[0].Target->Kind == Storage::Temporary &&
         S.Stores[0].Value.is(Op::Cast) &&
         S.Stores[0].Value.operand(0) == Loads[0] &&
         byteSize(S.Stores[0].Value.type()) > 1;
}

/// Whether \p S only squares a tensor for reductions, as a norm does. If those
/// take it, no square is stored, where it could also overflow a half.
bool squaresForReductions(const BufferUses &Uses, const Stage &S) {
  const Store &Out = S.Stores[0];
  return Out.Value.is(Op::Mul) && Out.Value.operand(0).is(Op::Load) &&
         Out.Value.operand(0) == Out.Value.operand(1) &&
         Uses.isValue(Out.Target) &&
         llvm::all_of(Uses.of(Out.Target).Readers, [&](size_t Reader) {
           return Uses.stage(Reader).Form == Stage::Reduce;
         });
}

} // namespace

void distributeEpilogues(BufferUses &Uses) {
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Stage &S = Uses.stage(Position);
    if (S.Form == Stage::Map && S.Stores.size() == 1)
      for (Expr Load : S.loads())
        if (tryDistribute(Uses, Position, Load))
          break;
  }
}

void mergeEpilogues(BufferUses &Uses, bool OnlyIntoReductions) {
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Stage &S = Uses.stage(Position);
    if (S.Form != Stage::Map ||
        (OnlyIntoReductions && S.Stores.size() == 1 &&
         (widensBytes(S) || squaresForReductions(Uses, S))))
      continue;
    SmallVector<std::pair<size_t, Expr>> Candidates;
    for (Expr Load : S.loads()) {
      if (!Uses.isValue(Load.buffer()))
        continue;
      size_t Writer = Uses.of(Load.buffer()).Writers[0];
      const Stage &Producer = Uses.stage(Writer);
      if (Writer < Position && Uses.inSameBlock(Writer, Position) &&
          (Producer.reduces() ||
           (Producer.Form == Stage::Map && !OnlyIntoReductions)))
        Candidates.emplace_back(Writer, Load);
    }
    // The latest producer is the one at which all other operands are ready.
    llvm::stable_sort(Candidates,
                      [](auto &A, auto &B) { return A.first > B.first; });
    for (auto [Writer, Load] : Candidates)
      if (tryMerge(Uses, Position, Writer, Load))
        break;
  }
}

} // namespace nnc
