"""Times llama.cpp on models of the sizes that bench.language takes.

    python3 -m bench.llama_cpp llama_1b:int4_b32 llama_1b:fp16 --llama-bench PATH

It needs the package gguf, of llama.cpp's own version.
"""

import argparse
import json
import statistics
import subprocess
from functools import cache
from pathlib import Path

import gguf
import numpy as np

from bench.decoder import EPSILON, SIZES, DecoderSize
from bench.language import CAPACITY, FILLED, PREFILL
from utils.tflite_writer import Array

# The nearest of llama.cpp's encodings to each of nnc's.
ENCODINGS = {"int4_b32": "Q4_0", "int8": "Q8_0", "fp16": "F16"}


def write_gguf(size: DecoderSize, encoding: str, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(size.layers)
    writer.add_context_length(CAPACITY)
    writer.add_embedding_length(size.width)
    writer.add_feed_forward_length(size.hidden)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.groups)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_vocab_size(size.vocabulary)
    writer.add_tokenizer_model("none")
    kind = gguf.GGMLQuantizationType[ENCODINGS[encoding]]

    @cache
    def some_rows(columns: int) -> Array:
        values = np.random.default_rng(0).normal(0, columns**-0.5, (1000, columns))
        return np.asarray(gguf.quantize(values.astype(np.float32), kind))

    def add_matrix(name: str, rows: int, columns: int) -> None:
        stored = some_rows(columns)
        repeated = np.resize(stored, (rows, stored.shape[1]))
        writer.add_tensor(f"{name}.weight", repeated, raw_dtype=kind)

    gains, shared = np.ones(size.width, np.float32), size.groups * size.head_width
    add_matrix("token_embd", size.vocabulary, size.width)
    for layer in range(size.layers):
        for name in "attn_norm", "ffn_norm":
            writer.add_tensor(f"blk.{layer}.{name}.weight", gains)
        for name, rows, columns in [
            ("attn_q", size.width, size.width),
            ("attn_k", shared, size.width),
            ("attn_v", shared, size.width),
            ("attn_output", size.width, size.width),
            ("ffn_gate", size.hidden, size.width),
            ("ffn_up", size.hidden, size.width),
            ("ffn_down", size.width, size.hidden),
        ]:
            add_matrix(f"blk.{layer}.{name}", rows, columns)
    writer.add_tensor("output_norm.weight", gains)
    if not size.ties_embedding:
        add_matrix("output", size.vocabulary, size.width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def measure(program: str, model: Path) -> tuple[float, float]:
    """Tokens a second while decoding, and a prompt's milliseconds."""
    command = [program, "-m", str(model), "-fa", "1", "-o", "json"]
    sizes = ["-p", str(PREFILL), "-n", str(CAPACITY - FILLED), "-d", f"0,{FILLED}"]
    rates = {
        (test["n_prompt"], test["n_depth"]): statistics.median(test["samples_ts"])
        for test in json.loads(subprocess.check_output([*command, *sizes]))
    }
    return rates[0, FILLED], PREFILL / rates[PREFILL, 0] * 1000


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    cases = [f"{size}:{encoding}" for size in SIZES for encoding in ENCODINGS]
    parser.add_argument("cases", nargs="+", metavar="CASE", choices=cases)
    parser.add_argument("--llama-bench", default="llama-bench", metavar="PATH")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| case | tokens/s | prompt, ms |\n|---|---|---|")
    for name in args.cases:
        size, encoding = name.split(":")
        model = args.folder / f"{size}-{encoding}.gguf"
        if not model.exists():
            write_gguf(SIZES[size], encoding, model)
        decoding, prompt = measure(args.llama_bench, model)
        print(f"| {name} | {decoding:.0f} | {prompt:.2f} |", flush=True)


if __name__ == "__main__":
    main()
