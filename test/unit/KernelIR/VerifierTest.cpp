//===- VerifierTest.cpp - Each kind of bad statement is rejected ----------===//

#include "compiler/KernelIR/KernelBuilder.h"

#include <gtest/gtest.h>

namespace nnc {
namespace {

class VerifierTest : public testing::Test {
protected:
  static const Buffer *floats(StringRef Name, Storage Kind) {
    return Buffer::create({Name.str(), Kind, Scalar::F32, {64}});
  }

  /// Takes the statements that B holds.
  void expectValid() {
    EXPECT_EQ(llvm::toString(verify(B.take(), Parameter)), "");
  }
  void expectError(StringRef Text) {
    std::string Message = llvm::toString(verify(B.take(), Parameter));
    EXPECT_TRUE(StringRef(Message).contains(Text))
        << '"' << Message << "\" lacks \"" << Text.str() << '"';
  }

  void multiply(Expr A, Expr Factor, std::vector<Expr> Sums) {
    Stmt &S = B.emit(Stmt::Multiply, {A, Factor, Expr(1), Expr(0)});
    S.Instruction = &nvidiaInstructions().front();
    S.Sums = std::move(Sums);
  }

  KernelBuilder B;
  Expr Parameter = makeAxis("step", 8);
  Expr Item = call("get_local_id", Scalar::I32, 1, Expr(0));
  const Buffer *In = floats("in", Storage::Input),
               *Out = floats("out", Storage::Output),
               *Tile = floats("tile", Storage::Local);
};

TEST_F(VerifierTest, RejectsVariablesOutsideTheirScope) {
  Expr Inner, Axis = makeAxis("i", 4);
  B.when(Item < 2, [&] { Inner = B.let("x", Item + 1); });
  B.write(Out, Inner, 1.0f);
  expectError("x is used outside its scope");

  B.when(
      Item < 2, [&] { Inner = B.let("y", Item + 1); },
      [&] { B.write(Out, Inner, 1.0f); });
  expectError("y is used outside its scope");

  B.loop(Axis, [&] { B.write(Out, Axis + Parameter, 1.0f); });
  expectValid();
  B.loop(Axis, [] {});
  B.write(Out, Axis, 1.0f);
  expectError("i is used outside its scope");
}

TEST_F(VerifierTest, RejectsTheTensorLevel) {
  B.write(Out, 0, load(In, Parameter));
  expectError("belongs to the tensor level");
}

TEST_F(VerifierTest, RejectsChangesToWhatIsConstant) {
  B.assign(B.declare("x", Item, 1), 1);
  expectValid();
  B.assign(B.let("x", Item), 1);
  expectError("x cannot be assigned");
  B.write(In, 0, 1.0f);
  expectError("in cannot be written");
}

TEST_F(VerifierTest, RejectsWrongTypesAndLanes) {
  B.write(Out, 0, 1);
  expectError("is no 1 x f32");
  B.write(Out, 0, read(In, 0, 2), 4);
  expectError("is no 4 x f32");
  B.declare("x", read(In, 0, 4), 2);
  expectError("is no 2 x f32");
  B.assign(B.declare("x", 0.0f, 2), read(In, 0, 4));
  expectError("is no 2 x f32");
  B.when(Item, [] {});
  expectError("is no 1 x bool");
  B.loopWhile(Item, [] {});
  expectError("is no 1 x bool");
}

TEST_F(VerifierTest, RejectsBarriersThatOnlySomeReach) {
  constexpr StringRef Divergent = "only some work-items may reach";
  auto Barrier = [&] { B.emit(Stmt::Barrier); };
  B.when(Parameter < 2, Barrier, Barrier);
  B.switchOn(Parameter, 2, [&](int) { Barrier(); });
  expectValid();
  B.when(B.let("item", Item) < 2, Barrier);
  expectError(Divergent);
  B.when(
      Item < 2, [] {}, Barrier);
  expectError(Divergent);
  B.loop(makeAxis("i", 64), Barrier, 0, Item);
  expectError(Divergent);
  B.loopWhile(Item < 2, Barrier);
  expectError(Divergent);
  B.switchOn(Item, 2, [&](int) { Barrier(); });
  expectError(Divergent);
}

TEST_F(VerifierTest, RejectsMalformedSwitches) {
  B.switchOn(read(In, 0), 1, [](int) {});
  expectError("select by one integer");
  B.emit(Stmt::Case, Expr(0));
  expectError("part of a switch");
  Stmt Zero{Stmt::Case, {}, {Expr(0)}};
  B.emit(Stmt::Switch, Parameter).Body = {Zero, Zero};
  expectError("distinct constants");
  B.emit(Stmt::Switch, Parameter).Body = {{Stmt::Barrier}};
  expectError("only cases");
}

TEST_F(VerifierTest, RejectsCopiesThatNoInstructionMakes) {
  B.copyAsync(Tile, 4, read(In, 0, 4), false);
  expectValid();
  B.copyAsync(Out, 0, read(In, 0, 4), false);
  expectError("from global to local");
  B.copyAsync(Tile, 0, read(Tile, 4, 4), false);
  expectError("from global to local");
  B.copyAsync(Tile, 1, read(In, 0, 4), false);
  expectError("aligned bytes");
  B.copyAsync(Tile, 0, read(In, 0, 8), false);
  expectError("aligned bytes");
}

TEST_F(VerifierTest, RejectsFragmentsOfTheWrongShape) {
  auto Words = [&](unsigned Count) { return B.declare("words", 0, Count); };
  auto Sums = [&](unsigned Count) { return B.declare("sums", 0.0f, Count); };
  multiply(Words(4), Words(2), {Sums(4)});
  expectValid();
  multiply(Words(2), Words(2), {Sums(4)});
  expectError("is no 4 x i32");
  multiply(Words(4), Words(4), {Sums(4)});
  expectError("is no 2 x i32");
  multiply(Words(4), Words(2), {Sums(2)});
  expectError("is no 4 x f32");
  multiply(Words(4), Words(2), {Sums(4), Sums(4)});
  expectError("too many columns");
  multiply(Words(4), Words(2), {B.let("sums", read(In, 0, 4))});
  expectError("sums cannot be assigned");
}

} // namespace
} // namespace nnc
