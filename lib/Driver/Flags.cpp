//===- Flags.cpp - The flags that say how to compile a model --------------===//

#include "compiler/Driver/Flags.h"

#include "compiler/Bundle/BundleWriter.h"
#include "compiler/Bundle/Processor.h"
#include "compiler/Schedule/Tuning.h"
#include "compiler/Support/Files.h"
#include "compiler/Target/InstructionSet.h"
#include "nnc/runtime_ext.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {

/// What the flags so far have said.
struct FlagState : CompileOptions {
  std::vector<std::string> TargetNames, InstructionSetNames;
  bool NoPersistentKernels = false;
  /// In place of the targets' own.
  std::optional<Adoption> Images, Winograd;
};

namespace {

/// `7`, or `1..512`.
std::optional<Range> parseExtent(StringRef Text) {
  auto [Low, High] = Text.split("..");
  Range Extent;
  if (Low.getAsInteger(10, Extent.Min) ||
      (Text.contains("..") ? High : Low).getAsInteger(10, Extent.Max) ||
      Extent.Min < 0 || Extent.Max < Extent.Min)
    return std::nullopt;
  return Extent;
}

Expected<std::pair<std::string, Range>> parseDimension(StringRef Flag) {
  auto [Name, Text] = Flag.rsplit('=');
  std::optional<Range> Extent = parseExtent(Text);
  if (!Extent)
    return usageError(
        format("--dim takes NAME=7 or NAME=1..512, not {}", quoteName(Flag)));
  return std::pair(Name.str(), *Extent);
}

/// A name may hold any character, so the last `=` ends it.
Expected<std::pair<std::string, ShapeRange>> parseInputShape(StringRef Flag) {
  auto [Name, Text] = Flag.rsplit('=');
  SmallVector<StringRef> Words;
  if (!Text.empty())
    Text.split(Words, 'x');
  ShapeRange Extents;
  for (StringRef Word : Words)
    if (std::optional<Range> Extent = parseExtent(Word))
      Extents.push_back(*Extent);
  if (!Flag.contains('=') || Extents.size() != Words.size())
    return usageError(format(
        "--input-shape takes NAME=1x224x224x3 or NAME=1..8x1..512, not {}",
        quoteName(Flag)));
  return std::pair(Name.str(), Extents);
}

Expected<std::vector<Target>> resolveTargets(std::vector<std::string> Names,
                                             const std::string &DeviceSpec,
                                             TargetSet Which) {
  if (Names.empty())
    Names = {"native", "generic"};
  // A named family covers all its devices; `native` is for this one alone.
  if (Which != TargetSet::AsNamed)
    for (const Target &T : allTargets())
      if (!T.Refines.empty() && llvm::is_contained(Names, T.Refines))
        Names.push_back(T.Name.str());
  for (std::string &Name : Names) {
    if (Name == "native")
      Name = nativeTarget(DeviceSpec).Name.str();
    if (!findTarget(Name))
      return usageError(format("there is no target {}", quoteName(Name)));
  }
  if (Which != TargetSet::AsNamed)
    for (const Target &T : allTargets())
      if (llvm::is_contained(Names, T.Name))
        Names.push_back(T.familyName().str());
  std::vector<Target> Targets;
  llvm::copy_if(
      allTargets(), std::back_inserter(Targets),
      [&](const Target &T) { return llvm::is_contained(Names, T.Name); });
  return Targets;
}

/// The best that this machine runs; for another architecture, its common one.
const InstructionSet *nativeInstructionSet(StringRef Architecture) {
  for (const InstructionSet &Set : allInstructionSets())
    if (Set.Architecture == Architecture &&
        llvm::all_of(Set.features(), bundle::hasFeature))
      return &Set;
  return commonInstructionSet(Architecture);
}

/// Named targets are for other machines, and give the same bundle on each.
Error resolveInstructionSets(FlagState &S) {
  std::vector<const InstructionSet *> Chosen;
  std::vector<std::string> &Names = S.InstructionSetNames;
  bool IsForThisMachine =
      S.TargetNames.empty() || llvm::is_contained(S.TargetNames, "native");
  if (Names.empty() || llvm::is_contained(Names, "native"))
    if (std::optional<std::string> Architecture = architectureOfCompiler())
      Chosen.push_back(IsForThisMachine || !Names.empty()
                           ? nativeInstructionSet(*Architecture)
                           : commonInstructionSet(*Architecture));
  for (const std::string &Name : Names)
    if (Name != "native" && Name != "scalar" &&
        !Chosen.emplace_back(findInstructionSet(Name)))
      return usageError(
          format("there is no instruction set {}", quoteName(Name)));
  for (const InstructionSet &Set : allInstructionSets())
    if (llvm::is_contained(Chosen, &Set)) {
      Target &T = S.InstructionSets.emplace_back(Set.target());
      T.Winograd = S.Winograd.value_or(T.Winograd);
    }
  return Error::success();
}

std::string instructionSetHelp() {
  std::string Names = "native";
  for (const InstructionSet &Set : allInstructionSets())
    Names += ", " + Set.Name.str();
  return format("Instruction sets for C++: {}, scalar", Names);
}

std::string targetHelp() {
  std::string Names = "native";
  for (const Target &T : allTargets())
    Names += ", " + T.Name.str();
  return format("Targets: {} (default: native,generic)", Names);
}

Error setCacheLength(FlagState &S, StringRef Text) {
  constexpr int64_t Longest = 1 << 20;
  int64_t Length = 0;
  if (Text.getAsInteger(10, Length) || Length < 2 || Length > Longest)
    return usageError(
        format("--cache-length takes a number from 2 to {}, not {}", Longest,
               quoteName(Text)));
  S.Sizes.CacheLength = Length;
  S.OnlyGenerates = true;
  return Error::success();
}

template <auto List> Error addNames(FlagState &S, StringRef Names) {
  for (StringRef Name : llvm::split(Names, ','))
    (S.*List).push_back(Name.str());
  return Error::success();
}

Error setPrecision(FlagState &S, StringRef Name) {
  if (Name != "fp32" && Name != "fp16")
    return usageError(
        format("--precision takes fp32 or fp16, not {}", quoteName(Name)));
  S.Floats = Name == "fp16" ? Precision::Half : Precision::Single;
  return Error::success();
}

template <auto Technique> Error setAdoption(FlagState &S, StringRef When) {
  if (When == "auto")
    (S.*Technique).reset();
  else if (When == "always" || When == "never")
    S.*Technique = When == "always" ? Adoption::Always : Adoption::Never;
  else
    return usageError(
        format("--{} takes auto, always or never, not {}",
               Technique == &FlagState::Images ? "images" : "winograd",
               quoteName(When)));
  return Error::success();
}

Error setTuning(FlagState &S, StringRef Path) {
  NNC_LET(Times, readTuning(Path.str()));
  S.Measured = std::make_shared<Tuning>(std::move(Times));
  return Error::success();
}

Error setBatch(FlagState &S, StringRef Text) {
  unsigned Count = 0;
  if (Text.getAsInteger(10, Count))
    return usageError(
        format("--batch takes a number, not {}", quoteName(Text)));
  if (Count == 0)
    return usageError("--batch must be at least 1");
  S.Batch = Count;
  return Error::success();
}

Error addInputShape(FlagState &S, StringRef Flag) {
  NNC_LET(Parsed, parseInputShape(Flag));
  S.Sizes.InputShapes.push_back(Parsed);
  return Error::success();
}

Error addDimension(FlagState &S, StringRef Flag) {
  NNC_LET(Parsed, parseDimension(Flag));
  S.Sizes.Dimensions.push_back(Parsed);
  return Error::success();
}

Error addStatePair(FlagState &S, StringRef Flag) {
  auto [Input, Output] = Flag.split('=');
  if (Flag == "auto")
    S.FindsStatePairs = true;
  else if (Input.empty() || Output.empty())
    return usageError(
        format("--state takes auto or INPUT=OUTPUT, not {}", quoteName(Flag)));
  else
    S.StatePairs.emplace_back(Input, Output);
  return Error::success();
}

Error setMaxExtent(FlagState &S, StringRef Text) {
  int64_t Bound = 0;
  if (Text.getAsInteger(10, Bound) || Bound < 1 || Bound >= MaxElements)
    return usageError(format("--max-extent takes a number from 1 to {}, not {}",
                             MaxElements - 1, quoteName(Text)));
  S.Sizes.MaxExtent = Bound;
  return Error::success();
}

template <auto List> Error addName(FlagState &S, StringRef Name) {
  (S.*List).push_back(Name.str());
  return Error::success();
}

template <auto Switch> Error turnOn(FlagState &S, StringRef) {
  S.*Switch = true;
  return Error::success();
}

Expected<const CompileFlag &> findFlag(StringRef Name) {
  for (const CompileFlag &Flag : compileFlags())
    if (Flag.Name == Name)
      return Flag;
  return usageError("there is no flag " + quoteName("--" + Name.str()));
}

} // namespace

