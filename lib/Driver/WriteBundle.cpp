//===- WriteBundle.cpp - Generated code, weights and their manifest -------===//

#include "Manifest.h"

#include "compiler/Bundle/Format.h"
#include "compiler/Driver/FinishBundle.h"
#include "compiler/IR/ExprScope.h"
#include "compiler/IR/Interpreter.h"
#include "compiler/Passes/Generation.h"
#include "compiler/Schedule/Tuning.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/thread.h"

#include <future>

namespace nnc {
namespace {

constexpr const char *ReferenceFile = "reference.cpp";
/// How much of other back ends' weights a variant's region may span.
constexpr uint64_t MaxSkippedBytes = uint64_t{256} << 20;
/// The limits on nesting assume a main thread's 8 MiB; sanitizers need more.
constexpr decltype(llvm::thread::DefaultStackSize) WorkerStackBytes = 64 << 20;

/// Computes constants as it writes them, so that none is ever in memory whole.
class WeightStore {
public:
  explicit WeightStore(BundleWriter &Writer) : Writer(Writer) {}

  /// Where \p B is in the file. A failure waits for takeError().
  uint64_t add(const Buffer *B) {
    auto [It, IsNew] = Offsets.try_emplace(B, 0);
    if (!IsNew || !Problem.empty())
      return It->second;
    Expected<uint64_t> Offset = write(B);
    if (!Offset)
      Problem = llvm::toString(Offset.takeError());
    return It->second = Problem.empty() ? *Offset : 0;
  }

  /// Must precede the end of a scope that made constants, as new ones may take
  /// their addresses.
  void forgetAllBut(const Program &P) {
    auto Known = std::exchange(Offsets, decltype(Offsets)());
    for (const Entry &E : P.Entries)
      forEachStage(E.Body, [&](const Stage &S) {
        for (Expr Load : S.loads())
          if (auto It = Known.find(Load.buffer()); It != Known.end())
            Offsets.insert(*It);
      });
  }

  Error takeError() const {
    return Problem.empty() ? Error::success() : makeError(Problem);
  }

private:
  Expected<uint64_t> write(const Buffer *B) {
    NNC_TRY(forEachPiece(
        B, [&](ArrayRef<uint8_t> Piece) { return Writer.addToBlob(Piece); }));
    return Writer.finishBlob();
  }

