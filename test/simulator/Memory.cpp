//===- Memory.cpp - A simulated device's memory ---------------------------===//

#include "Memory.h"

#include "compiler/IR/Interpreter.h"

#include "llvm/Support/MathExtras.h"

namespace nnc::simulator {

/// As a float or a half this is NaN, which shows in a result that read it.
constexpr uint8_t Unwritten = 0xFF;

std::vector<uint8_t> &GlobalMemory::bytesOf(const Buffer *B) {
  auto [It, IsNew] = Buffers.try_emplace(B);
  bool StartsAsZeros = B->Kind == Storage::State || B->Kind == Storage::Fault;
  if (IsNew && (B->Contents || B->Formula))
    It->second = contentsOf(B).bytes().vec();
  else if (IsNew)
    It->second.resize(B->bytes(), StartsAsZeros ? 0 : Unwritten);
  return It->second;
}

GroupMemory::GroupMemory(GlobalMemory &Global, const MemoryPlan &Local,
                         int Items, int TeamSize)
    : Global(Global), Local(Local), TeamSize(TeamSize),
      Scratch(Local.Bytes * llvm::divideCeil(Items, TeamSize), Unwritten),
      Shadows(Scratch.size()), States(Items) {}

Word GroupMemory::addressOf(const Buffer *B, int64_t Offset) {
  Word Number = llvm::find(Buffers, B) - Buffers.begin();
  if (size_t(Number) == Buffers.size())
    Buffers.push_back(B);
  return (Number << OffsetBits) + Offset * byteSize(B->Element);
}

int64_t GroupMemory::offsetOf(Word Address) const {
  return llvm::SignExtend64(Address, OffsetBits);
}

int64_t GroupMemory::localOffsetOf(Word Address, int Item) const {
  return Item / TeamSize * Local.Bytes + Local.offsetOf(bufferOf(Address)) +
         offsetOf(Address);
}

uint8_t *GroupMemory::locate(Word Address, int Item, size_t Size) {
  const Buffer *B = bufferOf(Address);
  int64_t Offset = offsetOf(Address);
  if (Offset < 0 || Offset + int64_t(Size) > B->bytes())
    throw Violation{format("work-item {} accesses byte {} of the {} of {}",
                           Item, Offset, B->bytes(), B->Name)};
  return B->Kind == Storage::Local ? &Scratch[localOffsetOf(Address, Item)]
                                   : &Global.bytesOf(B)[Offset];
}

void GroupMemory::read(Word Address, int Item,
                       llvm::MutableArrayRef<uint8_t> Bytes) {
  const uint8_t *From = locate(Address, Item, Bytes.size());
  std::copy_n(From, Bytes.size(), Bytes.begin());
  if (bufferOf(Address)->Kind != Storage::Local)
    return;
  int Epoch = States[Item].Epoch;
  for (size_t I = 0; I < Bytes.size(); ++I) {
    Shadow &S = Shadows[From - Scratch.data() + I];
    if (S.IsPending || (S.WriteEpoch == Epoch && S.Writer != Item))
      throw Violation{format("work-item {} reads {} before {}", Item,
                             bufferOf(Address)->Name,
                             S.IsPending ? "its copy ends" : "a barrier")};
    S.Reader = S.ReadEpoch == Epoch && S.Reader != Item ? Several : Item;
    S.ReadEpoch = Epoch;
  }
}

// Tiles that overlap store the same value twice, which is harmless.
void GroupMemory::checkWritable(Word Address, int Item, ArrayRef<uint8_t> Bytes,
                                bool IsCopy) {
  size_t First = locate(Address, Item, Bytes.size()) - Scratch.data();
  int Epoch = States[Item].Epoch;
  for (size_t I = 0; I < Bytes.size(); ++I) {
    Shadow &S = Shadows[First + I];
    bool Overwrites = S.WriteEpoch == Epoch && S.Writer != Item &&
                      Scratch[First + I] != Bytes[I];
    if (S.IsPending || Overwrites || (S.ReadEpoch == Epoch && S.Reader != Item))
      throw Violation{format("work-item {} writes {} while another uses it",
                             Item, bufferOf(Address)->Name)};
    S = {Item, Epoch, S.Reader, S.ReadEpoch, IsCopy};
  }
}

void GroupMemory::write(Word Address, int Item, ArrayRef<uint8_t> Bytes) {
  if (bufferOf(Address)->Kind == Storage::Local)
    checkWritable(Address, Item, Bytes, /*IsCopy=*/false);
  llvm::copy(Bytes, locate(Address, Item, Bytes.size()));
}

void GroupMemory::startCopy(Word Address, int Item, ArrayRef<uint8_t> Bytes) {
  checkWritable(Address, Item, Bytes, /*IsCopy=*/true);
  States[Item].Copies.push_back(
      {Address, {Bytes.begin(), Bytes.end()}, States[Item].Committed});
}

void GroupMemory::awaitCopies(int Item, int64_t PendingGroups) {
  ItemState &State = States[Item];
  llvm::erase_if(State.Copies, [&](const Copy &C) {
    if (C.Group >= State.Committed - PendingGroups)
      return false;
    for (size_t I = 0; I < C.Bytes.size(); ++I)
      Shadows[localOffsetOf(C.Address, Item) + I].IsPending = false;
    write(C.Address, Item, C.Bytes);
    return true;
  });
}

void GroupMemory::startBulkCopy(Word Address, int Item, ArrayRef<uint8_t> Bytes,
                                Word SignalAddress) {
  checkWritable(Address, Item, Bytes, /*IsCopy=*/true);
  Signals[SignalAddress].Copies.push_back(
      {Address, {Bytes.begin(), Bytes.end()}, 0});
}

void GroupMemory::awaitSignal(Word Address, int Parity) {
  Signal &S = Signals[Address];
  if (S.Parity != Parity)
    return;
  if (S.Expected == 0 || int(S.Copies.size()) != S.Expected)
    throw Violation{format("a signal gets {} of its {} copies", S.Copies.size(),
                           S.Expected)};
  for (const Copy &C : std::exchange(S.Copies, {})) {
    int64_t First = localOffsetOf(C.Address, 0);
    llvm::copy(C.Bytes, &Scratch[First]);
    std::fill_n(&Shadows[First], C.Bytes.size(), Shadow());
  }
  S.Parity ^= 1;
}

void GroupMemory::finish() const {
  for (const auto &[Address, S] : Signals)
    if (!S.Copies.empty())
      throw Violation{"a bulk copy is in flight as the work-group ends"};
  for (const ItemState &State : States)
    if (!State.Copies.empty())
      throw Violation{"a copy is in flight as the work-group ends"};
}

} // namespace nnc::simulator