ArrayRef<CompileFlag> compileFlags() {
  static const CompileFlag Table[] = {
      {"target", "T,...", targetHelp(), addNames<&FlagState::TargetNames>},
      {"cpu", "SET,...", instructionSetHelp(),
       addNames<&FlagState::InstructionSetNames>},
      {"precision", "fp32|fp16",
       "Store floats as the model has them (default), or as halves where safe",
       setPrecision},
      {"keep-fp32", "NAME", "With fp16, leave a tensor fp32; may be repeated",
       addName<&FlagState::KeepSingle>},
      {"tuning", "FILE", "Choose kernels by the times that `nnc tune` measured",
       setTuning},
      {"batch", "N", "Take N items a run, along each tensor's first dimension",
       setBatch},
      {"input-shape", "NAME=1..8x224x224x3",
       "Give an input another shape, where LOW..HIGH is any such extent at run "
       "time; may be repeated",
       addInputShape},
      {"dim", "NAME=1..512",
       "The same for a named dimension of an ONNX model; may be repeated",
       addDimension},
      {"max-extent", "N",
       "Bound each extent that depends on data and has no other bound",
       setMaxExtent},
      {"keep", "NAME", "Make an inner tensor a further output; may be repeated",
       addName<&FlagState::Keep>},
      {"keep-all", "", "Make every operator's results outputs",
       turnOn<&FlagState::KeepAll>},
      {"state", "INPUT=OUTPUT|auto",
       "Feed an input with an output of the run before; may be repeated",
       addStatePair},
      {"only-generate", "", "Leave out a language model's own signatures",
       turnOn<&FlagState::OnlyGenerates>},
      {"cache-length", "N",
       "The same for an ONNX decoder, with a cache of N tokens (default: 2048)",
       setCacheLength},
      {"no-relays", "", "Give each kernel a launch of its own",
       turnOn<&FlagState::NoPersistentKernels>},
      {"images", "auto|always|never",
       "Read tensors through OpenCL images, on a GPU (default: auto)",
       setAdoption<&FlagState::Images>},
      {"winograd", "auto|always|never",
       "Use Winograd's algorithm for float 3x3 convolutions (default: auto)",
       setAdoption<&FlagState::Winograd>},
  };
  return Table;
}

