//===- FusedKernels.cpp - Kernels of several stages -----------------------===//

#include "Candidates.h"

#include "compiler/IR/ExprScope.h"
#include "compiler/Passes/ReplaceBuffers.h"
#include "compiler/Schedule/Chunks.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>
#include <map>

namespace nnc {
namespace {

/// The part of local memory that is kept for partial sums.
int64_t scratchBytes(const Target &T) { return T.LocalBytes / 3; }

double workOf(const StageSummary &P) {
  return double(P.results()) * (double(P.terms()) + P.StoreWork + 1);
}

Block stepsOf(ArrayRef<Stage> Stages) {
  Block Steps;
  for (const Stage &S : Stages)
    Steps.push_back(Step::compute(S));
  return Steps;
}

/// Finds the tile of the last stage with which a chain runs fastest.
class TileSearch {
public:
  TileSearch(std::vector<Stage> Chain, const Substitution &Nominal,
             const Target &T)
      : Stages(std::move(Chain)), T(T) {
    Extents = extentsOf(cutIntoChunks(Stages.back(), Nominal).Work.Axes);
    ExprScope Trial;
    for (const Stage &S : Stages) {
      StageSummary P(flatten(cutIntoChunks(S, Nominal).Work));
      Work += workOf(P);
      for (Access &A : P.Accesses)
        A.IsLocal = A.IsStore ? &S != &Stages.back()
                              : !A.IsFactor && &S != &Stages.front();
      Footprint += P.footprint();
    }
  }

  std::vector<Candidate> run(size_t Count, Shape &BestTile) {
    if (Count > 1 || BestTile.empty() || std::isinf(evaluate(BestTile))) {
      // Channels are split only where a producer is not computed again for it.
      for (bool SplitsChannels : {false, true})
        descend(firstTile(SplitsChannels));
      BestTile =
          std::min_element(Tried.begin(), Tried.end(), llvm::less_second())
              ->first;
    }
    keepBest(Found, Count, T);
    return std::move(Found);
  }

private:
  /// The next smaller or larger even share of an axis.
  int64_t resize(size_t Axis, int64_t Tile, bool Grow) const {
    int64_t Extent = Extents[Axis];
    if (Axis + 1 == Extents.size() && Extent % 8 == 0) {
      int64_t Power = 8;
      while (Grow ? Power <= Tile : Power * 2 < Tile)
        Power *= 2;
      return std::min(Power, Extent);
    }
    int64_t Parts = ceilDiv(Extent, Tile);
    return ceilDiv(Extent, Grow ? std::max<int64_t>(1, Parts / 2) : Parts * 2);
  }

  /// Whether a tile gains no reuse along \p Axis, as along attention's heads.
  bool isBatch(size_t Axis) const {
    return Axis == 0 || llvm::any_of(Stages, [&](const Stage &S) {
             return S.Factor && S.Axes.size() == Extents.size() &&
                    uses(S.Factor, S.Axes[Axis]) &&
                    uses(S.Operand, S.Axes[Axis]);
           });
  }

  Shape firstTile(bool SplitsChannels) const {
    Shape Tile = Extents;
    int64_t Wanted = std::clamp<int64_t>(
        elementCount(Extents) / T.Model.ComputeUnits, 1, 2048);
    while (SplitsChannels && Tile.back() > 16)
      Tile.back() = resize(Tile.size() - 1, Tile.back(), false);
    while (elementCount(Tile) > Wanted) {
      // Batches first, then the longest of the other axes.
      size_t Axis = 0;
      while (Axis + 1 < Tile.size() && (Tile[Axis] == 1 || !isBatch(Axis)))
        ++Axis;
      if (Axis + 1 == Tile.size())
        Axis = std::max_element(Tile.begin(), Tile.end() - 1) - Tile.begin();
      if (Tile[Axis] == 1)
        break;
      Tile[Axis] = resize(Axis, Tile[Axis], false);
    }
    return Tile;
  }

  void descend(Shape Tile) {
    double Best = evaluate(Tile);
    for (bool Improved = !std::isinf(Best); Improved;) {
      Improved = false;
      for (size_t Axis = 0; Axis < Tile.size(); ++Axis)
        for (bool Grow : {false, true}) {
          Shape Next = Tile;
          Next[Axis] = resize(Axis, Tile[Axis], Grow);
          if (double Cycles = evaluate(Next); Cycles < Best * 0.98) {
            Best = Cycles;
            Tile = Next;
            Improved = true;
            break;
          }
        }
    }
  }

