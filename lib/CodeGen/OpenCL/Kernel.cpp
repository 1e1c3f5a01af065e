//===- Kernel.cpp - Scheduled stages that run as one launch ---------------===//

#include "Kernel.h"

#include "GlobalUses.h"

namespace nnc {
namespace {

/// Whether two stages of \p Steps meet in global memory.
bool sharesGlobalMemory(const Block &Steps) {
  bool Repeats = hasLoop(Steps);
  return llvm::any_of(GlobalUses(Steps).Of, [&](const auto &Entry) {
    return Entry.second.IsWritten && (Repeats || Entry.second.Accesses > 1);
  });
}

class KernelEmitter {
public:
  KernelEmitter(const Kernel &K, const Target &T)
      : K(K), T(T), Next(K.Schedules.begin()),
        Barrier(sharesGlobalMemory(K.Body) ? "sync_all" : "sync_local") {}

  StmtList asKernel() {
    if (K.IsSpread) {
      emitSpread(ask("id", "get_global_id", K.Groups * K.GroupSize));
    } else {
      Expr Number = ask("block", "get_group_id", K.Groups);
      emitGroup(Number, ask("id", "get_local_id", K.GroupSize), true);
    }
    return B.take();
  }

  /// Teams of the relay's work-items take turns at the share's work-groups.
  StmtList asLeg(LegLayout Layout, Expr Share) {
    Expr Item = B.let("item", call("relay_item", Scalar::I32, 1, {}),
                      {0, T.RelayGroupSize - 1});
    bool TakesTurns = Layout.GroupsInShare > Layout.Teams;
    auto Run = [&](Expr Turn) {
      Expr Number = Share * Layout.GroupsInShare + Turn;
      B.when(Number < K.Groups, [&] {
        Number = B.let("block", Number, {0, K.Groups - 1});
        Expr Id = B.let("id", Item % K.GroupSize);
        if (K.IsSpread)
          return emitSpread(Number * K.GroupSize + Id);
        emitGroup(Number, Id, !TakesTurns || K.Body.size() == 1);
      });
    };
    B.when(Item < Layout.Teams * K.GroupSize, [&] {
      Expr Own = B.let("team", Item / K.GroupSize, {0, Layout.Teams - 1});
      if (K.GroupSize < T.RelayGroupSize) {
        Barrier = "sync_team";
        BarrierArguments = {Own, K.GroupSize};
      }
      Expr Turn = makeAxis("turn", Layout.GroupsInShare);
      if (TakesTurns)
        B.loop(
            Turn, [&] { Run(Turn); }, 1, Own, Layout.Teams);
      else
        Run(Own);
    });
    return B.take();
  }

private:
  Expr ask(StringRef Name, StringRef Query, int64_t Extent) {
    return B.let(Name, call(Query, Scalar::I32, 1, Expr(0)), {0, Extent - 1});
  }

  void emitSpread(Expr Id) {
    Workers = {Id, K.Groups * K.GroupSize};
    emit(K.Body, /*IsLast=*/true);
  }

  /// \p IsLast if nothing that follows reuses its local memory.
  void emitGroup(Expr Number, Expr Id, bool IsLast) {
    Old = K.Grid;
    for (Expr Position : delinearize(Number, extentsOf(K.Grid)))
      New.push_back(B.let("g", Position));
    Workers = {Id, K.GroupSize};
    emit(K.Body, IsLast);
  }

  void emit(const Block &Steps, bool IsLast) {
    for (const Step &S : Steps) {
      if (S.Form == Step::Repeat) {
        Old.push_back(S.Counter);
        New.push_back(makeAxis("step", S.Counter.extent()));
        B.loop(
            New.back(), [&] { emit(S.Body, false); }, 1);
        continue;
      }
      Stage Work = S.Work;
      Work.substitute(Old, New);
      const Schedule &How = *Next++;
      B.comment(How.str());
      auto Synchronize = [&] { B.effect(Barrier, BarrierArguments); };
      if (How.IsStaged)
        emitStagedTiles(B, Work, How, *K.Staging, Workers, Synchronize);
      else if (How.usesMatrixUnit())
        emitMatrixTiles(B, Work, How, Workers);
      else
        emitRegisterTiles(B, Work, How, Workers, T);
      if (K.GroupSize > 1 && !(IsLast && &S == &Steps.back()))
        Synchronize();
    }
  }

  const Kernel &K;
  const Target &T;
  std::vector<Schedule>::const_iterator Next;
  StringRef Barrier;
  Index BarrierArguments;
  LoopBuilder B;
  Team Workers{};
  /// The grid's axes and the counters, and the variables that stand for them.
  Index Old, New;
};

} // namespace

void Kernel::append(Block &Steps, const Stage &S, const Schedule &How,
                    const Target &T) {
  Schedules.push_back(How);
  if (How.Split.Ways == 1)
    return Steps.push_back(Step::compute(S));
  auto [Parts, Whole] = splitReduction(S, How.Split, Storage::Local);
  if (How.Split.Merged == How.Split.Ways) {
    // Nothing is left to combine.
    Parts.Result = S.Result;
    Parts.Stores = S.Stores;
    return Steps.push_back(Step::compute(std::move(Parts)));
  }
  Steps.push_back(Step::compute(std::move(Parts)));
  Expr Partial = Whole.Operand;
  Whole.Operand =
      cast(Partial.type(), read(Partial.buffer(), Partial.operand(0)));
  append(Steps, Whole, scheduleCombination(Profile(Whole), GroupSize, T), T);
}

Kernel makeKernel(const Stage &S, const KernelSchedule &Chosen,
                  const Target &T) {
  Kernel K;
  K.GroupSize = Chosen.GroupSize;
  K.IsSpread = Chosen.BlockRows == 0;
  if (K.IsSpread) {
    K.Groups = ceilDiv(elementCount(tileCounts(S, Chosen.How)), K.GroupSize);
    K.append(K.Body, S, Chosen.How, T);
    return K;
  }
  Schedule Block{Chosen.How.Planes, Chosen.BlockRows, Chosen.BlockColumns};
  TiledStages Tiled = tileStages(S, tileOf(S, Block));
  K.Grid = Tiled.Grid;
  K.Groups = elementCount(extentsOf(K.Grid));
  K.append(K.Body, Tiled.Stages[0], Chosen.How, T);
  if (Chosen.How.IsStaged)
    K.Staging.emplace(Chosen.BlockRows, Chosen.BlockColumns, Chosen.How);
  return K;
}

MemoryPlan planLocalMemory(ArrayRef<Step> Steps, const Target &T,
                           const std::optional<Panels> &Staging) {
  MemoryPlanner Planner(
      [](const Buffer *B) { return B->Kind == Storage::Local; });
  if (Staging) {
    Planner.touch(Staging->Operands);
    Planner.touch(Staging->Factors);
    Planner.advance();
  }
  // A lone work-item has no barriers, without which a compiler may reorder
  // accesses of different types to the same place.
  if (T.isCPU())
    Planner.touch(Steps);
  else
    Planner.follow(Steps);
  return Planner.finish(32);
}

StmtList emitKernel(const Kernel &K, const Target &T) {
  return KernelEmitter(K, T).asKernel();
}

StmtList emitLeg(const Kernel &K, LegLayout Layout, Expr Share,
                 const Target &T) {
  return KernelEmitter(K, T).asLeg(Layout, Share);
}

} // namespace nnc
