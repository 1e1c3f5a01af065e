//===- Network.cpp - Orders and connects an Arm NN network's layers -------===//

#include "ArmNN.h"
#include "LayerReader.h"

#include "llvm/ADT/StringExtras.h"

namespace nnc::armnn {
namespace {

constexpr StringRef WhyRefused = "Arm NN itself cannot run this layer";

/// Null for a port, and for a layer that is refused.
const LayerEntry *findEntry(Kind Key) {
  for (ArrayRef<LayerEntry> Family :
       {contractionEntries(), elementwiseEntries(), movementEntries(),
        recurrentEntries(), reductionEntries()})
    for (const LayerEntry &Entry : Family)
      if (Entry.Key == Key)
        return &Entry;
  return nullptr;
}

bool isPort(Kind Key) { return Key == Kind::Input || Key == Kind::Output; }

Error requireSlots(size_t Count, Range Allowed, StringRef What) {
  NNC_REQUIRE(int64_t(Count) >= Allowed.Min, "has {} {}, but needs {}", Count,
              What, Allowed.Min);
  NNC_REQUIRE(int64_t(Count) <= Allowed.Max, "has {} {}, but takes at most {}",
              Count, What, Allowed.Max);
  return Error::success();
}

/// Checks \p Table, and each table that one of its fields holds.
Error requireKnownTables(const void *Table, const flatbuffers::TypeTable &Type,
                         StringRef What) {
  NNC_TRY(requireKnownFields(Table, Type.num_elems, What));
  for (size_t I = 0; I < Type.num_elems; ++I) {
    flatbuffers::TypeCode Code = Type.type_codes[I];
    if (Code.base_type != flatbuffers::ET_SEQUENCE || Code.is_repeating)
      continue;
    const flatbuffers::TypeTable &Inner = *Type.type_refs[Code.sequence_ref]();
    if (Inner.st != flatbuffers::ST_TABLE)
      continue;
    if (const void *Held =
            static_cast<const flatbuffers::Table *>(Table)
                ->GetPointer<const void *>(flatbuffers::FieldIndexToOffset(I)))
      NNC_TRY(requireKnownTables(Held, Inner, "a descriptor"));
  }
  return Error::success();
}

/// The slots in the order of their indices, which must count from 0.
template <typename Slot>
Expected<std::vector<const Slot *>>
sortSlots(const flatbuffers::Vector<flatbuffers::Offset<Slot>> *Stored) {
  std::vector<const Slot *> Sorted(sizeOf(Stored));
  for (size_t I = 0; I < Sorted.size(); ++I) {
    size_t Index = Stored->Get(I)->index();
    NNC_REQUIRE(Index < Sorted.size() && !Sorted[Index],
                "the slot index {} repeats or leaves a gap", Index);
    Sorted[Index] = Stored->Get(I);
  }
  return Sorted;
}

struct Layer {
  const schema::Layer *Stored;
  const schema::Base *Base;
  /// Null unless it is an input or an output.
  const schema::Binding *Binding;
  std::vector<const schema::InputSlot *> Inputs = {};
  /// How many of its inputs are not yet read, and the layers that it feeds.
  size_t Waiting = 0;
  std::vector<Layer *> Users = {};
  SmallVector<ValueId, 1> Results = {};

  Kind kind() const { return Stored->body_type(); }
  Origin origin() const {
    return {schema::EnumNameKind(kind()), textOf(Base->name()).str(),
            int(Base->index())};
  }
};

class NetworkReader {
public:
  explicit NetworkReader(const Data &File)
      : Stored(*schema::GetNetwork(File.bytes().data())),
        State{File, Allowance(File.bytes().size())} {}

