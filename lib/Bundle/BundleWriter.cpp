//===- BundleWriter.cpp - Writes a bundle whole or not at all -------------===//

#include "compiler/Bundle/BundleWriter.h"

#include "compiler/Bundle/Format.h"
#include "manifest_generated.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

using namespace nnc;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static Error cannot(StringRef Action, StringRef Path, Error Cause) {
  return withContext(std::move(Cause),
                     format("cannot {} {}", Action, quoteName(Path)));
}

/// Whether a bundle, even a damaged one, can hold a file of this name.
static bool isBundleFileName(StringRef Name) {
  static constexpr StringRef Extensions[] = {".fb",  ".bin", ".cl",
                                             ".cpp", ".h",   ".so"};
  return llvm::is_contained(Extensions, path::extension(Name));
}

/// Succeeds if nothing but a bundle is lost when \p Path is replaced.
static Error checkReplaceable(StringRef Path) {
  if (!fs::exists(Path))
    return Error::success();
  auto Refuse = [&](StringRef Reason) {
    return fail("{} exists and is not a bundle ({}); it was left as it is",
                quoteName(Path), Reason);
  };
  if (!fs::is_directory(Path))
    return Refuse("it is not a folder");
  Expected<std::vector<std::string>> Names = listFolder(Path);
  NNC_TRY(cannot("read", Path, Names.takeError()));
  if (Names->empty())
    return Error::success();
  std::string ManifestPath = joinPath(Path, bundle::ManifestFile);
  if (!fs::is_regular_file(ManifestPath))
    return Refuse("it has no manifest");

  auto File = mapFile(ManifestPath);
  NNC_TRY(cannot("read", ManifestPath, File.takeError()));
  StringRef Bytes = (*File)->getBuffer();
  // A manifest may have been cut off anywhere.
  StringRef Identifier = Bytes.substr(4, 4);
  if (StringRef(manifest::ManifestIdentifier(), Identifier.size()) !=
      Identifier)
    return Refuse("its manifest is not nnc's");

  // A damaged manifest cannot list the files; their kind must then do.
  const manifest::Manifest *Old =
      bundle::parseManifest(Bytes.data(), Bytes.size());
  const auto *Listed = Old ? Old->files() : nullptr;
  auto Belongs = [&](const std::string &Name) {
    if (!Listed)
      return isBundleFileName(Name) &&
             fs::is_regular_file(joinPath(Path, Name));
    return Name == bundle::ManifestFile ||
           llvm::any_of(*Listed, [&](const manifest::File *Entry) {
             return Entry->name()->str() == Name;
           });
  };
  auto Foreign = llvm::find_if_not(*Names, Belongs);
  if (Foreign != Names->end())
    return Refuse(format("it also holds {}", quoteName(*Foreign)));
  return Error::success();
}

/// \p Path made absolute, through links, and without a final `/` or `.`.
static Expected<std::string> resolveDestination(StringRef Path) {
  NNC_REQUIRE(!Path.empty(), "the bundle's path is empty");
  llvm::SmallString<256> Resolved;
  if (fs::real_path(Path, Resolved)) {
    Resolved = Path;
    NNC_TRY(cannot("find", Path, systemError(fs::make_absolute(Resolved))));
    path::remove_dots(Resolved);
  }
  return Resolved.str().str();
}

Expected<std::unique_ptr<BundleWriter>> BundleWriter::create(StringRef Path) {
  NNC_LET(Destination, resolveDestination(Path));
  NNC_TRY(checkReplaceable(Destination));
  StringRef Parent = path::parent_path(Destination);
  NNC_TRY(cannot("create", Path, makeFolder(Parent)));
  auto Staging = ScratchFolder::create(Parent, fs::all_all);
  NNC_TRY(cannot("create", Path, Staging.takeError()));

  std::unique_ptr<BundleWriter> Writer(new BundleWriter);
  Writer->Destination = Destination;
  Writer->Staging = std::move(*Staging);
  NNC_TRY(cannot("create", Path,
                 systemError(fs::openFileForWrite(
                     Writer->pathOf(bundle::WeightsFile), Writer->Weights))));
  return Writer;
}

BundleWriter::~BundleWriter() { close(Weights); }

Error BundleWriter::failed(StringRef Action, StringRef Name,
                           Error Cause) const {
  return Cause ? cannot(Action, joinPath(Destination, Name), std::move(Cause))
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
  assert(isBundleFileName(Name) && Name == path::filename(Name));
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
  NNC_TRY(cannot("create", Destination, Names.takeError()));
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

/// Puts \p Staging at \p Destination, and what was there at \p Staging.
static bool swapFolders(const std::string &Staging,
                        const std::string &Destination) {
  const char *New = Staging.c_str(), *Old = Destination.c_str();
  if (std::rename(New, Old) == 0 ||
      renameat2(AT_FDCWD, New, AT_FDCWD, Old, RENAME_EXCHANGE) == 0)
    return true;
  // Network and some container file systems cannot exchange. On them there is
  // a moment with no bundle, but none with a part of one.
  std::string Aside = Staging + "-old";
  if (std::rename(Old, Aside.c_str()) != 0)
    return false;
  bool Moved = std::rename(New, Old) == 0;
  return std::rename(Aside.c_str(), Moved ? New : Old) == 0 && Moved;
}

Error BundleWriter::commit(manifest::ManifestT &Manifest) {
  NNC_TRY(seal(Manifest));
  // Compiling takes a while, in which the destination may have changed.
  NNC_TRY(checkReplaceable(Destination));
  if (!swapFolders(folder(), Destination))
    return cannot("replace", Destination, systemError());
  return Error::success();
}
