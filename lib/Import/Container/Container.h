//===- Container.h - Files that pack a language model -----------*- C++ -*-===//
//
// A container holds a TFLite decoder, perhaps a second model that embeds
// tokens, a tokenizer, and what a chat needs to know. The last two become
// attachments; docs/bundle-format.md describes them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_IMPORT_CONTAINER_CONTAINER_H
#define NNC_LIB_IMPORT_CONTAINER_CONTAINER_H

#include "compiler/IR/Graph.h"

namespace nnc::container {

bool isLiteRTLM(StringRef File);
Expected<Graph> readLiteRTLM(const Data &File);

/// Whether \p File is MediaPipe's archive of a language model.
bool isTask(StringRef File);
Expected<Graph> readTask(const Data &File);

/// What both formats say about a conversation.
struct ChatSettings {
  std::string StartText, JinjaTemplate;
  std::vector<int32_t> StartIds, StopIds;
  std::vector<std::string> StopTexts;
  /// The text before and after a message, by its role.
  using Affix = std::pair<std::string, std::string>;
  std::map<std::string, Affix> Affixes;
  /// Whether the tokenizer sees each byte as one character, as GPT-2's does.
  bool MapsBytes = false;
};
Expected<ChatSettings> readLiteRTLMChat(const Data &Section);
Expected<ChatSettings> readTaskChat(const Data &Member);

/// A container's parts. Any but the decoder may be absent.
struct Parts {
  Data Decoder, Embedder, LayerEmbedder, SentencePiece, HuggingFaceTokenizer;
  ChatSettings Chat;
};
Expected<Graph> assemble(const Parts &Found);

} // namespace nnc::container

#endif // NNC_LIB_IMPORT_CONTAINER_CONTAINER_H
