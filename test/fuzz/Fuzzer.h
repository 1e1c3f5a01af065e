//===- Fuzzer.h - What the fuzz targets share -------------------*- C++ -*-===//

#ifndef NNC_TEST_FUZZ_FUZZER_H
#define NNC_TEST_FUZZ_FUZZER_H

#include "compiler/Support/Error.h"

#include <random>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own mutator.
extern "C" size_t LLVMFuzzerMutate(uint8_t *Data, size_t Size, size_t MaxSize);

namespace nnc::fuzz {

/// Reports a finding unless \p Holds.
inline void expect(bool Holds, const char *Claim) {
  if (!Holds)
    llvm::report_fatal_error(llvm::Twine("it is not so that ") + Claim);
}

/// The choices of one mutation.
class Dice {
public:
  explicit Dice(unsigned Seed) : Engine(Seed) {}

  /// 0 if \p Count is.
  size_t below(size_t Count) { return Count ? Engine() % Count : 0; }
  bool oneIn(size_t Count) { return below(Count) == 0; }
  template <typename List> auto among(const List &Items) {
    return Items[below(std::size(Items))];
  }

  /// A number near \p Old, a small one, or one at which arithmetic breaks.
  int64_t integer(int64_t Old);
  double real(double Old);

private:
  std::mt19937_64 Engine;
};

/// Changes the text at \p Data by whole words and lines, which it takes from
/// \p Donor, or makes up if they are numbers. Returns the new size.
size_t mutateText(uint8_t *Data, size_t Size, size_t MaxSize, StringRef Donor,
                  unsigned Seed);

/// Changes a field, or the length of a vector, of the verified FlatBuffer at
/// \p Data. \p Schema is its binary schema. Returns the new size.
size_t mutateFlatBuffer(const uint8_t *Schema, uint8_t *Data, size_t Size,
                        size_t MaxSize, unsigned Seed);

/// Takes a model's bytes through import, lowering and the passes that all back
/// ends share, and interprets the result if that is quick.
void compileModel(ArrayRef<uint8_t> File);

} // namespace nnc::fuzz

/// Makes libFuzzer mutate and cross inputs as text, also with these words.
#define NNC_FUZZ_TEXT(Words)                                                   \
  extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *Data, size_t Size,        \
                                            size_t MaxSize, unsigned Seed) {   \
    std::string Own(Data, Data + Size);                                        \
    return nnc::fuzz::mutateText(Data, Size, MaxSize, Own + (Words), Seed);    \
  }                                                                            \
  extern "C" size_t LLVMFuzzerCustomCrossOver(                                 \
      const uint8_t *Data, size_t Size, const uint8_t *Other,                  \
      size_t OtherSize, uint8_t *Out, size_t MaxSize, unsigned Seed) {         \
    std::copy_n(Data, Size = std::min(Size, MaxSize), Out);                    \
    return nnc::fuzz::mutateText(Out, Size, MaxSize,                           \
                                 std::string(Other, Other + OtherSize), Seed); \
  }

/// Makes libFuzzer mutate inputs by the schema of \p Root, where they obey it.
#define NNC_FUZZ_FLATBUFFER(Namespace, Root)                                   \
  extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *Data, size_t Size,        \
                                            size_t MaxSize, unsigned Seed) {   \
    flatbuffers::Verifier Verifier(Data, Size, 64, /*max_tables=*/10000);      \
    if (Seed % 8 == 0 || Size < 8 ||                                           \
        !Namespace::Verify##Root##Buffer(Verifier))                            \
      return LLVMFuzzerMutate(Data, Size, MaxSize);                            \
    return nnc::fuzz::mutateFlatBuffer(Namespace::Root##BinarySchema::data(),  \
                                       Data, Size, MaxSize, Seed);             \
  }

#endif // NNC_TEST_FUZZ_FUZZER_H
