//===- CommonStages.cpp - Computes equal tensors once ---------------------===//
//
// Each dynamic-range product quantizes its own operand, so a transformer's
// query, key and value projections would do the same three times.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/BufferUses.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Passes/ReplaceBuffers.h"

#include <map>

namespace nnc {
namespace {

class StageMerger {
public:
  explicit StageMerger(Block &Body) : Uses(Body) {}

  void run() {
    // By a stage's numbers and by its expressions.
    std::map<std::pair<Shape, std::vector<const ExprNode *>>, size_t> Seen;
    for (size_t Position = 0; Position < Uses.size(); ++Position) {
      Stage &S = Uses.stage(Position);
      if (!Merged.empty())
        replaceBuffers(S, Merged);
      if (!computesValue(S, Position))
        continue;
      auto [It, IsNew] =
          Seen.try_emplace({numbersOf(S), expressionsOf(S)}, Position);
      if (!IsNew && Uses.inSameBlock(It->second, Position))
        Merged[S.Stores[0].Target] = Uses.stage(It->second).Stores[0].Target;
    }
  }

private:
  /// Whether \p S defines one tensor, from tensors that do not change after it.
  bool computesValue(const Stage &S, size_t Position) const {
    if (S.Stores.size() != 1 || !S.definesWhole(S.Stores[0]))
      return false;
    const Buffer *Target = S.Stores[0].Target;
    return Uses.isValue(Target) &&
           llvm::all_of(Uses.of(Target).Readers,
                        [&](size_t Reader) { return Reader > Position; }) &&
           llvm::all_of(S.loads(), [&](Expr Load) {
             return llvm::all_of(
                        Uses.of(Load.buffer()).Writers,
                        [&](size_t Writer) { return Writer < Position; }) &&
                    Uses.of(Load.buffer()).Writers.size() <= 1;
           });
  }

  static Shape numbersOf(const Stage &S) {
    Shape Numbers{S.Form, int64_t(S.How), S.FactorOffset,
                  int64_t(S.Axes.size())};
    Numbers.append(extentsOf(S.Axes));
    Numbers.append(extentsOf(S.InnerAxes));
    return Numbers;
  }

  /// In variables that all stages share, so that equal ones are one object.
  std::vector<const ExprNode *> expressionsOf(const Stage &S) {
    Index Old = S.Axes, New;
    Old.append(S.InnerAxes);
    if (S.Result)
      Old.push_back(S.Result);
    for (Expr Var : Old) {
      Expr &Common =
          Variables[{New.size(), Var.type(), Var.range().Min, Var.range().Max}];
      if (!Common)
        Common = makeVariable(Var.name(), Var.type(), Var.range());
      New.push_back(Common);
    }
    std::vector<const ExprNode *> Nodes;
    for (Expr E : S.expressions())
      Nodes.push_back(substitute(E, Old, New).node());
    return Nodes;
  }

  BufferUses Uses;
  BufferMap Merged;
  std::map<std::tuple<size_t, Scalar, int64_t, int64_t>, Expr> Variables;
};

} // namespace

void mergeCommonStages(Program &P) {
  for (Entry &E : P.Entries)
    StageMerger(E.Body).run();
  removeDeadStages(P);
}

} // namespace nnc
