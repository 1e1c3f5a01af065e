//===- Tensors.h - Element types and stored tensors -------------*- C++ -*-===//

#ifndef NNC_LIB_IMPORT_ONNX_TENSORS_H
#define NNC_LIB_IMPORT_ONNX_TENSORS_H

#include "Builder.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/FileSystem.h"

namespace nnc::onnx {

namespace schema {
struct Tensor;
} // namespace schema

/// The type that nnc computes in for one of ONNX's: F32 for a double.
Expected<Scalar> computedType(int64_t DataType);
/// The same for an input or output, whose type must be kept exactly.
Expected<Scalar> exactType(int64_t DataType);

/// One byte for each of the first \p Count elements of every row of \p Packed.
/// An element has \p Bits bits, and the first is in a byte's lowest ones.
Data unpackRows(ArrayRef<uint8_t> Packed, int64_t Rows, int64_t Count, int Bits,
                bool IsSigned);

/// Makes constants of stored tensors.
class TensorReader {
public:
  /// \p Owner keeps the messages alive. \p ModelPath may be empty.
  TensorReader(Builder &B, std::shared_ptr<const void> Owner,
               StringRef ModelPath)
      : B(B), Owner(std::move(Owner)), ModelPath(ModelPath) {}

  Expected<Val> read(const schema::Tensor &Stored);
  /// Whether \p X is a constant whose elements had fewer than 8 bits.
  bool wasPacked(Val X) const { return Packed.count(X.key()); }
  /// Those elements as the file has them.
  Data packedBytes(Val X) const { return Packed.lookup(X.key()); }
  /// An aligned copy of \p Bytes, each exclusive-ored with \p Flipped. All
  /// readers of the same bytes get the same copy.
  Expected<Data> flippedCopy(const Data &Bytes, uint8_t Flipped) const;

private:
  Expected<Data> storedBytes(const schema::Tensor &Stored, int Bits);
  Expected<Data> externalBytes(const schema::Tensor &Stored, uint64_t Needed);
  Expected<Data> mapExternalFile(StringRef Location);

  Builder &B;
  std::shared_ptr<const void> Owner;
  std::string ModelPath;
  std::map<llvm::sys::fs::UniqueID, Data> Files;
  llvm::DenseMap<const void *, Data> Packed;
  /// The original, which keeps its address taken, and the copy.
  mutable std::map<std::tuple<const void *, size_t, uint8_t>,
                   std::pair<Data, Data>>
      Copies;
};

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_TENSORS_H
