//===- UpdateInPlace.cpp - Changes a variable without copying it ----------===//
//
// Values never change, so a graph changes one row of a loop's list or of a
// cache in three steps: `copy = variable; copy[i] = row; variable = copy`.
// If nothing needs the old contents meanwhile, the copy can be the variable.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/BufferUses.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Passes/ReplaceBuffers.h"

namespace nnc {
namespace {

/// The buffer that \p S copies whole into its only target; null if it does not.
const Buffer *copiedBy(const Stage &S) {
  if (S.Form != Stage::Map || S.Stores.size() != 1)
    return nullptr;
  const Store &Out = S.Stores[0];
  bool IsCopy = S.definesWhole(Out) && Out.Value.is(Op::Load) &&
                Out.Value.buffer()->Dims == Out.Target->Dims &&
                offsetOf(Out.Value) == Out.offset();
  return IsCopy ? Out.Value.buffer() : nullptr;
}

/// \p Back is the position of what may be the last of the three steps.
void tryUpdateInPlace(BufferUses &Uses, size_t Back) {
  const Buffer *Copy = copiedBy(Uses.stage(Back));
  if (!Copy || Copy->Kind != Storage::Temporary)
    return;
  const Buffer *Variable = Uses.stage(Back).Stores[0].Target;
  BufferUses::Accesses Of = Uses.of(Copy);
  if (Of.IsCondition || Uses.of(Variable).IsCondition || Of.Writers.empty())
    return;
  size_t Out = Of.Writers.front(), End = Uses.endOfBlock(Back);
  if (copiedBy(Uses.stage(Out)) != Variable || !Uses.inSameBlock(Out, Back) ||
      Of.Writers.back() >= Back || Of.Readers.front() <= Out ||
      Of.Readers.back() >= End)
    return;
  // A later reader in a loop of its own may run again after a later writer.
  size_t Last = Of.Readers.back();
  size_t Until = Uses.inSameBlock(Last, Back) ? Last + 1 : End;
  if (Uses.isReadBetween(Variable, Out, Back) ||
      Uses.isWrittenBetween(Variable, Out, Back) ||
      Uses.isWrittenBetween(Variable, Back, Until))
    return;

  for (size_t Position : llvm::concat<size_t>(Of.Readers, Of.Writers)) {
    Stage S =
        Position == Out || Position == Back ? Stage() : Uses.stage(Position);
    replaceBuffers(S, {{Copy, Variable}});
    Uses.replace(Position, std::move(S));
  }
}

} // namespace

void updateInPlace(Program &P) {
  for (Entry &E : P.Entries) {
    BufferUses Uses(E.Body);
    for (size_t Position = 0; Position < Uses.size(); ++Position)
      tryUpdateInPlace(Uses, Position);
  }
  removeDeadStages(P);
}

} // namespace nnc
