//===- Fusion.h - The rewrites behind the fuse pass -------------*- C++ -*-===//
//
// They only substitute expressions, so every rounding and clamp stays.
//
//===----------------------------------------------------------------------===//

#ifndef NNC_PASSES_FUSION_FUSION_H
#define NNC_PASSES_FUSION_FUSION_H

#include "compiler/Passes/BufferUses.h"

namespace nnc {

/// Deeper expressions are not fused further, which bounds the size of a kernel
/// and keeps the time of fusing a long chain linear.
constexpr unsigned MaxFusedDepth = 160;

/// Replaces loads of a map's result by its expression.
void inlineMaps(BufferUses &Uses, bool OnlyViews);
void inlineViews(Block &Body);

/// Gives maps the layouts of their operands, if fewer elements are then
/// transposed. Returns whether it does.
bool followLayouts(Block &Body);

/// Stores a concatenation that is only the start of a longer one in that one.
void nestJoins(BufferUses &Uses);

/// Whether \p S is a map that fills a box of its target, point by point.
bool fillsBox(const Stage &S);

/// Moves a map into the stage whose result it reads point by point.
void mergeEpilogues(BufferUses &Uses, bool OnlyIntoReductions);

/// Likewise for a tensor that several stages write, such as a concatenation.
void distributeEpilogues(BufferUses &Uses);

/// Gives each tensor the shape in which its stage, or the next, walks it.
void alignShapes(BufferUses &Uses);

/// Whether the two stages store no element in common.
bool storeApart(const Stage &A, const Stage &B);

/// Keeps each element of \p Old in \p New, at the \p Place for its position.
void moveTensor(BufferUses &Uses, const Buffer *Old, const Buffer *New,
                function_ref<Index(ArrayRef<Expr>)> Place);

/// Whether \p S reads \p B only at the element that the same point stores.
bool updatesInPlace(const Stage &S, const Buffer *B);

/// The point of \p Axes at which the offset \p Access into \p B is \p Offset,
/// if the digits of the axes are those of a number that covers the buffer.
std::optional<Index> invertAccess(ArrayRef<Expr> Axes, Expr Access,
                                  const Buffer *B, Expr Offset);

/// Makes the Attend \p S stop at the last key that a constant causal mask
/// leaves visible, in place of reading the mask. A mask of one value goes too.
void foldCausalMask(Stage &S);

/// The depth of the deepest expression in \p S.
unsigned depthOf(const Stage &S);

} // namespace nnc

#endif // NNC_PASSES_FUSION_FUSION_H
