//===- BundleFolder.cpp - Puts a bundle's files in their folder -----------===//

#include "compiler/Bundle/BundleFolder.h"

#include "compiler/Bundle/Format.h"
#include "manifest_generated.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace nnc {
namespace {

using FileNames = std::vector<std::string>;

/// \p Path made absolute, through links, and without a final `/` or `.`.
Expected<std::string> resolveDestination(StringRef Path) {
  NNC_REQUIRE(!Path.empty(), "the bundle's path is empty");
  llvm::SmallString<256> Resolved;
  if (llvm::sys::fs::real_path(Path, Resolved)) {
    Resolved = Path;
    NNC_TRY(cannot("find", Path,
                   systemError(llvm::sys::fs::make_absolute(Resolved))));
    llvm::sys::path::remove_dots(Resolved);
  }
  return Resolved.str().str();
}

/// Whether files cannot be renamed from \p Folder to \p Other. Device numbers
/// do not tell for a bind mount, but rename() compares mounts before it looks
/// for the file.
bool isOnAnotherMount(StringRef Folder, StringRef Other) {
  constexpr const char *Absent = ".nnc-no-such-file";
  return llvm::sys::fs::rename(joinPath(Folder, Absent),
                               joinPath(Other, Absent)) ==
         std::errc::cross_device_link;
}

/// Whether a user might edit the bundle's file \p Name.
bool isSourceFile(StringRef Name) {
  static constexpr StringRef Extensions[] = {".cl", ".cpp", ".h"};
  return llvm::is_contained(Extensions, llvm::sys::path::extension(Name));
}

bool isBinaryOfBundle(StringRef Name) {
  return Name == bundle::WeightsFile ||
         llvm::Regex("^(weights|kernels|reference)-[0-9a-f]{16}\\.(bin|so)$")
             .match(Name);
}

/// Whether the file is empty, or has the checksum \p Wanted.
bool isEmptyOrMatches(StringRef Path, std::optional<uint64_t> Wanted) {
  auto File = llvm::expectedToOptional(mapFile(Path));
  StringRef Bytes = File ? (*File)->getBuffer() : StringRef();
  return File && (Bytes.empty() ||
                  bundle::checksum(Bytes.data(), Bytes.size()) == Wanted);
}

std::optional<uint64_t> checksumAt(StringRef Path) {
  auto File = llvm::expectedToOptional(mapFile(Path));
  if (!File)
    return std::nullopt;
  return bundle::checksum((*File)->getBufferStart(), (*File)->getBufferSize());
}

Error notABundle(StringRef Path, StringRef Reason) {
  return fail("{} exists and is not a bundle ({}); it was left as it is",
              quoteName(Path), Reason);
}

/// Fails unless the manifest's list \p Listed has each of \p Names, and the
/// sources among them are as nnc wrote them.
Error checkListed(
    StringRef Folder, const FileNames &Names,
    const flatbuffers::Vector<flatbuffers::Offset<manifest::File>> &Listed) {
  for (const std::string &Name : Names) {
    auto Entry = llvm::find_if(Listed, [&](const manifest::File *File) {
      return File->name()->str() == Name;
    });
    std::string Path = joinPath(Folder, Name);
    if (Entry == Listed.end() || isFolder(Path))
      return notABundle(Folder, format("it also holds {}", quoteName(Name)));
    NNC_REQUIRE(!isSourceFile(Name) ||
                    isEmptyOrMatches(Path, Entry->checksum()),
                "{} was edited after it was compiled, so the bundle was left "
                "as it is; move that file away, or delete it",
                quoteName(Path));
  }
  return Error::success();
}

/// Without a manifest, a binary is nnc's by its name, and a source only if
/// \p Staged has the same one. If that is empty, sources are not yet compared.
Error checkUnlisted(StringRef Folder, const FileNames &Names,
                    StringRef Staged) {
  for (const std::string &Name : Names) {
    std::string Path = joinPath(Folder, Name);
    bool IsOurs =
        isSourceFile(Name)
            ? Staged.empty() ||
                  isEmptyOrMatches(Path, checksumAt(joinPath(Staged, Name)))
            : isBinaryOfBundle(Name);
    NNC_REQUIRE(IsOurs && !isFolder(Path),
                "the manifest in {} is damaged, and {} may be a file of yours, "
                "so the folder was left as it is; move your files away and "
                "delete the rest",
                quoteName(Folder), quoteName(Name));
  }
  return Error::success();
}

/// Keeps the new files from the group, and from other users, if any old file
/// was kept from them.
void keepPrivate(StringRef OldFolder, const FileNames &Old, StringRef NewFolder,
                 const FileNames &New) {
  mode_t Denied = 0;
  struct stat Status {};
  for (const std::string &Name : Old)
    if (stat(joinPath(OldFolder, Name).c_str(), &Status) == 0)
      Denied |= (Status.st_mode & S_IRGRP ? 0 : S_IRWXG) |
                (Status.st_mode & S_IROTH ? 0 : S_IRWXO);
  for (const std::string &Name : New)
    if (std::string Path = joinPath(NewFolder, Name);
        Denied && stat(Path.c_str(), &Status) == 0)
      chmod(Path.c_str(), Status.st_mode & ALLPERMS & ~Denied);
}

std::error_code exchangeFolders(const std::string &A, const std::string &B) {
  if (renameat2(AT_FDCWD, A.c_str(), AT_FDCWD, B.c_str(), RENAME_EXCHANGE) == 0)
    return {};
  return {errno, std::generic_category()};
}

/// Makes the folder \p To, with a hard link to each of \p Names in \p From.
std::error_code linkFiles(StringRef From, const FileNames &Names,
                          StringRef To) {
  std::error_code Code = llvm::sys::fs::create_directory(To);
  for (const std::string &Name : Names)
    if (!Code)
      Code = llvm::sys::fs::create_hard_link(joinPath(From, Name),
                                             joinPath(To, Name));
  return Code;
}

/// Removes the files \p Old from the folder \p To, and moves in the files
/// \p New of \p From. At every step, \p To has only files that its manifest
/// lists, so the next compilation accepts it.
Error refill(StringRef To, const FileNames &Old, StringRef From,
             FileNames New) {
  for (const std::string &Name : Old)
    NNC_TRY(systemError(llvm::sys::fs::remove(joinPath(To, Name))));
  std::iter_swap(New.begin(), llvm::find(New, bundle::ManifestFile));
  for (const std::string &Name : New)
    NNC_TRY(systemError(
        llvm::sys::fs::rename(joinPath(From, Name), joinPath(To, Name))));
  return Error::success();
}

} // namespace

