//===- Executor.cpp - A session's memory on an OpenCL device --------------===//

#include "Runtime/OpenCL/Plan.h"
#include "Runtime/OpenCL/Staging.h"

#include <algorithm>

namespace nnc::rt {
namespace {

/// Where an input or output lives.
struct Place {
  size_t Bytes;
  /// Of its copy in the pinned memory.
  size_t StagingOffset;
  DeviceBuffer Own;
  DeviceBuffer Bound = {};
  /// The application's memory behind Bound, if it bound host memory.
  void *Host = nullptr;

  cl_mem current() const { return Bound ? Bound.get() : Own.get(); }
};

struct EntryResources {
  std::vector<Place> Places;
  size_t InputCount;
  Plan Steps;
};

class OpenCLExecutor final : public Executor {
public:
  OpenCLExecutor(const OpenCLBackend &Model, const nnc_session_options &Options)
      : Model(Model), Where(*Model.Where), Manifest(Model.Env.Files.manifest()),
        Timed(Options.flags & NNC_SESSION_PROFILE),
        Commands(Where, Options.opencl_queue, Timed),
        Regions{Where.allocate(Model.Variant.arena_bytes()),
                Where.allocate(Manifest.state_bytes()),
                Where.allocate(sizeof(int32_t)),
                Where.allocate(bundle::ProgressBytes)} {
    Commands.orDrain([&] {
      for (size_t E = 0; E < Model.Env.Entries.size(); ++E)
        addEntry(E, Options.max_iterations);
      if (!Where.Dev.SharesHostMemory) {
        Pinned = std::make_unique<Staging>(Where, Commands, StagingBytes,
                                           LargestTensor, Options.copy_threads);
        FaultCopy = reinterpret_cast<int32_t *>(Pinned->at(0));
      }
    });
    reset(nullptr);
  }

  ~OpenCLExecutor() override { Commands.drain(); }

  void run(size_t Entry, const nnc_input *Inputs,
           const nnc_output *Outputs) override {
    EntryResources &E = Entries[Entry];
    guarded([&] {
      for (size_t T = 0; T < E.Places.size(); ++T)
        E.Steps.point(T, E.Places[T].Own.get());
      for (size_t T = 0; T < E.InputCount; ++T)
        upload(E.Places[T], Inputs[T].data);
      E.Steps.enqueue();
      FaultUnread |= E.Steps.mayFault();
      download(E, Outputs);
    });
  }

  void execute(size_t Entry) override {
    guarded([&] {
      enqueueResident(Entry, [](Plan &Steps) { Steps.enqueue(); });
      wait();
    });
  }

  void enqueue(size_t Entry, cl_event *Done) override {
    guarded([&] {
      enqueueResident(Entry, [](Plan &Steps) { Steps.enqueue(); });
      cl_event Marker = nullptr;
      if (Done)
        Where.CL.EnqueueMarkerWithWaitList(Commands.get(), 0, nullptr, &Marker);
      Handle<cl_event> Owned = Where.CL.own(Marker);
      Commands.flush();
      if (Done)
        *Done = Owned.release();
    });
  }

  void profile(size_t Entry, nnc_launch_fn Visit, void *User) override {
    if (!Timed)
      fail(NNC_INVALID_ARGUMENT, "profiling needs NNC_SESSION_PROFILE");
    guarded([&] {
      enqueueResident(Entry, [&](Plan &Steps) { Steps.profile(Visit, User); });
      wait();
    });
  }

  void finish() override {
    guarded([&] { wait(); });
  }

  void write(Slot Input, const void *Data) override {
    const Place &P = place(Input);
    Commands.orDrain([&] {
      if (!P.Host)
        Commands.write(P.current(), 0, Data, P.Bytes);
      Commands.finish();
    });
    if (P.Host)
      copyBytes(P.Host, Data, P.Bytes);
  }

  void read(Slot Output, void *Data) override {
    const Place &P = place(Output);
    Commands.readAndWait(P.current(), 0, Data, P.Bytes);
  }

  void bindHost(Slot Tensor, void *Data) override {
    size_t Bytes = place(Tensor).Bytes;
    bind(Tensor,
         Data && Bytes ? Where.wrap(Data, Bytes, CL_MEM_READ_WRITE)
                       : DeviceBuffer(),
         Data);
  }

  Span locate(cl_mem Buffer, size_t Bytes) const override {
    return Where.locate(Buffer, Bytes);
  }

  void bindOpenCL(Slot Tensor, cl_mem Buffer) override {
    bool IsOutput = Tensor.Tensor >= Entries[Tensor.Entry].InputCount;
    bind(Tensor,
         Buffer ? Where.share(Buffer, place(Tensor).Bytes, IsOutput)
                : DeviceBuffer(),
         nullptr);
  }

  void reset(const uint8_t *State) override {
    Commands.orDrain([&] {
      clearScratch();
      Commands.initialize(Regions.State.get(), Manifest.state_bytes(),
                          *Manifest.initial_state(), Model.Env.Files.weights());
      if (State)
        Commands.write(Regions.State.get(), 0, State, Manifest.state_bytes());
      Commands.finish();
    });
  }

  void readState(size_t Offset, void *Data, size_t Bytes) override {
    Commands.readAndWait(Regions.State.get(), Offset, Data, Bytes);
  }

  void writeState(size_t Offset, const void *Data, size_t Bytes) override {
    Commands.orDrain([&] {
      Commands.write(Regions.State.get(), Offset, Data, Bytes);
      Commands.finish();
    });
  }

private:
  Place &place(Slot S) { return Entries[S.Entry].Places[S.Tensor]; }

