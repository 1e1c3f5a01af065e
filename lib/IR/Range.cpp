//===- Range.cpp - Bounds on integer expressions --------------------------===//

#include "ExprInternal.h"
#include "compiler/IR/Program.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace nnc {
namespace {

__extension__ using Wide = __int128;

/// Bounds on the exact result, before it wraps.
struct Bounds {
  Wide Min, Max;
};

constexpr Bounds Unbounded{Wide(INT64_MIN) - 1, Wide(INT64_MAX) + 1};

/// The bounds of a function that is monotonic in each operand.
template <typename Fn> Bounds atCorners(Range A, Range B, Fn Apply) {
  auto [Min, Max] =
      std::minmax<Wide>({Apply(A.Min, B.Min), Apply(A.Min, B.Max),
                         Apply(A.Max, B.Min), Apply(A.Max, B.Max)});
  return {Min, Max};
}

Bounds boundBitwise(Op Kind, Range A, Range B) {
  if (Kind == Op::And && (A.Min >= 0 || B.Min >= 0))
    return {0, std::min(A.Min >= 0 ? A.Max : INT64_MAX,
                        B.Min >= 0 ? B.Max : INT64_MAX)};
  if (A.Min >= 0 && B.Min >= 0)
    return {0, Wide(llvm::NextPowerOf2(std::max(A.Max, B.Max))) - 1};
  return Unbounded;
}

Bounds boundBinary(const ExprNode &Node, Range A, Range B) {
  bool CountFits = Range{0, byteSize(Node.Type) * 8 - 1}.contains(B);
  switch (Node.Kind) {
  case Op::Add:
    return {Wide(A.Min) + B.Min, Wide(A.Max) + B.Max};
  case Op::Sub:
    return {Wide(A.Min) - B.Max, Wide(A.Max) - B.Min};
  case Op::Mul:
    return atCorners(A, B, [](Wide X, Wide Y) { return X * Y; });
  case Op::Div:
    return B.Min > 0 ? atCorners(A, B, floorDiv<Wide>) : Unbounded;
  case Op::Mod:
    return B.Min > 0 ? Bounds{0, B.Max - 1} : Unbounded;
  case Op::Shl:
    return CountFits
               ? atCorners(A, B,
                           [](Wide X, Wide Y) { return X * (Wide(1) << Y); })
               : Unbounded;
  case Op::Shr:
    return CountFits ? atCorners(A, B, [](Wide X, Wide Y) { return X >> Y; })
                     : Unbounded;
  case Op::Min:
    return {std::min(A.Min, B.Min), std::min(A.Max, B.Max)};
  case Op::Max:
    return {std::max(A.Min, B.Min), std::max(A.Max, B.Max)};
  case Op::And:
  case Op::Or:
  case Op::Xor:
    return boundBitwise(Node.Kind, A, B);
  default:
    return Unbounded;
  }
}

Bounds boundRescale(Range X, Range Multiplier, Range Shift) {
  Bounds Product =
      atCorners(X, Multiplier, [](Wide A, Wide B) { return A * B; });
  // The square of the least I32 is the one product whose high part wraps.
  if (!Range{0, 31}.contains(Shift) || Product.Max == Wide(1) << 62)
    return Unbounded;
  int Least = 31 + int(Shift.Min);
  return {Product.Min < 0 ? (Product.Min >> Least) - 1 : 0,
          std::max<Wide>(Product.Max >> Least, 0) + 1};
}

Bounds unite(ArrayRef<Expr> Values) {
  Bounds All{INT64_MAX, INT64_MIN};
  for (Expr Value : Values)
    All = {std::min<Wide>(All.Min, Value.range().Min),
           std::max<Wide>(All.Max, Value.range().Max)};
  return All;
}

Bounds bound(const ExprNode &Node) {
  ArrayRef<Expr> In = Node.Operands;
  switch (Node.Kind) {
  case Op::Const:
    return {Node.Immediate, Node.Immediate};
  case Op::Load:
  case Op::Read:
    if (Node.Source->Element != Node.Type)
      return Unbounded;
    if (Node.Kind == Op::Read && In[1] != boolean(true))
      return {std::min(Node.Source->Values.Min, In[2].range().Min),
              std::max(Node.Source->Values.Max, In[2].range().Max)};
    return {Node.Source->Values.Min, Node.Source->Values.Max};
  case Op::Cast:
    return isFloat(In[0].type()) ? Unbounded : unite(In);
  case Op::Vector:
  case Op::Lane:
    return unite(In);
  case Op::Select:
  case Op::Guard:
    return unite(In.drop_front());
  case Op::Clz:
    return {0, 32};
  case Op::Rescale:
    return boundRescale(In[0].range(), In[1].range(), In[2].range());
  default:
    return In.size() == 2 ? boundBinary(Node, In[0].range(), In[1].range())
                          : Unbounded;
  }
}

} // namespace

Range inferRange(const ExprNode &Node) {
  Range All = rangeOf(Node.Type);
  if (!isInteger(Node.Type) && Node.Type != Scalar::Bool)
    return All;
  Bounds Exact = bound(Node);
  if (Exact.Min < All.Min || Exact.Max > All.Max)
    return All;
  return {int64_t(Exact.Min), int64_t(Exact.Max)};
}

Range LinearForm::range() const {
  Bounds Sum{Constant, Constant};
  for (auto [Atom, Coefficient] : Terms) {
    Wide A = Wide(Atom.range().Min) * Coefficient;
    Wide B = Wide(Atom.range().Max) * Coefficient;
    Sum = {Sum.Min + std::min(A, B), Sum.Max + std::max(A, B)};
  }
  return {int64_t(std::max<Wide>(Sum.Min, INT64_MIN)),
          int64_t(std::min<Wide>(Sum.Max, INT64_MAX))};
}

} // namespace nnc
