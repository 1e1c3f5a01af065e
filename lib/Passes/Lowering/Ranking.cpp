//===- Ranking.cpp - Finding the largest elements -------------------------===//
//
// There is no sort primitive. In the parallel algorithm, every key finds its
// own rank and stores itself there: within a short run it counts the keys above
// it, and in a merge it searches each of the other runs.
//
// The sequential one takes linear time. A threshold leaves a few times as many
// elements as are wanted, and a radix sort orders those.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Ranking.h"

#include "compiler/Passes/Lowering/Indexing.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace nnc {
namespace {

/// A row up to this long is ranked by counting alone.
constexpr int64_t MaxCountedRow = 96;
/// The longest run that a longer row is first cut into.
constexpr int64_t MaxCountedRun = 48;
/// How many runs one stage merges.
constexpr int64_t MaxMergedRuns = 4;
/// A row this many times longer than what is wanted of it is sifted first.
constexpr int64_t SiftRatio = 16;

/// Up to this product of a row's length and the number wanted, the vectors of
/// the parallel algorithm beat the sequential one's tables.
constexpr int64_t MaxSiftedWork = 2048;
constexpr int DigitBits = 8, DigitValues = 1 << DigitBits;

/// An I32 that orders as RankKey orders \p Value.
Expr orderedInteger(Expr Value) {
  Value = widen(Value);
  if (!isFloat(Value.type()))
    return cast(Scalar::I32, Value);
  // A select of the negated magnitude would be a branch that none can predict.
  Expr Bits = bitcast(Scalar::I32, Value), Sign = Bits >> 31;
  return ((Bits & INT32_MAX) ^ Sign) - Sign;
}

/// Key \p Column of \p Row, or beyond its end, a key below all real ones.
Expr keyOrPadding(const Tensor &Keys, Expr Row, Expr Column) {
  return Keys.padded({Row, Column}, rangeOf(Keys.type()).Min + 1);
}

/// The keys above this come before \p Key. Paddings are equal, so ties between
/// them go to the one that came earlier.
Expr barFor(Expr Key, Expr OtherIsEarlier) { return Key - OtherIsEarlier; }

/// Puts each of \p Keys [rows, runs, length] at its rank in the run that it
/// forms with \p Merged - 1 others, and keeps \p Count at most of each.
Tensor placeByRank(Lowering &L, const Tensor &Keys, const Tensor &Ranks,
                   int64_t Merged, int64_t Count) {
  int64_t Kept = std::min(Count, Keys.dim(2) * Merged);
  Tensor Sorted =
      L.allocate(Keys.type(), {Keys.dim(0), Keys.dim(1) / Merged, Kept});
  L.scatter(Sorted, Keys.shape(), {}, [&](const Index &At, const Index &) {
    return Lowering::Update{
        {At[0], At[1] / Merged, clampIndex(Ranks(At), Kept)},
        Keys(At),
        Ranks(At) < Kept};
  });
  return Sorted;
}

Tensor sortRuns(Lowering &L, const Tensor &Runs, int64_t Count) {
  Tensor Ranks = L.reduce(Combiner::Sum, Runs.shape(), Runs.dim(2),
                          [&](const Index &At, const Index &Other) {
                            return Runs({At[0], At[1], Other[0]}) >
                                   barFor(Runs(At), Other[0] < At[2]);
                          });
  return placeByRank(L, Runs, Ranks, 1, Count);
}

/// How many keys of a sorted run are above \p Bar, by binary search.
Expr countAbove(const Tensor &Runs, Expr Row, Expr Run, Expr Bar) {
  int64_t Length = Runs.dim(2);
  Expr Above = 0;
  // The answer stays within [Above, Above + Open].
  for (int64_t Open = Length; Open > 0; Open /= 2) {
    int64_t Step = Open - Open / 2;
    Above = Above + select(Runs({Row, Run, Above + (Step - 1)}) > Bar, Step, 0);
  }
  return Above;
}

Tensor mergeRuns(Lowering &L, const Tensor &Runs, int64_t Count) {
  int64_t Merged = std::min(Runs.dim(1), MaxMergedRuns);
  Tensor Ranks = L.map(Runs.shape(), [&](const Index &At) {
    Expr Rank = At[2], Own = At[1] % Merged;
    for (int64_t Distance = 1; Distance < Merged; ++Distance) {
      Expr Other = (Own + Distance) % Merged;
      Rank = Rank + countAbove(Runs, At[0], At[1] / Merged * Merged + Other,
                               barFor(Runs(At), Other < Own));
    }
    return Rank;
  });
  return placeByRank(L, Runs, Ranks, Merged, Count);
}

int64_t countRuns(int64_t Columns) {
  int64_t Runs = 1;
  while (Columns > MaxCountedRow && Runs * MaxCountedRun < Columns)
    Runs *= 2;
  return Runs;
}

/// A row of this length needs no padding, and so no guard in the inner loops.
int64_t inWholeRuns(int64_t Columns) {
  return int64_t(llvm::alignTo(Columns, countRuns(Columns)));
}

/// The \p Count largest keys of each row, descending.
Tensor sortKeys(Lowering &L, const Tensor &Keys, int64_t Count) {
  int64_t Rows = Keys.dim(0), Columns = Keys.dim(1),
          RunCount = countRuns(Columns);
  auto Length = int64_t(llvm::divideCeil(Columns, RunCount));
  Tensor Runs = L.map({Rows, RunCount, Length}, [&](const Index &At) {
    return keyOrPadding(Keys, At[0], At[1] * Length + At[2]);
  });
  Runs = sortRuns(L, Runs, Count);
  while (Runs.dim(1) > 1)
    Runs = mergeRuns(L, Runs, Count);
  return L.reshape(Runs, {Rows, Count});
}

/// Fewer keys that still include the \p Count largest of each row. Dealt into
/// groups, those can only be in the \p Count groups with the largest maxima.
/// With groups of sqrt(n / Count), both that choice and what it leaves are
/// problems of sqrt(n * Count) keys.
Tensor siftKeys(Lowering &L, const Tensor &Keys, int64_t Count) {
  int64_t Rows = Keys.dim(0), Columns = Keys.dim(1);
  auto Size = int64_t(std::sqrt(double(Columns) / double(Count)));
  int64_t Groups = inWholeRuns(int64_t(llvm::divideCeil(Columns, Size)));
  Tensor Maxima =
      L.reduce(Combiner::Max, {Rows, Groups}, Size,
               [&](const Index &At, const Index &I) {
                 return keyOrPadding(Keys, At[0], I[0] * Groups + At[1]);
               });
  Tensor Best = sortKeys(L, Maxima, Count);
  return L.map({Rows, inWholeRuns(Size * Count)}, [&](const Index &At) {
    Expr Group =
        RankKey(Columns).position(Best({At[0], At[1] % Count})) % Groups;
    return keyOrPadding(Keys, At[0], At[1] / Count * Groups + Group);
  });
}

Tensor largestKeys(Lowering &L, const Tensor &Keys, int64_t Count) {
  int64_t Columns = Keys.dim(1);
  if (Count <= 1)
    return L.reduce(Combiner::Max, {Keys.dim(0), Count}, Columns,
                    [&](const Index &At, const Index &I) {
                      return Keys({At[0], I[0]});
                    });
  bool Sift = Columns > 2 * MaxCountedRow && Columns >= SiftRatio * Count;
  return sortKeys(L, Sift ? siftKeys(L, Keys, Count) : Keys, Count);
}

/// For each row, an orderedInteger() that at least \p Count elements reach: the
/// least of the maxima of so many groups. Of random elements, about Count *
/// ln(Count) do.
Tensor thresholds(Lowering &L, const Tensor &Values, int64_t Count) {
  // Whole vectors of groups.
  auto Groups = int64_t(llvm::alignTo(Count, 16));
  int64_t Rows = Values.dim(0);
  Tensor Maxima =
      L.reduce(Combiner::Max, {Rows, Groups}, Values.dim(1) / Groups,
               [&](const Index &At, const Index &I) {
                 Index Element{At[0], I[0] * Groups + At[1]};
                 return select(Values.extents().contains(Element),
                               orderedInteger(Values(Element)), INT32_MIN);
               });
  return L.reduce(Combiner::Min, Rows, Groups,
                  [&](const Index &At, const Index &Group) {
                    return Maxima({At[0], Group[0]});
                  });
}

Tensor topPositionsByRadix(Lowering &L, const Tensor &Values, int64_t Count) {
  // The maxima of smaller groups rule out too little.
  constexpr int64_t MinGroupSize = 4;
  Tensor Least;
  if (Values.dim(1) >= MinGroupSize * Count)
    Least = thresholds(L, Values, Count);
  SortedRows Sorted = sortByRadix(L, Values, [&](const Index &At) {
    return Least ? Least(At[0]) <= orderedInteger(Values(At)) : boolean(true);
  });
  return L.map({Values.dim(0), Count},
               [&](const Index &At) { return Sorted.position(At[0], At[1]); });
}

/// The steps of a scan along a row, its column at each, and where it stops.
struct RowWalk {
  Index Steps;
  Expr Column, Mask;
};

/// Visits at least the elements of \p Row for which \p Keeps holds. In a long
/// row, vectors first find the blocks that have none.
RowWalk walkCandidates(Lowering &L, const Tensor &Values,
                       Lowering::IndexFn Keeps, Expr Row) {
  constexpr int64_t BlockSize = 64, MinBlocks = 128;
  int64_t Columns = Values.dim(1), WholeBlocks = Columns / BlockSize;
  if (Expr I = makeAxis("r", Columns);
      WholeBlocks < MinBlocks || Keeps({Row, I}) == boolean(true))
    return {{I}, I, Values.extents().contains({Row, I})};
  Tensor HasAny = L.reduce(
      Combiner::Max, {Values.dim(0), WholeBlocks}, BlockSize,
      [&](const Index &At, const Index &I) {
        return cast(Scalar::I32, Keeps({At[0], At[1] * BlockSize + I[0]}));
      });
  Expr Block = makeAxis("r", WholeBlocks + 1), I = makeAxis("r", BlockSize);
  Expr Column = Block * BlockSize + I;
  Expr Length = select(0 < HasAny.padded({Row, Block}, 1), BlockSize, 0);
  return {{Block, I},
          min(Column, Columns - 1),
          (Row < Values.extent(0)) & (Column < Values.extent(1)) &
              (I < Length)};
}

/// An I64 leaves no room for its position in a key, so it is ranked by its low
/// half and then, which keeps the order of ties, by its high half.
Tensor topPositionsByHalves(Lowering &L, const Tensor &Values, int64_t Count) {
  Tensor Low = L.map(Values.shape(), [&](const Index &At) {
    return cast(Scalar::I32, Values(At)) ^ INT32_MIN;
  });
  Tensor ByLow = topPositions(L, Low, Values.dim(1));
  Tensor High = L.map(Values.shape(), [&](const Index &At) {
    return cast(Scalar::I32, Values({At[0], ByLow(At)}) >> 32);
  });
  Tensor ByHigh = topPositions(L, High, Count);
  return L.map(ByHigh.shape(), [&](const Index &At) {
    return ByLow({At[0], ByHigh(At)});
  });
}

/// The largest elements along the last dimension, and their positions.
Error lowerTopK(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_TRY(requireType(In,
                      {Scalar::F32, Scalar::F16, Scalar::I8, Scalar::U8,
                       Scalar::I16, Scalar::I32, Scalar::I64},
                      "the input"));
  NNC_REQUIRE(In.rank() >= 1, "the input must not be a scalar");
  NNC_LET(K, intOperand(L, L.operand(1), 1, "k"));
  NNC_LET(Dims,
          resultShape(
              L, replaced(extentsFrom(In.extents()), In.rank() - 1,
                          K[0].is(Op::Const) ? K[0] : min(K[0], In.dim(-1)))));
  int64_t Columns = In.dim(-1), Count = Dims.bounds().back();
  NNC_TRY(ensure(L, K[0] <= In.extent(-1),
                 format("k is {}, but a row has {} elements",
                        describeExtent(K[0]), describeExtent(In.extent(-1)))));
  Scalar IndexType = L.resultType(1).Element;
  NNC_REQUIRE(isInteger(IndexType) && Columns - 1 <= rangeOf(IndexType).Max,
              "{} cannot hold the positions in a row of {}", nameOf(IndexType),
              Columns);

  Expr Rows = Dims.upTo(-1).count();
  Tensor All = topPositions(L, L.reshape(In, {Rows, In.extent(-1)}), Count);
  Tensor Positions = L.reshape(L.crop(All, {Rows, Dims.back()}), Dims);
  Tensor Values = L.map(Dims, [&](const Index &At) {
    return In(replaced(At, In.rank() - 1, Positions(At)));
  });
  return L.yield({Values, L.map(Dims, [&](const Index &At) {
                    return cast(IndexType, Positions(At));
                  })});
}

} // namespace

