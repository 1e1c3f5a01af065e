//===- RelayWriter.cpp - A relay's kernel and its table -------------------===//
//
// The kernel is a switch over the distinct legs. A table among the weights has
// a row for each time that a leg runs; the target's relay.cl walks it.
//
//===----------------------------------------------------------------------===//

#include "KernelWriter.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace nnc {

class KernelWriter::RelayWriter {
public:
  RelayWriter(KernelWriter &Out, const Regions &Where, ArrayRef<Expr> Outer)
      : Out(Out), T(Out.T), Where(Where), HostCounters(Outer.size()),
        Counters(Outer.begin(), Outer.end()) {}

  Launch write(ArrayRef<KernelStep> Legs) {
    Relay.Call.GroupSize = T.RelayGroupSize;
    Relay.useRegion({Argument::Weights});
    Relay.useRegion({Argument::Progress});
    addRows(Legs);
    for (unsigned I = 0; I < HostCounters; ++I) {
      Relay.Call.Arguments.push_back({Argument::Counter, I});
      Relay.Parameters.push_back(format("int counter_{}", I));
    }
    Relay.Call.Arguments.push_back({Argument::Number, place(makeTable())});
    Relay.Parameters.emplace_back("uint table_at");
    Relay.Body = format(
        "  __local uint *leg = (__local uint *)(scratch + {});\n"
        "  Relay relay = start_relay(progress, weights, table_at, {}, {});\n"
        "  while (start_share(&relay, leg)) {{\n"
        "    switch (leg[LEG_KIND]) {{\n{}    }}\n"
        "    finish_share(&relay);\n  }}\n",
        ScratchBytes, Width, Shares, Cases);
    Out.HasRelays = true;
    return Out.defineKernel(std::move(Relay), ScratchBytes + Width * 4, "relay",
                            "// Runs the legs that its table lists.\n");
  }

private:
  /// A row starts with these words, and goes on with the leg's arguments.
  enum Field : uint8_t {
    FirstTicket,
    ShareCount,
    /// How many shares must be done before it starts.
    Awaited,
    Kind,
    Timer,
    /// What the next leg will read, in units of RegionAlignment.
    NextWeights,
    NextSize,
    FirstArgument
  };
  static constexpr uint32_t None = UINT32_MAX;

  struct Leg {
    uint32_t Number, Kind, Shares;
    /// The numbers and counters that its row holds.
    std::vector<Argument> FromRow;
  };

  uint32_t place(const Buffer *B) const {
    return Where.Place(B) / RegionAlignment;
  }

  /// Has the last row bring the largest constant of \p Next into the cache, as
  /// a large model's weights do not stay there between runs.
  void fetchAhead(const Launch &Next) {
    constexpr int64_t MaxBytes = 16 << 20;
    SmallVector<uint32_t> &Row = Rows.back();
    for (const Buffer *B : llvm::make_first_range(Next.Buffers))
      if (B->Kind == Storage::Constant && B->bytes() <= MaxBytes &&
          B->bytes() / RegionAlignment > Row[NextSize]) {
        Row[NextWeights] = place(B);
        Row[NextSize] = B->bytes() / RegionAlignment;
      }
  }

  void addRows(ArrayRef<KernelStep> Steps) {
    for (const KernelStep &S : Steps) {
      if (S.Form == Step::Compute) {
        addRow(S);
        continue;
      }
      Counters.push_back(S.Counter);
      for (Iterations.push_back(0); Iterations.back() < S.Counter.extent();
           ++Iterations.back())
        addRows(S.Body);
      Iterations.pop_back();
      Counters.pop_back();
    }
  }

