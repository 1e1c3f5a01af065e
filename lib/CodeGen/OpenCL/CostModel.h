//===- CostModel.h - Estimates a kernel's time ------------------*- C++ -*-===//
//
// A stage is summed up once, in numbers, so that thousands of schedules can be
// compared without building any of them.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_OPENCL_COSTMODEL_H
#define NNC_CODEGEN_OPENCL_COSTMODEL_H

#include "Schedule.h"

#include <array>
#include <cmath>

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

struct Profile {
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

  Profile() = default;
  /// \p S must be flat.
  explicit Profile(const Stage &S);

  int64_t results() const {
    return Outer * Extent[Plane] * Extent[Row] * Extent[Column];
  }
  int64_t terms() const { return Window * Extent[Depth]; }
  bool reduces() const {
    return Form == Stage::Reduce || Form == Stage::Contract;
  }
  bool hasPackedFactor() const;
  /// The distinct bytes of global memory that it touches.
  double footprint() const;
  /// Those of the two stages that splitReduction() makes.
  std::pair<Profile, Profile> split(ReductionSplit Split) const;
};

/// What one work-group spends. On a CPU, a wave is one work-item.
struct Cost {
  /// Instructions, counted once for each wave.
  double Issue = 0;
  /// Cycles of the unit that loads and stores, and of the matrix unit.
  double Memory = 0, Matrix = 0;
  /// Cycles from start to end, if nothing else runs.
  double Latency = 0;
  /// Bytes from beyond the compute unit's own cache.
  double Traffic = 0;
  double Registers = 0;
  int64_t LocalBytes = 0;

  /// One stage after another.
  Cost &operator+=(const Cost &Next);
  Cost operator*(double Times) const;
};

/// \p P's cost for a group of \p GroupSize, leaving the schedule's split aside.
Cost estimate(const Profile &P, const Schedule &How, int GroupSize,
              const Target &T);

/// Cycles for \p Groups work-groups, which together touch \p Footprint bytes;
/// infinite if one does not fit the device.
double estimateKernel(const Cost &Group, int64_t Groups, int GroupSize,
                      double Footprint, const Target &T);

/// A kernel's cycles in a launch of its own, and as a leg of a relay.
struct Duration {
  double Alone = INFINITY, AsLeg = INFINITY;

  /// The better of the two, with what it costs to leave a relay.
  double rank(const Target &T) const;
};
Duration estimateDuration(const Cost &Group, int64_t Groups, int GroupSize,
                          double Footprint, const Target &T);

/// What a kernel that takes \p Cycles adds to a run.
double withLaunch(double Cycles, const Target &T);

/// How a relay's work-groups stand in for those of a leg.
struct LegLayout {
  /// Each share is this many of the leg's work-groups.
  int64_t Shares, GroupsInShare;
  /// How many of those run side by side; 0 if not even one fits.
  int64_t Teams;
};
LegLayout layOutLeg(int64_t Groups, int GroupSize, int64_t LocalBytes,
                    const Target &T);

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_COSTMODEL_H
