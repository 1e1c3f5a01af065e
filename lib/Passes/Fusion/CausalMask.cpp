//===- CausalMask.cpp - Turns a causal mask into an extent ----------------===//

#include "Fusion.h"

#include "compiler/IR/Interpreter.h"

namespace nnc {
namespace {

/// A logit this far down is lost to rounding whatever the score beside it, and
/// its weight is exactly 0. Milder masks, such as -1e4, are left as they are.
constexpr float HiddenLogit = -0x1p29F;

/// Row R of a mask has Visible in its first `R + FirstLength` columns.
struct Triangle {
  Word Visible, Hidden;
  int64_t FirstLength;
};

/// Reads \p Mask as matrices of \p Rows by \p Columns.
std::optional<Triangle> findTriangle(const Buffer *Mask, int64_t Rows,
                                     int64_t Columns) {
  Data Contents = contentsOf(Mask);
  auto At = [&](int64_t I) {
    return readWord(Mask->Element, Contents.bytes().data(), I);
  };
  Triangle Found{At(0), At(Columns - 1), 1};
  if (Found.Visible == Found.Hidden)
    return std::nullopt;
  while (At(Found.FirstLength) == Found.Visible)
    ++Found.FirstLength;
  for (int64_t Row = 0; Row < Mask->size() / Columns; ++Row)
    for (int64_t Column = 0; Column < Columns; ++Column)
      if (At(Row * Columns + Column) != (Column < Row % Rows + Found.FirstLength
                                             ? Found.Visible
                                             : Found.Hidden))
        return std::nullopt;
  return Found;
}

/// The constant in `(x + constant) * scale`, scaled; 0 if there is none.
float biasOf(Expr Logit) {
  if (Logit.is(Op::Const))
    return decodeFloat(Scalar::F32, Logit.word());
  if (Logit.operands().size() != 2 || !Logit.operand(1).is(Op::Const))
    return 0;
  float Left = biasOf(Logit.operand(0)), Right = biasOf(Logit.operand(1));
  return Logit.is(Op::Mul)   ? Left * Right
         : Logit.is(Op::Add) ? Left + Right
         : Logit.is(Op::Sub) ? Left - Right
                             : 0;
}

/// A softmax cannot tell -0 from 0, so adding a mask's zero does nothing.
Expr dropAddedZeros(Expr Logit) {
  return rewrite(Logit, [](Expr E) {
    return E.is(Op::Add) && E.operand(1) == Expr(0.0F) ? E.operand(0) : E;
  });
}

/// Folds \p Choice, a part of the logit of \p S, if it is \p Visible for the
/// first \p Keys keys and \p Hidden for the others, and that hides those.
bool foldIfHiding(Stage &S, Expr Choice, Word Visible, Word Hidden, Expr Keys) {
  auto LogitAt = [&](Word Value) {
    return substitute(S.Operand, Choice, constantWord(Choice.type(), Value));
  };
  if (Keys.range().Min < 1 || !(biasOf(LogitAt(Hidden)) <= HiddenLogit) ||
      biasOf(LogitAt(Visible)) != 0)
    return false;
  S.Operand = dropAddedZeros(LogitAt(Visible));
  S.InnerExtent = min(Keys, S.InnerExtent);
  return true;
}

/// The same for a mask that compares the key's position with the query's.
bool foldComparison(Stage &S, Expr Comparison) {
  Expr Query = S.Axes.end()[-2], Key = S.InnerAxes[0];
  Expr Narrow = narrow(Comparison);
  if (Narrow.operands().size() != 2 || Narrow.operand(0).type() != Scalar::I32)
    return false;
  // It holds where this is positive.
  Expr Margin = Narrow.operand(1) - Narrow.operand(0) + int(Narrow.is(Op::Le));
  bool HoldsIfVisible = strideAlong(Margin, Key) == -1;
  Expr Keys = (HoldsIfVisible ? Margin : 1 - Margin) + Key;
  // The first query's keys may follow from symbols, or from a cache's position.
  return llvm::all_of(collect(Keys - Query, Op::Var), isSymbol) &&
         foldIfHiding(S, Comparison, HoldsIfVisible, !HoldsIfVisible, Keys);
}

/// \p E, with a number in place of each stored constant that has only one.
/// Exporters write a mask even where it hides nothing.
Expr foldUniformMasks(Expr E) {
  return rewrite(E, [](Expr Load) {
    const Buffer *Mask = Load.buffer();
    if (!Mask || Mask->Kind != Storage::Constant || !Mask->Contents ||
        Mask->size() == 0)
      return Load;
    ArrayRef<uint8_t> Bytes = Mask->Contents.bytes().take_front(Mask->bytes());
    size_t Each = byteSize(Mask->Element);
    return Bytes.drop_front(Each) == Bytes.drop_back(Each)
               ? constantWord(Mask->Element,
                              readWord(Mask->Element, Bytes.data(), 0))
               : Load;
  });
}

} // namespace

void foldCausalMask(Stage &S) {
  S.Operand = dropAddedZeros(foldUniformMasks(S.Operand));
  for (Store &Out : S.Stores)
    Out.Value = foldUniformMasks(Out.Value);
  Expr Query = S.Axes.end()[-2], Key = S.InnerAxes[0];
  for (Expr Load : collect(S.Operand, Op::Load)) {
    const Buffer *Mask = Load.buffer();
    Expr Offset = offsetOf(Load);
    int64_t Area = Query.extent() * Key.extent();
    if (Mask->Kind != Storage::Constant || Mask->size() % Area != 0 ||
        strideAlong(Offset, Key) != 1 ||
        strideAlong(Offset, Query) != Key.extent() ||
        knownDivisor(Offset - Query * Key.extent() - Key) % Area != 0)
      continue;
    std::optional<Triangle> Found =
        findTriangle(Mask, Query.extent(), Key.extent());
    if (Found && foldIfHiding(S, Load, Found->Visible, Found->Hidden,
                              Query + Found->FirstLength))
      return;
  }
  for (Op Kind : {Op::Lt, Op::Le})
    for (Expr Comparison : collect(S.Operand, Kind))
      if (foldComparison(S, Comparison))
        return;
}

} // namespace nnc
