//===- MatrixGemmSearch.cpp - Pipelines for a product ---------------------===//

#include "PipelineModel.h"
#include "Search.h"

#include <numeric>

namespace nnc {
namespace {

/// Registers for indices, pointers and the epilogue.
constexpr double GemmBaseRegisters = 36;
/// Beside early reads, a stream also keeps its place in the next block.
constexpr double StreamRegisters = 8;
constexpr int MaxGemmGroupSize = 512, MaxStreamStages = 6;
/// A bound on the epilogue's code, in scalar operations.
constexpr double MaxGemmEpilogue = 12000;

class GemmSearch {
public:
  GemmSearch(const StageSummary &P, const MatrixInstruction &I, const Target &T)
      : P(P), I(I), T(T), ElementBytes(byteSize(I.TypeA)),
        Footprint(P.footprint()), Operand(copyOf(false)), Factor(copyOf(true)) {
  }

  std::vector<KernelSchedule> run(size_t Count) {
    Schedule Sched;
    Sched.Multiplier = Unit::Matrix;
    Sched.Instruction = &I;
    // A subgroup's columns: several fragments, or one wide instruction.
    for (int64_t FragmentsN : {2, 4, 6, 8, 12, 16, 20, 24, 28, 32})
      for (int64_t FragmentsM : {1, 2, 4}) {
        Sched.TileM = FragmentsM * I.M;
        Sched.TileN = FragmentsN * I.N;
        Sched.VectorWidth = std::gcd<int64_t>(FragmentsN, 4) *
                            I.C.Element.countAlong(MatrixDim::N);
        if (sumsInLane(Sched) * (1 + P.StoreWork) <= MaxGemmEpilogue &&
            sumsInLane(Sched) + GemmBaseRegisters <= T.Model.Registers &&
            (I.isAsync() || (FragmentsN <= 8 && FragmentsM > 1)))
          tryBlocks(Sched);
      }
    if (I.isAsync() && decodesWords())
      for (int64_t Slices : {4, 8})
        tryDecodingInRegisters(Sched, Slices);
    keepBest(Found, Count, T);
    return std::move(Found);
  }

private:
  /// Whether the factor's elements come out of words that hold several.
  bool decodesWords() const {
    return ElementBytes == 2 && llvm::any_of(P.Accesses, [](const Access &A) {
             return A.IsFactor && !A.IsPacked && A.Bytes == 4 &&
                    A.Stride[Depth] == Access::Irregular;
           });
  }

  void tryDecodingInRegisters(Schedule Sched, int64_t Slices) {
    constexpr int64_t MinWeightsInWord = 8;
    // How far ahead along K the operand's copies run, beside two slots in use.
    constexpr int64_t DecodingDepth = 128;
    Sched.TileK = Slices * I.K;
    // With fewer in a word, the lanes of a row read many different words.
    int64_t Weights = P.Outer * P.Extent[Plane] * P.Extent[Column] * P.terms();
    if (P.terms() % Sched.TileK != 0 || !Operand.AsyncBytes ||
        llvm::any_of(P.Accesses, [&](const Access &A) {
          return A.IsFactor && A.BufferSize * MinWeightsInWord > Weights;
        }))
      return;
    Sched.DecodesInRegisters = true;
    Sched.TileN = I.M;
    Sched.VectorWidth = I.C.Element.countAlong(MatrixDim::M);
    Sched.Stages = int(std::min<int64_t>(DecodingDepth / Sched.TileK + 2,
                                         P.terms() / Sched.TileK));
    for (Sched.TileM = I.M; Sched.TileM <= I.MaxAsyncN; Sched.TileM *= 2)
      for (Sched.TilesN = 1; Sched.TilesN <= 2; ++Sched.TilesN)
        if (sumsInLane(Sched) * (1 + P.StoreWork) <= MaxGemmEpilogue)
          offer({Sched, Sched.blockM(), Sched.blockN(),
                 int(Sched.TilesN * I.lanes())});
  }

  CopySummary copyOf(bool IsFactor) const {
    // Four instructions for each of a chunk's halves; its words for two steps.
    if (IsFactor && decodesWords())
      return {/*AsyncBytes=*/0, /*Instructions=*/32, /*Registers=*/3};
    int64_t Alignment = 0;
    bool IsGuarded = false;
    for (const Access &A : P.Accesses) {
      if (!A.InTerm || A.IsFactor != IsFactor || A.IsPacked)
        continue;
      IsGuarded |= A.IsGuarded || P.Window > 1;
      bool Transposes = IsFactor && ElementBytes == 2 && A.Stride[Column] == 1;
      int64_t Own = Transposes ? std::gcd(A.ColumnAlignment, P.Extent[Column])
                    : A.Stride[Depth] == 1
                        ? std::gcd(A.DepthAlignment, P.Extent[Depth])
                        : 1;
      Alignment = std::gcd(Alignment, Own);
    }
    return summarizeCopy(ElementBytes, Alignment, IsFactor ? 0 : P.TermWork,
                         IsGuarded);
  }

  double sumsInLane(const Schedule &Sched) const {
    return double(Sched.TileM * Sched.TileN) / I.lanes();
  }

