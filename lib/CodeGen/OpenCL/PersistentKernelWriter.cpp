//===- PersistentKernelWriter.cpp - A kernel and its table of phases ------===//
//
// The kernel is a switch over the distinct phases. A table among the weights
// has a row for each time that a phase runs; the target's persistent.cl walks
// it.
//
//===----------------------------------------------------------------------===//

#include "KernelWriter.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {

class KernelWriter::PersistentKernelWriter {
public:
  PersistentKernelWriter(KernelWriter &Out, const Regions &Where,
                         ArrayRef<Expr> Outer)
      : Out(Out), T(Out.T), Where(Where), HostCounters(Outer.size()),
        Counters(Outer.begin(), Outer.end()) {}

  Launch write(ArrayRef<Dispatch> Phases) {
    Whole.Call.GroupSize = T.PersistentGroupSize;
    Whole.useRegion({Argument::Weights});
    Whole.useRegion({Argument::Progress});
    addRows(Phases);
    writeDispatcher();
    Out.HasPersistentKernels = true;
    return Out.defineKernel(std::move(Whole), ScratchBytes + Width * 4,
                            Alignment, "persistent",
                            "// Runs the phases that its table lists.\n");
  }

private:
  /// A row starts with these words, and goes on with the phase's arguments.
  enum Field : uint8_t {
    FirstTicket,
    TaskCount,
    /// How many tasks must be done before it starts.
    Awaited,
    Kind,
    Timer,
    /// What the next phase will read, in units of RegionAlignment.
    NextWeights,
    NextSize,
    /// Whether its function calls `await_inputs`.
    WaitsItself,
    FirstArgument
  };
  static constexpr uint32_t None = UINT32_MAX;

  struct Phase {
    uint32_t Number, Kind, Tasks;
    /// The numbers and counters that its row holds.
    std::vector<Argument> FromRow;
    bool WaitsItself;
  };

  /// A call of a phase's function. A Number among its arguments is a position
  /// in the phase's row.
  struct PhaseCall {
    std::string Function;
    std::vector<Argument> Arguments;
    bool WaitsItself;

    bool operator==(const PhaseCall &Other) const {
      return Function == Other.Function && Arguments == Other.Arguments;
    }
  };

  uint32_t place(const Buffer *B) const {
    return Where.Place(B) / RegionAlignment;
  }

  /// Has the last row bring the largest constant of \p Next into the cache,
  /// with those beside it, as a large model's weights do not stay there between
  /// runs.
  void fetchAhead(const Launch &Next) {
    // A task asks for a line in each cycle, and does so before its own work.
    constexpr int64_t MaxBytes = 16 << 20, MaxBytesOfTask = 64 << 10;
    std::map<int64_t, int64_t> Extents;
    for (const Buffer *B : llvm::make_first_range(Next.Buffers))
      if (B->Kind == Storage::Constant && B->bytes() <= MaxBytes)
        Extents[place(B)] = ceilDiv(B->bytes(), RegionAlignment);
    SmallVector<uint32_t> &Row = Rows.back();
    int64_t First = 0, End = 0;
    for (auto [Start, Size] : Extents) {
      First = Start == End ? First : Start;
      End = Start + Size;
      if (End - First > Row[NextSize]) {
        Row[NextWeights] = First;
        Row[NextSize] = End - First;
      }
    }
    Row[NextSize] = std::min<int64_t>(
        Row[NextSize], Row[TaskCount] * MaxBytesOfTask / RegionAlignment);
  }

