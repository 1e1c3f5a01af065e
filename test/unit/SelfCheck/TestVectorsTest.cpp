//===- TestVectorsTest.cpp - What the self-check holds outputs to ---------===//

#include "Runtime/Bundle.h"
#include "compiler/Driver/Driver.h"
#include "nnc/runtime.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

using namespace nnc;

namespace {

constexpr const char *ModelText = R"(
entry @integers(%x: i8[2, 8]<0.1>) {
  %w: i8[4, 8]<0.01> = random(1)
  %y: i8<0.2> = fully_connected(%x, %w)
  return %y
}
entry @floats(%x: f32[200, 8]) {
  %w: f32[8, 8] = random(1)
  %y = fully_connected(%x, %w)
  %rounded = floor(%y)
  %exact: i32 = cast(%x)
  return %y, %rounded, %exact
}
entry @cancellation(%x: f32[64]) {
  %e = exp(%x)
  %l = log(%e)
  %noise = sub(%l, %x)
  return %noise
}
entry @positions(%at: i32[9]) {
  %table: i32[2] = [5, 6]
  %y = gather(%table, %at)
  return %y
}
entry @costly(%x: f32[1, 200, 200, 1], %at: i32[1]) {
  %y = max_pool(%x, window=[61, 61], padding=same)
  %table: i32[2] = [5, 6]
  %z = gather(%table, %at)
  return %y, %z
}
entry @refusing(%x: i32[1]) {
  %far: i32[1] = [100]
  %at = add(%x, %far)
  %table: i32[2] = [5, 6]
  %y = gather(%table, %at)
  return %y
}
variable @memory: f32[4]
entry @store(%x: f32[4]) {
  %e = exp(%x)
  assign_variable(%e, variable=@memory)
  return
}
)";

/// The parameter is CXX: with no compiler, the interpreter gives the answers.
class TestVectorsTest : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(Folder.data()), nullptr);
    setenv("CXX", GetParam(), /*overwrite=*/1);
    std::ofstream(Folder + "/model.nnir") << ModelText;
    CompileOptions Options;
    Options.Targets = {*findTarget("generic")};
    ASSERT_EQ(
        toString(compile(Folder + "/model.nnir", Folder + "/bundle", Options)
                     .takeError()),
        "");
  }

  void TearDown() override { std::filesystem::remove_all(Folder); }

  std::string Folder = testing::TempDir() + "nnc-vectors-XXXXXX";
};

INSTANTIATE_TEST_SUITE_P(, TestVectorsTest,
                         testing::Values("c++", "no-such-compiler"));

TEST_P(TestVectorsTest, AreAsStrictAsARightDeviceCanMeet) {
  rt::Bundle Files(Folder + "/bundle");
  std::unique_ptr<manifest::ManifestT> Manifest(Files.manifest().UnPack());
  const auto &Tests = Manifest->test_vectors;
  ASSERT_EQ(Tests.size(), 4U);
  EXPECT_TRUE(Tests[0]->outputs[0]->exact);

  const manifest::TestOutputT &Sums = *Tests[1]->outputs[0];
  EXPECT_FALSE(Sums.exact);
  EXPECT_EQ(Sums.samples.size(), 1024U);
  EXPECT_EQ(Sums.allowed_misses, 0U);
  EXPECT_GT(Sums.tolerance, 1e-4 * Sums.limit);
  EXPECT_LT(Sums.tolerance, 0.1 * Sums.limit);
  EXPECT_EQ(Tests[1]->outputs[1]->allowed_misses, 512U);
  EXPECT_TRUE(Tests[1]->outputs[2]->exact);

  // The output is nothing but rounding errors, of about 2^-24.
  EXPECT_GT(Tests[2]->outputs[0]->tolerance, 0x1p-21);
  // Positions beyond the table were given up for ones that it has.
  const std::vector<uint8_t> &Positions = Tests[3]->inputs[0]->pool;
  EXPECT_EQ(*std::max_element(Positions.begin(), Positions.end()), 1);

  // The other entries are left to the runtime, with the same choice of inputs.
  const auto &Checks = Manifest->cross_checks;
  ASSERT_EQ(Checks.size(), 3U);
  EXPECT_EQ(Checks[0]->entry, 4U);
  EXPECT_EQ(Checks[0]->draws.size(), 4U);
  EXPECT_EQ(Checks[0]->outputs[0].agreement(), manifest::Agreement::Close);
  EXPECT_EQ(Checks[0]->outputs[1].agreement(), manifest::Agreement::Exact);
  EXPECT_EQ(Checks[1]->entry, 5U);
  EXPECT_EQ(Checks[2]->variables, std::vector<uint32_t>{0});
  EXPECT_EQ(Checks[2]->outputs[0].agreement(), manifest::Agreement::Close);

  nnc_model_options Strict{};
  Strict.size = sizeof(Strict);
  Strict.backend = NNC_BACKEND_OPENCL;
  Strict.flags = NNC_MODEL_NO_CACHE;
  EXPECT_NO_THROW(runtime::Model(Folder + "/bundle", &Strict));
}

} // namespace
