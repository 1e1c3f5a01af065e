//===- Pipeline.cpp - Streams operands through local memory ---------------===//

#include "Pipeline.h"

namespace nnc {
namespace {

constexpr int64_t MinAsyncBytes = 4;

bool isPlainRead(Expr Value, int64_t Lanes) {
  return Value.is(Op::Read) && Value.lanes() == Lanes && isAligned(Value) &&
         Value.operand(2).is(Op::Const) &&
         Value.buffer()->Kind != Storage::Local;
}

} // namespace

TileCopy::TileCopy(KernelBuilder &B, const LocalTile &Tile, Source Element,
                   int64_t Steps, const Team &Workers, const Target &T,
                   Expr Part, int64_t Parts)
    : B(&B), Tile(Tile), Step(makeAxis("k", Steps)), Part(Part), Parts(Parts),
      RunsAlongDepth(Tile.LinesRunAlongDepth) {
  // A padded tile is transposed as it is written, if its source asks for that.
  if (Expr Across = makeAxis("i", Tile.Width); !Tile.IsSwizzled)
    RunsAlongDepth = !isContiguousAlong(
        Element(Step, Across, makeAxis("r", Tile.Depth)), Across);
  if (T.HasAsyncCopy && Tile.IsSwizzled)
    for (int64_t Bytes = LocalTile::ChunkBytes; Bytes >= MinAsyncBytes;
         Bytes /= 2) {
      Lanes = Bytes / Tile.elementBytes();
      plan(Element, Workers);
      IsAsync = llvm::all_of(Pieces, [&](const Piece &P) {
        return isPlainRead(P.Value, Lanes) || P.Value.is(Op::Const);
      });
      if (IsAsync)
        return;
    }
  Lanes = LocalTile::ChunkBytes / Tile.elementBytes();
  plan(Element, Workers);
}

void TileCopy::plan(Source Element, const Team &Workers) {
  Pieces.clear();
  Expr Lane = makeAxis("lane", Lanes);
  int64_t Count = Tile.Width * Tile.Depth / Lanes;
  int64_t InRun = (RunsAlongDepth ? Tile.Depth : Tile.Width) / Lanes;
  for (int64_t First = 0; First < Count; First += Workers.Size) {
    Expr Exists = Workers.Id + First < Count;
    Expr Number = min(Workers.Id + First, Count - 1);
    Expr Slow = Number / InRun, Fast = Number % InRun * Lanes;
    Expr Value = RunsAlongDepth ? Element(Step, Slow, Fast + Lane)
                                : Element(Step, Fast + Lane, Slow);
    Pieces.push_back(
        {RunsAlongDepth ? Slow : Fast, RunsAlongDepth ? Fast : Slow, Exists,
         vectorize(cast(Tile.Memory->Element, predicate(Value)), Lane)});
  }
}

void TileCopy::start(Expr Number, Expr Slot) {
  for (Piece &P : Pieces) {
    Expr Value = substitute(P.Value, Step, Number);
    if (!IsAsync) {
      if (P.Registers)
        B->assign(P.Registers, Value);
      else
        P.Registers = B->declare("ahead", Value, Lanes);
      continue;
    }
    Expr Offset = Tile.offsetOf(Slot * Parts + Part, P.Across, P.Along);
    B->when(P.Exists, [&] {
      if (Value.is(Op::Const))
        B->write(Tile.Memory, Offset, Value, Lanes);
      else
        B->copyAsync(Tile.Memory, Offset, Value, Tile.IsCached);
    });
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

Pipeline::Pipeline(KernelBuilder &B, SmallVector<TileCopy, 2> Copies,
                   const Schedule &Sched, int Lag, Expr Steps,
                   const Team &Workers)
    : B(B), Copies(std::move(Copies)), Workers(Workers), Steps(Steps),
      Slots(Sched.Stages),
      Ahead(Steps.range().Max <= Slots ? Slots : Slots - Lag),
      FeedsAsyncInstruction(Sched.isAsync()) {
  assert(Ahead >= 2 || Steps == 1 || !Sched.usesMatrixUnit());
}

bool Pipeline::isAsync() const {
  return llvm::all_of(Copies, [](const TileCopy &C) { return C.isAsync(); });
}

void Pipeline::fill() {
  for (int Step = 0; Step < Ahead; ++Step) {
    bool Started = false;
    for (TileCopy &C : Copies) {
      if (C.isAsync())
        B.when(Step < Steps, [&] { C.start(Step, Step); });
      else if (Step == 0)
        C.start(0, 0);
      Started |= C.isAsync();
    }
    // Empty groups keep the count of those in flight the same at every step.
    if (Started)
      B.emit(Stmt::CommitCopies);
  }
}

void Pipeline::publish(int PendingGroups) {
  if (llvm::any_of(Copies, [](const TileCopy &C) { return C.isAsync(); }))
    B.emit(Stmt::AwaitCopies, Expr(PendingGroups));
  if (FeedsAsyncInstruction)
    B.emit(Stmt::PublishTiles);
  Workers.synchronize(B);
}

void Pipeline::awaitFirst() {
  for (TileCopy &C : Copies)
    C.finish(0);
  publish(Ahead - 1);
  for (TileCopy &C : Copies)
    if (!C.isAsync() && Steps != 1)
      C.start(min(1, Steps - 1), {});
}

void Pipeline::refill(Expr Step) {
  bool HasAsync = false;
  for (TileCopy &C : Copies) {
    HasAsync |= C.isAsync();
    if (!C.isAsync())
      C.start(B.let("next", min(Step + 2, Steps - 1)), {});
  }
  if (!HasAsync)
    return;
  B.when(Step + Ahead < Steps, [&] {
    Expr Next = B.let("next", Step + Ahead, {0, Steps.range().Max - 1});
    Expr Slot = B.let("slot", Next % Slots);
    for (TileCopy &C : Copies)
      if (C.isAsync())
        C.start(Next, Slot);
  });
  B.emit(Stmt::CommitCopies);
}

void Pipeline::run(function_ref<void(Expr, Expr, Advance)> Body) {
  if (Steps == 1)
    return Body(0, 0, [] { return Expr(); });
  Expr Step = makeAxis("k", Steps.range().Max);
  auto Advance = [&] {
    Expr Next = B.let("slot", (Step + 1) % Slots);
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
    Body(Step, B.let("slot", Step % Slots), Advance);
    refill(Step);
  };
  B.loop(Step, Iteration, /*Unroll=*/1, 0, 1, Steps);
}

} // namespace nnc
