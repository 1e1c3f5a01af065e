//===- Pipeline.cpp - Takes a model as far as code generation -------------===//

#include "Fuzzer.h"

#include "Import/TFLite/TFLite.h"
#include "compiler/Driver/Driver.h"
#include "compiler/IR/ExprScope.h"
#include "compiler/IR/Interpreter.h"
#include "compiler/Import/Import.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace nnc::fuzz {
namespace {

/// Whether \p Steps surely end soon, and take little memory.
bool isQuick(const Block &Steps, int64_t MaxPoints) {
  return llvm::all_of(Steps, [&](const Step &S) {
    auto IsSmall = [&](const Buffer *B) { return B->size() <= MaxPoints; };
    if (S.Form == Step::Compute)
      return S.Work.points() <= MaxPoints &&
             llvm::all_of(S.Work.loads(),
                          [&](Expr Load) { return IsSmall(Load.buffer()); }) &&
             llvm::all_of(S.Work.Stores, [&](const Store &Out) {
               return IsSmall(Out.Target);
             });
    int64_t Rounds = S.Form == Step::Repeat ? S.Counter.extent() : 1;
    return S.Form != Step::While && isQuick(S.Body, MaxPoints / Rounds) &&
           isQuick(S.Else, MaxPoints) && Rounds <= 64;
  });
}

/// The interpreter asserts that each store stays inside its tensor.
void interpret(const Program &P) {
  constexpr int64_t MaxPoints = 512;
  std::minstd_rand Noise;
  for (const Entry &E : P.Entries) {
    auto IsSmall = [](const Port &End) {
      return End.Memory->size() <= MaxPoints;
    };
    if (!isQuick(E.Body, MaxPoints) || !llvm::all_of(E.Inputs, IsSmall) ||
        !llvm::all_of(E.Outputs, IsSmall))
      continue;
    std::vector<Data> Inputs;
    for (const Port &In : E.Inputs) {
      std::vector<int64_t> Values(In.Memory->size());
      for (int64_t &Value : Values)
        Value = int64_t(Noise() % 16) - 4;
      Inputs.push_back(Data::fromInts(In.Type.Element, Values));
    }
    llvm::consumeError(Interpreter().call(P, E, Inputs).takeError());
  }
}

Error compile(ArrayRef<uint8_t> File) {
  CompileOptions Options;
  // An ONNX decoder's sizes are open, so only generation can take it as it is.
  Options.OnlyGenerates = llvm::toStringRef(File).contains("past_key_values.");
  NNC_LET(G, importModel(Data::from(File.vec()), importOptionsOf(Options)));
  if (tflite::isModel(File))
    tflite::readMetadata(File, /*Path=*/"", G.Functions.front());
  NNC_TRY(simplifyGraph(G));
  NNC_TRY(configureGraph(G, Options));
  NNC_LET(P, lowerGraph(G, Options));
  llvm::cantFail(verify(P));
  optimize(P, Options);
  llvm::cantFail(verify(P));
  interpret(P);
  return Error::success();
}

} // namespace

void compileModel(ArrayRef<uint8_t> File) {
  ExprScope Scope;
  if (Error Refusal = compile(File))
    expect(!llvm::toString(std::move(Refusal)).empty(), "it has a message");
}

} // namespace nnc::fuzz
