//===- Detection.cpp - Non-max suppression and box decoding ---------------===//
//
// The parallel algorithm sorts nothing. Each round finds the best box that is
// left with one reduction, and one map weakens all the boxes that overlap it.
//
// The sequential one sorts the boxes that pass the score threshold, and
// compares each with the picks so far, until it has enough.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Indexing.h"
#include "compiler/Passes/Lowering/Quantization.h"
#include "compiler/Passes/Lowering/Ranking.h"

#include <cfloat>
#include <cmath>

namespace nnc {
namespace {

/// The score of a box that is out of the running.
constexpr float Dropped = -INFINITY;

/// Intersection over union of two columns of \p Boxes, each of which holds the
/// low corner and then the high one. Boxes run along the rows so that many can
/// be compared at once.
Expr overlap(const Tensor &Boxes, Expr A, Expr B) {
  Expr AreaA = 1.0F, AreaB = 1.0F, Shared = 1.0F;
  for (int Low : {0, 1}) {
    Expr LowA = Boxes({Low, A}), HighA = Boxes({Low + 2, A});
    Expr LowB = Boxes({Low, B}), HighB = Boxes({Low + 2, B});
    AreaA = AreaA * (HighA - LowA);
    AreaB = AreaB * (HighB - LowB);
    Shared = Shared * max(min(HighA, HighB) - max(LowA, LowB), 0);
  }
  // Boxes without area share none, so they give 0 without a branch.
  Expr Union = max(AreaA + AreaB - Shared, FLT_MIN), Ratio = Shared / Union;
  // Boxes on a pixel grid meet a threshold exactly, so correct what a device's
  // division may be off by.
  return Ratio + fma(-Ratio, Union, Shared) / Union;
}

/// The boxes that suppression chose, best first, in rows of their own contests.
struct Picks {
  Tensor Positions, Scores;

