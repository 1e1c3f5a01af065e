"""Measures how the compiler's time and memory grow with the size of a model.

It compiles graphs of several shapes with N and with 10 N operators, and models with
1 GB of weights. It fails if the larger graph takes more than 15 times as long, or a
model more than three times its weights in memory. Times are CPU seconds; those of nnc's
children are the C++ compiler's and the test vectors'. It needs NumPy and flatbuffers.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from utils.tflite_schema import Activation
from utils.tflite_writer import Model, Quantization, Tensor, constant

MAX_TIME_RATIO = 15
MAX_MEMORY_RATIO = 3
STRIDE_1 = {"stride_w": 1, "stride_h": 1}


class Builder:
    """Appends layers with seeded weights. In int8, each result has its own scale."""

    def __init__(self, dtype: str, shape: tuple[int, ...]) -> None:
        self.dtype, self.model = dtype, Model()
        self.random = np.random.default_rng(0)
        self.input = self.model.input(self.tensor(shape))

    def __len__(self) -> int:
        return len(self.model.operators)

    def tensor(self, shape: tuple[int, ...]) -> Tensor:
        q = Quantization((self.random.uniform(0.02, 0.04),), -3)
        return Tensor(shape, self.dtype, q if self.dtype == "int8" else None)

    def weights(self, shape: tuple[int, ...], terms: int) -> Tensor:
        codes = self.random.integers(-127, 128, shape, np.int8)
        scale = 1 / (74 * terms**0.5)
        if self.dtype == "int8":
            return Tensor(shape, "int8", Quantization((scale,)), data=codes)
        return constant(codes * np.float32(scale), self.dtype)

    def pointwise(self, name: str, *inputs: Tensor, **options: Any) -> Tensor:
        return self.model.add(name, inputs, self.tensor(inputs[0].shape), **options)

    def product(
        self, name: str, x: Tensor, w: Tensor, channels: int, **options: Any
    ) -> Tensor:
        values = self.random.normal(0, 0.1, channels)
        if x.quantization and w.quantization:
            bias = constant(values, "int32", x.quantization.of_bias(w.quantization))
        else:
            bias = constant(values, self.dtype)
        result = self.tensor((*x.shape[:-1], channels))
        return self.model.add(name, [x, w, bias], result, **options)

    def conv(self, x: Tensor, channels: int, size: int = 1) -> Tensor:
        w = self.weights((channels, size, size, x.shape[-1]), size**2 * x.shape[-1])
        options = {**STRIDE_1, "activation": Activation.RELU6}
        return self.product("CONV_2D", x, w, channels, **options)

    def depthwise(self, x: Tensor) -> Tensor:
        w = self.weights((1, 3, 3, x.shape[-1]), 9)
        options = {**STRIDE_1, "multiplier": 1}
        return self.product("DEPTHWISE_CONV_2D", x, w, x.shape[-1], **options)

    def dense(self, x: Tensor, channels: int) -> Tensor:
        w = self.weights((channels, x.shape[-1]), x.shape[-1])
        return self.product("FULLY_CONNECTED", x, w, channels, keep_dims=True)

    def finish(self, output: Tensor) -> Model:
        self.model.outputs.append(output)
        return self.model


IMAGE = (1, 8, 8, 16)


def chain(operators: int) -> Model:
    """Mixed layers, one after the other."""
    b = Builder("float32", IMAGE)
    x = b.input
    while len(b) < operators:
        x = b.pointwise("TANH", b.depthwise(b.conv(x, 32, 3)))
        x = b.pointwise("MAX_POOL_2D", x, **STRIDE_1, filter_w=2, filter_h=2)
        x = b.pointwise("TRANSPOSE", x, constant([0, 2, 1, 3], "int32"))
        x = b.pointwise("SOFTMAX", b.dense(x, 24), beta=1.0)
        x = b.conv(b.pointwise("MUL", x, b.pointwise("LOGISTIC", x)), 16)
    return b.finish(x)


def residual(operators: int, dtype: str = "float32") -> Model:
    """Inverted residual blocks."""
    b = Builder(dtype, IMAGE)
    x = b.input
    while len(b) < operators:
        x = b.pointwise("ADD", x, b.conv(b.depthwise(b.conv(x, 48)), 16))
    return b.finish(x)


def fan(operators: int) -> Model:
    """Branches of one input, which one operator joins."""
    b = Builder("float32", IMAGE)
    ends = [b.pointwise("TANH", b.conv(b.input, 4)) for _ in range(operators // 2)]
    joined = b.tensor((*IMAGE[:-1], 4 * len(ends)))
    return b.finish(b.model.add("CONCATENATION", ends, joined, axis=3))


def fan_sum(operators: int) -> Model:
    """Branches that are all computed before they are summed, so all are alive."""
    b = Builder("float32", IMAGE)
    x, *rest = [b.conv(b.input, 4) for _ in range(operators // 2)]
    for branch in reversed(rest):
        x = b.pointwise("ADD", x, branch)
    return b.finish(x)


def elementwise(operators: int) -> Model:
    """Nothing but what fuses."""
    b = Builder("float32", IMAGE)
    x = b.input
    while len(b) < operators:
        y = b.pointwise("TANH", b.pointwise("MUL", x, b.weights(IMAGE[-1:], 1)))
        x = b.pointwise("ABS", b.pointwise("SUB", y, b.pointwise("LOGISTIC", x)))
    return b.finish(x)


def heavy(megabytes: int, dtype: str, layers: int) -> Model:
    """Square dense layers whose weights come to so many megabytes."""
    elements = megabytes * 10**6 // np.dtype(dtype).itemsize // layers
    width = -int(-(elements**0.5) // 64) * 64
    b = Builder(dtype, (1, width))
    x = b.input
    for _ in range(layers):
        x = b.dense(x, width)
    return b.finish(x)


GRAPHS: dict[str, Callable[[int], Model]] = {
    "chain": chain,
    "residual": residual,
    # No two layers have the same constants, so none share their code.
    "residual-int8": lambda size: residual(size, "int8"),
    "fan": fan,
    "fan-sum": fan_sum,
    "elementwise": elementwise,
}
HEAVY: dict[str, Callable[[int], Model]] = {
    "weights-float": lambda size: heavy(size, "float32", 16),
    "weights-int8": lambda size: heavy(size, "int8", 16),
    "one-tensor-float": lambda size: heavy(size, "float32", 1),
    "one-tensor-int8": lambda size: heavy(size, "int8", 1),
}


def write_model(name: str, size: int, path: Path) -> None:
    path.write_bytes((GRAPHS | HEAVY)[name](size).serialize())


@dataclass
class Cost:
    own_seconds: float
    child_seconds: float
    # Of the largest process, with the files that it has mapped.
    peak_bytes: int

    @property
    def seconds(self) -> float:
        return self.own_seconds + self.child_seconds


def run(command: list[str]) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # Only until it is reaped does a process tell its own time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(command)}")
    times = [int(t) / os.sysconf("SC_CLK_TCK") for t in fields.split()[11:15]]
    return Cost(sum(times[:2]), sum(times[2:]), usage.ru_maxrss * 1024)


def measure(name: str, size: int, args: argparse.Namespace) -> Cost:
    model = args.folder / f"{name}-{size}.tflite"
    if not model.exists():
        # A child inherits its parent's peak of memory, so this process stays small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_model, name, size, model).result()
    with tempfile.TemporaryDirectory(dir=args.folder) as bundle:
        cost = run([args.nnc, str(model), "-o", bundle, *shlex.split(args.flags)])
    print(
        f"{name:17}{size:7}{cost.own_seconds:9.2f}{cost.child_seconds:12.2f}"
        f"{cost.peak_bytes / 1e6:9.0f}",
        end="",
    )
    return cost


def scales_well(name: str, args: argparse.Namespace) -> bool:
    if name in HEAVY:
        ratio = measure(name, args.megabytes, args).peak_bytes / (args.megabytes * 1e6)
        print(f"  {ratio:.1f} times the weights", flush=True)
        return bool(ratio <= MAX_MEMORY_RATIO)
    small = measure(name, args.operators, args)
    print(flush=True)
    ratio = measure(name, 10 * args.operators, args).seconds / small.seconds
    print(f"  {ratio:.1f} times the time", flush=True)
    return ratio <= MAX_TIME_RATIO


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m bench.scaling", description=__doc__)
    add, names = parser.add_argument, [*GRAPHS, *HEAVY]
    add("cases", nargs="*", metavar="CASE", default=names, help=", ".join(names))
    add("--nnc", default="build/bin/nnc", help="the nnc program")
    add("--flags", default="", help="more flags for the compiler")
    add("--operators", type=int, default=1000, help="of the smaller graph")
    add("--megabytes", type=int, default=1000, help="of weights")
    add("--folder", type=Path, default=Path("build/bench"), help="keeps the models")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(names):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"{'case':17}{'size':>7}{'nnc s':>9}{'children s':>12}{'peak MB':>9}")
    return [scales_well(name, args) for name in args.cases].count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
