//===- StmtVerifier.cpp - The kernel level's invariants -------------------===//

#include "compiler/KernelIR/Stmt.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc {
namespace {

class StmtVerifier {
public:
  explicit StmtVerifier(ArrayRef<Expr> Parameters) {
    for (Expr Parameter : Parameters)
      bind(Parameter, {});
  }

  /// \p Diverges if only some of the work-group may run \p Body.
  Error verify(const StmtList &Body, bool Diverges) {
    size_t Outer = Order.size();
    for (const Stmt &S : Body)
      NNC_TRY(verify(S, Diverges));
    for (; Order.size() > Outer; Order.pop_back())
      Scope.erase(Order.back());
    return Error::success();
  }

private:
  struct Binding {
    bool IsMutable = false;
    /// Whether work-items may hold different values.
    bool Varies = false;
  };

  void bind(Expr Var, Binding How) {
    Scope[Var] = How;
    Order.push_back(Var);
  }

  /// Gives whether \p Roots may differ between work-items.
  Expected<bool> verifyValues(ArrayRef<Expr> Roots) const {
    bool Varies = false;
    Expr Unbound, Misplaced;
    walk(Roots, [&](Expr E) {
      if (E.is(Op::Var) && !Scope.count(E))
        Unbound = E;
      if (E.is(Op::Load) || E.is(Op::Guard))
        Misplaced = E;
      Varies |= Scope.lookup(E).Varies ||
                (E.is(Op::Call) && E.name() != "get_group_id");
    });
    NNC_REQUIRE(!Unbound, "{} is used outside its scope", Unbound.name());
    NNC_REQUIRE(!Misplaced, "a {} belongs to the tensor level",
                nameOf(Misplaced.op()));
    return Varies;
  }

  Error verifyUpdate(Expr Var) const {
    NNC_REQUIRE(Scope.lookup(Var).IsMutable, "{} cannot be assigned",
                Var.name());
    return Error::success();
  }

  static Error verifyFits(Expr Value, Scalar Type, unsigned Lanes) {
    NNC_REQUIRE(Value.type() == Type &&
                    (Value.lanes() == 1 || Value.lanes() == Lanes),
                "{} is no {} x {}", toString(Value), Lanes, nameOf(Type));
    return Error::success();
  }

  static Error verifyCopy(const Stmt &S) {
    int64_t Bytes = S.Lanes * byteSize(S.Memory->Element);
    NNC_REQUIRE(S.Memory->Kind == Storage::Local &&
                    S.Args[1].buffer()->Kind != Storage::Local,
                "a copy must go from global to local memory");
    if (S.Form == Stmt::CopyBulk) {
      constexpr int64_t Granule = 16;
      NNC_REQUIRE(isAligned(S.Memory, S.Args[0], Granule) &&
                      knownDivisor(S.Args[2]) % Granule == 0,
                  "a bulk copy must be aligned runs of {} bytes", Granule);
      return Error::success();
    }
    NNC_REQUIRE((Bytes == 4 || Bytes == 8 || Bytes == 16) &&
                    isAligned(S.Memory, S.Args[0], Bytes),
                "a copy must be 4, 8 or 16 aligned bytes");
    return Error::success();
  }

  static Error verifyMultiply(const Stmt &S) {
    const MatrixInstruction &I = *S.Instruction;
    auto VerifySide = [&](Expr Side, const FragmentLayout &Layout,
                          Scalar Type) {
      if (I.isAsync() && Side.type() == Scalar::I64)
        return verifyFits(Side, Scalar::I64, 1);
      return verifyFits(Side, Scalar::I32,
                        Layout.Element.size() * byteSize(Type) / 4);
    };
    NNC_TRY(VerifySide(S.Args[0], I.A, I.TypeA));
    NNC_TRY(VerifySide(S.Args[1], I.B, I.TypeB));
    NNC_REQUIRE(int(S.Sums.size()) * I.N <= std::max(I.N, I.MaxAsyncN),
                "{} has too many columns", I.Name);
    for (Expr Sum : S.Sums)
      NNC_TRY(verifyFits(Sum, I.TypeC, I.C.Element.size()));
    return Error::success();
  }

  Error verifySwitch(const Stmt &S, bool Diverges) {
    NNC_REQUIRE(isInteger(S.Args[0].type()) && S.Args[0].lanes() == 1,
                "a switch must select by one integer");
    llvm::DenseSet<Expr> Labels;
    for (const Stmt &Case : S.Body) {
      NNC_REQUIRE(Case.Form == Stmt::Case && Case.Args[0].is(Op::Const) &&
                      Labels.insert(Case.Args[0]).second,
                  "a switch must hold only cases of distinct constants");
      NNC_TRY(verify(Case.Body, Diverges));
    }
    return Error::success();
  }

  Error verify(const Stmt &S, bool Diverges) {
    NNC_LET(Varies, verifyValues(S.Args));
    for (Expr Sum : S.Sums)
      NNC_TRY(verifyUpdate(Sum));
    switch (S.Form) {
    case Stmt::Let:
    case Stmt::Declare: {
      bool IsMutable = S.Form == Stmt::Declare;
      bind(S.Var, {IsMutable, Varies || IsMutable});
      return verifyFits(S.Args[0], S.Var.type(), S.Var.lanes());
    }
    case Stmt::Assign:
      NNC_TRY(verifyUpdate(S.Var));
      return verifyFits(S.Args[0], S.Var.type(), S.Var.lanes());
    case Stmt::Write:
      NNC_REQUIRE(S.Memory->Kind != Storage::Constant &&
                      S.Memory->Kind != Storage::Input,
                  "{} cannot be written", S.Memory->Name);
      return verifyFits(S.Args[1], read(S.Memory, 0).type(), S.Lanes);
    case Stmt::For: {
      bind(S.Var, {false, Varies});
      Error Outcome = verify(S.Body, Diverges || Varies);
      Scope.erase(S.Var);
      return Outcome;
    }
    case Stmt::If:
      NNC_TRY(verifyFits(S.Args[0], Scalar::Bool, 1));
      NNC_TRY(verify(S.Body, Diverges || Varies));
      return verify(S.Else, Diverges || Varies);
    case Stmt::While:
      NNC_TRY(verifyFits(S.Args[0], Scalar::Bool, 1));
      return verify(S.Body, Diverges || Varies);
    case Stmt::Switch:
      return verifySwitch(S, Diverges || Varies);
    case Stmt::Case:
      return makeError("a case must be part of a switch");
    case Stmt::Barrier:
      NNC_REQUIRE(!Diverges || !S.Args.empty(),
                  "only some work-items may reach a work-group's barrier");
      return Error::success();
    case Stmt::CopyBulk:
      NNC_REQUIRE(!Diverges && !Varies,
                  "a whole work-group must start the same bulk copy");
      return verifyCopy(S);
    case Stmt::CopyAsync:
      return verifyCopy(S);
    case Stmt::Multiply:
      return verifyMultiply(S);
    default:
      return verify(S.Body, Diverges);
    }
  }

  llvm::DenseMap<Expr, Binding> Scope;
  /// The variables of Scope, the innermost last.
  std::vector<Expr> Order;
};

} // namespace

Error verify(const StmtList &Body, ArrayRef<Expr> Parameters) {
  return withContext(StmtVerifier(Parameters).verify(Body, false),
                     "invalid kernel IR");
}

} // namespace nnc