  Expected<Graph> run() {
    NNC_TRY(readFeatures());
    NNC_TRY(listLayers());
    NNC_TRY(forEachLayer([&](Layer &L) { return connect(L); }));
    NNC_TRY(readInOrder());
    NNC_LET(Arguments, ports(Kind::Input, Stored.inputs()));
    NNC_LET(Results, ports(Kind::Output, Stored.outputs()));
    NNC_REQUIRE(!Results.empty(), "has no Output layer");
    State.Main.Arguments = std::move(Arguments);
    State.Main.Results = std::move(Results);
    Graph G;
    G.Functions.push_back(std::move(State.Main));
    return G;
  }

private:
  Error readFeatures() {
    const schema::Features *Features = Stored.features();
    if (!Features)
      return Error::success();
    NNC_REQUIRE(
        std::max({Features->binding_scheme(), Features->weights_scheme(),
                  Features->constants_as_inputs()}) <= 1,
        "has the feature versions {}, {}, {}, but nnc reads 0 and 1",
        Features->binding_scheme(), Features->weights_scheme(),
        Features->constants_as_inputs());
    ListsHoldBindings = Features->binding_scheme() == 1;
    State.HasOldDepthwiseWeights = Features->weights_scheme() == 0;
    return Error::success();
  }

  Error listLayers() {
    NNC_REQUIRE(Stored.layers()->size() <= MaxNodes,
                "has over {} layers, the limit", MaxNodes);
    for (const schema::Layer *Entry : *Stored.layers()) {
      // The verifier has skipped the table of a kind that it does not know.
      Kind Key = Entry->body_type();
      NNC_REQUIRE(Kind::NONE < Key && Key <= Kind::MAX,
                  "layer {} has the type {}, which is not in Arm NN 24.05",
                  Layers.size(), int(Key));
      const schema::Binding *Binding = nullptr;
      if (isPort(Key))
        Binding =
            static_cast<const schema::PortLayer *>(Entry->body())->binding();
      const schema::Base *Base =
          Binding
              ? Binding->base()
              : static_cast<const schema::PlainLayer *>(Entry->body())->base();
      NNC_REQUIRE(
          Layers.try_emplace(Base->index(), Layer{Entry, Base, Binding}).second,
          "two layers have the index {}", Base->index());
    }
    return Error::success();
  }

  static Error inLayer(const Layer &L, Error Problem) {
    return Problem ? withContext(std::move(Problem), L.origin().describe())
                   : Error::success();
  }

  Error forEachLayer(llvm::function_ref<Error(Layer &)> Visit) {
    for (auto &[Index, L] : Layers)
      NNC_TRY(inLayer(L, Visit(L)));
    return Error::success();
  }

  Error connect(Layer &L) {
    NNC_LET(Slots, sortSlots(L.Base->inputs()));
    for (const schema::InputSlot *Slot : Slots) {
      const schema::Connection *From = Slot->connection();
      NNC_REQUIRE(From, "input {} is not connected", Slot->index());
      auto Found = Layers.find(From->layer());
      NNC_REQUIRE(Found != Layers.end() &&
                      From->slot() < sizeOf(Found->second.Base->outputs()),
                  "input {} comes from slot {} of layer {}, which does not "
                  "exist",
                  Slot->index(), From->slot(), From->layer());
      Found->second.Users.push_back(&L);
    }
    L.Waiting = Slots.size();
    L.Inputs = std::move(Slots);
    return Error::success();
  }

  /// Keeps the order of the indices, as far as the connections allow.
  Error readInOrder() {
    std::map<uint32_t, Layer *> Ready;
    for (auto &[Index, L] : Layers)
      if (L.Waiting == 0)
        Ready.emplace(Index, &L);
    while (!Ready.empty()) {
      Layer &L = *Ready.extract(Ready.begin()).mapped();
      NNC_TRY(inLayer(L, read(L)));
      for (Layer *User : L.Users)
        if (--User->Waiting == 0)
          Ready.emplace(User->Base->index(), User);
    }
    return forEachLayer([](Layer &L) -> Error {
      NNC_REQUIRE(L.Waiting == 0, "depends on a cycle of layers");
      return Error::success();
    });
  }

  /// A slot may see its source's elements under another shape or scale.
  Error readSlots(const Layer &L, LayerReader &R) {
    for (const schema::InputSlot *Slot : L.Inputs) {
      const schema::Connection &From = *Slot->connection();
      ValueId X = Layers.at(From.layer()).Results[From.slot()];
      if (Slot->is_overridden() && Slot->overridden_info()) {
        NNC_LET(Seen, State.readType(*Slot->overridden_info()));
        X = R.emit(Seen, "reshape", {X, R.list(Seen.Dims)});
      }
      R.Inputs.push_back(X);
    }
    NNC_LET(Slots, sortSlots(L.Base->outputs()));
    for (const schema::OutputSlot *Slot : Slots) {
      NNC_LET(Type, State.readType(*Slot->info()));
      R.Declared.push_back(std::move(Type));
    }
    R.Outputs.resize(Slots.size(), NoValue);
    return Error::success();
  }

