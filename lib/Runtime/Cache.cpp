//===- Cache.cpp - Driver binaries and verdicts on disk -------------------===//

#include "Runtime/Cache.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <filesystem>
#include <map>
#include <sys/stat.h>
#include <unistd.h>

namespace nnc::rt {

static std::string defaultFolder() {
  for (auto [Variable, Suffix] : {std::pair{"NNC_CACHE_DIR", ""},
                                  {"XDG_CACHE_HOME", "/nnc"},
                                  {"HOME", "/.cache/nnc"}})
    if (const char *Value = std::getenv(Variable); Value && *Value)
      return std::string(Value) + Suffix;
  return "";
}

Cache::Cache(const nnc_model_options &Options, Logger Log) : Log(Log) {
  if (!(Options.flags & NNC_MODEL_NO_CACHE))
    Folder =
        Options.cache_directory ? Options.cache_directory : defaultFolder();
}

Blob Cache::find(const std::string &Name) const {
  std::string Path = Folder + "/" + Name;
  Blob Entry = isEnabled() ? Blob::load(Path) : Blob();
  // The time of an entry is that of its last use.
  if (Entry)
    utimensat(AT_FDCWD, Path.c_str(), nullptr, 0);
  if (!Entry || Entry.unseal())
    return Entry;
  Log(NNC_LOG_WARNING, "ignoring the damaged cache entry %s", Path.c_str());
  return {};
}

std::string Cache::prepare(const std::string &Name) const {
  std::error_code Ignored;
  std::filesystem::create_directories(Folder, Ignored);
  return Folder + "/" + Name;
}

void Cache::store(const std::string &Name, std::string Contents) const {
  if (!isEnabled())
    return;
  Contents = bundle::seal(std::move(Contents));
  std::string Path = prepare(Name), Temporary = Path + ".XXXXXX";
  int File = mkostemp(Temporary.data(), O_CLOEXEC);
  bool Stored = File >= 0 &&
                write(File, Contents.data(), Contents.size()) ==
                    static_cast<ssize_t>(Contents.size()) &&
                std::rename(Temporary.c_str(), Path.c_str()) == 0;
  if (!Stored)
    Log(NNC_LOG_INFO, "cannot store %s: %s", Path.c_str(),
        std::strerror(errno));
  if (File < 0)
    return;
  close(File);
  if (!Stored)
    unlink(Temporary.c_str());
  evict();
}

/// Also true of the draft of an entry, which a killed process may have left.
static bool isEntry(const char *Name) {
  constexpr size_t KeyDigits = 16;
  for (std::string_view Prefix :
       {Cache::BinaryPrefix, Cache::VerdictPrefix, Cache::MarkerPrefix})
    if (std::strncmp(Name, Prefix.data(), Prefix.size()) == 0)
      return std::strspn(Name + Prefix.size(), "0123456789abcdef") == KeyDigits;
  return false;
}

void Cache::evict() const {
  // Each file counts as at least this, which bounds their number too.
  constexpr uint64_t MinFileBytes = 64 << 10;
  std::unique_ptr<DIR, int (*)(DIR *)> Listing(opendir(Folder.c_str()),
                                               closedir);
  if (!Listing)
    return;
  std::multimap<time_t, std::pair<std::string, uint64_t>> ByLastUse;
  uint64_t Total = 0;
  while (const dirent *File = readdir(Listing.get())) {
    struct stat Status {};
    if (!isEntry(File->d_name) ||
        fstatat(dirfd(Listing.get()), File->d_name, &Status, 0) != 0)
      continue;
    uint64_t Bytes = std::max<uint64_t>(Status.st_size, MinFileBytes);
    ByLastUse.insert({Status.st_mtime, {File->d_name, Bytes}});
    Total += Bytes;
  }
  for (auto It = ByLastUse.begin(); Total > MaxBytes; ++It) {
    unlinkat(dirfd(Listing.get()), It->second.first.c_str(), 0);
    Total -= It->second.second;
  }
}

} // namespace nnc::rt
