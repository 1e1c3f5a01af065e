//===- Processor.cpp - What vector code needs of its machine --------------===//

#include "compiler/Bundle/Processor.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sched.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace nnc::bundle {

#if defined(__x86_64__)

namespace {

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

bool hasBit(unsigned Leaf, unsigned Subleaf, Register Which, unsigned Bit) {
  unsigned Words[4] = {};
  return __get_cpuid_count(Leaf, Subleaf, &Words[Eax], &Words[Ebx], &Words[Ecx],
                           &Words[Edx]) &&
         (Words[Which] >> Bit & 1);
}

/// The registers that the system saves, as the bits of XCR0.
unsigned savedRegisters() {
  constexpr unsigned HasXgetbv = 27;
  unsigned Low = 0, High = 0;
  if (hasBit(1, 0, Ecx, HasXgetbv))
    asm volatile("xgetbv" : "=a"(Low), "=d"(High) : "c"(0));
  return Low;
}

/// Linux lets a process use AMX once it has asked.
bool mayUseTiles() {
  constexpr int HasInt8Tiles = 25, RequestPermission = 0x1023, TileData = 18;
  return hasBit(7, 0, Edx, HasInt8Tiles) &&
         syscall(SYS_arch_prctl, RequestPermission, TileData) == 0;
}

} // namespace

bool hasFeature(std::string_view Name) {
  if (Name == "amx-int8")
    return mayUseTiles();
  constexpr uint8_t Ymm = 0x06, Zmm = 0xE6;
  static constexpr struct {
    char Name[11];
    uint8_t Leaf, Subleaf;
    Register Which;
    uint8_t Bit, Registers;
  } Features[] = {
      {"fma", 1, 0, Ecx, 12, Ymm},       {"f16c", 1, 0, Ecx, 29, Ymm},
      {"avx2", 7, 0, Ebx, 5, Ymm},       {"avxvnni", 7, 1, Eax, 4, Ymm},
      {"avx512f", 7, 0, Ebx, 16, Zmm},   {"avx512dq", 7, 0, Ebx, 17, Zmm},
      {"avx512bw", 7, 0, Ebx, 30, Zmm},  {"avx512vl", 7, 0, Ebx, 31, Zmm},
      {"avx512vnni", 7, 0, Ecx, 11, Zmm}};
  for (const auto &F : Features)
    if (Name == F.Name)
      return hasBit(F.Leaf, F.Subleaf, F.Which, F.Bit) &&
             (savedRegisters() & F.Registers) == F.Registers;
  return false;
}

#elif defined(__aarch64__)

bool hasFeature(std::string_view Name) {
  // HWCAP2_I8MM, which older headers lack.
  constexpr unsigned long HasI8mm = 1 << 13;
  if (Name == "i8mm")
    return (getauxval(AT_HWCAP2) & HasI8mm) != 0;
  unsigned long Bit = Name == "asimd"     ? HWCAP_ASIMD
                      : Name == "asimddp" ? HWCAP_ASIMDDP
                                          : 0;
  return (getauxval(AT_HWCAP) & Bit) != 0;
}

#else

bool hasFeature(std::string_view) { return false; }

#endif

/// A container's limit in whole cores, or 0 if it has none.
static size_t coresOfQuota() {
  char Line[64] = "";
  if (FILE *File = std::fopen("/sys/fs/cgroup/cpu.max", "re")) {
    if (!std::fgets(Line, sizeof(Line), File))
      Line[0] = 0;
    std::fclose(File);
  }
  // The line is `QUOTA PERIOD`, or `max PERIOD`.
  char *Rest = nullptr;
  size_t Quota = std::strtoul(Line, &Rest, 10),
         Period = std::strtoul(Rest, nullptr, 10);
  return Period ? (Quota + Period - 1) / Period : 0;
}

size_t usableCores() {
  cpu_set_t Allowed;
  size_t Cores = sched_getaffinity(0, sizeof(Allowed), &Allowed) == 0
                     ? CPU_COUNT(&Allowed)
                     : 1;
  size_t Quota = coresOfQuota();
  return Quota ? std::min(Cores, Quota) : Cores;
}

} // namespace nnc::bundle
