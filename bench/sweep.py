"""Times many schedules of each layer of bench/layers.py, for bench/fit.py.

The times are added to a tuning file. A later run takes the schedules that the file
lacks, most densely those that the cost model ranks best, so sweeping and fitting in
turn closes in on the winners.
"""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.layers import Layer, all_layers

DEFAULT_TIMES = Path(__file__).with_name("h100.tuning")
# With these given, `nnc profile` does not measure the device's peaks first.
PROFILE_FLAGS = ["--json", "--peak-gops", "1", "--peak-gbps", "1", "--device", "gpu"]


def call_json(*command: object) -> Any:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[1]} {command[2]}: {done.stderr[-500:]}")
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m bench.sweep", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", default=["*"], help="patterns of layers' names")
    add("--nnc-test", default="build/bin/nnc-test")
    add("--times", type=Path, default=DEFAULT_TIMES, help="the tuning file")
    add("--count", type=int, default=24, help="schedules for each layer")
    args = parser.parse_args()
    known = ["--tuning", args.times] if args.times.exists() else []

    def profile(layer: Layer, seconds: float) -> Any:
        flags = [*PROFILE_FLAGS, "--seconds", seconds]
        return call_json(args.nnc_test, "profile", folder / layer.name, *flags)

    def build(layer: Layer) -> Any:
        flags = ["-o", folder / layer.name, "--count", args.count, *known]
        try:
            kernels = call_json(args.nnc_test, "sweep", *layer.write(folder), *flags)
            profile(layer, 0)  # Leaves the driver's build in the cache.
        except RuntimeError as error:
            print(error, file=sys.stderr)
            return None
        return kernels

    layers = [
        layer
        for layer in all_layers()
        if any(fnmatch.fnmatch(layer.name, pattern) for pattern in args.only)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            built = list(pool.map(build, layers))
        for layer, kernels in zip(layers, built, strict=True):
            if kernels:
                record(args.times, kernels, profile(layer, 0.1))
    return None in built


def record(times: Path, kernels: Any, profile: Any) -> None:
    lines = [] if times.exists() else ["nnc-tuning 1", f"device {profile['device']}"]
    for kernel, timed in zip(kernels, profile["kernels"], strict=True):
        microseconds = timed["device_ms"] * 1e3 / timed["count"]
        if kernel["key"]:
            name = f"{kernel['target']} {kernel['key']}"
            lines.append(f"{name} {microseconds:.2f} 0 {kernel['choice']}")
    with times.open("a") as file:
        file.writelines(line + "\n" for line in lines)


if __name__ == "__main__":
    sys.exit(main())
