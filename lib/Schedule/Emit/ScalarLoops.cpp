//===- ScalarLoops.cpp - The C++ back end's schedules ---------------------===//
//
// A reduction keeps a short array of sums, one for each of some neighbouring
// channels, and its innermost loop runs over those. No sum is reordered, so the
// compiler needs no licence to vectorize floats.
//
//===----------------------------------------------------------------------===//

#include "compiler/Schedule/ScalarLoops.h"

#include "Emitters.h"

#include "compiler/Passes/Tiling.h"
#include "compiler/Schedule/FlatStage.h"

namespace nnc {
namespace {

/// Rows of a matrix product that share each weight that is read.
constexpr int64_t MaxRows = 4;

int64_t chooseTile(int64_t Extent, int64_t Limit, int64_t Multiple,
                   bool Exact) {
  if (Extent <= Limit)
    return Extent;
  for (int64_t Tile = Limit; Tile >= Limit / 2; Tile -= Multiple)
    if (Extent % Tile == 0)
      return Tile;
  return Exact ? 1 : Limit;
}

/// Whether neighbouring points of the last axis read neighbouring elements.
bool runsAlongChannels(const Stage &S) {
  Expr Strided =
      isMatrixProduct(S) && isConstantData(S.Factor) ? S.Operand : S.term();
  return llvm::all_of(collect(Strided, Op::Read), [&](Expr Read) {
    std::optional<int64_t> Stride = strideAlong(Read.operand(0), S.Axes.back());
    return Stride == 0 || Stride == 1;
  });
}

class Reduction {
public:
  Reduction(KernelBuilder &B, const Stage &S)
      : B(B), S(S), Extents(extentsOf(S.Axes)) {
    bool Exact = readsItsOutput(S);
    // Without vectors, a few sums at a time still hide the latency of adding.
    int64_t Limit = !runsAlongChannels(S) ? 4 : isMatrixProduct(S) ? 64 : 256;
    Columns =
        chooseTile(Extents.back(), Limit, std::min<int64_t>(Limit, 8), Exact);
    if (isMatrixProduct(S))
      Rows = chooseTile(Extents.end()[-2], MaxRows, MaxRows, Exact);
    Within = makeAxes("j", {Rows, Columns});
  }

  void emit() {
    Shape Tiles = Extents;
    Tiles.back() = ceilDiv(Tiles.back(), Columns);
    Tiles.end()[-2] = ceilDiv(Tiles.end()[-2], Rows);
    // A block of weights stays in the cache while all the rows go by.
    bool ColumnsFirst = isMatrixProduct(S);
    if (ColumnsFirst)
      std::swap(Tiles.back(), Tiles.end()[-2]);
    auto Enter = [&](const Index &Loops) {
      Tile = Loops;
      if (ColumnsFirst)
        std::swap(Tile.back(), Tile.end()[-2]);
    };
    auto IsNeeded = [&](const Index &Loops) {
      Enter(Loops);
      return substitute(S.needed(), S.Axes, position(Within[0], Within[1]));
    };
    loopsWhile(B, "i", Tiles, IsNeeded, Within, [&](const Index &Loops) {
      // Open axes that were merged leave gaps, which no loop's end can skip.
      Expr Matters = mayHold(IsNeeded(Loops), Within);
      bool HasGaps = llvm::any_of(collect(Matters, Op::Var), isSymbol) &&
                     !collect(Matters, Op::Mod).empty() &&
                     !uses(Matters, S.Result) && !readsItsOutput(S);
      B.when(HasGaps ? predicate(Matters) : boolean(true), [&] { emitTile(); });
    });
  }

private:
  Index position(Expr Row, Expr Column) const {
    Index At = Tile;
    At.back() = tileStart(At.back(), Columns, Extents.back()) + Column;
    At.end()[-2] = tileStart(At.end()[-2], Rows, Extents.end()[-2]) + Row;
    return At;
  }

  /// The weights in the order in which the loops read them.
  Expr packedFactor(const Index &Inner, Expr Column) const {
    if (!isMatrixProduct(S) || !isConstantData(S.Factor))
      return {};
    Expr Factor = S.Factor;
    if (S.FactorOffset)
      Factor = cast(is8Bit(Factor.type()) ? Scalar::I16 : S.Result.type(),
                    Factor - S.FactorOffset);
    else if (isFloat(Factor.type()))
      Factor = widen(Factor);
    Index Order = Tile;
    Order.append(Inner);
    Order.push_back(Column);
    return pack(place(Factor, 0, Column, Inner), Order);
  }

  Expr place(Expr E, Expr Row, Expr Column, const Index &Inner) const {
    return substitute(substitute(E, S.Axes, position(Row, Column)), S.InnerAxes,
                      Inner);
  }

  /// The terms of each row, at the innermost position \p Inner.
  Index terms(const Index &Inner, Expr Column) const {
    Index Terms;
    Expr Packed = packedFactor(Inner, Column);
    for (int64_t Row = 0; Row < Rows; ++Row) {
      Expr Term = Packed ? cast(S.Result.type(), S.Operand) : S.term();
      Term = predicate(place(Term, Row, Column, Inner));
      Terms.push_back(Packed ? Term * Packed : Term);
    }
    return Terms;
  }

