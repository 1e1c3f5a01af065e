//===- CompileFlags.h - The flags of commands that compile ------*- C++ -*-===//

#ifndef NNC_TOOLS_COMPILEFLAGS_H
#define NNC_TOOLS_COMPILEFLAGS_H

#include "Command.h"

#include "compiler/Driver/Driver.h"

namespace nnc {

enum class TargetSet : uint8_t {
  /// With the targets that refine the named ones, and those behind them.
  ForBundle,
  AsNamed,
};

/// The target for the best device that \p DeviceSpec matches, or `generic`.
const Target &nativeTarget(const std::string &DeviceSpec);

Expected<Tuning> readTuning(const std::string &Path);

/// A command that compiles a model defines one of these after itself.
class CompileFlags {
public:
  explicit CompileFlags(Command &Owner);
  bool namesTargets() const { return !Targets.empty(); }
  /// `native` is the target for the best device that \p DeviceSpec matches.
  Expected<CompileOptions>
  resolve(const std::string &DeviceSpec = "",
          TargetSet Which = TargetSet::ForBundle) const;
  /// For a command that is given a bundle, which is already compiled: the one
  /// --target that chooses its variant, or empty. Other flags are an error.
  Expected<std::string> variantOfBundle(const Command &Owner) const;

  /// The category of these flags.
  static cl::OptionCategory &options();

private:
  cl::list<std::string> Targets;
  cl::opt<Precision> Floats;
  cl::list<std::string> KeepSingle;
  cl::opt<std::string> TuningPath;
  cl::opt<unsigned> Batch;
  cl::list<std::string> InputShapes;
  cl::list<std::string> Dimensions;
  cl::list<std::string> Keep;
  cl::opt<bool> KeepAll;
  cl::opt<bool> NoPersistentKernels;
};

} // namespace nnc

#endif // NNC_TOOLS_COMPILEFLAGS_H
