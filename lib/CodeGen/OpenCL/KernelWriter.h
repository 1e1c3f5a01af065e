//===- KernelWriter.h - Kernels as functions of OpenCL C --------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_KERNELWRITER_H
#define NNC_CODEGEN_OPENCL_KERNELWRITER_H

#include "../Regions.h"
#include "OpenCLPrinter.h"

#include "compiler/KernelIR/Images.h"

#include "llvm/ADT/SetVector.h"

namespace nnc {

/// Collects a target's functions, each distinct one once.
class KernelWriter {
public:
  KernelWriter(const Program &P, const Target &T)
      : P(P), T(T), Text(T.Builtins) {}

  /// \p Counters are those of the repeats around the kernel. One that
  /// \p FetchesAhead can be given to fetchAhead().
  Launch writeKernel(const Kernel &K, const Regions &Where,
                     ArrayRef<Expr> Counters, bool FetchesAhead);
  /// Has \p Before bring the largest constant of \p Next into the shared cache.
  static void fetchAhead(Launch &Before, const Launch &Next,
                         const Regions &Where);
  Launch writePersistentKernel(ArrayRef<Dispatch> Phases, const Regions &Where,
                               ArrayRef<Expr> Counters);

  std::string source() const { return sourceWith(Definitions); }
  /// Empty if no kernel's work-groups are too large for it.
  std::string narrowSource() const {
    return HasWideKernels ? sourceWith(NarrowDefinitions) : "";
  }
  /// The most local memory that a kernel uses.
  int64_t localBytes() const { return LocalBytes; }
  bool readsImages() const { return ReadsImages; }
  /// What the arguments of the kind Size stand for.
  std::vector<Expr> sizes() const { return {Sizes.begin(), Sizes.end()}; }

private:
  class PersistentKernelWriter;

  /// A function but for its name, and what a call passes to it.
  struct Function {
    Launch Call;
    SmallVector<std::string> Parameters = {};
    std::string Body = {};
    /// For Target::NarrowGroupSize, if its work-groups are larger than that.
    std::string NarrowBody = {};

    /// Adds a parameter for a region of memory, unless it has one, and gives
    /// its name.
    std::string useRegion(Argument Region);
  };

  static std::string regionName(Argument Region);
  /// Its local buffers lie in `scratch`, which the caller declares.
  Function translate(const Kernel &K, StmtList Body, const Regions &Where,
                     ArrayRef<Expr> Counters, Expr Task = {});
  void declarePointer(Function &F, BufferAccess Use, StringRef Region,
                      StringRef Offset);
  void declareGlobals(Function &F, ArrayRef<BufferAccess> Uses,
                      const ImagePlaces &Images, const Regions &Where);
  std::string sourceWith(StringRef Functions) const;
  std::string kernelQualifiers(int GroupSize) const;
  /// These give the function its name.
  Launch define(Function F, StringRef Qualifiers, StringRef Stem,
                StringRef Comment);
  Launch defineKernel(Function F, int64_t ScratchBytes, int64_t Alignment,
                      StringRef Stem, StringRef Comment);

  const Program &P;
  const Target &T;
  OpenCLPrinter Text;
  std::string Definitions, NarrowDefinitions;
  llvm::StringMap<std::string> Names;
  llvm::SetVector<Expr> Sizes;
  int64_t LocalBytes = 0;
  bool HasPersistentKernels = false, HasWideKernels = false,
       ReadsImages = false;
};

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_KERNELWRITER_H
