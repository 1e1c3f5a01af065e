//===- CompileFlags.cpp - The flags of commands that compile --------------===//

#include "CompileFlags.h"
#include "Common/Session.h"

#include "compiler/Schedule/Tuning.h"

namespace nnc {
namespace {

Error refuseRange(StringRef Option, StringRef Sizes) {
  if (!Sizes.contains(".."))
    return Error::success();
  return usageError(
      format("{} cannot take the range {}: nnc fixes every size at "
             "compile time, so compile once for each size",
             Option, quoteName(Sizes)));
}

Expected<std::pair<std::string, int64_t>> parseDimension(StringRef Flag) {
  auto [Name, Text] = Flag.rsplit('=');
  NNC_TRY(refuseRange("--dim", Text));
  int64_t Extent = 0;
  if (Text.getAsInteger(10, Extent) || Extent < 0)
    return usageError(format("--dim takes NAME=7, not {}", quoteName(Flag)));
  return std::pair(Name.str(), Extent);
}

/// A name may hold any character, so the last `=` ends it.
Expected<std::pair<std::string, Shape>> parseInputShape(StringRef Flag) {
  auto [Name, Text] = Flag.rsplit('=');
  NNC_TRY(refuseRange("--input-shape", Text));
  SmallVector<StringRef> Extents;
  if (!Text.empty())
    Text.split(Extents, 'x');
  Shape Dims;
  bool IsValid = Flag.contains('=');
  for (StringRef Extent : Extents)
    IsValid &=
        !Extent.getAsInteger(10, Dims.emplace_back()) && Dims.back() >= 0;
  if (!IsValid)
    return usageError(format("--input-shape takes NAME=1x224x224x3, not {}",
                             quoteName(Flag)));
  return std::pair(Name.str(), Dims);
}

Expected<std::vector<Target>> resolveTargets(std::vector<std::string> Names,
                                             const std::string &DeviceSpec,
                                             TargetSet Which) {
  if (Names.empty())
    Names = {"native", "generic"};
  // A named family covers all its devices; `native` is for this one alone.
  if (Which == TargetSet::ForBundle)
    for (const Target &T : allTargets())
      if (!T.Refines.empty() && llvm::is_contained(Names, T.Refines))
        Names.push_back(T.Name.str());
  for (std::string &Name : Names) {
    if (Name == "native")
      Name = nativeTarget(DeviceSpec).Name.str();
    if (!findTarget(Name))
      return usageError(format("there is no target {}", quoteName(Name)));
  }
  if (Which == TargetSet::ForBundle)
    for (const Target &T : allTargets())
      if (llvm::is_contained(Names, T.Name))
        Names.push_back(T.familyName().str());
  std::vector<Target> Targets;
  llvm::copy_if(
      allTargets(), std::back_inserter(Targets),
      [&](const Target &T) { return llvm::is_contained(Names, T.Name); });
  return Targets;
}

StringRef targetHelp() {
  static const std::string Text = [] {
    std::string Names = "native";
    for (const Target &T : allTargets())
      Names += ", " + T.Name.str();
    return format("Targets: {} (default: native,generic)", Names);
  }();
  return Text;
}

} // namespace

const Target &nativeTarget(const std::string &DeviceSpec) {
  const Target *Best = nullptr;
  // Compiling needs no device.
  llvm::consumeError(
      tool::forEachDevice(DeviceSpec, [&](const nnc_device_info &Device) {
        DeviceKind Kind = Device.type == NNC_DEVICE_CPU   ? DeviceKind::CPU
                          : Device.type == NNC_DEVICE_GPU ? DeviceKind::GPU
                                                          : DeviceKind::Any;
        if (!Best)
          Best = &targetForDevice(Kind, Device.vendor, Device.extensions,
                                  Device.nvidia_capability);
      }));
  return Best ? *Best : allTargets().back();
}

Expected<Tuning> readTuning(const std::string &Path) {
  NNC_LET(File, tool::withContext(mapFile(Path), Path));
  return tool::withContext(Tuning::parse(File->getBuffer()), Path);
}

CompileFlags::CompileFlags(Command &Owner)
    : Targets("target", cl::CommaSeparated, cl::value_desc("T,..."),
              cl::desc(targetHelp()), cl::sub(Owner), cl::cat(options())),
      Floats("precision", cl::desc("How float tensors are stored"),
             cl::values(clEnumValN(Precision::Single, "fp32",
                                   "As the model has them (default)"),
                        clEnumValN(Precision::Half, "fp16",
                                   "As halves, where that is safe")),
             cl::sub(Owner), cl::cat(options())),
      KeepSingle("keep-fp32", cl::value_desc("NAME"),
                 cl::desc("With fp16, leave a tensor fp32; may be repeated"),
                 cl::sub(Owner), cl::cat(options())),
      TuningPath(
          "tuning", cl::value_desc("FILE"),
          cl::desc("Choose kernels by the times that `nnc tune` measured"),
          cl::sub(Owner), cl::cat(options())),
      Batch("batch", cl::value_desc("N"),
            cl::desc("Take N items a run, along each tensor's first dimension"),
            cl::sub(Owner), cl::cat(options())),
      InputShapes("input-shape", cl::value_desc("NAME=1x224x224x3"),
                  cl::desc("Give an input another shape; may be repeated"),
                  cl::sub(Owner), cl::cat(options())),
      Dimensions(
          "dim", cl::value_desc("NAME=7"),
          cl::desc("Fix a named dimension of an ONNX model; may be repeated"),
          cl::sub(Owner), cl::cat(options())),
      Keep("keep", cl::value_desc("NAME"),
           cl::desc("Make an inner tensor a further output; may be repeated"),
           cl::sub(Owner), cl::cat(options())),
      KeepAll("keep-all", cl::desc("Make every operator's results outputs"),
              cl::sub(Owner), cl::cat(options())),
      NoPersistentKernels("no-relays",
                          cl::desc("Give each kernel a launch of its own"),
                          cl::sub(Owner), cl::cat(options())) {}

Expected<CompileOptions> CompileFlags::resolve(const std::string &DeviceSpec,
                                               TargetSet Which) const {
  CompileOptions Options;
  NNC_LET(Chosen,
          resolveTargets({Targets.begin(), Targets.end()}, DeviceSpec, Which));
  Options.Targets = Chosen;
  if (NoPersistentKernels)
    for (Target &T : Options.Targets)
      T.PersistentGroupSize = 0;
  Options.Floats = Floats;
  Options.KeepSingle.assign(KeepSingle.begin(), KeepSingle.end());
  if (!TuningPath.empty()) {
    NNC_LET(Times, readTuning(TuningPath));
    Options.Measured = std::make_shared<Tuning>(std::move(Times));
  }
  if (Batch.getNumOccurrences()) {
    if (Batch == 0)
      return usageError("--batch must be at least 1");
    Options.Batch = Batch;
  }
  for (StringRef Flag : InputShapes) {
    NNC_LET(Parsed, parseInputShape(Flag));
    Options.Sizes.InputShapes.push_back(Parsed);
  }
  for (StringRef Flag : Dimensions) {
    NNC_LET(Parsed, parseDimension(Flag));
    Options.Sizes.Dimensions.push_back(Parsed);
  }
  Options.Keep.assign(Keep.begin(), Keep.end());
  Options.KeepAll = KeepAll;
  return Options;
}

Expected<std::string>
CompileFlags::variantOfBundle(const Command &Owner) const {
  for (const auto &Entry : Owner.OptionsMap)
    if (const cl::Option *O = Entry.second;
        O->getNumOccurrences() && O->ArgStr != Targets.ArgStr &&
        llvm::is_contained(O->Categories, &options()))
      return usageError(
          format("--{} applies to a model, not to a bundle", O->ArgStr));
  if (Targets.size() > 1)
    return usageError("with a bundle, --target chooses one of its variants");
  return Targets.empty() ? "" : Targets[0];
}

cl::OptionCategory &CompileFlags::options() {
  static cl::OptionCategory Category("Options for compiling a model");
  return Category;
}

} // namespace nnc
