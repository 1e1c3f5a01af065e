//===- Convolution.cpp - Convolutions and their transposes ----------------===//

#include "Products.h"
#include "Window.h"

namespace nnc::onnx {
namespace {

constexpr int MaxSpatialRank = 3;

Error checkConvolution(Val X, Val Filter) {
  NNC_LET(Rank, spatialRank(X));
  NNC_REQUIRE(Rank <= MaxSpatialRank, "has {} spatial axes; the limit is {}",
              Rank, MaxSpatialRank);
  NNC_REQUIRE(X.type() == Filter.type() ||
                  (X.quantization() && Filter.quantization()),
              "the input is {}, but the filter is {}", nameOf(X.type()),
              nameOf(Filter.type()));
  return requireRank(Filter, X.rank(), "the filter");
}

/// \p W over a signal, as a window over an image of one row.
Window overOneRow(Window W) {
  for (Shape *Ones : {&W.Taps, &W.Strides, &W.Dilations})
    Ones->insert(Ones->begin(), 1);
  for (Shape *Zeros : {&W.Before, &W.After})
    Zeros->insert(Zeros->begin(), 0);
  return W;
}

Val withoutRow(Val Image) {
  return reshape(Image, {Image.extent(0), Image.extent(1), Image.extent(3)});
}

/// \p Filter is [output channels, input channels of a group, taps...].
Val convolveOver(const Window &W, Val X, Val Filter, Val Bias) {
  if (W.rank() == 1)
    return withoutRow(convolveOver(overOneRow(W), unsqueeze(X, 2),
                                   unsqueeze(Filter, 2), Bias));
  bool IsDepthwise = Filter.dim(1) == 1 && X.dim(1) > 1;
  auto [Operator, Order] =
      W.rank() == 3 ? std::pair("conv_3d", Shape{2, 3, 4, 1, 0})
      : IsDepthwise ? std::pair("depthwise_conv", Shape{1, 2, 3, 0})
                    : std::pair("conv", Shape{0, 2, 3, 1});
  Attributes Attrs = W.attributes();
  bool InIntegers = !isFloat(X.type());
  if (InIntegers)
    Attrs["raw_sums"] = int64_t(1);
  return channelsFirst(
      applyAs(InIntegers ? Scalar::I32 : X.type(), Operator,
              {channelsLast(X), transpose(Filter, Order), Bias}, Attrs));
}

Error readConv(NodeReader &R) {
  Val X = R.input(0), Filter = R.input(1), Bias = R.input(2);
  std::optional<Dequantized> In = R.dequantizedFrom(X);
  std::optional<Dequantized> Weights = R.dequantizedFrom(Filter);
  if (!In || !Weights || In->Scale.size() != 1 ||
      !variesOnlyAlong(Weights->Scale, Filter, 0)) {
    NNC_LET(Result, convolve(R, X, Filter, Bias));
    return R.yield(Result);
  }
  NNC_LET(Sums, convolve(R, centered(In->Codes, In->Zero),
                         centered(Weights->Codes, Weights->Zero)));
  auto PerChannel = [&](Val V) { return alongAxis(widened(V), 1, X.rank()); };
  Val Real = dequantizeLinear(
      Sums, widened(In->Scale) * PerChannel(Weights->Scale), {});
  return R.yieldNarrowed(Bias ? Real + PerChannel(Bias) : Real);
}

/// The filter has its channels last too.
Error readNhwcConv(NodeReader &R) {
  NNC_LET(Result, convolve(R, channelsFirst(R.input(0)),
                           channelsFirst(R.input(1)), R.input(2)));
  return R.yield(channelsLast(Result));
}

/// Input 3 is added before the activation.
Error readFusedConv(NodeReader &R) {
  NNC_LET(Sums, convolve(R, R.input(0), R.input(1), R.input(2)));
  NNC_LET(Result, fusedActivation(R, plusOptional(Sums, R.input(3)),
                                  R.floatsAttr("activation_params")));
  return R.yield(Result);
}

/// Sets the padding of a transposed convolution, which is what is cut from the
/// positions that its taps reach, and may be negative.
Error cutToOutput(NodeReader &R, Window &W, Val X) {
  Shape Extra = R.sizesAttr("output_padding", W.rank(), 0);
  Shape Wanted = R.intsAttr("output_shape");
  NNC_TRY(withContext(verifyShape(Wanted), "output_shape"));
  NNC_REQUIRE(Wanted.empty() || Wanted.size() >= W.rank(),
              "output_shape must have {} numbers", W.rank());
  for (size_t I = 0; I < W.rank(); ++I) {
    // Only with a wanted shape does the padding depend on the extent.
    int64_t Extent = Wanted.empty() ? 1 : X.dim(2 + int(I));
    NNC_REQUIRE(Extent * W.Strides[I] <= MaxElements,
                "the stride {} is too large", W.Strides[I]);
    int64_t Full = (Extent - 1) * W.Strides[I] + W.span(I) + Extra[I];
    if (!Wanted.empty() || W.padsToSame()) {
      int64_t Total =
          Full - (Wanted.empty() ? Extent * W.Strides[I]
                                 : Wanted[Wanted.size() - W.rank() + I]);
      W.spread(I, std::max<int64_t>(Total, 0), W.Rule == "SAME_UPPER");
      W.After[I] += std::min<int64_t>(Total, 0);
    }
    W.After[I] -= Extra[I];
  }
  return Error::success();
}

/// \p Filter is [input channels, output channels, taps...].
Val transposeConvolve(Window W, Val X, Val Filter, Val Bias) {
  if (W.rank() == 1)
    return withoutRow(transposeConvolve(overOneRow(W), unsqueeze(X, 2),
                                        unsqueeze(Filter, 2), Bias));
  ShapeVal Dims{X.extent(0)};
  for (size_t I = 0; I < W.rank(); ++I) {
    Dims.push_back((X.extent(int(I) + 2) - 1) * W.Strides[I] +
                   (W.span(I) - W.Before[I] - W.After[I]));
    W.After[I] = std::max<int64_t>(W.After[I], 0);
  }
  Dims.push_back(Filter.dim(1));
  bool Is3D = W.rank() == 3;
  Filter = transpose(Filter, Is3D ? Shape{2, 3, 4, 1, 0} : Shape{1, 2, 3, 0});
  return channelsFirst(
      apply(Is3D ? "transpose_conv_3d" : "transpose_conv",
            {channelsLast(X), Filter, Bias, Dims.value(X.builder())},
            W.attributes()));
}

/// The graph's transposed convolution has no groups. This is an ordinary one
/// with a mirrored filter, over the input with zeros between its elements.
Val transposeConvolveGroups(Window W, Val X, Val Filter, Val Bias,
                            int64_t Groups) {
  std::vector<int64_t> Before(X.rank()), After = Before, Between = Before;
  for (size_t I = 0; I < W.rank(); ++I) {
    Before[2 + I] = W.span(I) - 1 - std::exchange(W.Before[I], 0);
    After[2 + I] = W.span(I) - 1 - std::exchange(W.After[I], 0);
    Between[2 + I] = std::exchange(W.Strides[I], 1) - 1;
  }
  Val Spread =
      apply("interior_pad", {X, numberLike(X, 0)},
            {{"before", Before}, {"after", After}, {"between", Between}});
  int64_t In = Filter.dim(0) / Groups, Out = Filter.dim(1);
  Val Grouped = reshape(Filter, {Groups, In, Out, elementCount(W.Taps)});
  Shape Dims{Groups * Out, In};
  Dims.append(W.Taps);
  return convolveOver(
      W, Spread, reshape(reverse(moveAxis(Grouped, 1, 2), -1), Dims), Bias);
}

Error readConvTranspose(NodeReader &R) {
  Val X = R.input(0), Filter = R.input(1), Bias = R.input(2);
  NNC_TRY(checkConvolution(X, Filter));
  int64_t Groups = R.sizeAttr("group", 1, 1);
  NNC_REQUIRE(X.dim(1) == Filter.dim(0) && X.dim(1) % Groups == 0,
              "the input's {} channels do not fit the filter {} in {} groups",
              X.dim(1), Filter.describeShape(), Groups);
  NNC_LET(W, Window::read(R, X.rank() - 2, spatialShape(Filter)));
  NNC_TRY(cutToOutput(R, W, X));
  return R.yield(Groups == 1
                     ? transposeConvolve(W, X, Filter, Bias)
                     : transposeConvolveGroups(W, X, Filter, Bias, Groups));
}

/// A transposed convolution in which each tap has a channel of its own.
Error readCol2Im(NodeReader &R) {
  Val X = R.input(0);
  NNC_TRY(requireRank(X, 3, "the input"));
  NNC_LET(Image, knownInts(R.input(1), "the image's shape"));
  NNC_LET(Block, knownInts(R.input(2), "the block's shape"));
  NNC_TRY(withContext(verifyShape(Image), "the image"));
  NNC_TRY(withContext(verifyShape(Block), "the block"));
  NNC_REQUIRE(Block.size() == Image.size() &&
                  Range({1, MaxSpatialRank}).contains(int64_t(Block.size())),
              "the image and the block must have the same 1 to {} axes",
              MaxSpatialRank);
  NNC_REQUIRE(isFloat(X.type()), "is not supported on {}", nameOf(X.type()));
  NNC_LET(W, Window::read(R, int(Block.size()), Block));
  int64_t Taps = elementCount(Block), Channels = X.dim(1) / Taps;
  Shape Places{X.dim(0) * Channels, Taps}, FilterDims{Taps, 1};
  for (size_t I = 0; I < W.rank(); ++I) {
    Places.push_back(W.places(I, Image[I]));
    W.After[I] =
        (Places.back() - 1) * W.Strides[I] + W.span(I) - W.Before[I] - Image[I];
  }
  FilterDims.append(Block);
  Val Tap = iota(R.builder(), Taps);
  Val Filter = convert(compare("equal", Tap, unsqueeze(Tap, 1)), X.type());
  Val Images =
      transposeConvolve(W, reshape(X, Places), reshape(Filter, FilterDims), {});
  Image.insert(Image.begin(), {X.dim(0), Channels});
  return R.yield(reshape(Images, Image));
}

/// A depthwise convolution over the samples kept so far and the new ones.
Error readCausalConvWithState(NodeReader &R) {
  Val X = R.input(0), Filter = R.input(1), Past = R.input(3);
  NNC_TRY(requireRank(X, 3, "the input"));
  NNC_TRY(requireShape(Filter, {X.dim(1), 1, Filter.dim(2)}, "the weights"));
  Window W{{Filter.dim(2)}, {1}, {R.sizeAttr("dilation", 1, 1)}, {0}, {0}, ""};
  ShapeVal StateDims{X.extent(0), X.dim(1), W.span(0) - 1};
  if (Past)
    NNC_TRY(requireShape(Past, StateDims, "the state"));
  Val Samples = concatenate(
      {Past ? Past : zeros(R.builder(), X.type(), StateDims), X}, 2);
  Val Result =
      convolveOver(W, widened(Samples), widened(Filter), widened(R.input(2)));
  if (R.choiceAttr("activation", {"none", "silu", "swish"}) != "none")
    Result = swish(Result);
  return R.yield({convert(Result, X.type()),
                  slice(Samples, 2, X.extent(2), StateDims[2])});
}

} // namespace

Expected<Val> convolve(NodeReader &R, Val X, Val Filter, Val Bias) {
  NNC_TRY(checkConvolution(X, Filter));
  int64_t Groups = R.sizeAttr("group", 1, 1);
  NNC_REQUIRE(X.dim(1) == Filter.dim(1) * Groups,
              "the input's {} channels do not fit the filter {} in {} groups",
              X.dim(1), Filter.describeShape(), Groups);
  NNC_LET(W, Window::over(R, X, spatialShape(Filter)));
  return convolveOver(W, X, Filter, Bias);
}

ArrayRef<OperatorEntry> convolutionEntries() {
  static constexpr OperatorEntry Table[] = {
      {"CausalConvWithState", 2, 4, readCausalConvWithState, "depthwise_conv"},
      {"Col2Im", 3, 3, readCol2Im, "transpose_conv"},
      {"Conv", 2, 3, readConv, "conv depthwise_conv conv_3d"},
      {"ConvTranspose", 2, 3, readConvTranspose,
       "transpose_conv transpose_conv_3d conv"},
      {"com.microsoft.FusedConv", 2, 4, readFusedConv,
       "conv depthwise_conv conv_3d"},
      {"com.microsoft.NhwcConv", 2, 3, readNhwcConv,
       "conv depthwise_conv conv_3d"},
  };
  return Table;
}

} // namespace nnc::onnx
