//===- Generator.cpp - One conversation with a language model -------------===//

#include "Generator.h"

#include "compiler/Bundle/Generation.h"
#include "nnc/runtime_ext.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

using nnc::runtime::check;
using std::to_string;

namespace nnc::generation {
namespace {

/// A batch of tokens should take about this long: enough to hide the wait for
/// it, and too short for a reader to notice.
constexpr std::chrono::duration<double> BatchTime =
    std::chrono::milliseconds(10);
constexpr size_t MaxBatch = 32;
/// A prefill takes about as long as decoding this share of its tokens.
constexpr size_t PrefillSpeedup = 16;

void require(bool Holds, const std::string &Problem) {
  if (!Holds)
    throw runtime::Error(NNC_INVALID_ARGUMENT, Problem.c_str());
}

size_t findEntry(const nnc_model *Model, const char *Name) {
  size_t Entry = 0;
  require(nnc_model_find_entry(Model, Name, &Entry) == NNC_OK,
          "the bundle is no language model: it has no entry \"" +
              std::string(Name) + "\"; `nnc generate MODEL` says why");
  return Entry;
}

size_t findVariable(const nnc_model *Model, const char *Name) {
  for (size_t I = 0; I < nnc_model_variable_count(Model); ++I)
    if (const nnc_tensor_info *V = nnc_model_variable(Model, I);
        std::strcmp(V->name, Name) == 0 && V->bytes >= sizeof(int32_t))
      return I;
  throw runtime::Error(NNC_INVALID_ARGUMENT,
                       "the bundle lacks a language model's variables");
}

uint32_t bitsOf(float Value) {
  uint32_t Bits;
  std::memcpy(&Bits, &Value, sizeof(Bits));
  return Bits;
}

} // namespace

Generator::Generator(const nnc_model *Model, const nnc_session_options *Options)
    : Session(nullptr, nnc_session_release),
      Entries{findEntry(Model, DecodeEntry), findEntry(Model, GreedyEntry),
              findEntry(Model, SampleEntry), findEntry(Model, TopKEntry),
              findEntry(Model, TopPEntry),   {}},
      Variables{findVariable(Model, Tokens), findVariable(Model, Position),
                findVariable(Model, Logits), findVariable(Model, Sampling)} {
  Vocabulary =
      nnc_model_variable(Model, Variables.Logits)->bytes / sizeof(float);
  Capacity =
      nnc_model_variable(Model, Variables.Tokens)->bytes / sizeof(int32_t) - 1;
  size_t PrefixSize = std::strlen(PrefillPrefix);
  for (size_t I = 0; I < nnc_model_entry_count(Model); ++I)
    if (const char *Name = nnc_model_entry(Model, I)->name;
        std::strncmp(Name, PrefillPrefix, PrefixSize) == 0)
      if (size_t Length = std::strtoul(Name + PrefixSize, nullptr, 10);
          1 < Length && Length <= Capacity)
        Entries.Prefills[Length] = I;
  for (size_t I = 0; I < nnc_model_variable_count(Model); ++I)
    IsRecurrent |=
        std::strncmp(nnc_model_variable(Model, I)->name, RecurrentPrefix,
                     std::strlen(RecurrentPrefix)) == 0;
  Mirror.resize(Capacity + 1);
  History.reserve(Capacity + 1);
  nnc_session *Created = nullptr;
  check(nnc_session_create(Model, Options, &Created));
  Session.reset(Created);
}

template <typename Fn> auto Generator::onDevice(const Fn &Action) {
  try {
    return Action();
  } catch (const runtime::Error &) {
    Cached = 0;
    HasLogits = false;
    DevicePosition.reset();
    nnc_session_wait(Session.get());
    nnc_session_reset(Session.get());
    throw;
  }
}

void Generator::start(size_t Entry) {
  check(backend()->backend == NNC_BACKEND_OPENCL
            ? nnc_session_enqueue(Session.get(), Entry, nullptr)
            : nnc_session_execute(Session.get(), Entry));
}

void Generator::moveTo(size_t Position) {
  auto Word = int32_t(Position);
  if (DevicePosition != Position)
    check(nnc_session_write_variable(Session.get(), Variables.Position, &Word,
                                     sizeof(Word)));
  DevicePosition = Position;
}

// The longest that is mostly filled, or else the shortest if that pays.
std::pair<size_t, size_t> Generator::chooseStep(size_t Left) const {
  std::pair<size_t, size_t> Chosen{1, Entries.Decode};
  for (auto [Length, Entry] : Entries.Prefills)
    if (IsRecurrent
            ? Length <= Left
            : Left * (Chosen.first == 1 ? PrefillSpeedup : 2) > Length &&
                  Left > Chosen.first)
      Chosen = {Length, Entry};
  return Chosen;
}

// A prefill may run past the conversation's end, as later tokens overwrite
// those rows before anything sees them. At the cache's end it starts early
// instead, and computes some rows again. The last token is decoded, for its
// logits. A recurrent model sees each token once, and starts again to go back.
void Generator::catchUp() {
  size_t End = History.size();
  if (Cached == End && HasLogits)
    return;
  Cached = std::min(Cached, End - 1);
  if (IsRecurrent && DevicePosition && *DevicePosition != Cached) {
    check(nnc_session_wait(Session.get()));
    check(nnc_session_reset(Session.get()));
    Cached = 0;
    DevicePosition.reset();
  }
  if (!DevicePosition ||
      !std::equal(History.begin(), History.end(), Mirror.begin())) {
    std::copy(History.begin(), History.end(), Mirror.begin());
    check(nnc_session_write_variable(Session.get(), Variables.Tokens,
                                     Mirror.data(),
                                     Mirror.size() * sizeof(int32_t)));
  }
  while (Cached < End) {
    size_t Left = End - 1 - Cached;
    std::pair<size_t, size_t> Chosen = chooseStep(Left);
    size_t First = std::min(Cached, Capacity - Chosen.first);
    moveTo(First);
    start(Chosen.second);
    DevicePosition = First + Chosen.first;
    Cached = std::min(*DevicePosition, Left == 0 ? End : End - 1);
  }
  HasLogits = true;
}

void Generator::checkIds(const int32_t *Ids, size_t Count) const {
  require(Ids || Count == 0, "the tokens are null");
  for (size_t I = 0; I < Count; ++I)
    if (size_t(Ids[I]) >= Vocabulary)
      require(false, "token " + to_string(I) + " has the id " +
                         to_string(Ids[I]) + ", but the vocabulary ends at " +
                         to_string(Vocabulary - 1));
}

void Generator::prefill(const int32_t *New, size_t Count) {
  size_t Before = History.size();
  if (Count == 0)
    return;
  require(Count <= Capacity && Before + Count <= Capacity,
          to_string(Count) + " tokens after " + to_string(Before) +
              " do not fit the cache of " + to_string(Capacity));
  checkIds(New, Count);
  History.resize(Before + Count);
  std::copy_n(New, Count, &History[Before]);
  try {
    onDevice([&] {
      catchUp();
      check(nnc_session_wait(Session.get()));
    });
  } catch (const runtime::Error &) {
    History.resize(Before);
    throw;
  }
}

void Generator::readLogits(float *To, size_t Count) {
  require(To && Count == Vocabulary,
          "the logits need room for " + to_string(Vocabulary) + " floats");
  require(!History.empty(), "an empty conversation has no next token");
  require(History.size() <= Capacity,
          "the cache of " + to_string(Capacity) + " tokens is full");
  onDevice([&] {
    catchUp();
    check(nnc_session_wait(Session.get()));
    check(nnc_session_read_variable(Session.get(), Variables.Logits, To,
                                    Count * sizeof(float)));
  });
}

void Generator::checkOptions(const nnc_generate_options &Options) const {
  require(Options.temperature >= 0 && std::isfinite(Options.temperature),
          "the temperature must be finite and not negative");
  require(Options.top_p >= 0 && Options.top_p <= 1,
          "top-p must be from 0 to 1");
  checkIds(Options.stop_tokens, Options.stop_token_count);
  require(!History.empty(), "an empty conversation has no next token");
}

std::vector<size_t>
Generator::prepareSampler(const nnc_generate_options &Options) {
  if (Options.temperature == 0 || Options.top_k == 1)
    return {Entries.Greedy};
  uint32_t Words[SamplingWords];
  Words[Temperature] = bitsOf(Options.temperature);
  Words[TopK] = Options.top_k;
  Words[TopP] = bitsOf(Options.top_p);
  Words[SeedLow] = uint32_t(Options.seed);
  Words[SeedHigh] = uint32_t(Options.seed >> 32);
  check(nnc_session_write_variable(Session.get(), Variables.Sampling, Words,
                                   sizeof(Words)));
  std::vector<size_t> Sampler;
  if (0 < Options.top_k && Options.top_k < Vocabulary)
    Sampler.push_back(Entries.TopK);
  if (0 < Options.top_p && Options.top_p < 1)
    Sampler.push_back(Entries.TopP);
  Sampler.push_back(Entries.Sample);
  return Sampler;
}

void Generator::produce(size_t Count, const std::vector<size_t> &Sampler) {
  auto Started = std::chrono::steady_clock::now();
  bool Decodes = Cached < History.size();
  catchUp();
  moveTo(Cached);
  for (size_t I = 0; I < Count; ++I) {
    if (I > 0) {
      start(Entries.Decode);
      DevicePosition = ++Cached;
    }
    for (size_t Entry : Sampler)
      start(Entry);
  }
  check(nnc_session_wait(Session.get()));
  check(nnc_session_read_variable(Session.get(), Variables.Tokens,
                                  Mirror.data(),
                                  Mirror.size() * sizeof(int32_t)));
  // Tokens beyond a stop token would have to be taken back.
  if (Decodes && !IsRecurrent)
    Batch = size_t(std::clamp<double>(
        BatchTime * Count / (std::chrono::steady_clock::now() - Started), 1,
        MaxBatch));
}

nnc_stop_reason Generator::run(const nnc_generate_options &Options,
                               nnc_token_fn Receive, void *User) {
  checkOptions(Options);
  IsCancelled = false;
  std::vector<size_t> Sampler =
      onDevice([&] { return prepareSampler(Options); });
  const int32_t *Stops = Options.stop_tokens,
                *StopsEnd = Stops + Options.stop_token_count;
  size_t Allowed = Options.max_tokens ? Options.max_tokens : SIZE_MAX;
  // The first token comes alone, as a reader is waiting for it.
  for (size_t Count = 1; Allowed > 0; Count = Batch) {
    if (History.size() > Capacity)
      return NNC_STOP_CACHE_FULL;
    Count = std::min({Count, Allowed, Capacity + 1 - History.size()});
    Allowed -= Count;
    onDevice([&] { produce(Count, Sampler); });
    for (size_t I = 0; I < Count; ++I) {
      int32_t Token = History.emplace_back(Mirror[History.size()]);
      bool IsEnded = (Receive && Receive(User, Token)) || IsCancelled;
      bool IsStop = std::find(Stops, StopsEnd, Token) != StopsEnd;
      if (IsStop || IsEnded) {
        rewind(History.size());
        return IsStop ? NNC_STOP_TOKEN : NNC_STOP_CANCELLED;
      }
    }
  }
  return NNC_STOP_MAX_TOKENS;
}

void Generator::rewind(size_t Length) {
  require(Length <= History.size(), "cannot rewind to " + to_string(Length) +
                                        " tokens from " +
                                        to_string(History.size()));
  History.resize(Length);
  HasLogits &= Cached <= Length;
  Cached = std::min(Cached, Length);
}

} // namespace nnc::generation
