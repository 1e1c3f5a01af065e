//===- NodeReader.h - What an operator's entry works with -------*- C++ -*-===//
//
// An ONNX operator is one row of a table and one function, which reads the
// node's inputs and attributes and yields a formula of them: see Algebra.h.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_LIB_IMPORT_ONNX_NODEREADER_H
#define NNC_LIB_IMPORT_ONNX_NODEREADER_H

#include "Algebra.h"
#include "Tensors.h"

namespace nnc::onnx {

namespace schema {
struct Attribute;
} // namespace schema

class GraphReader;
class NodeReader;

struct OperatorEntry {
  static constexpr unsigned Variadic = ~0U;

  /// With its domain and a dot before it, unless that is the default one.
  StringRef Name;
  /// The first Required inputs are never left out.
  unsigned Required;
  unsigned MaxInputs;
  Error (*Read)(NodeReader &);
  /// The graph operators that do most of its work, with spaces between.
  StringRef Operator;
  /// Whether its first input may be a sequence.
  bool TakesSequence = false;
};

/// Each family's rows, from the file of that name.
#define NNC_ONNX_FAMILY(Name) ArrayRef<OperatorEntry> Name##Entries();
#include "Families.def"

/// Null if nnc does not implement the operator.
const OperatorEntry *findEntry(StringRef Name);
/// Why it does not.
StringRef refusalOf(StringRef Name);

/// The floats that DequantizeLinear makes of 8-bit codes, before it does.
struct Dequantized {
  Val Codes;
  /// These broadcast against the codes. The zero point may be null.
  Val Scale, Zero;
};

class NodeReader {
public:
  using AttributeMap = std::map<StringRef, const schema::Attribute *>;

  /// \p Wanted says of each output whether anything reads it.
  NodeReader(GraphReader &Parent, const OperatorEntry &Row, int64_t Opset,
             Vals Inputs, AttributeMap Attrs, std::vector<bool> Wanted);

  /// Runs the row's function, and returns the outputs.
  Expected<Vals> run();

  Builder &builder() const;
  const TensorReader &tensors() const;
  /// The version of the operator's domain.
  int64_t opset() const { return Opset; }
  /// The row's graph operator, for functions that serve several rows.
  StringRef graphOperator() const { return Row.Operator; }

  /// \name Inputs
  /// @{
  /// Null if it is left out.
  Val input(size_t I) const { return I < Inputs.size() ? Inputs[I] : Val(); }
  /// The inputs from \p First on, none of which may be left out.
  Expected<Vals> inputsFrom(size_t First) const;
  /// Requires the inputs from \p First on to be left out.
  Error refuseInputsFrom(size_t First) const;
  /// A list that newer opsets pass as input \p I, and older ones as the
  /// attribute \p Name. Empty if there is neither.
  Expected<Shape> intsOf(size_t I, StringRef Name);
  /// The same for one that may differ from run to run.
  Expected<ShapeVal> extentsOf(size_t I, StringRef Name);
  /// The tensors of the first input, which must be a sequence.
  Expected<Vals> sequenceInput() const;
  /// What \p X was dequantized from, if anything.
  std::optional<Dequantized> dequantizedFrom(Val X) const;
  void noteDequantized(Val X, const Dequantized &From);
  /// @}

  /// \name Attributes. One of the wrong kind, or that is never asked for, fails
  /// the node.
  /// @{
  bool has(StringRef Name) const { return Attrs.count(Name) != 0; }
  int64_t intAttr(StringRef Name, int64_t Default = 0);
  bool flagAttr(StringRef Name, bool Default = false) {
    return intAttr(Name, Default) != 0;
  }
  float floatAttr(StringRef Name, float Default = 0);
  StringRef stringAttr(StringRef Name, StringRef Default = "");
  Shape intsAttr(StringRef Name, ArrayRef<int64_t> Default = {});
  std::vector<float> floatsAttr(StringRef Name);
  std::vector<StringRef> stringsAttr(StringRef Name);
  Expected<Val> tensorAttr(StringRef Name);

  /// An integer from \p Least to MaxElements. Without a default it is required.
  int64_t sizeAttr(StringRef Name, int64_t Least,
                   std::optional<int64_t> Default = std::nullopt);
  /// \p Count such integers, which without \p Default default to \p Least.
  Shape sizesAttr(StringRef Name, size_t Count, int64_t Least,
                  std::optional<int64_t> Default = std::nullopt);
  /// The attribute `axis`, in [0, Rank).
  Expected<int> axisAttr(int Rank, int64_t Default);
  /// One of \p Choices, by default the first.
  StringRef choiceAttr(StringRef Name, ArrayRef<StringRef> Choices);
  Expected<Scalar> typeAttr(StringRef Name, Scalar Default);
  /// Accepts attributes that have no bearing on what nnc computes.
  void ignore(ArrayRef<StringRef> Names);
  /// Requires an integer attribute to be absent or \p Value.
  Error requireAttr(StringRef Name, int64_t Value);

  /// Adds the nodes of the graph in an attribute, and returns its outputs.
  Expected<Vals> callGraph(StringRef Name, ArrayRef<Val> Arguments);
  /// @}

  /// \name Outputs
  /// @{
  size_t outputCount() const { return Wanted.size(); }
  bool wants(size_t I) const { return I < Wanted.size() && Wanted[I]; }
  /// Gives the node its outputs. Those that it does not want may be null.
  Error yield(ArrayRef<Val> Results);
  /// Yields one output that stands for \p Tensors, and is no tensor itself.
  Error yieldSequence(ArrayRef<Val> Tensors);
  /// Yields one output, in the element type of the first input.
  Error yieldNarrowed(Val Result) {
    return yield(convert(Result, input(0).type()));
  }
  /// @}

private:
  const schema::Attribute *find(StringRef Name, int Kind, StringRef KindName);
  int64_t boundSize(StringRef Name, int64_t Size, int64_t Least);

  GraphReader &Parent;
  const OperatorEntry &Row;
  int64_t Opset;
  Vals Inputs, Outputs;
  AttributeMap Attrs, Unread;
  std::vector<bool> Wanted;
};

} // namespace nnc::onnx

#endif // NNC_LIB_IMPORT_ONNX_NODEREADER_H
