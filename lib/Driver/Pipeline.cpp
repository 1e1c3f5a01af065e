//===- Pipeline.cpp - The passes, in order --------------------------------===//

#include "compiler/Driver/Driver.h"

#include "compiler/Import/Import.h"
#include "compiler/Passes/Generation.h"
#include "compiler/Passes/Lowering/Ranking.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Support/Refusals.h"

namespace nnc {
namespace {

template <typename T> Expected<T> withGroupedErrors(Expected<T> Result) {
  if (!Result)
    return groupByCause(Result.takeError());
  return Result;
}

bool changesSignatures(const CompileOptions &Options) {
  return Options.Batch || !Options.Sizes.InputShapes.empty() ||
         !Options.Keep.empty() || Options.KeepAll ||
         !Options.StatePairs.empty() || Options.FindsStatePairs;
}

/// A bare model keeps its signatures, for callers who pass the cache
/// themselves, and gets no further entries if the options change those.
Error addGeneration(Graph &G, const CompileOptions &Options) {
  bool Only = Options.OnlyGenerates || !G.Attached.empty();
  if (changesSignatures(Options)) {
    NNC_REQUIRE(!Options.OnlyGenerates,
                "--only-generate does not go with --batch, --input-shape, "
                "--keep or --state");
    return Error::success();
  }
  if (Only)
    NNC_TRY(checkLanguageModel(G));
  size_t Own = G.Functions.size();
  NNC_TRY(addGenerationEntries(G));
  for (size_t I = 0; Only && I < Own; ++I)
    G.Functions[I].IsEntry = false;
  return Error::success();
}

} // namespace

ImportOptions importOptionsOf(const CompileOptions &Options) {
  ImportOptions Sizes = Options.Sizes;
  Sizes.Generation = Options.OnlyGenerates        ? ImportOptions::Only
                     : changesSignatures(Options) ? ImportOptions::Never
                                                  : ImportOptions::IfPossible;
  return Sizes;
}

Error simplifyGraph(Graph &G) {
  NNC_TRY(findRowUpdates(G));
  NNC_TRY(removeDeadNodes(G));
  return runInitializers(G);
}

Error configureGraph(Graph &G, const CompileOptions &Options) {
  for (const auto &[Name, Dims] : Options.Sizes.InputShapes)
    NNC_TRY(setInputShape(G, Name, Dims));
  if (Options.Sizes.MaxExtent)
    G.MaxExtent = Options.Sizes.MaxExtent;
  NNC_TRY(nameOperatorsAfter(G, Options.KeepSingle));
  NNC_TRY(keepNamedResults(G, Options.Keep));
  if (!Options.StatePairs.empty() || Options.FindsStatePairs)
    NNC_TRY(carryNamedState(G, Options.StatePairs, Options.FindsStatePairs));
  if (Options.KeepAll)
    NNC_TRY(keepAllResults(G));
  return addGeneration(G, Options);
}

static Expected<Graph> prepareGraph(Expected<Graph> Imported,
                                    const CompileOptions &Options) {
  NNC_LET(G, withGroupedErrors(std::move(Imported)));
  NNC_TRY(groupByCause(simplifyGraph(G)));
  NNC_TRY(configureGraph(G, Options));
  return std::move(G);
}

Expected<Graph> loadGraph(StringRef ModelPath, const CompileOptions &Options) {
  return prepareGraph(importModel(ModelPath, importOptionsOf(Options)),
                      Options);
}

Expected<Graph> loadGraph(const Data &Model, const CompileOptions &Options) {
  return prepareGraph(importModel(Model, importOptionsOf(Options)), Options);
}

Error findRefusals(const Data &Model, const CompileOptions &Options) {
  NNC_LET(G, importModel(Model, Options.Sizes));
  NNC_TRY(simplifyGraph(G));
  NNC_TRY(configureGraph(G, Options));
  return inferShapes(G);
}

static Expected<Program> lowerAsItIs(Graph &G, const CompileOptions &Options) {
  NNC_LET(P, withGroupedErrors(lower(G)));
  P.Attached = G.Attached;
  if (Options.Batch)
    NNC_TRY(batch(P, *Options.Batch));
  return std::move(P);
}

Expected<Program> lowerGraph(Graph &G, const CompileOptions &Options) {
  NNC_TRY(inferUsage(G));
  NNC_TRY(groupByCause(moveChannelsLast(G)));
  // Folding removes an operator, which may be one that is named.
  if (Options.KeepSingle.empty())
    NNC_TRY(foldScales(G));
  NNC_TRY(shareJoins(G));
  return lowerAsItIs(G, Options);
}

std::optional<Program> optimize(Program &P, const CompileOptions &Options) {
  removeDeadStages(P);
  foldConstants(P);
  // A cache's copies go before fusion can bury them.
  if (generates(P))
    updateInPlace(P);
  mergeCommonStages(P);
  hoistFromLoops(P);
  fuse(P);
  updateInPlace(P);
  formTables(P);
  fuseAttention(P);
  if (generates(P)) {
    boundAttention(P);
    fixWeightLayouts(P);
    if (Options.Floats == Precision::Half)
      halveCachesAndWeights(P);
  }
  std::optional<Program> Unhalved;
  if (Options.Floats == Precision::Half) {
    inlineDecoding(Unhalved.emplace(P));
    halveFloatsExcept(P, Options.KeepSingle);
  }
  inlineDecoding(P);
  return Unhalved;
}

Expected<Programs> buildPrograms(Graph G, const CompileOptions &Options) {
  NNC_LET(Main, lowerGraph(G, Options));
  std::optional<Program> Sequential;
  if (Options.BuildReference && !Options.InstructionSets.empty() &&
      preferSequential(G)) {
    NNC_LET(Lowered, lowerAsItIs(G, Options));
    // The bundle has one list of messages for all its back ends.
    if (Lowered.Faults == Main.Faults)
      Sequential = std::move(Lowered);
  }
  // This frees the constants that only the graph needs.
  G = {};
  std::optional<Program> ForVectors = optimize(Main, Options);
  if (Sequential) {
    std::optional<Program> Unhalved = optimize(*Sequential, Options);
    ForVectors = std::move(Unhalved ? Unhalved : Sequential);
  }
  return Programs{std::move(Main), std::move(ForVectors)};
}

} // namespace nnc
