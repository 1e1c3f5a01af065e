//===- AffineFit.cpp - Shorter arithmetic with the same results -----------===//

#include "AffineFit.h"

#include "compiler/IR/Program.h"
#include "compiler/Passes/Tabulate.h"

#include <cmath>

namespace nnc {
namespace {

/// Every result of a function of two codes.
class Results {
public:
  Results(Expr A, Expr B, function_ref<Expr(Expr, Expr)> Function)
      : As(A.range()), Bs(B.range()) {
    int64_t Row = Bs.Max - Bs.Min + 1, Count = (As.Max - As.Min + 1) * Row;
    const Buffer *Table = makeTable({0, Count - 1}, [&](Expr Pair) {
      return Function(cast(A.type(), Pair / Row + As.Min),
                      cast(B.type(), Pair % Row + Bs.Min));
    });
    for (int64_t I = 0; I < Count; ++I)
      Values.push_back(int32_t(Table->Contents.intAt(Table->Element, I)));
    auto [Least, Greatest] = std::minmax_element(Values.begin(), Values.end());
    Bounds = {*Least, *Greatest};
  }

  Range bounds() const { return Bounds; }

  /// A C for which `(P * a + Q * b + C) >> Shift`, clamped to bounds(), gives
  /// all results and never leaves 32 bits.
  std::optional<int64_t> offsetFor(int64_t P, int64_t Q, int Shift) const {
    const int64_t Unit = int64_t(1) << Shift;
    Range Feasible;
    const int32_t *Value = Values.data();
    for (int64_t A = As.Min; A <= As.Max; ++A) {
      for (int64_t B = Bs.Min; B <= Bs.Max; ++B, ++Value) {
        int64_t Least = *Value == Bounds.Min ? INT32_MIN : *Value * Unit;
        int64_t Greatest =
            *Value == Bounds.Max ? INT32_MAX : (*Value + 1) * Unit - 1;
        Feasible = {std::max(Feasible.Min, Least - P * A - Q * B),
                    std::min(Feasible.Max, Greatest - P * A - Q * B)};
      }
      if (Feasible.Min > Feasible.Max)
        return std::nullopt;
    }
    return Feasible.Min;
  }

private:
  Range As, Bs, Bounds;
  std::vector<int32_t> Values;
};

/// As many fractional bits as fit beside the values of \p Near.
int fractionBits(Plane Near, Range As, Range Bs) {
  double Largest = std::max({std::abs(Near.OfA), std::abs(Near.OfB)});
  for (int64_t A : {As.Min, As.Max})
    for (int64_t B : {Bs.Min, Bs.Max})
      Largest = std::max(Largest, std::abs(Near.at(A, B)));
  return 30 - std::ilogb(Largest + 2);
}

} // namespace

Expr fitAffine(Expr A, Expr B, Plane Near,
               function_ref<Expr(Expr, Expr)> Exact) {
  Expr Long = Exact(A, B);
  int Shift = fractionBits(Near, A.range(), B.range());
  if (Shift < 0 || collect(Long, Op::Rescale).empty())
    return Long;
  Results All(A, B, Exact);
  // The nearest slopes may miss a result that lies close to a tie.
  constexpr int Nudges[] = {0, 1, -1, 2, -2, 3, -3};
  for (int OnA : Nudges)
    for (int OnB : Nudges) {
      int64_t P = std::llround(std::ldexp(Near.OfA, Shift)) + OnA;
      int64_t Q = std::llround(std::ldexp(Near.OfB, Shift)) + OnB;
      if (std::optional<int64_t> C = All.offsetFor(P, Q, Shift)) {
        Expr Sum = A * int32_t(P) + B * int32_t(Q) + int32_t(*C);
        return cast(Long.type(),
                    clamp(Sum >> Shift, All.bounds().Min, All.bounds().Max));
      }
    }
  return Long;
}

} // namespace nnc
