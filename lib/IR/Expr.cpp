//===- Expr.cpp - Building expressions ------------------------------------===//
//
// The typing rules. Simplify.cpp takes each node from here.
//
//===----------------------------------------------------------------------===//

#include "compiler/IR/Expr.h"

#include "ExprInternal.h"
#include "compiler/IR/Program.h"

namespace nnc {
namespace {

Scalar arithmeticType(Scalar Type) {
  assert(Type != Scalar::C64 && "take a complex number apart with bitcast");
  if (isFloat(Type))
    return Scalar::F32;
  return Type < Scalar::I32 ? Scalar::I32 : Type;
}

Scalar commonType(Expr A, Expr B) {
  return std::max(arithmeticType(A.type()), arithmeticType(B.type()));
}

Expr make(Op Kind, Scalar Type, ArrayRef<Expr> Operands) {
  unsigned Lanes = 1;
  for (Expr Operand : Operands)
    Lanes = std::max(Lanes, Operand.lanes());
  return build({Kind, Type, Lanes, Operands});
}

Expr arithmetic(Op Kind, Expr A, Expr B) {
  Scalar Type = commonType(A, B);
  return make(Kind, Type, {cast(Type, A), cast(Type, B)});
}

Expr bitwise(Op Kind, Expr A, Expr B) {
  if (A.type() == Scalar::Bool && B.type() == Scalar::Bool)
    return make(Kind, Scalar::Bool, {A, B});
  assert(isInteger(commonType(A, B)));
  return arithmetic(Kind, A, B);
}

Expr shift(Op Kind, Expr A, Expr Count) {
  A = widen(A);
  assert(isInteger(A.type()));
  return make(Kind, A.type(), {A, cast(A.type(), Count)});
}

Expr compare(Op Kind, Expr A, Expr B) {
  Scalar Type = commonType(A, B);
  return make(Kind, Scalar::Bool, {cast(Type, A), cast(Type, B)});
}

Expr choose(Op Kind, Expr Condition, Expr IfTrue, Expr IfFalse) {
  assert(Condition.type() == Scalar::Bool);
  Scalar Type = IfTrue.type() == IfFalse.type() ? IfTrue.type()
                                                : commonType(IfTrue, IfFalse);
  return make(Kind, Type, {Condition, cast(Type, IfTrue), cast(Type, IfFalse)});
}

Expr onFloats(Op Kind, ArrayRef<Expr> Operands) {
  SmallVector<Expr, 3> Floats;
  for (Expr Operand : Operands)
    Floats.push_back(cast(Scalar::F32, Operand));
  return make(Kind, Scalar::F32, Floats);
}

} // namespace

StringRef nameOf(Op Kind) {
  static constexpr const char *Names[] = {
#define NNC_OP(Name, Spelling) Spelling,
#include "compiler/IR/Ops.def"
  };
  return Names[size_t(Kind)];
}

Expr::Expr(int64_t Value)
    : Expr(constantWord(Value == int32_t(Value) ? Scalar::I32 : Scalar::I64,
                        Value)) {}

Expr::Expr(float Value)
    : Expr(constantWord(Scalar::F32, encodeFloat(Scalar::F32, Value))) {}

std::optional<int64_t> Expr::asInt() const {
  if (is(Op::Const) && (isInteger(type()) || type() == Scalar::Bool))
    return word();
  return std::nullopt;
}

Expr constantWord(Scalar Type, Word Bits) {
  return intern({Op::Const, Type, 1, {}, wrapTo(Type, Bits)});
}

Expr constantOf(Scalar Type, int64_t Value) {
  if (isFloat(Type))
    return constantWord(Type, encodeFloat(Type, float(Value)));
  if (Type == Scalar::C64)
    return constantWord(Type, encodeFloat(Scalar::F32, float(Value)));
  return constantWord(Type, Value);
}

Expr boolean(bool Value) { return constantWord(Scalar::Bool, Value); }

Expr makeAxis(StringRef Name, int64_t Extent) {
  return makeVariable(Name, Scalar::I32, {0, Extent - 1});
}

Expr load(const Buffer *From, ArrayRef<Expr> At) {
  assert(At.size() == From->Dims.size() && "one index for each dimension");
  Index Narrow;
  for (Expr Position : At)
    Narrow.push_back(cast(Scalar::I32, Position));
  return build({Op::Load, From->Element, 1, Narrow, 0, From});
}

Expr cast(Scalar To, Expr X) {
  Scalar From = X.type();
  if (To == From)
    return X;
  assert(To != Scalar::C64 && From != Scalar::C64);
  if (To == Scalar::Bool)
    return ne(X, 0);
  // Small floats meet only F32, and floats only the integers of arithmetic.
  if (isFloat(From) != isFloat(To) || (isFloat(From) && To != Scalar::F32)) {
    X = widen(X);
    if (X.type() != arithmeticType(To))
      X = make(Op::Cast, arithmeticType(To), {X});
  }
  return X.type() == To ? X : make(Op::Cast, To, {X});
}

Expr bitcast(Scalar To, Expr X) {
  assert(byteSize(To) == byteSize(X.type()) && To != Scalar::Bool);
  if (isInteger(To) && (isInteger(X.type()) || X.type() == Scalar::Bool))
    return cast(To, X);
  return To == X.type() ? X : make(Op::Bitcast, To, {X});
}

Expr widen(Expr X) { return cast(arithmeticType(X.type()), X); }

Expr operator+(Expr A, Expr B) { return arithmetic(Op::Add, A, B); }
Expr operator-(Expr A, Expr B) { return arithmetic(Op::Sub, A, B); }
Expr operator-(Expr X) { return isFloat(X.type()) ? X * -1.0F : 0 - X; }
Expr operator*(Expr A, Expr B) { return arithmetic(Op::Mul, A, B); }
Expr operator/(Expr A, Expr B) { return arithmetic(Op::Div, A, B); }
Expr operator%(Expr A, Expr B) { return arithmetic(Op::Mod, A, B); }
Expr operator<<(Expr A, Expr Count) { return shift(Op::Shl, A, Count); }
Expr operator>>(Expr A, Expr Count) { return shift(Op::Shr, A, Count); }
Expr operator&(Expr A, Expr B) { return bitwise(Op::And, A, B); }
Expr operator|(Expr A, Expr B) { return bitwise(Op::Or, A, B); }
Expr operator^(Expr A, Expr B) { return bitwise(Op::Xor, A, B); }
Expr operator<(Expr A, Expr B) { return compare(Op::Lt, A, B); }
Expr operator<=(Expr A, Expr B) { return compare(Op::Le, A, B); }
Expr eq(Expr A, Expr B) { return compare(Op::Eq, A, B); }
Expr min(Expr A, Expr B) { return arithmetic(Op::Min, A, B); }
Expr max(Expr A, Expr B) { return arithmetic(Op::Max, A, B); }

Expr logicalNot(Expr X) {
  assert(X.type() == Scalar::Bool);
  return make(Op::Not, Scalar::Bool, {X});
}

Expr abs(Expr X) {
  return isFloat(X.type()) ? onFloats(Op::Abs, {X}) : max(X, -X);
}

Expr divideTruncating(Expr A, Expr B) {
  Scalar Type = commonType(A, B);
  A = cast(Type, A);
  B = cast(Type, B);
  if (isFloat(Type))
    return math(Op::Floor, abs(A / B)) * select(A / B < 0, -1.0F, 1.0F);
  return A / B + (((A < 0) ^ (B < 0)) & ne(A % B, 0));
}

Expr select(Expr Condition, Expr IfTrue, Expr IfFalse) {
  return choose(Op::Select, Condition, IfTrue, IfFalse);
}

Expr guard(Expr Condition, Expr IfTrue, Expr IfFalse) {
  return choose(Op::Guard, Condition, IfTrue, IfFalse);
}

Expr math(Op Function, Expr X) {
  assert(Function >= Op::Floor && Function <= Op::Erf);
  return onFloats(Function, {X});
}

Expr math(Op Function, Expr A, Expr B) {
  assert(Function == Op::Pow || Function == Op::Atan2);
  return onFloats(Function, {A, B});
}

Expr fma(Expr A, Expr B, Expr C) { return onFloats(Op::Fma, {A, B, C}); }
Expr mulAdd(Expr A, Expr B, Expr C) { return onFloats(Op::MulAdd, {A, B, C}); }

Expr countLeadingZeros(Expr X) {
  return make(Op::Clz, Scalar::I32, {cast(Scalar::I32, X)});
}

Expr rescale(Expr X, Expr Multiplier, Expr Shift) {
  return make(Op::Rescale, Scalar::I32,
              {cast(Scalar::I32, X), cast(Scalar::I32, Multiplier),
               cast(Scalar::I32, Shift)});
}

Expr linearize(ArrayRef<Expr> At, ArrayRef<int64_t> Dims) {
  assert(At.size() == Dims.size());
  LinearForm Offset;
  // It wraps for a tensor that is too large, which lowering then refuses.
  uint32_t Stride = 1;
  for (size_t I = At.size(); I-- > 0; Stride *= uint32_t(Dims[I]))
    Offset.add(cast(Scalar::I32, At[I]), Stride);
  return Offset.toExpr();
}

Index delinearize(Expr Offset, ArrayRef<int64_t> Dims) {
  Index At(Dims.size(), 0);
  size_t Outermost = 0;
  while (Outermost + 1 < Dims.size() && Dims[Outermost] == 1)
    ++Outermost;
  for (size_t I = Dims.size(); I-- > Outermost; Offset = Offset / Dims[I])
    At[I] = I == Outermost ? Offset : Offset % Dims[I];
  return At;
}

Expr inBounds(ArrayRef<Expr> At, ArrayRef<int64_t> Dims) {
  assert(At.size() == Dims.size());
  Expr Inside = boolean(true);
  for (size_t I = 0; I < At.size(); ++I)
    Inside = Inside & ((0 <= At[I]) & (At[I] < Dims[I]));
  return Inside;
}

Expr withOperands(Expr E, ArrayRef<Expr> Operands) {
  if (Operands == E.operands())
    return E;
  ExprNode Node = *E.node();
  Node.Operands = Operands;
  return build(Node);
}

} // namespace nnc
