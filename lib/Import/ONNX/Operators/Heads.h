//===- Heads.h - What the attention operators share -------------*- C++ -*-===//
//
// Attention is written with the ordinary product, softmax and selection, from
// which fusion makes one kernel. Heads are [batch, heads, tokens, width].
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_IMPORT_ONNX_HEADS_H
#define NNC_LIB_IMPORT_ONNX_HEADS_H

#include "../NodeReader.h"

namespace nnc::onnx {

/// [batch, tokens, heads * width] as heads. Heads stay as they are.
Expected<Val> splitHeads(Val X, int64_t Heads, StringRef Role);
Val mergeHeads(Val X);
/// \p New after the tokens of \p Past, which may be null.
Val appendTokens(Val Past, Val New);

struct Attention {
  /// Consecutive heads of the query may share one of keys and values.
  Val Query, Key, Value;
  /// Of the scores; 0 stands for one over the root of the width.
  float Scale = 0;
  /// If positive, the scores are `SoftCap * tanh(score / SoftCap)`.
  float SoftCap = 0;
  /// What is added to the scores, and which of them count. Both broadcast to
  /// [batch, heads, queries, keys], and may be null.
  Val Bias = {}, Allowed = {};

  Error check() const;
  void addBias(Val More) { Bias = Bias ? Bias + widened(More) : widened(More); }
  void allowOnly(Val Some) { Allowed = Allowed ? Allowed & Some : Some; }
  /// Each query's position minus each key's. \p Offset, an I64 that broadcasts
  /// to the scores, is the position of the first query.
  Val distances(Val Offset) const;
  /// Allows only the first `Lengths[item]` keys.
  void limitKeys(Val Lengths);

  /// \name The steps, of which the scores are F32
  /// @{
  Val scores() const;
  Val capped(Val Scores) const;
  Val masked(Val Scores) const;
  Val weighValues(Val Weights) const;
  /// @}
  /// All of them, with a softmax between.
  Val result() const;
};

inline Val softmaxOfRows(Val Scores) { return apply("softmax", Scores); }

/// Rotates pairs of the first `2 * half` elements of each head by the angles
/// whose \p Cosines and \p Sines are [batch, tokens, half]. A pair is two
/// neighbours if it is \p Interleaved, and otherwise `half` apart.
Val rotatePairs(Val X, Val Cosines, Val Sines, bool Interleaved);

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_HEADS_H
