//===- Dispatch.cpp - The kernels of an entry, in order -------------------===//

#include "Planner.h"

#include "compiler/Passes/ReplaceBuffers.h"
#include "compiler/Schedule/Chunks.h"

#include "compiler/Passes/OperandLayout.h"
#include "compiler/Schedule/Tuning.h"

#include "llvm/Support/raw_ostream.h"

namespace nnc {
namespace {

class ArenaPlanner {
public:
  MemoryPlan run(ArrayRef<Dispatch> Steps, int64_t Alignment,
                 int64_t BankBytes) {
    follow(Steps);
    Starts.push_back(Kernels + 1);
    MemoryPlan Arena = Planner.finish(Alignment, BankBytes);
    for (auto &[B, Place] : Arena.Places) {
      Place.First = Starts[Place.First];
      Place.Last = Starts[Place.Last + 1] - 1;
    }
    return Arena;
  }

private:
  void follow(ArrayRef<Dispatch> Steps) {
    for (size_t I = 0; I < Steps.size(); ++I) {
      const Dispatch &S = Steps[I];
      auto Inside = [&] {
        if (S.Condition)
          Planner.touch(S.Condition);
        follow(S.Body);
        follow(S.Else);
      };
      if (S.Form == Step::If || S.isPersistent())
        Inside();
      else if (S.Form == Step::Compute)
        add(S.Work, I + 1 < Steps.size() && Steps[I + 1].Overlaps);
      else
        Planner.loop(Inside);
    }
  }

  /// Kernels that overlap are one moment for the planner.
  void add(const Kernel &K, bool NextOverlaps) {
    Planner.touch(K.Body);
    ++Kernels;
    if (NextOverlaps)
      return;
    Planner.advance();
    Starts.push_back(Kernels);
  }

