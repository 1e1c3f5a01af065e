//===- Emitters.cpp - What the emitters share -----------------------------===//

#include "Emitters.h"

namespace nnc {
namespace {

void loopReadingAhead(KernelBuilder &B, Expr Number, const StepCode &Code,
                      const Schedule &Sched, Expr End) {
  int64_t Last = Number.extent() - 1;
  // For each value, those of the coming steps.
  std::vector<Index> Queues(Code.Values.size());
  for (int64_t Step = 0; Step < Sched.PrefetchSteps; ++Step)
    for (auto [Value, Queue] : llvm::zip(Code.Values, Queues))
      Queue.push_back(
          Value.is(Op::Const)
              ? Value
              : B.declare("ahead",
                          substitute(Value, Number, Expr(std::min(Step, Last))),
                          Value.lanes()));
  auto RunStep = [&](Expr Step) {
    Expr Next = B.let("next", min(Step + Sched.PrefetchSteps, Last));
    bool IsLast = Step == Last;
    Index Now;
    for (auto [Value, Queue] : llvm::zip(Code.Values, Queues)) {
      Now.push_back(B.let("now", Queue.front()));
      for (size_t I = 1; I < Queue.size(); ++I)
        B.assign(Queue[I - 1], Queue[I]);
      if (!IsLast)
        B.assign(Queue.back(), substitute(Value, Number, Next));
    }
    Code.Emit(Now);
  };
  // An unrolling that does not divide the count leaves an exit inside the loop.
  // NVIDIA's assembler can then compute the address of a read that is used only
  // after that exit later than it does the read. So the odd steps come after.
  int64_t Odd = End.is(Op::Const) && End.word() > Sched.UnrollK
                    ? End.word() % Sched.UnrollK
                    : 0;
  B.loop(
      Number, [&] { RunStep(Number); }, Sched.UnrollK, 0, 1, End - Odd);
  for (; Odd > 0; --Odd)
    RunStep(End - Odd);
}

} // namespace

void Team::forEach(KernelBuilder &B, ArrayRef<int64_t> Extents,
                   function_ref<void(const Index &)> Body,
                   int64_t Together) const {
  if (Size == 1)
    return B.loops("t", Extents, Body, 1);
  int64_t Points = elementCount(Extents),
          Count = ceilDiv(Points, Together) * Together;
  auto Run = [&](Expr Item) {
    Index At = delinearize(min(Item, Points - 1), Extents);
    for (Expr &Position : At)
      Position = B.let("t", Position);
    Body(At);
  };
  if (Count <= Size)
    return B.when(Id < Count, [&] { Run(B.let("item", Id, {0, Count - 1})); });
  Expr Item = makeAxis("item", Count);
  B.loop(
      Item, [&] { Run(Item); }, 1, Id, Size);
}

void Team::synchronize(KernelBuilder &B) const {
  Stmt &Barrier = B.emit(Stmt::Barrier);
  Barrier.FencesGlobal = FencesGlobal;
  if (Number)
    Barrier.Args = {Number, Size};
}

void forEachStep(KernelBuilder &B, int64_t Depth, const Schedule &Sched,
                 function_ref<StepCode(Expr Number)> Body, Expr Limit) {
  auto RunOnce = [&](int64_t Number) {
    StepCode Code = Body(Number);
    Code.Emit(Code.Values);
  };
  int64_t Whole = Depth / Sched.TileK;
  if (Whole > 1) {
    Expr Number = makeAxis("k", Whole);
    Expr End =
        Limit ? min((Limit + (Sched.TileK - 1)) / Sched.TileK, Whole) : Whole;
    StepCode Code = Body(Number);
    if (Sched.PrefetchSteps)
      loopReadingAhead(B, Number, Code, Sched, End);
    else
      B.loop(
          Number, [&] { Code.Emit(Code.Values); }, Sched.UnrollK, 0, 1, End);
  } else if (Whole == 1) {
    RunOnce(0);
  }
  if (Depth % Sched.TileK != 0)
    RunOnce(Whole);
}

void loopsWhile(KernelBuilder &B, StringRef Prefix, ArrayRef<int64_t> Extents,
                function_ref<Expr(const Index &)> Matters,
                ArrayRef<Expr> Varying, function_ref<void(const Index &)> Body,
                unsigned Unroll) {
  Index At;
  for (int64_t Extent : Extents)
    At.push_back(Extent == 1 ? Expr(0) : makeAxis(Prefix, Extent));
  Expr Condition = Matters(At);
  auto Enter = [&](size_t Level, auto &Self) -> void {
    if (Level == At.size())
      return Body(At);
    if (Extents[Level] == 1)
      return Self(Level + 1, Self);
    Index Inner(Varying.begin(), Varying.end());
    std::copy_if(At.begin() + Level + 1, At.end(), std::back_inserter(Inner),
                 [](Expr Position) { return Position.is(Op::Var); });
    B.loop(
        At[Level], [&] { Self(Level + 1, Self); }, Unroll, 0, 1,
        predicate(limitAlong(At[Level], Condition, Inner)));
  };
  Enter(0, Enter);
}

unsigned nextVariableId() {
  return makeVariable("mark", Scalar::I32).node()->Id;
}

void hoistReads(KernelBuilder &B, StmtList &Later, unsigned FirstLater) {
  Substitution Early;
  for (const Stmt &S : Later)
    for (Expr Read : collect(S.Args, Op::Read))
      if (Read.node()->Youngest < FirstLater && !Early.count(Read)) {
        Expr Value = B.let("early", Read);
        Early[Read] = Value;
      }
  substituteIn(Later, Early);
}

// If the depth is whole steps, all taps take each step before the next. Their
// operands overlap, and so are still in the nearest cache.
Stage mergeWindow(Stage S, int64_t Step) {
  Shape Extents = extentsOf(S.InnerAxes);
  Expr Merged = makeAxis("r", elementCount(Extents));
  int64_t Run = Extents.back() % Step == 0 ? Step : Extents.back();
  Extents.insert(Extents.begin(), Extents.back() / Run);
  Extents.back() = Run;
  Index At = delinearize(Merged, Extents);
  At.back() = At.front() * Run + At.back();
  S.substitute(S.InnerAxes, ArrayRef<Expr>(At).drop_front());
  S.InnerAxes = {Merged};
  return S;
}

Stage withSignedFactor(Stage S) {
  if (S.Factor.type() == Scalar::U8) {
    S.Factor = cast(Scalar::I8, S.Factor - 128);
    S.FactorOffset -= 128;
  }
  return S;
}

} // namespace nnc
