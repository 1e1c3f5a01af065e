//===- Stmt.h - The kernel level's statements -------------------*- C++ -*-===//

#ifndef NNC_KERNELIR_STMT_H
#define NNC_KERNELIR_STMT_H

#include "compiler/KernelIR/KernelExpr.h"
#include "compiler/Target/MatrixInstruction.h"

namespace nnc {

struct Stmt;
using StmtList = std::vector<Stmt>;

/// What each work-item of a work-group runs.
struct Stmt {
  enum Kind : uint8_t {
    /// Var is Args[0] from here on.
    Let,
    /// Var starts as Args[0], and may be assigned.
    Declare,
    Assign,
    /// Computes the expression Args[0] here, under a name made from Text. Its
    /// later uses in this block take that result, until it is bound again. They
    /// stay the same expression, so what is known of its range and alignment
    /// holds. See bindValues().
    Bind,
    /// Writes Args[1], in Lanes lanes, at the offset Args[0] of Memory.
    Write,
    /// Declares Memory as an array of the work-item's own.
    Array,
    /// Declares Memory as starting at the address Args[1] if Args[0] holds, and
    /// at Args[2] if not.
    Pointer,
    /// Var runs from Args[0] to below Args[1], in steps of Args[2].
    For,
    /// Runs Body if Args[0] holds, and Else if not.
    If,
    /// Runs Body as long as Args[0] holds.
    While,
    /// Runs the one of the Cases in Body, if any, that Args[0] selects.
    Switch,
    /// Runs Body if its Switch selects the constant Args[0].
    Case,
    /// Calls the function named Text, which may write to any memory.
    Call,
    /// Leaves the function with the value Args[0].
    Return,
    /// Waits for the work-group, or for the Args[1] work-items of team Args[0].
    /// It orders their accesses to local memory, and to global if FencesGlobal.
    Barrier,
    /// Starts to copy Lanes elements from the address Args[1] to the offset
    /// Args[0] of the local Memory. Where Args[2] is false it fills them with
    /// the word Args[3] instead.
    CopyAsync,
    /// Makes a group of the copies started since the last CommitCopies.
    CommitCopies,
    /// Waits until only the work-item's last Args[0] groups are in flight.
    AwaitCopies,
    /// The whole work-group runs these three, with equal arguments. The first
    /// makes the local word at the address Args[0] a signal, whose parity flips
    /// whenever Args[1] more bulk copies have ended.
    InitSignal,
    /// Has the copy engine move Args[2] bytes from the address Args[1] to the
    /// offset Args[0] of the local Memory, and then tell the signal at Args[3].
    CopyBulk,
    /// Waits until the signal at Args[0] has left the parity Args[1].
    AwaitSignal,
    /// Lets an asynchronous Multiply see what this work-item wrote to local
    /// memory, once a barrier follows.
    PublishTiles,
    /// A subgroup adds the product of Args[0] and Args[1] to Sums, or replaces
    /// them if Args[2] is 0. Each side is a fragment's words or, for an
    /// asynchronous Instruction, may be a `describe_tile`; Args[3] is 1 if the
    /// second tile's lines run along N.
    Multiply,
    /// Starts the asynchronous Multiplies of Body, which update Sums.
    MatrixBatch,
    /// Waits until only the last Args[0] batches are in flight. Sums may be
    /// used again after it.
    AwaitMatrix,
    Comment,
  };

  Kind Form;
  Expr Var = {};
  SmallVector<Expr, 3> Args = {};
  const Buffer *Memory = nullptr;
  unsigned Lanes = 1;
  /// How often to unroll a For; 0 leaves that to the compiler.
  unsigned Unroll = 0;
  bool FencesGlobal = false;
  /// Whether a CopyAsync leaves its source in the nearest cache, for another.
  bool IsCached = false;
  const MatrixInstruction *Instruction = nullptr;
  /// Declared variables: the accumulator fragments, in the order of N.
  std::vector<Expr> Sums = {};
  std::string Text = {};
  StmtList Body = {}, Else = {};

  bool writesMemory() const {
    return Form == Write || Form == CopyAsync || Form == CopyBulk;
  }
};

void forEachStmt(const StmtList &List, function_ref<void(const Stmt &)> Visit);

void substituteIn(StmtList &List, const Substitution &With);

/// The buffers that \p List uses and does not declare, in order of appearance.
struct BufferAccess {
  const Buffer *Memory;
  bool IsWritten;
};
std::vector<BufferAccess> buffersOf(const StmtList &List);

/// Moves reads of memory that \p List does not change from behind its barriers
/// to its start, as far as their values fit \p Registers.
void readEarly(StmtList &List, int64_t Registers);

/// Inserts a Bind for each value that is used twice or too long for a line, and
/// one before each loop for the index arithmetic that is invariant in it. It is
/// the last pass, as a later change could leave a Bind out of date.
void bindValues(StmtList &Body);

/// Checks scopes, types, the shapes of copies and matrix instructions, and that
/// a whole work-group reaches each of its barriers. \p Parameters are the
/// variables that come from outside, and are equal in all its work-items.
Error verify(const StmtList &Body, ArrayRef<Expr> Parameters);

/// The text form, which `nnc opt --print=kernel-ir` shows.
void print(const StmtList &Body, llvm::raw_ostream &OS, unsigned Indent = 0);

} // namespace nnc

#endif // NNC_KERNELIR_STMT_H
