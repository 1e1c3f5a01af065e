//===- Schedule.cpp - How a stage is spread over work-items ---------------===//

#include "compiler/Schedule/Schedule.h"

namespace nnc {

std::string Schedule::str() const {
  static constexpr const char *Units[] = {"", " dot", " matrix",
                                          " microkernel"};
  std::string Text =
      format("tile={}x{}x{} lanes={} step={}x{}{}", Planes, TileM, TileN,
             VectorWidth, TileK, UnrollK, Units[size_t(Multiplier)]);
  if (isAsync())
    Text += " async";
  if (isPipelined())
    Text += usesMatrixUnit() || Stages > 1 ? format(" stages={}", Stages)
                                           : " staged";
  if (DecodesInRegisters)
    Text += " decoding";
  if (CachesOperand)
    Text += " cached";
  if (PrefetchesEpilogue)
    Text += " early";
  if (LoopsOverBlocks)
    Text += StreamsBlocks ? " streamed" : " looped";
  if (MergesWindow)
    Text += " merged";
  if (PrefetchSteps)
    Text += format(" ahead={}", PrefetchSteps);
  if (Split.Parts > 1)
    Text += format(" {}={}:{}", Split.Interleaved ? "interleave" : "split",
                   Split.Axis, Split.Parts);
  if (Split.Merged > 1)
    Text += format(" merge={}", Split.Merged);
  return Text;
}

Shape tileOf(const Stage &S, const Schedule &Sched) {
  Shape Tile(S.Axes.size(), 1);
  Tile.back() = Sched.TileN;
  Tile.end()[-2] = Sched.TileM;
  if (Tile.size() > 2)
    Tile.end()[-3] = Sched.Planes;
  return Tile;
}

Shape tileCounts(const Stage &S, const Schedule &Sched) {
  Shape Counts = tileOf(S, Sched);
  for (size_t I = 0; I < Counts.size(); ++I)
    Counts[I] = ceilDiv(S.Axes[I].extent(), Counts[I]);
  return Counts;
}

} // namespace nnc
