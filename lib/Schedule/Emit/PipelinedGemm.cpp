//===- PipelinedGemm.cpp - Products through local memory ------------------===//
//
// A work-group computes a block of the result. A Pipeline streams both operands
// through local memory, and a Multiplier gives each work-item or subgroup a
// tile of the block. Convolutions need nothing more: their windows and borders
// are in the operand's expression.
//
//===----------------------------------------------------------------------===//

#include "MatrixTile.h"
#include "Pipeline.h"

namespace nnc {
namespace {

/// Multiplies the steps that a pipeline delivers.
class Multiplier {
public:
  virtual ~Multiplier() = default;
  /// Runs the whole K loop.
  virtual void accumulate(Pipeline &Steps) = 0;
  /// The results, at their row and column in the block.
  virtual SmallVector<StorePoint> results(Expr Lane) const = 0;
};

/// Plain arithmetic: each work-item adds an outer product for each element of
/// K. It takes its rows and columns in vectors that lie as far apart as they
/// can, so that neighbouring work-items read neighbouring vectors.
class OuterProducts final : public Multiplier {
public:
  OuterProducts(KernelBuilder &B, const Schedule &Sched,
                ArrayRef<LocalTile> Tiles, Expr Id, Expr Part)
      : B(B), Sched(Sched), Tiles(Tiles), Part(Part),
        Down(B.let("down", Id / Sched.TilesN)),
        Across(B.let("across", Id % Sched.TilesN)), Width(Sched.VectorWidth),
        VectorsInRow(Sched.TileN / Width) {
    for (int64_t I = 0; I < Sched.TileM * VectorsInRow; ++I)
      Sums.push_back(B.declare("acc", 0.0F, Width));
  }

  void accumulate(Pipeline &Steps) override {
    Steps.run([&](Expr, Expr Slot, Pipeline::Advance Advance) {
      Expr Along = makeAxis("line", Sched.TileK);
      auto Vector = [&](const LocalTile &Tile, Expr First) {
        return read(
            Tile.Memory,
            Tile.offsetOf(Slot * Sched.Split.Parts + Part, First, Along),
            Width);
      };
      auto AddLine = [&] {
        for (int64_t R = 0; R < Sched.TileM; ++R)
          for (int64_t V = 0; V < VectorsInRow; ++V) {
            Expr Operands = Vector(Tiles[0], firstRowOf(R / Width));
            Expr Sum = Sums[R * VectorsInRow + V];
            B.assign(Sum, mulAdd(laneOf(Operands, R % Width),
                                 Vector(Tiles[1], firstColumnOf(V)), Sum));
          }
      };
      B.loop(Along, AddLine, Sched.TileK);
      Advance();
    });
  }

  SmallVector<StorePoint> results(Expr Lane) const override {
    SmallVector<StorePoint> Points;
    for (int64_t R = 0; R < Sched.TileM; ++R)
      for (int64_t V = 0; V < VectorsInRow; ++V)
        Points.push_back(
            {{firstRowOf(R / Width) + R % Width, firstColumnOf(V) + Lane},
             Sums[R * VectorsInRow + V]});
    return Points;
  }

private:
  Expr firstRowOf(int64_t Vector) const {
    return (Vector * Sched.TilesM + Down) * Width;
  }
  Expr firstColumnOf(int64_t Vector) const {
    return (Vector * Sched.TilesN + Across) * Width;
  }

  KernelBuilder &B;
  const Schedule &Sched;
  ArrayRef<LocalTile> Tiles;
  Expr Part, Down, Across;
  int64_t Width, VectorsInRow;
  Index Sums;
};

/// Only lines of the factor's tile can be permuted at no cost.
ColumnOrder columnOrderFor(const Schedule &Sched, const LocalTile &Factors) {
  const MatrixInstruction &I = *Sched.Instruction;
  return {I, MatrixDim::N,
          Factors.LinesRunAlongDepth ? Sched.VectorWidth
                                     : I.C.Element.countAlong(MatrixDim::N)};
}

/// The matrix unit, with the operand as its A and the factor as its B.
class MatrixProducts final : public Multiplier {
public:
  MatrixProducts(KernelBuilder &B, const Schedule &Sched,
                 ArrayRef<LocalTile> Tiles, Expr Id)
      : B(B), I(*Sched.Instruction), Tiles(Tiles), Slices(Sched.TileK / I.K),
        Order(columnOrderFor(Sched, Tiles[1])),
        FirstRow(Id / I.lanes() / Sched.TilesN * Sched.TileM),
        FirstColumn(Id / I.lanes() % Sched.TilesN * Sched.TileN),
        Sums(B, I, Sched.TileM, Sched.TileN, Id % I.lanes()) {}

