//===- Memory.h - A simulated device's memory -------------------*- C++ -*-===//

#ifndef NNC_TEST_SIMULATOR_MEMORY_H
#define NNC_TEST_SIMULATOR_MEMORY_H

#include "compiler/KernelIR/Stmt.h"
#include "compiler/Passes/MemoryPlan.h"

#include <map>

namespace nnc::simulator {

/// What a kernel did that a device may answer with wrong results.
struct Violation {
  std::string What;
};

/// Each buffer outside the work-groups, made when it is first used.
class GlobalMemory {
public:
  std::vector<uint8_t> &bytesOf(const Buffer *B);

private:
  std::map<const Buffer *, std::vector<uint8_t>> Buffers;
};

/// One work-group's view of memory. It knows who touched each local byte since
/// the last barrier, and so finds the races that running in lockstep hides.
class GroupMemory {
public:
  /// Each \p TeamSize work-items have a copy of \p Local.
  GroupMemory(GlobalMemory &Global, const MemoryPlan &Local, int Items,
              int TeamSize);

  /// A pointer, as a word to which byte offsets can be added.
  Word addressOf(const Buffer *B, int64_t Offset);
  /// Where a local address lies in the work-group's memory, as the hardware's
  /// swizzle sees it.
  int64_t localOffsetOf(Word Address, int Item) const;

  void read(Word Address, int Item, llvm::MutableArrayRef<uint8_t> Bytes);
  void write(Word Address, int Item, ArrayRef<uint8_t> Bytes);

  /// An asynchronous copy reserves its bytes at once, and writes them as late
  /// as it may.
  void startCopy(Word Address, int Item, ArrayRef<uint8_t> Bytes);
  void commitCopies(int Item) { ++States[Item].Committed; }
  void awaitCopies(int Item, int64_t PendingGroups);
  /// The same for bulk copies, which all work-items see once they have waited.
  void initSignal(Word Address, int Copies) { Signals[Address] = {Copies}; }
  void startBulkCopy(Word Address, int Item, ArrayRef<uint8_t> Bytes,
                     Word SignalAddress);
  void awaitSignal(Word Address, int Parity);
  /// Throws if a copy is still in flight.
  void finish() const;

  void passBarrier(int Item) { ++States[Item].Epoch; }

private:
  static constexpr int Nobody = -1, Several = -2, OffsetBits = 40;
  struct Shadow {
    int Writer = Nobody, WriteEpoch = -1, Reader = Nobody, ReadEpoch = -1;
    bool IsPending = false;
  };
  struct Copy {
    Word Address;
    SmallVector<uint8_t, 16> Bytes;
    int64_t Group;
  };
  struct Signal {
    int Expected = 0, Parity = 0;
    std::vector<Copy> Copies = {};
  };
  struct ItemState {
    int Epoch = 0;
    int64_t Committed = 0;
    std::vector<Copy> Copies;
  };

  const Buffer *bufferOf(Word Address) const {
    return Buffers[(Address + (Word(1) << (OffsetBits - 1))) >> OffsetBits];
  }
  int64_t offsetOf(Word Address) const;
  uint8_t *locate(Word Address, int Item, size_t Size);
  void checkWritable(Word Address, int Item, ArrayRef<uint8_t> Bytes,
                     bool IsCopy);

  GlobalMemory &Global;
  const MemoryPlan &Local;
  int TeamSize;
  SmallVector<const Buffer *> Buffers;
  std::vector<uint8_t> Scratch;
  std::vector<Shadow> Shadows;
  std::vector<ItemState> States;
  std::map<Word, Signal> Signals;
};

} // namespace nnc::simulator

#endif // NNC_TEST_SIMULATOR_MEMORY_H
