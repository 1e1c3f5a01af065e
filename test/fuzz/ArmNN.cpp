//===- ArmNN.cpp - Fuzzes the Arm NN reader, and what follows -------------===//

#include "Fuzzer.h"

#include "armnn_bfbs_generated.h"
#include "armnn_generated.h"

NNC_FUZZ_FLATBUFFER(nnc::armnn::schema, Network)

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  nnc::fuzz::compileModel({Data, Size});
  return 0;
}
