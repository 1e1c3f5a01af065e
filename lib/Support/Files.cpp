//===- Files.cpp - Whole files and folders --------------------------------===//

#include "compiler/Support/Files.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Support/xxhash.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace nnc {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

constexpr llvm::StringLiteral ScratchPrefix = ".nnc-scratch-";

/// The mode of a new file, before the umask.
constexpr unsigned AnyoneMayWrite = 0666;

Error writeInPlace(StringRef Path, fs::CreationDisposition How,
                   llvm::function_ref<void(llvm::raw_ostream &)> Write,
                   unsigned Mode = AnyoneMayWrite) {
  int File = STDOUT_FILENO;
  if (Path != "-")
    NNC_TRY(
        systemError(fs::openFileForWrite(Path, File, How, fs::OF_None, Mode)));
  llvm::raw_fd_ostream OS(File, /*shouldClose=*/true);
  Write(OS);
  // Some file systems say only on closing that they are full.
  File <= STDERR_FILENO ? OS.flush() : OS.close();
  std::error_code Code = OS.error();
  OS.clear_error();
  return systemError(Code);
}

int openFolder(const std::string &Path) {
  return open(Path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/// Removes this user's scratch folders that no process has locked.
void removeAbandoned(StringRef Parent) {
  Expected<std::vector<std::string>> Names = listFolder(Parent);
  if (!Names)
    return llvm::consumeError(Names.takeError());
  for (StringRef Name : *Names) {
    std::string Path = joinPath(Parent, Name);
    int Folder = ScratchFolder::isScratchName(Name) ? openFolder(Path) : -1;
    if (Folder < 0)
      continue;
    struct stat Status {};
    if (fstat(Folder, &Status) == 0 && Status.st_uid == geteuid() &&
        flock(Folder, LOCK_EX | LOCK_NB) == 0)
      std::ignore = fs::remove_directories(Path);
    close(Folder);
  }
}

} // namespace

Error systemError(std::error_code Code) {
  return Code ? makeError(Code.message()) : Error::success();
}

Error cannot(StringRef Action, StringRef Path, Error Cause) {
  return withContext(std::move(Cause),
                     format("cannot {} {}", Action, quoteName(Path)));
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> mapFile(StringRef Path) {
  // A device could be read for ever.
  fs::file_type Kind = fs::get_file_type(Path);
  NNC_REQUIRE(Kind != fs::file_type::character_file &&
                  Kind != fs::file_type::block_file,
              "is a device, not a file");
  auto File = llvm::MemoryBuffer::getFile(Path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  NNC_TRY(systemError(File.getError()));
  return std::move(*File);
}

Error writeFile(StringRef Path,
                llvm::function_ref<void(llvm::raw_ostream &)> Write) {
  // A link is written through: it may be /dev/stdout, or lead to no file yet.
  fs::file_status Old;
  bool Exists = !fs::status(Path, Old, /*follow=*/false);
  if (Path == "-" || (Exists && !fs::is_regular_file(Old)))
    return writeInPlace(Path, fs::CD_CreateAlways, Write);

  // The name is always the same, so that this takes away what a kill left.
  std::string Draft = joinPath(
      path::parent_path(Path),
      format(".nnc-draft-{:016x}", llvm::xxHash64(path::filename(Path))));
  std::ignore = fs::remove(Draft);
  auto Replace = [&]() -> Error {
    // The draft of an existing file is private until it has that file's access.
    NNC_TRY(writeInPlace(Draft, fs::CD_CreateNew, Write,
                         Exists ? S_IRUSR | S_IWUSR : AnyoneMayWrite));
    if (Exists)
      copyAccess(Path.str(), Draft);
    std::error_code Code = fs::rename(Draft, Path);
    // A file that is mounted into a container cannot be replaced.
    if (Code == std::errc::device_or_resource_busy)
      Code = fs::copy_file(Draft, Path);
    return systemError(Code);
  };
  Error Failure = Replace();
  std::ignore = unlink(Draft.c_str());
  return Failure;
}

Error checkOverwrite(StringRef Path, StringRef Kind,
                     llvm::function_ref<bool(StringRef Bytes)> IsOfKind) {
  NNC_REQUIRE(!isFolder(Path), "is a folder, not {}", Kind);
  if (Path == "-" || !fs::is_regular_file(Path))
    return Error::success();
  NNC_REQUIRE(fs::can_write(Path), "is write-protected");
  NNC_LET(File, mapFile(Path));
  NNC_REQUIRE(File->getBufferSize() == 0 || IsOfKind(File->getBuffer()),
              "exists and is not {}; it was left as it is", Kind);
  return Error::success();
}

void copyAccess(const std::string &From, const std::string &To) {
  struct stat Old {};
  if (stat(From.c_str(), &Old) != 0)
    return;
  // Only root can give a file away, and only a member can give it to a group.
  bool Matches = chown(To.c_str(), Old.st_uid, Old.st_gid) == 0 ||
                 chown(To.c_str(), uid_t(-1), Old.st_gid) == 0;
  std::vector<char> Acl(XATTR_SIZE_MAX);
  for (const char *Name :
       {"system.posix_acl_access", "system.posix_acl_default"}) {
    ssize_t Bytes = getxattr(From.c_str(), Name, Acl.data(), Acl.size());
    if (Bytes < 0)
      removexattr(To.c_str(), Name);
    else
      Matches &= setxattr(To.c_str(), Name, Acl.data(), Bytes, 0) == 0;
  }
  chmod(To.c_str(), Old.st_mode & ALLPERMS & ~(Matches ? 0 : S_IRWXG));
}

Error makeFolder(StringRef Path) {
  NNC_TRY(systemError(
      fs::create_directories(Path, /*IgnoreExisting=*/true, fs::all_all)));
  NNC_REQUIRE(isFolder(Path), "exists, and is not a folder");
  return Error::success();
}

bool isFolder(StringRef Path) { return fs::is_directory(Path); }

Expected<std::vector<std::string>> listFolder(StringRef Path) {
  std::vector<std::string> Names;
  std::error_code Code;
  for (fs::directory_iterator It(Path, Code), End; !Code && It != End;
       It.increment(Code))
    Names.push_back(path::filename(It->path()).str());
  NNC_TRY(systemError(Code));
  llvm::sort(Names);
  return Names;
}

std::string joinPath(StringRef Folder, StringRef Name) {
  llvm::SmallString<128> Path(Folder);
  path::append(Path, Name);
  return std::string(Path);
}

ScratchFolder::ScratchFolder(std::string Made)
    : Path(std::move(Made)), Lock(openFolder(Path)) {
  // Where there are no locks, nothing counts as abandoned either.
  flock(Lock, LOCK_EX);
}

ScratchFolder::~ScratchFolder() {
  std::ignore = fs::remove_directories(Path);
  close(Lock);
}

Expected<std::unique_ptr<ScratchFolder>> ScratchFolder::create(StringRef Parent,
                                                               unsigned Mode) {
  removeAbandoned(Parent);
  while (true) {
    llvm::SmallString<32> Name;
    fs::createUniquePath(ScratchPrefix + "%%%%%%%%%%%%%%%%", Name,
                         /*MakeAbsolute=*/false);
    std::string Path = joinPath(Parent, Name);
    if (mkdir(Path.c_str(), Mode) != 0)
      return systemError();
    std::unique_ptr<ScratchFolder> Folder(new ScratchFolder(Path));
    // Until it was locked, another process could take it for abandoned.
    if (isFolder(Path))
      return Folder;
  }
}

bool ScratchFolder::isScratchName(StringRef Name) {
  return Name.consume_front(ScratchPrefix);
}

Expected<std::unique_ptr<ScratchFolder>> ScratchFolder::createTemporary() {
  llvm::SmallString<128> Parent;
  path::system_temp_directory(/*erasedOnReboot=*/true, Parent);
  auto Folder = create(Parent, S_IRWXU);
  if (!Folder)
    return withContext(Folder.takeError(),
                       "cannot make a temporary folder (see TMPDIR)");
  return Folder;
}

} // namespace nnc