  double evaluate(const Shape &Tile) {
    auto [It, IsNew] = Tried.try_emplace(Tile, INFINITY);
    if (!IsNew)
      return It->second;
    ExprScope Trial;
    TiledStages Tiled = tileStages(Stages, Tile);
    int64_t Groups = 1;
    for (auto [Extent, Size] : llvm::zip(Extents, Tile))
      Groups *= ceilDiv(Extent, Size);
    int64_t Bytes = planLocalMemory(stepsOf(Tiled.Stages), T).Bytes;
    if (Bytes > T.LocalBytes)
      return INFINITY;
    std::vector<RepeatedStage> Summaries;
    double TileWork = 0;
    for (const Stage &S : Tiled.Stages) {
      Summaries.push_back({StageSummary(flatten(S))});
      TileWork += workOf(Summaries.back().Summary);
    }
    if (TileWork * double(Groups) > Work * T.MaxRecomputation)
      return INFINITY;
    for (int GroupSize : fusedGroupSizes(T)) {
      FusedSchedule Best =
          scheduleFused(Summaries, Groups, GroupSize, Bytes, Footprint, T);
      It->second = std::min(It->second, Best.Time.rank(T));
      if (!std::isinf(Best.Time.Alone))
        Found.push_back(
            {format("group={} tiles={}", GroupSize, formatList(Tile)),
             Best.Time, [=, &T = T, Stages = Stages] {
               TiledStages Tiled = tileStages(Stages, Tile);
               Kernel K = makeFusedKernel(Tiled.Grid, stepsOf(Tiled.Stages),
                                          GroupSize, Best.Schedules, T);
               K.Groups = Groups;
               K.Unstepped = Tiled.Unstepped;
               return K;
             }});
    }
    return It->second;
  }

