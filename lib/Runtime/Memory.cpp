//===- Memory.cpp - Host memory and mapped files --------------------------===//

#include "Runtime/Memory.h"

#include "Runtime/Failure.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace nnc::rt {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "bundles are little-endian, and are used in place");

void copyBytes(void *To, const void *From, size_t Bytes) {
  if (Bytes && To != From)
    std::memcpy(To, From, Bytes);
}

void HostMemoryDeleter::operator()(uint8_t *Data) const {
  if (Free)
    Free(User, Data);
  else
    std::free(Data);
}

HostMemory allocateHost(size_t Bytes, const nnc_allocator &Allocator) {
  Bytes = regionBytes(Bytes);
  void *Data = Allocator.allocate
                   ? Allocator.allocate(Allocator.user, Bytes, NNC_ALIGNMENT)
                   : aligned_alloc(NNC_ALIGNMENT, Bytes);
  if (!Data)
    fail(NNC_OUT_OF_MEMORY, "cannot allocate %zu bytes on the host", Bytes);
  HostMemory Memory(static_cast<uint8_t *>(Data),
                    {Allocator.free, Allocator.user});
  if (!isAligned(Data))
    fail(NNC_INVALID_ARGUMENT, "the allocator returned misaligned memory");
  std::memset(Data, 0, Bytes);
  return Memory;
}

Blob Blob::borrow(const void *Data, size_t Size) {
  if (Size && isAligned(Data))
    return {static_cast<const uint8_t *>(Data), Size, nullptr};
  std::shared_ptr<uint8_t> Copy = allocateHost(Size);
  copyBytes(Copy.get(), Data, Size);
  return {Copy.get(), Size, Copy};
}

static Blob mapDescriptor(int File) {
  struct stat Status {};
  if (fstat(File, &Status) != 0)
    return {};
  if (!S_ISREG(Status.st_mode)) {
    errno = S_ISDIR(Status.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  size_t Size = Status.st_size;
  if (Size == 0)
    return Blob::borrow(nullptr, 0);
  // The checksum is about to read every page.
  int Populate = Size <= bundle::MaxResidentBytes ? MAP_POPULATE : 0;
  void *Data = mmap(nullptr, Size, PROT_READ, MAP_PRIVATE | Populate, File, 0);
  if (Data == MAP_FAILED)
    return {};
  return {static_cast<const uint8_t *>(Data), Size,
          std::shared_ptr<void>(Data, [Size](void *At) { munmap(At, Size); }),
          /*IsMapped=*/true};
}

Blob Blob::map(const std::string &Path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  int File = open(Path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (File < 0)
    return {};
  Blob Mapped = mapDescriptor(File);
  close(File);
  return Mapped;
}

bool Blob::unseal() {
  uint64_t Stored = 0;
  if (Size < sizeof(Stored))
    return false;
  Size -= sizeof(Stored);
  std::memcpy(&Stored, Data + Size, sizeof(Stored));
  return Stored == checksum();
}

} // namespace nnc::rt
