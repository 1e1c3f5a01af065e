//===- Target.h - Kinds of device, as data ----------------------*- C++ -*-===//

#ifndef NNC_TARGET_TARGET_H
#define NNC_TARGET_TARGET_H

#include "compiler/Target/CostFeatures.h"
#include "compiler/Target/MatrixInstruction.h"

#include <cstdint>

namespace nnc {

/// The instruction that multiplies packed 8-bit values and adds them up.
enum class DotProduct : uint8_t {
  None,
  /// Four bytes, signed or not, by four signed bytes.
  Bytes,
  /// Two bytes by two 16-bit weights, for a vector of sums.
  Pairs,
};

/// When the compiler uses a technique whose gain depends on the device.
enum class Adoption : uint8_t {
  Never,
  /// Where a tuning file has measured a gain.
  Measured,
  /// Also where one is expected.
  Expected,
  /// Wherever it is legal.
  Always,
};

enum class DeviceKind : uint8_t { Any, CPU, GPU };

/// What the cost model knows about a device. Times are in clock cycles.
struct Machine {
  double CyclesPerMicrosecond;
  int ComputeUnits;
  /// Work-items that run in lockstep; 1 on a CPU.
  int WaveSize;
  /// Instructions that a compute unit starts in a cycle, each for one wave.
  double IssueRate;
  /// Registers of 32 bits: of one work-item, and of a compute unit. On a CPU
  /// they count vector registers.
  int Registers;
  int RegisterFile;
  /// The time of a load that misses the nearest cache.
  double LoadLatency;
  /// Bytes in a cycle: from the shared cache to one compute unit, and from
  /// memory to the whole device.
  double CacheBandwidth;
  double MemoryBandwidth;
  /// The least time from one launch to the next.
  double LaunchInterval;
  /// The time that a launch adds to its kernel's work.
  double LaunchLatency;
  /// The bytes that the resident work-groups of a compute unit share out.
  int LocalMemory = 200 << 10;
  /// The time that a persistent kernel takes from one phase to the next.
  double HandOver = 2400;
  /// Of the nearest cache: a wave's loads from one line take one access.
  int CacheLineBytes = 128;
  /// How its compiler spends registers on code without loops, where they are
  /// few: how many it takes for each word that an unrolled window loads, and
  /// for each point of an epilogue that rescales integers.
  double HoistedLoads = 0, RescaleRegisters = 0;
};

struct InstructionSet;

struct Target {
  StringRef Name;
  /// Part of the vendor's name on the devices that this target is for.
  StringRef Vendor;
  /// The OpenCL extensions that its kernels need, separated by spaces.
  StringRef Extensions;
  /// Ten times NVIDIA's major compute capability, plus the minor one.
  unsigned NvidiaCapability;
  int MaxGroupSize;
  int64_t LocalBytes;
  /// The widest load.
  int VectorBytes;
  DotProduct Dot;
  /// How many times over a fused kernel may compute the halos of its tiles.
  double MaxRecomputation;
  /// The expected time of the launches between two flushes of the queue, after
  /// each of which the GPU can draw the screen; 0 for no flushes.
  double FlushMicroseconds;
  /// OpenCL C that defines the primitives behind Dot and the Has... flags.
  StringRef Builtins;
  Machine Model;
  /// Whether waves are certain to be WaveSize neighbouring work-items, which
  /// can exchange words.
  bool HasShuffle = false;
  /// Whether vectors of halves multiply faster than those of floats.
  bool HasHalfArithmetic = false;
  /// Whether local memory is much faster than the cache.
  bool HasFastLocalMemory = false;
  ArrayRef<MatrixInstruction> MatrixInstructions = {};
  /// Whether it can copy from global to local memory in the background, and
  /// read the matrix unit's fragments from there.
  bool HasAsyncCopy = false;
  /// Whether it has `fast_exp2` and `fast_reciprocal`, of one instruction each.
  bool HasFastMath = false;
  /// Whether a work-group may skip its barriers as one. OpenCL allows that, but
  /// PoCL, which runs most targets in tests, miscompiles it.
  bool BranchesAroundBarriers = false;
  /// The local memory of a kernel on an asynchronous matrix instruction: in a
  /// launch of its own, and in a persistent kernel, whose other phases need the
  /// rest as their cache.
  int64_t AsyncLocalBytes = 0, AsyncPersistentBytes = 0;
  CostWeights Weights = {};
  /// The target that runs where this one does not. This one then only adds
  /// instructions to it, and shares its tuning files.
  StringRef Refines = "";
  /// The architecture for which the runtime rebuilds the driver's PTX, if any.
  StringRef PtxTarget = "";
  /// What each kernel declares besides its work-group's size.
  StringRef KernelAttribute = "";
  /// A persistent kernel runs several kernels in one launch, which needs
  /// work-groups that keep running once they have started. The size of its
  /// work-groups, or 0 if there are no persistent kernels; and the OpenCL C
  /// that it calls.
  int PersistentGroupSize = 0;
  StringRef PersistentBuiltins = "";

  /// The most that one buffer holds of the weights, the arena or the state. The
  /// default is what every OpenCL 1.2 device must allocate.
  int64_t BankBytes = int64_t{128} << 20;
  /// A driver may allow a kernel smaller work-groups than it asks for. So each
  /// also comes in work-groups of this size, unless that is 0.
  int NarrowGroupSize = 64;
  /// I8 or U8, if some devices' dot product takes only that type of operand.
  std::optional<Scalar> DotOperand = {};
  /// Whether kernels read through images, and so through the texture cache.
  Adoption Images = Adoption::Never;
  /// Whether float 3x3 convolutions use Winograd's algorithm.
  Adoption Winograd = Adoption::Never;
  /// Part of the name of the devices that it is for, if only that tells them.
  StringRef DeviceName = "";
  /// The smallest subgroup that those devices offer, if that tells them.
  unsigned MinSubgroupSize = 0;

  /// Set if it stands for the C++ back end on these processors, not for OpenCL.
  const InstructionSet *Instructions = nullptr;

  bool hasMatrixUnit() const { return !MatrixInstructions.empty(); }
  StringRef familyName() const { return Refines.empty() ? Name : Refines; }
  bool isCPU() const { return Model.WaveSize == 1; }
  /// The devices that it is for. A vendor's target is for its GPUs alone.
  DeviceKind kind() const {
    return isCPU()          ? DeviceKind::CPU
           : Vendor.empty() ? DeviceKind::Any
                            : DeviceKind::GPU;
  }
  SmallVector<StringRef> extensions() const;
};

/// The most specific first, so `generic` is the last.
ArrayRef<Target> allTargets();
/// What a driver says of a device.
struct DeviceTraits {
  DeviceKind Kind;
  StringRef Vendor, Name;
  /// Separated by spaces.
  StringRef Extensions;
  unsigned NvidiaCapability, MinSubgroupSize;
};
/// The best target for a device.
const Target &targetForDevice(const DeviceTraits &Device);
/// Null if there is none of that name.
const Target *findTarget(StringRef Name);

} // namespace nnc

#endif // NNC_TARGET_TARGET_H
