//===- Planner.h - The steps of planDispatches() ----------------*- C++ -*-===//

#ifndef NNC_SCHEDULE_DISPATCH_PLANNER_H
#define NNC_SCHEDULE_DISPATCH_PLANNER_H

#include "compiler/Schedule/Dispatch.h"

namespace nnc {

/// How many of a stage's schedules a tuner gets to choose from.
constexpr size_t TunedCandidates = 200;
/// A product of fewer results stays in the cache or is fused in local memory,
/// and waits for its constants longer than for its arithmetic.
constexpr int64_t MinLargeResults = 1 << 21;
/// About what an H100's shared cache keeps of one tensor. Most GPUs keep less.
constexpr int64_t MinUncachedBytes = 30 << 20;

void layOutSharedWeights(std::vector<Entry> &Entries, const Target &T);

/// Rewrites each stage for \p T, before any is split or grouped.
void prepareStages(Block &Body, const Target &T,
                   int64_t LargeResults = MinLargeResults);

/// Rewrites the products whose weights stay as their file has them.
void adaptToStoredWeights(Block &Steps, const Target &T);
/// How C++ does that for the product \p S, after adding to \p Steps what it
/// needs first. False if its columns are no whole panels.
bool readFromPanels(Block &Steps, Stage &S);

/// Joins neighbouring products that differ only in their weights and stores.
void stackProducts(Block &Steps);

/// Rewrites the convolutions that Winograd's algorithm makes faster.
void chooseWinograd(Block &Steps, const Target &T, const Tuning *Measured);

/// Joins a large product and the one whose result is added to it, along K.
void joinSummedProducts(Block &Body, int64_t LargeResults);

/// If \p S is a large product, moves the bias, the rounding and the zero point
/// of its rescales into one constant for each channel.
void foldRescales(Stage &S, int64_t LargeResults);

/// Splits the reductions whose results are too few to fill the device, into a
/// stage of partial results and one that combines them.
void splitLongReductions(Block &Steps, const Substitution &Nominal,
                         const Target &T);

/// If \p Sum adds up some values x, and \p Squares then adds up (x - c)^2,
/// these stages do the same as a reduction over tuples. The first two give each
/// of \p Parts runs of x its mean and its squared deviations, and fit one tiled
/// kernel. The others merge those tuples without reading x again.
std::optional<std::array<Stage, 4>> splitMoments(Stage Sum, Stage Squares,
                                                 int64_t Parts);

/// Where \p S stores only halves, computes its activations with the target's
/// `fast_exp2` and `fast_reciprocal`.
void approximateActivations(Stage &S);

/// Groups the stages of \p Body into kernels, and marks those that should be
/// phases. See SizeTier::Nominal.
std::vector<Dispatch> planKernels(Block &Body, const Substitution &Nominal,
                                  const Target &T, const Tuning *Measured);
/// The same for some runs of its steps, which must have no control flow. They
/// are phases wherever they can be.
std::vector<std::vector<Dispatch>>
planKernelsBetween(Block &Body, ArrayRef<std::pair<size_t, size_t>> Runs,
                   const Target &T, const Tuning *Measured);
/// In place of planKernels(), if \p Body is a decoder's step on a GPU.
std::optional<std::vector<Dispatch>>
planVectorKernels(Block Body, const Target &T, const Tuning *Measured);
/// See Tuning::SweepCount.
std::vector<Dispatch> sweepKernels(const Block &Body, const Target &T,
                                   const Tuning &Known);

/// Turns around the order of a kernel's work-groups where it reads a tensor
/// that has just been written and that only partly fits the shared cache.
void alternateDirections(llvm::MutableArrayRef<Dispatch> Steps,
                         int64_t UncachedBytes);

/// Stores the tensors that large products read as the tiles that they fill.
/// \p OwnsWeights if no other entry expects the same layout of those.
void layOutPanels(std::vector<Dispatch> &Steps, bool OwnsWeights,
                  const Target &T);

/// The launch policy: joins each run of phases into persistent kernels.
void formPersistentKernels(std::vector<Dispatch> &Steps);

} // namespace nnc

#endif // NNC_SCHEDULE_DISPATCH_PLANNER_H
