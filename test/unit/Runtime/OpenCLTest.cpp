//===- OpenCLTest.cpp - Drivers that are missing, failing or wrong --------===//

#include "Fixture.h"

#include "manifest_generated.h"

#include <cmath>
#include <future>
#include <map>
#include <numeric>

namespace nnc::test {
namespace {

class OpenCLTest : public RuntimeTest {
protected:
  /// Goes through the API, where any call may fail but none may be wrong.
  nnc_status exercise() {
    try {
      nnc_session_options Timed{};
      Timed.size = sizeof(Timed);
      Timed.flags = NNC_SESSION_PROFILE;
      Session S(load(), &Timed);
      EXPECT_EQ(run(S, Accumulate, filled(5)), weightsTimes(1, 5));
      EXPECT_EQ(run(S, LookUp, filled(2)), filled(3));
      EXPECT_EQ(run(S, Collatz, filled(2)),
                (Values{1, 1, 0, 1, 2, 10, 11, 12}));
      if (S.backend().backend == NNC_BACKEND_OPENCL)
        runtime::check(nnc_session_profile(
            S.get(), Affine, [](void *, const nnc_launch_info *) {}, nullptr));
      return NNC_OK;
    } catch (const runtime::Error &Failure) {
      EXPECT_STRNE(Failure.what(), "");
      return Failure.status();
    }
  }

