//===- LiteRTLM.cpp - Reads a .litertlm file ------------------------------===//

#include "../Common.h"
#include "Container.h"

#include "litertlm_generated.h"

#include "llvm/Support/Endian.h"

#include <zlib.h>

namespace nnc::container {
namespace {

/// The file starts with its identifier, its version and where its header ends.
constexpr size_t VersionAt = 8, HeaderEndAt = 24, HeaderAt = 32;
constexpr uint32_t KnownMajorVersion = 1;
constexpr uint64_t MaxTokenizerBytes = (256 << 20) / LimitDivisor;

/// A section holds the plain size, and then a zlib stream.
Expected<Data> inflateTokenizer(ArrayRef<uint8_t> Section) {
  NNC_REQUIRE(Section.size() > sizeof(uint64_t), "its tokenizer is truncated");
  uint64_t Size = llvm::support::endian::read64le(Section.data());
  NNC_REQUIRE(Size <= MaxTokenizerBytes,
              "its tokenizer has {} bytes, and the limit is {}", Size,
              MaxTokenizerBytes);
  Section = Section.drop_front(sizeof(uint64_t));
  std::vector<uint8_t> Plain(Size);
  uLongf Written = Size;
  int Status =
      uncompress(Plain.data(), &Written, Section.data(), Section.size());
  NNC_REQUIRE(Status == Z_OK && Written == Size, "its tokenizer is damaged");
  return Data::from(std::move(Plain));
}

StringRef modelTypeOf(const schema::Section &Section) {
  for (size_t I = 0; I < sizeOf(Section.items()); ++I)
    if (const schema::Item *Item = Section.items()->Get(I);
        textOf(Item->key()) == "model_type" && Item->value_as_Text())
      return textOf(Item->value_as_Text()->value());
  return {};
}

Error readSection(const schema::Section &Section, const Data &File,
                  Parts &Found) {
  NNC_REQUIRE(Section.begin() <= Section.end() &&
                  Section.end() <= File.bytes().size(),
              "is truncated: a section ends at {}, and the file at {}",
              Section.end(), File.bytes().size());
  Data Bytes = partOf(File, Section.begin(), Section.end() - Section.begin());
  switch (Section.type()) {
  case schema::SectionType::Model:
    // The encoders of images and sound are left out.
    if (StringRef Type = modelTypeOf(Section);
        Type.empty() || Type.equals_insensitive("tf_lite_prefill_decode"))
      Found.Decoder = Bytes;
    else if (Type.equals_insensitive("tf_lite_embedder"))
      Found.Embedder = Bytes;
    else if (Type.equals_insensitive("tf_lite_per_layer_embedder"))
      Found.LayerEmbedder = Bytes;
    return Error::success();
  case schema::SectionType::SentencePiece:
    Found.SentencePiece = Bytes;
    return Error::success();
  case schema::SectionType::HuggingFaceTokenizer: {
    NNC_REQUIRE(!Found.HuggingFaceTokenizer, "holds two tokenizers");
    NNC_LET(Plain, inflateTokenizer(Bytes.bytes()));
    Found.HuggingFaceTokenizer = Plain;
    return Error::success();
  }
  case schema::SectionType::Metadata: {
    NNC_LET(Chat, readLiteRTLMChat(Bytes));
    Found.Chat = std::move(Chat);
    return Error::success();
  }
  case schema::SectionType::Weights:
    return fail("keeps its weights apart from its model, which is not "
                "supported");
  default:
    return Error::success();
  }
}

} // namespace

bool isLiteRTLM(StringRef File) { return File.startswith("LITERTLM"); }

Expected<Graph> readLiteRTLM(const Data &File) {
  constexpr const char *Damaged = "is a truncated or damaged .litertlm file";
  constexpr size_t MaxSections = 256;
  ArrayRef<uint8_t> Bytes = File.bytes();
  NNC_REQUIRE(Bytes.size() > HeaderAt, Damaged);
  uint32_t Version = llvm::support::endian::read32le(&Bytes[VersionAt]);
  NNC_REQUIRE(
      Version == KnownMajorVersion,
      "has version {} of the .litertlm format, but nnc reads version {}",
      Version, KnownMajorVersion);
  uint64_t End = llvm::support::endian::read64le(&Bytes[HeaderEndAt]);
  NNC_REQUIRE(HeaderAt < End && End <= Bytes.size(), Damaged);
  ArrayRef<uint8_t> Header = Bytes.slice(HeaderAt, End - HeaderAt);
  flatbuffers::Verifier Verifier = verifierOf(Header);
  NNC_REQUIRE(schema::VerifyHeaderBuffer(Verifier), Damaged);

  const schema::Sections *All = schema::GetHeader(Header.data())->sections();
  size_t Count = All ? sizeOf(All->list()) : 0;
  NNC_REQUIRE(Count <= MaxSections, "has {} sections, and the limit is {}",
              Count, MaxSections);
  Parts Found;
  for (size_t I = 0; I < Count; ++I)
    NNC_TRY(readSection(*All->list()->Get(I), File, Found));
  return assemble(Found);
}

} // namespace nnc::container
