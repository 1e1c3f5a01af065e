//===- KernelWriter.cpp - Kernels as functions of OpenCL C ----------------===//

#include "KernelWriter.h"

#include "compiler/KernelIR/Reciprocals.h"
#include "compiler/KernelIR/WorkGroups.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral OpenCLPrelude =
#include "prelude.cl.inc"
    ;
constexpr llvm::StringLiteral ImagePrelude =
#include "images.cl.inc"
    ;

/// The least that \p Steps must compute.
void measure(const Block &Steps, int64_t Times, Launch &L) {
  for (const Step &S : Steps) {
    if (S.Form == Step::Repeat) {
      measure(S.Body, Times * S.Counter.extent(), L);
      continue;
    }
    L.Operations += Times * S.Work.operations();
    L.Origins.insert(S.Work.Origins.begin(), S.Work.Origins.end());
  }
}

/// A GPU that also draws the screen cannot be interrupted within a launch, so a
/// long one is cut into several, as far as each still fills the device.
int64_t countSlices(const Launch &L, const Target &T) {
  constexpr int64_t MinGroupsInUnit = 8;
  constexpr double FlushesInSlice = 4;
  if (T.FlushMicroseconds == 0)
    return 1;
  double Wanted =
      std::ceil(L.Microseconds / (FlushesInSlice * T.FlushMicroseconds));
  int64_t Possible = L.Groups / (MinGroupsInUnit * T.Model.ComputeUnits);
  return std::max<int64_t>(1, int64_t(std::min(Wanted, double(Possible))));
}

} // namespace

std::string KernelWriter::regionName(Argument Region) {
  static constexpr const char *Names[] = {
      "weights",  "arena", "state", "input_",        "output_",    "fault_word",
      "progress", "",      "",      "weights_image", "arena_image"};
  bool IsNumbered =
      Region.Form == Argument::Input || Region.Form == Argument::Output;
  return Names[Region.Form] + (IsNumbered ? std::to_string(Region.Value) : "");
}

std::string KernelWriter::Function::useRegion(Argument Region) {
  auto Known = llvm::find(Call.Arguments, Region);
  std::string Name = regionName(Region);
  // Banks are numbered as they come, so that equal layers have equal text.
  auto Earlier = std::count_if(Call.Arguments.begin(), Known, [&](Argument A) {
    return A.Form == Region.Form;
  });
  bool IsImage = Region.Form >= Argument::WeightsImage;
  if ((Region.Form <= Argument::State || IsImage) && Earlier > 0)
    Name += format("_{}", Earlier);
  if (Known != Call.Arguments.end())
    return Name;
  Call.Arguments.push_back(Region);
  bool IsConst =
      Region.Form == Argument::Weights || Region.Form == Argument::Input;
  Parameters.push_back(IsImage ? "IMAGE " + Name
                               : format("__global {}uchar *{}{}",
                                        IsConst ? "const " : "",
                                        IsConst ? "restrict " : "", Name));
  return Name;
}

void KernelWriter::declarePointer(Function &F, BufferAccess Use,
                                  StringRef Region, StringRef Offset) {
  std::string Type = OpenCLPrinter::pointerTo(
      Use.Memory, Text.elementName(Use.Memory), !Use.IsWritten);
  F.Body += format("  {0}{1} = ({0})({2} + {3});\n", Type,
                   Text.name(Use.Memory), Region, Offset);
}

// Offsets are arguments, so that equal layers share one function. A kernel of
// many stages would run out of those, and has no twin in any case.
void KernelWriter::declareGlobals(Function &F, ArrayRef<BufferAccess> Uses,
                                  const ImagePlaces &Images,
                                  const Regions &Where) {
  constexpr size_t MaxOffsetArguments = 12;
  auto PassOffset = [&](const std::string &Name, int64_t Offset) {
    if (Uses.size() + Images.size() > MaxOffsetArguments || Offset > UINT32_MAX)
      return std::to_string(Offset);
    F.Call.Arguments.push_back({Argument::Number, unsigned(Offset)});
    F.Parameters.push_back("uint " + Name);
    return Name;
  };
  for (BufferAccess Use : Uses) {
    Location At = Where.locate(Use.Memory);
    F.Call.Buffers[Use.Memory] = Use.IsWritten;
    std::string Region = F.useRegion(At.Region);
    declarePointer(F, Use, Region,
                   At.Region.Form <= Argument::State
                       ? PassOffset(Text.name(Use.Memory) + "_at", At.Offset)
                       : std::to_string(At.Offset));
  }
  for (const auto &[Memory, Place] : Images) {
    Location At = Where.locate(Memory);
    F.Call.Buffers[Memory] = false;
    At.Region.Form = At.Region.Form == Argument::Weights
                         ? Argument::WeightsImage
                         : Argument::ArenaImage;
    Text.setName(Place.Image, F.useRegion(At.Region));
    Text.setName(Place.First, "(int)" + PassOffset(Text.name(Memory) + "_texel",
                                                   At.Offset / TexelBytes));
    ReadsImages = true;
  }
}

