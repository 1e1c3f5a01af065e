//===- TFLite.cpp - Fuzzes the TFLite reader, and what follows ------------===//

#include "Fuzzer.h"

#include "tflite_bfbs_generated.h"
#include "tflite_generated.h"

NNC_FUZZ_FLATBUFFER(nnc::tflite::schema, Model)

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  nnc::fuzz::compileModel({Data, Size});
  return 0;
}
