//===- LocalTile.cpp - An operand's steps in local memory -----------------===//

#include "Emitters.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {

LocalTile LocalTile::create(StringRef Name, Scalar Type, int64_t Slots,
                            int64_t Width, int64_t Depth,
                            bool LinesRunAlongDepth, bool IsSwizzled) {
  int64_t Size = (Width + (IsSwizzled ? 0 : PaddingElements)) * Depth;
  return {Buffer::create({Name.str(), Storage::Local, Type, {Slots, Size}}),
          Width, Depth, LinesRunAlongDepth, IsSwizzled};
}

int64_t LocalTile::lineBytes() const {
  int64_t Bytes = (LinesRunAlongDepth ? Depth : Width) * elementBytes();
  return IsSwizzled ? std::min(Bytes & -Bytes, MaxLineBytes)
                    : Bytes + PaddingElements * elementBytes();
}

Expr LocalTile::offsetOf(Expr Slot, Expr Across, Expr Along) const {
  Expr Line = LinesRunAlongDepth ? Across : Along;
  Expr InLine = LinesRunAlongDepth ? Along : Across;
  int64_t LineSize = lineBytes() / elementBytes();
  Expr Start = Slot * Memory->Dims[1] + Line * LineSize;
  if (!IsSwizzled)
    return Start + InLine;
  return Start + InLine / LineSize * (panelBytes() / elementBytes()) +
         swizzleLine(Line, InLine, LineSize, ChunkBytes / elementBytes());
}

Expr swizzleLine(Expr Line, Expr InLine, int64_t LineSize, int64_t ChunkSize) {
  constexpr int64_t MaxChunks = LocalTile::MaxLineBytes / LocalTile::ChunkBytes;
  int64_t Chunks = LineSize / ChunkSize;
  Expr Twist = Line / (MaxChunks / Chunks) % Chunks;
  return (InLine / ChunkSize % Chunks ^ Twist) * ChunkSize + InLine % ChunkSize;
}

bool isContiguousAlong(Expr Side, Expr Axis) {
  return llvm::all_of(collect(Side, Op::Read), [&](Expr Read) {
    return strideAlong(Read.operand(0), Axis) == 1;
  });
}

Stage prepareForPipeline(Stage S, const Schedule &Sched) {
  if (S.Form == Stage::Attend)
    return S;
  if (!Sched.usesMatrixUnit()) {
    constexpr int64_t RunOfTap = 16;
    S = mergeWindow(std::move(S), RunOfTap);
  } else {
    // Whole chunks for each row of weights keep every copy aligned.
    S = withSignedFactor(std::move(S));
    Expr Depth = mergeAxes(S, "r", S.InnerAxes);
    Expr Padded = makeAxis(
        "r",
        int64_t(llvm::alignTo(Depth.extent(), LocalTile::ChunkBytes /
                                                  byteSize(S.Factor.type()))));
    S.substitute(Depth, Padded);
    S.InnerAxes = {Padded};
    S.Operand = guardSide(S.Operand, Padded < Depth.extent());
    S.Factor = guardSide(S.Factor, Padded < Depth.extent(), 0);
  }
  Index Order{S.Axes.back(), S.InnerAxes[0]};
  if (!Sched.usesMatrixUnit())
    std::swap(Order[0], Order[1]);
  if (isConstantData(S.Factor))
    if (Expr Packed = pack(predicate(S.Factor), Order))
      S.Factor = Packed;
  return S;
}

SmallVector<LocalTile, 3> createTiles(const Stage &Block,
                                      const Schedule &Sched) {
  int64_t Slots = Sched.Stages * Sched.Split.Parts;
  if (!Sched.usesMatrixUnit())
    return {LocalTile::create("operands", Scalar::F32, Slots, Sched.blockM(),
                              Sched.TileK, false, false),
            LocalTile::create("factors", Scalar::F32, Slots, Sched.blockN(),
                              Sched.TileK, false, false)};
  const MatrixInstruction &I = *Sched.Instruction;
  // The matrix unit can transpose a B of 16-bit elements as it reads it.
  auto TileOfB = [&](StringRef Name, Expr Side, Expr Across, int64_t Width,
                     int64_t Depth) {
    bool Transposes = byteSize(I.TypeB) == 2 && isContiguousAlong(Side, Across);
    return LocalTile::create(Name, I.TypeB, Slots, Width, Depth, !Transposes,
                             true);
  };
  if (Block.Form != Stage::Attend) {
    LocalTile Operands = LocalTile::create(
        "operands", I.TypeA, Slots, Sched.blockM(), Sched.TileK, true, true);
    Operands.IsCached = Sched.CachesOperand;
    if (Sched.DecodesInRegisters)
      return {Operands};
    return {Operands, TileOfB("factors", Block.Factor, Block.Axes.back(),
                              Sched.blockN(), Sched.TileK)};
  }
  auto Depth = int64_t(llvm::alignTo(Block.Score.Axis.extent(), I.K));
  return {
      LocalTile::create("queries", I.TypeA, 1, Sched.blockM(), Depth, true,
                        true),
      TileOfB("keys", Block.Score.Key, Block.InnerAxes[0], Sched.TileK, Depth),
      TileOfB("values", Block.Factor, Block.Axes.back(), Sched.TileN,
              Sched.TileK)};
}

} // namespace nnc
