//===- ExprScope.h - Frees the expressions of a trial -----------*- C++ -*-===//

#ifndef NNC_IR_EXPRSCOPE_H
#define NNC_IR_EXPRSCOPE_H

namespace nnc {

/// The expressions and buffers that are first made while this lives end with
/// it, so none of them may be kept. A search puts one around each trial, of
/// which it keeps only numbers. Scopes nest.
class ExprScope {
public:
  ExprScope();
  ~ExprScope();
  ExprScope(const ExprScope &) = delete;
  ExprScope &operator=(const ExprScope &) = delete;
};

} // namespace nnc

#endif // NNC_IR_EXPRSCOPE_H
