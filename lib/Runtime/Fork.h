//===- Fork.h - What a forked child may use ---------------------*- C++ -*-===//
//
// A child of fork() has none of its parent's threads, so an OpenCL driver that
// the parent started waits for ever in it. The child may neither call nor
// release anything of OpenCL, nor join a thread of the runtime.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_RUNTIME_FORK_H
#define NNC_RUNTIME_FORK_H

namespace nnc::rt {

constexpr const char *ForkProblem =
    "OpenCL cannot be used in a process that was forked after its parent used "
    "it (fork first, or start the process with exec or spawn)";

/// Remembers the process in which it was made.
class ProcessTag {
public:
  ProcessTag();
  /// Whether this process is a fork of that one. Safe in a signal handler.
  bool isInherited() const;

private:
  unsigned ForkDepth;
};

/// Notes that this process is about to start OpenCL's drivers. Fails if an
/// ancestor did.
void claimOpenCL();

} // namespace nnc::rt

#endif // NNC_RUNTIME_FORK_H
