//===- PanelLayouts.cpp - Tensors laid out as the tiles that they fill ----===//
//
// A copy engine moves a run of bytes for a single instruction, where work-items
// take one for every 16 bytes. A slot of a tile is such a run if the tensor is
// stored as the slot is: in swizzled panels, and for a factor with its rows in
// the order of the matrix unit's columns. Without that engine, panels still
// make whole cache lines of a short step's copies.
//
// The schedules are chosen first, for row-major tensors, as a vector is still a
// vector in these layouts.
//
//===----------------------------------------------------------------------===//

#include "../Search/CostModel.h"
#include "GlobalUses.h"
#include "Planner.h"

#include "llvm/ADT/MapVector.h"

namespace nnc {
namespace {

/// The swizzle repeats after this many lines.
constexpr int64_t SwizzledLines =
    LocalTile::SwizzleAlignment / LocalTile::MaxLineBytes;
/// Where each of four lanes stores a vector of eight columns, ColumnOrder swaps
/// two digits of a column's number within each run of 32.
constexpr int64_t PermutedVector = 8, PermutedRun = 32;
constexpr int64_t DigitsOfRun[] = {4, 4, 2};

Expr swapDigits(Expr Row) {
  Index Digits = delinearize(Row % PermutedRun, DigitsOfRun);
  std::swap(Digits[0], Digits[1]);
  return Row / PermutedRun * PermutedRun + linearize(Digits, DigitsOfRun);
}

/// A matrix cut into panels of one line for each row, one after the other.
struct PanelLayout {
  int64_t Rows;
  /// In elements.
  int64_t RowSize, LineSize, ChunkSize;
  /// For bulk copies, which reorder nothing.
  bool IsSwizzled, PermutesRows;

  int64_t linesInRun() const { return PermutesRows ? PermutedRun : 1; }
  bool operator==(const PanelLayout &Other) const {
    return RowSize == Other.RowSize && LineSize == Other.LineSize &&
           IsSwizzled == Other.IsSwizzled && PermutesRows == Other.PermutesRows;
  }

  // Each of these two is its own inverse.
  Expr permute(Expr Row) const { return PermutesRows ? swapDigits(Row) : Row; }
  Expr swizzle(Expr Line, Expr InLine) const {
    return IsSwizzled ? swizzleLine(Line, InLine, LineSize, ChunkSize) : InLine;
  }

  /// Where the element lies that had the row-major \p Offset.
  Expr place(Expr Offset) const {
    Expr Line = permute(Offset / RowSize), Column = Offset % RowSize;
    return (Column / LineSize * Rows + Line) * LineSize +
           swizzle(Line, Column % LineSize);
  }

