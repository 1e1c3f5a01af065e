//===- CrashGuard.cpp - Remembers a build that ended the process ----------===//

#include "Runtime/OpenCL/CrashGuard.h"

#include "Runtime/SignalHook.h"

#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <fcntl.h>
#include <mutex>
#include <sys/file.h>
#include <thread>
#include <unistd.h>

namespace nnc::rt {
namespace {

/// A marker's only byte.
enum class Mark : char {
  Clear = '-',
  Building = 'B',
  PassedOverOnce = 'P',
  BuildingAgain = 'A',
  Crashed = 'C',
};

bool setMark(int Marker, Mark New) { return pwrite(Marker, &New, 1, 0) == 1; }

/// The markers of this process's builds, for the signal handler. A build beyond
/// so many at once is guarded as if no signal could be seen.
constexpr size_t MaxWatched = 32;
struct WatchedMarker {
  std::atomic<int> File{-1};
} Watched[MaxWatched];
std::atomic<pid_t> WatchingProcess{0};
std::atomic<int> RunningHandlers{0};

void onSignal(int Signal, siginfo_t *Info, void *Context);

SignalHook Hooks[] = {{SIGSEGV, onSignal}, {SIGABRT, onSignal},
                      {SIGILL, onSignal},  {SIGFPE, onSignal},
                      {SIGTRAP, onSignal}, {SIGINT, onSignal},
                      {SIGTERM, onSignal}, {SIGHUP, onSignal}};

void onSignal(int Signal, siginfo_t *Info, void *Context) {
  bool IsRequest = Signal == SIGINT || Signal == SIGTERM || Signal == SIGHUP;
  int SavedErrno = errno;
  ++RunningHandlers;
  if (WatchingProcess == getpid())
    for (WatchedMarker &Slot : Watched)
      if (int File = Slot.File; File >= 0)
        setMark(File, IsRequest ? Mark::Clear : Mark::Crashed);
  --RunningHandlers;
  errno = SavedErrno;
  for (const SignalHook &Hook : Hooks)
    if (Hook.signal() == Signal)
      Hook.passOn(Info, Context);
}

/// Puts \p New in a slot that holds \p Old. The hooks are installed only while
/// a slot is in use.
void replaceWatched(int Old, int New) {
  static std::mutex Changing;
  std::lock_guard Lock(Changing);
  WatchingProcess = getpid();
  bool IsReplaced = false, IsAnyWatched = false;
  for (WatchedMarker &Slot : Watched) {
    if (!IsReplaced && Slot.File == Old) {
      Slot.File = New;
      IsReplaced = true;
    }
    IsAnyWatched |= Slot.File >= 0;
  }
  for (SignalHook &Hook : Hooks)
    IsAnyWatched ? Hook.install() : Hook.remove();
  // The caller may now close Old, so no handler may still be writing to it.
  while (RunningHandlers)
    std::this_thread::yield();
}

} // namespace

CrashGuard::CrashGuard(const Cache &Disk, uint64_t Key, bool Insists) {
  if (!Disk.isEnabled())
    return;
  Path = Disk.prepare(format("%s%016" PRIx64, Cache::MarkerPrefix, Key));
  int File = open(Path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (File < 0)
    return;
  // A lock ends with its process, so a marker without one was left over.
  bool IsOurs = flock(File, LOCK_EX | LOCK_NB) == 0;
  Mark Found = Mark::Clear;
  if (pread(File, &Found, 1, 0) != 1)
    Found = Mark::Clear;

  const char *Problem = nullptr;
  if (Found == Mark::Crashed) {
    Problem = "the driver crashed an earlier start while it built the kernels";
  } else if (IsOurs && !Insists && Found == Mark::BuildingAgain) {
    Problem = "two earlier starts ended while the driver built the kernels";
  } else if (IsOurs && !Insists && Found == Mark::Building) {
    Problem = "the last start ended while the driver built the kernels, so "
              "this one passes over them";
    setMark(File, Mark::PassedOverOnce);
  } else if (IsOurs) {
    bool IsRetry = Found == Mark::PassedOverOnce || Found == Mark::Building ||
                   Found == Mark::BuildingAgain;
    setMark(File, IsRetry ? Mark::BuildingAgain : Mark::Building);
    Marker = File;
    replaceWatched(-1, Marker);
    return;
  }
  close(File);
  if (Problem)
    fail(NNC_DEVICE_ERROR, "%s (delete %s to try again)", Problem,
         Path.c_str());
}

CrashGuard::~CrashGuard() {
  if (Marker < 0)
    return;
  replaceWatched(Marker, -1);
  // Another process may have opened the marker already.
  setMark(Marker, Mark::Clear);
  unlink(Path.c_str());
  close(Marker);
}

} // namespace nnc::rt
