//===- Resize.cpp - Resize and Upsample -----------------------------------===//
//
// Every mode is separable. Along each axis in turn, a position of the result is
// a weighted sum of a few of the input's, by tables that are computed here.
//
//===----------------------------------------------------------------------===//

#include "../NodeReader.h"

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

/// Sets the new extents from the node's scales or sizes.
Error readExtents(NodeReader &R, llvm::MutableArrayRef<Stretch> All) {
  Val Sizes = R.input(3), Scales = R.input(R.opset() < 11 ? 1 : 2);
  bool BySize = Sizes && Sizes.size() > 0;
  if (R.has("scales"))
    Scales = floatList(R.builder(), R.floatsAttr("scales"));
  NNC_LET(Given, knownNumbers(BySize ? Sizes : Scales, "the scales or sizes"));
  NNC_REQUIRE(Given.size() == All.size(), "has {} scales or sizes for {} axes",
              Given.size(), All.size());
  StringRef Policy = R.choiceAttr("keep_aspect_ratio_policy",
                                  {"stretch", "not_larger", "not_smaller"});
  for (auto [S, Number] : llvm::zip(All, Given)) {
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

Error readResize(NodeReader &R) {
  Val X = R.input(0);
  Interpolation How = Interpolation::of(R);
  NNC_LET(Axes, normalizeAxes(R.intsAttr("axes", axesBetween(0, X.rank())),
                              X.rank()));
  SmallVector<Stretch> All;
  for (int64_t Axis : Axes)
    All.push_back({int(Axis), X.dim(int(Axis))});
  NNC_TRY(readExtents(R, All));
  if (How.crops())
    NNC_TRY(readRegionOfInterest(R, All));

  bool Blends = How.Mode != "nearest";
  Val Result = Blends ? convert(X, Scalar::F32) : X;
  for (const Stretch &S : All)
    Result = resizeAlong(Result, S, How);
  for (const Stretch &S : All)
    Result = How.crops() ? extrapolateAlong(Result, S, How) : Result;
  return R.yieldNarrowed(Blends && !isFloat(X.type()) ? apply("round", Result)
                                                      : Result);
}

} // namespace

ArrayRef<OperatorEntry> resizeEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Resize", 1, 4, readResize, "gather"},
      {"Upsample", 1, 2, readResize, "gather"},
  };
  return Table;
}

} // namespace nnc::onnx
