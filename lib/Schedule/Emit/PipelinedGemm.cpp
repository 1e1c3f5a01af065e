//===- PipelinedGemm.cpp - Products through local memory ------------------===//
//
// A work-group computes a block of the result. A Pipeline streams both operands
// through local memory, and a Multiplier gives each work-item or subgroup a
// tile of the block. Convolutions need nothing more: their windows and borders
// are in the operand's expression.
//
//===----------------------------------------------------------------------===//

#include "Multiplier.h"

namespace nnc {
namespace {

class PipelinedGemm {
public:
  PipelinedGemm(KernelBuilder &B, const Schedule &Sched,
                ArrayRef<LocalTile> Tiles, const Team &Workers, const Target &T)
      : B(B), Sched(Sched), Tiles(Tiles), Workers(Workers),
        T(T), OfPart{Workers.Id % (Workers.Size / Sched.Split.Parts),
                     Workers.Size / Sched.Split.Parts},
        Part(B.let("part", Workers.Id / OfPart.Size)),
        Lane(makeAxis("lane", permutesColumns()
                                  ? columnOrderFor(Sched, Tiles[1]).VectorWidth
                                  : Sched.VectorWidth)),
        Signals(B, Tiles) {}

  Pipeline pipelineFor(const Stage &S) const {
    SmallVector<TileCopy, 2> Copies;
    for (size_t Side = 0; Side < Tiles.size(); ++Side)
      Copies.emplace_back(B, Tiles[Side], sourceOf(S, /*IsFactor=*/Side == 1),
                          stepsOf(S), OfPart, T, Part, Sched.Split.Parts);
    return {B,          std::move(Copies), Sched,   /*Lag=*/Sched.isAsync(),
            stepsOf(S), Workers,           &Signals};
  }

  /// \p Steps has been filled. \p BeforeEpilogue may reuse local memory.
  void emitBlock(const Stage &S, Pipeline &Steps,
                 function_ref<void()> BeforeEpilogue = nullptr) const {
    unsigned FirstSum = nextVariableId();
    auto Unit = Sched.DecodesInRegisters
                    ? Multiplier::createDecoding(B, Sched, Tiles[0],
                                                 sourceOf(S, /*IsFactor=*/true),
                                                 stepsOf(S), OfPart.Id, T)
                    : Multiplier::create(B, Sched, Tiles, OfPart.Id, Part);
    StmtList Epilogue = epilogueOf(S, Unit->results(Lane));
    if (Sched.PrefetchesEpilogue)
      hoistReads(B, Epilogue, FirstSum);
    if (!Steps.isStream())
      Steps.awaitFirst();
    Unit->accumulate(Steps);
    // Partial sums take the tiles' place too.
    if (BeforeEpilogue || Sched.Split.Parts > 1)
      Workers.synchronize(B);
    if (BeforeEpilogue)
      BeforeEpilogue();
    B.append(std::move(Epilogue));
  }

  /// Each block's first copies start before the epilogue of the one before it.
  void emitLoop(const Stage &Block, const BlockSequence &Blocks) const {
    // Copies through registers cannot start ahead of their own block.
    bool FillsAhead = pipelineFor(Block).isAsync();
    if (FillsAhead)
      pipelineFor(blockAt(Block, Blocks, Blocks.First)).fill();
    Expr Number = makeAxis("block", countOf(Blocks));
    auto Iteration = [&] {
      Stage S = blockAt(Block, Blocks, Number);
      Pipeline Steps = pipelineFor(S);
      if (!FillsAhead)
        Steps.fill();
      emitBlock(S, Steps, [&] {
        Expr Next = Number + Blocks.Stride;
        B.when(boolean(FillsAhead) & (Next < Number.extent()), [&] {
          pipelineFor(
              blockAt(Block, Blocks, B.let("next", Next, Number.range())))
              .fill();
        });
      });
    };
    B.loop(Number, Iteration, /*Unroll=*/1, Blocks.First, Blocks.Stride);
  }

