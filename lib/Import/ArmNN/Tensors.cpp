//===- Tensors.cpp - Reads an Arm NN tensor's type and contents -----------===//

#include "LayerReader.h"

namespace nnc::armnn {
namespace {

Expected<Scalar> readElementType(schema::DataType Type) {
  using S = Scalar;
  // In the order of schema::DataType.
  constexpr Scalar Table[] = {S::F16, S::F32, S::U8, S::I32, S::Bool, S::I16,
                              S::U8,  S::I16, S::I8, S::I8,  S::I64};
  NNC_REQUIRE(size_t(Type) < std::size(Table), "there is no data type {}",
              int(Type));
  return Table[size_t(Type)];
}

/// An extent that is left open counts as 1.
Expected<Shape> readShape(const schema::TensorInfo &Info) {
  if (Info.dimensionality() != schema::Dimensionality::Specified)
    return Shape();
  ArrayRef<uint32_t> Stored = elementsOf(Info.dimensions());
  Shape Dims(Stored.begin(), Stored.end());
  NNC_TRY(verifyShape(Dims));
  ArrayRef<uint8_t> IsSpecified = elementsOf(Info.is_specified());
  for (size_t I = 0; I < std::min(Dims.size(), IsSpecified.size()); ++I)
    Dims[I] = IsSpecified[I] ? Dims[I] : 1;
  return Dims;
}

/// Every tensor stores a scale. It is 0 where none was set, or for wide
/// integers, 1.
Quantization readQuantization(const schema::TensorInfo &Info, Scalar Element) {
  std::vector<float> Scales = elementsOf(Info.scales());
  if (Scales.empty())
    Scales.push_back(Info.scale());
  bool IsUnset = Scales.size() == 1 &&
                 (Scales[0] == 0 || (Scales[0] == 1 && byteSize(Element) > 2));
  if (!isInteger(Element) || IsUnset)
    return {};
  unsigned Axis = Scales.size() > 1 ? Info.quantized_dimension() : 0;
  return {Scales, std::vector<int32_t>(Scales.size(), Info.offset()), Axis};
}

template <typename Table> ArrayRef<uint8_t> bytesOf(const void *Contents) {
  const auto *Elements = static_cast<const Table *>(Contents)->data();
  if (!Elements)
    return {};
  return {Elements->Data(), Elements->size() * sizeof(Elements->Get(0))};
}

ArrayRef<uint8_t> bytesOf(const schema::ConstTensor &Stored) {
  const void *Contents = Stored.contents();
  switch (Contents ? Stored.contents_type() : schema::Contents::NONE) {
  case schema::Contents::Bytes:
    return bytesOf<schema::Bytes>(Contents);
  case schema::Contents::Shorts:
    return bytesOf<schema::Shorts>(Contents);
  case schema::Contents::Ints:
    return bytesOf<schema::Ints>(Contents);
  case schema::Contents::Longs:
    return bytesOf<schema::Longs>(Contents);
  default:
    return {};
  }
}

} // namespace

Expected<TensorType> NetworkState::readType(const schema::TensorInfo &Info) {
  NNC_TRY(Budget.spend(
      sizeof(TensorType) +
      sizeof(int64_t) * (sizeOf(Info.dimensions()) + sizeOf(Info.scales()))));
  NNC_TRY(requireKnownFields(Info, "a tensor's description"));
  NNC_LET(Element, readElementType(Info.type()));
  NNC_LET(Dims, readShape(Info));
  return TensorType{Element, Dims, readQuantization(Info, Element)};
}

Expected<Value> NetworkState::readConstant(const schema::ConstTensor &Stored) {
  NNC_LET(Type, readType(*Stored.info()));
  ArrayRef<uint8_t> Bytes = bytesOf(Stored);
  Data Contents(std::make_shared<Data>(File), Bytes);
  if (Type.Element == Scalar::Bool) {
    NNC_TRY(Budget.spend(Bytes.size()));
    Contents = readFlags(Bytes);
  }
  NNC_TRY(verifyTensor({Type.Element, Type.Dims, {}}, Contents));
  // A bias may carry the axis of its weights.
  if (Type.Dims.size() == 1)
    Type.Quant.Axis = 0;
  return Value{"", std::move(Type), Contents};
}

} // namespace nnc::armnn
