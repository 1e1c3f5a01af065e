//===- Sweep.cpp - A bundle that times many schedules ---------------------===//
//
// With -o, the bundle launches each product once for each of its schedules, and
// the command names those in order, for bench/sweep.py. Without it, it gives
// the features of the schedules that --tuning has times for, for bench/fit.py.
//
//===----------------------------------------------------------------------===//

#include "Command.h"
#include "CompileFlags.h"

#include "../../lib/Schedule/Dispatch/Planner.h"
#include "../../lib/Schedule/Search/Candidates.h"
#include "compiler/Schedule/Tuning.h"

#include "llvm/Support/JSON.h"

namespace nnc::tool {
namespace {

Error runSweep();
Command Sweep("sweep", "Compile many schedules of each product", runSweep);

cl::opt<std::string> SweptModel(cl::Positional, cl::Required, cl::desc("MODEL"),
                                cl::sub(Sweep), cl::cat(options()));
cl::opt<std::string> SweepBundle("o", cl::value_desc("BUNDLE"), cl::sub(Sweep),
                                 cl::cat(options()));
cl::opt<unsigned> SweepCount("count", cl::init(32), cl::sub(Sweep),
                             cl::cat(options()),
                             cl::desc("Schedules for each product"));
CompileFlags SweepFlags(Sweep);

/// Lists every schedule of the model's stages that has a measured time.
Error listMeasured(const CompileOptions &Options, llvm::json::Array &Kernels) {
  constexpr size_t AllSchedules = 4000;
  NNC_LET(G, loadGraph(SweptModel, Options));
  NNC_LET(P, lowerGraph(G, Options));
  optimize(P, Options);
  const Target &T = Options.Targets.front();
  prepareStages(P.Entries[0].Body, T);
  forEachStage(P.Entries[0].Body, [&](const Stage &S) {
    Tuning::Trial Tried{
        T.familyName().str(), tuningKeyOf(Step::compute(S)), {}, 0};
    for (const Candidate &C : stageCandidates(S, T, AllSchedules)) {
      Tried.Choice = C.Choice;
      std::optional<double> Time = Options.Measured->timeOf(Tried);
      if (!Time)
        continue;
      llvm::json::Array Features;
      for (auto [Name, Value] : C.Time.Features.list())
        Features.push_back(Value);
      // Between its two events, an empty kernel takes this much longer than
      // it adds to a run.
      constexpr double EventMicroseconds = 1.9;
      const Machine &M = T.Model;
      double Overhead =
          M.LaunchLatency + EventMicroseconds * M.CyclesPerMicrosecond;
      Kernels.push_back(llvm::json::Object{
          {"target", Tried.Target},
          {"kind", nameOf(C.Time.Kind)},
          {"choice", C.Choice},
          {"features", std::move(Features)},
          {"measured", *Time * M.CyclesPerMicrosecond - Overhead},
          {"expected", C.Time.Alone},
          {"launch", Overhead}});
    }
  });
  return Error::success();
}

Error writeSweep(CompileOptions Options, llvm::json::Array &Kernels) {
  Options.BuildReference = false;
  Options.Measured->SweepCount = SweepCount;
  NNC_TRY(compile(SweptModel, SweepBundle, Options).takeError());
  for (const Tuning::Trial &T : Options.Measured->takeKernels())
    Kernels.push_back(llvm::json::Object{
        {"target", T.Target}, {"key", T.Key}, {"choice", T.Choice}});
  return Error::success();
}

Error runSweep() {
  NNC_LET(Options, SweepFlags.resolve("", TargetSet::AsNamed));
  if (!Options.Measured)
    Options.Measured = std::make_shared<Tuning>();
  llvm::json::Array Kernels;
  NNC_TRY(SweepBundle.empty() ? listMeasured(Options, Kernels)
                              : writeSweep(Options, Kernels));
  llvm::outs() << llvm::json::Value(std::move(Kernels)) << '\n';
  return Error::success();
}

} // namespace
} // namespace nnc::tool
