//===- CodeGen.h - From stages to source code and a plan --------*- C++ -*-===//

#ifndef NNC_CODEGEN_CODEGEN_H
#define NNC_CODEGEN_CODEGEN_H

#include "compiler/Schedule/Dispatch.h"

#include <set>

namespace nnc {

/// Regions, and the buffers in them, start at multiples of this.
constexpr int64_t RegionAlignment = 64;

/// Finds a place for a constant, and gives its offset among the weights.
using PlaceConstant = function_ref<int64_t(const Buffer *)>;

/// Where each state lies, which is the same for every back end.
MemoryPlan layOutState(const Program &P, int64_t BankBytes = INT64_MAX);

/// The offsets at which each region's second and later banks start. A bank is
/// one OpenCL buffer.
struct BankCuts {
  std::vector<int64_t> Weights, Arena, State;
};

struct Argument {
  enum Kind : uint8_t {
    Weights,
    Arena,
    State,
    Input,
    Output,
    Fault,
    Progress,
    Counter,
    Number,
    WeightsImage,
    ArenaImage,
    Size
  };
  Kind Form;
  /// Which bank, input, output or enclosing Repeat; the number itself; or a
  /// position in OpenCLProgram::Sizes.
  unsigned Value = 0;

  bool operator==(const Argument &Other) const {
    return Form == Other.Form && Value == Other.Value;
  }
};

struct Launch {
  std::string Kernel;
  std::vector<Argument> Arguments;
  int64_t Groups = 1;
  int GroupSize = 1;
  /// Positions in Program::Origins.
  std::set<unsigned> Origins = {};
  int64_t Operations = 0;
  /// What it uses in global memory, and whether it writes it.
  llvm::MapVector<const Buffer *, bool> Buffers = {};
  /// The kernels that a persistent kernel runs, and how often it runs each.
  std::vector<Launch> Phases = {};
  int64_t Runs = 1;
  /// Its expected time, and the shorter launches into which it may be cut.
  double Microseconds = 0;
  int64_t Slices = 1;
  /// With open extents, how many of the Groups a run has.
  Expr OpenGroups = {};

  std::vector<unsigned> origins() const {
    return {Origins.begin(), Origins.end()};
  }
};

struct OpenCLProgram {
  struct EntryPlan {
    std::vector<Dispatch> Steps;
    MemoryPlan Arena;
    /// One for each launch that Steps list, in their order.
    std::vector<Launch> Launches = {};
  };
  /// The target that was asked for or, if no kernel needs what that adds, the
  /// one that it refines.
  Target For;
  std::string Source = {};
  /// The same in work-groups of at most Target::NarrowGroupSize; empty if none
  /// is larger.
  std::string NarrowSource = {};
  BankCuts Cuts = {};
  std::vector<EntryPlan> Entries = {};
  /// The most local memory that a kernel uses.
  int64_t LocalBytes = 0;
  bool ReadsImages = false;
  /// What the host computes from an entry's symbols, and passes to kernels.
  std::vector<Expr> Sizes = {};
};

/// \p Measured, if given, overrides the cost model.
OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             PlaceConstant Place, Tuning *Measured = nullptr);
/// The same for what planDispatches() has already given.
OpenCLProgram generateOpenCL(const Program &P, const Target &T,
                             std::vector<std::vector<Dispatch>> Plans,
                             PlaceConstant Place, Tuning *Measured);

/// Shows the stages of each kernel, as tiled and scheduled for \p T.
void printKernels(const Program &P, const Target &T, const Tuning *Measured,
                  llvm::raw_ostream &OS);

/// Shows the statements of each kernel, as it would be in a launch of its own.
void printKernelIR(const Program &P, const Target &T, const Tuning *Measured,
                   llvm::raw_ostream &OS);

struct ReferenceProgram {
  struct VectorForm {
    const InstructionSet *For;
    /// The scratch memory is each thread's own.
    int64_t ArenaBytes = 0, ScratchBytes = 0;
    /// The most work-groups that a kernel has.
    int64_t MaxGroups = 1;
  };
  std::string Source;
  /// That of the scalar form.
  int64_t ArenaBytes = 0;
  std::vector<VectorForm> VectorForms = {};
};

/// \p P as C++: in the scalar form, and in a vector form for each of \p Sets.
/// Those compute \p ForVectors, if given, which has the same ports and state.
ReferenceProgram generateReference(const Program &P, PlaceConstant Place,
                                   ArrayRef<Target> Sets = {},
                                   const Program *ForVectors = nullptr);

} // namespace nnc

#endif // NNC_CODEGEN_CODEGEN_H
