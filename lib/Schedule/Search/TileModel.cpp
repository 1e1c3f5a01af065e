//===- TileModel.cpp - What one work-item spends on a tile ----------------===//

#include "CostModel.h"
#include "DevicePolicy.h"

#include "compiler/Target/InstructionSet.h"

#include <numeric>

namespace nnc {
namespace {

constexpr double ShuffleLatency = 25, LocalLatency = 40;
/// Instructions that find a tile's position, and registers that hold it.
constexpr double TileSetup = 25, BaseRegisters = 24;
/// Those of them that stay in use outside a K loop.
constexpr double LastingRegisters = 12;

/// However far a loop is unrolled, drivers keep only so many loads going.
constexpr double LoadsInFlight = 8;
/// Instructions that find an element whose position is no affine function.
constexpr double IrregularAccess = 3;
/// The loads' latencies that an epilogue waits for. A map has no arithmetic to
/// do while it waits.
constexpr double WaitsAfterReduction = 0.5, WaitsOfMap = 2.5;
/// Integer multiply-adds for each instruction, against one of floats.
constexpr double Int32Rate = 0.5, Int64Rate = 0.2;

class TileModel {
public:
  TileModel(const StageSummary &P, const Schedule &Sched, const Target &T)
      : P(P), Sched(Sched), T(T),
        Policy(policyFor(T)), Tile{Sched.Planes, Sched.TileM, Sched.TileN},
        Points(double(Sched.Planes * Sched.TileM * Sched.TileN)),
        Width(Policy.lanesPerInstruction(Sched, T)),
        Repeats(P.Form == Stage::Scan ? double(P.terms()) : 1) {}

  TileCost run() {
    Sum.Instructions = TileSetup;
    Sum.Registers = BaseRegisters;
    if (Sched.usesMatrixUnit())
      countMatrixTerms();
    else if (Sched.Multiplier == Unit::Microkernel)
      countMicrokernelTerms();
    else if (Sched.isPipelined())
      countPipelinedTerms();
    else if (P.reduces())
      countTerms();
    if (P.Merged > 1)
      countMerging();
    for (const Access &A : P.Accesses)
      if (!A.InTerm || !(Sched.usesMatrixUnit() || Sched.isPipelined() ||
                         Sched.Multiplier == Unit::Microkernel))
        countAccess(A);
    if (Sched.Multiplier == Unit::Plain)
      Sum.Waits = std::max(Sum.Waits,
                           GlobalLoads / LoadsInFlight * T.Model.LoadLatency);
    Sum.Instructions +=
        Points / (Sched.usesMatrixUnit() ? T.Model.WaveSize : Width) *
        P.StoreWork * Repeats *
        (isInteger(P.SumType) ? Policy.Has.IntegerEpilogueCost : 1);
    if (hasFewRegisters(T))
      Sum.Registers =
          std::max(Sum.Registers + AddressRegisters, registersOutsideLoops());
    return Sum;
  }

private:
  /// The peak in an unrolled window or in the epilogue.
  double registersOutsideLoops() const {
    double Sums = Points / (Sched.usesMatrixUnit() ? T.Model.WaveSize : 1) *
                  double(ceilDiv(byteSize(P.SumType), 4));
    bool Rescales = P.reduces() && isInteger(P.SumType) && P.StoreWork > 0;
    return LastingRegisters +
           std::max(Sums + WindowRegisters * T.Model.HoistedLoads,
                    std::max(Sums * (Rescales ? T.Model.RescaleRegisters : 1),
                             StoredRegisters) +
                        EpilogueRegisters);
  }

  double latencyOf(bool InTerm) const {
    double Worst = 0;
    for (const Access &A : P.Accesses)
      if (A.InTerm == InTerm && !A.IsStore)
        Worst = std::max(Worst, A.IsLocal ? LocalLatency : T.Model.LoadLatency);
    return Worst;
  }