  void addEntry(size_t Index, int64_t MaxIterations) {
    const nnc_entry_info &Entry = Model.Env.Entries[Index];
    EntryResources &E = Entries.emplace_back(
        EntryResources{{},
                       Entry.input_count,
                       Plan(Model, Index, Regions, Commands, MaxIterations)});
    // The fault word's copy comes first.
    size_t Offset = regionBytes(sizeof(int32_t));
    for (size_t T = 0; T < tensorCount(Entry); ++T) {
      size_t Bytes = tensorOf(Entry, T).bytes;
      E.Places.push_back({Bytes, Offset, Where.allocate(Bytes)});
      Commands.zero(E.Places[T].Own.get(), Bytes);
      E.Steps.point(T, E.Places[T].Own.get());
      Offset += regionBytes(Bytes);
      LargestTensor = std::max(LargestTensor, Bytes);
    }
    StagingBytes = std::max(StagingBytes, Offset);
  }

  void bind(Slot Tensor, DeviceBuffer Buffer, void *Host) {
    Place &P = place(Tensor);
    // The application may free the old host memory as soon as this returns.
    if (P.Host)
      Commands.finish();
    Entries[Tensor.Entry].Steps.point(Tensor.Tensor,
                                      Buffer ? Buffer.get() : P.Own.get());
    P.Bound = std::move(Buffer);
    P.Host = Host;
  }

  /// An abandoned run may have left a fault, or a persistent kernel half way.
  void clearScratch() {
    Commands.zero(Regions.Arena.get(), Model.Variant.arena_bytes());
    Commands.zero(Regions.Fault.get(), sizeof(int32_t));
    Commands.zero(Regions.Progress.get(), bundle::ProgressBytes);
    ScratchSpoilt = FaultUnread = false;
  }

  /// Calls \p Action so that its failure leaves the session fit to run again.
  template <typename Fn> void guarded(const Fn &Action) {
    Commands.orDrain([&] {
      if (ScratchSpoilt)
        clearScratch();
      ScratchSpoilt = true;
      Action();
      ScratchSpoilt = false;
    });
  }

  void upload(const Place &P, const void *Data) {
    if (Pinned)
      Pinned->upload(P.Own.get(), P.StagingOffset, Data, P.Bytes);
    else
      Commands.write(P.Own.get(), 0, Data, P.Bytes);
  }

  /// Ends a run. The last read is also the wait, which saves a call.
  void download(const EntryResources &E, const nnc_output *Outputs) {
    size_t Count = E.Places.size() - E.InputCount;
    if (Count == 0)
      return wait();
    const Place *Places = &E.Places[E.InputCount];
    auto IsLarge = [&](size_t I) {
      return Pinned && Staging::isLarge(Places[I].Bytes);
    };
    auto Landing = [&](size_t I) {
      return Pinned ? Pinned->at(Places[I].StagingOffset) : Outputs[I].data;
    };
    fetchFault();
    for (size_t I = 0; I < Count; ++I) {
      size_t Bytes = IsLarge(I) ? 0 : Places[I].Bytes;
      if (I + 1 < Count)
        Commands.read(Places[I].Own.get(), 0, Landing(I), Bytes);
      else
        Commands.readAndWait(Places[I].Own.get(), 0, Landing(I), Bytes);
    }
    checkFault();
    for (size_t I = 0; I < Count; ++I) {
      const Place &P = Places[I];
      if (IsLarge(I))
        Pinned->download(P.Own.get(), P.StagingOffset, Outputs[I].data,
                         P.Bytes);
      else
        copyBytes(Outputs[I].data, Landing(I), P.Bytes);
    }
  }

  /// A copy between a buffer and the host memory behind it is how OpenCL keeps
  /// the two in step; it moves nothing on a device that shares that memory.
  template <typename Fn> void enqueueResident(size_t Entry, const Fn &Launch) {
    EntryResources &E = Entries[Entry];
    for (size_t T = 0; T < E.Places.size(); ++T) {
      const Place &P = E.Places[T];
      E.Steps.point(T, P.current());
      if (P.Host && T < E.InputCount)
        Commands.write(P.current(), 0, P.Host, P.Bytes);
    }
    Launch(E.Steps);
    FaultUnread |= E.Steps.mayFault();
    for (size_t T = E.InputCount; T < E.Places.size(); ++T)
      if (const Place &P = E.Places[T]; P.Host)
        Commands.read(P.current(), 0, P.Host, P.Bytes);
  }

  void wait() {
    fetchFault();
    Commands.finish();
    checkFault();
  }

  void fetchFault() {
    if (FaultUnread)
      Commands.read(Regions.Fault.get(), 0, FaultCopy, sizeof(int32_t));
  }

  void checkFault() {
    if (std::exchange(FaultUnread, false) && *FaultCopy)
      reportFault(Model.Env.Files, *FaultCopy);
  }

  const OpenCLBackend &Model;
  const Context &Where;
  const manifest::Manifest &Manifest;
  bool Timed;
  Queue Commands;
  SessionRegions Regions;
  std::vector<EntryResources> Entries;

  size_t StagingBytes = 0, LargestTensor = 0;
  /// Null on a device that shares the host's memory.
  std::unique_ptr<Staging> Pinned;

  int32_t UnpinnedFault = 0;
  int32_t *FaultCopy = &UnpinnedFault;
  bool FaultUnread = false;
  bool ScratchSpoilt = false;
};

} // namespace

std::unique_ptr<Executor>
OpenCLBackend::createExecutor(const nnc_session_options &Options) const {
  return std::make_unique<OpenCLExecutor>(*this, Options);
}

} // namespace nnc::rt
