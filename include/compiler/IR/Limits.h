//===- Limits.h - What nnc refuses to compile -------------------*- C++ -*-===//
//
// docs/limits.md states these for users. A limit may rise, but never fall.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_IR_LIMITS_H
#define NNC_IR_LIMITS_H

#include <cstddef>
#include <cstdint>

namespace nnc {

/// The largest rank of a model's tensor.
constexpr size_t MaxRank = 8;
/// A tensor has fewer elements than this, as indices are 32 bits wide.
constexpr int64_t MaxElements = INT32_MAX;

/// The most nodes that a graph's entries may have together, with each call
/// counting for all of its function's.
constexpr size_t MaxNodes = 250'000;
/// The same for their tensors and the uses of those.
constexpr size_t MaxTensorsAndUses = 16 * MaxNodes;
/// How deep control flow and composites may nest.
constexpr size_t MaxCallDepth = 32;
/// How often one While may iterate, unless a session says otherwise.
constexpr int64_t MaxLoopIterations = 1'000'000;

/// Integer layer normalization divides 2^20 by the number of cells.
constexpr int64_t MaxLstmCells = 1 << 20;
constexpr int64_t MaxFourierLength = 1 << 20;
/// The first values of a batch's state have fewer elements than this.
constexpr int64_t MaxInitialElements = 1 << 27;

/// A fuzzer runs too slowly to reach the real limits on work and memory.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr int64_t LimitDivisor = 512;
#else
constexpr int64_t LimitDivisor = 1;
#endif

/// A limit that grows with the job: a base, and more for each byte of input.
struct GrowingLimit {
  int64_t Base;
  int64_t PerByte;

  constexpr int64_t at(int64_t Bytes) const {
    return (Base + PerByte * Bytes) / LimitDivisor;
  }
};

/// The bytes that a graph may take, by the size of its file.
constexpr GrowingLimit MaxGraphBytes{512 << 20, 32};
/// The bytes of the splat and random constants in a `.nnir` text.
constexpr int64_t MaxGeneratedBytes = (256 << 20) / LimitDivisor;
/// The bytes that a pass may compute from constants, and the scalar operations
/// that this may take, by the size of the model's constants.
constexpr GrowingLimit MaxFoldedBytes{256 << 20, 16};
constexpr GrowingLimit MaxFoldingWork{256 << 20, 1024};

} // namespace nnc

#endif // NNC_IR_LIMITS_H
