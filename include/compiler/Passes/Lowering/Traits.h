//===- Traits.h - What graph passes may assume of an operator ---*- C++ -*-===//
//
// A row of the operator table states its traits, so that no pass keeps a list
// of operators. Without any, an operator is left as it is.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_PASSES_LOWERING_TRAITS_H
#define NNC_PASSES_LOWERING_TRAITS_H

#include "compiler/IR/Graph.h"

namespace nnc {

/// How an operator refers to the axes of its data operands. In every case but
/// the first, permuting those axes and the references permutes the results.
enum class AxisUse : uint8_t {
  /// In some way that ties it to one layout.
  Fixed,
  /// Not at all: it is elementwise, and its operands broadcast.
  None,
  /// By the integer attribute `axis`.
  AxisAttribute,
  /// By the list attribute `axes`.
  AxesAttribute,
  /// By the numbers in its second operand.
  Operand,
  /// By position: operands after the first have a row for each axis.
  Rows,
};

/// What an operator's result means to the user of a model.
enum class Meaning : uint8_t {
  Unknown,
  /// The same as its first operand, in another type or shape.
  OfOperand,
  /// Probabilities, or their logarithms.
  Probabilities,
};

struct Traits {
  using Predicate = bool (*)(const Function &, const Node &);

  AxisUse Axes = AxisUse::Fixed;
  /// Whether every operand is data, and not only the first.
  bool AllOperandsAreData = false;
  /// The axis that is meant where the attribute is absent.
  int DefaultAxis = 0;
  /// For AxisUse::Rows, how many operands have rows.
  unsigned RowOperands = 0;
  /// Where Axes holds only of some nodes, which ones.
  Predicate AxesHoldIf = nullptr;
  /// If the operands are an input, weights and a bias, and each channel of the
  /// result is linear in one slice of the weights: the axis of those slices.
  std::optional<int> WeightChannelAxis = std::nullopt;
  Meaning Result = Meaning::Unknown;

  static constexpr Traits elementwise() { return {AxisUse::None, true}; }
  static constexpr Traits alongAxis(int Default) {
    return {AxisUse::AxisAttribute, false, Default};
  }
  static constexpr Traits joinsAlongAxis(int Default) {
    return {AxisUse::AxisAttribute, true, Default};
  }
  static constexpr Traits alongAxes(int Default) {
    return {AxisUse::AxesAttribute, false, Default};
  }
  static constexpr Traits axesInOperand() { return {AxisUse::Operand}; }
  static constexpr Traits rowPerAxis(unsigned Operands) {
    return {AxisUse::Rows, false, 0, Operands};
  }
  static constexpr Traits linearInWeights(int ChannelAxis) {
    return {AxisUse::Fixed, false, 0, 0, nullptr, ChannelAxis};
  }
  constexpr Traits onlyIf(Predicate Holds) const {
    Traits Limited = *this;
    Limited.AxesHoldIf = Holds;
    return Limited;
  }
  constexpr Traits means(Meaning What) const {
    Traits Known = *this;
    Known.Result = What;
    return Known;
  }
};

/// The most common traits, by a name that keeps a row on one line.
inline constexpr Traits Elementwise = Traits::elementwise();
inline constexpr Traits Converts = Elementwise.means(Meaning::OfOperand);
inline constexpr Traits Reshapes = Traits().means(Meaning::OfOperand);

/// The traits of \p N's operator; none if there is no such operator.
const Traits &traitsOf(const Node &N);

} // namespace nnc

#endif // NNC_PASSES_LOWERING_TRAITS_H
