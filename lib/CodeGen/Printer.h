//===- Printer.h - The kernel level as C ------------------------*- C++ -*-===//
//
// What OpenCL C and C++ have in common. The printer decides nothing about
// speed; it spells out nnc's semantics where C's differ.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_PRINTER_H
#define NNC_CODEGEN_PRINTER_H

#include "compiler/KernelIR/KernelBuilder.h"
#include "compiler/KernelIR/NameTable.h"

#include "llvm/ADT/StringSet.h"

namespace nnc {

/// An operation that C lacks, as a function that is printed once.
struct Helper {
  std::string Name;
  /// Variables, one for each of the operation's operands.
  Index Parameters;
  Expr Body;
};

/// Nothing if C has \p E's operation.
std::optional<Helper> helperFor(Expr E);
/// Whether \p E rescales by a factor from 0 to a half, as nearly all layers do.
bool isUsualRescale(Expr E);

class Printer {
public:
  virtual ~Printer() = default;

  /// Starts a function, whose buffers and free variables are named next.
  void beginFunction() { Names = {}; }
  const std::string &name(const Buffer *B) { return Names.nameOf(B); }
  const std::string &name(Expr Var) { return Names.nameOf(Var); }
  /// Has \p Text stand for a buffer or a free variable in this function.
  template <typename T> void setName(T What, std::string Text) {
    Names.setName(What, std::move(Text));
  }
  /// The statements, indented as a function's body. A value is spelt out at
  /// each use unless it is bound: see bindValues().
  std::string print(const StmtList &Body);
  std::string print(Expr E) { return value(E).Text; }

  /// The definitions that the functions printed so far need.
  const std::string &helpers() const { return HelperText; }

  virtual std::string typeName(Scalar Type, unsigned Lanes = 1) const = 0;
  /// The type in which a buffer's elements are stored.
  std::string elementName(const Buffer *B) const {
    return typeName(B->Element == Scalar::Bool ? Scalar::U8 : B->Element);
  }

protected:
  /// \p Provided is source text: a helper that it defines is not printed.
  explicit Printer(StringRef Provided) : Provided(Provided) {}

  /// Source text, and whether it can stand next to an operator as it is.
  struct Code {
    std::string Text;
    bool IsAtom = true;
    std::string atom() const { return IsAtom ? Text : "(" + Text + ")"; }
  };

  /// \p E, widened to \p Lanes if it is a scalar.
  Code value(Expr E, unsigned Lanes = 1);
  /// The same by its operation, even if \p E is bound.
  Code spell(Expr E);
  std::string arguments(ArrayRef<Expr> Args, unsigned Lanes);
  bool isBound(Expr E) const { return !Names.lookup(E).empty(); }
  /// `buffer + offset`, or `buffer[offset]`.
  Code address(const Buffer *B, Expr Offset);
  std::string element(const Buffer *B, Expr Offset);

  /// \name What a language spells in its own way
  /// @{
  virtual std::string helperPrefix() const = 0;
  virtual StringRef arrayPrefix() const { return ""; }
  virtual std::string pointerName(const Buffer *B) const = 0;
  virtual std::string unrollPragma(unsigned Count) const = 0;
  /// The function through which a loop takes an end that is not constant, if
  /// the loop may be unrolled; empty for none.
  virtual StringRef loopEndFunction() const { return {}; }
  /// What the language has its own way for, in place of the usual spelling.
  virtual std::optional<Code> builtin(Expr) { return std::nullopt; }
  bool provides(const std::string &Function) const {
    return Provided.contains(" " + Function + "(");
  }
  /// A vector with \p Value in all lanes.
  virtual Code broadcast(Code Value, Scalar Type, unsigned Lanes);
  /// The result of comparing I64 lanes, as a vector of Bool.
  virtual Code narrowMask(Code Mask, unsigned Lanes);
  virtual Code convert(Expr Cast) = 0;
  virtual Code reinterpret(Expr Bitcast) = 0;
  /// A function of <math.h>, Min and Max on integers, Clz or MulAdd.
  virtual Code function(Expr E) = 0;
  /// A Read without its condition, and a Write.
  virtual Code access(Expr Read);
  virtual std::string write(const Stmt &S);
  /// Vector, Lane, and Select with a vector as its condition.
  virtual Code vectorOperation(Expr E);
  /// Barriers, asynchronous copies and matrix instructions.
  virtual void printCollective(const Stmt &S);
  /// @}

  void line(const std::string &Text);
  /// Adds a definition to helpers(), unless one called \p Name is there.
  void defineOnce(StringRef Name, function_ref<std::string()> Definition);

private:
  void print(const Stmt &S);
  void printFor(const Stmt &S);
  void printIf(const Stmt &S);
  void printSwitch(const Stmt &S);
  void printIndented(const StmtList &Body);
  void printBlock(const std::string &Head, const StmtList &Body);
  Code spellConstant(Expr E);
  Code spellInfix(Expr E);
  Code spellHelperCall(Expr E, const Helper &H);

  StringRef Provided;
  NameTable Names;
  std::string Out;
  unsigned Indent = 2;
  std::string HelperText;
  llvm::StringSet<> Defined;
};

} // namespace nnc

#endif // NNC_CODEGEN_PRINTER_H
