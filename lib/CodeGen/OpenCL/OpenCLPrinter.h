//===- OpenCLPrinter.h - The kernel level as OpenCL C -----------*- C++ -*-===//

#ifndef NNC_CODEGEN_OPENCL_OPENCLPRINTER_H
#define NNC_CODEGEN_OPENCL_OPENCLPRINTER_H

#include "../Printer.h"

namespace nnc {

class OpenCLPrinter final : public Printer {
public:
  explicit OpenCLPrinter(StringRef Builtins) : Printer(Builtins) {}

  std::string typeName(Scalar Type, unsigned Lanes = 1) const override;
  /// A pointer into \p B's address space.
  static std::string pointerTo(const Buffer *B, StringRef Type, bool IsConst);

private:
  std::string helperPrefix() const override { return "static inline"; }
  std::string pointerName(const Buffer *B) const override {
    return pointerTo(B, elementName(B), true);
  }
  std::string unrollPragma(unsigned Count) const override {
    return format("#pragma unroll {}", Count);
  }
  StringRef loopEndFunction() const override { return "loop_end"; }
  std::optional<Code> builtin(Expr E) override;
  Code convert(Expr Cast) override;
  Code reinterpret(Expr Bitcast) override;
  Code function(Expr E) override;
  Code access(Expr Read) override;
  std::string write(const Stmt &S) override;
  Code vectorOperation(Expr E) override;
  void printCollective(const Stmt &S) override;

  void printCopy(const Stmt &S);
  /// The call of a Multiply's built-in.
  std::string spellMultiply(const Stmt &S);
  void pin(ArrayRef<Expr> Variables);
};

} // namespace nnc

#endif // NNC_CODEGEN_OPENCL_OPENCLPRINTER_H
