//===- MatrixTile.cpp - A subgroup's sums on the matrix unit --------------===//

#include "MatrixTile.h"

namespace nnc {
namespace {

/// `load_fragments` reads this many words for each lane, each from this many
/// lines.
constexpr int WordsInLoad = 4, LinesOfWord = 8;

MatrixDim otherOf(MatrixDim Dim) {
  return Dim == MatrixDim::M ? MatrixDim::N : MatrixDim::M;
}

} // namespace

std::pair<Expr, Expr> ColumnOrder::locate(Expr Position) const {
  int InFragment = I.C.Element.countAlong(Dim);
  int64_t FragmentsInVector = VectorWidth / InFragment;
  Expr Fragment = Position / I.extentOf(Dim);
  Position = Position % I.extentOf(Dim);
  return {Fragment / FragmentsInVector * I.C.Lane.countAlong(Dim) +
              I.C.Lane.rankAlong(Dim, Position),
          Fragment % FragmentsInVector * InFragment +
              I.C.Element.rankAlong(Dim, Position)};
}

MatrixTile::MatrixTile(KernelBuilder &B, const MatrixInstruction &I, int64_t M,
                       int64_t N, Expr Lane)
    : B(B), I(I), FragmentsM(M / I.M), FragmentsN(N / I.N), Lane(Lane) {
  for (int64_t Count = 0; Count < FragmentsM * FragmentsN; ++Count)
    Sums.push_back(
        B.declare("acc", constantOf(I.TypeC, 0), I.C.Element.size()));
}

Index MatrixTile::fragmentsOf(MatrixDim Dim, const TileSlice &From,
                              int64_t Slice) const {
  const LocalTile &Tile = From.Tile;
  auto AddressAt = [&](int64_t Fragment, Expr Across, Expr Along) {
    return addressOf(
        Tile.Memory,
        Tile.offsetOf(From.Slot,
                      From.First + Fragment * I.extentOf(Dim) + Across,
                      Slice * I.K + Along));
  };
  Index Fragments;
  if (I.isAsync()) {
    for (int64_t F = 0; F < (Dim == MatrixDim::M ? FragmentsM : 1); ++F)
      Fragments.push_back(
          call("describe_tile", Scalar::I64, 1,
               {AddressAt(F, 0, 0), Tile.lineBytes(), Tile.panelBytes()}));
    return Fragments;
  }

  const IndexLayout &Elements = (Dim == MatrixDim::M ? I.A : I.B).Element;
  auto PerWord = int(4 / Tile.elementBytes());
  int Words = Elements.size() / PerWord;
  Expr Word = Lane / LinesOfWord, Line = Lane % LinesOfWord;
  Expr Element = Word % Words * PerWord;
  Expr Across =
      Word / Words * I.extentOf(Dim) + Elements.positionAlong(Dim, Element);
  Expr Along = Elements.positionAlong(MatrixDim::K, Element);
  for (int64_t F = 0; F < fragmentsAlong(Dim); F += WordsInLoad / Words) {
    Expr Loaded = B.let(
        "words", Tile.LinesRunAlongDepth
                     ? call("load_fragments", Scalar::I32, WordsInLoad,
                            AddressAt(F, Across + Line, Along))
                     : call("load_fragments_transposed", Scalar::I32,
                            WordsInLoad, AddressAt(F, Across, Along + Line)));
    for (int First = 0; First < WordsInLoad; First += Words)
      Fragments.push_back(sliceOf(Loaded, First, Words));
  }
  return Fragments;
}

void MatrixTile::multiply(ArrayRef<Expr> A, ArrayRef<Expr> OfB,
                          bool Accumulates, bool BIsTransposed) const {
  int64_t Together = FragmentsN / int64_t(OfB.size());
  for (int64_t M = 0; M < FragmentsM; ++M)
    for (int64_t N = 0; N < FragmentsN; N += Together) {
      Stmt &S = B.emit(Stmt::Multiply, {A[M], OfB[N / Together],
                                        int(Accumulates), int(BIsTransposed)});
      S.Instruction = &I;
      S.Sums = ArrayRef<Expr>(Sums).slice(M * FragmentsN + N, Together).vec();
    }
}

void MatrixTile::await(int Pending) const {
  if (I.isAsync())
    B.emit(Stmt::AwaitMatrix, Expr(Pending)).Sums =
        Pending == 0 ? Sums : std::vector<Expr>();
}

Expr MatrixTile::laneRow(const ColumnOrder &Order) const {
  return I.C.Lane.positionAlong(otherOf(Order.Dim), Lane);
}

SmallVector<MatrixTile::ResultVector>
MatrixTile::results(const ColumnOrder &Order) const {
  MatrixDim RowDim = otherOf(Order.Dim);
  // By the number that the vector has in the first lane, and by its row.
  std::map<std::pair<int64_t, int64_t>, std::vector<Expr>> Vectors;
  for (int64_t Fragment = 0; Fragment < int64_t(Sums.size()); ++Fragment)
    for (int Element = 0; Element < I.C.Element.size(); ++Element) {
      auto PositionAlong = [&](MatrixDim Dim) {
        int64_t Number =
            Dim == MatrixDim::M ? Fragment / FragmentsN : Fragment % FragmentsN;
        return Number * I.extentOf(Dim) +
               I.C.Element.positionAlong(Dim, Element);
      };
      auto [Number, Within] = Order.locate(PositionAlong(Order.Dim));
      std::vector<Expr> &Lanes =
          Vectors[{Number.word(), PositionAlong(RowDim)}];
      Lanes.resize(Order.VectorWidth);
      Lanes[Within.word()] = laneOf(Sums[Fragment], Element);
    }
  Expr OfLane = Order.locate(I.C.Lane.positionAlong(Order.Dim, Lane)).first;
  SmallVector<ResultVector> Results;
  for (const auto &[Key, Lanes] : Vectors)
    Results.push_back({Key.second, OfLane + Key.first, makeVector(Lanes)});
  return Results;
}

SmallVector<StorePoint> MatrixTile::storePoints(const ColumnOrder &Order,
                                                Expr FirstRow, Expr FirstColumn,
                                                Expr InVector) const {
  SmallVector<StorePoint> Points;
  for (const ResultVector &V : results(Order))
    Points.push_back({{FirstRow + laneRow(Order) + V.RowOffset,
                       FirstColumn + V.Number * Order.VectorWidth + InVector},
                      V.Values});
  return Points;
}

SmallVector<int> MatrixTile::masksAlongRow() const {
  SmallVector<int> Masks;
  int Unit = 1;
  for (IndexLayout::Digit D : I.C.Lane.Digits) {
    for (int Bit = 1; D.Dim == MatrixDim::N && Bit < D.Extent; Bit *= 2)
      Masks.push_back(Unit * Bit);
    Unit *= D.Extent;
  }
  return Masks;
}

SmallVector<MatrixTile::ResultVector>
MatrixTile::widenByShuffles(SmallVector<ResultVector> Narrow) const {
  int64_t Lanes = I.C.Lane.countAlong(MatrixDim::N);
  if (FragmentsN % Lanes != 0)
    return Narrow;
  size_t Width = Narrow[0].Values.lanes();
  std::map<int64_t, Index> Rows;
  for (const ResultVector &V : Narrow)
    for (unsigned E = 0; E < Width; ++E)
      Rows[V.RowOffset].push_back(laneOf(V.Values, E));
  SmallVector<ResultVector> Wide;
  for (int64_t First = 0; First < FragmentsN; First += Lanes)
    for (auto &[Offset, Row] : Rows) {
      // A square of lanes by fragments is transposed, one bit at a time.
      Index Own(&Row[First * Width], Row.begin() + (First + Lanes) * Width);
      size_t Distance = Width;
      for (int Mask : masksAlongRow()) {
        Expr IsUpper = eq(Lane / Mask % 2, 1);
        for (size_t At = 0; At < Own.size(); ++At)
          if (At / Distance % 2 == 0) {
            Expr &Low = Own[At], &High = Own[At + Distance];
            Expr Got =
                B.let("got", shuffleXor(select(IsUpper, Low, High), Mask));
            Low = select(IsUpper, Got, Low);
            High = select(IsUpper, High, Got);
          }
        Distance *= 2;
      }
      Wide.push_back(
          {Offset,
           First + I.C.Lane.rankAlong(MatrixDim::N, I.C.Lane.positionAlong(
                                                        MatrixDim::N, Lane)),
           makeVector(Own)});
    }
  return Wide;
}

void emitEpilogue(KernelBuilder &B, const Stage &Block,
                  ArrayRef<StorePoint> Points, Expr Lane) {
  constexpr size_t ElementsInBatch = 64;
  for (size_t Batch = ElementsInBatch / Lane.extent(); !Points.empty();
       Points = Points.drop_front(std::min(Batch, Points.size())))
    emitStores(B, Block, Points.take_front(Batch), Lane);
}

} // namespace nnc
