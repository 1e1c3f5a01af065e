"""Gathers the fuzzers' first inputs, in OUT/tflite, OUT/nnir and so on.

It takes the models in the FOLDERS, such as the tests and what they leave behind, and
writes the other formats with NNC and NumPy.
"""

import argparse
import hashlib
import io
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.decoder import Decoder, DecoderSize
from bench.export_decoder import write_decoder
from bench.export_onnx_decoder import OnnxDecoder
from utils import container_writer
from utils.container_writer import message

MAX_BYTES = 32768
DEFINITION = re.compile(
    r"^(?:(?:entry|function) @[^\n]*?\}$|(?:entry|function) @.*?^\}|variable @[^\n]*)",
    re.MULTILINE | re.DOTALL,
)
TUNING = b"""nnc-tuning 1
device some device
# target kernel microseconds expected choice
cpu 0123456789abcdef 12.50 3.00 group=1 tile=1x4x8 lanes=8 step=1x1
generic fedcba9876543210 inf 0.25 group=64 tile=1x1x1 split=0:4
"""


def entries(text):
    """Each entry of a test, with the functions and variables that it reaches."""
    for part in re.split(r"^(?:#|//)--- .*", text, flags=re.MULTILINE):
        definitions = DEFINITION.findall(re.sub(r" *//.*\n", "\n", part))
        names = [re.findall(r"@([\w.]*)", d) for d in definitions]
        for first, definition in enumerate(definitions):
            needed = [first]
            for i in needed:
                needed += [
                    j
                    for j, other in enumerate(names)
                    if other[0] in names[i] and j not in needed
                ]
            if definition.startswith("entry"):
                yield "\n".join(definitions[i] for i in needed).encode()


def arrays():
    for dtype in "b1", "i1", ">u2", "i4", ">u8", "f2", "f4", ">f8", "c8", ">c16":
        for shape, order, version in ((), "C", 1), ((2, 3), "F", 2), ((0, 3), "C", 3):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order), (version, 0))
            yield file.getvalue()


def manifest(nnc):
    with tempfile.TemporaryDirectory() as scratch:
        model, bundle = Path(__file__).with_name("every-step.nnir"), Path(scratch, "b")
        subprocess.run([nnc, model, "-o", bundle, "--target", "generic"], check=True)
        return (bundle / "manifest.fb").read_bytes()


def language_models():
    with tempfile.TemporaryDirectory() as scratch:
        decoder = Decoder(DecoderSize(1, 16, 2, 1, 16, 16), "int4_b8")
        write_decoder(decoder, Path(scratch, "model"), 4, [])
        model = Path(scratch, "model").read_bytes()
        OnnxDecoder(decoder, 4).write(Path(scratch, "model"))
        yield "onnx", Path(scratch, "model").read_bytes()
    yield "tflite", model
    token, roles = message((1, message((1, 2))), (2, "<s>")), message((1, b"\x12\1a"))
    sections = [
        (container_writer.METADATA, message((1, token), (2, token), (3, roles))),
        (container_writer.HUGGING_FACE, container_writer.compress_tokenizer("{}")),
        (container_writer.MODEL, model, "tf_lite_prefill_decode"),
    ]
    members = {
        "METADATA": message((4, 1), (5, "</s>"), (7, 1), (17, roles)),
        "TF_LITE_PREFILL_DECODE": model,
    }
    yield "container", container_writer.litertlm(sections)
    yield "container", container_writer.task(members)


def seeds(nnc, folders):
    for path in (p for folder in folders for p in folder.rglob("*") if p.is_file()):
        if path.suffix in (".nnir", ".test"):
            text = path.read_text(errors="replace")
            yield from (("nnir", entry) for entry in entries(text))
        elif path.stat().st_size <= MAX_BYTES:
            contents = path.read_bytes()
            if contents[4:8] == b"TFL3":
                yield "tflite", contents
            elif path.suffix in (".armnn", ".onnx"):
                yield path.suffix[1:], contents
    yield from (("npy", array) for array in arrays())
    yield from language_models()
    yield "manifest", manifest(nnc)
    yield "tuning", TUNING


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nnc", metavar="NNC")
    parser.add_argument("out", metavar="OUT", type=Path)
    parser.add_argument("folders", metavar="FOLDERS", type=Path, nargs="+")
    parser.add_argument("--most", type=int, help="seeds for each target")
    args = parser.parse_args()
    found = defaultdict(dict)
    for target, seed in seeds(args.nnc, args.folders):
        if len(seed) <= MAX_BYTES:
            found[target][hashlib.sha1(seed).hexdigest()] = seed
    for target, by_hash in found.items():
        (args.out / target).mkdir(parents=True, exist_ok=True)
        for name in sorted(by_hash)[: args.most]:
            (args.out / target / name).write_bytes(by_hash[name])


if __name__ == "__main__":
    main()
