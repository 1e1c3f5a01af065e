//===- Target.cpp - Kinds of device, as data ------------------------------===//

#include "compiler/Target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral GenericBuiltins =
#include "prefetch.cl.inc"
    ;
constexpr llvm::StringLiteral NvidiaBuiltins =
#include "nvidia.cl.inc"
    ;
constexpr llvm::StringLiteral NvidiaPersistent =
#include "persistent.cl.inc"
    ;
constexpr llvm::StringLiteral CpuBuiltins =
#include "cpu.cl.inc"
    ;
// The second file builds on the first, so these must not be sorted.
// clang-format off
constexpr llvm::StringLiteral MaliBuiltins =
#include "mali.cl.inc"
#include "khronos.cl.inc"
#include "mesa.cl.inc"
    ;
constexpr llvm::StringLiteral AdrenoBuiltins =
#include "adreno.cl.inc"
#include "khronos.cl.inc"
#include "mesa.cl.inc"
    ;
constexpr llvm::StringLiteral IntelBuiltins =
#include "intel.cl.inc"
#include "khronos.cl.inc"
    ;
constexpr llvm::StringLiteral AmdBuiltins =
#include "amd.cl.inc"
#include "khronos.cl.inc"
    ;
constexpr llvm::StringLiteral MaliMatrixBuiltins =
#include "mali.cl.inc"
#include "khronos.cl.inc"
#include "mali-mmul.cl.inc"
    ;
constexpr llvm::StringLiteral AdrenoSubgroupBuiltins =
#include "adreno.cl.inc"
#include "khronos.cl.inc"
#include "adreno-subgroups.cl.inc"
    ;
constexpr llvm::StringLiteral IntelMatrixBuiltins =
#include "intel.cl.inc"
#include "khronos.cl.inc"
#include "intel-xmx.cl.inc"
    ;
constexpr llvm::StringLiteral AmdMatrixBuiltins =
#include "amd.cl.inc"
#include "khronos.cl.inc"
#include "amd-wmma.cl.inc"
    ;
constexpr llvm::StringLiteral HopperBuiltins =
#include "nvidia.cl.inc"
#include "hopper.cl.inc"
    ;
// clang-format on

constexpr Machine LargeGPU{/*CyclesPerMicrosecond=*/1900,
                           /*ComputeUnits=*/132,
                           /*WaveSize=*/32,
                           /*IssueRate=*/4,
                           /*Registers=*/250,
                           /*RegisterFile=*/65536,
                           /*LoadLatency=*/400,
                           /*CacheBandwidth=*/48,
                           /*MemoryBandwidth=*/2000,
                           /*LaunchInterval=*/11000,
                           /*LaunchLatency=*/5000};

constexpr Machine Processor{/*CyclesPerMicrosecond=*/3000,
                            /*ComputeUnits=*/4,
                            /*WaveSize=*/1,
                            /*IssueRate=*/2,
                            /*Registers=*/16,
                            /*RegisterFile=*/16,
                            /*LoadLatency=*/0,
                            /*CacheBandwidth=*/16,
                            /*MemoryBandwidth=*/32,
                            /*LaunchInterval=*/0,
                            /*LaunchLatency=*/30000};

// The next four are estimates for one typical device each, not measurements.
// Only their use of registers is calibrated, against test/gpu-compilers.

/// Mali-G710 with ten cores. Its local memory is ordinary cached memory.
constexpr Machine Valhall{/*CyclesPerMicrosecond=*/850,
                          /*ComputeUnits=*/10,
                          /*WaveSize=*/16,
                          /*IssueRate=*/4,
                          /*Registers=*/64,
                          /*RegisterFile=*/65536,
                          /*LoadLatency=*/200,
                          /*CacheBandwidth=*/32,
                          /*MemoryBandwidth=*/45,
                          /*LaunchInterval=*/17000,
                          /*LaunchLatency=*/8500,
                          /*LocalMemory=*/64 << 10,
                          /*HandOver=*/0,
                          /*CacheLineBytes=*/64,
                          /*HoistedLoads=*/1.35,
                          /*RescaleRegisters=*/3.5};

/// Adreno 730.
constexpr Machine Adreno7{/*CyclesPerMicrosecond=*/900,
                          /*ComputeUnits=*/4,
                          /*WaveSize=*/64,
                          /*IssueRate=*/4,
                          /*Registers=*/96,
                          /*RegisterFile=*/65536,
                          /*LoadLatency=*/250,
                          /*CacheBandwidth=*/64,
                          /*MemoryBandwidth=*/45,
                          /*LaunchInterval=*/18000,
                          /*LaunchLatency=*/9000,
                          /*LocalMemory=*/64 << 10,
                          /*HandOver=*/0,
                          /*CacheLineBytes=*/64,
                          /*HoistedLoads=*/1,
                          /*RescaleRegisters=*/3.5};

