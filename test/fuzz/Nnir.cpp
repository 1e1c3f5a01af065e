//===- Nnir.cpp - Fuzzes the .nnir parser, and what follows ---------------===//

#include "Fuzzer.h"

NNC_FUZZ_TEXT(
    " : bool : i8 : u8 : i16 : u16 : i32 : u32 : i64 : f16 : bf16 : f32 : c64 ")

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  nnc::fuzz::compileModel({Data, Size});
  return 0;
}
