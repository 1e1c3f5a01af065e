"""Operators that move elements."""

import math

import numpy as np

from .case import ints, recipe


@recipe()
def slices(c):
    shape = c.shape()
    axes = c.random.permutation(len(shape))[: c.between(1, 2)]

    def bounds():
        return ints(*(c.choose(c.between(-6, 6), 99, -(2**63)) for _ in axes))

    steps = ints(*(c.choose(1, 1, 2, -1, -3) for _ in axes))
    return c.add("Slice", c.x(*shape), bounds(), bounds(), ints(*axes), steps)


@recipe()
def rolls(c):
    """Two slices joined again, which mostly is a roll."""
    shape = c.between(2, 5, c.between(1, 3))
    x, axis = c.x(*shape), c.axis(shape)
    cut = c.between(1, shape[axis] - 1)
    end = c.add("Slice", x, ints(cut), ints(99), ints(axis))
    start = c.add("Slice", x, ints(c.choose(0, 0, 1)), ints(cut), ints(axis))
    parts = [c.choose(end, c.add("Neg", end)), start]
    return c.add("Concat", *c.choose(parts, parts, parts[::-1]), axis=axis)


@recipe()
def dense_block(c):
    parts, axis = [c.x(*c.shape(2, 3))], c.between(-2, 1)
    for _ in range(c.between(2, 5)):
        joined = c.add("Concat", *parts, axis=axis)
        parts.append(c.add("ReduceMean", c.add("Tanh", joined), ints(axis)))
    return c.add("Neg", c.add("Concat", *parts, axis=axis))


@recipe()
def between_transposes(c):
    """Operators whose layouts may follow their operands'."""
    shape = c.between(2, 4, 3)
    order = c.random.permutation(3).tolist()
    x = c.add("Transpose", c.x(*shape), perm=order)
    shape = [shape[axis] for axis in order]

    def centre(x):
        rows = c.add("Reshape", x, ints(c.choose(*shape), -1))
        rows = c.add("Sub", rows, c.add("ReduceMean", rows, ints(c.flag())))
        return c.add("Reshape", rows, c.add("Shape", x))

    steps = [
        centre,
        lambda x: c.add("Softmax", x, axis=c.axis(shape)),
        lambda x: c.add("Concat", x, c.add("Abs", x), axis=c.axis(shape)),
        lambda x: c.add("Gather", x, ints(1, 0, 0, 1), axis=c.axis(shape)),
        lambda x: c.add("Pad", x, ints(*c.between(0, 1, 6))),
    ]
    for step in sorted(c.between(0, len(steps) - 1, 3)):
        x = steps[step](x)
    return c.add("Transpose", x, perm=np.argsort(order).tolist())


@recipe(opset=9)
def lists_as_attributes(c):
    x = c.x(2, 1, 6)
    return [
        c.add("Slice", x, starts=[1], ends=[c.between(2, 9)], axes=[2]),
        c.add("Pad", x, pads=c.between(0, 2, 6), value=1.5),
        c.add("Squeeze", x, axes=[1]),
        c.add("Unsqueeze", x, axes=[0, 4]),
        c.add("ReduceSum", x, axes=[2]),
        c.add("Clip", x, min=-0.5),
        c.add(
            "Upsample",
            c.x(1, 2, 3, 2),
            np.float32([1, 1, 2, 3]),
            mode=c.choose("nearest", "linear"),
        ),
        *c.add_many(2, "Split", x, axis=2, split=[2, 4]),
        *c.add_many(2, "TopK", x, k=2),
    ]


@recipe()
def pad(c):
    shape = c.between(3, 5, c.between(1, 3))
    mode = c.choose("constant", "reflect", "edge", "wrap")
    amounts = ints(
        *c.between(-1 if mode in ("constant", "edge") else 0, 2, 2 * len(shape))
    )
    return c.add("Pad", c.x(*shape), amounts, c.maybe(c.either(c.floats())), mode=mode)


