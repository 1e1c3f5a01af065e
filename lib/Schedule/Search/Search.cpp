//===- Search.cpp - Finds the best schedules for a stage ------------------===//

#include "Search.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace nnc {
namespace {

/// The cost of adding up the parts in \p P, and the local memory that they
/// take.
Cost estimateCombination(const StageSummary &P, int GroupSize,
                         const Target &T) {
  Cost Spent;
  if (P.Extent[Depth] == 1)
    return Spent;
  Schedule Sched = scheduleCombination(P, GroupSize, T);
  if (Sched.Split.Parts > 1) {
    auto [First, Second] = P.split(Sched.Split);
    Spent = estimateCombination(Second, GroupSize, T);
    Spent += estimate(First, Sched, GroupSize, T);
  } else {
    Spent = estimate(P, Sched, GroupSize, T);
  }
  Spent.LocalBytes += P.results() * P.Extent[Depth] * byteSize(P.SumType);
  return Spent;
}

/// Powers of two up to \p Limit, each evened out over \p Tiles.
SmallVector<int64_t> blockCounts(int64_t Tiles, int64_t Limit, int64_t Growth) {
  SmallVector<int64_t> Counts;
  for (int64_t Count = 1; Count <= Limit; Count *= Growth) {
    Counts.push_back(ceilDiv(Tiles, ceilDiv(Tiles, Count)));
    if (Count >= Tiles)
      break;
    if (Count == 2 && Limit >= 3 && Tiles % 3 == 0)
      Counts.push_back(3);
  }
  return Counts;
}

/// Whether \p P fills the tiles of a matrix unit so well that registers cannot
/// compete, which spares the search most of its time.
bool belongsOnMatrixUnit(const StageSummary &P, const Target &T) {
  constexpr int64_t MinSide = 32, MinTerms = 64;
  if (P.Extent[Row] < MinSide || P.Extent[Column] < MinSide ||
      P.terms() < MinTerms)
    return false;
  bool Fits = false;
  forEachTile(P, T,
              [&](const Schedule &Sched) { Fits |= Sched.usesMatrixUnit(); });
  return Fits;
}

class KernelSearch {
public:
  KernelSearch(const StageSummary &P, const Target &T, size_t Count)
      : P(P), T(T), Count(Count), Footprint(P.footprint()),
        MaxGroupSize(std::min(T.MaxGroupSize, 512)),
        OnlyMatrixUnit(Count == 1 && belongsOnMatrixUnit(P, T)) {}

  std::vector<KernelSchedule> run() {
    // A stage that fills the device by itself gains nothing from splitting.
    bool IsLarge =
        P.results() >= int64_t(T.Model.ComputeUnits) * 8192 && P.IsProduct;
    for (ReductionSplit Split : splitsOf(P, T, IsLarge ? 1 : MaxGroupSize))
      trySplit(Split);
    if (Best.empty() && std::exchange(OnlyMatrixUnit, false))
      return run();
    keepBest(Best, Count, T);
    return Best;
  }

private:
  void trySplit(ReductionSplit Split) {
    StageSummary Part = Split.Parts > 1 ? P.split(Split).first : P;
    forEachTile(Part, T, [&](Schedule Sched) {
      if (OnlyMatrixUnit && !Sched.usesMatrixUnit())
        return;
      Sched.Split = Split;
      if (Split.Parts == 1 && !T.isCPU() && !Sched.usesMatrixUnit())
        trySpread(Sched);
      if (Split.Parts > 1
              ? Sched.Planes == 1 && (!Split.Interleaved || Sched.TileM == 1)
              : T.isCPU() || P.IsProduct)
        tryBlocks(Sched);
    });
    // With more parts, their pipelines are short and measure slower.
    constexpr int64_t MaxStagedParts = 4;
    if (Split.Parts <= MaxStagedParts)
      forEachStagedTile(Part, T, [&](Schedule Sched) {
        Sched.Split = Split;
        tryStaged(Sched);
      });
  }

  void offer(KernelSchedule K, const Cost &Group, int64_t Groups) {
    K.Time = estimateDuration(Group, Groups, K.GroupSize, Footprint, T);
    if (std::isinf(K.Time.Alone))
      return;
    Best.push_back(K);
    if (Best.size() > 2 * Count + 16)
      keepBest(Best, Count, T);
  }

  void trySpread(const Schedule &Sched) {
    int64_t Items = P.Outer * ceilDiv(P.Extent[Plane], Sched.Planes) *
                    ceilDiv(P.Extent[Row], Sched.TileM) *
                    ceilDiv(P.Extent[Column], Sched.TileN);
    for (int Size = T.Model.WaveSize; Size <= std::min(256, MaxGroupSize);
         Size *= 2) {
      int64_t Groups = ceilDiv(Items, Size);
      Cost All = estimate(P, Sched, Size, T),
           Group = All * (1 / double(Groups));
      Group.Latency = All.Latency / double(Groups);
      // One point is the least that there can be: it runs even if it spills.
      if (Sched.Planes * Sched.TileM * Sched.TileN == 1)
        Group.Registers = std::min<double>(Group.Registers, T.Model.Registers);
      // Each group reads the weights of the columns that it covers.
      StageSummary Slice = P;
      Slice.Outer = 1;
      Slice.Extent[Plane] = Sched.Planes;
      Slice.Extent[Column] = std::min(P.Extent[Column], Size * Sched.TileN);
      Slice.Extent[Row] = std::min(
          P.Extent[Row],
          ceilDiv(Size * Sched.TileN, Slice.Extent[Column]) * Sched.TileM);
      Group.Traffic = std::max(Group.Traffic, Slice.footprint());
      offer({Sched, 0, 0, Size}, Group, Groups);
    }
  }

