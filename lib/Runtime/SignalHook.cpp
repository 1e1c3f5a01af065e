//===- SignalHook.cpp - A signal handler ahead of the program's -----------===//

#include "Runtime/SignalHook.h"

namespace nnc::rt {

struct sigaction SignalHook::current() const {
  struct sigaction Action {};
  sigaction(Signal, nullptr, &Action);
  return Action;
}

void SignalHook::replace(const struct sigaction &Action) {
  Previous = Action;
  struct sigaction Hook = Action;
  Hook.sa_sigaction = Own;
  Hook.sa_flags =
      (Action.sa_flags & (SA_RESTART | SA_NODEFER)) | SA_SIGINFO | SA_ONSTACK;
  IsInstalled = sigaction(Signal, &Hook, nullptr) == 0;
}

void SignalHook::install() {
  // A hook on an ignored signal would interrupt system calls.
  if (struct sigaction Now = current();
      !IsInstalled && Now.sa_handler != SIG_IGN)
    replace(Now);
}

void SignalHook::keepInstalled() {
  if (struct sigaction Now = current();
      !IsInstalled || Now.sa_handler == SIG_DFL || Now.sa_flags & SA_RESETHAND)
    replace(Now);
}

void SignalHook::remove() {
  if (IsInstalled && current().sa_sigaction == Own)
    IsInstalled = sigaction(Signal, &Previous, nullptr) != 0;
}

void SignalHook::passOn(siginfo_t *Info, void *Context) const {
  bool IsFault = Info->si_code > 0;
  bool IsIgnored = Previous.sa_handler == SIG_IGN;
  if (IsIgnored && !IsFault)
    return;
  bool IsFatal = IsIgnored || Previous.sa_handler == SIG_DFL;
  if (IsFatal || Previous.sa_flags & SA_RESETHAND)
    std::signal(Signal, SIG_DFL);
  if (IsFatal)
    std::raise(Signal);
  else if (Previous.sa_flags & SA_SIGINFO)
    Previous.sa_sigaction(Signal, Info, Context);
  else
    Previous.sa_handler(Signal);
}

} // namespace nnc::rt
