//===- Slicing.cpp - Cutting and padding ----------------------------------===//

#include "../NodeReader.h"

namespace nnc::onnx {
namespace {

/// \p Given, or without any, the first \p Count axes.
Expected<Shape> axesOrFirst(ArrayRef<int64_t> Given, size_t Count, int Rank) {
  NNC_REQUIRE(Given.empty() ? Count <= size_t(Rank) : Given.size() == Count,
              "has numbers for {} axes, but {} axes", Count,
              Given.empty() ? Rank : Given.size());
  return Given.empty() ? axesBetween(0, int(Count))
                       : normalizeAxes(Given, Rank);
}

Val sliceAsNumPy(Val X, int Axis, int64_t Start, int64_t End, int64_t Step) {
  int64_t Extent = X.dim(Axis), Backward = Step < 0;
  if (Extent == 0)
    return X;
  Step = std::clamp(Step, -Extent, Extent);
  Start = std::clamp<int64_t>(Start < 0 ? Start + Extent : Start, 0,
                              Extent - Backward);
  End = std::clamp(End < 0 ? End + Extent : End, -Backward, Extent - Backward);
  int64_t Distance = std::max<int64_t>(Backward ? Start - End : End - Start, 0);
  return slice(X, Axis, Start, llvm::divideCeil(Distance, std::abs(Step)),
               Step);
}

Error readSlice(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Starts, R.intsOf(1, "starts"));
  NNC_LET(Ends, R.intsOf(2, "ends"));
  NNC_LET(GivenAxes, R.intsOf(3, "axes"));
  NNC_LET(Steps, R.input(4) ? knownInts(R.input(4), "the steps")
                            : Shape(Starts.size(), 1));
  NNC_LET(Axes, axesOrFirst(GivenAxes, Starts.size(), X.rank()));
  NNC_REQUIRE(Ends.size() == Axes.size() && Steps.size() == Axes.size(),
              "has {} starts, {} ends and {} steps", Starts.size(), Ends.size(),
              Steps.size());
  NNC_REQUIRE(!llvm::is_contained(Steps, 0), "a step is zero");
  for (size_t I = 0; I < Axes.size(); ++I)
    X = sliceAsNumPy(X, int(Axes[I]), Starts[I], Ends[I], Steps[I]);
  return R.yield(X);
}

/// Without sizes, the parts are equal but for a smaller last one.
Error readSplit(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Axis, R.axisAttr(X.rank(), 0));
  NNC_LET(Sizes, R.intsOf(1, "split"));
  auto Count = int64_t(R.outputCount());
  NNC_TRY(R.requireAttr("num_outputs", Count));
  if (Sizes.empty()) {
    auto Each = int64_t(llvm::divideCeil(X.dim(Axis), Count));
    for (int64_t I = 0; I < Count; ++I)
      Sizes.push_back(std::clamp<int64_t>(X.dim(Axis) - I * Each, 0, Each));
  }
  return R.yield(split(X, Axis, Sizes));
}

/// Padding that repeats elements, as a gather along one axis.
Val padByCopies(Val X, int Axis, int64_t Before, int64_t After,
                StringRef Mode) {
  if (Before + After == 0)
    return X;
  int64_t Extent = X.dim(Axis);
  Val Position = iota(X.builder(), Before + Extent + After) - double(Before);
  auto Modulo = [&](int64_t Period) {
    return apply("floor_mod", {Position, numberLike(Position, double(Period))});
  };
  auto Last = double(Extent - 1);
  Val Source = Mode == "edge" || Extent <= 1 ? clamped(Position, 0, Last)
               : Mode == "wrap"
                   ? Modulo(Extent)
                   : Last - apply("abs", Modulo(2 * (Extent - 1)) - Last);
  return gather(X, Source, Axis);
}

Error readPad(NodeReader &R) {
  Val X = R.input(0), Fill = R.input(2);
  Builder &B = R.builder();
  StringRef Mode =
      R.choiceAttr("mode", {"constant", "reflect", "edge", "wrap"});
  NNC_LET(Pads, R.intsOf(1, "pads"));
  NNC_LET(GivenAxes, R.input(3) ? knownInts(R.input(3), "the axes")
                                : axesBetween(0, X.rank()));
  NNC_LET(Axes, normalizeAxes(GivenAxes, X.rank()));
  NNC_REQUIRE(Pads.size() == 2 * Axes.size(), "has {} pads for {} axes",
              Pads.size(), Axes.size());
  if (!Fill || Fill.size() == 0)
    Fill = numberLike(X, R.floatAttr("value"));

  Shape Borders(2 * X.rank(), 0);
  for (size_t I = 0; I < Axes.size(); ++I) {
    int Axis = int(Axes[I]);
    int64_t Before = Pads[I], After = Pads[Axes.size() + I];
    Range Usable{-MaxElements, MaxElements};
    NNC_REQUIRE(Usable.contains(Before) && Usable.contains(After),
                "cannot pad by {} and {}", Before, After);
    // A negative amount cuts, and what is cut is not copied.
    int64_t CutBefore = std::min<int64_t>(Before, 0);
    int64_t CutAfter = std::min<int64_t>(After, 0);
    if (Mode != "constant")
      X = padByCopies(padAxis(X, Axis, CutBefore, CutAfter, Fill), Axis,
                      Before - CutBefore, After - CutAfter, Mode);
    else if (CutBefore + CutAfter < 0)
      X = padAxis(X, Axis, Before, After, Fill);
    else
      std::tie(Borders[2 * Axis], Borders[2 * Axis + 1]) =
          std::pair(Before, After);
  }
  if (Mode != "constant")
    return R.yield(X);
  Val Amounts = B.constant({Scalar::I64, {int64_t(Borders.size() / 2), 2}, {}},
                           Data::fromInts(Scalar::I64, Borders));
  return R.yield(apply("pad", {X, Amounts, Fill}));
}

Error readCenterCropPad(NodeReader &R) {
  Val X = R.input(0);
  NNC_LET(Sizes, knownInts(R.input(1), "the shape"));
  NNC_TRY(withContext(verifyShape(Sizes), "the shape"));
  NNC_LET(Axes, axesOrFirst(R.intsAttr("axes"), Sizes.size(), X.rank()));
  for (auto [Axis, Size] : llvm::zip(Axes, Sizes)) {
    int64_t Growth = Size - X.dim(int(Axis));
    X = padAxis(X, int(Axis), Growth / 2, Growth - Growth / 2,
                numberLike(X, 0));
  }
  return R.yield(X);
}

} // namespace

ArrayRef<OperatorEntry> slicingEntries() {
  static constexpr OperatorEntry Table[] = {
      {"CenterCropPad", 2, 2, readCenterCropPad, "interior_pad"},
      {"Pad", 1, 4, readPad, "pad gather"},
      {"Slice", 1, 5, readSlice, "slice strided_slice"},
      {"Split", 1, 2, readSplit, "split"},
  };
  return Table;
}

} // namespace nnc::onnx
