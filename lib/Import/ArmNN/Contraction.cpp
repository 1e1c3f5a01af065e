//===- Contraction.cpp - Entries for convolutions and matrix products -----===//
//
// Arm NN's reference sums real values in float. Products of 8-bit codes are
// summed as integers here, which is exact, and the sum is then scaled in float:
// so a result can differ only if it lies close to a tie.
//
//===----------------------------------------------------------------------===//

#include "LayerReader.h"

#include <cmath>
#include <numeric>

namespace nnc::armnn {
namespace {

/// The operands of a product, in the layouts of the graph's operator.
struct Product {
  ValueId Input;
  ValueId Weights;
  ValueId Bias = NoValue;

  /// \p Extra follows the bias.
  ValueId emit(LayerReader &R, Attributes Attrs,
               ArrayRef<ValueId> Extra = {}) const;

private:
  ValueId biasAtProductScale(LayerReader &R) const;
};

/// Arm NN honours a bias's own scale, which is nearly always that already.
ValueId Product::biasAtProductScale(LayerReader &R) const {
  TensorType Own = R.typeOf(Bias), Wanted = Own;
  Wanted.Quant = R.typeOf(Weights).Quant;
  Wanted.Quant.Axis = 0;
  Wanted.Quant.ZeroPoints.assign(Wanted.Quant.Scales.size(), 0);
  bool Differs = false;
  float OfInput = R.typeOf(Input).Quant.scale();
  for (float &Scale : Wanted.Quant.Scales)
    Scale *= OfInput;
  for (size_t I = 0; I < Wanted.Quant.Scales.size(); ++I) {
    float Given = Own.Quant.scale(I < Own.Quant.Scales.size() ? I : 0);
    Differs |= std::abs(Given / Wanted.Quant.Scales[I] - 1) > 1e-5F;
  }
  return Own.Quant && Differs ? R.emit(Wanted, "quantize", R.real(Bias)) : Bias;
}

ValueId Product::emit(LayerReader &R, Attributes Attrs,
                      ArrayRef<ValueId> Extra) const {
  // A bias has no code at the scale of a pruned channel's products.
  auto HasBytes = [](const TensorType &T) {
    return is8Bit(T.Element) && T.Quant &&
           !llvm::is_contained(T.Quant.Scales, 0.0F);
  };
  TensorType Result = R.Declared[0];
  SmallVector<ValueId> Operands{Input, Weights};
  if (HasBytes(R.typeOf(Input)) && HasBytes(R.typeOf(Weights)) &&
      HasBytes(Result)) {
    Attrs.emplace("float_rescale", 1);
    if (Bias != NoValue)
      Operands.push_back(biasAtProductScale(R));
  } else {
    if (Bias != NoValue)
      Operands.push_back(Bias);
    for (ValueId &X : Operands)
      X = isFloat(R.typeOf(X).Element) ? X : R.real(X);
    Result = isFloat(Result.Element) ? Result : TensorType();
  }
  if (!Extra.empty())
    Operands.resize(3, NoValue);
  Operands.append(Extra.begin(), Extra.end());
  return R.emit(Result, R.operation(), Operands, std::move(Attrs));
}

/// Operand \p I is in an input slot if the layer has so many, or else in \p
/// Held.
Expected<ValueId> parameter(LayerReader &R, size_t I,
                            const schema::ConstTensor *Held, StringRef Role) {
  return I < R.Inputs.size() ? R.input(I) : R.constant(Held, Role);
}

Expected<ValueId> biasOf(LayerReader &R, bool HasBias,
                         const schema::ConstTensor *Held) {
  return HasBias ? parameter(R, 2, Held, "the bias") : NoValue;
}

/// The operands of a 2D convolution whose weights are laid out as its input is.
template <typename Layer>
Expected<Product> imageProduct(LayerReader &R, const ImageLayout &Layout) {
  const auto &L = R.layer<Layer>();
  NNC_LET(Weights, parameter(R, 1, L.weights(), "the weights"));
  NNC_LET(Bias, biasOf(R, L.options()->has_bias(), L.bias()));
  return Product{Layout.enter(R, R.input()), Layout.enter(R, Weights), Bias};
}

template <typename Options> Attributes windowOf(const Options &O) {
  return {{"stride", Ints{O.stride_y(), O.stride_x()}},
          {"pad", Ints{O.top(), O.bottom(), O.left(), O.right()}}};
}

Attributes dilatedWindowOf(const schema::ConvOptions &O) {
  Attributes Attrs = windowOf(O);
  Attrs.emplace("dilation", Ints{O.dilation_y(), O.dilation_x()});
  return Attrs;
}

Error readConvolution2d(LayerReader &R) {
  const auto &O = R.options<schema::ConvLayer>();
  NNC_LET(Layout, ImageLayout::of(O.layout()));
  NNC_LET(P, imageProduct<schema::ConvLayer>(R, Layout));
  return R.finish(Layout.leave(R, P.emit(R, dilatedWindowOf(O))));
}

/// From [M, I, H, W]. Its scales claim the first axis, but already run as the
/// result's channels do.
Expected<ValueId> oldDepthwiseWeights(LayerReader &R,
                                      const schema::ConstTensor &Held) {
  Expected<Value> Stored = R.Network.readConstant(Held);
  NNC_TRY(withContext(Stored.takeError(), "the weights"));
  TensorType Type = Stored->Type;
  NNC_REQUIRE(Type.Dims.size() == 4,
              "the weights must have rank 4, but have shape {}",
              formatList(Type.Dims));
  Type.Dims = {1, Type.Dims[2], Type.Dims[3], Type.Dims[0] * Type.Dims[1]};
  Type.Quant.Axis = 3;
  NNC_TRY(withContext(verifyTensor(Type, {}), "the weights"));
  Stored->Type.Quant = {};
  ValueId Moved = R.transpose(R.addValue(std::move(*Stored)), {2, 3, 1, 0});
  return R.emit(Type, "reshape", {Moved, R.list(Type.Dims)});
}

Error readDepthwiseConvolution2d(LayerReader &R) {
  const auto &L = R.layer<schema::ConvLayer>();
  const schema::ConvOptions &O = *L.options();
  NNC_LET(Layout, ImageLayout::of(O.layout()));
  bool IsOld =
      R.Network.HasOldDepthwiseWeights && R.Inputs.size() == 1 && L.weights();
  NNC_LET(Weights, IsOld ? oldDepthwiseWeights(R, *L.weights())
                         : parameter(R, 1, L.weights(), "the weights"));
  NNC_LET(Bias, biasOf(R, O.has_bias(), L.bias()));
  Product P{Layout.enter(R, R.input()), Weights, Bias};
  return R.finish(Layout.leave(R, P.emit(R, dilatedWindowOf(O))));
}

/// A file has no field for a result that is larger than the least one, but
/// stores its shape.
/// The stored shape \p Dims, with each extent grown by \p Steps for each
/// element that \p Input has beyond its own stored shape.
ValueId followInput(LayerReader &R, ValueId Input, Shape Dims,
                    ArrayRef<int64_t> Steps) {
  Shape Stored = R.typeOf(Input).Dims;
  if (Stored.size() != Dims.size())
    return R.list(Dims);
  for (size_t I = 0; I < Dims.size(); ++I)
    Dims[I] -= Stored[I] * Steps[I];
  ValueId Actual = R.emit({Scalar::I64, {}, {}}, "shape", Input);
  return R.emit("add", {R.emit("mul", {Actual, R.list(Steps)}), R.list(Dims)});
}

Error readTransposeConvolution2d(LayerReader &R) {
  const auto &O = R.options<schema::TransposeConvLayer>();
  NNC_LET(Layout, ImageLayout::of(O.layout()));
  NNC_LET(P, imageProduct<schema::TransposeConvLayer>(R, Layout));
  Shape Dims = R.Declared[0].Dims;
  const schema::TensorInfo &Stored =
      *R.layer<schema::TransposeConvLayer>().base()->outputs()->Get(0)->info();
  SmallVector<ValueId> Given;
  if (Dims.size() == 4 &&
      !llvm::is_contained(elementsOf(Stored.is_specified()), 0)) {
    if (Layout.hasChannelsFirst())
      std::rotate(Dims.begin() + 1, Dims.begin() + 2, Dims.end());
    Given.push_back(
        followInput(R, P.Input, Dims, {1, O.stride_y(), O.stride_x(), 0}));
  }
  return R.finish(Layout.leave(R, P.emit(R, windowOf(O), Given)));
}

/// The weights are [D, H, W, I, O] in both layouts.
Error readConvolution3d(LayerReader &R) {
  const auto &O = R.options<schema::Conv3dLayer>();
  NNC_LET(Layout, ImageLayout::of(O.layout(), 5));
  NNC_LET(Bias, biasOf(R, O.has_bias(), nullptr));
  Product P{Layout.enter(R, R.input()), R.input(1), Bias};
  Attributes Attrs{
      {"stride", Ints{O.stride_z(), O.stride_y(), O.stride_x()}},
      {"dilation", Ints{O.dilation_z(), O.dilation_y(), O.dilation_x()}},
      {"pad",
       Ints{O.front(), O.back(), O.top(), O.bottom(), O.left(), O.right()}}};
  return R.finish(Layout.leave(R, P.emit(R, Attrs)));
}

Error readFullyConnected(LayerReader &R) {
  const auto &L = R.layer<schema::DenseLayer>();
  NNC_LET(Weights, parameter(R, 1, L.weights(), "the weights"));
  NNC_LET(Bias, biasOf(R, L.options()->has_bias(), L.bias()));
  if (!L.options()->transposed())
    Weights = R.transpose(Weights, {1, 0});
  return R.finish(Product{R.input(), Weights, Bias}.emit(R, {}));
}

/// Moves the last three axes of a tensor of rank \p Rank round by \p Steps.
ValueId rotateLastAxes(LayerReader &R, ValueId X, size_t Rank, int Steps) {
  Ints Order(std::max<size_t>(Rank, 3));
  std::iota(Order.begin(), Order.end(), 0);
  std::rotate(Order.end() - 3, Order.end() - 3 + Steps, Order.end());
  return R.transpose(X, Order);
}

/// With channels last, the matrices' axes come just before them.
Error readBatchMatMul(LayerReader &R) {
  const auto &O = R.options<schema::MatMulLayer>();
  NNC_LET(OfLeft, ImageLayout::of(O.layout_x()));
  NNC_LET(OfRight, ImageLayout::of(O.layout_y()));
  NNC_REQUIRE(OfLeft.hasChannelsFirst() == OfRight.hasChannelsFirst(),
              "Arm NN itself cannot multiply operands of these two layouts");
  size_t Rank = 0;
  auto Prepare = [&](ValueId X, bool Transposed, bool Adjoint) {
    size_t Own = R.typeOf(X).Dims.size();
    Rank = std::max(Rank, Own);
    if (!OfLeft.hasChannelsFirst())
      X = rotateLastAxes(R, X, Own, 2);
    return Adjoint && !Transposed ? R.emit("adjugate", R.real(X)) : X;
  };
  Product P{Prepare(R.input(0), O.transpose_x(), O.adjoint_x()),
            Prepare(R.input(1), O.transpose_y(), O.adjoint_y())};
  ValueId Y = P.emit(R, {{"transpose_left", O.transpose_x()},
                         {"transpose_right", O.transpose_y()}});
  return R.finish(OfLeft.hasChannelsFirst() ? Y
                                            : rotateLastAxes(R, Y, Rank, 1));
}

} // namespace

ArrayRef<LayerEntry> contractionEntries() {
  static constexpr LayerEntry Table[] = {
      {Kind::BatchMatMul, "batch_matmul adjugate", {2, 2}, readBatchMatMul},
      {Kind::Convolution2d, "conv", {1, 3}, readConvolution2d},
      {Kind::Convolution3d, "conv_3d", {2, 3}, readConvolution3d},
      {Kind::DepthwiseConvolution2d,
       "depthwise_conv",
       {1, 3},
       readDepthwiseConvolution2d},
      {Kind::FullyConnected, "fully_connected", {1, 3}, readFullyConnected},
      {Kind::TransposeConvolution2d,
       "transpose_conv",
       {1, 1},
       readTransposeConvolution2d},
  };
  return Table;
}

} // namespace nnc::armnn