  /// The constant \p B in this layout.
  const Buffer *repack(const Buffer *B) const {
    // With an axis for each digit, the formula needs no division.
    Index Digits = makeAxes("row", Rows / linesInRun());
    if (PermutesRows)
      Digits.append(makeAxes("row", DigitsOfRun));
    Expr Panel = makeAxis("panel", RowSize / LineSize);
    Index InLine = makeAxes("k", {LineSize / ChunkSize, ChunkSize});
    Expr Line = linearize(Digits, extentsOf(Digits));
    Expr Offset = permute(Line) * RowSize + Panel * LineSize +
                  swizzle(Line, linearize(InLine, extentsOf(InLine)));
    Buffer Packed = *B;
    Packed.Formula = substitute(B->Formula, B->FormulaAxes,
                                delinearize(Offset, extentsOf(B->FormulaAxes)));
    Packed.FormulaAxes = {Panel};
    llvm::append_range(Packed.FormulaAxes, llvm::concat<Expr>(Digits, InLine));
    return Buffer::create(Packed);
  }
};

/// Whether \p K is pipelined on the matrix unit, and has no window. That works
/// its addresses out anew in each step, and leaves no registers to spare.
bool copiesPlainTiles(const Kernel &K) {
  return !K.Tiles.empty() && K.Tiles[0].IsSwizzled &&
         llvm::count_if(K.Source[0].Work.InnerAxes,
                        [](Expr Axis) { return Axis.extent() > 1; }) == 1;
}

/// Whether signals would cost \p K no work-group on a compute unit.
bool hasRoomForSignals(const Kernel &K, const Target &T) {
  constexpr int64_t AllocatedBytes = 128;
  return residentGroups(/*Registers=*/1, K.Local.Bytes + AllocatedBytes,
                        K.GroupSize, T.Model) >= K.Time.Resident;
}

/// A tile that wants the tensor from which it is filled in a certain layout.
struct Request {
  Kernel *Reader;
  LocalTile *Tile;
  const Buffer *Tensor;
  PanelLayout Layout;
};

/// The read that fills one of a product's tiles, if it is a plain one. A guard
/// around it then only keeps a last block within the product.
Expr plainReadOf(const Kernel &K, bool IsFactor) {
  const Stage &Block = K.Body[0].Work, &Whole = K.Source[0].Work;
  Expr Side = IsFactor ? Block.Factor : Block.Operand;
  if (Side.is(Op::Guard) && !uses(Side.operand(0), Block.InnerAxes[0])) {
    Expr Inner = Side.operand(1);
    // Packed weights hold any guard of their own.
    bool IsPacked = Inner.is(Op::Read) && !Whole.reads(Inner.buffer());
    if (IsPacked || (IsFactor ? Whole.Factor : Whole.Operand).is(Op::Load))
      Side = Inner;
  }
  return Side.is(Op::Read) && Side.type() == Side.buffer()->Element ? Side
                                                                    : Expr();
}

/// Asks for the layout in which each panel of a tile is one run of memory.
std::optional<Request> requestOf(Kernel &K, bool IsFactor, bool IsBulk) {
  const Stage &S = K.Body[0].Work;
  LocalTile &Tile = K.Tiles[IsFactor];
  Expr Read = plainReadOf(K, IsFactor);
  Expr Line = S.Axes.end()[IsFactor ? -1 : -2], Depth = S.InnerAxes[0];
  // Work-items copy whole cache lines as fast from any layout.
  if (!Read || Read.type() != Tile.Memory->Element ||
      !Tile.LinesRunAlongDepth || Depth.extent() % Tile.Depth != 0 ||
      (!IsBulk && Tile.lineBytes() == LocalTile::MaxLineBytes) ||
      (IsBulk && IsFactor && K.Schedules[0].VectorWidth != PermutedVector))
    return std::nullopt;
  Expr Offset = Read.operand(0);
  int64_t RowSize = strideAlong(Offset, Line).value_or(0);
  if (RowSize <= 0 || strideAlong(Offset, Depth) != 1)
    return std::nullopt;
  const Buffer *Tensor = Read.buffer();
  PanelLayout Layout{Tensor->size() / RowSize,
                     RowSize,
                     Tile.lineBytes() / Tile.elementBytes(),
                     LocalTile::ChunkBytes / Tile.elementBytes(),
                     IsBulk,
                     IsBulk && IsFactor};
  Expr First = substitute(substitute(Offset, Line, Expr(0)), Depth, Expr(0));
  int64_t Run = Layout.linesInRun();
  if (RowSize % Layout.LineSize != 0 || Tensor->size() % (RowSize * Run) != 0 ||
      knownDivisor(First / RowSize) % std::max(Run, SwizzledLines) != 0 ||
      knownDivisor(First % RowSize) % Layout.LineSize != 0 ||
      (First % RowSize).range().Max + Depth.extent() > RowSize)
    return std::nullopt;
  return Request{&K, &Tile, Tensor, Layout};
}

/// Whether runs along one of \p Axes are still vectors in \p Layout.
bool staysVector(Expr Offset, ArrayRef<Expr> Axes, const PanelLayout &Layout) {
  int64_t Lanes = Layout.ChunkSize;
  return llvm::any_of(Axes, [&](Expr Axis) {
    Expr Lane = makeAxis("lane", Lanes);
    Expr Vector = makeAxis("vector", ceilDiv(Axis.extent(), Lanes));
    Expr Placed = Layout.place(substitute(Offset, Axis, Vector * Lanes + Lane));
    return Axis.extent() % Lanes == 0 && strideAlong(Placed, Lane) == 1;
  });
}

/// Whether \p K still reads and writes \p B in vectors, with addresses that are
/// cheap enough, once that has \p Layout.
bool tolerates(const Kernel &K, const Buffer *B, const PanelLayout &Layout) {
  bool Tolerates = true;
  forEachStage(K.Body, [&](const Stage &S) {
    Index Columns{S.Axes.back()}, InTerms;
    if (K.HoldsRows || copiesPlainTiles(K)) {
      InTerms = S.InnerAxes;
      InTerms.push_back(S.Axes.back());
      if (S.Form == Stage::Attend)
        InTerms.push_back(S.Score.Axis);
    }
    SmallVector<Expr> InStores = collect(S.storeExpressions(), Op::Read);
    for (Expr Read : collect(S.expressions(), Op::Read))
      if (Read.buffer() == B)
        Tolerates &= staysVector(
            Read.operand(0),
            llvm::is_contained(InStores, Read) ? Columns : InTerms, Layout);
    for (const Store &Out : S.Stores)
      if (Out.Target == B)
        Tolerates &= staysVector(Out.At[0], Columns, Layout);
  });
  return Tolerates;
}

void relayOut(Kernel &K, const Buffer *Old, const Buffer *New,
              const PanelLayout &Layout) {
  forEachStage(K.Body, [&](Stage &S) {
    S.transform([&](Expr Root) {
      return rewrite(Root, [&](Expr E) {
        return E.is(Op::Read) && E.buffer() == Old
                   ? read(New, Layout.place(E.operand(0)))
                   : E;
      });
    });
    for (Store &Out : S.Stores)
      if (Out.Target == Old)
        Out.At = {Layout.place(Out.At[0])};
  });
}

/// A kernel's tiles share their signals, which follow its other local memory.
void copyInBulk(const Request &R) {
  Kernel &K = *R.Reader;
  R.Tile->LinesInRun = R.Layout.linesInRun();
  for (const LocalTile &Other : K.Tiles)
    if (Other.Signals) {
      R.Tile->Signals = Other.Signals;
      return;
    }
  R.Tile->Signals = Buffer::create(
      {"signals", Storage::Local, Scalar::I64, {K.Schedules[0].Stages}});
  K.Local.Places[R.Tile->Signals].Offset = K.Local.Bytes;
  K.Local.Bytes += R.Tile->Signals->bytes();
}

class PanelPlanner {
public:
  PanelPlanner(bool OwnsWeights, const Target &T)
      : OwnsWeights(OwnsWeights), T(T) {}

