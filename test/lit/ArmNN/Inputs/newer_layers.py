"""The 14 layers that came after 20.08, and the options that older ones gained."""

import math

import numpy as np
from cases import Cases, floats, random, windows

from utils.armnn_schema import NCDHW, NCHW, NDHWC, NHWC
from utils.armnn_writer import Info, constant

c = Cases("newer")
x, X = c.like(Info((2, 6, 3)))
q, Q = c.like(Info((2, 6, 3), "QAsymmS8", (0.03,), -5))
SAME = {"type": "QAsymmS8", "scale": 0.03, "offset": -5}

A, B = np.array([[0, 1, 0, 1]], bool), np.array([[0], [1]], bool)
a, b = c.input(A, "Boolean"), c.input(B, "Boolean")
c.add("LogicalBinary", [a, b], A & B, "Boolean", operation=0)
c.add("LogicalBinary", [a, b], A | B, "Boolean", operation=1)
c.add("ElementwiseUnary", [a], ~A, "Boolean", operation=5)

P = np.abs(floats(1, 6, 1)) + 0.5
p = c.input(P)
for operation, result in enumerate(
    [P + X, P / X, np.maximum(P, X), np.minimum(P, X), P * X, P - X, (P - X) ** 2, P**X]
):
    c.add("ElementwiseBinary", [p, x], result, operation=operation)
c.add("ElementwiseBinary", [x, p], np.floor(X / P), operation=8)
whole = [c.input(values, "Signed32") for values in ([7, -7, 7, -8], [2, 2, -2, 2])]
c.add("ElementwiseBinary", whole, [3, -4, -4, -4], "Signed32", operation=8)
for operation, result in (6, np.log(P)), (7, np.sin(P)), (8, np.ceil(P)):
    c.add("ElementwiseUnary", [p], result, operation=operation)
erf = np.vectorize(math.erf)
c.add("Activation", [x], X * (1 + erf(X / math.sqrt(2))) / 2, function=12)

for operation, function in enumerate([np.sum, np.max, np.mean, np.min, np.prod]):
    c.add("Reduce", [x], function(X, (0, 2)), axes=[0, 2], operation=operation)
c.add("Reduce", [x], X.max().reshape(1), operation=1)
total = Q.sum(1, keepdims=True)
c.add("Reduce", [q], total, "QAsymmS8", 0.1, 3, axes=[1], keep_dims=True, steps=1)
c.add("ArgMinMax", [x], X.argmax(1), "Signed64", operation=1, axis=1)

# Cast takes codes as numbers. It rounds to narrow integers, and truncates to wide.
wide = c.input([-300.5, -2.5, -0.7, 0, 1.5, 2.7, 300])
c.add("Cast", [wide], [-300, -2, 0, 0, 1, 2, 300], "Signed32")
c.add("Cast", [wide], np.array([-128, -3, -1, 0, 2, 3, 127]) / 2, "QSymmS8", 0.5)
c.add("Cast", [q], np.round(Q / 0.03) - 5, "Float16")
c.add("Cast", [c.input([-7, 1 << 40], "Signed64")], [-7, 2.0**40])

c.add("Shape", [x], [2, 6, 3], "Signed32")
c.add("ChannelShuffle", [q], Q[:, [0, 3, 1, 4, 2, 5]], axis=1, groups=2, **SAME)
c.add("ReverseV2", [x, c.constant([0, -1], "Signed32")], X[::-1, :, ::-1])
c.add("Tile", [q], np.tile(Q, (2, 1, 3)), multiples=[2, 1, 3], **SAME)
for mode, name in (1, "reflect"), (2, "symmetric"):
    padded = np.pad(X, [(0, 1), (2, 3), (1, 0)], name)
    c.add("Pad", [x], padded, borders=[0, 1, 2, 3, 1, 0], mode=mode)
c.add("Gather", [x, c.input([5, -2, 0], "Signed32")], X[:, [5, 4, 0]], axis=1)

AT = np.array([[1, 4], [0, 2], [1, 0]])
at, (u, U) = c.input(AT, "Signed32"), c.like(Info((3, 3)))
c.add("GatherNd", [x, at], X[tuple(AT.T)])
for operation, function in enumerate(
    [lambda old, new: new, np.add, np.subtract, np.maximum, np.minimum]
):
    result = X.copy()
    result[tuple(AT.T)] = function(X[tuple(AT.T)], U)
    c.add("ScatterNd", [x, at, u], result, operation=operation)