  /// Fails \p Length calls from each call on, with an empty cache or a full
  /// one.
  void failEachCall(long Length, bool Cold) {
    Misbehave.Discrete = true;
    ASSERT_EQ(exercise(), NNC_OK);
    int Failures = 0;
    for (long First = 0; First == 0 || First <= Counted.Calls; ++First) {
      if (Cold)
        for (const std::string &Name : namesIn(CachePath))
          if (holds(Name, "verdict"))
            fs::remove(fs::path(CachePath) / Name);
      Counted.Calls = 0;
      Misbehave.FailFrom = First;
      Misbehave.FailUntil = First + Length;
      nnc_status Status = exercise();
      Failures += Status != NNC_OK;
      EXPECT_TRUE(Status == NNC_OK || Status == NNC_DEVICE_ERROR)
          << "call " << First << ": " << nnc_last_error();
      ASSERT_EQ(Counted.References, 0) << "call " << First;
    }
    EXPECT_GT(Failures, 50);
  }
};

TEST_F(OpenCLTest, SurvivesAFailureOfEachCall) { failEachCall(1, true); }

TEST_F(OpenCLTest, SurvivesADeviceLostAtEachCall) {
  failEachCall(LONG_MAX / 2, false);
}

TEST_F(OpenCLTest, ReportsAFailedLaunchAndRunsAgain) {
  Session S(load());
  Values X = filled(1), Y;
  nnc_input In = input(X);
  nnc_output Out = output(Y);
  Misbehave.Error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  Misbehave.Refuses = [](auto &Name) {
    return Name == "clEnqueueNDRangeKernel";
  };
  EXPECT_TRUE(failsWith(nnc_session_run(S.get(), Affine, &In, 1, &Out, 1),
                        NNC_OUT_OF_MEMORY,
                        "clEnqueueNDRangeKernel failed: CL_MEM_OBJECT_ALLOC"));
  EXPECT_TRUE(holds(Log, "0 clEnqueueNDRangeKernel failed"));
  Misbehave.Refuses = nullptr;
  EXPECT_EQ(run(S, Affine, X), weightsTimes(1, 7));
}

TEST_F(OpenCLTest, RefusesToGoOnWithStateThatAFailedRunLeft) {
  Session S(load());
  Misbehave.Refuses = [](auto &Name) { return Name == "clEnqueueReadBuffer"; };
  EXPECT_EQ(tryRun(S, Accumulate), NNC_DEVICE_ERROR);
  Misbehave.Refuses = nullptr;
  EXPECT_TRUE(failsWith(tryRun(S, Accumulate), NNC_INVALID_ARGUMENT, "reset"));
  EXPECT_EQ(run(S, Affine, filled(1)), weightsTimes(1, 7));
  S.reset();
  EXPECT_EQ(run(S, Accumulate, filled(1)), weightsTimes(1, 1));
}

TEST_F(OpenCLTest, CopiesLargeTensorsInPiecesOnSeveralThreads) {
  constexpr uint32_t Count = 600'004;
  rewrite([](manifest::ManifestT &M) {
    M.entries[Accumulate]->inputs[0]->shape = {Count};
    M.entries[Accumulate]->outputs[0]->shape = {Count};
    M.state_bytes = Count * sizeof(int32_t);
    M.initial_state.clear();
    M.variants[1]->plans[Accumulate]->steps[0]->action.AsLaunch()->groups =
        Count / 4;
  });
  Misbehave.Discrete = true;
  nnc_session_options Threaded{};
  Threaded.size = sizeof(Threaded);
  Threaded.copy_threads = 3;
  Session S(load(), &Threaded);
  std::vector<int32_t> X(Count), Y(Count);
  std::iota(X.begin(), X.end(), 1);
  for (const char *Call : {"clEnqueueWriteBuffer", "clEnqueueReadBuffer"}) {
    Misbehave.Refuses = [&](auto &Name) { return Name == Call; };
    EXPECT_THROW(S.run({input(X)}, {output(Y)}, Accumulate), runtime::Error);
    Misbehave.Refuses = nullptr;
    S.reset();
  }
  S.run({input(X)}, {output(Y)}, Accumulate);
  EXPECT_TRUE(X == Y);
}

TEST_F(OpenCLTest, FallsBackWithoutADeviceAPlatformOrALibrary) {
  Misbehave.Refuses = [](auto &Name) { return Name == "clGetDeviceIDs"; };
  EXPECT_EQ(runningTarget(), "reference");
  EXPECT_TRUE(holds(Notice, "no OpenCL platform has a device"));
  Misbehave.Refuses = [](auto &Name) { return Name == "clGetPlatformIDs"; };
  EXPECT_EQ(runningTarget(), "reference");
  EXPECT_TRUE(holds(Notice, "no OpenCL platform (driver) is installed"));
  setenv("NNC_OPENCL_LIBRARY", (Folder / "absent.so").c_str(), 1);
  EXPECT_EQ(runningTarget(), "reference");
  Options.backend = NNC_BACKEND_OPENCL;
  EXPECT_TRUE(failsWith(tryLoad(), NNC_UNAVAILABLE, "absent.so"));
}

TEST_F(OpenCLTest, ChoosesDevicesAndTargets) {
  EXPECT_EQ(runningTarget(), "best");
  Options.device = "0";
  Options.target = "generic";
  EXPECT_EQ(runningTarget(), "generic");
  Options.target = "foreign";
  EXPECT_TRUE(failsWith(tryLoad(), NNC_UNAVAILABLE, "cl_no_such_extension"));
  Options.target = "other";
  EXPECT_TRUE(
      failsWith(tryLoad(), NNC_INVALID_ARGUMENT, "foreign, best, generic"));
  Options.target = nullptr;
  Options.device = "no such device";
  EXPECT_TRUE(
      failsWith(tryLoad(), NNC_UNAVAILABLE, "matches 'no such device'"));
}

TEST_F(OpenCLTest, PassesOverAVariantThatDoesNotBuild) {
  rewrite([](manifest::ManifestT &) {}, "#error spoilt\n");
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "spoilt"));
  Options.backend = NNC_BACKEND_OPENCL;
  EXPECT_TRUE(failsWith(tryLoad(), NNC_DEVICE_ERROR, "could not build"));
}

TEST_F(OpenCLTest, DoesNotBuildAgainWhatFailedBesideAVariantThatWorks) {
  rewrite([](manifest::ManifestT &) {}, "#error spoilt\n");
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_EQ(Counted.SourcePrograms, 2);
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "spoilt"));
  EXPECT_EQ(Counted.SourcePrograms, 2);
}

