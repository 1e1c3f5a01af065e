//===- HoistGuards.cpp - Takes padding guards out of loops ----------------===//
//
// Where a read's condition stays the same throughout a loop, a pointer is
// chosen before it: to the data, or to a row of the value that stands for the
// border.
//
//===----------------------------------------------------------------------===//

#include "compiler/KernelIR/KernelBuilder.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// The longest row of border values, in elements.
constexpr int64_t MaxBorder = 1 << 14;
/// Room after the last offset, unless a read takes more elements than this.
constexpr int64_t UsualMaxLanes = 32;

bool isInvariant(Expr E, Expr Axis) {
  return E.node()->Youngest < Axis.node()->Id && collect(E, Op::Read).empty();
}

Expr invariantPart(Expr Offset, Expr Axis) {
  LinearForm Form(Offset);
  Form.Constant = 0;
  llvm::erase_if(Form.Terms, [&](const LinearForm::Term &T) {
    return !isInvariant(T.Atom, Axis);
  });
  return Form.toExpr();
}

Expr readThrough(const Buffer *Row, Expr Read, Expr Offset) {
  bool Aligned = isAligned(Read) &&
                 isAligned(Row, Offset, byteSize(Read.type()) * Read.lanes());
  return build({Op::Read,
                Read.type(),
                Read.lanes(),
                {Offset, boolean(true), constantWord(Read.type(), 0)},
                Aligned,
                Row});
}

} // namespace

const Buffer *KernelBuilder::borderOf(Expr Read, int64_t Size) {
  Scalar Element = Read.buffer()->Element;
  Expr Fill = Read.operand(2);
  const Buffer *&Border = Borders[{Element, Fill.type(), Fill.word(), Size}];
  if (!Border) {
    std::vector<int64_t> Words(Size * byteSize(Element) / byteSize(Fill.type()),
                               Fill.word());
    Border = Buffer::create({"border",
                             Storage::Constant,
                             Element,
                             {Size},
                             Data::fromInts(Fill.type(), Words)});
  }
  return Border;
}

void KernelBuilder::hoistGuards(Stmt &Loop) {
  std::vector<Expr> Values;
  for (const Stmt &S : Loop.Body)
    llvm::append_range(Values, S.Args);
  // By the buffer, the offset's invariant part, the condition and the border.
  llvm::MapVector<std::tuple<const Buffer *, Expr, Expr, Expr>,
                  SmallVector<Expr>>
      Rows;
  for (Expr Read : collect(Values, Op::Read)) {
    Expr When = Read.operand(1), Fill = Read.operand(2);
    Storage Kind = Read.buffer()->Kind;
    if (When != boolean(true) && isInvariant(When, Loop.Var) &&
        Fill.is(Op::Const) && Kind != Storage::Local &&
        Kind != Storage::Private)
      Rows[{Read.buffer(), invariantPart(Read.operand(0), Loop.Var), When,
            Fill}]
          .push_back(Read);
  }
  Substitution Unguarded;
  for (auto &[Key, Reads] : Rows) {
    auto [From, Base, When, Fill] = Key;
    Range Span{INT64_MAX, INT64_MIN};
    int64_t MaxLanes = UsualMaxLanes;
    for (Expr Read : Reads) {
      MaxLanes = std::max<int64_t>(MaxLanes, Read.lanes());
      Range Along = (Read.operand(0) - Base).range();
      Span = {std::min(Span.Min, Along.Min), std::max(Span.Max, Along.Max)};
    }
    auto Size = int64_t(llvm::PowerOf2Ceil(Span.Max - Span.Min + MaxLanes));
    if (Size > MaxBorder)
      continue;
    const Buffer *Row =
        Buffer::create({"row", Storage::Temporary, From->Element, {Size}});
    Expr Start = Base + Span.Min;
    Current.push_back(
        {Stmt::Pointer,
         {},
         {When, addressOf(From, Start), addressOf(borderOf(Reads[0], Size), 0)},
         Row});
    for (Expr Read : Reads)
      Unguarded[Read] = readThrough(Row, Read, Read.operand(0) - Start);
  }
  if (!Unguarded.empty())
    for (Stmt &S : Loop.Body)
      for (Expr &Arg : S.Args)
        Arg = substitute(Arg, Unguarded);
}

} // namespace nnc
