//===- HalfPrecision.cpp - Stores activations and weights as halves -------===//
//
// Only what goes into or comes out of a contraction is halved, since that is
// where the bytes and the matrix unit are. All arithmetic and all sums stay
// single, and so does a tensor that may be of another order of magnitude than
// the activations: a sum, a square or an exponential that nothing has scaled,
// and whatever comes from a constant that no half can hold.
//
//===----------------------------------------------------------------------===//

#include "compiler/IR/Interpreter.h"
#include "compiler/Passes/Passes.h"
#include "compiler/Passes/ReplaceBuffers.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace nnc {
namespace {

constexpr float LargestHalf = 65504, LeastNormalHalf = 0x1p-14F;
/// A contraction of this many terms is taken for a plain sum.
constexpr int64_t LongSum = 8192;

float magnitudeOf(Expr E) {
  return E.is(Op::Const) && isFloat(E.type())
             ? std::fabs(decodeFloat(E.type(), E.word()))
             : NAN;
}

/// How many growing operations \p E is above the activations, given that of its
/// operands.
int growthAfter(Expr E, ArrayRef<int> Of) {
  int Largest = Of.empty() ? 0 : *std::max_element(Of.begin(), Of.end());
  float Constant = Of.size() == 2 ? magnitudeOf(E.operand(1)) : NAN;
  switch (E.op()) {
  case Op::Mul:
    if (Constant <= 1.0F / 16)
      return std::min(Of[0], std::max(Of[0] - 1, 0));
    return Of[0] + Of[1] + (E.operand(0) == E.operand(1) || Constant >= 1024);
  case Op::Div:
    return Constant >= 16 ? std::min(Of[0], std::max(Of[0] - 1, 0))
                          : Of[0] - Of[1] + (Constant <= 1.0F / 1024);
  case Op::Exp:
  case Op::Expm1:
  case Op::Pow:
    return 1;
  case Op::Sqrt:
    return Of[0] / 2;
  case Op::Cast:
    return isInteger(E.operand(0).type())
               ? !Range{-int(LargestHalf), int(LargestHalf)}.contains(
                     E.operand(0).range())
               : Largest;
  case Op::Const:
    return magnitudeOf(E) > LargestHalf && std::isfinite(magnitudeOf(E));
  case Op::Log:
  case Op::Sin:
  case Op::Cos:
  case Op::Tanh:
  case Op::Erf:
    return 0;
  default:
    return E.type() == Scalar::Bool ? 0 : Largest;
  }
}

bool isWeights(const Buffer *B) {
  return B->Kind == Storage::Constant && B->Element == Scalar::F32;
}

float largestFinite(const Buffer *Weights) {
  Data Values = contentsOf(Weights);
  float Largest = 0;
  for (int64_t I = 0, Size = Weights->size(); I < Size; ++I)
    if (float Value = Values.floatAt(Scalar::F32, I); std::isfinite(Value))
      Largest = std::max(Largest, std::fabs(Value));
  return Largest;
}

bool multipliesMatrices(const Stage &S) {
  return S.Form == Stage::Contract && S.Result.type() == Scalar::F32 &&
         llvm::any_of(S.Axes, [&](Expr Axis) {
           return uses(S.Factor, Axis) && !uses(S.Operand, Axis);
         });
}

class Halver {
public:
  void run(Block &Body) {
    copyInputs(Body);
    // The second sweep sees what loops feed back.
    for (int Sweep = 0; Sweep < 2; ++Sweep)
      forEachStage(Body, [&](const Stage &S) { survey(S); });
    for (const Buffer *B : NextToContractions)
      if (B->Kind == Storage::Temporary && B->Element == Scalar::F32 &&
          Growth.lookup(B) <= 0)
        Halves[B] = Buffer::create({B->Name, B->Kind, Scalar::F16, B->Dims});
    forEachStage(Body, [&](Stage &S) { convert(S); });
  }

private:
  /// An image's few channels are converted as they are read; a product reads
  /// any other input often enough to convert it once, beforehand.
  static void copyInputs(Block &Body) {
    llvm::MapVector<const Buffer *, const Buffer *> Copies;
    forEachStage(Body, [&](Stage &S) {
      if (!multipliesMatrices(S) || S.InnerAxes.back().extent() < 8)
        return;
      S.Operand = rewrite(S.Operand, [&](Expr E) {
        const Buffer *B = E.buffer();
        if (!B || B->Kind != Storage::Input || B->Element != Scalar::F32)
          return E;
        if (!Copies[B])
          Copies[B] =
              Buffer::create({"t", Storage::Temporary, B->Element, B->Dims});
        return load(Copies[B], E.operands());
      });
    });
    for (auto [Input, Copy] : Copies) {
      Stage S;
      S.Axes = makeAxes("i", Input->Dims);
      S.Stores.push_back({Copy, S.Axes, load(Input, S.Axes)});
      Body.insert(Body.begin(), Step::compute(S));
    }
  }