  /// Whether there is a pick at \p At, which may be outside.
  Expr has(ArrayRef<Expr> At) const {
    return Scores.padded(At, Dropped) > Dropped;
  }
  /// \p Value if there is a pick at \p At, and 0 if not.
  Expr orZero(ArrayRef<Expr> At, Expr Value) const {
    return guard(has(At), Value, constantOf(Value.type(), 0));
  }
  Tensor count(Lowering &L, Scalar Type, ArrayRef<int64_t> Dims) const {
    return L.reduce(
        Combiner::Sum, Dims, Scores.shape(),
        [&](const Index &, const Index &At) { return cast(Type, has(At)); });
  }
};

/// Picks up to \p Limit boxes for each row of \p Scores. \p Weaken gives a
/// box's new score from its old one and its overlap with the latest pick. With
/// \p RowsPerImage, each run of so many rows has boxes of its own.
Picks suppress(Lowering &L, const Tensor &Boxes, const Tensor &Scores,
               int64_t Limit, function_ref<Expr(Expr, Expr)> Weaken,
               std::optional<int64_t> RowsPerImage = std::nullopt) {
  int64_t Contests = Scores.dim(0), Count = Scores.dim(1);
  int64_t Rounds = std::min(Limit, Count);
  RankKey Key(Count);
  Tensor Left = L.variable(Scores);
  Tensor Chosen = L.allocate(Scalar::I64, {Contests, Rounds});
  L.repeat(Rounds, [&](Expr Round) {
    Tensor Best = L.reduce(Combiner::Max, Contests, Count,
                           [&](const Index &At, const Index &Box) {
                             return Key.of(Left({At[0], Box[0]}), Box[0]);
                           });
    L.scatter(Chosen, Contests, {}, [&](const Index &At, const Index &) {
      return Lowering::Update{{At[0], Round}, Best(At)};
    });
    L.scatter(Left, Left.shape(), {}, [&](const Index &At, const Index &) {
      Expr Pick = Key.position(Chosen({At[0], Round}));
      Expr First = RowsPerImage ? At[0] / *RowsPerImage * Count : Expr(0);
      Expr Score =
          Weaken(Left(At), overlap(Boxes, First + Pick, First + At[1]));
      return Lowering::Update{At, select(eq(At[1], Pick), Dropped, Score)};
    });
  });
  return {L.map(Chosen.shape(),
                [&](const Index &At) { return Key.position(Chosen(At)); }),
          L.map(Chosen.shape(),
                [&](const Index &At) { return Key.floatValue(Chosen(At)); })};
}

/// The same where a box is either kept as it is or, if \p IsTooClose holds for
/// its overlap with a pick, dropped.
Picks suppressHard(Lowering &L, const Tensor &Boxes, const Tensor &Scores,
                   int64_t Limit, function_ref<Expr(Expr)> IsTooClose,
                   bool IsSequential,
                   std::optional<int64_t> RowsPerImage = std::nullopt) {
  int64_t Contests = Scores.dim(0), Count = Scores.dim(1);
  Limit = std::min(Limit, Count);
  if (!IsSequential || Limit < 2 || Contests == 0)
    return suppress(
        L, Boxes, Scores, Limit,
        [&](Expr Score, Expr Overlap) {
          return select(IsTooClose(Overlap), Dropped, Score);
        },
        RowsPerImage);
  SortedRows Sorted = sortByRadix(
      L, Scores, [&](const Index &At) { return Scores(At) > Dropped; });
  auto Zero = [](const Index &) { return Expr(0); };
  Tensor Chosen = L.variable(L.map({Contests, Limit}, Zero));
  // How many boxes are picked, and how many are either picked or dropped.
  Tensor Picked = L.variable(L.map(Contests, Zero));
  Tensor Judged = L.variable(L.map(Contests, Zero));

  Expr Row = makeAxis("i", Contests), Rank = makeAxis("r", Count),
       Pick = makeAxis("r", Limit);
  Expr First = RowsPerImage ? Row / *RowsPerImage * Count : Expr(0);
  Expr Box = Sorted.position(Row, Rank);
  Expr Rival = clampIndex(Chosen({Row, Pick}), Count);
  // A box meets each pick, and one step further becomes the next.
  Expr Steps =
      select((Picked(Row) < Limit) & (Judged(Row) <= Rank), Picked(Row) + 1, 0);
  Expr Wins = eq(Pick, Picked(Row));
  Expr Loses = IsTooClose(overlap(Boxes, First + Rival, First + Box));
  scanRows(L, Row, {Rank, Pick}, (Rank < Sorted.Counts(Row)) & (Pick < Steps),
           {{Chosen.Memory, {Row, Pick}, Box, Wins},
            {Picked.Memory, {Row}, Pick + 1, Wins},
            {Judged.Memory, {Row}, Rank + 1, Wins | Loses}});

  Tensor Positions = L.map(Chosen.shape(), [&](const Index &At) {
    return clampIndex(Chosen(At), Count);
  });
  return {Positions, L.map(Chosen.shape(), [&](const Index &At) {
            return select(At[1] < Picked(At[0]), Scores({At[0], Positions(At)}),
                          Dropped);
          })};
}

Expected<Expr> floatOperand(Lowering &L, size_t I, StringRef Role) {
  if (!L.operand(I))
    return Expr(0.0F);
  NNC_TRY(requireType(L.operand(I), Scalar::F32, Role));
  return scalarOperand(L, L.operand(I), Role);
}

/// Operands: boxes [n, 4], scores [n], the number wanted, the thresholds for
/// overlap and score, and optionally the sigma of soft suppression. Results:
/// the positions, their scores if there is a sigma, and how many are valid.
Error lowerNonMaxSuppression(Lowering &L) {
  bool IsSequential = L.flagAttr(SequentialAttr);
  Tensor Corners = L.operand(0), Scores = L.operand(1);
  NNC_TRY(requireType(Corners, Scalar::F32, "the boxes"));
  NNC_TRY(requireType(Scores, Scalar::F32, "the scores"));
  NNC_TRY(requireRank(Scores, 1, "the scores"));
  NNC_TRY(conform(L, Corners, {Scores.extent(0), 4}, "the boxes"));
  Corners = L.padToBounds(Corners, 0);
  Scores = L.padToBounds(Scores, Dropped);
  NNC_REQUIRE(L.resultCount() > 0, "has no results");
  NNC_LET(Wanted, intOperand(L, L.operand(2), 1, "the number of boxes"));
  NNC_LET(MaxOverlap, floatOperand(L, 3, "the overlap threshold"));
  NNC_LET(MinScore, floatOperand(L, 4, "the score threshold"));
  NNC_LET(Sigma, floatOperand(L, 5, "sigma"));
  NNC_TRY(ensure(L, 0 <= Sigma, "sigma must not be negative"));
  NNC_LET(Dims, resultShape(L, Wanted));

  Tensor Boxes = L.map({4, Scores.size()}, [&](const Index &At) {
    Expr A = Corners({At[1], At[0] % 2}), B = Corners({At[1], At[0] % 2 + 2});
    return select(At[0] < 2, min(A, B), max(A, B));
  });
  auto Filter = [&](Expr Score) {
    return select(Score > MinScore, Score, Dropped);
  };
  Tensor Candidates = L.map({1, Scores.size()}, [&](const Index &At) {
    return Filter(Scores(At[1]));
  });
  auto IsTooClose = [&](Expr Overlap) { return Overlap >= MaxOverlap; };
  auto Weaken = [&](Expr Score, Expr Overlap) {
    Expr Decay = math(Op::Exp, -0.5F / Sigma * Overlap * Overlap);
    return select(IsTooClose(Overlap), Dropped,
                  select(Sigma > 0, Filter(Score * Decay), Score));
  };
  int64_t Limit = Dims.bounds()[0];
  Picks Best =
      (Sigma > 0) == boolean(false)
          ? suppressHard(L, Boxes, Candidates, Limit, IsTooClose, IsSequential)
          : suppress(L, Boxes, Candidates, Limit, Weaken);
  auto Listed = [&](const Tensor &Field) {
    return L.map(Dims, [&](const Index &At) {
      return Best.orZero({0, At[0]}, Field({0, At[0]}));
    });
  };
  Tensor Positions = Listed(Best.Positions);
  Tensor Found = Best.count(L, Scalar::I32, {});
  Tensor Count =
      L.map({}, [&](const Index &) { return min(Found({}), Dims[0]); });
  return L.operand(5) ? L.yield({Positions, Listed(Best.Scores), Count})
                      : L.yield({Positions, Count});
}

/// Operands: boxes [images, n, 4], scores [images, classes, n], the number
/// wanted of each class, and the thresholds for overlap and score. The result
/// [images, classes, rounds] has the positions, best first, and then -1.
Error lowerSuppressByClass(Lowering &L) {
  bool IsSequential = L.flagAttr(SequentialAttr);
  Tensor Corners = L.operand(0), Scores = L.operand(1);
  NNC_TRY(requireType(Corners, Scalar::F32, "the boxes"));
  NNC_TRY(requireType(Scores, Scalar::F32, "the scores"));
  NNC_TRY(requireRank(Scores, 3, "the scores"));
  NNC_TRY(conform(L, Corners, {Scores.extent(0), Scores.extent(2), 4},
                  "the boxes"));
  Corners = L.padToBounds(Corners, 0);
  Scores = L.padToBounds(Scores, Dropped);
  NNC_LET(Wanted, intOperand(L, L.operand(2), 1, "the number of boxes"));
  NNC_LET(MaxOverlap, floatOperand(L, 3, "the overlap threshold"));
  NNC_LET(MinScore, floatOperand(L, 4, "the score threshold"));
  int64_t Images = Scores.dim(0), Classes = Scores.dim(1), N = Scores.dim(2);
  int64_t Rounds = std::clamp<int64_t>(Wanted[0].range().Max, 0, N);
  if (Rounds == 0 || Scores.size() == 0)
    return L.yield(L.reshape(L.table(Scalar::I64, {}), {Images, Classes, 0}));

  Tensor Boxes = L.map({4, Images * N}, [&](const Index &At) {
    auto Corner = [&](Expr I) { return Corners({At[1] / N, At[1] % N, I}); };
    Expr A = Corner(At[0] % 2), B = Corner(At[0] % 2 + 2);
    return select(At[0] < 2, min(A, B), max(A, B));
  });
  Tensor Candidates = L.map({Images * Classes, N}, [&](const Index &At) {
    Expr Score = Scores({At[0] / Classes, At[0] % Classes, At[1]});
    return select(Score > MinScore, Score, Dropped);
  });
  auto IsTooClose = [&](Expr Overlap) { return Overlap > MaxOverlap; };
  Picks Best = suppressHard(L, Boxes, Candidates, Rounds, IsTooClose,
                            IsSequential, Classes);
  return L.yield(L.map({Images, Classes, Rounds}, [&](const Index &At) {
    Index Pick{At[0] * Classes + At[1], At[2]};
    return cast(Scalar::I64, select(Best.has(Pick) & (At[2] < Wanted[0]),
                                    Best.Positions(Pick), -1));
  }));
}

/// The last step of an SSD detector. Operands: box codes [1, n, 4 or more],
/// scores [1, n, classes], perhaps after a background class, and anchors [n,
/// 4]. Results: the boxes, classes and scores of the detections, and their
/// number.
class DetectionPostProcess {
public:
  explicit DetectionPostProcess(Lowering &L) : L(L) {}

