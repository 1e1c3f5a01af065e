//===- Driver.h - From a model's file to a bundle ---------------*- C++ -*-===//

#ifndef NNC_DRIVER_DRIVER_H
#define NNC_DRIVER_DRIVER_H

#include "compiler/IR/Graph.h"
#include "compiler/IR/Program.h"
#include "compiler/Import/Import.h"
#include "compiler/Target/Target.h"

namespace nnc {

class Tuning;

enum class Precision : uint8_t { Single, Half };

struct CompileOptions {
  /// One variant for each.
  std::vector<Target> Targets;
  /// A vector form of the C++ for each, the best first.
  std::vector<Target> InstructionSets;
  Precision Floats = Precision::Single;
  /// Tensors, by name, that stay fp32 under Precision::Half.
  std::vector<std::string> KeepSingle;
  /// Times that override the cost model, if any.
  std::shared_ptr<Tuning> Measured;
  /// How many items a run takes, if not the model's own one.
  std::optional<int64_t> Batch;
  ImportOptions Sizes;
  /// Inner tensors that become further outputs: by name, or all of them.
  std::vector<std::string> Keep;
  bool KeepAll = false;
  /// Inputs and outputs that become state: pairs by name, and those whose names
  /// say so.
  std::vector<std::pair<std::string, std::string>> StatePairs;
  bool FindsStatePairs = false;
  /// Whether a language model gets only the entries that generate tokens.
  bool OnlyGenerates = false;
  /// Whether to build the C++ fallback, and with it the self-check's test
  /// vectors. The source of its scalar form is always written.
  bool BuildReference = true;
  /// Driver binaries to store: for devices of this machine, and from files.
  std::vector<std::string> PrebuildDevices, BinaryFiles;
  /// A C identifier under which to embed the bundle in C++, or empty.
  std::string EmbedName;
  /// Runs what the compiler does on further threads. See runIsolated().
  Error (*Guard)(function_ref<Error()>) = [](function_ref<Error()> Work) {
    return Work();
  };
};

/// What the importer needs to know of \p Options.
ImportOptions importOptionsOf(const CompileOptions &Options);
/// Runs the passes on graphs.
Error simplifyGraph(Graph &G);
/// Changes the inputs and outputs of \p G as the options ask.
Error configureGraph(Graph &G, const CompileOptions &Options);
/// Reads a model, and does both.
Expected<Graph> loadGraph(StringRef ModelPath, const CompileOptions &Options);
/// The same for a file's contents, which must be aligned to 8 bytes.
Expected<Graph> loadGraph(const Data &Model, const CompileOptions &Options);
/// One error for each operator of a model that cannot be compiled, not grouped
/// by cause.
Error findRefusals(const Data &Model, const CompileOptions &Options);

/// Lowers \p G, with what the options change about its meaning.
Expected<Program> lowerGraph(Graph &G, const CompileOptions &Options);

/// Runs the passes on stages that all back ends share. With Precision::Half, it
/// gives the program as it was before its floats were halved.
std::optional<Program> optimize(Program &P, const CompileOptions &Options);

/// A model, lowered and optimized.
struct Programs {
  Program Main;
  /// What the vector forms of C++ compute in its place, if anything: its floats
  /// are not halved, and it sorts with sequential algorithms.
  std::optional<Program> ForVectors;
};
Expected<Programs> buildPrograms(Graph G, const CompileOptions &Options);

struct CompileReport {
  /// False if there was no C++ compiler to build the fallback with.
  bool BuiltReference;
  /// The names of the entries whose self-check has nothing to compare with:
  /// they have no test vector, and the bundle has one variant and no built
  /// fallback.
  std::vector<std::string> UncheckedEntries;
  /// The targets that got a variant. One that adds nothing to the target that
  /// it refines gets none.
  std::vector<std::string> Targets;
  /// The names of the open entries for whose self-check no shapes were found.
  std::vector<std::string> UntriedEntries = {};
};

/// Generates code for an optimized program.
Expected<CompileReport>
writeBundle(const Program &P, StringRef BundlePath,
            const CompileOptions &Options,
            const std::optional<Program> &ForVectors = {});

/// All of the above. Errors name the file that they are about.
Expected<CompileReport> compile(StringRef ModelPath, StringRef BundlePath,
                                const CompileOptions &Options);
Expected<CompileReport> compile(const Data &Model, StringRef BundlePath,
                                const CompileOptions &Options);

/// What the user should know about a bundle that was compiled with \p Options.
std::vector<std::string> shortcomingsOf(const CompileReport &Report,
                                        const CompileOptions &Options);

} // namespace nnc

#endif // NNC_DRIVER_DRIVER_H
