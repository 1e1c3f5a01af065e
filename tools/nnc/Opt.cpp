//===- Opt.cpp - nnc opt: runs passes and prints the IR -------------------===//

#include "Command.h"
#include "Common/CallFolder.h"
#include "CompileFlags.h"

#include "compiler/CodeGen/CodeGen.h"
#include "compiler/Import/Import.h"
#include "compiler/Passes/Passes.h"

namespace nnc {
namespace {

Error runOpt();
Command Opt("opt", "Run named passes on a model, and print any level of IR",
            runOpt);

struct Pass {
  StringRef Name;
  StringRef Summary;
  Error (*OnGraph)(Graph &);
  void (*OnProgram)(Program &);
};

/// The pass that --batch stands for.
constexpr StringRef BatchPass = "batch";

/// The pass that --precision fp16 stands for, and that --keep-fp32 steers.
constexpr StringRef HalvingPass = "halve-floats";

constexpr Pass Passes[] = {
#define NNC_GRAPH_PASS(Name, Function, Summary)                                \
  {Name, Summary, Function, nullptr},
#define NNC_TENSOR_PASS(Name, Function, Summary)                               \
  {Name, Summary, nullptr, Function},
#include "compiler/Passes/Passes.def"
    {"lower", "Lower operators and their quantization to stages", nullptr,
     [](Program &) {}},
    {BatchPass, "Apply --batch here, not right after lowering", nullptr,
     nullptr},
};

/// Offers each pass as a value of an option.
struct PassValues {
  template <typename Option> void apply(Option &O) const {
    for (const Pass &P : Passes)
      O.getParser().addLiteralOption(P.Name, &P, P.Summary);
  }
};

CompileFlags Flags(Opt);
cl::opt<std::string> ModelPath(cl::Positional, cl::Required, cl::desc("MODEL"),
                               cl::sub(Opt), cl::cat(options()));
cl::list<const Pass *>
    Pipeline("passes", cl::CommaSeparated, PassValues(), cl::sub(Opt),
             cl::cat(options()),
             cl::desc("Passes to run, in order; one on stages lowers first"));
cl::opt<std::string>
    InputFolder("evaluate", cl::value_desc("DIR"), cl::sub(Opt),
                cl::cat(options()),
                cl::desc("Print nothing, but run the result on the "
                         "interpreter, with the inputs in this folder"));
cl::opt<std::string>
    OutputFolder("o", cl::value_desc("DIR"), cl::sub(Opt), cl::cat(options()),
                 cl::desc("Where --evaluate writes its outputs"));
cl::opt<std::string> EntryName("entry", cl::value_desc("NAME"), cl::sub(Opt),
                               cl::cat(options()),
                               cl::desc("The entry that --evaluate runs"));

enum class Level : uint8_t { AsLeft, Stages, Kernels, KernelIR, OpenCL, Cpp };
cl::opt<Level> Print(
    "print", cl::sub(Opt), cl::cat(options()),
    cl::desc("Run the whole pipeline, in place of --passes, and print"),
    cl::values(clEnumValN(Level::Stages, "stages", "The fused stages"),
               clEnumValN(Level::Kernels, "kernels",
                          "The first target's kernels and schedules"),
               clEnumValN(Level::KernelIR, "kernel-ir",
                          "Those kernels' statements"),
               clEnumValN(Level::OpenCL, "opencl",
                          "The first target's loops, as OpenCL C"),
               clEnumValN(Level::Cpp, "cpp", "The fallback's loops, as C++")));

Error printLevel(const CompileOptions &Options) {
  NNC_LET(G, loadGraph(ModelPath, Options));
  NNC_LET(Built, buildPrograms(std::move(G), Options));
  auto Nowhere = [](const Buffer *) -> int64_t { return 0; };
  // Vector forms are shown only where --cpu names them.
  ArrayRef<Target> Sets;
  if (Opt.OptionsMap.lookup("cpu")->getNumOccurrences())
    Sets = Options.InstructionSets;
  Target T = Sets.empty() ? Options.Targets.front() : Sets.front();
  const Program &P =
      !Sets.empty() && Built.ForVectors ? *Built.ForVectors : Built.Main;
  if (Print == Level::OpenCL && !Sets.empty())
    return usageError("--cpu does not go with --print=opencl");
  if (Print == Level::Stages)
    print(P, llvm::outs());
  else if (Print == Level::Kernels)
    printKernels(P, T, Options.Measured.get(), llvm::outs());
  else if (Print == Level::KernelIR)
    printKernelIR(P, T, Options.Measured.get(), llvm::outs());
  else if (Print == Level::OpenCL)
    llvm::outs()
        << generateOpenCL(P, T, Nowhere, Options.Measured.get()).Source;
  else
    llvm::outs() << generateReference(Built.Main, Nowhere, Sets, &P).Source;
  return Error::success();
}

bool isListed(StringRef Name) {
  return llvm::any_of(Pipeline, [&](const Pass *P) { return P->Name == Name; });
}

Error runPasses(CompileOptions Options) {
  int64_t Items = Options.Batch.value_or(1);
  if (isListed(BatchPass))
    Options.Batch.reset();
  NNC_LET(G, importModel(ModelPath, importOptionsOf(Options)));
  if (!InputFolder.empty())
    NNC_TRY(simplifyGraph(G));
  NNC_TRY(configureGraph(G, Options));
  std::optional<Program> P;
  for (const Pass *Next : Pipeline) {
    if (Next->OnGraph) {
      NNC_REQUIRE(!P, "{} must come before the passes on stages", Next->Name);
      NNC_TRY(Next->OnGraph(G));
      NNC_TRY(verify(G));
      continue;
    }
    if (!P) {
      NNC_LET(Lowered, lowerGraph(G, Options));
      P = std::move(Lowered);
    }
    if (Next->Name == BatchPass)
      NNC_TRY(batch(*P, Items));
    else if (Next->Name == HalvingPass)
      halveFloatsExcept(*P, Options.KeepSingle);
    else
      Next->OnProgram(*P);
    NNC_TRY(verify(*P));
  }
  if (Options.Floats == Precision::Half && !isListed(HalvingPass)) {
    // What is halved depends on fusion, so by default all passes run.
    if (P) {
      halveFloatsExcept(*P, Options.KeepSingle);
    } else {
      NNC_REQUIRE(!InputFolder.empty(),
                  "--precision fp16 changes only stages: add --print=stages");
      NNC_LET(Lowered, lowerGraph(G, Options));
      P = std::move(Lowered);
      nnc::optimize(*P, Options);
    }
    NNC_TRY(verify(*P));
  }
  if (!InputFolder.empty()) {
    NNC_LET(Lowered, P ? Expected<Program>(*P) : lowerGraph(G, Options));
    NNC_TRY(verify(Lowered));
    return tool::evaluateFolder(Lowered, EntryName, InputFolder, OutputFolder);
  }
  NNC_REQUIRE(P || !Options.Batch,
              "--batch changes only stages: add --passes=lower");
  if (P)
    print(*P, llvm::outs());
  else
    print(G, llvm::outs());
  return Error::success();
}

Error runOpt() {
  if (InputFolder.empty() != OutputFolder.empty())
    return usageError("--evaluate and -o go together");
  if (InputFolder.empty() && !EntryName.empty())
    return usageError("--entry goes with --evaluate");
  for (StringRef Name :
       {"target", "cpu", "tuning", "no-relays", "images", "winograd"})
    if (Print == Level::AsLeft &&
        Opt.OptionsMap.lookup(Name)->getNumOccurrences())
      return usageError(format("--{} goes with --print", Name));
  NNC_LET(Options, Flags.resolve("", TargetSet::AsNamed));
  if (Print != Level::AsLeft && (!Pipeline.empty() || !InputFolder.empty()))
    return usageError("--print goes with neither --passes nor --evaluate");
  return withContext(Print == Level::AsLeft ? runPasses(Options)
                                            : printLevel(Options),
                     ModelPath);
}

} // namespace
} // namespace nnc
