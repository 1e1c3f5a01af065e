//===- Reference.cpp - Writes reference.cpp -------------------------------===//

#include "FormWriter.h"

#include "compiler/Bundle/Processor.h"
#include "compiler/Schedule/ScalarLoops.h"
#include "compiler/Target/InstructionSet.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral CxxPrelude =
#include "prelude.h.txt.inc"
    ;
constexpr llvm::StringLiteral VectorPrelude =
#include "vectors.h.txt.inc"
    ;
constexpr llvm::StringLiteral VectorFunctions =
#include "functions.h.txt.inc"
    ;

/// A function of plain loops for each stage.
class ScalarWriter final : public FormWriter {
public:
  ScalarWriter(const Program &P, PlaceConstant Place, CppPrinter &Text)
      : FormWriter(P, Place, Text) {
    for (const Entry &E : P.Entries) {
      MemoryPlanner Planner(isTemporary);
      Planner.follow(E.Body);
      addEntry(E.Body, Planner.finish(RegionAlignment),
               [&](const Step &S, KernelBuilder &B) { callStage(S, B); });
    }
  }

private:
  void callStage(const Step &S, KernelBuilder &Caller) {
    Stage Work = S.Work;
    Scales Constants;
    parameterizeScales(Work, Constants);
    call(Caller, {functionStem(P, S), describeOrigins(P, Work.Origins)}, {},
         buildScalarLoops(Work), Constants);
  }

  StringRef attributes() const override { return "NNC_FUNCTION"; }
  void link(Stmt &Call, const std::string &Name) override { Call.Text = Name; }
};

/// A function for each kernel that the scheduler plans. It runs one work-group,
/// and the runtime's threads share those out.
class VectorWriter final : public FormWriter {
public:
  VectorWriter(const Program &P, const Target &T, PlaceConstant Place,
               VectorPrinter &Text)
      : FormWriter(P, Place, Text), T(T), Needs{T.Instructions} {
    for (const std::vector<Dispatch> &Steps : planDispatches(P, T, nullptr))
      addEntry(Steps, planArena(Steps, RegionAlignment, INT64_MAX),
               [&](const Dispatch &S, KernelBuilder &B) { launch(S.Work, B); });
    Needs.ArenaBytes = arenaBytes() + int64_t(bundle::ThreadsBytes);
  }

  const ReferenceProgram::VectorForm &needs() const { return Needs; }

private:
  void launch(Kernel K, KernelBuilder &Caller) {
    Needs.ScratchBytes = std::max(Needs.ScratchBytes, K.Local.Bytes);
    Needs.MaxGroups = std::max(Needs.MaxGroups, K.groups().range().Max);
    std::set<unsigned> Origins;
    Scales Constants;
    forEachStage(K.Body, [&](Stage &S) {
      Origins.insert(S.Origins.begin(), S.Origins.end());
      parameterizeScales(S, Constants);
    });
    call(Caller,
         {functionStem(P, K.Source),
          describeOrigins(P, std::vector(Origins.begin(), Origins.end())),
          {"int group", "unsigned char *scratch"}},
         {K.groups()}, emitKernel(K, T), Constants, K.Local);
  }

  StringRef attributes() const override { return "NNC_FUNCTION NNC_TARGET"; }
  StringRef entryAttributes() const override { return "NNC_TARGET "; }
  StringRef entryPrologue() const override {
    return "  const Threads &threads = *(const Threads *)arena;\n"
           "  arena += 64;\n";
  }
  void link(Stmt &Call, const std::string &Name) override {
    Expr Threads = makeVariable("threads", Scalar::I64),
         Function = makeVariable("kernel", Scalar::I64);
    Text.setName(Threads, "threads");
    Text.setName(Function, Name);
    Call.Text = "launch";
    Call.Args.insert(Call.Args.begin(), {Threads, Function});
  }

  const Target &T;
  ReferenceProgram::VectorForm Needs;
};

std::string namespaceOf(const InstructionSet &Set) {
  std::string Name = "nnc_generated::" + Set.Name.str();
  std::replace(Name.begin(), Name.end(), '-', '_');
  return Name;
}

/// Puts \p Functions into the namespace and among the built-ins of \p Set.
std::string enclose(const InstructionSet &Set, StringRef Functions) {
  std::string Attribute =
      Set.CompilerFeatures.empty()
          ? ""
          : format(" __attribute__((target(\"{}\")))", Set.CompilerFeatures);
  return format("#ifdef __{}__\nnamespace {} {{\n\n#define NNC_TARGET{}\n"
                "#define NNC_VECTOR NNC_INLINE NNC_TARGET\n"
                "constexpr int vector_bytes = {};\n"
                "constexpr bool dots_bytes = {};\n\n{}\n{}{}{}"
                "#undef NNC_TARGET\n}}\n#endif\n\n",
                Set.Architecture, namespaceOf(Set), Attribute, Set.VectorBytes,
                Set.Dot == DotProduct::Bytes, Set.Builtins,
                StringRef(VectorFunctions),
                Set.Matrix ? Set.Matrix->Builtins : "", Functions);
}

/// The cases of a switch that call the entries of the form number \p Form.
std::string dispatchTo(const Program &P, size_t Form, StringRef Scope) {
  std::string Cases;
  for (size_t I = 0; I < P.Entries.size(); ++I)
    Cases += format("  case {}:\n    return {}entry{}(weights, arena, state, "
                    "inputs, outputs, max_iterations);\n",
                    Form * P.Entries.size() + I, Scope, I);
  return Cases;
}

} // namespace

ReferenceProgram generateReference(const Program &P, PlaceConstant Place,
                                   ArrayRef<Target> Sets,
                                   const Program *ForVectors) {
  unsigned FunctionCount = 0;
  CppPrinter ScalarText;
  ScalarWriter Scalars(P, Place, ScalarText);
  ReferenceProgram Result{CxxPrelude.str() + Scalars.source(FunctionCount),
                          Scalars.arenaBytes()};
  std::string Cases = dispatchTo(P, 0, "");
  if (!Sets.empty())
    Result.Source += VectorPrelude;
  for (const Target &T : Sets) {
    const InstructionSet *Set = T.Instructions;
    VectorPrinter Text;
    VectorWriter Vectors(ForVectors ? *ForVectors : P, T, Place, Text);
    Result.Source += enclose(*Set, Vectors.source(FunctionCount));
    Result.VectorForms.push_back(Vectors.needs());
    Cases += format(
        "#ifdef __{}__\n{}#endif\n", Set->Architecture,
        dispatchTo(P, Result.VectorForms.size(), namespaceOf(*Set) + "::"));
  }
  Result.Source += format(
      "#if NNC_BUILDS(0)\nextern \"C\" int NNC_REFERENCE_RUN(int entry, {}) "
      "{{\n  switch (entry) {{\n{}  }}\n  __builtin_trap();\n}}\n#endif\n",
      StringRef(EntryParameters), Cases);
  return Result;
}

} // namespace nnc
