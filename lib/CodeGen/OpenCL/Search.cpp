//===- Search.cpp - Finds the best schedules for a stage ------------------===//

#include "Search.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace nnc {
namespace {

/// The cost of adding up the parts in \p P, and the local memory that they
/// take.
Cost estimateCombination(const Profile &P, int GroupSize, const Target &T) {
  Cost Spent;
  if (P.Extent[Depth] == 1)
    return Spent;
  Schedule How = scheduleCombination(P, GroupSize, T);
  if (How.Split.Ways > 1) {
    auto [First, Second] = P.split(How.Split);
    Spent = estimateCombination(Second, GroupSize, T);
    Spent += estimate(First, How, GroupSize, T);
  } else {
    Spent = estimate(P, How, GroupSize, T);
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

class KernelSearch {
public:
  KernelSearch(const Profile &P, const Target &T, size_t Count)
      : P(P), T(T), Count(Count), Footprint(P.footprint()),
        MaxGroupSize(std::min(T.MaxGroupSize, 512)) {}

  std::vector<KernelSchedule> run() {
    // A stage that fills the device by itself gains nothing from splitting.
    bool IsLarge =
        P.results() >= int64_t(T.Model.ComputeUnits) * 8192 && P.IsProduct;
    for (ReductionSplit Split : splitsOf(P, T, IsLarge ? 1 : MaxGroupSize))
      trySplit(Split);
    prune();
    return Best;
  }

private:
  void trySplit(ReductionSplit Split) {
    Profile Part = Split.Ways > 1 ? P.split(Split).first : P;
    forEachTile(Part, T, [&](Schedule How) {
      How.Split = Split;
      if (Split.Ways == 1 && !T.isCPU() && !How.usesMatrixUnit())
        trySpread(How);
      if (Split.Ways > 1
              ? How.Planes == 1 && (!Split.Interleaved || How.Rows == 1)
              : T.isCPU() || P.IsProduct)
        tryBlocks(How);
    });
    forEachStagedTile(Part, T, [&](Schedule How) {
      How.Split = Split;
      tryStaged(How);
    });
  }

  void prune() {
    llvm::stable_sort(Best, [&](const auto &A, const auto &B) {
      return A.Time.rank(T) < B.Time.rank(T);
    });
    Best.resize(std::min(Best.size(), Count));
  }

  void offer(KernelSchedule K, const Cost &Group, int64_t Groups) {
    K.Time = estimateDuration(Group, Groups, K.GroupSize, Footprint, T);
    if (std::isinf(K.Time.Alone))
      return;
    Best.push_back(K);
    if (Best.size() > 2 * Count + 16)
      prune();
  }

  void trySpread(const Schedule &How) {
    int64_t Items = P.Outer * ceilDiv(P.Extent[Plane], How.Planes) *
                    ceilDiv(P.Extent[Row], How.Rows) *
                    ceilDiv(P.Extent[Column], How.Columns);
    for (int Size = T.Model.WaveSize; Size <= std::min(256, MaxGroupSize);
         Size *= 2) {
      int64_t Groups = ceilDiv(Items, Size);
      Cost All = estimate(P, How, Size, T), Group = All * (1 / double(Groups));
      Group.Latency = All.Latency / double(Groups);
      // One point is the least that there can be: it runs even if it spills.
      if (How.Planes * How.Rows * How.Columns == 1)
        Group.Registers = std::min<double>(Group.Registers, T.Model.Registers);
      // Each group reads the weights of the columns that it covers.
      Profile Slice = P;
      Slice.Outer = 1;
      Slice.Extent[Plane] = How.Planes;
      Slice.Extent[Column] = std::min(P.Extent[Column], Size * How.Columns);
      Slice.Extent[Row] = std::min(
          P.Extent[Row],
          ceilDiv(Size * How.Columns, Slice.Extent[Column]) * How.Rows);
      Group.Traffic = std::max(Group.Traffic, Slice.footprint());
      offer({How, 0, 0, Size}, Group, Groups);
    }
  }

  void tryBlocks(const Schedule &How) {
    bool Interleaved = How.Split.Interleaved;
    int64_t TileRows = Interleaved ? 1 : How.Rows,
            TileColumns = Interleaved ? 1 : How.Columns;
    int64_t PerTile =
        (Interleaved ? ceilDiv(How.Split.Ways, How.Columns) : How.Split.Ways) *
        (How.usesMatrixUnit() ? T.Model.WaveSize : 1);
    int64_t Limit = T.isCPU() ? 1 << 14 : MaxGroupSize / PerTile,
            Growth = T.isCPU() ? 4 : 2;
    for (int64_t Across :
         blockCounts(ceilDiv(P.Extent[Column], TileColumns), Limit, Growth))
      for (int64_t Down : blockCounts(ceilDiv(P.Extent[Row], TileRows),
                                      Limit / Across, Growth)) {
        KernelSchedule K{How, std::min(P.Extent[Row], Down * TileRows),
                         std::min(P.Extent[Column], Across * TileColumns)};
        if (!T.isCPU())
          K.GroupSize =
              int(llvm::alignTo(Across * Down * PerTile, T.Model.WaveSize));
        tryBlock(K);
      }
  }

  /// Each work-item has one tile.
  void tryStaged(const Schedule &How) {
    for (int64_t Down : {4, 8, 16})
      for (int64_t Across : {4, 8, 16}) {
        KernelSchedule K{How, Down * How.Rows, Across * How.Columns,
                         int(Down * Across * How.Split.Ways)};
        if (Down * Across >= T.Model.WaveSize && K.GroupSize <= MaxGroupSize &&
            K.BlockRows <= P.Extent[Row] && K.BlockColumns <= P.Extent[Column])
          tryBlock(K);
      }
  }

  void tryBlock(KernelSchedule K) {
    if (P.IsInPlace &&
        (P.Extent[Row] % K.BlockRows || P.Extent[Column] % K.BlockColumns))
      return;
    Profile Block = P;
    Block.Outer = 1;
    Block.Extent = {K.How.Planes, K.BlockRows, K.BlockColumns, P.Extent[Depth]};
    int64_t Groups = P.Outer * ceilDiv(P.Extent[Plane], K.How.Planes) *
                     ceilDiv(P.Extent[Row], K.BlockRows) *
                     ceilDiv(P.Extent[Column], K.BlockColumns);
    if (K.How.Split.Ways > 1) {
      auto [First, Second] = Block.split(K.How.Split);
      Cost Group = estimateCombination(Second, K.GroupSize, T);
      return offer(K, Group += estimate(First, K.How, K.GroupSize, T), Groups);
    }
    offer(K, estimate(Block, K.How, K.GroupSize, T), Groups);
  }

  const Profile &P;
  const Target &T;
  size_t Count;
  double Footprint;
  int MaxGroupSize;
  std::vector<KernelSchedule> Best;
};

} // namespace

std::string KernelSchedule::str() const {
  return format("group={} {}{}", GroupSize,
                BlockRows ? format("block={}x{} ", BlockRows, BlockColumns)
                          : "",
                How.str());
}

std::vector<KernelSchedule> searchKernel(const Profile &P, const Target &T,
                                         size_t Count) {
  return KernelSearch(P, T, Count).run();
}

GroupSchedule searchInGroup(const Profile &P, int GroupSize, int64_t Groups,
                            int64_t LocalBytes, const Target &T) {
  GroupSchedule Best;
  double Least = INFINITY;
  int64_t MaxWays = std::min<int64_t>(
      T.isCPU() ? 16 : GroupSize * 64 / P.results(), GroupSize * 4);
  for (ReductionSplit Split : splitsOf(P, T, MaxWays)) {
    auto [First, Second] =
        Split.Ways > 1 ? P.split(Split) : std::pair(P, Profile());
    Cost Combination =
        Split.Ways > 1 ? estimateCombination(Second, GroupSize, T) : Cost();
    if (Combination.LocalBytes > LocalBytes)
      continue;
    const Profile &Main = First;
    forEachTile(Main, T, [&](Schedule How) {
      Cost Spent = estimate(Main, How, GroupSize, T);
      double Cycles =
          estimateKernel(Spent += Combination, Groups, GroupSize, 0, T);
      How.Split = Split;
      if (Cycles < Least) {
        Least = Cycles;
        Best = {How, Spent};
      }
    });
  }
  if (std::isinf(Least))
    Best.Spent.Registers = INFINITY;
  return Best;
}

} // namespace nnc
