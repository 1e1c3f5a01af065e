//===- Manifest.cpp - Fuzzes the loading of a bundle ----------------------===//
//
// An input is a manifest. No mutation would get past its checksums, so they are
// made to fit files of zeros. None of a bundle's code runs.
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include "Runtime/Bundle.h"
#include "Runtime/Failure.h"
#include "Runtime/Signatures.h"
#include "manifest_bfbs_generated.h"

#include "llvm/Support/MathExtras.h"

using namespace nnc;
using fuzz::expect;

NNC_FUZZ_FLATBUFFER(manifest, Manifest)

namespace {

alignas(bundle::Alignment) constexpr uint8_t Zeros[4096] = {};

/// The names and sizes of the files that \p Bytes now list.
std::map<std::string, size_t> fitToZeros(std::string &Bytes) {
  flatbuffers::Verifier Verifier(reinterpret_cast<uint8_t *>(Bytes.data()),
                                 Bytes.size());
  if (Bytes.size() < 16 || !manifest::VerifyManifestBuffer(Verifier))
    return {};
  const auto *Files = manifest::GetManifest(Bytes.data())->files();
  std::map<std::string, size_t> Sizes;
  // Tables may overlap, so the changes go into a copy.
  std::string Changed = Bytes;
  for (unsigned I = 0; I < flatbuffers::VectorLength(Files); ++I) {
    const manifest::File *File = Files->Get(I);
    auto Set = [&](flatbuffers::voffset_t Field, uint64_t Value) {
      if (const void *At =
              reinterpret_cast<const flatbuffers::Table *>(File)->GetAddressOf(
                  Field))
        std::memcpy(&Changed[static_cast<const char *>(At) - Bytes.data()],
                    &Value, sizeof(Value));
    };
    size_t Size = std::min<uint64_t>(
        File->size(),
        File->name()->str() == bundle::WeightsFile ? sizeof(Zeros) : 1);
    Set(manifest::File::VT_SIZE, Size);
    Set(manifest::File::VT_CHECKSUM, bundle::checksum(Zeros, Size));
    Sizes[File->name()->str()] = Size;
  }
  Bytes = Changed;
  return Sizes;
}

/// What the C API promises of a tensor.
void checkTensor(const nnc_tensor_info &T) {
  for (size_t I = 0; I < T.rank; ++I)
    expect(T.shape[I] >= 0, "no extent is negative");
  expect(T.scale_count <= 1 ||
             (size_t(T.quantized_axis) < T.rank &&
              T.shape[T.quantized_axis] == int64_t(T.scale_count)),
         "the scales run along an axis");
}

void checkSegments(const flatbuffers::Vector<const manifest::Segment *> &All,
                   uint64_t FileBytes, uint64_t RegionBytes) {
  for (const manifest::Segment *S : All)
    expect(llvm::SaturatingAdd(S->file_offset(), S->size()) <= FileBytes &&
               llvm::SaturatingAdd(S->offset(), S->size()) <= RegionBytes,
           "a segment lies within its file and its region");
}

void checkLaunch(const manifest::Launch &L, const nnc_entry_info &Entry,
                 const manifest::Manifest &M) {
  for (const manifest::Argument *A : *L.arguments())
    expect((A->kind() != manifest::ArgumentKind::Input ||
            A->value() < Entry.input_count) &&
               (A->kind() != manifest::ArgumentKind::Output ||
                A->value() < Entry.output_count),
           "an argument exists");
  for (unsigned I = 0; I < flatbuffers::VectorLength(L.operators()); ++I)
    expect(L.operators()->Get(I) < M.operators()->size(), "an operator exists");
}

/// Follows the indices and offsets that the runtime and the tools follow.
void follow(const rt::Bundle &Loaded) {
  const manifest::Manifest &M = Loaded.manifest();
  rt::Signatures Entries(M);
  for (size_t E = 0; E < Entries.size(); ++E) {
    for (size_t I = 0; I < Entries[E].input_count; ++I)
      checkTensor(*Entries[E].inputs[I]);
    for (size_t I = 0; I < Entries[E].output_count; ++I)
      checkTensor(*Entries[E].outputs[I]);
  }
  checkSegments(*M.initial_state(), Loaded.weights().Size, M.state_bytes());
  for (const manifest::Variant *V : *M.variants()) {
    checkSegments(*V->weights(), Loaded.weights().Size, V->weights_bytes());
    for (unsigned E = 0; E < Entries.size(); ++E)
      rt::forEachLaunch(*V->plans()->Get(E)->steps(),
                        [&](auto &L) { checkLaunch(L, Entries[E], M); });
  }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  std::string Manifest(Data, Data + Size);
  std::map<std::string, size_t> Sizes = fitToZeros(Manifest);
  Manifest = bundle::seal(Manifest);
  std::vector<nnc_file> Files{
      {bundle::ManifestFile, Manifest.data(), Manifest.size()}};
  for (const auto &[Name, Bytes] : Sizes)
    Files.push_back({Name.c_str(), Zeros, Bytes});
  rt::Failure Refusal =
      rt::attempt([&] { follow(rt::Bundle(Files.data(), Files.size())); });
  expect(Refusal.Status == NNC_OK || Refusal.Status == NNC_INVALID_BUNDLE,
         "a bundle loads, or is called invalid");
  return 0;
}
