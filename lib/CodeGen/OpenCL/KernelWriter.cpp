//===- KernelWriter.cpp - Kernels as functions of OpenCL C ----------------===//

#include "KernelWriter.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral OpenCLPrelude =
#include "prelude.cl.inc"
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

} // namespace

std::string KernelWriter::regionName(Argument Region) {
  static constexpr const char *Names[] = {"weights", "arena",   "state",
                                          "input_",  "output_", "fault_word",
                                          "progress"};
  bool IsNumbered =
      Region.Form == Argument::Input || Region.Form == Argument::Output;
  return Names[Region.Form] + (IsNumbered ? std::to_string(Region.Value) : "");
}

void KernelWriter::Function::useRegion(Argument Region) {
  if (llvm::is_contained(Call.Arguments, Region))
    return;
  Call.Arguments.push_back(Region);
  bool IsConst =
      Region.Form == Argument::Weights || Region.Form == Argument::Input;
  Parameters.push_back(format("__global {}uchar *{}{}", IsConst ? "const " : "",
                              IsConst ? "restrict " : "", regionName(Region)));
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
                                  const Regions &Where) {
  constexpr size_t MaxOffsetArguments = 12;
  for (BufferAccess Use : Uses) {
    Location At = Where.locate(Use.Memory);
    F.Call.Buffers[Use.Memory] = Use.IsWritten;
    F.useRegion(At.Region);
    std::string Offset = std::to_string(At.Offset);
    if (At.Region.Form <= Argument::State &&
        Uses.size() <= MaxOffsetArguments && At.Offset <= UINT32_MAX) {
      Offset = Text.name(Use.Memory) + "_at";
      F.Call.Arguments.push_back({Argument::Number, unsigned(At.Offset)});
      F.Parameters.push_back("uint " + Offset);
    }
    declarePointer(F, Use, regionName(At.Region), Offset);
  }
}

KernelWriter::Function KernelWriter::translate(const Kernel &K, StmtList Body,
                                               const Regions &Where,
                                               ArrayRef<Expr> Counters,
                                               Expr Task) {
  Index Parameters(Counters.begin(), Counters.end());
  if (Task)
    Parameters.push_back(Task);
  llvm::cantFail(verify(Body, Parameters));
  Function F{{{}, {}, K.Groups, K.GroupSize}};
  measure(K.Source, 1, F.Call);
  auto Messages = parameterizeFaults(Body);
  Text.beginFunction();
  std::vector<BufferAccess> Globals, Locals;
  for (BufferAccess Use : buffersOf(Body))
    (Use.Memory->Kind == Storage::Local ? Locals : Globals).push_back(Use);
  declareGlobals(F, Globals, Where);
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
  bindValues(Body);
  F.Body += Text.print(Body);
  return F;
}

Launch KernelWriter::define(Function F, StringRef Qualifiers, StringRef Stem,
                            StringRef Comment) {
  std::string Rest = format("(\n    {}) {{\n{}}}\n\n",
                            llvm::join(F.Parameters, ",\n    "), F.Body);
  std::string &Name = Names[Qualifiers.str() + Rest];
  if (Name.empty()) {
    Name = format("{}_{}", Stem, Names.size() - 1);
    Definitions += format("{}{} void {}{}", Comment, Qualifiers, Name, Rest);
  }
  F.Call.Kernel = Name;
  return std::move(F.Call);
}

Launch KernelWriter::defineKernel(Function F, int64_t ScratchBytes,
                                  int64_t Alignment, StringRef Stem,
                                  StringRef Comment) {
  LocalBytes = std::max(LocalBytes, ScratchBytes);
  if (ScratchBytes > 0)
    F.Body.insert(
        0, format("  __local uchar scratch[{}] __attribute__((aligned({})));\n",
                  ScratchBytes, Alignment));
  std::string Qualifiers =
      format("__kernel __attribute__((reqd_work_group_size({}, 1, 1){}{}))",
             F.Call.GroupSize, T.KernelAttribute.empty() ? "" : ", ",
             T.KernelAttribute);
  return define(std::move(F), Qualifiers, Stem, Comment);
}

Launch KernelWriter::writeKernel(const Kernel &K, const Regions &Where,
                                 ArrayRef<Expr> Counters) {
  Function F = translate(K, emitKernel(K, T), Where, Counters);
  std::vector<unsigned> Origins = F.Call.origins();
  return defineKernel(std::move(F), K.Local.Bytes, localAlignmentOf(K.Tiles),
                      functionStem(P, K.Source), describeOrigins(P, Origins));
}

std::string KernelWriter::source() const {
  return format("// Generated by nnc for the target {}.\n\n{}\n{}{}{}{}",
                T.Name, T.Builtins, StringRef(OpenCLPrelude),
                HasPersistentKernels ? T.PersistentBuiltins : "",
                Text.helpers(), Definitions);
}

} // namespace nnc
