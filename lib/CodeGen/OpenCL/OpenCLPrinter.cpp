//===- OpenCLPrinter.cpp - The kernel level as OpenCL C -------------------===//

#include "OpenCLPrinter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

namespace nnc {
namespace {

/// The integer type whose vectors can choose between lanes of \p Type.
Scalar maskFor(Scalar Type) {
  switch (Type == Scalar::Bool ? 4 : byteSize(Type)) {
  case 1:
    return Scalar::I8;
  case 2:
    return Scalar::I16;
  case 4:
    return Scalar::I32;
  default:
    return Scalar::I64;
  }
}

} // namespace

// A vector of Bool is what comparing ints gives: all ones in the true lanes.
std::string OpenCLPrinter::typeName(Scalar Type, unsigned Lanes) const {
  static constexpr const char *Names[] = {"int",    "char",   "uchar", "short",
                                          "ushort", "int",    "uint",  "long",
                                          "ushort", "ushort", "float", "long"};
  if (Lanes == 1)
    return Type == Scalar::Bool ? "bool" : Names[size_t(Type)];
  return format("{}{}", Names[size_t(Type)], Lanes);
}

std::string OpenCLPrinter::pointerTo(const Buffer *B, StringRef Type,
                                     bool IsConst) {
  return format("{} {}{} *", B->Kind == Storage::Local ? "__local" : "__global",
                IsConst ? "const " : "", Type);
}

std::optional<Printer::Code> OpenCLPrinter::builtin(Expr E) {
  auto IsWord = [](Expr X) { return rangeOf(Scalar::I32).contains(X.range()); };
  if (E.is(Op::Mul) && E.type() == Scalar::I64 && E.lanes() > 1 &&
      llvm::all_of(E.operands(), IsWord) && provides("mul_wide"))
    return spell(callPerLane("mul_wide", E.type(), E.lanes(), E.operands()));
  return std::nullopt;
}

Printer::Code OpenCLPrinter::convert(Expr Cast) {
  Scalar To = Cast.type(), From = Cast.operand(0).type();
  unsigned Lanes = Cast.lanes();
  if (To == Scalar::F16 || From == Scalar::F16)
    return spell(callPerLane(To == Scalar::F16 ? "to_half" : "from_half", To,
                             Lanes, Cast.operands()));
  Code X = value(Cast.operand(0));
  std::string Type = typeName(To, Lanes);
  if (isFloat(From))
    return {format("convert_{}_sat({})", Type, X.Text)};
  if (Lanes == 1)
    return {format("({}){}", Type, X.atom())};
  // Oclgrind gets `& 1` wrong on the result of a vector comparison.
  return {format("convert_{}({})", Type,
                 From == Scalar::Bool ? "abs(" + X.Text + ")" : X.Text)};
}

Printer::Code OpenCLPrinter::reinterpret(Expr Bitcast) {
  Expr X = Bitcast.operand(0);
  Code Bits = value(X);
  // C widens a narrow scalar in passing, and as_type() insists on the size.
  if (X.lanes() == 1 && byteSize(X.type()) != 4)
    Bits = {format("({}){}", typeName(X.type()), Bits.atom())};
  return {format("as_{}({})", typeName(Bitcast.type(), Bitcast.lanes()),
                 Bits.Text)};
}

Printer::Code OpenCLPrinter::function(Expr E) {
  return {format("{}({})", E.is(Op::Mod) ? "fmod" : nameOf(E.op()),
                 arguments(E.operands(), E.lanes()))};
}

// Drivers cannot tell that vload's address is aligned, and split it up.
Printer::Code OpenCLPrinter::access(Expr Read) {
  const Buffer *B = Read.buffer();
  std::string Type = typeName(Read.type(), Read.lanes());
  if (Type == elementName(B))
    return Printer::access(Read);
  Code At = address(B, Read.operand(0));
  if (isAligned(Read))
    return {format("*({}){}", pointerTo(B, Type, true), At.atom()), false};
  std::string Element = typeName(Read.type());
  if (Element != elementName(B))
    At = {format("({}){}", pointerTo(B, Element, true), At.atom())};
  if (Read.lanes() == 1)
    return {"*" + At.Text, false};
  return {format("vload{}(0, {})", Read.lanes(), At.Text)};
}

std::string OpenCLPrinter::write(const Stmt &S) {
  if (S.Lanes == 1)
    return Printer::write(S);
  Expr Stored = S.Args[1];
  std::string Value = value(Stored, S.Lanes).Text;
  Code At = address(S.Memory, S.Args[0]);
  if (!isAligned(S.Memory, S.Args[0], byteSize(Stored.type()) * S.Lanes))
    return format("vstore{}({}, 0, {});", S.Lanes, Value, At.Text);
  return format("*({}){} = {};",
                pointerTo(S.Memory, typeName(Stored.type(), S.Lanes), false),
                At.atom(), Value);
}

Printer::Code OpenCLPrinter::vectorOperation(Expr E) {
  unsigned Lanes = E.lanes();
  if (E.is(Op::Lane)) {
    Code Whole = value(E.operand(0));
    Whole.IsAtom &= llvm::isAlpha(Whole.Text[0]);
    std::string Lane = format("{}.s{:x}", Whole.atom(), E.word());
    return E.type() == Scalar::Bool ? Code{Lane + " != 0", false} : Code{Lane};
  }
  if (E.is(Op::Vector)) {
    SmallVector<std::string> Parts;
    for (Expr Part : E.operands())
      if (Part.type() != Scalar::Bool)
        Parts.push_back(value(Part).Text);
      else if (Part.is(Op::Const))
        Parts.emplace_back(Part.word() ? "-1" : "0");
      else
        Parts.push_back(value(Part).atom() + " ? -1 : 0");
    return {
        format("({})({})", typeName(E.type(), Lanes), llvm::join(Parts, ", ")),
        false};
  }
  Code Mask = value(E.operand(0));
  if (Scalar Width = maskFor(E.type()); Width != Scalar::I32)
    Mask = {format("convert_{}({})", typeName(Width, Lanes), Mask.Text)};
  Code IfTrue = value(E.operand(1), Lanes),
       IfFalse = value(E.operand(2), Lanes);
  return {format("{} ? {} : {}", Mask.atom(), IfTrue.atom(), IfFalse.atom()),
          false};
}

void OpenCLPrinter::printCopy(const Stmt &S) {
  std::string To = address(S.Memory, S.Args[0]).Text;
  int64_t Bytes = S.Lanes * byteSize(S.Memory->Element);
  ArrayRef<Expr> Rest = ArrayRef<Expr>(S.Args).drop_front();
  bool Fills = S.Args[3] != 0;
  line(format("copy_async{}{}{}({}, {});", Bytes,
              S.IsCached && Bytes == 16 ? "_cached" : "", Fills ? "_or" : "",
              To, arguments(Rest.drop_back(!Fills), 1)));
}

std::string OpenCLPrinter::spellMultiply(const Stmt &S) {
  const MatrixInstruction &I = *S.Instruction;
  std::string Sums = arguments(S.Sums, 1);
  if (!I.isAsync()) {
    auto Words = [&](Expr Side, const FragmentLayout &Layout, Scalar Type) {
      return value(Side, Layout.Element.size() * byteSize(Type) / 4).Text;
    };
    std::string A = Words(S.Args[0], I.A, I.TypeA);
    return format("{} = {}({}, {}, {});", Sums, I.Name, A,
                  Words(S.Args[1], I.B, I.TypeB), S.Args[2] == 0 ? "0" : Sums);
  }
  int Columns = int(S.Sums.size()) * I.N;
  bool AInRegisters = S.Args[0].type() != Scalar::I64;
  std::string Name = asyncBuiltinName(I, Columns, AInRegisters);
  defineOnce(Name,
             [&] { return defineAsyncBuiltin(I, Columns, AInRegisters); });
  return format("{}({}, {});", Name, arguments(S.Args, 1), Sums);
}

void OpenCLPrinter::pin(ArrayRef<Expr> Variables) {
  for (Expr Var : Variables)
    line(format("pin_{}({});", typeName(Var.type(), Var.lanes()), name(Var)));
}

void OpenCLPrinter::printCollective(const Stmt &S) {
  switch (S.Form) {
  case Stmt::Barrier:
    return line(!S.Args.empty() ? format("sync_team({});", arguments(S.Args, 1))
                : S.FencesGlobal ? "sync_all();"
                                 : "sync_local();");
  case Stmt::CopyAsync:
    return printCopy(S);
  case Stmt::CommitCopies:
    return line("commit_copies();");
  case Stmt::AwaitCopies:
    return line(format("await_copies({});", S.Args[0].word()));
  case Stmt::InitSignal:
    return line(format("init_signal({});", arguments(S.Args, 1)));
  case Stmt::CopyBulk:
    return line(format("copy_bulk({}, {});", address(S.Memory, S.Args[0]).Text,
                       arguments(ArrayRef<Expr>(S.Args).drop_front(), 1)));
  case Stmt::AwaitSignal:
    return line(format("await_signal({});", arguments(S.Args, 1)));
  case Stmt::PublishTiles:
    return line("publish_tiles();");
  case Stmt::Multiply:
    return line(spellMultiply(S));
  case Stmt::MatrixBatch: {
    // No register that the batch reads may be written after its start.
    SmallVector<std::string> Calls;
    for (const Stmt &Multiply : S.Body) {
      Calls.push_back(spellMultiply(Multiply));
      if (Multiply.Args[0].type() != Scalar::I64)
        pin(Multiply.Args[0]);
    }
    pin(S.Sums);
    line("begin_matrix_batch();");
    for (const std::string &Call : Calls)
      line(Call);
    return line("end_matrix_batch();");
  }
  case Stmt::AwaitMatrix:
    line(format("await_matrix({});", S.Args[0].word()));
    return pin(S.Sums);
  default:
    llvm_unreachable("Printer prints the other statements");
  }
}

} // namespace nnc
