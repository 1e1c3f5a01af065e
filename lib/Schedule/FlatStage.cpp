//===- FlatStage.cpp - Stages on their way to loops -----------------------===//

#include "compiler/Schedule/FlatStage.h"

namespace nnc {
namespace {

/// Merges neighbouring axes wherever only their combination is used.
void collapse(Stage &S, Index Stage::*Which) {
  for (size_t I = (S.*Which).size(); I-- > 1;) {
    Expr Outer = (S.*Which)[I - 1], Inner = (S.*Which)[I];
    if (Outer.extent() * Inner.extent() >= MaxElements)
      continue;
    Expr Merged = makeAxis(Inner.name(), Outer.extent() * Inner.extent());
    Expr High = Merged / Inner.extent(), Low = Merged % Inner.extent();
    Stage Trial = S;
    Trial.substitute({Outer, Inner}, {High, Low});
    bool Divides = false;
    // Constant factors are packed, whatever their own layout.
    SmallVector<Expr> Roots = Trial.expressions();
    if (Which == &Stage::InnerAxes && S.Factor && isConstantData(S.Factor))
      llvm::erase_if(Roots, [&](Expr E) { return E == Trial.Factor; });
    // Where the outer axis ends is still plain to see in the merged one.
    for (auto [Out, Old] : llvm::zip(Trial.Stores, S.Stores))
      if (!uses(Old.Needed, Inner) && Out.Needed != Out.When)
        llvm::erase_value(Roots, Out.Needed);
    walk(Roots, [&](Expr E) {
      Divides |= (E.is(Op::Div) || E.is(Op::Mod)) && uses(E, Merged);
    });
    if (Divides)
      continue;
    S = std::move(Trial);
    (S.*Which)[I - 1] = Merged;
    (S.*Which).erase((S.*Which).begin() + I);
  }
}

/// A row's position is worked out once for a whole inner loop, so rows and
/// columns merge even where that takes a division.
void arrangeAsMatrix(Stage &S) {
  Index Batch, Rows, Columns;
  for (Expr Axis : S.Axes) {
    bool InOperand = uses(S.Operand, Axis), InFactor = uses(S.Factor, Axis);
    (!InFactor ? Rows : Batch).push_back(Axis);
    if (InFactor && !InOperand && Axis == S.Axes.back())
      Columns.push_back(Batch.pop_back_val());
  }
  Batch.push_back(mergeAxes(S, "row", Rows));
  S.Axes = Batch;
  S.Axes.append(Columns);
}

} // namespace

Expr flattenLoads(Expr Root) {
  return rewrite(Root, [](Expr E) {
    if (!E.is(Op::Load))
      return E;
    return cast(E.type(), read(E.buffer(), offsetOf(E)));
  });
}

Expr mergeAxes(Stage &S, StringRef Name, ArrayRef<Expr> Axes) {
  Shape Extents = extentsOf(Axes);
  Expr Merged = makeAxis(Name, elementCount(Extents));
  S.substitute(Axes, delinearize(Merged, Extents));
  return Merged;
}

Stage flatten(Stage S) {
  S.transform(flattenLoads);
  for (Store &Out : S.Stores)
    if (Out.At.size() != 1)
      Out.At = {Out.offset()};
  if (S.Form == Stage::Attend)
    return S;
  for (Index *Axes : {&S.Axes, &S.InnerAxes})
    for (size_t I = Axes->size(); I-- > 0;)
      if ((*Axes)[I].extent() == 1) {
        S.substitute((*Axes)[I], Expr(0));
        Axes->erase(Axes->begin() + I);
      }
  if (S.Form != Stage::Map && S.InnerAxes.empty())
    S.InnerAxes.push_back(makeAxis("r", 1));
  collapse(S, &Stage::InnerAxes);
  collapse(S, &Stage::Axes);
  if (isMatrixProduct(S))
    arrangeAsMatrix(S);
  while (S.Axes.size() < 2)
    S.Axes.insert(S.Axes.begin(), makeAxis("i", 1));
  return S;
}

bool readsItsOutput(const Stage &S) {
  bool Found = false;
  walk(S.expressions(),
       [&](Expr E) { Found |= E.buffer() && S.writes(E.buffer()); });
  return Found;
}

bool isConstantData(Expr E) {
  return llvm::all_of(collect(E, Op::Read), [](Expr Read) {
    return Read.buffer()->Kind == Storage::Constant &&
           !Read.buffer()->HasFinalLayout;
  });
}

Expr pack(Expr Value, ArrayRef<Expr> Order) {
  constexpr int64_t MaxGrowth = 8, Slack = 1 << 16;
  Index Axes;
  SmallVector<Expr> Vars = collect(Value, Op::Var);
  if (llvm::any_of(Vars, isSymbol))
    return {};
  // Variables that the order leaves out, such as the work-group's, come first.
  for (Expr Var : Vars)
    if (!llvm::is_contained(Order, Var))
      Axes.push_back(Var);
  for (Expr Var : Order)
    if (llvm::is_contained(Vars, Var))
      Axes.push_back(Var);
  int64_t Source = 0, Size = elementCount(extentsOf(Axes));
  for (Expr Read : collect(Value, Op::Read))
    Source += Read.buffer()->size();
  if (Source == 0 || Size > std::min(Source * MaxGrowth + Slack, MaxElements))
    return {};
  const Buffer *Packed = Buffer::create(
      {"packed", Storage::Constant, Value.type(), {Size}, {}, Axes, Value});
  return read(Packed, linearize(Axes, extentsOf(Axes)));
}

} // namespace nnc
