//===- RowKernels.cpp - Kernels that keep rows in registers ---------------===//
//
// For softmax and the normalizations: reductions along the last axis of a map,
// whose results only that map needs.
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"

#include "compiler/Schedule/Chunks.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace nnc {
namespace {

Index withoutUnits(Index Axes) {
  llvm::erase_if(Axes, [](Expr Axis) { return Axis.extent() == 1; });
  return Axes;
}

/// Writes \p Steps in terms of the last one's axes, with each result of the
/// others in a private buffer. Empty if they are no such chain.
std::vector<Stage> chainAlongRows(ArrayRef<Step> Steps, IsInternal Internal) {
  const Stage &Last = Steps.back().Work;
  Index Rows = withoutUnits(Last.Axes);
  if (Steps.back().Form != Step::Compute || Last.Form != Stage::Map ||
      Rows.size() < 2)
    return {};
  Expr Column = Rows.pop_back_val();
  std::vector<Stage> Chain;
  Substitution Held;
  auto Add = [&](Stage S) {
    S.transform([&](Expr E) { return substitute(E, Held); });
    Chain.push_back(std::move(S));
  };
  for (const Step &Source : Steps.drop_back()) {
    Stage S = Source.Work;
    Index Own = withoutUnits(S.Axes), Inner = withoutUnits(S.InnerAxes);
    if (Source.Form != Step::Compute || S.Form != Stage::Reduce ||
        !canShuffle(S.Result.type()) || S.Mask != boolean(true) ||
        extentsOf(Own) != extentsOf(Rows) || Inner.size() != 1 ||
        Inner[0].extent() != Column.extent() ||
        !llvm::all_of(S.Stores, [&](const Store &Out) {
          return S.definesWhole(Out) && Internal(Out.Target);
        }))
      return {};
    S.substitute(Own, Rows);
    S.substitute(Inner, Column);
    Add(S);
    for (Store &Out : Chain.back().Stores) {
      const Buffer *Private = Buffer::create(
          {"statistic", Storage::Private, Out.Target->Element, {1}});
      Held[load(Out.Target, Out.At)] = load(Private, Expr(0));
      Out = {Private, {0}, Out.Value};
    }
    Chain.back().Axes = Rows;
    Chain.back().InnerAxes = {Column};
  }
  Add(Last);
  Chain.back().Axes = withoutUnits(Last.Axes);
  // What is left would be another row's result, or change while it is read.
  for (const Stage &Reader : Chain)
    for (Expr Load : Reader.loads())
      if (llvm::any_of(Steps, [&](const Step &S) {
            return S.Work.writes(Load.buffer());
          }))
        return {};
  return Chain;
}

/// Gives \p Chain one axis of rows, unless some of those may not be needed.
void mergeRows(std::vector<Stage> &Chain) {
  if (Chain.back().needed() != boolean(true))
    return;
  Index Rows = Chain[0].Axes;
  Expr Merged = makeAxis("row", elementCount(extentsOf(Rows)));
  for (Stage &S : Chain) {
    S.substitute(Rows, delinearize(Merged, extentsOf(Rows)));
    S.Axes.erase(S.Axes.begin(), S.Axes.begin() + Rows.size() - 1);
    S.Axes[0] = Merged;
  }
}

/// A last work-group that sticks out repeats the last row. \p Groups are those
/// of the nominal size, by which a persistent kernel deals them out.
Kernel makeRowKernel(ArrayRef<Stage> Chain, const Schedule &Sched,
                     int GroupSize, int64_t Groups) {
  Kernel K;
  K.GroupSize = GroupSize;
  K.HoldsRows = true;
  const Index &Rows = Chain[0].Axes;
  Expr InGroup = makeAxis("row", GroupSize / Sched.ItemsInRow);
  Shape Counts = extentsOf(Rows);
  Counts.back() = ceilDiv(Counts.back(), InGroup.extent());
  Index At = K.Grid = makeAxes("g", Counts);
  At.back() =
      min(At.back() * InGroup.extent() + InGroup, Rows.back().extent() - 1);
  K.Groups = Groups;
  for (Stage S : Chain) {
    S.substitute(Rows, At);
    S.Axes.erase(S.Axes.begin(), S.Axes.begin() + Rows.size() - 1);
    S.Axes[0] = InGroup;
    S.transform(flattenLoads);
    for (Store &Out : S.Stores)
      Out.At = {Out.offset()};
    K.Body.push_back(Step::compute(std::move(S)));
    K.Schedules.push_back(Sched);
  }
  return K;
}

/// What a chain does with each element of a row.
struct RowSummary {
  double Instructions = 0, Reductions = 0;
  /// The bytes that vary with the row, those of them that it reads, and those
  /// that all rows read alike.
  double Bytes = 0, ReadBytes = 0, CommonBytes = 0;
  int64_t WidestElement = 1;

