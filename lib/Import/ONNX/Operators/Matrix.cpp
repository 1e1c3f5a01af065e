//===- Matrix.cpp - Matrix products ---------------------------------------===//

#include "Products.h"

namespace nnc::onnx {
namespace {

/// The product of inputs 0 and 1, either of which may be stored transposed. If
/// both were dequantized with scales that the sum can leave, it is in integers.
Val multiplyInputs(NodeReader &R) {
  Val A = R.input(0), B = R.input(1);
  bool TransposeA = R.flagAttr("transA") && A.rank() > 1;
  bool TransposeB = R.flagAttr("transB") && B.rank() > 1;
  auto Oriented = [](Val X, bool Transposed) {
    return Transposed ? moveAxis(X, -1, -2) : X;
  };
  std::optional<Dequantized> Left = R.dequantizedFrom(A);
  std::optional<Dequantized> Right = R.dequantizedFrom(B);
  if (!Left || !Right || A.rank() < 2 || B.rank() < 2 ||
      Left->Scale.size() != 1 ||
      !variesOnlyAlong(Right->Scale, B, TransposeB ? -2 : -1))
    return multiplyAsNumPy(Oriented(A, TransposeA), B, [&](Val X, Val Y) {
      return TransposeB ? matmulTransposed(X, Y) : matmul(X, Y);
    });
  auto PerColumn = [](Val X) { return X ? reshape(X, X.size()) : X; };
  Val Sums =
      integerMatmul(Oriented(Left->Codes, TransposeA), Left->Zero,
                    Oriented(Right->Codes, TransposeB), PerColumn(Right->Zero));
  return dequantizeLinear(
      Sums, widened(Left->Scale) * widened(PerColumn(Right->Scale)), {});
}

/// S, if \p X is `Where(IsNaN(S), 0, S)` of a softmax S of rows. PyTorch writes
/// that for the queries that a mask leaves no key.
Val unguardedSoftmax(Val X) {
  ArrayRef<Val> Choice = X.operandsIf("select");
  if (Choice.empty() || Choice[1].isOpen() || Choice[1].size() != 1 ||
      uniformValue(Choice[1]) != 0)
    return {};
  Val S = Choice[2];
  ArrayRef<Val> Tested = Choice[0].operandsIf("not_equal");
  bool Matches =
      !Tested.empty() && Tested[0].key() == S.key() &&
      Tested[1].key() == S.key() && S.extents() == X.extents() &&
      !S.operandsIf("softmax", {{"axis", int64_t(S.rank() - 1)}}).empty();
  return Matches ? S : Val();
}

/// The mask that \p Softmax adds to a product of float32, or null. In halves,
/// a finite mask could take that sum to infinity.
Val addedMask(Val Softmax) {
  int64_t Last = Softmax.rank() - 1;
  ArrayRef<Val> Sum =
      Softmax.operandsIf("softmax", {{"axis", Last}})[0].operandsIf("add");
  bool Matches = Softmax.type() == Scalar::F32 && !Sum.empty() &&
                 !Sum[0].operandsIf("batch_matmul").empty() &&
                 Sum[1].rank() > 0;
  return Matches ? Sum[1] : Val();
}

/// The guard would keep attention from fusing, so it moves behind the product.
/// The mask shows the rows that it is meant for, once for all layers. Otherwise
/// a softmax has NaN in whole rows, whose guarded product is the sum of
/// `0 * Values`.
Val multiplyGuarded(Val Softmax, Val Values) {
  Val Product = matmul(Softmax, Values);
  if (Val Mask = addedMask(Softmax))
    return where(reduce("reduce_min", compare("equal", Mask, -INFINITY), -1), 0,
                 Product);
  return where(compare("not_equal", Product, Product),
               reduce("sum", Values * 0, -2), Product);
}

Error readMatMul(NodeReader &R) {
  // With few queries, reading the values twice costs more than fusion saves.
  constexpr int64_t MinQueries = 8;
  Val Softmax = unguardedSoftmax(R.input(0));
  // In a conversation, each query sees its own key.
  if (Softmax && !R.builder().Caches.empty())
    return R.yield(matmul(Softmax, R.input(1)));
  if (Softmax && Softmax.extent(-2).range().Max >= MinQueries &&
      R.input(1).rank() >= 2)
    return R.yield(multiplyGuarded(Softmax, R.input(1)));
  return R.yieldNarrowed(multiplyInputs(R));
}

template <bool IsFused> Error readGemm(NodeReader &R) {
  NNC_TRY(requireRank(R.input(1), 2, "B"));
  Val Product = multiplyInputs(R);
  Val Sum = widened(Product) * R.floatAttr("alpha", 1);
  float Beta = R.floatAttr("beta", 1);
  if (R.input(2) && Beta != 0)
    Sum = broadcastTo(Sum + widened(R.input(2)) * Beta, Product.extents());
  if (!IsFused)
    return R.yieldNarrowed(Sum);
  NNC_LET(Result, fusedActivation(R, Sum,
                                  {R.floatAttr("activation_alpha"),
                                   R.floatAttr("activation_beta")}));
  return R.yieldNarrowed(Result);
}

Error readFusedMatMul(NodeReader &R) {
  NNC_TRY(R.requireAttr("transBatchA", 0));
  NNC_TRY(R.requireAttr("transBatchB", 0));
  Val Product = multiplyInputs(R);
  return R.yieldNarrowed(widened(Product) * R.floatAttr("alpha", 1));
}

/// Each row times the matrices that its indices choose.
Error readGroupedMatMul(NodeReader &R) {
  Val Rows = R.input(0), Weights = R.input(1), Chosen = R.input(2);
  NNC_TRY(requireRank(Rows, 2, "the input"));
  NNC_TRY(requireRank(Weights, 3, "the weights"));
  NNC_TRY(requireShape(Chosen, {Rows.extent(0), Chosen.dim(1)}, "the indices"));
  if (R.flagAttr("transB"))
    Weights = moveAxis(Weights, -1, -2);
  Val Products = matmul(reshape(Rows, {Rows.extent(0), 1, 1, Rows.dim(1)}),
                        gather(Weights, Chosen, 0));
  Val Result =
      reshape(Products, {Rows.extent(0), Chosen.dim(1), Weights.dim(2)});
  return R.yield(R.input(3) ? Result + gather(R.input(3), Chosen, 0) : Result);
}

Error readDet(NodeReader &R) {
  return R.yieldNarrowed(apply("determinant", widened(R.input(0))));
}

} // namespace

ArrayRef<OperatorEntry> matrixEntries() {
  static constexpr OperatorEntry Table[] = {
      {"Det", 1, 1, readDet, "determinant"},
      {"Gemm", 2, 3, readGemm<false>, "batch_matmul fully_connected"},
      {"GroupedMatMul", 3, 4, readGroupedMatMul, "gather batch_matmul"},
      {"MatMul", 2, 2, readMatMul, "batch_matmul"},
      {"com.microsoft.FusedGemm", 2, 3, readGemm<true>,
       "batch_matmul fully_connected"},
      {"com.microsoft.FusedMatMul", 2, 2, readFusedMatMul, "batch_matmul"},
  };
  return Table;
}

} // namespace nnc::onnx
