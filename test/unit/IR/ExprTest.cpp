//===- ExprTest.cpp - The simplifier against plain arithmetic -------------===//
//
// Each random expression carries its values at some points, worked out here
// from the definitions in Expr.h. However it was simplified, it must have them.
//
//===----------------------------------------------------------------------===//

#include "compiler/IR/ExprScope.h"
#include "compiler/IR/ExprWalk.h"

#include <array>
#include <gtest/gtest.h>
#include <random>

namespace nnc {
namespace {

__extension__ using Wide = __int128;

constexpr size_t Points = 12;

struct Sample {
  Expr Built;
  std::array<Wide, Points> Values;
};

Wide wrapped(Scalar Type, Wide X) {
  if (Type == Scalar::Bool)
    return X != 0;
  Wide Least = rangeOf(Type).Min, Count = rangeOf(Type).Max - Least + 1;
  return ((X - Least) % Count + Count) % Count + Least;
}

Wide modulo(Wide A, Wide B) { return B == 0 ? 0 : (A % B + B) % B; }
Wide quotient(Wide A, Wide B) { return B == 0 ? 0 : (A - modulo(A, B)) / B; }

Wide rescaled(Wide X, Wide Multiplier, Wide Shift) {
  Wide High =
      wrapped(Scalar::I32, quotient(X * Multiplier + (1 << 30), Wide(1) << 31));
  Wide Step = Wide(1) << Shift, Size = High < 0 ? -High : High;
  return (2 * Size + Step) / (2 * Step) * (High < 0 ? -1 : 1);
}

class Generator {
public:
  /// With \p Wraps, variables and constants reach the ends of their types.
  Generator(unsigned Seed, bool Wraps) : Random(Seed), Wraps(Wraps) {
    for (int I = 0; I < 3; ++I)
      addVariable(Scalar::I32, {0, pick({1, 2, 3, 5, 7, 11, 23, 63})});
    addVariable(Scalar::I32, {-below(9), 1 + below(9)});
    if (!Wraps)
      return;
    addVariable(Scalar::I32, {INT32_MAX - 1 - below(9), INT32_MAX});
    addVariable(Scalar::I32, {INT32_MIN, INT32_MIN + 1 + below(9)});
    for (Scalar Type : {Scalar::I8, Scalar::I32, Scalar::U32, Scalar::I64})
      addVariable(Type, rangeOf(Type));
  }

  /// What reshapes, windows and tiles make of positions.
  Sample index() {
    Sample A = operand(), B = operand(), C = constant(), D = divisor();
    switch (below(7)) {
    case 0:
      return add(A, B);
    case 1:
      return add(multiply(A, D), B);
    case 2:
      return subtract(multiply(A, C), below(2) ? B : constant());
    case 3:
      return divide(A, D);
    case 4:
      return reduce(A, D);
    case 5:
      return add(multiply(divide(A, D), D), reduce(below(4) ? A : B, D));
    default:
      return add(multiply(reduce(divide(A, D), divisor()), D), reduce(A, D));
    }
  }

  Sample anything() {
    Sample A = operand(), B = below(2) ? operand() : constant();
    switch (below(8)) {
    case 0:
      return index();
    case 1:
      return arithmetic(A, B);
    case 2:
      return bits(A, B);
    case 3:
      return below(2) ? comparison(A, B) : comparison(B, A);
    case 4:
      return convert(Scalar(below(int(Scalar::I64) + 1)), A);
    case 5:
      return choice(comparison(A, B), operand(), operand());
    case 6:
      return scale(A, B);
    default:
      return comparison(add(A, constant()), add(A, constant()));
    }
  }

  void checkAndKeep(const Sample &S) {
    SCOPED_TRACE(testing::Message() << "expression " << Pool.size());
    for (size_t P = 0; P < Points; ++P) {
      auto Wanted = int64_t(S.Values[P]);
      ASSERT_EQ(at(S.Built, P), Wanted) << toString(S.Built);
      ASSERT_TRUE(S.Built.range().contains(Wanted))
          << toString(S.Built) << " can be " << Wanted;
      if (S.Built.type() == Scalar::I32)
        checkLinearFacts(S.Built, P, Wanted);
    }
    Pool.push_back(S);
  }

private:
  int64_t below(int64_t Count) { return int64_t(Random() % Count); }
  int64_t pick(ArrayRef<int64_t> Among) {
    return Among[below(int64_t(Among.size()))];
  }

