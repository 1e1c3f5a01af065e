//===- VectorKernels.cpp - The kernels of a decoder's step ----------------===//

#include "VectorKernels.h"

#include "Candidates.h"

#include "compiler/IR/ExprScope.h"
#include "compiler/Passes/ReplaceBuffers.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// Local memory that planning may lose, and that a persistent kernel needs.
constexpr int64_t ReservedLocalBytes = 256;

int vectorGroupSize(const Target &T) {
  return T.PersistentGroupSize ? T.PersistentGroupSize
                               : std::min(256, T.MaxGroupSize);
}

/// The registers that one run of \p Flat's weights takes, with its scale.
int64_t registersOfRun(const Stage &Flat, int64_t Run) {
  int64_t Registers = 0, Depth = Flat.InnerAxes[0].extent();
  for (Expr Read : collect(Flat.Factor, Op::Read)) {
    const Buffer *B = Read.buffer();
    Registers += ceilDiv(B->Dims[1] * byteSize(B->Element) * Run, Depth * 4);
  }
  return Registers;
}

/// Shares a tile of a product out with the fewest instructions.
Schedule scheduleVectorProduct(const Stage &Flat, int64_t Run, int GroupSize,
                               const Target &T) {
  // Instructions: for a weight, for an operand, and for a partial sum that
  // leaves its work-item.
  constexpr int64_t OfWeight = 4, OfOperand = 3, OfPartialSum = 6;
  constexpr int64_t MinItemsInRow = 8, MaxParts = 32, MaxRows = 8;
  int64_t Rows = Flat.Axes.back().extent(),
          Runs = Flat.InnerAxes[0].extent() / Run;
  // Reads in flight hide the latency of memory, as far as registers allow.
  int Registers = hasFewRegisters(T) ? T.Model.Registers / 4 : 64;
  int64_t InFlight =
      std::max<int64_t>(1, Registers / registersOfRun(Flat, Run));
  Schedule Best;
  int64_t Least = INT64_MAX;
  for (int64_t Items = MinItemsInRow; Items <= GroupSize; Items *= 2)
    for (int64_t Own = 1; Own <= std::min({MaxRows, Rows, InFlight});
         Own *= 2) {
      int64_t Merged =
          T.HasShuffle ? std::min<int64_t>(Items, T.Model.WaveSize) : 1;
      int64_t Parts = Items / Merged, Steps = ceilDiv(Runs, Items);
      if (Best.ItemsInRow &&
          (Parts > MaxParts || Parts * Rows * 4 > T.LocalBytes / 3))
        continue;
      int64_t Cost = ceilDiv(Rows, GroupSize / Items * Own) *
                         (Steps * Run * (Own * OfWeight + OfOperand) +
                          (Own + llvm::Log2_64(Merged)) * OfPartialSum) +
                     (Parts > 1 ? 4 * OfPartialSum + Parts : 0);
      if (Cost >= Least)
        continue;
      Least = Cost;
      Best.ItemsInRow = Items;
      Best.TileN = Own;
      Best.TileK = Run;
      Best.UnrollK = ceilDiv(Steps, ceilDiv(Steps, InFlight / Own));
      Best.Split = {0, Items, /*Interleaved=*/true, Merged};
    }
  return Best;
}

/// Adds the product \p S, and the sum of its parts if shuffles leave several.
void appendVectorProduct(Kernel &K, const Stage &S, int64_t Run,
                         const Target &T) {
  Stage Flat = flatten(S);
  Schedule Sched = scheduleVectorProduct(Flat, Run, K.GroupSize, T);
  K.Schedules.push_back(Sched);
  Stage &Product = K.Body.emplace_back(Step::compute(Flat)).Work;
  int64_t Parts = Sched.ItemsInRow / Sched.Split.Merged;
  if (Parts == 1)
    return;
  // An odd stride spreads the parts of a row over the banks.
  Expr Row = Flat.Axes.back(), Part = makeAxis("part", Parts);
  int64_t Stride = Row.extent() | 1;
  const Buffer *Partial = Buffer::create(
      {"partial", Storage::Local, Scalar::F32, {Parts * Stride}});
  Product.Axes[0] = Part;
  Product.Stores = {{Partial, {Part * Stride + Row}, Flat.Result}};
  Flat.Form = Stage::Reduce;
  Flat.InnerAxes = {Part};
  Flat.Operand = read(Partial, Part * Stride + Row);
  Flat.Factor = {};
  Schedule Sum;
  Sum.TileK = Parts;
  K.append(K.Body, Flat, Sum, T);
}

