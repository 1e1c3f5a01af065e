//===- Recurrent.cpp - RNN, GRU and LSTM ----------------------------------===//
//
// Inputs: X, the weights W and R, the biases, each item's length, the first
// states, and for LSTM the peepholes. Each direction is a loop of its own, and
// the product with W is taken before it, for all steps at once.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"
#include "../Regions.h"
#include "Products.h"

#include <functional>

namespace nnc::onnx {
namespace {

using Activation = std::function<Val(Val)>;

/// The functions that `activations` names, or else \p Defaults for each
/// direction. Those with parameters take theirs from the lists in turn.
Expected<std::vector<Activation>> readActivations(NodeReader &R,
                                                  ArrayRef<StringRef> Defaults,
                                                  size_t Directions) {
  std::vector<StringRef> Names = R.stringsAttr("activations");
  for (size_t I = Names.empty() ? 0 : Directions; I < Directions; ++I)
    llvm::append_range(Names, Defaults);
  NNC_REQUIRE(Names.size() >= Defaults.size() * Directions,
              "has {} activations, but needs {}", Names.size(),
              Defaults.size() * Directions);
  std::vector<float> AllAlphas = R.floatsAttr("activation_alpha");
  std::vector<float> AllBetas = R.floatsAttr("activation_beta");
  ArrayRef<float> Alphas = AllAlphas, Betas = AllBetas;
  auto Next = [](ArrayRef<float> &List, double Default) {
    return List.empty() ? Default : std::exchange(List, List.drop_front())[0];
  };
  std::vector<Activation> Functions;
  for (StringRef Name : Names) {
    if (Name.equals_insensitive("Sigmoid"))
      Functions.emplace_back([](Val X) { return apply("logistic", X); });
    else if (Name.equals_insensitive("Tanh"))
      Functions.emplace_back([](Val X) { return apply("tanh", X); });
    else if (Name.equals_insensitive("Relu"))
      Functions.emplace_back([](Val X) { return clamped(X, 0, INFINITY); });
    else if (Name.equals_insensitive("LeakyRelu"))
      Functions.emplace_back([Alpha = Next(Alphas, 0.01)](Val X) {
        return apply("leaky_relu", X, {{"alpha", Alpha}});
      });
    else if (Name.equals_insensitive("HardSigmoid"))
      Functions.emplace_back(
          [Alpha = Next(Alphas, 0.2), Beta = Next(Betas, 0.5)](Val X) {
            return clamped(X * Alpha + Beta, 0, 1);
          });
    else
      return fail("the activation {} is not supported", quoteName(Name));
  }
  return Functions;
}

/// W or R of one direction: floats [gates, depth], or codes [depth, gates] for
/// which the other side is quantized dynamically.
struct GateWeights {
  Val Values, Scale = {}, Zero = {};

  /// The share of \p X in \p Count columns from \p First.
  Val times(Val X, int64_t First, int64_t Count) const {
    if (!Scale)
      return matmulTransposed(X, slice(Values, 0, First, Count));
    return slice(multiplyCodes(quantizeDynamically(X), {Values, Scale, Zero}),
                 -1, First, Count);
  }
};

/// Those of \p Direction in input \p I, which is 1 for W and 2 for R.
GateWeights weightsOf(NodeReader &R, size_t I, int64_t Direction) {
  constexpr size_t FirstScale = 8;
  auto Own = [&](Val Both) {
    return Both ? gather(Both, number(R.builder(), Scalar::I64, Direction), 0)
                : Both;
  };
  size_t ScaleAt = FirstScale + 2 * (I - 1);
  return {Own(widened(R.input(I))), Own(R.input(ScaleAt)),
          Own(R.input(ScaleAt + 1))};
}

/// One direction's parameters. Gates lie side by side along the last axis.
struct Cell {
  int64_t Units;
  /// R, and its half of the biases.
  GateWeights Weights;
  Val Bias;
  /// May be null.
  Val Peepholes;
  ArrayRef<Activation> Functions;
  float Clip;

