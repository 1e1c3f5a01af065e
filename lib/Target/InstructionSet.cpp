//===- InstructionSet.cpp - The C++ back end's processors -----------------===//

#include "compiler/Target/InstructionSet.h"

namespace nnc {
namespace {

constexpr llvm::StringLiteral X86Builtins =
#include "x86.h.txt.inc"
    ;
constexpr llvm::StringLiteral ArmBuiltins =
#include "arm.h.txt.inc"
    ;
constexpr llvm::StringLiteral AmxBuiltins =
#include "amx.h.txt.inc"
    ;
constexpr llvm::StringLiteral I8mmBuiltins =
#include "i8mm.h.txt.inc"
    ;

constexpr Microkernel Amx{32, 32, 64, 4, 2.5, 300, AmxBuiltins};
constexpr Microkernel I8mm{8, 8, 8, 8, 1.25, 20, I8mmBuiltins};

constexpr llvm::StringLiteral Avx2 = "avx2,fma,f16c";
constexpr llvm::StringLiteral Avx512 =
    "avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq";

constexpr InstructionSet Table[] = {
    {"amx", "x86_64",
     "avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni,amx-int8",
     Avx512, 64, 32, DotProduct::Bytes, Scalar::U8, true, X86Builtins, &Amx,
     /*CacheBytes=*/768 << 10},
    {"avx512-vnni", "x86_64",
     "avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni", Avx512, 64,
     32, DotProduct::Bytes, Scalar::U8, true, X86Builtins},
    {"avx512", "x86_64", Avx512, Avx512, 64, 32, DotProduct::Pairs, Scalar::I16,
     true, X86Builtins},
    {"avx-vnni", "x86_64", "avx2,fma,f16c,avxvnni", Avx2, 32, 16,
     DotProduct::Bytes, Scalar::U8, true, X86Builtins},
    {"avx2", "x86_64", Avx2, Avx2, 32, 16, DotProduct::Pairs, Scalar::I16, true,
     X86Builtins},
    {"neon-i8mm", "aarch64", "asimd,asimddp,i8mm", "dotprod,i8mm", 16, 32,
     DotProduct::Bytes, Scalar::I8, false, ArmBuiltins, &I8mm},
    {"neon-dot", "aarch64", "asimd,asimddp", "dotprod", 16, 32,
     DotProduct::Bytes, Scalar::I8, false, ArmBuiltins},
    {"neon", "aarch64", "asimd", "", 16, 32, DotProduct::Pairs, Scalar::I16,
     false, ArmBuiltins},
};

} // namespace

SmallVector<StringRef> InstructionSet::features() const {
  SmallVector<StringRef> Names;
  Features.split(Names, ',');
  return Names;
}

Target InstructionSet::target() const {
  Target T = *findTarget("cpu");
  T.Name = Name;
  T.Instructions = this;
  T.Builtins = Builtins;
  T.VectorBytes = VectorBytes;
  T.Dot = Dot;
  T.Winograd = Adoption::Expected;
  if (Dot == DotProduct::Bytes)
    T.DotOperand = DotOperand;
  T.LocalBytes = CacheBytes;
  T.Model.Registers = T.Model.RegisterFile = VectorRegisters;
  // Threads that are spinning start and end a kernel within a microsecond.
  T.Model.LaunchLatency = 3000;
  return T;
}

ArrayRef<InstructionSet> allInstructionSets() { return Table; }

const InstructionSet *findInstructionSet(StringRef Name) {
  for (const InstructionSet &Set : Table)
    if (Set.Name == Name)
      return &Set;
  return nullptr;
}

const InstructionSet *commonInstructionSet(StringRef Architecture) {
  for (const InstructionSet &Set : llvm::reverse(Table))
    if (Set.Architecture == Architecture)
      return &Set;
  return nullptr;
}

} // namespace nnc
