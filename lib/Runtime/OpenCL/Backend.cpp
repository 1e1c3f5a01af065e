//===- Backend.cpp - Choosing and preparing a variant ---------------------===//

#include "Runtime/OpenCL/Backend.h"

#include <chrono>
#include <cinttypes>

namespace nnc::rt {

static DeviceBuffer loadWeights(const Context &Where,
                                const manifest::Variant &Variant,
                                const Blob &File) {
  size_t Bytes = Variant.weights_bytes();
  std::vector<manifest::Segment> Parts = coalesce(*Variant.weights());
  // A processor reads the mapped file itself, if that has the region in a
  // piece.
  if (Where.Dev.kind() == NNC_DEVICE_CPU && !Where.Allocator.allocate_opencl &&
      Parts.size() == 1 && Parts[0].offset() == 0 &&
      Parts[0].file_offset() + regionBytes(Bytes) <= File.Size &&
      isAligned(File.Data + Parts[0].file_offset()))
    return Where.wrap(File.Data + Parts[0].file_offset(), Bytes,
                      CL_MEM_READ_ONLY);

  DeviceBuffer Weights = Where.allocate(Bytes);
  Queue Upload(Where, nullptr, /*Timed=*/false);
  Upload.orDrain([&] {
    Upload.initialize(Weights.get(), Bytes, *Variant.weights(), File);
    Upload.finish();
  });
  return Weights;
}

OpenCLBackend::OpenCLBackend(const Environment &Env,
                             std::shared_ptr<const Context> Shared,
                             const manifest::Variant &Variant,
                             const Cache &Disk)
    : Env(Env), Where(std::move(Shared)), Variant(Variant),
      Kernels(Env, *Where, Disk, Env.Files.file(Variant.source()->str())),
      Weights(loadWeights(*Where, Variant, Env.Files.weights())) {}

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

class Search {
public:
  Search(const Environment &Env, const OpenCLRequest &Request,
         SearchReport &Report)
      : Env(Env), Request(Request), Report(Report) {}

  std::unique_ptr<OpenCLBackend> run() {
    auto [CL, Devices] = startDrivers();
    Report.FoundDevice = true;
    for (const Device &Dev : Devices)
      if (std::unique_ptr<OpenCLBackend> Found = tryDevice(CL, Dev))
        return Found;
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
    std::shared_ptr<const Context> Where;
    for (const manifest::Variant *Variant : *Env.Files.manifest().variants()) {
      if (!suits(*Variant, Dev))
        continue;
      std::unique_ptr<OpenCLBackend> Found;
      Failure Failed = attempt([&] {
        if (!Where) {
          Stopwatch Timed(Report.ContextMs);
          Where = std::make_shared<const Context>(CL, Dev, Request.GivenContext,
                                                  Env.Allocator);
        }
        Found = prepare(Where, *Variant);
      });
      if (Found)
        return Found;
      passOver(*Variant, Dev, Failed);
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
                const Failure &Failed) {
    std::string Message =
        format("target %s on %s: %s", Variant.target()->c_str(),
               Dev.Name.c_str(), Failed.Message.c_str());
    if (Request.Strict)
      throw Failure{Failed.Status, Message};
    Env.Log(NNC_LOG_WARNING, "%s", Message.c_str());
    Report.Notice += (Report.Notice.empty() ? "" : "; ") + Message;
    LastStatus = Failed.Status;
  }

  /// A verdict is empty if the self-check passed, and else its message.
  std::unique_ptr<OpenCLBackend>
  prepare(const std::shared_ptr<const Context> &Where,
          const manifest::Variant &Variant) const {
    const Cache &Disk = Request.Disk;
    std::string VerdictName =
        format("%s%016" PRIx64 "-%016" PRIx64, Cache::VerdictPrefix,
               Env.Files.identity(),
               programKey(Where->Dev, Env.Files.file(Variant.source()->str())));
    Blob Verdict = Request.SelfCheck ? Disk.find(VerdictName) : Blob();
    if (Verdict.Size)
      fail(NNC_SELF_CHECK_FAILED, "%.*s (remembered in the cache as %s)",
           static_cast<int>(Verdict.Size),
           reinterpret_cast<const char *>(Verdict.Data), VerdictName.c_str());

    auto Candidate = std::make_unique<OpenCLBackend>(Env, Where, Variant, Disk);
    if (Request.SelfCheck && !Verdict) {
      Env.Log(NNC_LOG_DEBUG, "running the self-check");
      Failure Failed = attempt([&] { runSelfCheck(Env, *Candidate); });
      // Other failures, such as a lack of memory, may pass.
      if (Failed.Status == NNC_OK || Failed.Status == NNC_SELF_CHECK_FAILED)
        Disk.store(VerdictName, Failed.Message);
      if (Failed.Status != NNC_OK)
        throw Failure{Failed.Status == NNC_MODEL_FAULT ? NNC_SELF_CHECK_FAILED
                                                       : Failed.Status,
                      Failed.Message};
    }
    Candidate->Kernels.remember(Disk);
    return Candidate;
  }

  const Environment &Env;
  const OpenCLRequest &Request;
  SearchReport &Report;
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
