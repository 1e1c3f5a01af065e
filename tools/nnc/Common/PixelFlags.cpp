//===- PixelFlags.cpp - The flags that scale an image's pixels ------------===//

#include "PixelFlags.h"

namespace nnc::tool {

PixelFlags::PixelFlags(Command &Owner)
    : Pixels("pixels", cl::desc("The range in which the model takes an image"),
             cl::values(clEnumValN(Raw, "0..255", "As they are"),
                        clEnumValN(Unit, "0..1", "pixel / 255"),
                        clEnumValN(Signed, "-1..1", "pixel / 127.5 - 1"),
                        clEnumValN(ImageNet, "imagenet",
                                   "By ImageNet's mean and std")),
             cl::sub(Owner), cl::cat(options())),
      Mean(
          "mean", cl::CommaSeparated, cl::value_desc("M,..."),
          cl::desc("Images become (pixel - mean) / std, pixels being 0 to 255"),
          cl::sub(Owner), cl::cat(options())),
      Deviation("std", cl::CommaSeparated, cl::value_desc("S,..."),
                cl::desc("See --mean; each takes one value, or one a channel"),
                cl::sub(Owner), cl::cat(options())) {}

Expected<Usage> PixelFlags::resolve() const {
  if (!Pixels.getNumOccurrences())
    return Usage{{Mean.begin(), Mean.end()},
                 {Deviation.begin(), Deviation.end()}};
  if (!Mean.empty() || !Deviation.empty())
    return usageError("give either --pixels, or --mean and --std");
  switch (Pixels) {
  case Raw:
    return Usage{{0}, {1}};
  case Unit:
    return Usage{{0}, {255}};
  case Signed:
    return Usage{{127.5F}, {127.5F}};
  case ImageNet:
    return Usage{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};
  }
  llvm_unreachable("all presets are listed");
}

} // namespace nnc::tool
