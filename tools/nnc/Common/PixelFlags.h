//===- PixelFlags.h - The flags that scale an image's pixels ----*- C++ -*-===//

#ifndef NNC_TOOLS_COMMON_PIXELFLAGS_H
#define NNC_TOOLS_COMMON_PIXELFLAGS_H

#include "Command.h"

#include "compiler/IR/Usage.h"

namespace nnc::tool {

/// A command that reads images defines one of these after itself.
class PixelFlags {
public:
  explicit PixelFlags(Command &Owner);
  /// The mean and deviation that were asked for; both are empty if none was.
  Expected<Usage> resolve() const;

private:
  enum Preset : uint8_t { Raw, Unit, Signed, ImageNet };

  cl::opt<Preset> Pixels;
  cl::list<float> Mean;
  cl::list<float> Deviation;
};

} // namespace nnc::tool

#endif // NNC_TOOLS_COMMON_PIXELFLAGS_H