  Error lower() {
    NNC_TRY(checkOperands());
    NNC_TRY(checkAttributes());
    auto HasSize = [&](const Index &At) {
      return logicalNot(real(Anchors, {At[0], At[1] + 2}) < 0);
    };
    NNC_TRY(ensure(L, {Anchors.dim(0), 2}, HasSize,
                   "an anchor has a negative size"));
    Boxes = L.map({4, Anchors.dim(0)},
                  [&](const Index &At) { return corner(At[1], At[0]); });
    return PerClass ? lowerPerClass() : lowerByBestClass();
  }

private:
  Error checkOperands() const {
    NNC_TRY(requireFixed(L.operands()));
    for (const Tensor &T : L.operands())
      if (!isFloat(T.type())) {
        NNC_TRY(requireType(T, {Scalar::U8, Scalar::I8, Scalar::I16},
                            "an operand that is not a float"));
        NNC_TRY(requirePerTensor(T.Quant, "an operand that is not a float"));
      }
    NNC_TRY(requireRank(Codes, 3, "the box codes"));
    NNC_TRY(requireRank(Scores, 3, "the scores"));
    int64_t Count = Codes.dim(1);
    NNC_TRY(requireShape(Codes, {1, Count, std::max<int64_t>(Codes.dim(2), 4)},
                         "the box codes"));
    NNC_TRY(requireShape(Scores, {1, Count, Scores.dim(2)}, "the scores"));
    return requireShape(Anchors, {Count, 4}, "the anchors");
  }