/// Iris Xe with 96 execution units, 16 to a compute unit.
constexpr Machine XeLP{/*CyclesPerMicrosecond=*/1300,
                       /*ComputeUnits=*/6,
                       /*WaveSize=*/16,
                       /*IssueRate=*/8,
                       /*Registers=*/64,
                       /*RegisterFile=*/114688,
                       /*LoadLatency=*/300,
                       /*CacheBandwidth=*/64,
                       /*MemoryBandwidth=*/45,
                       /*LaunchInterval=*/10000,
                       /*LaunchLatency=*/6500,
                       /*LocalMemory=*/128 << 10,
                       /*HandOver=*/0,
                       /*CacheLineBytes=*/64,
                       /*HoistedLoads=*/1.35,
                       /*RescaleRegisters=*/2.5};

/// Radeon RX 6700 XT; a compute unit is a work-group processor.
constexpr Machine RDNA2{/*CyclesPerMicrosecond=*/2400,
                        /*ComputeUnits=*/20,
                        /*WaveSize=*/32,
                        /*IssueRate=*/4,
                        /*Registers=*/250,
                        /*RegisterFile=*/131072,
                        /*LoadLatency=*/400,
                        /*CacheBandwidth=*/64,
                        /*MemoryBandwidth=*/160,
                        /*LaunchInterval=*/12000,
                        /*LaunchLatency=*/7000,
                        /*LocalMemory=*/128 << 10};

Target portable(StringRef Name) {
  Target T{Name,
           /*Vendor=*/"",
           /*Extensions=*/"",
           /*NvidiaCapability=*/0,
           /*MaxGroupSize=*/256,
           /*LocalBytes=*/16 << 10,
           /*VectorBytes=*/16,
           DotProduct::None,
           /*MaxRecomputation=*/1.25,
           /*FlushMicroseconds=*/0,
           /*Builtins=*/"",
           LargeGPU};
  T.Weights = costWeightsFor(Name);
  return T;
}

Target nvidia() {
  Target T = portable("nvidia");
  T.Vendor = "NVIDIA";
  T.NvidiaCapability = 80;
  T.MaxGroupSize = 1024;
  T.LocalBytes = 48 << 10;
  T.Dot = DotProduct::Bytes;
  T.MatrixInstructions = nvidiaInstructions();
  T.HasAsyncCopy = true;
  T.HasFastMath = true;
  T.BranchesAroundBarriers = true;
  T.MaxRecomputation = 16;
  T.Builtins = NvidiaBuiltins;
  T.HasFastLocalMemory = true;
  T.HasShuffle = true;
  T.PersistentGroupSize = 512;
  T.PersistentBuiltins = NvidiaPersistent;
  // A persistent kernel finds all weights from one address, and the driver
  // gives each kernel the work-groups that it requires.
  T.BankBytes = INT64_MAX;
  T.NarrowGroupSize = 0;
  return T;
}

/// The H100 and H200. They report 48 KB of local memory, but build kernels that
/// declare up to 227 KB.
Target hopper() {
  Target T = nvidia();
  T.Refines = std::exchange(T.Name, "nvidia-hopper");
  T.NvidiaCapability = 90;
  T.PtxTarget = "sm_90a";
  T.MatrixInstructions = hopperInstructions();
  T.Builtins = HopperBuiltins;
  T.Model.LocalMemory = 228 << 10;
  T.AsyncLocalBytes = 226 << 10;
  T.AsyncPersistentBytes = 130 << 10;
  return T;
}

/// A GPU whose built-ins end in khronos.cl.
Target khronos(StringRef Name, StringRef Vendor, StringRef Builtins,
               const Machine &Model) {
  Target T = portable(Name);
  T.Vendor = Vendor;
  T.Dot = DotProduct::Bytes;
  T.HasHalfArithmetic = true;
  T.HasFastMath = true;
  T.Builtins = Builtins;
  T.Model = Model;
  T.Images = Adoption::Measured;
  T.Winograd = Adoption::Expected;
  return T;
}

/// \p Base on those of its devices that have \p Extensions, whose waves are
/// then certain enough for shuffles.
Target refine(Target Base, StringRef Name, StringRef Extensions,
              StringRef Builtins) {
  Base.Refines = std::exchange(Base.Name, Name);
  Base.Extensions = Extensions;
  Base.Builtins = Builtins;
  Base.HasShuffle = true;
  return Base;
}

/// A small part of a frame at 120 Hz.
constexpr double PhoneFlushMicroseconds = 1000;

Target mali() {
  Target T = khronos("mali", "ARM", MaliBuiltins, Valhall);
  T.DotOperand = Scalar::I8;
  T.FlushMicroseconds = PhoneFlushMicroseconds;
  return T;
}

/// The Mali-G710 and later. The extension implies waves of 16.
Target maliMatrix() {
  Target T = refine(mali(), "mali-mmul",
                    "cl_arm_matrix_multiply cl_khr_subgroup_shuffle",
                    MaliMatrixBuiltins);
  T.MatrixInstructions = maliInstructions();
  return T;
}

