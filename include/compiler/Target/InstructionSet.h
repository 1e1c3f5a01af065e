//===- InstructionSet.h - The C++ back end's processors ---------*- C++ -*-===//

#ifndef NNC_TARGET_INSTRUCTIONSET_H
#define NNC_TARGET_INSTRUCTIONSET_H

#include "compiler/Target/Target.h"

namespace nnc {

/// A built-in that runs a processor's matrix instructions along K, for a tile
/// of a product of bytes:
///
///   microkernel<rows, columns, step>(sums, operand, stride, weights, steps)
///
/// The weights are packed by step, vector of columns, run along K, and lane.
struct Microkernel {
  /// The largest tile, and the most elements of K in a step.
  int MaxRows, MaxColumns, MaxStep;
  /// The run of neighbours along K that each column has in the weights. A step
  /// is a multiple of it.
  int DepthInLane;
  /// Issue slots: for one row and one vector of columns in a step, and for a
  /// call.
  double StepCost, CallCost;
  StringRef Builtins;
};

/// A family of processors, for which the C++ back end writes vector code.
struct InstructionSet {
  StringRef Name;
  /// As in a target triple, and in the compilers' macro `__x86_64__`.
  StringRef Architecture;
  /// What a processor must have, by the names of bundle::hasFeature() and
  /// separated by commas.
  StringRef Features;
  /// What a C++ compiler may use of those, as its `target` attribute lists it.
  /// The built-ins reach the rest as assembly.
  StringRef CompilerFeatures;
  int VectorBytes, VectorRegisters;
  DotProduct Dot;
  /// With DotProduct::Bytes: the type of operand that takes one instruction.
  Scalar DotOperand;
  /// Whether a dot product of pairs is the quickest way to multiply 32-bit
  /// lanes that hold 16-bit values.
  bool MultipliesAsPairs;
  /// C++ that defines the operations on vectors.
  StringRef Builtins;
  const Microkernel *Matrix = nullptr;
  /// What a work-group can keep in the second-level cache.
  int CacheBytes = 192 << 10;

  SmallVector<StringRef> features() const;
  /// What the scheduler plans for.
  Target target() const;
};

/// For each architecture, the best first.
ArrayRef<InstructionSet> allInstructionSets();
/// Null if there is none of that name.
const InstructionSet *findInstructionSet(StringRef Name);
/// The one that nearly all processors of \p Architecture have, or null.
const InstructionSet *commonInstructionSet(StringRef Architecture);

} // namespace nnc

#endif // NNC_TARGET_INSTRUCTIONSET_H
