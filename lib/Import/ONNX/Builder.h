//===- Builder.h - Builds a graph, and knows its shapes ---------*- C++ -*-===//
//
// An ONNX file stores few shapes, yet what an operator becomes depends on them,
// and on operands that shape arithmetic computes. So each node is lowered as it
// is added. That gives its results' shapes, and their values where they follow
// from constants or shapes.
//
// A problem is sticky, so that an operator can be written as one formula: after
// the first, every new value is a scalar stand-in until takeProblem().
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_IMPORT_ONNX_BUILDER_H
#define NNC_LIB_IMPORT_ONNX_BUILDER_H

#include "../Common.h"

#include "compiler/Passes/Lowering/Lowering.h"

#include <deque>

namespace nnc::onnx {

class Builder;
class DimVal;
class ShapeVal;
struct Region;

/// A value of the graph, which any function may use. Null by default, which is
/// an operand that is left out.
class Val {
public:
  Val() = default;

  explicit operator bool() const { return Own != nullptr; }
  /// The same for all handles of one value.
  const void *key() const { return Own; }
  Builder &builder() const { return *Own->Owner; }

  Scalar type() const { return Own->Lowered.type(); }
  const Quantization &quantization() const { return Own->Lowered.Quant; }
  int rank() const { return Own->Lowered.rank(); }
  bool isOpen() const { return Own->Lowered.isOpen(); }
  /// A negative \p Axis counts from the end. Outside the rank this is 1, as in
  /// broadcasting.
  DimVal extent(int Axis) const;
  ShapeVal extents() const;
  std::string describeShape() const { return Own->Lowered.extents().str(); }
  /// These three ask for fixed extents: an open one is a problem.
  int64_t dim(int Axis) const;
  const Shape &shape() const;
  int64_t size() const { return elementCount(shape()); }
  StringRef name() const { return Own->Name; }
  /// The stored elements of a constant; null for any other value.
  const Data &stored() const { return Own->Lowered.Memory->Contents; }
  /// The operands of the node that computes it, if that is an \p Operator with
  /// exactly these attributes; otherwise none.
  ArrayRef<Val> operandsIf(StringRef Operator,
                           const Attributes &Attrs = {}) const {
    if (Own->Operator != Operator || Own->Attrs != Attrs)
      return {};
    return Own->Operands;
  }

private:
  friend class Builder;
  struct State {
    Builder *Owner;
    Tensor Lowered;
    bool IsConstant = false;
    std::string Name = {};
    /// The node that computes it, if one does, and where that is.
    Region *Home = nullptr;
    std::string Operator = {};
    std::vector<Val> Operands = {};
    Attributes Attrs = {};
  };
  explicit Val(State *Own) : Own(Own) {}

  State *Own = nullptr;
};

using Vals = SmallVector<Val, 4>;

/// A function that is being built.
struct Region {
  Function Body;
  llvm::DenseMap<const void *, ValueId> Ids;
  /// What it reads but does not compute, constants aside.
  Vals FreeValues;
  /// The I64 scalars that it has for open extents.
  llvm::DenseMap<Expr, Val> Extents;
  /// For each open extent, the first of its values that has it, and the axis.
  llvm::DenseMap<Expr, std::pair<Val, int>> Bearers;
};

class Builder {
public:
  Builder(size_t FileSize, std::optional<int64_t> MaxExtent);

  /// \name Values
  /// @{
  Val constant(const TensorType &Type, Data Contents);
  /// A value that is to be an argument of some function.
  Val parameter(Scalar Type, ArrayRef<int64_t> Dims);
  /// One that is shaped like \p Model, but for extents that nothing is known
  /// of except their ranges.
  Val parameterLike(Val Model, ArrayRef<std::pair<int, Range>> Unknown = {});
  /// One that is to be an argument of the entry.
  Val input(const TensorType &Type);
  /// Adds a node to the current function.
  Vals emit(StringRef Operator, ArrayRef<Val> Operands,
            ArrayRef<TensorType> Results, Attributes Attrs = {});
  /// Adds a node that calls functions. Its results are shaped like \p Models.
  Vals emitCall(StringRef Operator, ArrayRef<Val> Operands,
                ArrayRef<Val> Models, Attributes Attrs);
  /// Names \p X, unless it has a name.
  void name(Val X, StringRef Name);
  /// The elements of \p X; null unless they follow from constants.
  Data evaluate(Val X);
  /// An element of the fixed \p X, in terms of symbols if it follows from
  /// shapes.
  Expr formulaOf(Val X, int64_t Offset);
  /// The current function's value for \p Formula. \p Make gives the first.
  Val valueOfFormula(Expr Formula, function_ref<Val()> Make);
  /// A value of an open function that has the extent \p Formula, and the axis;
  /// or null.
  std::pair<Val, int> findBearer(Expr Formula) const;
  std::optional<int64_t> maxExtent() const { return Inference.maxExtent(); }
  /// @}

  /// \name Functions
  /// @{
  /// Starts a function, to which nodes go until leave().
  void enter();
  Region &leave(ArrayRef<Val> Results);
  /// Goes on with a function that was left without results.
  void resume(Region &R) { Open.push_back(&R); }
  /// Adds \p R to the graph, and returns its name, which is a new one unless it
  /// has one. \p Arguments must include
  /// its free values; \p MoreResults follow those given to leave().
  std::string define(Region &R, ArrayRef<Val> Arguments,
                     ArrayRef<Val> MoreResults = {});
  /// The graph, whose entry is \p Main.
  Graph finish(Region &Main, ArrayRef<Val> Arguments);
  /// The graph of the functions that were defined.
  Graph finish() { return std::move(Result); }
  /// @}

  /// \name Problems
  /// @{
  /// Keeps \p Cause if it is the first problem, and returns a stand-in.
  Val reject(Error Cause);
  bool hasProblem() const { return Problem.has_value(); }
  Error takeProblem();
  /// Accounts for a table of \p Count elements before it is filled. If that is
  /// too much, it is a problem.
  bool reserve(int64_t Count, int64_t ElementBytes);
  /// @}

  /// What new nodes stem from.
  Origin Source;
  Allowance Memory;

  /// The cache behind a decoder's past, before and after the new rows are
  /// written, and its rows that are then filled: see Decoder.h.
  struct Cache {
    int64_t Capacity = 0;
    Val Whole = {}, Updated = {}, Present = {};
  };
  /// By the past's key. Empty unless a decoder's signature is being read.
  llvm::DenseMap<const void *, Cache> Caches;

private:
  Val add(Tensor Lowered, bool IsConstant = false);
  Tensor unknown(Scalar Type, const OpenShape &Dims);
  void noteExtents(Val X);
  ValueId idIn(Region &R, Val X);
  Node makeNode(StringRef Operator, ArrayRef<Val> Operands, Attributes Attrs);
  Vals append(Node N, ArrayRef<Tensor> Results);

  Program Scratch;
  Lowering Inference;
  std::deque<Val::State> States;
  std::deque<Region> Regions;
  std::vector<Region *> Open;
  Graph Result;
  llvm::StringMap<Expr> NamedSymbols;
  /// The entry's arguments as they are declared, with their axes' names.
  llvm::DenseMap<const void *, TensorType> InputTypes;
  size_t NodeCount = 0;
  std::optional<std::string> Problem;
};

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_BUILDER_H
