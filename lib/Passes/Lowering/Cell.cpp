//===- Cell.cpp - The simple recurrent cells ------------------------------===//

#include "compiler/Passes/Lowering/FixedPoint.h"
#include "compiler/Passes/Lowering/Recurrence.h"

namespace nnc {
namespace {

/// Operands: the input, its weights, the recurrent weights, the bias, the
/// state, and optionally a second input and its weights.
Error lowerRnn(Lowering &L) {
  Tensor In = L.operand(0), State = L.operand(4), SecondIn = L.operand(5);
  NNC_REQUIRE(isFloat(In.type()), "the input must be of floats, not {}",
              nameOf(In.type()));
  NNC_LET(Steps, Sequence::of(L, In));
  NNC_LET(Activate, cellActivation(L));
  bool Asymmetric = L.flagAttr("asymmetric_inputs");
  Dense FromInput{L.operand(1), L.operand(3), Asymmetric};
  Dense FromState{L.operand(2), {}, Asymmetric};
  Dense FromSecondInput{L.operand(6), {}, Asymmetric};
  int64_t Units = FromInput.Bias.size();
  NNC_TRY(FromInput.check(In, Units, "the input weights"));
  NNC_TRY(Steps.checkState(L, State, Units, "the state"));
  NNC_TRY(requireType(State, In.type(), "the state"));
  NNC_TRY(FromState.check(Lowering::allocate(In.type(), Units), Units,
                          "the recurrent weights"));

  Elements First = FromInput(L, In), Second;
  if (SecondIn) {
    NNC_TRY(requireRank(SecondIn, In.rank(), "the second input"));
    NNC_TRY(conform(L, SecondIn, Steps.shape(SecondIn.dim(-1)),
                    "the second input"));
    NNC_TRY(requireType(SecondIn, In.type(), "the second input"));
    NNC_TRY(
        FromSecondInput.check(SecondIn, Units, "the second input's weights"));
    Second = FromSecondInput(L, SecondIn);
  }
  Tensor OfInputs = L.map(Steps.shape(Units), [&](const Index &At) {
    return Second ? First(At) + Second(At) : First(At);
  });
  return Steps.run(L, State, [&](Expr Time, ArrayRef<Tensor> States) {
    Elements OfState = FromState(L, States[0]);
    return SmallVector<Tensor>{L.map(States[0].extents(), [&](const Index &At) {
      Expr Sum = OfInputs(Steps.position(Time, At[0], At[1])) + OfState(At);
      return cast(In.type(), Activate(Sum));
    })};
  });
}

/// From the product of \p A and \p B to codes of \p To, through floats.
Multiplier productScale(const Tensor &A, const Tensor &B,
                        const Quantization &To) {
  return Multiplier(A.Quant.scale() * B.Quant.scale() / To.scale());
}

/// An SVDF's memory [batch, filters, length], moved on by the input's features.
Expected<Tensor> remember(Lowering &L, int64_t Filters, int64_t Length) {
  Tensor In = L.operand(0), State = L.operand(4);
  NNC_TRY(requireRank(In, 2, "the input"));
  NNC_TRY(requireShape(State, {In.dim(0), Filters * Length}, "the state"));
  Dense ToFeatures{L.operand(1), {}, L.flagAttr("asymmetric_inputs")};
  NNC_TRY(ToFeatures.check(In, Filters, "the feature weights"));
  bool IsReal = isFloat(In.type());
  NNC_TRY(requireType(State, IsReal ? In.type() : Scalar::I16, "the state"));
  NNC_REQUIRE(IsReal || !ToFeatures.Weights.Quant.isPerAxis(),
              "the feature weights must have one scale");

  Elements Features = ToFeatures(L, In);
  Tensor Newest = L.map({In.dim(0), Filters, 1}, [&](const Index &At) {
    Expr Sum = Features({At[0], At[1]});
    return IsReal ? cast(State.type(), Sum)
                  : saturate(State.type(),
                             rescale(Sum, productScale(In, ToFeatures.Weights,
                                                       State.Quant)));
  });
  Tensor Older = L.map({In.dim(0), Filters, Length - 1}, [&](const Index &At) {
    return State({At[0], At[1] * Length + At[2] + 1});
  });
  return L.concatenate({Older, Newest}, 2).withQuantization(State.Quant);
}

/// Each unit sums `rank` filters over their latest features. Operands: the
/// input, the feature weights, the time weights, an optional bias, the state.
Error lowerSvdf(Lowering &L) {
  NNC_TRY(requireFixed(L.operands()));
  Tensor OverTime = L.operand(2);
  NNC_REQUIRE(L.operand(4), "the state is missing");
  NNC_TRY(requireRank(OverTime, 2, "the time weights"));
  int64_t Filters = OverTime.dim(0), Length = OverTime.dim(1);
  int64_t Rank = L.intAttr("rank", 1);
  NNC_REQUIRE(Rank > 0 && Filters % Rank == 0 && OverTime.size() > 0,
              "time weights {} do not divide into units of rank {}",
              OverTime.extents().str(), Rank);
  NNC_REQUIRE(OverTime.type() != Scalar::C64 && !OverTime.Quant.isPerAxis(),
              "the time weights must be real, with at most one scale");
  NNC_LET(Memory, remember(L, Filters, Length));
  bool IsReal = isFloat(Memory.type());

  LinearOperands Operands{
      Memory,
      L.reshape(IsReal ? realWeights(L, OverTime) : OverTime,
                {Filters / Rank, Rank, Length}),
      L.operand(3)};
  NNC_TRY(Operands.check());
  Pairing P{{Memory.dim(0), Filters / Rank},
            {Rank, Length},
            [&](const Index &At, const Index &Tap) {
              return Index{At[0], At[1] * Rank + Tap[0], Tap[1]};
            },
            [](const Index &At, const Index &Tap) {
              return Index{At[1], Tap[0], Tap[1]};
            }};
  Elements Sums = LinearSum(L, Operands).sums(P);

  const TensorType &Out = L.resultType();
  std::function<Expr(Expr)> Finish;
  if (IsReal) {
    NNC_LET(Activate, cellActivation(L));
    Finish = [&, Activate](Expr X) { return cast(Memory.type(), Activate(X)); };
  } else {
    NNC_TRY(requirePerTensor(Out.Quant, "the result"));
    Finish = [&](Expr X) {
      X = rescale(X, productScale(Memory, OverTime, Out.Quant));
      return saturate(Scalar::I8, X + Out.Quant.zeroPoint());
    };
  }
  return L.yield(
      {L.map(P.Dims, [&](const Index &At) { return Finish(Sums(At)); }),
       L.reshape(Memory, L.operand(4).shape())});
}

/// The arithmetic of basic_lstm on one unit's gates, which run input,
/// candidate, forget, output.
struct BasicCell {
  Expr (*NewCell)(ArrayRef<Expr> Gates, Expr Cell);
  Expr (*NewHidden)(Expr OutputGate, Expr Cell);
};

constexpr BasicCell RealCell{
    [](ArrayRef<Expr> Gates, Expr Cell) {
      return cast(Cell.type(), logistic(Gates[0]) * math(Op::Tanh, Gates[1]) +
                                   logistic(Gates[2]) * Cell);
    },
    [](Expr Gate, Expr Cell) {
      return cast(Cell.type(), logistic(Gate) * math(Op::Tanh, widen(Cell)));
    }};

/// Gates are in Q3.12, the cell in Q4.11, and data in Q7 around 128.
constexpr BasicCell QuantizedCell{
    [](ArrayRef<Expr> Gates, Expr Cell) {
      Expr Added = multiplyQ15(logisticQ15(Gates[0], 3), tanhQ15(Gates[1], 3));
      Expr Kept = multiplyQ15(logisticQ15(Gates[2], 3), Cell);
      return saturate(Scalar::I16, shiftRightRounding(Added, 4) + Kept);
    },
    [](Expr Gate, Expr Cell) {
      Expr Squashed = tanhQ15(shiftLeftSaturating(Cell, 1, Scalar::I16), 3);
      Expr Shown = multiplyQ15(logisticQ15(Gate, 3), Squashed);
      return saturate(Scalar::U8, shiftRightRounding(Shown, 8) + 128);
    }};

/// As rescale(), but the second rounding also takes ties upward.
Expr rescaleTiesUpward(Expr X, Multiplier By) {
  if (By.Exponent >= 0)
    return rescale(X, By);
  Expr High = rescale(X, Multiplier(By.Mantissa, 0));
  return ((High >> (-By.Exponent - 1)) + 1) >> 1;
}

/// basic_lstm's gates, from its input and hidden state side by side. With
/// `ties_upward`, they are rounded as TFLite's matrix library rounds.
Expected<Tensor> basicGates(Lowering &L, Tensor Joined, int64_t Cells) {
  Dense ToGates{L.operand(2), L.operand(3)};
  bool IsReal = isFloat(Joined.type());
  if (!IsReal) {
    Joined.Quant = {{0x1p-7F}, {128}};
    NNC_TRY(requireType(Joined, Scalar::U8, "a quantized input"));
    NNC_TRY(requirePerTensor(ToGates.Weights.Quant, "the weights"));
    NNC_TRY(requirePerTensor(ToGates.Bias.Quant, "the bias"));
    NNC_REQUIRE(L.resultType(1).Quant.scale() == 0x1p-11F,
                "the cell state's scale must be 2^-11, not {}",
                L.resultType(1).Quant.scale());
  }
  NNC_TRY(ToGates.check(Joined, 4 * Cells, "the weights"));
  Elements Sums = ToGates(L, Joined);
  Multiplier ToQ12(0x1p12 * ToGates.Bias.Quant.scale());
  bool TiesUpward = !IsReal && L.flagAttr("ties_upward");
  return L.map({Joined.dim(0), 4 * Cells}, [&](const Index &At) {
    if (IsReal)
      return Sums(At);
    return saturate(Scalar::I16, TiesUpward ? rescaleTiesUpward(Sums(At), ToQ12)
                                            : rescale(Sums(At), ToQ12));
  });
}

/// One step of a plain LSTM whose weights are one matrix. Operands: the input,
/// the hidden state, the weights, the bias, the cell state. Results: the two
/// states, the input joined with the old hidden state, and the gates.
Error lowerBasicLstm(Lowering &L) {
  Tensor In = L.operand(0), Hidden = L.operand(1), Cell = L.operand(4);
  bool IsReal = isFloat(In.type());
  NNC_TRY(requireRank(In, 2, "the input"));
  NNC_TRY(requireFixed(L.operands()));
  NNC_TRY(requireRank(Cell, 2, "the cell state"));
  int64_t Cells = Cell.dim(1);
  NNC_TRY(requireShape(Cell, {In.dim(0), Cells}, "the cell state"));
  NNC_TRY(
      requireType(Cell, IsReal ? In.type() : Scalar::I16, "the cell state"));
  NNC_TRY(requireShape(Hidden, Cell.shape(), "the hidden state"));
  NNC_TRY(requireType(Hidden, In.type(), "the hidden state"));
  // As one map, this fuses into the product that reads it.
  int64_t Features = In.dim(1);
  Tensor Joined = L.map({In.dim(0), Features + Cells}, [&](const Index &At) {
    return select(At[1] < Features, In.padded(At, 0),
                  Hidden.padded({At[0], At[1] - Features}, 0));
  });
  NNC_LET(Gates, basicGates(L, Joined, Cells));

  const BasicCell &Rule = IsReal ? RealCell : QuantizedCell;
  auto Gate = [&](int G, const Index &At) {
    return Gates({At[0], G * Cells + At[1]});
  };
  Tensor NewCell = L.map(Cell.shape(), [&](const Index &At) {
    return Rule.NewCell({Gate(0, At), Gate(1, At), Gate(2, At)}, Cell(At));
  });
  Tensor NewHidden = L.map(Cell.shape(), [&](const Index &At) {
    return Rule.NewHidden(Gate(3, At), NewCell(At));
  });
  return L.yield({NewHidden, NewCell, Joined, Gates});
}

/// Linear attention with the gated delta rule. Each head's state S is a matrix
/// from keys to values. A token makes it `S' + k (v - k S') rate`, where `S' =
/// S exp(decay)`, and gives `q S`.
///
/// Operands: queries, keys and values [batch, heads, tokens, width], rates and
/// decays [batch, heads, tokens], and the state. Consecutive heads may share
/// their queries and keys.
Error lowerGatedDeltaRule(Lowering &L) {
  Tensor Queries = L.operand(0), Keys = L.operand(1), Values = L.operand(2),
         Rates = L.operand(3), Decays = L.operand(4), State = L.operand(5);
  NNC_TRY(requireFixed(L.operands()));
  for (const Tensor &Operand : L.operands())
    NNC_TRY(requireType(Operand, Scalar::F32, "each operand"));
  NNC_TRY(requireRank(Keys, 4, "the keys"));
  NNC_TRY(requireRank(Values, 4, "the values"));
  int64_t Batch = Values.dim(0), Heads = Values.dim(1), Tokens = Values.dim(2),
          Groups = Keys.dim(1), Depth = Keys.dim(3);
  NNC_REQUIRE(Groups > 0 && Heads >= Groups && Heads % Groups == 0,
              "{} heads cannot share {} heads of keys", Heads, Groups);
  for (const Tensor &Side : {Queries, Keys})
    NNC_TRY(requireShape(Side, {Batch, Groups, Tokens, Depth},
                         "the queries and the keys"));
  for (const Tensor &Gate : {Rates, Decays})
    NNC_TRY(
        requireShape(Gate, {Batch, Heads, Tokens}, "the rates and the decays"));
  NNC_TRY(
      requireShape(State, {Batch, Heads, Depth, Values.dim(3)}, "the state"));

  Shape Row{Batch, Heads, Values.dim(3)};
  Tensor Output = Lowering::allocate(Scalar::F32, Values.shape());
  auto Step = [&](Expr Time, const Tensor &Old) {
    auto OfHead = [&](const Tensor &Side, const Index &At, Expr Along) {
      return Side({At[0], At[1] / (Heads / Groups), Time, Along});
    };
    auto Times = [&](const Tensor &Side, const Tensor &Matrix) {
      return L.reduce(
          Combiner::Sum, Row, {Depth}, [&](const Index &At, const Index &R) {
            return OfHead(Side, At, R[0]) * Matrix({At[0], At[1], R[0], At[2]});
          });
    };
    Tensor Recalled = Times(Keys, Old);
    Tensor New = L.map(Old.shape(), [&](const Index &At) {
      Index Token{At[0], At[1], Time};
      Expr Kept = math(Op::Exp, Decays(Token));
      Expr Missing = Values({At[0], At[1], Time, At[3]}) -
                     Recalled({At[0], At[1], At[3]}) * Kept;
      return Old(At) * Kept + OfHead(Keys, At, At[2]) * Missing * Rates(Token);
    });
    Tensor Answer = Times(Queries, New);
    L.scatter(Output, Row, {}, [&](const Index &At, const Index &) {
      return Lowering::Update{{At[0], At[1], Time, At[2]}, Answer(At)};
    });
    return New;
  };
  if (Tokens == 1)
    return L.yield({Output, Step(0, State)});
  State = L.variable(State);
  L.repeat(Tokens, [&](Expr Time) { L.assign(State, Step(Time, State)); });
  return L.yield({Output, State});
}

} // namespace

ArrayRef<Operator> cellOperators() {
  static constexpr Operator Table[] = {
      {"rnn", 5, 7, 2, lowerRnn},
      {"svdf", 3, 5, 2, lowerSvdf},
      {"gated_delta_rule", 6, 6, 2, lowerGatedDeltaRule},
      {"basic_lstm", 5, 5, 4, lowerBasicLstm},
  };
  return Table;
}

} // namespace nnc
