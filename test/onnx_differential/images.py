"""Convolutions, pools, resizing and sampling."""

import math

import numpy as np

from .case import ints, recipe


def window(c, rank, dilates=True):
    """The attributes of a window, and an image that it fits in."""
    taps = c.between(1, 3, rank)
    options = {"kernel_shape": taps, "strides": c.between(1, 3, rank)}
    rule = c.choose(None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    if rule:
        # ONNX Runtime pads by a negative amount where the stride is the larger.
        options["strides"] = list(map(min, taps, options["strides"]))
        options["auto_pad"] = rule
    else:
        options["pads"] = [c.between(0, size - 1) for size in taps * 2]
        if dilates:
            options["dilations"] = c.between(1, 2, rank)
    return options, c.between(5, 7, rank)


@recipe()
def convolution(c):
    options, image = window(c, c.between(1, 3))
    groups, inputs, outputs = c.between(1, 3, 3)
    weights = c.floats(groups * outputs, inputs, *options["kernel_shape"])
    bias = c.maybe(c.floats(groups * outputs))
    x = c.x(2, groups * inputs, *image)
    return c.add("Conv", x, c.either(weights), bias, group=groups, **options)


@recipe()
def transposed_convolution(c):
    options, image = window(c, c.between(1, 3))
    groups, inputs, outputs = c.between(1, 2, 3)
    if "pads" in options:
        options["output_padding"] = [c.between(0, s - 1) for s in options["strides"]]
    weights = c.floats(groups * inputs, outputs, *options["kernel_shape"])
    bias = c.maybe(c.floats(groups * outputs))
    x = c.x(1, groups * inputs, *image)
    return c.add("ConvTranspose", x, weights, bias, group=groups, **options)


@recipe(opset=21)
def pools(c):
    options, image = window(c, c.between(1, 3))
    options["ceil_mode"] = c.flag() if "pads" in options else 0
    x = c.x(2, 3, *image)
    # ONNX and ONNX Runtime disagree on such a divisor, and nnc refuses it.
    is_disputed = options["ceil_mode"] and max(options["dilations"]) > 1
    counts_padding = 0 if is_disputed else c.flag()
    return [
        *c.add_many(2, "MaxPool", x, storage_order=c.flag(), **options),
        c.add("AveragePool", x, count_include_pad=counts_padding, **options),
        c.add("LpPool", x, p=c.between(1, 3), **options),
        *(c.add(f"Global{kind}Pool", x) for kind in ("Average", "Max", "Lp")),
    ]


@recipe()
def unpool_and_fold(c):
    options = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = c.add_many(2, "MaxPool", c.x(1, 2, 4, 6), **options)
    image, stride = c.between(4, 6, 2), c.between(1, 2)
    places = math.prod((size + 1 - 3) // stride + 1 for size in image)
    return [
        c.add("MaxUnpool", *pooled, **options),
        c.add(
            "Col2Im",
            c.x(2, 18, places),
            ints(*image),
            ints(3, 3),
            strides=[stride] * 2,
            pads=[1, 0, 0, 1],
        ),
    ]


@recipe()
def resize(c):
    mode = c.choose("nearest", "linear", "cubic")
    ways = "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
    options = {"mode": mode, "coordinate_transformation_mode": c.choose(*ways)}
    if mode == "nearest":
        options["nearest_mode"] = c.choose(
            "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"
        )
    else:
        options["antialias"] = c.flag()
        options["exclude_outside"] = options["antialias"] or int(
            mode == "cubic" and c.flag()
        )
    # Powers of two keep ties exact in ONNX Runtime's floats.
    scales = [c.choose(0.5, 2, 4) for _ in range(2)]
    image = c.choose((4, 6), (6, 4))
    sizes = [int(size * scale) for size, scale in zip(image, scales, strict=True)]
    how = c.choose((np.float32([1, 1, *scales]),), (None, ints(1, 2, *sizes)))
    return c.add("Resize", c.x(1, 2, *image), None, *how, **options)


@recipe()
def resize_bilinear(c):
    way = c.choose("half_pixel", "pytorch_half_pixel", "align_corners")
    scales = np.float32([1, 1, c.choose(1.5, 3), c.choose(1, 1.25, 2)])
    how = c.choose((scales,), (None, ints(2, 3, *c.between(2, 9, 2))))
    x = c.x(2, 3, *c.choose((4, 4), (2, 8), (6, 4)))
    return c.add(
        "Resize", x, None, *how, mode="linear", coordinate_transformation_mode=way
    )


@recipe()
def grid_sample(c):
    rank = c.choose(2, 2, 3)
    options = {
        "mode": c.choose("linear", "nearest", "cubic" if rank == 2 else "linear"),
        "padding_mode": c.choose("zeros", "border", "reflection"),
        "align_corners": c.flag(),
    }
    x = c.x(2, 3, *c.between(2, 5, rank))
    size = ints(2, 3, *c.between(2, 4, rank))
    grid = c.add("AffineGrid", c.x(2, rank, rank + 1), size, align_corners=c.flag())
    return [grid, c.add("GridSample", x, grid, **options)]


@recipe(opset=21)
def regions(c):
    corners = c.floats(4, 2, low=-3, high=10)
    boxes = c.given(np.hstack([corners, corners + c.floats(4, 2, low=0, high=16)]))
    ratio = c.between(0, 2)
    return c.add(
        "RoiAlign",
        c.x(2, 3, 6, 7),
        boxes,
        c.given(ints(*c.between(0, 1, 4))),
        output_height=2,
        output_width=3,
        sampling_ratio=ratio,
        mode=c.choose("avg", "max") if ratio else "avg",
        spatial_scale=0.5,
        coordinate_transformation_mode=c.choose("half_pixel", "output_half_pixel"),
    )


@recipe(opset=21)
def region_pool(c):
    corners, sizes = c.floats(4, 2, low=-3, high=14), c.floats(4, 2, low=0, high=8)
    boxes = np.hstack([np.float32([[0], [1], [1], [0]]), corners, corners + sizes])
    image, shape = c.x(2, 3, 6, 7), [c.between(1, 2), 4]
    return c.add(
        "MaxRoiPool", image, c.given(boxes), pooled_shape=shape, spatial_scale=0.5
    )


@recipe()
def deformed_convolution(c):
    groups, sets = c.between(1, 2, 2)
    moves, gains = c.x(2, sets * 12, 3, 5, low=-2, high=2), c.x(2, sets * 6, 3, 5)
    return c.add(
        "DeformConv",
        c.x(2, 4, 5, 5),
        c.floats(6, 4 // groups, 2, 3),
        moves,
        c.floats(6),
        c.maybe(gains),
        group=groups,
        offset_group=sets,
        strides=[2, 1],
        pads=[1, 1, 0, 1],
    )


@recipe()
def network(c):
    """Operators between convolutions, which move to channels last."""
    x = c.add("Conv", c.x(1, 3, 6, 6), c.floats(4, 3, 3, 3), pads=[1] * 4)
    statistics = c.floats(4), c.floats(4), c.floats(4), c.floats(4, low=0.1)
    steps = [
        lambda x: c.add("BatchNormalization", x, *statistics),
        lambda x: c.add("InstanceNormalization", x, *statistics[:2]),
        lambda x: c.add("Mul", x, c.add("HardSigmoid", c.add("GlobalAveragePool", x))),
        lambda x: c.add(
            "Pad", x, ints(0, 0, 1, 0, 0, 0, 0, 2), mode=c.choose("reflect", "constant")
        ),
        lambda x: c.add(
            "Resize",
            x,
            None,
            np.float32([1, 1, 2, 1]),
            mode=c.choose("linear", "nearest"),
        ),
        lambda x: c.add(
            "Concat", *c.add_many(2, "Split", x, ints(1, 3), axis=1)[::-1], axis=1
        ),
        lambda x: c.add("Slice", x, ints(-1), ints(-99), ints(3), ints(-1)),
        lambda x: c.add("Softmax", x, axis=1),
        lambda x: c.add("PRelu", x, c.floats(4, 1, 1)),
    ]
    for _ in range(4):
        x = c.choose(*steps)(x)
    return c.add("Conv", x, c.floats(2, 4, 1, 1))


@recipe()
def fused_activations(c):
    name, parameters = c.choose(
        ("Relu", {}),
        ("Sigmoid", {}),
        ("LeakyRelu", {"alpha": 0.2}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
    )
    listed = {"activation_params": list(parameters.values())} if parameters else {}
    named = {f"activation_{key}": value for key, value in parameters.items()}
    layer = c.x(1, 3, 4, 4), c.floats(2, 3, 3, 3), c.floats(2), c.maybe(c.x(1, 2, 2, 2))
    return [
        *c.microsoft("FusedConv", *layer, activation=name, **listed),
        *c.microsoft("FusedGemm", c.x(2, 3), c.floats(3, 4), activation=name, **named),
    ]
