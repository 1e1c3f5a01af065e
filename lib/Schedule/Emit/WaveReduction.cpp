//===- WaveReduction.cpp - Combines partial results within a wave ---------===//

#include "Emitters.h"

namespace nnc {

Expr shuffleXor(Expr X, int64_t Mask) {
  Scalar Type = X.type();
  // Such as the tuple of a rank and a position, for an arg max.
  if (Type == Scalar::I64) {
    auto Word = [&](Expr Part) {
      return cast(Type, shuffleXor(cast(Scalar::I32, Part), Mask));
    };
    Expr High = Word(X >> 32);
    return High << 32 | (Word(X) & constantOf(Type, UINT32_MAX));
  }
  auto Convert = [&](Scalar To, Expr E) {
    return byteSize(Type) == 4 ? reinterpret(To, E, 1) : cast(To, E);
  };
  return Convert(Type, call("shuffle_xor", Scalar::I32, 1,
                            {Convert(Scalar::I32, X), Mask}));
}

void emitMergedStores(KernelBuilder &B, const Stage &S, const Schedule &Sched,
                      ArrayRef<StorePoint> Points, Expr Lane) {
  SmallVector<StorePoint> Merged;
  for (size_t Vectors = Sched.TileN / Sched.VectorWidth; !Points.empty();
       Points = Points.drop_front(Vectors)) {
    Expr Total;
    for (const StorePoint &Point : Points.take_front(Vectors))
      for (unsigned I = 0; I < Sched.VectorWidth; ++I) {
        Expr Part = laneOf(Point.Result, I);
        Total = Total ? combine(S.How, Total, Part) : Part;
      }
    Total = B.let("part", Total);
    for (int64_t Mask = 1; Mask * Sched.TileN < Sched.Split.Merged; Mask *= 2)
      Total = B.let("part", combine(S.How, Total, shuffleXor(Total, Mask)));
    StorePoint &First = Merged.emplace_back(Points.front());
    First.Result = Total;
    First.At.back() = substitute(First.At.back(), Lane, Expr(0));
  }
  B.when(eq(Merged[0].At.back() % Sched.Split.Merged, 0),
         [&] { emitStores(B, S, Merged, makeAxis("lane", 1)); });
}

} // namespace nnc
