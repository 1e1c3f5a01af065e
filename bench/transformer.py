"""BERT-base, ViT-B/16 and the encoder of Whisper-small, with seeded weights.

All three are stacks of the same block, in which every token attends to all others.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from utils.tflite_writer import Array


class Affine(NamedTuple):
    """Weights as TFLite stores them, or a layer norm's gains, and the bias."""

    weights: Array
    bias: Array | None


Block = dict[str, Affine]


@dataclass(frozen=True)
class Size:
    blocks: int
    width: int
    heads: int
    hidden: int


BASE = Size(blocks=12, width=768, heads=12, hidden=3072)


class Transformer:
    input_shapes: list[tuple[int, ...]]
    # Added to the variance in a layer norm.
    epsilon: float
    # Whether a layer norm comes before each residual branch, or after each sum.
    pre_norm = True
    key_bias = True
    # Whether 1 / sqrt(head width) multiplies the queries, or the scores.
    scales_queries = False

    def __init__(self, size: Size) -> None:
        self.size, self.random = size, np.random.default_rng(0)
        self.blocks = [self.block() for _ in range(size.blocks)]

    def normal(self, deviation: float, *shape: int) -> Array:
        return self.random.standard_normal(shape, np.float32) * np.float32(deviation)

    def affine(self, gain: float, outputs: int, *inputs: int) -> Affine:
        weights = self.normal(gain / math.prod(inputs) ** 0.5, outputs, *inputs)
        return Affine(weights, self.normal(0.02, outputs))

    def norm(self) -> Affine:
        width = self.size.width
        return Affine(1 + self.normal(0.1, width), self.normal(0.02, width))

    def block(self) -> Block:
        width, hidden = self.size.width, self.size.hidden
        block = {
            "query": self.affine(1.3, width, width),
            "key": self.affine(1.3, width, width),
            "value": self.affine(1.0, width, width),
            "merge": self.affine(0.5, width, width),
            "attention_norm": self.norm(),
            "expand": self.affine(1.0, hidden, width),
            "project": self.affine(0.5, width, hidden),
            "mlp_norm": self.norm(),
        }
        if not self.key_bias:
            block["key"] = block["key"]._replace(bias=None)
        return block


class Encoder(Transformer):
    """BERT's blocks, on tokens that are already embedded."""

    epsilon = 1e-12
    pre_norm = False

    def __init__(self, size: Size = BASE, tokens: int = 128) -> None:
        super().__init__(size)
        self.input_shapes = [(1, tokens, size.width)]


class VisionTransformer(Transformer):
    """An NHWC image's patches follow a class token, from which come 1,000 logits."""

    epsilon = 1e-6
    patch = 16

    def __init__(self, size: Size = BASE, side: int = 224) -> None:
        super().__init__(size)
        self.input_shapes = [(1, side, side, 3)]
        self.embedding = self.affine(1.0, size.width, self.patch, self.patch, 3)
        self.class_token = self.normal(0.2, 1, 1, size.width)
        self.positions = self.normal(0.2, 1, 1 + (side // self.patch) ** 2, size.width)
        self.final_norm = self.norm()
        self.classifier = self.affine(1.0, 1000, size.width)


class WhisperEncoder(Transformer):
    """Two convolutions along time make a token of every two frames of a spectrogram."""

    epsilon = 1e-5
    key_bias = False
    scales_queries = True
    mel_bins = 80

    def __init__(self, size: Size = BASE, frames: int = 3000) -> None:
        super().__init__(size)
        self.input_shapes = [(1, self.mel_bins, frames)]
        # Each with its stride. The weights are [outputs, 3, inputs].
        self.convolutions = [
            (self.affine(2.0, size.width, 3, self.mel_bins), 1),
            (self.affine(2.0, size.width, 3, size.width), 2),
        ]
        self.positions = self.normal(0.2, 1, frames // 2, size.width)
        self.final_norm = self.norm()
