//===- Sequence.cpp - Lists of tensors ------------------------------------===//
//
// PyTorch writes `split`, `unbind` and `stack` with them. A sequence exists
// only while the model is read, so its length and every position must be known
// then.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

/// Input \p I as a position below \p End. A negative one counts from \p Length.
Expected<size_t> positionIn(NodeReader &R, size_t I, size_t Length,
                            size_t End) {
  NNC_LET(Given, R.input(I) ? knownNumber(R.input(I), "the position")
                            : double(End) - 1);
  double Position = Given < 0 ? Given + double(Length) : Given;
  NNC_REQUIRE(0 <= Position && Position < double(End),
              "position {} is outside a sequence of {}", Given, Length);
  return size_t(Position);
}

Error readSequenceConstruct(NodeReader &R) {
  R.ignore({"dtype"});
  NNC_LET(Tensors, R.inputsFrom(0));
  return R.yieldSequence(Tensors);
}

/// The second input is the size of each part, or of all but a smaller last one.
Error readSplitToSequence(NodeReader &R) {
  Val X = R.input(0), Given = R.input(1);
  NNC_LET(Axis, R.axisAttr(X.rank(), 0));
  NNC_LET(Sizes, Given ? knownInts(Given, "the sizes") : Shape{1});
  if (!Given || Given.rank() == 0) {
    int64_t Each = Sizes.pop_back_val();
    NNC_REQUIRE(Each > 0 && X.dim(Axis) / Each < int64_t(MaxNodes),
                "cannot split {} into parts of {}", X.dim(Axis), Each);
    Sizes.assign(X.dim(Axis) / Each, Each);
    if (X.dim(Axis) % Each != 0)
      Sizes.push_back(X.dim(Axis) % Each);
  }
  NNC_TRY(R.builder().Memory.spend(Sizes.size() * sizeof(Value)));
  Vals Parts = split(X, Axis, Sizes);
  if (!R.flagAttr("keepdims", true) && !Given)
    for (Val &Part : Parts)
      Part = apply("squeeze", Part, {{"axes", std::vector<int64_t>{Axis}}});
  return R.yieldSequence(Parts);
}

Error readSequenceAt(NodeReader &R) {
  NNC_LET(Tensors, R.sequenceInput());
  NNC_LET(Position, positionIn(R, 1, Tensors.size(), Tensors.size()));
  return R.yield(Tensors[Position]);
}

Error readSequenceInsert(NodeReader &R) {
  NNC_LET(Tensors, R.sequenceInput());
  NNC_LET(Position, positionIn(R, 2, Tensors.size(), Tensors.size() + 1));
  Tensors.insert(Tensors.begin() + Position, R.input(1));
  return R.yieldSequence(Tensors);
}

Error readSequenceErase(NodeReader &R) {
  NNC_LET(Tensors, R.sequenceInput());
  NNC_LET(Position, positionIn(R, 1, Tensors.size(), Tensors.size()));
  Tensors.erase(Tensors.begin() + Position);
  return R.yieldSequence(Tensors);
}

Error readSequenceLength(NodeReader &R) {
  NNC_LET(Tensors, R.sequenceInput());
  return R.yield(number(R.builder(), Scalar::I64, double(Tensors.size())));
}

Error readConcatFromSequence(NodeReader &R) {
  NNC_LET(Tensors, R.sequenceInput());
  NNC_REQUIRE(!Tensors.empty(), "the sequence is empty");
  bool Stacks = R.flagAttr("new_axis");
  NNC_LET(Axis, R.axisAttr(Tensors[0].rank() + Stacks, 0));
  for (Val &X : Tensors)
    X = Stacks ? unsqueeze(X, Axis) : X;
  return R.yield(concatenate(Tensors, Axis));
}

} // namespace

ArrayRef<OperatorEntry> sequenceEntries() {
  constexpr bool OfSequence = true;
  static constexpr OperatorEntry Table[] = {
      {"ConcatFromSequence", 1, 1, readConcatFromSequence, "concatenate",
       OfSequence},
      {"SequenceAt", 2, 2, readSequenceAt, "", OfSequence},
      {"SequenceConstruct", 1, OperatorEntry::Variadic, readSequenceConstruct,
       ""},
      {"SequenceEmpty", 0, 0, readSequenceConstruct, ""},
      {"SequenceErase", 1, 2, readSequenceErase, "", OfSequence},
      {"SequenceInsert", 2, 3, readSequenceInsert, "", OfSequence},
      {"SequenceLength", 1, 1, readSequenceLength, "", OfSequence},
      {"SplitToSequence", 1, 2, readSplitToSequence, "split"},
  };
  return Table;
}

} // namespace nnc::onnx