  Error checkAttributes() const {
    NNC_REQUIRE(Classes > 0 && Classes <= Scores.dim(2) && background() <= 1,
                "has {} classes, but scores for {}", Classes, Scores.dim(2));
    NNC_REQUIRE((Range{0, MaxElements}.contains(MaxDetections)),
                "cannot give {} detections", MaxDetections);
    NNC_REQUIRE((Range{1, MaxElements}.contains(ClassesPerBox)),
                "cannot give {} classes for a detection", ClassesPerBox);
    NNC_REQUIRE(!PerClass || BoxesPerClass > 0,
                "cannot give {} detections for a class", BoxesPerClass);
    NNC_REQUIRE(MaxOverlap > 0 && MaxOverlap <= 1,
                "the overlap threshold {} is outside (0, 1]", MaxOverlap);
    NNC_REQUIRE(Scales.size() == 4 &&
                    llvm::all_of(Scales, [](float S) { return S > 0; }),
                "needs four positive scales");
    return Error::success();
  }

  static Expr real(const Tensor &T, ArrayRef<Expr> At) {
    return dequantize(T(At), T.Quant);
  }
  int64_t background() const { return Scores.dim(2) - Classes; }
  /// As it is stored, which orders like the real score.
  Expr scoreCode(Expr Box, Expr Class) const {
    return Scores({0, Box, Class + background()});
  }
  Expr candidate(Expr Code) const {
    Expr Score = dequantize(Code, Scores.Quant);
    return select(Score >= MinScore, Score, Dropped);
  }

  /// Codes and anchors hold a centre and a size; a box holds two corners.
  Expr corner(Expr Box, Expr Coordinate) const {
    Expr Centre = Coordinate % 2, Size = Centre + 2;
    auto Code = [&](Expr I) {
      return real(Codes, {0, Box, I}) / perChannel(Scales, I);
    };
    Expr Side = real(Anchors, {Box, Size});
    Expr Middle = Code(Centre) * Side + real(Anchors, {Box, Centre});
    Expr Half = 0.5F * math(Op::Exp, Code(Size)) * Side;
    return select(Coordinate < 2, Middle - Half, Middle + Half);
  }

  Picks pick(const Tensor &Candidates, int64_t Limit) const {
    return suppressHard(
        L, Boxes, Candidates, Limit,
        [&](Expr Overlap) { return Overlap > MaxOverlap; }, IsSequential);
  }

