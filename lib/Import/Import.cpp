//===- Import.cpp - Tells a model's format and reads it -------------------===//

#include "compiler/Import/Import.h"

#include "ArmNN/ArmNN.h"
#include "Container/Container.h"
#include "ONNX/ONNX.h"
#include "OtherFormats.h"
#include "TFLite/TFLite.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace nnc {
namespace {

Expected<Graph> readAnyFormat(const Data &File, StringRef Path,
                              const ImportOptions &Options) {
  StringRef Text = llvm::toStringRef(File.bytes());
  NNC_REQUIRE(!Text.empty(), "is empty");
  if (!tflite::isModel(File.bytes()) && onnx::isModel(Text))
    return onnx::readModel(File.bytes(), Path, Options);
  NNC_REQUIRE(Options.Dimensions.empty(),
              "has no named dimensions, which only ONNX models have; use "
              "--input-shape");
  NNC_REQUIRE(!Options.CacheLength, "has its cache's length, if any, from its "
                                    "export; --cache-length is for ONNX");
  if (tflite::isModel(File.bytes()))
    return tflite::readModel(File);
  if (container::isLiteRTLM(Text))
    return container::readLiteRTLM(File);
  if (container::isTask(Text))
    return container::readTask(File);
  if (isGraphText(Text))
    return parseGraph(Text);
  if (armnn::isModel(File.bytes()))
    return armnn::readModel(File);
  return refuseOtherFormat(Text);
}

Expected<Graph> readVerified(const Data &File, StringRef Path,
                             const ImportOptions &Options) {
  NNC_LET(G, readAnyFormat(File, Path, Options));
  NNC_TRY(verify(G));
  return std::move(G);
}

} // namespace

Expected<Graph> importModel(const Data &File, const ImportOptions &Options) {
  return readVerified(File, /*Path=*/"", Options);
}

Expected<Graph> importModel(StringRef Path, const ImportOptions &Options) {
  llvm::sys::fs::file_type Kind = llvm::sys::fs::get_file_type(Path);
  if (Kind == llvm::sys::fs::file_type::directory_file)
    return refuseFolder(Path);
  // A device could be read for ever.
  NNC_REQUIRE(Kind != llvm::sys::fs::file_type::character_file &&
                  Kind != llvm::sys::fs::file_type::block_file,
              "is a device, not a model");
  auto Mapped = llvm::MemoryBuffer::getFile(Path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  NNC_REQUIRE(Mapped, "cannot be read: {}", Mapped.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> File = std::move(*Mapped);
  ArrayRef<uint8_t> Bytes = llvm::arrayRefFromStringRef(File->getBuffer());
  NNC_LET(G, readVerified(Data(File, Bytes), Path, Options));
  if (tflite::isModel(Bytes))
    tflite::readMetadata(Bytes, Path, G.Functions.front());
  return std::move(G);
}

std::vector<FormatSupport> supportedFormats() {
  return {{"TFLite", tflite::listOperators()},
          {"Arm NN", armnn::listOperators()},
          {"ONNX", onnx::listOperators()}};
}

} // namespace nnc