  Val gate(Val All, int64_t First, int64_t Count = 1) const {
    return slice(All, -1, First * Units, Count * Units);
  }
  /// The share of the hidden state in \p Count gates from \p First.
  Val recur(Val Hidden, int64_t First, int64_t Count) const {
    return Weights.times(Hidden, First * Units, Count * Units) +
           gate(Bias, First, Count);
  }
  Val activate(size_t Function, Val X) const {
    return Functions[Function](std::isinf(Clip) ? X : clamped(X, -Clip, Clip));
  }
};

/// A kind of cell. Its step takes the input's share of the gates and the
/// states, of which the first is the hidden one, and gives the new states.
struct CellKind {
  int64_t Gates;
  size_t States;
  ArrayRef<StringRef> Activations;
  function_ref<Vals(const Cell &, Val, ArrayRef<Val>)> Step;
};

/// The states after the last step, and then the hidden one at each step.
/// \p Shares is [steps, batch, gates]. An item's steps beyond its length leave
/// its states alone and give zeros; \p Lengths may be null.
Expected<Vals> runDirection(const CellKind &Kind, const Cell &C, Val Shares,
                            Val Lengths, ArrayRef<Val> First, bool Backward) {
  Builder &B = Shares.builder();
  DimVal Steps = Shares.extent(0);
  auto Body = [&](Val Number, ArrayRef<Val> States) -> Expected<Iteration> {
    Val Time = Backward ? (Steps - 1).value(B) - Number : Number;
    Vals Next = Kind.Step(C, gather(Shares, Time, 0), States);
    if (!Lengths)
      return Iteration{Next, {Next[0]}};
    Val IsReal = compare("less", Time, Lengths);
    Val Output = where(IsReal, Next[0], 0);
    for (auto [New, Old] : llvm::zip(Next, States))
      New = where(IsReal, New, Old);
    return Iteration{Next, {Output}};
  };
  NNC_LET(Results, buildLoop(B, Steps.value(B), {}, First, Body));
  if (Backward)
    Results.back() = reverse(Results.back(), 0);
  return Results;
}

Error readRecurrent(NodeReader &R, const CellKind &Kind) {
  Builder &B = R.builder();
  StringRef Way =
      R.choiceAttr("direction", {"forward", "reverse", "bidirectional"});
  bool IsQuantized = R.input(8) && R.input(10);
  int64_t Ways = Way == "bidirectional" ? 2 : 1;
  int64_t Units = R.input(2).dim(IsQuantized ? 1 : 2);
  auto ShapeFor = [&](int64_t Depth) {
    return IsQuantized ? Shape{Ways, Depth, Kind.Gates * Units}
                       : Shape{Ways, Kind.Gates * Units, Depth};
  };
  NNC_TRY(R.requireAttr("hidden_size", Units));
  NNC_TRY(requireRank(R.input(0), 3, "the input"));
  NNC_TRY(requireShape(R.input(1), ShapeFor(R.input(0).dim(2)), "W"));
  NNC_TRY(requireShape(R.input(2), ShapeFor(Units), "R"));
  NNC_LET(Functions, readActivations(R, Kind.Activations, Ways));
  bool BatchFirst = R.flagAttr("layout");
  auto Reordered = [&](Val X) {
    return X && BatchFirst ? moveAxis(X, 0, 1) : X;
  };
  Val X = Reordered(widened(R.input(0)));
  Val Lengths =
      R.input(4) ? unsqueeze(convert(R.input(4), Scalar::I64), 1) : Val();

  // By output: the hidden state at each step, and then each last state.
  std::vector<Vals> Parts(1 + Kind.States);
  for (int64_t I = 0; I < Ways; ++I) {
    auto Own = [&](Val Both, const ShapeVal &Dims) {
      return Both ? reshape(slice(widened(Both), 0, I, 1), Dims)
                  : zeros(B, Scalar::F32, Dims);
    };
    int64_t Width = Kind.Gates * Units;
    Val Biases = Own(R.input(3), 2 * Width);
    Cell C{
        Units,
        weightsOf(R, 2, I),
        slice(Biases, 0, Width, Width),
        R.input(7) ? Own(R.input(7), 3 * Units) : Val(),
        ArrayRef<Activation>(Functions).drop_front(I * Kind.Activations.size()),
        R.floatAttr("clip", INFINITY)};
    Val Shares =
        weightsOf(R, 1, I).times(X, 0, Width) + slice(Biases, 0, 0, Width);
    Vals First;
    for (size_t State = 0; State < Kind.States; ++State)
      First.push_back(Own(Reordered(R.input(5 + State)), {X.extent(1), Units}));
    NNC_LET(Results, runDirection(Kind, C, Shares, Lengths, First,
                                  I == 1 || Way == "reverse"));
    Parts[0].push_back(unsqueeze(Results.back(), 1));
    for (size_t State = 0; State < Kind.States; ++State)
      Parts[1 + State].push_back(unsqueeze(Results[State], 0));
  }
  Vals Outputs{moveAxis(concatenate(Parts[0], 1), 2, BatchFirst ? 0 : 2)};
  for (const Vals &State : llvm::drop_begin(Parts))
    Outputs.push_back(Reordered(concatenate(State, 0)));
  for (Val &Output : Outputs)
    Output = convert(Output, R.input(0).type());
  return R.yield(Outputs);
}

Error readRNN(NodeReader &R) {
  auto Step = [](const Cell &C, Val Share, ArrayRef<Val> States) {
    return Vals{C.activate(0, Share + C.recur(States[0], 0, 1))};
  };
  return readRecurrent(R, {1, 1, {"Tanh"}, Step});
}

/// The gates are update, reset and candidate.
Error readGRU(NodeReader &R) {
  bool ResetsLast = R.flagAttr("linear_before_reset");
  auto Step = [&](const Cell &C, Val Share, ArrayRef<Val> States) {
    Val Hidden = States[0], Recurrent = C.recur(Hidden, 0, ResetsLast ? 3 : 2);
    Val Update = C.activate(0, C.gate(Share, 0) + C.gate(Recurrent, 0));
    Val Reset = C.activate(0, C.gate(Share, 1) + C.gate(Recurrent, 1));
    Val Recalled = ResetsLast ? Reset * C.gate(Recurrent, 2)
                              : C.recur(Reset * Hidden, 2, 1);
    Val Candidate = C.activate(1, C.gate(Share, 2) + Recalled);
    return Vals{(1 - Update) * Candidate + Update * Hidden};
  };
  return readRecurrent(R, {3, 1, {"Sigmoid", "Tanh"}, Step});
}

/// The gates are input, output, forget and candidate.
Error readLSTM(NodeReader &R) {
  bool IsCoupled = R.flagAttr("input_forget");
  auto Step = [&](const Cell &C, Val Share, ArrayRef<Val> States) {
    Val Sums = Share + C.recur(States[0], 0, 4);
    auto Gate = [&](int64_t I, Val Memory) {
      Val Sum = C.gate(Sums, I);
      return C.activate(0, C.Peepholes ? Sum + C.gate(C.Peepholes, I) * Memory
                                       : Sum);
    };
    Val Input = Gate(0, States[1]);
    Val Forget = IsCoupled ? 1 - Input : Gate(2, States[1]);
    Val Memory = Forget * States[1] + Input * C.activate(1, C.gate(Sums, 3));
    return Vals{Gate(1, Memory) * C.Functions[2](Memory), Memory};
  };
  return readRecurrent(R, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, Step});
}

} // namespace

ArrayRef<OperatorEntry> recurrentEntries() {
  static constexpr OperatorEntry Table[] = {
      {"GRU", 3, 6, readGRU, "while fully_connected"},
      {"LSTM", 3, 8, readLSTM, "while fully_connected"},
      {"RNN", 3, 6, readRNN, "while fully_connected"},
      {"com.microsoft.DynamicQuantizeLSTM", 3, 12, readLSTM,
       "while batch_matmul"},
  };
  return Table;
}

} // namespace nnc::onnx
