"""The two kinds of work in a transformer, each on its own."""

import numpy as np


class Products:
    """A square matrix times eight constant ones in turn, each [outputs, inputs]."""

    count = 8

    def __init__(self, side: int = 4096) -> None:
        self.input_shapes: list[tuple[int, ...]] = [(side, side)]
        shape = (self.count, side, side)
        self.matrices = np.random.default_rng(0).standard_normal(shape, np.float32)
        self.matrices *= np.float32(side**-0.5)


class Attention:
    """Scaled dot-product attention, on queries, keys and values."""

    heads, head_width = 32, 64
    # With weaker inputs, a long row of scores only averages its values. The result is
    # then so near zero that a causal mask's first rows would hide any error in it.
    input_deviation = 2.5

    def __init__(self, tokens: int, causal: bool = False) -> None:
        shape = (1, self.heads, tokens, self.head_width)
        self.input_shapes: list[tuple[int, ...]] = [shape] * 3
        self.causal = causal
