//===- Overlap.h - Finds tensors that share memory --------------*- C++ -*-===//

#ifndef NNC_RUNTIME_OVERLAP_H
#define NNC_RUNTIME_OVERLAP_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace nnc::rt {

/// The bytes that a tensor occupies; none by default.
struct Span {
  /// The OpenCL buffer in which Begin is an offset, or null if it is an
  /// address.
  const void *Buffer = nullptr;
  uintptr_t Begin = 0;
  size_t Bytes = 0;

  static Span ofHost(const void *Data, size_t Bytes) {
    return {nullptr, reinterpret_cast<uintptr_t>(Data), Data ? Bytes : 0};
  }
  uintptr_t end() const { return Begin + Bytes; }
  bool overlaps(const Span &Other) const {
    return Buffer == Other.Buffer && Bytes && Other.Bytes &&
           Begin < Other.end() && Other.Begin < end();
  }
};

/// Fails if an output overlaps another tensor; inputs may overlap each other.
/// An entry's tensors are numbered inputs first.
class OverlapChecker {
public:
  /// After this, checks of so many tensors allocate nothing.
  void reserve(size_t Tensors) { Order.reserve(Tensors); }

  void checkAll(const std::vector<Span> &Tensors, size_t InputCount);
  /// Checks only \p New, as tensor number \p Tensor, against the others.
  static void checkOne(const std::vector<Span> &Tensors, size_t InputCount,
                       size_t Tensor, const Span &New);

private:
  std::vector<const Span *> Order;
};

} // namespace nnc::rt

#endif // NNC_RUNTIME_OVERLAP_H
