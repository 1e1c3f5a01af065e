//===- InvertAccess.cpp - From an element to its point --------------------===//

#include "Fusion.h"

namespace nnc {
namespace {

/// A part of an axis: `Axis / Unit % Count`.
struct Digit {
  Expr Axis;
  int64_t Unit, Count;

  explicit Digit(Expr Atom) : Axis(Atom), Unit(1), Count(Atom.extent()) {
    if (Axis.is(Op::Mod) && Axis.operand(1).is(Op::Const))
      Axis = Axis.operand(0);
    if (Axis.is(Op::Div) && Axis.operand(1).is(Op::Const)) {
      Unit = Axis.operand(1).word();
      Axis = Axis.operand(0);
    }
  }
};

} // namespace

std::optional<Index> invertAccess(ArrayRef<Expr> Axes, Expr Access,
                                  const Buffer *B, Expr Offset) {
  LinearForm Form(Access);
  llvm::sort(Form.Terms, [](const auto &A, const auto &B) {
    return A.Coefficient < B.Coefficient;
  });
  SmallVector<std::pair<Digit, Expr>> Digits;
  int64_t Stride = 1;
  for (auto [Atom, Coefficient] : Form.Terms) {
    if (Coefficient != Stride || Atom.range().Min != 0)
      return std::nullopt;
    Digits.emplace_back(Digit(Atom), Offset / Stride % Atom.extent());
    Stride *= Atom.extent();
  }
  if (Form.Constant != 0 || Stride != B->size() ||
      Stride != elementCount(extentsOf(Axes)))
    return std::nullopt;

  llvm::stable_sort(
      Digits, [](auto &A, auto &B) { return A.first.Unit < B.first.Unit; });
  Index Point;
  for (Expr Axis : Axes) {
    Expr Position = 0;
    int64_t Covered = 1;
    for (auto [Part, Value] : Digits)
      if (Part.Axis == Axis && Part.Unit == Covered) {
        Position = Position + Value * Covered;
        Covered *= Part.Count;
      }
    if (Covered != Axis.extent())
      return std::nullopt;
    Point.push_back(Position);
  }
  return Point;
}

} // namespace nnc
