//===- BindValues.cpp - Chooses where values are computed -----------------===//
//
// Equal expressions are one node, so this is common-subexpression elimination
// and loop-invariant code motion without a search. A bound value goes out of
// date when its block ends, or when memory or a variable behind it may have
// changed. Its next use then binds it again.
//
//===----------------------------------------------------------------------===//

#include "compiler/KernelIR/Stmt.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc {
namespace {

/// A value of more characters gets a name, to keep the lines readable.
constexpr size_t MaxInlineLength = 60;
constexpr size_t NameLength = 4;

/// About how many characters \p E takes in C, without its operands.
size_t ownLength(Expr E) {
  constexpr size_t Operator = 4, Function = 10, VectorType = 10;
  bool IsInfix = E.op() >= Op::Add && E.op() <= Op::Eq;
  if (IsInfix || E.is(Op::Lane))
    return Operator;
  return (E.is(Op::Call) ? E.name().size() + Operator : Function) +
         (E.lanes() > 1 ? VectorType : 0);
}

class ValueBinder {
public:
  explicit ValueBinder(const StmtList &Body) {
    std::vector<Expr> Roots, Conditions;
    llvm::DenseSet<const Buffer *> Changing;
    bool HasCalls = false;
    forEachStmt(Body, [&](const Stmt &S) {
      llvm::append_range(Roots, S.Args);
      if (S.Memory)
        Changing.insert(S.Memory);
      if (S.Form == Stmt::Declare)
        Facts[S.Var].DependsOn = Variables;
      if (S.Form == Stmt::While)
        Conditions.push_back(S.Args[0]);
      HasCalls |= S.Form == Stmt::Call;
    });
    for (Expr Root : Roots)
      ++Facts[Root].Uses;
    walk(Roots, [&](Expr E) {
      uint8_t On = E.buffer() || E.is(Op::Call) ? ReadsOrCalls : 0;
      if (E.buffer() && (HasCalls || Changing.count(E.buffer())))
        On |= WrittenMemory;
      for (Expr Operand : E.operands()) {
        Fact &Part = Facts[Operand];
        ++Part.Uses;
        On |= Part.DependsOn;
      }
      Facts[E].DependsOn |= On;
    });
    walk(Conditions,
         [&](Expr E) { Facts[E].StaysInline = Facts[E].DependsOn != 0; });
  }

  void run(StmtList &Body) {
    StmtList Result;
    Result.reserve(Body.size());
    StmtList *Outer = std::exchange(Out, &Result);
    size_t OuterBound = BindOrder.size();
    for (Stmt &S : Body) {
      visit(S);
      Result.push_back(std::move(S));
    }
    for (; BindOrder.size() > OuterBound; BindOrder.pop_back())
      Facts[BindOrder.back()].IsCurrent = false;
    Out = Outer;
    Body = std::move(Result);
  }

private:
  enum Dependence : uint8_t {
    Variables = 1,
    WrittenMemory = 2,
    ReadsOrCalls = 4,
  };
  struct Fact {
    unsigned Uses = 0;
    uint8_t DependsOn = 0;
    /// It is part of a While's condition, which each iteration computes anew.
    bool StaysInline = false;
    bool WasBound = false, IsCurrent = false;
  };

  void bind(Expr E) {
    Fact &F = Facts[E];
    F.WasBound = F.IsCurrent = true;
    BindOrder.push_back(E);
    if (F.DependsOn & WrittenMemory)
      FromMemory.push_back(E);
    if (F.DependsOn & Variables)
      FromVariables.push_back(E);
    Out->push_back({Stmt::Bind, {}, {E}});
    Out->back().Text = E.type() == Scalar::Bool ? "ok"
                       : E.is(Op::Read)         ? "x"
                       : F.DependsOn            ? "v"
                                                : "n";
  }

  void outdate(std::vector<Expr> &Values) {
    for (Expr E : Values)
      Facts[E].IsCurrent = false;
    Values.clear();
  }