void appendSmallStage(Kernel &K, Block &Steps, const Stage &S,
                      const Target &T) {
  Stage Flat = flatten(S);
  K.append(Steps, Flat,
           searchInGroup(StageSummary(Flat), K.GroupSize, K.Groups,
                         T.LocalBytes / 4, T)
               .Sched,
           T);
}

/// Completes \p K, which reads \p Bytes. False if it does not fit local memory.
bool finishKernel(Kernel &K, std::string Choice, double Bytes,
                  const Target &T) {
  K.ReadsEarly = true;
  K.Local = planLocalMemory(K.Body, T);
  K.Choice = format("group={} {}", K.GroupSize, Choice);
  K.Time.Alone = 2 * T.Model.LoadLatency + Bytes / T.Model.MemoryBandwidth;
  if (T.PersistentGroupSize)
    K.Time.AsPhase = K.Time.Alone;
  return K.Local.Bytes + ReservedLocalBytes <= T.LocalBytes;
}

/// The rows of weights that all work-groups read together.
int64_t rowsOfWeights(const VectorChain &Chain, const Shape &Tile) {
  ExprScope Trial;
  TiledStages Tiled = tileStages(Chain.Stages, Tile);
  int64_t Rows = 0;
  for (auto [Whole, Part] : llvm::zip(Chain.Stages, Tiled.Stages))
    if (isVectorProduct(Whole))
      Rows += Part.Axes.back().extent();
  return Rows * elementCount(extentsOf(Tiled.Grid));
}

/// A tile of about \p Points, which is a run of the stage's row-major order.
Shape tileOfPoints(ArrayRef<int64_t> Extents, int64_t Points) {
  Shape Tile(Extents.size());
  for (size_t I = Extents.size(); I-- > 0; Points /= Tile[I])
    Tile[I] = std::clamp<int64_t>(Points, 1, Extents[I]);
  return Tile;
}

/// The smallest tile that fills the device and repeats hardly any rows.
Shape chooseChainTile(const VectorChain &Chain, const Target &T) {
  // A persistent kernel has one work-group on each compute unit.
  constexpr int64_t GroupsOnUnit = 2, MinWeights = 1 << 13, MinRows = 4;
  int64_t MaxRows = T.PersistentGroupSize ? 1024 : 64;
  const Stage &Root = Chain.Stages.back();
  Shape Extents = extentsOf(Root.Axes);
  int64_t All = elementCount(Extents),
          Depth = Chain.Stages.front().InnerAxes[0].extent();
  int64_t Share = T.PersistentGroupSize
                      ? ceilDiv(Chain.PointsAtOnce, T.Model.ComputeUnits)
                      : ceilDiv(All, T.Model.ComputeUnits * GroupsOnUnit);
  auto Points = int64_t(llvm::PowerOf2Ceil(
      std::clamp(std::max(Share, MinWeights / Depth), MinRows, MaxRows)));
  int64_t Needed =
      std::min(rowsOfWeights(Chain, Extents),
               rowsOfWeights(Chain, tileOfPoints(Extents, Extents.back())));
  for (; Points < All; Points *= 2) {
    Shape Tile = tileOfPoints(Extents, Points);
    bool Overlaps = false;
    for (auto [Extent, Part] : llvm::zip(Extents, Tile))
      Overlaps |= Extent % Part != 0;
    if (rowsOfWeights(Chain, Tile) * 2 <= Needed * 3 &&
        !(Overlaps && readsItsOutput(Root)))
      return Tile;
  }
  return Extents;
}

/// The longest run of the product \p S that is one load and has one scale.
int64_t longestRun(const Stage &S, const Target &T) {
  // Each weight of a run needs a register for its operand.
  constexpr int MaxRun = 32;
  int64_t Longest = std::min(MaxRun, T.Model.Registers / 4);
  int64_t Depth = S.InnerAxes[0].extent(), Run = runOfStoredWeights(S);
  auto Fits = [&](Expr Load) {
    const Buffer *B = Load.buffer();
    int64_t Covered = Depth / B->Dims[1];
    if (B->Element != Scalar::U32 && Covered > 1)
      return Covered % (2 * Run) == 0;
    return 2 * Run * byteSize(B->Element) <= T.VectorBytes * Covered;
  };
  while (2 * Run <= Longest && Depth % (2 * Run) == 0 &&
         llvm::all_of(collect(S.Factor, Op::Load), Fits))
    Run *= 2;
  return Run;
}

