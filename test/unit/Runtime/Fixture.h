//===- Fixture.h - A hand-written bundle, run through the shim --*- C++ -*-===//
//
// Every entry takes and gives 20 integers. With weights w[i] = i + 1:
//
//   affine       y = x * w + 7, in two launches
//   accumulate   y = state += x, where the state starts as w
//   look_up      y = w[x], with a fault if x is out of range
//   collatz      {1, the steps from x[0] to 1, 0, 1, 2, 10, 11, 12, 0...}, by
//                While, If and nested Repeats
//
// The variable `total` is the state without its first two integers.
// The variants `best` and `generic` are alike; `foreign` suits no device.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_TEST_RUNTIME_FIXTURE_H
#define NNC_TEST_RUNTIME_FIXTURE_H

#include "Shim.h"
#include "nnc/runtime.hpp"
#include "nnc/runtime_ext.h"

#include <gtest/gtest.h>

#include <array>
#include <filesystem>

namespace nnc::manifest {
struct ManifestT;
} // namespace nnc::manifest

namespace nnc::test {

namespace fs = std::filesystem;
using runtime::input;
using runtime::Model;
using runtime::output;
using runtime::Session;

enum EntryIndex : size_t { Affine, Accumulate, LookUp, Collatz };
using Values = std::array<int32_t, 20>;

Values filled(int32_t Value);
/// `Factor * w + Offset`.
Values weightsTimes(int32_t Factor, int32_t Offset);
Values run(Session &S, EntryIndex Entry, const Values &X);

nnc_status tryRun(Session &S, EntryIndex Entry);

std::string readFile(const fs::path &Path);
void writeFile(const fs::path &Path, const std::string &Contents);
std::vector<std::string> namesIn(const fs::path &Folder);

/// Succeeds if \p Status is \p Wanted, and the last error holds \p Text.
testing::AssertionResult failsWith(nnc_status Status, nnc_status Wanted,
                                   const std::string &Text);
testing::AssertionResult holds(const std::string &Text,
                               const std::string &Part);

/// Each test has its own folder, cache and copy of the bundle, and must end
/// with no reference to an OpenCL object left.
class RuntimeTest : public testing::Test {
protected:
  void SetUp() override;
  void TearDown() override;

  /// Writes the bundle again, with a changed manifest and kernels.
  void rewrite(const std::function<void(manifest::ManifestT &)> &Change,
               const std::string &AppendedToBest = "");
  Model load() const { return Model(BundlePath, &Options); }
  /// Loads the bundle and releases it again.
  nnc_status tryLoad() const;
  /// The target that runs, once it has given a right answer. Sets Notice.
  std::string runningTarget();

  fs::path Folder;
  std::string BundlePath, CachePath;
  nnc_model_options Options{};
  std::string Log, Notice;
  /// What rewrite() multiplies the weights by, and the zeros that it appends.
  int32_t WeightFactor = 1;
  size_t UnusedWeightBytes = 0;
};

} // namespace nnc::test

#endif // NNC_TEST_RUNTIME_FIXTURE_H
