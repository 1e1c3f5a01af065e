//===- FixedPointTest.cpp - Tables that all lowerings share ---------------===//

#include "compiler/Passes/Lowering/FixedPoint.h"
#include "compiler/IR/ExprScope.h"

#include <gtest/gtest.h>

namespace nnc {
namespace {

TEST(FixedPoint, ATableOutlivesTheScopeOfItsFirstUse) {
  // tanh(1/2) is 15142.6 / 32768, and the polynomials are a few units off.
  for (int Use = 0; Use < 2; ++Use) {
    ExprScope Scope;
    Expr Result = tanhQ15(constantOf(Scalar::I16, 2048), /*IntegerBits=*/3);
    ASSERT_TRUE(Result.is(Op::Const));
    EXPECT_NEAR(double(Result.word()), 15142.6, 12);
  }
}

} // namespace
} // namespace nnc
