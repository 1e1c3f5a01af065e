//===- CostModel.cpp - Estimates a kernel's time --------------------------===//
//
// A kernel takes the time of a compute unit's busiest resource, and that of the
// chain of loads and instructions in one work-item for each wave of groups.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include <cmath>
#include <numeric>

namespace nnc {
namespace {

/// Cycles between two instructions of a wave that runs alone.
constexpr double LoneIssueInterval = 4;
/// The share of a load's latency that a wave's own instructions do not cover,
/// and of the counted instructions that remain after the driver's optimizer.
/// These and the rates of the GPU targets are fitted to tuning files.
constexpr double ExposedLatency = 0.35, Remaining = 0.65;
constexpr double ShuffleLatency = 25, LocalLatency = 40, BarrierLatency = 60;
/// Instructions that find a tile's position.
constexpr double TileSetup = 25;
/// Cycles for which one instruction occupies a quarter of the matrix unit.
constexpr double MatrixInterval = 7;

/// However far a loop is unrolled, drivers keep only so many loads going.
constexpr double LoadsInFlight = 8;
constexpr double CacheLineBytes = 128;
/// The cost of a line that a float product reads: the nearest cache often
/// misses.
constexpr double StreamedLine = 2;

double ceiling(double A, double B) { return std::ceil(A / B); }

/// What one work-item spends on one tile.
struct Tally {
  double Instructions = TileSetup, Memory = 0, Matrix = 0;
  /// Loads that must finish before the next can start.
  double Waits = 0;
  double Registers = 24;
};

class TileModel {
public:
  TileModel(const Profile &P, const Schedule &How, const Target &T)
      : P(P), How(How), T(T), Tile{How.Planes, How.Rows, How.Columns},
        Points(double(How.Planes * How.Rows * How.Columns)),
        Width(T.isCPU()
                  ? double(std::min<int64_t>(How.Lanes, T.VectorBytes / 4))
                  : 1),
        Repeats(P.Form == Stage::Scan ? double(P.terms()) : 1) {}

  Tally run() {
    if (How.usesMatrixUnit())
      countMatrixTerms();
    else if (How.IsStaged)
      countStagedTerms();
    else if (P.reduces())
      countTerms();
    if (P.Merged > 1)
      countMerging();
    for (const Access &A : P.Accesses)
      if (!A.InTerm || !(How.usesMatrixUnit() || How.IsStaged))
        countAccess(A);
    if (How.Multiplier == Unit::Plain)
      Sum.Waits = std::max(Sum.Waits,
                           GlobalLoads / LoadsInFlight * T.Model.LoadLatency);
    Sum.Instructions += Points / (How.usesMatrixUnit() ? 32 : Width) *
                        P.StoreWork * Repeats *
                        (isInteger(P.SumType) && !T.isCPU() ? 1.7 : 1);
    return Sum;
  }

private:
  double latencyOf(bool InTerm) const {
    double Worst = 0;
    for (const Access &A : P.Accesses)
      if (A.InTerm == InTerm && !A.IsStore)
        Worst = std::max(Worst, A.IsLocal ? LocalLatency : T.Model.LoadLatency);
    return Worst;
  }

  void countWaits() {
    double Steps =
        ceiling(double(P.Extent[Depth]), double(How.Step * How.Unroll));
    double Taps = How.UnrollsWindow ? 1 : double(P.Window);
    if (How.MergesWindow)
      Steps = ceiling(double(P.terms()), double(How.Step * How.Unroll)),
      Taps = 1;
    // A compiler that is short of registers makes a large step's loads queue
    // up.
    double Queued = How.usesMatrixUnit()
                        ? std::max(1.0, double(How.Rows + How.Columns) / 32)
                        : 1;
    Sum.Waits += (How.ReadsAhead ? 2 + Steps * 0.7 : Steps * Queued) * Taps *
                 latencyOf(true);
    Sum.Instructions += (Steps * Taps - 1) * 3;
  }

