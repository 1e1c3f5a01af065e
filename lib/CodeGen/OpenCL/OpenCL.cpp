//===- OpenCL.cpp - Writes a target's kernels and their plan --------------===//

#include "KernelWriter.h"
#include "Relay.h"

#include "compiler/CodeGen/Tuning.h"

#include "llvm/Support/raw_ostream.h"

namespace nnc {
namespace {

std::vector<KernelStep> planLaunches(const Entry &E, const Target &T,
                                     const Tuning *Measured) {
  std::vector<KernelStep> Steps = planKernels(E.Body, T, Measured);
  formRelays(Steps);
  return Steps;
}

class ArenaPlanner {
public:
  /// The lifetimes in the result count kernels.
  MemoryPlan run(ArrayRef<KernelStep> Steps) {
    follow(Steps);
    Starts.push_back(Kernels + 1);
    MemoryPlan Arena = Planner.finish(RegionAlignment);
    for (auto &[B, Place] : Arena.Places) {
      Place.First = Starts[Place.First];
      Place.Last = Starts[Place.Last + 1] - 1;
    }
    return Arena;
  }

private:
  void follow(ArrayRef<KernelStep> Steps) {
    for (size_t I = 0; I < Steps.size(); ++I) {
      const KernelStep &S = Steps[I];
      auto Inside = [&] {
        if (S.Condition)
          Planner.touch(S.Condition);
        follow(S.Body);
        follow(S.Else);
      };
      if (S.Form == Step::If || S.isRelay())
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

  MemoryPlanner Planner{isTemporary};
  /// The first kernel of each moment.
  std::vector<unsigned> Starts{0};
  unsigned Kernels = 0;
};

class PlanWriter {
public:
  PlanWriter(KernelWriter &Kernels, const Regions &Where)
      : Kernels(Kernels), Where(Where) {}

  std::vector<PlanStep> write(ArrayRef<KernelStep> Steps) {
    std::vector<PlanStep> Plan;
    for (const KernelStep &S : Steps)
      Plan.push_back(write(S));
    return Plan;
  }

private:
  PlanStep write(const KernelStep &S) {
    PlanStep Out{S.Form};
    if (S.Form == Step::Compute) {
      Out.Kernel = S.isRelay() ? Kernels.writeRelay(S.Body, Where, Counters)
                               : Kernels.writeKernel(S.Work, Where, Counters);
      return Out;
    }
    if (S.Counter) {
      Out.Count = S.Counter.extent();
      Counters.push_back(S.Counter);
    } else {
      Out.Condition = Where.Arena.offsetOf(S.Condition);
    }
    Out.Body = write(S.Body);
    Out.Else = write(S.Else);
    if (S.Counter)
      Counters.pop_back();
    return Out;
  }

  KernelWriter &Kernels;
  const Regions &Where;
  /// Those of the repeats that the host is running.
  Index Counters;
};

void noteKernels(ArrayRef<KernelStep> Steps, const Target &T,
                 Tuning &Measured) {
  for (const KernelStep &S : Steps) {
    if (S.Form == Step::Compute && !S.isRelay())
      Measured.noteKernel(T, S.Key, nameChoice(S.Work.Choice, S.IsLeg),
                          S.Work.Cycles);
    noteKernels(S.Body, T, Measured);
    noteKernels(S.Else, T, Measured);
  }
}

std::string headingOf(const KernelStep &S, const Target &T) {
  static constexpr const char *Forms[] = {"", "repeat", "while", "if"};
  if (S.isRelay())
    return "relay";
  if (S.Form != Step::Compute)
    return format("{}{}", S.IsLeg ? "" : "host ", Forms[S.Form]);
  return format("kernel groups={} {} expect={:.1f}us{}", S.Work.Groups,
                S.Work.Choice, S.Work.Cycles / T.Model.CyclesPerMicrosecond,
                S.Overlaps ? " overlaps" : "");
}

void print(ArrayRef<KernelStep> Steps, const Target &T, llvm::raw_ostream &OS,
           unsigned Indent) {
  for (const KernelStep &S : Steps) {
    OS.indent(Indent) << headingOf(S, T) << " {\n";
    for (const Schedule &How : S.Work.Schedules)
      OS.indent(Indent + 2) << "schedule " << How.str() << '\n';
    print(S.Work.Source, OS, Indent + 2);
    print(S.Body, T, OS, Indent + 2);
    print(S.Else, T, OS, Indent + 2);
    OS.indent(Indent) << "}\n";
  }
}

} // namespace

OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             PlaceConstant Place, Tuning *Measured) {
  OpenCLProgram Result;
  KernelWriter Kernels(P, T);
  MemoryPlan State = layOutState(P);
  for (const Entry &E : P.Entries) {
    std::vector<KernelStep> Steps = planLaunches(E, T, Measured);
    MemoryPlan Arena = ArenaPlanner().run(Steps);
    Regions Where{E, Arena, State, Place};
    Result.Entries.push_back({PlanWriter(Kernels, Where).write(Steps), Arena});
    if (Measured)
      noteKernels(Steps, T, *Measured);
  }
  Result.Source = Kernels.source();
  Result.LocalBytes = Kernels.localBytes();
  return Result;
}

void printKernels(const Program &P, const Target &T, const Tuning *Measured,
                  llvm::raw_ostream &OS) {
  for (const Entry &E : P.Entries) {
    OS << "entry " << quoteName(E.Name) << " {\n";
    print(planLaunches(E, T, Measured), T, OS, 2);
    OS << "}\n";
  }
}

} // namespace nnc
