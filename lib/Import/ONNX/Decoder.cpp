//===- Decoder.cpp - A decoder whose cache stays in place -----------------===//
//
// An ONNX decoder takes the past keys and values, and returns them with the new
// ones appended. Here the graph is read again for each number of new tokens,
// with a past that is the first rows of a cache of fixed size. Its length is an
// extent that depends on data, the position, so masks, windows and positions
// that the model derives from shapes keep their meaning. Appending becomes an
// update in place.
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"

#include "GraphReader.h"
#include "Inputs.h"

#include "compiler/Passes/Generation.h"

namespace nnc::onnx {
namespace {

constexpr StringRef PastPrefix = "past_key_values.", PresentPrefix = "present.";
/// A cache is [batch, heads, tokens, width].
constexpr int CacheRank = 4, TokenAxis = 2, WidthAxis = 3;
constexpr int64_t DefaultCapacity = 2048;
/// One for a chat's messages, and one that keeps a GPU busy.
constexpr int64_t PrefillLengths[] = {32, 256};

const schema::Type::Dense &tensorTypeOf(const schema::ValueInfo &Input) {
  return Input.type().tensor_type();
}

/// Reads the graph for \p Length new tokens, as a function in the form of
/// LiteRT's signatures.
class SignatureReader {
public:
  SignatureReader(Builder &B, const schema::Graph &G, int64_t Length,
                  int64_t Capacity)
      : B(B), G(G), Length(Length), Capacity(Capacity) {}

  Expected<Region *> run(ReadGraphFn Read) {
    B.enter();
    Expected<Vals> Results = readBody(Read);
    Region &Made = B.leave(Results ? ArrayRef<Val>(*Results) : llvm::None);
    B.Caches.clear();
    NNC_TRY(llvm::joinErrors(Results.takeError(), B.takeProblem()));
    Made.Body.Name = generation::StandInPrefix +
                     (Length == 1 ? "decode" : format("prefill_{}", Length));
    Made.Body.IsEntry = true;
    Made.Body.ArgumentAliases = ArgumentNames;
    Made.Body.ResultAliases = ResultNames;
    return &Made;
  }

  /// The first is the positions.
  ArrayRef<Val> arguments() const { return Arguments; }

private:
  Val argument(StringRef Name, Val X) {
    B.name(X, Name);
    ArgumentNames.push_back(Name.str());
    return Arguments.emplace_back(X);
  }

  Expected<Vals> readBody(ReadGraphFn Read) {
    B.Source = {"generation", "step"};
    Val Places = argument("input_pos", B.parameter(Scalar::I32, Length));
    Tokens = argument("tokens", B.parameter(Scalar::I32, {1, Length}));
    // Only its shape matters: it tells the capacity.
    argument("mask", B.parameter(Scalar::Bool, {1, 1, Length, Capacity}));
    Val First =
        apply("maximum", {slice(Places, 0, 0, 1), numberLike(Places, 0)});
    Start = DimVal::element(apply(
        "minimum", {First, numberLike(First, double(Capacity - Length))}));

    Vals Inputs;
    for (const schema::ValueInfo *Input : GraphReader::inputsOf(G)) {
      Expected<Val> Made = makeInput(*Input);
      NNC_TRY(withContext(Made.takeError(),
                          "its input " + quoteName(Input->name())));
      Inputs.push_back(*Made);
    }
    NNC_REQUIRE(HasTokens, "it has no input input_ids");
    NNC_LET(Outputs, Read(Inputs));
    return collectResults(Outputs);
  }

  Expected<Val> makeInput(const schema::ValueInfo &Input) {
    StringRef Name = Input.name();
    NNC_LET(Type, exactType(tensorTypeOf(Input).elem_type()));
    if (Name.startswith(PastPrefix))
      return makePast(Input, Type);
    if (Name == "input_ids") {
      HasTokens = true;
      return convert(Tokens, Type);
    }
    if (Name == "attention_mask")
      return broadcastTo(number(B, Type, 1), {1, Start + Length});
    if (Name == "position_ids" || Name == "cache_position") {
      Val Positions = convert(iota(B, Length) + Start.value(B), Type);
      return Name == "position_ids" ? unsqueeze(Positions, 0) : Positions;
    }
    // Merged exports choose the graph with a past, and others the last logits.
    NNC_REQUIRE(Name == "use_cache_branch" || Name == "num_logits_to_keep",
                "nnc cannot make it");
    return reshape(number(B, Type, 1),
                   Shape(tensorTypeOf(Input).shape().dim().empty() ? 0 : 1, 1));
  }

