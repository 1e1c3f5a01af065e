//===- Recurrent.cpp - Entries for recurrent operators --------------------===//
//
// TFLite updates a state in its input tensor; here the new value is one more
// result. A bidirectional operator becomes one node for each direction.
//
//===----------------------------------------------------------------------===//

#include "Reader.h"

namespace nnc::tflite {
namespace {

bool hasIntegerInput(const OperatorReader &R) {
  return R.operandType(0) && !isFloat(R.operandType(0)->Element);
}

/// TFLite's integer kernels apply no activation but their own.
template <typename Options> const Options &readCell(OperatorReader &R) {
  const auto &O = R.options<Options>();
  if (!hasIntegerInput(R))
    R.setActivation(O.fused_activation_function());
  R.setFlag("asymmetric_inputs", O.asymmetric_quantize_inputs());
  return O;
}

template <typename Options> const Options &readLstmCell(OperatorReader &R) {
  const Options &O = readCell<Options>(R);
  if (O.cell_clip() != 0)
    R.set("cell_clip", O.cell_clip());
  if (O.proj_clip() != 0)
    R.set("projection_clip", O.proj_clip());
  return O;
}

/// Makes the operands \p States results too, if the operator has no more than
/// \p Operands and exactly \p Outputs.
bool writeStates(OperatorReader &R, size_t Operands, size_t Outputs,
                 ArrayRef<size_t> States) {
  const Node &N = R.node();
  if (N.Operands.size() > Operands || N.Results.size() != Outputs) {
    R.refuse(format("it must have at most {} inputs, and {} outputs", Operands,
                    Outputs));
    return false;
  }
  for (size_t State : States)
    R.writeBack(State);
  return N.Results.size() == Outputs + States.size();
}

/// An integer LSTM's intermediates hold the scales of its four gates, and the
/// quantization of its hidden value.
void readLstmStates(OperatorReader &R) {
  writeStates(R, 24, 1, {18, 19});
  if (!hasIntegerInput(R))
    return;
  std::vector<Quantization> Inner = R.intermediates();
  if (Inner.size() != 5)
    return R.refuse(format("an integer LSTM must have 16-bit gates, and so 5 "
                           "intermediate tensors, not {}",
                           Inner.size()));
  if (R.operandType(21))
    R.set("gate_scales", ArrayRef<float>({Inner[0].scale(), Inner[1].scale(),
                                          Inner[2].scale(), Inner[3].scale()}));
  R.set("hidden_scale", Inner[4].scale());
  // Ahead of a projection, TFLite writes and reads with the opposite one.
  bool Projects = R.operandType(16) != nullptr;
  R.set("hidden_zero_point", int64_t(Projects ? -1 : 1) * Inner[4].zeroPoint());
  R.setFlag("short_peepholes", Projects && R.operandType(10));
}

/// Adds a node of the operator's own origin, ahead of the operator's node.
void addNode(OperatorReader &R, StringRef Operator, ArrayRef<ValueId> Operands,
             ArrayRef<ValueId> Results, Attributes Attrs) {
  R.subgraph().F.Nodes.push_back({Operator.str(),
                                  {Operands.begin(), Operands.end()},
                                  {Results.begin(), Results.end()},
                                  std::move(Attrs),
                                  R.node().Source});
}

/// The first two outputs are also the new states.
void readBasicLstm(OperatorReader &R) {
  if (!writeStates(R, 5, 4, {1, 4}))
    return;
  Node &N = R.node();
  ArrayRef<ValueId> Results = N.Results;
  R.setFlag("ties_upward", hasIntegerInput(R));
  addNode(R, "basic_lstm", N.Operands, Results.take_front(4), N.Attrs);
  for (int State : {0, 1}) {
    const Shape &Dims = R.subgraph().F.Values[Results[4 + State]].Type.Dims;
    addNode(R, "reshape", Results[State], Results[4 + State],
            {{"shape", std::vector<int64_t>(Dims.begin(), Dims.end())}});
  }
  N.Operator.clear();
}

void readLstm(OperatorReader &R) {
  schema::LSTMKernelType Kind = R.options<schema::LSTMOptions>().kernel_type();
  if (Kind == schema::LSTMKernelType::BASIC)
    return readBasicLstm(R);
  if (Kind != schema::LSTMKernelType::FULL)
    return R.refuse(format("there is no kernel type {}", int(Kind)));
  readLstmCell<schema::LSTMOptions>(R);
  R.setFlag("time_major",
            R.operandType(0) && R.operandType(0)->Dims.size() > 2);
  readLstmStates(R);
}

/// Diagonal recurrent weights are told by their rank.
void readSequenceLstm(OperatorReader &R) {
  const auto &O = readLstmCell<schema::UnidirectionalSequenceLSTMOptions>(R);
  R.setFlag("time_major", O.time_major());
  readLstmStates(R);
}

void readRnn(OperatorReader &R) {
  readCell<schema::RNNOptions>(R);
  writeStates(R, 5, 1, 4);
}

void readSequenceRnn(OperatorReader &R) {
  R.setFlag("time_major", readCell<schema::SequenceRNNOptions>(R).time_major());
  writeStates(R, 5, 1, 4);
}

void readSvdf(OperatorReader &R) {
  R.set("rank", readCell<schema::SVDFOptions>(R).rank());
  writeStates(R, 5, 1, 4);
}

/// One direction's operands after its input, each in its operator's order.
struct Direction {
  SmallVector<ValueId> Own;
  SmallVector<ValueId> SecondInputWeights;
};

/// A second input that has no weights is the backward direction's own input.
void splitDirections(OperatorReader &R, ValueId SecondInput, bool Merge,
                     llvm::function_ref<Direction(int Backward)> OperandsOf) {
  Node &N = R.node();
  Function &F = R.subgraph().F;
  ArrayRef<ValueId> States =
      ArrayRef<ValueId>(N.Results).drop_front(Merge ? 1 : 2);
  SmallVector<ValueId, 2> Outputs;
  for (int Backward : {0, 1}) {
    Direction D = OperandsOf(Backward);
    SmallVector<ValueId> Operands{N.Operands[0]};
    Operands.append(D.Own);
    if (D.SecondInputWeights.back() != NoValue) {
      Operands.push_back(SecondInput);
      Operands.append(D.SecondInputWeights);
    } else if (Backward && SecondInput != NoValue) {
      Operands[0] = SecondInput;
    }
    Outputs.push_back(Merge ? F.addValue(F.Values[N.Results[0]])
                            : N.Results[Backward]);
    SmallVector<ValueId> Results{Outputs.back()};
    size_t Each = States.size() / 2;
    llvm::append_range(Results, States.slice(Backward * Each, Each));
    R.setFlag("reverse", Backward);
    addNode(R, N.Operator, Operands, Results, N.Attrs);
  }
  if (Merge)
    addNode(R, "concatenate", Outputs, N.Results[0], {{"axis", int64_t(2)}});
  N.Operator.clear();
}

SmallVector<ValueId> operandRange(const Node &N, size_t First, size_t Count) {
  return {N.Operands.begin() + First, N.Operands.begin() + First + Count};
}

void readBidirectionalRnn(OperatorReader &R) {
  const auto &O = readCell<schema::BidirectionalSequenceRNNOptions>(R);
  R.setFlag("time_major", O.time_major());
  if (!writeStates(R, 12, O.merge_outputs() ? 1 : 2, {4, 8}))
    return;
  Node &N = R.node();
  N.Operands.resize(12, NoValue);
  splitDirections(R, N.Operands[9], O.merge_outputs(), [&](int Backward) {
    return Direction{operandRange(N, 1 + 4 * Backward, 4),
                     operandRange(N, 10 + Backward, 1)};
  });
}

void readBidirectionalLstm(OperatorReader &R) {
  const auto &O = readLstmCell<schema::BidirectionalSequenceLSTMOptions>(R);
  R.setFlag("time_major", O.time_major());
  if (!writeStates(R, 48, O.merge_outputs() ? 1 : 2, {35, 36, 37, 38}))
    return;
  Node &N = R.node();
  N.Operands.resize(48, NoValue);
  splitDirections(R, N.Operands[39], O.merge_outputs(), [&](int Backward) {
    SmallVector<ValueId> Own = operandRange(N, 1 + 17 * Backward, 17);
    Own.append(operandRange(N, 35 + 2 * Backward, 2));
    // It has no layer normalization.
    Own.append(4, NoValue);
    return Direction{Own, operandRange(N, 40 + 4 * Backward, 4)};
  });
}

} // namespace

ArrayRef<ImportEntry> recurrentEntries() {
  static constexpr ImportEntry Table[] = {
      {Builtin::BIDIRECTIONAL_SEQUENCE_LSTM, "lstm", readBidirectionalLstm},
      {Builtin::BIDIRECTIONAL_SEQUENCE_RNN, "rnn", readBidirectionalRnn},
      {Builtin::LSTM, "lstm", readLstm},
      {Builtin::RNN, "rnn", readRnn},
      {Builtin::SVDF, "svdf", readSvdf},
      {Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM, "lstm", readSequenceLstm},
      {Builtin::UNIDIRECTIONAL_SEQUENCE_RNN, "rnn", readSequenceRnn},
      // Its options only choose among LiteRT's kernels.
      {"gated_delta_update", "gated_delta_rule"},
  };
  return Table;
}

} // namespace nnc::tflite
