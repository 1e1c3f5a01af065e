//===- Dice.cpp - Numbers that are worth trying ---------------------------===//

#include "Fuzzer.h"

#include <cmath>

namespace nnc::fuzz {

int64_t Dice::integer(int64_t Old) {
  constexpr int Edges[] = {7,  8,  10, 12, 15, 16, 20,
                           24, 28, 30, 31, 32, 62, 63};
  uint64_t Nudge = below(3) - 1;
  switch (below(8)) {
  case 0:
  case 1:
    return int64_t(uint64_t(Old) + (Nudge ? Nudge : uint64_t(Old)));
  case 2:
    return int64_t(below(256));
  case 3:
    return int64_t((uint64_t(1) << among(Edges)) + Nudge);
  case 4:
    return int64_t(Nudge - (uint64_t(1) << among(Edges)));
  case 5:
    return 0;
  default:
    return int64_t(below(12)) - 2;
  }
}

double Dice::real(double Old) {
  constexpr double Edges[] = {0,    -0.0,  1,        -1,        1e-45,
                              3e38, -3e38, INFINITY, -INFINITY, NAN};
  if (oneIn(3))
    return among(Edges);
  int Reach = oneIn(2) ? 20 : 140;
  return std::ldexp(oneIn(2) ? Old : 1, int(below(2 * Reach)) - Reach);
}

} // namespace nnc::fuzz
