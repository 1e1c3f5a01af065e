//===- FunctionTable.cpp - C++ functions that layers share ----------------===//

#include "FunctionTable.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc {
namespace {

/// Whether the constant \p Operand of \p E may differ between equal layers, and
/// costs nothing as a variable.
bool isScale(Expr E, Expr Operand) {
  static constexpr Op Arithmetic[] = {Op::Add, Op::Sub, Op::Mul,    Op::Shr,
                                      Op::Min, Op::Max, Op::Rescale};
  // At the limits of the codes' types, clamps become saturating instructions.
  static constexpr int64_t Limits[] = {INT8_MIN, 0, INT8_MAX, -INT8_MIN,
                                       UINT8_MAX};
  if (!Operand.is(Op::Const) || !llvm::is_contained(Arithmetic, E.op()))
    return false;
  return Operand.type() == Scalar::F32 ||
         (isInteger(Operand.type()) &&
          !llvm::is_contained(Limits, Operand.word()));
}

/// Its range is nearly the constant's, so that it prints much as that would.
Expr variableFor(Expr Constant) {
  if (isFloat(Constant.type()))
    return makeVariable("c", Constant.type());
  constexpr int64_t MaxShift = 31;
  int64_t Value = Constant.word();
  bool IsLast = Value == MaxShift || Value == rangeOf(Constant.type()).Max;
  return makeVariable("c", Constant.type(), {Value - IsLast, Value + !IsLast});
}

/// Whether \p B may hold a function of an 8-bit code.
bool isTable(const Buffer *B) {
  return B->Kind == Storage::Constant && B->size() == 1 << 8;
}

class ScaleReplacer {
public:
  ScaleReplacer(const Stage &S, Scales &Found)
      : Result(S.Result), Found(Found) {}

  Expr run(Expr E) {
    if ((E.buffer() && !isTable(E.buffer())) || E.is(Op::Guard) ||
        !dependsOnData(E))
      return E;
    if (Expr Known = Done.lookup(E))
      return Known;
    // Zero points of either sign give the same code.
    if (E.is(Op::Sub) && isInteger(E.type()) && isScale(E, E.operand(1))) {
      Expr Left = run(E.operand(0));
      return Done[E] = Left + replace(-E.operand(1));
    }
    Index Operands;
    for (Expr Operand : E.operands())
      Operands.push_back(isScale(E, Operand) ? replace(Operand) : run(Operand));
    Expr New = E.operands().equals(Operands) ? E : withOperands(E, Operands);
    return Done[E] = New;
  }

private:
  /// Arithmetic on positions keeps its constants, which are a layer's shape.
  bool dependsOnData(Expr E) {
    if (auto Known = IsData.find(E); Known != IsData.end())
      return Known->second;
    bool Depends =
        E == Result || E.buffer() ||
        llvm::any_of(E.operands(), [&](Expr X) { return dependsOnData(X); });
    return IsData[E] = Depends;
  }

  /// Two integers that are equal in one layer may differ in the next, so each
  /// use gets its own variable.
  Expr replace(Expr Constant) {
    for (auto [Value, Var] : Found)
      if (Value == Constant && isFloat(Value.type()))
        return Var;
    return Found.emplace_back(Constant, variableFor(Constant)).second;
  }

  Expr Result;
  Scales &Found;
  Substitution Done;
  llvm::DenseMap<Expr, bool> IsData;
};

} // namespace

void parameterizeScales(Stage &S, Scales &Found) {
  ScaleReplacer Replacer(S, Found);
  if (S.Form == Stage::Reduce)
    S.Operand = Replacer.run(S.Operand);
  for (Store &Out : S.Stores)
    Out.Value = Replacer.run(Out.Value);
}

size_t FunctionTable::addCall(Function F, Index Arguments, Index Constants) {
  std::string Text = llvm::join(F.Parameters, ",") + ";" +
                     llvm::join(F.Variables, ",") + ";" + F.Body;
  auto [Known, IsNew] = ByText.try_emplace(Text, Functions.size());
  if (IsNew) {
    Functions.push_back(std::move(F));
    Callers.emplace_back();
  }
  Callers[Known->second].push_back(Calls.size());
  Calls.push_back({Known->second, std::move(Arguments), std::move(Constants)});
  return Calls.size() - 1;
}

bool FunctionTable::varies(size_t Callee, size_t Variable) const {
  Expr First = Calls[Callers[Callee].front()].Constants[Variable];
  return llvm::any_of(Callers[Callee], [&](size_t Number) {
    return Calls[Number].Constants[Variable] != First;
  });
}

std::string FunctionTable::nameOf(size_t Callee) const {
  return format("{}_{}", Functions[Callee].Stem, Callee);
}

std::string FunctionTable::calleeOf(size_t CallNumber) const {
  return nameOf(Calls[CallNumber].Callee);
}

Index FunctionTable::argumentsOf(size_t CallNumber) const {
  const Call &C = Calls[CallNumber];
  Index All = C.Arguments;
  for (size_t I = 0; I < C.Constants.size(); ++I)
    if (varies(C.Callee, I))
      All.push_back(C.Constants[I]);
  return All;
}

std::string FunctionTable::definitions(StringRef Attributes, Printer &Text,
                                       unsigned &Count) const {
  std::string Source;
  for (size_t Callee = 0; Callee < Functions.size(); ++Callee) {
    const Function &F = Functions[Callee];
    const Index &Values = Calls[Callers[Callee].front()].Constants;
    SmallVector<std::string> Parameters = F.Parameters;
    std::string Constants;
    for (size_t I = 0; I < Values.size(); ++I)
      if (varies(Callee, I))
        Parameters.push_back(F.Variables[I]);
      else
        Constants +=
            format("  const {} = {};\n", F.Variables[I], Text.print(Values[I]));
    Source +=
        format("{}{} void {}(\n    {})\n#if NNC_BUILDS({})\n{{\n{}{}}}\n"
               "#endif\n;\n\n",
               F.Comment, Attributes, nameOf(Callee),
               llvm::join(Parameters, ",\n    "), ++Count, Constants, F.Body);
  }
  return Source;
}

} // namespace nnc