  explicit RowSummary(ArrayRef<Stage> Chain) {
    for (const Stage &S : Chain) {
      StageSummary P(flatten(S));
      Instructions += S.reduces() ? P.TermWork + 1 : P.StoreWork;
      Reductions += S.reduces();
    }
    const Stage &Last = Chain.back();
    SmallVector<Expr> Roots;
    for (const Stage &S : Chain)
      Roots.append(S.expressions());
    for (Expr Load : collect(Roots, Op::Load))
      if (uses(Load, Last.Axes.back()))
        add(Load.buffer(),
            uses(Load, Last.Axes.end()[-2]) ? ReadBytes : CommonBytes);
    Bytes = ReadBytes;
    for (const Store &Out : Last.Stores)
      if (!Out.raisesFault())
        add(Out.Target, Bytes);
  }

  void add(const Buffer *B, double &Total) {
    Total += double(byteSize(B->Element));
    if (B->Kind != Storage::Constant)
      WidestElement = std::max<int64_t>(WidestElement, byteSize(B->Element));
  }
};

Cost estimateRows(const RowSummary &P, const Schedule &Sched, int GroupSize,
                  const Machine &M) {
  constexpr double BaseRegisters = 24, ShuffleLatency = 30, LoneInterval = 2;
  // Of a row's positions, and of the arithmetic on each of its statistics.
  constexpr double SetUp = 20, Finish = 20;
  auto Elements = double(Sched.TileN);
  double Shuffles = P.Reductions * llvm::Log2_64(Sched.ItemsInRow);
  double Own =
      Elements * P.Instructions + SetUp + 2 * Shuffles + P.Reductions * Finish;
  double Common = Elements * P.CommonBytes;
  Cost Group;
  Group.Issue = Own * GroupSize / M.WaveSize;
  Group.Memory = (Elements * P.Bytes + Common) * GroupSize / M.CacheLineBytes;
  Group.Traffic = Elements * P.Bytes * GroupSize;
  Group.Latency =
      M.LoadLatency + Own * LoneInterval + Shuffles * ShuffleLatency;
  // A row's elements are held as floats.
  Group.Registers =
      BaseRegisters + Elements * std::max(1.0, P.ReadBytes / 4) + Common / 4;
  return Group;
}

} // namespace

std::vector<Candidate> rowCandidates(ArrayRef<Step> Steps,
                                     const Substitution &Nominal,
                                     IsInternal Internal, const Target &T) {
  std::vector<Stage> Chain;
  if (T.HasShuffle)
    Chain = chainAlongRows(Steps, Internal);
  if (Chain.empty())
    return {};
  mergeRows(Chain);
  RowSummary P(Chain);
  Shape Rows = extentsOf(cutIntoChunks(Chain.back(), Nominal).Work.Axes);
  Rows.pop_back();
  int64_t Length = Chain.back().Axes.back().extent();
  Schedule Sched;
  Sched.VectorWidth =
      std::gcd(Length, T.VectorBytes / std::max<int64_t>(P.WidestElement, 2));
  int64_t Vectors = Length / Sched.VectorWidth;
  Sched.ItemsInRow =
      std::min<int64_t>(T.Model.WaveSize, int64_t(llvm::PowerOf2Ceil(Vectors)));
  Sched.TileN = ceilDiv(Vectors, Sched.ItemsInRow) * Sched.VectorWidth;
  if (Sched.TileN > MaxHeldElements)
    return {};
  double Footprint = double(elementCount(Rows) * Length) * P.Bytes;
  std::vector<Candidate> Options;
  for (int Size : {64, 128, 256}) {
    int64_t InGroup = Size / Sched.ItemsInRow;
    int64_t Groups =
        elementCount(Rows) / Rows.back() * ceilDiv(Rows.back(), InGroup);
    Duration Time = estimateDuration(estimateRows(P, Sched, Size, T.Model),
                                     Groups, Size, Footprint, T);
    if (!std::isinf(Time.Alone))
      Options.push_back({format("group={} rows={}", Size, InGroup), Time, [=] {
                           return makeRowKernel(Chain, Sched, Size, Groups);
                         }});
  }
  return Options;
}

} // namespace nnc
