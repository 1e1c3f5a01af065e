//===- Multiplier.cpp - What multiplies a pipeline's steps ----------------===//

#include "Multiplier.h"

namespace nnc {
namespace {

/// Plain arithmetic: each work-item adds an outer product for each element of
/// K. It takes its rows and columns in vectors that lie as far apart as they
/// can, so that neighbouring work-items read neighbouring vectors. Four of
/// them form a square: local memory is twice as fast where pairs read alike.
class OuterProducts final : public Multiplier {
public:
  OuterProducts(KernelBuilder &B, const Schedule &Sched,
                ArrayRef<LocalTile> Tiles, Expr Id, Expr Part)
      : B(B), Sched(Sched), Tiles(Tiles), Part(Part),
        Down(B.let("down", Id / (2 * Sched.TilesN) * 2 + Id / 2 % 2)),
        Across(B.let("across", Id / 4 % (Sched.TilesN / 2) * 2 + Id % 2)),
        Width(Sched.VectorWidth), VectorsInRow(Sched.TileN / Width) {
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
    return Sums.storePoints(Order, FirstRow, FirstColumn, Lane);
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
    Fragments Carried = fetch(Steps.slotOf(0), 0);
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

} // namespace

// Only lines of the factor's tile can be permuted at no cost.
ColumnOrder columnOrderFor(const Schedule &Sched, const LocalTile &Factors) {
  const MatrixInstruction &I = *Sched.Instruction;
  return {I, MatrixDim::N,
          Factors.LinesRunAlongDepth ? Sched.VectorWidth
                                     : I.C.Element.countAlong(MatrixDim::N)};
}

std::unique_ptr<Multiplier> Multiplier::create(KernelBuilder &B,
                                               const Schedule &Sched,
                                               ArrayRef<LocalTile> Tiles,
                                               Expr Id, Expr Part) {
  if (Sched.usesMatrixUnit())
    return std::make_unique<MatrixProducts>(B, Sched, Tiles, Id);
  return std::make_unique<OuterProducts>(B, Sched, Tiles, Id, Part);
}

} // namespace nnc
