//===- Entries.cpp - The operators that are read, and those refused -------===//

#include "NodeReader.h"
#include "ONNX.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc::onnx {
namespace {

/// The rest of the standard, with spaces between the names.
constexpr std::pair<StringRef, StringRef> Refused[] = {
    {"nnc has no optionals", "Optional OptionalGetElement OptionalHasElement"},
    {"it works on text or encoded files",
     "ImageDecoder RegexFullMatch StringConcat StringNormalizer StringSplit "
     "TfIdfVectorizer"},
    {"it is a loss, which serves training",
     "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {"nnc does not decode GGUF's blocks", "DequantizePacked"},
    {"it generates text; compile the decoder inside it",
     "com.microsoft.BeamSearch com.microsoft.GreedySearch "
     "com.microsoft.Sampling com.microsoft.WhisperBeamSearch"},
    {"it depends on the data layouts of CUDA's kernels; export for the CPU",
     "com.microsoft.DecoderMaskedMultiHeadAttention "
     "com.microsoft.DecoderMaskedSelfAttention com.microsoft.PackedAttention "
     "com.microsoft.PackedMultiHeadAttention com.microsoft.PagedAttention "
     "com.microsoft.QOrderedAttention com.microsoft.QOrderedGelu "
     "com.microsoft.QOrderedLayerNormalization com.microsoft.QOrderedMatMul "
     "com.microsoft.RemovePadding com.microsoft.RestorePadding"},
    {"nnc has no mixtures of experts", "com.microsoft.MoE com.microsoft.QMoE"},
    {"nnc has no loops over sequences", "SequenceMap"},
};
constexpr StringRef Unknown = "nnc does not know this operator";

const llvm::StringMap<const OperatorEntry *> &allEntries() {
  static const auto Rows = [] {
    llvm::StringMap<const OperatorEntry *> ByName;
    for (ArrayRef<OperatorEntry> Family : {
#define NNC_ONNX_FAMILY(Name) Name##Entries(),
#include "Families.def"
         })
      for (const OperatorEntry &Row : Family)
        ByName[Row.Name] = &Row;
    return ByName;
  }();
  return Rows;
}

} // namespace

const OperatorEntry *findEntry(StringRef Name) {
  return allEntries().lookup(Name);
}

StringRef refusalOf(StringRef Name) {
  for (auto [Reason, Names] : Refused)
    if (llvm::is_contained(llvm::split(Names, ' '), Name))
      return Reason;
  return Unknown;
}

std::vector<OperatorSupport> listOperators() {
  std::vector<OperatorSupport> All{{"any other", "", Unknown}};
  for (const auto &Entry : allEntries())
    All.push_back({Entry.first().str(), Entry.second->Operator, ""});
  for (auto [Reason, Names] : Refused)
    for (StringRef Name : llvm::split(Names, ' '))
      All.push_back({Name.str(), "", Reason});
  return All;
}

} // namespace nnc::onnx
