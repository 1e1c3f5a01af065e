//===- TestVector.h - The tensors of a bundle's self-check ------*- C++ -*-===//
//
// Shared by the compiler, which makes test vectors, and the runtime, which runs
// them. A complex element counts as two scalars.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_BUNDLE_TESTVECTOR_H
#define NNC_BUNDLE_TESTVECTOR_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace nnc::manifest {
enum class ElementType : uint8_t;
} // namespace nnc::manifest

namespace nnc::bundle {

/// How often a While may iterate in a test vector.
constexpr int64_t MaxTestIterations = 1000;

size_t scalarBytes(manifest::ElementType Type);

/// Scalar number \p Index of a tensor, as a number.
double scalarAt(manifest::ElementType Type, const uint8_t *Data, size_t Index);

/// Fills \p Data, the test vector's input number \p Input, with a fixed
/// pseudo-random choice among the scalars of \p Pool, which is not empty.
void drawTestInput(manifest::ElementType Type, size_t Input,
                   const uint8_t *Pool, size_t PoolBytes, uint8_t *Data,
                   size_t Bytes);

/// Which of an output's \p Scalars the sample number \p Sample of \p Samples
/// stands for. There are no more samples than scalars.
size_t samplePosition(size_t Sample, size_t Samples, size_t Scalars);

/// How far a right device's output may be from the expected one.
struct Tolerance {
  double Distance;
  /// The largest magnitude among the finite scalars.
  double Peak;
  bool AllFinite;
};

/// What the runs of an entry gave for one output. The first is the plain run;
/// any others had their inputs nudged and their operations rounded up or down.
struct OutputRuns {
  manifest::ElementType Type;
  size_t Scalars;
  std::vector<const uint8_t *> Data;

  double value(size_t At) const { return scalarAt(Type, Data[0], At); }
  /// Not finite unless the scalar is finite in every run.
  double spread(size_t At) const;
  /// \p Share of the peak, and more the further the runs are apart.
  Tolerance tolerance(double Share) const;
};

} // namespace nnc::bundle

#endif // NNC_BUNDLE_TESTVECTOR_H
