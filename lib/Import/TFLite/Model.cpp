//===- Model.cpp - Reads a TFLite model's entries and subgraphs -----------===//

#include "Reader.h"
#include "TFLite.h"

namespace nnc::tflite {
namespace {

/// \p Wanted, with a number after it if it is taken.
std::string claimName(StringRef Wanted, llvm::StringMap<unsigned> &Taken) {
  std::string Name = Wanted.str();
  while (!Taken.try_emplace(Name, 0).second)
    Name = format("{}_{}", Wanted, ++Taken[Wanted]);
  return Name;
}

StringRef nameOr(const flatbuffers::String *Name, StringRef Default) {
  return textOf(Name).empty() ? Default : textOf(Name);
}

} // namespace

Expected<std::string>
ModelReader::region(int Subgraph, const Handles &Arguments, bool IsLoopBody) {
  NNC_REQUIRE(size_t(Subgraph) < sizeOf(File.model().subgraphs()),
              "there is no subgraph {}", Subgraph);
  std::string &Name = Regions[{Subgraph, Arguments, IsLoopBody}];
  if (Name.empty()) {
    Name =
        claimName(nameOr(subgraph(Subgraph).name(), "subgraph"), FunctionNames);
    Jobs.push_back(
        {size_t(Subgraph), Name, false, nullptr, Arguments, IsLoopBody});
  }
  NNC_TRY(File.spend(Name.size()));
  return Name;
}

size_t ModelReader::findVariable(const std::string &Key, StringRef Name) {
  auto [It, IsNew] = VariableOfKey.try_emplace(Key, G.Variables.size());
  if (IsNew)
    G.Variables.push_back({claimName(Name, VariableNames), {}, {}});
  return It->second;
}

/// The first subgraph is the default entry, whether or not it has a signature.
Error ModelReader::addEntries() {
  const schema::Model &Model = File.model();
  NNC_REQUIRE(sizeOf(Model.subgraphs()) > 0, "has no subgraph");
  Jobs.push_back({0, "main", /*IsEntry=*/true});
  for (size_t I = 0; I < sizeOf(Model.signature_defs()); ++I) {
    const schema::SignatureDef *Signature = Model.signature_defs()->Get(I);
    StringRef Key = nameOr(Signature->signature_key(), "main");
    size_t Subgraph = Signature->subgraph_index();
    NNC_TRY(File.spend(sizeof(Function) + Key.size()));
    NNC_REQUIRE(Subgraph < sizeOf(Model.subgraphs()),
                "signature {}: there is no subgraph {}", quoteName(Key),
                Subgraph);
    bool IsDefault = Subgraph == 0 && !Jobs.front().Signature;
    (IsDefault ? Jobs.front() : Jobs.emplace_back()) = {
        Subgraph, claimName(Key, FunctionNames), true, Signature};
  }
  if (!Jobs.front().Signature)
    Jobs.front().Name = claimName(Jobs.front().Name, FunctionNames);
  return Error::success();
}

Expected<Graph> ModelReader::run() {
  NNC_TRY(addEntries());
  size_t OperatorCount = 0;
  for (; !Jobs.empty(); Jobs.pop_front()) {
    const Job &Next = Jobs.front();
    const schema::SubGraph &Source = subgraph(Next.Subgraph);
    OperatorCount += sizeOf(Source.operators());
    NNC_REQUIRE(OperatorCount <= MaxNodes, "has over {} operators, the limit",
                MaxNodes);
    NNC_TRY(File.spend(sizeof(Function) +
                       sizeOf(Source.tensors()) * sizeof(std::string)));
    Expected<Function> F = SubgraphReader(*this, Source, Next).run();
    if (!F)
      return withContext(F.takeError(), format("subgraph {}", Next.Subgraph));
    G.Functions.push_back(std::move(*F));
  }
  return std::move(G);
}

bool isModel(ArrayRef<uint8_t> File) {
  return File.size() >= 8 && schema::ModelBufferHasIdentifier(File.data());
}

Expected<Graph> readModel(const Data &File) {
  // A file beyond a FlatBuffer's largest size keeps its weights after it.
  flatbuffers::Verifier Verifier = verifierOf(File.bytes());
  NNC_REQUIRE(schema::VerifyModelBuffer(Verifier),
              "is a truncated or damaged TFLite model");
  constexpr unsigned SchemaVersion = 3;
  unsigned Version = schema::GetModel(File.bytes().data())->version();
  NNC_REQUIRE(Version == SchemaVersion,
              "has version {} of the TFLite schema, but nnc reads version {}",
              Version, SchemaVersion);
  return ModelReader(File).run();
}

} // namespace nnc::tflite