  void survey(std::vector<Dispatch> &Steps) {
    for (Dispatch &S : Steps) {
      if (S.isKernel())
        add(S.Work, S.IsPhase);
      survey(S.Body);
      survey(S.Else);
    }
  }

  /// A tensor's first request decides.
  void grant() {
    for (const auto &Entry : Requests) {
      const Buffer *B = Entry.first;
      const PanelLayout &Layout = Entry.second[0].Layout;
      if (!llvm::all_of(Users[B],
                        [&](Kernel *K) { return tolerates(*K, B, Layout); }))
        continue;
      const Buffer *New = B->Formula ? Layout.repack(B) : B;
      for (Kernel *K : Users[B])
        relayOut(*K, B, New, Layout);
      for (const Request &R : Entry.second)
        if (Layout.IsSwizzled && R.Layout == Layout)
          copyInBulk(R);
    }
  }

private:
  void add(Kernel &K, bool IsPhase) {
    GlobalUses Uses(K.Body);
    for (const Buffer *B : llvm::make_first_range(Uses.Of))
      Users[B].push_back(&K);
    // A phase would have to fence what the phases before it wrote.
    if (IsPhase || !copiesPlainTiles(K) || K.Body[0].Work.Form == Stage::Attend)
      return;
    bool IsBulk = K.isAsync() && hasRoomForSignals(K, T);
    for (size_t Side = 0; Side < K.Tiles.size(); ++Side)
      if (std::optional<Request> R = requestOf(K, Side == 1, IsBulk);
          R && isFree(R->Tensor))
        Requests[R->Tensor].push_back(*R);
  }

  bool isFree(const Buffer *B) const {
    return B->Kind == Storage::Temporary ||
           (B->Formula && (OwnsWeights || !B->HasFinalLayout));
  }

  bool OwnsWeights;
  const Target &T;
  llvm::MapVector<const Buffer *, std::vector<Request>> Requests;
  llvm::DenseMap<const Buffer *, SmallVector<Kernel *>> Users;
};

} // namespace

void layOutPanels(std::vector<Dispatch> &Steps, bool OwnsWeights,
                  const Target &T) {
  if (!T.HasAsyncCopy)
    return;
  PanelPlanner Planner(OwnsWeights, T);
  Planner.survey(Steps);
  Planner.grant();
}

} // namespace nnc