  Expected<Val> makePast(const schema::ValueInfo &Input, Scalar Type) {
    const auto &Dims = tensorTypeOf(Input).shape().dim();
    NNC_REQUIRE(Dims.size() == CacheRank && Dims[1].dim_value() > 0 &&
                    !Dims[TokenAxis].has_dim_value(),
                "it must be [batch, a fixed number of heads, an open number of "
                "tokens, width]");
    // GenAI's builder leaves the width open; the new rows will tell it. Until
    // then the past is empty, and fits no other use.
    int64_t Heads = Dims[1].dim_value(),
            Width = std::max<int64_t>(Dims[WidthAxis].dim_value(), 0);
    Val Whole =
        Width > 0 ? B.parameter(Type, {1, Heads, Capacity, Width}) : Val();
    Val Past = Whole ? slice(Whole, TokenAxis, 0, Start)
                     : zeros(B, Type, {1, Heads, Start, 0});
    NNC_TRY(B.takeProblem());
    B.Caches[Past.key()] = {Capacity, Whole};
    Pasts.emplace_back(StringRef(Input.name()).drop_front(PastPrefix.size()),
                       Past);
    return Past;
  }

  Expected<Vals> collectResults(ArrayRef<Val> Outputs) {
    llvm::StringMap<Val> ByName;
    for (auto [Info, Output] : llvm::zip(G.output(), Outputs))
      ByName[Info.name()] = Output;
    Vals Results;
    for (auto [Stem, Past] : Pasts) {
      Builder::Cache Own = B.Caches.lookup(Past.key());
      std::string Name = (PresentPrefix + Stem).str();
      Val Present = ByName.lookup(Name);
      NNC_REQUIRE(Present && Present.key() == Own.Present.key() &&
                      Present.extent(TokenAxis) == Start + Length,
                  "it has no output {} that is its past with the new tokens "
                  "appended",
                  quoteName(Name));
      argument(ResultNames.emplace_back(
                   format("{}{}_{}", generation::CachePrefix,
                          Stem.endswith("key") ? 'k' : 'v', Stem)),
               Own.Whole);
      Results.push_back(Own.Updated);
    }
    NNC_REQUIRE(ByName.count("logits"), "it has no output logits");
    if (Length == 1) {
      ResultNames.emplace_back("logits");
      Results.push_back(ByName["logits"]);
    }
    return Results;
  }