  void addVariable(Scalar Type, Range Values) {
    Sample &S = Pool.emplace_back();
    S.Built = Variables.emplace_back(
        makeVariable(format("v{}", Variables.size()), Type, Values));
    for (size_t P = 0; P < Points; ++P) {
      Wide Any = Values.Min + Random() % (Wide(Values.Max) - Values.Min + 1);
      S.Values[P] = pick({Values.Min, Values.Max, int64_t(Any), int64_t(Any)});
      Settings[P].push_back(constantOf(Type, int64_t(S.Values[P])));
    }
  }

  std::optional<int64_t> at(Expr E, size_t Point) const {
    return substitute(E, Variables, Settings[Point]).asInt();
  }

  void checkLinearFacts(Expr E, size_t Point, int64_t Value) const {
    int64_t Divisor = knownDivisor(E);
    EXPECT_EQ(Divisor ? Value % (Divisor & -Divisor) : Value, 0) << toString(E);
    if (std::optional<int64_t> Stride = strideAlong(E, Variables[0])) {
      Index First = Settings[Point];
      int64_t Steps = std::exchange(First[0], 0).word();
      Wide Start = substitute(E, Variables, First).word();
      EXPECT_EQ(int64_t(wrapped(Scalar::I32, Start + Steps * *Stride)), Value)
          << toString(E);
    }
  }

  /// Mostly a recent one, so that expressions grow deep.
  Sample operand() {
    auto Size = int64_t(Pool.size());
    return Pool[Size - 1 - below(below(2) ? Size : 3)];
  }

  static Sample number(int64_t Value) {
    Sample S{Value, {}};
    S.Values.fill(Value);
    return S;
  }
  Sample constant() {
    if (Wraps && below(3) == 0)
      return number(pick({INT32_MIN, INT32_MAX, 1 << 30, -(1 << 30), 1 << 16,
                          3 << 29, 255, INT64_MIN, int64_t(1) << 32}));
    return number(below(25) - 12);
  }
  Sample divisor() {
    return number(Wraps && below(4) == 0
                      ? pick({1 << 16, 1 << 30, INT32_MAX, 46341})
                      : pick({1, 2, 2, 3, 3, 4, 4, 6, 8, 12, 16, 24}));
  }

  static Sample convert(Scalar To, Sample S) {
    S.Built = cast(To, S.Built);
    for (Wide &Value : S.Values)
      Value = wrapped(To, Value);
    return S;
  }

  static Scalar commonType(const Sample &A, const Sample &B) {
    return std::max({Scalar::I32, A.Built.type(), B.Built.type()});
  }

  static Sample apply(Expr Built, Scalar Type, const Sample &A, const Sample &B,
                      function_ref<Wide(Wide, Wide)> Definition) {
    Sample S{Built, {}};
    for (size_t P = 0; P < Points; ++P)
      S.Values[P] = wrapped(Type, Definition(wrapped(Type, A.Values[P]),
                                             wrapped(Type, B.Values[P])));
    return S;
  }

// What nnc builds from the expressions X and Y, and what it means on numbers.
#define BOTH(Build, Meaning)                                                   \
  apply([](Expr X, Expr Y) { return Build; }(A.Built, B.Built),                \
        commonType(A, B), A, B, [&](Wide X, Wide Y) { return Wide(Meaning); })

  static Sample add(const Sample &A, const Sample &B) {
    return BOTH(X + Y, X + Y);
  }
  static Sample subtract(const Sample &A, const Sample &B) {
    return BOTH(X - Y, X - Y);
  }
  static Sample multiply(const Sample &A, const Sample &B) {
    return BOTH(X * Y, X * Y);
  }
  static Sample divide(const Sample &A, const Sample &B) {
    return BOTH(X / Y, quotient(X, Y));
  }
  static Sample reduce(const Sample &A, const Sample &B) {
    return BOTH(X % Y, modulo(X, Y));
  }

  Sample arithmetic(const Sample &A, const Sample &B) {
    switch (below(6)) {
    case 0:
      return multiply(A, B);
    case 1:
      return divide(A, B);
    case 2:
      return reduce(A, B);
    case 3:
      return BOTH(min(X, Y), X < Y ? X : Y);
    case 4:
      return BOTH(max(X, Y), X < Y ? Y : X);
    default:
      return BOTH(divideTruncating(X, Y), Y == 0 ? 0 : X / Y);
    }
  }

  Sample bits(const Sample &A, Sample B) {
    // A shift has the type of its left operand.
    B = convert(commonType(A, A), B);
    Wide Width = byteSize(B.Built.type()) * 8;
    switch (below(5)) {
    case 0:
      return BOTH(X & Y, X & Y);
    case 1:
      return BOTH(X | Y, X | Y);
    case 2:
      return BOTH(X ^ Y, X ^ Y);
    case 3:
      return BOTH(X << Y, X * (Wide(1) << modulo(Y, Width)));
    default:
      return BOTH(X >> Y, quotient(X, Wide(1) << modulo(Y, Width)));
    }
  }