  void countWaits() {
    double Steps =
        ceiling(double(P.Extent[Depth]), double(Sched.TileK * Sched.UnrollK));
    double Taps = Sched.UnrollsWindow ? 1 : double(P.Window);
    if (Sched.MergesWindow)
      Steps = ceiling(double(P.terms()), double(Sched.TileK * Sched.UnrollK)),
      Taps = 1;
    // A compiler that is short of registers makes a large step's loads queue
    // up.
    double Queued = Sched.usesMatrixUnit()
                        ? std::max(1.0, double(Sched.TileM + Sched.TileN) / 32)
                        : 1;
    Sum.Waits += (Sched.PrefetchSteps ? 2 + Steps * 0.7 : Steps * Queued) *
                 Taps * latencyOf(true);
    Sum.Instructions += (Steps * Taps - 1) * 3;
  }

  void countTerms() {
    auto Terms = double(P.terms());
    double PerInstruction = 1;
    if (Sched.Multiplier == Unit::Dot) {
      double Dot = T.Dot == DotProduct::Bytes ? 4 : 2;
      Terms = double(P.Window) * ceiling(double(P.Extent[Depth]), Dot) * Dot;
      PerInstruction = Dot / Policy.Has.DotCost;
      if (P.HasFactorOffset && Policy.Has.SumsOperandsInLoop) {
        Terms *= 1 + 1 / double(Sched.TileN);
        AddressRegisters += double(Sched.TileM);
      }
    } else if (P.Form == Stage::Contract && !isFloat(P.SumType)) {
      PerInstruction = P.SumType == Scalar::I64 ? Int64Rate : Int32Rate;
    }
    double Operands =
        P.IsProduct ? Points / double(Sched.TileN) : Points / Width;
    Sum.Instructions +=
        Points / Width * Terms / PerInstruction + Operands * Terms * P.TermWork;
    Sum.Registers += Points / Width * double(byteSize(P.SumType) > 4 ? 2 : 1);
    countWaits();
    Sum.Instructions =
        std::max(Sum.Instructions,
                 Terms / PerInstruction * Policy.accumulationLatency(P, Sched));
  }

  /// Leaves one point for each row of the tile.
  void countMerging() {
    double Rounds = std::log2(double(P.Merged) / double(Sched.TileN));
    Sum.Instructions += Points;
    Points /= double(Sched.TileN);
    Sum.Instructions += Points * Rounds * 2;
    Sum.Memory += Points * Rounds;
    Sum.Waits += Rounds * ShuffleLatency;
  }

  void countMatrixTerms() {
    const MatrixInstruction &I = *Sched.Instruction;
    double Rows = double(Sched.TileM) / I.N,
           Columns = double(Sched.TileN) / I.M;
    double Slices = double(Sched.TileK) / I.K;
    // A lane's operands in one step.
    int64_t Run = Sched.TileK / I.K * I.B.Element.size();
    double Steps = Sched.MergesWindow
                       ? ceiling(double(P.terms()), double(Sched.TileK))
                       : double(P.Window) * ceiling(double(P.Extent[Depth]),
                                                    double(Sched.TileK));
    double Products = Steps * Slices * Rows * (Columns + P.HasFactorOffset);

    Sum.Matrix = Products * I.Cycles;
    Sum.Instructions += Products * 2 + Rows * 12;
    for (const Access &A : P.Accesses) {
      if (!A.InTerm)
        continue;
      double Loads = Steps * (A.IsFactor ? Columns * Slices : Rows);
      double Elements = double(A.IsFactor ? I.A.Element.size() : Run);
      // Weights of fp32 are packed as the instruction's type.
      double Vectors =
          ceiling(Elements * double(byteSize(P.OperandType)), T.VectorBytes);
      bool IsWide =
          A.IsPacked ||
          (A.Stride[Depth] == 1 &&
           (!Sched.MergesWindow || P.Extent[Depth] % Sched.TileK == 0) &&
           A.DepthAlignment % Run == 0);
      Sum.Instructions += Loads * (IsWide ? 1.5 * Vectors + A.IsGuarded * 3
                                          : Elements * (A.IsGuarded ? 7 : 3));
      if (!IsWide)
        AddressRegisters += Loads / Steps * Elements * 2;
      // Each element of a step finds its own tap, by division.
      if (Sched.MergesWindow && !IsWide)
        Sum.Instructions += Steps * Elements * 20;
      // The cycles of a vector, in a wave of 32 with cache lines of 128 bytes.
      double Cycles = A.IsPacked ? 4 : A.IsLocal ? 6 : 8;
      Sum.Memory += Loads * (IsWide ? Vectors * Cycles : Elements * 2) *
                    (I.lanes() / 32.0) * (128.0 / T.Model.CacheLineBytes);
    }
    Sum.Registers += Rows * (Columns + P.HasFactorOffset) * I.C.Element.size() +
                     (Rows * I.wordsOfB() + Columns * I.wordsOfA()) * Slices *
                         Sched.loadsInFlight() +
                     Rows * (P.Window > 1 ? 4 : 2);
    // Drivers take further registers to read ahead, as far as there are any.
    if (Sched.PrefetchSteps && Sum.Registers <= T.Model.Registers)
      Sum.Registers = std::min<double>(Sum.Registers + 40, T.Model.Registers);
    countWaits();
  }

