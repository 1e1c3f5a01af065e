//===- Vectorize.cpp - From scalars to vectors and wide reads -------------===//

#include "compiler/KernelIR/KernelExpr.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace nnc {
namespace {

class Vectorizer {
public:
  Vectorizer(Expr Lane, const Substitution &Vectors)
      : Lane(Lane), Lanes(unsigned(Lane.extent())), Vectors(Vectors),
        Done(Vectors) {}

  Expr run(Expr E) {
    if (Expr Known = Done.lookup(E))
      return Known;
    Expr Result = convert(E);
    Done[E] = Result;
    return Result;
  }

private:
  /// Whether \p E is arithmetic on positions alone.
  bool isPositional(Expr E) const {
    bool Plain = true;
    walk(E,
         [&](Expr Part) { Plain &= !Part.buffer() && !Vectors.count(Part); });
    return Plain;
  }

  Expr inLane(Expr E, unsigned Position) {
    if (isPositional(E))
      return substitute(E, Lane, Expr(int(Position)));
    return laneOf(run(E), Position);
  }

  template <typename Fn> Expr gather(Fn OfLane) {
    Index Parts;
    for (unsigned I = 0; I < Lanes; ++I)
      Parts.push_back(OfLane(I));
    return makeVector(Parts);
  }

  Expr convertRead(Expr E) {
    Expr Offset = E.operand(0), When = run(E.operand(1));
    if (When.lanes() == 1 && strideAlong(Offset, Lane) == 1)
      if (Expr First = run(Offset - Lane); First.lanes() == 1)
        return read(E.buffer(), First, Lanes, When, run(E.operand(2)));
    return gather([&](unsigned I) {
      return withOperands(E, {inLane(Offset, I), inLane(E.operand(1), I),
                              inLane(E.operand(2), I)});
    });
  }

  Expr convert(Expr E) {
    if (E == Lane)
      return gather([](unsigned I) { return Expr(int(I)); });
    if (E.is(Op::Read))
      return convertRead(E);
    // A condition on positions is often the same in all lanes.
    if (E.type() == Scalar::Bool && uses(E, Lane) && isPositional(E))
      return gather([&](unsigned I) { return inLane(E, I); });
    ExprNode Node = *E.node();
    Index Operands;
    for (Expr Operand : E.operands()) {
      Operands.push_back(run(Operand));
      Node.Lanes = std::max(Node.Lanes, Operands.back().lanes());
    }
    Node.Operands = Operands;
    return E.operands().equals(Operands) ? E : build(Node);
  }

  Expr Lane;
  unsigned Lanes;
  const Substitution &Vectors;
  Substitution Done;
};

/// \p Read less the constant term of its offset.
Expr atBaseOf(Expr Read) {
  LinearForm Base(Read.operand(0));
  Base.Constant = 0;
  ExprNode Node = *Read.node();
  Index Operands{Base.toExpr(), Read.operand(1), Read.operand(2)};
  Node.Operands = Operands;
  Node.Immediate = 0;
  return build(Node);
}

/// Combines reads that differ only in the constant part of their offsets.
void combineGroup(Expr Base, const std::map<int64_t, Expr> &Reads,
                  int64_t MaxBytes, Substitution &Combined) {
  for (auto [Start, First] : Reads) {
    const Buffer *From = First.buffer();
    int64_t Size = byteSize(First.type());
    int64_t Stride = Size / byteSize(From->Element);
    for (int64_t Count = MaxBytes / Size; Count > 1 && !Combined.count(First);
         Count /= 2) {
      bool Complete = isAligned(From, Base + Start, Count * Size);
      for (int64_t I = 0; Complete && I < Count; ++I)
        Complete = Reads.count(Start + I * Stride) != 0;
      if (!Complete)
        continue;
      ExprNode Wide = *First.node();
      Wide.Lanes = Count;
      Wide.Immediate = true;
      for (int64_t I = 0; I < Count; ++I)
        Combined[Reads.at(Start + I * Stride)] = laneOf(build(Wide), I);
    }
  }
}

} // namespace

Expr vectorize(Expr E, Expr Lane, const Substitution &Vectors) {
  return Vectorizer(Lane, Vectors).run(E);
}

void combineReads(llvm::MutableArrayRef<Expr> Values, int64_t MaxBytes) {
  llvm::MapVector<Expr, std::map<int64_t, Expr>> Groups;
  for (Expr Read : collect(Values, Op::Read))
    if (Read.lanes() == 1)
      Groups[atBaseOf(Read)][LinearForm(Read.operand(0)).Constant] = Read;
  Substitution Combined;
  for (auto &[Key, Reads] : Groups)
    combineGroup(Key.operand(0), Reads, MaxBytes, Combined);
  if (!Combined.empty())
    for (Expr &Value : Values)
      Value = substitute(Value, Combined);
}

} // namespace nnc
