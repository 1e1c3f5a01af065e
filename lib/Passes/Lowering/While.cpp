//===- While.cpp - Loops over a function ----------------------------------===//
//
// `while` calls `body` on its operands for as long as `condition` holds of
// them. A loop that asks the device about its condition waits for it at every
// iteration, so one whose count follows from constants becomes a repeat.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Indexing.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc {
namespace {

/// The only element of \p T after \p Steps, in terms of what was there before
/// them. Null unless they are a few maps, which have no effect besides.
Expr valueAfter(const Block &Steps, const Tensor &T) {
  constexpr size_t MaxSteps = 32;
  if (Steps.size() > MaxSteps)
    return {};
  for (const Step &Next : Steps) {
    const Stage &S = Next.Work;
    if (S.Form != Stage::Map || S.Stores.size() != 1 ||
        !S.definesWhole(S.Stores[0]) || S.points() != 1 ||
        S.Stores[0].Target->Kind != Storage::Temporary)
      return {};
  }
  Expr Value = T.flat(0);
  for (const Step &Earlier : llvm::reverse(Steps)) {
    const Store &Out = Earlier.Work.Stores[0];
    Value = rewrite(Value, [&](Expr E) {
      return E.buffer() == Out.Target ? Out.Value : E;
    });
  }
  return Value;
}

class WhileLowering {
public:
  WhileLowering(Lowering &L, const Function &Body)
      : L(L), Body(Body), Condition(L.stringAttr("condition")),
        Current(L.operands().vec()), Steps(Current.size()),
        Producers(Body.Values.size()), Invariants(Body.Values.size()) {}

  Error run() {
    findCounters();
    NNC_LET(Count, countIterations());
    NNC_TRY(Count ? lowerCounted(*Count) : lowerUncounted());
    return L.yield(Current);
  }

private:
  /// What the body passes on unchanged stays what it is: weights stay constant.
  bool isInvariant(size_t I) const {
    return Body.Results[I] == Body.Arguments[I];
  }

  /// The value of \p Id in the body, if it is one known plain integer.
  Expr knownInteger(ValueId Id) const {
    const Value &V = Body.Values[Id];
    return knownInteger(
        V.Constant ? L.constant(V.Type.Element, V.Type.Dims, V.Constant)
                   : Invariants[Id]);
  }
  Expr knownInteger(const Tensor &T) const {
    bool IsPlain = T && T.size() == 1 && !T.Quant &&
                   (T.type() == Scalar::I32 || T.type() == Scalar::I64);
    return IsPlain && L.evaluate(T) ? elementOf(L, T, 0) : Expr();
  }

  /// What each iteration adds to operand \p I, if that is known.
  Expr stepOf(size_t I) const {
    const Node *N = Producers[Body.Results[I]];
    if (!N || N->Operands.size() != 2 || N->Attrs.count("activation") ||
        llvm::is_contained(N->Operands, NoValue) || !knownInteger(Current[I]))
      return {};
    ValueId Own = Body.Arguments[I], A = N->Operands[0], B = N->Operands[1];
    if (N->Operator == "add" && (A == Own || B == Own))
      return knownInteger(A == Own ? B : A);
    Expr Less = N->Operator == "sub" && A == Own ? knownInteger(B) : Expr();
    return Less ? -Less : Less;
  }

  void findCounters() {
    for (const Node &N : Body.Nodes)
      for (ValueId Id : N.Results)
        Producers[Id] = &N;
    for (size_t I = 0; I < Current.size(); ++I)
      if (isInvariant(I))
        Invariants[Body.Arguments[I]] = Current[I];
    for (size_t I = 0; I < Current.size(); ++I)
      Steps[I] = stepOf(I);
  }

  /// \p Operands, with the counters as they are after \p Done iterations.
  std::vector<Tensor> withCounters(std::vector<Tensor> Operands, Expr Done) {
    for (size_t I = 0; I < Operands.size(); ++I)
      if (Tensor First = L.operand(I); Steps[I])
        Operands[I] = L.map(First.shape(), [&](const Index &) {
          return cast(First.type(), knownInteger(First) + Steps[I] * Done);
        });
    return Operands;
  }

  Expected<Tensor> callCondition(ArrayRef<Tensor> Operands) {
    NNC_LET(Results, L.call(Condition, Operands));
    NNC_REQUIRE(Results.size() == 1 && Results[0].size() == 1 &&
                    Results[0].type() == Scalar::Bool,
                "the condition must give one bool");
    return Results[0];
  }

