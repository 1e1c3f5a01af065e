//===- Backend.cpp - One variant of a model on one device -----------------===//

#include "Runtime/OpenCL/Backend.h"

namespace nnc::rt {

/// A processor reads the bundle's weights themselves, if they have the
/// variant's region in one piece.
static bool canReadInPlace(const Context &Where,
                           const manifest::Variant &Variant, const Blob &File) {
  std::vector<manifest::Segment> Parts = coalesce(*Variant.weights());
  return Where.Dev.kind() == NNC_DEVICE_CPU &&
         !Where.Allocator.allocate_opencl && Parts.size() == 1 &&
         Parts[0].offset() == 0 &&
         Parts[0].file_offset() + regionBytes(Variant.weights_bytes()) <=
             File.Size &&
         isAligned(File.Data + Parts[0].file_offset());
}

static DeviceBuffer loadWeights(const Context &Where,
                                const manifest::Variant &Variant,
                                const Blob &File, bool InPlace) {
  size_t Bytes = Variant.weights_bytes();
  if (InPlace)
    return Where.wrap(File.Data + Variant.weights()->Get(0)->file_offset(),
                      Bytes, CL_MEM_READ_ONLY);

  DeviceBuffer Weights = Where.allocate(Bytes);
  Queue Upload(Where, nullptr, /*Timed=*/false);
  Upload.orDrain([&] {
    Upload.initialize(Weights.get(), Bytes, *Variant.weights(), File);
    Upload.finish();
  });
  return Weights;
}

OpenCLBackend::OpenCLBackend(const Environment &Env,
                             std::shared_ptr<const Context> Shared,
                             const manifest::Variant &Variant,
                             const Cache &Disk)
    : Env(Env), Where(std::move(Shared)), Variant(Variant),
      Kernels(Env, *Where, Disk, Variant),
      WeightsInPlace(canReadInPlace(*Where, Variant, Env.Files.weights())),
      Weights(
          loadWeights(*Where, Variant, Env.Files.weights(), WeightsInPlace)) {}

} // namespace nnc::rt
