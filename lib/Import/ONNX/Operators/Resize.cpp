//===- Resize.cpp - Resize and Upsample -----------------------------------===//
//
// Every mode is separable. Along each axis in turn, a position of the result is
// a weighted sum of a few of the input's, by tables that are computed here.
// Along an open axis the graph computes them, from exact fractions. Plain
// bilinear resizing is the graph's own operator, which takes one pass.
//
//===----------------------------------------------------------------------===//

#include "Window.h"

namespace nnc::onnx {
namespace {

/// How one axis changes.
struct Stretch {
  int Axis;
  int64_t From, To = 0;
  /// The factor is Numerator / Denominator, which keeps ties exact where sizes
  /// are given.
  double Numerator = 1, Denominator = 1;
  /// The region of interest, as fractions of the input.
  double Start = 0, End = 1;

  double factor() const { return Numerator / Denominator; }
};

struct Interpolation {
  StringRef Mode, Coordinates = "asymmetric", Rounding = "";
  double CubicA = 0, Extrapolation = 0;
  bool ExcludesOutside = false, Antialiases = false;

  static Interpolation of(NodeReader &R);

  bool crops() const { return Coordinates == "tf_crop_and_resize"; }
  /// The input's coordinate at position \p I of the result.
  double source(const Stretch &S, int64_t I) const;
  double nearest(const Stretch &S, double X) const;
  /// The weight of an element at \p Distance.
  double kernel(double Distance) const;
};

Interpolation Interpolation::of(NodeReader &R) {
  StringRef Mode = R.choiceAttr("mode", {"nearest", "linear", "cubic"});
  if (R.opset() < 11)
    return {Mode};
  return {Mode,
          R.choiceAttr("coordinate_transformation_mode",
                       {"half_pixel", "half_pixel_symmetric",
                        "pytorch_half_pixel", "align_corners", "asymmetric",
                        "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          R.choiceAttr("nearest_mode", {"round_prefer_floor",
                                        "round_prefer_ceil", "floor", "ceil"}),
          R.floatAttr("cubic_coeff_a", -0.75F),
          R.floatAttr("extrapolation_value"),
          R.flagAttr("exclude_outside"),
          R.flagAttr("antialias")};
}

double Interpolation::source(const Stretch &S, int64_t I) const {
  auto Shrunk = [&](double X) { return X * S.Denominator / S.Numerator; };
  auto X = double(I), Last = double(S.From - 1), Gaps = double(S.To - 1);
  if (Coordinates == "asymmetric")
    return Shrunk(X);
  if (Coordinates == "align_corners")
    return S.To == 1 ? 0 : X * Last / Gaps;
  if (Coordinates == "tf_half_pixel_for_nn")
    return Shrunk(X + 0.5);
  if (crops())
    return S.To == 1 ? (S.Start + S.End) / 2 * Last
                     : S.Start * Last + X * (S.End - S.Start) * Last / Gaps;
  if (Coordinates == "pytorch_half_pixel" && S.To == 1)
    return 0;
  double Margin = Coordinates == "half_pixel_symmetric"
                      ? (double(S.From) - Shrunk(double(S.To))) / 2
                      : 0;
  return Margin + Shrunk(X + 0.5) - 0.5;
}

double Interpolation::nearest(const Stretch &S, double X) const {
  if (Rounding == "round_prefer_floor")
    return std::ceil(X - 0.5);
  if (Rounding == "round_prefer_ceil")
    return std::floor(X + 0.5);
  // Before opset 11 the standard does not say; this is ONNX Runtime's choice.
  bool Up = Rounding.empty() ? S.factor() < 1 : Rounding == "ceil";
  return Up ? std::ceil(X) : std::floor(X);
}

double Interpolation::kernel(double Distance) const {
  double D = std::abs(Distance);
  if (Mode == "linear")
    return std::max(1 - D, 0.0);
  // Keys's cubic convolution.
  if (D <= 1)
    return (D - 1) * ((CubicA + 2) * D * D - D - 1);
  return D < 2 ? CubicA * (D - 1) * (D - 2) * (D - 2) : 0;
}

int64_t nearestInside(double Position, int64_t Extent) {
  return int64_t(std::clamp(Position, 0.0, double(Extent - 1)));
}

Val interpolateAlong(Val X, const Stretch &S, const Interpolation &How) {
  // Against aliasing, the kernel widens by as much as the image shrinks.
  double Widening = How.Antialiases ? std::max(1 / S.factor(), 1.0) : 1;
  auto Reach = int64_t(std::ceil((How.Mode == "cubic" ? 2 : 1) * Widening));
  int64_t Taps = 2 * Reach;
  Builder &B = X.builder();
  if (!B.reserve(elementCount({Taps, S.To}), sizeof(int64_t) + sizeof(float)))
    return X;
  std::vector<int64_t> Sources(Taps * S.To);
  std::vector<float> Weights(Taps * S.To);
  for (int64_t I = 0; I < S.To; ++I) {
    double Center = How.source(S, I), Total = 0;
    for (int64_t Tap = 0; Tap < Taps; ++Tap) {
      double Position = std::floor(Center) + double(Tap + 1 - Reach);
      int64_t Source = Sources[Tap * S.To + I] =
          nearestInside(Position, S.From);
      if (!How.ExcludesOutside || double(Source) == Position)
        Total += Weights[Tap * S.To + I] =
            float(How.kernel((Position - Center) / Widening));
    }
    for (int64_t Tap = 0; Tap < Taps && Total != 0; ++Tap)
      Weights[Tap * S.To + I] /= float(Total);
  }
  Vals Terms;
  for (int64_t First = 0; First < Taps * S.To && !B.hasProblem();
       First += S.To) {
    Val Rows = intList(B, ArrayRef<int64_t>(Sources).slice(First, S.To));
    Val Gains = floatList(B, ArrayRef<float>(Weights).slice(First, S.To));
    Terms.push_back(gather(X, Rows, S.Axis) *
                    alongAxis(Gains, S.Axis, X.rank()));
  }
  return B.hasProblem() ? X : apply("add_n", Terms);
}

/// \p X along one axis, before any extrapolation.
Val resizeAlong(Val X, const Stretch &S, const Interpolation &How) {
  if (S.To == 0)
    return slice(X, S.Axis, 0, 0);
  if (!X.builder().reserve(S.To, 2 * sizeof(int64_t)))
    return X;
  std::vector<int64_t> Sources;
  bool IsUnchanged = S.From == S.To;
  for (int64_t I = 0; I < S.To; ++I) {
    double Source = How.source(S, I);
    Sources.push_back(nearestInside(How.nearest(S, Source), S.From));
    IsUnchanged &=
        How.Mode == "nearest" ? Sources.back() == I : Source == double(I);
  }
  if (IsUnchanged)
    return X;
  return How.Mode == "nearest"
             ? gather(X, intList(X.builder(), Sources), S.Axis)
             : interpolateAlong(X, S, How);
}

/// An axis whose old or new extent is open. Its factor is a fraction.
struct OpenStretch {
  int Axis;
  DimVal From, To, Numerator, Denominator;

