//===- KernelEmitter.cpp - From a kernel to its statements ----------------===//

#include "../Dispatch/GlobalUses.h"
#include "Emitters.h"

#include "compiler/Schedule/Kernel.h"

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
      : K(K), T(T), Next(K.Schedules.begin()) {
    Workers.FencesGlobal = sharesGlobalMemory(K.Body);
  }

  StmtList asKernel() {
    if (K.IsSpread && K.Counts.empty()) {
      emitSpread(ask("id", "get_global_id", K.Groups * K.GroupSize));
    } else {
      Expr Number = ask("block", "get_group_id", MaxGroups);
      emitGroup(Number, ask("id", "get_local_id", K.GroupSize), true);
    }
    return B.take();
  }

  /// Teams of the persistent kernel's work-items take turns at the task's
  /// work-groups.
  StmtList asPhase(PhaseLayout Layout, Expr Task) {
    Expr Item = B.let("item", call("local_id", Scalar::I32, 1, {}),
                      {0, T.PersistentGroupSize - 1});
    // With open extents, a task also stands for those a whole number of Tasks
    // on.
    int64_t MaxTasks = ceilDiv(MaxGroups, Layout.GroupsInTask);
    bool TakesTurns = Layout.GroupsInTask > Layout.Teams;
    bool Repeats = TakesTurns || MaxTasks > Layout.Tasks;
    auto RunGroup = [&](Expr Number) {
      B.when(Number < K.groups(), [&] {
        Number = B.let("block", Number, {0, MaxGroups - 1});
        Expr Id = B.let("id", Item % K.GroupSize);
        if (K.IsSpread && K.Counts.empty())
          return emitSpread(Number * K.GroupSize + Id);
        emitGroup(Number, Id,
                  !Repeats || (K.Body.size() == 1 && K.Tiles.empty()));
      });
    };
    auto Run = [&](Expr Turn) {
      if (MaxTasks <= Layout.Tasks)
        return RunGroup(Task * Layout.GroupsInTask + Turn);
      Expr Own = makeAxis("own", MaxTasks);
      B.loop(
          Own, [&] { RunGroup(Own * Layout.GroupsInTask + Turn); }, 1, Task,
          Layout.Tasks,
          (K.groups() + (Layout.GroupsInTask - 1)) / Layout.GroupsInTask);
    };
    B.when(Item < Layout.Teams * K.GroupSize, [&] {
      Expr Own = B.let("team", Item / K.GroupSize, {0, Layout.Teams - 1});
      if (K.GroupSize < T.PersistentGroupSize)
        Workers.Number = Own;
      Expr Turn = makeAxis("turn", Layout.GroupsInTask);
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
    Workers.Id = Id;
    Workers.Size = K.Groups * K.GroupSize;
    emit(K.Body, /*IsLast=*/true);
  }

  /// \p IsLast if nothing that follows reuses its local memory.
  void emitGroup(Expr Number, Expr Id, bool IsLast) {
    Workers.Id = Id;
    Workers.Size = K.GroupSize;
    if (!K.Tiles.empty() && Next->LoopsOverBlocks) {
      B.comment(Next->str());
      return emitPipelinedGemm(B, K.Body[0].Work, *Next, K.Tiles, Workers, T,
                               BlockSequence{K.Grid, Number, K.Groups});
    }
    Old = K.Grid;
    OpenShape Counts = K.Counts.empty() ? extentsOf(K.Grid) : K.Counts;
    for (Expr Position : Counts.positionAt(Number))
      New.push_back(B.let("g", Position));
    bool HasBarriers = K.GroupSize > 1 && !K.HoldsRows &&
                       (K.Body.size() > 1 || !K.Tiles.empty());
    Expr IsNeeded =
        K.Counts.empty() || (HasBarriers && !T.BranchesAroundBarriers)
            ? boolean(true)
            : K.IsNeeded;
    B.when(predicate(substitute(IsNeeded, Old, New)), [&] {
      if (K.IsSpread)
        return emitSpread(B.let("id", New.back() * K.GroupSize + Id));
      if (K.HoldsRows)
        return emitRows();
      StmtList Body = B.capture([&] { emit(K.Body, IsLast); });
      constexpr int RegistersForScales = 16;
      if (K.ReadsEarly)
        readEarly(Body, std::min(T.Model.Registers / 2, 64));
      else if (isNormalization())
        readEarly(Body, RegistersForScales);
      B.append(std::move(Body));
    });
  }

  /// Such a chain has registers to spare for its scales, which come last and
  /// from memory.
  bool isNormalization() const {
    return T.HasFastLocalMemory && K.Groups > 1 && K.Body.size() > 1 &&
           llvm::all_of(K.Source, [](const Step &S) {
             return S.Form == Step::Compute && !S.Work.Factor;
           });
  }

  void emitRows() {
    std::vector<Stage> Stages;
    for (const Step &S : K.Body)
      Stages.emplace_back(S.Work).substitute(Old, New);
    B.comment(Next->str());
    emitRowChain(B, Stages, *Next, Workers);
  }

  void emit(const Block &Steps, bool IsLast) {
    for (const Step &S : Steps) {
      if (S.Form == Step::Repeat) {
        Old.push_back(S.Counter);
        New.push_back(makeAxis("step", S.Counter.extent()));
        B.loop(
            New.back(), [&] { emit(S.Body, false); }, 1, 0, 1,
            S.Count ? flattenLoads(substitute(S.Count, Old, New)) : Expr());
        continue;
      }
      Stage Work = S.Work;
      Work.substitute(Old, New);
      const Schedule &Sched = *Next++;
      B.comment(Sched.str());
      if (Work.Form == Stage::Attend)
        emitMatrixAttention(B, Work, Sched, K.Tiles, Workers, T);
      else if (Sched.ItemsInRow)
        emitMatrixVector(B, Work, Sched, Workers, T);
      else if (Sched.isPipelined())
        emitPipelinedGemm(B, Work, Sched, K.Tiles, Workers, T);
      else if (Sched.usesMatrixUnit())
        emitDirectGemm(B, Work, Sched, Workers);
      else if (Sched.Multiplier == Unit::Microkernel)
        emitMicrokernelTiles(B, Work, Sched, T);
      else
        emitRegisterTiles(B, Work, Sched, Workers, T);
      if (K.GroupSize > 1 && !(IsLast && &S == &Steps.back()))
        Workers.synchronize(B);
    }
  }

  const Kernel &K;
  const Target &T;
  int64_t MaxGroups = K.groups().range().Max;
  std::vector<Schedule>::const_iterator Next;
  KernelBuilder B;
  Team Workers{};
  /// The grid's axes and the counters, and the variables that stand for them.
  Index Old, New;
};

} // namespace

StmtList emitKernel(const Kernel &K, const Target &T) {
  return KernelEmitter(K, T).asKernel();
}

StmtList emitPhase(const Kernel &K, PhaseLayout Layout, Expr Task,
                   const Target &T) {
  return KernelEmitter(K, T).asPhase(Layout, Task);
}

} // namespace nnc