  void tryBlocks(const Schedule &Sched) {
    bool Interleaved = Sched.Split.Interleaved;
    int64_t TileRows = Interleaved ? 1 : Sched.TileM,
            TileColumns = Interleaved ? 1 : Sched.TileN;
    int64_t PerTile = (Interleaved ? ceilDiv(Sched.Split.Parts, Sched.TileN)
                                   : Sched.Split.Parts) *
                      (Sched.usesMatrixUnit() ? T.Model.WaveSize : 1);
    int64_t Limit = T.isCPU() ? 1 << 14 : MaxGroupSize / PerTile,
            Growth = T.isCPU() ? 4 : 2;
    for (int64_t Across :
         blockCounts(ceilDiv(P.Extent[Column], TileColumns), Limit, Growth))
      for (int64_t Down : blockCounts(ceilDiv(P.Extent[Row], TileRows),
                                      Limit / Across, Growth)) {
        KernelSchedule K{Sched, std::min(P.Extent[Row], Down * TileRows),
                         std::min(P.Extent[Column], Across * TileColumns)};
        if (!T.isCPU())
          K.GroupSize =
              int(llvm::alignTo(Across * Down * PerTile, T.Model.WaveSize));
        tryBlock(K);
      }
  }

  /// Each work-item has one tile.
  void tryStaged(Schedule Sched) {
    for (int64_t Down : {4, 8, 16})
      for (int64_t Across : {4, 8, 16}) {
        Sched.TilesM = Down;
        Sched.TilesN = Across;
        KernelSchedule K{Sched, Down * Sched.TileM, Across * Sched.TileN,
                         int(Down * Across * Sched.Split.Parts)};
        if (Down * Across >= T.Model.WaveSize && K.GroupSize <= MaxGroupSize &&
            K.BlockM <= P.Extent[Row] && K.BlockN <= P.Extent[Column])
          tryBlock(K);
      }
  }

  void tryBlock(KernelSchedule K) {
    if (P.IsInPlace &&
        (P.Extent[Row] % K.BlockM || P.Extent[Column] % K.BlockN))
      return;
    StageSummary Block = P;
    Block.Outer = 1;
    Block.Extent = {K.Sched.Planes, K.BlockM, K.BlockN, P.Extent[Depth]};
    int64_t Groups = P.Outer * ceilDiv(P.Extent[Plane], K.Sched.Planes) *
                     ceilDiv(P.Extent[Row], K.BlockM) *
                     ceilDiv(P.Extent[Column], K.BlockN);
    if (K.Sched.Split.Parts > 1) {
      auto [First, Second] = Block.split(K.Sched.Split);
      Cost Group = estimateCombination(Second, K.GroupSize, T);
      Cost Parts = estimate(First, K.Sched, K.GroupSize, T);
      (Group += Parts).Kind = Parts.Kind;
      return offer(K, Group, Groups);
    }
    offer(K, estimate(Block, K.Sched, K.GroupSize, T), Groups);
  }

  const StageSummary &P;
  const Target &T;
  size_t Count;
  double Footprint;
  int MaxGroupSize;
  bool OnlyMatrixUnit;
  std::vector<KernelSchedule> Best;
};

} // namespace

std::string KernelSchedule::str() const {
  return format("group={} {}{}", GroupSize,
                BlockM ? format("block={}x{} ", BlockM, BlockN) : "",
                Sched.str());
}

std::vector<KernelSchedule> searchKernel(const StageSummary &P, const Target &T,
                                         size_t Count) {
  return KernelSearch(P, T, Count).run();
}

GroupSchedule searchInGroup(const StageSummary &P, int GroupSize,
                            int64_t Groups, int64_t LocalBytes,
                            const Target &T) {
  GroupSchedule Best;
  double Least = INFINITY;
  int64_t MaxParts = std::min<int64_t>(
      T.isCPU() ? 16 : GroupSize * 64 / P.results(), GroupSize * 4);
  for (ReductionSplit Split : splitsOf(P, T, MaxParts)) {
    auto [First, Second] =
        Split.Parts > 1 ? P.split(Split) : std::pair(P, StageSummary());
    Cost Combination =
        Split.Parts > 1 ? estimateCombination(Second, GroupSize, T) : Cost();
    if (Combination.LocalBytes > LocalBytes)
      continue;
    const StageSummary &Main = First;
    forEachTile(Main, T, [&](Schedule Sched) {
      Cost Spent = estimate(Main, Sched, GroupSize, T);
      double Cycles =
          estimateKernel(Spent += Combination, Groups, GroupSize, 0, T);
      Sched.Split = Split;
      if (Cycles < Least) {
        Least = Cycles;
        Best = {Sched, Spent};
      }
    });
  }
  if (std::isinf(Least))
    Best.Spent.Registers = INFINITY;
  return Best;
}

} // namespace nnc
