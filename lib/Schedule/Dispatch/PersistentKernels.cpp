//===- PersistentKernels.cpp - Several kernels in one launch --------------===//

#include "Planner.h"

#include "GlobalUses.h"

namespace nnc {
namespace {

/// Each input and output is an argument, and those are limited to 4 KB.
constexpr size_t MaxPorts = 256;
/// Drivers compile a persistent kernel as one function.
constexpr size_t MaxPhases = 160;

/// An upper bound, as the kernels of a loop may share theirs.
size_t countPorts(const Dispatch &S) {
  size_t Count = llvm::count_if(
      llvm::make_first_range(GlobalUses(S.Work.Body).Of), [](const Buffer *B) {
        return B->Kind == Storage::Input || B->Kind == Storage::Output;
      });
  for (const Dispatch &Inner : S.Body)
    Count += countPorts(Inner);
  return Count;
}

size_t countKernels(const Dispatch &S) {
  size_t Count = S.Form == Step::Compute;
  for (const Dispatch &Inner : S.Body)
    Count += countKernels(Inner);
  return Count;
}

/// Lets independent neighbours, such as a detector's heads, run side by side.
void markOverlaps(llvm::MutableArrayRef<Dispatch> Phases) {
  std::optional<GlobalUses> Running;
  for (Dispatch &S : Phases) {
    if (S.Form != Step::Compute) {
      markOverlaps(S.Body);
      Running.reset();
      continue;
    }
    GlobalUses Own(S.Work.Body);
    S.Overlaps = Running && !Own.conflictWith(*Running);
    if (S.Overlaps)
      Running->add(S.Work.Body);
    else
      Running = std::move(Own);
  }
}

/// How many of \p Steps, from the first on, fit into one persistent kernel.
size_t countPhases(ArrayRef<Dispatch> Steps) {
  size_t Count = 0, Kernels = 0, Ports = 0;
  for (const Dispatch &S : Steps) {
    if (!S.IsPhase || (Kernels += countKernels(S)) > MaxPhases ||
        (Ports += countPorts(S)) > MaxPorts)
      break;
    ++Count;
  }
  return Count;
}

} // namespace

void formPersistentKernels(std::vector<Dispatch> &Steps) {
  std::vector<Dispatch> Joined;
  for (llvm::MutableArrayRef<Dispatch> Rest = Steps; !Rest.empty();) {
    size_t Count = countPhases(Rest);
    if (Count > 1 || (Count == 1 && Rest[0].Form == Step::Repeat)) {
      Dispatch &Launch = Joined.emplace_back();
      std::move(Rest.begin(), Rest.begin() + Count,
                std::back_inserter(Launch.Body));
      markOverlaps(Launch.Body);
    } else {
      Count = 1;
      Rest[0].IsPhase = false;
      formPersistentKernels(Rest[0].Body);
      formPersistentKernels(Rest[0].Else);
      Joined.push_back(std::move(Rest[0]));
    }
    Rest = Rest.drop_front(Count);
  }
  Steps = std::move(Joined);
}

} // namespace nnc
