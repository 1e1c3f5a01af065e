//===- SimulatorTest.cpp - The simulator finds faulty kernels -------------===//

#include "WorkGroup.h"

#include "compiler/KernelIR/KernelBuilder.h"

#include <gtest/gtest.h>

namespace nnc::simulator {
namespace {

class SimulatorTest : public testing::Test {
protected:
  static constexpr int Items = 4;
  using Ints = std::vector<int64_t>;

  /// Runs what B holds, and gives the violation, if any.
  std::string run() {
    MemoryPlan Local;
    Local.Places[Tile] = {0, 0};
    Local.Bytes = Tile->bytes();
    GroupMemory Memory(Global, Local, Items, Items);
    StmtList Body = B.take();
    bindValues(Body);
    try {
      WorkGroup(Memory, Items, 0, llvm::DenseMap<Expr, Word>()).run(Body);
      Memory.finish();
    } catch (const Violation &V) {
      return V.What;
    }
    return "";
  }

  Ints output() {
    Ints Values;
    for (int I = 0; I < Items; ++I)
      Values.push_back(readWord(Scalar::I32, Global.bytesOf(Out).data(), I));
    return Values;
  }

  void fillTile() { B.write(Tile, Item, read(In, Item)); }
  void startCopy() {
    B.copyAsync(Tile, Item, read(In, Item), false);
    B.emit(Stmt::CommitCopies);
  }
  void barrier() { B.emit(Stmt::Barrier); }
  void reverseTile() { B.write(Out, Item, read(Tile, Items - 1 - Item)); }

  KernelBuilder B;
  GlobalMemory Global;
  Expr Item = call("get_local_id", Scalar::I32, 1, Expr(0));
  const Buffer *In =
      Buffer::create({"in",
                      Storage::Constant,
                      Scalar::I32,
                      {Items},
                      Data::fromInts(Scalar::I32, Ints{10, 20, 30, 40})});
  const Buffer *Out =
      Buffer::create({"out", Storage::Output, Scalar::I32, {Items}});
  const Buffer *Tile =
      Buffer::create({"tile", Storage::Local, Scalar::I32, {Items}});
};

TEST_F(SimulatorTest, FindsAMissingBarrierBeforeARead) {
  fillTile();
  barrier();
  reverseTile();
  EXPECT_EQ(run(), "");
  EXPECT_EQ(output(), (Ints{40, 30, 20, 10}));

  fillTile();
  reverseTile();
  EXPECT_EQ(run(), "work-item 0 reads tile before a barrier");
}

TEST_F(SimulatorTest, FindsAMissingBarrierBeforeAWrite) {
  fillTile();
  barrier();
  reverseTile();
  fillTile();
  EXPECT_EQ(run(), "work-item 0 writes tile while another uses it");
}

TEST_F(SimulatorTest, FindsABarrierThatOnlySomeReach) {
  B.when(Item < 2, [&] { barrier(); });
  EXPECT_EQ(run(), "only some of 4 work-items reach a barrier");
}

TEST_F(SimulatorTest, FindsAMissingAwait) {
  auto RunLeaving = [&](std::optional<int> GroupsInFlight) {
    startCopy();
    if (GroupsInFlight)
      B.emit(Stmt::AwaitCopies, Expr(*GroupsInFlight));
    barrier();
    reverseTile();
    return run();
  };
  EXPECT_EQ(RunLeaving(0), "");
  EXPECT_EQ(output(), (Ints{40, 30, 20, 10}));
  EXPECT_EQ(RunLeaving(1), "work-item 0 reads tile before its copy ends");
  EXPECT_EQ(RunLeaving(std::nullopt),
            "work-item 0 reads tile before its copy ends");

  startCopy();
  EXPECT_EQ(run(), "a copy is in flight as the work-group ends");
}

TEST_F(SimulatorTest, FindsAccessesOutOfBounds) {
  B.write(Out, Item, read(In, Item + 1, 1, Item < Items - 1, 0));
  EXPECT_EQ(run(), "");
  EXPECT_EQ(output(), (Ints{20, 30, 40, 0}));

  B.write(Out, Item, read(In, Item + 1));
  EXPECT_EQ(run(), "work-item 3 accesses byte 16 of the 16 of in");
  B.write(Out, Item - 1, 0);
  EXPECT_EQ(run(), "work-item 0 accesses byte -4 of the 16 of out");
  B.write(Tile, Item * 2, 0);
  EXPECT_EQ(run(), "work-item 2 accesses byte 16 of the 16 of tile");
}

TEST_F(SimulatorTest, FollowsEachWorkItemsControlFlow) {
  Expr Sum = B.declare("sum", 0, 1);
  B.when(
      Item < 1, [&] { B.assign(Sum, 100); }, [&] { B.assign(Sum, 200); });
  B.switchOn(Item, 3, [&](int Case) { B.assign(Sum, Sum + 10 * (Case + 1)); });
  B.write(Out, Item, Sum);
  EXPECT_EQ(run(), "");
  EXPECT_EQ(output(), (Ints{110, 220, 230, 200}));
}

// The simulator keeps a bound value as it was, just as the printed source does.
TEST_F(SimulatorTest, BoundValuesFollowVariablesAndMemory) {
  Expr Count = B.declare("count", 0, 1), Square = Count * Count;
  B.write(Out, Item, Square);
  B.loopWhile(Square < read(In, Item), [&] {
    B.assign(Count, Count + 1);
    B.write(Out, Item, read(Out, Item) + Square);
  });
  B.write(Out, Item, read(Out, Item) * 2);
  B.write(Out, Item, read(Out, Item) + Square);
  EXPECT_EQ(run(), "");
  // Twice the sum of the squares up to 4, 5, 6 and 7, and the last once more.
  EXPECT_EQ(output(), (Ints{76, 135, 218, 329}));
}

} // namespace
} // namespace nnc::simulator
