//===- Audio.cpp - Sound as an input --------------------------------------===//

#include "Audio.h"
#include "ByteStream.h"
#include "InputRange.h"
#include "SharedLibrary.h"

#include "llvm/ADT/STLExtras.h"

#include <sndfile.h>

namespace nnc::tool {
namespace {

struct Clip {
  size_t Rate;
  size_t Channels;
  /// Interleaved; full scale is -1 to 1.
  std::vector<float> Samples;

  size_t frames() const { return Samples.size() / Channels; }

  void mixToMono() {
    for (size_t Frame = 0; Frame < frames(); ++Frame) {
      float Sum = 0;
      for (size_t C = 0; C < Channels; ++C)
        Sum += Samples[Frame * Channels + C];
      Samples[Frame] = Sum / float(Channels);
    }
    Samples.resize(frames());
    Channels = 1;
  }
};

Expected<Clip> decodeWav(StringRef File) {
  NNC_LET(Library, loadLibrary(NNC_SNDFILE_LIBRARY));
  SF_VIRTUAL_IO Callbacks = {
      [](void *S) { return sf_count_t(ByteStream::of(S).Bytes.size()); },
      [](sf_count_t Offset, int Whence, void *S) {
        return sf_count_t(ByteStream::of(S).seek(Offset, Whence));
      },
      [](void *To, sf_count_t Count, void *S) {
        return sf_count_t(ByteStream::of(S).read(To, Count));
      },
      /*write=*/nullptr,
      [](void *S) { return sf_count_t(ByteStream::of(S).Position); }};
  ByteStream Stream{File};
  SF_INFO Info{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE *)> Sound(
      NNC_FUNCTION(Library, sf_open_virtual)(&Callbacks, SFM_READ, &Info,
                                             &Stream),
      NNC_FUNCTION(Library, sf_close));
  NNC_REQUIRE(Sound, "cannot decode the sound: {}",
              StringRef(NNC_FUNCTION(Library, sf_strerror)(nullptr)));

  // A recorder that writes to a pipe cannot put the length in the header.
  constexpr sf_count_t FramesAtOnce = 4096;
  Clip C{size_t(Info.samplerate), size_t(Info.channels), {}};
  std::vector<float> Piece(FramesAtOnce * C.Channels);
  auto Read = NNC_FUNCTION(Library, sf_readf_float);
  while (sf_count_t Frames = Read(Sound.get(), Piece.data(), FramesAtOnce))
    C.Samples.insert(C.Samples.end(), Piece.begin(),
                     Piece.begin() + Frames * Info.channels);
  NNC_REQUIRE(!C.Samples.empty(), "the file holds no sound");
  return C;
}

/// How an input holds a waveform.
struct WaveLayout {
  size_t Frames;
  /// Channels, or the items of a batch.
  size_t Tracks;
  bool Interleaved;
};

Expected<WaveLayout> waveLayoutOf(const Parameter &Input) {
  // Other shapes hold features, such as a spectrogram.
  constexpr size_t MinFrames = 64, MaxTracks = 8;
  SmallVector<size_t> D(llvm::make_filter_range(
      Input.Type.Dims, [](int64_t Extent) { return Extent != 1; }));
  size_t Stated = std::max(Input.Advice.AudioChannels, 1U);
  std::optional<WaveLayout> L;
  if (D.size() == 1 && D[0] % Stated == 0)
    L = {D[0] / Stated, Stated, true};
  else if (D.size() == 2)
    L = {std::max(D[0], D[1]), std::min(D[0], D[1]), D[0] > D[1]};
  NNC_REQUIRE(L && L->Frames >= MinFrames && L->Tracks > 0 &&
                  L->Tracks <= MaxTracks,
              "an input of {} does not take a waveform; if it takes features, "
              "compute them and give a .npy file",
              describeShape(Input.Type));
  return *L;
}

/// The real value of a sample at full scale: 1, or that of 16-bit PCM.
Expected<double> fullScaleOf(const TensorType &Type) {
  constexpr double Pcm16 = 32768;
  if (isFloat(Type.Element))
    return 1;
  NNC_REQUIRE(isInteger(Type.Element),
              "an input of {} does not take a waveform", describeShape(Type));
  // A calibrated range is narrower than full scale, but not by far.
  RealRange Held = realRangeOf(Type);
  for (double Scale : {1.0, Pcm16})
    if (Held.Low < -Scale / 64 && Held.High > Scale / 64 &&
        Held.High - Held.Low <= 4 * Scale)
      return Scale;
  return fail("the input's range, {:.5g} to {:.5g}, is neither that of samples "
              "from -1 to 1 nor that of 16-bit PCM; give a .npy file",
              Held.Low, Held.High);
}

} // namespace

bool isWav(StringRef File) {
  constexpr StringRef Containers[] = {"RIFF", "RIFX", "RF64"};
  return llvm::is_contained(Containers, File.take_front(4)) &&
         File.substr(8, 4) == "WAVE";
}

Expected<AudioInput> parseWav(StringRef File, const Parameter &Input) {
  NNC_LET(L, waveLayoutOf(Input));
  NNC_LET(FullScale, fullScaleOf(Input.Type));
  NNC_LET(C, decodeWav(File));
  size_t Stated = Input.Advice.SampleRate;
  NNC_REQUIRE(
      Stated == 0 || Stated == C.Rate,
      "the file is sampled at {} Hz, but the model takes {} Hz; resample "
      "it, as with `sox IN.wav -r {} OUT.wav`",
      C.Rate, Stated, Stated);

  std::string History =
      format("{:.3f} s at {} Hz{}", double(C.frames()) / double(C.Rate), C.Rate,
             Stated ? "" : " (the model states no rate)");
  if (C.Channels > 1 && C.Channels != L.Tracks) {
    History += format(", {} channels mixed to one", C.Channels);
    C.mixToMono();
  }
  size_t Windows = llvm::divideCeil(C.frames(), L.Frames);
  if (Windows > 1)
    History += format(", in {} steps of {} samples", Windows, L.Frames);
  if (size_t Missing = Windows * L.Frames - C.frames())
    History += format(", followed by {} samples of silence", Missing);

  // Saturation is judged on the whole clip, so a loud moment does not stop it.
  Parameter Whole = Input;
  Whole.Type.Dims = {int64_t(C.Samples.size())};
  NNC_TRY(checkInputRange(Whole,
                          [&](size_t I) { return C.Samples[I] * FullScale; }));

  AudioInput Result{
      {}, format("{}; full scale is -{} to {}", History, FullScale, FullScale)};
  for (size_t Start = 0; Start < C.frames(); Start += L.Frames)
    Result.Windows.push_back(makeTensor(Input.Type, [&](size_t I) {
      size_t Frame = Start + (L.Interleaved ? I / L.Tracks : I % L.Frames);
      size_t Track = L.Interleaved ? I % L.Tracks : I / L.Frames;
      return Frame < C.frames()
                 ? C.Samples[Frame * C.Channels + Track % C.Channels] *
                       FullScale
                 : 0;
    }));
  return Result;
}

} // namespace nnc::tool
