//===- StmtPrinter.cpp - The kernel level as text -------------------------===//

#include "compiler/KernelIR/NameTable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace nnc {
namespace {

class StmtPrinter {
public:
  explicit StmtPrinter(llvm::raw_ostream &OS) : OS(OS) {}

  void print(const StmtList &Body, unsigned Indent) {
    Names.inScope([&] {
      for (const Stmt &S : Body)
        print(S, Indent);
    });
  }

private:
  void print(const Stmt &S, unsigned Indent) {
    bool HasBlock = !S.Body.empty() || !S.Else.empty();
    OS.indent(Indent) << headOf(S) << (HasBlock ? " {\n" : "\n");
    if (!HasBlock)
      return;
    print(S.Body, Indent + 2);
    if (!S.Else.empty()) {
      OS.indent(Indent) << "} else {\n";
      print(S.Else, Indent + 2);
    }
    OS.indent(Indent) << "}\n";
  }

  std::string name(const Buffer *B) { return "%" + Names.nameOf(B); }

  static std::string typeOf(Scalar Type, unsigned Lanes) {
    return nameOf(Type).str() + (Lanes > 1 ? format("x{}", Lanes) : "");
  }

  std::string spellList(ArrayRef<Expr> List) {
    SmallVector<std::string> Parts;
    for (Expr E : List)
      Parts.push_back(spell(E));
    return llvm::join(Parts, ", ");
  }

  static bool isInfix(Expr E) { return E.op() >= Op::Add && E.op() <= Op::Eq; }
  std::string spellOperand(Expr E) {
    return isInfix(E) && Names.lookup(E).empty() ? "(" + spell(E) + ")"
                                                 : spell(E);
  }

  std::string spell(Expr E) {
    std::string Name = Names.lookup(E);
    return Name.empty() ? spellAnew(E) : Name;
  }

  std::string spellAnew(Expr E) {
    if (E.is(Op::Var))
      return Names.nameOf(E);
    if (E.is(Op::Const))
      return toString(E);
    std::string Type = typeOf(E.type(), E.lanes());
    if (E.buffer()) {
      std::string Element = name(E.buffer());
      Element += "[" + spell(E.operand(0)) + "]";
      if (E.is(Op::Address))
        return "&" + Element;
      if (E.operand(1) != boolean(true))
        Element += ", " + spellList(E.operands().drop_front());
      return format("read.{}({})", Type, Element);
    }
    if (isInfix(E)) {
      std::string Left = spellOperand(E.operand(0));
      return format("{} {} {}", Left, nameOf(E.op()),
                    spellOperand(E.operand(1)));
    }
    if (E.is(Op::Lane))
      return format("{}.{}", spellOperand(E.operand(0)), E.word());
    return format("{}({})",
                  E.is(Op::Cast)      ? Type
                  : E.is(Op::Bitcast) ? "as_" + Type
                  : E.is(Op::Call)    ? E.name().str()
                                      : nameOf(E.op()).str(),
                  spellList(E.operands()));
  }

  std::string headOf(const Stmt &S) {
    static constexpr const char *Keywords[] = {"let",
                                               "var",
                                               "",
                                               "bind",
                                               "write",
                                               "array",
                                               "pointer",
                                               "for",
                                               "if",
                                               "while",
                                               "switch",
                                               "case",
                                               "call",
                                               "return",
                                               "barrier",
                                               "copy_async",
                                               "commit_copies",
                                               "await_copies",
                                               "init_signal",
                                               "copy_bulk",
                                               "await_signal",
                                               "publish_tiles",
                                               "multiply",
                                               "matrix_batch",
                                               "await_matrix",
                                               "//"};
    static_assert(std::size(Keywords) == Stmt::Comment + 1);
    StringRef Keyword = Keywords[S.Form];
    std::string Subject = S.Var      ? spell(S.Var)
                          : S.Memory ? name(S.Memory)
                                     : spellList(S.Sums);
    ArrayRef<Expr> Args = S.Args;
    switch (S.Form) {
    case Stmt::Let:
    case Stmt::Declare:
      return format("{} {}: {} = {}", Keyword, Subject,
                    typeOf(S.Var.type(), S.Var.lanes()), spell(Args[0]));
    case Stmt::Assign:
      return format("{} = {}", Subject, spell(Args[0]));
    case Stmt::Bind: {
      std::string Value = spellAnew(Args[0]);
      return format("bind {} = {}", Names.bind(S), Value);
    }
    case Stmt::Call:
      return format("call {}({})", S.Text, spellList(Args));
    case Stmt::Write:
    case Stmt::CopyAsync:
      Subject += "[" + spell(Args[0]) + "]";
      return format("{}.{} {} = {}", Keyword,
                    typeOf(S.Memory->Element, S.Lanes), Subject,
                    spellList(Args.drop_front()));
    case Stmt::CopyBulk:
      return format("{} {}[{}] = {}", Keyword, Subject, spell(Args[0]),
                    spellList(Args.drop_front()));
    case Stmt::Array:
      return format("array {}: {}[{}]", Subject, nameOf(S.Memory->Element),
                    S.Memory->size());
    case Stmt::Pointer:
    case Stmt::For:
      return format("{} {} = {}{}", Keyword, Subject, spellList(Args),
                    S.Unroll ? format(" unroll {}", S.Unroll) : "");
    case Stmt::Multiply:
      return format("multiply.{} {} = {}", S.Instruction->Name, Subject,
                    spellList(Args));
    case Stmt::Comment:
      return "// " + S.Text;
    default:
      return format("{}{}{}", Keyword, S.FencesGlobal ? ".global" : "",
                    Args.empty() ? "" : " " + spellList(Args));
    }
  }

  llvm::raw_ostream &OS;
  NameTable Names;
};

} // namespace

void print(const StmtList &Body, llvm::raw_ostream &OS, unsigned Indent) {
  StmtPrinter(OS).print(Body, Indent);
}

} // namespace nnc