  void addRows(ArrayRef<Dispatch> Steps) {
    for (const Dispatch &S : Steps) {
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

  void addRow(const Dispatch &S) {
    auto [It, IsNew] = Known.try_emplace(&S);
    if (IsNew)
      It->second = writePhase(S.Work);
    const Phase &L = It->second;
    Launch &Call = Whole.Call.Phases[L.Number];
    // Requests for a decoder's weights would only delay the phase before.
    if (IsNew && !Rows.empty() && !S.Work.ReadsEarly)
      fetchAhead(Call);
    // In a loop, the second run stands for all: the first finds cold caches.
    bool Repeats = !Iterations.empty() && Counters.back().extent() > 1;
    bool IsTimed = Call.Runs++ == int(Repeats);
    uint32_t Needed = S.Overlaps ? Rows.back()[Awaited] : Tasks;
    SmallVector<uint32_t> &Row = Rows.emplace_back();
    Row = {Tasks, L.Tasks, Needed,       L.Kind, IsTimed ? L.Number : None,
           0,     0,       L.WaitsItself};
    for (Argument A : L.FromRow)
      Row.push_back(A.Form == Argument::Number
                        ? A.Value
                        : Iterations[A.Value - HostCounters]);
    Tasks += L.Tasks;
    Width = std::max<int64_t>(Width, llvm::alignTo(Row.size(), 4));

    Whole.Call.Groups = std::clamp<int64_t>(Tasks - Needed, Whole.Call.Groups,
                                            T.Model.ComputeUnits);
  }

  /// Has \p Body wait for the phases before it only after its first reads of
  /// constants, which are then on their way meanwhile.
  static void insertWait(StmtList &Body) {
    auto First = llvm::find_if(Body, [](const Stmt &S) {
      return S.Form != Stmt::Let ||
             llvm::any_of(buffersOf({S}), [](BufferAccess Use) {
               return Use.Memory->Kind != Storage::Constant;
             });
    });
    KernelBuilder B;
    B.callFunction("AWAIT_INPUTS", {});
    Body.insert(First, B.take()[0]);
  }

  Phase writePhase(const Kernel &K) {
    PhaseLayout Layout = K.layOutAsPhase(T);
    Alignment = std::max(Alignment, localAlignmentOf(K.Tiles));
    ScratchBytes = std::max(ScratchBytes, K.Local.Bytes * Layout.Teams);
    Expr Task = makeAxis("task", Layout.Tasks);
    StmtList Body = emitPhase(K, Layout, Task, T);
    bool Waits = K.ReadsEarly && Layout.GroupsInTask == 1;
    if (Waits)
      insertWait(Body);
    Function F = Out.translate(K, std::move(Body), Where, Counters, Task);
    F.Parameters.append(
        {"__local uchar *scratch", "int " + Out.Text.name(Task)});
    if (Waits)
      F.Parameters.append({"TaskQueue *queue", "__local const uint *phase"});
    if (K.Local.Bytes > 0 && Layout.Teams > 1)
      F.Body.insert(0, format("  scratch += local_id() / {} * {};\n",
                              K.GroupSize, K.Local.Bytes));
    std::vector<unsigned> Origins = F.Call.origins();
    Launch Call =
        Out.define(std::move(F), "static inline", functionStem(Out.P, K.Source),
                   describeOrigins(Out.P, Origins));
    Call.Runs = 0;
    Phase L{uint32_t(Whole.Call.Phases.size()),
            0,
            uint32_t(Layout.Tasks),
            {},
            Waits};
    Whole.Call.Phases.push_back(Call);
    PhaseCall Case{Call.Kernel, {}, Waits};
    for (Argument A : Call.Arguments)
      Case.Arguments.push_back(pass(A, L));
    L.Kind = llvm::find(Cases, Case) - Cases.begin();
    if (L.Kind == Cases.size())
      Cases.push_back(std::move(Case));
    return L;
  }

  /// Where the persistent kernel takes an argument of \p L from.
  Argument pass(Argument A, Phase &L) {
    if (A.Form == Argument::Counter && A.Value < HostCounters)
      return A;
    if (A.Form == Argument::Counter || A.Form == Argument::Number) {
      L.FromRow.push_back(A);
      return {Argument::Number, unsigned(FirstArgument + L.FromRow.size() - 1)};
    }
    if (A.Form != Argument::Size)
      Whole.useRegion(A);
    else if (!Sizes.count(A.Value))
      Sizes[A.Value] = makeVariable("size", Scalar::I32);
    return A;
  }

  /// A pointer that the kernel's head declares as \p Name.
  Expr pointerNamed(const std::string &Name) {
    const Buffer *B = Buffer::create({Name, Storage::Private, Scalar::U8, {1}});
    Out.Text.setName(B, Name);
    return addressOf(B, 0);
  }

  /// The loop that takes tasks from the queue, and calls each one's phase.
  /// \p Row is the current phase's, whose words \p TaskField and \p KindField
  /// number.
  StmtList buildDispatcher(const Buffer *Row, Expr TaskField, Expr KindField) {
    Expr Queue = pointerNamed("&queue"), Scratch = pointerNamed("scratch");
    KernelBuilder B;
    auto CallPhase = [&](int Kind) {
      Index Args;
      for (Argument A : Cases[Kind].Arguments)
        Args.push_back(A.Form == Argument::Counter ? Counters[A.Value]
                       : A.Form == Argument::Size  ? Sizes[A.Value]
                       : A.Form == Argument::Number
                           ? read(Row, int64_t(A.Value))
                           : pointerNamed(regionName(A)));
      Args.append({Scratch, read(Row, TaskField)});
      if (Cases[Kind].WaitsItself)
        Args.append({Queue, addressOf(Row, 0)});
      B.callFunction(Cases[Kind].Function, Args);
    };
    Expr HasTask =
        call("start_task", Scalar::Bool, 1, {Queue, addressOf(Row, 0)});
    B.loopWhile(HasTask, [&] {
      B.switchOn(read(Row, KindField), int(Cases.size()), CallPhase);
      B.callFunction("finish_task", Queue);
    });
    return B.take();
  }

  void writeDispatcher() {
    OpenCLPrinter &Text = Out.Text;
    Text.beginFunction();
    Index Parameters = Counters;
    for (unsigned I = 0; I < HostCounters; ++I) {
      Text.setName(Counters[I], format("counter_{}", I));
      Whole.Call.Arguments.push_back({Argument::Counter, I});
      Whole.Parameters.push_back("int " + Text.name(Counters[I]));
    }
    for (auto [Number, Var] : Sizes) {
      Parameters.push_back(Var);
      Whole.Call.Arguments.push_back({Argument::Size, Number});
      Whole.Parameters.push_back("int " + Text.name(Var));
    }
    Whole.Call.Arguments.push_back({Argument::Number, place(makeTable())});
    Whole.Parameters.emplace_back("uint table_at");

    const Buffer *Row =
        Buffer::create({"phase", Storage::Local, Scalar::U32, {Width}});
    Text.setName(Row, "phase");
    Out.declarePointer(Whole, {Row, true}, "scratch",
                       std::to_string(ScratchBytes));
    Whole.Body += format("  TaskQueue queue = start_queue(progress, weights, "
                         "table_at, {}, {});\n",
                         Width, Tasks);

    Expr TaskField = makeAxis("field", Width),
         KindField = makeAxis("field", Width);
    Text.setName(TaskField, "PHASE_TASK");
    Text.setName(KindField, "PHASE_KIND");
    Parameters.append({TaskField, KindField});
    StmtList Body = buildDispatcher(Row, TaskField, KindField);
    llvm::cantFail(verify(Body, Parameters));
    Whole.Body += Text.print(Body);
  }

  const Buffer *makeTable() {
    // The last row stops the work-groups that find no task left.
    Rows.push_back({Tasks, None, 0, None});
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
  /// The host's and then the persistent kernel's own, and the values of the
  /// latter.
  Index Counters;
  SmallVector<uint32_t> Iterations;

  /// The parameter for each size that a phase takes.
  std::map<unsigned, Expr> Sizes;
  Function Whole;
  int64_t ScratchBytes = 0, Alignment = 1;
  llvm::DenseMap<const Dispatch *, Phase> Known;
  /// By the phases' kinds.
  std::vector<PhaseCall> Cases;

  std::vector<SmallVector<uint32_t>> Rows;
  int64_t Width = 0;
  uint32_t Tasks = 0;
};

Launch KernelWriter::writePersistentKernel(ArrayRef<Dispatch> Phases,
                                           const Regions &Where,
                                           ArrayRef<Expr> Counters) {
  return PersistentKernelWriter(*this, Where, Counters).write(Phases);
}

} // namespace nnc
