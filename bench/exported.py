"""Exports public architectures with torch.onnx.export, and times nnc on them.

A CASE is NAME[:PRECISIONS[:BATCHES]], such as resnet50:fp16,int8:1,64. A NAME is one
of bench/architectures.py, or of timm's models. The precision int8 is the QDQ form that
ONNX Runtime's quantizer writes, and is checked against ONNX Runtime; the others are
checked against PyTorch in float32.

The peers are torch.compile, in fp16 and in a CUDA graph, and for resnet50, mobilenet_v2
and bert nnc itself on the .tflite file of `python3 -m bench`.

Run it from the root of the repository. It needs torch, torchvision, timm, transformers,
onnxscript, onnxruntime and flatbuffers.
"""

import argparse
import shlex
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime import quantization

from bench import architectures, networks, report, torch_peer
from bench.architectures import ARCHITECTURES, Architecture
from bench.case import Case, Result
from bench.export import export
from bench.measure import TOLERANCES, note
from bench.peers import SPAWN, Setting, median_ms
from bench.subject import Nnc, NncError
from utils.tflite_writer import Array

# The networks of `python3 -m bench` that do the same work. BERT's has no embeddings.
TFLITE_TWINS = {
    "resnet50": "resnet50",
    "mobilenet_v2": "mobilenet_v2",
    "bert": "encoder",
}
PEERS = ["tflite", "torch.compile"]
# Requantization near a tie may differ by a code, and such differences spread.
LEAST_QDQ_TOLERANCE = 1e-2

Feed = dict[str, Array]


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed: Feed) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def relative_error(got: Array, want: Array) -> float:
    if got.shape != want.shape:
        raise NncError(f"wrong output: its shape {got.shape}, not {want.shape}")
    return float(np.abs(got - want).max() / np.abs(want).max())


def quantize(model: Path, feed: Feed) -> tuple[Array, float]:
    """Rewrites `model` as QDQ. Gives its output, and the error to allow: twice the
    difference between ONNX Runtime's float and integer kernels."""
    quantization.quantize_static(model, model, _Calibration(feed), per_channel=True)
    levels, outputs = onnxruntime.GraphOptimizationLevel, []
    for level in levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        outputs.append(onnxruntime.InferenceSession(model, options).run(None, feed)[0])
    return outputs[0], max(LEAST_QDQ_TOLERANCE, 2 * relative_error(*outputs))


def write_model(case: Case, source: Architecture, dynamo: bool) -> tuple[Array, float]:
    """Gives the expected output, and the error to allow."""
    inputs = tuple(source.inputs.values())
    names = list(source.inputs)
    torch.onnx.export(
        source.module,
        inputs,
        case.model,
        input_names=names,
        dynamo=dynamo,
        verbose=False,
    )
    if case.precision == "int8":
        feed = {name: x.numpy() for name, x in source.inputs.items()}
        return quantize(case.model, feed)
    return source.module(*inputs).numpy(), TOLERANCES[case.precision]


def tflite_twin(case: Case, nnc: Nnc) -> Case:
    network = TFLITE_TWINS[case.network]
    model = case.model.with_suffix(".tflite")
    twin = replace(case, network=f"{case.network}_tflite", model=model)
    model.write_bytes(
        export(networks.build(network), int8=case.precision == "int8").serialize()
    )
    nnc.compile(twin)
    # The driver builds the kernels now, while others may use the device.
    nnc.bench(twin, 0.001)
    return twin


def prepare_peers(
    case: Case, source: Architecture, nnc: Nnc, args: argparse.Namespace
) -> dict[str, Callable[[], float]]:
    """For each peer, a function that times it."""
    peers: dict[str, Callable[[], float]] = {}
    if "tflite" in args.peers and case.network in TFLITE_TWINS:
        twin = tflite_twin(case, nnc)
        peers["tflite"] = lambda: nnc.bench(twin, args.seconds)["resident_median_ms"]
    if "torch.compile" in args.peers:
        torch.compiler.reset()
        module, inputs = torch_peer.on_gpu(source.module, list(source.inputs.values()))
        call = torch_peer.compile_module(module, inputs, Setting(1, args.lock))
        peers["torch.compile"] = partial(median_ms, call, args.seconds)
    return peers