  /// Whether a block of \p Tiles tiles has one that lies wholly beyond the end.
  static bool wastes(int64_t Tiles, int64_t Tile, int64_t Extent) {
    return (Tiles - 1) * Tile >= Extent;
  }

  void tryBlocks(Schedule Sched) {
    for (int64_t TilesM : {1, 2, 3, 4})
      for (int64_t TilesN : {1, 2, 4}) {
        Sched.TilesM = TilesM;
        Sched.TilesN = TilesN;
        int64_t Size = TilesM * TilesN * I.lanes();
        // Every scheduler of a compute unit needs a wave.
        if (Size % (int64_t(4) * T.Model.WaveSize) == 0 &&
            Size <= MaxGemmGroupSize &&
            !wastes(TilesM, Sched.TileM, P.Extent[Row]) &&
            !wastes(TilesN, Sched.TileN, P.Extent[Column]))
          tryPipelines(Sched, int(Size));
      }
  }

  void tryPipelines(Schedule Sched, int GroupSize) {
    for (int64_t Slices : {2, 4, 8}) {
      Sched.TileK = Slices * I.K;
      int64_t Steps = ceilDiv(P.terms(), Sched.TileK);
      if (Slices > 2 && Sched.TileK / 2 >= P.terms())
        break;
      for (int Stages : {2, 3, 4, 5, 6, 8}) {
        Sched.Stages = int(std::min<int64_t>(Stages, Steps));
        if (Stages >= Steps || Stages >= 2 + I.isAsync())
          tryVariants(Sched, GroupSize);
        if (Stages >= Steps)
          break;
      }
      tryStreams(Sched, GroupSize);
    }
  }

  /// Only a narrow tile gains from reading its channels' constants early.
  bool canPrefetchEpilogue(const Schedule &Sched) const {
    constexpr int64_t MaxNarrowColumns = 96;
    return !P.IsStacked && llvm::any_of(P.Accesses, [&](const Access &A) {
      return !A.InTerm && !A.IsStore &&
             (A.Stride[Row] != 0 || Sched.TileN <= MaxNarrowColumns);
    });
  }

  /// A stream works out the addresses of each step anew, which for a window
  /// would take too long.
  void tryStreams(Schedule Sched, int GroupSize) {
    if (P.Window > 1 || !Operand.AsyncBytes || !Factor.AsyncBytes ||
        blocksOf(Sched) <= T.Model.ComputeUnits)
      return;
    Sched.LoopsOverBlocks = Sched.StreamsBlocks = true;
    for (Sched.Stages = 2 + I.isAsync(); Sched.Stages <= MaxStreamStages;
         ++Sched.Stages) {
      KernelSchedule K{Sched, Sched.blockM(), Sched.blockN(), GroupSize};
      offer(K);
      K.Sched.PrefetchesEpilogue = true;
      if (canPrefetchEpilogue(Sched))
        offer(K);
    }
  }

  int64_t blocksOf(const Schedule &Sched) const {
    return P.Outer * P.Extent[Plane] * ceilDiv(P.Extent[Row], Sched.blockM()) *
           ceilDiv(P.Extent[Column], Sched.blockN());
  }

  void tryVariants(Schedule Sched, int GroupSize) {
    bool CanCache = P.Window > 1 && Operand.AsyncBytes == LocalTile::ChunkBytes;
    // The windows of neighbouring rows then share cache lines within one copy.
    bool MustCache =
        CanCache && P.Extent[Depth] * ElementBytes < T.Model.CacheLineBytes;
    bool CanPrefetch = canPrefetchEpilogue(Sched);
    for (bool Loops : {false, true})
      for (int Caches = MustCache; Caches <= int(CanCache); ++Caches)
        for (int Prefetches = 0; Prefetches <= int(CanPrefetch); ++Prefetches) {
          Sched.LoopsOverBlocks = Loops;
          Sched.CachesOperand = Caches;
          Sched.PrefetchesEpilogue = Prefetches;
          offer({Sched, Sched.blockM(), Sched.blockN(), GroupSize});
        }
  }

  void addEpilogue(BlockSummary &Block, const Schedule &Sched) const {
    constexpr double SectorBytes = 32, ElementsInBatch = 64;
    // The integer unit has half the float unit's rate.
    double Work = P.StoreWork * (isInteger(P.SumType) ? 1.7 : 1);
    auto Points = double(Sched.blockM() * Sched.blockN());
    for (const Access &A : P.Accesses) {
      if (A.InTerm)
        continue;
      bool IsVector =
          A.Stride[Column] == 1 &&
          std::gcd(A.ColumnAlignment, P.Extent[Column]) % Sched.VectorWidth ==
              0;
      double Lanes = IsVector ? double(Sched.VectorWidth) : 1;
      if (Sched.PrefetchesEpilogue && !A.IsStore && A.Stride[Column] >= 0) {
        double Columns =
            double(Sched.TileN) / I.C.Lane.countAlong(MatrixDim::N);
        double Rows = sumsInLane(Sched) / Columns;
        Block.Registers += (A.Stride[Row] ? Rows : 1) *
                           (A.Stride[Column] ? Columns : 1) * double(A.Bytes) /
                           4;
      }
      if (A.Stride[Row] == 0 || A.Stride[Column] == 0) {
        Block.EpilogueLoads = std::max(Block.EpilogueLoads, 1.0);
        continue;
      }
      double Run = Lanes * double(A.Bytes) * (IsVector ? 4 : 1);
      Work += 3 / Lanes;
      Block.EpilogueBytes +=
          Points * double(A.Bytes) * std::max(1.0, SectorBytes / Run);
      if (!A.IsStore)
        Block.EpilogueLoads = 1 + ceiling(sumsInLane(Sched), ElementsInBatch);
    }
    if (Sched.PrefetchesEpilogue)
      Block.EpilogueLoads = 0;
    Block.EpilogueInstructions = Points / T.Model.WaveSize * Work;
  }

