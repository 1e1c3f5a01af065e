//===- ExprScope.h - Owns expressions and buffers ---------------*- C++ -*-===//

#ifndef NNC_IR_EXPRSCOPE_H
#define NNC_IR_EXPRSCOPE_H

namespace nnc {

struct ExprPool;

/// The expressions and buffers that this thread first makes while the scope
/// lives end with it, so none of them may be kept. Each compilation has one as
/// its context, and a search nests one around each trial, of which it keeps
/// only numbers. Threads share nothing, so they can compile at the same time.
class ExprScope {
public:
  ExprScope();
  /// Nests in a scope of another thread, which must make nothing meanwhile.
  explicit ExprScope(const ExprScope *Outer);
  ~ExprScope();
  ExprScope(const ExprScope &) = delete;
  ExprScope &operator=(const ExprScope &) = delete;

private:
  ExprPool *Own, *Previous;
};

} // namespace nnc

#endif // NNC_IR_EXPRSCOPE_H
