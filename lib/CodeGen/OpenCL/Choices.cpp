//===- Choices.cpp - The schedules that a stage may have ------------------===//

#include "Choices.h"

namespace nnc {
namespace {

using Visitor = function_ref<void(const Schedule &)>;

/// Windows up to this size are unrolled.
constexpr int64_t MaxUnrolledTaps = 32;
/// Bounds on a tile's code, in vector operations: drivers compile slowly.
constexpr int64_t MaxStepSize = 320;
constexpr double MaxEpilogueSize = 1200;

/// The largest power of two up to \p Limit that divides \p Value.
int64_t powerDividing(int64_t Value, int64_t Limit) {
  return std::min(Value & -Value, Limit);
}

bool multipliesBytes(const Profile &P) {
  return P.IsProduct && is8Bit(P.OperandType) && is8Bit(P.FactorType) &&
         P.SumType == Scalar::I32;
}

bool canUseDot(const Profile &P, int64_t Lanes, const Target &T) {
  if (T.Dot != DotProduct::Pairs)
    return T.Dot == DotProduct::Bytes && multipliesBytes(P);
  return Lanes == 8 && P.IsProduct && is8Bit(P.FactorType) &&
         P.SumType == Scalar::I32 &&
         (is8Bit(P.OperandType) || P.OperandType == Scalar::I16);
}

/// Chooses the inner loop of a register tile. False if its code is too long.
bool chooseSteps(const Profile &P, const Target &T, Schedule &How) {
  int64_t Vectors = How.Planes * How.Rows * How.Columns / How.Lanes;
  if (double(Vectors) * P.StoreWork > MaxEpilogueSize && Vectors > 1)
    return false;
  if (!P.reduces())
    return true;
  int64_t Depth = P.Extent[nnc::Depth];
  int64_t Dot = How.Multiplier != Unit::Dot ? 1 : T.isCPU() ? 2 : 4;
  int64_t Size = Vectors * (1 + int64_t(P.TermWork));
  if (P.terms() <= MaxUnrolledTaps &&
      (!P.IsProduct || (Depth < 8 && !T.isCPU())) &&
      Size * P.terms() <= MaxStepSize * Dot) {
    How.Step = Depth;
    How.UnrollsWindow = true;
    return true;
  }
  int64_t Wanted =
      T.isCPU() ? Dot
                : std::max<int64_t>(4, T.VectorBytes / byteSize(P.OperandType));
  while (Wanted > Dot && Size * Wanted > MaxStepSize / 4 * Dot)
    Wanted /= 2;
  int64_t Even = powerDividing(Depth, Wanted);
  How.Step = Depth < 8                              ? Depth
             : Even >= std::min<int64_t>(4, Wanted) ? Even
                                                    : std::min(Wanted, Depth);
  // Unrolling puts several steps' loads in flight. Drivers spill if those take
  // more than a quarter of the registers.
  int64_t MaxBytesInFlight = ceilDiv(T.Model.Registers, 32) * 32;
  int64_t PerStep =
      (P.IsProduct ? How.Rows + How.Columns : Vectors * How.Lanes) * How.Step *
      byteSize(P.OperandType);
  int64_t Affordable =
      std::min(MaxBytesInFlight / PerStep,
               MaxStepSize * Dot / (Size * How.Lanes * How.Step));
  How.Unroll =
      T.isCPU()
          ? 1 + (Vectors < 8)
          : std::clamp<int64_t>(std::min(Depth / How.Step, Affordable), 1, 8);
  return Size * How.Step <= MaxStepSize * Dot || Vectors == 1;
}

bool fitsExactly(const Profile &P, const Schedule &How) {
  return P.Extent[Plane] % How.Planes == 0 && P.Extent[Row] % How.Rows == 0 &&
         P.Extent[Column] % How.Columns == 0;
}

/// A CPU has few registers: the sums, a row of factors and an operand must fit.
bool fitsRegisters(const Profile &P, const Schedule &How, const Target &T) {
  int64_t Across = ceilDiv(How.Columns * byteSize(P.SumType), T.VectorBytes);
  int64_t Sums = How.Planes * How.Rows * Across;
  if (!T.isCPU())
    return How.Planes * How.Rows * How.Columns <= (P.reduces() ? 64 : 32);
  int64_t Scratch = How.Multiplier == Unit::Dot ? 3 : 1;
  return P.IsProduct ? Sums + Across + Scratch <= T.Model.Registers : Sums <= 4;
}

/// A tile too large to unroll can still overlap its loads with its arithmetic.
void visitReadingAheadToo(const Profile &P, const Target &T, Schedule How,
                          Visitor Visit) {
  Visit(How);
  if (T.isCPU() || !P.IsProduct || How.Unroll > 1 ||
      P.Extent[Depth] < 4 * How.Step)
    return;
  How.ReadsAhead = 1;
  How.Unroll = 2;
  Visit(How);
}

void forEachRegisterTile(const Profile &P, const Target &T, Visitor Visit) {
  if (P.Form == Stage::Scan)
    return Visit({});
  bool Slides = llvm::any_of(P.Accesses,
                             [](const Access &A) { return A.Taps[Plane] > 1; });
  bool MovesBytes = llvm::all_of(P.Accesses, [](const Access &A) {
    return A.Bytes == 1 || A.Stride[Column] != 1;
  });
  int64_t MaxLanes = P.reduces() || T.isCPU() || !MovesBytes ? 8 : 16;
  int64_t MaxVectors = !T.isCPU() ? 1 + P.IsProduct : P.IsProduct ? 3 : 2;
  Schedule How;
  for (How.Lanes = 1; How.Lanes <= std::min(MaxLanes, P.Extent[Column]);
       How.Lanes *= 2)
    for (int64_t Vectors = 1; Vectors <= (How.Lanes >= 4 ? MaxVectors : 1);
         ++Vectors)
      for (int64_t Rows : {1, 2, 3, 4, 5, 6, 7, 8})
        for (int64_t Planes = 1; Planes <= (Slides && !P.IsProduct ? 4 : 1);
             Planes *= 2) {
          Schedule Next{Planes, Rows, How.Lanes * Vectors, How.Lanes};
          if (canUseDot(P, How.Lanes, T))
            Next.Multiplier = Unit::Dot;
          if (Planes <= P.Extent[Plane] && Rows <= P.Extent[Row] &&
              Next.Columns <= P.Extent[Column] && (P.reduces() || Rows <= 2) &&
              P.Merged <= Next.Columns * T.Model.WaveSize &&
              (!P.IsInPlace || fitsExactly(P, Next)) &&
              fitsRegisters(P, Next, T) && chooseSteps(P, T, Next))
            visitReadingAheadToo(P, T, Next, Visit);
        }
}

/// Visits the inner loops that a tile on the matrix unit may have.
void forEachMatrixLoop(const Profile &P, Schedule How, Visitor Visit) {
  int64_t Depth = How.MergesWindow ? P.terms() : P.Extent[nnc::Depth];
  int64_t Steps = ceilDiv(Depth, How.Step);
  // Those that hold one step's operands.
  int64_t Registers =
      (How.Rows + How.Columns) * How.Step * byteSize(P.OperandType) / 128;
  How.Unroll = std::clamp<int64_t>(std::min(Steps, 72 / Registers), 1, 6);
  How.UnrollsWindow = Steps * P.Window * Registers <= 120;
  Visit(How);
  How.ReadsAhead = 1;
  How.Unroll = Steps <= 4 && Registers <= 48 ? Steps : 2;
  if (Steps >= 3 && Registers >= 32)
    Visit(How);
  if (How.MergesWindow || P.Window == 1 || Registers < 24 || Depth % How.Step)
    return;
  // One loop reads ahead from each tap to the next, too.
  How.MergesWindow = true;
  How.UnrollsWindow = false;
  for (How.ReadsAhead = 1; How.ReadsAhead <= 2; ++How.ReadsAhead) {
    How.Unroll = How.ReadsAhead + 1;
    Visit(How);
  }
}

void forEachMatrixTile(const Profile &P, Visitor Visit) {
  bool Halves = P.IsProduct && P.OperandType == Scalar::F16 &&
                P.FactorType == Scalar::F16;
  if (!(multipliesBytes(P) || Halves) || P.IsInPlace)
    return;
  int64_t Size = byteSize(P.OperandType), Bytes = P.Extent[Depth] * Size;
  Schedule How;
  How.Multiplier = Unit::Matrix;
  How.MergesWindow = P.WindowRank > 0 && Bytes % 8 != 0;
  Bytes *= How.MergesWindow ? P.Window : 1;
  bool IsShort =
      Bytes % 16 != 0 || (Bytes % 64 != 0 && Bytes % 64 <= 32 && Bytes < 128);
  How.Step = (IsShort ? 32 : 64) / Size;
  for (How.Lanes = 2; How.Lanes <= std::min<int64_t>(8, P.Extent[Column]);
       How.Lanes *= 2)
    for (int64_t Rows : {8, 16, 32, 48, 56, 64}) {
      How.Rows = Rows;
      How.Columns = How.Lanes * 8;
      if (Rows / 2 < P.Extent[Row] + 4 &&
          How.Columns / 2 < P.Extent[Column] + 8 &&
          double(Rows) / 4 * P.StoreWork <= MaxEpilogueSize)
        forEachMatrixLoop(P, How, Visit);
    }
}

/// How many of \p Ways interleaved parts a wave may combine: one or four for
/// each of its work-items.
SmallVector<int64_t, 2> mergesOf(const Profile &P, int64_t Ways,
                                 const Target &T) {
  int64_t Wave = T.Model.WaveSize;
  if (!T.HasShuffle || !canShuffle(P.SumType))
    return {1};
  if (Ways <= Wave)
    return {Ways};
  return {Wave, std::min(Ways, 4 * Wave)};
}

} // namespace

void forEachTile(const Profile &P, const Target &T, Visitor Visit) {
  forEachRegisterTile(P, T, Visit);
  if (T.HasMatrixUnit)
    forEachMatrixTile(P, Visit);
}

void forEachStagedTile(const Profile &P, const Target &T, Visitor Visit) {
  Schedule How;
  How.Lanes = 4;
  How.Step = 16;
  How.ReadsAhead = 1;
  How.IsStaged = true;
  // No vector may reach from one tap of a window into the next.
  if (!T.HasFastLocalMemory || !P.IsProduct || P.SumType != Scalar::F32 ||
      P.IsInPlace || P.Extent[Depth] % How.Lanes != 0 ||
      P.terms() < 2 * How.Step)
    return;
  for (auto [Rows, Columns] : {std::pair(4, 4), {8, 4}, {8, 8}}) {
    How.Rows = Rows;
    How.Columns = Columns;
    if (double(Rows * Columns) / double(How.Lanes) * P.StoreWork <=
        MaxEpilogueSize)
      Visit(How);
  }
}

SmallVector<ReductionSplit> splitsOf(const Profile &P, const Target &T,
                                     int64_t MaxWays) {
  SmallVector<ReductionSplit> Splits{{}};
  if (!P.reduces())
    return Splits;
  int64_t Length = P.Extent[Depth];
  // A read that stays put, such as that of a softmax's maximum, does not count.
  const Access *Moving = llvm::find_if(
      P.Accesses, [](const Access &A) { return A.InTerm && A.Stride[Depth]; });
  bool IsContiguous = !P.hasPackedFactor() && Moving != P.Accesses.end() &&
                      Moving->Stride[Depth] == 1;
  for (int64_t Ways = 4;
       IsContiguous && Ways <= std::min(Length, T.isCPU() ? 16 : MaxWays);
       Ways *= 2)
    if (Length % Ways == 0 || P.Form == Stage::Reduce)
      for (int64_t Merged : mergesOf(P, Ways, T))
        Splits.push_back({P.WindowRank, Ways, true, Merged});
  if (T.isCPU())
    return Splits;
  int64_t Granule =
      P.IsProduct ? powerDividing(Length, 16 / byteSize(P.OperandType)) : 1;
  int64_t Last = 1;
  for (int64_t Ways = 2; Ways <= std::min<int64_t>({MaxWays, 64, Length / 4});
       ++Ways)
    if (Ways * 3 > Last * 4 && (Length / Granule % Ways == 0 ||
                                (P.Form == Stage::Reduce && Ways >= Last * 2)))
      Splits.push_back({P.WindowRank, Last = Ways});
  if (P.FirstWindow > 1 && P.FirstWindow <= std::min<int64_t>(MaxWays, 16) &&
      P.terms() > MaxUnrolledTaps)
    Splits.push_back({0, P.FirstWindow});
  return Splits;
}

Schedule scheduleCombination(const Profile &P, int GroupSize, const Target &T) {
  Schedule How;
  int64_t Parts = P.Extent[Depth];
  bool IsContiguous =
      P.Accesses.back().Stride[Depth] == 1 || P.Accesses[0].Stride[Depth] == 1;
  if (!IsContiguous)
    for (How.Lanes = powerDividing(P.Extent[Column], 4);
         How.Lanes > 1 && P.results() / How.Lanes < GroupSize;)
      How.Lanes /= 2;
  How.Columns = How.Lanes;
  if (Parts >= 64 && Parts % 16 == 0 && P.results() * 2 <= GroupSize)
    How.Split = {0, Parts / 16};
  chooseSteps(How.Split.Ways > 1 ? P.split(How.Split).first : P, T, How);
  return How;
}

} // namespace nnc