/// Copies \p Element, for each value of \p Along, to \p To. A point copies from
/// several parts of the vector, so that a work-item has all its reads in
/// flight.
Stage copyVector(Expr Element, Expr Along, const Buffer *To, const Target &T) {
  constexpr int64_t Lanes = 4, MaxParts = 8;
  int64_t Parts =
      std::min(MaxParts, ceilDiv(Along.extent(), Lanes * vectorGroupSize(T)));
  while (Parts > 1 && Along.extent() % (Parts * Lanes) != 0)
    --Parts;
  Stage Copy;
  Copy.Axes = makeAxes("i", Along.extent() / Parts);
  for (int64_t Part = 0; Part < Parts; ++Part) {
    Expr At = Copy.Axes[0] + Part * Copy.Axes[0].extent();
    Copy.Stores.push_back({To, {At}, substitute(Element, Along, At)});
  }
  return Copy;
}

/// \p Prologue, with a copy of the products' operand if it does not make that.
std::vector<Stage> withStagedOperand(std::vector<Stage> Prologue,
                                     llvm::MutableArrayRef<Stage> Stages,
                                     const Target &T) {
  // Products of one operand share its copy.
  Expr Along = Stages[0].InnerAxes[0];
  llvm::DenseMap<Expr, const Buffer *> Copies;
  size_t Given = Prologue.size();
  for (Stage &S : Stages) {
    if (!isVectorProduct(S) || S.InnerAxes[0].extent() != Along.extent() ||
        collect(S.Operand, Op::Var).size() != 1 ||
        (S.Operand.is(Op::Load) && Given > 0 &&
         Prologue[Given - 1].writes(S.Operand.buffer())))
      continue;
    Expr Element = substitute(S.Operand, S.InnerAxes[0], Along);
    const Buffer *&To = Copies[Element];
    if (!To) {
      To = Buffer::create(
          {"operand", Storage::Temporary, Element.type(), {Along.extent()}});
      Prologue.emplace_back(copyVector(Element, Along, To, T)).Origins =
          S.Origins;
    }
    S.Operand = load(To, S.InnerAxes[0]);
  }
  return Prologue;
}

/// The local copies of what a prologue stores. In an operand, a gap follows
/// each run, so that the runs of neighbouring work-items start in different
/// banks.
class LocalCopies {
public:
  LocalCopies(ArrayRef<Stage> Stages, const Target &T) {
    for (const Stage &S : Stages)
      if (isVectorProduct(S) && S.Operand.is(Op::Load))
        Runs[S.Operand.buffer()] = longestRun(S, T);
  }

  void add(const Buffer *B) {
    constexpr int64_t GapBytes = 16;
    Buffer Description = *B;
    Description.Kind = Storage::Local;
    if (int64_t Run = Runs.lookup(B))
      Description.Dims = {ceilDiv(B->size(), Run),
                          Run + GapBytes / byteSize(B->Element)};
    Copies[B] = Buffer::create(Description);
  }

  bool has(const Buffer *B) const { return Copies.count(B); }

  void redirect(Stage &S) const {
    S.transform([&](Expr Root) {
      return rewrite(Root, [&](Expr E) {
        return E.is(Op::Load) && has(E.buffer())
                   ? load(Copies.lookup(E.buffer()),
                          place(E.buffer(), E.operands()))
                   : E;
      });
    });
    for (Store &Out : S.Stores)
      if (has(Out.Target)) {
        Out.At = place(Out.Target, Out.At);
        Out.Target = Copies.lookup(Out.Target);
      }
  }

private:
  Index place(const Buffer *B, ArrayRef<Expr> At) const {
    int64_t Run = Runs.lookup(B);
    Expr Offset = linearize(At, B->Dims);
    return Run ? Index{Offset / Run, Offset % Run}
               : Index(At.begin(), At.end());
  }

  llvm::DenseMap<const Buffer *, int64_t> Runs;
  BufferMap Copies;
};