TEST_F(OpenCLTest, ANamedBackEndGoesOnToTheSameVendorsVariant) {
  std::string Vendor;
  auto TakeVendor = [](void *User, const nnc_device_info *Info) {
    *static_cast<std::string *>(User) = Info->vendor;
  };
  ASSERT_EQ(nnc_list_devices("0", TakeVendor, &Vendor), NNC_OK);
  rewrite(
      [&](manifest::ManifestT &M) {
        for (const auto &Variant : M.variants)
          Variant->requirements->vendor = Vendor;
      },
      "#error spoilt\n");
  Options.backend = NNC_BACKEND_OPENCL;
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "spoilt"));
  Options.target = "best";
  EXPECT_TRUE(failsWith(tryLoad(), NNC_DEVICE_ERROR, "spoilt"));
}

TEST_F(OpenCLTest, RemembersAWrongAnswer) {
  Options.device = "0";
  Misbehave.CorruptPrograms = 1;
  EXPECT_EQ(runningTarget(), "generic");
  EXPECT_TRUE(holds(Notice, "output 0 of entry 0 is not exact"));
  Misbehave.CorruptPrograms = 0;
  EXPECT_EQ(runningTarget(), "generic");
  Options.backend = NNC_BACKEND_OPENCL;
  EXPECT_TRUE(failsWith(tryLoad(), NNC_SELF_CHECK_FAILED, "remembered"));
  Options.flags = NNC_MODEL_NO_SELF_CHECK;
  EXPECT_EQ(runningTarget(), "best");
}

TEST_F(OpenCLTest, LeavesADeviceThatIsAlwaysWrong) {
  Misbehave.CorruptPrograms = INT_MAX;
  EXPECT_EQ(runningTarget(), "reference");
  EXPECT_TRUE(holds(Notice, "self-check failed"));
}

TEST_F(OpenCLTest, HoldsSamplesToTheirTolerance) {
  Options.backend = NNC_BACKEND_OPENCL;
  auto Check = [&](std::vector<float> Samples, uint32_t Misses, float Limit) {
    rewrite([&](manifest::ManifestT &M) {
      *M.test_vectors[0]->outputs[0] = {{},  false,  0,    Samples,
                                        0.5, Misses, Limit};
    });
    return tryLoad();
  };
  // Two samples of 20 stand for y[0] = 10 and y[11] = 43; the peak is 67.
  EXPECT_EQ(Check({10.5, 42.5}, 0, 67), NNC_OK);
  EXPECT_EQ(Check({NAN, 44}, 1, 0), NNC_OK);
  EXPECT_TRUE(failsWith(Check({10, 44}, 0, 0), NNC_SELF_CHECK_FAILED,
                        "has 43 at 11, not 44"));
  EXPECT_TRUE(failsWith(Check({}, 0, 66), NNC_SELF_CHECK_FAILED, "beyond 66"));
}

TEST_F(OpenCLTest, CachesTheBinaryAndRebuildsADamagedOne) {
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_TRUE(holds(std::exchange(Log, ""), "running the self-check"));
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_FALSE(holds(Log, "running the self-check"));
  EXPECT_EQ(Counted.SourcePrograms, 1);

  for (const std::string &Name : namesIn(CachePath))
    fs::resize_file(fs::path(CachePath) / Name, 7);
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Counted.SourcePrograms, 2);

  Misbehave.Refuses = [](auto &Name) {
    return Name == "clCreateProgramWithBinary";
  };
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Counted.SourcePrograms, 3);
}

TEST_F(OpenCLTest, EvictsWhatWasNotUsedForLongest) {
  fs::create_directories(CachePath);
  auto Plant = [&](const std::string &Name, int Megabytes, int HoursAgo) {
    fs::path Path = fs::path(CachePath) / Name;
    writeFile(Path, "");
    fs::resize_file(Path, uint64_t(Megabytes) << 20);
    fs::last_write_time(Path, fs::last_write_time(Path) -
                                  std::chrono::hours(HoursAgo));
    return Path;
  };
  fs::path Foreign = Plant("kernels-of-the-application.bin", 600, 4),
           Draft = Plant("verdict-0123456789abcdef-0.Xy12ab", 0, 3),
           Old = Plant("kernels-0123456789abcdef.bin", 300, 2),
           Recent = Plant("kernels-fedcba9876543210.bin", 300, 1);
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_TRUE(fs::exists(Foreign) && fs::exists(Recent));
  EXPECT_FALSE(fs::exists(Draft) || fs::exists(Old));
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Counted.SourcePrograms, 1);
}

