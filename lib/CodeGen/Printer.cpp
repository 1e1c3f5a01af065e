//===- Printer.cpp - The kernel level as C --------------------------------===//

#include "Printer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

#include <cmath>

namespace nnc {
namespace {

bool isSum(Expr E) { return E.is(Op::Add) || E.is(Op::Sub); }

/// Whether C leaves \p E undefined for some values that its operands can take.
bool mayOverflow(Expr E) {
  return (E.type() == Scalar::I32 || E.type() == Scalar::I64) &&
         (((isSum(E) || E.is(Op::Mul) || E.is(Op::Shl)) &&
           E.range().contains(rangeOf(E.type()))) ||
          (E.is(Op::Shl) && E.operand(0).range().Min < 0));
}

} // namespace

void Printer::line(const std::string &Text) {
  Out.append(Indent, ' ');
  Out += Text;
  Out += '\n';
}

Printer::Code Printer::value(Expr E, unsigned Lanes) {
  if (E.lanes() < Lanes) {
    // A vector's true is all ones.
    Code Scalar = value(E);
    if (E.type() == Scalar::Bool)
      Scalar = {Scalar.atom() + " ? -1 : 0", false};
    return broadcast(Scalar, E.type(), Lanes);
  }
  if (E.is(Op::Const))
    return spellConstant(E);
  if (E.is(Op::Var))
    return {name(E)};
  if (E.is(Op::Address))
    return address(E.buffer(), E.operand(0));
  std::string Name = Names.lookup(E);
  return Name.empty() ? spell(E) : Code{Name};
}

std::string Printer::arguments(ArrayRef<Expr> Args, unsigned Lanes) {
  SmallVector<std::string> Parts;
  for (Expr Arg : Args)
    Parts.push_back(value(Arg, Lanes).Text);
  return llvm::join(Parts, ", ");
}

Printer::Code Printer::address(const Buffer *B, Expr Offset) {
  // What setName() gave may start with a cast.
  Code Start{name(B), name(B).front() != '('};
  if (Offset == 0)
    return Start;
  return {format("{} + {}", Start.Text, value(Offset).atom()), false};
}

std::string Printer::element(const Buffer *B, Expr Offset) {
  return format("{}[{}]", address(B, 0).atom(), value(Offset).Text);
}

Printer::Code Printer::spellConstant(Expr E) {
  Word Bits = E.word();
  switch (E.type()) {
  case Scalar::Bool:
    return {Bits ? "true" : "false"};
  case Scalar::F32: {
    float Value = decodeFloat(Scalar::F32, Bits);
    if (std::isfinite(Value))
      return {format("{:#}f", Value), !std::signbit(Value)};
    return {std::isnan(Value) ? "NAN" : Value < 0 ? "(-INFINITY)" : "INFINITY"};
  }
  case Scalar::I32:
    return {Bits == INT32_MIN ? "(-2147483647 - 1)" : std::to_string(Bits)};
  case Scalar::U32:
    return {format("{}u", Bits)};
  default:
    return {format("({}){}", typeName(E.type()),
                   Bits == INT64_MIN ? "(-9223372036854775807 - 1)"
                                     : std::to_string(Bits))};
  }
}

Printer::Code Printer::spellInfix(Expr E) {
  Expr A = E.operand(0), B = E.operand(1);
  StringRef Operator = E.is(Op::Call) ? E.name() : nameOf(E.op());
  int64_t Width = byteSize(E.type()) * 8;
  if ((E.is(Op::Shl) || E.is(Op::Shr)) &&
      !Range{0, Width - 1}.contains(B.range()))
    B = call("&", B.type(), B.lanes(), {B, constantOf(B.type(), Width - 1)});
  if (mayOverflow(E)) {
    // Unsigned arithmetic wraps, as nnc's does.
    std::string Signed = typeName(E.type(), E.lanes());
    std::string Args = arguments({A, B}, E.lanes());
    return {format("WRAP({}, {}, {})", Signed, Operator, Args)};
  }
  if (A.type() == Scalar::Bool && E.lanes() == 1)
    Operator = E.is(Op::And) ? "&&" : E.is(Op::Or) ? "||" : "!=";
  bool IsShift = E.is(Op::Shl) || E.is(Op::Shr);
  Code Left = value(A, A.type() == Scalar::Bool || IsShift ? E.lanes() : 1);
  Code Right = value(B, A.type() == Scalar::Bool ? E.lanes() : 1);
  // Neither side is negative, and unsigned division is the cheaper one.
  if ((E.is(Op::Div) || E.is(Op::Mod)) && E.type() == Scalar::I32 &&
      E.lanes() == 1 && B.is(Op::Const))
    return {format("(int)({} {} {}u)", Left.atom(), Operator, Right.Text)};
  bool BareLeft = (isSum(E) && (isSum(A) || A.is(Op::Mul))) ||
                  (E.is(Op::And) && A.is(Op::And));
  std::string Text =
      format("{} {} {}", BareLeft ? Left.Text : Left.atom(), Operator,
             isSum(E) && B.is(Op::Mul) ? Right.Text : Right.atom());
  if (E.type() == Scalar::Bool && E.lanes() > 1 && A.type() == Scalar::I64)
    return narrowMask({Text, false}, E.lanes());
  return {Text, false};
}

Printer::Code Printer::spellHelperCall(Expr E, const Helper &H) {
  if (Defined.insert(H.Name).second && !provides(H.Name)) {
    StmtList Body{{Stmt::Return, {}, {H.Body}}};
    bindValues(Body);
    NameTable OuterNames = std::exchange(Names, {});
    std::string OuterText = std::exchange(Out, {});
    unsigned OuterIndent = std::exchange(Indent, 2);
    SmallVector<std::string> Parameters;
    for (Expr P : H.Parameters)
      Parameters.push_back(typeName(P.type(), P.lanes()) + " " + name(P));
    std::string Text = print(Body);
    HelperText += format("{} {} {}({}) {{\n{}}}\n\n", helperPrefix(),
                         typeName(E.type(), E.lanes()), H.Name,
                         llvm::join(Parameters, ", "), Text);
    Names = std::move(OuterNames);
    Out = std::move(OuterText);
    Indent = OuterIndent;
  }
  return {format("{}({})", H.Name, arguments(E.operands(), E.lanes()))};
}

Printer::Code Printer::spell(Expr E) {
  if (std::optional<Code> Own = builtin(E))
    return *Own;
  if (std::optional<Helper> H = helperFor(E))
    return spellHelperCall(E, *H);
  auto Choose = [&](Expr Condition, const Code &IfTrue, Expr IfFalse) {
    Code Test = value(Condition), Other = value(IfFalse, E.lanes());
    return Code{
        format("{} ? {} : {}", Test.atom(), IfTrue.atom(), Other.atom()),
        false};
  };
  switch (E.op()) {
  case Op::Cast:
    return convert(E);
  case Op::Bitcast:
    return reinterpret(E);
  case Op::Not:
    return {(E.lanes() > 1 ? "~" : "!") + value(E.operand(0)).atom()};
  case Op::Read:
    return E.operand(1) == boolean(true)
               ? access(E)
               : Choose(E.operand(1), access(E), E.operand(2));
  case Op::Select:
    if (E.operand(0).lanes() > 1)
      return vectorOperation(E);
    return Choose(E.operand(0), value(E.operand(1), E.lanes()), E.operand(2));
  case Op::Vector:
  case Op::Lane:
    return vectorOperation(E);
  case Op::Call:
    if (!llvm::isAlpha(E.name().front()))
      return spellInfix(E);
    return {format("{}({})", E.name(), arguments(E.operands(), 1))};
  default:
    bool IsInfix = E.op() >= Op::Add && E.op() <= Op::Eq &&
                   !(E.is(Op::Mod) && isFloat(E.type()));
    return IsInfix ? spellInfix(E) : function(E);
  }
}

Printer::Code Printer::broadcast(Code Value, Scalar Type, unsigned Lanes) {
  return {format("({})({})", typeName(Type, Lanes), Value.Text), false};
}

Printer::Code Printer::narrowMask(Code Mask, unsigned Lanes) {
  return {format("convert_int{}({})", Lanes, Mask.Text)};
}

Printer::Code Printer::access(Expr Read) {
  return {element(Read.buffer(), Read.operand(0))};
}

std::string Printer::write(const Stmt &S) {
  std::string Value = value(S.Args[1]).Text;
  return format("{} = {};", element(S.Memory, S.Args[0]), Value);
}

Printer::Code Printer::vectorOperation(Expr) {
  llvm_unreachable("this language has no vectors");
}

void Printer::printCollective(const Stmt &) {
  llvm_unreachable("this language has no work-groups");
}

void Printer::defineOnce(StringRef Name,
                         function_ref<std::string()> Definition) {
  if (Defined.insert(Name).second)
    HelperText += Definition();
}

void Printer::printIndented(const StmtList &Body) {
  Indent += 2;
  Names.inScope([&] {
    for (const Stmt &S : Body)
      print(S);
  });
  Indent -= 2;
}

void Printer::printBlock(const std::string &Head, const StmtList &Body) {
  line(Head + " {");
  printIndented(Body);
  line("}");
}

void Printer::printFor(const Stmt &S) {
  const std::string &Var = name(S.Var);
  std::string Start = value(S.Args[0]).Text, End = value(S.Args[1]).Text;
  if (!S.Args[1].is(Op::Const) && S.Unroll != 1 && !loopEndFunction().empty()) {
    Start += format(", {}_end = {}({})", Var, loopEndFunction(), End);
    End = Var + "_end";
  } else if (S.Args[1].is(Op::Const) && S.Unroll &&
             S.Args[1].word() > S.Unroll && provides("stay_rolled")) {
    End = format("stay_rolled({})", End);
  }
  std::string Head = format(
      "for (int {0} = {1}; {0} < {2}; {3})", Var, Start, End,
      S.Args[2] == 1 ? "++" + Var : format("{} += {}", Var, S.Args[2].word()));
  if (S.Unroll)
    line(unrollPragma(S.Unroll));
  printBlock(Head, S.Body);
}

void Printer::printIf(const Stmt &S) {
  line(format("if ({}) {{", value(S.Args[0]).Text));
  printIndented(S.Body);
  if (!S.Else.empty()) {
    line("} else {");
    printIndented(S.Else);
  }
  line("}");
}

void Printer::printSwitch(const Stmt &S) {
  line(format("switch ({}) {{", value(S.Args[0]).Text));
  for (const Stmt &Case : S.Body) {
    line(format("case {}: {{", Case.Args[0].word()));
    printIndented(Case.Body);
    line("  break;");
    line("}");
  }
  line("}");
}

void Printer::print(const Stmt &S) {
  switch (S.Form) {
  case Stmt::Let:
  case Stmt::Declare:
    return line(format("{}{} {} = {};", S.Form == Stmt::Let ? "const " : "",
                       typeName(S.Var.type(), S.Var.lanes()), name(S.Var),
                       value(S.Args[0], S.Var.lanes()).Text));
  case Stmt::Assign:
    return line(
        format("{} = {};", name(S.Var), value(S.Args[0], S.Var.lanes()).Text));
  case Stmt::Bind: {
    Expr E = S.Args[0];
    Code Value = spell(E);
    return line(format("const {} {} = {};", typeName(E.type(), E.lanes()),
                       Names.bind(S), Value.Text));
  }
  case Stmt::Write:
    return line(write(S));
  case Stmt::Array:
    return line(format("{}{} {}[{}];", arrayPrefix(), elementName(S.Memory),
                       name(S.Memory), S.Memory->size()));
  case Stmt::Pointer: {
    Code Test = value(S.Args[0]), Data = value(S.Args[1]),
         Other = value(S.Args[2]);
    return line(format("{}{} = {} ? {} : {};", pointerName(S.Memory),
                       name(S.Memory), Test.atom(), Data.Text, Other.Text));
  }
  case Stmt::For:
    return printFor(S);
  case Stmt::If:
    return printIf(S);
  case Stmt::While:
    return printBlock(format("while ({})", value(S.Args[0]).Text), S.Body);
  case Stmt::Switch:
    return printSwitch(S);
  case Stmt::Call:
    return line(format("{}({});", S.Text, arguments(S.Args, 1)));
  case Stmt::Return:
    return line(format("return {};", value(S.Args[0]).Text));
  case Stmt::Comment:
    return line("// " + S.Text);
  default:
    return printCollective(S);
  }
}

std::string Printer::print(const StmtList &Body) {
  Names.inScope([&] {
    for (const Stmt &S : Body)
      print(S);
  });
  return std::exchange(Out, {});
}

} // namespace nnc
