"""WAV files as recorders write them."""

import struct
from pathlib import Path

import numpy as np
from harness import Echo, assert_same

echo = Echo(
    mono="f32[1, 100]",
    frames="f32[1, 100, 2]",
    planes="f32[2, 100]",
    pcm="i16[100]",
    codes="i8[100]<0.0078125, 0>",
    features="i8[1, 100]<0.1, -128>",
    spectrogram="f32[1, 49, 100]",
)
PCM, FLOAT = 1, 3


def saved(samples, bits=16, kind=PCM, extra=b"", length=None):
    """`samples` are frames of channels, from -1 to 1."""
    samples = np.reshape(samples, (len(samples), -1) if len(samples) else (0, 1))
    if kind == FLOAT:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    else:
        codes = (samples * 2 ** (bits - 1) + (128 if bits == 8 else 0)).astype("<i8")
        data = codes.reshape(-1, 1).view("u1")[:, : bits // 8].tobytes()
    frame = samples.shape[1] * bits // 8
    fields = kind, samples.shape[1], 8000, 8000 * frame, frame, bits
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, *fields) + extra
    body += b"data" + struct.pack("<I", length or len(data)) + data
    Path("a.wav").write_bytes(b"RIFF" + struct.pack("<I", length or len(body)) + body)
    return "a.wav"


wave = np.float32(np.arange(100) * 37 % 256 - 128) / 128
for bits, kind in (8, PCM), (16, PCM), (24, PCM), (32, PCM), (32, FLOAT), (64, FLOAT):
    assert_same(echo.read("mono", saved(wave, bits, kind)), wave[None])
assert "at 8000 Hz (the model states no rate)" in echo.printed
assert_same(echo.read("mono", saved(wave, extra=b"JUNK\2\0\0\0ab")), wave[None])
# From a pipe, whose length was not known.
assert_same(echo.read("mono", saved(wave, length=2**32 - 1)), wave[None])
assert_same(echo.read("pcm", saved(wave)), (wave * 32768).astype("int16"))
assert_same(echo.read("codes", saved(wave)), (wave * 128).astype("int8"))

stereo = np.stack([wave, wave[::-1]], -1)
assert_same(echo.read("mono", saved(stereo)), stereo.mean(-1)[None])
assert_same(echo.read("frames", saved(stereo)), stereo[None])
assert_same(echo.read("planes", saved(stereo)), stereo.T)
assert_same(echo.read("planes", saved(wave)), np.stack([wave, wave]))

# No part of a long clip is dropped.
assert_same(echo.read("mono", saved(np.r_[wave, wave[:30] / 2])), wave[None])
assert "in 2 steps of 100 samples, followed by 70 samples of silence" in echo.printed
assert_same(np.load("out/step1/out0.npy")[0], np.pad(wave[:30] / 2, (0, 70)))

echo.refuses("does not take a waveform", "spectrogram", saved(wave))
echo.refuses("range, 0 to 25.5, is neither", "features", saved(wave))
echo.refuses("would saturate", "codes", saved(wave * 100, 32, FLOAT))
echo.refuses("holds no sound", "mono", saved([]))
Path("cut").write_bytes(Path(saved(wave)).read_bytes()[:24])
echo.refuses("cannot decode the sound", "mono", "cut")
