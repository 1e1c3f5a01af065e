//===- Planner.cpp - Groups stages into kernels ---------------------------===//
//
// A kernel is a run of neighbouring steps, so the best grouping is a shortest
// path. Each stage on its own is always among the candidates.
//
//===----------------------------------------------------------------------===//

#include "Planner.h"

#include "GlobalUses.h"

#include "compiler/CodeGen/Tuning.h"
#include "compiler/Passes/OperandLayout.h"

#include <cmath>

namespace nnc {
namespace {

/// Limits on the stages of a kernel, which bound the search and the code.
constexpr size_t MaxTiledStages = 5, MaxStagesInOneGroup = 48;
/// How many of a stage's schedules a tuner gets to choose from.
constexpr size_t TunedCandidates = 200;
/// A relay's table has a row for each time that a leg runs.
constexpr double MaxRunsInRelay = 1 << 15;

size_t countStages(const Step &S) {
  size_t Count = S.Form == Step::Compute;
  forEachStage(S.Body, [&](const Stage &) { ++Count; });
  forEachStage(S.Else, [&](const Stage &) { ++Count; });
  return Count;
}

/// How often the stages of \p S run in all.
double countRuns(const Step &S) {
  double Count = S.Form == Step::Compute;
  for (const Step &Inner : S.Body)
    Count += countRuns(Inner);
  return S.Counter ? Count * double(S.Counter.extent()) : Count;
}

SmallVector<int, 3> oneGroupSizes(const Target &T) {
  SmallVector<int, 3> Sizes{std::min(256, T.MaxGroupSize)};
  for (int Size : {T.RelayGroupSize, T.MaxGroupSize})
    if (Size > Sizes.back())
      Sizes.push_back(Size);
  return Sizes;
}

/// Among how many work-groups each result of \p S is worth sharing out.
int64_t waysToFillDevice(const Stage &S, const Target &T) {
  constexpr int64_t ResultsInGroup = 16, MinWays = 8;
  // The further stage is cheap in a relay.
  int64_t MinTermsInGroup =
      T.RelayGroupSize && S.Form == Stage::Reduce ? 512 : 4096;
  int64_t Terms = elementCount(extentsOf(S.InnerAxes));
  int64_t Groups = ceilDiv(elementCount(extentsOf(S.Axes)), ResultsInGroup);
  int64_t Ways =
      std::min(T.Model.ComputeUnits * 2 / Groups, Terms / MinTermsInGroup * 2);
  return S.reduces() && Ways >= MinWays ? Ways : 1;
}

std::optional<ReductionSplit> splitNear(const Stage &S, int64_t Wanted) {
  for (size_t Axis = 0; Axis < S.InnerAxes.size(); ++Axis)
    for (int64_t Ways = Wanted; Ways >= std::max<int64_t>(4, Wanted / 8);
         --Ways)
      if (S.InnerAxes[Axis].extent() % Ways == 0)
        return ReductionSplit{Axis, Ways};
  if (S.Form == Stage::Reduce && S.InnerAxes[0].extent() > Wanted)
    return ReductionSplit{0, Wanted};
  return std::nullopt;
}

/// Shares out the reductions whose results are too few to fill the device.
void splitLongReductions(Block &Steps, const Target &T) {
  Block Split;
  for (Step &S : Steps) {
    Stage &Work = S.Work;
    if (int64_t Wanted = waysToFillDevice(Work, T); Wanted > 1) {
      // Each part is then one run of memory, and not a slice of every row.
      if (Work.Form == Stage::Reduce && flatten(Work).InnerAxes.size() == 1)
        Work.InnerAxes = {mergeAxes(Work, "r", Work.InnerAxes)};
      if (std::optional<ReductionSplit> How = splitNear(Work, Wanted)) {
        auto [Parts, Whole] = splitReduction(Work, *How, Storage::Temporary);
        Split.push_back(Step::compute(std::move(Parts)));
        Work = std::move(Whole);
      }
    }
    Split.push_back(std::move(S));
  }
  Steps = std::move(Split);
}

/// The search only estimates local memory, so this checks the result.
bool fitsRelay(const KernelStep &S, const Target &T) {
  const Kernel &K = S.Work;
  return S.Form == Step::Repeat
             ? llvm::all_of(S.Body,
                            [](const KernelStep &In) { return In.IsLeg; })
             : layOutLeg(K.Groups, K.GroupSize, K.Local.Bytes, T).Teams > 0;
}

/// How the steps up to some position end.
enum Ending : uint8_t {
  Launched,
  /// In a relay, which the next kernel may join.
  InRelay,
  /// In a relay that started before the block.
  AllInRelay,
};

/// The best grouping of one block.
class BlockPlan {
public:
  /// \p First is the position in \p Uses of the block's first stage.
  BlockPlan(const Block &Steps, size_t First, bool InHostLoop,
            const BufferUses &Uses, const Target &T, const Tuning *Measured)
      : Steps(Steps), InHostLoop(InHostLoop), Uses(Uses), T(T),
        Measured(Measured), Best(Steps.size() + 1) {
    Starts.push_back(First);
    for (const Step &S : Steps)
      Starts.push_back(Starts.back() + countStages(S));
    for (int Size : oneGroupSizes(T)) {
      OneGroupCosts &Costs = InOneGroup.emplace_back(OneGroupCosts{Size, {}});
      for (const Step &S : Steps)
        Costs.Cycles.push_back(cyclesInOneGroup(S, Size, T));
    }
    Best[0][Launched].Total = Best[0][AllInRelay].Total = 0;
    for (size_t End = 1; End <= Steps.size(); ++End)
      solve(End);
  }

