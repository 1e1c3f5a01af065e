"""Writes a small quantized network in QDQ form, with NumPy's result for it."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from utils.onnx_writer import Graph

# Scales are powers of two, so every sum is exact, and many results are ties.
STEP, ZERO = np.float32(1 / 8), np.uint8(100)
random, g = np.random.default_rng(1), Graph()


def rounded(name, value):
    codes = g.add("QuantizeLinear", name, STEP, ZERO)
    steps = np.clip(np.rint(value / STEP) + ZERO, 0, 255) - ZERO
    return g.add("DequantizeLinear", codes, STEP, ZERO), steps * STEP


def weights(*shape):
    codes = random.integers(-4, 5, shape).astype("int8")
    scales = np.float32(0.5 ** random.integers(2, 4, shape[0]))
    real = (codes.T * scales).T
    return g.add("DequantizeLinear", codes, scales, axis=0), real


def convolution(name, value, inputs, equation):
    stored, real = weights(4, inputs, 3, 3)
    padded = np.pad(value, [(0, 0), (0, 0), (1, 1), (1, 1)])
    sums = np.einsum(equation, sliding_window_view(padded, (3, 3), (2, 3)), real)
    name = g.add("Conv", name, stored, pads=[1] * 4, group=value.shape[1] // inputs)
    return rounded(g.add("Relu", name), np.maximum(sums, 0))


image = random.uniform(-2, 2, (1, 3, 8, 8)).astype("float32")
x = rounded(g.input("image", "float32", image.shape), image)
x = convolution(*x, 3, "nchwyx,ocyx->nohw")
name, value = convolution(*x, 1, "nchwyx,ciyx->nchw")
name, value = rounded(g.add("Add", name, x[0]), value + x[1])
name = g.add("Flatten", g.add("GlobalAveragePool", name))
name, value = rounded(name, value.mean((2, 3)))
stored, real = weights(5, 4)
g.output(g.add("Gemm", name, stored, transB=1))

folder = Path("quantized")
folder.mkdir()
(folder / "model").write_bytes(g.model())
np.save(folder / "in0.npy", image)
np.save(folder / "out0.npy", np.float32(value @ real.T))