  void addDecoding(BlockSummary &Block, const KernelSchedule &K) const {
    // The fragments in flight, and each slice's words and scales for two steps.
    constexpr double OfFragments = 12, OfSlice = 6;
    double Chunks =
        double(K.BlockN * K.Sched.TileK * ElementBytes) / LocalTile::ChunkBytes;
    Block.Instructions += Chunks / T.Model.WaveSize * Factor.Instructions;
    Block.Registers += OfFragments + OfSlice * double(K.Sched.TileK) / I.K;
    Block.Distance = 1;
  }

  void offer(KernelSchedule K) {
    const Schedule &Sched = K.Sched;
    const Machine &M = T.Model;
    int64_t StagedColumns = Sched.DecodesInRegisters ? 0 : K.BlockN;
    BlockSummary Block{
        I.isAsync() ? KernelKind::AsyncGemm : KernelKind::MatrixGemm,
        K.GroupSize, blocksOf(Sched),
        (K.BlockM + StagedColumns) * Sched.TileK * ElementBytes * Sched.Stages,
        double(ceilDiv(P.terms(), Sched.TileK))};
    Block.Footprint = Footprint;
    Block.Distance = Block.Steps <= Sched.Stages && !Sched.StreamsBlocks
                         ? Block.Steps
                         : Sched.Stages - 1 - I.isAsync();
    Block.addCopy(Operand, K.BlockM * Sched.TileK * ElementBytes, M);
    if (Sched.DecodesInRegisters)
      addDecoding(Block, K);
    else
      Block.addCopy(Factor, K.BlockN * Sched.TileK * ElementBytes, M);
    if (Sched.TileK * ElementBytes < LocalTile::MaxLineBytes)
      Block.ShortBytes = Block.CopiedBytes;
    if (Sched.CachesOperand)
      Block.CachedBytes = double(K.BlockM * Sched.TileK * ElementBytes);
    double Products =
        double(K.BlockM * K.BlockN * Sched.TileK) / (I.M * I.N * I.K);
    Block.MatrixCycles = Products * I.Cycles;
    // An asynchronous instruction reads its B again for each fragment of A.
    int64_t Lines = Sched.TileM +
                    (Sched.DecodesInRegisters
                         ? 0
                         : Sched.TileN * (I.isAsync() ? Sched.TileM / I.M : 1));
    Block.ReadBytes = double(Sched.TilesM * Sched.TilesN * Lines * Sched.TileK *
                             ElementBytes);
    constexpr double LoopInstructions = 20, BytesInFragmentLoad = 512;
    Block.Instructions += double(K.GroupSize) / M.WaveSize * LoopInstructions;
    Block.Registers += sumsInLane(Sched) + GemmBaseRegisters;
    if (Sched.StreamsBlocks && Sched.PrefetchesEpilogue)
      Block.Registers += StreamRegisters;
    if (!I.isAsync()) {
      Block.Instructions += Products + Block.ReadBytes / BytesInFragmentLoad;
      // Two slices of fragments.
      Block.Registers += 2 * double(Lines * I.K * ElementBytes) / 4 / I.lanes();
    }
    addEpilogue(Block, Sched);
    estimatePipeline(K, Block, T);
    if (!std::isinf(K.Time.Alone))
      Found.push_back(K);
  }

  const StageSummary &P;
  const MatrixInstruction &I;
  const Target &T;
  int64_t ElementBytes;
  double Footprint;
  CopySummary Operand, Factor;
  std::vector<KernelSchedule> Found;
};

} // namespace

std::vector<KernelSchedule>
searchMatrixGemm(const StageSummary &P,
                 ArrayRef<MatrixInstruction> Instructions, const Target &T,
                 size_t Count) {
  std::vector<KernelSchedule> Best;
  if (!P.IsProduct || P.HasFactorOffset || P.IsInPlace || !T.HasAsyncCopy)
    return Best;
  for (const MatrixInstruction &I : Instructions)
    if (I.TypeA == P.OperandType && I.TypeB == P.signedFactorType() &&
        I.TypeC == P.SumType)
      llvm::append_range(Best, GemmSearch(P, I, T).run(Count));
  return Best;
}

} // namespace nnc