  std::vector<KernelStep> build() const { return build(bestAt(Steps.size())); }

private:
  /// The best way to run the steps before some position, by its last kernel.
  struct Path {
    double Total = INFINITY;
    size_t Begin = 0;
    Ending Before = Launched;
    Candidate Chosen = {};
    std::string Key = {};
    /// In place of a kernel, the plans of control flow around kernels.
    std::shared_ptr<BlockPlan> Body = {}, Else = {};
  };
  struct OneGroupCosts {
    int GroupSize;
    std::vector<double> Cycles;
  };

  Ending bestAt(size_t End) const {
    return Best[End][InRelay].Total < Best[End][Launched].Total ? InRelay
                                                                : Launched;
  }
  double cyclesTo(size_t End) const { return Best[End][bestAt(End)].Total; }
  /// The time of the leg that ends at \p End, if that is a lone loop.
  double loneLoopBefore(size_t End) const {
    const Candidate &Last = Best[End][InRelay].Chosen;
    return Last.IsLoneLoop ? Last.Time.AsLeg : 0;
  }
  double cycles() const { return cyclesTo(Steps.size()); }

  std::vector<KernelStep> build(Ending How) const {
    std::vector<KernelStep> Plan;
    for (size_t End = Steps.size(); End > 0;) {
      const Path &Last = Best[End][How];
      const Step &S = Steps[End - 1];
      KernelStep &Out = Plan.emplace_back();
      if (Last.Chosen.Build) {
        Out.Work = Last.Chosen.Build();
        Out.Work.Local = planLocalMemory(Out.Work.Body, T, Out.Work.Staging);
        Out.Work.Source = range(Last.Begin, End).vec();
        Out.Work.Choice = Last.Chosen.Choice;
        Out.Work.Cycles =
            How == Launched ? Last.Chosen.Time.Alone : Last.Chosen.Time.AsLeg;
        Out.Key = Last.Key;
      } else {
        Out = {S.Form, {}, {}, S.Counter, S.Condition};
        Out.Body =
            How == Launched ? Last.Body->build() : Last.Body->build(AllInRelay);
        Out.Else = Last.Else->build();
      }
      Out.IsLeg = How != Launched && fitsRelay(Out, T);
      End = Last.Begin;
      How = Last.Before;
    }
    std::reverse(Plan.begin(), Plan.end());
    return Plan;
  }

  ArrayRef<Step> range(size_t Begin, size_t End) const {
    return ArrayRef<Step>(Steps).slice(Begin, End - Begin);
  }

  auto internalTo(size_t Begin, size_t End) const {
    return [this, Low = Starts[Begin], High = Starts[End]](const Buffer *B) {
      const BufferUses::Accesses &Of = Uses.of(B);
      // What a loop carries over is written again after it is read.
      return B->Kind == Storage::Temporary && !Of.IsCondition &&
             !Of.Readers.empty() && Low <= Of.Writers.front() &&
             Of.Writers.front() < Of.Readers.front() &&
             std::max(Of.Writers.back(), Of.Readers.back()) < High &&
             (!InHostLoop ||
              Uses.stage(Of.Writers.front()).freeVariables().empty() ||
              canComputeOnDemand(Uses.stage(Of.Writers.front())));
    };
  }

  void solve(size_t End) {
    const Step &Last = Steps[End - 1];
    if (Last.Form != Step::Compute)
      considerControlFlow(End);
    size_t Count = Measured ? TunedCandidates : 1;
    std::vector<double> Sums(InOneGroup.size());
    for (size_t Begin = End;
         Begin-- > 0 && Starts[End] - Starts[Begin] <= MaxStagesInOneGroup;) {
      std::vector<Candidate> Options;
      if (Begin + 1 == End && Last.Form == Step::Compute)
        Options = aloneCandidates(Last.Work, Count);
      else if (End - Begin > 1 && End - Begin <= MaxTiledStages)
        Options = tiledCandidates(range(Begin, End), internalTo(Begin, End), T,
                                  Count);
      for (size_t I = 0; I < Sums.size(); ++I) {
        Sums[I] += InOneGroup[I].Cycles[Begin];
        // Far slower than the same steps apart, it is not worth a measurement.
        if (cyclesTo(Begin) + Sums[I] - loneLoopBefore(Begin) <
            cyclesTo(End) + 2 * T.Model.LaunchLatency)
          Options.push_back(
              inOneGroup(Begin, End, InOneGroup[I].GroupSize, Sums[I]));
      }
      consider(Begin, End, Options);
    }
  }

