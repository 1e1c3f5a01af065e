"""Quantization in its three forms, and weights in blocks."""

import numpy as np

from utils.onnx_writer import Stored

from .case import recipe
from .images import window


def coded(c, dtype, *shape):
    """An input's codes, scale and zero point."""
    return c.given(c.codes(dtype, *shape)), c.scale(), c.codes(dtype)


def weights(c, channels, *shape):
    """Constant codes, with one scale or one for each channel."""
    count = c.choose([], [channels])
    return c.codes("int8", *shape), c.scale(*count), np.zeros(count, "int8")


def result(c, dtype, gain=1):
    return np.float32(c.scale() * gain), c.codes(dtype)


@recipe()
def quantize(c):
    dtype, axis = c.choose("uint8", "int8"), c.between(0, 1)
    shape, options = c.choose(
        ([], {}),
        ([6], {"axis": axis}),
        ([6, 2] if axis else [2, 6], {"axis": axis, "block_size": 4}),
    )
    scale, zero = c.either(c.scale(*shape)), c.either(c.codes(dtype, *shape))
    ties = c.given(np.arange(-6, 6, dtype="float32") / 4)
    return [
        c.add("QuantizeLinear", c.x(6, 6, low=-3, high=3), scale, zero, **options),
        c.add("QuantizeLinear", ties, c.either(np.float32(0.5)), c.codes(dtype)),
        c.add(
            "DequantizeLinear", c.given(c.codes(dtype, 6, 6)), scale, zero, **options
        ),
        *c.add_many(3, "DynamicQuantizeLinear", c.x(9, low=c.choose(-1, 0.5))),
    ]