  void accumulate(Pipeline &Steps) override {
    I.isAsync() ? accumulateAsync(Steps) : accumulateInRegisters(Steps);
  }

  SmallVector<StorePoint> results(Expr Lane) const override {
    SmallVector<StorePoint> Points;
    for (const MatrixTile::ResultVector &V : Sums.results(Order))
      Points.push_back({{FirstRow + Sums.laneRow(Order) + V.RowOffset,
                         FirstColumn + V.Number * Order.VectorWidth + Lane},
                        V.Values});
    return Points;
  }

private:
  using Fragments = std::array<Index, 2>;
  Fragments fetch(Expr Slot, int64_t Slice) const {
    Index A = Sums.fragmentsOf(MatrixDim::M, {Tiles[0], Slot, FirstRow}, Slice);
    return {A, Sums.fragmentsOf(MatrixDim::N, {Tiles[1], Slot, FirstColumn},
                                Slice)};
  }

  /// A step's batch is started before the one before it has ended, so the unit
  /// works on through the barrier.
  void accumulateAsync(Pipeline &Steps) const {
    Steps.run([&](Expr, Expr Slot, Pipeline::Advance Advance) {
      B.matrixBatch([&] {
        for (int64_t Slice = 0; Slice < Slices; ++Slice) {
          auto [A, OfB] = fetch(Slot, Slice);
          Sums.multiply(A, OfB, true, !Tiles[1].LinesRunAlongDepth);
        }
      });
      Sums.await(1);
      Advance();
    });
    Sums.await(0);
  }

  /// Each slice's fragments are read while the slice before is multiplied, from
  /// one step into the next too.
  void accumulateInRegisters(Pipeline &Steps) const {
    Fragments Carried = fetch(0, 0);
    for (Index &Side : Carried)
      for (Expr &Fragment : Side)
        Fragment = B.declare("ahead", Fragment, Fragment.lanes());
    Steps.run([&](Expr, Expr Slot, Pipeline::Advance Advance) {
      Fragments Now = Carried;
      for (int64_t Slice = 1; Slice <= Slices; ++Slice) {
        Expr From = Slice < Slices ? Slot : Advance();
        Fragments Next = From ? fetch(From, Slice % Slices) : Carried;
        Sums.multiply(Now[0], Now[1]);
        Now = Next;
      }
      for (size_t Side : {0, 1})
        for (auto [Var, Value] : llvm::zip(Carried[Side], Now[Side]))
          B.assign(Var, Value);
    });
  }

  KernelBuilder &B;
  const MatrixInstruction &I;
  ArrayRef<LocalTile> Tiles;
  int64_t Slices;
  ColumnOrder Order;
  Expr FirstRow, FirstColumn;
  MatrixTile Sums;
};

class PipelinedGemm {
public:
  PipelinedGemm(KernelBuilder &B, const Schedule &Sched,
                ArrayRef<LocalTile> Tiles, const Team &Workers, const Target &T)
      : B(B), Sched(Sched), Tiles(Tiles), Workers(Workers),
        T(T), OfPart{Workers.Id % (Workers.Size / Sched.Split.Parts),
                     Workers.Size / Sched.Split.Parts},
        Part(B.let("part", Workers.Id / OfPart.Size)) {}

  Pipeline pipelineFor(const Stage &S) const {
    Expr Depth = S.InnerAxes[0];
    int64_t Steps = ceilDiv(Depth.extent(), Sched.TileK);
    auto CopyOf = [&](Expr Side, bool IsFactor) {
      auto Element = [&](Expr Step, Expr Across, Expr Along) {
        if (IsFactor && Sched.usesMatrixUnit()) {
          ColumnOrder Order = columnOrderFor(Sched, Tiles[1]);
          auto [Vector, InVector] = Order.locate(Across);
          Across = Tiles[1].LinesRunAlongDepth
                       ? Vector * Order.VectorWidth + InVector
                       : Across;
        }
        Along = Step * Sched.TileK + Along;
        Expr Placed = substitute(substitute(Side, Depth, Along), S.Axes,
                                 pointAt(S, {Across, Across}));
        return guardSide(Placed, Along < Depth.extent(),
                         IsFactor ? Expr(0) : Expr());
      };
      return TileCopy(B, Tiles[IsFactor], Element, Steps, OfPart, T, Part,
                      Sched.Split.Parts);
    };
    TileCopy Operands = CopyOf(S.Operand, false);
    return {B,     {Operands, CopyOf(S.Factor, true)},
            Sched, /*Lag=*/Sched.isAsync(),
            Steps, Workers};
  }