  void accumulate(const Buffer *Sums, Index Inner) {
    Expr Depth = Inner.emplace_back(makeAxis("k", S.InnerAxes.back().extent()));
    Expr Column = makeAxis("c", Columns);
    Index Terms = terms(Inner, Column);
    Expr End = predicate(
        limitAlong(Depth, place(S.Mask, Within[0], Within[1], Inner), Within));

    B.loop(
        Depth,
        [&] {
          // Read once here, an operand is not read again after each sum is
          // stored.
          Substitution Shared;
          for (Expr Read : collect(Terms, Op::Read))
            if (!uses(Read, Column))
              Shared[Read] = B.let("a", Read);
          B.loop(Column, [&] {
            for (int64_t Row = 0; Row < Rows; ++Row) {
              Expr At = Row * Columns + Column;
              Expr Sum = cast(S.Result.type(), read(Sums, At));
              B.write(Sums, At,
                      combine(S.How, Sum, substitute(Terms[Row], Shared)));
            }
          });
        },
        0, 0, 1, End);
  }

  void emitTile() {
    Scalar Type = S.Result.type();
    const Buffer *Sums =
        B.array("sums", Type, Rows * Columns,
                S.How == Combiner::Sum ? S.Result.range() : Range());
    B.loops("c", Rows * Columns, [&](const Index &At) {
      B.write(Sums, At[0], identityOf(S.How, Type));
    });
    Expr Depth = S.InnerAxes.back();
    loopsWhile(
        B, "r", ArrayRef<int64_t>(extentsOf(S.InnerAxes)).drop_back(),
        [&](Index Inner) {
          Inner.push_back(Depth);
          return place(S.Mask, Within[0], Within[1], Inner);
        },
        {Within[0], Within[1], Depth},
        [&](const Index &Inner) { accumulate(Sums, Inner); });
    B.loops("j", {Rows, Columns}, [&](const Index &At) {
      Expr Sum = cast(Type, read(Sums, At[0] * Columns + At[1]));
      emitStores(B, S, StorePoint{position(At[0], At[1]), Sum},
                 makeAxis("lane", 1));
    });
  }

  KernelBuilder &B;
  const Stage &S;
  Shape Extents;
  int64_t Rows = 1, Columns = 1;
  /// The number of the current tile along each axis.
  Index Tile;
  /// Any row and column of it.
  Index Within;
};

void emitScalarStage(KernelBuilder &B, const Stage &Original) {
  Stage S = Original;
  guardByMask(S);
  S = flatten(S);
  if (S.reduces())
    return Reduction(B, S).emit();
  Index Axes = S.Axes;
  Axes.append(S.InnerAxes);
  loopsWhile(
      B, "i", extentsOf(Axes),
      [&](const Index &At) {
        return substitute(S.needed() & S.Mask, Axes, At);
      },
      {},
      [&](const Index &At) {
        emitStores(B, S, StorePoint{At, {}}, makeAxis("lane", 1));
      });
}

/// \p New stands for \p Old: the grid's axes, and the counters around.
void emitScalarSteps(KernelBuilder &B, const Block &Steps, Index Old,
                     Index New) {
  for (const Step &S : Steps) {
    if (S.Form == Step::Compute) {
      Stage Work = S.Work;
      Work.substitute(Old, New);
      emitScalarStage(B, Work);
      continue;
    }
    Old.push_back(S.Counter);
    New.push_back(makeAxis("step", S.Counter.extent()));
    B.loop(
        New.back(), [&] { emitScalarSteps(B, S.Body, Old, New); }, 0, 0, 1,
        flattenLoads(substitute(S.Count, Old, New)));
  }
}

void emitScalarAttention(KernelBuilder &B, const Stage &S) {
  // Each buffer of a step stays under 64 KB: in the cache, and on the stack.
  constexpr int64_t MaxElementsInTile = 1 << 14, MaxTile = 128;
  int64_t Width = std::max(S.Score.Axis.extent(), S.Axes.back().extent());
  auto EvenShare = [&](Expr Axis) {
    int64_t Limit = std::min(MaxTile, MaxElementsInTile / Width);
    return ceilDiv(Axis.extent(), ceilDiv(Axis.extent(), Limit));
  };
  TiledAttention Tiled = tileAttention(
      S, {EvenShare(S.Axes.end()[-2]), EvenShare(S.InnerAxes[0]), true},
      Storage::Private);
  for (const Buffer *Scratch : Tiled.Scratch)
    B.emit(Stmt::Array).Memory = Scratch;
  Stage Last = flatten(Tiled.Body.back().Work);
  loopsWhile(
      B, "g", extentsOf(Tiled.Grid),
      [&](const Index &At) {
        return substitute(Last.needed(), Tiled.Grid, At);
      },
      Last.Axes,
      [&](const Index &At) { emitScalarSteps(B, Tiled.Body, Tiled.Grid, At); });
}

} // namespace

StmtList buildScalarLoops(const Stage &S) {
  KernelBuilder B;
  S.Form == Stage::Attend ? emitScalarAttention(B, S) : emitScalarStage(B, S);
  return B.take();
}

} // namespace nnc