  void countTerms() {
    auto Terms = double(P.terms());
    double PerInstruction = 1;
    if (How.Multiplier == Unit::Dot) {
      double Dot = T.Dot == DotProduct::Bytes ? 4 : 2;
      Terms = double(P.Window) * ceiling(double(P.Extent[Depth]), Dot) * Dot;
      PerInstruction = Dot / (T.isCPU() ? 1 : 2);
      if (P.HasFactorOffset && !T.isCPU())
        Terms *= 1 + 1 / double(How.Columns);
    } else if (P.Form == Stage::Contract && !isFloat(P.SumType)) {
      PerInstruction = P.SumType == Scalar::I64 ? 0.2 : 0.5;
    }
    double Operands =
        P.IsProduct ? Points / double(How.Columns) : Points / Width;
    Sum.Instructions +=
        Points / Width * Terms / PerInstruction + Operands * Terms * P.TermWork;
    Sum.Registers += Points / Width * double(byteSize(P.SumType) > 4 ? 2 : 1);
    countWaits();
    // A CPU overlaps the sums of one tile, and of no others.
    if (T.isCPU())
      Sum.Instructions =
          std::max(Sum.Instructions,
                   Terms / PerInstruction *
                       (isFloat(P.SumType) && !How.UnrollsWindow ? 8 : 2));
  }

  /// Leaves one point for each row of the tile.
  void countMerging() {
    double Rounds = std::log2(double(P.Merged) / double(How.Columns));
    Sum.Instructions += Points;
    Points /= double(How.Columns);
    Sum.Instructions += Points * Rounds * 2;
    Sum.Memory += Points * Rounds;
    Sum.Waits += Rounds * ShuffleLatency;
  }

  void countMatrixTerms() {
    double Rows = double(How.Rows) / 8, Columns = double(How.Columns) / 16;
    double Bytes = double(byteSize(P.OperandType)),
           Halves = double(How.Step) * Bytes / 32;
    double Steps = How.MergesWindow
                       ? ceiling(double(P.terms()), double(How.Step))
                       : double(P.Window) *
                             ceiling(double(P.Extent[Depth]), double(How.Step));
    double Products = Steps * Halves * Rows * (Columns + P.HasFactorOffset);

    Sum.Matrix = Products * MatrixInterval / 4;
    Sum.Instructions += Products * 2 + Rows * 12;
    for (const Access &A : P.Accesses) {
      if (!A.InTerm)
        continue;
      double Loads = Steps * (A.IsFactor ? Columns * Halves : Rows);
      double Elements = A.IsFactor ? 16 / Bytes : double(How.Step) / 4;
      bool IsWide = A.IsPacked ||
                    (A.Stride[Depth] == 1 &&
                     (!How.MergesWindow || P.Extent[Depth] % How.Step == 0) &&
                     A.DepthAlignment % (How.Step / 4) == 0);
      Sum.Instructions += Loads * (IsWide ? 1.5 + A.IsGuarded * 3
                                          : Elements * (A.IsGuarded ? 7 : 3));
      // Each element of a step finds its own tap, by division.
      if (How.MergesWindow && !IsWide)
        Sum.Instructions += Steps * Elements * 20;
      Sum.Memory += Loads * (!IsWide      ? Elements * 2
                             : A.IsPacked ? 4
                             : A.IsLocal  ? 6
                                          : 8);
    }
    Sum.Registers +=
        Rows * Columns * 4 +
        (Rows * Halves * 2 + Columns * Halves * 4) * How.loadsInFlight() +
        Rows * (P.Window > 1 ? 4 : 2);
    // Drivers take further registers to read ahead, as far as there are any.
    if (How.ReadsAhead && Sum.Registers <= T.Model.Registers)
      Sum.Registers = std::min<double>(Sum.Registers + 40, T.Model.Registers);
    countWaits();
  }

  void countStagedTerms() {
    double Steps = ceiling(double(P.terms()), double(How.Step));
    double Lines = Steps * double(How.Step);
    // The vectors that a work-item reads from each line, and copies each step.
    double Vectors = double(How.Rows + How.Columns) / double(How.Lanes);
    double Tiles = double(P.Extent[Row] * P.Extent[Column]) / Points;
    double Copies = double((P.Extent[Row] + P.Extent[Column]) * How.Step) /
                    double(How.Lanes) / Tiles;
    Sum.Instructions +=
        Lines * (Points + Vectors) + Steps * Copies * (P.Window > 1 ? 14 : 6);
    Sum.Memory += Lines * Vectors * 2.5 + Steps * Copies * 15;
    Sum.Waits += 2 * T.Model.LoadLatency + Steps * 2 * BarrierLatency;
    Sum.Registers += Points + Vectors * 8 + Copies * 4 - 8;
  }