  void countMicrokernelTerms() {
    // Issue slots for one vector that is loaded, and for one that is gathered.
    constexpr double LoadCost = 0.3, GatherCost = 8;
    const Microkernel &M = *T.Instructions->Matrix;
    double Steps = ceiling(double(P.terms()), double(Sched.TileK));
    double Rows = double(Sched.TileM), Vectors = double(Sched.TileN) / Width;
    double Weights = Vectors * double(Sched.TileK) * Width / T.VectorBytes;
    // The tiles of a row share its copy, and its sums for the factor's offset.
    double Share = double(Sched.TileN) / double(P.Extent[Column]);
    Sum.Instructions +=
        (1 + (P.HasFactorOffset ? Share : 0)) *
        (M.CallCost + 2 * Rows * Vectors +
         Steps * (Rows * Vectors * M.StepCost + (Rows + Weights) * LoadCost));
    if (!P.hasPlainRows(Sched.TileK))
      Sum.Instructions += Share * Rows * double(P.Window) * GatherCost *
                          ceiling(double(P.Extent[Depth]), T.VectorBytes);
  }

  void countPipelinedTerms() {
    double Steps = ceiling(double(P.terms()), double(Sched.TileK));
    double Lines = Steps * double(Sched.TileK);
    // The vectors that a work-item reads from each line, and copies each step.
    double Vectors =
        double(Sched.TileM + Sched.TileN) / double(Sched.VectorWidth);
    double Tiles = double(P.Extent[Row] * P.Extent[Column]) / Points;
    double Copies = double((P.Extent[Row] + P.Extent[Column]) * Sched.TileK) /
                    double(Sched.VectorWidth) / Tiles;
    Sum.Instructions +=
        Lines * (Points + Vectors) + Steps * Copies * (P.Window > 1 ? 14 : 6);
    Sum.Memory += Lines * Vectors * 2.5 + Steps * Copies * 15;
    Sum.Runs += Steps * double(P.Extent[Row]) / Tiles * T.Model.WaveSize;
    Sum.Waits += 2 * T.Model.LoadLatency +
                 Steps * (Sched.Stages == 1 ? 2 : 1) * BarrierLatency;
    Sum.Registers += Points + Vectors * 8 + Copies * 4 - 8;
  }

  /// How many distinct elements of \p A the tile needs, for each term.
  double distinct(const Access &A) const {
    if (Sched.usesMatrixUnit()) {
      const IndexLayout &Lanes = Sched.Instruction->C.Lane;
      return double(
          (A.Stride[Row] ? Sched.TileM / Lanes.countAlong(MatrixDim::N) : 1) *
          (A.Stride[Column] ? Sched.TileN / Lanes.countAlong(MatrixDim::M)
                            : 1));
    }
    double Count = 1;
    for (int D : {Plane, Row, Column}) {
      bool Tasks =
          Sched.UnrollsWindow && (D != Column || Sched.VectorWidth == 1);
      if (A.Stride[D] != 0)
        Count *= Tasks ? double((Tile[D] - 1) * A.Shift[D] + A.Taps[D]) /
                             double(A.Taps[D])
                       : double(Tile[D]);
    }
    return Count;
  }