Target adreno() {
  Target T = khronos("adreno", "Qualcomm", AdrenoBuiltins, Adreno7);
  T.DotOperand = Scalar::U8;
  T.FlushMicroseconds = PhoneFlushMicroseconds;
  // Its nearest cache serves only textures.
  T.Images = Adoption::Expected;
  return T;
}

Target adrenoSubgroups() {
  Target T = refine(adreno(), "adreno-subgroups",
                    "cl_qcom_reqd_sub_group_size cl_qcom_subgroup_shuffle",
                    AdrenoSubgroupBuiltins);
  T.KernelAttribute = "qcom_reqd_sub_group_size(\"half\")";
  return T;
}

Target intel() {
  Target T = khronos("intel", "Intel", IntelBuiltins, XeLP);
  T.Extensions = "cl_intel_subgroups cl_intel_required_subgroup_size";
  T.LocalBytes = 32 << 10;
  T.MaxRecomputation = 2;
  T.HasShuffle = true;
  static_assert(XeLP.WaveSize == 16);
  T.KernelAttribute = "intel_reqd_sub_group_size(16)";
  return T;
}

/// XMX works only in a device's smallest subgroups: 8 on the Arc A series, and
/// 16 from Xe2 on. Either way a register holds one word for each lane.
Target intelMatrix(int Lanes) {
  Target T = refine(intel(), Lanes == 8 ? "intel-xmx8" : "intel-xmx16",
                    "cl_intel_subgroups cl_intel_required_subgroup_size "
                    "cl_intel_subgroup_matrix_multiply_accumulate",
                    IntelMatrixBuiltins);
  T.MinSubgroupSize = T.Model.WaveSize = Lanes;
  T.Model.Registers = 2 * XeLP.Registers;
  T.MatrixInstructions = intelInstructions(Lanes);
  if (Lanes == 8)
    T.KernelAttribute = "intel_reqd_sub_group_size(8)";
  return T;
}

Target amd() {
  Target T = khronos("amd", "Advanced Micro Devices", AmdBuiltins, RDNA2);
  T.DotOperand = Scalar::I8;
  T.LocalBytes = 32 << 10;
  T.MaxRecomputation = 4;
  return T;
}

/// RDNA 3 and 4, whose WMMA differ in their layouts.
Target amdMatrix(int Generation) {
  Target T = refine(amd(), Generation == 11 ? "amd-gfx11" : "amd-gfx12", "",
                    AmdMatrixBuiltins);
  T.DeviceName = T.Name.split('-').second;
  T.MatrixInstructions = amdInstructions(Generation);
  return T;
}

Target cpu() {
  Target T = portable("cpu");
  T.MaxGroupSize = 1;
  T.LocalBytes = 32 << 10;
  T.VectorBytes = 32;
  T.Dot = DotProduct::Pairs;
  T.MaxRecomputation = 1;
  T.Builtins = CpuBuiltins;
  T.Model = Processor;
  return T;
}

Target generic() {
  Target T = portable("generic");
  // What OpenCL's full profile promises.
  T.LocalBytes = 32 << 10;
  T.Builtins = GenericBuiltins;
  T.HasFastLocalMemory = true;
  T.Images = Adoption::Measured;
  T.Winograd = Adoption::Expected;
  return T;
}

SmallVector<StringRef> wordsOf(StringRef Text) {
  SmallVector<StringRef> Words;
  llvm::SplitString(Text, Words);
  return Words;
}

} // namespace

SmallVector<StringRef> Target::extensions() const {
  return wordsOf(Extensions);
}

ArrayRef<Target> allTargets() {
  static const Target Targets[] = {
      hopper(),        nvidia(),          maliMatrix(),
      mali(),          adrenoSubgroups(), adreno(),
      intelMatrix(16), intelMatrix(8),    intel(),
      amdMatrix(12),   amdMatrix(11),     amd(),
      cpu(),           generic()};
  return Targets;
}

const Target &targetForDevice(const DeviceTraits &Device) {
  SmallVector<StringRef> Offered = wordsOf(Device.Extensions);
  auto IsOffered = [&](StringRef E) { return llvm::is_contained(Offered, E); };
  for (const Target &T : allTargets())
    if (T.kind() == Device.Kind &&
        Device.Vendor.contains_insensitive(T.Vendor) &&
        Device.Name.contains(T.DeviceName) &&
        llvm::all_of(T.extensions(), IsOffered) &&
        (!T.MinSubgroupSize || T.MinSubgroupSize == Device.MinSubgroupSize) &&
        (T.PtxTarget.empty() ? Device.NvidiaCapability >= T.NvidiaCapability
                             : Device.NvidiaCapability == T.NvidiaCapability))
      return T;
  return allTargets().back();
}

const Target *findTarget(StringRef Name) {
  for (const Target &T : allTargets())
    if (T.Name == Name)
      return &T;
  return nullptr;
}

} // namespace nnc