Expected<std::vector<FlagUse>> splitFlags(ArrayRef<std::string> Words) {
  std::vector<FlagUse> Uses;
  for (size_t I = 0; I < Words.size(); ++I) {
    StringRef Word = Words[I];
    if (!Word.consume_front("--"))
      return usageError(format("{} is not a flag", quoteName(Word)));
    auto [Name, Value] = Word.split('=');
    NNC_LET(Flag, findFlag(Name));
    if (!Flag.ValueName.empty() && !Word.contains('=')) {
      if (++I == Words.size())
        return usageError(format("--{} takes a value", Name));
      Value = Words[I];
    }
    Uses.push_back({Name.str(), Value.str()});
  }
  return Uses;
}

Expected<CompileOptions> resolveFlags(ArrayRef<FlagUse> Flags,
                                      const std::string &DeviceSpec,
                                      TargetSet Which) {
  FlagState State;
  for (const FlagUse &Use : Flags) {
    NNC_LET(Flag, findFlag(Use.Name));
    if (Flag.ValueName.empty() && !Use.Value.empty())
      return usageError(format("--{} takes no value", Use.Name));
    NNC_TRY(Flag.Apply(State, Use.Value));
  }
  NNC_LET(Chosen, resolveTargets(State.TargetNames, DeviceSpec, Which));
  State.Targets = Chosen;
  NNC_TRY(resolveInstructionSets(State));
  if (Which == TargetSet::ForBundle && State.TargetNames.empty() &&
      DeviceSpec.empty() && !State.InstructionSets.empty())
    llvm::erase_if(State.Targets, [](const Target &T) { return T.isCPU(); });
  for (Target &T : State.Targets) {
    if (State.NoPersistentKernels)
      T.PersistentGroupSize = 0;
    if (!T.isCPU())
      T.Images = State.Images.value_or(T.Images);
    T.Winograd = State.Winograd.value_or(T.Winograd);
  }
  return CompileOptions(std::move(State));
}

const Target &targetOf(const nnc_device_info &Device) {
  DeviceKind Kind = Device.type == NNC_DEVICE_CPU   ? DeviceKind::CPU
                    : Device.type == NNC_DEVICE_GPU ? DeviceKind::GPU
                                                    : DeviceKind::Any;
  return targetForDevice({Kind, Device.vendor, Device.name, Device.extensions,
                          Device.nvidia_capability, Device.min_subgroup_size});
}

const Target &nativeTarget(const std::string &DeviceSpec) {
  auto ChooseFirst = [](void *User, const nnc_device_info *Device) {
    if (auto &Best = *static_cast<const Target **>(User); !Best)
      Best = &targetOf(*Device);
  };
  const Target *Best = nullptr;
  // Compiling needs no device, so the status does not matter.
  nnc_list_devices(DeviceSpec.empty() ? nullptr : DeviceSpec.c_str(),
                   ChooseFirst, &Best);
  return Best ? *Best : allTargets().back();
}

Expected<Tuning> readTuning(const std::string &Path) {
  auto Read = [&]() -> Expected<Tuning> {
    NNC_LET(File, mapFile(Path));
    return Tuning::parse(File->getBuffer());
  };
  Expected<Tuning> Times = Read();
  if (!Times)
    return withContext(Times.takeError(), Path);
  return Times;
}

Error usageError(const std::string &Message) {
  return llvm::make_error<llvm::StringError>(
      Message, std::make_error_code(std::errc::invalid_argument));
}

} // namespace nnc
