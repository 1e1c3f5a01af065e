//===- Contraction.cpp - Entries for convolutions, products and pools -----===//

#include "Reader.h"

namespace nnc::tflite {
namespace {

template <typename Options> void readSliding(OperatorReader &R) {
  const auto &O = R.options<Options>();
  R.setPadding(O.padding());
  R.set("stride", {O.stride_h(), O.stride_w()});
  R.setActivation(O.fused_activation_function());
}

/// TFLite heeds `quantized_bias_type` only for 16-bit inputs. FLOAT32, the
/// default, means that it is not set.
template <typename Options> void readAccumulator(OperatorReader &R) {
  const TensorType *Input = R.operandType(0);
  schema::TensorType Sum = R.options<Options>().quantized_bias_type();
  if (!Input || Input->Element != Scalar::I16 ||
      Sum == schema::TensorType::FLOAT32)
    return;
  if (Sum != schema::TensorType::INT32 && Sum != schema::TensorType::INT64)
    R.refuse("quantized_bias_type must be int32 or int64");
  R.set("accumulator", Sum == schema::TensorType::INT32 ? "i32" : "i64");
}

/// A depthwise convolution's multiplier follows from the shapes.
template <typename Options> void readDilated(OperatorReader &R) {
  const auto &O = R.options<Options>();
  readSliding<Options>(R);
  if (O.dilation_h_factor() != 1 || O.dilation_w_factor() != 1)
    R.set("dilation", {O.dilation_h_factor(), O.dilation_w_factor()});
}

void readConv(OperatorReader &R) {
  readDilated<schema::Conv2DOptions>(R);
  readAccumulator<schema::Conv2DOptions>(R);
}

void readConv3D(OperatorReader &R) {
  const auto &O = R.options<schema::Conv3DOptions>();
  R.setPadding(O.padding());
  R.set("stride", {O.stride_d(), O.stride_h(), O.stride_w()});
  R.set("dilation",
        {O.dilation_d_factor(), O.dilation_h_factor(), O.dilation_w_factor()});
  R.setActivation(O.fused_activation_function());
}

/// From [output shape, filter, input, bias] to a convolution's order.
void reorderTransposed(OperatorReader &R) {
  auto &Operands = R.node().Operands;
  Operands.resize(std::max<size_t>(Operands.size(), 4), NoValue);
  if (Operands[0] == NoValue)
    R.refuse("the output shape is missing");
  std::swap(Operands[0], Operands[2]);
  std::swap(Operands[2], Operands[3]);
}

void readTransposeConv(OperatorReader &R) {
  reorderTransposed(R);
  readSliding<schema::TransposeConvOptions>(R);
  readAccumulator<schema::TransposeConvOptions>(R);
}

void readTransposeConv3D(OperatorReader &R) {
  reorderTransposed(R);
  readConv3D(R);
}

void readFullyConnected(OperatorReader &R) {
  using Format = schema::FullyConnectedOptionsWeightsFormat;
  const auto &O = R.options<schema::FullyConnectedOptions>();
  R.setActivation(O.fused_activation_function());
  R.setFlag("keep_dims", O.keep_num_dims());
  R.setFlag("asymmetric_inputs", O.asymmetric_quantize_inputs());
  readAccumulator<schema::FullyConnectedOptions>(R);
  if (O.weights_format() == Format::DEFAULT)
    return;
  if (O.weights_format() != Format::SHUFFLED4x16INT8)
    R.refuse(format("there is no weights format {}", int(O.weights_format())));
  R.setFlag("shuffled", true);
  // The second output is only the kernel's scratch memory.
  if (R.node().Results.size() == 2)
    R.node().Results.pop_back();
}

void readBatchMatMul(OperatorReader &R) {
  const auto &O = R.options<schema::BatchMatMulOptions>();
  R.setFlag("transpose_left", O.adj_x());
  R.setFlag("transpose_right", O.adj_y());
  R.setFlag("asymmetric_inputs", O.asymmetric_quantize_inputs());
}

void readPool(OperatorReader &R) {
  const auto &O = R.options<schema::Pool2DOptions>();
  readSliding<schema::Pool2DOptions>(R);
  R.set("window", {O.filter_height(), O.filter_width()});
}

void readReduceWindow(OperatorReader &R) {
  // In the order of ReduceWindowFunction; on Bool, min is all and max is any.
  static constexpr const char *Names[] = {"sum", "product", "min",
                                          "max", "min",     "max"};
  int Function =
      int(R.options<schema::ReduceWindowOptions>().reduce_function());
  if (Function < 1 || Function > int(std::size(Names)))
    return R.refuse(format("there is no reduce function {}", Function));
  R.set("combiner", Names[Function - 1]);
}

void readStablehloReduceWindow(OperatorReader &R) {
  const auto &O = R.options<schema::StablehloReduceWindowOptions>();
  StringRef How = R.combinerOf(O.body_subgraph_index());
  if (How.empty() || R.node().Operands.size() != 2)
    return R.refuse("it must be one sum, product, minimum or maximum");
  R.set("combiner", How);
  for (auto [Name, Numbers] : {std::pair("window", O.window_dimensions()),
                               std::pair("stride", O.window_strides()),
                               std::pair("dilation", O.window_dilations()),
                               std::pair("input_dilation", O.base_dilations()),
                               std::pair("pad", O.padding())})
    if (sizeOf(Numbers) > 0)
      R.setLongs(Name, Numbers);
}

/// MediaPipe stores TFLite's C structs of options, which start with these.
enum Field : uint8_t {
  Padding,
  StrideWidth,
  StrideHeight,
  FilterWidth,
  FilterHeight,
  FusedActivation
};

/// Reads the strides, and returns the fields, which are there up to \p Last.
std::vector<int32_t> readStruct(OperatorReader &R, Field Last) {
  std::vector<int32_t> Fields = R.customWords();
  if (Fields.size() <= Last)
    R.refuse("the custom options are too short");
  Fields.resize(Last + 1);
  R.set("stride", {Fields[StrideHeight], Fields[StrideWidth]});
  return Fields;
}

void setStructPadding(OperatorReader &R, int32_t Code) {
  if (Code != 1 && Code != 2)
    R.refuse(format("there is no padding {}", Code));
  R.set("padding", Code == 1 ? "same" : "valid");
}

void readTransposeBias(OperatorReader &R) {
  setStructPadding(R, readStruct(R, StrideHeight)[Padding]);
}

void readPoolWithArgmax(OperatorReader &R) {
  std::vector<int32_t> Fields = readStruct(R, FusedActivation);
  setStructPadding(R, Fields[Padding]);
  R.set("window", {Fields[FilterHeight], Fields[FilterWidth]});
  R.setActivation(schema::ActivationFunctionType(
      std::clamp(Fields[FusedActivation], INT8_MIN, INT8_MAX)));
}

/// MediaPipe's kernel uses neither the padding nor the activation.
void readUnpool(OperatorReader &R) {
  std::vector<int32_t> Fields = readStruct(R, FilterHeight);
  R.set("window", {Fields[FilterHeight], Fields[FilterWidth]});
}

void readAudioSpectrogram(OperatorReader &R) {
  R.set("window", R.customInt("window_size"));
  R.set("stride", R.customInt("stride"));
  R.setFlag("squared", R.customInt("magnitude_squared", 0) != 0);
}

/// TFLite's kernel drops the fractions of the frequencies.
void readMfcc(OperatorReader &R) {
  R.set("lowest", R.customInt("lower_frequency_limit", 0));
  R.set("highest", R.customInt("upper_frequency_limit"));
  R.set("bands", R.customInt("filterbank_channel_count"));
  R.set("coefficients", R.customInt("dct_coefficient_count"));
}

} // namespace

ArrayRef<ImportEntry> contractionEntries() {
  static constexpr ImportEntry Table[] = {
      {Builtin::AVERAGE_POOL_2D, "average_pool", readPool},
      {Builtin::BATCH_MATMUL, "batch_matmul", readBatchMatMul},
      {Builtin::CONV_2D, "conv", readConv},
      {Builtin::CONV_3D, "conv_3d", readConv3D},
      {Builtin::CONV_3D_TRANSPOSE, "transpose_conv_3d", readTransposeConv3D},
      {Builtin::DEPTHWISE_CONV_2D, "depthwise_conv",
       readDilated<schema::DepthwiseConv2DOptions>},
      {Builtin::FULLY_CONNECTED, "fully_connected", readFullyConnected},
      {Builtin::L2_POOL_2D, "l2_pool", readPool},
      {Builtin::MAX_POOL_2D, "max_pool", readPool},
      {Builtin::REDUCE_WINDOW, "reduce_window", readReduceWindow},
      {Builtin::STABLEHLO_REDUCE_WINDOW, "reduce_window",
       readStablehloReduceWindow},
      {Builtin::TRANSPOSE_CONV, "transpose_conv", readTransposeConv},
      {"AudioSpectrogram", "audio_spectrogram", readAudioSpectrogram},
      {"Convolution2DTransposeBias", "transpose_conv", readTransposeBias},
      {"MaxPoolingWithArgmax2D", "max_pool_with_argmax", readPoolWithArgmax},
      {"MaxUnpooling2D", "max_unpool", readUnpool},
      {"Mfcc", "mfcc", readMfcc},
  };
  return Table;
}

} // namespace nnc::tflite
