//===- MappedFile.cpp - A mapping that outlasts a write -------------------===//

#include "Runtime/MappedFile.h"

#include "Runtime/SignalHook.h"
#include "compiler/Bundle/Format.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace nnc::rt {

/// A signal handler cannot lock, so these are reused but never freed.
struct MappedFile::Registration {
  std::atomic<bool> IsTaken{true}, IsSpoilt{false};
  std::atomic<char *> Begin{nullptr};
  std::atomic<size_t> Size{0};
  Registration *Next = nullptr;
};

static std::atomic<MappedFile::Registration *> Registrations{nullptr};

static MappedFile::Registration *takeRegistration() {
  for (auto *Entry = Registrations.load(); Entry; Entry = Entry->Next)
    if (!Entry->IsTaken.exchange(true))
      return Entry;
  auto *Entry = new MappedFile::Registration;
  while (!Registrations.compare_exchange_weak(Entry->Next, Entry)) {
  }
  return Entry;
}

/// Puts zeros in place of the mapping that holds \p Address, if there is one.
static bool replaceByZeros(const char *Address) {
  for (auto *Entry = Registrations.load(); Entry; Entry = Entry->Next) {
    char *Begin = Entry->Begin;
    if (!Begin || Address < Begin || Address >= Begin + Entry->Size)
      continue;
    Entry->IsSpoilt = true;
    return mmap(Begin, Entry->Size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

static void onBusError(int, siginfo_t *Info, void *Context);
static SignalHook BusErrorHook(SIGBUS, onBusError);

static void onBusError(int, siginfo_t *Info, void *Context) {
  bool IsFault = Info->si_code > 0;
  if (!IsFault || !replaceByZeros(static_cast<char *>(Info->si_addr)))
    BusErrorHook.passOn(Info, Context);
}

static void catchBusErrors() {
  // Not a mutex, which a forked child could inherit locked.
  static std::atomic<bool> IsBusy{false};
  if (IsBusy.exchange(true))
    return;
  BusErrorHook.keepInstalled();
  IsBusy = false;
}

static int64_t nanoseconds(const timespec &Time) {
  // Times beyond the year 2262 wrap, which does no harm to a comparison.
  return static_cast<int64_t>(Time.tv_sec * uint64_t{1'000'000'000} +
                              Time.tv_nsec);
}

MappedFile::MappedFile(int File, const struct stat &Status)
    : Size(Status.st_size), Entry(takeRegistration()),
      ModifiedNs(nanoseconds(Status.st_mtim)),
      StatusChangedNs(nanoseconds(Status.st_ctim)), Links(Status.st_nlink) {
  catchBusErrors();
  Descriptor = fcntl(File, F_DUPFD_CLOEXEC, 0);
  if (Descriptor < 0)
    return;
  // The checksum is about to read every page.
  int Populate = Size <= bundle::MaxResidentBytes ? MAP_POPULATE : 0;
  void *At = mmap(nullptr, Size, PROT_READ, MAP_PRIVATE | Populate, File, 0);
  Data = At == MAP_FAILED ? nullptr : At;
  Entry->IsSpoilt = false;
  Entry->Size = Size;
  Entry->Begin = static_cast<char *>(Data);
}

MappedFile::~MappedFile() {
  Entry->Begin = nullptr;
  Entry->IsTaken = false;
  if (Data)
    munmap(Data, Size);
  if (Descriptor >= 0)
    close(Descriptor);
}

bool MappedFile::isUnchanged(uint64_t Checksum) const {
  catchBusErrors();
  struct stat Now {};
  if (fstat(Descriptor, &Now) != 0 || size_t(Now.st_size) != Size ||
      nanoseconds(Now.st_mtim) != ModifiedNs)
    Entry->IsSpoilt = true;
  // `cp -p` can restore the time of modification, but not that of the status.
  // That also changes, harmlessly, with the mode or when the file is deleted.
  int64_t StatusNs = nanoseconds(Now.st_ctim);
  if (!Entry->IsSpoilt && StatusNs != StatusChangedNs) {
    if (Now.st_nlink == Links &&
        bundle::checksumOfFile(Data, Size, /*IsMapped=*/true) != Checksum)
      Entry->IsSpoilt = true;
    StatusChangedNs = StatusNs;
    Links = Now.st_nlink;
  }
  return !Entry->IsSpoilt;
}

} // namespace nnc::rt
