//===- MatrixAttentionSearch.cpp - Pipelines for attention ----------------===//

#include "PipelineModel.h"
#include "Search.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace nnc {
namespace {

constexpr double AttentionBaseRegisters = 36;
/// For each score: the maximum, the scale, the exponential at a quarter of the
/// rate, the sum and half a conversion.
constexpr double SoftmaxInstructions = 7.5;

/// The copy of \p Side, whose runs lie along one of \p Axes.
CopySummary summarizeSide(Expr Side, ArrayRef<Expr> Axes) {
  int64_t Alignment = 1;
  for (Expr Axis : Axes)
    if (isContiguousAlong(Side, Axis)) {
      Alignment = Axis.extent();
      for (Expr Read : collect(Side, Op::Read))
        Alignment =
            std::gcd(Alignment,
                     knownDivisor(substitute(Read.operand(0), Axis, Expr(0))));
    }
  // The one comparison with an open extent costs far less than a border's four.
  bool HasBorder = llvm::any_of(collect(Side, Op::Guard), [](Expr Guard) {
    return !Guard.operand(0).is(Op::Lt);
  });
  return summarizeCopy(byteSize(Side.type()), Alignment, double(workOf(Side)),
                       HasBorder);
}

class AttentionSearch {
public:
  AttentionSearch(const Stage &S, const MatrixInstruction &I, const Target &T)
      : S(S), I(I), T(T), Query(S.Axes.end()[-2]), Key(S.InnerAxes[0]),
        Depth(int64_t(llvm::alignTo(S.Score.Axis.extent(), I.K))),
        Width(int64_t(llvm::alignTo(S.Axes.back().extent(), I.K))),
        Batches(elementCount(extentsOf(ArrayRef<Expr>(S.Axes).drop_back(2)))),
        Keys(summarizeSide(S.Score.Key, {S.Score.Axis, Key})),
        Values(summarizeSide(S.Factor, {S.Axes.back(), Key})),
        LogitWork(double(workOf(S.Operand) +
                         2 * collect(S.Operand, Op::Read).size())) {
    for (Expr Read : collect(S.expressions(), Op::Read))
      Footprint += double(Read.buffer()->bytes());
    for (const Store &Out : S.Stores)
      Footprint += double(Out.Target->bytes());
    // A chunk touches only a part of its buffers.
    if (S.needed() != boolean(true))
      Footprint =
          double(Batches * (Query.extent() + S.InnerExtent.range().Max) *
                 (Depth + Width) * byteSize(I.TypeB));
  }

  std::vector<KernelSchedule> run(size_t Count) {
    Schedule Sched;
    Sched.Multiplier = Unit::Matrix;
    Sched.Instruction = &I;
    Sched.TileN = Width;
    Sched.VectorWidth = I.C.Element.countAlong(MatrixDim::N);
    for (int64_t Fragments : {1, 2})
      for (int64_t Tiles : {1, 2, 3, 4, 8}) {
        Sched.TileM = Fragments * I.M;
        Sched.TilesM = Tiles;
        if ((Tiles - 1) * Sched.TileM < Query.extent() &&
            Tiles * I.lanes() <= std::min(512, T.MaxGroupSize))
          trySteps(Sched);
      }
    keepBest(Found, Count, T);
    return std::move(Found);
  }

private:
  void trySteps(Schedule Sched) {
    for (int64_t Slices : {1, 2, 4, 6, 8, 12, 14, 16}) {
      Sched.TileK = Slices * I.K;
      int64_t Steps = ceilDiv(Key.extent(), Sched.TileK);
      for (int Stages = 2; Stages <= std::clamp<int64_t>(Steps, 2, 3);
           ++Stages) {
        Sched.Stages = int(std::min<int64_t>(Stages, Steps));
        if (Slices > 1 || Steps == 1)
          offer({Sched, Sched.blockM(), Width, int(Sched.TilesM * I.lanes())});
      }
      if (Steps == 1)
        break;
    }
  }