  /// Boxes compete with the score of their best class, and each pick is listed
  /// with its best classes.
  Error lowerByBestClass() const {
    Shape Row{1, Boxes.dim(1)};
    Tensor Highest = L.reduce(Combiner::Max, Row, Classes,
                              [&](const Index &At, const Index &Class) {
                                return scoreCode(At[1], Class[0]);
                              });
    Picks Best =
        pick(L.map(Row,
                   [&](const Index &At) {
                     return candidate(cast(Scores.type(), Highest(At)));
                   }),
             MaxDetections);
    auto BoxOf = [&](const Index &At) { return Best.Positions({0, At[0]}); };
    Tensor OfPicks = L.map({Best.Scores.dim(1), Classes}, [&](const Index &At) {
      return scoreCode(BoxOf(At), At[1]);
    });
    Tensor Labels = topPositions(L, OfPicks, std::min(ClassesPerBox, Classes));
    Picks Listed{L.map(Labels.shape(), BoxOf),
                 L.map(Labels.shape(), [&](const Index &At) {
                   Expr Code = OfPicks({At[0], Labels(At)});
                   return select(Best.has({0, At[0]}),
                                 dequantize(Code, Scores.Quant), Dropped);
                 })};
    return yieldDetections(Listed, Labels, ClassesPerBox,
                           Best.count(L, Scalar::F32, 1));
  }

  /// Each class is a contest of its own, and the best of all picks are listed.
  Error lowerPerClass() const {
    Tensor Candidates = L.map({Classes, Boxes.dim(1)}, [&](const Index &At) {
      return candidate(scoreCode(At[1], At[0]));
    });
    Picks All = pick(Candidates, std::min(BoxesPerClass, MaxDetections));
    int64_t Total = All.Scores.size(), Kept = std::min(Total, MaxDetections);
    Tensor Order = topPositions(L, L.reshape(All.Scores, {1, Total}), Kept);
    auto Ordered = [&](function_ref<Expr(const Index &)> Field) {
      return L.map({Kept, 1}, [&](const Index &At) {
        return Field(delinearize(Order({0, At[0]}), All.Scores.shape()));
      });
    };
    Picks Listed{Ordered(All.Positions), Ordered(All.Scores)};
    Tensor Labels = Ordered([](const Index &At) { return At[0]; });
    return yieldDetections(Listed, Labels, 1, Listed.count(L, Scalar::F32, 1));
  }

  /// Lists \p Listed, whose rows are \p Pitch places apart, among zeros.
  Error yieldDetections(const Picks &Listed, const Tensor &Labels,
                        int64_t Pitch, const Tensor &Count) const {
    int64_t Places = MaxDetections * ClassesPerBox;
    auto PickAt = [&](Expr Place) {
      return Index{Place / Pitch, Place % Pitch};
    };
    Tensor Corners = L.map({1, Places, 4}, [&](const Index &At) {
      Index Pick = PickAt(At[1]);
      return Listed.orZero(Pick, Boxes({At[2], Listed.Positions(Pick)}));
    });
    auto Column = [&](const Tensor &Field) {
      return L.map({1, Places}, [&](const Index &At) {
        Index Pick = PickAt(At[1]);
        return Listed.orZero(Pick, cast(Scalar::F32, Field(Pick)));
      });
    };
    return L.yield({Corners, Column(Labels), Column(Listed.Scores), Count});
  }

  Lowering &L;
  Tensor Codes = L.operand(0), Scores = L.operand(1), Anchors = L.operand(2);
  int64_t Classes = L.intAttr("classes");
  int64_t MaxDetections = L.intAttr("max_detections");
  int64_t ClassesPerBox = L.intAttr("classes_per_detection", 1);
  int64_t BoxesPerClass = L.intAttr("detections_per_class", 100);
  bool IsSequential = L.flagAttr(SequentialAttr);
  bool PerClass = L.flagAttr("per_class");
  float MinScore = L.floatAttr("score_threshold");
  float MaxOverlap = L.floatAttr("overlap_threshold");
  /// What the codes for y, x, height and width are divided by.
  std::vector<float> Scales = L.floatsAttr("scales");
  Tensor Boxes;
};

} // namespace

ArrayRef<Operator> detectionOperators() {
  static constexpr Operator Table[] = {
      {"detection_post_process", 3, 3, 4,
       [](Lowering &L) { return DetectionPostProcess(L).lower(); }},
      {"non_max_suppression", 5, 6, Operator::Variadic, lowerNonMaxSuppression},
      {"suppress_by_class", 5, 5, 1, lowerSuppressByClass},
  };
  return Table;
}

} // namespace nnc
