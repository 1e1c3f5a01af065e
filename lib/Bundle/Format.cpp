//===- Format.cpp - What a bundle's writer and reader agree on ------------===//

#include "compiler/Bundle/Format.h"

#include "manifest_generated.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace nnc::bundle {

uint64_t checksum(const void *Data, size_t Bytes, uint64_t Seed) {
  return XXH3_64bits_withSeed(Data, Bytes, Seed);
}

uint64_t checksumOfFile(const void *Data, size_t Bytes, bool IsMapped) {
  if (!IsMapped || Bytes <= MaxResidentBytes)
    return checksum(Data, Bytes);
  constexpr size_t PieceBytes = size_t{16} << 20;
  XXH3_state_t State{};
  XXH3_64bits_reset(&State);
  for (size_t Done = 0; Done < Bytes; Done += PieceBytes) {
    char *Piece = static_cast<char *>(const_cast<void *>(Data)) + Done;
    size_t Size = std::min(PieceBytes, Bytes - Done);
    XXH3_64bits_update(&State, Piece, Size);
    madvise(Piece, Size, MADV_DONTNEED);
  }
  return XXH3_64bits_digest(&State);
}

std::string seal(std::string Contents) {
  uint64_t Sum =
      flatbuffers::EndianScalar(checksum(Contents.data(), Contents.size()));
  Contents.append(reinterpret_cast<const char *>(&Sum), sizeof(Sum));
  return Contents;
}

template <typename Table>
static const Table *parse(const void *Data, size_t Bytes) {
  constexpr uint32_t MaxDepth = 1024, MaxTables = 1 << 24;
  if (Bytes < 8 || Bytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return nullptr;
  flatbuffers::Verifier Verifier(static_cast<const uint8_t *>(Data), Bytes,
                                 MaxDepth, MaxTables);
  return Verifier.VerifyBuffer<Table>(manifest::ManifestIdentifier())
             ? flatbuffers::GetRoot<Table>(Data)
             : nullptr;
}

const manifest::Manifest *parseManifest(const void *Data, size_t Bytes) {
  return parse<manifest::Manifest>(Data, Bytes);
}

uint32_t formatVersionOf(const void *Data, size_t Bytes) {
  const auto *Start = parse<manifest::AnyManifest>(Data, Bytes);
  return Start ? Start->format_version() : 0;
}

} // namespace nnc::bundle
