//===- Npy.cpp - Fuzzes the .npy reader -----------------------------------===//

#include "Fuzzer.h"

#include "Npy.h"

#include "llvm/Support/raw_ostream.h"

using namespace nnc;

/// What was read must survive being written.
static void readAs(const Data &File, const TensorType &Wanted) {
  auto Read = llvm::expectedToOptional(tool::parseNpy(File, Wanted));
  if (!Read)
    return;
  fuzz::expect(int64_t(Read->Contents.bytes().size()) ==
                   elementCount(Wanted.Dims) * byteSize(Wanted.Element),
               "the contents fill the shape");
  std::string Written;
  llvm::raw_string_ostream OS(Written);
  tool::writeNpy(*Read, OS);
  Data Copy = Data::from(std::vector<char>(Written.begin(), Written.end()));
  tool::Tensor Again = llvm::cantFail(tool::parseNpy(Copy, Wanted));
  fuzz::expect(tool::compare(Again, *Read).Count == 0, "it reads back");
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Bytes, size_t Size) {
  Data File = Data::from(std::vector<uint8_t>(Bytes, Bytes + Size));
  for (const Shape &Dims : {Shape{}, Shape{0, 3}, Shape{1, 2, 3}}) {
    for (int Type = 0; Type <= int(Scalar::C64); ++Type)
      readAs(File, {Scalar(Type), Dims, {}});
    readAs(File, {Scalar::U8, Dims, {{0.5}, {3}}});
  }
  readAs(File, {Scalar::I8, {2, 3}, {{0.5, 1e-30F}, {0, 0}}});
  return 0;
}
