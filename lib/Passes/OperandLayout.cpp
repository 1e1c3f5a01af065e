//===- OperandLayout.cpp - Stores operands as a target reads best ---------===//

#include "compiler/Passes/OperandLayout.h"

#include "compiler/Passes/BufferUses.h"
#include "compiler/Passes/ReplaceBuffers.h"

#include <numeric>

namespace nnc {
namespace {

/// Below these many products, the copy of an image costs more than its guards.
constexpr int64_t MinPointsOnCPU = 1 << 16, MinPointsOnGPU = 1 << 28;

/// A stage that stores \p S's operand for every position that it reads, and
/// which \p S then reads instead.
std::optional<Stage> padImage(Stage &S, const Target &T) {
  SmallVector<Expr> Loads = collect(S.Operand, Op::Load);
  if (Loads.size() != 1 || !S.Operand.is(Op::Guard) || S.InnerAxes.size() < 2)
    return std::nullopt;
  Expr Load = Loads[0], Depth = S.InnerAxes.back();
  const Buffer *Image = Load.buffer();
  if ((Depth.extent() >= 8 && !uses(S.Operand.operand(0), Depth)) ||
      S.Operand.operand(0) != inBounds(Load.operands(), Image->Dims) ||
      S.writes(Image))
    return std::nullopt;

  // The copy has its channels last, wherever the image has them.
  SmallVector<size_t> Order(Load.operands().size());
  std::iota(Order.begin(), Order.end(), 0);
  std::stable_partition(Order.begin(), Order.end(),
                        [&](size_t I) { return Load.operand(I) != Depth; });
  Shape Dims;
  Index At, Source(Order.size());
  for (size_t I : Order) {
    Expr Position = Load.operand(I);
    Dims.push_back(Position.range().Max - Position.range().Min + 1);
    At.push_back(Position - Position.range().Min);
  }
  // The matrix unit reads aligned words, so three channels become four.
  bool AddsChannel =
      T.hasMatrixUnit() && Dims.back() == 3 && At.back() == Depth;
  Dims.back() += AddsChannel;
  // A further tap with weights of zero makes each row of the window whole
  // copies of two pixels.
  Expr Tap = S.InnerAxes.end()[-2];
  bool AddsTap = AddsChannel && T.HasAsyncCopy && Tap.extent() % 2 == 1 &&
                 byteSize(S.Operand.type()) <= 2 && Dims.size() >= 2 &&
                 strideAlong(At.end()[-2], Tap) == 1 &&
                 knownDivisor(At.end()[-2] - Tap) % 2 == 0;
  if (AddsTap)
    Dims.end()[-2] += 1;
  Stage Copy;
  Copy.Axes = makeAxes("i", Dims);
  Copy.Origins = S.Origins;
  for (size_t I = 0; I < Dims.size(); ++I)
    Source[Order[I]] = Copy.Axes[I] + Load.operand(Order[I]).range().Min;
  Expr Element = substitute(S.Operand.operand(1), Load, load(Image, Source));
  const Buffer *Padded =
      Buffer::create({"image", Storage::Temporary, Element.type(), Dims});
  Copy.Stores.push_back(
      {Padded, Copy.Axes,
       guard(inBounds(Source, Image->Dims), Element, S.Operand.operand(2))});
  if (!Copy.freeVariables().empty() ||
      Padded->size() > std::min(8 * Image->size(), MaxElements / 2))
    return std::nullopt;

  S.Operand = load(Padded, At);
  auto Widen = [&](Expr &Axis) {
    Expr Old = std::exchange(Axis, makeAxis(Axis.name(), Axis.extent() + 1));
    S.substitute(Old, Axis);
    S.Factor = guard(Axis < Old.extent(), S.Factor,
                     constantOf(S.Factor.type(), S.FactorOffset));
  };
  if (AddsChannel)
    Widen(S.InnerAxes.back());
  if (AddsTap)
    Widen(S.InnerAxes.end()[-2]);
  return Copy;
}

/// Appends \p Copy as two stages without a guard: one fills its tensor with the
/// border's value, and one copies the image. So vectors run along whole rows,
/// and not along a pixel's few channels. False if its channels move.
bool appendUnguarded(Block &Steps, const Stage &Copy) {
  const Store &Out = Copy.Stores[0];
  if (!Out.Value.is(Op::Guard))
    return false;
  Expr Load = collect(Out.Value.operand(1), Op::Load)[0];
  Stage Fill = Copy, Inner = Copy;
  Index At;
  for (size_t I = 0; I < Copy.Axes.size(); ++I) {
    Expr Offset = Load.operand(I) - Copy.Axes[I];
    if (!Offset.is(Op::Const))
      return false;
    int64_t First = std::max<int64_t>(0, -Offset.word());
    int64_t End =
        std::min(Copy.Axes[I].extent(), Load.buffer()->Dims[I] - Offset.word());
    if (End <= First)
      return false;
    Inner.Axes[I] = makeAxis(Copy.Axes[I].name(), End - First);
    At.push_back(Inner.Axes[I] + First);
  }
  Fill.Stores[0].Value = Out.Value.operand(2);
  Inner.Stores[0].Value = Out.Value.operand(1);
  Inner.substitute(Copy.Axes, At);
  Steps.push_back(Step::compute(std::move(Fill)));
  Steps.push_back(Step::compute(std::move(Inner)));
  return true;
}

void padImages(Block &Steps, const Target &T) {
  Block Result;
  for (Step &S : Steps) {
    if (isMatrixProduct(S.Work) &&
        S.Work.points() >= (T.isCPU() ? MinPointsOnCPU : MinPointsOnGPU))
      if (std::optional<Stage> Copy = padImage(S.Work, T);
          Copy && !(T.Instructions && appendUnguarded(Result, *Copy)))
        Result.push_back(Step::compute(std::move(*Copy)));
    Result.push_back(std::move(S));
  }
  Steps = std::move(Result);
}

/// The matrix unit reads both sides along the depth. A factor that was
/// transposed away from that, such as attention's keys, stays as its producer
/// makes it.
void untransposeFactors(Block &Body) {
  BufferUses Uses(Body);
  for (size_t Position = 0; Position < Uses.size(); ++Position) {
    Stage Reader = Uses.stage(Position);
    bool Attends = Reader.Form == Stage::Attend;
    Expr &Side = Attends ? Reader.Score.Key : Reader.Factor;
    if (!(Attends || isMatrixProduct(Reader)) || !Side.is(Op::Load))
      continue;
    const Buffer *B = Side.buffer();
    Expr Depth = Attends ? Reader.Score.Axis : Reader.InnerAxes.back();
    if (!Uses.isValue(B) || B->Dims.size() < 2 ||
        Side.operands().end()[-2] != Depth || byteSize(B->Element) > 2 ||
        Uses.of(B).Readers.size() > 1)
      continue;
    auto Swapped = [](auto List) {
      std::swap(List.back(), List.end()[-2]);
      return List;
    };
    const Buffer *New =
        Buffer::create({B->Name, B->Kind, B->Element, Swapped(B->Dims)});
    size_t WriterPosition = Uses.of(B).Writers[0];
    Stage Writer = Uses.stage(WriterPosition);
    // A map is free to follow its result.
    if (Writer.Form == Stage::Map && Writer.Stores.size() == 1 &&
        Writer.Stores[0].At == Writer.Axes)
      Writer.Axes = Swapped(Writer.Axes);
    bool IsContiguous = !Writer.Axes.empty();
    for (Store &Out : Writer.Stores)
      if (Out.Target == B) {
        Out = {New, Swapped(Out.At), Out.Value, Out.When, Out.Needed};
        IsContiguous = IsContiguous && uses(Out.At.back(), Writer.Axes.back());
      }
    ArrayRef<Expr> At = Side.operands();
    Side = load(New, Swapped(Index(At.begin(), At.end())));
    if (IsContiguous && !Reader.reads(B) && !Writer.reads(B)) {
      Uses.replace(WriterPosition, std::move(Writer));
      Uses.replace(Position, std::move(Reader));
    }
  }
}

/// A pair of 16-bit operands is broadcast straight from memory, where bytes
/// take two more instructions for each row of a tile.
void widenOperands(Block &Body) {
  BufferMap Wide;
  auto Widens = [](const Stage &S) {
    Expr Plain =
        S.Operand && S.Operand.is(Op::Guard) ? S.Operand.operand(1) : S.Operand;
    return isMatrixProduct(S) && is8Bit(Plain.type()) && Plain.is(Op::Load) &&
                   Plain.buffer()->Kind == Storage::Temporary
               ? Plain.buffer()
               : nullptr;
  };
  forEachStage(Body, [&](const Stage &S) {
    const Buffer *B = Widens(S);
    if (B && !Wide.count(B))
      Wide[B] = Buffer::create(
          {B->Name, B->Kind, Scalar::I16, B->Dims, {}, {}, {}, B->Values});
  });
  forEachStage(Body, [&](Stage &S) {
    bool IsProduct = Widens(S);
    replaceBuffers(S, Wide);
    if (IsProduct)
      S.Operand = castInside(Scalar::I16, S.Operand);
  });
}

} // namespace

void layOutOperands(Block &Body, const Target &T) {
  forEachBlock(Body, [&](Block &Steps) { padImages(Steps, T); });
  if (T.hasMatrixUnit())
    untransposeFactors(Body);
  if (T.Dot == DotProduct::Pairs)
    widenOperands(Body);
  if (T.DotOperand)
    flipOperandSigns(Body, *T.DotOperand);
}

} // namespace nnc
