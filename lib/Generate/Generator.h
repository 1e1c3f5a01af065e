//===- Generator.h - One conversation with a language model -----*- C++ -*-===//
//
// The host's list of tokens is the conversation. The cache only saves work:
// each call first catches up from the rows that are known to be right, so a
// rewind is free, and a failure loses nothing.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_GENERATE_GENERATOR_H
#define NNC_GENERATE_GENERATOR_H

#include "nnc/generate.h"
#include "nnc/runtime.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace nnc::generation {

/// Failures are thrown as runtime::Error.
class Generator {
public:
  Generator(const nnc_model *Model, const nnc_session_options *Options);

  size_t vocabulary() const { return Vocabulary; }
  size_t capacity() const { return Capacity; }
  const nnc_backend_info *backend() const {
    return nnc_session_backend(Session.get());
  }
  const std::vector<int32_t> &tokens() const { return History; }

  void prefill(const int32_t *New, size_t Count);
  void readLogits(float *To, size_t Count);
  nnc_stop_reason run(const nnc_generate_options &Options, nnc_token_fn Receive,
                      void *User);
  void cancel() { IsCancelled = true; }
  void rewind(size_t Length);

private:
  void checkIds(const int32_t *Ids, size_t Count) const;
  void checkOptions(const nnc_generate_options &Options) const;
  /// Calls \p Action. After a failure, nothing on the device is trusted.
  template <typename Fn> auto onDevice(const Fn &Action);
  void start(size_t Entry);
  void moveTo(size_t Position);
  /// The length and the entry of the next step, with \p Left tokens before the
  /// last.
  std::pair<size_t, size_t> chooseStep(size_t Left) const;
  void catchUp();
  /// Sets up the sampling, and gives the entries that choose one token.
  std::vector<size_t> prepareSampler(const nnc_generate_options &Options);
  /// Has the device make \p Count tokens, which then end Mirror.
  void produce(size_t Count, const std::vector<size_t> &Sampler);

  std::unique_ptr<nnc_session, void (*)(nnc_session *)> Session;
  size_t Vocabulary = 0, Capacity = 0;
  /// Whether the model has state from which no token can be taken out again.
  bool IsRecurrent = false;
  struct {
    size_t Decode, Greedy, Sample, TopK, TopP;
    /// By their lengths.
    std::map<size_t, size_t> Prefills;
  } Entries;
  struct {
    size_t Tokens, Position, Logits, Sampling;
  } Variables;

  std::vector<int32_t> History;
  /// How many rows of the cache belong to History.
  size_t Cached = 0;
  /// Whether the device's logits are those after the cached rows.
  bool HasLogits = false;
  /// What the device's variables hold. Its tokens are all valid ids.
  std::vector<int32_t> Mirror;
  std::optional<size_t> DevicePosition;
  /// How many tokens the device makes between two waits.
  size_t Batch = 1;
  std::atomic<bool> IsCancelled{false};
};

} // namespace nnc::generation

#endif // NNC_GENERATE_GENERATOR_H