  Candidate inOneGroup(size_t Begin, size_t End, int Size,
                       double Cycles) const {
    // As a leg, a long loop measures this much slower than on its own.
    constexpr double Slowdown = 1.1;
    bool Loops = hasLoop(range(Begin, End));
    return {format("group={} whole", Size),
            {Cycles, Size == T.RelayGroupSize ? Cycles * Slowdown : INFINITY},
            [=] {
              return makeOneGroupKernel(range(Begin, End),
                                        internalTo(Begin, End), Size, T);
            },
            Loops};
  }

  std::vector<Candidate> aloneCandidates(const Stage &S, size_t Count) const {
    Stage Flat = flatten(S);
    auto Shared = std::make_shared<Stage>(Flat);
    std::vector<Candidate> Options;
    for (const KernelSchedule &K : searchKernel(Profile(Flat), T, Count))
      Options.push_back(
          {K.str(), K.Time, [=] { return makeKernel(*Shared, K, T); }});
    assert(!Options.empty() && "one point for each work-item always fits");
    return Options;
  }

  /// How much of \p Cycles a lone loop saves by running beside the one
  /// before it, as the two directions of a recurrence can.
  double overlap(size_t End, const Path &Last, double Cycles) const {
    double Shared = std::min(Cycles, loneLoopBefore(Last.Begin));
    if (!Last.Chosen.IsLoneLoop || Shared == 0)
      return 0;
    GlobalUses Previous(range(Best[Last.Begin][InRelay].Begin, Last.Begin));
    return Previous.conflictWith(GlobalUses(range(Last.Begin, End))) ? 0
                                                                     : Shared;
  }

  /// Offers \p Last as the end of the paths to \p End. \p Added has what it
  /// adds to a run if the host starts it, and as part of a relay.
  void extend(size_t End, const Path &Last, Duration Added) {
    auto Offer = [&](Ending Before, Ending After, double Cycles) {
      double Total = Best[Last.Begin][Before].Total + Cycles;
      if (Path &Known = Best[End][After]; Total < Known.Total) {
        Known = Last;
        Known.Total = Total;
        Known.Before = Before;
      }
    };
    Offer(bestAt(Last.Begin), Launched, Added.Alone);
    Offer(Launched, InRelay, withLaunch(0, T) + Added.AsLeg);
    Offer(InRelay, InRelay, Added.AsLeg - overlap(End, Last, Added.AsLeg));
    Offer(AllInRelay, AllInRelay, Added.AsLeg);
  }

  void consider(size_t Begin, size_t End, ArrayRef<Candidate> Options) {
    std::string Key =
        Measured && !Options.empty() ? tuningKeyOf(range(Begin, End)) : "";
    for (const Candidate &Option : Options) {
      auto [Alone, AsLeg] = Option.Time;
      // A launch's measured time includes its start, and a leg's does not.
      if (Measured)
        Alone = Measured->judge(T, Key, Option.Choice, Alone,
                                T.Model.LaunchLatency);
      if (Measured && !std::isinf(AsLeg))
        AsLeg =
            Measured->judge(T, Key, nameChoice(Option.Choice, true), AsLeg, 0);
      extend(End, {0, Begin, Launched, Option, Key},
             {withLaunch(Alone, T), AsLeg + T.Model.HandOver});
    }
  }

  void considerControlFlow(size_t End) {
    const Step &S = Steps[End - 1];
    Path Flow{0, End - 1};
    Flow.Body = std::make_shared<BlockPlan>(S.Body, Starts[End - 1],
                                            InHostLoop || S.Form != Step::If,
                                            Uses, T, Measured);
    Flow.Else = std::make_shared<BlockPlan>(S.Else, Flow.Body->Starts.back(),
                                            InHostLoop, Uses, T, Measured);
    double Times = S.Counter ? double(S.Counter.extent()) : 1;
    Duration Added{Flow.Body->cycles() * Times + Flow.Else->cycles()};
    if (double Runs = countRuns(S);
        S.Form == Step::Repeat && Runs > 0 && Runs <= MaxRunsInRelay)
      Added.AsLeg = Flow.Body->Best.back()[AllInRelay].Total * Times;
    extend(End, Flow, Added);
  }

  const Block &Steps;
  bool InHostLoop;
  const BufferUses &Uses;
  const Target &T;
  const Tuning *Measured;
  /// The position of each step's first stage, and of the block's end.
  std::vector<size_t> Starts;
  std::vector<OneGroupCosts> InOneGroup;
  /// By position and Ending.
  std::vector<std::array<Path, 3>> Best;
};

} // namespace

std::vector<KernelStep> planKernels(Block Body, const Target &T,
                                    const Tuning *Measured) {
  layOutOperands(Body, T);
  forEachBlock(Body, [&](Block &Steps) { splitLongReductions(Steps, T); });
  BufferUses Uses(Body);
  return BlockPlan(Body, 0, /*InHostLoop=*/false, Uses, T, Measured).build();
}

} // namespace nnc
