//===- Tensors.cpp - Element types and stored tensors ---------------------===//

#include "Tensors.h"

#include "Schema.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <cfloat>

namespace nnc::onnx {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

struct StoredType {
  StringRef Name;
  /// What holds its values in nnc, if anything does.
  std::optional<Scalar> Held = std::nullopt;
  int Bits = 0;

  bool isExact() const { return Held && byteSize(*Held) * 8 == Bits; }
};

/// By the value of ONNX's enum DataType.
constexpr StoredType StoredTypes[] = {
    {"undefined"},
    {"float", Scalar::F32, 32},
    {"uint8", Scalar::U8, 8},
    {"int8", Scalar::I8, 8},
    {"uint16", Scalar::U16, 16},
    {"int16", Scalar::I16, 16},
    {"int32", Scalar::I32, 32},
    {"int64", Scalar::I64, 64},
    {"string"},
    {"bool", Scalar::Bool, 8},
    {"float16", Scalar::F16, 16},
    {"double", Scalar::F32, 64},
    {"uint32", Scalar::U32, 32},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16", Scalar::BF16, 16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", Scalar::U8, 4},
    {"int4", Scalar::I8, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", Scalar::U8, 2},
    {"int2", Scalar::I8, 2},
};

Expected<StoredType> storedType(int64_t DataType) {
  NNC_REQUIRE(uint64_t(DataType) < std::size(StoredTypes),
              "the element type {} is not supported", DataType);
  const StoredType &Type = StoredTypes[DataType];
  NNC_REQUIRE(Type.Held, "the element type {} is not supported", Type.Name);
  return Type;
}

template <typename T>
ArrayRef<uint8_t> bytesOfField(const std::vector<T> &Field) {
  return {reinterpret_cast<const uint8_t *>(Field.data()),
          Field.size() * sizeof(T)};
}

/// The low \p Bytes bytes of each element of \p Field.
template <typename T> Data narrowField(const std::vector<T> &Field, int Bytes) {
  std::vector<uint8_t> Narrow;
  for (T Element : Field)
    for (int I = 0; I < Bytes; ++I)
      Narrow.push_back(uint8_t(Element >> 8 * I));
  return Data::from(std::move(Narrow));
}

Data narrowDoubles(ArrayRef<uint8_t> Bytes) {
  std::vector<float> Floats(Bytes.size() / sizeof(double));
  for (size_t I = 0; I < Floats.size(); ++I) {
    double Wide = 0;
    std::memcpy(&Wide, &Bytes[I * sizeof(double)], sizeof(double));
    // Masks hold the lowest double, which must stay finite.
    Floats[I] = float(
        std::isinf(Wide) ? Wide : std::clamp<double>(Wide, -FLT_MAX, FLT_MAX));
  }
  return Data::from(std::move(Floats));
}

/// The folder that really holds \p File, with links resolved.
std::string realFolder(const llvm::Twine &File) {
  llvm::SmallString<256> Real;
  return fs::real_path(File, Real) ? "" : path::parent_path(Real).str();
}

bool isWithin(StringRef Inner, StringRef Folder) {
  return !Folder.empty() &&
         std::mismatch(path::begin(Folder), path::end(Folder),
                       path::begin(Inner), path::end(Inner))
                 .first == path::end(Folder);
}

} // namespace

Expected<Scalar> computedType(int64_t DataType) {
  NNC_LET(Type, storedType(DataType));
  NNC_REQUIRE(Type.Bits >= 8,
              "the element type {} is supported only in weights", Type.Name);
  return *Type.Held;
}

Expected<Scalar> exactType(int64_t DataType) {
  NNC_LET(Type, storedType(DataType));
  NNC_REQUIRE(Type.isExact(),
              "the element type {} is not supported in inputs and outputs",
              Type.Name);
  return *Type.Held;
}

Data unpackRows(ArrayRef<uint8_t> Packed, int64_t Rows, int64_t Count, int Bits,
                bool IsSigned) {
  std::vector<uint8_t> Bytes(Rows * Count);
  int Sign = IsSigned ? 1 << (Bits - 1) : 0;
  for (int64_t Row = 0; Count > 0 && Row < Rows; ++Row) {
    ArrayRef<uint8_t> From = Packed.drop_front(Row * (Packed.size() / Rows));
    for (int64_t I = 0; I < Count; ++I) {
      int Field = From[I * Bits / 8] >> I * Bits % 8 & ((1 << Bits) - 1);
      Bytes[Row * Count + I] = uint8_t((Field ^ Sign) - Sign);
    }
  }
  return Data::from(std::move(Bytes));
}