@recipe()
def layouts(c):
    x, mode = c.x(2, 8, 2, 4), c.choose("DCR", "CRD")
    return [
        c.add("Reshape", x, ints(0, -1, 4)),
        c.add("Flatten", x, axis=c.between(-4, 4)),
        c.add("Transpose", x, perm=c.random.permutation(4).tolist()),
        c.add("Expand", c.x(3, 1), ints(2, 1, 4)),
        c.add("Tile", x, ints(*c.between(1, 2, 4))),
        c.add("Concat", x, c.x(2, c.between(0, 2), 2, 4), axis=-3),
        c.add("DepthToSpace", x, blocksize=2, mode=mode),
        c.add("SpaceToDepth", x, blocksize=2),
        c.add("Trilu", x, np.int64(c.between(-2, 2)), upper=c.flag()),
        c.add("CenterCropPad", x, ints(*c.between(1, 9, 2)), axes=[1, 3]),
        c.add(
            "ReverseSequence",
            x,
            c.given(ints(*c.between(1, 8, 2))),
            batch_axis=0,
            time_axis=1,
        ),
        *c.add_many(3, "Split", x, axis=1, num_outputs=3),
    ]


@recipe()
def gather_and_scatter(c):
    shape = c.shape(2, 3)
    axis, x = c.axis(shape), c.x(*shape)

    def indices(*dims):
        return c.either(c.random.integers(-shape[axis], shape[axis], dims))

    vectors = np.stack([c.random.integers(-n, n, (shape[0], 3)) for n in shape[:2]], -1)
    reduction = c.choose("add", "mul", "max", "min")
    updates = c.x(shape[0], 3, *shape[2:])
    return [
        c.add("Gather", x, indices(*c.shape(0, 2)), axis=axis),
        c.add("GatherElements", x, indices(*shape), axis=axis),
        c.add("GatherND", x, c.either(vectors)),
        c.add("GatherND", x, c.either(vectors[..., 1:]), batch_dims=1),
        c.add(
            "ScatterElements",
            x,
            indices(*shape),
            c.x(*shape),
            axis=axis,
            reduction=reduction,
        ),
        c.add("ScatterND", x, c.either(vectors), updates, reduction=reduction),
        c.add(
            "OneHot",
            indices(2, 3),
            np.int64(5),
            np.float32([2, 7]),
            axis=c.between(-3, 2),
        ),
    ]


@recipe()
def shape_arithmetic(c):
    """As exporters write it, with doubles on the way."""
    shape = c.shape(2, 3)
    x = c.x(*shape)
    last = c.add("Gather", c.add("Shape", x), np.int64(-1))
    half = c.add("Mul", c.add("Cast", last, to=11), np.float64(0.5))
    count = c.add("Cast", c.add("Ceil", half), to=7)
    positions = c.add("Range", np.int64(0), count, np.int64(1))
    ones = c.add("ConstantOfShape", c.add("Shape", x), value=ints(1))
    return [
        c.add("Gather", x, positions, axis=-1),
        c.add("Reshape", x, c.add("Unsqueeze", c.add("Size", x), ints(0))),
        c.add("GatherND", x, c.add("Transpose", c.add("NonZero", ones))),
        c.add("Compress", x, np.arange(math.prod(shape)) % 2 == 0),
    ]


@recipe()
def sequences(c):
    x, axis = c.x(5, 5), c.between(-2, 1)
    parts = c.add("SplitToSequence", x, c.choose(np.int64(2), ints(1, 4)), axis=axis)
    rows = c.add("SplitToSequence", x, axis=axis, keepdims=0)
    rows = c.add("SequenceErase", rows, c.maybe(np.int64(c.between(-5, 4))))
    rows = c.add("SequenceInsert", rows, c.x(5), c.maybe(np.int64(c.between(-4, 4))))
    pair = c.add("SequenceConstruct", x, c.x(5, 5))
    return [
        c.add("SequenceAt", parts, np.int64(c.between(-2, 1))),
        c.add("SequenceLength", parts),
        c.add("ConcatFromSequence", rows, axis=axis, new_axis=1),
        c.add("ConcatFromSequence", pair, axis=axis),
    ]
