//===- CppPrinter.h - The kernel level as C++ -------------------*- C++ -*-===//

#ifndef NNC_CODEGEN_REFERENCE_CPPPRINTER_H
#define NNC_CODEGEN_REFERENCE_CPPPRINTER_H

#include "../Printer.h"

namespace nnc {

/// Prints scalars, for prelude.h.txt.
class CppPrinter : public Printer {
public:
  CppPrinter() : Printer("") {}

  std::string typeName(Scalar Type, unsigned Lanes = 1) const override;

protected:
  std::string helperPrefix() const override { return "NNC_INLINE"; }
  std::string pointerName(const Buffer *B) const override {
    return format("const {} *", elementName(B));
  }
  std::string unrollPragma(unsigned Count) const override {
    return format("#pragma GCC unroll {}", Count);
  }
  Code convert(Expr Cast) override;
  Code reinterpret(Expr Bitcast) override;
  Code function(Expr E) override;
};

/// Prints vectors too, for vectors.h.txt, functions.h.txt and the built-ins of
/// an instruction set. The work-group's number is the variable `group`.
class VectorPrinter final : public CppPrinter {
private:
  std::string helperPrefix() const override { return "NNC_VECTOR"; }
  StringRef arrayPrefix() const override { return "alignas(vector_bytes) "; }
  std::optional<Code> builtin(Expr E) override;
  Code broadcast(Code Value, Scalar Type, unsigned Lanes) override;
  Code narrowMask(Code Mask, unsigned Lanes) override;
  Code convert(Expr Cast) override;
  Code reinterpret(Expr Bitcast) override;
  Code function(Expr E) override;
  Code access(Expr Read) override;
  std::string write(const Stmt &S) override;
  Code vectorOperation(Expr E) override;

  Code callWithVectors(StringRef Name, Expr E);
  Code convertLanes(Code X, Scalar To, unsigned Lanes) const;
  Code narrow(Expr X, Scalar To);
  std::optional<Code> bytesAsShorts(Expr X);
  std::string displaced(const Buffer *B, Expr Offset);
};

} // namespace nnc

#endif // NNC_CODEGEN_REFERENCE_CPPPRINTER_H