  /// One pipeline runs through all blocks.
  void emitStream(const Stage &Block, const BlockSequence &Blocks) const {
    int64_t Count = countOf(Blocks);
    auto NumberAt = [&](Expr Turn) {
      return Blocks.First + Turn * Blocks.Stride;
    };
    Pipeline Steps = pipelineFor(Block);
    Steps.stream([&](Expr Turn) {
      Pipeline::BlockOfTurn Coming{NumberAt(Turn) < Count, Substitution()};
      Index Position = positionOf(Blocks, min(NumberAt(Turn), Count - 1));
      for (auto [Axis, Along] : llvm::zip(Blocks.Grid, Position))
        Coming.Position[Axis] = Along;
      return Coming;
    });
    Steps.fill();
    Steps.awaitFirst();

    Expr Turns = B.let("turns", (Count - 1 - Blocks.First) / Blocks.Stride + 1);
    Expr Turn = makeAxis("turn", ceilDiv(Count, Blocks.Stride));
    auto Iteration = [&] {
      Steps.moveTo(Turn);
      Expr Number = B.let("block", NumberAt(Turn), {0, Count - 1});
      emitBlock(blockAt(Block, Blocks, Number), Steps);
    };
    B.loop(Turn, Iteration, /*Unroll=*/1, 0, 1, Turns);
  }

private:
  bool permutesColumns() const {
    return Sched.usesMatrixUnit() && !Sched.DecodesInRegisters;
  }

  int64_t stepsOf(const Stage &S) const {
    return ceilDiv(S.InnerAxes[0].extent(), Sched.TileK);
  }

  std::function<Expr(Expr, Expr, Expr)> sourceOf(const Stage &S,
                                                 bool IsFactor) const {
    return [this, &S, IsFactor](Expr Step, Expr Across, Expr Along) {
      if (IsFactor && permutesColumns() && Tiles[1].LinesRunAlongDepth) {
        ColumnOrder Order = columnOrderFor(Sched, Tiles[1]);
        auto [Vector, InVector] = Order.locate(Across);
        Across = Vector * Order.VectorWidth + InVector;
      }
      Expr Depth = S.InnerAxes[0];
      Along = Step * Sched.TileK + Along;
      Expr Placed =
          substitute(substitute(IsFactor ? S.Factor : S.Operand, Depth, Along),
                     S.Axes, pointAt(S, {Across, Across}));
      return guardSide(Placed, Along < Depth.extent(),
                       IsFactor ? Expr(0) : Expr());
    };
  }

  static int64_t countOf(const BlockSequence &Blocks) {
    return elementCount(extentsOf(Blocks.Grid));
  }

  Index positionOf(const BlockSequence &Blocks, Expr Number) const {
    Index Position = delinearize(Number, extentsOf(Blocks.Grid));
    for (Expr &Along : Position)
      Along = B.let("g", Along);
    return Position;
  }

  Stage blockAt(Stage Block, const BlockSequence &Blocks, Expr Number) const {
    Block.substitute(Blocks.Grid, positionOf(Blocks, Number));
    return Block;
  }

  StmtList epilogueOf(const Stage &S, SmallVector<StorePoint> Points) const {
    for (StorePoint &Point : Points)
      Point.At = pointAt(S, Point.At);
    return B.capture([&] { emitEpilogue(B, S, Points, Lane); });
  }

  /// A block is one point along its other axes, but for the parts of a split.
  Index pointAt(const Stage &S, ArrayRef<Expr> RowAndColumn) const {
    Index At;
    for (Expr Axis : ArrayRef<Expr>(S.Axes).drop_back(2))
      At.push_back(Axis.extent() > 1 ? Part : 0);
    At.append(RowAndColumn.begin(), RowAndColumn.end());
    return At;
  }

  KernelBuilder &B;
  const Schedule &Sched;
  ArrayRef<LocalTile> Tiles;
  const Team &Workers;
  const Target &T;
  /// The work-items that share this one's part of a split sum, and that part.
  Team OfPart;
  Expr Part;
  /// Runs along a vector of results.
  Expr Lane;
  SlotSignals Signals;
};

} // namespace

void emitPipelinedGemm(KernelBuilder &B, const Stage &Block,
                       const Schedule &Sched, ArrayRef<LocalTile> Tiles,
                       const Team &Workers, const Target &T,
                       const std::optional<BlockSequence> &Blocks) {
  PipelinedGemm Emitter(B, Sched, Tiles, Workers, T);
  // Only copies in the background can run ahead through several blocks.
  if (Blocks && Sched.StreamsBlocks && Emitter.pipelineFor(Block).isAsync())
    return Emitter.emitStream(Block, *Blocks);
  if (Blocks)
    return Emitter.emitLoop(Block, *Blocks);
  Pipeline Steps = Emitter.pipelineFor(Block);
  Steps.fill();
  Emitter.emitBlock(Block, Steps);
}

} // namespace nnc
