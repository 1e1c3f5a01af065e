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
  else if (MappedBytes)
    munmap(Data, MappedBytes);
  else
    std::free(Data);
}

/// New pages, which hold zeros and cost nothing until they are touched.
static void *mapZeros(size_t Bytes) {
  void *Pages = mmap(nullptr, Bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // Huge pages take fewer faults at the start, and fewer misses of the TLB. But
  // of a larger region, most runs with open extents touch little.
  constexpr size_t MaxDenseBytes = size_t{16} << 20;
  if (Pages != MAP_FAILED && Bytes <= MaxDenseBytes)
    madvise(Pages, Bytes, MADV_HUGEPAGE);
  return Pages;
}

HostMemory allocateHost(size_t Bytes, const nnc_allocator &Allocator) {
  constexpr size_t HugePageBytes = size_t{2} << 20;
  Bytes = regionBytes(Bytes);
  if (!Allocator.allocate && Bytes >= HugePageBytes)
    if (void *Pages = mapZeros(Bytes); Pages != MAP_FAILED)
      return {static_cast<uint8_t *>(Pages), {nullptr, nullptr, Bytes}};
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

static Blob copyOf(const void *Data, size_t Size) {
  std::shared_ptr<uint8_t> Copy = allocateHost(Size);
  copyBytes(Copy.get(), Data, Size);
  return {Copy.get(), Size, Copy};
}

Blob Blob::borrow(const void *Data, size_t Size) {
  if (Size && isAligned(Data))
    return {static_cast<const uint8_t *>(Data), Size, nullptr};
  return copyOf(Data, Size);
}

Blob Blob::detached() const { return Mapping ? copyOf(Data, Size) : *this; }

/// The result is shorter than \p Size if the file has shrunk.
static Blob readDescriptor(int File, size_t Size) {
  // Whole pages, which drivers for processors can use without a copy.
  void *Data = mapZeros(Size);
  if (Data == MAP_FAILED)
    return {};
  Blob Copy{
      static_cast<uint8_t *>(Data), 0,
      std::shared_ptr<void>(Data, [Size](void *At) { munmap(At, Size); })};
  while (Copy.Size < Size) {
    ssize_t Got =
        read(File, static_cast<char *>(Data) + Copy.Size, Size - Copy.Size);
    if (Got == 0)
      break;
    if (Got < 0 && errno != EINTR)
      return {};
    Copy.Size += Got > 0 ? Got : 0;
  }
  return Copy;
}

static Blob loadDescriptor(int File) {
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
  if (Size <= Blob::MaxCopiedBytes)
    return readDescriptor(File, Size);
  auto Mapping = std::make_shared<const MappedFile>(File, Status);
  return Mapping->data() ? Blob{Mapping->data(), Size, Mapping, Mapping.get()}
                         : Blob();
}

Blob Blob::load(const std::string &Path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  int File = open(Path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (File < 0)
    return {};
  Blob Loaded = loadDescriptor(File);
  close(File);
  return Loaded;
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