  /// The average over the first and the last block of queries.
  double stepsOf(const Schedule &Sched) const {
    auto StepsAt = [&](int64_t Row) {
      Expr Extent = substitute(S.InnerExtent, Query,
                               Expr(std::min(Row, Query.extent() - 1)));
      return double(ceilDiv(Extent.range().Max, Sched.TileK));
    };
    return (StepsAt(Sched.blockM() - 1) + StepsAt(Query.extent())) / 2;
  }

  void offer(KernelSchedule K) {
    const Schedule &Sched = K.Sched;
    const Machine &M = T.Model;
    int64_t Bytes = byteSize(I.TypeB), InStep = (Depth + Width) * Sched.TileK;
    BlockSummary Block{I.isAsync() ? KernelKind::AsyncAttention
                                   : KernelKind::Attention,
                       K.GroupSize, Batches * ceilDiv(Query.extent(), K.BlockM),
                       0, stepsOf(Sched)};
    for (int64_t Elements :
         {K.BlockM * Depth, Depth * Sched.TileK * Sched.Stages,
          Width * Sched.TileK * Sched.Stages})
      Block.LocalBytes +=
          int64_t(llvm::alignTo(Elements * Bytes, LocalTile::SwizzleAlignment));
    Block.Footprint = Footprint;
    Block.Distance = std::max(1, Sched.Stages - 1);
    Block.addCopy(Keys, Depth * Sched.TileK * Bytes, M);
    Block.addCopy(Values, Width * Sched.TileK * Bytes, M);
    double Products = double(K.BlockM * InStep) / (I.M * I.N * I.K);
    Block.MatrixCycles = Products * I.Cycles;
    Block.ReadBytes = double(InStep * Bytes) *
                      double(I.isAsync() ? K.BlockM / I.M : Sched.TilesM);
    constexpr double RowInstructions = 30;
    double Rows = double(K.BlockM) / M.WaveSize;
    Block.Instructions +=
        Rows * (double(Sched.TileK) * (SoftmaxInstructions + LogitWork) +
                double(Width) + 4 * RowInstructions) +
        (I.isAsync() ? 0 : Products * 1.5);
    // The scores, their halves, the sums, and the queries unless a descriptor
    // stands for them. Where bare scores decay lazily, their halves take their
    // registers, and for a while those of the addresses.
    double OfKey = decaysLazily(Sched) && LogitWork <= 1 ? 0.75 : 1.5;
    double InRow = double(Sched.TileK) * OfKey + double(Width) +
                   (I.isAsync() ? 0 : double(Depth) / 2);
    Block.Registers +=
        AttentionBaseRegisters + double(Sched.TileM) * InRow / I.lanes();
    Block.EpilogueInstructions =
        Rows * double(Width) * double(3 + workOf(S.storeExpressions()));
    Block.EpilogueBytes = double(K.BlockM * (Depth + Width) * Bytes);
    estimatePipeline(K, Block, T);
    if (!std::isinf(K.Time.Alone))
      Found.push_back(K);
  }

  const Stage &S;
  const MatrixInstruction &I;
  const Target &T;
  Expr Query, Key;
  /// Of a query and of a value, padded to whole instructions.
  int64_t Depth, Width;
  int64_t Batches;
  CopySummary Keys, Values;
  double LogitWork, Footprint = 0;
  std::vector<KernelSchedule> Found;
};

} // namespace

std::vector<KernelSchedule>
searchMatrixAttention(const Stage &S, ArrayRef<MatrixInstruction> Instructions,
                      const Target &T, size_t Count) {
  std::vector<KernelSchedule> Best;
  for (const MatrixInstruction &I : Instructions)
    if (T.HasAsyncCopy && I.TypeA == S.Score.Query.type() &&
        I.TypeB == S.Score.Key.type() && I.TypeB == S.Factor.type() &&
        I.TypeC == Scalar::F32 &&
        S.Axes.back().extent() <= (I.isAsync() ? I.MaxAsyncN : INT_MAX))
      llvm::append_range(Best, AttentionSearch(S, I, T).run(Count));
  return Best;
}

} // namespace nnc