Expected<Data> TensorReader::mapExternalFile(StringRef Location) {
  NNC_REQUIRE(!ModelPath.empty(), "the model has no folder to find it in");
  StringRef Outside = "it lies outside the model's folder";
  NNC_REQUIRE(!path::is_absolute(Location) && !Location.contains('\0') &&
                  std::find(path::begin(Location), path::end(Location), "..") ==
                      path::end(Location),
              "{}", Outside);
  llvm::SmallString<256> Folder(path::parent_path(ModelPath)), RealFolder;
  path::append(Folder, ".");
  std::string File = (Folder + "/" + Location).str();
  fs::file_status Status;
  std::error_code Failure = fs::status(File, Status);
  NNC_REQUIRE(!Failure, "it cannot be read: {}", Failure.message());
  // A download cache links the model and its data into one other folder.
  NNC_REQUIRE((!fs::real_path(Folder, RealFolder) &&
               isWithin(realFolder(File), RealFolder)) ||
                  isWithin(realFolder(File), realFolder(ModelPath)),
              "{}", Outside);
  NNC_REQUIRE(fs::is_regular_file(Status), "it is not a regular file");

  Data &Contents = Files[Status.getUniqueID()];
  if (Contents)
    return Contents;
  auto Mapped = llvm::MemoryBuffer::getFile(File, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  NNC_REQUIRE(Mapped, "it cannot be read: {}", Mapped.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> Buffer = std::move(*Mapped);
  B.Memory.addFile(Buffer->getBufferSize());
  return Contents =
             Data(Buffer, llvm::arrayRefFromStringRef(Buffer->getBuffer()));
}

Expected<Data> TensorReader::externalBytes(const schema::Tensor &Stored,
                                           uint64_t Needed) {
  StringRef Location;
  uint64_t Offset = 0, Length = Needed;
  for (const schema::Tensor::Property &P : Stored.external_data()) {
    if (P.key() == "location")
      Location = P.value();
    else if (P.key() == "offset" || P.key() == "length")
      NNC_REQUIRE(!StringRef(P.value()).getAsInteger(
                      10, P.key() == "offset" ? Offset : Length),
                  "the {} of its external data is {}", P.key(),
                  quoteName(P.value()));
  }
  std::string Context = "its external data " + quoteName(Location);
  Expected<Data> File = mapExternalFile(Location);
  if (!File)
    return withContext(File.takeError(), Context);
  ArrayRef<uint8_t> All = File->bytes();
  NNC_REQUIRE(Offset <= All.size() && Length <= All.size() - Offset,
              "{} has {} bytes, too few for {} at offset {}", Context,
              All.size(), Length, Offset);
  return Data(std::make_shared<Data>(*File), All.slice(Offset, Length));
}

/// The elements as `raw_data` would hold them.
Expected<Data> TensorReader::storedBytes(const schema::Tensor &Stored,
                                         int Bits) {
  if (Stored.has_raw_data())
    return Data(Owner, llvm::arrayRefFromStringRef(Stored.raw_data()));
  if (Stored.float_data_size() > 0)
    return Data(Owner, bytesOfField(Stored.float_data()));
  if (Stored.double_data_size() > 0)
    return Data(Owner, bytesOfField(Stored.double_data()));
  if (Stored.int64_data_size() > 0)
    return Data(Owner, bytesOfField(Stored.int64_data()));
  int Bytes = std::clamp(Bits / 8, 1, 4);
  NNC_TRY(B.Memory.spend(uint64_t(Bytes) * (Stored.uint64_data_size() +
                                            Stored.int32_data_size())));
  return Stored.uint64_data_size() > 0
             ? narrowField(Stored.uint64_data(), Bytes)
             : narrowField(Stored.int32_data(), Bytes);
}

Expected<Data> TensorReader::flippedCopy(const Data &Bytes,
                                         uint8_t Flipped) const {
  ArrayRef<uint8_t> From = Bytes.bytes();
  auto &[Original, Copy] = Copies[{From.data(), From.size(), Flipped}];
  if (Copy)
    return Copy;
  NNC_TRY(B.Memory.spend(From.size()));
  std::vector<uint8_t> To = From.vec();
  for (uint8_t &Byte : To)
    Byte ^= Flipped;
  Original = Bytes;
  return Copy = Data::from(std::move(To));
}

Expected<Val> TensorReader::read(const schema::Tensor &Stored) {
  NNC_LET(Type, storedType(Stored.data_type()));
  Shape Dims(Stored.dims().begin(), Stored.dims().end());
  NNC_TRY(verifyShape(Dims));
  int64_t Count = elementCount(Dims);
  uint64_t Needed = llvm::divideCeil(Count * Type.Bits, 8);
  NNC_LET(Contents, Stored.is_external() ? externalBytes(Stored, Needed)
                                         : storedBytes(Stored, Type.Bits));
  ArrayRef<uint8_t> Bytes = Contents.bytes();
  NNC_REQUIRE(Bytes.size() == Needed,
              "has {} bytes of data, but its shape {} needs {}", Bytes.size(),
              formatList(Dims), Needed);

  Scalar Held = *Type.Held;
  Data AsStored = Contents;
  if (!Type.isExact() || Held == Scalar::Bool) {
    NNC_TRY(B.Memory.spend(Count * byteSize(Held)));
    Contents = Held == Scalar::Bool ? readFlags(Bytes)
               : Type.Bits < 8
                   ? unpackRows(Bytes, 1, Count, Type.Bits, Held == Scalar::I8)
                   : narrowDoubles(Bytes);
  }
  Val Constant = B.constant({Held, Dims, {}}, Contents);
  if (Type.Bits < 8)
    Packed[Constant.key()] = AsStored;
  return Constant;
}

} // namespace nnc::onnx
