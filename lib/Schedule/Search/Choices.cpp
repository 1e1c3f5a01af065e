//===- Choices.cpp - The schedules that a stage may have ------------------===//

#include "Choices.h"
#include "CostModel.h"
#include "DevicePolicy.h"

#include "compiler/Target/InstructionSet.h"

namespace nnc {
namespace {

using Visitor = function_ref<void(const Schedule &)>;

/// Windows up to this size are unrolled.
constexpr int64_t MaxUnrolledTaps = 32;
/// A bound on an epilogue's vector operations: drivers compile slowly.
constexpr double MaxEpilogueSize = 1200;

/// The largest power of two up to \p Limit that divides \p Value.
int64_t powerDividing(int64_t Value, int64_t Limit) {
  return std::min(Value & -Value, Limit);
}

bool multipliesBytes(const StageSummary &P) {
  return P.IsProduct && is8Bit(P.OperandType) && is8Bit(P.FactorType) &&
         P.SumType == Scalar::I32;
}

bool canUseDot(const StageSummary &P, int64_t Lanes, const Target &T) {
  // A processor's instruction takes a whole register.
  if (T.isCPU() && Lanes < (T.Instructions ? 4 : 8))
    return false;
  if (T.Dot != DotProduct::Pairs)
    return T.Dot == DotProduct::Bytes && multipliesBytes(P);
  return P.IsProduct && is8Bit(P.FactorType) && P.SumType == Scalar::I32 &&
         (is8Bit(P.OperandType) || P.OperandType == Scalar::I16);
}

bool spills(const StageSummary &P, const Schedule &Sched, const Target &T) {
  return hasFewRegisters(T) &&
         estimateTile(P, Sched, T).Registers > T.Model.Registers;
}

/// Chooses the inner loop of a register tile. False if its code is too long.
bool chooseSteps(const StageSummary &P, const Target &T, Schedule &Sched) {
  const DevicePolicy &Policy = policyFor(T);
  int64_t Vectors = vectorsInTile(Sched);
  int64_t InEpilogue = P.reduces() && loopsOverStores(Sched, T)
                           ? Sched.TileN / Sched.VectorWidth
                           : Vectors;
  if (double(InEpilogue) * P.StoreWork > MaxEpilogueSize && InEpilogue > 1)
    return false;
  if (!P.reduces())
    return true;
  int64_t Depth = P.Extent[nnc::Depth];
  int64_t Dot = Policy.depthOfMultiply(Sched);
  int64_t Size = Vectors * (1 + int64_t(P.TermWork));
  if (P.terms() <= MaxUnrolledTaps &&
      (!P.IsProduct || Depth <= Policy.Has.MaxUnrolledProductDepth) &&
      Size * P.terms() <= MaxStepSize * Dot) {
    Schedule Unrolled = Sched;
    Unrolled.TileK = Depth;
    Unrolled.UnrollsWindow = true;
    if (!spills(P, Unrolled, T)) {
      Sched = Unrolled;
      return true;
    }
  }
  int64_t Wanted = Policy.preferredTileK(P, Sched, T);
  while (Wanted > Dot && Size * Wanted > MaxStepSize / 4 * Dot)
    Wanted /= 2;
  int64_t Even = powerDividing(Depth, Wanted);
  Sched.TileK = Depth < MinSteppedDepth ? Depth
                : Even >= std::min<int64_t>(4, Wanted)
                    ? Even
                    : std::min(Wanted, Depth);
  Sched.UnrollK = Policy.unrollK(P, Sched, Size, T);
  // Intel's compiler can spill the sums around the steps that are left over.
  while (hasFewRegisters(T) && Depth / Sched.TileK % Sched.UnrollK != 0)
    --Sched.UnrollK;
  // A large tile with short steps can beat a small one with long steps.
  if (Sched.TileK * byteSize(P.OperandType) == T.VectorBytes &&
      spills(P, Sched, T)) {
    Sched.TileK /= 2;
    Sched.UnrollK = 1;
  }
  return Size * Sched.TileK <= MaxStepSize * Dot || Vectors == 1;
}

bool fitsExactly(const StageSummary &P, const Schedule &Sched) {
  return P.Extent[Plane] % Sched.Planes == 0 &&
         P.Extent[Row] % Sched.TileM == 0 &&
         P.Extent[Column] % Sched.TileN == 0;
}

/// A tile too large to unroll can still overlap its loads with its arithmetic.
void visitReadingAheadToo(const StageSummary &P, const Target &T,
                          Schedule Sched, Visitor Visit) {
  Visit(Sched);
  if (!policyFor(T).Has.Prefetches || hasFewRegisters(T) || !P.IsProduct ||
      Sched.UnrollK > 1 || P.Extent[Depth] < 4 * Sched.TileK)
    return;
  Sched.PrefetchSteps = 1;
  Sched.UnrollK = 2;
  Visit(Sched);
}

void forEachRegisterTile(const StageSummary &P, const Target &T,
                         Visitor Visit) {
  if (P.Form == Stage::Scan)
    return Visit({});
  bool Slides = llvm::any_of(P.Accesses,
                             [](const Access &A) { return A.Taps[Plane] > 1; });
  bool MovesBytes = llvm::all_of(P.Accesses, [](const Access &A) {
    return A.Bytes == 1 || A.Stride[Column] != 1;
  });
  const DevicePolicy &Policy = policyFor(T);
  int64_t MaxLanes = MovesBytes && !P.reduces() ? Policy.Has.MaxByteLanes
                                                : Policy.Has.MaxComputedLanes;
  // GCC compares lane by lane in a vector that is longer than a register.
  if (T.Instructions && !P.IsProduct &&
      llvm::any_of(P.Accesses, [](const Access &A) { return A.Bytes == 8; }))
    MaxLanes = T.VectorBytes / 8;
  int64_t MaxRowsOfMap = 2;
  // A compiler interleaves the lanes of a long function, such as exp(). Four
  // lanes of bytes would be too short a read.
  constexpr double MinWorkOfFunction = 12;
  if (hasFewRegisters(T) && !P.reduces() && P.StoreWork >= MinWorkOfFunction) {
    MaxLanes = T.VectorBytes / (MovesBytes ? 2 : byteSize(Scalar::F32));
    MaxRowsOfMap = MovesBytes ? 1 : MaxRowsOfMap;
  }
  int64_t MaxVectors =
      P.IsProduct ? Policy.Has.MaxProductVectors : Policy.Has.MaxOtherVectors;
  Schedule Sched;
  for (Sched.VectorWidth = 1;
       Sched.VectorWidth <= std::min(MaxLanes, P.Extent[Column]);
       Sched.VectorWidth *= 2)
    for (int64_t Vectors = 1;
         Vectors <= (Sched.VectorWidth >= 4 ? MaxVectors : 1); ++Vectors)
      for (int64_t Rows = 1; Rows <= Policy.Has.MaxRows; ++Rows)
        for (int64_t Planes = 1; Planes <= (Slides && !P.IsProduct ? 4 : 1);
             Planes *= 2) {
          Schedule Next{Planes, Rows, Sched.VectorWidth * Vectors,
                        Sched.VectorWidth};
          if (canUseDot(P, Sched.VectorWidth, T))
            Next.Multiplier = Unit::Dot;
          if (Planes <= P.Extent[Plane] && Rows <= P.Extent[Row] &&
              Next.TileN <= P.Extent[Column] &&
              (P.reduces() || Rows <= MaxRowsOfMap) &&
              P.Merged <= Next.TileN * T.Model.WaveSize &&
              (!P.IsInPlace || fitsExactly(P, Next)) &&
              Policy.fitsRegisters(P, Next, T) && chooseSteps(P, T, Next))
            visitReadingAheadToo(P, T, Next, Visit);
        }
}

/// Visits the inner loops that a tile on the matrix unit may have.
void forEachMatrixLoop(const StageSummary &P, const Target &T, Schedule Sched,
                       Visitor Visit) {
  const MatrixInstruction &I = *Sched.Instruction;
  int64_t Depth = Sched.MergesWindow ? P.terms() : P.Extent[nnc::Depth];
  int64_t Steps = ceilDiv(Depth, Sched.TileK);
  // Registers in each lane for the A and B fragments of one K step, scaled to
  // the budget for which the thresholds below were measured.
  constexpr int64_t MeasuredBudget = 250;
  int64_t Registers =
      (Sched.TileM / I.N * I.wordsOfB() + Sched.TileN / I.M * I.wordsOfA()) *
      (Sched.TileK / I.K) * MeasuredBudget / T.Model.Registers;
  Sched.UnrollK = std::clamp<int64_t>(std::min(Steps, 72 / Registers), 1, 6);
  Sched.UnrollsWindow = Steps * P.Window * Registers <= 120;
  Visit(Sched);
  if (hasFewRegisters(T))
    return;
  Sched.PrefetchSteps = 1;
  Sched.UnrollK = Steps <= 4 && Registers <= 48 ? Steps : 2;
  if (Steps >= 3 && Registers >= 32)
    Visit(Sched);
  if (Sched.MergesWindow || P.Window == 1 || Registers < 24 ||
      Depth % Sched.TileK)
    return;
  // One loop reads ahead from each tap to the next, too.
  Sched.MergesWindow = true;
  Sched.UnrollsWindow = false;
  for (Sched.PrefetchSteps = 1; Sched.PrefetchSteps <= 2;
       ++Sched.PrefetchSteps) {
    Sched.UnrollK = Sched.PrefetchSteps + 1;
    Visit(Sched);
  }
}

void forEachMatrixTile(const StageSummary &P, const MatrixInstruction &I,
                       const Target &T, Visitor Visit) {
  // The factor is the instruction's A.
  if (I.isAsync() || !P.IsProduct || P.IsInPlace || I.TypeB != P.OperandType ||
      I.TypeA != P.signedFactorType() || I.TypeC != P.SumType)
    return;
  int64_t Size = byteSize(P.OperandType), Bytes = P.Extent[Depth] * Size;
  Schedule Sched;
  Sched.Multiplier = Unit::Matrix;
  Sched.Instruction = &I;
  Sched.MergesWindow = P.WindowRank > 0 && Bytes % 8 != 0;
  Bytes *= Sched.MergesWindow ? P.Window : 1;
  bool IsShort =
      Bytes % 16 != 0 || (Bytes % 64 != 0 && Bytes % 64 <= 32 && Bytes < 128);
  // A lane reads a step's operands as one vector.
  int64_t Slices = T.VectorBytes / (4 * I.wordsOfB()) / (IsShort ? 2 : 1);
  Sched.TileK = I.K * std::max<int64_t>(Slices, 1);
  for (int64_t Columns : {16, 32, 64})
    for (int64_t Rows : {8, 16, 32, 48, 56, 64}) {
      Sched.TileM = Rows;
      Sched.TileN = Columns;
      Sched.VectorWidth =
          std::min<int64_t>(8, Columns / I.C.Lane.countAlong(MatrixDim::M));
      int64_t Vectors = Rows * Columns / I.lanes() / Sched.VectorWidth;
      if (Rows % I.N == 0 && Sched.VectorWidth <= P.Extent[Column] &&
          Rows / 2 < P.Extent[Row] + 4 && Columns / 2 < P.Extent[Column] + 8 &&
          double(Vectors) * P.StoreWork <= MaxEpilogueSize)
        forEachMatrixLoop(P, T, Sched, Visit);
    }
}

void forEachMicrokernelTile(const StageSummary &P, const Microkernel &M,
                            const Target &T, Visitor Visit) {
  if (!multipliesBytes(P) || !P.HasPlainSides || P.IsInPlace ||
      P.Accesses.front().Stride[Depth] != 1)
    return;
  Schedule Sched;
  Sched.Multiplier = Unit::Microkernel;
  Sched.VectorWidth = T.VectorBytes / 4;
  // A shorter step may divide the depth, which spares the operand its copy.
  int64_t Longest =
      std::min<int64_t>(llvm::alignTo(P.terms(), M.DepthInLane), M.MaxStep);
  for (Sched.TileK = Longest; Sched.TileK * 2 > Longest;
       Sched.TileK -= M.DepthInLane) {
    if (Sched.TileK < Longest && !P.hasPlainRows(Sched.TileK))
      continue;
    Sched.TileM = ceilDiv(P.Extent[Row], ceilDiv(P.Extent[Row], M.MaxRows));
    for (Sched.TileN = Sched.VectorWidth;
         Sched.TileN <= std::min<int64_t>(P.Extent[Column], M.MaxColumns);
         Sched.TileN += Sched.VectorWidth)
      Visit(Sched);
  }
}

/// How many of \p NumParts interleaved parts a wave may combine: one or four
/// for each of its work-items.
SmallVector<int64_t, 2> mergesOf(const StageSummary &P, int64_t NumParts,
                                 const Target &T) {
  int64_t Wave = T.Model.WaveSize;
  if (!T.HasShuffle || !canShuffle(P.SumType))
    return {1};
  if (NumParts <= Wave)
    return {NumParts};
  return {Wave, std::min(NumParts, 4 * Wave)};
}

} // namespace

void forEachTile(const StageSummary &P, const Target &T, Visitor Visit) {
  forEachRegisterTile(P, T, Visit);
  for (const MatrixInstruction &I : T.MatrixInstructions)
    forEachMatrixTile(P, I, T, Visit);
  if (T.Instructions && T.Instructions->Matrix)
    forEachMicrokernelTile(P, *T.Instructions->Matrix, T, Visit);
}

void forEachStagedTile(const StageSummary &P, const Target &T, Visitor Visit) {
  Schedule Sched;
  Sched.VectorWidth = 4;
  Sched.TileK = 16;
  Sched.PrefetchSteps = 1;
  Sched.Stages = 1;
  // No vector may reach from one tap of a window into the next.
  if (!T.HasFastLocalMemory || !P.IsProduct || P.SumType != Scalar::F32 ||
      P.IsInPlace || P.Extent[Depth] % Sched.VectorWidth != 0 ||
      P.terms() < 2 * Sched.TileK)
    return;
  for (auto [Rows, Columns] : {std::pair(4, 4), {8, 4}, {8, 8}}) {
    Sched.TileM = Rows;
    Sched.TileN = Columns;
    if (double(Rows * Columns) / double(Sched.VectorWidth) * P.StoreWork <=
        MaxEpilogueSize)
      // A second slot saves a barrier for each step.
      for (auto [Stages, TileK] : {std::pair(1, 8), {1, 16}, {2, 8}, {2, 16}}) {
        Sched.Stages = Stages;
        Sched.TileK = TileK;
        Visit(Sched);
      }
  }
}

SmallVector<ReductionSplit> splitsOf(const StageSummary &P, const Target &T,
                                     int64_t MaxParts) {
  SmallVector<ReductionSplit> Splits{{}};
  if (!P.reduces())
    return Splits;
  int64_t Length = P.Extent[Depth];
  // A read that stays put, such as that of a softmax's maximum, does not count.
  const Access *Moving = llvm::find_if(
      P.Accesses, [](const Access &A) { return A.InTerm && A.Stride[Depth]; });
  bool IsContiguous = !P.hasPackedFactor() && Moving != P.Accesses.end() &&
                      Moving->Stride[Depth] == 1;
  for (int64_t NumParts = 4;
       IsContiguous &&
       NumParts <= std::min(Length, policyFor(T).maxInterleavedParts(MaxParts));
       NumParts *= 2)
    if (Length % NumParts == 0 || P.Form == Stage::Reduce)
      for (int64_t Merged : mergesOf(P, NumParts, T))
        Splits.push_back({P.WindowRank, NumParts, true, Merged});
  if (!policyFor(T).Has.SplitsIntoRuns)
    return Splits;
  int64_t Granule =
      P.IsProduct ? powerDividing(Length, 16 / byteSize(P.OperandType)) : 1;
  int64_t Last = 1;
  for (int64_t NumParts = 2;
       NumParts <= std::min<int64_t>({MaxParts, 64, Length / 4}); ++NumParts)
    if (NumParts * 3 > Last * 4 &&
        (Length / Granule % NumParts == 0 ||
         (P.Form == Stage::Reduce && NumParts >= Last * 2)))
      Splits.push_back({P.WindowRank, Last = NumParts});
  if (P.FirstWindow > 1 && P.FirstWindow <= std::min<int64_t>(MaxParts, 16) &&
      P.terms() > MaxUnrolledTaps)
    Splits.push_back({0, P.FirstWindow});
  return Splits;
}

Schedule scheduleCombination(const StageSummary &P, int GroupSize,
                             const Target &T) {
  Schedule Sched;
  int64_t Parts = P.Extent[Depth];
  bool IsContiguous =
      P.Accesses.back().Stride[Depth] == 1 || P.Accesses[0].Stride[Depth] == 1;
  if (!IsContiguous)
    for (Sched.VectorWidth = powerDividing(P.Extent[Column], 4);
         Sched.VectorWidth > 1 && P.results() / Sched.VectorWidth < GroupSize;)
      Sched.VectorWidth /= 2;
  Sched.TileN = Sched.VectorWidth;
  if (Parts >= 64 && Parts % 16 == 0 && P.results() * 2 <= GroupSize)
    Sched.Split = {0, Parts / 16};
  chooseSteps(Sched.Split.Parts > 1 ? P.split(Sched.Split).first : P, T, Sched);
  return Sched;
}

} // namespace nnc
