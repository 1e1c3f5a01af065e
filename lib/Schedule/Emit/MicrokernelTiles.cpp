//===- MicrokernelTiles.cpp - Products on a processor's matrix unit -------===//
//
// The instruction set's microkernel multiplies rows of bytes by packed weights,
// and leaves a tile of sums in an array, from which the epilogue takes them.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

#include "compiler/Target/InstructionSet.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// The distance between the rows of \p S's operand, if a microkernel can read
/// them where they are.
std::optional<int64_t> rowStrideOf(const Stage &S, const Schedule &Sched) {
  Expr A = S.Operand, Depth = S.InnerAxes.back();
  if (!A.is(Op::Read) || A.operand(1) != boolean(true) ||
      A.buffer()->Element != A.type() || S.InnerAxes.size() > 1 ||
      Depth.extent() % Sched.TileK != 0 ||
      strideAlong(A.operand(0), Depth) != 1)
    return std::nullopt;
  return strideAlong(A.operand(0), S.Axes.end()[-2]);
}

class MicrokernelEmitter {
public:
  MicrokernelEmitter(KernelBuilder &B, const Stage &Work, const Schedule &Sched,
                     const Microkernel &Unit)
      : B(B), S(withSignedFactor(Work)), Sched(Sched),
        Tile(tileOf(Work, Sched)), Counts(tileCounts(Work, Sched)),
        Step(makeAxis("k", S.InnerAxes[0].extent() / Sched.TileK)),
        Vector(makeAxis("j", Sched.TileN / Sched.VectorWidth)),
        Run(makeAxis("u", Sched.TileK / Unit.DepthInLane)),
        Lane(makeAxis("lane", Sched.VectorWidth)),
        InLane(makeAxis("d", Unit.DepthInLane)) {}

  void run() {
    B.callFunction(
        format("begin_microkernels<{}, {}>", Sched.TileM, Sched.TileK), {});
    B.loops(
        "t", ArrayRef<int64_t>(Counts).drop_back(),
        [&](const Index &Number) { emitRows(Number); }, 1);
    B.callFunction("end_microkernels", {});
  }

private:
  Expr depth() const {
    return Step * Sched.TileK + Run * InLane.extent() + InLane;
  }

  void emitRows(const Index &Number) {
    Index First;
    for (size_t I = 0; I < Number.size(); ++I)
      First.push_back(tileStart(Number[I], Tile[I], S.Axes[I].extent()));
    // The factor's offset is multiplied by each row's sum of operands.
    const Buffer *Totals = nullptr;
    if (S.FactorOffset)
      Totals = multiply(
          "totals", First, Sched.VectorWidth,
          layOut(cast(Scalar::I8, substitute(S.Mask, S.InnerAxes[0], depth())),
                 {Step, Run, Lane, InLane}));
    B.loops(
        "t", Counts.back(),
        [&](const Index &Across) {
          Index Corner = First;
          Corner.push_back(
              tileStart(Across[0], Sched.TileN, S.Axes.back().extent()));
          emitTile(Corner, Totals);
        },
        1);
  }

  void emitTile(const Index &Corner, const Buffer *Totals) {
    int64_t Width = Sched.VectorWidth;
    Expr Row = makeAxis("j", Sched.TileM);
    Index At = Corner;
    At.end()[-2] = At.end()[-2] + Row;
    At.back() = At.back() + Vector * Width + Lane;
    Expr Factor = predicate(
        substitute(substitute(S.Factor, S.Axes, At), S.InnerAxes[0], depth()));
    Expr Needed = substitute(S.needed(), S.Axes, At);
    B.when(predicate(mayHold(Needed, {Row, Vector, Lane})), [&] {
      const Buffer *Sums =
          multiply("sums", Corner, Sched.TileN,
                   layOut(Factor, {Step, Vector, Run, Lane, InLane}));
      auto StoreRow = [&](const Index &Down) {
        SmallVector<StorePoint> Points;
        for (int64_t Column = 0; Column < Vector.extent(); ++Column) {
          StorePoint &Point = Points.emplace_back();
          for (Expr Along : At)
            Point.At.push_back(
                substitute(Along, {Row, Vector}, {Down[0], Column}));
          Point.Result =
              read(Sums, Down[0] * Sched.TileN + Column * Width, Width);
          if (Totals)
            Point.Result = Point.Result - read(Totals, Down[0] * Width, Width) *
                                              S.FactorOffset;
        }
        emitStores(B, S, Points, Lane);
      };
      B.loops("j", Sched.TileM, StoreRow, 1);
    });
  }

