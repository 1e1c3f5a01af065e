//===- Run.cpp - nnc run: runs a model or a bundle ------------------------===//

#include "Common/CallFolder.h"
#include "Common/Inputs.h"
#include "Common/Labels.h"
#include "Common/RunFlags.h"
#include "Common/Text.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <numeric>

namespace nnc::tool {
namespace {

Error runRun();
Command Run("run", "Run a model or a bundle on .npy files or images", runRun);

RunFlags Flags(Run);
cl::opt<std::string> OutputFolder(
    "o", cl::value_desc("DIR"),
    cl::desc("Write out0.npy, out1.npy... here, and print no summary"),
    cl::sub(Run), cl::cat(options()));
cl::opt<unsigned> Top("top", cl::init(5), cl::value_desc("N"),
                      cl::desc("Print the N classes with the highest scores"),
                      cl::sub(Run), cl::cat(options()));
cl::opt<std::string> LabelsPath(
    "labels", cl::value_desc("FILE"),
    cl::desc("The classes' names (default: those packed in the model)"),
    cl::sub(Run), cl::cat(options()));

/// An output that holds a row of scores for each item of a batch.
struct Classifier {
  size_t Output;
  size_t Classes;
  /// One for each class.
  std::vector<std::string> Labels;
};

/// The length of a row, or 0 if \p Type does not look like scores.
size_t classesOf(const TensorType &Type) {
  ArrayRef<int64_t> Dims = Type.Dims;
  while (Dims.size() > 2 && Dims.back() == 1)
    Dims = Dims.drop_back();
  return Dims.empty() || Dims.back() < 2 || Type.Element == Scalar::C64
             ? 0
             : Dims.back();
}

/// The first output with packed labels, or else the first that could be scores.
Expected<Classifier> findClassifier(ArrayRef<Parameter> Outputs) {
  auto Candidates = llvm::make_filter_range(
      Outputs, [](const Parameter &P) { return classesOf(P.Type) > 0; });
  NNC_REQUIRE(!Candidates.empty(),
              "--top and --labels need an output of scores; the outputs are {}",
              listParameters(Outputs));
  auto Labelled = llvm::find_if(
      Candidates, [](const Parameter &P) { return !P.Advice.Labels.empty(); });
  const Parameter &Chosen =
      *(Labelled == Candidates.end() ? Candidates.begin() : Labelled);
  if (Outputs.size() > 1)
    note(format("the scores are taken from {}", listParameters(Chosen)));

  Classifier C{size_t(&Chosen - Outputs.data()), classesOf(Chosen.Type), {}};
  std::string Text = Chosen.Advice.Labels, Source = "the model's label file";
  if (!LabelsPath.empty()) {
    NNC_LET(File, withContext(readFile(LabelsPath), LabelsPath));
    Text = textOf(File).str();
    Source = LabelsPath;
  } else if (Text.empty()) {
    C.Labels.resize(C.Classes);
    return C;
  }
  NNC_LET(Labels, withContext(parseLabels(Text, C.Classes), Source));
  C.Labels = std::move(Labels);
  return C;
}

void printClasses(const Tensor &Scores, const Classifier &C) {
  size_t Rows = Scores.size() / C.Classes;
  for (size_t Row = 0; Row < Rows; ++Row) {
    auto Score = [&](size_t Class) {
      return Scores.real(Row * C.Classes + Class);
    };
    auto Rank = [&](size_t Class) {
      return std::isnan(Score(Class)) ? -INFINITY : Score(Class);
    };
    std::vector<size_t> Order(C.Classes);
    std::iota(Order.begin(), Order.end(), 0);
    llvm::stable_sort(Order,
                      [&](size_t A, size_t B) { return Rank(A) > Rank(B); });
    Order.resize(std::min<size_t>(Top, C.Classes));
    Table Best({">class", ">score", "label"});
    for (size_t Class : Order)
      Best.add({std::to_string(Class), format("{:.4f}", Score(Class)),
                printable(C.Labels[Class])});
    if (Rows > 1)
      llvm::outs() << format("item {}:\n", Row);
    Best.print(llvm::outs());
  }
}

void printSummary(const Parameter &Output, const Tensor &T) {
  constexpr size_t MaxShown = 10;
  llvm::outs() << listParameters(Output)
               << (T.Type.Quant ? ", dequantized\n" : "\n");
  bool Whole = !T.Type.Quant && isInteger(T.Type.Element);
  auto Spell = [&](double Value) {
    return format(Whole ? "{:.0f}" : "{:.6g}", Value);
  };
  std::vector<std::string> First;
  for (size_t I = 0; I < std::min(T.size(), MaxShown); ++I)
    First.push_back(Spell(T.real(I)));
  bool More = T.size() > MaxShown;
  llvm::outs() << format("  [{}{}]\n", llvm::join(First, ", "),
                         More ? ", ..." : "");
  if (!More)
    return;
  double Min = INFINITY, Max = -INFINITY, Sum = 0;
  size_t MaxAt = 0;
  for (size_t I = 0, End = T.size(); I < End; ++I) {
    double Value = T.real(I);
    MaxAt = Value > Max ? I : MaxAt;
    Min = std::fmin(Min, Value);
    Max = std::fmax(Max, Value);
    Sum += Value;
  }
  llvm::outs() << format("  min {}, mean {:.6g}, max {} at {}\n", Spell(Min),
                         Sum / double(T.size()), Spell(Max), MaxAt);
}

Error runRun() {
  if (Top == 0)
    return usageError("--top must be at least 1");
  NNC_LET(Work, Flags.load(Flags.backend()));
  Signature Entry = Work.signature();
  if (!Flags.hasInputs() && !Flags.hasSeed() && !Entry.Inputs.empty())
    return usageError(
        format("give a file for each input ({}), or --seed for random ones",
               listParameters(Entry.Inputs)));
  std::optional<Classifier> Scores;
  if (Top.getNumOccurrences() || !LabelsPath.empty()) {
    NNC_LET(Found, findClassifier(Entry.Outputs));
    Scores = std::move(Found);
  }

  if (!OutputFolder.empty())
    NNC_TRY(checkOutputFolder(OutputFolder, Work.Calls.size(),
                              Entry.Outputs.size()));

  NNC_LET(Model, Flags.start(Work));
  NNC_LET(Results, withContext(Model.callAll(Work.Entry, Work.Calls),
                               Flags.describeInputs()));
  if (!OutputFolder.empty())
    NNC_TRY(writeOutputs(OutputFolder, Results));
  if (!Scores && !OutputFolder.empty())
    return Error::success();
  for (size_t Step = 0; Step < Results.size(); ++Step) {
    if (Step > 0)
      llvm::outs() << format("\nstep {}:\n", Step);
    if (Scores)
      printClasses(Results[Step][Scores->Output], *Scores);
    else
      for (const auto &[Output, Value] :
           llvm::zip(Entry.Outputs, Results[Step]))
        printSummary(Output, Value);
  }
  return Error::success();
}

} // namespace
} // namespace nnc::tool
