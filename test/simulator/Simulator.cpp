//===- Simulator.cpp - Runs a target's kernels without its device ---------===//

#include "Simulator.h"

#include "WorkGroup.h"

#include "compiler/CodeGen/CodeGen.h"

namespace nnc::simulator {
namespace {

class Simulator final : public tool::Runner {
public:
  Simulator(const Program &P, const Target &T, Tuning *Measured)
      : P(P),
        Code(generateOpenCL(
            P, T, [](const Buffer *) -> int64_t { return 0; }, Measured)) {
    Entries = tool::signaturesOf(P);
  }

  Expected<tool::Tensors> call(size_t Number,
                               const tool::Tensors &Inputs) override {
    const Entry &E = P.Entries[Number];
    for (auto [Port, Input] : llvm::zip(E.Inputs, Inputs))
      Memory.bytesOf(Port.Memory) = Input.Contents.bytes().vec();
    try {
      run(Code.Entries[Number].Steps);
    } catch (const Violation &V) {
      return makeError(V.What);
    }
    NNC_TRY(takeFault(E));
    tool::Tensors Outputs;
    for (const Port &Out : E.Outputs)
      Outputs.push_back({Out.Type, Data::from(Memory.bytesOf(Out.Memory))});
    return Outputs;
  }

private:
  Error takeFault(const Entry &E) {
    Word Fault = 0;
    forEachStage(E.Body, [&](const Stage &S) {
      for (const Store &Out : S.Stores)
        if (Out.raisesFault()) {
          uint8_t *Bytes = Memory.bytesOf(Out.Target).data();
          Fault = std::max(Fault, readWord(Scalar::I32, Bytes, 0));
          writeWord(Scalar::I32, Bytes, 0, 0);
        }
    });
    return Fault ? makeError(P.Faults[Fault - 1]) : Error::success();
  }

  void run(ArrayRef<Dispatch> Steps) {
    for (const Dispatch &S : Steps) {
      auto Holds = [&] { return Memory.bytesOf(S.Condition)[0] != 0; };
      if (S.isKernel())
        launch(S.Work, S.IsPhase);
      else if (S.isPersistent())
        run(S.Body);
      else if (S.Form == Step::If)
        run(Holds() ? S.Body : S.Else);
      for (Word I = 0; S.Counter && I < S.Counter.extent(); ++I) {
        Parameters[S.Counter] = I;
        run(S.Body);
      }
      while (S.Form == Step::While && Holds())
        run(S.Body);
    }
  }

  void launch(const Kernel &K, bool IsPhase) {
    const Target &T = Code.For;
    PhaseLayout Layout =
        IsPhase ? K.layOutAsPhase(T) : PhaseLayout{K.Groups, 1, 1};
    Expr Task = makeAxis("task", Layout.Tasks);
    StmtList Body = IsPhase ? emitPhase(K, Layout, Task, T) : emitKernel(K, T);
    bindValues(Body);
    int Items = IsPhase ? T.PersistentGroupSize : K.GroupSize;
    // Backward, as nothing may rely on the order of work-groups.
    for (int64_t Number = Layout.Tasks; Number-- > 0;) {
      Parameters[Task] = Number;
      GroupMemory OfGroup(Memory, K.Local, Items, K.GroupSize);
      WorkGroup(OfGroup, Items, Number, Parameters).run(Body);
      OfGroup.finish();
    }
    Parameters.erase(Task);
  }

  Program P;
  OpenCLProgram Code;
  GlobalMemory Memory;
  llvm::DenseMap<Expr, Word> Parameters;
};

} // namespace

std::unique_ptr<tool::Runner> makeSimulator(const Program &P, const Target &T,
                                            Tuning *Measured) {
  return std::make_unique<Simulator>(P, T, Measured);
}

} // namespace nnc::simulator
