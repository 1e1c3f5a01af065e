//===- FunctionTable.h - C++ functions that layers share --------*- C++ -*-===//
//
// Equal layers print as equal text but for their scales, zero points and
// clamps. Those become variables: parameters where the callers of a function
// differ in them, and constants where they do not.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_CODEGEN_REFERENCE_FUNCTIONTABLE_H
#define NNC_CODEGEN_REFERENCE_FUNCTIONTABLE_H

#include "CppPrinter.h"

namespace nnc {

/// Constants, each with the variable that stands for it.
using Scales = SmallVector<std::pair<Expr, Expr>>;

/// Replaces the constants in the values that \p S reduces and stores, and adds
/// them to \p Found.
void parameterizeScales(Stage &S, Scales &Found);

class FunctionTable {
public:
  struct Function {
    /// What its name starts with, and the comment above it.
    std::string Stem, Comment;
    SmallVector<std::string> Parameters = {};
    /// The declarations of the variables of Scales.
    SmallVector<std::string> Variables = {};
    std::string Body = {};
  };
  /// A call, whose arguments start with those for the function's Parameters.
  struct Call {
    size_t Callee;
    Index Arguments;
    /// One for each of the function's Variables.
    Index Constants;
  };

  /// Records a call, and defines \p F unless an equal function exists. Gives
  /// the call's number.
  size_t addCall(Function F, Index Arguments, Index Constants);

  /// \name For when all calls are known
  /// @{
  std::string calleeOf(size_t CallNumber) const;
  Index argumentsOf(size_t CallNumber) const;
  /// \p Count numbers the functions of the whole file, for NNC_BUILDS.
  std::string definitions(StringRef Attributes, Printer &Text,
                          unsigned &Count) const;
  /// @}

private:
  std::string nameOf(size_t Callee) const;
  /// Whether the callers differ in a function's variable number \p Variable.
  bool varies(size_t Callee, size_t Variable) const;

  std::vector<Function> Functions;
  /// For each function, the numbers of its calls.
  std::vector<SmallVector<size_t>> Callers;
  std::vector<Call> Calls;
  llvm::StringMap<size_t> ByText;
};

} // namespace nnc

#endif // NNC_CODEGEN_REFERENCE_FUNCTIONTABLE_H
