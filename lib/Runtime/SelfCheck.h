//===- SelfCheck.h - Tells a right back end from a wrong one ----*- C++ -*-===//
//
// Each entry has either a test vector, with answers from the compiler, or a
// cross-check, whose answers come from a second back end on this machine.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_RUNTIME_SELFCHECK_H
#define NNC_RUNTIME_SELFCHECK_H

#include "Runtime/Backend.h"
#include "Runtime/Worker.h"

#include <optional>

namespace nnc::rt {

using TensorData = std::vector<uint8_t>;

/// What a back end gave for a cross-check.
struct Answer {
  /// The first draw of inputs that the model did not refuse, if any.
  std::optional<unsigned> Draw;
  /// The outputs, and then the variables that the entry writes.
  std::vector<TensorData> Outputs;
};
/// One for each of the bundle's cross-checks.
using Answers = std::vector<Answer>;

/// Runs the bundle's test vectors, and fails unless the outputs are right. Then
/// runs the cross-checks, whose answers are for a CrossChecker to judge.
Answers runSelfCheck(const Environment &Env, const Backend &Candidate);

/// Computes the C++ fallback's answers when they are first needed, and keeps
/// them for the next candidate.
class CrossChecker {
public:
  explicit CrossChecker(const Environment &Env);

  bool hasFallback();
  /// Whether the fallback answers sooner than a driver builds a second variant.
  bool isFallbackQuick() const;
  /// If so, has it answer on a thread, while the driver builds the first.
  void startQuickFallback();

  /// Fails unless each of \p Given agrees with \p Second, another variant's
  /// answers, or with the fallback. At least one of the two must exist.
  void judge(const Answers &Given, const Answers *Second);

private:
  /// Says how \p Given differs from the fallback; empty if it does not.
  std::string askFallback(unsigned Check, const Answer &Given,
                          const Answer *Second);

  const Environment &Env;
  std::optional<std::unique_ptr<Backend>> Fallback;
  /// For each cross-check: none, the plain run, or that and the disturbed two.
  std::vector<std::vector<Answer>> FallbackRuns;
  /// Until it is reset, Early may write FallbackRuns.
  std::unique_ptr<Executor> EarlyRunner;
  std::optional<Worker> Early;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_SELFCHECK_H