TEST_F(OpenCLTest, NeedsNoWritableCache) {
  writeFile(CachePath, "a file is in the way");
  EXPECT_EQ(runningTarget(), "best");
  EXPECT_EQ(Notice, "");
}

TEST_F(OpenCLTest, AnswersWhileTheKernelsBuildAndThenMovesOver) {
  std::promise<void> Go;
  std::shared_future<void> Gate = Go.get_future();
  Misbehave.Refuses = [&](auto &) { return Gate.wait(), false; };
  Options.flags = NNC_MODEL_BUILD_IN_BACKGROUND;
  Model M = load();
  Session S(M);
  EXPECT_EQ(run(S, Accumulate, filled(5)), weightsTimes(1, 5));
  EXPECT_STREQ(S.backend().target, "reference");
  Go.set_value();
  ASSERT_EQ(nnc_model_wait(M.get()), NNC_OK);
  EXPECT_EQ(run(S, Accumulate, filled(5)), weightsTimes(1, 10));
  EXPECT_STREQ(S.backend().target, "best");
}

TEST_F(OpenCLTest, KeepsAnsweringIfTheBackgroundBuildFails) {
  Misbehave.Refuses = [](auto &Name) { return Name == "clBuildProgram"; };
  Options.flags = NNC_MODEL_BUILD_IN_BACKGROUND;
  Model M = load();
  Session S(M);
  EXPECT_EQ(run(S, Accumulate, filled(5)), weightsTimes(1, 5));
  EXPECT_TRUE(failsWith(nnc_model_wait(M.get()), NNC_DEVICE_ERROR, "clBuild"));
  EXPECT_EQ(run(S, Accumulate, filled(5)), weightsTimes(1, 10));
  EXPECT_TRUE(holds(S.backend().notice, "clBuildProgram failed"));
}

TEST_F(OpenCLTest, ProfilesEachLaunch) {
  nnc_session_options Timed{};
  Timed.size = sizeof(Timed);
  Timed.flags = NNC_SESSION_PROFILE;
  Session S(load(), &Timed);
  run(S, Collatz, filled(6));
  Values X = filled(6);
  ASSERT_EQ(nnc_session_write(S.get(), Collatz, 0, X.data(), 80), NNC_OK);
  std::string Seen;
  auto Note = [](void *User, const nnc_launch_info *Launch) {
    EXPECT_GT(Launch->device_ns, 0U);
    EXPECT_STREQ(Launch->operators[0]->name, "scaled");
    *static_cast<std::string *>(User) +=
        Launch->kernel + (" " + std::to_string(Launch->count) + ";");
  };
  ASSERT_EQ(nnc_session_profile(S.get(), Collatz, Note, &Seen), NNC_OK);
  EXPECT_EQ(Seen, "start 1;collatz 2;collatz 6;count 6;");
}

TEST_F(OpenCLTest, ProfilesAPersistentKernelAsItsPhases) {
  nnc_session_options Timed{};
  Timed.size = sizeof(Timed);
  Timed.flags = NNC_SESSION_PROFILE;
  Session S(load(), &Timed);
  std::map<std::string, nnc_launch_info> Seen;
  auto Note = [](void *User, const nnc_launch_info *Launch) {
    (*static_cast<decltype(Seen) *>(User))[Launch->kernel] = *Launch;
  };
  ASSERT_EQ(nnc_session_profile(S.get(), Accumulate, Note, &Seen), NNC_OK);
  uint64_t First = Seen["once"].device_ns;
  ASSERT_EQ(nnc_session_profile(S.get(), Accumulate, Note, &Seen), NNC_OK);
  EXPECT_EQ(Seen.size(), 2U);
  EXPECT_EQ(Seen["thrice"].count, 3U);
  EXPECT_EQ(Seen["once"].device_ns, First);
  EXPECT_NEAR(double(Seen["thrice"].device_ns) / double(First), 15, 0.01);
}