def measure_into(result: Result, case: Case, args: argparse.Namespace) -> None:
    run_flags = ["--backend", args.backend]
    flags = shlex.split(args.flags)
    nnc = Nnc(args.nnc, case.model.parent, flags, run_flags, args.timeout)
    source = architectures.build(case.network, case.batch)
    expected, tolerance = write_model(case, source, args.exporter == "dynamo")
    # The file holds the batch.
    own = replace(case, batch=1)
    nnc.compile(own)
    summary = nnc.inspect(own)
    result.launches, result.arena_bytes = summary["launches"], summary["arena_bytes"]
    inputs = [x.numpy() for x in source.inputs.values()]
    result.error = relative_error(nnc.run(nnc.bundle(own), inputs, run_flags), expected)
    if not result.error <= tolerance:
        result.failure = f"wrong output: off by {result.error:.2g} of its peak"
    peers = prepare_peers(case, source, nnc, args)
    turns, peer_turns = [], []
    for _ in range(args.rounds):
        with Setting(1, args.lock).device_lock():
            turns.append(nnc.bench(own, args.seconds))
            peer_turns.append({name: time() for name, time in peers.items()})
    result.device, result.target = turns[0]["device"], turns[0]["target"]
    result.host_ms = statistics.median(turn["median_ms"] for turn in turns)
    result.resident_ms = statistics.median(t["resident_median_ms"] for t in turns)
    result.peers = {p: statistics.median(t[p] for t in peer_turns) for p in peers}


def measure(args: argparse.Namespace, case: Case) -> Result:
    """A failure ends one result, not the benchmark."""
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    result = Result(case.label)
    case.model.parent.mkdir(parents=True, exist_ok=True)
    try:
        measure_into(result, case, args)
    except Exception as error:
        result.failure = str(error) if isinstance(error, NncError) else repr(error)
    note(str(result))
    return result


def parse_cases(text: str, folder: Path) -> list[Case]:
    name, _, rest = text.partition(":")
    precisions, _, batches = rest.partition(":")
    cases = []
    for precision in (precisions or "fp16").split(","):
        if precision not in TOLERANCES:
            raise ValueError(f"{name} has no precision {precision}")
        for batch in map(int, (batches or "1").split(",")):
            model = folder / f"{name}-{precision}-{batch}" / "model.onnx"
            cases.append(Case(name, precision, batch, model))
    return cases


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python3 -m bench.exported",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", default=[*ARCHITECTURES, "resnet50:int8"])
    add("--exporter", choices=["dynamo", "torchscript"], default="dynamo")
    add("--nnc", default="build/bin/nnc", help="the nnc program")
    add("--flags", default="", help="more flags for the compiler")
    add("--backend", choices=["opencl", "reference"], default="opencl")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="with no names, none")
    add("--rounds", type=int, default=3, help="turns for each contender")
    add("--seconds", type=float, default=0.3, help="of timing in each turn")
    add("--timeout", type=float, default=600, help="seconds for each call of nnc")
    add("--folder", type=Path, default=Path("build/bench/exported"))
    add("--lock", type=Path, help="the file to lock while timing")
    add("-j", "--jobs", type=int, default=1, help="cases at once")
    return parser


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    args.lock = args.lock or args.folder / "device.lock"
    try:
        cases = [case for text in args.cases for case in parse_cases(text, args.folder)]
    except ValueError as error:
        parser.error(str(error))
    with ProcessPoolExecutor(args.jobs, SPAWN) as pool:
        results = list(pool.map(partial(measure, args), cases))
    print(report.table(results))
    return any(result.failure for result in results)


if __name__ == "__main__":
    sys.exit(main())
