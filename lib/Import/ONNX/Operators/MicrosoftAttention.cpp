//===- MicrosoftAttention.cpp - ONNX Runtime's attentions -----------------===//
//
// What its transformer optimizer and its GenAI builder write. Their meaning is
// that of its kernels for CPUs.
//
//===----------------------------------------------------------------------===//

#include "Heads.h"
#include "Products.h"

namespace nnc::onnx {
namespace {

/// A padding mask adds `mask_filter_value` to the scores that it hides. It is
/// each item's number of keys, or flags of rank 2 or 3.
Error addPaddingMask(NodeReader &R, Attention &A, Val Mask) {
  double Penalty = R.floatAttr("mask_filter_value", -10000);
  if (!Mask)
    return Error::success();
  DimVal Keys = A.Key.extent(2);
  bool IsLengths = Mask.rank() == 1 &&
                   (Mask.extent(0) == A.Query.extent(0) ||
                    (Mask.isOpen() && Mask.extent(0).range().Max ==
                                          A.Query.extent(0).range().Max));
  NNC_REQUIRE(IsLengths || Mask.rank() == 2 || Mask.rank() == 3,
              "a mask of shape {} is not supported", Mask.describeShape());
  Val Shown =
      IsLengths
          ? compare("less", iota(R.builder(), Keys),
                    alongAxis(convert(Mask, Scalar::I64), 0, 4))
          : reshape(compare("greater", Mask, 0),
                    {Mask.extent(0), 1, Mask.rank() == 3 ? Mask.extent(1) : 1,
                     Mask.extent(-1)});
  A.addBias(where(Shown, 0, number(R.builder(), Scalar::F32, Penalty)));
  return Error::success();
}

/// The attention of \p A under the node's masks, where \p Past keys were
/// cached.
Expected<Val> attendWithMasks(NodeReader &R, Attention A, Val Padding, Val Bias,
                              const DimVal &Past) {
  A.Scale = R.floatAttr("scale");
  NNC_TRY(A.check());
  NNC_TRY(addPaddingMask(R, A, Padding));
  if (Bias)
    A.addBias(Bias);
  // A single query sees all keys.
  if (R.flagAttr("unidirectional") && A.Query.extent(2) != 1)
    A.allowOnly(compare("greater_equal",
                        A.distances(A.Query.extent(2)
                                        .ifEquals(1, A.Key.extent(2), Past)
                                        .value(R.builder())),
                        0));
  return mergeHeads(A.result());
}

/// Self-attention of \p Projected, which has Q, K and V side by side. The
/// others may be null.
Error attendToProjection(NodeReader &R, Val Projected, Val Padding, Val Past,
                         Val Bias) {
  NNC_TRY(R.requireAttr("do_rotary", 0));
  NNC_TRY(R.requireAttr("past_present_share_buffer", 0));
  R.ignore({"rotary_embedding_dim"});
  Shape Widths = R.has("qkv_hidden_sizes")
                     ? R.sizesAttr("qkv_hidden_sizes", 3, 1)
                     : Shape(3, Projected.dim(-1) / 3);
  Vals Parts;
  int64_t Start = 0;
  for (int64_t Width : Widths) {
    NNC_LET(Part, splitHeads(slice(Projected, -1, Start, Width),
                             R.sizeAttr("num_heads", 1), "the projection"));
    Parts.push_back(Part);
    Start += Width;
  }
  auto Cached = [&](int Half) {
    return Past ? gather(Past, number(R.builder(), Scalar::I64, Half), 0)
                : Past;
  };
  Attention A{Parts[0], appendTokens(Cached(0), Parts[1]),
              appendTokens(Cached(1), Parts[2])};
  NNC_LET(Result,
          attendWithMasks(R, A, Padding, Bias, Past ? Past.extent(3) : 0));
  return R.yield(
      {Result,
       R.wants(1) ? concatenate({unsqueeze(A.Key, 0), unsqueeze(A.Value, 0)}, 0)
                  : Val()});
}

/// Inputs: the tokens, the projection's weights and bias, a padding mask, the
/// past, and a bias of scores.
Error readProjectingAttention(NodeReader &R) {
  Val Projected = plusOptional(matmul(R.input(0), R.input(1)), R.input(2));
  return attendToProjection(R, Projected, R.input(3), R.input(4), R.input(5));
}

/// Inputs: the codes of tokens and weights, the bias, their two scales, a
/// padding mask, their two zero points, and the past.
Error readQAttention(NodeReader &R) {
  Val Product = multiplyCodes({R.input(0), R.input(3), R.input(6)},
                              {R.input(1), R.input(4), R.input(7)});
  Val Projected = convert(Product + widened(R.input(2)), R.input(2).type());
  return attendToProjection(R, Projected, R.input(5), R.input(8), {});
}

/// Inputs: Q, K, V, their biases in one vector, a padding mask, a bias of
/// scores, and the past keys and values.
Error readMultiHeadAttention(NodeReader &R) {
  NNC_TRY(R.refuseInputsFrom(8));
  Vals Parts;
  int64_t Start = 0;
  for (StringRef Role : {"the query", "the key", "the value"}) {
    Val X = R.input(Parts.size());
    // Keys and values that come as heads have their bias already.
    if (R.input(3) && X.rank() == 3)
      X = X + slice(R.input(3), 0, Start, X.dim(2));
    Start += X.dim(2);
    NNC_LET(Part, splitHeads(X, R.sizeAttr("num_heads", 1), Role));
    Parts.push_back(Part);
  }
  Attention A{Parts[0], appendTokens(R.input(6), Parts[1]),
              appendTokens(R.input(7), Parts[2])};
  NNC_LET(Result, attendWithMasks(R, A, R.input(4), R.input(5),
                                  A.Key.extent(2) - Parts[1].extent(2)));
  return R.yield({Result, A.Key, A.Value});
}

/// Q, K and V, which are inputs of their own or side by side in the first.
Expected<Attention> groupedHeads(NodeReader &R) {
  int64_t Heads = R.sizeAttr("num_heads", 1);
  int64_t KeyHeads = R.sizeAttr("kv_num_heads", 1);
  if (!R.input(1) || !R.input(2)) {
    NNC_LET(All,
            splitHeads(R.input(0), Heads + 2 * KeyHeads, "the packed query"));
    return Attention{slice(All, 1, 0, Heads), slice(All, 1, Heads, KeyHeads),
                     slice(All, 1, Heads + KeyHeads, KeyHeads)};
  }
  NNC_LET(Query, splitHeads(R.input(0), Heads, "the query"));
  NNC_LET(Key, splitHeads(R.input(1), KeyHeads, "the key"));
  NNC_LET(Value, splitHeads(R.input(2), KeyHeads, "the value"));
  return Attention{Query, Key, Value};
}

/// Each head over its root mean square, times \p Gains; \p X if those are null.
Val normalizeHeads(Val X, Val Gains, float Epsilon) {
  if (!Gains)
    return X;
  Val Wide = widened(X), Mean = reduce("mean", apply("square", Wide), -1);
  Val Scaled = Wide * apply("rsqrt", Mean + Epsilon) * widened(Gains);
  return convert(broadcastTo(Scaled, X.extents()), X.type());
}

/// A cache of \p Length tokens: the first \p Kept, [batch, 1, 1, 1], of \p
/// Past, then \p New, and then zeros.
Val updateCache(Val Past, Val New, Val Kept, const DimVal &Length) {
  Val Zero = numberLike(New, 0);
  Val Row = unsqueeze(iota(New.builder(), Length), 1) - Kept;
  Val Last = extentLike(Row, New.extent(2) - 1);
  Val Source = broadcastTo(apply("minimum", {clamped(Row, 0, INFINITY), Last}),
                           {New.extent(0), New.dim(1), Length, New.dim(3)});
  Val Later = where(compare("less_equal", Row, Last),
                    gatherElements(New, Source, 2), Zero);
  return where(compare("less", Row, 0),
               Past ? padAxis(Past, 2, 0, Length - Past.extent(2), Zero) : Zero,
               Later);
}

/// Inputs: Q, K, V, the past keys and values, each item's last position, the
/// total length, the cosines and sines, the positions, and a bias of scores.
/// Inputs 14 and 15 are the gains with which Q and K are normalized.
Error readGroupQueryAttention(NodeReader &R) {
  Builder &B = R.builder();
  for (size_t I : {11, 12, 13})
    NNC_REQUIRE(!R.input(I), "input {} is not supported", I);
  NNC_TRY(R.refuseInputsFrom(16));
  for (StringRef Name : {"qk_output", "sliding_window_cache"})
    NNC_TRY(R.requireAttr(Name, 0));
  NNC_TRY(R.requireAttr("causal", 1));
  // ONNX Runtime spells out these defaults.
  for (StringRef Name : {"k_quant_type", "v_quant_type"})
    R.choiceAttr(Name, {"NONE"});
  NNC_REQUIRE(R.intAttr("smooth_softmax") <= 0,
              "smooth_softmax is not supported");
  for (size_t I : {5, 6})
    NNC_REQUIRE(R.input(I), "input {} is missing", I);
  NNC_LET(A, groupedHeads(R));
  float Epsilon = R.floatAttr("qk_norm_epsilon", 1e-6F);
  A.Query = normalizeHeads(A.Query, R.input(14), Epsilon);
  A.Key = normalizeHeads(A.Key, R.input(15), Epsilon);
  DimVal Total = DimVal::element(reshape(R.input(6), {}));
  NNC_REQUIRE(Total.range().Max > 0, "the total length must be positive");
  DimVal Tokens = A.Query.extent(2);

  // A first prompt starts at 0, however much of it is padding.
  Val Lengths = alongAxis(convert(R.input(5), Scalar::I64), 0, 4) + 1;
  Val IsFirst = compare("equal", Tokens.value(B), Total.value(B));
  // A conversation has no padding, so its new tokens follow the whole past.
  bool Appends = R.input(3) && R.input(4) && B.Caches.count(R.input(3).key());
  Val Kept = Appends           ? R.input(3).extent(2).value(B)
             : Tokens == Total ? number(B, Scalar::I64, 0)
                               : where(IsFirst, 0, Lengths - Tokens.value(B));
  bool Interleaved = R.flagAttr("rotary_interleaved");
  if (R.flagAttr("do_rotary")) {
    NNC_REQUIRE(R.input(7) && R.input(8), "the cosines or sines are missing");
    Val Positions = iota(B, Tokens) + alongAxis(Kept, 0, 2);
    if (R.input(9) && Tokens != Total)
      Positions = where(IsFirst, Positions, convert(R.input(9), Scalar::I64));
    Val Cosines = gather(R.input(7), Positions, 0);
    Val Sines = gather(R.input(8), Positions, 0);
    for (Val *X : {&A.Query, &A.Key})
      *X = rotatePairs(*X, Cosines, Sines, Interleaved);
  }
  DimVal Length = greatest(Total, R.input(3) ? R.input(3).extent(2) : 0);
  for (auto [Past, Rows] :
       {std::pair(R.input(3), &A.Key), std::pair(R.input(4), &A.Value)})
    *Rows = Appends ? appendTokens(Past, *Rows)
                    : updateCache(Past, *Rows, Kept, Length);
  NNC_TRY(A.check());

  A.Scale = R.floatAttr("scale");
  A.SoftCap = R.floatAttr("softcap");
  if (Val Bias = R.input(10))
    A.addBias(
        padAxis(Bias, -1, 0, Length - Bias.extent(-1), numberLike(Bias, 0)));
  Val Distances = A.distances(Kept);
  A.allowOnly(compare("greater_equal", Distances, 0));
  if (int64_t Window = R.sizeAttr("local_window_size", -1, -1); Window > 0)
    A.allowOnly(compare("less", Distances, double(Window)));
  return R.yield({mergeHeads(A.result()), A.Key, A.Value});
}

/// Inputs: the heads, each token's position or only the first one's, and the
/// tables of cosines and sines.
Error readRotaryFromTables(NodeReader &R) {
  Val Input = R.input(0), Positions = R.input(1);
  NNC_TRY(R.requireAttr("is_packed_batching", 0));
  NNC_REQUIRE(R.floatAttr("scale", 1) == 1, "a scale is not supported");
  int64_t Half = R.input(2).dim(1), Heads = R.sizeAttr("num_heads", 0, 0);
  if (int64_t Rotated = R.sizeAttr("rotary_embedding_dim", 0, 0))
    Half = Rotated / 2;
  if (Heads == 0 && Half > 0)
    Heads = Input.dim(2) / (2 * Half);
  NNC_LET(X, splitHeads(Input, Heads, "the input"));
  if (Positions.rank() < 2)
    Positions = iota(R.builder(), X.extent(2)) + reshape(Positions, {1, 1});
  auto Angles = [&](Val Table) {
    return gather(slice(Table, 1, 0, Half), Positions, 0);
  };
  Val Result = rotatePairs(X, Angles(R.input(2)), Angles(R.input(3)),
                           R.flagAttr("interleaved"));
  return R.yield(Input.rank() == 3 ? mergeHeads(Result) : Result);
}

} // namespace

ArrayRef<OperatorEntry> microsoftAttentionEntries() {
  constexpr unsigned Any = OperatorEntry::Variadic;
  static constexpr OperatorEntry Table[] = {
      {"com.microsoft.Attention", 2, 7, readProjectingAttention,
       "batch_matmul softmax"},
      {"com.microsoft.GroupQueryAttention", 1, Any, readGroupQueryAttention,
       "batch_matmul softmax"},
      {"com.microsoft.QAttention", 5, 9, readQAttention,
       "batch_matmul softmax"},
      {"com.microsoft.MultiHeadAttention", 3, Any, readMultiHeadAttention,
       "batch_matmul softmax"},
      {"com.microsoft.RotaryEmbedding", 4, 4, readRotaryFromTables, "mul"},
  };
  return Table;
}

} // namespace nnc::onnx