  void addRow(const KernelStep &S) {
    auto [It, IsNew] = Known.try_emplace(&S);
    if (IsNew)
      It->second = writeLeg(S.Work);
    const Leg &L = It->second;
    Launch &Call = Relay.Call.Legs[L.Number];
    if (IsNew && !Rows.empty())
      fetchAhead(Call);
    // In a loop, the second run stands for all: the first finds cold caches.
    bool Repeats = !Iterations.empty() && Counters.back().extent() > 1;
    bool IsTimed = Call.Runs++ == int(Repeats);
    uint32_t Needed = S.Overlaps ? Rows.back()[Awaited] : Shares;
    SmallVector<uint32_t> &Row = Rows.emplace_back();
    Row = {Shares, L.Shares, Needed, L.Kind, IsTimed ? L.Number : None, 0, 0};
    for (Argument A : L.FromRow)
      Row.push_back(A.Form == Argument::Number
                        ? A.Value
                        : Iterations[A.Value - HostCounters]);
    Shares += L.Shares;
    Width = std::max<int64_t>(Width, llvm::alignTo(Row.size(), 4));

    Relay.Call.Groups = std::clamp<int64_t>(Shares - Needed, Relay.Call.Groups,
                                            T.Model.ComputeUnits);
  }

  Leg writeLeg(const Kernel &K) {
    LegLayout Layout = layOutLeg(K.Groups, K.GroupSize, K.Local.Bytes, T);
    ScratchBytes = std::max(ScratchBytes, K.Local.Bytes * Layout.Teams);
    Expr Share = makeAxis("share", Layout.Shares);
    Function F =
        Out.translate(K, emitLeg(K, Layout, Share, T), Where, Counters);
    F.Parameters.append(
        {"__local uchar *scratch", "int " + Out.Text.name(Share)});
    if (K.Local.Bytes > 0 && Layout.Teams > 1)
      F.Body.insert(0, format("  scratch += relay_item() / {} * {};\n",
                              K.GroupSize, K.Local.Bytes));
    std::vector<unsigned> Origins = F.Call.origins();
    Launch Call =
        Out.define(std::move(F), "static inline", functionStem(Out.P, Origins),
                   describeOrigins(Out.P, Origins));
    Call.Runs = 0;
    Leg L{uint32_t(Relay.Call.Legs.size()), 0, uint32_t(Layout.Shares), {}};
    Relay.Call.Legs.push_back(Call);
    SmallVector<std::string> Passed;
    for (Argument A : Call.Arguments)
      Passed.push_back(pass(A, L));
    Passed.append({"scratch", "leg[LEG_SHARE]"});
    std::string Text = format("{}({})", Call.Kernel, llvm::join(Passed, ", "));
    auto [It, IsNew] = Kinds.try_emplace(Text, Kinds.size());
    if (IsNew)
      Cases += format("    case {}: {}; break;\n", It->second, Text);
    L.Kind = It->second;
    return L;
  }

  /// Where the relay takes an argument of \p L from.
  std::string pass(Argument A, Leg &L) {
    if (A.Form == Argument::Counter && A.Value < HostCounters)
      return format("counter_{}", A.Value);
    if (A.Form == Argument::Counter || A.Form == Argument::Number) {
      L.FromRow.push_back(A);
      return format("leg[{}]", FirstArgument + L.FromRow.size() - 1);
    }
    Relay.useRegion(A);
    return regionName(A);
  }

  const Buffer *makeTable() {
    // The last row stops the work-groups that find no share left.
    Rows.push_back({Shares, None, 0, None});
    std::vector<uint32_t> Words;
    for (SmallVector<uint32_t> &Row : Rows) {
      Row.resize(Width);
      llvm::append_range(Words, Row);
    }
    return Buffer::create({"table",
                           Storage::Constant,
                           Scalar::U32,
                           {int64_t(Rows.size()), Width},
                           Data::from(std::move(Words))});
  }

  KernelWriter &Out;
  const Target &T;
  const Regions &Where;
  size_t HostCounters;
  /// The host's and then the relay's own, and the values of the latter.
  Index Counters;
  SmallVector<uint32_t> Iterations;

  Function Relay;
  int64_t ScratchBytes = 0;
  llvm::DenseMap<const KernelStep *, Leg> Known;
  llvm::StringMap<uint32_t> Kinds;
  std::string Cases;

  std::vector<SmallVector<uint32_t>> Rows;
  int64_t Width = 0;
  uint32_t Shares = 0;
};

Launch KernelWriter::writeRelay(ArrayRef<KernelStep> Legs, const Regions &Where,
                                ArrayRef<Expr> Counters) {
  return RelayWriter(*this, Where, Counters).write(Legs);
}

} // namespace nnc