  Builder &B;
  const schema::Graph &G;
  int64_t Length, Capacity;
  Val Tokens;
  bool HasTokens = false;
  /// The rows that are filled before this step.
  DimVal Start;
  /// Each past, by the rest of its name.
  std::vector<std::pair<StringRef, Val>> Pasts;
  Vals Arguments;
  std::vector<std::string> ArgumentNames, ResultNames;
};

/// The fewest rows of a constant table that \p F looks up by position: learned
/// embeddings of positions, or the angles of a rotation.
int64_t rowsOfPositionTables(const Region &R, ArrayRef<Val> Arguments) {
  enum Dependence : uint8_t { None, OnPosition, OnTokens };
  const Function &F = R.Body;
  std::vector<Dependence> Of(F.Values.size(), None);
  for (Val X : Arguments)
    if (auto Id = R.Ids.find(X.key()); Id != R.Ids.end())
      Of[Id->second] = X.key() == Arguments[0].key() ? OnPosition : OnTokens;
  int64_t Rows = INT64_MAX;
  for (const Node &N : F.Nodes) {
    Dependence Joined = None;
    for (ValueId Id : N.Operands)
      Joined = Id == NoValue ? Joined : std::max(Joined, Of[Id]);
    if (N.Operator == "shape")
      Joined = F.Values[N.Operands[0]].Type.Open.empty() ? None : OnPosition;
    if (N.Operator == "gather" && Of[N.Operands[0]] == None &&
        Joined == OnPosition && F.Values[N.Operands[0]].Type.Dims.size() == 2 &&
        N.Attrs == Attributes{{"axis", int64_t(0)}})
      Rows = std::min(Rows, F.Values[N.Operands[0]].Type.Dims[0]);
    for (ValueId Id : N.Results)
      Of[Id] = Joined;
  }
  return Rows;
}

} // namespace

Expected<std::optional<int64_t>>
requestedCapacity(const schema::Graph &G, const ImportOptions &Options) {
  auto IsPast = [](const schema::ValueInfo &Input) {
    return StringRef(Input.name()).startswith(PastPrefix);
  };
  NNC_REQUIRE(llvm::any_of(G.input(), IsPast),
              "is no language model: it has no input such as {}0.key",
              PastPrefix);
  if (Options.Dimensions.empty())
    return Options.CacheLength;
  NNC_REQUIRE(!Options.CacheLength, "--cache-length does not go with --dim");
  NNC_LET(Types, resolveInputs(GraphReader::inputsOf(G), Options));
  std::optional<int64_t> Longest = longestConversation(G, Types);
  NNC_REQUIRE(Longest, "cannot generate with a past of fixed length; use "
                       "--cache-length in place of --dim");
  return Longest;
}

std::optional<int64_t> longestConversation(const schema::Graph &G,
                                           ArrayRef<TensorType> Inputs) {
  std::optional<int64_t> Past, Masked;
  int64_t New = 0;
  for (auto [Info, Type] : llvm::zip(GraphReader::inputsOf(G), Inputs)) {
    StringRef Name = Info->name();
    if (Name.startswith(PastPrefix) &&
        llvm::any_of(Type.Open, [](const OpenAxis &Open) {
          return Open.Axis == TokenAxis;
        }))
      Past = Type.Dims[TokenAxis];
    if (Name == "input_ids" && !Type.Dims.empty())
      New = Type.Dims.back();
    if (Name == "attention_mask" && !Type.Dims.empty())
      Masked = Type.Dims.back();
  }
  return Past ? std::optional(Masked.value_or(*Past + New)) : std::nullopt;
}

Error addDecoderSignatures(Builder &B, const schema::Graph &G,
                           std::optional<int64_t> Capacity, ReadGraphFn Read) {
  int64_t Rows = Capacity.value_or(DefaultCapacity);
  NNC_REQUIRE(Rows > 1, "its cache must hold more than one token");
  std::deque<SignatureReader> Readers;
  std::vector<Region *> Made;
  for (int64_t Length : {int64_t(1), PrefillLengths[0], PrefillLengths[1]}) {
    if (Length >= Rows)
      break;
    NNC_LET(R, Readers.emplace_back(B, G, Length, Rows).run(Read));
    Made.push_back(R);
    int64_t Known = rowsOfPositionTables(*R, Readers.back().arguments());
    if (Known >= Rows)
      continue;
    NNC_REQUIRE(!Capacity,
                "it knows {} positions, too few for a cache of {} tokens",
                Known, Rows);
    return addDecoderSignatures(B, G, Known, Read);
  }
  for (auto [R, Reader] : llvm::zip(Made, Readers))
    B.define(*R, Reader.arguments());
  return Error::success();
}

Val appendToCache(Val Past, Val New, int Axis) {
  Builder &B = Past.builder();
  auto Found = B.Caches.find(Past.key());
  if (Found == B.Caches.end() || Found->second.Present || Axis != TokenAxis ||
      New.rank() != CacheRank || New.isOpen())
    return {};
  Builder::Cache &Own = Found->second;
  Shape Dims = New.shape();
  Dims[TokenAxis] = Own.Capacity;
  if (!Own.Whole)
    Own.Whole = B.parameter(Past.type(),
                            {1, Past.dim(1), Own.Capacity, New.dim(WidthAxis)});
  if (Own.Whole.shape() != Dims)
    return {};
  DimVal Start = Past.extent(TokenAxis);
  Own.Updated = apply("dynamic_update_slice",
                      {Own.Whole, New, ShapeVal{0, 0, Start, 0}.value(B)});
  return Own.Present =
             slice(Own.Updated, TokenAxis, 0, Start + New.dim(TokenAxis));
}

} // namespace nnc::onnx