  /// How many distinct elements of \p A the tile needs, for each term.
  double distinct(const Access &A) const {
    if (How.usesMatrixUnit())
      return (A.Stride[Row] ? double(How.Rows) / 4 : 1) *
             (A.Stride[Column] ? double(How.Lanes) : 1);
    double Count = 1;
    for (int D : {Plane, Row, Column}) {
      bool Shares = How.UnrollsWindow && (D != Column || How.Lanes == 1);
      if (A.Stride[D] != 0)
        Count *= Shares ? double((Tile[D] - 1) * A.Shift[D] + A.Taps[D]) /
                              double(A.Taps[D])
                        : double(Tile[D]);
    }
    return Count;
  }

  /// How many elements of \p A one instruction moves.
  double widthOf(const Access &A) const {
    auto Fit = [&](int64_t Wanted, int64_t Alignment) {
      Wanted = std::min<int64_t>(Wanted, T.VectorBytes / A.Bytes);
      return double(T.isCPU() || Alignment % Wanted == 0 ? Wanted : 1);
    };
    int64_t Dot = How.Multiplier != Unit::Dot ? 1 : T.isCPU() ? 2 : 4;
    if (A.IsPacked)
      return Fit(
          readsStepAsVector(How, A.Bytes, T) ? How.Step : How.Lanes * Dot, 0);
    if (A.Stride[Column] == 1 && How.Lanes > 1)
      return Fit(How.Lanes, std::gcd(A.ColumnAlignment, P.Extent[Column]));
    if (A.InTerm && A.Stride[Depth] == 1)
      return Fit(T.isCPU() ? Dot : How.Step & -How.Step, A.DepthAlignment);
    return 1;
  }

  /// Cycles for a wave's access: one for each cache line or row of banks.
  double linesOf(const Access &A, double Bytes) const {
    if (T.isCPU())
      return A.IsStore ? 1 : 0.5;
    if (How.usesMatrixUnit())
      return std::max(4.0, Bytes / 2);
    double Across =
        std::min(32.0, ceiling(double(P.Extent[Column]), double(How.Columns)));
    double Down = 32 / Across;
    double Rows =
        std::min(Down, ceiling(double(P.Extent[Row]), double(How.Rows)));
    double Span =
        A.Stride[Column] == 0 ? Bytes
        : A.IsPacked          ? Bytes * Across
        : A.Stride[Column] < 0
            ? CacheLineBytes * Across / 4
            : std::min(double(A.Stride[Column] * A.Bytes * How.Columns),
                       CacheLineBytes) *
                  Across;
    double Lines = ceiling(Span, CacheLineBytes);
    if (A.Stride[Row] != 0 && !A.IsPacked) {
      double Gap = A.Stride[Row] < 0
                       ? CacheLineBytes
                       : double(A.Stride[Row] * A.Bytes * How.Rows);
      Lines = std::max(Lines, Rows * std::min(Lines, Gap / CacheLineBytes));
    }
    // The rest of the wave is in other planes, or other parts of a sum.
    double Planes =
        double(P.Outer) * ceiling(double(P.Extent[Plane]), double(How.Planes));
    if (A.InTerm)
      Lines *= std::min(Planes, std::floor(Down / Rows));
    return std::max(Lines, Bytes / 8);
  }

