//===- Planner.cpp - Groups stages into kernels ---------------------------===//
//
// A kernel is a run of neighbouring steps, so the best grouping is a shortest
// path. Each stage on its own is always among the candidates.
//
//===----------------------------------------------------------------------===//

#include "Planner.h"

#include "../Search/Candidates.h"
#include "GlobalUses.h"

#include "compiler/Passes/BufferUses.h"
#include "compiler/Schedule/Chunks.h"
#include "compiler/Schedule/Tuning.h"

#include "llvm/ADT/StringMap.h"

#include <cmath>

namespace nnc {
namespace {

/// Limits on the stages of a kernel, which bound the search and the code.
constexpr size_t MaxTiledStages = 5, MaxStagesInOneGroup = 48;
/// In place of TunedCandidates, for a test that prefers some.
constexpr size_t AllCandidates = 4000;
/// A persistent kernel's table has a row for each time that a phase runs.
constexpr double MaxPhaseRuns = 1 << 15;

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
  for (int Size : {T.PersistentGroupSize, T.MaxGroupSize})
    if (Size > Sizes.back())
      Sizes.push_back(Size);
  return Sizes;
}

Kernel buildKernel(const Candidate &Chosen, ArrayRef<Step> Source,
                   const Target &T) {
  Kernel K = Chosen.Build();
  fitGridToExtents(K, Chosen.Chunks);
  K.Local = planLocalMemory(K.Body, T, K.Tiles);
  K.Source = Source.vec();
  K.Choice = Chosen.Choice;
  K.Time = Chosen.Time;
  return K;
}

/// The search only estimates local memory, so this checks the result.
bool fitsPersistentKernel(const Dispatch &S, const Target &T) {
  return S.Form == Step::Repeat
             ? llvm::all_of(S.Body,
                            [](const Dispatch &In) { return In.IsPhase; })
             : S.Work.layOutAsPhase(T).Teams > 0;
}

/// How the steps up to some position end.
enum Ending : uint8_t {
  Launched,
  /// In a persistent kernel, which the next kernel may join.
  Persistent,
  /// In a persistent kernel that started before the block.
  AllPersistent,
};

/// The best grouping of one block.
class BlockPlan {
public:
  /// \p First is the position in \p Uses of the block's first stage.
  BlockPlan(const Block &Steps, size_t First, bool InHostLoop,
            const BufferUses &Uses, const Substitution &Nominal,
            const Target &T, const Tuning *Measured)
      : Steps(Steps), InHostLoop(InHostLoop), Uses(Uses), Nominal(Nominal),
        T(T), Measured(Measured), Best(Steps.size() + 1) {
    Starts.push_back(First);
    for (const Step &S : Steps)
      Starts.push_back(Starts.back() + countStages(S));
    for (int Size : oneGroupSizes(T)) {
      OneGroupCosts &Costs = InOneGroup.emplace_back(OneGroupCosts{Size, {}});
      for (const Step &S : Steps)
        Costs.Cycles.push_back(cyclesInOneGroup(S, Size, T));
    }
    Best[0][Launched].Total = Best[0][AllPersistent].Total = 0;
    for (size_t End = 1; End <= Steps.size(); ++End)
      solve(End);
  }

  std::vector<Dispatch> build() const { return build(bestAt(Steps.size())); }
  /// For a block that lies between the phases of a persistent kernel.
  std::vector<Dispatch> buildAmongPhases() const {
    return std::isinf(Best.back()[AllPersistent].Total) ? build()
                                                        : build(AllPersistent);
  }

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
    return Best[End][Persistent].Total < Best[End][Launched].Total ? Persistent
                                                                   : Launched;
  }
  double cyclesTo(size_t End) const { return Best[End][bestAt(End)].Total; }
  /// The time of the phase that ends at \p End, if that is a lone loop.
  double loneLoopBefore(size_t End) const {
    const Candidate &Last = Best[End][Persistent].Chosen;
    return Last.IsLoneLoop ? Last.Time.AsPhase : 0;
  }
  double cycles() const { return cyclesTo(Steps.size()); }

