"""Times a call through ONNX Runtime or LiteRT, beside `nnc bench` on the same bundle.

    python3 -m bench.plugins CASE... [--prefix build] [--device gpu]

A case is a folder with `model.*`, and `in0.npy`... with their results `out0.npy`...
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Call = Callable[[], Arrays]

ROUNDS = 3
SECONDS_A_ROUND = 0.3
# As a share of an output's peak.
TOLERANCE = 1e-3


def open_litert(
    model: Path, inputs: Arrays, lib: Path, options: dict[str, str]
) -> Call:
    from ai_edge_litert.interpreter import Interpreter, load_delegate

    library = str(lib / "libnnc_delegate.so")
    delegate = load_delegate(library, options | {"host_fallback": "0"})
    interpreter = Interpreter(str(model), experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    ins = [tensor["index"] for tensor in interpreter.get_input_details()]
    outs = [tensor["index"] for tensor in interpreter.get_output_details()]

    def call() -> Arrays:
        for index, array in zip(ins, inputs, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outs]

    return call


def open_onnxruntime(
    model: Path, inputs: Arrays, lib: Path, options: dict[str, str]
) -> Call:
    import onnxruntime as ort

    if all(device.ep_name != "nnc" for device in ort.get_ep_devices()):
        ort.register_execution_provider_library(
            "nnc", str(lib / "libnnc_onnxruntime.so")
        )
    settings = ort.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [device for device in ort.get_ep_devices() if device.ep_name == "nnc"]
    settings.add_provider_for_devices(devices, options)
    session = ort.InferenceSession(model, settings, enable_fallback=False)
    feed = dict(zip((t.name for t in session.get_inputs()), inputs, strict=True))
    return lambda: session.run(None, feed)


def median_ms(call: Call) -> float:
    times, end = [], time.perf_counter() + SECONDS_A_ROUND
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure(case: Path, prefix: Path, device: str, cache: Path) -> str:
    model = next(case.glob("model.*"))
    count = len(list(case.glob("in*.npy")))
    inputs = [np.load(case / f"in{i}.npy") for i in range(count)]
    open_host = open_litert if model.read_bytes()[4:8] == b"TFL3" else open_onnxruntime
    starts = []
    for _ in range(2):
        start = time.perf_counter()
        call = open_host(
            model, inputs, prefix / "lib", {"device": device, "cache_dir": str(cache)}
        )
        results = call()
        starts.append(time.perf_counter() - start)
    for i, result in enumerate(results):
        expected = np.load(case / f"out{i}.npy").astype(np.float64)
        np.testing.assert_allclose(
            result, expected, atol=TOLERANCE * abs(expected).max()
        )

    # There is one bundle only if the second start compiled nothing.
    (manifest,) = cache.glob("bundles/*/manifest.fb")
    files = [case / f"in{i}.npy" for i in range(count)]
    command: list[str | Path] = [
        prefix / "bin/nnc",
        "bench",
        manifest.parent,
        *files,
        "--json",
    ]
    flags = ["--device", device, "--seconds", str(SECONDS_A_ROUND)]
    direct, through = [], []
    for _ in range(ROUNDS):
        # The Khronos loader cuts OCL_ICD_FILENAMES short in this process's own copy.
        report = subprocess.check_output([*command, *flags], env=os.environ)
        direct.append(json.loads(report)["median_ms"])
        through.append(median_ms(call))
    bench, host = statistics.median(direct), statistics.median(through)
    return (
        f"{case.name}: nnc bench {bench:.3f} ms, through the host {host:.3f} ms, "
        f"{(host - bench) * 1e3:+.0f} us; "
        f"first start {starts[0]:.2f} s, second {starts[1]:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument(
        "--prefix", type=Path, default="build", help="holds bin and lib"
    )
    parser.add_argument("--device", default="gpu")
    args = parser.parse_args()
    for case in args.cases:
        with tempfile.TemporaryDirectory() as cache:
            print(
                measure(case, args.prefix.absolute(), args.device, Path(cache)),
                flush=True,
            )


if __name__ == "__main__":
    main()
