//===- KernelBuilder.cpp - Builds statements ------------------------------===//

#include "compiler/KernelIR/KernelBuilder.h"

namespace nnc {

Expr KernelBuilder::let(StringRef Name, Expr Value, Range Values) {
  if (Value.is(Op::Const))
    return Value;
  Values = {std::max(Values.Min, Value.range().Min),
            std::min(Values.Max, Value.range().Max)};
  if (Values.Min == Values.Max)
    return constantWord(Value.type(), Values.Min);
  Expr Var = makeVariable(Name, Value.type(), Values, Value.lanes());
  Current.push_back({Stmt::Let, Var, {Value}});
  return Var;
}

Expr KernelBuilder::declare(StringRef Name, Expr Initial, unsigned Lanes,
                            Range Values) {
  Values = {std::min(Values.Min, Initial.range().Min),
            std::max(Values.Max, Initial.range().Max)};
  Expr Var = makeVariable(Name, Initial.type(), Values, Lanes);
  Current.push_back({Stmt::Declare, Var, {Initial}});
  return Var;
}

void KernelBuilder::assign(Expr Var, Expr Value) {
  assert(Var.type() == Value.type());
  if (Var != Value)
    Current.push_back({Stmt::Assign, Var, {Value}});
}

void KernelBuilder::write(const Buffer *To, Expr Offset, Expr Value,
                          unsigned Lanes) {
  if (Value.type() == Scalar::Bool)
    Value = cast(Scalar::U8, Value);
  Current.push_back({Stmt::Write, {}, {Offset, Value}, To, Lanes});
}

const Buffer *KernelBuilder::array(StringRef Name, Scalar Type, int64_t Size,
                                   Range Values) {
  Buffer Description{Name.str(), Storage::Private, Type, {Size}};
  Description.Values = Values;
  Current.push_back({Stmt::Array, {}, {}, Buffer::create(Description)});
  return Current.back().Memory;
}

Stmt &KernelBuilder::emit(Stmt::Kind Form, ArrayRef<Expr> Args) {
  Current.push_back({Form});
  Current.back().Args.append(Args.begin(), Args.end());
  return Current.back();
}

void KernelBuilder::copyAsync(const Buffer *To, Expr Offset, Expr Read,
                              bool IsCached) {
  Expr Fill = reinterpret(Scalar::I32, Read.operand(2), Read.lanes());
  Stmt &Copy =
      emit(Stmt::CopyAsync, {Offset, addressOf(Read.buffer(), Read.operand(0)),
                             Read.operand(1), Fill});
  Copy.Memory = To;
  Copy.IsCached = IsCached;
  Copy.Lanes = Read.lanes();
}

void KernelBuilder::matrixBatch(function_ref<void()> Body) {
  Stmt Batch{Stmt::MatrixBatch};
  StmtList Multiplies = capture(Body);
  for (const Stmt &S : Multiplies)
    for (Expr Sum : S.Sums)
      if (!llvm::is_contained(Batch.Sums, Sum))
        Batch.Sums.push_back(Sum);
  Batch.Body = std::move(Multiplies);
  Current.push_back(std::move(Batch));
}

void KernelBuilder::comment(std::string Text) {
  Current.push_back({Stmt::Comment});
  Current.back().Text = std::move(Text);
}

StmtList KernelBuilder::capture(function_ref<void()> Body) {
  StmtList Outer = take();
  Body();
  return std::exchange(Current, std::move(Outer));
}

void KernelBuilder::when(Expr Condition, function_ref<void()> Body,
                         function_ref<void()> Else) {
  if (Condition.is(Op::Const)) {
    if (function_ref<void()> Taken = Condition == boolean(true) ? Body : Else)
      Taken();
    return;
  }
  Stmt Branch{Stmt::If, {}, {Condition}};
  Branch.Body = capture(Body);
  if (Else)
    Branch.Else = capture(Else);
  Current.push_back(std::move(Branch));
}

void KernelBuilder::loopWhile(Expr Condition, function_ref<void()> Body) {
  StmtList Repeated = capture(Body);
  emit(Stmt::While, Condition).Body = std::move(Repeated);
}

void KernelBuilder::switchOn(Expr Selector, int Count,
                             function_ref<void(int)> Body) {
  StmtList Cases;
  for (int I = 0; I < Count; ++I) {
    Cases.push_back({Stmt::Case, {}, {Expr(I)}});
    Cases.back().Body = capture([&] { Body(I); });
  }
  emit(Stmt::Switch, Selector).Body = std::move(Cases);
}

void KernelBuilder::callFunction(StringRef Name, ArrayRef<Expr> Args) {
  emit(Stmt::Call, Args).Text = Name.str();
}

void KernelBuilder::loop(Expr Axis, function_ref<void()> Body, unsigned Unroll,
                         Expr Begin, int64_t Step, Expr End) {
  Stmt Loop{Stmt::For, Axis, {Begin, End ? End : Expr(Axis.extent()), Step},
            nullptr,   1,    Unroll};
  Loop.Body = capture(Body);
  hoistGuards(Loop);
  Current.push_back(std::move(Loop));
}

void KernelBuilder::loops(StringRef Prefix, ArrayRef<int64_t> Extents,
                          function_ref<void(const Index &)> Body,
                          unsigned Unroll) {
  Index At;
  auto Enter = [&](auto &Self) -> void {
    if (At.size() == Extents.size())
      return Body(At);
    int64_t Extent = Extents[At.size()];
    At.push_back(Extent == 1 ? Expr(0) : makeAxis(Prefix, Extent));
    if (Extent == 1)
      return Self(Self);
    loop(
        At.back(), [&] { Self(Self); }, Unroll);
  };
  Enter(Enter);
}

} // namespace nnc
