//===- PackedWeights.cpp - Weights that stay as their file has them -------===//
//
// An encoding is one expression, from a position to the weight there. The
// result is a constant with that formula, which `inline-decoding` moves into
// its readers.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/PackedWeights.h"

#include "compiler/Passes/Lowering/Lowering.h"

namespace nnc {
namespace {

Expr asUnsigned(Expr X) { return cast(Scalar::U32, X); }

/// The two's complement code at bit \p Offset of \p Word.
Expr signedCode(Expr Word, Expr Offset, int Bits) {
  Expr AtTop = Word << asUnsigned(WordBits - Bits - Offset);
  return cast(Scalar::I8, bitcast(Scalar::I32, AtTop) >> (WordBits - Bits));
}

/// \p T, as kernels must read it if it is a constant: they pack no copy of it.
Tensor asStored(const Tensor &T) {
  if (!T || !T.Memory->Contents)
    return T;
  Buffer Description = *T.Memory;
  Description.HasFinalLayout = true;
  return {Buffer::create(std::move(Description))};
}

/// A formula where \p Element reads only constants, and else a map.
Tensor lazyMatrix(Lowering &L, const Shape &Dims, bool StaysEncoded,
                  Lowering::IndexFn Element) {
  Index Axes = makeAxes("i", Dims);
  Expr Formula = Element(Axes);
  if (!llvm::all_of(collect(Formula, Op::Load), [](Expr Load) {
        return Load.buffer()->Kind == Storage::Constant;
      }))
    return L.map(Dims, Element);
  Buffer Description{
      "weights", Storage::Constant, Formula.type(), Dims, {}, Axes, Formula};
  Description.HasFinalLayout = StaysEncoded;
  return {Buffer::create(std::move(Description))};
}

/// The first operand is a matrix of halves, or of words whose rows hold signed
/// codes of `bits` each, the first in the lowest bits. The result has the codes
/// as i8, or with a second operand their products with its scales. That has a
/// scale for each block of a row, and a row for each row or one for all. A
/// third has an i8 zero point for each scale. The products may be rounded to
/// halves.
Error lowerDecodeWeights(Lowering &L) {
  Tensor Stored = asStored(L.operand(0)), Scales = asStored(L.operand(1));
  Tensor Zeros = asStored(L.operand(2));
  NNC_REQUIRE(!Zeros || (Scales && Zeros.type() == Scalar::I8 &&
                         Zeros.shape() == Scales.shape()),
              "the zero points must be i8, and one for each scale");
  NNC_TRY(requireRank(Stored, 2, "the weights"));
  NNC_REQUIRE(Stored.size() > 0, "the weights must not be empty");
  if (Stored.type() == Scalar::F16 && !Scales)
    return L.yield(lazyMatrix(L, Stored.shape(), true, [&](const Index &At) {
      return widen(Stored(At));
    }));
  NNC_TRY(requireType(Stored, Scalar::U32, "the words"));
  int64_t Bits = L.intAttr("bits");
  NNC_REQUIRE(Bits == 2 || Bits == 4 || Bits == 8,
              "bits must be 2, 4 or 8, not {}", Bits);
  int64_t InWord = WordBits / Bits;
  Shape Dims{Stored.dim(0), Stored.dim(1) * InWord};
  NNC_TRY(verifyShape(Dims));
  auto Decode = [&](const Index &At, auto Convert, auto... More) {
    return Convert(Stored({At[0], At[1] / InWord}), At[1] % InWord * Bits,
                   int(Bits), More...);
  };
  if (!Scales)
    return L.yield(lazyMatrix(L, Dims, false, [&](const Index &At) {
      return Decode(At, signedCode);
    }));
  NNC_REQUIRE(isFloat(Scales.type()) && Scales.rank() == 2 &&
                  (Scales.dim(0) == Dims[0] || Scales.dim(0) == 1) &&
                  Scales.dim(1) > 0 && Dims[1] % Scales.dim(1) == 0,
              "the scales {} are not floats for the blocks of {}",
              formatList(Scales.shape()), formatList(Dims));
  int64_t Block = Dims[1] / Scales.dim(1);
  Scalar To = L.resultType().Element;
  NNC_REQUIRE(isFloat(To), "the products must be floats, not {}", nameOf(To));
  return L.yield(lazyMatrix(L, Dims, true, [&](const Index &At) {
    Index OfBlock{At[0], At[1] / Block};
    Expr Zero = Zeros ? Zeros.broadcast(OfBlock) : Expr();
    return cast(To, Decode(At, floatOfCode, Zero) * Scales.broadcast(OfBlock));
  }));
}

} // namespace

// It needs no conversion, which many GPUs run at an eighth of the rate. The
// code, with its sign flipped, goes into the mantissa of the power of two whose
// unit lies at that bit. Subtracting what a code of zero gives is exact.
Expr floatOfCode(Expr Word, Expr Offset, int Bits, Expr ZeroPoint) {
  constexpr int HalfWord = 16, MantissaBits = 23, ExponentBias = 127;
  Expr Half = Word >> asUnsigned(Offset / HalfWord * HalfWord);
  Expr Shift = Offset % HalfWord;
  Expr Mask = asUnsigned((1 << Bits) - 1) << asUnsigned(Shift);
  Expr Zero = (asUnsigned(1 << (Bits - 1)) << asUnsigned(Shift)) |
              asUnsigned((ExponentBias + MantissaBits - Shift) << MantissaBits);
  Expr Origin = bitcast(Scalar::F32, Zero);
  return bitcast(Scalar::F32, (Half & Mask) ^ Zero) -
         (ZeroPoint ? Origin + cast(Scalar::F32, ZeroPoint) : Origin);
}

ArrayRef<Operator> packedWeightsOperators() {
  static constexpr Operator Table[] = {
      {"decode_weights", 1, 3, 1, lowerDecodeWeights},
  };
  return Table;
}

} // namespace nnc
