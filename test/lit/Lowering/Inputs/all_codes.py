"""The 8-bit elementwise operators on every code, or pair of codes, at seeded scales.

Each result must lie near the real function's. Where TFLite's arithmetic is a few
rescales, it must also equal that arithmetic, as docs/numerics.md defines it.
"""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

random = np.random.default_rng(8)
f32 = np.float32
ROUNDS = 6
# How far from the real result a code may be: after one rounding, and after several.
NEAREST, ROUNDED_TWICE = 0.501, 1.01


class Codes:
    """A quantized type, and all of its codes along one axis."""

    def __init__(self, dtype, scale, zero, shape=(256, 1)):
        self.dtype, self.scale, self.zero = dtype, f32(scale), int(zero)
        self.low, self.high = np.iinfo(dtype).min, np.iinfo(dtype).max
        self.codes = np.arange(self.low, self.high + 1).reshape(shape)
        self.steps = self.codes - self.zero
        self.real = self.steps * float(self.scale)

    @staticmethod
    def draw(dtype, scale, shape=(256, 1)):
        """Around `scale`; now and then a power of two, which makes ties."""
        scale = scale * 2 ** random.uniform(-1.5, 1.5)
        if random.random() < 0.3:
            scale = 2.0 ** round(math.log2(scale))
        return Codes(dtype, scale, np.iinfo(dtype).min + random.integers(256), shape)

    def text(self, shape=""):
        return f"{self.dtype[0]}8{shape}<{float(self.scale)!r}, {self.zero}>"

    def clip(self, steps):
        return np.clip(steps + self.zero, self.low, self.high)


def rescale(x, factor):
    """A 31-bit mantissa with ties upward, then a shift with ties away from zero."""
    fraction, exponent = math.frexp(float(factor))
    mantissa = math.floor(fraction * 2**31 + 0.5)
    high = ((x << max(exponent, 0)) * mantissa + 2**30) >> 31
    shift = max(-exponent, 0)
    return np.sign(high) * ((np.abs(high) + (1 << shift >> 1)) >> shift)


def aligned(a, b, bits):
    """Both sides at twice the larger scale with more bits, and the size of a step."""
    unit = 2 * float(max(a.scale, b.scale))
    sides = (rescale(x.steps << bits, float(x.scale) / unit) for x in (a, b))
    return *sides, unit / 2**bits


def exact_sum(a, b, y, sign):
    left, right, step = aligned(a, b, 20)
    return rescale(left + sign * right, step / float(y.scale))


def exact_squared_difference(a, b, y):
    left, right, step = aligned(a, b, 7)
    return rescale((left - right) ** 2, step * step / float(y.scale))


def exact_leak(a, y, scaled, gain):
    leaked = rescale(scaled, a.scale * f32(gain) / y.scale)
    return np.where(a.steps < 0, leaked, rescale(a.steps, a.scale / y.scale))


def binary_cases(a, b):
    """The node, the scale of its result, its real values, and its exact steps."""
    x, z = a.real, b.real
    both = a.scale + b.scale
    yield "add(%a, %b)", both, x + z, lambda y: exact_sum(a, b, y, 1)
    yield "sub(%a, %b)", both, x - z, lambda y: exact_sum(a, b, y, -1)
    yield "add(%a, %b, activation=relu6)", 0.03, np.clip(x + z, 0, 6), None
    yield (
        "mul(%a, %b)",
        64 * a.scale * b.scale,
        x * z,
        (lambda y: rescale(a.steps * b.steps, a.scale * b.scale / y.scale)),
    )
    yield (
        "squared_difference(%a, %b)",
        256 * both**2,
        (x - z) ** 2,
        (lambda y: exact_squared_difference(a, b, y)),
    )
    yield (
        "prelu(%a, %b)",
        a.scale,
        np.where(x < 0, x * z, x),
        (lambda y: exact_leak(a, y, a.steps * b.steps, b.scale)),
    )
    yield (
        "div(%a, %b)",
        0.1 * a.scale / b.scale,
        np.nan_to_num(x / z, posinf=1e9, neginf=-1e9),
        None,
    )


