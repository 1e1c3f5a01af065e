//===- Sensitivity.cpp - What a half is too coarse for --------------------===//

#include "Sensitivity.h"

namespace nnc {
namespace {

/// How far back from a function its argument's sources stay single.
enum class Reach : uint8_t {
  None,
  /// The tensors that it is computed from, up to a reduction's result.
  Stored,
  /// Also the contractions that compute those. Their operands get AllSources
  /// if their size follows the inputs', and else Stored.
  AllSources,
};

/// A half has 11 bits. Beside an offset this much larger, 7 are left.
constexpr double LargestOffset = 16;

/// Whether \p E's relative error is at most about its operand's absolute one,
/// whatever that operand's size.
bool endsSensitivity(Expr E) {
  return E.is(Op::Exp) || E.is(Op::Expm1) || E.is(Op::Tanh) || E.is(Op::Erf) ||
         !isFloat(E.type());
}

/// Such a gain suggests inputs that are too small for a half.
bool amplifiesInputs(const Magnitude &Sum) {
  return Sum.Degree == 1 && Sum.Depth <= TrustedDepth &&
         Sum.Variation > LargestTypicalHalf;
}

/// What \p E needs of its operand \p I. \p Known covers the stage that has it.
Reach needOf(Expr E, size_t I, const Magnitudes &Known) {
  if (!isFloat(E.type()))
    return Reach::None;
  Magnitude Operand = Known.lookup(E.operand(I));
  switch (E.op()) {
  // An angle needs absolute precision, and a logarithm every order of size.
  case Op::Sin:
  case Op::Cos:
  case Op::Log:
    return Reach::AllSources;
  // So does a root that compresses the inputs' range. A length or a divisor
  // does unless a bias or an epsilon hides small values.
  case Op::Sqrt:
  case Op::Pow: {
    Magnitude Root = Known.lookup(E);
    return (Root.Degree > 0 && Root.Degree < 1) ||
                   (Root.Degree == 1 && Root.fadesWithInputs())
               ? Reach::AllSources
               : Reach::None;
  }
  case Op::Div:
    return I == 1 && Operand.fadesWithInputs() ? Reach::AllSources
                                               : Reach::None;
  // A softmax's logits hold masks, and only their differences count. The
  // logistic function's `exp(-x) + 1` saturates instead.
  case Op::Exp:
    return Known.count(E + 1) ? Reach::None : Reach::Stored;
  // Positions.
  case Op::Floor:
  case Op::Ceil:
  case Op::Mod:
    return Reach::Stored;
  // Taking away a mean leaves what a large offset had rounded off.
  case Op::Sub:
    return Operand.Typical > LargestOffset * Operand.Variation &&
                   E.operand(I).is(Op::Load)
               ? Reach::Stored
               : Reach::None;
  default:
    return Reach::None;
  }
}

class SourceMarker {
public:
  SourceMarker(Block &Body, const RangeAnalysis &Ranges)
      : Uses(Body), Ranges(Ranges) {}

  KeptSingle run() {
    for (size_t Position = 0; Position < Uses.size(); ++Position) {
      const Stage &S = Uses.stage(Position);
      Magnitudes Known = Ranges.of(S);
      if (S.Form == Stage::Contract && amplifiesInputs(Known.lookup(S.Result)))
        require({&S, S.Result, Reach::AllSources});
      if (S.Form == Stage::Attend)
        require({&S, S.Operand, Reach::Stored});
      walk(S.expressions(), [&](Expr E) {
        for (size_t I = 0; I < E.operands().size(); ++I)
          require({&S, E.operand(I), needOf(E, I, Known)});
      });
    }
    while (!Pending.empty())
      passOn(Pending.pop_back_val());
    return std::move(Kept);
  }

private:
  struct Need {
    const Stage *Where;
    Expr Value;
    Reach How;
  };

  void require(Need N) {
    if (N.How == Reach::None)
      return;
    if (Reach &Had = Met[{N.Where, N.Value}]; Had < N.How) {
      Had = N.How;
      Pending.push_back(N);
    }
  }

  void passOn(Need N) {
    if (endsSensitivity(N.Value))
      return;
    if (const Buffer *B = N.Value.buffer())
      return passToWriters(B, N.How);
    if (N.Value == N.Where->Result && N.How == Reach::AllSources)
      return passToTerms(*N.Where);
    for (Expr Operand : N.Value.operands())
      require({N.Where, Operand, N.How});
  }

  void passToWriters(const Buffer *B, Reach How) {
    Kept.Buffers.insert(B);
    for (size_t Position : Uses.of(B).Writers) {
      const Stage &Writer = Uses.stage(Position);
      for (const Store &Out : Writer.Stores)
        if (Out.Target == B && (How == Reach::AllSources || !Writer.Result))
          require({&Writer, Out.Value, How});
    }
  }

  void passToTerms(const Stage &S) {
    if (S.Form == Stage::Reduce)
      return require({&S, S.Operand, Reach::AllSources});
    if (!S.Factor)
      return;
    Kept.Products.insert(&S);
    Magnitudes Known = Ranges.of(S);
    for (Expr Side : S.sides())
      require(
          {&S, Side,
           Known.lookup(Side).Degree == 0 ? Reach::Stored : Reach::AllSources});
  }

  BufferUses Uses;
  const RangeAnalysis &Ranges;
  llvm::DenseMap<std::pair<const Stage *, Expr>, Reach> Met;
  SmallVector<Need> Pending;
  KeptSingle Kept;
};

} // namespace

KeptSingle findSensitive(Block &Body, const RangeAnalysis &Ranges) {
  return SourceMarker(Body, Ranges).run();
}

} // namespace nnc