  void countAccess(const Access &A) {
    double Times =
        A.InTerm
            ? double(P.Window *
                     (A.Stride[Depth] || P.Window == 1 ? P.Extent[Depth] : 1))
            : Repeats;
    double Elements = distinct(A) * Times, PerLoad = widthOf(A),
           Loads = Elements / PerLoad;
    bool Streams = A.InTerm && !A.IsLocal && P.IsProduct &&
                   isFloat(P.SumType) && !T.isCPU();
    Sum.Memory += Loads * linesOf(A, PerLoad * double(A.Bytes)) *
                  (Streams ? StreamedLine : 1);
    bool Hoisted =
        !A.IsLocal && ((P.Extent[Depth] >= 2 * How.Step && A.InTerm) ||
                       (T.isCPU() && P.Extent[Column] > How.Columns));
    bool IsGather = How.Lanes > 1 && A.Stride[Column] != 0 &&
                    A.Stride[Column] != 1 && !A.IsPacked;
    Sum.Instructions += Loads * ((T.isCPU() ? 0.3 + IsGather : 1.2) +
                                 (!A.IsGuarded || Hoisted ? 0
                                  : T.isCPU()             ? 8
                                                          : 2) +
                                 (A.Stride[Column] < 0 ? 3 : 0));
    bool Unpacks = A.Bytes < 4 &&
                   !(A.InTerm && How.Multiplier == Unit::Dot && A.IsFactor) &&
                   !(A.InTerm && How.Multiplier == Unit::Dot &&
                     (!T.isCPU() || A.Bytes == 2)) &&
                   !(A.IsPacked && !P.IsProduct && isInteger(P.SumType));
    if (Unpacks)
      Sum.Instructions += T.isCPU() ? Loads : Elements;
    if (A.InTerm && !A.IsLocal)
      GlobalLoads += Loads;
    if (A.InTerm && !T.isCPU())
      Sum.Registers += std::min(
          P.IsProduct ? 128.0 : 40.0,
          distinct(A) * double(How.Step * How.loadsInFlight() * A.Bytes) / 4);
    if (!A.InTerm && !A.IsStore && !HasWaited) {
      // A map has no arithmetic to do while it waits.
      Sum.Waits += latencyOf(false) * Repeats * (P.reduces() ? 0.5 : 2.5);
      HasWaited = true;
    }
  }

