"""A TFLite model that says how to scale images, and packs its labels."""

import wave
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from harness import nnc
from PIL import Image


def build(root, identifier):
    """A table is {slot: value}. An int also serves as a byte."""
    b = flatbuffers.Builder(0)

    def write(value):
        if isinstance(value, str):
            return b.CreateString(value)
        if isinstance(value, np.ndarray):
            return b.CreateNumpyVector(value)
        if isinstance(value, list):
            items = [write(item) for item in value]
            b.StartVector(4, len(items), 4)
            for item in reversed(items):
                b.PrependUOffsetTRelative(item)
            return b.EndVector()
        inner = {k: write(v) for k, v in value.items() if not isinstance(v, int)}
        b.StartObject(max(value, default=0) + 1)
        for slot, field in value.items():
            prepend = (
                b.PrependUOffsetTRelativeSlot if slot in inner else b.PrependInt32Slot
            )
            prepend(slot, inner.get(slot, field), 0)
        return b.EndObject()

    b.Finish(write(root), identifier)
    return bytes(b.Output())


def write_model(metadata, compression=zipfile.ZIP_STORED, shape=(1, 1, 1, 3)):
    """Its one tensor is both the input and the output."""
    ends = np.int32([0])
    subgraph = {0: [{0: np.int32(shape), 3: "rgb"}], 1: ends, 2: ends}
    blobs = [{}, {0: np.frombuffer(metadata, "uint8")}]
    model = {0: 3, 2: [subgraph], 4: blobs, 6: [{0: "TFLITE_METADATA", 1: 1}]}
    Path("model").write_bytes(build(model, b"TFL3"))
    with zipfile.ZipFile("model", "a", compression) as archive:
        archive.writestr("about.txt", "a\nb\nc\n")
        archive.writestr("en.txt", "red\ngreen\nblue\n")
        archive.writestr("fr.txt", "rouge\nvert\nbleu\n")


def best(source, *flags):
    return " ".join(
        nnc("run", source, "a.png", "--top=1", "--backend=reference", *flags).split()
    )


scaling = {0: 1, 1: {0: np.float32([10, 0, 20]), 1: np.float32([2])}}
files = [{0: "about.txt", 2: 1}, {0: "en.txt", 2: 2}, {0: "fr.txt", 2: 2}]
metadata = build({3: [{2: [{4: [scaling]}], 3: [{6: files}]}]}, b"M001")
Image.new("RGB", (1, 1), (30, 28, 35)).save("a.png")

write_model(metadata)
nnc("model", "-o", "bundle", "--target=generic")
assert "1 14.0000 green" in best("bundle")
assert "by the model's metadata" in best("bundle")
assert "2 35.0000 blue" in best("bundle", "--mean=0")

write_model(metadata, zipfile.ZIP_DEFLATED)
assert "1 14.0000 green" in best("model")

# Damaged metadata leaves a model that runs.
write_model(metadata[:40])
assert "2 35.0000" in best("model", "--pixels=0..255")
assert "--pixels 0..1" in nnc("run", "model", "a.png", status=1)

# Sound must have the rate that the model states.
AUDIO = 4
content = {0: AUDIO, 1: {0: 16000, 1: 1}}
write_model(build({3: [{2: [{3: content}]}]}, b"M001"), shape=[1, 64])
nnc("model", "-o", "bundle", "--target=generic")
for rate in 16000, 44100:
    with wave.open(f"{rate}.wav", "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(np.full(64, 8192, "<i2").tobytes())
assert "[0.25, 0.25," in nnc("run", "bundle", "16000.wav", "--backend=reference")
message = "sampled at 44100 Hz, but the model takes 16000 Hz"
assert message in nnc("run", "bundle", "44100.wav", status=1)
