//===- Loop.h - The loop level ----------------------------------*- C++ -*-===//
//
// Statements over the same expressions as the tensor level, with vectors, and
// with flat reads in place of loads and guards. An operand of a vector
// operation may be a scalar, which all lanes share.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_LOOP_H
#define NNC_CODEGEN_LOOP_H

#include "compiler/IR/Program.h"

#include <map>

namespace nnc {

/// \name Expressions
/// @{
/// \p Lanes elements from \p Offset on; where \p When is false, \p Otherwise
/// and no access. A buffer of Bool is read as U8.
Expr read(const Buffer *From, Expr Offset, unsigned Lanes = 1,
          Expr When = boolean(true), Expr Otherwise = {});
/// Whether a Read's address is a multiple of its size.
inline bool isAligned(Expr Read) { return Read.word() != 0; }
/// Whether an access of \p Bytes at \p Offset in \p B is known to be aligned.
bool isAligned(const Buffer *B, Expr Offset, int64_t Bytes);
Expr addressOf(const Buffer *B, Expr Offset);

Expr makeVector(ArrayRef<Expr> Lanes);
Expr laneOf(Expr Vector, unsigned Position);
/// The bytes of \p Lanes values, which \p X holds or repeats, as \p To.
Expr reinterpret(Scalar To, Expr X, unsigned Lanes);

/// A call of one of the target's built-ins.
Expr call(StringRef Name, Scalar Type, unsigned Lanes, ArrayRef<Expr> Args);
/// A built-in on scalars, applied to each lane.
Expr callPerLane(StringRef Name, Scalar Type, unsigned Lanes,
                 ArrayRef<Expr> Args);
inline bool isPerLane(Expr Call) { return Call.word() != 0; }

/// Turns each guard into conditions on the reads below it. \p E is needed only
/// where \p When holds.
Expr predicate(Expr E, Expr When = boolean(true));

/// \p E for all values of the axis \p Lane at once, and with \p Vectors in
/// place of its keys. A scalar results if nothing varies.
Expr vectorize(Expr E, Expr Lane, const Substitution &Vectors = Substitution());

/// Replaces scalar reads of neighbouring elements by lanes of aligned reads of
/// up to \p MaxBytes.
void combineReads(llvm::MutableArrayRef<Expr> Values, int64_t MaxBytes);
/// @}

struct Stmt;
using StmtList = std::vector<Stmt>;

struct Stmt {
  enum Kind : uint8_t {
    /// Var is Args[0] from here on.
    Let,
    /// Var starts as Args[0], and may be assigned.
    Declare,
    Assign,
    /// Writes Args[1], in Lanes lanes, at the offset Args[0] of Memory.
    Write,
    /// Declares Memory as an array of the work-item's own.
    Array,
    /// Declares Memory as starting at the address Args[1] if Args[0] holds, and
    /// at Args[2] if not.
    Pointer,
    /// Var runs from Args[0] to below Args[1], in steps of Args[2].
    For,
    /// Runs Body if Args[0] holds.
    If,
    /// Runs the call Args[0] for its effect on memory.
    Effect,
    Comment,
  };

  Kind Form;
  Expr Var = {};
  SmallVector<Expr, 3> Args = {};
  const Buffer *Memory = nullptr;
  unsigned Lanes = 1;
  /// How often to unroll a For; 0 leaves that to the compiler.
  unsigned Unroll = 0;
  std::string Text = {};
  StmtList Body = {};
};

void forEachStmt(const StmtList &List, function_ref<void(const Stmt &)> Visit);

/// The buffers that \p List uses and does not declare, in order of appearance.
struct BufferAccess {
  const Buffer *Memory;
  bool IsWritten;
};
std::vector<BufferAccess> buffersOf(const StmtList &List);

/// Appends statements. A variable is made where it is bound, so one of an inner
/// loop is always younger than that loop's own.
class LoopBuilder {
public:
  /// \p Values is what the caller knows beyond the value's own range.
  Expr let(StringRef Name, Expr Value, Range Values = {});
  Expr declare(StringRef Name, Expr Initial, unsigned Lanes, Range Values = {});
  void assign(Expr Var, Expr Value);
  void write(const Buffer *To, Expr Offset, Expr Value, unsigned Lanes = 1);
  const Buffer *array(StringRef Name, Scalar Type, int64_t Size,
                      Range Values = {});
  void effect(StringRef Builtin, ArrayRef<Expr> Args = {});
  void comment(std::string Text);
  void when(Expr Condition, function_ref<void()> Body);

  /// Runs \p Body for \p Axis = Begin, Begin + Step... below its extent.
  void loop(Expr Axis, function_ref<void()> Body, unsigned Unroll = 0,
            Expr Begin = 0, int64_t Step = 1);
  /// Nested loops over new axes; one of extent 1 is just 0.
  void loops(StringRef Prefix, ArrayRef<int64_t> Extents,
             function_ref<void(const Index &)> Body, unsigned Unroll = 0);

  StmtList take() { return std::exchange(Current, {}); }

private:
  StmtList capture(function_ref<void()> Body);
  /// Declares pointers here that take the invariant conditions off the reads in
  /// \p Loop.
  void hoistGuards(Stmt &Loop);
  /// A constant of \p Size elements that holds what stands in for \p Read.
  const Buffer *borderOf(Expr Read, int64_t Size);

  StmtList Current;
  std::map<std::tuple<Scalar, Scalar, Word, int64_t>, const Buffer *> Borders;
};

} // namespace nnc

#endif // NNC_CODEGEN_LOOP_H