  std::vector<Stage> Stages;
  const Target &T;
  /// Those of the last stage at the nominal size.
  Shape Extents;
  double Work = 0, Footprint = 0;
  std::map<Shape, double> Tried;
  std::vector<Candidate> Found;
};

/// Small tensors are likely to end up in local memory, and a loop's weights in
/// the cache.
GroupSchedule scheduleInOneGroup(const Stage &Flat, int GroupSize,
                                 const Target &T) {
  StageSummary P(Flat);
  for (Access &A : P.Accesses)
    A.IsLocal |= !A.IsFactor && A.BufferSize * A.Bytes <= scratchBytes(T) &&
                 (A.InTerm || A.IsStore || !P.reduces());
  return searchInGroup(P, GroupSize, 1, scratchBytes(T) / (T.isCPU() ? 64 : 1),
                       T);
}

/// Moves as many internal tensors as fit into local memory, the smallest first.
Block keepLocal(ArrayRef<Step> Steps, IsInternal Internal, const Target &T) {
  llvm::SetVector<const Buffer *> Written;
  Block Body = Steps.vec();
  forEachStage(Body, [&](const Stage &S) {
    for (const Store &Out : S.Stores)
      if (Internal(Out.Target))
        Written.insert(Out.Target);
  });
  auto Sorted = Written.takeVector();
  llvm::stable_sort(Sorted,
                    [](auto *A, auto *B) { return A->bytes() < B->bytes(); });
  for (; !Sorted.empty(); Sorted.pop_back()) {
    MemoryPlanner Planner(
        [&](const Buffer *B) { return llvm::is_contained(Sorted, B); });
    T.isCPU() ? Planner.touch(Steps) : Planner.follow(Steps);
    if (Planner.finish(32).Bytes <= T.LocalBytes - scratchBytes(T) - 256)
      break;
  }
  BufferMap Local;
  for (const Buffer *B : Sorted) {
    Buffer Description = *B;
    Description.Kind = Storage::Local;
    Local[B] = Buffer::create(Description);
  }
  forEachStage(Body, [&](Stage &S) { replaceBuffers(S, Local); });
  return Body;
}

/// Appends \p Steps to \p K, flat and with the schedules that \p Choose gives.
Block scheduleSteps(Kernel &K, const Block &Steps, const Target &T,
                    function_ref<Schedule(const Stage &)> Choose) {
  Block Scheduled;
  for (const Step &S : Steps) {
    if (S.Form == Step::Repeat) {
      Scheduled.push_back(S);
      Scheduled.back().Body = scheduleSteps(K, S.Body, T, Choose);
      continue;
    }
    Stage Flat = flatten(S.Work);
    K.append(Scheduled, Flat, Choose(Flat), T);
  }
  return Scheduled;
}

double cyclesOf(const Step &S, int GroupSize, bool InLoop, const Target &T) {
  constexpr int64_t MaxPoints = 1 << 24;
  constexpr double CacheBytes = 128 << 10;
  if (S.Form == Step::Repeat) {
    double Once = 0;
    for (const Step &Inner : S.Body)
      Once += cyclesOf(Inner, GroupSize, true, T);
    return Once * double(S.Counter.extent());
  }
  if (S.Form != Step::Compute || S.Work.Form == Stage::Attend ||
      S.Work.points() > MaxPoints)
    return INFINITY;
  ExprScope Trial;
  Cost Spent = scheduleInOneGroup(flatten(S.Work), GroupSize, T).Spent;
  if (InLoop && Spent.Traffic < CacheBytes)
    Spent.Traffic = 0;
  return estimateKernel(Spent, 1, GroupSize, 0, T);
}

/// A residual sum before a norm is also read after the chain. If \p Chain
/// starts with such a stage, that gets a tensor of its own, which is returned,
/// and the last stage copies it to where the later ones read.
const Buffer *storeResidualLast(std::vector<Stage> &Chain,
                                IsInternal Internal) {
  const Stage &First = Chain.front();
  Stage &Last = Chain.back();
  if (First.Factor || First.Axes.empty() || First.Stores.empty() ||
      Last.Form != Stage::Map || !canComputeOnDemand(First))
    return nullptr;
  Store Out = First.Stores[0];
  const Buffer *Sum = Out.Target;
  Shape Extents = extentsOf(Last.Axes);
  if (Sum->Kind != Storage::Temporary || Internal(Sum) ||
      !Chain[1].reads(Sum) || Sum->size() != elementCount(Extents) ||
      Sum->Dims.back() != Extents.back())
    return nullptr;
  Out.At = delinearize(linearize(Last.Axes, Extents), Sum->Dims);
  Out.Needed = substitute(Out.Needed, First.Axes, Out.At);
  const Buffer *Own = Buffer::create(*Sum);
  for (Stage &S : Chain)
    replaceBuffers(S, {{Sum, Own}});
  Out.Value = load(Own, Out.At);
  Last.Stores.push_back(Out);
  return Own;
}

} // namespace

SmallVector<int, 3> fusedGroupSizes(const Target &T) {
  SmallVector<int, 3> Sizes{std::min(128, T.MaxGroupSize)};
  for (int Size : {256, 512})
    if (Size <= T.MaxGroupSize)
      Sizes.push_back(Size);
  return Sizes;
}

FusedSchedule scheduleFused(ArrayRef<RepeatedStage> Stages, int64_t Groups,
                            int GroupSize, int64_t LocalBytes, double Footprint,
                            const Target &T) {
  // Planning fragments memory, and a CPU's stages do not share theirs.
  int64_t Spare =
      (T.LocalBytes - LocalBytes) / int64_t(T.isCPU() ? Stages.size() : 1) -
      256;
  Cost Group;
  FusedSchedule Result;
  for (const auto &[Summary, Times] : Stages) {
    GroupSchedule Best = searchInGroup(Summary, GroupSize, Groups,
                                       std::max<int64_t>(Spare, 0), T);
    Result.Schedules.push_back(Best.Sched);
    Group += Best.Spent * Times;
  }
  Group.LocalBytes += LocalBytes;
  Result.Time = estimateDuration(Group, Groups, GroupSize, Footprint, T);
  return Result;
}

Kernel makeFusedKernel(const Index &Grid, const Block &Body, int GroupSize,
                       ArrayRef<Schedule> Schedules, const Target &T) {
  Kernel K;
  K.Grid = Grid;
  K.Groups = elementCount(extentsOf(Grid));
  K.GroupSize = GroupSize;
  const Schedule *Next = Schedules.begin();
  K.Body = scheduleSteps(K, Body, T, [&](const Stage &) { return *Next++; });
  return K;
}

std::vector<Candidate> tiledCandidates(ArrayRef<Step> Steps,
                                       const Substitution &Nominal,
                                       IsInternal Internal, const Target &T,
                                       size_t Count, Shape &BestTile) {
  std::vector<Stage> Chain;
  for (const Step &S : Steps) {
    if (S.Form != Step::Compute || S.Work.Form == Stage::Attend)
      return {};
    Chain.push_back(S.Work);
  }
  const Stage &Last = Chain.back();
  if (Last.Axes.size() < 2)
    return {};
  // A stage that only checks has no tile to follow.
  for (const Stage &S : ArrayRef<Stage>(Chain).drop_back())
    if (llvm::all_of(S.Stores,
                     [](const Store &Out) { return Out.raisesFault(); }))
      return {};
  const Buffer *Residual =
      T.isCPU() ? nullptr : storeResidualLast(Chain, Internal);
  llvm::DenseSet<const Buffer *> Written;
  for (const Stage &S : Chain)
    for (const Store &Out : S.Stores) {
      if (Out.raisesFault())
        continue;
      // Tiles overlap, so nothing that they read may change.
      bool IsSound =
          &S == &Last
              ? llvm::none_of(
                    Chain, [&](const Stage &R) { return R.reads(Out.Target); })
              : canComputeOnDemand(S) &&
                    (Internal(Out.Target) || Out.Target == Residual);
      if (!IsSound || !Written.insert(Out.Target).second)
        return {};
    }
  return TileSearch(std::move(Chain), Nominal, T).run(Count, BestTile);
}

double cyclesInOneGroup(const Step &S, int GroupSize, const Target &T) {
  return cyclesOf(S, GroupSize, false, T);
}

Kernel makeOneGroupKernel(ArrayRef<Step> Steps, IsInternal Internal,
                          int GroupSize, const Target &T) {
  Kernel K;
  K.GroupSize = GroupSize;
  K.Body = scheduleSteps(K, keepLocal(Steps, Internal, T), T,
                         [&](const Stage &Flat) {
                           return scheduleInOneGroup(Flat, GroupSize, T).Sched;
                         });
  return K;
}

} // namespace nnc
