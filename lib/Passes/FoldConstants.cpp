//===- FoldConstants.cpp - Computes now what needs no input ---------------===//

#include "compiler/IR/FoldingBudget.h"
#include "compiler/IR/Interpreter.h"
#include "compiler/Passes/BufferUses.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Passes/ReplaceBuffers.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc {
namespace {

/// A larger result is folded only if it is not much larger than its inputs, so
/// that a fill or a broadcast stays a formula instead of bloating the bundle.
constexpr int64_t SmallElements = 1 << 16;
constexpr int64_t MaxGrowth = 16;
/// More work than this is left to the device.
constexpr int64_t MaxPoints = int64_t(1) << 30;

class Folder {
public:
  Folder(Block &Body, FoldingBudget &Budget) : Uses(Body), Budget(Budget) {}

  void run() {
    for (size_t Position = 0; Position < Uses.size(); ++Position) {
      Stage &S = Uses.stage(Position);
      replaceBuffers(S, Folded);
      if (S.Stores.size() == 1 && isComplete(S.Stores[0].Target, Position))
        tryFold(S.Stores[0].Target);
    }
  }

private:
  /// Whether \p B has its one final value after the stage at \p Position.
  bool isComplete(const Buffer *B, size_t Position) const {
    const BufferUses::Accesses &Of = Uses.of(B);
    return B->Kind == Storage::Temporary && !Of.IsCondition &&
           Of.Writers.back() == Position &&
           llvm::all_of(
               Of.Writers,
               [&](size_t W) { return Uses.inSameBlock(W, Position); }) &&
           llvm::all_of(Of.Readers, [&](size_t R) { return R > Position; });
  }

  void tryFold(const Buffer *B) {
    ArrayRef<size_t> Writers = Uses.of(B).Writers;
    int64_t InputElements = 0;
    bool InputsAreStored = true;
    for (size_t Position : Writers) {
      const Stage &S = Uses.stage(Position);
      if (S.Stores.size() != 1 || !S.freeVariables().empty() ||
          S.points() > MaxPoints)
        return;
      for (Expr Load : S.loads()) {
        if (Load.buffer()->Kind != Storage::Constant)
          return;
        InputElements += Load.buffer()->size();
        InputsAreStored &= bool(Load.buffer()->Contents);
      }
    }
    if (B->size() > std::max(SmallElements, MaxGrowth * InputElements))
      return;

    Buffer Constant{"const", Storage::Constant, B->Element, B->Dims};
    const Stage &First = Uses.stage(Writers[0]);
    if (B->size() > SmallElements && InputsAreStored && Writers.size() == 1 &&
        First.Form == Stage::Map && First.definesWhole(First.Stores[0])) {
      if (!Budget.spend(B->bytes()))
        return;
      // Converted weights are only read once, to pack them: keep no copy.
      Constant.FormulaAxes = First.Axes;
      Constant.Formula = First.Stores[0].Value;
    } else {
      SmallVector<Stage, 1> Stages;
      for (size_t Position : Writers)
        Stages.push_back(Uses.stage(Position));
      if (!Budget.spend(B, Stages))
        return;
      Interpreter Machine;
      for (const Stage &S : Stages)
        Machine.run(S);
      Constant.Contents = Machine.take(B);
    }
    Folded[B] = Buffer::create(std::move(Constant));
  }

  BufferUses Uses;
  FoldingBudget &Budget;
  BufferMap Folded;
};

int64_t storedBytes(const Program &P) {
  llvm::DenseSet<const Buffer *> Seen;
  int64_t Bytes = 0;
  for (const Entry &E : P.Entries)
    forEachStage(E.Body, [&](const Stage &S) {
      for (Expr Load : S.loads())
        if (Load.buffer()->Contents && Seen.insert(Load.buffer()).second)
          Bytes += Load.buffer()->bytes();
    });
  return Bytes;
}

} // namespace

void foldConstants(Program &P) {
  FoldingBudget Budget(storedBytes(P));
  for (Entry &E : P.Entries)
    Folder(E.Body, Budget).run();
  removeDeadStages(P);
}

} // namespace nnc
