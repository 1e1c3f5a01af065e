//===- Quantization.cpp - To codes and back -------------------------------===//

#include "Products.h"

#include "compiler/Passes/PackedWeights.h"

namespace nnc::onnx {
namespace {

/// The scale and zero point of QuantizeLinear and DequantizeLinear.
struct Parameters {
  /// The zero point may be null.
  Val Scale, Zero;
  int Axis = 0;
  /// How many positions along the axis share a scale. If that is not 0, the
  /// parameters have the input's rank; otherwise they broadcast against it.
  int64_t Block = 0;

  static Expected<Parameters> of(NodeReader &R) {
    Val X = R.input(0);
    Parameters P{R.input(1), R.input(2), 0, R.sizeAttr("block_size", 0, 0)};
    NNC_REQUIRE(isFloat(P.Scale.type()), "the scale must be of floats, not {}",
                nameOf(P.Scale.type()));
    NNC_REQUIRE(!P.Zero || P.Zero.size() == P.Scale.size(),
                "has {} scales, but {} zero points", P.Scale.size(),
                P.Zero.size());
    if (P.Scale.size() == 1) {
      R.ignore({"axis"});
      return Parameters{reshape(P.Scale, {}),
                        P.Zero ? reshape(P.Zero, {}) : P.Zero};
    }
    NNC_LET(Axis, R.axisAttr(X.rank(), 1));
    P.Axis = Axis;
    if (P.Block > 0)
      return P;
    NNC_TRY(requireShape(P.Scale, X.extent(Axis), "the scale"));
    P.Scale = alongAxis(P.Scale, Axis, X.rank());
    P.Zero = P.Zero ? alongAxis(P.Zero, Axis, X.rank()) : P.Zero;
    return P;
  }
};

/// \p Zeros may be null.
Val dequantizeBlocks(Val Codes, Val Scales, Val Zeros, int Axis, int64_t Block,
                     Scalar To) {
  return applyAs(To, "dequantize_blocks", {Codes, Scales, Zeros},
                 {{"axis", int64_t(Axis)}, {"block", Block}});
}

Error readQuantizeLinear(NodeReader &R) {
  Val X = R.input(0), Zero = R.input(2);
  R.ignore({"saturate", "precision"});
  NNC_LET(To, R.typeAttr("output_dtype", Zero ? Zero.type() : Scalar::U8));
  NNC_REQUIRE(isInteger(To) && byteSize(To) <= 2 &&
                  !(Zero && (Zero.type() != To || R.tensors().wasPacked(Zero))),
              "the result and its zero point must be of one integer type, of 8 "
              "or 16 bits");
  NNC_LET(P, Parameters::of(R));
  for (Val *Each : {&P.Scale, &P.Zero})
    if (*Each && P.Block > 0)
      *Each = slice(repeatEach(*Each, P.Axis, P.Block), P.Axis, 0,
                    X.extent(P.Axis));
  return R.yield(quantizeLinear(X, P.Scale, P.Zero, To));
}

Error readDequantizeLinear(NodeReader &R) {
  Val Codes = R.input(0);
  NNC_REQUIRE(isInteger(Codes.type()), "the input must be of integers, not {}",
              nameOf(Codes.type()));
  NNC_LET(To, R.typeAttr("output_dtype", R.input(1).type()));
  NNC_LET(P, Parameters::of(R));
  if (P.Block > 0)
    return R.yield(
        dequantizeBlocks(Codes, P.Scale, P.Zero, P.Axis, P.Block, To));
  Val Real = convert(dequantizeLinear(Codes, P.Scale, P.Zero), To);
  if (is8Bit(Codes.type()))
    R.noteDequantized(Real, {Codes, P.Scale, P.Zero});
  return R.yield(Real);
}

Error readDynamicQuantizeLinear(NodeReader &R) {
  Dequantized Made = quantizeDynamically(R.input(0));
  return R.yield({Made.Codes, Made.Scale, Made.Zero});
}

Expected<int> codeBits(NodeReader &R) {
  int64_t Bits = R.intAttr("bits", 4);
  NNC_REQUIRE(Bits == 2 || Bits == 4 || Bits == 8, "bits cannot be {}", Bits);
  return int(Bits);
}

/// The codes of shape \p Dims whose rows the constant \p Packed holds in bytes.
Expected<Val> unpackCodes(Val Packed, ArrayRef<int64_t> Dims, int Bits,
                          StringRef Role) {
  Builder &B = Packed.builder();
  NNC_TRY(withContext(verifyShape(Dims), Role));
  int64_t Rows = elementCount(Dims.drop_back());
  Data Bytes = B.evaluate(Packed);
  NNC_REQUIRE(Bytes && Packed.type() == Scalar::U8,
              "{} must be constant, and of u8", Role);
  NNC_REQUIRE(Rows > 0 && Packed.size() % Rows == 0 &&
                  Packed.size() / Rows * 8 >= Dims.back() * Bits,
              "{} of shape {} do not hold {} codes of {} bits", Role,
              Packed.describeShape(), formatList(Dims), Bits);
  NNC_TRY(B.Memory.spend(elementCount(Dims)));
  return B.constant(
      {Scalar::U8, Shape(Dims.begin(), Dims.end()), {}},
      unpackRows(Bytes.bytes(), Rows, Dims.back(), Bits, /*IsSigned=*/false));
}

/// The zero points, shaped as \p Scales, of codes that are packed into bytes.
/// Without \p Given, they are in the middle of the codes' range.
Expected<Val> packedZeros(Val Given, Val Scales, int Bits) {
  if (!Given)
    return broadcastTo(number(Scales.builder(), Scalar::U8, 1 << (Bits - 1)),
                       Scales.shape());
  if (isFloat(Given.type()))
    return reshape(Given, Scales.shape());
  return unpackCodes(Given, Scales.shape(), Bits, "the zero points");
}

/// A matrix of codes that are packed into bytes, in blocks along its rows.
struct PackedMatrix {
  Data Bytes;
  int64_t Rows, Columns, Block;
  int Bits;
  bool IsSigned = false;
};

/// The values of \p M, decoded where they are read, so that the bundle and the
/// device hold only the codes. Null unless each row is whole words and whole
/// blocks, and the parameters are constant. \p Zeros, of the codes' type, are
/// one for each scale; without them, zero is in the middle of the codes' range.
Expected<Val> decodeOnUse(NodeReader &R, const PackedMatrix &M, Val Scales,
                          Val Zeros) {
  Builder &B = R.builder();
  if (!M.Bytes || M.Rows == 0 || M.Columns == 0 || M.Columns % M.Block != 0 ||
      M.Columns * M.Bits % WordBits != 0 ||
      int64_t(M.Bytes.bytes().size()) / M.Rows * 8 != M.Columns * M.Bits ||
      M.Bytes.bytes().size() % M.Rows != 0 || !isFloat(Scales.type()) ||
      Scales.shape() != Shape{M.Rows, M.Columns / M.Block} ||
      (Zeros && (!is8Bit(Zeros.type()) || Zeros.shape() != Scales.shape())))
    return Val();
  Data Factors = B.evaluate(Scales),
       Offsets = Zeros ? B.evaluate(Zeros) : Data();
  if (!Factors || (Zeros && !Offsets))
    return Val();
  // Flipping its top bit makes an unsigned code the signed one `code - Middle`.
  int Middle = M.IsSigned ? 0 : 1 << (M.Bits - 1);
  NNC_LET(Words, R.tensors().flippedCopy(
                     M.Bytes, Middle * (UINT8_MAX / ((1 << M.Bits) - 1))));
  if (Zeros) {
    NNC_TRY(B.Memory.spend(Zeros.size()));
    std::vector<uint8_t> Centered = Offsets.bytes().take_front(Zeros.size());
    for (uint8_t &Zero : Centered)
      Zero -= Middle;
    Zeros = llvm::all_of(Centered, [](uint8_t Zero) { return Zero == 0; })
                ? Val()
                : B.constant({Scalar::I8, Scales.shape(), {}},
                             Data::from(std::move(Centered)));
  }
  return applyAs(
      Scales.type(), "decode_weights",
      {B.constant({Scalar::U32, {M.Rows, M.Columns * M.Bits / WordBits}, {}},
                  Words),
       B.constant({Scales.type(), Scales.shape(), {}}, Factors), Zeros},
      {{"bits", int64_t(M.Bits)}});
}

/// A times the transpose of weights [N, K], which are quantized in blocks along
/// K. `accuracy_level` only permits less precision.
Error readMatMulNBits(NodeReader &R) {
  Val A = R.input(0);
  R.ignore({"accuracy_level"});
  NNC_TRY(R.requireAttr("weight_prepacked", 0));
  NNC_REQUIRE(!R.input(4), "g_idx is not supported");
  int64_t N = R.sizeAttr("N", 1), K = R.sizeAttr("K", 1);
  int64_t Block = R.sizeAttr("block_size", 1);
  NNC_LET(Bits, codeBits(R));
  Val Scales = reshape(R.input(2), {N, int64_t(llvm::divideCeil(K, Block))});
  NNC_TRY(R.builder().takeProblem());
  NNC_LET(Zeros, packedZeros(R.input(3), Scales, Bits));
  Data Bytes = R.input(1).type() == Scalar::U8 && Scales.type() == A.type()
                   ? R.builder().evaluate(R.input(1))
                   : Data();
  NNC_LET(Weights, decodeOnUse(R, {Bytes, N, K, Block, Bits}, Scales,
                               R.input(3) ? Zeros : Val()));
  if (!Weights) {
    NNC_LET(Codes, unpackCodes(R.input(1), {N, K}, Bits, "the weights"));
    Weights = dequantizeBlocks(Codes, Scales, Zeros, 1, Block, A.type());
  }
  return R.yield(plusOptional(matmulTransposed(A, Weights), R.input(5)));
}

/// Weights [N, K] as bitsandbytes stores them: 4-bit indices into FP4's or
/// NF4's levels, with a scale for each block of the flattened matrix.
Error readMatMulBnb4(NodeReader &R) {
  static constexpr float Levels[2][16] = {
      {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F,
       -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
      {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
       -0.091050036F, 0, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F,
       0.44070983F, 0.562617F, 0.72295684F, 1}};
  Val A = R.input(0);
  R.ignore({"training_mode"});
  NNC_TRY(R.requireAttr("transB", 1));
  int64_t N = R.sizeAttr("N", 1), K = R.sizeAttr("K", 1);
  int64_t Kind = R.sizeAttr("quant_type", 0);
  NNC_REQUIRE(Kind < 2, "quant_type cannot be {}", Kind);
  NNC_REQUIRE(R.input(1).type() == Scalar::U8, "the weights must be of u8");
  // A byte's high half comes first.
  std::vector<float> Pairs;
  for (float High : Levels[Kind])
    for (float Low : Levels[Kind])
      Pairs.insert(Pairs.end(), {High, Low});
  Val Table = reshape(floatList(R.builder(), Pairs), {UINT8_MAX + 1, 2});
  Val Values = gather(Table, convert(R.input(1), Scalar::I32), 0);
  Val Scales = repeatEach(flattenFrom(widened(R.input(2)), 0), 0,
                          R.sizeAttr("block_size", 1));
  Val Weights =
      slice(flattenFrom(Values, 0), 0, 0, N * K) * slice(Scales, 0, 0, N * K);
  return R.yield(
      matmulTransposed(A, convert(reshape(Weights, {N, K}), A.type())));
}

/// The table of a GatherBlockQuantized, if decodeOnUse() takes it.
Expected<Val> decodeTableOnUse(NodeReader &R, int64_t Block, int Bits) {
  Val Table = R.input(0), Scales = R.input(2), Zeros = R.input(3);
  Builder &B = R.builder();
  if (Table.rank() != 2 || !is8Bit(Table.type()) ||
      (Zeros && Zeros.type() != Table.type()))
    return Val();
  PackedMatrix M{
      R.tensors().packedBytes(Table), Table.dim(0), Table.dim(1), Block, Bits,
      Table.type() == Scalar::I8};
  // Codes with a type of their own have their zero at 0.
  if (M.Bytes)
    return decodeOnUse(R, M, Scales,
                       Zeros ? Zeros : zeros(B, Table.type(), Scales.shape()));
  M.Bytes = M.IsSigned ? Data() : B.evaluate(Table);
  M.Columns *= 8 / Bits;
  NNC_LET(Unpacked, Zeros ? packedZeros(Zeros, Scales, Bits) : Val());
  return decodeOnUse(R, M, Scales, Unpacked);
}

/// Only the chosen rows are dequantized, so the table keeps its codes.
Error readGatherBlockQuantized(NodeReader &R) {
  Val Table = R.input(0), Scales = R.input(2), Zeros = R.input(3);
  NNC_LET(Bits, codeBits(R));
  NNC_LET(Axis, normalizeAxis(R.intAttr("gather_axis", 0), Table.rank()));
  NNC_LET(Along, normalizeAxis(R.intAttr("quantize_axis", 1), Table.rank()));
  NNC_REQUIRE(Axis != Along, "cannot gather along the quantized axis");
  NNC_TRY(requireRank(Scales, Table.rank(), "the scales"));
  Val Rows = wrapIndices(R.input(1), Table.dim(Axis));
  int64_t Block = R.sizeAttr("block_size", 1, 128);
  NNC_LET(Whole, Axis == 0 ? decodeTableOnUse(R, Block, Bits) : Val());
  if (Whole)
    return R.yield(gather(Whole, Rows, Axis));
  if (!R.tensors().wasPacked(Table)) {
    NNC_REQUIRE(Along == Table.rank() - 1,
                "codes in bytes must be quantized along the last axis");
    Shape Dims = Table.shape();
    Dims.back() *= 8 / Bits;
    NNC_LET(Codes, unpackCodes(Table, Dims, Bits, "the data"));
    NNC_LET(Unpacked, packedZeros(Zeros, Scales, Bits));
    Table = Codes;
    Zeros = Unpacked;
  }
  auto Chosen = [&](Val X) { return X ? gather(X, Rows, Axis) : X; };
  return R.yield(dequantizeBlocks(Chosen(Table), Chosen(Scales), Chosen(Zeros),
                                  Along < Axis ? Along : Along - Table.rank(),
                                  Block, Scales.type()));
}

} // namespace

ArrayRef<OperatorEntry> quantizationEntries() {
  static constexpr OperatorEntry Table[] = {
      {"DequantizeLinear", 2, 3, readDequantizeLinear, "mul dequantize_blocks"},
      {"DynamicQuantizeLinear", 1, 1, readDynamicQuantizeLinear, "round"},
      {"QuantizeLinear", 2, 3, readQuantizeLinear, "quantize round"},
      {"com.microsoft.DequantizeLinear", 2, 3, readDequantizeLinear, "mul"},
      {"com.microsoft.GatherBlockQuantized", 3, 4, readGatherBlockQuantized,
       "gather decode_weights dequantize_blocks"},
      {"com.microsoft.MatMulBnb4", 3, 3, readMatMulBnb4,
       "gather fully_connected"},
      {"com.microsoft.MatMulNBits", 3, 6, readMatMulNBits,
       "decode_weights dequantize_blocks fully_connected"},
      {"com.microsoft.QuantizeLinear", 2, 3, readQuantizeLinear,
       "quantize round"},
  };
  return Table;
}

} // namespace nnc::onnx
