//===- AddEntries.cpp - A language model's entries for generation ---------===//
//
// Each signature of a decoder gets a copy that keeps the cache as state, and
// that makes its own tokens, positions and mask from the variables of
// Bundle/Generation.h. Signatures are told by the names that litert-torch
// gives.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Generation.h"
#include "compiler/Passes/Passes.h"

#include <set>

namespace nnc {
namespace {

/// The results of `begin_step`.
enum StepResult : uint8_t { Ids, Positions, AddedMask, SeenMask, Bounds };

/// What the copy of a signature needs to know about it.
struct DecoderSignature {
  const Function *Source;
  /// How many tokens it takes, and how many rows its cache has.
  int64_t Length = 0, Capacity = 0;
  /// What makes an input from the tokens, by the input's name.
  std::map<StringRef, const Function *> Embedders = {};
};

const TensorType *findInput(const Function &F, StringRef Alias) {
  for (size_t I = 0; I < F.Arguments.size(); ++I)
    if (F.argumentAlias(I) == Alias)
      return &F.Values[F.Arguments[I]].Type;
  return nullptr;
}

std::optional<ValueId> findLogits(const Function &F) {
  for (size_t I = 0; I < F.Results.size(); ++I)
    if (F.resultAlias(I) == "logits")
      return F.Results[I];
  return std::nullopt;
}

/// Without a mask, the layouts tell: [1, G, S, D] for keys beside [1, G, D, S]
/// for values, or [1, S, G, D] for both.
Expected<int64_t> findCapacity(const Function &F) {
  if (const TensorType *Mask = findInput(F, "mask");
      Mask && !Mask->Dims.empty())
    return Mask->Dims.back();
  const TensorType *Keys = findInput(F, "kv_cache_k_0"),
                   *Values = findInput(F, "kv_cache_v_0");
  NNC_REQUIRE(Keys && Values && Keys->Dims.size() == 4 &&
                  Values->Dims.size() == 4,
              "has no inputs kv_cache_k_0 and kv_cache_v_0 of rank 4");
  bool IsTransposed =
      Keys->Dims[2] == Values->Dims[3] && Keys->Dims[3] == Values->Dims[2];
  return Keys->Dims[IsTransposed ? 2 : 1];
}

std::vector<TensorType> stepResultTypes(const DecoderSignature &S) {
  Shape Mask{1, 1, S.Length, S.Capacity};
  return {{Scalar::I32, {1, S.Length}, {}},
          {Scalar::I32, {S.Length}, {}},
          {Scalar::F32, Mask, {}},
          {Scalar::Bool, Mask, {}},
          {Scalar::I32, {1, 1, 1, 7}, {}}};
}

std::optional<StepResult> stepResultFor(StringRef Alias, Scalar Type) {
  if (Alias == "mask")
    return Type == Scalar::Bool ? SeenMask : AddedMask;
  if (Alias == "param_tensor")
    return Bounds;
  if (Alias == "input_pos")
    return Positions;
  return Alias == "tokens" ? std::optional(Ids) : std::nullopt;
}

Error checkInputs(const DecoderSignature &S) {
  const Function &F = *S.Source;
  std::set<size_t> Paired;
  for (StatePair Pair : findStatePairs(F))
    Paired.insert(Pair.Input);
  std::set<StringRef> Seen;
  for (size_t I = 0; I < F.Arguments.size(); ++I) {
    StringRef Alias = F.argumentAlias(I);
    const TensorType &Type = F.Values[F.Arguments[I]].Type;
    NNC_REQUIRE(Seen.insert(Alias).second, "has two inputs {}",
                quoteName(Alias));
    bool IsState = Alias.startswith(generation::CachePrefix) && Paired.count(I);
    if (IsState || S.Embedders.count(Alias))
      continue;
    std::optional<StepResult> Role = stepResultFor(Alias, Type.Element);
    NNC_REQUIRE(Role, "has the input {}, which nnc cannot make",
                quoteName(Alias));
    TensorType Wanted = stepResultTypes(S)[*Role];
    NNC_REQUIRE(Type.Element == Wanted.Element && Type.Dims == Wanted.Dims,
                "has the input {} as {}, not {}", quoteName(Alias),
                toString(Type), toString(Wanted));
  }
  NNC_REQUIRE(!Paired.empty(), "has no key-value cache");
  NNC_REQUIRE(Seen.count("tokens") || Seen.count(generation::Embeddings),
              "takes no tokens");
  return Error::success();
}

Expected<DecoderSignature> describeSignature(const Graph &G,
                                             const Function &F) {
  const TensorType *Places = findInput(F, "input_pos");
  NNC_REQUIRE(Places && Places->Dims.size() == 1, "has no input input_pos");
  NNC_LET(Capacity, findCapacity(F));
  DecoderSignature S{&F, Places->Dims[0], Capacity};
  NNC_REQUIRE(1 <= S.Length && S.Length <= Capacity &&
                  Capacity < MaxElements / 2,
              "takes {} tokens into a cache of {}", S.Length, Capacity);
  for (const Function &Other : G.Functions)
    for (StringRef Input :
         {generation::Embeddings, generation::LayerEmbeddings})
      if (const TensorType *Tokens = findInput(Other, "token_ids");
          StringRef(Other.Name).split('.').first == Input && Tokens &&
          Tokens->Dims == Shape{1, S.Length})
        S.Embedders[Input] = &Other;
  NNC_TRY(checkInputs(S));
  return S;
}

/// The first decodes, and the others prefill.
Expected<std::vector<DecoderSignature>> findSignatures(const Graph &G) {
  std::string Prefix = generation::StandInPrefix;
  if (!G.findFunction(Prefix + "decode"))
    Prefix.clear();
  const Function *Decode = G.findFunction(Prefix + "decode");
  NNC_REQUIRE(Decode && Decode->IsEntry, "it has no signature \"decode\"");
  Expected<DecoderSignature> First = describeSignature(G, *Decode);
  NNC_TRY(withContext(First.takeError(), "its signature \"decode\""));
  std::optional<ValueId> Logits = findLogits(*Decode);
  NNC_REQUIRE(First->Length == 1 && Logits &&
                  elementCount(Decode->Values[*Logits].Type.Dims) > 0,
              "its signature \"decode\" must give the logits for one token");
  std::vector<DecoderSignature> All{*First};
  std::set<int64_t> Lengths{1};
  for (const Function &F : G.Functions) {
    if (!F.IsEntry || !StringRef(F.Name).startswith(Prefix + "prefill"))
      continue;
    // Decoding alone gives the same, so one that does not fit is only slower.
    Expected<DecoderSignature> S = describeSignature(G, F);
    if (!S)
      llvm::consumeError(S.takeError());
    else if (S->Capacity == First->Capacity && Lengths.insert(S->Length).second)
      All.push_back(*S);
  }
  return All;
}

/// Computes the arguments that \p F has left, before its other nodes.
void feedArguments(Function &F, const DecoderSignature &S) {
  Origin Source{"generation", "step"};
  std::vector<Node> Feeds{
      {"begin_step", {}, {}, {{"length", S.Length}}, Source}};
  for (const TensorType &Type : stepResultTypes(S))
    Feeds[0].Results.push_back(F.addValue({"step", Type, {}}));
  for (size_t I = 0; I < F.Arguments.size(); ++I)
    if (auto Role = stepResultFor(F.argumentAlias(I),
                                  F.Values[F.Arguments[I]].Type.Element))
      Feeds[0].Results[*Role] = F.Arguments[I];
  for (size_t I = 0; I < F.Arguments.size(); ++I)
    if (auto Maker = S.Embedders.find(F.argumentAlias(I));
        Maker != S.Embedders.end())
      Feeds.push_back({"call",
                       {Feeds[0].Results[Ids]},
                       {F.Arguments[I]},
                       {{"function", Maker->second->Name}},
                       Source});
  F.Nodes.insert(F.Nodes.begin(), Feeds.begin(), Feeds.end());
  F.Arguments.clear();
  F.ArgumentAliases.clear();
}

/// Whether a state has a row for each token.
bool holdsRows(StringRef Name) {
  return Name.consume_front(generation::CachePrefix) &&
         (Name.startswith("k_") || Name.startswith("v_"));
}

Expected<Function> makeStepEntry(Graph &G, const DecoderSignature &S) {
  Function F = *S.Source;
  F.Name = S.Length == 1 ? generation::DecodeEntry
                         : format("{}{}", generation::PrefillPrefix, S.Length);
  F.IsEntry = false;
  decodeWeightsOnUse(F);
  F.IsEntry = true;
  std::vector<StatePair> Caches = findStatePairs(F);
  llvm::erase_if(Caches, [&](StatePair Pair) {
    return !F.argumentAlias(Pair.Input).startswith(generation::CachePrefix);
  });
  for (StatePair Pair : Caches)
    if (std::string &Name = F.ArgumentAliases[Pair.Input]; !holdsRows(Name))
      Name.insert(0, generation::RecurrentPrefix);
  NNC_TRY(carryState(G, F, Caches));
  // The caches are assigned last, and each from itself: no copy is needed.
  for (size_t I = 0; I < Caches.size(); ++I)
    if (holdsRows(F.Nodes[I].stringAttr("variable")))
      F.Nodes[I].Operator = "view_variable";
  feedArguments(F, S);
  if (S.Length == 1)
    F.Nodes.push_back(
        {"keep_logits", {*findLogits(F)}, {}, {}, {"generation", "logits"}});
  F.Results.clear();
  F.ResultAliases.clear();
  return F;
}

void addStepVariables(Graph &G, const DecoderSignature &Decode) {
  const Function &F = *Decode.Source;
  int64_t Vocabulary = elementCount(F.Values[*findLogits(F)].Type.Dims);
  // The self-check runs on these, and equal tokens would hide wrong attention.
  std::vector<int32_t> Tokens(Decode.Capacity + 1);
  for (size_t I = 0; I < Tokens.size(); ++I)
    Tokens[I] = int32_t((I + 1) % Vocabulary);
  auto Add = [&](const char *Name, Scalar Type, int64_t Count, Data Initial) {
    G.Variables.push_back({Name, {Type, {Count}, {}}, std::move(Initial)});
  };
  Add(generation::Tokens, Scalar::I32, Decode.Capacity + 1,
      Data::from(std::move(Tokens)));
  Add(generation::Position, Scalar::I32, 1, {});
  Add(generation::Logits, Scalar::F32, Vocabulary, {});
  Add(generation::Sampling, Scalar::U32, generation::SamplingWords, {});
  Add(generation::Floor, Scalar::U32, 1, {});
}

/// A join of a few parts is the rotation in a position embedding, or a mask
/// that is repeated for each head. Neither is worth stages of its own.
void fuseSmallJoins(Function &F) {
  constexpr size_t MaxParts = 4;
  for (Node &N : F.Nodes)
    if ((N.Operator == "concatenate" || N.Operator == "pack") &&
        (N.Operands.size() <= MaxParts || llvm::is_splat(N.Operands)))
      N.Attrs["selects"] = int64_t(1);
}

} // namespace

Error checkLanguageModel(const Graph &G) {
  return withContext(findSignatures(G).takeError(), "is no language model");
}

Error addGenerationEntries(Graph &G) {
  if (llvm::errorToBool(checkLanguageModel(G)))
    return Error::success();
  NNC_LET(Signatures, findSignatures(G));
  std::vector<Function> Entries;
  for (const DecoderSignature &S : Signatures) {
    NNC_LET(F, makeStepEntry(G, S));
    Entries.push_back(std::move(F));
  }
  addStepVariables(G, Signatures[0]);
  for (StringRef Name : {generation::GreedyEntry, generation::SampleEntry,
                         generation::TopKEntry, generation::TopPEntry}) {
    StringRef Method = Name.drop_front(strlen(generation::EntryPrefix));
    Node Sampler{
        (Method + "_token").str(), {}, {}, {}, {"generation", Method.str()}};
    Entries.push_back({Name.str(), true, {}, {}, {}, {Sampler}});
  }
  for (Function &F : G.Functions) {
    F.IsEntry &= !StringRef(F.Name).startswith(generation::StandInPrefix);
    decodeWeightsOnUse(F);
  }
  llvm::move(Entries, std::back_inserter(G.Functions));
  llvm::for_each(G.Functions, fuseSmallJoins);
  NNC_TRY(verify(G));
  return removeDeadNodes(G);
}

} // namespace nnc