  /// Whether the loop goes on after \p Done iterations; null if that is no
  /// plain expression.
  Expected<Expr> goesOnAfter(Expr Done) {
    std::vector<Tensor> Operands = Current;
    for (size_t I = 0; I < Operands.size(); ++I)
      if (!isInvariant(I))
        Operands[I] = L.allocate(Current[I].type(), Current[I].shape());
    std::optional<Expected<Tensor>> Holds;
    Block Trial = L.capture(
        [&] { Holds.emplace(callCondition(withCounters(Operands, Done))); });
    NNC_TRY(Holds->takeError());
    return valueAfter(Trial, **Holds);
  }

  /// The first iteration at which the condition fails, if constants decide it.
  Expected<std::optional<int64_t>> countIterations() {
    constexpr int64_t Limit = MaxLoopIterations;
    Expr Done = makeAxis("done", Limit + 1);
    NNC_LET(Outcome, goesOnAfter(Done));
    Expr GoesOn = Outcome;
    if (!GoesOn)
      return std::nullopt;
    // Most loops are short, so few iterations are tried first.
    for (int64_t Tried : {Limit >> 10, Limit + 1}) {
      Tensor First;
      L.capture([&] {
        First = L.reduce(
            Combiner::Min, {}, Tried, [&](const Index &, const Index &At) {
              return select(substitute(GoesOn, Done, At[0]), Tried, At[0]);
            });
      });
      Data Known = L.evaluate(First);
      if (!Known)
        return std::nullopt;
      if (int64_t Count = Known.intAt(First.type(), 0); Count < Tried)
        return Count;
    }
    return fail("the loop does not end within {} iterations, the limit", Limit);
  }

  /// Whether operand \p I needs memory that lasts from one iteration to the
  /// next.
  bool isCarried(size_t I) const { return !isInvariant(I) && !Steps[I]; }

  void makeVariables() {
    for (size_t I = 0; I < Current.size(); ++I)
      if (isCarried(I))
        Current[I] = L.variable(Current[I]);
  }

  Error iterate(ArrayRef<Tensor> Operands) {
    NNC_LET(Next, L.call(Body.Name, Operands));
    llvm::DenseSet<const Buffer *> Variables;
    for (size_t I = 0; I < Next.size(); ++I)
      if (isCarried(I))
        Variables.insert(Current[I].Memory);
    for (size_t I = 0; I < Next.size(); ++I) {
      std::string Role = format("as before the iteration, operand {}", I);
      NNC_TRY(requireType(Next[I], Current[I].type(), Role));
      NNC_TRY(requireShape(Next[I], Current[I].shape(), Role));
      // The body may swap its operands.
      if (Variables.count(Next[I].Memory))
        Next[I] = L.copy(Next[I]);
    }
    for (size_t I = 0; I < Next.size(); ++I)
      if (isCarried(I))
        L.assign(Current[I], Next[I]);
    return Error::success();
  }

  Error lowerCounted(int64_t Count) {
    if (Count == 0)
      return Error::success();
    makeVariables();
    std::optional<Error> Problem;
    L.repeat(Count, [&](Expr Done) {
      Problem = iterate(withCounters(Current, Done));
    });
    Current = withCounters(Current, Count);
    return std::move(*Problem);
  }

  Error lowerUncounted() {
    Steps.assign(Current.size(), Expr());
    makeVariables();
    Tensor GoesOn = L.allocate(Scalar::Bool, {});
    auto Test = [&]() -> Error {
      NNC_LET(Holds, callCondition(Current));
      L.assign(GoesOn, L.reshape(Holds, {}));
      return Error::success();
    };
    NNC_TRY(Test());
    std::optional<Error> Problem;
    L.loopWhile(GoesOn, [&] {
      Error InBody = iterate(Current);
      Problem = InBody ? std::move(InBody) : Test();
    });
    return std::move(*Problem);
  }

  Lowering &L;
  const Function &Body;
  std::string Condition;
  std::vector<Tensor> Current;
  /// By operand: null unless it is a counter.
  std::vector<Expr> Steps;
  /// By the body's ValueId.
  std::vector<const Node *> Producers;
  std::vector<Tensor> Invariants;
};

Error lowerWhile(Lowering &L) {
  NNC_LET(Body, L.findFunction(L.stringAttr("body")));
  size_t Count = L.operands().size();
  NNC_REQUIRE(Body->Arguments.size() == Count && Body->Results.size() == Count,
              "the body must take and give {} values, not {} and {}", Count,
              Body->Arguments.size(), Body->Results.size());
  return WhileLowering(L, *Body).run();
}

} // namespace

ArrayRef<Operator> whileOperators() {
  static constexpr Operator Table[] = {
      {"while", 0, Operator::Variadic, Operator::Variadic, lowerWhile},
  };
  return Table;
}

} // namespace nnc
