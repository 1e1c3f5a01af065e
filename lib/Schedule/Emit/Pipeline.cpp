//===- Pipeline.cpp - Streams operands through local memory ---------------===//

#include "Pipeline.h"

namespace nnc {
namespace {

constexpr int64_t MinAsyncBytes = 4;

bool canCopyAsync(Expr Value, int64_t Lanes) {
  return Value.is(Op::Const) ||
         (Value.is(Op::Read) && Value.lanes() == Lanes && isAligned(Value) &&
          Value.operand(2).is(Op::Const) &&
          Value.buffer()->Kind != Storage::Local);
}

/// The condition by which \p Value takes one of two reads, or true.
Expr choiceOfReads(Expr Value) {
  for (Expr Guard : collect(Value, Op::Guard))
    if (Guard.operand(1).is(Op::Read) && Guard.operand(2).is(Op::Read) &&
        collect(Guard.operand(0), Op::Read).empty())
      return Guard.operand(0);
  return boolean(true);
}

} // namespace

Expr beforeRounding(Expr Weight) {
  Weight = predicate(Weight);
  return cast(Scalar::F32, Weight.is(Op::Cast) ? Weight.operand(0) : Weight);
}

Index wordsToDecode(ArrayRef<Expr> Weights, Expr Step) {
  Index Words = collect(Weights, Op::Read);
  // The guard of a last step that sticks out also needs that step's number.
  Substitution OfFirstStep;
  for (Expr Word : Words)
    OfFirstStep[Word] = substitute(Word, Step, Expr(0));
  if (llvm::any_of(Weights, [&](Expr Weight) {
        return uses(substitute(Weight, OfFirstStep), Step);
      }))
    Words.push_back(Step);
  return Words;
}

TileCopy::TileCopy(KernelBuilder &B, const LocalTile &Tile, Source Element,
                   int64_t Steps, const Team &Workers, const Target &T,
                   Expr Part, int64_t Parts)
    : B(&B), Tile(Tile), Step(makeAxis("k", Steps)), Part(Part), Parts(Parts),
      RunsAlongDepth(Tile.LinesRunAlongDepth) {
  if (isBulk()) {
    planBulk(Element);
    return;
  }
  // A padded tile is transposed as it is written, if its source asks for that.
  if (Expr Across = makeAxis("i", Tile.Width); !Tile.IsSwizzled)
    RunsAlongDepth = !isContiguousAlong(
        Element(Step, Across, makeAxis("r", Tile.Depth)), Across);
  if (T.HasAsyncCopy && Tile.IsSwizzled)
    for (int64_t Bytes = LocalTile::ChunkBytes; Bytes >= MinAsyncBytes;
         Bytes /= 2) {
      Lanes = Bytes / Tile.elementBytes();
      IsAsync = planAsync(Element, Workers);
      if (IsAsync)
        return;
    }
  Lanes = LocalTile::ChunkBytes / Tile.elementBytes();
  if (Tile.IsSwizzled && RunsAlongDepth && planDecoding(Element, Workers, T))
    return;
  Expr Lane = plan(Element, Workers);
  for (Piece &P : Pieces)
    P.Value = asVector(P.Value, Lane);
}

Expr TileCopy::asVector(Expr Value, Expr Lane) const {
  return vectorize(cast(Tile.Memory->Element, predicate(Value)), Lane);
}

Expr TileCopy::plan(Source Element, const Team &Workers) {
  Pieces.clear();
  Expr Lane = makeAxis("lane", Lanes);
  int64_t Count = Tile.Width * Tile.Depth / Lanes;
  int64_t InRun = (RunsAlongDepth ? Tile.Depth : Tile.Width) / Lanes;
  for (int64_t First = 0; First < Count; First += Workers.Size) {
    Expr Exists = Workers.Id + First < Count;
    Expr Number = min(Workers.Id + First, Count - 1);
    Expr Slow = Number / InRun, Fast = Number % InRun * Lanes;
    if (RunsAlongDepth)
      Pieces.push_back({Slow, Fast, Exists, Element(Step, Slow, Fast + Lane)});
    else
      Pieces.push_back({Fast, Slow, Exists, Element(Step, Fast + Lane, Slow)});
  }
  return Lane;
}

bool TileCopy::planAsync(Source Element, const Team &Workers) {
  Expr Lane = plan(Element, Workers);
  return llvm::all_of(Pieces, [&](Piece &P) {
    Expr Choice = choiceOfReads(P.Value);
    auto Given = [&](bool Holds) {
      return asVector(Choice.is(Op::Const)
                          ? P.Value
                          : substitute(P.Value, Choice, boolean(Holds)),
                      Lane);
    };
    P.Choice = vectorize(Choice, Lane);
    P.Otherwise = Choice.is(Op::Const) ? Expr(0) : Given(false);
    P.Value = Given(true);
    return P.Choice.lanes() == 1 && canCopyAsync(P.Value, Lanes) &&
           canCopyAsync(P.Otherwise, Lanes);
  });
}

// layOutPanels() has laid the source out as the slots are. Lines beyond its end
// keep what they held, which reaches only sums that are never stored.
void TileCopy::planBulk(Source Element) {
  auto ReadAt = [&](Expr Line, Expr InLine) {
    return predicate(Element(Step, Line, InLine));
  };
  IsAsync = true;
  Expr Run = makeAxis("run", Tile.lines() / Tile.LinesInRun);
  BulkBytes = limitAlong(Run, ReadAt(Run * Tile.LinesInRun, 0).operand(1), {}) *
              (Tile.LinesInRun * Tile.lineBytes());
  for (int64_t Panel = 0; Panel < Tile.panels(); ++Panel) {
    Expr InLine = Panel * Tile.lineBytes() / Tile.elementBytes();
    Expr First = ReadAt(0, InLine);
    Pieces.push_back({0, InLine, boolean(true),
                      addressOf(First.buffer(), First.operand(0))});
  }
}

void TileCopy::startBulk(const Substitution &Position, Expr Slot) const {
  for (const Piece &P : Pieces)
    B->emit(Stmt::CopyBulk,
            {Tile.offsetOf(Slot, P.Across, P.Along),
             substitute(P.Value, Position), substitute(BulkBytes, Position),
             addressOf(Tile.Signals, Slot)})
        .Memory = Tile.Memory;
}

// Each work-item takes a run of one line, which is one read and has one scale.
bool TileCopy::planDecoding(Source Element, const Team &Workers,
                            const Target &T) {
  constexpr int64_t MaxRun = 32;
  if (Tile.Memory->Element != Scalar::F16 ||
      llvm::none_of(collect(Element(Step, 0, 0), Op::Read),
                    [](Expr Read) { return Read.type() == Scalar::U32; }))
    return false;
  int64_t Run = std::min(MaxRun, Tile.Depth), All = Tile.Width * Tile.Depth;
  while (Run > Lanes && All / Run % Workers.Size != 0)
    Run /= 2;
  int64_t Count = All / Run, InLine = Tile.Depth / Run;
  Pieces.clear();
  SmallVector<Expr> Values;
  for (int64_t First = 0; First < Count; First += Workers.Size) {
    Expr Number = min(Workers.Id + First, Count - 1);
    Expr Line = Number / InLine, Begin = Number % InLine * Run;
    for (int64_t I = 0; I < Run; ++I) {
      if (I % Lanes == 0)
        Pieces.push_back({Line, Begin + I, Workers.Id + First < Count, {}});
      Values.push_back(beforeRounding(Element(Step, Line, Begin + I)));
    }
  }
  combineReads(Values, T.VectorBytes);
  Words = wordsToDecode(Values, Step);
  for (size_t I = 0; I < Pieces.size(); ++I)
    Pieces[I].Value = cast(
        Tile.Memory->Element,
        joinMasksAndFlips(
            makeVector(ArrayRef<Expr>(Values).slice(I * Lanes, Lanes)), T));
  return true;
}

void TileCopy::startDecoding(const Substitution &Position) {
  bool IsFirst = Coming.empty(), IsSecond = !IsFirst && Arrived.empty();
  for (size_t I = 0; I < Words.size(); ++I) {
    Expr Value = substitute(Words[I], Position);
    if (IsFirst) {
      Coming.push_back(B->declare("ahead", Value, Value.lanes()));
      continue;
    }
    if (IsSecond)
      Arrived.push_back(B->declare("arrived", Coming[I], Value.lanes()));
    else
      B->assign(Arrived[I], Coming[I]);
    B->assign(Coming[I], Value);
  }
  for (Piece &P : Pieces)
    if (IsSecond)
      P.Registers = substitute(P.Value, Words, Arrived);
}

void TileCopy::start(Expr Number, Expr Slot, const Substitution &Block) {
  Substitution Position = Block;
  Position[Step] = Number;
  if (IsAsync)
    return isBulk() ? startBulk(Position, Slot) : startAsync(Position, Slot);
  if (!Words.empty())
    return startDecoding(Position);
  for (Piece &P : Pieces) {
    Expr Value = substitute(P.Value, Position);
    if (P.Registers)
      B->assign(P.Registers, Value);
    else
      P.Registers = B->declare("ahead", Value, Lanes);
  }
}

void TileCopy::startAsync(const Substitution &Position, Expr Slot) const {
  for (ArrayRef<Piece> Rest = Pieces; !Rest.empty();) {
    ArrayRef<Piece> Alike = Rest.take_while(
        [&](const Piece &P) { return P.Choice == Rest[0].Choice; });
    auto CopyAll = [&](Expr Piece::*Which) {
      for (const Piece &P : Alike) {
        Expr Value = substitute(P.*Which, Position);
        Expr Offset = Tile.offsetOf(Slot * Parts + Part, P.Across, P.Along);
        B->when(P.Exists, [&] {
          if (Value.is(Op::Const))
            B->write(Tile.Memory, Offset, Value, Lanes);
          else
            B->copyAsync(Tile.Memory, Offset, Value, Tile.IsCached);
        });
      }
    };
    B->when(
        substitute(Alike[0].Choice, Position), [&] { CopyAll(&Piece::Value); },
        [&] { CopyAll(&Piece::Otherwise); });
    Rest = Rest.drop_front(Alike.size());
  }
}

void TileCopy::finish(Expr Slot) {
  if (IsAsync)
    return;
  Slot = Slot * Parts + Part;
  for (const Piece &P : Pieces)
    B->when(P.Exists, [&] {
      if (RunsAlongDepth == Tile.LinesRunAlongDepth)
        return B->write(Tile.Memory, Tile.offsetOf(Slot, P.Across, P.Along),
                        P.Registers, Lanes);
      for (int I = 0; I < Lanes; ++I)
        B->write(Tile.Memory, Tile.offsetOf(Slot, P.Across, P.Along + I),
                 laneOf(P.Registers, I));
    });
}

SlotSignals::SlotSignals(KernelBuilder &B, ArrayRef<LocalTile> Tiles) : B(B) {
  int64_t Copies = 0;
  for (const LocalTile &Tile : Tiles)
    if (Tile.Signals) {
      Signals = Tile.Signals;
      Copies += Tile.panels();
    }
  if (!Signals)
    return;
  Parities = B.declare("parities", 0, 1);
  for (int64_t Slot = 0; Slot < Signals->size(); ++Slot)
    B.emit(Stmt::InitSignal, {addressOf(Signals, Slot), Copies});
  B.emit(Stmt::PublishTiles);
}

void SlotSignals::await(Expr Slot) const {
  if (!Signals)
    return;
  B.emit(Stmt::AwaitSignal, {addressOf(Signals, Slot), Parities >> Slot & 1});
  B.assign(Parities, Parities ^ Expr(1) << Slot);
}

Pipeline::Pipeline(KernelBuilder &B, SmallVector<TileCopy, 2> Copies,
                   const Schedule &Sched, int Lag, Expr Steps,
                   const Team &Workers, const SlotSignals *Signals)
    : B(B), Copies(std::move(Copies)), Signals(Signals), Workers(Workers),
      Steps(Steps), Slots(Sched.Stages), Lag(Lag),
      Ahead(Steps.range().Max <= Slots ? Slots : Slots - Lag),
      FeedsAsyncInstruction(Sched.isAsync()) {
  assert(Ahead >= 2 || Steps == 1 || !Sched.usesMatrixUnit());
}

bool Pipeline::isAsync() const {
  return llvm::all_of(Copies, [](const TileCopy &C) { return C.isAsync(); });
}

bool Pipeline::hasAsyncCopy() const {
  return llvm::any_of(Copies, [](const TileCopy &C) { return C.isAsync(); });
}

bool Pipeline::hasGroups() const {
  return llvm::any_of(
      Copies, [](const TileCopy &C) { return C.isAsync() && !C.isBulk(); });
}

void Pipeline::stream(std::function<BlockOfTurn(Expr Turn)> Blocks) {
  BlockAt = std::move(Blocks);
  Ahead = Slots - Lag;
  assert(isAsync() && Ahead >= 2);
}

void Pipeline::startAsync(Expr Number) {
  BlockOfTurn Block = BlockAt ? BlockAt(Number / Steps)
                              : BlockOfTurn{Number < Steps, Substitution()};
  B.when(Block.Exists, [&] {
    Expr Step = B.let("next", BlockAt ? Number % Steps : Number,
                      {0, Steps.range().Max - 1});
    Expr Slot = B.let("slot", Number % Slots);
    for (TileCopy &C : Copies)
      if (C.isAsync())
        C.start(Step, Slot, Block.Position);
  });
  // Empty groups keep the count of those in flight the same at every step.
  if (hasGroups())
    B.emit(Stmt::CommitCopies);
}

void Pipeline::fill() {
  for (TileCopy &C : Copies)
    for (int Step = 0; !C.isAsync() && Step <= C.lead(); ++Step)
      C.start(min(Step, Steps - 1), 0);
  for (int Step = 0; hasAsyncCopy() && Step < Ahead; ++Step)
    startAsync(Step);
}

void Pipeline::publish(int PendingGroups) {
  if (hasGroups())
    B.emit(Stmt::AwaitCopies, Expr(PendingGroups));
  if (FeedsAsyncInstruction && (hasGroups() || !isAsync()))
    B.emit(Stmt::PublishTiles);
  Workers.synchronize(B);
}

void Pipeline::awaitBulk(Expr Slot) const {
  if (Signals)
    Signals->await(Slot);
}

void Pipeline::awaitFirst() {
  for (TileCopy &C : Copies)
    C.finish(0);
  publish(Ahead - 1);
  for (TileCopy &C : Copies)
    if (!C.isAsync() && Steps != 1)
      C.start(min(1 + C.lead(), Steps - 1), {});
}

void Pipeline::refill(Expr Step) {
  for (TileCopy &C : Copies)
    if (!C.isAsync())
      C.start(B.let("next", min(Step + 2 + C.lead(), Steps - 1)), {});
  if (hasAsyncCopy())
    startAsync(First + Step + Ahead);
}

void Pipeline::run(function_ref<void(Expr, Expr, Advance)> Body) {
  if (Steps == 1 && !BlockAt) {
    awaitBulk(0);
    return Body(0, 0, [] { return Expr(); });
  }
  Expr Step = Steps == 1 ? Expr(0) : makeAxis("k", Steps.range().Max);
  auto Advance = [&] {
    Expr Next = B.let("slot", slotOf(Step + 1));
    if (Ahead == 1)
      Workers.synchronize(B);
    if (!isAsync())
      B.when(Step + 1 < Steps, [&] {
        for (TileCopy &C : Copies)
          C.finish(Next);
      });
    publish(Ahead - 2);
    return Next;
  };
  auto Iteration = [&] {
    Expr Slot = B.let("slot", slotOf(Step));
    awaitBulk(Slot);
    Body(Step, Slot, Advance);
    refill(Step);
  };
  if (Steps == 1)
    return Iteration();
  B.loop(Step, Iteration, /*Unroll=*/1, 0, 1, Steps);
}

} // namespace nnc
