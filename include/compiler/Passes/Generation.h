//===- Generation.h - The passes for state and language models --*- C++ -*-===//

#ifndef NNC_PASSES_GENERATION_H
#define NNC_PASSES_GENERATION_H

#include "compiler/Bundle/Generation.h"
#include "compiler/IR/Graph.h"
#include "compiler/IR/Program.h"

namespace nnc {

namespace generation {
/// A decoder's inputs that further models of its container make from the
/// tokens. The names of such a model's functions start with the input's and a
/// dot.
constexpr const char *Embeddings = "embeddings",
                     *LayerEmbeddings = "per_layer_embeddings";
/// Starts the names of a decoder's states. Those of keys and values go on with
/// "k_" and "v_".
constexpr const char *CachePrefix = "kv_cache_";
/// Starts the names of signatures that an importer made for generation alone.
constexpr const char *StandInPrefix = "standin.";
} // namespace generation

/// An input that the caller would feed with an output of the run before, by
/// their positions.
struct StatePair {
  size_t Input, Output;
};
/// The inputs and outputs of \p F whose names and types say that they are
/// pairs.
std::vector<StatePair> findStatePairs(const Function &F);
/// Takes \p Pairs out of \p F's signature, and keeps each in a variable that is
/// named after its input. Functions share the variables of one name.
Error carryState(Graph &G, Function &F, ArrayRef<StatePair> Pairs);
/// The same in all entries, for the pairs that are given by name, and for those
/// that findStatePairs() gives if \p FindsPairs.
Error carryNamedState(Graph &G,
                      ArrayRef<std::pair<std::string, std::string>> Names,
                      bool FindsPairs);

/// Fails, and says why, unless \p G has the signatures of a language model.
Error checkLanguageModel(const Graph &G);
/// Makes each use of quantized or 16-bit weights by floats a `decode_weights`.
/// In an entry, a product that rounds its input to 8 bits goes on doing so.
void decodeWeightsOnUse(Function &F);

/// Adds a stage that stores \p Value at each point of \p Axes, and loads that.
Expr materialize(Block &Steps, const Stage &User, const Index &Axes,
                 Expr Value);

bool generates(const Program &P);
/// Stores a language model's caches and float weights as halves.
void halveCachesAndWeights(Program &P);

} // namespace nnc

#endif // NNC_PASSES_GENERATION_H