  BundleWriter &Writer;
  llvm::DenseMap<const Buffer *, uint64_t> Offsets;
  std::string Problem;
};

Error addVariant(const Program &P, const Target &T,
                 std::vector<std::vector<Dispatch>> Plans,
                 const CompileOptions &Options, WeightStore &Weights,
                 BundleWriter &Writer, manifest::ManifestT &Manifest) {
  // A device gets just the blobs of its own variant, each once. A CPU can read
  // the mapped file in place instead, if that makes no buffer too large.
  bool InPlace = T.isCPU() && Writer.weightsBytes() <= MaxSkippedBytes;
  std::vector<manifest::Segment> Segments;
  llvm::DenseMap<uint64_t, int64_t> OnDevice;
  int64_t Bytes = 0;
  auto Place = [&](const Buffer *B) {
    uint64_t InFile = Weights.add(B);
    if (InPlace) {
      Bytes = std::max<int64_t>(Bytes, InFile + bundle::padded(B->bytes()));
      Segments = {{0, uint64_t(Bytes), 0}};
      return int64_t(InFile);
    }
    auto [It, IsNew] = OnDevice.try_emplace(InFile, Bytes);
    if (IsNew) {
      Segments.emplace_back(InFile, B->bytes(), Bytes);
      Bytes += int64_t(bundle::padded(B->bytes()));
    }
    return It->second;
  };
  OpenCLProgram Code =
      generateOpenCL(P, T, std::move(Plans), Place, Options.Measured.get());
  Weights.forgetAllBut(P);
  auto Variant = std::make_unique<manifest::VariantT>(describeVariant(P, Code));
  Variant->source = Variant->target + ".cl";
  Variant->weights = std::move(Segments);
  Variant->weights_bytes = Bytes;
  NNC_TRY(Writer.addFile(Variant->source, Code.Source));
  if (!Code.NarrowSource.empty()) {
    Variant->narrow_source = Variant->target + "-narrow.cl";
    Variant->narrow_group_size = T.NarrowGroupSize;
    NNC_TRY(Writer.addFile(Variant->narrow_source, Code.NarrowSource));
  }
  Manifest.variants.push_back(std::move(Variant));
  return Error::success();
}

/// Whether \p T refines another of \p Targets by nothing that \p P can use.
bool isRedundant(const Target &T, const CompileOptions &Options,
                 const Program &P) {
  // An asynchronous instruction gains too little on smaller stages to repay a
  // second search, unless times were measured.
  int64_t MinAsyncOperations = Options.Measured ? 0 : 1 << 28;
  ArrayRef<Target> Targets = Options.Targets;
  const Target *Base = llvm::find_if(
      Targets, [&](const Target &Other) { return Other.Name == T.Refines; });
  if (Base == Targets.end())
    return false;
  bool Gains = false;
  auto Consider = [&](const Stage &S) {
    Gains |= S.Form == Stage::Reduce && S.InnerAxes.size() == 1 &&
             T.HasShuffle && !Base->HasShuffle;
    for (const MatrixInstruction &I : T.MatrixInstructions)
      Gains |= S.Factor && (S.Form == Stage::Attend || isMatrixProduct(S)) &&
               byteSize(S.Factor.type()) <= byteSize(I.TypeB) &&
               isFloat(S.Factor.type()) == isFloat(I.TypeB) &&
               (T.PtxTarget.empty() || S.operations() >= MinAsyncOperations);
  };
  for (const Entry &E : P.Entries)
    forEachStage(E.Body, Consider);
  return !Gains;
}

/// Plans the variants side by side, and writes them in order, so the bundle is
/// the same whichever plan ends first.
Error addVariants(const Program &P, const CompileOptions &Options,
                  WeightStore &Weights, BundleWriter &Writer,
                  manifest::ManifestT &Manifest) {
  // A language model's plans take about 100 MB for each target, and a tuning
  // file takes notes as it is asked.
  bool IsConcurrent = !generates(P) && !Options.Measured;
  // A target that refines this one may have come to this one's variant.
  auto IsWritten = [&](const Target &T) {
    return !Manifest.variants.empty() &&
           Manifest.variants.back()->target == T.Name;
  };
  ExprScope Shared;
  auto AddAfter = [&](const Target &T, std::future<Error> &Earlier) -> Error {
    ExprScope OfVariant(&Shared);
    auto Plans = planDispatches(P, T, Options.Measured.get());
    if (Earlier.valid())
      NNC_TRY(Earlier.get());
    return IsWritten(T) ? Error::success()
                        : addVariant(P, T, std::move(Plans), Options, Weights,
                                     Writer, Manifest);
  };
  std::vector<const Target *> Wanted;
  for (const Target &T : Options.Targets)
    if (!isRedundant(T, Options, P))
      Wanted.push_back(&T);

  std::future<Error> Last;
  std::vector<llvm::thread> Threads;
  auto JoinAll = llvm::make_scope_exit(
      [&] { llvm::for_each(Threads, std::mem_fn(&llvm::thread::join)); });
  for (const Target *T : Wanted) {
    if (!IsConcurrent) {
      NNC_TRY(IsWritten(*T) ? Error::success() : AddAfter(*T, Last));
      continue;
    }
    std::packaged_task<Error()> Task(
        [&, T, Earlier = std::move(Last)]() mutable {
          Error Own = Options.Guard([&] { return AddAfter(*T, Earlier); });
          return Earlier.valid() ? joinErrors(Earlier.get(), std::move(Own))
                                 : std::move(Own);
        });
    Last = Task.get_future();
    Threads.emplace_back(WorkerStackBytes, std::move(Task));
  }
  return Last.valid() ? Last.get() : Error::success();
}

void addState(const Program &P, WeightStore &Weights,
              manifest::ManifestT &Manifest) {
  MemoryPlan State = layOutState(P);
  Manifest.state_bytes = State.Bytes;
  for (auto [B, Name] : llvm::zip(P.States, P.StateNames)) {
    if (B->Contents && B->size() > 0)
      Manifest.initial_state.emplace_back(Weights.add(B), B->bytes(),
                                          State.offsetOf(B));
    auto Variable = std::make_unique<manifest::VariableT>();
    Variable->offset = State.offsetOf(B);
    Variable->tensor = std::make_unique<manifest::TensorT>();
    Variable->tensor->name = Name;
    Variable->tensor->type = manifest::ElementType(B->Element);
    Variable->tensor->shape.assign(B->Dims.begin(), B->Dims.end());
    Manifest.variables.push_back(std::move(Variable));
  }
}

/// The programs of a model, which is a path or a file's contents.
template <typename Source>
Expected<Programs> preparePrograms(const Source &Model,
                                   const CompileOptions &Options) {
  NNC_LET(G, loadGraph(Model, Options));
  return buildPrograms(std::move(G), Options);
}

} // namespace

Expected<CompileReport> writeBundle(const Program &P, StringRef BundlePath,
                                    const CompileOptions &Options,
                                    const std::optional<Program> &ForVectors) {
  NNC_LET(Writer, BundleWriter::create(BundlePath));
  WeightStore Weights(*Writer);
  manifest::ManifestT Manifest = describeProgram(P);
  addState(P, Weights, Manifest);

  ArrayRef<Target> Sets;
  if (Options.BuildReference)
    Sets = Options.InstructionSets;
  ReferenceProgram Reference = generateReference(
      P, [&](const Buffer *B) { return int64_t(Weights.add(B)); }, Sets,
      ForVectors ? &*ForVectors : nullptr);
  NNC_TRY(Writer->addFile(ReferenceFile, Reference.Source));
  // The C++ compiler works while the kernels are planned.
  auto Building =
      std::async(std::launch::async, [&]() -> Expected<std::string> {
        return Options.BuildReference ? Writer->buildLibrary(ReferenceFile)
                                      : std::string();
      });
  Error Problems = addVariants(P, Options, Weights, *Writer, Manifest);
  Expected<std::string> Library = Building.get();
  NNC_TRY(llvm::joinErrors(std::move(Problems), Library.takeError()));
  NNC_TRY(Weights.takeError());

  Manifest.reference =
      std::make_unique<manifest::ReferenceT>(describeReference(Reference));
  Manifest.reference->source = ReferenceFile;
  Manifest.reference->library = *Library;
  NNC_TRY(finishBundle(P, Options, *Writer, Manifest));

  CompileReport Report{!Library->empty(), {}, {}};
  for (const auto &Variant : Manifest.variants)
    Report.Targets.push_back(Variant->target);
  if (Library->empty() && Manifest.variants.size() < 2)
    for (const auto &Check : Manifest.cross_checks)
      Report.UncheckedEntries.push_back(P.Entries[Check->entry].Name);
  for (uint32_t I = 0; I < P.Entries.size(); ++I) {
    auto Tries = [&](const auto &Check) { return Check->entry == I; };
    if (llvm::none_of(Manifest.test_vectors, Tries) &&
        llvm::none_of(Manifest.cross_checks, Tries))
      Report.UntriedEntries.push_back(P.Entries[I].Name);
  }
  return Report;
}

Expected<CompileReport> compile(StringRef ModelPath, StringRef BundlePath,
                                const CompileOptions &Options) {
  ExprScope Context;
  Expected<Programs> P = preparePrograms(ModelPath, Options);
  if (!P)
    return withContext(P.takeError(), ModelPath);
  return writeBundle(P->Main, BundlePath, Options, P->ForVectors);
}

Expected<CompileReport> compile(const Data &Model, StringRef BundlePath,
                                const CompileOptions &Options) {
  ExprScope Context;
  NNC_LET(P, preparePrograms(Model, Options));
  return writeBundle(P.Main, BundlePath, Options, P.ForVectors);
}

std::vector<std::string> shortcomingsOf(const CompileReport &Report,
                                        const CompileOptions &Options) {
  std::vector<std::string> Notes;
  if (!Report.BuiltReference)
    Notes.emplace_back("there is no C++ compiler, so the fallback is not "
                       "built; set CXX to name one");
  for (const std::string &Name : Report.UncheckedEntries)
    Notes.push_back(
        format("the self-check of the entry {} has nothing to compare with: "
               "without a C++ compiler, that takes a second target",
               quoteName(Name)));
  for (const std::string &Name : Report.UntriedEntries)
    Notes.push_back(format("the entry {} has no self-check: nnc found no "
                           "shapes within its ranges that it accepts",
                           quoteName(Name)));
  Tuning *Measured = Options.Measured.get();
  auto IsMeasured = [&](const Tuning::Trial &T) {
    return Measured->hasTried(T);
  };
  if (Measured && llvm::none_of(Measured->takeKernels(), IsMeasured))
    Notes.emplace_back(
        "the tuning file has no time for these layers, flags and targets");
  return Notes;
}

} // namespace nnc