KernelWriter::Function KernelWriter::translate(const Kernel &K, StmtList Body,
                                               const Regions &Where,
                                               ArrayRef<Expr> Counters,
                                               Expr Task) {
  Index Parameters(Counters.begin(), Counters.end());
  if (Task)
    Parameters.push_back(Task);
  Parameters.append(symbolsOf(Body));
  llvm::cantFail(verify(Body, Parameters));
  Function F{{{}, {}, K.groups().range().Max, K.GroupSize}};
  if (!K.groups().is(Op::Const))
    F.Call.OpenGroups = K.groups();
  measure(K.Source, 1, F.Call);
  F.Call.Microseconds =
      (K.Time.Alone + T.Model.LaunchLatency) / T.Model.CyclesPerMicrosecond;
  F.Call.Microseconds *= double(F.Call.Groups) / double(K.Groups);
  F.Call.Slices = countSlices(F.Call, T);
  if (F.Call.Slices > 1)
    allowGlobalOffset(Body, K.GroupSize);
  auto Messages = parameterizeFaults(Body);
  if (!symbolsOf(Body).empty())
    divideByReciprocals(Body);
  auto OpenSizes = parameterizeSizes(Body);
  ImagePlaces Images = K.ReadsImages ? readThroughImages(Body) : ImagePlaces();
  Text.beginFunction();
  std::vector<BufferAccess> Globals, Locals;
  for (BufferAccess Use : buffersOf(Body))
    (Use.Memory->Kind == Storage::Local ? Locals : Globals).push_back(Use);
  declareGlobals(F, Globals, Images, Where);
  for (BufferAccess Use : Locals)
    declarePointer(F, {Use.Memory, true}, "scratch",
                   std::to_string(K.Local.offsetOf(Use.Memory)));
  for (unsigned I = 0; I < Counters.size(); ++I) {
    F.Call.Arguments.push_back({Argument::Counter, I});
    F.Parameters.push_back("int " + Text.name(Counters[I]));
  }
  for (auto [Var, Number] : Messages) {
    F.Call.Arguments.push_back({Argument::Number, Number});
    F.Parameters.push_back("int " + Text.name(Var));
  }
  for (auto [Var, Value] : OpenSizes) {
    Sizes.insert(Value);
    F.Call.Arguments.push_back(
        {Argument::Size, unsigned(llvm::find(Sizes, Value) - Sizes.begin())});
    F.Parameters.push_back("int " + Text.name(Var));
  }
  StmtList Narrow;
  if (T.NarrowGroupSize && K.GroupSize > T.NarrowGroupSize) {
    Narrow = narrowWorkGroups(Body, K.GroupSize, T.NarrowGroupSize);
    F.NarrowBody = F.Body;
  }
  bindValues(Body);
  F.Body += Text.print(Body);
  F.NarrowBody += Text.print(Narrow);
  return F;
}

Launch KernelWriter::define(Function F, StringRef Qualifiers, StringRef Stem,
                            StringRef Comment) {
  auto Rest = [&](StringRef Body) {
    return format("(\n    {}) {{\n{}}}\n\n",
                  llvm::join(F.Parameters, ",\n    "), Body);
  };
  std::string &Name = Names[Qualifiers.str() + Rest(F.Body)];
  if (Name.empty()) {
    Name = format("{}_{}", Stem, Names.size() - 1);
    std::string Definition =
        format("{}{} void {}{}", Comment, Qualifiers, Name, Rest(F.Body));
    Definitions += Definition;
    HasWideKernels |= !F.NarrowBody.empty();
    NarrowDefinitions += F.NarrowBody.empty()
                             ? Definition
                             : format("{}{} void {}{}", Comment,
                                      kernelQualifiers(T.NarrowGroupSize), Name,
                                      Rest(F.NarrowBody));
  }
  F.Call.Kernel = Name;
  return std::move(F.Call);
}

