//===- Matrix.cpp - Matrix products ---------------------------------------===//
//
// LinearOperator describes the attributes. `asymmetric_inputs` gives a hybrid's
// rows zero points.
//
//===----------------------------------------------------------------------===//

#include "compiler/Passes/Lowering/Linear.h"

#include <numeric>

namespace nnc {
namespace {

/// Weights that are stored in blocks of 4 by 16, with their top bits flipped.
Expected<Tensor> unshuffle(Lowering &L, const Tensor &Stored) {
  NNC_TRY(requireType(Stored, Scalar::U8, "shuffled weights"));
  NNC_REQUIRE(Stored.dim(0) % 4 == 0 && Stored.dim(1) % 16 == 0,
              "shuffled weights {} do not divide into blocks of 4 by 16",
              formatList(Stored.shape()));
  Shape Blocks{Stored.dim(0) / 4, Stored.dim(1) / 16, 4, 16};
  Tensor Plain = L.map(Stored.shape(), [&](const Index &At) {
    Index Place{At[0] / 4, At[1] / 16, At[0] % 4, At[1] % 16};
    return cast(Scalar::U8, Stored.flat(linearize(Place, Blocks)) ^ 0x80);
  });
  return Plain.withQuantization(Stored.Quant);
}

/// The weights [N, K] times each K elements of the input, plus an optional
/// bias. The result has rank 2, or with `keep_dims` the input's leading axes.
Error lowerFullyConnected(Lowering &L) {
  Tensor In = L.operand(0), Weights = L.operand(1);
  NNC_TRY(requireRank(Weights, 2, "the weights"));
  if (L.flagAttr("shuffled")) {
    NNC_LET(Plain, unshuffle(L, Weights));
    Weights = Plain;
  }
  int64_t Depth = Weights.dim(1);
  bool KeepDims = L.flagAttr("keep_dims");
  NNC_REQUIRE(KeepDims ? In.rank() > 0 && In.dim(-1) == Depth
                       : Depth > 0 && In.size() % Depth == 0,
              "the input {} does not divide into rows of the weights' {} "
              "columns",
              formatList(In.shape()), Depth);
  if (!KeepDims && (In.rank() != 2 || In.dim(1) != Depth))
    In = L.reshape(In, {In.size() / Depth, Depth});

  LinearOperands Operands{In, Weights, L.operand(2)};
  Operands.RowRank = In.rank() - 1;
  Operands.Asymmetric = L.flagAttr("asymmetric_inputs");
  Operands.RoundsScaleProduct = !Weights.Quant.isPerAxis();
  NNC_LET(Linear, LinearOperator::of(L, Operands));
  return L.yield(Linear.apply(Pairing::ofRows(In, Weights)));
}

Tensor transposeMatrices(Lowering &L, const Tensor &T) {
  Shape Order(T.rank());
  std::iota(Order.begin(), Order.end(), 0);
  std::swap(Order[T.rank() - 2], Order[T.rank() - 1]);
  return L.transpose(T, Order);
}

/// The element of \p T's matrices that broadcasting pairs with the result's
/// matrix at \p At.
Index matrixElement(const Tensor &T, const Index &At, Expr Row, Expr Column) {
  Index Own;
  for (int I = -T.rank(); I < -2; ++I)
    Own.push_back(T.dim(I) == 1 ? 0 : At.end()[I]);
  Own.append({Row, Column});
  return Own;
}

/// [..., M, K] times [..., K, N], with the leading axes broadcast. With
/// `transpose_left` or `transpose_right`, that side is stored transposed.
Error lowerBatchMatMul(Lowering &L) {
  Tensor Left = L.operand(0), Right = L.operand(1);
  NNC_REQUIRE(Left.rank() >= 2 && Right.rank() >= 2,
              "the operands must be matrices, but have shapes {} and {}",
              formatList(Left.shape()), formatList(Right.shape()));
  if (L.flagAttr("transpose_left"))
    Left = transposeMatrices(L, Left);
  if (L.flagAttr("transpose_right"))
    Right = transposeMatrices(L, Right);
  NNC_REQUIRE(Left.dim(-1) == Right.dim(-2),
              "rows of {} elements cannot multiply columns of {}", Left.dim(-1),
              Right.dim(-2));
  NNC_LET(Dims, broadcastShapes(ArrayRef<int64_t>(Left.shape()).drop_back(2),
                                ArrayRef<int64_t>(Right.shape()).drop_back(2)));
  Dims.append({Left.dim(-2), Right.dim(-1)});
  Pairing P{Dims,
            {Left.dim(-1)},
            [&](const Index &At, const Index &Tap) {
              return matrixElement(Left, At, At.end()[-2], Tap[0]);
            },
            [&](const Index &At, const Index &Tap) {
              return matrixElement(Right, At, Tap[0], At.back());
            }};

  LinearOperands Operands{Left, Right, {}, Right.rank() - 1};
  Operands.RowRank = Left.rank() - 1;
  Operands.Asymmetric = L.flagAttr("asymmetric_inputs");
  Operands.RoundsScaleProduct = true;
  if (L.resultType().Element != Scalar::I32 || L.flagAttr("raw_sums")) {
    NNC_LET(Linear, LinearOperator::of(L, Operands));
    return L.yield(Linear.apply(P));
  }
  // Any other I32 result is the product of the codes themselves.
  NNC_TRY(requireType(Left, Scalar::I8, "the left side of an i32 product"));
  NNC_TRY(requireType(Right, Scalar::I8, "the right side of an i32 product"));
  Operands.Input.Quant = Operands.Weights.Quant = {};
  return L.yield(L.map(Dims, LinearSum(L, Operands).sums(P)));
}

/// The transposed cofactors of each square matrix A, by the recurrence of
/// Faddeev and LeVerrier: `B = trace(A * B) / k * I - A * B`, from B = I. It
/// needs no pivot, but loses precision as the matrices grow.
Error lowerAdjugate(Lowering &L) {
  constexpr int64_t MaxSide = 16;
  Tensor A = L.operand(0);
  NNC_TRY(requireType(A, Scalar::F32, "the input"));
  NNC_REQUIRE(A.rank() >= 2 && A.dim(-1) == A.dim(-2) && A.dim(-1) <= MaxSide,
              "an adjoint needs square matrices of at most {} rows, not {}",
              MaxSide, formatList(A.shape()));
  int64_t Side = A.dim(-1);
  auto Identity = [](ArrayRef<Expr> At) {
    return cast(Scalar::F32, eq(At.end()[-2], At.back()));
  };
  Tensor B = L.map(A.shape(), Identity);
  for (int64_t K = 1; K < Side; ++K) {
    Tensor Product = L.reduce(
        Combiner::Sum, A.shape(), Side, [&](const Index &At, const Index &I) {
          return A(matrixElement(A, At, At.end()[-2], I[0])) *
                 B(matrixElement(B, At, I[0], At.back()));
        });
    B = L.map(A.shape(), [&](const Index &At) {
      Expr Trace = 0.0F;
      for (int64_t I = 0; I < Side; ++I)
        Trace = Trace + Product(matrixElement(Product, At, I, I));
      return Identity(At) * Trace / float(K) - Product(At);
    });
  }
  return L.yield(B);
}

} // namespace

ArrayRef<Operator> matrixOperators() {
  static constexpr Operator Table[] = {
      {"fully_connected", 2, 3, 1, lowerFullyConnected},
      {"adjugate", 1, 1, 1, lowerAdjugate},
      {"batch_matmul", 2, 2, 1, lowerBatchMatMul},
  };
  return Table;
}

} // namespace nnc
