//===- Tiling.h - Cuts stages into tiles and partial sums -------*- C++ -*-===//
//
// These say what is legal. Whether it pays is for a cost model to judge.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_PASSES_TILING_H
#define NNC_PASSES_TILING_H

#include "compiler/IR/Program.h"

namespace nnc {

/// Stages that run once for each point of Grid, on a tile of their own.
struct TiledStages {
  Index Grid;
  std::vector<Stage> Stages;
  /// For each start of a tile, what it would be if none stepped back.
  Substitution Unstepped = Substitution();
};

/// Whether \p S can compute any part of its results on demand.
bool canComputeOnDemand(const Stage &S);

/// Cuts the last of \p Stages into tiles of \p Tile points. The others, whose
/// results nothing else may use, compute what each tile needs, with its halo,
/// in local memory. A last tile that would stick out steps back instead.
TiledStages tileStages(ArrayRef<Stage> Stages, ArrayRef<int64_t> Tile);

/// The same for one stage, except that a last tile sticks out: there it reads
/// no memory, and stores nothing.
TiledStages tileWithGuards(Stage S, ArrayRef<int64_t> Tile);

/// \p Side of a contraction where \p Inside holds. Elsewhere it reads nothing,
/// and is \p Fill or, without one, any finite value.
Expr guardSide(Expr Side, Expr Inside, Expr Fill = {});

/// Makes the terms that the mask of \p S leaves out neutral, so that a schedule
/// is free to compute them.
void guardByMask(Stage &S);

struct AttentionTiling {
  /// The queries of a tile, and the keys that it takes at a time.
  int64_t Queries, Keys;
  /// Whether each step first copies its keys, transposed, so that the first
  /// product can run on vectors of them.
  bool TransposesKeys;
  /// How many tiles take turns at the steps along the keys.
  int64_t Parts = 1;
};

/// Ordinary stages that run once for each point of Grid.
struct TiledAttention {
  Index Grid;
  Block Body;
  /// The buffers between them.
  SmallVector<const Buffer *> Scratch;
  /// With several parts, this map combines them and does the stores.
  Stage Combination;
};

/// The online softmax: a loop over the keys of the Attend \p S that rescales
/// its running sums whenever their maximum grows.
TiledAttention tileAttention(const Stage &S, AttentionTiling Tile,
                             Storage Scratch);

struct ReductionSplit {
  /// The inner axis that is shared out, and among how many.
  size_t Axis = 0;
  int64_t Parts = 1;
  /// Whether the parts take turns, and make the last axis, instead of each
  /// taking one run and making the first.
  bool Interleaved = false;
  /// With interleaving, this many neighbouring parts share one place in the
  /// buffer. Whoever runs the first stage must combine them before the store.
  int64_t Merged = 1;
};

/// A stage that reduces each part of \p S into a new buffer, and one that
/// combines the parts and does the stores. A contraction must split evenly.
std::pair<Stage, Stage> splitReduction(const Stage &S, ReductionSplit Split,
                                       Storage Partials);

} // namespace nnc

#endif // NNC_PASSES_TILING_H
