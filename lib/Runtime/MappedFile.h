//===- MappedFile.h - A mapping that outlasts a write -----------*- C++ -*-===//

#ifndef NNC_RUNTIME_MAPPEDFILE_H
#define NNC_RUNTIME_MAPPEDFILE_H

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <sys/stat.h>

namespace nnc::rt {

/// A read-only mapping of a whole file. Another program, such as `cp`, can
/// still write to that file: the bytes then change under their reader, and
/// where the file was truncated they become zeros in place of a SIGBUS. So
/// whoever reads them asks isUnchanged() afterwards.
class MappedFile {
public:
  /// Keeps its own descriptor of \p File, whose status is \p Status.
  MappedFile(int File, const struct stat &Status);
  MappedFile(const MappedFile &) = delete;
  ~MappedFile();

  /// Null if the file could not be mapped; errno then says why.
  const uint8_t *data() const { return static_cast<const uint8_t *>(Data); }

  /// Whether nothing has written to the file, whose contents had \p Checksum.
  /// Once false, it stays so. Any thread.
  bool isUnchanged(uint64_t Checksum) const;

  /// What the SIGBUS handler knows of a mapping.
  struct Registration;

private:
  int Descriptor;
  size_t Size;
  void *Data = nullptr;
  Registration *Entry;
  int64_t ModifiedNs;
  mutable std::atomic<int64_t> StatusChangedNs;
  mutable std::atomic<nlink_t> Links;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_MAPPEDFILE_H
