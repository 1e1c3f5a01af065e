//===- CostModel.cpp - Estimates a kernel's time --------------------------===//
//
// A kernel takes the time of a compute unit's busiest resource, and that of the
// chain of loads and instructions in one work-item for each wave of groups.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

namespace nnc {
namespace {

/// Cycles between two instructions of a wave that runs alone, and between two
/// of its matrix instructions for each cycle of the whole unit.
constexpr double LoneIssueInterval = 4, LoneMatrixInterval = 7;
/// The share of a load's latency that a wave's own instructions do not cover,
/// and of the counted instructions that remain after the driver's optimizer.
constexpr double ExposedLatency = 0.35, Remaining = 0.65;

/// Waves that read ahead do not stall on loads, and so fill each other's gaps.
/// Float tiles that read for themselves measure no gain.
double unhiddenLatency(const StageSummary &P, const Schedule &Sched) {
  if (Sched.isPipelined())
    return 0.4;
  bool IsPlainFloat = Sched.Multiplier == Unit::Plain && isFloat(P.SumType);
  return Sched.PrefetchSteps && !IsPlainFloat ? 0.55 : 1;
}

/// The cycles of a compute unit's busiest resource, for one work-group.
double busiest(const Cost &Group, const Machine &M) {
  return std::max({Group.Issue / M.IssueRate, Group.Memory, Group.Matrix});
}

/// What does not fit the cache is read again; threads balance when groups are
/// many.
double cyclesOnCPU(const Cost &Group, int64_t Groups, const Target &T) {
  constexpr double OpenCLCacheBytes = 192 << 10, GroupStart = 300;
  const Machine &M = T.Model;
  double CacheBytes = std::max(OpenCLCacheBytes, double(T.LocalBytes));
  double PerUnit = ceiling(double(Groups), M.ComputeUnits);
  double Traffic = Group.Traffic * (Group.Traffic > CacheBytes ? 3 : 1);
  double Turns =
      Groups == 1 ? 1 : (PerUnit + double(Groups) / M.ComputeUnits + 1) / 2;
  return Turns *
         (busiest(Group, M) + Traffic / M.CacheBandwidth / 2 + GroupStart);
}

/// A compute unit runs \p Resident work-groups at once.
CostFeatures featuresOnGPU(const Cost &Group, int64_t Groups, int GroupSize,
                           double Footprint, double Resident,
                           const Machine &M) {
  constexpr double GroupStart = 150, Schedulers = 4;
  double PerUnit = ceiling(double(Groups), M.ComputeUnits);
  // Each scheduler of a compute unit keeps the waves that it was given.
  double Waves = PerUnit * GroupSize / M.WaveSize;
  CostFeatures F;
  F.Issue = PerUnit * Group.Issue / M.IssueRate;
  F.LoadStore = PerUnit * Group.Memory;
  F.Matrix =
      PerUnit * Group.Matrix * ceiling(Waves, Schedulers) * Schedulers / Waves;
  F.Cache = PerUnit * Group.Traffic / M.CacheBandwidth;
  F.Memory = Footprint / M.MemoryBandwidth;
  F.Bottleneck = std::max({F.Issue, F.LoadStore, F.Matrix, F.Cache, F.Memory,
                           PerUnit * GroupStart});
  F.Latency = ceiling(PerUnit, Resident) * Group.Latency;
  F.LoneIssue =
      F.Issue * Schedulers / std::min(Waves, Resident * GroupSize / M.WaveSize);
  F.Fills = ceiling(PerUnit, Resident);
  F.Cached = PerUnit * Group.Vectors;
  F.ShortRuns = PerUnit * Group.Runs;
  F.Constant = 1;
  return F;
}

} // namespace

Cost &Cost::operator+=(const Cost &Next) {
  Issue += Next.Issue;
  Memory += Next.Memory;
  Matrix += Next.Matrix;
  Latency += Next.Latency;
  Traffic += Next.Traffic;
  Vectors += Next.Vectors;
  Runs += Next.Runs;
  Registers = std::max(Registers, Next.Registers);
  LocalBytes = std::max(LocalBytes, Next.LocalBytes);
  Kind = KernelKind::Fused;
  return *this;
}

Cost Cost::operator*(double Times) const {
  return {Issue * Times,   Memory * Times, Matrix * Times, Latency * Times,
          Traffic * Times, Registers,      LocalBytes,     Kind,
          Vectors * Times, Runs * Times};
}

Cost estimate(const StageSummary &P, const Schedule &Sched, int GroupSize,
              const Target &T) {
  TileCost Item = estimateTile(P, Sched, T);
  auto Items = double(P.Outer * ceilDiv(P.Extent[Plane], Sched.Planes) *
                      ceilDiv(P.Extent[Row], Sched.TileM) *
                      ceilDiv(P.Extent[Column], Sched.TileN));
  double Waves =
      Sched.usesMatrixUnit() ? Items : ceiling(Items, T.Model.WaveSize);
  Cost Group{Waves * Item.Instructions, Waves * Item.Memory,
             Waves * Item.Matrix};
  Group.Traffic = P.footprint();
  if (Sched.Multiplier == Unit::Microkernel && !P.hasPlainRows(Sched.TileK))
    Group.LocalBytes = P.results() / P.Extent[Column] * P.terms();
  if (T.isCPU())
    return Group;
  double Rounds = ceiling(Waves, double(GroupSize) / T.Model.WaveSize);
  Group.Issue *= Remaining;
  Group.Latency =
      BarrierLatency + Rounds * (Item.Waits * ExposedLatency +
                                 std::max(Item.Instructions * LoneIssueInterval,
                                          Item.Matrix * LoneMatrixInterval));
  Group.Latency *= unhiddenLatency(P, Sched);
  Group.Registers = Item.Registers;
  Group.Vectors = Waves * Item.Vectors;
  Group.Runs = Waves * Item.Runs;
  Group.Kind = Sched.isPipelined()                 ? KernelKind::PlainGemm
               : Sched.usesMatrixUnit()            ? KernelKind::DirectGemm
               : P.IsProduct && isFloat(P.SumType) ? KernelKind::RegisterGemm
                                                   : KernelKind::RegisterTiles;
  if (Sched.isPipelined())
    Group.LocalBytes =
        (P.Extent[Row] + P.Extent[Column] + 2 * LocalTile::PaddingElements) *
        Sched.TileK * Sched.Stages * Sched.Split.Parts * byteSize(Scalar::F32);
  return Group;
}

double residentGroups(double Registers, int64_t LocalBytes, int GroupSize,
                      const Machine &M) {
  constexpr double MaxItems = 2048, MaxGroups = 32, ReservedBytes = 1024;
  if (Registers > M.Registers)
    return 0;
  return std::floor(
      std::min({MaxItems / GroupSize, MaxGroups,
                M.RegisterFile / (Registers * GroupSize),
                M.LocalMemory / (double(LocalBytes) + ReservedBytes)}));
}

double estimateKernel(const Cost &Group, int64_t Groups, int GroupSize,
                      double Footprint, const Target &T) {
  const Machine &M = T.Model;
  if (Group.LocalBytes > T.LocalBytes)
    return INFINITY;
  if (T.isCPU())
    return cyclesOnCPU(Group, Groups, T);
  double Resident =
      residentGroups(Group.Registers, Group.LocalBytes, GroupSize, M);
  if (Resident < 1)
    return INFINITY;
  return weigh(Group.Kind,
               featuresOnGPU(Group, Groups, GroupSize, Footprint, Resident, M),
               T);
}

PhaseLayout layOutPhase(int64_t Groups, int GroupSize, int64_t LocalBytes,
                        bool IsAsync, const Target &T) {
  // Each team needs a barrier of its own, and the phase's row some memory.
  constexpr int64_t MaxTeams = 15, RowBytes = 128;
  int64_t InTask = ceilDiv(Groups, T.Model.ComputeUnits);
  int64_t Available = IsAsync ? T.AsyncPersistentBytes : T.LocalBytes;
  return {ceilDiv(Groups, InTask), InTask,
          std::min<int64_t>(
              {InTask, MaxTeams, T.PersistentGroupSize / GroupSize,
               (Available - RowBytes) / std::max<int64_t>(LocalBytes, 1)})};
}

Duration durationOf(KernelKind Kind, double Registers, int64_t LocalBytes,
                    int64_t Groups, int GroupSize, const Target &T,
                    function_ref<CostFeatures(double)> FeaturesAt) {
  // A long phase saves little, and loses the occupancy of its own launch.
  constexpr double MaxPhaseMicroseconds = 20;
  constexpr int64_t Fragmentation = 128;
  bool IsAsync =
      Kind == KernelKind::AsyncGemm || Kind == KernelKind::AsyncAttention;
  double Resident = residentGroups(Registers, LocalBytes, GroupSize, T.Model);
  if (Resident < 1 || LocalBytes > (IsAsync ? T.AsyncLocalBytes : T.LocalBytes))
    return {};
  Duration Time{INFINITY, INFINITY, Kind, FeaturesAt(Resident), int(Resident)};
  Time.Alone = weigh(Kind, Time.Features, T);
  if (T.PersistentGroupSize == 0 ||
      Registers * T.PersistentGroupSize > T.Model.RegisterFile)
    return Time;
  PhaseLayout Layout =
      layOutPhase(Groups, GroupSize, LocalBytes + Fragmentation, IsAsync, T);
  if (Layout.Teams == 0)
    return Time;
  // The weights are fitted to launches, whose start is much of a small direct
  // product. As a phase, that takes what it would in a fused kernel.
  double Cycles =
      weigh(Kind == KernelKind::DirectGemm ? KernelKind::Fused : Kind,
            FeaturesAt(double(Layout.Teams)), T);
  if (Cycles <= MaxPhaseMicroseconds * T.Model.CyclesPerMicrosecond)
    Time.AsPhase = Cycles;
  return Time;
}

Duration estimateDuration(const Cost &Group, int64_t Groups, int GroupSize,
                          double Footprint, const Target &T) {
  if (T.isCPU())
    return {estimateKernel(Group, Groups, GroupSize, Footprint, T)};
  return durationOf(Group.Kind, Group.Registers, Group.LocalBytes, Groups,
                    GroupSize, T, [&](double Resident) {
                      return featuresOnGPU(Group, Groups, GroupSize, Footprint,
                                           Resident, T.Model);
                    });
}

double Duration::rank(const Target &T) const {
  if (T.PersistentGroupSize == 0)
    return Alone;
  return std::min(AsPhase, withLaunch(Alone, T) - T.Model.HandOver);
}

// The host runs ahead of the device, so a short kernel's wait for the next
// launch is partly hidden by the long ones.
double withLaunch(double Cycles, const Target &T) {
  double OnDevice = Cycles + T.Model.LaunchLatency;
  return OnDevice + std::max(0.0, T.Model.LaunchInterval - OnDevice) / 2;
}

} // namespace nnc
