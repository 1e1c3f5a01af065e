//===- ProgramBuilder.cpp - Writing the tensor level ----------------------===//

#include "compiler/IR/ProgramBuilder.h"

#include "llvm/Support/MathExtras.h"

namespace nnc {
namespace {

/// \p Axes as a lowering sees them: one of extent 1 is just 0.
Index positionOf(ArrayRef<Expr> Axes) {
  Index At;
  for (Expr Axis : Axes)
    At.push_back(Axis.extent() <= 1 ? Expr(0) : Axis);
  return At;
}

/// The axes of an empty or oversized stage only serve to find its type.
Index axesFor(StringRef Prefix, ArrayRef<int64_t> Extents) {
  Shape Usable;
  for (int64_t Extent : Extents)
    Usable.push_back(std::min(Extent, MaxElements));
  Index Axes = makeAxes(Prefix, Usable);
  assert(llvm::all_of(Extents, [](int64_t Extent) { return Extent >= 0; }));
  return Axes;
}

/// Bounds that also hold for every partial result, in whatever order.
Range boundReduction(const Stage &S, Scalar Type) {
  Stage Typed = S;
  Typed.Result = makeVariable("acc", Type);
  Range Term = Typed.term().range();
  if (S.How == Combiner::Min || S.How == Combiner::Max)
    return Term;
  int64_t Count = elementCount(extentsOf(S.InnerAxes));
  Range Sum;
  if (S.How == Combiner::Product ||
      llvm::MulOverflow(std::min<int64_t>(Term.Min, 0), Count, Sum.Min) ||
      llvm::MulOverflow(std::max<int64_t>(Term.Max, 0), Count, Sum.Max) ||
      !rangeOf(Type).contains(Sum))
    return {};
  return Sum;
}

} // namespace

Expr Tensor::broadcast(ArrayRef<Expr> At) const {
  assert(int(At.size()) >= rank());
  Index Own(At.end() - rank(), At.end());
  for (int I = 0; I < rank(); ++I)
    if (dim(I) == 1)
      Own[I] = 0;
  return (*this)(Own);
}

Expr Tensor::padded(ArrayRef<Expr> At, Expr Fill) const {
  // No cast gives a complex number.
  Fill = Fill.asInt() ? constantOf(type(), *Fill.asInt()) : cast(type(), Fill);
  return guard(inBounds(At, shape()), (*this)(At), Fill);
}

Tensor ProgramBuilder::constant(Scalar Type, ArrayRef<int64_t> Dims,
                                Data Contents) {
  return {
      Buffer::create({"const", Storage::Constant, Type,
                      Shape(Dims.begin(), Dims.end()), std::move(Contents)})};
}

Tensor ProgramBuilder::table(Scalar Type, ArrayRef<int64_t> Values) {
  return constant(Type, int64_t(Values.size()), Data::fromInts(Type, Values));
}

Tensor ProgramBuilder::table(ArrayRef<float> Values) {
  return constant(Scalar::F32, int64_t(Values.size()),
                  Data::from(Values.vec()));
}

Tensor ProgramBuilder::allocate(Scalar Type, ArrayRef<int64_t> Dims) {
  return {Buffer::create(
      {"var", Storage::Temporary, Type, Shape(Dims.begin(), Dims.end())})};
}

void ProgramBuilder::append(Stage S) {
  int64_t Points = elementCount(extentsOf(S.Axes));
  int64_t Inner = elementCount(extentsOf(S.InnerAxes));
  if (Points >= MaxElements || Inner >= MaxElements) {
    Oversized = true;
    return;
  }
  if (Points == 0 || Inner == 0)
    return;
  if (CurrentOrigin)
    S.Origins = {*(S.MainOrigin = CurrentOrigin)};
  Current.push_back(Step::compute(std::move(S)));
}

Tensor ProgramBuilder::define(Stage S, Expr Value) {
  Buffer Description{"t", Storage::Temporary, Value.type(), extentsOf(S.Axes)};
  // What holds of an index that is computed here also holds where it is used.
  Description.Values = Value.range();
  const Buffer *Result = Buffer::create(std::move(Description));
  S.Stores.push_back({Result, positionOf(S.Axes), Value});
  noteIfKnown(Result, S);
  append(std::move(S));
  return {Result};
}

Tensor ProgramBuilder::map(ArrayRef<int64_t> Dims, IndexFn Element) {
  Stage S;
  S.Axes = axesFor("i", Dims);
  Expr Value = Element(positionOf(S.Axes));
  return define(std::move(S), Value);
}

Tensor ProgramBuilder::reduce(Combiner How, ArrayRef<int64_t> Dims,
                              ArrayRef<int64_t> Window, WindowFn Term) {
  Stage S;
  S.Axes = axesFor("i", Dims);
  Index Inner = axesFor("r", Window);
  Expr Operand = Term(positionOf(S.Axes), positionOf(Inner));
  if (Operand.type() != Scalar::Bool || How == Combiner::Sum ||
      How == Combiner::Product)
    Operand = widen(Operand);
  if (int64_t Count = elementCount(Window); Count <= 1)
    return define(S, Count ? Operand : identityOf(How, Operand.type()));
  S.Form = Stage::Reduce;
  llvm::copy_if(Inner, std::back_inserter(S.InnerAxes),
                [](Expr Axis) { return Axis.extent() > 1; });
  S.How = How;
  S.Operand = Operand;
  S.Result =
      makeVariable("acc", Operand.type(), boundReduction(S, Operand.type()));
  return define(S, S.Result);
}

Tensor ProgramBuilder::contract(Scalar Sum, ArrayRef<int64_t> Dims,
                                ArrayRef<int64_t> Window, WindowFn Operand,
                                WindowFn Factor, int64_t FactorOffset) {
  if (elementCount(Window) <= 1)
    return reduce(Combiner::Sum, Dims, Window, [&](auto &At, auto &Tap) {
      return cast(Sum, Operand(At, Tap)) *
             (cast(Sum, Factor(At, Tap)) - FactorOffset);
    });
  Stage S;
  S.Form = Stage::Contract;
  S.Axes = axesFor("i", Dims);
  Index Inner = axesFor("r", Window);
  S.Operand = Operand(positionOf(S.Axes), positionOf(Inner));
  S.Factor = Factor(positionOf(S.Axes), positionOf(Inner));
  S.FactorOffset = FactorOffset;
  llvm::copy_if(Inner, std::back_inserter(S.InnerAxes),
                [](Expr Axis) { return Axis.extent() > 1; });
  S.Result = makeVariable("acc", Sum, boundReduction(S, Sum));
  return define(S, S.Result);
}

Tensor ProgramBuilder::copy(const Tensor &T) {
  return map(T.shape(), T).withQuantization(T.Quant);
}

Tensor ProgramBuilder::reshape(const Tensor &T, ArrayRef<int64_t> Dims) {
  assert(elementCount(Dims) == T.size());
  return map(Dims, [&](const Index &At) { return T.flat(linearize(At, Dims)); })
      .withQuantization(T.Quant);
}

Tensor ProgramBuilder::transpose(const Tensor &T, ArrayRef<int64_t> Order) {
  Shape Dims;
  Quantization Quant = T.Quant;
  for (int64_t From : Order) {
    if (From == T.Quant.Axis)
      Quant.Axis = Dims.size();
    Dims.push_back(T.dim(int(From)));
  }
  Tensor Result = map(Dims, [&](const Index &At) {
    Index Source(At.size());
    for (size_t I = 0; I < At.size(); ++I)
      Source[Order[I]] = At[I];
    return T(Source);
  });
  return Result.withQuantization(Quant);
}

Tensor ProgramBuilder::concatenate(ArrayRef<Tensor> Parts, int Axis) {
  Buffer Description{"joined", Storage::Temporary, Parts[0].type(),
                     Parts[0].shape()};
  for (const Tensor &Part : Parts.drop_front())
    Description.Dims[Axis] += Part.dim(Axis);
  const Buffer *Result = Buffer::create(std::move(Description));
  Oversized |= Result->size() >= MaxElements;

  // One copy for each part, so that each can fuse into that part's producer.
  SmallVector<Stage, 1> Copies;
  int64_t Offset = 0;
  for (const Tensor &Part : Parts) {
    Stage &S = Copies.emplace_back();
    S.Axes = axesFor("i", Part.shape());
    Index At = positionOf(S.Axes);
    Expr Value = Part(At);
    At[Axis] = At[Axis] + Offset;
    S.Stores.push_back({Result, At, Value});
    Offset += Part.dim(Axis);
    append(S);
  }
  noteIfKnown(Result, Copies);
  return {Result, Parts[0].Quant};
}

Tensor ProgramBuilder::variable(const Tensor &Initial) {
  Tensor Variable = allocate(Initial.type(), Initial.shape());
  assign(Variable, Initial);
  return Variable.withQuantization(Initial.Quant);
}

Tensor ProgramBuilder::state(StringRef Name, const TensorType &Type,
                             Data Initial) {
  P.StateNames.push_back(Name.str());
  P.States.push_back(Buffer::create(
      {"state", Storage::State, Type.Element, Type.Dims, std::move(Initial)}));
  return {P.States.back(), Type.Quant};
}

void ProgramBuilder::assign(const Tensor &Variable, const Tensor &Value) {
  assert(Variable.shape() == Value.shape() && Variable.type() == Value.type());
  if (Variable.Memory != Value.Memory)
    scatter(Variable, Value.shape(), {}, [&](const Index &At, const Index &) {
      return Update{At, Value(At)};
    });
}

void ProgramBuilder::scatter(const Tensor &Variable, ArrayRef<int64_t> Parallel,
                             ArrayRef<int64_t> Ordered, UpdateFn At) {
  assert(!Known.count(Variable.Memory) && "only variables change");
  Stage S;
  S.Axes = axesFor("i", Parallel);
  Index Inner = axesFor("r", Ordered);
  Update U = At(positionOf(S.Axes), positionOf(Inner));
  llvm::copy_if(Inner, std::back_inserter(S.InnerAxes),
                [](Expr Axis) { return Axis.extent() != 1; });
  S.Form = S.InnerAxes.empty() ? Stage::Map : Stage::Scan;
  for (Expr &Position : U.At)
    Position = cast(Scalar::I32, Position);
  S.Stores.push_back(
      {Variable.Memory, U.At, cast(Variable.type(), U.Value), U.When});
  Oversized |= Variable.size() >= MaxElements;
  if (U.When != boolean(false) && Variable.size() > 0)
    append(std::move(S));
}

Block ProgramBuilder::capture(function_ref<void()> Fill) {
  Block Outer = std::exchange(Current, {});
  Fill();
  return std::exchange(Current, std::move(Outer));
}

void ProgramBuilder::repeat(int64_t Count, function_ref<void(Expr)> Body) {
  if (Count <= 1) {
    if (Count == 1)
      Body(0);
    return;
  }
  Step Loop{Step::Repeat};
  Loop.Counter = makeAxis("step", Count);
  Loop.Body = capture([&] { Body(Loop.Counter); });
  Current.push_back(std::move(Loop));
}

void ProgramBuilder::loopWhile(const Tensor &Condition,
                               function_ref<void()> Body) {
  Step Loop{Step::While};
  Loop.Condition = Condition.Memory;
  Loop.Body = capture(Body);
  Current.push_back(std::move(Loop));
}

void ProgramBuilder::branch(Expr Condition, function_ref<void()> Then,
                            function_ref<void()> Else) {
  if (std::optional<int64_t> Holds = Condition.asInt())
    return *Holds ? Then() : Else();
  Step Choice{Step::If};
  Choice.Condition =
      variable(map({}, [&](const Index &) { return Condition; })).Memory;
  Choice.Body = capture(Then);
  Choice.Else = capture(Else);
  Current.push_back(std::move(Choice));
}

void ProgramBuilder::check(ArrayRef<int64_t> Dims, IndexFn Holds,
                           StringRef Message) {
  if (!FaultWord)
    FaultWord = Buffer::create({"fault", Storage::Fault, Scalar::I32, {}});
  scatter({FaultWord}, Dims, {}, [&](const Index &At, const Index &) {
    Expr Fails = logicalNot(Holds(At));
    if (Fails != boolean(false))
      P.Faults.push_back(Message.str());
    return Update{{}, int64_t(P.Faults.size()), Fails};
  });
}

void ProgramBuilder::noteIfKnown(const Buffer *Result,
                                 ArrayRef<Stage> Writers) {
  if (Result->size() >= MaxElements)
    return;
  auto Made = std::make_shared<Recipe>(Recipe{{}, RecipeCount++});
  for (const Stage &S : Writers) {
    if (!readsOnlyKnown(S) || !S.freeVariables().empty())
      return;
    if (elementCount(extentsOf(S.Axes)) > 0)
      Made->Writers.push_back(S);
  }
  Known[Result] = std::move(Made);
}

bool ProgramBuilder::isKnown(const Buffer *B) const {
  return B->Kind == Storage::Constant || B->size() == 0 || Known.count(B);
}

bool ProgramBuilder::readsOnlyKnown(const Stage &S) const {
  return llvm::all_of(S.loads(),
                      [&](Expr Load) { return isKnown(Load.buffer()); });
}

Data ProgramBuilder::evaluate(const Tensor &T) {
  std::vector<std::pair<const Recipe *, const Buffer *>> Needed;
  auto Require = [&](const Buffer *B) {
    Recipe *R = Known.lookup(B).get();
    if (R && !std::exchange(R->Evaluated, true))
      Needed.emplace_back(R, B);
  };
  Require(T.Memory);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (size_t I = 0; I < Needed.size(); ++I)
    for (const Stage &S : Needed[I].first->Writers)
      for (Expr Load : S.loads())
        Require(Load.buffer());
  llvm::sort(Needed,
             [](auto A, auto B) { return A.first->Number < B.first->Number; });

  for (auto [R, Result] : Needed) {
    auto IsReady = [&](const Stage &S) { return readsOnlyKnown(S); };
    if (llvm::all_of(R->Writers, IsReady) && Budget.spend(Result, R->Writers)) {
      for (const Stage &S : R->Writers)
        Folder.run(S);
    } else {
      Known.erase(Result);
      Overspent = true;
    }
  }
  return isKnown(T.Memory) ? Folder.get(T.Memory) : Data();
}

} // namespace nnc
