//===- Metadata.cpp - What a TFLite model says about its use --------------===//

#include "../Common.h"
#include "TFLite.h"

#include "metadata_generated.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"

#include <minizip/unzip.h>

namespace nnc::tflite {
namespace {

/// The elements of a vector that may be absent.
template <typename T> auto all(const flatbuffers::Vector<T> *Items) {
  using Iterator = decltype(Items->begin());
  return Items ? llvm::make_range(Items->begin(), Items->end())
               : llvm::make_range(Iterator(), Iterator());
}

template <typename Root>
const Root *verifiedRoot(ArrayRef<uint8_t> Bytes, const char *Identifier) {
  flatbuffers::Verifier Verifier = verifierOf(Bytes);
  return Bytes.size() >= 8 && Verifier.VerifyBuffer<Root>(Identifier)
             ? flatbuffers::GetRoot<Root>(Bytes.data())
             : nullptr;
}

/// A copy, since the blob need not be aligned.
std::vector<uint8_t> metadataOf(ArrayRef<uint8_t> File) {
  const auto *Model = verifiedRoot<metadata::Envelope>(File, nullptr);
  if (!Model || !Model->blobs())
    return {};
  for (const metadata::BlobName *Entry : all(Model->names()))
    if (textOf(Entry->name()) == "TFLITE_METADATA" &&
        Entry->blob() < Model->blobs()->size()) {
      auto Bytes = all(Model->blobs()->Get(Entry->blob())->data());
      return {Bytes.begin(), Bytes.end()};
    }
  return {};
}

/// Empty if the archive or its member is missing, damaged or too large.
std::string readPackedFile(const std::string &Archive, const char *Name) {
  constexpr size_t MaxBytes = 64 << 20;
  // A pipe cannot be opened again.
  if (!llvm::sys::fs::is_regular_file(Archive))
    return {};
  std::unique_ptr<void, int (*)(unzFile)> Zip(unzOpen64(Archive.c_str()),
                                              unzClose);
  unz_file_info64 Member;
  if (!Zip ||
      unzLocateFile(Zip.get(), Name, /*iCaseSensitivity=*/1) != UNZ_OK ||
      unzGetCurrentFileInfo64(Zip.get(), &Member, nullptr, 0, nullptr, 0,
                              nullptr, 0) != UNZ_OK ||
      Member.uncompressed_size > MaxBytes ||
      unzOpenCurrentFile(Zip.get()) != UNZ_OK)
    return {};
  std::string Text(Member.uncompressed_size, '\0');
  int Read = unzReadCurrentFile(Zip.get(), Text.data(), unsigned(Text.size()));
  return Read == int(Text.size()) && unzCloseCurrentFile(Zip.get()) == UNZ_OK
             ? Text
             : "";
}

std::vector<float> firstChannels(const flatbuffers::Vector<float> *Values) {
  // One more than any image has, so that too many stay too many.
  constexpr size_t MaxChannels = 5;
  auto Range = all(Values);
  return {Range.begin(),
          Range.begin() + std::min<size_t>(llvm::size(Range), MaxChannels)};
}

} // namespace

void readMetadata(ArrayRef<uint8_t> File, StringRef Path, Function &Main) {
  std::vector<uint8_t> Blob = metadataOf(File);
  const auto *Model =
      verifiedRoot<metadata::ModelInfo>(Blob, metadata::ModelInfoIdentifier());
  if (!Model || all(Model->subgraphs()).empty())
    return;
  const metadata::SubgraphInfo &First = *Model->subgraphs()->Get(0);

  std::map<ValueId, Usage> Advice;
  for (auto [Id, Input] : llvm::zip(Main.Arguments, all(First.inputs()))) {
    for (const metadata::ProcessUnit *Unit : all(Input->process_units()))
      if (const auto *Scaling = Unit->options_as_Normalization()) {
        Advice[Id].Mean = firstChannels(Scaling->mean());
        Advice[Id].Deviation = firstChannels(Scaling->deviation());
      }
    if (const metadata::Content *Content = Input->content())
      if (const metadata::Audio *Audio = Content->properties_as_Audio()) {
        Advice[Id].SampleRate = Audio->sample_rate();
        Advice[Id].AudioChannels = Audio->channels();
      }
  }

  // Few outputs have labels; the limit bounds the work on a damaged model.
  int FilesLeft = 16;
  for (auto [Id, Output] : llvm::zip(Main.Results, all(First.outputs())))
    for (const metadata::PackedFile *Packed : all(Output->files())) {
      // A classifier labels an axis, and a detector the values of an output.
      bool LabelsValues = Packed->kind() == metadata::FileKind::ValueLabels;
      if (LabelsValues)
        Advice[Id].Role = OutputRole::DetectionClasses;
      // Further files are translations.
      if ((LabelsValues || Packed->kind() == metadata::FileKind::AxisLabels) &&
          Packed->name() && Advice[Id].Labels.empty() && FilesLeft-- > 0)
        Advice[Id].Labels = readPackedFile(Path.str(), Packed->name()->c_str());
    }

  for (auto &[Id, Found] : Advice)
    Main.Values[Id].Advice = std::make_shared<Usage>(std::move(Found));
}

} // namespace nnc::tflite