  std::vector<Dispatch> build(Ending Sched) const {
    std::vector<Dispatch> Plan;
    for (size_t End = Steps.size(); End > 0;) {
      const Path &Last = Best[End][Sched];
      const Step &S = Steps[End - 1];
      Dispatch &Out = Plan.emplace_back();
      if (Last.Chosen.Build) {
        Out.Work = buildKernel(Last.Chosen, range(Last.Begin, End), T);
        Out.Key = Last.Key;
      } else {
        Out = {S.Form, {}, {}, S.Counter, S.Condition};
        Out.Count = S.Count;
        Out.Body = Sched == Launched ? Last.Body->build()
                                     : Last.Body->build(AllPersistent);
        Out.Else = Last.Else->build();
      }
      Out.IsPhase = Sched != Launched && fitsPersistentKernel(Out, T);
      End = Last.Begin;
      Sched = Last.Before;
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
              llvm::all_of(Uses.stage(Of.Writers.front()).freeVariables(),
                           isSymbol) ||
              canComputeOnDemand(Uses.stage(Of.Writers.front())));
    };
  }

  void solve(size_t End) {
    const Step &Last = Steps[End - 1];
    if (Last.Form != Step::Compute)
      considerControlFlow(End);
    size_t Count = !Measured                     ? 1
                   : Measured->Preferred.empty() ? TunedCandidates
                                                 : AllCandidates;
    std::vector<double> Sums(InOneGroup.size());
    for (size_t Begin = End;
         Begin-- > 0 && Starts[End] - Starts[Begin] <= MaxStagesInOneGroup;) {
      std::vector<Candidate> Options;
      if (Begin + 1 == End && Last.Form == Step::Compute)
        Options = chunkCandidates(Last.Work, Count);
      else if (End - Begin > 1 && End - Begin <= MaxTiledStages)
        Options = chainCandidates(Begin, End, Count);
      for (size_t I = 0; I < Sums.size(); ++I) {
        Sums[I] += InOneGroup[I].Cycles[Begin];
        // Far slower than the same steps apart, it is not worth a measurement.
        if (cyclesTo(Begin) + Sums[I] - loneLoopBefore(Begin) <
            cyclesTo(End) + 2 * T.Model.LaunchLatency)
          Options.push_back(
              inOneGroup(Begin, End, InOneGroup[I].GroupSize, Sums[I]));
      }
      adoptImages(Options, range(Begin, End), T, Measured);
      consider(Begin, End, Options);
    }
  }

  std::vector<Candidate> chunkCandidates(const Stage &S, size_t Count) const {
    Chunk Part = cutIntoChunks(packRows(S), Nominal);
    std::vector<Candidate> Options =
        stageCandidates(Part.Work, T, Count, Nominal);
    for (Candidate &Option : Options)
      Option.Chunks = Part.Numbers;
    return Options;
  }

  std::vector<Candidate> chainCandidates(size_t Begin, size_t End,
                                         size_t Count) {
    auto Internal = internalTo(Begin, End);
    std::vector<Candidate> Options =
        tiledCandidates(range(Begin, End), Nominal, Internal, T, Count,
                        BestTiles[tuningKeyOf(range(Begin, End))]);
    llvm::append_range(Options,
                       rowCandidates(range(Begin, End), Nominal, Internal, T));
    return Options;
  }

  /// Tiers have the same steps, and differ in the size of their chunks.
  std::string keyOf(size_t Begin, size_t End) const {
    Block Sized = range(Begin, End).vec();
    forEachStage(Sized, [&](Stage &S) { S = cutIntoChunks(S, Nominal).Work; });
    return tuningKeyOf(Sized);
  }

  Candidate inOneGroup(size_t Begin, size_t End, int Size,
                       double Cycles) const {
    // As a phase, a long loop measures this much slower than on its own.
    constexpr double Slowdown = 1.1;
    bool Loops = hasLoop(range(Begin, End));
    return {
        format("group={} whole", Size),
        {Cycles, Size == T.PersistentGroupSize ? Cycles * Slowdown : INFINITY},
        [=] {
          return makeOneGroupKernel(range(Begin, End), internalTo(Begin, End),
                                    Size, T);
        },
        Loops};
  }

  /// How much of \p Cycles a lone loop saves by running beside the one
  /// before it, as the two directions of a recurrence can.
  double overlap(size_t End, const Path &Last, double Cycles) const {
    double Shared = std::min(Cycles, loneLoopBefore(Last.Begin));
    if (!Last.Chosen.IsLoneLoop || Shared == 0)
      return 0;
    GlobalUses Previous(range(Best[Last.Begin][Persistent].Begin, Last.Begin));
    return Previous.conflictWith(GlobalUses(range(Last.Begin, End))) ? 0
                                                                     : Shared;
  }

  /// Offers \p Last as the end of the paths to \p End. \p Added has what it
  /// adds to a run if the host starts it, and as part of a persistent kernel.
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
    Offer(Launched, Persistent, withLaunch(0, T) + Added.AsPhase);
    Offer(Persistent, Persistent,
          Added.AsPhase - overlap(End, Last, Added.AsPhase));
    Offer(AllPersistent, AllPersistent, Added.AsPhase);
  }

  void consider(size_t Begin, size_t End, ArrayRef<Candidate> Options) {
    std::string Key = Measured && !Options.empty() ? keyOf(Begin, End) : "";
    for (const Candidate &Option : Options) {
      double Alone = Option.Time.Alone, AsPhase = Option.Time.AsPhase;
      // A launch's measured time includes its start, and a phase's does not.
      if (Measured)
        Alone = Measured->judge(T, Key, Option.Choice, Alone,
                                T.Model.LaunchLatency);
      if (Measured && !std::isinf(AsPhase))
        AsPhase = Measured->judge(T, Key, nameChoice(Option.Choice, true),
                                  AsPhase, 0);
      extend(End, {0, Begin, Launched, Option, Key},
             {withLaunch(Alone, T), AsPhase + T.Model.HandOver});
    }
  }

  void considerControlFlow(size_t End) {
    const Step &S = Steps[End - 1];
    Path Flow{0, End - 1};
    Flow.Body = std::make_shared<BlockPlan>(S.Body, Starts[End - 1],
                                            InHostLoop || S.Form != Step::If,
                                            Uses, Nominal, T, Measured);
    Flow.Else =
        std::make_shared<BlockPlan>(S.Else, Flow.Body->Starts.back(),
                                    InHostLoop, Uses, Nominal, T, Measured);
    double Times = S.Counter ? double(S.Counter.extent()) : 1;
    Duration Added{Flow.Body->cycles() * Times + Flow.Else->cycles()};
    if (double Runs = countRuns(S);
        S.Form == Step::Repeat && !S.Count && Runs > 0 && Runs <= MaxPhaseRuns)
      Added.AsPhase = Flow.Body->Best.back()[AllPersistent].Total * Times;
    extend(End, Flow, Added);
  }

  const Block &Steps;
  bool InHostLoop;
  const BufferUses &Uses;
  const Substitution &Nominal;
  const Target &T;
  const Tuning *Measured;
  /// The position of each step's first stage, and of the block's end.
  std::vector<size_t> Starts;
  std::vector<OneGroupCosts> InOneGroup;
  /// By a chain's key. Most networks repeat their layers.
  llvm::StringMap<Shape> BestTiles;
  /// By position and Ending.
  std::vector<std::array<Path, 3>> Best;
};

} // namespace

