//===- BundleWriter.cpp - Writes a bundle whole or not at all -------------===//

#include "compiler/Bundle/BundleWriter.h"

#include "compiler/Bundle/Format.h"
#include "manifest_generated.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

using namespace nnc;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

Expected<std::unique_ptr<BundleWriter>> BundleWriter::create(StringRef Path) {
  NNC_LET(Folder, BundleFolder::prepare(Path));
  std::unique_ptr<BundleWriter> Writer(new BundleWriter(std::move(Folder)));
  NNC_TRY(cannot("create", Path,
                 systemError(fs::openFileForWrite(
                     Writer->pathOf(bundle::WeightsFile), Writer->Weights))));
  return Writer;
}

BundleWriter::~BundleWriter() { close(Weights); }

Error BundleWriter::failed(StringRef Action, StringRef Name,
                           Error Cause) const {
  return Cause ? cannot(Action, joinPath(Folder.destination(), Name),
                        std::move(Cause))
               : Error::success();
}

Error BundleWriter::addToBlob(ArrayRef<uint8_t> Piece) {
  for (uint64_t *Sum : {&Last.Sums.first, &Last.Sums.second})
    *Sum = bundle::checksum(Piece.data(), Piece.size(), *Sum);
  while (!Piece.empty()) {
    ssize_t Written = pwrite(Weights, Piece.data(), Piece.size(),
                             off_t(WeightsBytes + Last.Bytes));
    if (Written < 0)
      return failed("write", bundle::WeightsFile, systemError());
    Piece = Piece.drop_front(Written);
    Last.Bytes += Written;
  }
  return Error::success();
}

Expected<uint64_t> BundleWriter::finishBlob() {
  auto [Known, IsNew] = BlobOffsets.try_emplace(Last.Sums, WeightsBytes);
  if (IsNew)
    WeightsBytes += bundle::padded(Last.Bytes);
  Last = {};
  // This pads a new blob with zeros, and takes a known one away again.
  if (ftruncate(Weights, off_t(WeightsBytes)) != 0)
    return failed("write", bundle::WeightsFile, systemError());
  return Known->second;
}

Error BundleWriter::addFile(StringRef Name, StringRef Text) {
  assert(Name == path::filename(Name));
  return failed(
      "write", Name,
      writeFile(pathOf(Name), [&](llvm::raw_ostream &OS) { OS << Text; }));
}

Expected<std::unique_ptr<llvm::MemoryBuffer>>
BundleWriter::readFile(StringRef Name) const {
  auto File = mapFile(pathOf(Name));
  NNC_TRY(failed("read", Name, File.takeError()));
  return File;
}

Error BundleWriter::removeFile(StringRef Name) {
  return failed("remove", Name, systemError(fs::remove(pathOf(Name))));
}

Error BundleWriter::seal(manifest::ManifestT &Manifest) {
  Manifest.format_version = bundle::FormatVersion;
  Manifest.files.clear();
  // Some file systems say only on closing that they are full.
  if (close(dup(Weights)) != 0)
    return failed("write", bundle::WeightsFile, systemError());
  Expected<std::vector<std::string>> Names = listFolder(folder());
  NNC_TRY(cannot("create", Folder.destination(), Names.takeError()));
  for (const std::string &Name : *Names) {
    if (Name == bundle::ManifestFile)
      continue;
    NNC_LET(Contents, readFile(Name));
    auto File = std::make_unique<manifest::FileT>();
    File->name = Name;
    File->size = Contents->getBufferSize();
    File->checksum = bundle::checksumOfFile(
        Contents->getBufferStart(), File->size,
        Contents->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap);
    Manifest.files.push_back(std::move(File));
  }

  flatbuffers::FlatBufferBuilder Builder;
  manifest::FinishManifestBuffer(Builder,
                                 manifest::Manifest::Pack(Builder, &Manifest));
  return addFile(
      bundle::ManifestFile,
      bundle::seal({reinterpret_cast<char *>(Builder.GetBufferPointer()),
                    Builder.GetSize()}));
}

Error BundleWriter::commit(manifest::ManifestT &Manifest) {
  NNC_TRY(seal(Manifest));
  return Folder.publish();
}