def rescaling_cases(a):
    x = a.real
    yield "abs(%a)", a.scale, abs(x), lambda y: rescale(abs(a.steps), a.scale / y.scale)
    yield (
        "quantize(%a)",
        a.scale,
        x,
        (lambda y: rescale(a.steps, float(a.scale) / float(y.scale))),
    )
    yield (
        "clamp(%a, min=0.0)",
        a.scale,
        np.maximum(x, 0),
        (lambda y: np.maximum(rescale(a.steps, a.scale / y.scale), 0)),
    )
    yield (
        "leaky_relu(%a, alpha=0.3)",
        a.scale,
        np.where(x < 0, 0.3 * x, x),
        (lambda y: exact_leak(a, y, a.steps, 0.3)),
    )
    yield "hard_swish(%a)", a.scale, x * np.clip(x + 3, 0, 6) / 6, None
    yield "rsqrt(%rectified)", 0.02, np.where(x > 0, x**-0.5, np.inf), None


SAMPLED = {
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "exp": np.exp,
    "log": lambda x: np.log(np.maximum(x, 0)),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "sin": np.sin,
    "cos": np.cos,
    "neg": np.negative,
    "square": np.square,
    "sign": np.sign,
}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def cases(a, b):
    """The node, its result's type, and pairs of expected values and a tolerance."""
    for node, scale, real, exact in *binary_cases(a, b), *rescaling_cases(a):
        y = Codes.draw(a.dtype, scale)
        near = [(y.clip(real / float(y.scale)), ROUNDED_TWICE)]
        yield node, y.text(), near + ([(y.clip(exact(y)), 0)] if exact else [])
    for name, function in SAMPLED.items():
        y = Codes.draw(a.dtype, 0.02)
        yield (
            f"{name}(%a)",
            y.text(),
            [(y.clip(function(a.real) / float(y.scale)), NEAREST)],
        )
    sides = [rescale(x.steps << 8, x.scale) for x in (a, b)]
    for name in COMPARISONS:
        yield f"{name}(%a, %b)", "bool", [(getattr(np, name)(*sides), 0)]
    for name in "minimum", "maximum":
        yield f"{name}(%a, %b)", a.text(), [(getattr(np, name)(a.codes, b.codes), 0)]
    yield "dequantize(%a)", "f32", [(f32(a.real), 0)]


def check(a, b):
    with np.errstate(all="ignore"):
        nodes = list(cases(a, b))
    model = f"entry @f(%a: {a.text('[256, 1]')}, %b: {b.text('[1, 256]')}) {{\n"
    model += f"%rectified: {a.text()} = clamp(%a, min=0.0)\n"
    model += "".join(f"%y{i}: {y} = {node}\n" for i, (node, y, _) in enumerate(nodes))
    model += f"return {', '.join(f'%y{i}' for i in range(len(nodes)))} }}"
    Path("model.nnir").write_text(model)
    Path("in").mkdir(exist_ok=True)
    for i, x in enumerate((a, b)):
        np.save(f"in/in{i}.npy", x.codes.astype(x.dtype))
    for passes in "lower", "dce,fold-constants,fuse,form-tables":
        command = f"opt model.nnir --passes={passes} --evaluate in -o out"
        subprocess.run([sys.argv[1], *command.split()], check=True)
        for i, (node, y, expected) in enumerate(nodes):
            got = np.load(f"out/out{i}.npy").astype(float)
            where = f"{y} = {node} of {a.text()} and {b.text()}, after {passes}"
            for values, tolerance in expected:
                assert got.shape == values.shape, where
                np.testing.assert_allclose(
                    got, values.astype(float), 0, tolerance, err_msg=where
                )


for dtype in ["int8", "uint8"] * ROUNDS:
    check(Codes.draw(dtype, 0.05), Codes.draw(dtype, 0.03, (1, 256)))