Expected<FileNames> BundleFolder::oldFiles(bool IsStaged) const {
  if (!llvm::sys::fs::exists(Destination) &&
      !llvm::sys::fs::is_symlink_file(Destination))
    return FileNames();
  if (!isFolder(Destination))
    return notABundle(Destination, "it is not a folder");
  Expected<FileNames> Names = listFolder(Destination);
  NNC_TRY(cannot("read", Destination, Names.takeError()));
  // The root of a new ext4 volume is not empty.
  llvm::erase_if(*Names, [&](StringRef Name) {
    return Name == bundle::ManifestFile || ScratchFolder::isScratchName(Name) ||
           (StagesInside && Name == "lost+found");
  });

  std::string ManifestPath = joinPath(Destination, bundle::ManifestFile);
  if (!llvm::sys::fs::exists(ManifestPath))
    return Names->empty() ? std::move(Names)
                          : notABundle(Destination, "it has no manifest");
  auto File = mapFile(ManifestPath);
  NNC_TRY(cannot("read", ManifestPath, File.takeError()));
  StringRef Bytes = (*File)->getBuffer();
  // A manifest may have been cut off anywhere.
  StringRef Identifier = Bytes.substr(4, 4);
  if (StringRef(manifest::ManifestIdentifier(), Identifier.size()) !=
      Identifier)
    return notABundle(Destination, "its manifest is not nnc's");

  const manifest::Manifest *Old =
      bundle::parseManifest(Bytes.data(), Bytes.size());
  NNC_TRY(Old && Old->files()
              ? checkListed(Destination, *Names, *Old->files())
              : checkUnlisted(Destination, *Names, IsStaged ? Staging : ""));
  return Names;
}

Expected<BundleFolder> BundleFolder::prepare(StringRef Path) {
  BundleFolder Folder;
  NNC_LET(Destination, resolveDestination(Path));
  Folder.Destination = Destination;
  StringRef Parent = llvm::sys::path::parent_path(Destination);
  bool Exists = isFolder(Destination);
  Folder.StagesInside =
      Exists && (Parent.empty() || !llvm::sys::fs::can_write(Parent) ||
                 isOnAnotherMount(Destination, Parent));
  NNC_TRY(Folder.oldFiles(/*IsStaged=*/false).takeError());
  NNC_TRY(cannot("write", Path,
                 Exists ? systemError(llvm::sys::fs::access(
                              Destination, llvm::sys::fs::AccessMode::Write))
                        : makeFolder(Parent)));

  auto Scratch = ScratchFolder::create(
      Folder.StagesInside ? StringRef(Destination) : Parent, S_IRWXU);
  NNC_TRY(cannot("create", Path, Scratch.takeError()));
  Folder.Scratch = std::move(*Scratch);
  Folder.Staging = joinPath(Folder.Scratch->path(), "bundle");
  NNC_TRY(cannot("create", Path, makeFolder(Folder.Staging)));
  // New files then inherit the destination's group and default ACL.
  if (Exists && !Folder.StagesInside)
    copyAccess(Destination, Folder.Staging);
  return Folder;
}

Error BundleFolder::publish() {
  if (!llvm::sys::fs::exists(Destination)) {
    std::error_code Code = llvm::sys::fs::rename(Staging, Destination);
    // Another compilation may have come first.
    if (Code != std::errc::directory_not_empty)
      return cannot("create", Destination, systemError(Code));
  }

  // Two compilations must not refill the folder at once.
  int Lock = open(Destination.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  auto Unlock = llvm::make_scope_exit([&] { close(Lock); });
  flock(Lock, LOCK_EX);
  // Compiling takes a while, in which the destination may have changed.
  NNC_LET(Old, oldFiles(/*IsStaged=*/true));
  // The manifest goes last.
  Old.emplace_back(bundle::ManifestFile);
  Expected<FileNames> New = listFolder(Staging);
  NNC_TRY(cannot("read", Staging, New.takeError()));
  keepPrivate(Destination, Old, Staging, *New);

  auto RefillInPlace = [&] {
    return cannot("replace", Destination,
                  refill(Destination, Old, Staging, *New));
  };
  if (StagesInside)
    return RefillInPlace();
  std::string Links = joinPath(Scratch->path(), "links");
  std::error_code Code = linkFiles(Staging, *New, Links);
  if (!Code)
    Code = exchangeFolders(Staging, Destination);
  if (Code.value() == ENOSPC || Code.value() == EDQUOT)
    return cannot("replace", Destination, systemError(Code));
  // Network and some container file systems cannot link or exchange.
  if (Code)
    return RefillInPlace();

  // The new bundle is in place, whole. Its folder only stands in, while the
  // user's own is refilled out of sight; if that fails, the stand-in stays.
  if (!llvm::errorToBool(refill(Staging, Old, Links, *New)))
    std::ignore = exchangeFolders(Staging, Destination);
  return Error::success();
}

} // namespace nnc
