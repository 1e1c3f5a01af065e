//===- SelfCheck.cpp - Tells a right back end from a wrong one ------------===//

#include "Runtime/SelfCheck.h"

#include "compiler/Bundle/TestVector.h"

#include <cfenv>
#include <cmath>
#include <cstring>

namespace nnc::rt {

/// About what a driver takes to build a large variant.
static constexpr double QuickFallbackSeconds = 5;

static std::unique_ptr<Executor> createRunner(const Backend &On,
                                              int64_t MaxIterations) {
  nnc_session_options Options{};
  Options.max_iterations = MaxIterations;
  return On.createExecutor(Options);
}

/// Runs the entry of a TestVector or a CrossCheck from the initial state; input
/// I is drawn from `PoolOf(I)`.
template <typename Check>
static std::vector<TensorData>
runEntry(const Environment &Env, Executor &Runner, const Check &Test,
         const std::function<const manifest::TestInput *(unsigned)> &PoolOf) {
  unsigned Index = Test.entry();
  const manifest::Entry &Entry = *Env.Files.manifest().entries()->Get(Index);
  EntryShapes &Shapes = Runner.Shapes[Index];
  if (Test.symbols())
    Shapes.setSymbols(Test.symbols()->data());
  Shapes.ForcedTier = Test.tier();
  Shapes.startRun();
  std::vector<TensorData> InputMemory, OutputMemory;
  std::vector<nnc_input> Inputs;
  for (const manifest::Tensor *Tensor : *Entry.inputs()) {
    const auto &Pool = *PoolOf(Inputs.size())->pool();
    TensorData &Data = InputMemory.emplace_back(Shapes.bytes(Inputs.size()));
    bundle::drawTestInput(Tensor->type(), Inputs.size(), Pool.data(),
                          Pool.size(), Data.data(), Data.size());
    Inputs.push_back({Data.data(), Data.size()});
  }
  std::vector<nnc_output> Outputs;
  for (size_t I = 0; I < Entry.outputs()->size(); ++I) {
    TensorData &Data =
        OutputMemory.emplace_back(Shapes.bytes(Inputs.size() + I));
    Outputs.push_back({Data.data(), Data.size()});
  }

  Runner.reset(nullptr);
  Failure Result =
      attempt([&] { Runner.run(Index, Inputs.data(), Outputs.data()); });
  if (Result.Status != NNC_OK)
    fail(Result.Status, "in the self-check: %s", Result.Message.c_str());
  for (size_t I = 0; I < Outputs.size(); ++I)
    std::fill(OutputMemory[I].begin() +
                  ptrdiff_t(Shapes.bytes(Inputs.size() + I)),
              OutputMemory[I].end(), 0);
  return OutputMemory;
}

/// Says how \p Data differs from what is expected; empty if it does not.
static std::string findDifference(const manifest::Tensor &Tensor,
                                  const manifest::TestOutput &Expected,
                                  const TensorData &Data) {
  if (Expected.exact() &&
      bundle::checksum(Data.data(), Data.size()) != Expected.checksum())
    return "is not exact";
  size_t Scalars = Data.size() / bundle::scalarBytes(Tensor.type());
  auto ValueAt = [&](size_t At) {
    return bundle::scalarAt(Tensor.type(), Data.data(), At);
  };
  size_t Samples = flatbuffers::VectorLength(Expected.samples()), Misses = 0;
  if (Samples > Scalars)
    return "is too small";
  for (size_t I = 0; I < Samples; ++I) {
    size_t At = bundle::samplePosition(I, Samples, Scalars);
    double Wanted = Expected.samples()->Get(I);
    bool IsRight = std::isnan(Wanted) ||
                   std::abs(ValueAt(At) - Wanted) <= Expected.tolerance();
    if (!IsRight && ++Misses > Expected.allowed_misses())
      return format("has %g at %zu, not %g", ValueAt(At), At, Wanted);
  }
  for (size_t At = 0; Expected.limit() > 0 && At < Scalars; ++At)
    if (!(std::abs(ValueAt(At)) <= Expected.limit()))
      return format("has %g at %zu, beyond %g", ValueAt(At), At,
                    Expected.limit());
  return "";
}

static void runTestVector(const Environment &Env, Executor &Runner,
                          const manifest::TestVector &Test) {
  const manifest::Entry &Entry =
      *Env.Files.manifest().entries()->Get(Test.entry());
  std::vector<TensorData> Outputs = runEntry(
      Env, Runner, Test, [&](unsigned I) { return Test.inputs()->Get(I); });
  for (unsigned I = 0; I < Outputs.size(); ++I) {
    std::string Difference = findDifference(
        *Entry.outputs()->Get(I), *Test.outputs()->Get(I), Outputs[I]);
    if (!Difference.empty())
      fail(NNC_SELF_CHECK_FAILED,
           "the self-check failed: output %u of entry %u %s", I, Test.entry(),
           Difference.c_str());
  }
}

//===-- Cross-checks ------------------------------------------------------===//

/// The variable that is number \p Index among those that \p Check compares.
static const manifest::Variable &variableOf(const Environment &Env,
                                            const manifest::CrossCheck &Check,
                                            unsigned Index) {
  return *Env.Files.manifest().variables()->Get(Check.variables()->Get(Index));
}

/// Runs one draw, with the inputs that \p Pools names. The answer has no draw
/// if the model refuses them.
static Answer runDraw(const Environment &Env, Executor &Runner,
                      const manifest::CrossCheck &Check, unsigned Draw,
                      const flatbuffers::Vector<uint32_t> &Pools) {
  Answer Result;
  Failure Failed = attempt([&] {
    Result.Outputs = runEntry(Env, Runner, Check, [&](unsigned I) {
      return Check.pools()->Get(Pools[I]);
    });
    for (unsigned I = 0; I < VectorLength(Check.variables()); ++I) {
      const manifest::Variable &Variable = variableOf(Env, Check, I);
      TensorData &Data =
          Result.Outputs.emplace_back(tensorBytes(*Variable.tensor()));
      Runner.readState(Variable.offset(), Data.data(), Data.size());
    }
    Result.Draw = Draw;
  });
  if (Failed.Status != NNC_OK && Failed.Status != NNC_MODEL_FAULT)
    throw Failure(Failed);
  return Result;
}

static Answer runCrossCheck(const Environment &Env, Executor &Runner,
                            const manifest::CrossCheck &Check) {
  Answer Result;
  for (unsigned I = 0; I < Check.draws()->size() && !Result.Draw; ++I)
    Result = runDraw(Env, Runner, Check, I, *Check.draws()->Get(I)->plain());
  return Result;
}

/// Compares every scalar of \p Data with the first of \p Runs.
static std::string findDifference(const manifest::Tensor &Tensor,
                                  const manifest::OutputRule &Rule,
                                  const bundle::OutputRuns &Runs,
                                  const uint8_t *Data) {
  if (std::equal(Data, Data + Runs.Scalars * bundle::scalarBytes(Tensor.type()),
                 Runs.Data[0]))
    return "";
  if (Rule.agreement() == manifest::Agreement::Exact)
    return "is not exact";
  bundle::Tolerance Allowed = Runs.tolerance(Rule.share());
  bool IsErratic =
      Rule.agreement() == manifest::Agreement::Erratic || !Allowed.AllFinite;
  size_t Misses = 0, AllowedMisses = IsErratic ? (Runs.Scalars + 1) / 2 : 0;
  for (size_t At = 0; At < Runs.Scalars; ++At) {
    double Value = bundle::scalarAt(Tensor.type(), Data, At);
    bool IsRight = std::abs(Value - Runs.value(At)) <= Allowed.Distance ||
                   !std::isfinite(Runs.spread(At));
    if (!IsRight && ++Misses > AllowedMisses)
      return format("has %g at %zu, not %g", Value, At, Runs.value(At));
  }
  return "";
}

/// Says how \p Given differs from the first of the \p Count answers at \p
/// Wanted; empty if it does not. The others come from disturbed runs.
static std::string findDifference(const Environment &Env,
                                  const manifest::CrossCheck &Check,
                                  const Answer &Given, const Answer *Wanted,
                                  size_t Count) {
  if (Given.Draw != Wanted->Draw)
    return format("entry %u refuses other inputs than it should",
                  Check.entry());
  const manifest::Entry &Entry =
      *Env.Files.manifest().entries()->Get(Check.entry());
  for (unsigned I = 0; I < Given.Outputs.size(); ++I) {
    unsigned OutputCount = Entry.outputs()->size();
    const manifest::Tensor &Tensor =
        I < OutputCount ? *Entry.outputs()->Get(I)
                        : *variableOf(Env, Check, I - OutputCount).tensor();
    bundle::OutputRuns Runs{Tensor.type(),
                            Given.Outputs[I].size() /
                                bundle::scalarBytes(Tensor.type()),
                            {}};
    for (const Answer *Run = Wanted; Run != Wanted + Count; ++Run)
      if (Run->Draw)
        Runs.Data.push_back(Run->Outputs[I].data());
    std::string Difference = findDifference(Tensor, *Check.outputs()->Get(I),
                                            Runs, Given.Outputs[I].data());
    if (Difference.empty())
      continue;
    std::string What = I < OutputCount
                           ? format("output %u", I)
                           : format("variable '%s'", Tensor.name()->c_str());
    return format("%s of entry %u %s", What.c_str(), Check.entry(),
                  Difference.c_str());
  }
  return "";
}

Answers runSelfCheck(const Environment &Env, const Backend &Candidate) {
  const manifest::Manifest &Manifest = Env.Files.manifest();
  // Even with nothing to run, this shows that the kernels and memory fit. The
  // margin is for loops whose length follows from rounded floats.
  std::unique_ptr<Executor> Runner =
      createRunner(Candidate, 2 * bundle::MaxTestIterations);
  if (Manifest.test_vectors())
    for (const manifest::TestVector *Test : *Manifest.test_vectors())
      runTestVector(Env, *Runner, *Test);
  Answers Given;
  if (Manifest.cross_checks())
    for (const manifest::CrossCheck *Check : *Manifest.cross_checks())
      Given.push_back(runCrossCheck(Env, *Runner, *Check));
  return Given;
}

CrossChecker::CrossChecker(const Environment &Env)
    : Env(Env), FallbackRuns(flatbuffers::VectorLength(
                    Env.Files.manifest().cross_checks())) {}

bool CrossChecker::hasFallback() {
  if (!Fallback) {
    Fallback.emplace();
    attempt([&] { Fallback = loadReference(Env, ScalarForm); });
  }
  return *Fallback != nullptr;
}

bool CrossChecker::isFallbackQuick() const {
  double Seconds = 0;
  for (unsigned I = 0; I < FallbackRuns.size(); ++I)
    Seconds += Env.Files.manifest().cross_checks()->Get(I)->fallback_seconds();
  return Seconds <= QuickFallbackSeconds;
}

void CrossChecker::startQuickFallback() {
  // After a failure, judge() tries again and reports it.
  auto AnswerAll = [this] {
    attempt([&] {
      for (unsigned I = 0; I < FallbackRuns.size(); ++I)
        FallbackRuns[I].push_back(runCrossCheck(
            Env, *EarlyRunner, *Env.Files.manifest().cross_checks()->Get(I)));
    });
  };
  if (!Fallback && !FallbackRuns.empty() && isFallbackQuick() && hasFallback())
    attempt([&] {
      Env.Log(NNC_LOG_INFO, "running the entries in C++ for the self-check");
      // The application's allocator is called on this thread alone.
      EarlyRunner = createRunner(**Fallback, 2 * bundle::MaxTestIterations);
      Early.emplace(AnswerAll).start();
    });
}

std::string CrossChecker::askFallback(unsigned Index, const Answer &Given,
                                      const Answer *Second) {
  const manifest::CrossCheck &Check =
      *Env.Files.manifest().cross_checks()->Get(Index);
  std::vector<Answer> &Runs = FallbackRuns[Index];
  auto NewRunner = [&] {
    Env.Log(NNC_LOG_INFO, "running entry %u in C++ for the self-check",
            Check.entry());
    return createRunner(**Fallback, 2 * bundle::MaxTestIterations);
  };
  auto Compare = [&](const Answer &Other) {
    return findDifference(Env, Check, Other, Runs.data(), Runs.size());
  };
  if (Runs.empty())
    Runs.push_back(runCrossCheck(Env, *NewRunner(), Check));
  std::string Difference = Compare(Given);
  // A difference may only show that the entry is ill-conditioned, but not if
  // the other two back ends agree.
  if (Difference.empty() || Runs.size() > 1 || !Runs[0].Draw ||
      (Second && Compare(*Second).empty()))
    return Difference;

  std::unique_ptr<Executor> Runner = NewRunner();
  unsigned Draw = *Runs[0].Draw;
  const manifest::InputDraw &Inputs = *Check.draws()->Get(Draw);
  for (int Rounding : {FE_UPWARD, FE_DOWNWARD}) {
    int Usual = std::fegetround();
    std::fesetround(Rounding);
    Failure Failed = attempt([&] {
      Runs.push_back(runDraw(Env, *Runner, Check, Draw,
                             Rounding == FE_UPWARD ? *Inputs.nudged_up()
                                                   : *Inputs.nudged_down()));
    });
    std::fesetround(Usual);
    if (Failed.Status != NNC_OK)
      throw Failure(Failed);
  }
  return Compare(Given);
}

void CrossChecker::judge(const Answers &Given, const Answers *Second) {
  Early.reset();
  EarlyRunner.reset();
  for (unsigned I = 0; I < Given.size(); ++I) {
    const manifest::CrossCheck &Check =
        *Env.Files.manifest().cross_checks()->Get(I);
    const Answer *Other = Second ? &(*Second)[I] : nullptr;
    std::string Difference =
        Other ? findDifference(Env, Check, Given[I], Other, 1) : "";
    if ((!Other || !Difference.empty()) && hasFallback())
      Difference = askFallback(I, Given[I], Other);
    if (!Difference.empty())
      fail(NNC_SELF_CHECK_FAILED, "the self-check failed: %s",
           Difference.c_str());
  }
}

} // namespace nnc::rt
