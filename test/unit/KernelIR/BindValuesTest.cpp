//===- BindValuesTest.cpp - Where values are computed ---------------------===//

#include "compiler/KernelIR/KernelBuilder.h"

#include "llvm/Support/raw_ostream.h"

#include <gtest/gtest.h>

namespace nnc {
namespace {

class BindValuesTest : public testing::Test {
protected:
  std::string boundText() {
    StmtList Body = B.take();
    bindValues(Body);
    std::string Text = "\n";
    llvm::raw_string_ostream OS(Text);
    print(Body, OS);
    return OS.str();
  }

  KernelBuilder B;
  Expr Row = makeAxis("row", 8);
  const Buffer *In = Buffer::create({"in", Storage::Input, Scalar::F32, {64}});
  const Buffer *Out =
      Buffer::create({"out", Storage::Output, Scalar::F32, {64}});
};

TEST_F(BindValuesTest, HoistsIndexArithmeticButNoRead) {
  Expr Column = makeAxis("column", 8);
  B.loop(Column, [&] { B.write(Out, Column, read(In, Row * 8)); });
  EXPECT_EQ(boundText(), R"(
bind n0 = row0 * 8
for column0 = 0, 8, 1 {
  write.f32 %out0[column0] = read.f32(%in0[n0])
}
)");
}

TEST_F(BindValuesTest, ReadsOnlyWrittenMemoryAgain) {
  Expr Sum = read(In, 0) + read(Out, 0);
  B.write(Out, 0, Sum * read(In, 0));
  B.write(Out, 1, Sum);
  EXPECT_EQ(boundText(), R"(
bind x0 = read.f32(%in0[0])
bind v0 = x0 + read.f32(%out0[0])
write.f32 %out0[0] = v0 * x0
bind v1 = x0 + read.f32(%out0[0])
write.f32 %out0[1] = v1
)");
}

TEST_F(BindValuesTest, EndsANameWithItsBlock) {
  Expr X = read(In, Row);
  B.when(
      Row < 4, [&] { B.write(Out, 0, X); },
      [&] { B.callFunction("report", X); });
  EXPECT_EQ(boundText(), R"(
if row0 < 4 {
  bind x0 = read.f32(%in0[row0])
  write.f32 %out0[0] = x0
} else {
  bind x1 = read.f32(%in0[row0])
  call report(x1)
}
)");
}

} // namespace
} // namespace nnc
