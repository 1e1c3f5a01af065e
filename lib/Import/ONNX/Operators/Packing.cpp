//===- Packing.cpp - Codes of a few bits, packed into words ---------------===//
//
// A group of codes is the digits of one number, and the bits of those numbers
// are laid end to end. Everything starts with its least significant part.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

/// The \p Count digits of a number in base \p Radix.
struct Numeral {
  int64_t Radix, Count;

  Val placeValues(Builder &B) const {
    Shape Powers{1};
    while (int64_t(Powers.size()) < Count)
      Powers.push_back(Powers.back() * Radix);
    return intList(B, Powers);
  }
};

/// A group as codes, and as bits.
Expected<std::pair<Numeral, Numeral>> readGroup(NodeReader &R) {
  constexpr int64_t MaxRadix = 256, MaxDigits = 62;
  NNC_REQUIRE(R.has("bits") != (R.has("radix") || R.has("group_size")),
              "needs either bits, or radix and group_size");
  Numeral Codes =
      R.has("bits")
          ? Numeral{int64_t(1) << std::min(R.sizeAttr("bits", 1), MaxDigits), 1}
          : Numeral{R.sizeAttr("radix", 2), R.sizeAttr("group_size", 1)};
  int64_t Numbers = Codes.Radix <= MaxRadix && Codes.Count <= MaxDigits
                        ? elementCount(Shape(Codes.Count, Codes.Radix))
                        : INT64_MAX;
  NNC_REQUIRE(Numbers < INT64_MAX, "cannot pack {} codes of {} values",
              Codes.Count, Codes.Radix);
  return std::pair(Codes, Numeral{2, llvm::Log2_64_Ceil(Numbers)});
}

/// The numbers whose digits lie along the last axis, with zeros added.
Val joinDigits(Val X, Numeral As) {
  ShapeVal Dims = X.extents().slice(0, std::max(X.rank() - 1, 0));
  DimVal Count = (X.extent(-1) + (As.Count - 1)) / As.Count;
  Dims.append({Count, As.Count});
  X = padAxis(X, -1, 0, Count * As.Count - X.extent(-1), numberLike(X, 0));
  return reduce("sum", reshape(X, Dims) * As.placeValues(X.builder()), -1,
                /*KeepDims=*/false);
}

Val splitDigits(Val X, Numeral As) {
  Val Shifted = unsqueeze(X, X.rank()) / As.placeValues(X.builder());
  return flattenFrom(apply("floor_mod", {Shifted, numberLike(X, As.Radix)}),
                     X.rank() - 1);
}

Expected<Numeral> bitsOfWord(Scalar Type) {
  NNC_REQUIRE(Type == Scalar::U8 || Type == Scalar::U32,
              "the words must be uint8 or uint32, not {}", nameOf(Type));
  return Numeral{2, 8 * int64_t(byteSize(Type))};
}

Error readPack(NodeReader &R) {
  NNC_LET(Axis, R.axisAttr(R.input(0).rank(), -1));
  NNC_LET(Group, readGroup(R));
  NNC_LET(Type, R.typeAttr("output_type", Scalar::U8));
  NNC_LET(Bits, bitsOfWord(Type));
  Val Codes = convert(moveAxis(R.input(0), Axis, -1), Scalar::I64);
  Val Stream = splitDigits(joinDigits(Codes, Group.first), Group.second);
  return R.yield(convert(moveAxis(joinDigits(Stream, Bits), -1, Axis), Type));
}

Error readUnpack(NodeReader &R) {
  NNC_LET(Axis, R.axisAttr(R.input(0).rank(), -1));
  NNC_LET(Group, readGroup(R));
  NNC_LET(Bits, bitsOfWord(R.input(0).type()));
  NNC_LET(Count, knownSize(R.input(1), 0, "the count"));
  Val Words = convert(moveAxis(R.input(0), Axis, -1), Scalar::I64);
  Val Codes = splitDigits(joinDigits(splitDigits(Words, Bits), Group.second),
                          Group.first);
  return R.yield(
      convert(moveAxis(slice(Codes, -1, 0, Count), -1, Axis), Scalar::U8));
}

} // namespace

ArrayRef<OperatorEntry> packingEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Pack", 1, 1, readPack, "floor_mod sum"},
      {"Unpack", 2, 2, readUnpack, "floor_mod sum"},
  };
  return Table;
}

} // namespace nnc::onnx