  /// \p Steps has been filled. \p BeforeEpilogue may reuse local memory.
  void emitBlock(const Stage &S, Pipeline &Steps,
                 function_ref<void()> BeforeEpilogue = nullptr) const {
    unsigned FirstSum = makeVariable("mark", Scalar::I32).node()->Id;
    std::unique_ptr<Multiplier> Unit;
    if (Sched.usesMatrixUnit())
      Unit = std::make_unique<MatrixProducts>(B, Sched, Tiles, OfPart.Id);
    else
      Unit = std::make_unique<OuterProducts>(B, Sched, Tiles, OfPart.Id, Part);
    StmtList Epilogue = B.capture([&] { emitResults(S, *Unit); });
    if (Sched.PrefetchesEpilogue)
      hoistReads(Epilogue, FirstSum);
    Steps.awaitFirst();
    Unit->accumulate(Steps);
    // Partial sums take the tiles' place too.
    if (BeforeEpilogue || Sched.Split.Parts > 1)
      Workers.synchronize(B);
    if (BeforeEpilogue)
      BeforeEpilogue();
    B.append(std::move(Epilogue));
  }

private:
  void emitResults(const Stage &S, const Multiplier &Unit) const {
    Expr Lane =
        makeAxis("lane", Sched.usesMatrixUnit()
                             ? columnOrderFor(Sched, Tiles[1]).VectorWidth
                             : Sched.VectorWidth);
    SmallVector<StorePoint> Points = Unit.results(Lane);
    for (StorePoint &Point : Points)
      Point.At = pointAt(S, Point.At);
    emitEpilogue(B, S, Points, Lane);
  }

  /// Does here the reads of \p Epilogue that no branch encloses, and that need
  /// no variable from the Id \p FirstSum on.
  void hoistReads(StmtList &Epilogue, unsigned FirstSum) const {
    Substitution Early;
    for (const Stmt &S : Epilogue)
      for (Expr Read : collect(S.Args, Op::Read))
        if (Read.node()->Youngest < FirstSum && !Early.count(Read)) {
          Expr Value = B.let("early", Read);
          Early[Read] = Value;
        }
    substituteIn(Epilogue, Early);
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
};

} // namespace

void emitPipelinedGemm(KernelBuilder &B, const Stage &Block,
                       const Schedule &Sched, ArrayRef<LocalTile> Tiles,
                       const Team &Workers, const Target &T,
                       const std::optional<BlockSequence> &Blocks) {
  PipelinedGemm Emitter(B, Sched, Tiles, Workers, T);
  if (!Blocks) {
    Pipeline Steps = Emitter.pipelineFor(Block);
    Steps.fill();
    return Emitter.emitBlock(Block, Steps);
  }

  Shape Counts = extentsOf(Blocks->Grid);
  auto BlockAt = [&](Expr Number) {
    Index Position = delinearize(Number, Counts);
    for (Expr &Along : Position)
      Along = B.let("g", Along);
    Stage S = Block;
    S.substitute(Blocks->Grid, Position);
    return S;
  };
  // Copies through registers cannot start ahead of their own block.
  bool FillsAhead = Emitter.pipelineFor(Block).isAsync();
  if (FillsAhead)
    Emitter.pipelineFor(BlockAt(Blocks->First)).fill();
  Expr Number = makeAxis("block", elementCount(Counts));
  auto Iteration = [&] {
    Stage S = BlockAt(Number);
    Pipeline Steps = Emitter.pipelineFor(S);
    if (!FillsAhead)
      Steps.fill();
    Emitter.emitBlock(S, Steps, [&] {
      Expr Next = Number + Blocks->Stride;
      B.when(boolean(FillsAhead) & (Next < Number.extent()), [&] {
        Emitter.pipelineFor(BlockAt(B.let("next", Next, Number.range())))
            .fill();
      });
    });
  };
  B.loop(Number, Iteration, /*Unroll=*/1, Blocks->First, Blocks->Stride);
}

} // namespace nnc
