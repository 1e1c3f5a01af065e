//===- Regions.cpp - Branches and loops as functions of values ------------===//

#include "Regions.h"

#include "llvm/ADT/DenseSet.h"

namespace nnc::onnx {
namespace {

/// Those of \p Candidates that are not among \p Known, each once.
Vals without(ArrayRef<Val> Candidates, ArrayRef<Val> Known) {
  llvm::DenseSet<const void *> Seen;
  for (Val X : Known)
    Seen.insert(X.key());
  Vals Rest;
  for (Val X : Candidates)
    if (Seen.insert(X.key()).second)
      Rest.push_back(X);
  return Rest;
}

Error requireSameTypes(ArrayRef<Val> A, ArrayRef<Val> B, StringRef Sides) {
  NNC_REQUIRE(A.size() == B.size(), "{} have {} and {} values", Sides, A.size(),
              B.size());
  for (size_t I = 0; I < A.size(); ++I)
    NNC_REQUIRE(A[I].type() == B[I].type() && A[I].shape() == B[I].shape(),
                "{} must agree on every shape, but value {} is {}{} and {}{}",
                Sides, I, nameOf(A[I].type()), formatList(A[I].shape()),
                nameOf(B[I].type()), formatList(B[I].shape()));
  return Error::success();
}

bool isKnownTrue(Val Condition) {
  return !Condition || uniformValue(Condition).value_or(0) != 0;
}

/// The values that a loop carries: before it, in its body, and after the body.
class LoopBuilder {
public:
  LoopBuilder(Builder &B, Val Count) : B(B), Count(Count) {}

  Expected<Vals> run(Val GoesOn, ArrayRef<Val> Initial, IterationFn Body) {
    B.enter();
    Error Outcome = fillBody(GoesOn, Initial, Body);
    Region &BodyRegion = B.leave(Next);
    NNC_TRY(std::move(Outcome));
    // The lists that collect start as zeros, which are made outside the body.
    for (size_t I = 0; I < First.size(); ++I)
      if (!First[I])
        First[I] = zeros(B, Current[I].type(), Current[I].shape());

    B.enter();
    Val Holds = Flag ? Flag : number(B, Scalar::Bool, 1);
    if (Count)
      Holds = Holds & compare("less", Counter, Count);
    Region &Condition = B.leave(Holds);

    Vals Free = BodyRegion.FreeValues;
    Free.append(Condition.FreeValues);
    Vals Invariants = without(Free, Current);
    First.append(Invariants);
    Current.append(Invariants);
    Vals Results =
        B.emitCall("while", First, First,
                   {{"condition", B.define(Condition, Current)},
                    {"body", B.define(BodyRegion, Current, Invariants)}});
    Results.resize(ResultCount);
    return Results;
  }

private:
  Val carry(Val Start, Scalar Type, ArrayRef<int64_t> Dims) {
    First.push_back(Start);
    return Current.emplace_back(B.parameter(Type, Dims));
  }

  Error fillBody(Val GoesOn, ArrayRef<Val> Initial, IterationFn Body) {
    for (Val X : Initial)
      carry(X, X.type(), X.shape());
    Counter = B.parameter(Scalar::I64, {});
    NNC_LET(Step, Body(Counter, Current));
    NNC_TRY(requireSameTypes(Initial, Step.Carried,
                             "the start and the end of an iteration"));
    Next = Step.Carried;
    bool IsCounted = isKnownTrue(GoesOn) && isKnownTrue(Step.GoesOn);
    if (!Step.Collected.empty())
      NNC_TRY(collect(Step.Collected, IsCounted));
    ResultCount = Next.size();

    First.push_back(number(B, Scalar::I64, 0));
    Current.push_back(Counter);
    Next.push_back(Counter + 1);
    if (!IsCounted) {
      Val True = number(B, Scalar::Bool, 1);
      Flag = carry(GoesOn ? GoesOn : True, Scalar::Bool, {});
      Next.push_back(Step.GoesOn ? reshape(Step.GoesOn, {}) : True);
    }
    return Error::success();
  }

  Error collect(ArrayRef<Val> Rows, bool IsCounted) {
    std::optional<double> Length = Count ? uniformValue(Count) : std::nullopt;
    NNC_REQUIRE(IsCounted && Length,
                "the shape of its result depends on the data");
    for (Val Row : Rows) {
      Shape Dims = Row.shape();
      Dims.insert(Dims.begin(),
                  int64_t(std::clamp(*Length, 0.0, double(MaxElements))));
      Val List = carry({}, Row.type(), Dims);
      Next.push_back(apply("replace_row", {List, unsqueeze(Row, 0), Counter}));
    }
    return Error::success();
  }

  Builder &B;
  Val Count, Counter, Flag;
  Vals First, Current, Next;
  size_t ResultCount = 0;
};

} // namespace

Expected<Vals> buildBranch(Val Condition, BranchFn Then, BranchFn Else) {
  NNC_REQUIRE(Condition.type() == Scalar::Bool && Condition.size() == 1,
              "the condition must be one bool");
  if (std::optional<double> Holds = uniformValue(Condition))
    return *Holds != 0 ? Then() : Else();

  Builder &B = Condition.builder();
  SmallVector<Region *, 2> Sides;
  SmallVector<Vals, 2> Results;
  Vals Free;
  for (BranchFn Side : {Then, Else}) {
    B.enter();
    Expected<Vals> Given = Side();
    Sides.push_back(&B.leave(Given ? *Given : Vals()));
    NNC_TRY(Given.takeError());
    Results.push_back(*Given);
    Free.append(Sides.back()->FreeValues);
  }
  NNC_TRY(requireSameTypes(Results[0], Results[1], "the branches"));
  Vals Arguments = without(Free, {}), Operands{Condition};
  Operands.append(Arguments);
  return B.emitCall("if", Operands, Results[0],
                    {{"then", B.define(*Sides[0], Arguments)},
                     {"else", B.define(*Sides[1], Arguments)}});
}

Expected<Vals> buildLoop(Builder &B, Val Count, Val GoesOn,
                         ArrayRef<Val> Initial, IterationFn Body) {
  return LoopBuilder(B, Count).run(GoesOn, Initial, Body);
}

} // namespace nnc::onnx