  const Profile &P;
  const Schedule &How;
  const Target &T;
  std::array<int64_t, 3> Tile;
  double Points;
  /// Lanes that one instruction computes.
  double Width;
  double Repeats;
  Tally Sum;
  bool HasWaited = false;
  double GlobalLoads = 0;
};

/// Waves that read ahead do not stall on loads, and so fill each other's gaps.
/// Float tiles that read for themselves measure no gain.
double unhiddenLatency(const Profile &P, const Schedule &How) {
  if (How.IsStaged)
    return 0.4;
  bool IsPlainFloat = How.Multiplier == Unit::Plain && isFloat(P.SumType);
  return How.ReadsAhead && !IsPlainFloat ? 0.55 : 1;
}

/// The cycles of a compute unit's busiest resource, for one work-group.
double busiest(const Cost &Group, const Machine &M) {
  return std::max({Group.Issue / M.IssueRate, Group.Memory, Group.Matrix});
}

/// What does not fit the cache is read again; threads balance when groups are
/// many.
double cyclesOnCPU(const Cost &Group, int64_t Groups, const Machine &M) {
  constexpr double CacheBytes = 192 << 10, GroupStart = 300;
  double PerUnit = ceiling(double(Groups), M.ComputeUnits);
  double Traffic = Group.Traffic * (Group.Traffic > CacheBytes ? 3 : 1);
  double Turns =
      Groups == 1 ? 1 : (PerUnit + double(Groups) / M.ComputeUnits + 1) / 2;
  return Turns *
         (busiest(Group, M) + Traffic / M.CacheBandwidth / 2 + GroupStart);
}

/// A compute unit runs \p Resident work-groups at once.
double cyclesOnGPU(const Cost &Group, int64_t Groups, int GroupSize,
                   double Footprint, double Resident, const Machine &M) {
  constexpr double GroupStart = 150;
  double PerUnit = ceiling(double(Groups), M.ComputeUnits);
  // Each quarter of a compute unit keeps the waves that it was given.
  double Waves = PerUnit * GroupSize / M.WaveSize;
  double Busy =
      std::max(busiest(Group, M), Group.Matrix * ceiling(Waves, 4) * 4 / Waves);
  double Throughput =
      PerUnit * std::max({Busy, Group.Traffic / M.CacheBandwidth, GroupStart});
  Throughput = std::max(Throughput, Footprint / M.MemoryBandwidth);
  return Throughput + ceiling(PerUnit, Resident) * Group.Latency;
}

} // namespace

Cost &Cost::operator+=(const Cost &Next) {
  Issue += Next.Issue;
  Memory += Next.Memory;
  Matrix += Next.Matrix;
  Latency += Next.Latency;
  Traffic += Next.Traffic;
  Registers = std::max(Registers, Next.Registers);
  LocalBytes = std::max(LocalBytes, Next.LocalBytes);
  return *this;
}

Cost Cost::operator*(double Times) const {
  return {Issue * Times,   Memory * Times, Matrix * Times, Latency * Times,
          Traffic * Times, Registers,      LocalBytes};
}

Cost estimate(const Profile &P, const Schedule &How, int GroupSize,
              const Target &T) {
  Tally Item = TileModel(P, How, T).run();
  auto Items = double(P.Outer * ceilDiv(P.Extent[Plane], How.Planes) *
                      ceilDiv(P.Extent[Row], How.Rows) *
                      ceilDiv(P.Extent[Column], How.Columns));
  double Waves =
      How.usesMatrixUnit() ? Items : ceiling(Items, T.Model.WaveSize);
  Cost Group{Waves * Item.Instructions, Waves * Item.Memory,
             Waves * Item.Matrix};
  Group.Traffic = P.footprint();
  if (T.isCPU())
    return Group;
  double Rounds = ceiling(Waves, double(GroupSize) / T.Model.WaveSize);
  Group.Issue *= Remaining;
  Group.Latency =
      BarrierLatency + Rounds * (Item.Waits * ExposedLatency +
                                 std::max(Item.Instructions * LoneIssueInterval,
                                          Item.Matrix * 7));
  Group.Latency *= unhiddenLatency(P, How);
  Group.Registers = Item.Registers;
  if (How.IsStaged)
    Group.LocalBytes = Panels::bytes(P.Extent[Row], P.Extent[Column], How);
  return Group;
}

double estimateKernel(const Cost &Group, int64_t Groups, int GroupSize,
                      double Footprint, const Target &T) {
  const Machine &M = T.Model;
  if (Group.LocalBytes > T.LocalBytes)
    return INFINITY;
  if (T.isCPU())
    return cyclesOnCPU(Group, Groups, M);
  constexpr double MaxResidentItems = 2048, MaxResidentGroups = 32;
  double Resident =
      std::floor(std::min({MaxResidentItems / GroupSize, MaxResidentGroups,
                           M.RegisterFile / (Group.Registers * GroupSize),
                           M.LocalMemory / double(Group.LocalBytes + 1024)}));
  if (Resident < 1 || Group.Registers > M.Registers)
    return INFINITY;
  return cyclesOnGPU(Group, Groups, GroupSize, Footprint, Resident, M);
}

LegLayout layOutLeg(int64_t Groups, int GroupSize, int64_t LocalBytes,
                    const Target &T) {
  // Each team needs a barrier of its own, and the leg's row some local memory.
  constexpr int64_t MaxTeams = 15, RowBytes = 128;
  int64_t InShare = ceilDiv(Groups, T.Model.ComputeUnits);
  return {ceilDiv(Groups, InShare), InShare,
          std::min<int64_t>(
              {InShare, MaxTeams, T.RelayGroupSize / GroupSize,
               (T.LocalBytes - RowBytes) / std::max<int64_t>(LocalBytes, 1)})};
}

Duration estimateDuration(const Cost &Group, int64_t Groups, int GroupSize,
                          double Footprint, const Target &T) {
  // A long kernel gains little from a relay, and loses its own occupancy.
  constexpr double MaxLegMicroseconds = 20;
  constexpr int64_t Fragmentation = 128;
  Duration Time{estimateKernel(Group, Groups, GroupSize, Footprint, T)};
  if (std::isinf(Time.Alone) || T.RelayGroupSize == 0 ||
      Group.Registers * T.RelayGroupSize > T.Model.RegisterFile)
    return Time;
  LegLayout Layout =
      layOutLeg(Groups, GroupSize, Group.LocalBytes + Fragmentation, T);
  if (Layout.Teams == 0)
    return Time;
  double Cycles = cyclesOnGPU(Group, Groups, GroupSize, Footprint,
                              double(Layout.Teams), T.Model);
  if (Cycles <= MaxLegMicroseconds * T.Model.CyclesPerMicrosecond)
    Time.AsLeg = Cycles;
  return Time;
}

double Duration::rank(const Target &T) const {
  if (T.RelayGroupSize == 0)
    return Alone;
  return std::min(AsLeg, withLaunch(Alone, T) - T.Model.HandOver);
}

// The host runs ahead of the device, so a short kernel's wait for the next
// launch is partly hidden by the long ones.
double withLaunch(double Cycles, const Target &T) {
  double OnDevice = Cycles + T.Model.LaunchLatency;
  return OnDevice + std::max(0.0, T.Model.LaunchInterval - OnDevice) / 2;
}

} // namespace nnc
