//===- Task.cpp - Reads MediaPipe's .task archive of a language model -----===//

#include "../Common.h"
#include "../OtherFormats.h"
#include "Container.h"

#include <minizip/unzip.h>

namespace nnc::container {
namespace {

constexpr const char *DecoderMember = "TF_LITE_PREFILL_DECODE";

/// A zip archive in memory, whose members are used where they lie.
class StoredArchive {
public:
  explicit StoredArchive(const Data &File) : File(File) {
    zlib_filefunc64_def Access{};
    Access.opaque = this;
    Access.zopen64_file = [](void *Self, const void *, int) { return Self; };
    Access.zread_file = readBytes;
    Access.zseek64_file = seekTo;
    Access.ztell64_file = [](void *Self, void *) {
      return static_cast<StoredArchive *>(Self)->Position;
    };
    Access.zclose_file = Access.zerror_file = [](void *, void *) { return 0; };
    Zip.reset(unzOpen2_64("", &Access));
  }

  /// Null if there is no such member.
  Expected<Data> member(const char *Name) {
    NNC_REQUIRE(Zip, "is a truncated or damaged .task archive");
    if (unzLocateFile(Zip.get(), Name, /*iCaseSensitivity=*/1) != UNZ_OK)
      return Data();
    unz_file_info64 Info;
    NNC_REQUIRE(unzGetCurrentFileInfo64(Zip.get(), &Info, nullptr, 0, nullptr,
                                        0, nullptr, 0) == UNZ_OK &&
                    unzOpenCurrentFile(Zip.get()) == UNZ_OK,
                "its member {} is damaged", Name);
    uint64_t Offset = unzGetCurrentFileZStreamPos64(Zip.get());
    unzCloseCurrentFile(Zip.get());
    NNC_REQUIRE(Info.compression_method == 0,
                "its member {} is compressed, but must be stored", Name);
    size_t Size = File.bytes().size();
    NNC_REQUIRE(Offset <= Size && Info.uncompressed_size <= Size - Offset,
                "its member {} is truncated", Name);
    Data Member = partOf(File, Offset, Info.uncompressed_size);
    // MediaPipe aligns its members, and a FlatBuffer needs that.
    return Offset % sizeof(uint32_t) == 0 ? Member
                                          : Data::from(Member.bytes().vec());
  }

private:
  static uLong readBytes(void *Opaque, void *, void *To, uLong Count) {
    auto &Self = *static_cast<StoredArchive *>(Opaque);
    ArrayRef<uint8_t> Part =
        Self.File.bytes().drop_front(Self.Position).take_front(Count);
    llvm::copy(Part, static_cast<uint8_t *>(To));
    Self.Position += Part.size();
    return Part.size();
  }

  static long seekTo(void *Opaque, void *, ZPOS64_T Offset, int Origin) {
    auto &Self = *static_cast<StoredArchive *>(Opaque);
    size_t Size = Self.File.bytes().size();
    Offset += Origin == ZLIB_FILEFUNC_SEEK_CUR   ? Self.Position
              : Origin == ZLIB_FILEFUNC_SEEK_END ? Size
                                                 : 0;
    if (Offset > Size)
      return -1;
    Self.Position = Offset;
    return 0;
  }

  const Data &File;
  ZPOS64_T Position = 0;
  std::unique_ptr<void, int (*)(unzFile)> Zip{nullptr, unzClose};
};

} // namespace

bool isTask(StringRef File) {
  return zipDirectoryOf(File).contains(DecoderMember);
}

Expected<Graph> readTask(const Data &File) {
  StoredArchive Archive(File);
  NNC_LET(Decoder, Archive.member(DecoderMember));
  NNC_LET(Embedder, Archive.member("TF_LITE_EMBEDDER"));
  NNC_LET(LayerEmbedder, Archive.member("TF_LITE_PER_LAYER_EMBEDDER"));
  NNC_LET(Tokenizer, Archive.member("TOKENIZER_MODEL"));
  NNC_LET(Metadata, Archive.member("METADATA"));
  NNC_LET(Chat, readTaskChat(Metadata));
  return assemble({Decoder, Embedder, LayerEmbedder, Tokenizer, {}, Chat});
}

} // namespace nnc::container