result = np.zeros((2, 5, 3))
result[tuple(AT.T)] = np.maximum(U, 0)
shape = c.constant(result.shape, "Signed32")
c.add("ScatterNd", [shape, at, u], result, operation=3, has_input=False)

# The adjoint is the matrix of cofactors, transposed.
(m, M), (n, N) = c.like(Info((2, 1, 4, 4))), c.like(Info((1, 3, 4, 4)))
c.add("BatchMatMul", [m, n], M @ N)
c.add("BatchMatMul", [x, x], X.swapaxes(1, 2) @ X, transpose_x=True)
adjoint = np.linalg.inv(N) * np.linalg.det(N)[..., None, None]
c.add("BatchMatMul", [m, n], M @ adjoint, adjoint_y=True, layout_x=NCHW)
product = np.einsum("nikc,njkc->nijc", N, N)
c.add("BatchMatMul", [n, n], product, transpose_y=True, layout_x=NHWC, layout_y=NHWC)
product = Q @ Q.swapaxes(1, 2)
c.add("BatchMatMul", [q, q], product, "QAsymmS8", 0.2, 1, transpose_y=True, steps=1)

V, W, BIAS = floats(1, 5, 4, 6, 2), floats(2, 3, 2, 2, 3), floats(3)
PAD = [(1, 0), (0, 2), (1, 1)]
window = {"front": 1, "bottom": 2, "left": 1, "right": 1}
window |= {"stride_z": 2, "stride_y": 1, "stride_x": 3}
taps = windows(V, (2, 3, 2), (2, 1, 3), PAD, (1, 1, 2))
convolved = np.einsum("ndhwiabc,abcio->ndhwo", taps, W) + BIAS
taps = windows(V, (2, 3, 2), (2, 1, 3), PAD, fill=np.nan)
for layout, order in (NDHWC, (0, 1, 2, 3, 4)), (NCDHW, (0, 4, 1, 2, 3)):
    v = c.input(V.transpose(order))
    options = {**window, "layout": layout}
    operands = [v, c.constant(W), c.constant(BIAS)]
    result = convolved.transpose(order)
    c.add("Convolution3d", operands, result, dilation_x=2, has_bias=True, **options)
    options |= {"depth": 2, "height": 3, "width": 2}
    for operation, padding, result in (
        (0, 1, np.nanmax(taps, (5, 6, 7))),
        (1, 1, np.nanmean(taps, (5, 6, 7))),
        (2, 0, np.sqrt(np.nansum(taps**2, (5, 6, 7)) / 12)),
    ):
        options |= {"operation": operation, "padding": padding}
        c.add("Pooling3d", [v], result.transpose(order), **options)


def lstm(steps, weights, hidden, cell):
    """The outputs and the last cell state; `steps` is time-major."""

    def gate(name, x, squash=lambda v: 1 / (1 + np.exp(-v))):
        products = (
            x @ weights[f"input_{name}"].T + hidden @ weights[f"recurrent_{name}"].T
        )
        return squash(products + weights[f"bias_{name}"])

    outputs = []
    for x in steps:
        cell = gate("f", x) * cell + gate("i", x) * gate("c", x, np.tanh)
        hidden = gate("o", x) * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs), cell


(h, H), (s, S) = c.like(Info((2, 4))), c.like(Info((2, 4)))
fields, real = {"activation": 4, "cifg": False}, {}
for name in "ifco":
    for part, depth in ("input", 3), ("recurrent", 4):
        stored = random.integers(-127, 127, (4, depth))
        fields[f"{part}_{name}"] = constant(stored, "QAsymmS8", scales=(1 / 128,))
        real[f"{part}_{name}"] = stored / 128
    real[f"bias_{name}"] = floats(4)
    fields[f"bias_{name}"] = constant(real[f"bias_{name}"])
outputs, cell = lstm(X.swapaxes(0, 1), real, H, S)
results = outputs[-1], cell, outputs.swapaxes(0, 1)
infos = [Info(result.shape) for result in results]
slots = c.network.add_many("UnidirectionalSequenceLstm", [x, h, s], infos, **fields)
for slot, result in zip(slots, results, strict=True):
    c.expect(slot, result)
# The first release with this layer gave it one output.
fields |= {name: constant(values) for name, values in real.items()}
steps = c.input(X.swapaxes(0, 1))
c.add("UnidirectionalSequenceLstm", [steps, h, s], outputs, time_major=True, **fields)

c.check()
