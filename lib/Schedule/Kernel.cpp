//===- Kernel.cpp - Scheduled stages that run as one launch ---------------===//

#include "compiler/Schedule/Kernel.h"

#include "Emit/Emitters.h"
#include "Search/Choices.h"

namespace nnc {

void Kernel::append(Block &Steps, const Stage &S, const Schedule &Sched,
                    const Target &T) {
  if (Sched.Multiplier == Unit::Microkernel) {
    Stage Product = S;
    if (auto Gather = gatherRows(Product, Sched, T))
      append(Steps, Gather->first, Gather->second, T);
    Schedules.push_back(Sched);
    return Steps.push_back(Step::compute(std::move(Product)));
  }
  Schedules.push_back(Sched);
  if (Sched.Split.Parts == 1)
    return Steps.push_back(Step::compute(S));
  // A pipelined stage's inner axes have become one.
  ReductionSplit Split = Sched.Split;
  Split.Axis = std::min(Split.Axis, S.InnerAxes.size() - 1);
  auto [Parts, Whole] = splitReduction(S, Split, Storage::Local);
  if (Sched.Split.Merged == Sched.Split.Parts) {
    // Nothing is left to combine.
    Parts.Result = S.Result;
    Parts.Stores = S.Stores;
    return Steps.push_back(Step::compute(std::move(Parts)));
  }
  Steps.push_back(Step::compute(std::move(Parts)));
  Expr Partial = Whole.Operand;
  Whole.Operand =
      cast(Partial.type(), read(Partial.buffer(), Partial.operand(0)));
  append(Steps, Whole, scheduleCombination(StageSummary(Whole), GroupSize, T),
         T);
}

PhaseLayout Kernel::layOutAsPhase(const Target &T) const {
  PhaseLayout Layout =
      layOutPhase(Groups, GroupSize, Local.Bytes, isAsync(), T);
  assert(Layout.Teams > 0 && "the kernel does not fit a persistent one");
  // Further chunks go to the compute units that one chunk leaves idle.
  Layout.Tasks = std::min<int64_t>(
      ceilDiv(groups().range().Max, Layout.GroupsInTask), T.Model.ComputeUnits);
  return Layout;
}

Kernel makeKernel(const Stage &S, const KernelSchedule &Chosen,
                  const Target &T) {
  Kernel K;
  K.GroupSize = Chosen.GroupSize;
  K.IsSpread = Chosen.BlockM == 0;
  if (K.IsSpread) {
    K.Groups = ceilDiv(elementCount(tileCounts(S, Chosen.Sched)), K.GroupSize);
    K.append(K.Body, S, Chosen.Sched, T);
    return K;
  }
  const Schedule &Sched = Chosen.Sched;
  Shape Block = tileOf(S, {Sched.Planes, Chosen.BlockM, Chosen.BlockN});
  TiledStages Tiled = Sched.isPipelined()
                          ? tileWithGuards(prepareForPipeline(S, Sched), Block)
                          : tileStages(S, Block);
  K.Grid = Tiled.Grid;
  K.Unstepped = Tiled.Unstepped;
  K.Groups =
      Sched.LoopsOverBlocks ? Chosen.Groups : elementCount(extentsOf(K.Grid));
  K.append(K.Body, Tiled.Stages[0], Sched, T);
  if (Sched.isPipelined())
    K.Tiles = createTiles(K.Body[0].Work, Sched);
  return K;
}

int64_t localAlignmentOf(ArrayRef<LocalTile> Tiles) {
  constexpr int64_t WidestVector = 32;
  return !Tiles.empty() && Tiles[0].IsSwizzled ? LocalTile::SwizzleAlignment
                                               : WidestVector;
}

MemoryPlan planLocalMemory(ArrayRef<Step> Steps, const Target &T,
                           ArrayRef<LocalTile> Tiles) {
  MemoryPlanner Planner(
      [](const Buffer *B) { return B->Kind == Storage::Local; });
  for (const LocalTile &Tile : Tiles)
    Planner.touch(Tile.Memory);
  Planner.advance();
  // A lone work-item has no barriers, without which a compiler may reorder
  // accesses of different types to the same place.
  if (T.isCPU())
    Planner.touch(Steps);
  else
    Planner.follow(Steps);
  return Planner.finish(
      std::max<int64_t>(localAlignmentOf(Tiles), T.VectorBytes));
}

} // namespace nnc
