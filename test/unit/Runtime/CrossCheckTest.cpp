//===- CrossCheckTest.cpp - The self-check of entries with no test vector -===//

#include "Fixture.h"

#include "manifest_generated.h"

namespace nnc::test {
namespace {

using manifest::Agreement;

class CrossCheckTest : public RuntimeTest {
protected:
  /// Gives `affine` a cross-check in place of its test vector. Its variants add
  /// \p Best and \p Generic where 7 is right; the output's peak is 67.
  void prepare(uint32_t Best, uint32_t Generic,
               manifest::OutputRule Rule = {Agreement::Exact, 0}) {
    rewrite([&](manifest::ManifestT &M) {
      M.test_vectors.clear();
      addCheck(M, Affine, Rule, {3});
      for (auto [Variant, Added] : {std::pair(1, Best), {2, Generic}})
        M.variants[Variant]
            ->plans[Affine]
            ->steps[1]
            ->action.AsLaunch()
            ->arguments[2] = {manifest::ArgumentKind::Scalar, Added};
      if (!HasFallback)
        M.reference->library.clear();
    });
    Log.clear();
  }

  /// Each draw fills the input with one of \p Inputs, nudged by Nudge.
  void addCheck(manifest::ManifestT &M, EntryIndex Entry,
                manifest::OutputRule Rule, std::vector<uint8_t> Inputs) const {
    auto Check = std::make_unique<manifest::CrossCheckT>();
    Check->entry = Entry;
    Check->outputs = {Rule};
    Check->fallback_seconds = FallbackSeconds;
    auto AddPool = [&](int Value) {
      Check->pools.push_back(std::make_unique<manifest::TestInputT>());
      Check->pools.back()->pool = {uint8_t(Value), 0, 0, 0};
      return std::vector{uint32_t(Check->pools.size() - 1)};
    };
    for (uint8_t Input : Inputs) {
      auto Draw = std::make_unique<manifest::InputDrawT>();
      Draw->plain = AddPool(Input);
      Draw->nudged_up = AddPool(Input + Nudge);
      Draw->nudged_down = AddPool(Input - Nudge);
      Check->draws.push_back(std::move(Draw));
    }
    M.cross_checks.push_back(std::move(Check));
  }

  std::string chosenTarget() { return Session(load()).backend().target; }

  bool HasFallback = true;
  float FallbackSeconds = 100;
  int Nudge = 0;
};

TEST_F(CrossCheckTest, TheFallbackChecksAProcessor) {
  prepare(7, 8);
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Counted.SourcePrograms, 1);
  prepare(8, 7);
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "output 0 of entry 0 is not exact"));
  // Two variants that are wrong alike do not vouch for each other.
  prepare(8, 8);
  EXPECT_EQ(runningTarget(), "reference");
}

TEST_F(CrossCheckTest, ThePlainestVariantChecksAGpuUnlessTheFallbackIsQuick) {
  Misbehave.Gpu = true;
  prepare(7, 7);
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_TRUE(holds(Log, "running target generic for the self-check"));
  EXPECT_FALSE(holds(std::exchange(Log, ""), "in C++"));
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_FALSE(holds(Log, "self-check"));

  FallbackSeconds = 0.1;
  prepare(7, 7);
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_TRUE(holds(Log, "in C++"));
  EXPECT_FALSE(holds(Log, "target generic"));
}

TEST_F(CrossCheckTest, TheFallbackDecidesBetweenTwoVariants) {
  Misbehave.Gpu = true;
  prepare(7, 8);
  EXPECT_EQ(runningTarget(), "best");
  prepare(8, 7);
  EXPECT_EQ(runningTarget(), "generic");
  Options.target = "best";
  EXPECT_TRUE(failsWith(tryLoad(), NNC_SELF_CHECK_FAILED, "remembered"));
}

TEST_F(CrossCheckTest, WithoutAFallbackThePlainestVariantDecides) {
  HasFallback = false;
  prepare(8, 7);
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Log, "only compare two runs of target generic"));
}

TEST_F(CrossCheckTest, TheToleranceFollowsThePeakAndTheConditioning) {
  prepare(13, 7, {Agreement::Close, 0.1});
  EXPECT_EQ(chosenTarget(), "best");
  prepare(14, 7, {Agreement::Close, 0.1});
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "has 17 at 0, not 10"));
  Nudge = 1;
  prepare(14, 7, {Agreement::Close, 0.1});
  EXPECT_EQ(chosenTarget(), "best");
}

TEST_F(CrossCheckTest, GoesOnToInputsThatTheModelTakes) {
  auto Rewrite = [&](const char *Kernel) {
    rewrite(
        [&](manifest::ManifestT &M) {
          addCheck(M, LookUp, {Agreement::Exact, 0}, {99, 4});
          M.variants[1]->plans[LookUp]->steps[0]->action.AsLaunch()->kernel =
              Kernel;
        },
        R"(
#define LOOK_UP(name, limit, shift) \
  kernel void name(global int *x, global int *w, global int *y, global int *f) { \
    int i = get_global_id(0); \
    if (x[i] >= limit) *f = 1; else y[i] = w[x[i]] + (i == 13) * shift; }
LOOK_UP(one_wrong, 20, 1)
LOOK_UP(refusing, 2, 0))");
  };
  Rewrite("look_up");
  EXPECT_EQ(runningTarget(), "best");
  Rewrite("one_wrong");
  EXPECT_EQ(runningTarget(), "generic");
  Rewrite("refusing");
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "entry 2 refuses other inputs"));
}

TEST_F(CrossCheckTest, ComparesTheStateToo) {
  rewrite(
      [&](manifest::ManifestT &M) {
        addCheck(M, Accumulate, {Agreement::Exact, 0}, {3});
        M.cross_checks[0]->variables = {0};
        M.cross_checks[0]->outputs.emplace_back(Agreement::Exact, 0);
        M.variants[1]->plans[Accumulate]->steps[0]->action.AsLaunch()->kernel =
            "forget";
      },
      R"(
kernel void forget(global int *x, global int *state, global int *y, global int *p) {
  y[get_global_id(0)] = state[get_global_id(0)] + x[get_global_id(0)];
})");
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "variable 'total' of entry 1 is not exact"));
}

TEST_F(CrossCheckTest, RefusesACheckThatDoesNotFitItsEntry) {
  void (*const Changes[])(manifest::CrossCheckT &) = {
      [](manifest::CrossCheckT &C) { C.entry = 4; },
      [](manifest::CrossCheckT &C) {
        C.variables = {1};
        C.outputs.push_back({});
      },
      [](manifest::CrossCheckT &C) { C.outputs.push_back({}); },
      [](manifest::CrossCheckT &C) { C.draws[0]->nudged_up = {3}; },
      [](manifest::CrossCheckT &C) { C.pools[0]->pool = {1}; }};
  for (const auto &Change : Changes) {
    rewrite([&](manifest::ManifestT &M) {
      addCheck(M, Affine, {}, {3});
      Change(*M.cross_checks[0]);
    });
    EXPECT_TRUE(failsWith(tryLoad(), NNC_INVALID_BUNDLE, "a cross-check"));
  }
}

} // namespace
} // namespace nnc::test
