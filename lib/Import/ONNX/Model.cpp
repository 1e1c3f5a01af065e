//===- Model.cpp - Reads an ONNX model ------------------------------------===//

#include "Decoder.h"
#include "GraphReader.h"
#include "Inputs.h"
#include "ONNX.h"

namespace nnc::onnx {
namespace {

/// \p Result as a value that has the output's name.
Expected<Val> makeOutput(const schema::ValueInfo &Output, Val Result) {
  if (int DataType = Output.type().tensor_type().elem_type()) {
    NNC_LET(Declared, exactType(DataType));
    NNC_REQUIRE(Declared == Result.type(), "it is declared as {}, but is {}",
                nameOf(Declared), nameOf(Result.type()));
  }
  if (Result.name() == Output.name())
    return Result;
  Builder &B = Result.builder();
  B.Source = {"output", Output.name()};
  Val Copy = apply("cast", Result);
  B.name(Copy, Output.name());
  return Copy;
}

Expected<Vals> readNodes(ModelState &State, const schema::Model &Model,
                         ArrayRef<Val> Arguments) {
  NNC_LET(Versions, readOpsets(Model.opset_import()));
  Expected<Vals> Results =
      GraphReader(State, Versions).readGraph(Model.graph(), Arguments);
  if (State.Refusals.empty())
    return Results;
  llvm::consumeError(Results.takeError());
  Error All = Error::success();
  for (const std::string &Line : State.Refusals)
    All = llvm::joinErrors(std::move(All), makeError(Line));
  return All;
}

Expected<Vals> readMainGraph(ModelState &State, const schema::Model &Model,
                             ArrayRef<Val> Arguments) {
  NNC_LET(Results, readNodes(State, Model, Arguments));
  Vals Outputs;
  for (auto [Info, Result] : llvm::zip(Model.graph().output(), Results)) {
    Expected<Val> Output = makeOutput(Info, Result);
    if (!Output)
      return withContext(Output.takeError(),
                         "output " + quoteName(Info.name()));
    Outputs.push_back(*Output);
  }
  NNC_TRY(State.Build.takeProblem());
  return Outputs;
}

} // namespace

bool isModel(StringRef File) {
  // Protobuf writers go by field number: a ModelProto has ir_version (1) and
  // then a message or text (2, 3, 4, 6, 7, 8) or model_version (5).
  constexpr char IrVersionTag = 0x08;
  constexpr StringRef NextTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return File.size() > 2 && File[0] == IrVersionTag && File[1] > 0 &&
         NextTags.contains(File[2]);
}

Expected<Graph> readModel(ArrayRef<uint8_t> File, StringRef Path,
                          const ImportOptions &Options) {
  NNC_REQUIRE(File.size() <= INT32_MAX,
              "is over 2 GB, which an ONNX file cannot be: save its weights as "
              "external data");
  std::optional<schema::Model> Parsed = schema::parseModel(
      {reinterpret_cast<const char *>(File.data()), File.size()});
  NNC_REQUIRE(Parsed && Parsed->has_graph() && Parsed->opset_import_size() > 0,
              "is a damaged or incomplete ONNX model");
  auto Model = std::make_shared<schema::Model>(std::move(*Parsed));

  ModelState State(Model, File.size(), Path, Options.MaxExtent);
  Builder &B = State.Build;
  const schema::Graph &G = Model->graph();
  auto AddDecoder = [&](std::optional<int64_t> Capacity) {
    return addDecoderSignatures(B, G, Capacity, [&](ArrayRef<Val> Arguments) {
      return readNodes(State, *Model, Arguments);
    });
  };
  if (Options.Generation == ImportOptions::Only) {
    NNC_LET(Capacity, requestedCapacity(G, Options));
    NNC_TRY(withContext(AddDecoder(Capacity), "cannot generate"));
    return B.finish();
  }

  std::vector<const schema::ValueInfo *> Inputs = GraphReader::inputsOf(G);
  NNC_LET(Types, resolveInputs(Inputs, Options));
  B.enter();
  Vals Arguments;
  for (auto [Input, Type] : llvm::zip(Inputs, Types)) {
    Arguments.push_back(B.input(Type));
    B.name(Arguments.back(), Input->name());
  }
  NNC_LET(Outputs, readMainGraph(State, *Model, Arguments));
  Region &Main = B.leave(Outputs);
  // The model works without them, and `nnc generate MODEL` gives the reason.
  if (std::optional<int64_t> Longest = longestConversation(G, Types);
      Longest && Options.Generation == ImportOptions::IfPossible)
    llvm::consumeError(AddDecoder(Longest));
  return B.finish(Main, Arguments);
}

} // namespace nnc::onnx
