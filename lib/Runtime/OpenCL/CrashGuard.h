//===- CrashGuard.h - Remembers a build that ended the process --*- C++ -*-===//

#ifndef NNC_RUNTIME_OPENCL_CRASHGUARD_H
#define NNC_RUNTIME_OPENCL_CRASHGUARD_H

#include "Runtime/Cache.h"

namespace nnc::rt {

/// While a driver builds and first runs a program, this holds a locked marker
/// in the cache. A marker that is left over tells the next start how the
/// process ended:
///
///   by a crash's signal         the program is passed over from then on;
///   by SIGINT, SIGTERM, SIGHUP  that was the user, so it is tried again;
///   otherwise                   it is passed over once, and for good if the
///                               next try ends likewise. The cause may be a
///                               stack overflow, exit() or any SIGKILL.
class CrashGuard {
public:
  /// Fails if the program with \p Key is to be passed over. \p Insists tries it
  /// even so, unless it is known to crash.
  CrashGuard(const Cache &Disk, uint64_t Key, bool Insists);
  CrashGuard(const CrashGuard &) = delete;
  ~CrashGuard();

private:
  std::string Path;
  /// Negative if there is no cache, or another load holds the marker.
  int Marker = -1;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_OPENCL_CRASHGUARD_H
