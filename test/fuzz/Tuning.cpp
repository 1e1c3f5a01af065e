//===- Tuning.cpp - Fuzzes the parser of tuning files ---------------------===//

#include "Fuzzer.h"

#include "compiler/Schedule/Tuning.h"

using namespace nnc;

NNC_FUZZ_TEXT(" device inf nan ")

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  auto Read = llvm::expectedToOptional(
      Tuning::parse({reinterpret_cast<const char *>(Data), Size}));
  if (!Read)
    return 0;
  auto Again = llvm::expectedToOptional(Tuning::parse(Read->str()));
  fuzz::expect(Again && Again->size() == Read->size() &&
                   Again->Device == Read->Device,
               "what is written reads back");
  return 0;
}
