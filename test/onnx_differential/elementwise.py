"""Elementwise operators, reductions, normalizations and products."""

import numpy as np

from .case import ints, recipe

UNARY = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Gelu HardSigmoid
HardSwish Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign
Tan Tanh"""


@recipe()
def unary(c):
    x, above_one = c.x(7), c.x(7, low=1, high=9)
    return [c.add(name, x) for name in UNARY.split()] + [
        c.add(name, above_one) for name in ("Acosh", "Log", "Sqrt")
    ]


@recipe()
def activations(c):
    x, alpha = c.x(9, low=-3, high=3), c.choose(0.3, 1.5)
    names = "Celu", "Elu", "LeakyRelu", "ThresholdedRelu"
    return [
        *(c.add(name, x, alpha=alpha) for name in names),
        c.add("Shrink", x, bias=alpha, lambd=0.7),
        c.add("Gelu", x, approximate="tanh"),
        c.add("PRelu", x, c.floats(9)),
        c.add("Clip", x, c.maybe(c.either(c.floats())), c.either(c.floats())),
        *c.microsoft("BiasGelu", x, c.floats(9)),
        *c.microsoft("FastGelu", x, c.maybe(c.floats(9))),
        *c.microsoft("QuickGelu", x),
    ]


@recipe()
def not_a_number(c):
    a = c.given(np.array([np.nan, 1, -np.inf, np.inf, -2], "float32"))
    b = c.either(np.array([0, np.nan, 1, 2, 3], "float32"))
    return [
        *(c.add(name, a, b) for name in ("Max", "Min", "LessOrEqual", "Equal")),
        *(c.add(name, a, np.float32(0.5)) for name in ("Max", "Min")),
        c.add("IsNaN", a),
        c.add("IsInf", a, detect_negative=c.flag(), detect_positive=c.flag()),
    ]


@recipe()
def integers(c):
    dtype = c.choose("int32", "int64")
    a = c.given(np.array(c.between(-50, 50, 12), dtype).reshape(3, 4))
    b = c.either(np.array([c.choose(-7, -2, 3, 5) for _ in range(4)], dtype))
    names = (
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Mod",
        "Max",
        "BitwiseAnd",
        "BitwiseXor",
        "Greater",
    )
    return [
        *(c.add(name, a, b) for name in names),
        c.add("Mod", a, b, fmod=1),
        c.add("BitwiseNot", a),
        c.add("Pow", a, np.array(3, dtype)),
        c.add("MatMul", a, b),
        c.add("Cast", c.x(6, low=-9, high=9), to=7),
    ]


@recipe()
def reduce(c):
    shape = c.shape()
    x = c.x(*shape, low=0.5, high=1.5)
    axes = c.maybe(ints(*c.random.permutation(len(shape))[: c.between(1, 2)]))
    kinds = (
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "Max",
        "Mean",
        "Min",
        "Prod",
        "Sum",
        "SumSquare",
    )
    return [c.add(f"Reduce{kind}", x, axes, keepdims=c.flag()) for kind in kinds]


@recipe()
def ranks(c):
    shape = c.shape()
    axis, dtype = c.axis(shape), c.choose("float32", "int32", "int64")
    x = c.given(c.random.integers(-2, 3, shape).astype(dtype))
    options = {"axis": axis, "keepdims": c.flag(), "select_last_index": c.flag()}
    count = ints(c.between(1, shape[axis]))
    return [
        c.add("ArgMax", x, **options),
        c.add("ArgMin", x, **options),
        *c.add_many(2, "TopK", x, count, axis=axis, largest=c.flag()),
        c.add("CumSum", x, np.int64(axis), exclusive=c.flag(), reverse=c.flag()),
    ]


def rows(c):
    shape = c.shape()
    x, axis = c.x(*shape), c.axis(shape)
    return [c.add(name, x, axis=axis) for name in ("Softmax", "LogSoftmax", "Hardmax")]


@recipe()
def softmax(c):
    return rows(c)


@recipe(opset=10)
def softmax_of_flattened_rows(c):
    return rows(c)


@recipe()
def normalize_rows(c):
    x, axis = c.x(2, 3, 6), c.between(1, 2)
    gain, shift = (c.floats(*(3, 6)[axis - 1 :]) for _ in range(2))
    terms = x, c.x(2, 3, 6), c.floats(6)
    plain = c.microsoft(
        "SkipLayerNormalization", *terms, c.floats(6), c.floats(6), outputs=4
    )
    simple = c.microsoft("SkipSimplifiedLayerNormalization", *terms, outputs=4)
    return [
        *c.add_many(3, "LayerNormalization", x, gain, c.maybe(shift), axis=axis),
        c.add("RMSNormalization", x, gain, axis=axis, epsilon=0.1),
        c.add("LpNormalization", x, axis=axis, p=c.between(1, 2)),
        *plain[::3],
        *simple[::3],
    ]


@recipe()
def normalize_channels(c):
    x = c.x(2, 6, *c.between(2, 4, c.between(1, 2)))
    gain, shift, variance = c.floats(6), c.floats(6), c.floats(6, low=0.1)
    image = c.x(2, 6, 3, 2)
    old = map(c.given, (c.floats(6), variance))
    return [
        *c.add_many(3, "BatchNormalization", x, gain, shift, *old, training_mode=1),
        c.add("BatchNormalization", x, gain, shift, c.floats(6), variance),
        c.add("InstanceNormalization", x, gain, shift),
        c.add("GroupNormalization", x, gain, shift, num_groups=c.choose(1, 2, 3)),
        c.add("LRN", image, size=c.choose(3, 5), alpha=0.5),
        c.add("MeanVarianceNormalization", image),
    ]


@recipe()
def matrix_products(c):
    m, k, n = c.between(1, 5, 3)
    left = c.choose([k], [m, k], [2, m, k], [3, 1, m, k])
    right = c.choose([k], [k, n], [2, k, n])
    options = {"transA": c.flag(), "transB": c.flag(), "alpha": 0.5}
    a = c.x(*((k, m) if options["transA"] else (m, k)))
    b = c.either(c.floats(*((n, k) if options["transB"] else (k, n))))
    bias = c.maybe(c.floats(*c.choose([n], [m, 1], [m, n])))
    return [
        c.add("MatMul", c.x(*left), c.either(c.floats(*right))),
        c.add("Gemm", a, b, bias, beta=2.0, **options),
        *c.microsoft("FusedMatMul", a, b, **options),
        c.add("Det", c.x(6, *[c.between(1, 8)] * 2)),
    ]


@recipe()
def einsum(c):
    extents = dict(zip("abcde", c.between(1, 4, 5), strict=True))
    terms = [
        "".join(c.choose(*extents) for _ in range(c.between(1, 3)))
        for _ in range(c.between(1, 3))
    ]
    batch = c.choose([], [2], [2, 3])
    dots = "..." if batch else ""
    inputs = [
        c.x(*batch, *(extents[label] for label in term), low=0.1) for term in terms
    ]
    output = "".join(c.random.permutation(sorted(set("".join(terms)))))[
        c.between(0, 3) :
    ]
    equation = ",".join(dots + term for term in terms) + c.choose(
        "", f"->{dots}{output}"
    )
    return c.add("Einsum", *inputs, equation=equation)


@recipe()
def fourier(c):
    length, one_sided = c.choose(5, 8, 12), c.flag()
    window = c.add(
        c.choose("HannWindow", "BlackmanWindow"), np.int64(length), periodic=c.flag()
    )
    return [
        c.add(
            "DFT", c.x(2, 7, 3, 1), np.int64(length), np.int64(1), onesided=one_sided
        ),
        c.add("DFT", c.x(2, length, 2), inverse=c.flag()),
        c.add("STFT", c.x(2, 30, 1), np.int64(4), window, onesided=one_sided),
    ]
