//===- Fixture.cpp - A hand-written bundle, run through the shim ----------===//

#include "Fixture.h"

#include "compiler/Bundle/BundleWriter.h"
#include "compiler/Bundle/Format.h"
#include "manifest_generated.h"

#include <fstream>
#include <mutex>

using namespace nnc::manifest;

namespace nnc::test {
namespace {

using Kind = ArgumentKind;
using Steps = std::vector<std::unique_ptr<StepT>>;

template <typename T> T &append(std::vector<std::unique_ptr<T>> &List) {
  return *List.emplace_back(std::make_unique<T>());
}

void launch(Steps &Into, const char *Kernel, uint32_t Groups,
            std::vector<Argument> Arguments) {
  LaunchT L;
  L.kernel = Kernel;
  L.groups = Groups;
  L.group_size = Groups > 1 ? 4 : 1;
  L.arguments = std::move(Arguments);
  L.operators = {0};
  append(Into).action.Set(std::move(L));
}

void addPlans(VariantT &V) {
  const Argument X(Kind::Input, 0), Y(Kind::Output, 0), W(Kind::Weights, 0),
      Arena(Kind::Arena, 0);
  Steps &First = append(V.plans).steps;
  launch(First, "scale", 5, {X, W, Arena});
  launch(First, "shift", 5, {Arena, Y, {Kind::Scalar, 7}});
  Steps &Second = append(V.plans).steps;
  launch(Second, "accumulate", 5,
         {X, {Kind::State, 0}, Y, {Kind::Progress, 0}});
  for (uint32_t Runs : {1, 3}) {
    LaunchT &Phase = append(Second[0]->action.AsLaunch()->legs);
    Phase.kernel = Runs == 1 ? "once" : "thrice";
    Phase.arguments = {X};
    Phase.group_size = 1;
    Phase.runs = Runs;
  }
  launch(append(V.plans).steps, "look_up", 5, {X, W, Y, {Kind::Fault, 0}});

  IfT Branch;
  Branch.condition = 1;
  launch(Branch.then_body, "collatz", 1, {Arena, Y, {Kind::Scalar, 1}});
  launch(Branch.else_body, "collatz", 1, {Arena, Y, {Kind::Scalar, 0}});
  WhileT Loop;
  append(Loop.body).action.Set(std::move(Branch));
  RepeatT Outer, Inner;
  Outer.count = 2;
  Inner.count = 3;
  launch(Inner.body, "count", 1, {Y, {Kind::Counter, 0}, {Kind::Counter, 1}});
  append(Outer.body).action.Set(std::move(Inner));
  Steps &Last = append(V.plans).steps;
  launch(Last, "start", 1, {X, Arena, Y});
  append(Last).action.Set(std::move(Loop));
  append(Last).action.Set(std::move(Outer));
}

void describe(ManifestT &M) {
  for (const char *Name : {"affine", "accumulate", "look_up", "collatz"}) {
    EntryT &E = append(M.entries);
    E.name = Name;
    for (TensorT *T : {&append(E.inputs), &append(E.outputs)}) {
      T->name = T == E.inputs[0].get() ? "x" : "y";
      T->type = ElementType::Int32;
      T->shape = {4, 5};
    }
  }
  for (const char *Target : {"foreign", "best", "generic"}) {
    VariantT &V = append(M.variants);
    V.target = Target;
    V.source = V.target == "best" ? "best.cl" : "generic.cl";
    V.requirements = std::make_unique<RequirementsT>();
    V.weights_bytes = sizeof(Values);
    V.weights = {{0, sizeof(Values), 0}};
    V.arena_bytes = 64 + sizeof(Values);
    addPlans(V);
  }
  M.variants[0]->requirements->extensions = {"cl_no_such_extension"};
  M.state_bytes = sizeof(Values);
  M.initial_state = {{0, sizeof(Values), 0}};
  VariableT &Total = append(M.variables);
  Total.tensor = std::make_unique<TensorT>();
  Total.tensor->name = "total";
  Total.tensor->type = ElementType::Int32;
  Total.tensor->shape = {18};
  Total.offset = 2 * sizeof(int32_t);
  M.faults = {"the index is out of range"};
  OperatorT &Op = append(M.operators);
  Op.kind = "MUL";
  Op.name = "scaled";
  Op.index = 3;

  TestVectorT &Test = append(M.test_vectors);
  append(Test.inputs).pool = {3, 0, 0, 0};
  TestOutputT &Expected = append(Test.outputs);
  Expected.exact = true;
  Expected.checksum =
      bundle::checksum(weightsTimes(3, 7).data(), sizeof(Values));
}

/// Builds the fallback once, and then copies it.
void addFallback(BundleWriter &Writer, ManifestT &M) {
  static std::string Name, Library;
  M.reference = std::make_unique<ReferenceT>();
  M.reference->source = "reference.cpp";
  cantFail(Writer.addFile("reference.cpp",
                          readFile(NNC_TEST_INPUTS "/reference.cpp")));
  if (Name.empty()) {
    Name = cantFail(Writer.buildLibrary("reference.cpp"));
    Library = cantFail(Writer.readFile(Name))->getBuffer().str();
  }
  cantFail(Writer.addFile(Name, Library));
  M.reference->library = Name;
}

} // namespace

Values filled(int32_t Value) { return weightsTimes(0, Value); }

Values weightsTimes(int32_t Factor, int32_t Offset) {
  Values Result;
  for (size_t I = 0; I < Result.size(); ++I)
    Result[I] = Factor * static_cast<int32_t>(I + 1) + Offset;
  return Result;
}

Values run(Session &S, EntryIndex Entry, const Values &X) {
  Values Y{};
  S.run({input(X)}, {output(Y)}, Entry);
  return Y;
}

nnc_status tryRun(Session &S, EntryIndex Entry) {
  Values X = filled(1), Y;
  nnc_input In = input(X);
  nnc_output Out = output(Y);
  return nnc_session_run(S.get(), Entry, &In, 1, &Out, 1);
}

std::string readFile(const fs::path &Path) {
  std::ifstream File(Path, std::ios::binary);
  return {std::istreambuf_iterator<char>(File), {}};
}

void writeFile(const fs::path &Path, const std::string &Contents) {
  // Truncating a file makes some file systems wait for the disk.
  fs::remove(Path);
  std::ofstream(Path, std::ios::binary) << Contents;
}

std::vector<std::string> namesIn(const fs::path &Folder) {
  std::vector<std::string> Names;
  for (const fs::path &File : fs::directory_iterator(Folder))
    Names.push_back(File.filename());
  std::sort(Names.begin(), Names.end());
  return Names;
}

testing::AssertionResult holds(const std::string &Text,
                               const std::string &Part) {
  return testing::AssertionResult(Text.find(Part) != std::string::npos)
         << "looked for \"" << Part << "\" in \"" << Text << '"';
}

testing::AssertionResult failsWith(nnc_status Status, nnc_status Wanted,
                                   const std::string &Text) {
  if (Status == Wanted)
    return holds(nnc_last_error(), Text);
  return testing::AssertionFailure()
         << "the status is " << Status << ", not " << Wanted
         << "; the last error is " << nnc_last_error();
}

void RuntimeTest::SetUp() {
  std::string Pattern = testing::TempDir() + "nnc-runtime-XXXXXX";
  ASSERT_NE(mkdtemp(Pattern.data()), nullptr);
  Folder = Pattern;
  BundlePath = Folder / "bundle";
  CachePath = Folder / "cache";
  rewrite([](ManifestT &) {});

  setenv("NNC_OPENCL_LIBRARY", NNC_SHIM, /*overwrite=*/1);
  Misbehave = {};
  Counted.Calls = Counted.References = 0;
  Counted.SourcePrograms = Counted.BinaryPrograms = 0;
  Options.size = sizeof(Options);
  Options.cache_directory = CachePath.c_str();
  Options.log_user = &Log;
  Options.log = [](void *User, nnc_log_level Level, const char *Message) {
    static std::mutex Writing;
    std::lock_guard Lock(Writing);
    *static_cast<std::string *>(User) +=
        std::to_string(Level) + " " + Message + "\n";
  };
}

void RuntimeTest::TearDown() {
  EXPECT_EQ(Counted.References, 0);
  fs::remove_all(Folder);
}

void RuntimeTest::rewrite(const std::function<void(ManifestT &)> &Change,
                          const std::string &AppendedToBest) {
  auto Writer = cantFail(BundleWriter::create(BundlePath));
  Values Weights = weightsTimes(WeightFactor, 0);
  cantFail(Writer->addToBlob(
      {reinterpret_cast<const uint8_t *>(Weights.data()), sizeof(Weights)}));
  cantFail(Writer->addToBlob(std::vector<uint8_t>(UnusedWeightBytes)));
  cantFail(Writer->finishBlob());
  std::string Kernels = readFile(NNC_TEST_INPUTS "/kernels.cl");
  cantFail(Writer->addFile("generic.cl", Kernels));
  cantFail(Writer->addFile("best.cl", Kernels + "\n" + AppendedToBest));
  ManifestT M;
  describe(M);
  addFallback(*Writer, M);
  Change(M);
  cantFail(Writer->commit(M));
}

std::string RuntimeTest::runningTarget() {
  Session S(load());
  EXPECT_EQ(run(S, Affine, filled(5)), weightsTimes(5, 7));
  Notice = S.backend().notice;
  return S.backend().target;
}

nnc_status RuntimeTest::tryLoad() const {
  nnc_model *Loaded = nullptr;
  nnc_status Status = nnc_model_load(BundlePath.c_str(), &Options, &Loaded);
  EXPECT_EQ(Loaded != nullptr, Status == NNC_OK);
  nnc_model_release(Loaded);
  return Status;
}

} // namespace nnc::test
