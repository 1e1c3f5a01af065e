"""Times the C++ back end beside XNNPACK or ONNX Runtime, and checks its outputs.

    python3 -m bench.cpu CASE... [--threads 1,2] [--prefix build]

A case is a .tflite file, or a folder with `model.tflite` or `model.onnx`, `in0.npy`...,
their results `out0.npy`..., and perhaps `flags.txt` and `tolerance.json`. A file gets
random inputs, and its outputs are checked against the scalar form.

The two contenders take turns in this process, and each time is a lower quartile. On one
thread it is that thread's CPU time, so the machine need not be idle.
"""

import argparse
import ctypes
import json
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from utils.tflite_writer import Array

Call = Callable[[], object]

TURNS = 4
# For floats, as a share of an output's peak.
TOLERANCE = 1e-4
# Enough for the other contender's threads to stop spinning.
PAUSE_SECONDS = 0.02
ALIGNMENT = 64
NNC_BACKEND_REFERENCE = 2


def aligned_copy(array: Array) -> Array:
    memory = np.zeros(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def words(*values: int) -> Any:
    """A C struct or array whose fields each take a word."""
    return (ctypes.c_size_t * len(values))(*values)


@contextmanager
def open_nnc(
    prefix: Path, bundle: Path, threads: int, inputs: list[Array], outputs: list[Array]
) -> Iterator[Call]:
    """Through the C API, as the Python package would add to a small model's time."""
    runtime = ctypes.CDLL(str(prefix / "lib" / "libnncrt.so"))
    runtime.nnc_last_error.restype = ctypes.c_char_p

    def check(status: int) -> None:
        if status:
            raise RuntimeError(runtime.nnc_last_error().decode())

    def describe(arrays: list[Array]) -> tuple[Any, ctypes.c_size_t]:
        fields = [field for x in arrays for field in (x.ctypes.data, x.nbytes)]
        return words(*fields), ctypes.c_size_t(len(arrays))

    model, session = ctypes.c_void_p(), ctypes.c_void_p()
    loading = words(80, NNC_BACKEND_REFERENCE, *[0] * 8)
    running = words(48, 0, 0, 0, 0, threads)
    check(runtime.nnc_model_load(bytes(bundle), loading, ctypes.byref(model)))
    check(runtime.nnc_session_create(model, running, ctypes.byref(session)))
    arguments = (session, ctypes.c_size_t(0), *describe(inputs), *describe(outputs))
    run = runtime.nnc_session_run
    check(run(*arguments))
    yield lambda: run(*arguments)
    runtime.nnc_session_release(session)
    runtime.nnc_model_release(model)


def open_xnnpack(model: Path, threads: int, inputs: list[Array]) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    for tensor, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(tensor["index"], array)
    invoke: Call = interpreter.invoke
    return invoke


def open_onnxruntime(model: Path, threads: int, inputs: list[Array]) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = {t.name: x for t, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def write_random_inputs(model: Path, folder: Path) -> None:
    from ai_edge_litert.interpreter import Interpreter

    folder.mkdir(parents=True, exist_ok=True)
    for i, tensor in enumerate(Interpreter(str(model)).get_input_details()):
        scale = 1 if tensor["dtype"] == np.float32 else 127
        values = np.random.default_rng(i).uniform(-scale, scale, tensor["shape"])
        np.save(folder / f"in{i}.npy", values.astype(tensor["dtype"]))


@dataclass
class Case:
    model: Path
    # Of the inputs and the expected outputs.
    folder: Path
    bundle: Path

    def arrays(self, stem: str) -> list[Array]:
        count = len(list(self.folder.glob(f"{stem}[0-9]*.npy")))
        return [np.load(self.folder / f"{stem}{i}.npy") for i in range(count)]

    def check(self, outputs: list[Array]) -> None:
        file = self.folder / "tolerance.json"
        limits = json.loads(file.read_text()) if file.exists() else None
        for i, (got, want) in enumerate(zip(outputs, self.arrays("out"), strict=True)):
            limit = TOLERANCE * np.abs(want).max() if want.dtype.kind == "f" else 0
            error = np.abs(got.astype(float) - want.astype(float)).max()
            if not error <= (limits[i]["max"] if limits else limit):
                raise RuntimeError(f"output {i} is off by {error:.3g}")


def prepare(path: Path, args: argparse.Namespace) -> Case:
    nnc, bundle = args.prefix / "bin" / "nnc", args.folder / path.name
    if path.is_dir():
        case = Case(next(path.glob("model.*")), path, bundle)
    else:
        case = Case(path, args.folder / f"{path.name}.arrays", bundle)
    if args.no_compile:
        return case
    file = case.folder / "flags.txt"
    flags = shlex.split(f"{file.read_text() if file.exists() else ''} {args.flags}")
    commands = [[nnc, case.model, "-o", bundle, *flags]]
    if not path.is_dir():
        write_random_inputs(path, case.folder)
        inputs = sorted(case.folder.glob("in*.npy"))
        commands += [[nnc, "run", bundle, *inputs, "-o", case.folder, "--cpu=scalar"]]
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return case


def time_in_turns(calls: list[Call], threads: int, seconds: float) -> list[float]:
    clock = time.thread_time if threads == 1 else time.perf_counter
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(TURNS):
        for call, times in zip(calls, samples, strict=True):
            time.sleep(PAUSE_SECONDS * (threads > 1))
            call()
            end = time.perf_counter() + seconds / TURNS
            while True:
                start = clock()
                call()
                times.append(clock() - start)
                if time.perf_counter() > end:
                    break
    return [1000 * float(np.percentile(times, 25)) for times in samples]


def measure(case: Case, threads: int, args: argparse.Namespace) -> list[float]:
    """The milliseconds of nnc and of its peer."""
    inputs = [aligned_copy(x) for x in case.arrays("in")]
    outputs = [aligned_copy(np.zeros_like(x)) for x in case.arrays("out")]
    open_peer = open_onnxruntime if case.model.suffix == ".onnx" else open_xnnpack
    with open_nnc(args.prefix, case.bundle, threads, inputs, outputs) as own:
        case.check(outputs)
        peer = open_peer(case.model, threads, inputs)
        return time_in_turns([own, peer], threads, args.seconds)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python3 -m bench.cpu",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="+", type=Path, metavar="CASE")
    add("--threads", default="1", help="the counts to time, such as 1,2")
    add("--seconds", type=float, default=0.5, help="of timing for each contender")
    add("--flags", default="", help="more flags for the compiler")
    add("--prefix", type=Path, default=Path("build"), help="holds bin/ and lib/")
    add("--folder", type=Path, default=Path("build/bench/cpu"), help="for bundles")
    add("--no-compile", action="store_true", help="time the bundles of the last run")
    add("-j", "--jobs", type=int, default=1, help="compilations at once")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        cases = list(pool.map(lambda path: prepare(path, args), args.cases))
    status = 0
    for threads in map(int, filter(None, args.threads.split(","))):
        print(f"{f'{threads} threads':40} {'nnc ms':>9} {'peer ms':>9} ratio")
        ratios = []
        for case in cases:
            try:
                own, peer = measure(case, threads, args)
            except (RuntimeError, ValueError) as error:
                print(f"{case.bundle.name}: {error}", flush=True)
                status = 1
                continue
            ratios.append(own / peer)
            row = f"{case.bundle.name:40} {own:9.3f} {peer:9.3f} {own / peer:5.2f}"
            print(row, flush=True)
        if ratios:
            mean, worst = statistics.geometric_mean(ratios), max(ratios)
            print(f"{len(ratios)} cases: geometric mean {mean:.2f}, worst {worst:.2f}")
    return status


if __name__ == "__main__":
    raise SystemExit(main())
