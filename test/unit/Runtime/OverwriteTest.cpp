//===- OverwriteTest.cpp - `cp` over a bundle that is loaded --------------===//

#include "Fixture.h"

#include "manifest_generated.h"

#include <csignal>
#include <fstream>
#include <sys/mman.h>

namespace nnc::test {
namespace {

/// More than the runtime copies.
constexpr size_t LargeBytes = size_t{17} << 20;

class OverwriteTest : public RuntimeTest,
                      public testing::WithParamInterface<nnc_backend> {
protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    Options.backend = GetParam();
  }

  void rewriteLarge() {
    UnusedWeightBytes = LargeBytes;
    rewrite([](manifest::ManifestT &) {});
  }

  /// As `cp` does it: in the same file, which is first truncated.
  static void overwrite(const fs::path &Path, const std::string &Contents) {
    std::ofstream(Path, std::ios::binary) << Contents;
  }

  fs::path weights() const { return fs::path(BundlePath) / "weights.bin"; }

  std::string otherWeights() const {
    std::string Bytes = readFile(weights());
    Bytes[0] = 50;
    return Bytes;
  }

  static testing::AssertionResult isRefused(nnc_status Status) {
    return failsWith(Status, NNC_INVALID_BUNDLE, "weights.bin was overwritten");
  }
};

INSTANTIATE_TEST_SUITE_P(, OverwriteTest,
                         testing::Values(NNC_BACKEND_REFERENCE,
                                         NNC_BACKEND_OPENCL));

TEST_P(OverwriteTest, ASmallModelKeepsItsResults) {
  Model M = load();
  Session Early(M);
  for (size_t Bytes : {0, 20'000}) {
    for (const std::string &Name : namesIn(BundlePath))
      overwrite(fs::path(BundlePath) / Name, std::string(Bytes, '\xFF'));
    Session Late(M);
    EXPECT_EQ(run(Early, Affine, filled(2)), weightsTimes(2, 7));
    EXPECT_EQ(run(Late, Accumulate, filled(2)), weightsTimes(1, 2));
  }
}

TEST_P(OverwriteTest, LargeWeightsAreMappedAndTheirChangeFailsTheRun) {
  rewriteLarge();
  Session S(load());
  EXPECT_TRUE(holds(readFile("/proc/self/maps"), weights()));
  EXPECT_EQ(run(S, Affine, filled(2)), weightsTimes(2, 7));
  overwrite(weights(), otherWeights());
  EXPECT_TRUE(isRefused(tryRun(S, Affine)));
  EXPECT_TRUE(isRefused(nnc_session_execute(S.get(), Affine)));
  EXPECT_TRUE(isRefused(nnc_session_reset(S.get())));
}

TEST_P(OverwriteTest, NoticesAChangeThatKeepsTheSizeAndTheTime) {
  rewriteLarge();
  Session S(load());
  fs::file_time_type Before = fs::last_write_time(weights());
  overwrite(weights(), otherWeights());
  fs::last_write_time(weights(), Before);
  EXPECT_TRUE(isRefused(tryRun(S, Affine)));
}

TEST_P(OverwriteTest, ANewModeOrARecompileDoesNoHarm) {
  rewriteLarge();
  Session S(load());
  fs::permissions(weights(), fs::perms::owner_read);
  EXPECT_EQ(run(S, Affine, filled(2)), weightsTimes(2, 7));
  WeightFactor = 5;
  rewriteLarge();
  EXPECT_EQ(run(S, Affine, filled(2)), weightsTimes(2, 7));
}

using OverwriteOnOpenCLTest = OverwriteTest;
INSTANTIATE_TEST_SUITE_P(, OverwriteOnOpenCLTest,
                         testing::Values(NNC_BACKEND_OPENCL));

TEST_P(OverwriteOnOpenCLTest, ATruncationDuringARunIsNoCrash) {
  rewriteLarge();
  Session S(load());
  Misbehave.Refuses = [&](auto &Name) {
    if (Name == "clEnqueueNDRangeKernel")
      fs::resize_file(weights(), 0);
    return false;
  };
  EXPECT_TRUE(isRefused(tryRun(S, Affine)));
}

TEST_P(OverwriteOnOpenCLTest, AChangeDuringTheSelfCheckLeavesNoVerdict) {
  rewriteLarge();
  std::string Intact = readFile(weights());
  Misbehave.Refuses = [&](auto &Name) {
    if (Name == "clEnqueueNDRangeKernel")
      fs::resize_file(weights(), 0);
    return false;
  };
  EXPECT_TRUE(isRefused(tryLoad()));
  Misbehave.Refuses = nullptr;
  overwrite(weights(), Intact);
  EXPECT_EQ(runningTarget(), "best");
}

TEST_P(OverwriteOnOpenCLTest, ADeviceWithItsOwnCopyKeepsItsResults) {
  rewriteLarge();
  Misbehave.Gpu = true;
  Session S(load());
  overwrite(weights(), otherWeights());
  EXPECT_EQ(run(S, Affine, filled(2)), weightsTimes(2, 7));
}

TEST_P(OverwriteOnOpenCLTest, TheApplicationsOwnBusErrorStaysFatal) {
  rewriteLarge();
  Options.backend = NNC_BACKEND_REFERENCE;
  Model M = load();
  auto ReadBeyondTheEnd = [] {
    void *Page =
        mmap(nullptr, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    return *static_cast<volatile char *>(Page);
  };
  EXPECT_EXIT(ReadBeyondTheEnd(), testing::KilledBySignal(SIGBUS), "");
}

} // namespace
} // namespace nnc::test
