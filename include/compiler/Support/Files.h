//===- Files.h - Whole files and folders ------------------------*- C++ -*-===//
//
// Errors give the cause but do not name the file: the caller does.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_SUPPORT_FILES_H
#define NNC_SUPPORT_FILES_H

#include "compiler/Support/Error.h"

#include "llvm/Support/MemoryBuffer.h"

namespace nnc {

/// Success if \p Code is; by default it is that of errno.
Error systemError(std::error_code Code = {errno, std::generic_category()});

/// Puts `cannot Action "Path": ` before \p Cause, if that is a failure.
Error cannot(StringRef Action, StringRef Path, Error Cause);

Expected<std::unique_ptr<llvm::MemoryBuffer>> mapFile(StringRef Path);

/// Replaces a file in one step, so that a failure or a kill leaves the old one.
/// The new file is never open to more users than the old. A link, a device, a
/// pipe, a mount point or "-" is just written to.
Error writeFile(StringRef Path,
                llvm::function_ref<void(llvm::raw_ostream &)> Write);

/// Fails if writing \p Path would replace a write-protected file, or one whose
/// first bytes \p IsOfKind rejects. \p Kind names the kind: "a trace".
Error checkOverwrite(StringRef Path, StringRef Kind,
                     llvm::function_ref<bool(StringRef Bytes)> IsOfKind);

/// Gives the file or folder \p To the owner, group, mode and ACLs of \p From,
/// as far as this user may. Failing that, it grants less and never more.
void copyAccess(const std::string &From, const std::string &To);

/// Makes a folder and those above it, unless it exists.
Error makeFolder(StringRef Path);
bool isFolder(StringRef Path);
/// The names in a folder, sorted.
Expected<std::vector<std::string>> listFolder(StringRef Path);
std::string joinPath(StringRef Folder, StringRef Name);

/// A new folder, which is removed with all that it holds when this goes away.
/// If the process is killed, the next such folder in the same place removes it.
class ScratchFolder {
public:
  static Expected<std::unique_ptr<ScratchFolder>> create(StringRef Parent,
                                                         unsigned Mode);
  /// One that only the user can read, among the system's temporary files.
  static Expected<std::unique_ptr<ScratchFolder>> createTemporary();
  static bool isScratchName(StringRef Name);
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder();

  const std::string &path() const { return Path; }

private:
  explicit ScratchFolder(std::string Path);

  std::string Path;
  /// Holds a lock on the folder, which tells it from an abandoned one.
  int Lock;
};

} // namespace nnc

#endif // NNC_SUPPORT_FILES_H