RankKey::RankKey(int64_t RowLength)
    : RowLength(RowLength),
      Slots(int64_t(llvm::PowerOf2Ceil(std::max<int64_t>(RowLength, 1)))) {}

Expr RankKey::of(Expr Value, Expr Position) const {
  Value = isFloat(Value.type()) ? orderedInteger(Value) : widen(Value);
  // Half of an I32's range leaves room for the padding below.
  int64_t Limit = (int64_t(1) << 30) / Slots;
  if (!Range{-Limit, Limit - 1}.contains(Value.range()))
    Value = cast(Scalar::I64, Value);
  return Value * Slots + ((Slots - 1) - Position);
}

Expr RankKey::position(Expr Key) const {
  return clampIndex((Slots - 1) - (cast(Scalar::I32, Key) & (Slots - 1)),
                    RowLength);
}

Expr RankKey::floatValue(Expr Key) const {
  Expr Ordered = cast(Scalar::I32, Key >> int(llvm::Log2_64(Slots)));
  return bitcast(Scalar::F32,
                 select(Ordered < 0, -Ordered | INT32_MIN, Ordered));
}

Tensor topPositions(Lowering &L, const Tensor &Values, int64_t Count) {
  bool IsSequential = L.flagAttr(SequentialAttr);
  // Of equal elements the earlier wins, so the least value pads a row.
  Scalar Type = Values.type();
  if (Type == Scalar::I64)
    return topPositionsByHalves(L, L.padToBounds(Values, rangeOf(Type).Min),
                                Count);
  if (IsSequential && Count > 1 && Values.dim(0) > 0 &&
      Values.dim(1) > MaxCountedRow && Values.dim(1) * Count > MaxSiftedWork)
    return topPositionsByRadix(L, Values, Count);
  Expr Least =
      constantWord(Type, isFloat(Type) ? wrapTo(Type, -1) : rangeOf(Type).Min);
  RankKey Key(Values.dim(1));
  Tensor Keys = L.map(Values.shape(), [&](const Index &At) {
    Expr Own = Key.of(Values(At), At[1]);
    return select(Values.extents().contains(At), Own,
                  cast(Own.type(), Key.of(Least, At[1])));
  });
  Tensor Largest = largestKeys(L, Keys, Count);
  return L.map(Largest.shape(),
               [&](const Index &At) { return Key.position(Largest(At)); });
}

