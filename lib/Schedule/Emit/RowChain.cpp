//===- RowChain.cpp - Stages on rows that stay in registers ---------------===//
//
// Neighbouring work-items read a row once and share out its vectors. Shuffles
// give each of them the tuple of the row's statistics, such as its mean and its
// variance, so there is no barrier and no local memory.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

namespace nnc {
namespace {

class RowChain {
public:
  RowChain(KernelBuilder &B, const Stage &Last, const Schedule &Sched, Expr Id)
      : B(B), Sched(Sched), Lane(makeAxis("lane", Sched.VectorWidth)),
        InRow(B.let("in_row", Id % Sched.ItemsInRow)),
        Row(B.let("row", Id / Sched.ItemsInRow)),
        Length(Last.Axes[1].extent()) {}

  void reduce(Stage S) {
    useStatistics(S);
    Expr Total = B.let("part", ownPartOf(S));
    for (int64_t Mask = 1; Mask < Sched.ItemsInRow; Mask *= 2)
      Total = B.let("part", combine(S.How, Total, shuffleXor(Total, Mask)));
    for (const Store &Out : S.Stores) {
      Expr Value =
          substitute(predicate(Out.Value), {S.Axes[0], S.Result}, {Row, Total});
      Expr Read = read(Out.Target, 0);
      Statistics[Read] = B.let("statistic", cast(Read.type(), Value));
    }
  }

  void store(Stage S) const {
    useStatistics(S);
    SmallVector<StorePoint> Points;
    for (int64_t V = 0; V < vectors(); ++V)
      Points.push_back({{Row, columnOf(V)}, {}});
    emitStores(B, S, Points, Lane);
  }

private:
  int64_t vectors() const { return Sched.TileN / Sched.VectorWidth; }
  Expr numberOf(int64_t Vector) const {
    return Vector * Sched.ItemsInRow + InRow;
  }
  /// A vector beyond the row's end repeats the last one.
  Expr columnOf(int64_t Vector) const {
    return min(numberOf(Vector), Length / Sched.VectorWidth - 1) *
               Sched.VectorWidth +
           Lane;
  }

  void useStatistics(Stage &S) const {
    S.transform([&](Expr E) { return substitute(E, Statistics); });
  }

  /// This work-item's terms, combined.
  Expr ownPartOf(const Stage &S) const {
    Scalar Type = S.Result.type();
    Expr Terms;
    for (int64_t V = 0; V < vectors(); ++V) {
      Expr Term = substitute(predicate(cast(Type, S.Operand)),
                             {S.Axes[0], S.InnerAxes[0]}, {Row, columnOf(V)});
      Term = select(numberOf(V) < Length / Sched.VectorWidth, Term,
                    identityOf(S.How, Type));
      Term = vectorize(Term, Lane);
      Terms = Terms ? combine(S.How, Terms, Term) : Term;
    }
    Terms = B.let("terms", Terms);
    Expr Part = laneOf(Terms, 0);
    for (unsigned I = 1; I < Sched.VectorWidth; ++I)
      Part = combine(S.How, Part, laneOf(Terms, I));
    return Part;
  }

  KernelBuilder &B;
  const Schedule &Sched;
  Expr Lane, InRow, Row;
  int64_t Length;
  /// The value of each read of an earlier stage's result.
  Substitution Statistics;
};

} // namespace

void emitRowChain(KernelBuilder &B, ArrayRef<Stage> Stages,
                  const Schedule &Sched, const Team &Workers) {
  RowChain Emitter(B, Stages.back(), Sched, Workers.Id);
  unsigned FirstResult = nextVariableId();
  StmtList Body = B.capture([&] {
    for (const Stage &S : Stages.drop_back())
      Emitter.reduce(S);
    Emitter.store(Stages.back());
  });
  hoistReads(B, Body, FirstResult);
  B.append(std::move(Body));
}

} // namespace nnc