std::vector<Dispatch> sweepKernels(const Block &Body, const Target &T,
                                   const Tuning &Known) {
  std::vector<Dispatch> Plan;
  forEachStage(Body, [&](const Stage &S) {
    std::vector<Candidate> Options = stageCandidates(S, T, TunedCandidates);
    Step Source = Step::compute(S);
    if (!S.Factor || readsItsOutput(S))
      return Plan.push_back(
          {Step::Compute, buildKernel(Options[0], Source, T)});
    // The first launch finds cold caches, so it is not recorded.
    Plan.push_back({Step::Compute, buildKernel(Options[0], Source, T)});
    std::string Key = tuningKeyOf(Source);
    llvm::erase_if(Options, [&](const Candidate &C) {
      return Known.hasTried({T.familyName().str(), Key, C.Choice, 0});
    });
    // Densest among the best, so that a fit sees those that compete.
    size_t Taken = std::min(Known.SweepCount, Options.size());
    for (size_t I = 0; I < Taken; ++I) {
      double Share = std::pow(double(I) / double(Taken), 3);
      auto Skipped = size_t(double(Options.size() - Taken) * Share);
      Plan.push_back(
          {Step::Compute, buildKernel(Options[I + Skipped], Source, T), Key});
    }
  });
  return Plan;
}

std::vector<std::vector<Dispatch>>
planKernelsBetween(Block &Body, ArrayRef<std::pair<size_t, size_t>> Runs,
                   const Target &T, const Tuning *Measured) {
  BufferUses Uses(Body);
  std::vector<std::vector<Dispatch>> Plans;
  for (auto [Begin, End] : Runs) {
    Block Steps = ArrayRef<Step>(Body).slice(Begin, End - Begin).vec();
    Plans.push_back(BlockPlan(Steps, Begin, /*InHostLoop=*/false, Uses,
                              Substitution(), T, Measured)
                        .buildAmongPhases());
  }
  return Plans;
}

std::vector<Dispatch> planKernels(Block &Body, const Substitution &Nominal,
                                  const Target &T, const Tuning *Measured) {
  BufferUses Uses(Body);
  return BlockPlan(Body, 0, /*InHostLoop=*/false, Uses, Nominal, T, Measured)
      .build();
}

} // namespace nnc
