//===- Common.cpp - What the readers of FlatBuffers share -----------------===//

#include "Common.h"

namespace nnc {

flatbuffers::Verifier verifierOf(ArrayRef<uint8_t> File) {
  constexpr unsigned MaxDepth = 16, MaxTables = 2 * MaxTensorsAndUses;
  return flatbuffers::Verifier(
      File.data(),
      std::min<size_t>(File.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), MaxDepth,
      MaxTables);
}

Error requireKnownFields(const void *Table, size_t Known, StringRef What) {
  using flatbuffers::voffset_t;
  // Writers may list unset fields, but no schema has this many.
  constexpr size_t MaxFields = 64;
  const auto *Stored = static_cast<const flatbuffers::Table *>(Table);
  auto Bytes = flatbuffers::ReadScalar<voffset_t>(Stored->GetVTable());
  for (auto Field = voffset_t(Known);
       flatbuffers::FieldIndexToOffset(Field) < Bytes; ++Field)
    NNC_REQUIRE(Field < MaxFields &&
                    !Stored->CheckField(flatbuffers::FieldIndexToOffset(Field)),
                "field {} of {} is set, which is newer than the schema that "
                "nnc knows, and may change the result",
                Field, What);
  return Error::success();
}

const flatbuffers::TypeTable *memberOf(const flatbuffers::TypeTable &Union,
                                       int64_t Tag) {
  for (size_t I = 0; I < Union.num_elems; ++I)
    if (int Member = Union.type_codes[I].sequence_ref;
        Member >= 0 && Tag == (Union.values ? Union.values[I] : int64_t(I)))
      return Union.type_refs[Member]();
  return nullptr;
}

Allowance::Allowance(size_t FileSize)
    : Left(MaxGraphBytes.at(int64_t(FileSize))) {}

Error Allowance::spend(uint64_t Bytes) {
  Left -= int64_t(Bytes);
  NNC_REQUIRE(!isOverspent(),
              "the model expands to more than {} MiB and {} times its file's "
              "size, which is the limit",
              MaxGraphBytes.Base >> 20, MaxGraphBytes.PerByte);
  return Error::success();
}

Data readFlags(ArrayRef<uint8_t> Stored) {
  std::vector<uint8_t> Flags = Stored;
  for (uint8_t &Flag : Flags)
    Flag = Flag != 0;
  return Data::from(std::move(Flags));
}

} // namespace nnc
