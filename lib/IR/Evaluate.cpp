//===- Evaluate.cpp - What each operation computes ------------------------===//

#include "ExprInternal.h"

#include "llvm/ADT/bit.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace nnc {
namespace {

float toFloat(Word Bits) { return llvm::bit_cast<float>(uint32_t(Bits)); }
Word toWord(float Value) { return llvm::bit_cast<uint32_t>(Value); }

/// One operation over arrays of operands.
struct Batch {
  const Word *A, *B, *C;
  Word *Out;
  size_t Count;

  template <typename Fn> void ints(Fn Apply) const {
    for (size_t I = 0; I < Count; ++I)
      Out[I] = Word(Apply(A[I], B[I], C[I]));
  }
  template <typename Fn> void floats(Fn Apply) const {
    ints([&](Word X, Word Y, Word Z) {
      auto Result = Apply(toFloat(X), toFloat(Y), toFloat(Z));
      if constexpr (std::is_same_v<decltype(Result), bool>)
        return Word(Result);
      else
        return toWord(Result);
    });
  }
};

// The lambdas below are the operations' definitions, over operands X, Y and Z.
#define INTS(...)                                                              \
  return On.ints([&]([[maybe_unused]] Word X, [[maybe_unused]] Word Y,         \
                     [[maybe_unused]] Word Z) { return __VA_ARGS__; })
#define FLOATS(...)                                                            \
  return On.floats([&]([[maybe_unused]] float X, [[maybe_unused]] float Y,     \
                       [[maybe_unused]] float Z) { return __VA_ARGS__; })

Word truncateSaturating(float X, Range To) {
  if (std::isnan(X))
    return 0;
  return X <= float(To.Min) ? To.Min : X >= float(To.Max) ? To.Max : Word(X);
}

Word divide(Word X, Word Y) {
  // Indices fit 32 bits, and a 64-bit division takes much longer.
  if (Y != 0 && llvm::isUInt<32>(X | Y))
    return uint32_t(X) / uint32_t(Y);
  return Y == 0 ? 0 : Y == -1 ? Word(0 - uint64_t(X)) : floorDiv(X, Y);
}

Word remainder(Word X, Word Y) {
  return Y == 0 ? 0 : Word(uint64_t(X) - uint64_t(divide(X, Y)) * uint64_t(Y));
}

Word rescaleWord(Word X, Word Multiplier, Word Shift) {
  Word High = int32_t((X * Multiplier + (Word(1) << 30)) >> 31);
  Word Half = Word(1) << Shift >> 1;
  return High < 0 ? -((Half - High) >> Shift) : (High + Half) >> Shift;
}

void evaluateCast(Scalar From, Scalar To, const Batch &On) {
  if (isFloat(From) && isFloat(To))
    INTS(encodeFloat(To, decodeFloat(From, X)));
  if (isFloat(From))
    INTS(truncateSaturating(toFloat(X), rangeOf(To)));
  if (isFloat(To))
    INTS(toWord(float(X)));
  INTS(X);
}

/// Packing a weight is mostly index arithmetic, with such divisors.
void divideByPowerOfTwo(Op Kind, Word Divisor, const Batch &On) {
  unsigned Shift = llvm::Log2_64(Divisor);
  if (Kind == Op::Div)
    INTS(X >> Shift);
  INTS(X & (Divisor - 1));
}

void evaluateInteger(Op Kind, Scalar Type, const Batch &On) {
  Word CountMask = byteSize(Type) * 8 - 1;
  // clang-format off
  switch (Kind) {
  case Op::Add: INTS(uint64_t(X) + uint64_t(Y));
  case Op::Sub: INTS(uint64_t(X) - uint64_t(Y));
  case Op::Mul: INTS(uint64_t(X) * uint64_t(Y));
  case Op::Div: INTS(divide(X, Y));
  case Op::Mod: INTS(remainder(X, Y));
  case Op::Shl: INTS(uint64_t(X) << (Y & CountMask));
  case Op::Shr: INTS(X >> (Y & CountMask));
  case Op::And: INTS(X & Y);
  case Op::Or:  INTS(X | Y);
  case Op::Xor: INTS(X ^ Y);
  case Op::Lt:  INTS(X < Y);
  case Op::Le:  INTS(X <= Y);
  case Op::Eq:  INTS(X == Y);
  case Op::Not: INTS(X == 0);
  case Op::Min: INTS(std::min(X, Y));
  case Op::Max: INTS(std::max(X, Y));
  case Op::Clz: INTS(X == 0 ? 32 : __builtin_clz(uint32_t(X)));
  case Op::Rescale: INTS(rescaleWord(X, Y, Z & 31));
  case Op::Select:
  case Op::Guard: INTS(X ? Y : Z);
  default: llvm_unreachable("not an operation on integers");
  }
  // clang-format on
}

void evaluateFloat(Op Kind, const Batch &On) {
  // clang-format off
  switch (Kind) {
  case Op::Add:       FLOATS(X + Y);
  case Op::Sub:       FLOATS(X - Y);
  case Op::Mul:       FLOATS(X * Y);
  case Op::Div:       FLOATS(X / Y);
  case Op::Mod:       FLOATS(std::fmod(X, Y));
  case Op::Lt:        FLOATS(X < Y);
  case Op::Le:        FLOATS(X <= Y);
  case Op::Eq:        FLOATS(X == Y);
  case Op::Min:       FLOATS(std::min(X, Y));
  case Op::Max:       FLOATS(std::max(X, Y));
  case Op::Abs:       FLOATS(std::fabs(X));
  case Op::Floor:     FLOATS(std::floor(X));
  case Op::Ceil:      FLOATS(std::ceil(X));
  case Op::RoundAway: FLOATS(std::round(X));
  case Op::RoundEven: FLOATS(std::nearbyint(X));
  case Op::Sqrt:      FLOATS(std::sqrt(X));
  case Op::Exp:       FLOATS(std::exp(X));
  case Op::Expm1:     FLOATS(std::expm1(X));
  case Op::Log:       FLOATS(std::log(X));
  case Op::Sin:       FLOATS(std::sin(X));
  case Op::Cos:       FLOATS(std::cos(X));
  case Op::Tanh:      FLOATS(std::tanh(X));
  case Op::Erf:       FLOATS(std::erf(X));
  case Op::Pow:       FLOATS(std::pow(X, Y));
  case Op::Atan2:     FLOATS(std::atan2(X, Y));
  case Op::Fma:       FLOATS(std::fma(X, Y, Z));
  case Op::MulAdd:    FLOATS(X * Y + Z);
  default: llvm_unreachable("not an operation on floats");
  }
  // clang-format on
}

void evaluateUnwrapped(const ExprNode &Node, const Batch &On) {
  Scalar From = Node.Operands[0].type();
  if (Node.Kind == Op::Bitcast)
    INTS(X);
  if (Node.Kind == Op::Cast)
    return evaluateCast(From, Node.Type, On);
  if (From == Scalar::F32)
    return evaluateFloat(Node.Kind, On);
  if (Node.Kind == Op::Div || Node.Kind == Op::Mod)
    if (Expr Divisor = Node.Operands[1]; Divisor.is(Op::Const) &&
                                         Divisor.word() > 0 &&
                                         llvm::isPowerOf2_64(Divisor.word()))
      return divideByPowerOfTwo(Node.Kind, Divisor.word(), On);
  evaluateInteger(Node.Kind, From, On);
}

} // namespace

void evaluate(const ExprNode &Node, ArrayRef<const Word *> Operands, Word *Out,
              size_t Count) {
  const Word *Second = Operands[Operands.size() > 1 ? 1 : 0];
  evaluateUnwrapped(Node,
                    {Operands.front(), Second, Operands.back(), Out, Count});
  if (Node.Type == Scalar::Bool || byteSize(Node.Type) == 8)
    return;
  // Sign- or zero-extend, as wrapTo() does, but with one rule for the array.
  Word Mask = (Word(1) << byteSize(Node.Type) * 8) - 1;
  Word Least = isInteger(Node.Type) ? rangeOf(Node.Type).Min : 0;
  for (size_t I = 0; I < Count; ++I)
    Out[I] = Word((uint64_t(Out[I]) - Least) & Mask) + Least;
}

} // namespace nnc
