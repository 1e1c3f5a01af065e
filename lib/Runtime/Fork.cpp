//===- Fork.cpp - What a forked child may use -----------------------------===//

#include "Runtime/Fork.h"

#include "Runtime/Failure.h"

#include <atomic>
#include <pthread.h>

namespace nnc::rt {

static std::atomic<unsigned> ForksSoFar{0};
static std::atomic<bool> OpenCLStarted{false}, OpenCLInherited{false};

[[maybe_unused]] static const int Registered =
    pthread_atfork(nullptr, nullptr, [] {
      ++ForksSoFar;
      OpenCLInherited = OpenCLStarted.load();
    });

ProcessTag::ProcessTag() : ForkDepth(ForksSoFar) {}

bool ProcessTag::isInherited() const { return ForkDepth != ForksSoFar; }

void claimOpenCL() {
  if (OpenCLInherited)
    fail(NNC_UNAVAILABLE, "%s", ForkProblem);
  OpenCLStarted = true;
}

} // namespace nnc::rt
