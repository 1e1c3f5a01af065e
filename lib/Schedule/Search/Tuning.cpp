//===- Tuning.cpp - Measured times that override the cost model -----------===//

#include "compiler/Schedule/Tuning.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <cmath>
#include <set>

namespace nnc {
namespace {

constexpr llvm::StringLiteral Header = "nnc-tuning";
constexpr unsigned FormatVersion = 1;

StringRef takeWord(StringRef &Line) {
  auto [Word, Rest] = llvm::getToken(Line);
  Line = Rest.trim();
  return Word;
}

/// A number in [0, 1) that follows from \p Text.
double noiseOf(const std::string &Text) {
  return double(llvm::xxHash64(Text) >> 11) * 0x1p-53;
}

/// Checks for overflow come and go with the weights, which a key must outlast.
bool checksFloats(const Store &Out) {
  return Out.raisesFault() &&
         llvm::any_of(collect(Out.When, Op::Le),
                      [](Expr E) { return isFloat(E.operand(0).type()); });
}

// Stored files hold hashes of this text, so it must not change.
void outline(ArrayRef<Step> Steps, std::string &Text) {
  for (const Step &S : Steps) {
    if (S.Form == Step::Repeat) {
      Text += format("repeat {} {{", S.Counter.extent());
      outline(S.Body, Text);
      Text += "}";
      continue;
    }
    std::set<std::string> Tensors;
    auto Add = [&](char Use, const Buffer *B) {
      if (B->Kind != Storage::Constant)
        Tensors.insert(format("{}{}:{}", Use, byteSize(B->Element), B->size()));
    };
    for (Expr Load : S.Work.loads())
      Add('<', Load.buffer());
    for (const Store &Out : S.Work.Stores)
      if (!checksFloats(Out))
        Add('>', Out.Target);
    Text += format("{} {} {} {};", "mrcsa"[S.Work.Form],
                   formatList(extentsOf(S.Work.Axes)),
                   formatList(extentsOf(S.Work.InnerAxes)),
                   llvm::join(Tensors, ""));
  }
}

} // namespace

std::string tuningKeyOf(ArrayRef<Step> Steps) {
  std::string Text;
  outline(Steps, Text);
  return format("{:016x}", llvm::xxHash64(Text));
}

Expected<Tuning> Tuning::parse(StringRef Text) {
  Text.consume_front("\xEF\xBB\xBF");
  SmallVector<StringRef> Lines;
  Text.split(Lines, '\n');
  StringRef First = Lines[0];
  unsigned Version = 0;
  NNC_REQUIRE(takeWord(First) == Header && !First.getAsInteger(10, Version),
              "this is not a tuning file");
  NNC_REQUIRE(Version == FormatVersion,
              "it has format version {}, and this nnc reads version {}",
              Version, FormatVersion);
  Tuning Result;
  for (size_t Number = 1; Number < Lines.size(); ++Number) {
    StringRef Line = Lines[Number].trim();
    if (Line.empty() || Line.front() == '#')
      continue;
    StringRef Word = takeWord(Line);
    if (Word == "device") {
      Result.Device = Line.str();
      continue;
    }
    Trial Tried{Word.str(), takeWord(Line).str(), {}, 0};
    double Measured = 0;
    bool Failed = takeWord(Line).getAsDouble(Measured) ||
                  takeWord(Line).getAsDouble(Tried.ExpectedMicroseconds);
    NNC_REQUIRE(!Failed && Measured >= 0 && !Line.empty(),
                "line {} is not `target kernel microseconds expected choice`",
                Number + 1);
    Tried.Choice = Line.str();
    Result.record(Tried, Measured);
  }
  return Result;
}

std::string Tuning::str() const {
  std::string Text =
      format("{} {}\ndevice {}\n# target kernel microseconds expected choice\n",
             StringRef(Header), FormatVersion, Device);
  for (const auto &[Kernel, Choices] : Times)
    for (const auto &[Choice, Time] : Choices)
      Text += format("{} {} {:.2f} {:.2f} {}\n", Kernel.first, Kernel.second,
                     Time.Measured, Time.Expected, Choice);
  return Text;
}

void Tuning::record(const Trial &Tried, double Microseconds) {
  Times[{Tried.Target, Tried.Key}][Tried.Choice] = {Microseconds,
                                                    Tried.ExpectedMicroseconds};
}

std::optional<double> Tuning::timeOf(const Trial &Candidate) const {
  auto It = Times.find({Candidate.Target, Candidate.Key});
  if (It == Times.end() || !It->second.count(Candidate.Choice))
    return std::nullopt;
  return It->second.at(Candidate.Choice).Measured;
}

size_t Tuning::size() const {
  size_t Count = 0;
  for (const auto &Kernel : Times)
    Count += Kernel.second.size();
  return Count;
}

double Tuning::judge(const Target &T, const std::string &Key,
                     const std::string &Choice, double Estimate,
                     double Overhead) const {
  // The model's errors are of about this factor.
  constexpr double Doubt = 1.6, Never = 1e6;
  static const std::map<std::string, Timing> None;
  auto Kernel = Times.find({T.familyName().str(), Key});
  const auto &Choices = Kernel == Times.end() ? None : Kernel->second;
  auto Known = Choices.find(Choice);
  auto Failed = [](const auto &Entry) {
    return std::isinf(Entry.second.Measured);
  };
  if (Known != Choices.end() && Failed(*Known))
    return (Estimate + T.Model.LaunchLatency) * Never * Never;
  if (!StringRef(Choice).contains(Preferred))
    return (Estimate + T.Model.LaunchLatency) * Never;
  if (ExplorationSeed) {
    // One draw varies the grouping, and another the schedule.
    double Luck = noiseOf(format("{} {}", ExplorationSeed, Key)) +
                  noiseOf(format("{} {} {}", ExplorationSeed, Key, Choice));
    return Estimate * std::pow(Doubt, Luck - 1) *
           (Known == Choices.end() ? 1 : 4);
  }

  if (Known != Choices.end())
    return Known->second.Measured * T.Model.CyclesPerMicrosecond - Overhead;
  // A guess competes only with guesses, or where it is far better.
  return Times.empty() ? Estimate
                       : (Estimate + T.Model.LaunchLatency) *
                             (llvm::all_of(Choices, Failed) ? Doubt : Never);
}

} // namespace nnc