bool preferSequential(Graph &G) {
  static constexpr llvm::StringLiteral Sorting[] = {
      "detection_post_process", "non_max_suppression", "suppress_by_class",
      "top_k", "unique"};
  bool Found = false;
  for (Function &F : G.Functions)
    for (Node &N : F.Nodes)
      if (llvm::is_contained(Sorting, N.Operator)) {
        N.Attrs[SequentialAttr.str()] = int64_t{1};
        Found = true;
      }
  return Found;
}

void scanRows(Lowering &L, Expr Row, const Index &Steps, Expr Mask,
              ArrayRef<Store> Stores) {
  Stage S;
  S.Form = Stage::Scan;
  S.Axes = {Row};
  S.InnerAxes = Steps;
  S.Mask = Mask;
  for (Store Out : Stores) {
    Out.When = Mask & Out.When;
    S.Stores.push_back(std::move(Out));
  }
  L.append(Block{Step::compute(std::move(S))});
}

Expr SortedRows::position(Expr Row, Expr Rank) const {
  return clampIndex(cast(Scalar::I32, Items({Row, Rank})), Items.dim(1));
}

// An item has the element's distance from the greatest possible value in its
// high half, and its position in the low half. Each pass is a stable counting
// sort by one digit of that distance, from the lowest.
SortedRows sortByRadix(Lowering &L, const Tensor &Values,
                       Lowering::IndexFn Keeps) {
  int64_t Rows = Values.dim(0), Columns = Values.dim(1);
  int64_t Passes = isFloat(Values.type()) ? 4 : byteSize(Values.type());
  auto Zero = [](const Index &) { return Expr(0); };
  auto DigitOf = [](Expr Distance, int64_t Pass) {
    return Distance >> int(Pass * DigitBits) & (DigitValues - 1);
  };
  Tensor Items = L.allocate(Scalar::I64, {Rows, Columns});
  Tensor Counts = L.variable(L.map(Rows, Zero));
  // First how many items have the digit before, and then where its own go.
  Tensor Places = L.variable(L.map({Rows, DigitValues + 1, Passes}, Zero));
  Expr Row = makeAxis("i", Rows);
  auto [Steps, I, IsVisited] = walkCandidates(L, Values, Keeps, Row);

  Expr Value = orderedInteger(Values({Row, I})), Kept = Keeps({Row, I});
  Expr Distance =
      Passes == 4 ? Value ^ INT32_MAX : rangeOf(Values.type()).Max - Value;
  SmallVector<Store> Gather{{Items.Memory,
                             {Row, clampIndex(Counts(Row), Columns)},
                             cast(Scalar::I64, Distance) << 32 | I,
                             Kept},
                            {Counts.Memory, {Row}, Counts(Row) + 1, Kept}};
  for (int64_t Pass = 0; Pass < Passes; ++Pass) {
    Index At{Row, DigitOf(Distance, Pass) + 1, Pass};
    Gather.push_back({Places.Memory, At, Places(At) + 1, Kept});
  }
  scanRows(L, Row, Steps, IsVisited, Gather);

  L.scatter(Places, Rows, {DigitValues, Passes},
            [&](const Index &At, const Index &Step) {
              Index Next{At[0], Step[0] + 1, Step[1]};
              return Lowering::Update{
                  Next, Places(Next) + Places({At[0], Step[0], Step[1]})};
            });

  for (int64_t Pass = 0; Pass < Passes; ++Pass) {
    Row = makeAxis("i", Rows), I = makeAxis("r", Columns);
    Expr Item = Items({Row, I});
    Index At{Row, DigitOf(cast(Scalar::I32, Item >> 32), Pass), Pass};
    Items = L.allocate(Scalar::I64, {Rows, Columns});
    scanRows(L, Row, {I}, I < Counts(Row),
             {{Items.Memory, {Row, clampIndex(Places(At), Columns)}, Item},
              {Places.Memory, At, Places(At) + 1}});
  }
  return {Items, Counts};
}

ArrayRef<Operator> rankingOperators() {
  static constexpr Operator Table[] = {
      {"top_k", 2, 2, 2, lowerTopK},
  };
  return Table;
}

} // namespace nnc
