//===- SharedStorage.cpp - How a language model's tensors are stored ------===//
//
// A decoder reads all its weights for each token, so their size is its speed.
// They keep the file's encoding, with a row for each result. So one copy serves
// every entry, every target, and a table that is tied to the last product.
//
//===----------------------------------------------------------------------===//

#include "../Precision/OverflowChecks.h"

#include "compiler/Passes/Generation.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Passes/ReplaceBuffers.h"

namespace nnc {
namespace {

bool isWeightMatrix(const Buffer *B) {
  constexpr int64_t MinSide = 16;
  return B->Kind == Storage::Constant && B->Dims.size() == 2 &&
         (B->HasFinalLayout || std::min(B->Dims[0], B->Dims[1]) >= MinSide);
}

/// Replaces each load of a matrix of weights by what \p Change makes of it.
void rewriteWeightLoads(Stage &S, function_ref<Expr(Expr)> Change) {
  S.transform([&](Expr Root) {
    return rewrite(Root, [&](Expr Part) {
      return Part.is(Op::Load) && isWeightMatrix(Part.buffer()) ? Change(Part)
                                                                : Part;
    });
  });
}

/// An entry with open extents is faster with float weights of its own, which
/// its schedules pack.
void forEachSharingStage(Program &P, function_ref<void(Stage &)> Visit) {
  for (Entry &E : P.Entries)
    if (E.Symbols.empty())
      forEachStage(E.Body, Visit);
}

/// \p Load, with any formula of its buffer in its place.
Expr throughFormula(Expr Load) {
  const Buffer *B = Load.buffer();
  return B->Formula ? substitute(B->Formula, B->FormulaAxes, Load.operands())
                    : Load;
}

/// \p B as a \p Type, and perhaps transposed. It is computed as it is written.
Buffer derivedMatrix(const Buffer *B, Scalar Type, bool Transposes) {
  Shape Dims{B->Dims[Transposes], B->Dims[!Transposes]};
  Index At = makeAxes("i", Dims);
  Expr Element = throughFormula(load(B, {At[Transposes], At[!Transposes]}));
  Buffer Derived{B->Name, Storage::Constant,  Type, Dims, {},
                 At,      cast(Type, Element)};
  Derived.HasFinalLayout = true;
  return Derived;
}

/// Each entry has buffers of its own for the same bytes of the file.
class WeightTable {
public:
  /// The one buffer that \p Make gives for the bytes of \p B.
  const Buffer *share(const Buffer *B, function_ref<Buffer()> Make) {
    const void *Identity = B;
    if (B->Contents)
      Identity = B->Contents.bytes().data();
    const Buffer *&Shared = Known[{Identity, B->Element, B->Dims}];
    if (!Shared)
      Shared = Buffer::create(Make());
    return Shared;
  }

private:
  std::map<std::tuple<const void *, Scalar, Shape>, const Buffer *> Known;
};

bool isSmallerEncoded(const Buffer *B) {
  int64_t Bytes = 0;
  for (Expr Load : collect(B->Formula, Op::Load))
    Bytes += Load.buffer()->bytes();
  return Bytes < B->bytes();
}

void halveCaches(Program &P) {
  BufferMap Halves;
  for (auto [State, Name] : llvm::zip(P.States, P.StateNames))
    if (State->Element == Scalar::F32 &&
        StringRef(Name).startswith(generation::CachePrefix)) {
      const Buffer *Half =
          Buffer::create({State->Name, State->Kind, Scalar::F16, State->Dims});
      Halves[std::exchange(State, Half)] = Half;
    }
  for (Entry &E : P.Entries) {
    OverflowChecks Checks(P, E);
    forEachStage(E.Body, [&](Stage &S) {
      Expr Overflows = boolean(false);
      for (const Store &Out : S.Stores)
        if (Halves.count(Out.Target))
          Overflows = Overflows | guard(Out.When, overflowsHalf(Out.Value, {}),
                                        boolean(false));
      if (Overflows != boolean(false))
        Checks.raise(S, Overflows,
                     "a key or a value is beyond the range of fp16; compile "
                     "with --precision fp32");
      replaceBuffers(S, Halves);
    });
  }
}

} // namespace

bool generates(const Program &P) {
  return llvm::is_contained(P.StateNames, generation::Position);
}

void fixWeightLayouts(Program &P) {
  WeightTable Weights, Transposed;
  forEachSharingStage(P, [&](Stage &S) {
    rewriteWeightLoads(S, [&](Expr Load) {
      // A table that is tied to the last product is transposed for it.
      if (Expr Source = throughFormula(Load);
          Source.is(Op::Load) && isWeightMatrix(Source.buffer()))
        Load = Source;
      const Buffer *B = Load.buffer();
      if (!B->HasFinalLayout && isFloat(B->Element) && isMatrixProduct(S) &&
          S.InnerAxes.size() == 1 && Load.operand(0) == S.InnerAxes[0] &&
          Load.operand(1) == S.Axes.back())
        return load(Transposed.share(
                        B, [&] { return derivedMatrix(B, B->Element, true); }),
                    {Load.operand(1), Load.operand(0)});
      return load(Weights.share(B,
                                [&] {
                                  Buffer Fixed = *B;
                                  Fixed.HasFinalLayout = true;
                                  return Fixed;
                                }),
                  Load.operands());
    });
  });
}

void halveCachesAndWeights(Program &P) {
  halveCaches(P);
  WeightTable Weights;
  forEachSharingStage(P, [&](Stage &S) {
    rewriteWeightLoads(S, [&](Expr Load) {
      const Buffer *B = Load.buffer();
      if (B->Element != Scalar::F32 || (B->Formula && isSmallerEncoded(B)))
        return Load;
      const Buffer *Halves = Weights.share(
          B, [&] { return derivedMatrix(B, Scalar::F16, false); });
      return widen(load(Halves, Load.operands()));
    });
  });
}

void inlineDecoding(Program &P) {
  WeightTable Weights;
  auto Share = [&](Expr E) {
    return E.is(Op::Load) && E.buffer()->HasFinalLayout
               ? load(Weights.share(E.buffer(), [&] { return *E.buffer(); }),
                      E.operands())
               : E;
  };
  auto Inline = [&](Expr Load) {
    const Buffer *B = Load.buffer();
    if (!B->Formula || !B->HasFinalLayout || !isSmallerEncoded(B))
      return Load;
    return rewrite(throughFormula(Load), Share);
  };
  for (Entry &E : P.Entries)
    forEachStage(E.Body, [&](Stage &S) {
      rewriteWeightLoads(S, Inline);
      // Halves that were widened only to be rounded again are read as they are.
      if (S.Factor && S.Factor.is(Op::Cast) && S.Factor.type() == Scalar::F16)
        S.Factor = castInside(Scalar::F16, S.Factor.operand(0));
    });
}

} // namespace nnc
