//===- StageSummary.h - A stage in numbers ----------------------*- C++ -*-===//
//
// A stage is summed up once, so that thousands of schedules can be compared
// without building any of them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_SCHEDULE_SEARCH_STAGESUMMARY_H
#define NNC_SCHEDULE_SEARCH_STAGESUMMARY_H

#include "compiler/Schedule/Schedule.h"

#include <array>

namespace nnc {

/// The last three axes of a flat stage, and its last inner axis.
enum Dimension : uint8_t { Plane, Row, Column, Depth };

/// A read or a store.
struct Access {
  static constexpr int64_t Irregular = -1;

  int64_t Bytes = 0;
  /// Elements between neighbours along each Dimension.
  std::array<int64_t, 4> Stride = {};
  /// Where windows overlap along an axis: the taps of one, and the taps by
  /// which the next is moved.
  std::array<int64_t, 3> Taps = {1, 1, 1}, Shift = {1, 1, 1};
  /// A number that divides the offset at column 0, and at depth 0.
  int64_t ColumnAlignment = 1, DepthAlignment = 1;
  int64_t BufferSize = 0;
  /// Whether it happens for each term, and not once for each result.
  bool InTerm = false;
  bool IsFactor = false, IsPacked = false, IsLocal = false, IsGuarded = false;
  bool IsStore = false;
};

struct StageSummary {
  Stage::Kind Form = Stage::Map;
  /// The product of the axes before the last three.
  int64_t Outer = 1;
  std::array<int64_t, 4> Extent = {1, 1, 1, 1};
  /// The inner axes before the last: their number, product and first extent.
  size_t WindowRank = 0;
  int64_t Window = 1, FirstWindow = 1;
  /// Neighbouring columns that a wave combines into one result.
  int64_t Merged = 1;
  SmallVector<Access, 8> Accesses;
  /// Instructions for each term, apart from combining it, and for each result.
  double TermWork = 0, StoreWork = 0;
  Scalar OperandType = Scalar::F32, FactorType = Scalar::F32,
         SumType = Scalar::F32;
  bool IsProduct = false, HasFactorOffset = false, IsInPlace = false;
  /// Whether a product's operand is read as it is stored, and its factor is a
  /// constant that can be packed.
  bool HasPlainSides = false;
  /// Whether its first axis chooses among several products' stores.
  bool IsStacked = false;

  StageSummary() = default;
  /// \p S must be flat.
  explicit StageSummary(const Stage &S);

  int64_t results() const {
    return Outer * Extent[Plane] * Extent[Row] * Extent[Column];
  }
  int64_t terms() const { return Window * Extent[Depth]; }
  bool reduces() const {
    return Form == Stage::Reduce || Form == Stage::Contract;
  }
  /// An unsigned factor is shifted by 128 for the instructions on bytes.
  Scalar signedFactorType() const {
    return FactorType == Scalar::U8 ? Scalar::I8 : FactorType;
  }
  bool hasPackedFactor() const;
  /// Whether a product's operand lies in rows of whole steps of \p TileK.
  bool hasPlainRows(int64_t TileK) const;
  /// The distinct bytes of global memory that it touches.
  double footprint() const;
  /// Those of the two stages that splitReduction() makes.
  std::pair<StageSummary, StageSummary> split(ReductionSplit Split) const;
};

} // namespace nnc

#endif // NNC_SCHEDULE_SEARCH_STAGESUMMARY_H
