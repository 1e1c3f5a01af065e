//===- Search.cpp - Finds a device and a variant that work ----------------===//

#include "Runtime/OpenCL/Backend.h"
#include "Runtime/OpenCL/CrashGuard.h"
#include "Runtime/SelfCheck.h"

#include <chrono>
#include <cinttypes>
#include <utility>

namespace nnc::rt {
namespace {

/// Adds its lifetime to a sum of milliseconds.
class Stopwatch {
public:
  explicit Stopwatch(double &Sum) : Sum(Sum) {}
  ~Stopwatch() {
    Sum +=
        std::chrono::duration<double, std::milli>(Clock::now() - Start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  double &Sum;
  Clock::time_point Start = Clock::now();
};

/// Whether both are for the devices of one vendor, as a variant for its newest
/// generation is with the one for all of them.
bool shareVendor(const manifest::Variant &A, const manifest::Variant &B) {
  auto VendorOf = [](const manifest::Variant &V) {
    return flatbuffers::GetString(V.requirements()->vendor());
  };
  return !VendorOf(A).empty() && VendorOf(A) == VendorOf(B);
}

/// Builds and checks variants on one device.
class DeviceTrial {
public:
  DeviceTrial(const Environment &Env, const OpenCLRequest &Request,
              CrossChecker &Checker, const OpenCL &CL, const Device &Dev,
              double &ContextMs)
      : Env(Env), Request(Request), Disk(Request.Disk), Checker(Checker),
        CL(CL), Dev(Dev), ContextMs(ContextMs) {}

  /// Fails unless \p Variant builds and passes the self-check. Unless it is
  /// \p Required, what failed to build before is not built again.
  std::unique_ptr<OpenCLBackend> prepare(const manifest::Variant &Variant,
                                         bool Required) {
    if (!Required)
      failIfStored(buildFailureName(Variant), NNC_DEVICE_ERROR);
    // A verdict is empty if the self-check passed, and else its message.
    std::string Verdict = verdictName(Variant);
    if (Request.SelfCheck && failIfStored(Verdict, NNC_SELF_CHECK_FAILED)) {
      std::unique_ptr<OpenCLBackend> Known = build(Variant);
      Known->Kernels.remember(Disk);
      return Known;
    }

    std::unique_ptr<OpenCLBackend> Candidate;
    Failure Failed = attempt([&] { Candidate = tryOut(Variant, Required); });
    // Weights that changed meanwhile say nothing of the device.
    Env.Files.checkWeights();
    // Other failures, such as a lack of memory, may pass.
    if (Request.SelfCheck &&
        (Failed.Status == NNC_OK || Failed.Status == NNC_SELF_CHECK_FAILED))
      Disk.store(Verdict, Failed.Message);
    if (Failed.IsBuildFailure)
      Unbuilt.emplace_back(buildFailureName(Variant), Failed.Message);
    if (Failed.Status == NNC_MODEL_FAULT)
      Failed.Status = NNC_SELF_CHECK_FAILED;
    if (Failed.Status != NNC_OK)
      throw Failure(Failed);
    return Candidate;
  }

  /// For when a variant works. That shows that the driver's compiler does, so
  /// the other variants' failures were their own.
  void rememberBuildFailures() const {
    for (const auto &[Name, Message] : Unbuilt)
      Disk.store(Name, Message);
  }

private:
  uint64_t keyOf(const manifest::Variant &Variant) const {
    return programKey(Dev, Variant, Env.Files.file(Variant.source()->str()));
  }

  std::string verdictName(const manifest::Variant &Variant) const {
    return format("%s%016" PRIx64 "-%016" PRIx64, Cache::VerdictPrefix,
                  Env.Files.identity(), keyOf(Variant));
  }

  std::string buildFailureName(const manifest::Variant &Variant) const {
    return format("%s%016" PRIx64 "-build", Cache::VerdictPrefix,
                  keyOf(Variant));
  }

  /// Fails if the cache holds a message under \p Name, and else returns whether
  /// it holds an empty entry.
  bool failIfStored(const std::string &Name, nnc_status Status) const {
    Blob Stored = Disk.find(Name);
    if (Stored.Size)
      fail(Status, "%.*s (remembered in the cache as %s)",
           static_cast<int>(Stored.Size),
           reinterpret_cast<const char *>(Stored.Data), Name.c_str());
    return bool(Stored);
  }

  /// Each variant gets a context of its own: a kernel that faults can leave its
  /// context useless.
  std::unique_ptr<OpenCLBackend> build(const manifest::Variant &Variant) {
    std::shared_ptr<const Context> Where;
    {
      Stopwatch Timed(ContextMs);
      Where = std::make_shared<const Context>(
          CL, Dev, Request.GivenContext, Env.Allocator, Request.LowPriority);
    }
    auto Built = std::make_unique<OpenCLBackend>(Env, Where, Variant, Disk);
    Env.Files.checkWeights();
    return Built;
  }

  std::unique_ptr<OpenCLBackend> tryOut(const manifest::Variant &Variant,
                                        bool Required) {
    if (Request.SelfCheck)
      Checker.startQuickFallback();
    // Some drivers compile a kernel at its first launch, or for its binary.
    std::optional<CrashGuard> Guard(std::in_place, Disk, keyOf(Variant),
                                    Required);
    std::unique_ptr<OpenCLBackend> Candidate = build(Variant);
    Answers Given;
    if (Request.SelfCheck) {
      Env.Log(NNC_LOG_DEBUG, "running the self-check");
      Given = runSelfCheck(Env, *Candidate);
    }
    Candidate->Kernels.remember(Disk);
    Guard.reset();
    if (!Given.empty())
      crossCheck(*Candidate, Given);
    return Candidate;
  }

  void crossCheck(const OpenCLBackend &Candidate, const Answers &Given) {
    // On a processor, no variant is much quicker than the fallback.
    bool PrefersFallback =
        Dev.kind() == NNC_DEVICE_CPU || Checker.isFallbackQuick();
    const Answers *Second = PrefersFallback && Checker.hasFallback()
                                ? nullptr
                                : answersOfPlainest(Candidate.Variant);
    if (Second || Checker.hasFallback())
      return Checker.judge(Given, Second);
    Env.Log(NNC_LOG_WARNING,
            "with no C++ fallback and no second variant, the self-check can "
            "only compare two runs of target %s",
            Candidate.Variant.target()->c_str());
    Answers Again = runSelfCheck(Env, Candidate);
    Checker.judge(Given, &Again);
  }

  /// Those of the last variant that suits the device, which uses the fewest of
  /// its special features. Null if that is \p Candidate, or does not work.
  const Answers *answersOfPlainest(const manifest::Variant &Candidate) {
    const manifest::Variant *Plainest = &Candidate;
    for (const manifest::Variant *Variant : *Env.Files.manifest().variants())
      if (Dev.findMismatch(*Variant).empty())
        Plainest = Variant;
    if (Plainest == &Candidate)
      return nullptr;
    if (!std::exchange(TriedPlainest, true)) {
      const char *Target = Plainest->target()->c_str();
      Env.Log(NNC_LOG_INFO, "running target %s for the self-check", Target);
      Failure Failed = attempt([&] {
        CrashGuard Guard(Disk, keyOf(*Plainest), /*Insists=*/false);
        std::unique_ptr<OpenCLBackend> Witness = build(*Plainest);
        PlainestAnswers = runSelfCheck(Env, *Witness);
        Witness->Kernels.remember(Disk);
      });
      if (Failed.Status != NNC_OK)
        Env.Log(NNC_LOG_INFO, "target %s: %s", Target, Failed.Message.c_str());
    }
    return PlainestAnswers.empty() ? nullptr : &PlainestAnswers;
  }

  const Environment &Env;
  const OpenCLRequest &Request;
  const Cache &Disk;
  CrossChecker &Checker;
  const OpenCL &CL;
  const Device &Dev;
  double &ContextMs;
  bool TriedPlainest = false;
  Answers PlainestAnswers;
  /// The cache entry and the message of each variant that did not build.
  std::vector<std::pair<std::string, std::string>> Unbuilt;
};

class Search {
public:
  Search(const Environment &Env, const OpenCLRequest &Request,
         SearchReport &Report)
      : Env(Env), Request(Request), Report(Report), Checker(Env) {}

  std::unique_ptr<OpenCLBackend> run() {
    auto [CL, Devices] = startDrivers();
    for (const Device &Dev : Devices) {
      if (Request.SkipsProcessors && Dev.kind() == NNC_DEVICE_CPU)
        continue;
      Report.FoundDevice = true;
      if (std::unique_ptr<OpenCLBackend> Found = tryDevice(CL, Dev))
        return Found;
    }
    if (LastStatus != NNC_OK)
      throw Failure{LastStatus, std::exchange(Report.Notice, "")};
    fail(NNC_UNAVAILABLE, "no variant of the bundle suits a device%s",
         Lacks.c_str());
  }

private:
  std::pair<OpenCL, std::vector<Device>> startDrivers() {
    Stopwatch Timed(Report.ContextMs);
    OpenCL CL;
    return {CL, findDevices(CL, Request.DeviceSpec, Request.GivenContext)};
  }

  std::unique_ptr<OpenCLBackend> tryDevice(const OpenCL &CL,
                                           const Device &Dev) {
    std::vector<const manifest::Variant *> Suitable;
    for (const manifest::Variant *Variant : *Env.Files.manifest().variants())
      if (suits(*Variant, Dev))
        Suitable.push_back(Variant);
    DeviceTrial Trial(Env, Request, Checker, CL, Dev, Report.ContextMs);
    for (size_t I = 0; I < Suitable.size(); ++I) {
      const manifest::Variant &Variant = *Suitable[I];
      bool HasStandIn =
          I + 1 < Suitable.size() && shareVendor(Variant, *Suitable[I + 1]);
      bool Required = Request.Strict && !HasStandIn;
      std::unique_ptr<OpenCLBackend> Found;
      Failure Failed =
          attempt([&] { Found = Trial.prepare(Variant, Required); });
      if (Found) {
        Trial.rememberBuildFailures();
        return Found;
      }
      passOver(Variant, Dev, Failed, Required);
    }
    return nullptr;
  }

  bool suits(const manifest::Variant &Variant, const Device &Dev) {
    const char *Target = Variant.target()->c_str();
    if (!Request.Target.empty() && Request.Target != Target)
      return false;
    bool NamesBoth = !Request.Target.empty() && !Request.DeviceSpec.empty();
    std::string Lack =
        NamesBoth ? Dev.findLack(Variant) : Dev.findMismatch(Variant);
    if (Lack.empty())
      return true;
    std::string Reason = format("target %s needs %s, unlike %s", Target,
                                Lack.c_str(), Dev.Name.c_str());
    Env.Log(NNC_LOG_DEBUG, "%s", Reason.c_str());
    Lacks += (Lacks.empty() ? ": " : "; ") + Reason;
    return false;
  }

  void passOver(const manifest::Variant &Variant, const Device &Dev,
                const Failure &Failed, bool Required) {
    std::string Message =
        format("target %s on %s: %s", Variant.target()->c_str(),
               Dev.Name.c_str(), Failed.Message.c_str());
    if (Required)
      throw Failure{Failed.Status, Message};
    Env.Log(NNC_LOG_WARNING, "%s", Message.c_str());
    Report.Notice += (Report.Notice.empty() ? "" : "; ") + Message;
    LastStatus = Failed.Status;
  }

  const Environment &Env;
  const OpenCLRequest &Request;
  SearchReport &Report;
  CrossChecker Checker;
  std::string Lacks;
  nnc_status LastStatus = NNC_OK;
};

} // namespace

std::unique_ptr<OpenCLBackend> searchOpenCL(const Environment &Env,
                                            const OpenCLRequest &Request,
                                            SearchReport &Report) {
  return Search(Env, Request, Report).run();
}

} // namespace nnc::rt