std::optional<Kernel> tryChainKernel(ArrayRef<Stage> Stages,
                                     ArrayRef<Stage> Prologue,
                                     const Shape &Tile, const Target &T) {
  Kernel K;
  K.GroupSize = vectorGroupSize(T);
  TiledStages Tiled = tileStages(Stages, Tile);
  K.Grid = Tiled.Grid;
  K.Groups = elementCount(extentsOf(K.Grid));
  LocalCopies Local(Stages, T);
  // The kernel's source has a prologue of its own, which nothing else reads.
  BufferMap Own;
  for (Stage S : Prologue) {
    for (const Store &Out : S.Stores) {
      if (Local.has(Out.Target))
        continue;
      Own[Out.Target] = Buffer::create(*Out.Target);
      Local.add(Out.Target);
    }
    replaceBuffers(K.Source.emplace_back(Step::compute(S)).Work, Own);
    Local.redirect(S);
    appendSmallStage(K, K.Body, S, T);
  }
  double Bytes = 0;
  for (auto [Whole, Part] : llvm::zip(Stages, Tiled.Stages)) {
    replaceBuffers(K.Source.emplace_back(Step::compute(Whole)).Work, Own);
    Local.redirect(Part);
    if (!isVectorProduct(Whole)) {
      appendSmallStage(K, K.Body, Part, T);
      continue;
    }
    // In global memory, long runs of operands would each take a cache line.
    bool IsStaged =
        Whole.Operand.is(Op::Load) && Local.has(Whole.Operand.buffer());
    appendVectorProduct(
        K, Part, IsStaged ? longestRun(Whole, T) : runOfStoredWeights(Whole),
        T);
    for (Expr Load : collect(Whole.Factor, Op::Load))
      Bytes += double(Load.buffer()->bytes());
  }
  if (!finishKernel(K, format("vector tiles={}", formatList(Tile)), Bytes, T))
    return std::nullopt;
  return K;
}

} // namespace

std::optional<Kernel> makeChainKernel(const VectorChain &Chain,
                                      const Target &T) {
  Shape Tile = chooseChainTile(Chain, T);
  std::vector<Stage> Staged = Chain.Stages;
  std::vector<Stage> Longer = withStagedOperand(Chain.Prologue, Staged, T);
  std::optional<Kernel> K = tryChainKernel(Staged, Longer, Tile, T);
  if (!K)
    K = tryChainKernel(Chain.Stages, Chain.Prologue, Tile, T);
  return K ? K : tryChainKernel(Chain.Stages, {}, Tile, T);
}

std::optional<SplitAttention> splitAttention(const Stage &S, const Target &T) {
  // Each work-group of the next product reads all parts.
  constexpr int64_t MaxQueries = 16, MaxParts = 8, KeysInStep = 128;
  if (S.Form != Stage::Attend || S.Axes.end()[-2].extent() > MaxQueries ||
      collect(S.InnerExtent, Op::Load).empty())
    return std::nullopt;
  int64_t Queries = S.Axes.end()[-2].extent(), Columns = S.Axes.back().extent();
  int64_t Keys = S.InnerAxes[0].extent();
  int64_t Heads = elementCount(extentsOf(S.Axes)) / Queries / Columns;
  AttentionTiling Tile{
      std::clamp<int64_t>(T.LocalBytes / 2 / 4 / (Columns + KeysInStep), 1,
                          Queries),
      std::min(Keys, KeysInStep), /*TransposesKeys=*/false};
  Tile.Parts =
      std::clamp<int64_t>(ceilDiv(T.Model.ComputeUnits, Heads), 1,
                          std::min(MaxParts, ceilDiv(Keys, Tile.Keys)));
  // Compute units that would still be idle share out a group's queries.
  Tile.Queries = std::min(
      Tile.Queries,
      ceilDiv(Queries, std::max<int64_t>(1, T.Model.ComputeUnits /
                                                (Heads * Tile.Parts))));
  TiledAttention Tiled = tileAttention(S, Tile, Storage::Local);

  SplitAttention Result{{}, Tiled.Combination};
  Kernel &K = Result.Parts;
  K.GroupSize = vectorGroupSize(T);
  K.Grid = Tiled.Grid;
  K.Groups = elementCount(extentsOf(K.Grid));
  for (const Step &Outer : Tiled.Body) {
    if (Outer.Form == Step::Compute) {
      appendSmallStage(K, K.Body, Outer.Work, T);
      continue;
    }
    Block &Inner = K.Body.emplace_back(Outer).Body;
    Inner.clear();
    for (const Step &Repeated : Outer.Body)
      appendSmallStage(K, Inner, Repeated.Work, T);
  }
  Stage &Source = K.Source.emplace_back(Step::compute(S)).Work;
  for (Expr Load : Tiled.Combination.loads())
    if (!S.reads(Load.buffer()) && !Source.writes(Load.buffer())) {
      llvm::erase_if(Source.Stores,
                     [&](const Store &Out) { return S.writes(Out.Target); });
      Source.Stores.push_back(
          {Load.buffer(), Index(Load.operands().begin(), Load.operands().end()),
           S.Result});
    }
  double Bytes = 0;
  for (Expr Load : S.loads())
    Bytes += double(Load.buffer()->bytes());
  std::string Choice = format("queries={} keys={} parts={}", Tile.Queries,
                              Tile.Keys, Tile.Parts);
  if (!finishKernel(K, Choice, Bytes, T))
    return std::nullopt;
  return Result;
}

} // namespace nnc
