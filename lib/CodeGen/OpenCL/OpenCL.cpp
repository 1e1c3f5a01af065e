//===- OpenCL.cpp - Writes a target's kernels -----------------------------===//

#include "KernelWriter.h"

#include "compiler/Schedule/Tuning.h"

#include "llvm/Support/raw_ostream.h"

namespace nnc {
namespace {

/// \p Counters are those of the repeats that the host is running.
void writeLaunches(ArrayRef<Dispatch> Steps, KernelWriter &Kernels,
                   const Regions &Where, const Index &Counters,
                   std::vector<Launch> &Launches) {
  for (const Dispatch &S : Steps) {
    if (S.Form == Step::Compute) {
      Launches.push_back(
          S.isPersistent()
              ? Kernels.writePersistentKernel(S.Body, Where, Counters)
              : Kernels.writeKernel(S.Work, Where, Counters));
      continue;
    }
    Index Inner = Counters;
    if (S.Counter)
      Inner.push_back(S.Counter);
    writeLaunches(S.Body, Kernels, Where, Inner, Launches);
    writeLaunches(S.Else, Kernels, Where, Inner, Launches);
  }
}

void noteKernels(ArrayRef<Dispatch> Steps, const Target &T, Tuning &Measured) {
  forEachKernel(Steps, [&](const Dispatch &S) {
    Measured.noteKernel({T.familyName().str(), S.Key,
                         nameChoice(S.Work.Choice, S.IsPhase),
                         S.cycles() / T.Model.CyclesPerMicrosecond});
  });
}

} // namespace

OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             PlaceConstant Place, Tuning *Measured) {
  OpenCLProgram Result{T};
  bool UsesRefinement = false;
  for (std::vector<Dispatch> &Steps : planDispatches(P, T, Measured)) {
    forEachKernel(
        Steps, [&](const Dispatch &S) { UsesRefinement |= S.Work.isAsync(); });
    MemoryPlan Arena = planArena(Steps, RegionAlignment);
    Result.Entries.push_back({std::move(Steps), std::move(Arena)});
  }
  if (!T.Refines.empty() && !UsesRefinement) {
    Result.For = *findTarget(T.Refines);
    Result.For.PersistentGroupSize = T.PersistentGroupSize;
  }

  KernelWriter Kernels(P, Result.For);
  MemoryPlan State = layOutState(P);
  for (auto [E, Plan] : llvm::zip(P.Entries, Result.Entries)) {
    writeLaunches(Plan.Steps, Kernels, {E, Plan.Arena, State, Place}, {},
                  Plan.Launches);
    if (Measured)
      noteKernels(Plan.Steps, T, *Measured);
  }
  Result.Source = Kernels.source();
  Result.LocalBytes = Kernels.localBytes();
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
      OS << format("kernel groups={} {} {{\n", S.Work.Groups, S.Work.Choice);
      StmtList Body = emitKernel(S.Work, T);
      bindValues(Body);
      print(Body, OS, 2);
      OS << "}\n";
    });
}

} // namespace nnc
