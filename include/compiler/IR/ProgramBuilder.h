//===- ProgramBuilder.h - Writing the tensor level --------------*- C++ -*-===//

#ifndef NNC_IR_PROGRAMBUILDER_H
#define NNC_IR_PROGRAMBUILDER_H

#include "compiler/IR/FoldingBudget.h"
#include "compiler/IR/Interpreter.h"

namespace nnc {

/// A buffer, with the meaning of its codes. Null by default.
struct Tensor {
  const Buffer *Memory = nullptr;
  Quantization Quant = {};

  explicit operator bool() const { return Memory != nullptr; }
  Scalar type() const { return Memory->Element; }
  const Shape &shape() const { return Memory->Dims; }
  int rank() const { return int(shape().size()); }
  int64_t size() const { return Memory->size(); }
  /// A negative \p Axis counts from the end.
  int64_t dim(int Axis) const {
    return shape()[Axis < 0 ? Axis + rank() : Axis];
  }

  Expr operator()(ArrayRef<Expr> At) const { return load(Memory, At); }
  /// The element that NumPy's broadcasting puts at \p At.
  Expr broadcast(ArrayRef<Expr> At) const;
  /// The element at a row-major offset.
  Expr flat(Expr Offset) const { return (*this)(delinearize(Offset, shape())); }
  /// The element at \p At, or \p Fill if that is outside.
  Expr padded(ArrayRef<Expr> At, Expr Fill) const;
  Tensor withQuantization(Quantization Q) const {
    return {Memory, std::move(Q)};
  }
};

/// Appends stages to a block. A tensor is described by a function from index to
/// value, which is called once, on symbolic axes. Write each step as its own
/// stage: fusion removes the tensors between them.
class ProgramBuilder {
public:
  using IndexFn = function_ref<Expr(const Index &)>;
  /// Takes the position in the result, then the position in the window.
  using WindowFn = function_ref<Expr(const Index &, const Index &)>;

  /// What a scatter stores at one point.
  struct Update {
    Index At;
    Expr Value;
    Expr When = boolean(true);
  };
  using UpdateFn = function_ref<Update(const Index &, const Index &)>;

  /// \p StoredBytes, the size of the model's constants, bounds evaluate().
  ProgramBuilder(Program &P, int64_t StoredBytes) : P(P), Budget(StoredBytes) {}

  /// \name Values, which never change
  /// @{
  static Tensor constant(Scalar Type, ArrayRef<int64_t> Dims, Data Contents);
  /// A constant of rank 1.
  static Tensor table(Scalar Type, ArrayRef<int64_t> Values);
  static Tensor table(ArrayRef<float> Values);

  /// The element type is that of the expression.
  Tensor map(ArrayRef<int64_t> Dims, IndexFn Element);
  /// The element type is the term's, widened.
  Tensor reduce(Combiner How, ArrayRef<int64_t> Dims, ArrayRef<int64_t> Window,
                WindowFn Term);
  /// The sum over \p Window of `Operand * (Factor - FactorOffset)`, in \p Sum.
  /// Give the weights as \p Factor, do not widen either side, and put the axis
  /// along which \p Operand is contiguous last in \p Window.
  Tensor contract(Scalar Sum, ArrayRef<int64_t> Dims, ArrayRef<int64_t> Window,
                  WindowFn Operand, WindowFn Factor, int64_t FactorOffset = 0);
  /// These keep the quantization of their (first) operand.
  Tensor copy(const Tensor &T);
  Tensor reshape(const Tensor &T, ArrayRef<int64_t> Dims);
  /// Dimension I of the result is dimension `Order[I]` of \p T.
  Tensor transpose(const Tensor &T, ArrayRef<int64_t> Order);
  Tensor concatenate(ArrayRef<Tensor> Parts, int Axis);
  /// @}

  /// \name Variables, which stages read as they are at that step
  /// @{
  /// Scratch memory with undefined contents.
  static Tensor allocate(Scalar Type, ArrayRef<int64_t> Dims);
  Tensor variable(const Tensor &Initial);
  /// Memory that is kept between runs; it starts as zeros without \p Initial.
  Tensor state(StringRef Name, const TensorType &Type, Data Initial);
  void assign(const Tensor &Variable, const Tensor &Value);
  /// Updates \p Variable at each point of \p Parallel and \p Ordered. Points
  /// that differ in \p Parallel must not touch each other's elements; along
  /// \p Ordered, which may be empty, each update sees the ones before it.
  void scatter(const Tensor &Variable, ArrayRef<int64_t> Parallel,
               ArrayRef<int64_t> Ordered, UpdateFn At);
  /// @}

  /// \name Control flow. Only variables carry results out of a body.
  /// @{
  void repeat(int64_t Count, function_ref<void(Expr Counter)> Body);
  /// \p Condition is a variable of one Bool, which \p Body must assign.
  void loopWhile(const Tensor &Condition, function_ref<void()> Body);
  void branch(Expr Condition, function_ref<void()> Then,
              function_ref<void()> Else);
  /// Fails the run with \p Message unless \p Holds at every point of \p Dims.
  /// The stages after a failed check still run.
  void check(ArrayRef<int64_t> Dims, IndexFn Holds, StringRef Message);
  /// @}

  /// Computes \p T now. Null unless it follows from constants alone, within the
  /// limits on folding.
  Data evaluate(const Tensor &T);

  /// The steps that \p Fill builds, which are appended nowhere.
  Block capture(function_ref<void()> Fill);

protected:
  Program &P;
  /// The position in P.Origins that new stages get, if any.
  std::optional<unsigned> CurrentOrigin;
  /// Set when a tensor or stage exceeds MaxElements; that stage is left out.
  bool Oversized = false;
  FoldingBudget Budget;
  /// Set when the budget keeps evaluate() from computing something.
  bool Overspent = false;

private:
  void append(Stage S);
  Tensor define(Stage S, Expr Value);
  bool isKnown(const Buffer *B) const;
  bool readsOnlyKnown(const Stage &S) const;
  void noteIfKnown(const Buffer *Result, ArrayRef<Stage> Writers);

  Block Current;
  const Buffer *FaultWord = nullptr;
  struct Recipe {
    SmallVector<Stage, 1> Writers;
    /// Recipes are numbered as they are made, which is an order to run them in.
    size_t Number;
    bool Evaluated = false;
  };
  llvm::DenseMap<const Buffer *, std::shared_ptr<Recipe>> Known;
  size_t RecipeCount = 0;
  Interpreter Folder;
};

} // namespace nnc

#endif // NNC_IR_PROGRAMBUILDER_H
