//===- ProcessTest.cpp - Forks, and drivers that end the process ----------===//

#include "Fixture.h"

#include <csignal>
#include <future>
#include <optional>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace nnc::test {
namespace {

/// Runs \p Work in a child, and returns its wait status: zero unless an
/// expectation failed or it hung.
int inChild(const std::function<void()> &Work) {
  constexpr unsigned HangSeconds = 120;
  std::fflush(stdout);
  pid_t Child = fork();
  if (Child == 0) {
    alarm(HangSeconds);
    EXPECT_NO_THROW(Work());
    std::fflush(stdout);
    _exit(testing::Test::HasFailure());
  }
  int Status = -1;
  waitpid(Child, &Status, 0);
  return Status;
}

class ForkTest : public RuntimeTest {
protected:
  /// Also checks that the child makes no call of OpenCL.
  static void expectOfChild(const std::function<void()> &Work) {
    EXPECT_EQ(inChild([&] {
                long Calls = Counted.Calls;
                Work();
                EXPECT_EQ(Counted.Calls, Calls);
              }),
              0);
  }
};

TEST_F(ForkTest, AChildLoadsTheFallbackAndRefusesOpenCL) {
  EXPECT_EQ(runningTarget(), "best");
  expectOfChild([&] {
    EXPECT_EQ(runningTarget(), "reference");
    EXPECT_TRUE(holds(Notice, "forked"));
    Options.device = "0";
    EXPECT_TRUE(failsWith(tryLoad(), NNC_UNAVAILABLE, "forked"));
    Options.device = nullptr;
    Options.backend = NNC_BACKEND_OPENCL;
    EXPECT_TRUE(failsWith(tryLoad(), NNC_UNAVAILABLE, "forked"));
  });
}

TEST_F(ForkTest, InheritedSessionsGoOnInCppButNeverWithLostState) {
  std::optional<Model> M(load());
  std::optional<Session> Fresh(*M), Used(*M), Untouched(*M);
  run(*Fresh, Affine, filled(1));
  run(*Used, Accumulate, filled(5));
  Values X = filled(1);
  ASSERT_EQ(nnc_session_write(Used->get(), Affine, 0, X.data(), 80), NNC_OK);
  expectOfChild([&] {
    EXPECT_STREQ(Fresh->backend().target, "reference");
    EXPECT_EQ(run(*Fresh, Accumulate, filled(2)), weightsTimes(1, 2));
    EXPECT_EQ(run(*Used, Affine, filled(2)), weightsTimes(2, 7));
    EXPECT_TRUE(failsWith(tryRun(*Used, Accumulate), NNC_UNAVAILABLE, "state"));
    EXPECT_TRUE(failsWith(nnc_session_execute(Used->get(), Affine),
                          NNC_UNAVAILABLE, "resident"));
    Used->reset();
    EXPECT_EQ(run(*Used, Accumulate, filled(3)), weightsTimes(1, 3));
    Fresh.emplace(*M);
    EXPECT_EQ(run(*Fresh, Affine, filled(4)), weightsTimes(4, 7));
    for (std::optional<Session> *S : {&Fresh, &Used, &Untouched})
      S->reset();
    M.reset();
  });
  EXPECT_EQ(run(*Used, Accumulate, filled(5)), weightsTimes(1, 10));
  EXPECT_STREQ(Used->backend().target, "best");
}

TEST_F(ForkTest, AnInheritedModelOfANamedBackEndFailsAtOnce) {
  Options.backend = NNC_BACKEND_OPENCL;
  Model M = load();
  Session S(M);
  expectOfChild([&] {
    EXPECT_TRUE(failsWith(tryRun(S, Affine), NNC_UNAVAILABLE, "forked"));
    EXPECT_THROW(Session{M}, runtime::Error);
    EXPECT_EQ(nnc_model_wait(M.get()), NNC_UNAVAILABLE);
  });
}

TEST_F(ForkTest, AChildWaitsForNoThreadOfItsParent) {
  std::promise<void> Go;
  std::shared_future<void> Gate = Go.get_future();
  Misbehave.Refuses = [&](auto &) { return Gate.wait(), false; };
  Options.flags = NNC_MODEL_BUILD_IN_BACKGROUND;
  std::optional<Model> M(load());
  std::optional<Session> S(*M);
  auto Accumulated = [&] {
    Values X = filled(5), Y{};
    nnc_input In = input(X);
    nnc_output Out = output(Y);
    nnc_session_run_async(S->get(), Accumulate, &In, 1, &Out, 1, nullptr,
                          nullptr);
    EXPECT_EQ(nnc_session_wait(S->get()), NNC_OK);
    return Y;
  };
  Accumulated();
  expectOfChild([&] {
    EXPECT_EQ(Accumulated(), weightsTimes(1, 10));
    EXPECT_TRUE(failsWith(nnc_model_wait(M->get()), NNC_UNAVAILABLE, "forked"));
    S.reset();
    M.reset();
  });
  Go.set_value();
}

/// Not a test, but the process that CrashTest starts. At the first OpenCL call
/// named NNC_TEST_CALL, it raises NNC_TEST_SIGNAL.
TEST(CrashVictim, DISABLED_Loads) {
  setenv("NNC_OPENCL_LIBRARY", NNC_SHIM, /*overwrite=*/1);
  Misbehave.Refuses = [](auto &Name) {
    if (Name != getenv("NNC_TEST_CALL"))
      return false;
    // The LLVM in a driver may swallow a first signal that is not a real fault.
    while (true)
      raise(atoi(getenv("NNC_TEST_SIGNAL")));
  };
  Model M(getenv("NNC_TEST_BUNDLE"));
}

class CrashTest : public RuntimeTest {
protected:
  /// Returns whether a start that gets \p Signal in \p Call dies of it.
  bool startDies(int Signal, const char *Call = "clBuildProgram") {
    int Status = inChild([&] {
      rlimit NoCore{};
      setrlimit(RLIMIT_CORE, &NoCore);
      std::signal(Signal, SIG_DFL);
      setenv("NNC_CACHE_DIR", CachePath.c_str(), 1);
      setenv("NNC_TEST_BUNDLE", BundlePath.c_str(), 1);
      setenv("NNC_TEST_CALL", Call, 1);
      setenv("NNC_TEST_SIGNAL", std::to_string(Signal).c_str(), 1);
      close(STDOUT_FILENO);
      execl("/proc/self/exe", "victim", "--gtest_also_run_disabled_tests",
            "--gtest_filter=CrashVictim.*", nullptr);
    });
    return WIFSIGNALED(Status) && WTERMSIG(Status) == Signal;
  }
};

TEST_F(CrashTest, LaterStartsPassOverAVariantThatCrashedTheDriver) {
  ASSERT_TRUE(startDies(SIGSEGV));
  for (int Start = 0; Start < 2; ++Start) {
    EXPECT_EQ(runningTarget(), "generic");
    EXPECT_TRUE(holds(Notice, "the driver crashed an earlier start"));
  }
  Options.target = "best";
  EXPECT_TRUE(failsWith(tryLoad(), NNC_DEVICE_ERROR, "crashed"));
}

TEST_F(CrashTest, ADriverThatAlwaysCrashesLeavesTheFallback) {
  ASSERT_TRUE(startDies(SIGABRT));
  // Some drivers compile a kernel only when it is launched.
  ASSERT_TRUE(startDies(SIGABRT, "clEnqueueNDRangeKernel"));
  EXPECT_EQ(runningTarget(), "reference");
}

TEST_F(CrashTest, AnInterruptIsNotHeldAgainstTheVariant) {
  ASSERT_TRUE(startDies(SIGINT));
  ASSERT_TRUE(startDies(SIGTERM));
  EXPECT_EQ(runningTarget(), "best");
  for (const std::string &Name : namesIn(CachePath))
    EXPECT_FALSE(holds(Name, "building"));
}

TEST_F(CrashTest, AnUnexplainedEndCostsOneStart) {
  ASSERT_TRUE(startDies(SIGKILL));
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_EQ(runningTarget(), "best");
}

TEST_F(CrashTest, TwoUnexplainedEndsCountAsACrash) {
  ASSERT_TRUE(startDies(SIGKILL));
  EXPECT_EQ(runningTarget(), "generic");
  ASSERT_TRUE(startDies(SIGKILL));
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_EQ(runningTarget(), "generic");
}

TEST_F(CrashTest, ABuildThatIsStillRunningIsNoCrash) {
  std::string Meanwhile;
  Misbehave.Refuses = [&](auto &Name) {
    if (Name == "clBuildProgram" && Meanwhile.empty()) {
      Meanwhile = "started";
      Meanwhile = runningTarget();
    }
    return false;
  };
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Meanwhile, "best");
}

} // namespace
} // namespace nnc::test
