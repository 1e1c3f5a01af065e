//===- CacheKey.cpp - What tells one cached bundle from another -----------===//

#include "BundleCache.h"

#include "compiler/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SHA256.h"

#include <dlfcn.h>
#include <set>
#include <sys/stat.h>

namespace nnc {
namespace {

/// Changes whenever the file does, and costs no reading.
std::string versionOf(const std::string &Path) {
  struct stat Status {};
  if (stat(Path.c_str(), &Status) != 0)
    return "missing";
  return format("{} {} {}.{} {}.{}", Status.st_ino, Status.st_size,
                Status.st_mtim.tv_sec, Status.st_mtim.tv_nsec,
                Status.st_ctim.tv_sec, Status.st_ctim.tv_nsec);
}

/// Leaves out the inode, so that containers of one image share a cache.
std::string describeOwnFile() {
  Dl_info Own{};
  struct stat Status {};
  dladdr(reinterpret_cast<void *>(&describeOwnFile), &Own);
  stat(Own.dli_fname, &Status);
  return format("{} {} {}", nnc_version(), Status.st_size,
                Status.st_mtim.tv_sec);
}

/// Taken at load time: an upgrade may replace the file under this process.
const std::string OwnBuild = describeOwnFile();

std::string describeCxx() {
  StringRef Command = std::getenv("CXX");
  StringRef Name = llvm::getToken(Command).first;
  auto Found = llvm::sys::findProgramByName(Name.empty() ? "c++" : Name);
  return format("{} {}", Command, Found ? *Found : "");
}

/// The files of weights that an ONNX model may name. Searching its bytes for
/// the key "location" is far quicker than parsing it.
std::set<StringRef> externalFilesOf(StringRef Model) {
  constexpr StringRef Marker = "\n\x08location\x12";
  std::set<StringRef> Names;
  while (!(Model = Model.split(Marker).second).empty()) {
    unsigned LengthBytes = 0;
    uint64_t Length = llvm::decodeULEB128(Model.bytes_begin(), &LengthBytes,
                                          Model.bytes_end());
    Names.insert(Model.substr(LengthBytes, Length));
  }
  return Names;
}

class KeyHasher {
public:
  /// The length keeps the parts apart.
  void add(StringRef Part) {
    Hash.update(format("{}:", Part.size()));
    Hash.update(Part);
  }

  void addFile(StringRef Path) {
    if (auto File = llvm::expectedToOptional(mapFile(Path)))
      add((*File)->getBuffer());
  }

  /// If the model cannot be read, the compiler says why.
  void addModelAt(StringRef Path) {
    if (!llvm::sys::fs::is_regular_file(Path))
      return addFolder(Path);
    auto File = llvm::expectedToOptional(mapFile(Path));
    if (!File)
      return;
    add((*File)->getBuffer());
    for (StringRef Name : externalFilesOf((*File)->getBuffer()))
      add(versionOf(joinPath(llvm::sys::path::parent_path(Path), Name)));
  }

  std::string finish() {
    constexpr size_t KeyDigits = 32;
    return llvm::toHex(Hash.final(), /*LowerCase=*/true).substr(0, KeyDigits);
  }

private:
  void addFolder(StringRef Path) {
    add(versionOf(Path.str()));
    if (auto Names = llvm::expectedToOptional(listFolder(Path)))
      for (const std::string &Name : *Names)
        add(versionOf(joinPath(Path, Name)));
  }

  llvm::SHA256 Hash;
};

} // namespace

std::string cacheKeyOf(const CompileRequest &Request,
                       const CompileOptions &Options) {
  KeyHasher Key;
  Key.add(OwnBuild);
  Key.add(describeCxx());
  for (const Target &T : Options.InstructionSets)
    Key.add(T.Name);
  for (const Target &T : Options.Targets)
    Key.add(T.Name);
  for (const FlagUse &Flag : Request.Flags) {
    Key.add(Flag.Name);
    Key.add(Flag.Value);
    if (Flag.Name == "tuning")
      Key.addFile(Flag.Value);
  }
  if (Request.Bytes)
    Key.add(llvm::toStringRef(Request.Bytes.bytes()));
  else
    Key.addModelAt(Request.Path);
  return Key.finish();
}

} // namespace nnc
