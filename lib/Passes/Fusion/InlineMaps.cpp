//===- InlineMaps.cpp - Fuses a map into its consumers --------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

/// Up to this much work, computing a value again is cheaper than storing it.
constexpr int64_t CheapWork = 3;
/// Below this many points a stage's time is its launch, whatever it computes.
constexpr int64_t TinyPoints = 256;
/// A row of a normalization that is longer does not stay in local memory.
constexpr int64_t MaxLocalRow = 8192;

/// Whether \p E only chooses an element, or a constant, by its position.
bool isView(Expr E) {
  if (E.is(Op::Guard))
    return collect(E.operand(0), Op::Load).empty() && isView(E.operand(1)) &&
           E.operand(2).is(Op::Const);
  return E.is(Op::Const) ||
         (E.is(Op::Load) && collect(E.operands(), Op::Load).empty());
}

/// Whether \p E chooses by its position between two tensors laid end to end. A
/// product reads through that at little cost, which saves a cell's step a
/// launch.
bool isJoin(Expr E) {
  auto IsPart = [](Expr Side) { return Side.is(Op::Guard) && isView(Side); };
  return E.is(Op::Select) && collect(E.operand(0), Op::Load).empty() &&
         IsPart(E.operand(1)) && IsPart(E.operand(2));
}

/// The only load whose position can vary in a contraction's \p Side.
Expr soleLoad(Expr Side) {
  SmallVector<Expr> Loads = collect(Side, Op::Load);
  return Loads.size() == 1 ? Loads[0] : Expr();
}

/// Whether a contraction still walks \p Old as simply when it becomes \p New:
/// its inner loop must gain no arithmetic, division, guard or stride.
bool staysSimple(const Stage &S, Expr Old, Expr New) {
  if (Old == New || isJoin(New) || S.points() <= TinyPoints * 16)
    return true;
  Expr Before = soleLoad(Old), After = soleLoad(New);
  if (!Before || !After)
    return false;
  Expr Depth = S.InnerAxes.back();
  // The few channels of an image are read one at a time in any case.
  if (Depth.extent() < 4 && S.InnerAxes.size() > 2)
    return workOf(New) <= workOf(Old) + CheapWork;
  if (!isView(New))
    return false;
  if (New.is(Op::Guard) && uses(New.operand(0), Depth) &&
      S.InnerAxes.back().extent() > 16)
    return false;
  for (Expr Axis : {Depth, S.Axes.empty() ? Depth : S.Axes.back()}) {
    std::optional<int64_t> Was = strideAlong(offsetOf(Before), Axis);
    std::optional<int64_t> Is = strideAlong(offsetOf(After), Axis);
    if (Was && (!Is || (Was == 1 && Is != 1)))
      return false;
  }
  return true;
}

/// How often \p Reader would compute an element of \p B.
int64_t evaluations(const Stage &Reader, const Buffer *B) {
  auto Count = [&](ArrayRef<Expr> Roots) {
    return llvm::count_if(collect(Roots, Op::Load),
                          [&](Expr Load) { return Load.buffer() == B; });
  };
  if (!Reader.reduces())
    return elementCount({Count(Reader.storeExpressions()), Reader.points()});
  return std::min(MaxElements,
                  elementCount({Count(Reader.term()), Reader.points()})) +
         Count(Reader.storeExpressions()) *
             elementCount(extentsOf(Reader.Axes));
}

class Inliner {
public:
  Inliner(BufferUses &Uses, size_t Position)
      : Uses(Uses), Position(Position), Producer(Uses.stage(Position)),
        Result(Producer.Stores[0].Target), Value(Producer.Stores[0].Value) {}

  void run(bool OnlyViews) {
    SmallVector<size_t, 2> Readers = Uses.of(Result).Readers;
    bool IsFree = isView(Value) || isJoin(Value);
    if (!IsFree && (OnlyViews || !isWorthRecomputing(Readers)))
      return;
    SmallVector<std::pair<size_t, Stage>, 2> Fused;
    for (size_t Reader : Readers)
      if (std::optional<Stage> S = inlineInto(Reader))
        Fused.emplace_back(Reader, std::move(*S));
    bool IsGone = Fused.size() == Readers.size();
    if (!IsGone && !IsFree)
      return;
    for (auto &[Reader, S] : Fused)
      Uses.replace(Reader, std::move(S));
    if (IsGone)
      Uses.replace(Position, {});
  }

private:
  /// Whether the map is the `x - mean` of a norm over whole images, which would
  /// take a trip through memory.
  bool centersLongRows() const {
    if (!Value.is(Op::Sub) || !isView(Value.operand(0)))
      return false;
    const Buffer *Means = Value.operand(1).buffer();
    return Means && Means->Kind == Storage::Temporary &&
           Means->size() * MaxLocalRow < Result->size();
  }

  bool isWorthRecomputing(ArrayRef<size_t> Readers) const {
    int64_t Total = 0;
    for (size_t Reader : Readers) {
      // A reader in a loop would compute it at every iteration.
      if (!Uses.inSameBlock(Position, Reader))
        return false;
      Total += std::min(MaxElements, evaluations(Uses.stage(Reader), Result));
    }
    int64_t Work = workOf(Value);
    if (Work <= CheapWork && collect(Value, Op::Load).size() <= 1)
      return true;
    if (centersLongRows())
      return true;
    // A mask that follows from open shapes, which no constant can hold.
    if (Work <= 4 * CheapWork && Producer.needed() != boolean(true) &&
        collect(Value, Op::Load).empty())
      return true;
    return Total <= Result->size() || (Total <= TinyPoints && Work <= 16);
  }

  std::optional<Stage> inlineInto(size_t Reader) const {
    size_t End = Uses.endOfBlock(Position);
    if (Reader <= Position || Reader >= End)
      return std::nullopt;
    const Stage &Old = Uses.stage(Reader);
    Stage New = Old;
    New.transform([&](Expr Root) {
      return rewrite(Root, [&](Expr E) {
        return E.buffer() == Result
                   ? substitute(Value, Producer.Axes, E.operands())
                   : E;
      });
    });
    // What the producer read must still be there when the reader runs.
    size_t Until = Uses.inSameBlock(Position, Reader) ? Reader : End;
    for (Expr Load : Producer.loads())
      if (Uses.isWrittenBetween(Load.buffer(), Position, Until) ||
          (New.writes(Load.buffer()) && !updatesInPlace(New, Load.buffer())))
        return std::nullopt;
    if (depthOf(New) > std::max(MaxFusedDepth, depthOf(Old) + 1))
      return std::nullopt;
    if (Old.Form == Stage::Contract &&
        !(staysSimple(Old, Old.Operand, New.Operand) &&
          staysSimple(Old, Old.Factor, New.Factor)))
      return std::nullopt;
    New.addOrigins(Producer);
    return New;
  }

  BufferUses &Uses;
  size_t Position;
  const Stage &Producer;
  const Buffer *Result;
  Expr Value;
};

} // namespace

void inlineMaps(BufferUses &Uses, bool OnlyViews) {
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    const Stage &S = Uses.stage(Position);
    if (S.Form == Stage::Map && S.Stores.size() == 1 &&
        S.definesWhole(S.Stores[0]) && Uses.isValue(S.Stores[0].Target))
      Inliner(Uses, Position).run(OnlyViews);
  }
}

} // namespace nnc
