//===- BoundAttention.cpp - Attention over the filled part of a cache -----===//
//
// A generation entry's mask hides the rows from the position on, however the
// model spells or rebuilds that mask. So those keys need not be read at all.
//
//===----------------------------------------------------------------------===//

#include "../Fusion/Fusion.h"

#include "compiler/IR/Interpreter.h"
#include "compiler/Passes/Generation.h"
#include "compiler/Passes/Passes.h"

namespace nnc {
namespace {

/// Whether key N of the Attend \p S is row N of a state of \p Capacity rows.
bool attendsToCache(const Stage &S, int64_t Capacity) {
  Expr Key = S.InnerAxes[0];
  return Key.extent() == Capacity &&
         llvm::any_of(collect(S.Score.Key, Op::Load), [&](Expr Load) {
           return Load.buffer()->Kind == Storage::State &&
                  llvm::is_contained(Load.operands(), Key);
         });
}

const Buffer *stateNamed(const Program &P, StringRef Name) {
  auto Found = llvm::find(P.StateNames, Name);
  return Found == P.StateNames.end() ? nullptr
                                     : P.States[Found - P.StateNames.begin()];
}

/// Makes two axes of the one at \p Place, of which the second has \p Inner
/// positions.
void splitAxis(Stage &S, size_t Place, int64_t Inner) {
  Expr Whole = S.Axes[Place];
  Index Parts = makeAxes("h", {Whole.extent() / Inner, Inner});
  S.Axes[Place] = Parts[1];
  S.Axes.insert(S.Axes.begin() + Place, Parts[0]);
  S.substitute(Whole, Parts[0] * Inner + Parts[1]);
}

/// The N of the first `Axis / N` or `Axis % N` in \p E that divides the axis.
std::optional<int64_t> divisorOf(Expr Axis, Op Kind, Expr E) {
  for (Expr Part : collect(E, Kind))
    if (std::optional<int64_t> N = Part.operand(1).asInt();
        Part.operand(0) == Axis && N > 1 && Axis.extent() % *N == 0)
      return N;
  return std::nullopt;
}

/// With one token, the heads that read one group's keys become the queries, and
/// so share their reads.
void shareGroupedKeys(Stage &S) {
  Expr Query = S.Axes.end()[-2];
  for (size_t I = 0; Query.extent() == 1 && I + 2 < S.Axes.size(); ++I) {
    Expr Heads = S.Axes[I];
    std::optional<int64_t> InGroup = divisorOf(Heads, Op::Div, S.Score.Key);
    if (!InGroup && Heads.extent() > 1 && !uses(S.Score.Key, Heads))
      InGroup = Heads.extent();
    if (!InGroup)
      continue;
    splitAxis(S, I, *InGroup);
    if (Expr Member = S.Axes[I + 1];
        !uses(S.Score.Key, Member) && !uses(S.Factor, Member))
      std::swap(S.Axes[I + 1], S.Axes.end()[-2]);
    return;
  }
}

bool countsFromZero(const Buffer *B) {
  for (int64_t I = 0; B->Contents && I < B->size(); ++I)
    if (readWord(B->Element, B->Contents.bytes().data(), I) != Word(I))
      return false;
  return B->Kind == Storage::Constant && B->Contents;
}

/// \p E with formulas in place of the lists of positions that it reads.
Expr inlinePositions(const BufferUses &Uses, Expr E) {
  return rewrite(E, [&](Expr Load) {
    if (!Load.is(Op::Load) || !isInteger(Load.type()) ||
        Load.operands().empty())
      return Load;
    const Buffer *B = Load.buffer();
    if (countsFromZero(B))
      return cast(B->Element, offsetOf(Load));
    if (!Uses.isValue(B))
      return Load;
    const Stage &Writer = Uses.stage(Uses.of(B).Writers[0]);
    const Store &Out = Writer.Stores[0];
    auto IsSettled = [&](Expr Read) {
      return Read.buffer()->Kind == Storage::Constant ||
             Uses.isValue(Read.buffer());
    };
    if (Writer.Form != Stage::Map || Writer.Stores.size() > 1 ||
        !Writer.definesWhole(Out) || !llvm::all_of(Writer.loads(), IsSettled))
      return Load;
    return inlinePositions(Uses,
                           substitute(Out.Value, Writer.Axes, Load.operands()));
  });
}

/// Ends each query's keys at its own position, if the mask shows that.
void boundByCausality(const BufferUses &Uses, Stage &S) {
  // With fewer tokens, it gains more that a block has several heads' queries.
  constexpr int64_t MinTokens = 128;
  S.Operand = inlinePositions(Uses, S.Operand);
  if (std::optional<int64_t> Tokens =
          divisorOf(S.Axes.end()[-2], Op::Mod, S.Operand);
      Tokens >= MinTokens)
    splitAxis(S, S.Axes.size() - 2, *Tokens);
  foldCausalMask(S);
}

/// Each key would repeat a query's arithmetic, such as its rotation. Stored
/// beforehand, the query can also become a half for the matrix unit.
void storeComputedQueries(Block &Steps) {
  for (Step &S : std::exchange(Steps, {})) {
    Stage::NestedProduct &Score = S.Work.Score;
    if (S.Work.Form == Stage::Attend && S.Work.freeVariables().empty() &&
        !Score.Query.is(Op::Load)) {
      Index Axes = S.Work.Axes;
      Axes.back() = Score.Axis;
      Score.Query = materialize(Steps, S.Work, Axes, Score.Query);
    }
    Steps.push_back(std::move(S));
  }
}

} // namespace

Expr materialize(Block &Steps, const Stage &User, const Index &Axes,
                 Expr Value) {
  Stage Copy;
  Copy.Axes = makeAxes("i", extentsOf(Axes));
  Copy.Origins = User.Origins;
  const Buffer *To =
      Buffer::create({"t", Storage::Temporary, Value.type(), extentsOf(Axes)});
  Copy.Stores.push_back({To, Copy.Axes, substitute(Value, Axes, Copy.Axes)});
  Steps.push_back(Step::compute(std::move(Copy)));
  return load(To, Axes);
}

void boundAttention(Program &P) {
  const Buffer *Position = stateNamed(P, generation::Position),
               *Tokens = stateNamed(P, generation::Tokens);
  if (!Position || !Tokens)
    return;
  int64_t Capacity = Tokens->size() - 1;
  for (Entry &E : P.Entries) {
    BufferUses Uses(E.Body);
    if (Uses.of(Position).Writers.empty())
      continue;
    // What grows with the conversation is small beside the attention, and a
    // step's kernels are planned for fixed sizes.
    forEachStage(E.Body, [](Stage &S) {
      for (Store &Out : S.Stores)
        Out.Needed = boolean(true);
    });
    // A scale on the keys must not cost a copy of the whole cache.
    inlineMaps(Uses, /*OnlyViews=*/false);
    for (size_t I = Uses.of(Position).Writers.back(); I < Uses.size(); ++I)
      if (Stage &S = Uses.stage(I);
          S.Form == Stage::Attend && attendsToCache(S, Capacity)) {
        Expr Filled = max(load(Position, Expr(0)), 1);
        boundByCausality(Uses, S);
        if (collect(S.InnerExtent, Op::Load).empty())
          S.InnerExtent = min(S.InnerExtent, Filled);
        shareGroupedKeys(S);
      }
    storeComputedQueries(E.Body);
  }
  removeDeadStages(P);
}

} // namespace nnc