  /// How many elements of \p A one instruction moves.
  double widthOf(const Access &A) const {
    auto Fit = [&](int64_t Wanted, int64_t Alignment) {
      Wanted = std::min<int64_t>(Wanted, T.VectorBytes / A.Bytes);
      return double(!Policy.Has.NeedsAlignedVectors || Alignment % Wanted == 0
                        ? Wanted
                        : 1);
    };
    int64_t Dot = Policy.depthOfMultiply(Sched);
    if (A.IsPacked)
      return Fit(readsStepAsVector(Sched, A.Bytes, T) ? Sched.TileK
                                                      : Sched.VectorWidth * Dot,
                 0);
    if (A.Stride[Column] == 1 && Sched.VectorWidth > 1)
      return Fit(Sched.VectorWidth,
                 std::gcd(A.ColumnAlignment, P.Extent[Column]));
    if (A.InTerm && A.Stride[Depth] == 1)
      return Fit(Policy.loadDepth(Sched), A.DepthAlignment);
    return 1;
  }

  void countAccess(const Access &A) {
    double Times =
        A.InTerm
            ? double(P.Window *
                     (A.Stride[Depth] || P.Window == 1 ? P.Extent[Depth] : 1))
            : Repeats;
    double Elements = distinct(A) * Times, PerLoad = widthOf(A),
           Loads = Elements / PerLoad;
    Sum.Memory += Loads * Policy.accessCycles(
                              P, Sched, A, PerLoad * double(A.Bytes), T.Model);
    Sum.Instructions += Loads * (Policy.accessInstructions(P, Sched, A) +
                                 (A.Stride[Column] < 0 ? IrregularAccess : 0));
    bool IsStoredWide = A.IsPacked && !P.IsProduct && isInteger(P.SumType);
    if (A.Bytes < 4 && !IsStoredWide)
      Sum.Instructions +=
          Policy.wideningInstructions(Sched, A, Loads, Elements);
    double Words =
        Loads * ceiling(PerLoad * double(IsStoredWide ? 4 : A.Bytes), 4);
    if (!A.InTerm)
      (A.IsStore ? StoredRegisters : EpilogueRegisters) += Words / Repeats;
    else if (Sched.UnrollsWindow && !Sched.usesMatrixUnit())
      WindowRegisters += Words;
    // Around a window's loops, each row keeps a pointer, an offset, x and y.
    constexpr double RegistersOfRow = 5;
    if (A.InTerm && A.IsGuarded && !Sched.UnrollsWindow && P.Window > 1)
      AddressRegisters += RegistersOfRow * double(Sched.Planes * Sched.TileM) /
                          (Sched.usesMatrixUnit() ? Sched.Instruction->N : 1);
    // Rows that lie at no fixed distance each keep their offset.
    if (P.IsProduct && A.Stride[Row] == Access::Irregular && !A.IsStore &&
        !Sched.usesMatrixUnit())
      AddressRegisters += double(Sched.TileM);
    if (A.InTerm && !A.IsLocal) {
      GlobalLoads += Loads;
      Sum.Vectors += Elements * double(A.Bytes) / T.VectorBytes;
    }
    if (A.InTerm)
      Sum.Registers += Policy.registersInFlight(
          P,
          distinct(A) * double(Sched.TileK * Sched.loadsInFlight() * A.Bytes));
    if (!A.InTerm && !A.IsStore && !HasWaited) {
      Sum.Waits += latencyOf(false) * Repeats *
                   (P.reduces() ? WaitsAfterReduction : WaitsOfMap);
      HasWaited = true;
    }
  }

  const StageSummary &P;
  const Schedule &Sched;
  const Target &T;
  const DevicePolicy &Policy;
  std::array<int64_t, 3> Tile;
  double Points;
  /// Lanes that one instruction computes.
  double Width;
  double Repeats;
  TileCost Sum;
  bool HasWaited = false;
  double GlobalLoads = 0;
  /// For all loads of an unrolled window, and the epilogue's loads and stores.
  double WindowRegisters = 0, EpilogueRegisters = 0, StoredRegisters = 0;
  /// Beyond BaseRegisters, in the K loop.
  double AddressRegisters = 0;
};

} // namespace

TileCost estimateTile(const StageSummary &P, const Schedule &Sched,
                      const Target &T) {
  return TileModel(P, Sched, T).run();
}

} // namespace nnc
