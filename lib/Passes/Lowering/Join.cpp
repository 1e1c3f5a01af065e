//===- Join.cpp - Joining tensors, and taking them apart ------------------===//

#include "compiler/Passes/Lowering/Indexing.h"
#include "compiler/Passes/Lowering/Quantization.h"

namespace nnc {
namespace {

/// \p Part with the result's quantization. TFLite converts 8-bit codes in
/// float, by this very sequence of operations, and copies wider ones.
Expected<Tensor> matchResult(Lowering &L, const Tensor &Part) {
  const TensorType &Out = L.resultType();
  if (!is8Bit(Out.Element) || !Out.Quant || !Part.Quant ||
      Part.Quant == Out.Quant)
    return Part;
  NNC_TRY(requirePerTensor(Part.Quant, "an operand that is rescaled"));
  NNC_TRY(requirePerTensor(Out.Quant, "the result"));
  float Scale = Part.Quant.scale() * (1 / Out.Quant.scale());
  float Bias = -float(Part.Quant.zeroPoint()) * Scale;
  return L.map(Part.extents(), [&](const Index &At) {
    Expr Steps = math(Op::RoundAway, fma(Part(At), Scale, Bias));
    return saturate(Out.Element,
                    cast(Scalar::I32, Steps + float(Out.Quant.zeroPoint())));
  });
}

/// The joined tensor as one map that reads every part and selects one. Unlike a
/// copy for each part, it can fuse into its readers.
Tensor selectAmong(Lowering &L, ArrayRef<Tensor> Parts, int Axis) {
  OpenShape Dims = replaced(Parts[0].extents(), Axis, 0);
  for (const Tensor &Part : Parts) {
    if (!Part.extent(Axis).is(Op::Const))
      return L.concatenate(Parts, Axis);
    Dims[Axis] = Dims[Axis] + Part.extent(Axis);
  }
  return L.map(Dims, [&](const Index &At) {
    Expr Value;
    int64_t Start = 0;
    for (const Tensor &Part : Parts) {
      int64_t Extent = Part.dim(Axis);
      if (Extent == 0)
        continue;
      Expr Own = Part(replaced(At, Axis, (At[Axis] - Start) % Extent));
      Value = Value ? select(At[Axis] < Start, Value, Own) : Own;
      Start += Extent;
    }
    return Value ? Value : Parts[0](At);
  });
}

/// With `selects`, see selectAmong().
Error yieldJoined(Lowering &L, std::vector<Tensor> Parts, int Axis) {
  const OpenShape First = Parts[0].extents();
  for (size_t I = 0; I < Parts.size(); ++I) {
    Tensor &Part = Parts[I];
    std::string Role = format("operand {}", I);
    NNC_TRY(requireType(Part, L.resultType().Element, Role));
    NNC_TRY(requireRank(Part, int(First.size()), Role));
    NNC_TRY(conform(L, Part, replaced(First, Axis, Part.extent(Axis)), Role));
    NNC_LET(Matched, matchResult(L, Part));
    Part = Matched;
  }
  return L.yield(L.flagAttr("selects") ? selectAmong(L, Parts, Axis)
                                       : L.concatenate(Parts, Axis));
}

Error lowerConcatenate(Lowering &L) {
  NNC_LET(Axis, normalizeAxis(L.intAttr("axis"), L.operand(0).rank()));
  return yieldJoined(L, L.operands(), Axis);
}

/// Joins along a new dimension, `axis`.
Error lowerPack(Lowering &L) {
  Tensor First = L.operand(0);
  NNC_LET(Axis, normalizeAxis(L.intAttr("axis"), First.rank() + 1));
  OpenShape Dims = First.extents();
  Dims.insert(Dims.begin() + Axis, 1);
  std::vector<Tensor> Parts;
  for (Tensor Part : L.operands()) {
    NNC_TRY(
        conform(L, Part, First.extents(), format("operand {}", Parts.size())));
    Parts.push_back(L.reshape(Part, Dims));
  }
  return yieldJoined(L, std::move(Parts), Axis);
}

Error lowerUnpack(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_LET(Axis, normalizeAxis(L.intAttr("axis"), In.rank()));
  auto Count = int64_t(L.resultCount());
  NNC_TRY(agree(L, In.extent(Axis), Count,
                format("has {} results, but gives {}", Count,
                       describeExtent(In.extent(Axis))))
              .takeError());
  OpenShape Dims = In.extents();
  Dims.erase(Dims.begin() + Axis);
  std::vector<Tensor> Parts;
  for (int64_t I = 0; I < Count; ++I)
    Parts.push_back(L.map(Dims, [&](Index At) {
      At.insert(At.begin() + Axis, I);
      return In(At);
    }));
  return L.yield(Parts);
}

/// The extents of the parts that \p Total is split into: those of \p Sizes,
/// where one -1 takes the rest, or equal ones without it.
Expected<Index> partExtents(Lowering &L, const Tensor &Sizes, Expr Total) {
  auto Count = int64_t(L.resultCount());
  if (!Sizes) {
    NNC_TRY(ensure(L, boolean(Count > 0) & eq(Total % Count, 0),
                   format("cannot split {} into {} equal parts",
                          describeExtent(Total), Count)));
    return Index(Count, Total / Count);
  }
  NNC_LET(Extents, intOperand(L, Sizes, Count, "the sizes"));
  auto SumOverSizes = [&](function_ref<Expr(Expr)> Term) {
    Tensor Sum =
        L.reduce(Combiner::Sum, {}, Count, [&](const Index &, const Index &At) {
          return cast(Scalar::I64, Term(Sizes.flat(At[0])));
        });
    return elementOf(L, Sum, 0);
  };
  Expr Rest =
      Total - SumOverSizes([](Expr X) { return clamp(X, 0, INT32_MAX); });
  Expr Open = SumOverSizes([](Expr X) { return eq(X, -1); });
  for (Expr &Extent : Extents) {
    Extent = L.simplify(select(eq(Extent, -1), Rest, Extent));
    if (!Extent.is(Op::Const))
      Extent = min(Extent, Total.range().Max);
  }
  NNC_TRY(ensure(L, Open <= 1, "only one size may be -1"));
  return Extents;
}

/// Operands: the input, the axis, and optionally the sizes of the parts.
Error lowerSplit(Lowering &L) {
  Tensor In = L.operand(0);
  NNC_LET(Axis, axisOperand(L, L.operand(1), In.rank()));
  NNC_LET(Extents, partExtents(L, L.operand(2), In.extent(Axis)));
  std::vector<Tensor> Parts;
  Expr Offset = constantOf(Scalar::I64, 0);
  for (Expr Extent : Extents) {
    NNC_LET(Dims,
            resultShape(L, replaced(extentsFrom(In.extents()), Axis, Extent),
                        Parts.size()));
    Parts.push_back(L.map(Dims, [&](const Index &At) {
      return In(replaced(At, Axis,
                         clampIndex(narrow(At[Axis] + Offset), In.dim(Axis))));
    }));
    Offset = cast(Scalar::I64, L.simplify(Offset + Dims[Axis]));
  }
  NNC_TRY(
      ensure(L, eq(Offset, In.extent(Axis)),
             format("the sizes add up to {}, not {}", describeExtent(Offset),
                    describeExtent(In.extent(Axis)))));
  return L.yield(Parts);
}

} // namespace

ArrayRef<Operator> joinOperators() {
  static constexpr Operator Table[] = {
      {"concatenate", 1, Operator::Variadic, 1, lowerConcatenate,
       Traits::joinsAlongAxis(0)},
      {"pack", 1, Operator::Variadic, 1, lowerPack},
      {"split", 2, 3, Operator::Variadic, lowerSplit, Traits::axesInOperand()},
      {"unpack", 1, 1, Operator::Variadic, lowerUnpack},
  };
  return Table;
}

} // namespace nnc