  /// The input's coordinate at each position of the result, as a fraction.
  std::pair<Val, DimVal> sources(Builder &B, StringRef Coordinates) const {
    Val I = iota(B, To);
    if (Coordinates == "asymmetric")
      return {I * Denominator.value(B), Numerator};
    if (Coordinates == "align_corners")
      return {I * (From - 1).value(B), greatest(To - 1, 1)};
    DimVal Shift = Coordinates == "tf_half_pixel_for_nn" ? 0 : 0 - Numerator;
    if (Coordinates == "half_pixel_symmetric")
      Shift = Shift + From * Numerator - To * Denominator;
    Val Above = (I * 2 + 1) * Denominator.value(B) + Shift.value(B);
    if (Coordinates == "pytorch_half_pixel")
      Above = Above * least(To - 1, 1).value(B);
    return {Above, Numerator * 2};
  }
};

/// Interpolation::kernel(), for \p Distance from \p Whole to `Whole + 1`.
Val kernelWithin(Val Distance, int Whole, const Interpolation &How) {
  if (How.Mode == "linear")
    return 1 - Distance;
  Val D = Distance;
  return Whole == 0 ? (D - 1) * (D * D * (How.CubicA + 2) - D - 1)
                    : (D - 1) * (D - 2) * (D - 2) * How.CubicA;
}

Val resizeAlong(Val X, const OpenStretch &S, const Interpolation &How) {
  Builder &B = X.builder();
  std::pair<Val, DimVal> Sources = S.sources(B, How.Coordinates);
  Val Above = Sources.first, Below = greatest(Sources.second, 1).value(B);
  auto Floor = [](Val N, Val D) { return apply("floor_div", {N, D}); };
  auto Rows = [&](Val At) {
    Val Last = (S.From - 1).value(B);
    return gather(X, apply("minimum", {clamped(At, 0, INFINITY), Last}),
                  S.Axis);
  };
  if (How.Mode == "nearest") {
    if (How.Rounding.startswith("round")) {
      bool TiesDown = How.Rounding == "round_prefer_floor";
      return Rows(Floor(Above * 2 + Below - TiesDown, Below * 2));
    }
    bool Up = How.Rounding.empty()
                  ? S.Numerator.range().Max < S.Denominator.range().Min
                  : How.Rounding == "ceil";
    return Rows(Floor(Up ? Above + Below - 1 : Above, Below));
  }
  Val Base = Floor(Above, Below);
  Val Fraction =
      convert(Above - Base * Below, Scalar::F32) / convert(Below, Scalar::F32);
  Vals Terms;
  for (int Whole = 0; Whole < (How.Mode == "cubic" ? 2 : 1); ++Whole)
    for (auto [At, Distance] :
         {std::pair(Base - Whole, Fraction + Whole),
          std::pair(Base + (Whole + 1), (Whole + 1) - Fraction)})
      Terms.push_back(Rows(At) * alongAxis(kernelWithin(Distance, Whole, How),
                                           S.Axis, X.rank()));
  return apply("add_n", Terms);
}

/// \p Axis of \p X, resized to the extent \p To.
OpenStretch stretchToSize(Val X, int Axis, const DimVal &To) {
  DimVal From = X.extent(Axis);
  int64_t Factor = To.range().Max / std::max<int64_t>(From.range().Max, 1);
  return To == From * Factor ? OpenStretch{Axis, From, To, Factor, 1}
                             : OpenStretch{Axis, From, To, To, From};
}

Expected<OpenStretch> stretchByScale(Val X, int Axis, double Scale) {
  // A float from here on is a fraction of 64-bit integers.
  constexpr double Least = 0x1p-12;
  NNC_REQUIRE(Least <= Scale && Scale <= 1 / Least,
              "cannot resize an open axis by the scale {}", Scale);
  int64_t Denominator = 1;
  while (std::fmod(Scale * double(Denominator), 1) != 0)
    Denominator *= 2;
  auto Numerator = int64_t(Scale * double(Denominator));
  DimVal From = X.extent(Axis), To = From * Numerator;
  if (Denominator > 1) {
    Val Product = convert(From.value(X.builder()), Scalar::F32) * Scale;
    To = DimVal::element(convert(Product, Scalar::I64));
  }
  return OpenStretch{Axis, From, To, Numerator, Denominator};
}

/// Replaces what a crop takes from outside the input.
Val extrapolateAlong(Val X, const Stretch &S, const Interpolation &How) {
  if (!X.builder().reserve(S.To, 2 * sizeof(int64_t)))
    return X;
  std::vector<int64_t> Inside;
  for (int64_t I = 0; I < S.To; ++I)
    Inside.push_back(0 <= How.source(S, I) &&
                     How.source(S, I) <= double(S.From - 1));
  Val Flags = convert(intList(X.builder(), Inside), Scalar::Bool);
  return where(alongAxis(Flags, S.Axis, X.rank()), X, How.Extrapolation);
}

/// Sorts the node's axes into those whose extents are fixed, and the others.
Error readExtents(NodeReader &R, llvm::SmallVectorImpl<Stretch> &All,
                  llvm::SmallVectorImpl<OpenStretch> &Open) {
  Val X = R.input(0);
  NNC_LET(Axes, normalizeAxes(R.intsAttr("axes", axesBetween(0, X.rank())),
                              X.rank()));
  Val Scales = R.input(R.opset() < 11 ? 1 : 2);
  bool BySize = R.input(3) && R.input(3).size() > 0;
  if (R.has("scales"))
    Scales = floatList(R.builder(), R.floatsAttr("scales"));
  NNC_LET(Sizes, BySize ? R.extentsOf(3, "sizes") : ShapeVal());
  NNC_LET(Factors,
          BySize ? std::vector<double>() : knownNumbers(Scales, "the scales"));
  NNC_REQUIRE(Sizes.size() + Factors.size() == Axes.size(),
              "has {} scales or sizes for {} axes",
              Sizes.size() + Factors.size(), Axes.size());
  StringRef Policy = R.choiceAttr("keep_aspect_ratio_policy",
                                  {"stretch", "not_larger", "not_smaller"});
  for (size_t I = 0; I < Axes.size(); ++I) {
    int Axis = int(Axes[I]);
    if (X.extent(Axis).isOpen() || (BySize && Sizes[I].isOpen())) {
      NNC_REQUIRE(!BySize || Policy == "stretch",
                  "cannot keep the aspect ratio of {}", X.describeShape());
      NNC_LET(S, BySize ? stretchToSize(X, Axis, Sizes[I])
                        : stretchByScale(X, Axis, float(Factors[I])));
      if (S.Numerator != S.Denominator)
        Open.push_back(S);
      continue;
    }
    double Number = BySize ? double(*Sizes[I].fixed()) : Factors[I];
    Stretch &S = All.emplace_back(Stretch{Axis, X.dim(Axis)});
    S.Numerator = Number;
    S.Denominator = BySize ? double(S.From) : 1;
    NNC_REQUIRE(S.From > 0 && Number > 0 &&
                    S.factor() * double(S.From) < double(MaxElements),
                "cannot resize {} elements by the scale or size {}", S.From,
                Number);
    // A scale is a float, and so is its product with the extent.
    S.To = int64_t(BySize ? Number : float(Number) * float(S.From));
  }
  if (!BySize || Policy == "stretch")
    return Error::success();
  auto [Least, Most] = std::minmax_element(
      All.begin(), All.end(), [](const Stretch &A, const Stretch &B) {
        return A.factor() < B.factor();
      });
  Stretch Common = Policy == "not_larger" ? *Least : *Most;
  for (Stretch &S : All) {
    S.Numerator = Common.Numerator;
    S.Denominator = Common.Denominator;
    S.To = std::llround(double(S.From) * S.Numerator / S.Denominator);
  }
  return Error::success();
}

Error readRegionOfInterest(NodeReader &R, llvm::MutableArrayRef<Stretch> All) {
  NNC_LET(Bounds, knownNumbers(R.input(1), "the region of interest"));
  NNC_REQUIRE(
      Bounds.size() == 2 * All.size() &&
          llvm::all_of(Bounds, [](double X) { return std::isfinite(X); }),
      "the region of interest must be {} finite numbers", 2 * All.size());
  for (size_t I = 0; I < All.size(); ++I) {
    All[I].Start = Bounds[I];
    All[I].End = Bounds[All.size() + I];
  }
  return Error::success();
}

/// Null unless only the height and width of the image \p X change, bilinearly,
/// and each by the ratio of its extents.
Val resizeBilinearly(Val X, ArrayRef<Stretch> All, ArrayRef<OpenStretch> Open,
                     const Interpolation &How) {
  bool Aligns = How.Coordinates == "align_corners";
  bool Centers = How.Coordinates == "half_pixel" ||
                 How.Coordinates == "pytorch_half_pixel";
  if (X.rank() != 4 || How.Mode != "linear" || How.Antialiases ||
      How.ExcludesOutside || !(Aligns || Centers))
    return {};
  ShapeVal From = X.extents(), To = From;
  for (const Stretch &S : All) {
    if (double(S.To) * S.Denominator != double(S.From) * S.Numerator)
      return {};
    To[S.Axis] = S.To;
  }
  for (const OpenStretch &S : Open) {
    if (S.Denominator != 1 && (S.Numerator != S.To || S.Denominator != S.From))
      return {};
    To[S.Axis] = S.To;
  }
  // The modes differ in where they put a single pixel.
  for (int Axis : {2, 3})
    if (From[Axis] == To[Axis] || From[Axis].range().Min < 1 ||
        To[Axis].range().Min < 2)
      return {};
  if (From.slice(0, 2) != To.slice(0, 2))
    return {};
  return channelsFirst(apply(
      "resize_bilinear", {channelsLast(X), To.slice(2, 4).value(X.builder())},
      {{Aligns ? "align_corners" : "half_pixel_centers", int64_t(1)}}));
}

Error readResize(NodeReader &R) {
  Val X = R.input(0);
  Interpolation How = Interpolation::of(R);
  SmallVector<Stretch> All;
  SmallVector<OpenStretch, 2> Open;
  NNC_TRY(readExtents(R, All, Open));
  NNC_REQUIRE(!(How.crops() && X.isOpen()) &&
                  (Open.empty() ||
                   !(How.crops() || How.Antialiases || How.ExcludesOutside)),
              "needs fixed extents to crop, antialias or exclude the outside");
  if (How.crops())
    NNC_TRY(readRegionOfInterest(R, All));

  bool Blends = How.Mode != "nearest";
  Val Result = Blends ? convert(X, Scalar::F32) : X;
  if (Val Image =
          isFloat(X.type()) ? resizeBilinearly(Result, All, Open, How) : Val())
    return R.yieldNarrowed(Image);
  for (const Stretch &S : All)
    Result = resizeAlong(Result, S, How);
  for (const OpenStretch &S : Open)
    Result = resizeAlong(Result, S, How);
  for (const Stretch &S : All)
    Result = How.crops() ? extrapolateAlong(Result, S, How) : Result;
  return R.yieldNarrowed(Blends && !isFloat(X.type()) ? apply("round", Result)
                                                      : Result);
}

} // namespace

ArrayRef<OperatorEntry> resizeEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Resize", 1, 4, readResize, "gather resize_bilinear"},
      {"Upsample", 1, 2, readResize, "gather resize_bilinear"},
  };
  return Table;
}

} // namespace nnc::onnx
