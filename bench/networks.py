"""The benchmark's networks by name, and their seeded inputs."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.convnet import ConvNet, mobilenet_v1, mobilenet_v2, resnet50
from bench.microbenchmarks import Attention, Products
from bench.transformer import Encoder, Transformer, VisionTransformer, WhisperEncoder
from utils.tflite_writer import Array

Network = ConvNet | Transformer | Products | Attention

# Only these can be written in int8.
CONVNETS = {
    "mobilenet_v1": mobilenet_v1,
    "mobilenet_v2": mobilenet_v2,
    "resnet50": resnet50,
}

# A final N stands for a number, which is the function's argument.
NETWORKS: dict[str, Callable[..., Network]] = {
    **CONVNETS,
    "encoder": Encoder,
    "vit_b16": VisionTransformer,
    "whisper_small_encoder": WhisperEncoder,
    "products": Products,
    "products_N": Products,
    "attention_N": Attention,
    "attention_causal_N": partial(Attention, causal=True),
}

# A batch is drawn from this many items, so that its expected output is cheap.
SAMPLES = 3


def _builder(name: str) -> Callable[[], Network] | None:
    for pattern, function in NETWORKS.items():
        if match := re.fullmatch(pattern.replace("_N", "_([1-9][0-9]*)"), name):
            return partial(function, *map(int, match.groups()))
    return None


def exists(name: str) -> bool:
    return _builder(name) is not None


def build(name: str) -> Network:
    builder = _builder(name)
    assert builder, name
    return builder()


def samples(network: Network) -> list[Array]:
    """For each input, [SAMPLES, *its shape].

    They are noise of different strengths, for outputs that tell the items apart.
    """
    random = np.random.default_rng(1)
    deviation = network.input_deviation if isinstance(network, Attention) else 1.0
    strengths = [deviation * 0.6**i for i in range(SAMPLES)]
    return [
        np.stack([random.standard_normal(shape, np.float32) * s for s in strengths])
        for shape in network.input_shapes
    ]


def draw(items: Array, batch: int) -> Array:
    """A batch of `items`, in an order that depends only on its size.

    They are joined along their leading dimension, as nnc's --batch takes them.
    """
    order = np.random.default_rng(batch).integers(SAMPLES, size=batch)
    return np.concatenate([items[i] for i in order])