  MemoryPlanner Planner{
      [](const Buffer *B) { return B->Kind == Storage::Temporary; }};
  /// The first kernel of each moment.
  std::vector<unsigned> Starts{0};
  unsigned Kernels = 0;
};

std::string headingOf(const Dispatch &S, const Target &T) {
  static constexpr const char *Forms[] = {"", "repeat", "while", "if"};
  if (S.isPersistent())
    return "persistent";
  if (S.Form != Step::Compute)
    return format("{}{}{}", S.IsPhase ? "" : "host ", Forms[S.Form],
                  S.Count ? " " + toString(S.Count) : "");
  return format("kernel groups={} {} expect={:.1f}us{}",
                describeExtent(S.Work.groups()), S.Work.Choice,
                S.cycles() / T.Model.CyclesPerMicrosecond,
                S.Overlaps ? " overlaps" : "");
}

} // namespace

void forEachKernel(ArrayRef<Dispatch> Steps,
                   function_ref<void(const Dispatch &)> Visit) {
  for (const Dispatch &S : Steps) {
    if (S.isKernel())
      Visit(S);
    forEachKernel(S.Body, Visit);
    forEachKernel(S.Else, Visit);
  }
}

void prepareStages(Block &Body, const Target &T, int64_t LargeResults) {
  layOutOperands(Body, T);
  forEachBlock(Body, [&](Block &Steps) { adaptToStoredWeights(Steps, T); });
  if (!T.isCPU())
    forEachStage(Body, packTerms);
  forEachStage(Body, guardByMask);
  if (!T.isCPU())
    forEachBlock(Body, stackProducts);
  if (T.HasAsyncCopy) {
    joinSummedProducts(Body, LargeResults);
    forEachStage(Body, [&](Stage &S) { foldRescales(S, LargeResults); });
  }
  if (T.HasFastMath)
    forEachStage(Body, approximateActivations);
}

static std::vector<Dispatch> planTier(Block &Body, const Substitution &Nominal,
                                      const Target &T, const Tuning *Measured) {
  forEachBlock(Body, [&](Block &Steps) { chooseWinograd(Steps, T, Measured); });
  bool IsAllLarge = Measured && Measured->TakesAllAsLarge;
  prepareStages(Body, T, IsAllLarge ? 0 : MinLargeResults);
  if (Measured && Measured->SweepCount)
    return sweepKernels(Body, T, *Measured);
  std::optional<std::vector<Dispatch>> Plan =
      planVectorKernels(Body, T, Measured);
  if (!Plan) {
    forEachBlock(Body,
                 [&](Block &Steps) { splitLongReductions(Steps, Nominal, T); });
    Plan = planKernels(Body, Nominal, T, Measured);
  }
  formPersistentKernels(*Plan);
  if (!T.isCPU())
    alternateDirections(*Plan, IsAllLarge ? 0 : MinUncachedBytes);
  return std::move(*Plan);
}

/// Gives \p Steps temporaries of their own, whose lifetimes then span no other
/// tier.
static void renewTemporaries(Block &Steps) {
  BufferMap Own;
  forEachStage(Steps, [&](const Stage &S) {
    for (const Store &Out : S.Stores)
      if (Out.Target->Kind == Storage::Temporary && !Own.count(Out.Target))
        Own[Out.Target] = Buffer::create(*Out.Target);
  });
  forEachStage(Steps, [&](Stage &S) { replaceBuffers(S, Own); });
  forEachBlock(Steps, [&](Block &Inner) {
    for (Step &S : Inner)
      S.Condition = Own.lookup(S.Condition);
  });
}

/// Whether all tiers of \p P must take one layout of the weights. Small weights
/// are worth a copy in the layout that suits each.
static bool sharesWeights(const Program &P) {
  constexpr int64_t MaxCopiedBytes = 16 << 20;
  int64_t Bytes = 0;
  for (const Entry &E : P.Entries)
    forEachStage(E.Body, [&](const Stage &S) {
      for (Expr Load : S.loads())
        if (Load.buffer()->Kind == Storage::Constant)
          Bytes += Load.buffer()->bytes();
    });
  return P.Entries.size() > 1 || Bytes > MaxCopiedBytes;
}

std::vector<std::vector<Dispatch>>
planDispatches(const Program &P, const Target &T, const Tuning *Measured) {
  // Each tier is planned as an entry of its own.
  std::vector<Entry> Copies;
  std::vector<std::vector<SizeTier>> Tiers;
  bool Shares = sharesWeights(P);
  for (Entry E : P.Entries) {
    // Shared weights keep their layout, so tiers join theirs beforehand.
    if (Tiers.emplace_back(sizeTiersOf(E, !T.isCPU())).size() > 1 && Shares &&
        P.Entries.size() == 1)
      forEachBlock(E.Body, stackProducts);
    for (const SizeTier &Tier : Tiers.back()) {
      Copies.push_back(E);
      if (Tier.IsExceeded)
        renewTemporaries(Copies.back().Body);
    }
  }
  if (Shares)
    layOutSharedWeights(Copies, T);

  std::vector<std::vector<Dispatch>> Plans(Tiers.size());
  auto Next = Copies.begin();
  for (size_t I = 0; I < Tiers.size(); ++I) {
    std::vector<Dispatch> *Rest = &Plans[I];
    for (const SizeTier &Tier : Tiers[I]) {
      std::vector<Dispatch> Steps =
          planTier(Next++->Body, Tier.Nominal, T, Measured);
      if (!Tier.IsExceeded) {
        *Rest = std::move(Steps);
        break;
      }
      Dispatch &Choice = Rest->emplace_back(Dispatch{Step::If});
      Choice.Count = logicalNot(Tier.IsExceeded);
      Choice.Tier = int(&Tier - Tiers[I].data());
      Choice.Body = std::move(Steps);
      Rest = &Choice.Else;
    }
    layOutPanels(Plans[I], /*OwnsWeights=*/P.Entries.size() == 1, T);
  }
  return Plans;
}

MemoryPlan planArena(ArrayRef<Dispatch> Steps, int64_t Alignment,
                     int64_t BankBytes) {
  return ArenaPlanner().run(Steps, Alignment, BankBytes);
}

void print(ArrayRef<Dispatch> Steps, const Target &T, llvm::raw_ostream &OS,
           unsigned Indent) {
  for (const Dispatch &S : Steps) {
    OS.indent(Indent) << headingOf(S, T) << " {\n";
    for (const Schedule &Sched : S.Work.Schedules)
      OS.indent(Indent + 2) << "schedule " << Sched.str() << '\n';
    print(S.Work.Source, OS, Indent + 2);
    print(S.Body, T, OS, Indent + 2);
    print(S.Else, T, OS, Indent + 2);
    OS.indent(Indent) << "}\n";
  }
}

} // namespace nnc
