//===- Overlap.cpp - Finds tensors that share memory ----------------------===//

#include "Runtime/Overlap.h"

#include "Runtime/Failure.h"

#include <algorithm>

namespace nnc::rt {

/// The later of the two tensors is an output.
[[noreturn]] static void refuseOverlap(size_t A, size_t B, size_t InputCount) {
  auto [Other, Output] = std::minmax(A, B);
  bool IsInput = Other < InputCount;
  fail(NNC_INVALID_ARGUMENT,
       "output %zu overlaps %s %zu; each output needs memory of its own",
       Output - InputCount, IsInput ? "input" : "output",
       IsInput ? Other : Other - InputCount);
}

void OverlapChecker::checkAll(const std::vector<Span> &Tensors,
                              size_t InputCount) {
  Order.clear();
  for (const Span &Tensor : Tensors)
    if (Tensor.Bytes)
      Order.push_back(&Tensor);
  std::sort(Order.begin(), Order.end(), [](const Span *A, const Span *B) {
    return A->Buffer == B->Buffer ? A->Begin < B->Begin
                                  : std::less<>()(A->Buffer, B->Buffer);
  });
  // The earlier tensor that reaches furthest. Were a nearer output to overlap
  // the next tensor, it would have overlapped this one too.
  const Span *Furthest = nullptr;
  for (const Span *Next : Order) {
    bool Overlaps = Furthest && Furthest->overlaps(*Next);
    if (Overlaps && std::max(Furthest, Next) >= Tensors.data() + InputCount)
      refuseOverlap(Furthest - Tensors.data(), Next - Tensors.data(),
                    InputCount);
    if (!Overlaps || Next->end() > Furthest->end())
      Furthest = Next;
  }
}

void OverlapChecker::checkOne(const std::vector<Span> &Tensors,
                              size_t InputCount, size_t Tensor,
                              const Span &New) {
  for (size_t T = 0; T < Tensors.size(); ++T)
    if (T != Tensor && std::max(T, Tensor) >= InputCount &&
        Tensors[T].overlaps(New))
      refuseOverlap(T, Tensor, InputCount);
}

} // namespace nnc::rt
