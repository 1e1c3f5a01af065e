//===- Normalization.cpp - Normalizations ---------------------------------===//
//
// Statistics are computed in F32, whatever `stash_type` says.
//
//===----------------------------------------------------------------------===//

#include "Products.h"
#include "Window.h"

namespace nnc::onnx {
namespace {

/// What is subtracted before a normalization divides.
enum class Centering : uint8_t { ByMean, None };

struct Normalized {
  Val Result, Mean, Variance, InverseDeviation;
};

Normalized normalize(Val X, ArrayRef<int64_t> Axes, float Epsilon,
                     Centering How = Centering::ByMean) {
  X = widened(X);
  Val Mean = How == Centering::ByMean ? reduce("mean", X, Axes) : Val();
  Val Centered = Mean ? X - Mean : X;
  Val Variance = reduce("mean", apply("square", Centered), Axes);
  Val Inverse = apply("rsqrt", Variance + Epsilon);
  return {Centered * Inverse, Mean, Variance, Inverse};
}

/// \p Bias may be null.
Val scaleAndShift(Val X, Val Gain, Val Bias, Scalar To) {
  Val Affine = plusOptional(X * widened(Gain), widened(Bias));
  return convert(broadcastTo(Affine, X.extents()), To);
}

float epsilonOf(NodeReader &R, float Default = 1e-5F) {
  R.ignore({"stash_type"});
  return R.floatAttr("epsilon", Default);
}

Error readLayerNormalization(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Axis, R.axisAttr(X.rank(), -1));
  Normalized N = normalize(X, axesBetween(Axis, X.rank()), epsilonOf(R));
  return R.yield({scaleAndShift(N.Result, R.input(1), R.input(2), X.type()),
                  N.Mean, N.InverseDeviation});
}

/// The result has the type of the scale.
Error readRMSNormalization(NodeReader &R) {
  Val X = R.input(0), Gain = R.input(1);
  NNC_LET(Axis, R.axisAttr(X.rank(), -1));
  Normalized N =
      normalize(X, axesBetween(Axis, X.rank()), epsilonOf(R), Centering::None);
  return R.yield(
      {scaleAndShift(N.Result, Gain, {}, Gain.type()), N.InverseDeviation});
}

/// Inputs: two terms, the gain, a shift if there is a mean, and a third term.
template <Centering How> Error readSkipNormalization(NodeReader &R) {
  bool HasShift = How == Centering::ByMean;
  Scalar Type = R.input(0).type();
  Val Sum = plusOptional(widened(R.input(0)) + widened(R.input(1)),
                         widened(R.input(HasShift ? 4 : 3)));
  Normalized N = normalize(Sum, -1, epsilonOf(R, 1e-12F), How);
  return R.yield(
      {scaleAndShift(N.Result, R.input(2), HasShift ? R.input(3) : Val(), Type),
       N.Mean, N.InverseDeviation, convert(Sum, Type)});
}

/// BERT's first layer. Inputs: the ids of words and segments; the tables of
/// words, positions and segments; gain and shift; a mask. Then come the
/// positions' ids, or the scales and zero points of inputs 2 to 6.
template <bool IsQuantized> Error readEmbedLayerNormalization(NodeReader &R) {
  constexpr size_t ToScale = 6, ToZero = 11;
  Val Words = R.input(0), Mask = R.input(7);
  Builder &B = R.builder();
  NNC_TRY(requireRank(Words, 2, "the ids"));
  // Input I as F32; with Rows, only those.
  auto Real = [&](size_t I, Val Rows = {}) {
    if (!R.input(I) || (IsQuantized && !R.input(I + ToScale)))
      return B.reject(fail("input {} is missing, or its scale", I));
    Val X = Rows ? gather(R.input(I), Rows, 0) : R.input(I);
    return IsQuantized
               ? dequantizeLinear(X, R.input(I + ToScale), R.input(I + ToZero))
               : widened(X);
  };
  Val Positions =
      !IsQuantized && R.input(8) ? R.input(8) : iota(B, Words.extent(1));
  Val Sum = Real(2, Words) + Real(3, Positions);
  if (R.input(1) && R.input(4))
    Sum = Sum + Real(4, R.input(1));
  Normalized N = normalize(Sum, -1, epsilonOf(R, 1e-12F));

  R.ignore({"mask_index_type"});
  Val Lengths =
      Mask ? reduce("sum", convert(compare("equal", Mask, 1), Scalar::I32), 1,
                    /*KeepDims=*/false)
           : zeros(B, Scalar::I32, Words.extent(0));
  Scalar Type = IsQuantized || !R.input(2) ? Scalar::F32 : R.input(2).type();
  Val Result =
      scaleAndShift(N.Result, Real(5), R.input(6) ? Real(6) : Val(), Type);
  return R.yield({Result, Lengths, convert(Sum, Type)});
}

Val scaleChannels(Val X, Val Gains, Val Offsets) {
  return apply("scale_channels", {X, widened(Gains), widened(Offsets)},
               {{"axis", int64_t(1)}});
}

/// By the batch's own statistics, which is also how PyTorch standardizes the
/// weights of a convolution.
Error readTrainingBatchNormalization(NodeReader &R) {
  Val X = R.input(0);
  NNC_REQUIRE(X.rank() > 1, "the input has no channels");
  Shape Axes = axesBetween(0, X.rank());
  Axes.erase(Axes.begin() + 1);
  Normalized N = normalize(X, Axes, epsilonOf(R));
  float Momentum = R.floatAttr("momentum", 0.9F);
  auto Updated = [&](Val Old, Val New) {
    return convert(widened(Old) * Momentum +
                       reshape(New, Old.extents()) * (1 - Momentum),
                   Old.type());
  };
  return R.yield(
      {convert(scaleChannels(N.Result, R.input(1), R.input(2)), X.type()),
       Updated(R.input(3), N.Mean), Updated(R.input(4), N.Variance)});
}

Error readBatchNormalization(NodeReader &R) {
  NNC_TRY(R.requireAttr("spatial", 1));
  if (R.flagAttr("training_mode"))
    return readTrainingBatchNormalization(R);
  R.ignore({"momentum"});
  Val Gains =
      widened(R.input(1)) / apply("sqrt", widened(R.input(4)) + epsilonOf(R));
  Val Offsets = widened(R.input(2)) - widened(R.input(3)) * Gains;
  Val X = R.input(0);
  return R.yield(reshape(
      scaleChannels(X.rank() == 1 ? unsqueeze(X, 1) : X, Gains, Offsets),
      X.extents()));
}

Error readInstanceNormalization(NodeReader &R) {
  Val X = R.input(0);
  Normalized N = normalize(X, axesBetween(2, X.rank()), epsilonOf(R));
  return R.yieldNarrowed(scaleChannels(N.Result, R.input(1), R.input(2)));
}

/// \p X has its channels first.
Expected<Val> normalizeGroups(Val X, int64_t Groups, float Epsilon) {
  NNC_REQUIRE(X.rank() >= 2 && X.dim(1) % Groups == 0,
              "{} groups do not divide the channels of {}", Groups,
              X.describeShape());
  ShapeVal Dims = X.extents();
  Dims[1] = X.dim(1) / Groups;
  Dims.insert(Dims.begin() + 1, Groups);
  Normalized N =
      normalize(reshape(X, Dims), axesBetween(2, X.rank() + 1), Epsilon);
  return reshape(N.Result, X.extents());
}

/// Before opset 21, a group has one gain and one offset.
Error readGroupNormalization(NodeReader &R) {
  int64_t Groups = R.sizeAttr("num_groups", 1);
  NNC_LET(Normal, normalizeGroups(R.input(0), Groups, epsilonOf(R)));
  int64_t Times = R.opset() < 21 ? Normal.dim(1) / Groups : 1;
  return R.yieldNarrowed(scaleChannels(Normal, repeatEach(R.input(1), 0, Times),
                                       repeatEach(R.input(2), 0, Times)));
}

/// Inputs: the image, gains and offsets, and two terms that are added first.
Error readFusedGroupNorm(NodeReader &R) {
  bool IsLast = R.flagAttr("channels_last", true);
  Val Sum = widened(R.input(0)), Skip = widened(R.input(3));
  NNC_TRY(requireRank(Sum, 4, "the input"));
  NNC_REQUIRE(IsLast || !Skip, "a skip needs channels_last");
  if (Skip && Skip.rank() == 2)
    Skip = unsqueeze(unsqueeze(Skip, 1), 1);
  Sum = plusOptional(plusOptional(Sum, Skip), widened(R.input(4)));
  NNC_LET(Normal, normalizeGroups(IsLast ? channelsFirst(Sum) : Sum,
                                  R.sizeAttr("groups", 1), epsilonOf(R)));
  Val Y = scaleChannels(Normal, R.input(1), R.input(2));
  Y = R.flagAttr("activation") ? swish(Y) : Y;
  Scalar Type = R.input(0).type();
  return R.yield(
      {convert(IsLast ? channelsLast(Y) : Y, Type), convert(Sum, Type)});
}

Error readMeanVarianceNormalization(NodeReader &R) {
  Val X = widened(R.input(0));
  Shape Axes = R.intsAttr("axes", {0, 2, 3});
  Val Centered = X - reduce("mean", X, Axes);
  Val Deviation =
      apply("sqrt", reduce("mean", apply("square", Centered), Axes));
  return R.yieldNarrowed(Centered / (Deviation + epsilonOf(R, 1e-9F)));
}

/// A row of zeros stays as it is.
Error readLpNormalization(NodeReader &R) {
  Val X = widened(R.input(0));
  NNC_LET(Axis, R.axisAttr(X.rank(), -1));
  int64_t P = R.intAttr("p", 2);
  NNC_REQUIRE(P == 1 || P == 2, "p must be 1 or 2, not {}", P);
  Val Norm = P == 1 ? reduce("sum", apply("abs", X), Axis)
                    : apply("sqrt", reduce("sum", apply("square", X), Axis));
  return R.yieldNarrowed(X / where(compare("equal", Norm, 0), 1, Norm));
}

/// A window of even size has one more channel after its center than before.
Error readLRN(NodeReader &R) {
  Val X = widened(R.input(0));
  NNC_REQUIRE(X.rank() >= 2, "the input must have channels");
  int64_t Size = R.sizeAttr("size", 1);
  std::vector<int64_t> Taps(X.rank(), 1), Pad(2 * X.rank(), 0);
  Taps[1] = Size;
  Pad[2] = (Size - 1) / 2;
  Pad[3] = Size / 2;
  double Alpha = R.floatAttr("alpha", 1e-4F) / double(Size);
  double Beta = R.floatAttr("beta", 0.75F), Bias = R.floatAttr("bias", 1);
  if (Size % 2 == 1)
    return R.yieldNarrowed(apply("local_response_normalization", X,
                                 {{"radius", Size / 2},
                                  {"axes", std::vector<int64_t>{1}},
                                  {"alpha", Alpha},
                                  {"beta", Beta},
                                  {"bias", Bias}}));
  Val Sums = apply("reduce_window", {apply("square", X), numberLike(X, 0)},
                   {{"window", Taps}, {"pad", Pad}, {"combiner", "sum"}});
  return R.yieldNarrowed(
      X * apply("pow", {Sums * Alpha + Bias, numberLike(X, -Beta)}));
}

} // namespace