  Error readPort(Layer &L, LayerReader &R) {
    int64_t IsOutput = L.kind() == Kind::Output;
    NNC_TRY(requireSlots(R.Inputs.size(), {IsOutput, IsOutput}, "inputs"));
    NNC_TRY(requireSlots(R.Declared.size(), {1 - IsOutput, 1 - IsOutput},
                         "outputs"));
    ValueId Port = IsOutput ? R.emit("cast", R.input())
                            : R.addValue({"", R.Declared[0], {}});
    State.Main.Values[Port].Name = textOf(L.Base->name()).str();
    L.Results = {Port};
    return Error::success();
  }

  static Error translate(const Layer &L, LayerReader &R) {
    const LayerEntry *Entry = findEntry(L.kind());
    NNC_REQUIRE(Entry, WhyRefused);
    NNC_TRY(requireKnownTables(
        L.Stored->body(), *memberOf(*schema::KindTypeTable(), int(L.kind())),
        "the layer"));
    NNC_TRY(requireSlots(R.Inputs.size(), Entry->Inputs, "inputs"));
    NNC_TRY(requireSlots(R.Declared.size(), Entry->Outputs, "outputs"));
    llvm::SplitString(Entry->Operators, R.Operators);
    return Entry->Read(R);
  }

  Error read(Layer &L) {
    NNC_TRY(State.Budget.spend(textOf(L.Base->name()).size()));
    LayerReader R(State, *L.Stored, L.origin());
    NNC_TRY(readSlots(L, R));
    if (L.Binding) {
      NNC_TRY(readPort(L, R));
    } else if (Error Problem = translate(L, R)) {
      // The nodes that it had built by then are dead.
      L.Results = R.emitAll(R.Declared, "unsupported", R.Inputs,
                            {{"reason", llvm::toString(std::move(Problem))}});
    } else {
      L.Results = R.Outputs;
    }
    return State.Budget.spend(0);
  }

  /// The values of the inputs or the outputs, by ascending binding id.
  Expected<std::vector<ValueId>> ports(Kind Key,
                                       const flatbuffers::Vector<int> *List) {
    std::map<int, ValueId> ByBinding;
    std::vector<int> Found, Listed = elementsOf(List);
    for (auto &[Index, L] : Layers) {
      if (L.kind() != Key)
        continue;
      NNC_REQUIRE(ByBinding.emplace(L.Binding->id(), L.Results[0]).second,
                  "two {} layers have the binding id {}",
                  schema::EnumNameKind(Key), L.Binding->id());
      Found.push_back(ListsHoldBindings ? L.Binding->id() : int(Index));
    }
    llvm::sort(Found);
    llvm::sort(Listed);
    NNC_REQUIRE(Found == Listed, "its list of {} layers does not match the {}",
                schema::EnumNameKind(Key),
                ListsHoldBindings ? "binding ids" : "layer indices");
    std::vector<ValueId> Values;
    for (auto [Id, Port] : ByBinding)
      Values.push_back(Port);
    return Values;
  }

  const schema::Network &Stored;
  NetworkState State;
  bool ListsHoldBindings = false;
  /// By the index that connections name.
  std::map<uint32_t, Layer> Layers;
};

} // namespace

bool isModel(ArrayRef<uint8_t> File) {
  flatbuffers::Verifier Verifier = verifierOf(File);
  return schema::VerifyNetworkBuffer(Verifier) &&
         schema::GetNetwork(File.data())->layers()->size() > 0;
}

Expected<Graph> readModel(const Data &File) {
  return NetworkReader(File).run();
}

std::vector<OperatorSupport> listOperators() {
  std::vector<OperatorSupport> All;
  for (Kind Key : schema::EnumValuesKind()) {
    const LayerEntry *Entry = findEntry(Key);
    if (Key != Kind::NONE)
      All.push_back({schema::EnumNameKind(Key), Entry ? Entry->Operators : "",
                     Entry || isPort(Key) ? "" : WhyRefused});
  }
  return All;
}

} // namespace nnc::armnn
