//===- Generation.h - The names by which a bundle generates -----*- C++ -*-===//
//
// A language model's bundle has these entries and variables, which the compiler
// adds and the generation library uses. The entries have no inputs or outputs,
// so any number of them can wait in a device's queue.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_BUNDLE_GENERATION_H
#define NNC_BUNDLE_GENERATION_H

namespace nnc::generation {

/// \name Entries
/// @{
constexpr const char *EntryPrefix = "generate.";
/// Followed by a length: takes that many tokens from the position on into the
/// cache, and advances the position.
constexpr const char *PrefillPrefix = "generate.prefill_";
/// The same for one token, after which the logits are those of the next.
constexpr const char *DecodeEntry = "generate.decode";
/// These write the token at the position: the likeliest, or a random one.
constexpr const char *GreedyEntry = "generate.greedy";
constexpr const char *SampleEntry = "generate.sample";
/// These narrow what the next random token is drawn from.
constexpr const char *TopKEntry = "generate.top_k";
constexpr const char *TopPEntry = "generate.top_p";
/// @}

/// \name Variables
/// @{
/// int32, with one more than the cache has rows.
constexpr const char *Tokens = "generate.tokens";
/// One int32: how many rows of the cache are filled.
constexpr const char *Position = "generate.position";
/// float32, one for each id.
constexpr const char *Logits = "generate.logits";
/// uint32, by SamplingWord.
constexpr const char *Sampling = "generate.sampling";
/// One uint32: the order key of the least logit that may be drawn.
constexpr const char *Floor = "generate.floor";
/// Starts the names of a hybrid model's states that sum up all tokens so far,
/// such as a convolution's. Unlike a cache's rows, a token cannot be taken out.
constexpr const char *RecurrentPrefix = "generate.recurrent.";
/// @}

/// The temperature and top-p are the bits of a float.
enum SamplingWord : unsigned char {
  Temperature,
  TopK,
  TopP,
  SeedLow,
  SeedHigh,
  SamplingWords
};

/// The attachment that says how a conversation is written, and what ends a
/// turn.
constexpr const char *ChatFile = "chat.json";

} // namespace nnc::generation

#endif // NNC_BUNDLE_GENERATION_H
