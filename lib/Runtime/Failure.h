//===- Failure.h - Errors and logging inside the runtime --------*- C++ -*-===//
//
// The runtime throws Failure; Api.cpp turns it into a status and a message.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_RUNTIME_FAILURE_H
#define NNC_RUNTIME_FAILURE_H

#include "nnc/runtime.h"

#include <string>

#define NNC_PRINTF(Pattern)                                                    \
  __attribute__((format(printf, Pattern, (Pattern) + 1)))

namespace nnc::rt {

struct Failure {
  nnc_status Status = NNC_OK;
  std::string Message;
  /// Set if the driver's compiler refused a program, as it will again.
  bool IsBuildFailure = false;
};

NNC_PRINTF(1) std::string format(const char *Pattern, ...);

[[noreturn]] NNC_PRINTF(2) void fail(nnc_status Status, const char *Pattern,
                                     ...);

/// The exception that is being handled, whatever its type.
Failure currentFailure() noexcept;

/// Calls \p Action and returns its failure, or one with the status NNC_OK.
template <typename Fn> Failure attempt(const Fn &Action) noexcept {
  try {
    Action();
    return {};
  } catch (...) {
    return currentFailure();
  }
}

/// The application's log callback, if it gave one.
struct Logger {
  nnc_log_fn Callback = nullptr;
  void *User = nullptr;

  NNC_PRINTF(3)
  void operator()(nnc_log_level Level, const char *Pattern, ...) const;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_FAILURE_H
