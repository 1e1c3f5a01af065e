//===- Target.cpp - Kinds of device, as data ------------------------------===//

#include "compiler/Target/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral NvidiaBuiltins =
#include "nvidia.cl.inc"
    ;
constexpr llvm::StringLiteral NvidiaRelay =
#include "relay.cl.inc"
    ;
constexpr llvm::StringLiteral CpuBuiltins =
#include "cpu.cl.inc"
    ;
// khronos.cl builds on each vendor's file, so these must not be sorted.
// clang-format off
constexpr llvm::StringLiteral MaliBuiltins =
#include "mali.cl.inc"
#include "khronos.cl.inc"
    ;
constexpr llvm::StringLiteral AdrenoBuiltins =
#include "adreno.cl.inc"
#include "khronos.cl.inc"
    ;
constexpr llvm::StringLiteral IntelBuiltins =
#include "intel.cl.inc"
#include "khronos.cl.inc"
    ;
constexpr llvm::StringLiteral AmdBuiltins =
#include "amd.cl.inc"
#include "khronos.cl.inc"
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
                          /*LocalMemory=*/64 << 10};

/// Adreno 730.
constexpr Machine Adreno7{/*CyclesPerMicrosecond=*/900,
                          /*ComputeUnits=*/4,
                          /*WaveSize=*/64,
                          /*IssueRate=*/4,
                          /*Registers=*/128,
                          /*RegisterFile=*/65536,
                          /*LoadLatency=*/250,
                          /*CacheBandwidth=*/64,
                          /*MemoryBandwidth=*/45,
                          /*LaunchInterval=*/18000,
                          /*LaunchLatency=*/9000,
                          /*LocalMemory=*/64 << 10};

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
                       /*LocalMemory=*/128 << 10};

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

constexpr Target portable(StringRef Name) {
  return {Name,
          /*Vendor=*/"",
          /*Extensions=*/"",
          /*NvidiaCapability=*/0,
          /*MaxGroupSize=*/256,
          /*LocalBytes=*/16 << 10,
          /*VectorBytes=*/16,
          DotProduct::None,
          /*HasMatrixUnit=*/false,
          /*MaxRecomputation=*/1.25,
          /*FlushInterval=*/0,
          /*Builtins=*/"",
          LargeGPU};
}

constexpr Target nvidia() {
  Target T = portable("nvidia");
  T.Vendor = "NVIDIA";
  T.NvidiaCapability = 80;
  T.MaxGroupSize = 1024;
  T.LocalBytes = 48 << 10;
  T.Dot = DotProduct::Bytes;
  T.HasMatrixUnit = true;
  T.MaxRecomputation = 16;
  T.Builtins = NvidiaBuiltins;
  T.HasFastLocalMemory = true;
  T.HasShuffle = true;
  T.RelayGroupSize = 512;
  T.RelayBuiltins = NvidiaRelay;
  return T;
}

/// A GPU whose built-ins end in khronos.cl.
constexpr Target khronos(StringRef Name, StringRef Vendor, StringRef Builtins,
                         const Machine &Model) {
  Target T = portable(Name);
  T.Vendor = Vendor;
  T.Dot = DotProduct::Bytes;
  T.HasHalfArithmetic = true;
  T.Builtins = Builtins;
  T.Model = Model;
  return T;
}

constexpr Target mali() {
  Target T = khronos("mali", "ARM", MaliBuiltins, Valhall);
  T.FlushInterval = 24;
  return T;
}

constexpr Target adreno() {
  Target T = khronos("adreno", "Qualcomm", AdrenoBuiltins, Adreno7);
  T.FlushInterval = 16;
  return T;
}

constexpr Target intel() {
  Target T = khronos("intel", "Intel", IntelBuiltins, XeLP);
  T.Extensions = "cl_intel_subgroups cl_intel_required_subgroup_size";
  T.LocalBytes = 32 << 10;
  T.MaxRecomputation = 2;
  T.HasShuffle = true;
  static_assert(XeLP.WaveSize == 16);
  T.KernelAttribute = "intel_reqd_sub_group_size(16)";
  return T;
}

constexpr Target amd() {
  Target T = khronos("amd", "Advanced Micro Devices", AmdBuiltins, RDNA2);
  T.LocalBytes = 32 << 10;
  T.MaxRecomputation = 4;
  return T;
}

constexpr Target cpu() {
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

constexpr Target generic() {
  Target T = portable("generic");
  T.HasFastLocalMemory = true;
  return T;
}

constexpr Target Targets[] = {nvidia(), mali(), adreno(), intel(),
                              amd(),    cpu(),  generic()};

SmallVector<StringRef> wordsOf(StringRef Text) {
  SmallVector<StringRef> Words;
  llvm::SplitString(Text, Words);
  return Words;
}

} // namespace

SmallVector<StringRef> Target::extensions() const {
  return wordsOf(Extensions);
}

ArrayRef<Target> allTargets() { return Targets; }

const Target &targetForDevice(DeviceKind Kind, StringRef Vendor,
                              StringRef Extensions, unsigned NvidiaCapability) {
  SmallVector<StringRef> Offered = wordsOf(Extensions);
  auto IsOffered = [&](StringRef E) { return llvm::is_contained(Offered, E); };
  for (const Target &T : Targets)
    if (T.kind() == Kind && Vendor.contains_insensitive(T.Vendor) &&
        llvm::all_of(T.extensions(), IsOffered) &&
        NvidiaCapability >= T.NvidiaCapability)
      return T;
  return allTargets().back();
}

const Target *findTarget(StringRef Name) {
  for (const Target &T : Targets)
    if (T.Name == Name)
      return &T;
  return nullptr;
}

} // namespace nnc
