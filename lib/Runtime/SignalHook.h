//===- SignalHook.h - A signal handler ahead of the program's ---*- C++ -*-===//

#ifndef NNC_RUNTIME_SIGNALHOOK_H
#define NNC_RUNTIME_SIGNALHOOK_H

#include <csignal>

namespace nnc::rt {

/// Lets the runtime see a signal first. Its handler calls passOn() for whatever
/// it does not resolve, so the application sees no difference. Callers must not
/// install or remove one hook on two threads at once.
class SignalHook {
public:
  using Handler = void (*)(int, siginfo_t *, void *);

  constexpr SignalHook(int Signal, Handler Own) : Signal(Signal), Own(Own) {}

  int signal() const { return Signal; }

  /// Does nothing if the hook is installed, even under a later handler, which
  /// may pass signals on to it.
  void install();
  /// Also moves ahead of a later handler with SA_RESETHAND, such as that of the
  /// LLVM in a driver: under it, a signal on a second thread would be fatal.
  void keepInstalled();
  /// Leaves the hook in place if a later handler may pass signals on to it.
  void remove();

  void passOn(siginfo_t *Info, void *Context) const;

private:
  struct sigaction current() const;
  void replace(const struct sigaction &Action);

  int Signal;
  Handler Own;
  bool IsInstalled = false;
  struct sigaction Previous {};
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_SIGNALHOOK_H