  float peakOf(const Buffer *Weights) {
    auto [It, IsNew] = Peaks.try_emplace(Weights);
    if (IsNew)
      It->second = largestFinite(Weights);
    return It->second;
  }

  int growthOf(const Buffer *B) {
    return isWeights(B) ? peakOf(B) > LargestHalf : Growth.lookup(B);
  }

  int growthOf(Expr Root, Expr Result = {}, int OfResult = 0) {
    llvm::DenseMap<Expr, int> Known;
    walk(Root, [&](Expr E) {
      SmallVector<int, 3> Of;
      for (Expr Operand : E.operands())
        Of.push_back(Known[Operand]);
      Known[E] = E == Result  ? OfResult
                 : E.buffer() ? growthOf(E.buffer())
                              : growthAfter(E, Of);
    });
    return Known[Root];
  }

  /// Whether a product's \p Side can be rounded to halves as it is read.
  bool fitsHalf(Expr Side, bool IsOperand) {
    return growthOf(Side) <= 0 &&
           llvm::all_of(collect(Side, Op::Load), [&](Expr Load) {
             const Buffer *B = Load.buffer();
             if (isWeights(B))
               return peakOf(B) == 0 || peakOf(B) >= LeastNormalHalf;
             return B->Element == Scalar::F16 || Halves.lookup(B) ||
                    (IsOperand && B->Kind == Storage::Input);
           });
  }

  void survey(const Stage &S) {
    int OfResult = S.Form == Stage::Scan;
    if (S.reduces()) {
      bool Adds = S.Form == Stage::Contract
                      ? elementCount(extentsOf(S.InnerAxes)) >= LongSum
                      : S.How == Combiner::Sum || S.How == Combiner::Product;
      OfResult = std::max(0, growthOf(S.Operand)) + Adds;
      if (S.Factor)
        OfResult += std::max(0, growthOf(S.Factor));
    }
    for (const Store &Out : S.Stores) {
      int Now =
          growthOf(Out.Value, S.Result, OfResult) + (S.Form == Stage::Scan);
      auto [It, IsNew] = Growth.try_emplace(Out.Target, Now);
      It->second = std::max(It->second, Now);
      if (S.Form == Stage::Contract)
        NextToContractions.insert(Out.Target);
    }
    if (S.Form != Stage::Contract)
      return;
    // A side of several loads has fused arithmetic, perhaps with statistics.
    for (Expr Side : {S.Operand, S.Factor})
      if (SmallVector<Expr> Loads = collect(Side, Op::Load); Loads.size() == 1)
        NextToContractions.insert(Loads[0].buffer());
  }

  void convert(Stage &S) {
    bool MultipliesHalves = multipliesMatrices(S) &&
                            fitsHalf(S.Operand, /*IsOperand=*/true) &&
                            fitsHalf(S.Factor, /*IsOperand=*/false);
    replaceBuffers(S, Halves);
    if (MultipliesHalves) {
      S.Operand = castInside(Scalar::F16, S.Operand);
      S.Factor = castInside(Scalar::F16, S.Factor);
    }
  }

  llvm::DenseMap<const Buffer *, int> Growth;
  llvm::DenseMap<const Buffer *, float> Peaks;
  llvm::SetVector<const Buffer *> NextToContractions;
  /// What replaces those of them that fit.
  BufferMap Halves;
};

} // namespace

void halveFloats(Program &P) {
  for (Entry &E : P.Entries)
    Halver().run(E.Body);
}

} // namespace nnc