  /// Gives the length of \p E, with names for its bound parts.
  size_t useOperands(Expr E) {
    size_t Length = ownLength(E);
    for (Expr Operand : E.operands())
      Length += use(Operand);
    return Length;
  }

  /// Binds what \p E needs, and gives its length. \p HasOwnLine if its
  /// statement names it anyway.
  size_t use(Expr E, bool HasOwnLine = false) {
    if (E.is(Op::Var))
      return NameLength;
    if (E.is(Op::Const))
      return NameLength / 2;
    Fact F = Facts.lookup(E);
    if (F.IsCurrent)
      return NameLength;
    // A lane is as short as a name, so its vector is bound in its place.
    if (E.is(Op::Lane) && F.Uses > 1)
      ++Facts[E.operand(0)].Uses;
    size_t Length = useOperands(E);
    bool IsWorthIt = !E.is(Op::Lane) && !E.is(Op::Address) &&
                     (F.Uses > 1 || (Length > MaxInlineLength && !HasOwnLine));
    if (F.StaysInline || !(IsWorthIt || F.WasBound))
      return Length;
    bind(E);
    return NameLength;
  }

  /// Binds the index arithmetic that the For \p Loop does not change. What only
  /// a nested loop needs is bound just before that loop.
  void hoistInvariants(const Stmt &Loop) {
    SmallVector<Expr> Invariants;
    llvm::DenseSet<Expr> Seen;
    auto Search = [&](Expr E, auto &Self) -> void {
      if (E.operands().empty() || !Seen.insert(E).second)
        return;
      Fact F = Facts.lookup(E);
      if (F.IsCurrent)
        return;
      if (E.node()->Youngest < Loop.Var.node()->Id && !F.DependsOn)
        return Invariants.push_back(E);
      for (Expr Operand : E.operands())
        Self(Operand, Self);
    };
    for (const Stmt &S : Loop.Body)
      for (Expr Arg : S.Args)
        Search(Arg, Search);
    for (Expr E : Invariants)
      if (!Facts[E].IsCurrent) {
        useOperands(E);
        bind(E);
      }
  }

  void useArguments(const Stmt &S) {
    if (S.Form == Stmt::Write)
      use(S.Args[1]);
    bool HasOwnLine = S.Form == Stmt::Return || (S.Var && S.Form != Stmt::For);
    for (Expr Arg : ArrayRef<Expr>(S.Args).drop_back(S.Form == Stmt::Write))
      use(Arg, HasOwnLine);
  }

  void visit(Stmt &S) {
    if (S.Form == Stmt::For)
      hoistInvariants(S);
    useArguments(S);
    switch (S.Form) {
    case Stmt::For:
    case Stmt::While:
      // An iteration sees what the one before it changed.
      outdate(FromMemory);
      outdate(FromVariables);
      return run(S.Body);
    case Stmt::If:
      run(S.Body);
      return run(S.Else);
    case Stmt::Switch:
      for (Stmt &Case : S.Body)
        run(Case.Body);
      return;
    case Stmt::MatrixBatch:
      // No register that a batch reads may be written after its start.
      for (const Stmt &Multiply : S.Body)
        useArguments(Multiply);
      return outdate(FromVariables);
    case Stmt::Assign:
    case Stmt::Multiply:
      return outdate(FromVariables);
    case Stmt::Let:
    case Stmt::Declare:
    case Stmt::Array:
    case Stmt::Pointer:
    case Stmt::Comment:
      return;
    default:
      return outdate(S.Sums.empty() ? FromMemory : FromVariables);
    }
  }

  llvm::DenseMap<Expr, Fact> Facts;
  std::vector<Expr> BindOrder, FromMemory, FromVariables;
  /// The block that is being rebuilt.
  StmtList *Out = nullptr;
};

} // namespace

void bindValues(StmtList &Body) { ValueBinder(Body).run(Body); }

} // namespace nnc
