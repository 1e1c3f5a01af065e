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
