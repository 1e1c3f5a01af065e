"""Times language models with seeded weights, and checks their logits against NumPy.

    python3 -m bench.language llama_1b:int4_b32 llama_1b:fp16 smollm2_135m:int8:generic

A case is SIZE:ENCODING or SIZE:ENCODING:TARGET; bench/decoder.py lists the first two.
With "onnx:" before it, the model is an ONNX file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.decoder import ENCODING, SIZES, Decoder
from bench.export_decoder import write_decoder
from bench.export_onnx_decoder import OnnxDecoder

CAPACITY, PREFILL = 1024, 512
# Decoding is timed from this many tokens to the end of the cache.
FILLED = 896
# The check takes a short prompt through the prefill, and then decodes a few tokens.
CHECKED_PROMPT, CHECKED_STEPS = 40, 3
# Of the logits' peak; the cache and the prompt's products are in halves.
TOLERANCE = 2e-2
RUNS = 3
ONNX = "onnx:"
# A child's peak starts at its parent's, so a small process must start the compiler.
PEAK_MEMORY = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass
class Case:
    name: str
    folder: Path
    nnc: str
    compile_seconds: float = 0
    compile_bytes: int = 0
    error: float = 0

    def generate(self, prompt: int, *flags: str | Path) -> Any:
        tokens = f"--tokens={self.folder}/prompt{prompt}.npy"
        command = [self.nnc, "generate", f"{self.folder}/bundle", tokens]
        return json.loads(subprocess.check_output([*command, "--json", *flags]))

    def compile(self, target: str) -> None:
        command = [
            self.nnc,
            f"{self.folder}/model",
            "-o",
            f"{self.folder}/bundle",
        ]
        flags = ["--only-generate", "--precision=fp16", f"--target={target}"]
        started = time.perf_counter()
        measured = [sys.executable, "-c", PEAK_MEMORY, *command, *flags]
        done = subprocess.run(measured, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            raise SystemExit(f"{self.name}: the compiler failed")
        self.compile_seconds = time.perf_counter() - started
        self.compile_bytes = int(done.stdout.split()[-1]) * 1024

    def prepare(self) -> "Case":
        size, encoding, *target = self.name.removeprefix(ONNX).split(":")
        decoder = Decoder(SIZES[size], encoding)
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.name.startswith(ONNX):
            OnnxDecoder(decoder, CAPACITY).write(self.folder / "model")
        else:
            write_decoder(decoder, self.folder / "model", CAPACITY, [PREFILL])
        ids = np.random.default_rng(1).integers(decoder.size.vocabulary, size=CAPACITY)
        for length in CHECKED_PROMPT, PREFILL, FILLED:
            np.save(self.folder / f"prompt{length}.npy", ids[:length])
        checked = ids[: CHECKED_PROMPT + CHECKED_STEPS]
        forced, logits = self.folder / "next.npy", self.folder / "logits.npy"
        np.save(forced, checked[CHECKED_PROMPT:])
        self.compile(target[0] if target else "native,generic")
        self.generate(CHECKED_PROMPT, "--force", forced, "--logits", logits)
        wanted = decoder.logits(checked, CHECKED_STEPS + 1)
        self.error = np.abs(np.load(logits) - wanted).max() / np.abs(wanted).max()
        return self

    def measure(self) -> str:
        started = time.perf_counter()
        report = self.generate(CHECKED_PROMPT, "--max-tokens=1")
        first = time.perf_counter() - started
        decoding = statistics.median(
            self.generate(FILLED)["decode_tokens_per_s"] for _ in range(RUNS)
        )
        rate = self.generate(PREFILL, "--max-tokens=1")["prefill_tokens_per_s"]
        size = (self.folder / "model").stat().st_size
        bundle = sum(path.stat().st_size for path in (self.folder / "bundle").iterdir())
        return (
            f"| {self.name} | {report['target']} | {decoding:.0f} "
            f"| {PREFILL / rate * 1000:.2f} | {first:.1f} | {self.compile_seconds:.0f} "
            f"| {self.compile_bytes / size:.2f} | {bundle / size:.2f} "
            f"| {self.error:.1e} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+", metavar="CASE")
    parser.add_argument("--nnc", default="build/bin/nnc")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"))
    parser.add_argument("--jobs", type=int, default=1, help="cases to prepare at once")
    args = parser.parse_args()
    for name in args.cases:
        size, encoding, *_ = f"{name}:".removeprefix(ONNX).split(":")
        if size not in SIZES or not ENCODING.fullmatch(encoding):
            parser.error(f"there is no case {name}")
    cases = [Case(n, args.folder / n.replace(":", "-"), args.nnc) for n in args.cases]
    with ProcessPoolExecutor(args.jobs) as pool:
        cases = list(pool.map(Case.prepare, cases))
    print(
        "| case | target | tokens/s | prompt, ms | first token, s | compiling, s "
        "| its memory / file | bundle / file | error / peak |\n" + "|---" * 9 + "|"
    )
    for case in cases:
        print(case.measure(), flush=True)
    if wrong := [case.name for case in cases if not case.error <= TOLERANCE]:
        raise SystemExit(f"wrong logits: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