TEST_F(OpenCLTest, SharesTheApplicationsContextQueueAndBuffers) {
  cl_device_id Device = nullptr;
  auto TakeFirst = [](void *User, const nnc_device_info *Info) {
    *static_cast<cl_device_id *>(User) = Info->opencl_device;
  };
  ASSERT_EQ(nnc_list_devices("0", TakeFirst, &Device), NNC_OK);
  cl_context Context =
      clCreateContext(nullptr, 1, &Device, nullptr, nullptr, nullptr);
  nnc_session_options Shared{};
  Shared.size = sizeof(Shared);
  Shared.opencl_queue = clCreateCommandQueue(Context, Device, 0, nullptr);
  Options.opencl_context = Context;
  Session S(load(), &Shared);

  alignas(NNC_ALIGNMENT) std::array<int32_t, 48> Host{5};
  auto Bind = [&](EntryIndex Entry, cl_mem_flags Flags, size_t Bytes,
                  void *At) {
    cl_mem Buffer = clCreateBuffer(Context, Flags, Bytes, At, nullptr);
    nnc_status Status =
        nnc_session_bind_opencl(S.get(), Entry, NNC_INPUT, 0, Buffer);
    clReleaseMemObject(Buffer);
    return Status;
  };
  EXPECT_TRUE(failsWith(Bind(Affine, 0, 80, nullptr), NNC_INVALID_ARGUMENT,
                        "needs 128"));
  EXPECT_TRUE(failsWith(Bind(Affine, CL_MEM_USE_HOST_PTR, 128, &Host[1]),
                        NNC_INVALID_ARGUMENT, "not aligned"));
  ASSERT_EQ(Bind(Affine, CL_MEM_COPY_HOST_PTR, 128, Host.data()), NNC_OK);
  cl_event Done = nullptr;
  ASSERT_EQ(nnc_session_enqueue(S.get(), Affine, &Done), NNC_OK);
  EXPECT_EQ(clWaitForEvents(1, &Done), CL_SUCCESS);
  clReleaseEvent(Done);
  --Counted.References; // That release went past the shim.
  Values Y;
  ASSERT_EQ(nnc_session_read(S.get(), Affine, 0, Y.data(), 80), NNC_OK);
  EXPECT_EQ(Y[0], 12);

  // A buffer overlaps itself, its parts, and the host memory behind it.
  auto BindOutput = [&](cl_mem Buffer) {
    return nnc_session_bind_opencl(S.get(), Collatz, NNC_OUTPUT, 0, Buffer);
  };
  cl_mem Whole = clCreateBuffer(Context, 0, 8192, nullptr, nullptr);
  auto PartAt = [&](size_t Offset) {
    cl_buffer_region Region{Offset, 128};
    return clCreateSubBuffer(Whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &Region,
                             nullptr);
  };
  cl_mem Start = PartAt(0), Later = PartAt(4096);
  ASSERT_EQ(nnc_session_bind_opencl(S.get(), Collatz, NNC_INPUT, 0, Whole),
            NNC_OK);
  EXPECT_TRUE(failsWith(BindOutput(Whole), NNC_INVALID_ARGUMENT, "overlaps"));
  EXPECT_TRUE(failsWith(BindOutput(Start), NNC_INVALID_ARGUMENT, "overlaps"));
  EXPECT_EQ(BindOutput(Later), NNC_OK);
  for (cl_mem Buffer : {Start, Later, Whole})
    clReleaseMemObject(Buffer);
  ASSERT_EQ(Bind(Accumulate, CL_MEM_USE_HOST_PTR, 128, Host.data()), NNC_OK);
  EXPECT_TRUE(failsWith(
      nnc_session_bind_host(S.get(), Accumulate, NNC_OUTPUT, 0, &Host[16], 128),
      NNC_INVALID_ARGUMENT, "overlaps"));

  Host[0] = -1;
  ASSERT_EQ(Bind(LookUp, CL_MEM_COPY_HOST_PTR, 128, Host.data()), NNC_OK);
  ASSERT_EQ(nnc_session_enqueue(S.get(), LookUp, nullptr), NNC_OK);
  ASSERT_EQ(nnc_session_enqueue(S.get(), Affine, nullptr), NNC_OK);
  EXPECT_TRUE(failsWith(nnc_session_wait(S.get()), NNC_MODEL_FAULT, "range"));
  clReleaseCommandQueue(Shared.opencl_queue);
  clReleaseContext(Context);
}

} // namespace
} // namespace nnc::test