Launch KernelWriter::defineKernel(Function F, int64_t ScratchBytes,
                                  int64_t Alignment, StringRef Stem,
                                  StringRef Comment) {
  LocalBytes = std::max(LocalBytes, ScratchBytes);
  if (!T.PtxTarget.empty())
    F.Body.insert(0, "  skip_first_build();\n");
  for (std::string *Body : {&F.Body, &F.NarrowBody})
    if (ScratchBytes > 0 && !Body->empty())
      Body->insert(
          0,
          format("  __local uchar scratch[{}] __attribute__((aligned({})));\n",
                 ScratchBytes, Alignment));
  std::string Qualifiers = kernelQualifiers(F.Call.GroupSize);
  return define(std::move(F), Qualifiers, Stem, Comment);
}

std::string KernelWriter::kernelQualifiers(int GroupSize) const {
  return format("__kernel __attribute__((reqd_work_group_size({}, 1, 1){}{}))",
                GroupSize, T.KernelAttribute.empty() ? "" : ", ",
                T.KernelAttribute);
}

Launch KernelWriter::writeKernel(const Kernel &K, const Regions &Where,
                                 ArrayRef<Expr> Counters, bool FetchesAhead) {
  Function F = translate(K, emitKernel(K, T), Where, Counters);
  // One register too many would halve the work-groups that hide a softmax.
  if (K.Time.Kind == KernelKind::AsyncAttention && K.Time.Resident > 1 &&
      decaysLazily(K.Schedules[0]))
    F.Body.insert(0, format("  keep_resident({});\n", K.Time.Resident));
  if (FetchesAhead) {
    F.Parameters.append({"__global const uchar *next_weights", "uint next_at",
                         "uint next_lines"});
    for (auto Form : {Argument::Weights, Argument::Number, Argument::Number})
      F.Call.Arguments.push_back({Form});
    for (std::string *Body : {&F.Body, &F.NarrowBody})
      if (!Body->empty())
        Body->insert(0,
                     "  fetch_weights(next_weights + next_at, next_lines);\n");
  }
  std::vector<unsigned> Origins = F.Call.origins();
  return defineKernel(std::move(F), K.Local.Bytes, localAlignmentOf(K.Tiles),
                      functionStem(P, K.Source), describeOrigins(P, Origins));
}

void KernelWriter::fetchAhead(Launch &Before, const Launch &Next,
                              const Regions &Where) {
  // The requests come before the kernel's own work.
  constexpr int64_t LineBytes = 64, MaxBytes = 10 << 20, MaxLinesOfItem = 16;
  const Buffer *Largest = nullptr;
  for (const Buffer *B : llvm::make_first_range(Next.Buffers))
    if (B->Kind == Storage::Constant && B->bytes() <= MaxBytes &&
        (!Largest || B->bytes() > Largest->bytes()))
      Largest = B;
  if (!Largest)
    return;
  Location At = Where.locate(Largest);
  if (At.Offset > UINT32_MAX)
    return;
  int64_t Lines = std::min(Largest->bytes() / LineBytes,
                           Before.Groups * Before.GroupSize * MaxLinesOfItem);
  llvm::copy(ArrayRef<Argument>{At.Region,
                                {Argument::Number, unsigned(At.Offset)},
                                {Argument::Number, unsigned(Lines)}},
             Before.Arguments.end() - 3);
}

std::string KernelWriter::sourceWith(StringRef Functions) const {
  return format("// Generated by nnc for the target {}.\n\n{}\n{}{}{}{}{}",
                T.Name, T.Builtins, StringRef(OpenCLPrelude),
                ReadsImages ? StringRef(ImagePrelude) : "",
                HasPersistentKernels ? T.PersistentBuiltins : "",
                Text.helpers(), Functions);
}

} // namespace nnc