@recipe()
def integer_sums(c):
    options, image = window(c, c.between(1, 2))
    groups, dtype = c.between(1, 2), c.choose("uint8", "int8")
    x, zero = c.given(c.codes("uint8", 1, 2, *image)), c.either(c.codes("uint8"))
    filters = c.codes("uint8", 4, 2 // groups, *options["kernel_shape"])
    right = c.either(c.codes(dtype, 9, 4)), c.codes(dtype, *c.choose([], [4]))
    return [
        c.add(
            "ConvInteger", x, filters, zero, c.codes("uint8"), group=groups, **options
        ),
        c.add(
            "MatMulInteger",
            c.given(c.codes("uint8", 2, 3, 9)),
            right[0],
            zero,
            right[1],
        ),
    ]


@recipe(steps=1)
def products_of_codes(c):
    options, image = window(c, c.between(1, 3))
    dtype, groups = c.choose("uint8", "int8"), c.choose(1, 4)
    filters = weights(c, 4, 4, 4 // groups, *options["kernel_shape"])
    bias = np.int32(c.between(-999, 999, 4))
    rows, columns = coded(c, dtype, 3, 9), weights(c, 4, 9, 4)
    out = result(c, dtype, 8)
    return [
        c.add(
            "QLinearConv",
            *coded(c, dtype, 1, 4, *image),
            *filters,
            *out,
            bias,
            group=groups,
            **options,
        ),
        c.add("QLinearMatMul", *rows, *columns, *out),
        *c.microsoft(
            "QGemm", *rows, *weights(c, 4, 4, 9), bias, *c.choose(out, ()), transB=1
        ),
    ]


@recipe()
def products_of_dequantized(c):
    def real(codes, scale, zero, axis=0):
        return c.add("DequantizeLinear", codes, scale, zero, axis=axis)

    options, image = window(c, 2)
    dtype = c.choose("uint8", "int8")
    # Scales along the summed axis cannot leave the sum.
    axis = c.flag()
    filters = real(*weights(c, 4, 4, 4, *options["kernel_shape"]), axis)
    matrix = real(c.codes("int8", 4, 4), c.scale(4), c.codes("int8", 4), axis)
    rows = real(*coded(c, dtype, 4, 4))
    return [
        c.add(
            "Conv",
            real(*coded(c, dtype, 1, 4, *image)),
            filters,
            c.floats(4),
            **options,
        ),
        c.add("MatMul", rows, matrix),
        c.add("Gemm", rows, matrix, c.floats(4), transA=c.flag(), transB=c.flag()),
    ]


@recipe()
def dynamic_products(c):
    codes, scale, zero = weights(c, 4, 9, 4)
    left, left_scale, left_zero = coded(c, "uint8", 2, 3, 9)
    bias = c.maybe(c.floats(4))
    return [
        *c.microsoft("DynamicQuantizeMatMul", c.x(3, 9), codes, scale, zero, bias),
        *c.microsoft(
            "MatMulIntegerToFloat",
            left,
            codes,
            left_scale,
            scale,
            left_zero,
            zero,
            bias,
        ),
    ]


@recipe(steps=1)
def operators_on_codes(c):
    dtype = c.choose("uint8", "int8")
    a, b = coded(c, dtype, 1, 2, 4, 4), coded(c, dtype, 1, 2, 4, 4)
    out, last = result(c, dtype), c.flag()
    shares = np.float32(1 / 256), np.array(np.iinfo(dtype).min, dtype)
    return [
        *c.microsoft("QLinearAdd", *a, *b, *out),
        *c.microsoft("QLinearMul", *a, *b, *out),
        *c.microsoft("QLinearSigmoid", *a, *out),
        *c.microsoft("QLinearLeakyRelu", *a, *out, alpha=0.2),
        *c.microsoft(
            "QLinearSoftmax", *a, *shares, axis=c.between(1, 3), opset=c.choose(11, 13)
        ),
        *c.microsoft("QLinearConcat", *out, *a, *b, axis=1),
        *c.microsoft("QLinearWhere", c.given(c.floats(4) > 0), *a, *b, *out),
        *c.microsoft("QLinearGlobalAveragePool", *a, *out, channels_last=last),
        *c.microsoft(
            "QLinearAveragePool", *a, *out, kernel_shape=[2, 2], channels_last=last
        ),
    ]


@recipe()
def weights_in_blocks(c):
    bits, depth = c.choose(4, 8), c.choose(32, 40)
    blocks = -(-depth // 16)
    packed, scales = c.codes("uint8", 5, blocks, 2 * bits), c.scale(5, blocks)
    zeros = c.maybe(c.codes("uint8", 5, -(-blocks * bits // 8)))
    nibbles = Stored.nibbles(c.codes("int8", 5, depth) >> 3)
    ids = c.given(c.random.integers(-5, 5, (2, 3)))
    table = c.codes("uint8", 5, 4 * bits), ids, c.scale(5, 2)
    return [
        *c.microsoft(
            "MatMulNBits",
            c.x(2, 3, depth),
            packed,
            scales,
            zeros,
            None,
            c.floats(5),
            K=depth,
            N=5,
            bits=bits,
            block_size=16,
        ),
        *c.microsoft("GatherBlockQuantized", nibbles, ids, scales, block_size=16),
        *c.microsoft(
            "GatherBlockQuantized",
            *table,
            c.maybe(c.codes("uint8", 5, bits // 4)),
            bits=bits,
            block_size=16,
        ),
        c.add("DequantizeLinear", nibbles, scales, axis=1, block_size=16),
    ]


@recipe()
def weights_of_bitsandbytes(c):
    rows, depth = c.between(1, 5), c.between(1, 40)
    size = rows * depth
    return c.microsoft(
        "MatMulBnb4",
        c.x(2, 3, depth),
        c.codes("uint8", (size + 1) // 2),
        c.scale(-(-size // 16)),
        N=rows,
        K=depth,
        block_size=16,
        quant_type=c.flag(),
    )


@recipe()
def quantized_attention(c):
    tokens, scale, zero = coded(c, "uint8", 2, 3, 6)
    codes, scales, zeros = weights(c, 24, 6, 24)
    lengths = c.maybe(c.given(np.int32(c.between(1, 3, 2))))
    inputs = tokens, codes, c.floats(24), scale, scales, lengths, zero, zeros
    return c.microsoft("QAttention", *inputs, num_heads=2, unidirectional=c.flag())


@recipe()
def quantized_embedding(c):
    ids = [c.given(c.random.integers(0, n, (2, 4), "int32")) for n in (9, 2)]
    shapes = (9, 6), (5, 6), (2, 6), (6,), (6,)
    return c.microsoft(
        "QEmbedLayerNormalization",
        *ids,
        *(c.codes("uint8", *shape) for shape in shapes),
        c.given(np.int32([[1, 1, 0, 0], [1, 1, 1, 1]])),
        *(c.scale() for _ in shapes),
        *(c.codes("uint8") for _ in shapes),
        outputs=2,
    )


@recipe()
def quantized_lstm(c):
    ways, units = c.between(1, 2), 3
    each = c.choose([ways], [ways, 4 * units])
    parameters = c.scale(*each), np.zeros(each, "int8")
    return c.microsoft(
        "DynamicQuantizeLSTM",
        c.x(2, 2, 5),
        c.codes("int8", ways, 5, 4 * units),
        c.codes("int8", ways, units, 4 * units),
        c.maybe(c.floats(ways, 8 * units)),
        None,
        c.maybe(c.x(ways, 2, units)),
        None,
        None,
        *parameters * 2,
        outputs=3,
        hidden_size=units,
        direction="bidirectional" if ways == 2 else c.choose("forward", "reverse"),
    )


@recipe(steps=1)
def quantized_channels_last(c):
    x, kernel = coded(c, "uint8", 1, 5, 4, 3), weights(c, 4, 4, 3, 2, 2)
    return c.microsoft(
        "QLinearConv", *x, *kernel, *result(c, "uint8", 9), channels_last=1
    )