ArrayRef<OperatorEntry> normalizationEntries() {
  static constexpr OperatorEntry Table[] = {
      {"BatchNormalization", 5, 5, readBatchNormalization, "scale_channels"},
      {"GroupNormalization", 3, 3, readGroupNormalization, "mean"},
      {"InstanceNormalization", 3, 3, readInstanceNormalization, "mean"},
      {"LRN", 1, 1, readLRN, "local_response_normalization reduce_window"},
      {"LayerNormalization", 2, 3, readLayerNormalization, "mean"},
      {"LpNormalization", 1, 1, readLpNormalization, "sum"},
      {"MeanVarianceNormalization", 1, 1, readMeanVarianceNormalization,
       "mean"},
      {"RMSNormalization", 2, 2, readRMSNormalization, "mean"},
      // ONNX Runtime writes this one in the default domain.
      {"SimplifiedLayerNormalization", 2, 2, readRMSNormalization, "mean"},
      {"com.microsoft.EmbedLayerNormalization", 1, 9,
       readEmbedLayerNormalization<false>, "gather mean"},
      {"com.microsoft.GroupNorm", 3, 3, readFusedGroupNorm, "mean"},
      {"com.microsoft.QEmbedLayerNormalization", 1, 18,
       readEmbedLayerNormalization<true>, "gather mean"},
      {"com.microsoft.SkipGroupNorm", 4, 5, readFusedGroupNorm, "mean"},
      {"com.microsoft.SkipLayerNormalization", 3, 5,
       readSkipNormalization<Centering::ByMean>, "mean"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4,
       readSkipNormalization<Centering::None>, "mean"},
  };
  return Table;
}

} // namespace nnc::onnx