  /// The address of a constant that holds \p Value for all points of \p Order.
  static Expr layOut(Expr Value, const Index &Order) {
    Index Axes;
    llvm::copy_if(collect(Value, Op::Var), std::back_inserter(Axes),
                  [&](Expr Var) { return !llvm::is_contained(Order, Var); });
    // Outer loops have older variables.
    llvm::sort(Axes,
               [](Expr A, Expr B) { return A.node()->Id < B.node()->Id; });
    Expr Start =
        linearize(Axes, extentsOf(Axes)) * elementCount(extentsOf(Order));
    Axes.append(Order);
    Buffer Packed{"packed", Storage::Constant, Scalar::I8,
                  Shape{elementCount(extentsOf(Axes))}};
    Packed.FormulaAxes = Axes;
    Packed.Formula = Value;
    return addressOf(Buffer::create(Packed), Start);
  }

  /// An array with the products of the rows from \p First on and \p Weights.
  const Buffer *multiply(StringRef Name, const Index &First, int64_t Columns,
                         Expr Weights) {
    size_t Rank = S.Axes.size() - 1;
    Expr Offset =
        substitute(substitute(S.Operand.operand(0), S.InnerAxes[0], Expr(0)),
                   ArrayRef<Expr>(S.Axes).take_front(Rank),
                   ArrayRef<Expr>(First).take_front(Rank));
    const Buffer *Sums = B.array(Name, Scalar::I32, Sched.TileM * Columns,
                                 S.FactorOffset ? Range() : S.Result.range());
    B.callFunction(
        format("microkernel<{}, {}, {}>", Sched.TileM, Columns, Sched.TileK),
        {addressOf(Sums, 0), addressOf(S.Operand.buffer(), Offset),
         *rowStrideOf(S, Sched), Weights, Step.extent()});
    return Sums;
  }

  KernelBuilder &B;
  Stage S;
  const Schedule &Sched;
  Shape Tile, Counts;
  /// The axes of a tile's weights, in the order in which they are packed.
  Expr Step, Vector, Run, Lane, InLane;
};

} // namespace

std::optional<std::pair<Stage, Schedule>>
gatherRows(Stage &S, const Schedule &Sched, const Target &T) {
  // The operand is already zero where a mask leaves terms out.
  S.Mask = boolean(true);
  if (rowStrideOf(S, Sched))
    return std::nullopt;
  Shape Window = extentsOf(S.InnerAxes);
  int64_t Terms = elementCount(Window),
          Length = ceilDiv(Terms, Sched.TileK) * Sched.TileK;
  Stage Copy;
  Copy.Origins = S.Origins;
  Copy.Axes.assign(S.Axes.begin(), S.Axes.end() - 1);
  Shape Rows = extentsOf(Copy.Axes);
  Expr Start = linearize(Copy.Axes, Rows) * Length;
  const Buffer *Panel =
      Buffer::create({"rows", Storage::Local, S.Operand.type(),
                      Shape{elementCount(Rows) * Length}});
  Copy.Axes.append(S.InnerAxes);
  Copy.Stores.push_back(
      {Panel, {Start + linearize(S.InnerAxes, Window)}, S.Operand});

  // The end of a row is never written, and has weights of zero.
  Expr Depth = makeAxis("r", Length);
  Index Tap = delinearize(min(Depth, Terms - 1), Window);
  S = withSignedFactor(S);
  S.Mask = Depth < Terms;
  S.Factor = select(S.Mask, substitute(S.Factor, S.InnerAxes, Tap),
                    constantOf(Scalar::I8, 0));
  S.Operand = read(Panel, Start + Depth);
  S.InnerAxes = {Depth};

  constexpr int64_t MaxVectors = 4;
  Schedule Copying;
  Copying.VectorWidth = int64_t(llvm::PowerOf2Floor(
      uint64_t(std::min<int64_t>(Window.back(), T.VectorBytes))));
  Copying.TileN = Copying.VectorWidth *
                  std::min(Window.back() / Copying.VectorWidth, MaxVectors);
  return std::pair(Copy, Copying);
}

void emitMicrokernelTiles(KernelBuilder &B, const Stage &S,
                          const Schedule &Sched, const Target &T) {
  MicrokernelEmitter(B, S, Sched, *T.Instructions->Matrix).run();
}

} // namespace nnc