  Sample comparison(const Sample &A, const Sample &B) {
    switch (below(4)) {
    case 0:
      return BOTH(X < Y, X < Y);
    case 1:
      return BOTH(X <= Y, X <= Y);
    case 2:
      return BOTH(eq(X, Y), X == Y);
    default:
      return BOTH(ne(X, Y), X != Y);
    }
  }
#undef BOTH

  Sample choice(const Sample &Condition, const Sample &A, const Sample &B) {
    Sample S{(below(2) ? select : guard)(Condition.Built, A.Built, B.Built),
             {}};
    for (size_t P = 0; P < Points; ++P)
      S.Values[P] =
          wrapped(commonType(A, B), (Condition.Values[P] ? A : B).Values[P]);
    return S;
  }

  Sample scale(const Sample &X, const Sample &Any) {
    Sample Multiplier = below(2) ? Any : number(pick({1 << 30, 1518500250}));
    int64_t Shift = below(2) ? 0 : below(32);
    return apply(rescale(X.Built, Multiplier.Built, Shift), Scalar::I32, X,
                 Multiplier,
                 [&](Wide A, Wide M) { return rescaled(A, M, Shift); });
  }

  std::mt19937_64 Random;
  bool Wraps;
  Index Variables;
  /// The variables' values at each point.
  std::array<Index, Points> Settings;
  std::vector<Sample> Pool;
};

void checkRandom(Sample (Generator::*Next)(), bool Wraps) {
  for (unsigned Seed = 0; Seed < 600 && !testing::Test::HasFailure(); ++Seed) {
    SCOPED_TRACE(testing::Message() << "seed " << Seed);
    Generator G(Seed, Wraps);
    for (int I = 0; I < 16 && !testing::Test::HasFailure(); ++I)
      G.checkAndKeep((G.*Next)());
  }
}

TEST(Expr, SmallIndices) { checkRandom(&Generator::index, false); }
TEST(Expr, WrappingIndices) { checkRandom(&Generator::index, true); }
TEST(Expr, SmallIntegers) { checkRandom(&Generator::anything, false); }
TEST(Expr, WrappingIntegers) { checkRandom(&Generator::anything, true); }

TEST(Expr, RescaleRangeCoversTheOneProductThatWraps) {
  Expr X = makeVariable("x", Scalar::I32, {INT32_MIN, 0});
  EXPECT_TRUE(rescale(X, INT32_MIN, 1).range().contains(-(1 << 30)));
}

TEST(Expr, ReshapingThereAndBackCostsNothing) {
  Expr Offset = makeAxis("i", 360);
  for (const Shape &Dims : {Shape{360}, Shape{4, 90}, Shape{3, 1, 4, 5, 6}}) {
    EXPECT_EQ(toString(linearize(delinearize(Offset, Dims), Dims)), "i");
    Index At;
    for (int64_t Extent : Dims)
      At.push_back(Extent == 1 ? 0 : makeAxis("j", Extent));
    EXPECT_TRUE(delinearize(linearize(At, Dims), Dims) == At);
  }
}

TEST(Expr, EqualExpressionsAreOneAcrossScopes) {
  Expr X = makeAxis("x", 10), Before = X * 3 + 1;
  {
    ExprScope Outer;
    Expr Y = makeAxis("y", 10), Mixed = X * 77 + Y;
    ExprScope Inner;
    EXPECT_TRUE(X * 3 + 1 == Before && Y + X * 77 == Mixed);
    EXPECT_TRUE(uses(Mixed * 2, X) && !uses(Before * 2, Y));
  }
  EXPECT_TRUE(X * 3 + 1 == Before);
  EXPECT_EQ((X * 77).range().Max, 693);
}

TEST(Expr, RangesRemoveGuards) {
  Expr Row = makeAxis("row", 6), Tap = makeAxis("tap", 3);
  EXPECT_EQ(toString(inBounds(Row + Tap, 8)), "true");
  EXPECT_EQ(toString(inBounds(Row + Tap, 7)), "(row + tap) < 7");
}

TEST(Expr, FloatsKeepTheirSignsAndNaNs) {
  Expr X = makeVariable("x", Scalar::F32);
  for (Expr E : {X + 0.0F, X * 0.0F, X + -X, X / 3.0F * 3.0F})
    EXPECT_TRUE(E != X && !E.is(Op::Const)) << toString(E);
  EXPECT_TRUE(eq(X, X).is(Op::Eq));
}

} // namespace
} // namespace nnc
