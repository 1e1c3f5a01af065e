//===- Builder.cpp - Builds a graph, and knows its shapes -----------------===//

#include "Builder.h"

#include "compiler/Passes/Lowering/Indexing.h"

namespace nnc::onnx {

int64_t Val::dim(int Axis) const {
  if (Axis < -rank() || Axis >= rank())
    return 1;
  if (!Own->Lowered.extent(Axis).is(Op::Const))
    builder().reject(fail("needs a fixed extent along axis {} of {}",
                          Axis < 0 ? Axis + rank() : Axis, describeShape()));
  return Own->Lowered.dim(Axis);
}

const Shape &Val::shape() const {
  if (isOpen())
    builder().reject(
        fail("needs a fixed shape in place of {}", describeShape()));
  return Own->Lowered.shape();
}

Builder::Builder(size_t FileSize, std::optional<int64_t> MaxExtent)
    : Memory(FileSize), Inference(Scratch, int64_t(FileSize)) {
  Inference.setMaxExtent(MaxExtent);
}

Val Builder::add(Tensor Lowered, bool IsConstant) {
  return Val(
      &States.emplace_back(Val::State{this, std::move(Lowered), IsConstant}));
}

void Builder::noteExtents(Val X) {
  for (int Axis = 0; X.isOpen() && Axis < X.rank(); ++Axis)
    Open.back()->Bearers.try_emplace(X.Own->Lowered.extent(Axis), X, Axis);
}

std::pair<Val, int> Builder::findBearer(Expr Formula) const {
  for (Region *Around : Open)
    if (auto It = Around->Bearers.find(Formula); It != Around->Bearers.end())
      return It->second;
  return {};
}

Val Builder::constant(const TensorType &Type, Data Contents) {
  if (Error Cause = verifyTensor(Type, Contents))
    return reject(std::move(Cause));
  return add(Lowering::constant(Type.Element, Type.Dims, std::move(Contents))
                 .withQuantization(Type.Quant),
             /*IsConstant=*/true);
}

/// The copy makes it a value that never changes, so extents may depend on it.
Tensor Builder::unknown(Scalar Type, const OpenShape &Dims) {
  if (Error Cause = verifyShape(Dims.bounds()))
    return reject(std::move(Cause)).Own->Lowered;
  Tensor Copy;
  Inference.capture(
      [&] { Copy = Inference.copy(Lowering::allocate(Type, Dims)); });
  return Copy;
}

Val Builder::parameter(Scalar Type, ArrayRef<int64_t> Dims) {
  if (Error Cause = verifyShape(Dims))
    return reject(std::move(Cause));
  return add(unknown(Type, Dims));
}

Val Builder::parameterLike(Val Model, ArrayRef<std::pair<int, Range>> Unknown) {
  OpenShape Dims = Model.Own->Lowered.extents();
  for (auto [Axis, Values] : Unknown)
    Dims[Axis] = clamp(unknown(Scalar::I32, {})({}), Values.Min,
                       std::min(Values.Max, MaxElements - 1));
  return add(unknown(Model.type(), Dims));
}

Val Builder::input(const TensorType &Type) {
  OpenShape Dims = Type.Dims;
  for (const OpenAxis &Axis : Type.Open) {
    Expr Unnamed;
    Expr &Symbol = Axis.Name.empty() ? Unnamed : NamedSymbols[Axis.Name];
    if (!Symbol)
      Symbol = makeSymbol("n", {Axis.Least, Type.Dims[Axis.Axis]});
    Dims[Axis.Axis] = Symbol;
  }
  Val Input = add(unknown(Type.Element, Dims));
  InputTypes[Input.key()] = Type;
  noteExtents(Input);
  return Input;
}

ValueId Builder::idIn(Region &R, Val X) {
  if (!X)
    return NoValue;
  auto [It, IsNew] = R.Ids.try_emplace(X.key());
  if (!IsNew)
    return It->second;
  if (!X.Own->IsConstant)
    R.FreeValues.push_back(X);
  TensorType Type{X.type(), {}, X.quantization()};
  Type.setExtents(X.Own->Lowered.extents().ranges());
  return It->second = R.Body.addValue(
             {X.Own->Name, Type, X.Own->IsConstant ? X.stored() : Data()});
}

Node Builder::makeNode(StringRef Operator, ArrayRef<Val> Operands,
                       Attributes Attrs) {
  Node N{Operator.str(), {}, {}, std::move(Attrs), Source};
  for (Val X : Operands)
    N.Operands.push_back(idIn(*Open.back(), X));
  if (++NodeCount > MaxNodes)
    reject(
        fail("the model becomes over {} graph operators, the limit", MaxNodes));
  reserve(int64_t(Source.Name.size() + Source.Kind.size() +
                  Operands.size() * sizeof(Value)),
          1);
  return N;
}

Vals Builder::append(Node N, ArrayRef<Tensor> Results) {
  Region &Here = *Open.back();
  Vals Made;
  for (auto [Id, Lowered] : llvm::zip(N.Results, Results)) {
    Here.Body.Values[Id].Type.setExtents(Lowered.extents().ranges());
    Made.push_back(add(Lowered));
    Made.back().Own->Home = &Here;
    noteExtents(Made.back());
    Here.Ids[Made.back().key()] = Id;
  }
  Here.Body.Nodes.push_back(std::move(N));
  return Made;
}

Vals Builder::emit(StringRef Operator, ArrayRef<Val> Operands,
                   ArrayRef<TensorType> Results, Attributes Attrs) {
  if (Problem)
    return Vals(Results.size(), reject(Error::success()));
  Node N = makeNode(Operator, Operands, std::move(Attrs));
  Function &F = Open.back()->Body;
  for (const TensorType &Type : Results)
    N.Results.push_back(F.addValue({"", Type, {}}));
  std::vector<Tensor> Lowered;
  for (Val X : Operands)
    Lowered.push_back(X ? X.Own->Lowered : Tensor());
  auto Inferred = Inference.lowerAlone(N, F, std::move(Lowered));
  if (!Inferred)
    return Vals(Results.size(), reject(Inferred.takeError()));
  Vals Made = append(N, *Inferred);
  if (Made.size() == 1) {
    Made[0].Own->Operator = N.Operator;
    Made[0].Own->Operands = Operands.vec();
    Made[0].Own->Attrs = N.Attrs;
  }
  return Made;
}

Vals Builder::emitCall(StringRef Operator, ArrayRef<Val> Operands,
                       ArrayRef<Val> Models, Attributes Attrs) {
  Node N = makeNode(Operator, Operands, std::move(Attrs));
  std::vector<Tensor> Results;
  for (Val Model : Models) {
    N.Results.push_back(
        Open.back()->Body.addValue({"", {Model.type(), {}, {}}, {}}));
    Results.push_back(unknown(Model.type(), Model.Own->Lowered.extents()));
  }
  return append(std::move(N), Results);
}

void Builder::name(Val X, StringRef Name) {
  if (!X.Own->Name.empty() || !reserve(int64_t(Name.size()), 2))
    return;
  X.Own->Name = Name.str();
  if (Region *Home = X.Own->Home; Home && !Home->Body.Values.empty())
    Home->Body.Values[Home->Ids.lookup(X.key())].Name = Name.str();
}

Data Builder::evaluate(Val X) {
  return X.isOpen() ? Data() : Inference.evaluate(X.Own->Lowered);
}

Expr Builder::formulaOf(Val X, int64_t Offset) {
  Expr Element = elementOf(Inference, X.Own->Lowered, Offset);
  return Element.is(Op::Const) ? Element : Inference.simplify(Element);
}

Val Builder::valueOfFormula(Expr Formula, function_ref<Val()> Make) {
  for (Region *Around : Open)
    if (Val Earlier = Around->Extents.lookup(Formula))
      return Earlier;
  Val Made = Make();
  if (!Problem)
    Open.back()->Extents[Formula] = Made;
  return Made;
}

void Builder::enter() { Open.push_back(&Regions.emplace_back()); }

Region &Builder::leave(ArrayRef<Val> Results) {
  Region &R = *Open.back();
  Open.pop_back();
  for (Val X : Results)
    R.Body.Results.push_back(idIn(R, X));
  return R;
}

std::string Builder::define(Region &R, ArrayRef<Val> Arguments,
                            ArrayRef<Val> MoreResults) {
  for (Val X : Arguments)
    R.Body.Arguments.push_back(idIn(R, X));
  for (Val X : MoreResults)
    R.Body.Results.push_back(idIn(R, X));
  if (R.Body.Name.empty())
    R.Body.Name = format("region{}", Result.Functions.size());
  Result.Functions.push_back(std::exchange(R.Body, {}));
  return Result.Functions.back().Name;
}

Graph Builder::finish(Region &Main, ArrayRef<Val> Arguments) {
  for (Val X : Arguments) {
    ValueId Id = idIn(Main, X);
    Main.Body.Values[Id].Type = InputTypes.lookup(X.key());
  }
  define(Main, Arguments);
  std::vector<Function> &All = Result.Functions;
  std::rotate(All.begin(), All.end() - 1, All.end());
  All.front().Name = "main";
  All.front().IsEntry = true;
  return finish();
}

Val Builder::reject(Error Cause) {
  std::string Message = llvm::toString(std::move(Cause));
  if (!Problem)
    Problem = std::move(Message);
  return add(Lowering::allocate(Scalar::F32, {}));
}

Error Builder::takeProblem() {
  return Problem ? makeError(*std::exchange(Problem, std::nullopt))
                 : Error::success();
}

bool Builder::reserve(int64_t Count, int64_t ElementBytes) {
  if (Error Cause = Memory.spend(std::min(Count, MaxElements) * ElementBytes))
    reject(std::move(Cause));
  return !Problem;
}

} // namespace nnc::onnx
