//===- Sampling.cpp - Images read at computed coordinates -----------------===//

#include "Window.h"

namespace nnc::onnx {
namespace {

/// A pixel's position along one axis, as a float, and its weight.
struct Tap {
  Val Position, Weight;
};
using Taps = SmallVector<Tap, 4>;

Taps nearestTaps(Val X) { return {{apply("round", X), numberLike(X, 1)}}; }

Taps linearTaps(Val X) {
  Val Low = apply("floor", X), Fraction = X - Low;
  return {{Low, 1 - Fraction}, {Low + 1, Fraction}};
}

/// Keys's cubic convolution.
Taps cubicTaps(Val X) {
  constexpr double A = -0.75;
  Val Low = apply("floor", X), T = X - Low, U = 1 - T;
  auto Near = [](Val D) { return (D - 1) * (D * D * (A + 2) - D - 1); };
  return {{Low - 1, T * U * U * A},
          {Low, Near(T)},
          {Low + 1, Near(U)},
          {Low + 2, U * T * T * A}};
}

/// clamped(), where the upper end is a scalar.
Val between(Val X, double Low, Val High) {
  return apply("minimum", {High, clamped(X, Low, INFINITY)});
}

/// For each combination of taps, the weighted pixels of \p Images [batch,
/// channels, spatial axes...], as [batch, channels, points]. Each spatial axis
/// has its taps, which are [batch, points]. A pixel outside the image is zero.
Vals weightedPixels(Val Images, ArrayRef<Taps> Axes) {
  // Each combination's offset in an image, weight, and whether it is inside.
  struct Pixel {
    Val Offset, Weight, IsInside;
  };
  Builder &B = Images.builder();
  std::vector<Pixel> Pixels{{number(B, Scalar::I32, 0),
                             number(B, Scalar::F32, 1),
                             number(B, Scalar::Bool, 1)}};
  for (size_t I = 0; I < Axes.size(); ++I) {
    Val Extent = convert(Images.extent(2 + int(I)).value(B), Scalar::I32);
    for (const Pixel &Outer : std::exchange(Pixels, {}))
      for (const Tap &T : Axes[I]) {
        Val Given = convert(T.Position, Scalar::I32);
        Val Inside = between(Given, 0, Extent - 1);
        Pixels.push_back({Outer.Offset * Extent + Inside,
                          Outer.Weight * T.Weight,
                          Outer.IsInside & compare("equal", Given, Inside)});
      }
  }
  Val Rows = flattenFrom(widened(Images), 2);
  Vals Terms;
  for (const Pixel &P : Pixels) {
    Val Read = apply("gather", {Rows, P.Offset},
                     {{"axis", int64_t(2)}, {"batch_dims", int64_t(1)}});
    Terms.push_back(
        where(unsqueeze(P.IsInside, 1), Read * unsqueeze(P.Weight, 1), 0));
  }
  return Terms;
}

Val sampleImages(Val Images, ArrayRef<Taps> Axes) {
  return apply("add_n", weightedPixels(Images, Axes));
}

/// \p X mirrored at \p Low and \p High until it is between them.
Val reflected(Val X, double Low, Val High) {
  Val Span = High - Low;
  Val Phase = apply("floor_mod", {X - Low, clamped(Span, 1, INFINITY) * 2});
  return between(High - apply("abs", Phase - Span), Low, High);
}

/// The grid's coordinates run from -1 to 1, and its last axis has x first.
Error readGridSample(NodeReader &R) {
  constexpr int MaxAxes = 3;
  Val X = R.input(0), Grid = widened(R.input(1));
  NNC_LET(Rank, spatialRank(X));
  NNC_REQUIRE(Rank <= MaxAxes && Grid.rank() == X.rank() &&
                  Grid.dim(-1) == Rank,
              "cannot sample the image {} by the grid {}", X.describeShape(),
              Grid.describeShape());
  NNC_REQUIRE(isFloat(X.type()), "is not supported on {}", nameOf(X.type()));
  StringRef Mode = R.choiceAttr(
      "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef Padding =
      R.choiceAttr("padding_mode", {"zeros", "border", "reflection"});
  double Margin = R.flagAttr("align_corners") ? 0 : 0.5;

  ShapeVal Dims = Grid.extents().slice(0, Rank + 1);
  SmallVector<Taps, MaxAxes> Axes;
  for (int I = 0; I < Rank; ++I) {
    Val Last = extentLike(Grid, X.extent(2 + I) - 1);
    Val Given = flattenFrom(slice(Grid, -1, Rank - 1 - I, 1), 1);
    Val At = (Given + 1) * (Last / 2 + Margin) - Margin;
    auto Padded = [&](Val Position) {
      if (Padding == "reflection")
        Position = reflected(Position, -Margin, Last + Margin);
      return Padding == "zeros" ? Position : between(Position, 0, Last);
    };
    Taps &Own = Axes.emplace_back(Mode == "nearest" ? nearestTaps(Padded(At))
                                  : Mode.endswith("cubic") ? cubicTaps(At)
                                                           : linearTaps(At));
    for (Tap &T : Own)
      T.Position = Padded(T.Position);
  }
  Dims.insert(Dims.begin() + 1, X.extent(1));
  return R.yieldNarrowed(reshape(sampleImages(X, Axes), Dims));
}

Error readAffineGrid(NodeReader &R) {
  Val Theta = widened(R.input(0));
  NNC_LET(Size, knownInts(R.input(1), "the size"));
  NNC_TRY(withContext(verifyShape(Size), "the size"));
  int Rank = int(Size.size()) - 2;
  NNC_REQUIRE(Rank == 2 || Rank == 3, "the size must have 4 or 5 numbers");
  NNC_TRY(requireShape(Theta, {Size[0], Rank, Rank + 1}, "theta"));
  double Margin = R.flagAttr("align_corners") ? 0 : 0.5;
  Shape ColumnDims(Rank + 2, 1);
  ColumnDims.front() = Size[0];
  ColumnDims.back() = Rank;
  auto Column = [&](int I) {
    return reshape(slice(Theta, 2, I, 1), ColumnDims);
  };
  Val Grid = Column(Rank);
  for (int I = 0; I < Rank; ++I) {
    int64_t Extent = Size[2 + I];
    double Span = std::max(double(Extent - 1) + 2 * Margin, 1.0);
    Val Steps = convert(iota(R.builder(), Extent), Scalar::F32);
    Val Coordinate = (Steps + Margin) * (2 / Span) - 1;
    Grid = Grid + Column(Rank - 1 - I) * alongAxis(Coordinate, 1 + I, Rank + 2);
  }
  return R.yieldNarrowed(Grid);
}

/// One side of each box, as [boxes, 1, 1], and the bins that it is cut into.
struct BoxSide {
  Val Start, Size;
  int64_t Bins;
  DimVal ImageExtent;

  /// Up to a pixel outside the image, a sample takes the border's value. Those
  /// beyond move to where they have no tap inside.
  Val clampNear(Val At) const {
    Val Extent = extentLike(At, ImageExtent);
    Val IsNear =
        compare("greater_equal", At, -1) & compare("less_equal", At, Extent);
    return where(IsNear, between(At, 0, Extent - 1), -2);
  }
};

/// The floats 0, 1, ... along \p Axis of \p Rank axes.
Val ramp(Builder &B, const DimVal &Count, int Axis, int Rank) {
  return alongAxis(convert(iota(B, Count), Scalar::F32), Axis, Rank);
}

/// RoiAlign with \p Ratio samples along each side of a bin.
Val alignOnGrid(Val X, Val ImageOfBox, ArrayRef<BoxSide> Sides, int64_t Ratio,
                bool TakesMax) {
  DimVal Count = Sides[0].Start.extent(0);
  ShapeVal Points{Count, Sides[0].Bins * Ratio, Sides[1].Bins * Ratio};
  auto Listed = [&](Val V) {
    return reshape(broadcastTo(V, Points), {1, Points.count()});
  };
  // The batch is one more axis to sample along.
  SmallVector<Taps, 3> Axes{nearestTaps(Listed(ImageOfBox))};
  for (int I : {0, 1}) {
    const BoxSide &Side = Sides[I];
    Val Steps = ramp(X.builder(), Points[1 + I], 1 + I, 3) + 0.5;
    Val At = Side.Start + Side.Size * (Steps / double(Side.Bins * Ratio));
    Axes.push_back(linearTaps(Side.clampNear(Listed(At))));
  }
  Vals Terms = weightedPixels(unsqueeze(moveAxis(X, 1, 0), 0), Axes);
  // The standard's maximum is of the weighted pixels, not of their sums.
  Val Samples = Terms[0];
  for (Val Term : llvm::drop_begin(Terms))
    Samples = apply(TakesMax ? "maximum" : "add", {Samples, Term});
  Samples = reshape(
      Samples, {X.dim(1), Count, Sides[0].Bins, Ratio, Sides[1].Bins, Ratio});
  return moveAxis(reduce(TakesMax ? "reduce_max" : "mean", Samples, {3, 5},
                         /*KeepDims=*/false),
                  0, 1);
}

/// Each pixel's share of each bin, as [boxes, bins, pixels], where a bin has as
/// many samples as it is pixels wide.
Val adaptiveShares(const BoxSide &Side) {
  // Several samples are over half a pixel apart, and a pixel's weight reaches
  // across two. One more sample at each end allows for rounding.
  constexpr int64_t SamplesNearPixel = 6;
  Builder &B = Side.Start.builder();
  Val Width = unsqueeze(Side.Size, 3) / double(Side.Bins);
  Val Start = unsqueeze(Side.Start, 3) + Width * ramp(B, Side.Bins, 1, 4);
  Val Count = apply("ceil", Width), Divisor = clamped(Count, 1, INFINITY);
  Val Spacing = Width / Divisor, Pixel = ramp(B, Side.ImageExtent, 2, 4);
  Val First = apply("floor", (Pixel - 1 - Start) / Spacing - 0.5);
  Val Sample =
      where(compare("greater", Count, 1), clamped(First, 0, INFINITY), 0) +
      ramp(B, SamplesNearPixel, 3, 4);
  Val At = Side.clampNear(Start + (Sample + 0.5) * Spacing);
  Val Weight = clamped(1 - apply("abs", At - Pixel), 0, INFINITY) / Divisor;
  return reduce("sum", where(compare("less", Sample, Count), Weight, 0), 3,
                /*KeepDims=*/false);
}

/// The number of samples depends on the data, but their mean is a product with
/// the shares of the rows, and one with those of the columns.
Val alignAdaptively(Val X, Val ImageOfBox, ArrayRef<BoxSide> Sides) {
  DimVal Count = Sides[0].Start.extent(0);
  Val IsOwn = compare("equal", unsqueeze(ImageOfBox, 3),
                      ramp(X.builder(), X.extent(0), 2, 4));
  Val OfRows =
      flattenFrom(where(IsOwn, unsqueeze(adaptiveShares(Sides[0]), 2), 0), 2);
  Val Rows = reshape(moveAxis(widened(X), 1, 3),
                     {1, X.extent(0) * X.extent(2), X.extent(3) * X.dim(1)});
  Val Strips = reshape(matmul(OfRows, Rows),
                       {Count, Sides[0].Bins, X.extent(3), X.dim(1)});
  return moveAxis(matmul(unsqueeze(adaptiveShares(Sides[1]), 1), Strips), 3, 1);
}

/// Inputs: the images, boxes as (x1, y1, x2, y2), and each box's image.
Error readRoiAlign(NodeReader &R) {
  Val X = R.input(0), Boxes = widened(R.input(1));
  NNC_TRY(requireRank(X, 4, "the input"));
  NNC_TRY(requireShape(Boxes, {Boxes.extent(0), 4}, "the boxes"));
  int64_t Ratio = R.sizeAttr("sampling_ratio", 0, 0);
  bool TakesMax = R.choiceAttr("mode", {"avg", "max"}) == "max";
  NNC_REQUIRE(Ratio > 0 || !TakesMax,
              "the mode max needs a sampling_ratio above 0");
  bool IsCentered =
      R.opset() >= 16 &&
      R.choiceAttr("coordinate_transformation_mode",
                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Boxes = Boxes * R.floatAttr("spatial_scale", 1) - (IsCentered ? 0.5 : 0);
  SmallVector<BoxSide, 2> Sides;
  for (int I : {0, 1}) {
    Val Start = alongAxis(slice(Boxes, 1, 1 - I, 1), 0, 3);
    Val Size = alongAxis(slice(Boxes, 1, 3 - I, 1), 0, 3) - Start;
    Sides.push_back({Start, IsCentered ? Size : clamped(Size, 1, INFINITY),
                     R.sizeAttr(I ? "output_width" : "output_height", 1, 1),
                     X.extent(2 + I)});
  }
  Val Image = convert(alongAxis(R.input(2), 0, 3), Scalar::F32);
  return R.yieldNarrowed(Ratio > 0
                             ? alignOnGrid(X, Image, Sides, Ratio, TakesMax)
                             : alignAdaptively(X, Image, Sides));
}

/// Inputs: the images, and boxes as (image, x1, y1, x2, y2). A bin covers whole
/// pixels, and is zero without any.
Error readMaxRoiPool(NodeReader &R) {
  Val X = R.input(0), Boxes = widened(R.input(1));
  NNC_TRY(requireRank(X, 4, "the input"));
  NNC_TRY(requireShape(Boxes, {Boxes.extent(0), 5}, "the boxes"));
  Shape Bins = R.sizesAttr("pooled_shape", 2, 1);
  Val Scaled = Boxes * R.floatAttr("spatial_scale", 1);
  Val Corners =
      apply("sign", Scaled) * apply("floor", apply("abs", Scaled) + 0.5);
  Val Image = convert(alongAxis(slice(Boxes, 1, 0, 1), 0, 1), Scalar::I64);
  Val Pooled = widened(gather(X, Image, 0));
  // Each turn pools the last axis, and puts its bins before the other side.
  for (int I : {1, 0}) {
    Val Start = alongAxis(slice(Corners, 1, 2 - I, 1), 0, 5);
    Val Size = alongAxis(slice(Corners, 1, 4 - I, 1), 0, 5) - Start + 1;
    Val Width = clamped(Size, 1, INFINITY) / double(Bins[I]);
    Val Bin = ramp(R.builder(), Bins[I], 2, 5);
    Val Offset = ramp(R.builder(), X.extent(2 + I), 4, 5) - Start;
    Val Covers = compare("greater_equal", Offset, apply("floor", Bin * Width)) &
                 compare("less", Offset, apply("ceil", (Bin + 1) * Width));
    Val Best = reduce("reduce_max",
                      where(Covers, unsqueeze(Pooled, 2), -INFINITY), 4, false);
    Pooled = where(reduce("reduce_max", Covers, 4, false), Best, 0);
  }
  return R.yieldNarrowed(Pooled);
}

/// Inputs: the images, the filter, how far each tap is moved at each place, a
/// bias, and a gain for each tap. The moved taps are sampled into columns,
/// which the filter multiplies.
Error readDeformConv(NodeReader &R) {
  Val X = R.input(0), Filter = R.input(1);
  NNC_TRY(requireRank(X, 4, "the input"));
  NNC_TRY(requireRank(Filter, 4, "the filter"));
  NNC_LET(W, Window::over(R, X, spatialShape(Filter)));
  int64_t N = X.dim(0), Groups = R.sizeAttr("group", 1, 1);
  int64_t Sets = R.sizeAttr("offset_group", 1, 1);
  Shape Places{W.places(0, X.dim(2)), W.places(1, X.dim(3))};
  Val Moves = reshape(widened(R.input(2)), {N * Sets, W.Taps[0], W.Taps[1], 2,
                                            Places[0], Places[1]});
  SmallVector<Taps, 2> Axes;
  for (int I : {0, 1}) {
    auto Along = [&](int64_t Count, int64_t Step, int Axis) {
      return alongAxis(iota(R.builder(), Count) * double(Step), Axis, 6);
    };
    Val Regular = Along(W.Taps[I], W.Dilations[I], 1 + I) +
                  Along(Places[I], W.Strides[I], 4 + I) - double(W.Before[I]);
    Axes.push_back(linearTaps(
        flattenFrom(slice(Moves, 3, I, 1) + convert(Regular, Scalar::F32), 1)));
  }
  Val Columns = sampleImages(
      reshape(X, {N * Sets, X.dim(1) / Sets, X.dim(2), X.dim(3)}), Axes);
  if (Val Gains = widened(R.input(4)))
    Columns = Columns * reshape(Gains, {N * Sets, 1, Columns.dim(2)});
  Val Rows = flattenFrom(widened(Filter), 1);
  Val Sums =
      matmul(reshape(Rows, {Groups, Rows.dim(0) / Groups, Rows.dim(1)}),
             reshape(Columns, {N, Groups, Rows.dim(1), elementCount(Places)}));
  Val Result = reshape(Sums, {N, Filter.dim(0), Places[0], Places[1]});
  return R.yieldNarrowed(
      R.input(3) ? Result + alongAxis(widened(R.input(3)), 1, 4) : Result);
}

} // namespace

ArrayRef<OperatorEntry> samplingEntries() {
  static constexpr OperatorEntry Table[] = {
      {"AffineGrid", 2, 2, readAffineGrid, "mul"},
      {"DeformConv", 3, 5, readDeformConv, "gather batch_matmul"},
      {"GridSample", 2, 2, readGridSample, "gather"},
      {"MaxRoiPool", 2, 2, readMaxRoiPool, "gather reduce_max"},
      {"RoiAlign", 3, 3, readRoiAlign, "gather mean"},
  };
  return Table;
}

} // namespace nnc::onnx
