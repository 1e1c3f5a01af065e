//===- Candidates.cpp - The ways to run one stage -------------------------===//

#include "Candidates.h"

namespace nnc {

std::vector<Candidate> stageCandidates(const Stage &S, const Target &T,
                                       size_t Count) {
  auto Flat = std::make_shared<Stage>(flatten(S));
  // An asynchronous instruction costs a bundle a second variant, and its first
  // start a second build. A small stage is worth that only if it is measured.
  constexpr int64_t MinAsyncOperations = 1 << 25;
  bool AllowsAsync = Count > 1 || S.operations() >= MinAsyncOperations;
  std::vector<KernelSchedule> Schedules;
  std::vector<Candidate> Options;
  if (S.Form == Stage::Attend) {
    Schedules = searchMatrixAttention(*Flat, T, Count);
    if (Schedules.empty())
      Options = tiledAttentionCandidates(S, T, Count);
  } else {
    StageSummary P(*Flat);
    Schedules = searchKernel(P, T, Count);
    llvm::append_range(Schedules, searchMatrixGemm(P, T, Count));
  }
  for (const KernelSchedule &K : Schedules)
    if (AllowsAsync || !K.Sched.isAsync())
      Options.push_back(
          {K.str(), K.Time, [Flat, K, &T] { return makeKernel(*Flat, K, T); }});
  assert(!Options.empty() && "one point for each work-item always fits");
  keepBest(Options, Options.size(), T);
  return Options;
}

} // namespace nnc
