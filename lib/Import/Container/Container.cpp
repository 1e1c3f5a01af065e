//===- Container.cpp - One graph from a container's parts -----------------===//

#include "Container.h"

#include "../TFLite/TFLite.h"
#include "compiler/Passes/Generation.h"

#include "llvm/Support/JSON.h"

namespace nnc::container {
namespace {

namespace json = llvm::json;

Expected<Graph> readPart(const Data &Model, StringRef Role) {
  NNC_REQUIRE(tflite::isModel(Model.bytes()), "its {} is no TFLite model",
              Role);
  Expected<Graph> G = tflite::readModel(Model);
  if (!G)
    return withContext(G.takeError(), format("its {}", Role));
  return G;
}

/// The embedder's entries become functions that generation calls.
Error addEmbedder(Graph &G, const Data &Model, StringRef Input) {
  if (!Model)
    return Error::success();
  NNC_LET(Embedder, readPart(Model, "embedder"));
  std::string Prefix = Input.str() + '.';
  NNC_REQUIRE(Embedder.Variables.empty(), "its embedder must have no state");
  for (Function &F : Embedder.Functions) {
    F.Name.insert(0, Prefix);
    F.IsEntry = false;
    for (Node &N : F.Nodes)
      for (StringRef Attr : {"function", "then", "else", "condition", "body"})
        if (StringRef Callee = N.stringAttr(Attr); !Callee.empty())
          N.Attrs[Attr.str()] = Prefix + Callee.str();
    G.Functions.push_back(std::move(F));
  }
  return Error::success();
}

json::Value jsonText(const std::string &Bytes) {
  return json::isUTF8(Bytes) ? Bytes : json::fixUTF8(Bytes);
}

Data describeChat(const ChatSettings &Chat) {
  json::Array Stops;
  for (const std::string &Text : Chat.StopTexts)
    Stops.push_back(jsonText(Text));
  json::Object Roles;
  for (const auto &[Role, Texts] : Chat.Affixes)
    Roles[Role] = json::Array{jsonText(Texts.first), jsonText(Texts.second)};
  std::string Text;
  llvm::raw_string_ostream OS(Text);
  json::OStream(OS, /*IndentSize=*/2)
      .value(json::Object{{"start_text", jsonText(Chat.StartText)},
                          {"start_ids", Chat.StartIds},
                          {"stop_ids", Chat.StopIds},
                          {"stop_texts", std::move(Stops)},
                          {"affixes", std::move(Roles)},
                          {"template", jsonText(Chat.JinjaTemplate)},
                          {"maps_bytes", Chat.MapsBytes}});
  return Data::from(std::vector<char>(Text.begin(), Text.end()));
}

} // namespace

Expected<Graph> assemble(const Parts &Found) {
  NNC_REQUIRE(Found.Decoder, "holds no model for prefill and decoding");
  NNC_LET(G, readPart(Found.Decoder, "decoder"));
  NNC_TRY(addEmbedder(G, Found.Embedder, generation::Embeddings));
  NNC_TRY(addEmbedder(G, Found.LayerEmbedder, generation::LayerEmbeddings));
  G.Attached.emplace_back(generation::ChatFile, describeChat(Found.Chat));
  if (Found.SentencePiece)
    G.Attached.emplace_back("tokenizer.model", Found.SentencePiece);
  if (Found.HuggingFaceTokenizer)
    G.Attached.emplace_back("tokenizer.json", Found.HuggingFaceTokenizer);
  return std::move(G);
}

} // namespace nnc::container
