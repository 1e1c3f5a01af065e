//===- Cache.h - Driver binaries and verdicts on disk -----------*- C++ -*-===//

#ifndef NNC_RUNTIME_CACHE_H
#define NNC_RUNTIME_CACHE_H

#include "Runtime/Failure.h"
#include "Runtime/Memory.h"

namespace nnc::rt {

/// A folder that processes share. It only saves time, so nothing here fails:
/// what is damaged is missing, and what cannot be stored is dropped.
class Cache {
public:
  /// Other files in the folder are the application's, and are left alone.
  static constexpr const char *BinaryPrefix = "kernels-";
  static constexpr const char *VerdictPrefix = "verdict-";
  static constexpr const char *MarkerPrefix = "building-";
  static constexpr uint64_t MaxBytes = uint64_t{512} << 20;

  Cache(const nnc_model_options &Options, Logger Log);

  bool isEnabled() const { return !Folder.empty(); }
  /// False unless the entry is there and intact.
  Blob find(const std::string &Name) const;
  /// Readers see the whole entry or none of it. The entries that were not used
  /// for longest make room. \p Name starts with one of the prefixes.
  void store(const std::string &Name, std::string Contents) const;
  /// Makes the folder, and returns the path of a file that the caller writes.
  std::string prepare(const std::string &Name) const;

private:
  void evict() const;

  std::string Folder;
  Logger Log;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_CACHE_H
