//===- OpenCL.cpp - Writes a target's kernels -----------------------------===//

#include "KernelWriter.h"

#include "compiler/Schedule/Tuning.h"

#include "llvm/Support/raw_ostream.h"

namespace nnc {
namespace {

/// Whether each kernel of \p Steps should fetch the next one's weights, as they
/// are too many to stay in the cache between runs.
bool fetchesAhead(ArrayRef<Dispatch> Steps, const Target &T) {
  // About what an H100's shared cache keeps.
  constexpr int64_t MinUncachedBytes = 30 << 20;
  int64_t Bytes = 0;
  // A decoder's step is bound by memory as it is.
  for (const Dispatch &S : Steps)
    if (S.isKernel() && !S.Work.ReadsEarly)
      forEachStage(S.Work.Source, [&](const Stage &Work) {
        if (Work.Factor)
          for (Expr Load : collect(Work.Factor, Op::Load))
            if (Load.buffer()->Kind == Storage::Constant)
              Bytes += Load.buffer()->bytes();
      });
  return Bytes >= MinUncachedBytes && T.Builtins.contains("fetch_weights");
}

/// \p Counters are those of the repeats that the host is running.
void writeLaunches(ArrayRef<Dispatch> Steps, KernelWriter &Kernels,
                   const Regions &Where, const Index &Counters, const Target &T,
                   std::vector<Launch> &Launches) {
  bool Fetches = fetchesAhead(Steps, T), FollowsKernel = false;
  for (const Dispatch &S : Steps) {
    bool LastFetches = std::exchange(FollowsKernel, S.isKernel()) && Fetches;
    if (S.Form == Step::Compute) {
      Launch Next = S.isPersistent()
                        ? Kernels.writePersistentKernel(S.Body, Where, Counters)
                        : Kernels.writeKernel(S.Work, Where, Counters, Fetches);
      // A pipeline hides the memory's latency by itself.
      if (LastFetches && S.Work.Tiles.empty())
        KernelWriter::fetchAhead(Launches.back(), Next, Where);
      Launches.push_back(std::move(Next));
      continue;
    }
    Index Inner = Counters;
    if (S.Counter)
      Inner.push_back(S.Counter);
    writeLaunches(S.Body, Kernels, Where, Inner, T, Launches);
    writeLaunches(S.Else, Kernels, Where, Inner, T, Launches);
  }
}

void noteKernels(ArrayRef<Dispatch> Steps, const Target &T, Tuning &Measured) {
  forEachKernel(Steps, [&](const Dispatch &S) {
    Measured.noteKernel({T.familyName().str(), S.Key,
                         nameChoice(S.Work.Choice, S.IsPhase),
                         S.cycles() / T.Model.CyclesPerMicrosecond});
  });
}

/// All entries use one arena. Makes each bank as large as any of them needs,
/// and gives the cuts.
std::vector<int64_t>
shareBanks(llvm::MutableArrayRef<OpenCLProgram::EntryPlan> Entries) {
  std::vector<int64_t> Cuts;
  for (size_t Bank = 0;; ++Bank) {
    int64_t End = 0;
    bool IsLast = true;
    for (const OpenCLProgram::EntryPlan &E : Entries) {
      bool GoesOn = Bank < E.Arena.Cuts.size();
      End = std::max(End, GoesOn ? E.Arena.Cuts[Bank] : E.Arena.Bytes);
      IsLast &= !GoesOn;
    }
    if (IsLast)
      return Cuts;
    Cuts.push_back(End);
    for (OpenCLProgram::EntryPlan &E : Entries)
      if (Bank < E.Arena.Cuts.size())
        E.Arena.insertGap(E.Arena.Cuts[Bank], End - E.Arena.Cuts[Bank]);
  }
}

} // namespace

OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             PlaceConstant Place, Tuning *Measured) {
  return generateOpenCL(P, T, planDispatches(P, T, Measured), Place, Measured);
}

OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             std::vector<std::vector<Dispatch>> Plans,
                             PlaceConstant Place, Tuning *Measured) {
  OpenCLProgram Result{T};
  bool UsesRefinement = false;
  for (std::vector<Dispatch> &Steps : Plans) {
    forEachKernel(
        Steps, [&](const Dispatch &S) { UsesRefinement |= S.Work.isAsync(); });
    MemoryPlan Arena = planArena(Steps, RegionAlignment, T.BankBytes);
    Result.Entries.push_back({std::move(Steps), std::move(Arena)});
  }
  if (!T.PtxTarget.empty() && !UsesRefinement) {
    Result.For = *findTarget(T.Refines);
    Result.For.PersistentGroupSize = T.PersistentGroupSize;
  }

  KernelWriter Kernels(P, Result.For);
  MemoryPlan State = layOutState(P, T.BankBytes);
  Result.Cuts = {{}, shareBanks(Result.Entries), State.Cuts};
  int64_t WeightBytes = 0;
  auto PlaceInBank = [&](const Buffer *B) {
    std::vector<int64_t> &Cuts = Result.Cuts.Weights;
    int64_t Offset = Place(B), End = Offset + B->bytes();
    int64_t LastBank = Cuts.empty() ? 0 : Cuts.back();
    if (Offset >= WeightBytes && Offset > LastBank && End > Offset &&
        End - LastBank > T.BankBytes)
      Cuts.push_back(Offset);
    WeightBytes = std::max(WeightBytes, End);
    return Offset;
  };
  for (auto [E, Plan] : llvm::zip(P.Entries, Result.Entries)) {
    writeLaunches(Plan.Steps, Kernels,
                  {E, Plan.Arena, State, PlaceInBank, &Result.Cuts}, {}, T,
                  Plan.Launches);
    if (Measured)
      noteKernels(Plan.Steps, T, *Measured);
  }
  Result.Source = Kernels.source();
  Result.NarrowSource = Kernels.narrowSource();
  Result.LocalBytes = Kernels.localBytes();
  Result.ReadsImages = Kernels.readsImages();
  Result.Sizes = Kernels.sizes();
  return Result;
}

void printKernels(const Program &P, const Target &T, const Tuning *Measured,
                  llvm::raw_ostream &OS) {
  for (auto [E, Steps] : llvm::zip(P.Entries, planDispatches(P, T, Measured))) {
    OS << "entry " << quoteName(E.Name) << " {\n";
    print(Steps, T, OS, 2);
    OS << "}\n";
  }
}

void printKernelIR(const Program &P, const Target &T, const Tuning *Measured,
                   llvm::raw_ostream &OS) {
  for (const std::vector<Dispatch> &Steps : planDispatches(P, T, Measured))
    forEachKernel(Steps, [&](const Dispatch &S) {
      OS << format("kernel groups={} {} {{\n", describeExtent(S.Work.groups()),
                   S.Work.Choice);
      StmtList Body = emitKernel(S.Work, T);
      bindValues(Body);
      print(Body, OS, 2);
      OS << "}\n";
    });
}

} // namespace nnc
