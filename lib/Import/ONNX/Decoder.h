//===- Decoder.h - A decoder whose cache stays in place ---------*- C++ -*-===//

#ifndef NNC_LIB_IMPORT_ONNX_DECODER_H
#define NNC_LIB_IMPORT_ONNX_DECODER_H

#include "compiler/Import/Import.h"

#include "Builder.h"
#include "Schema.h"

namespace nnc::onnx {

/// The length of the cache that \p Options ask for, directly or by the ranges
/// of named dimensions. Fails if \p G is no decoder.
Expected<std::optional<int64_t>>
requestedCapacity(const schema::Graph &G, const ImportOptions &Options);

/// The most tokens that \p Inputs, the types of those of a decoder \p G, allow
/// in a conversation. Absent unless they leave the length of the past open.
std::optional<int64_t> longestConversation(const schema::Graph &G,
                                           ArrayRef<TensorType> Inputs);

/// Adds the graph's nodes for these arguments, and gives its outputs.
using ReadGraphFn = function_ref<Expected<Vals>(ArrayRef<Val> Arguments)>;

/// Adds the signatures from which Passes/Generation makes a language model's
/// entries, for a cache of \p Capacity tokens or else of the default length.
Error addDecoderSignatures(Builder &B, const schema::Graph &G,
                           std::optional<int64_t> Capacity, ReadGraphFn Read);

/// If \p Past stands for the filled rows of a cache: writes \p New behind
/// those, and gives all rows that are then filled. Otherwise null.
Val appendToCache(Val Past, Val New, int Axis);

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_DECODER_H
