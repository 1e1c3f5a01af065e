"""MobileNet v1 and v2 and ResNet-50, with seeded weights and batch norm folded.

The geometry is torchvision's, so that PyTorch needs no padding of its own. A sample
image runs through each layer as it is defined: that scales the weights to keep
activations alive, and gives the ranges for quantization.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from utils.tflite_schema import Activation
from utils.tflite_writer import Array

NONE, RELU, RELU6 = Activation.NONE, Activation.RELU, Activation.RELU6
Kind = Literal["input", "conv", "depthwise", "dense", "add", "max_pool", "mean"]


@dataclass(eq=False)
class Layer:
    """Tensors are NHWC; weights are laid out as TFLite stores them."""

    kind: Kind
    inputs: list["Layer"]
    sample: Array
    activation: Activation = NONE
    window: int = 1
    stride: int = 1
    weights: Array = field(default_factory=lambda: np.empty(0))
    bias: Array = field(default_factory=lambda: np.empty(0))

    @property
    def channels(self) -> int:
        return int(self.sample.shape[-1])


def _windows(image: Array, size: int, stride: int) -> Array:
    """[N, H, W, C, size, size], over a border of zeros."""
    border = (size // 2, size // 2)
    padded = np.pad(image, [(0, 0), border, border, (0, 0)])
    slide = np.lib.stride_tricks.sliding_window_view
    return slide(slide(padded, size, 1), size, 2)[:, ::stride, ::stride]


class ConvNet:
    def __init__(self) -> None:
        self.input_shapes: list[tuple[int, ...]] = [(1, 224, 224, 3)]
        self.random = np.random.default_rng(0)
        self.layers = [Layer("input", [], self.normal(*self.input_shapes[0]))]

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape, np.float32)

    def append(self, layer: Layer) -> Layer:
        if layer.activation != NONE:
            top = 6 if layer.activation == RELU6 else None
            layer.sample = np.clip(layer.sample, 0, top)
        self.layers.append(layer)
        return layer

    def weighted(self, layer: Layer, weights: Array, spread: float) -> Layer:
        """Completes a layer whose sample is its product with `weights`."""
        gain = np.float32(spread / layer.sample.std())
        layer.weights, layer.bias = weights * gain, self.normal(layer.channels) / 10
        layer.sample = layer.sample * gain + layer.bias
        return self.append(layer)

    def conv(
        self,
        x: Layer,
        channels: int,
        activation: Activation,
        size: int = 1,
        stride: int = 1,
        spread: float = 1.0,
    ) -> Layer:
        w = self.normal(channels, size, size, x.channels)
        y = np.tensordot(_windows(x.sample, size, stride), w, ((4, 5, 3), (1, 2, 3)))
        return self.weighted(Layer("conv", [x], y, activation, size, stride), w, spread)

    def depthwise(self, x: Layer, stride: int) -> Layer:
        w = self.normal(1, 3, 3, x.channels)
        y = np.einsum("nhwcij,ijc->nhwc", _windows(x.sample, 3, stride), w[0])
        return self.weighted(Layer("depthwise", [x], y, RELU6, 3, stride), w, 1.0)

    def max_pool(self, x: Layer) -> Layer:
        y = _windows(x.sample, 3, 2).max((4, 5))
        return self.append(Layer("max_pool", [x], y, NONE, 3, 2))

    def add(self, a: Layer, b: Layer, activation: Activation) -> Layer:
        return self.append(Layer("add", [a, b], a.sample + b.sample, activation))

    def classify(self, x: Layer) -> "ConvNet":
        """Ends the network with 1,000 logits."""
        x = self.append(Layer("mean", [x], x.sample.mean((1, 2))))
        w = self.normal(1000, x.channels)
        self.weighted(Layer("dense", [x], x.sample @ w.T), w, 1.0)
        return self


def mobilenet_v1() -> ConvNet:
    net = ConvNet()
    x = net.conv(net.layers[0], 32, RELU6, 3, 2)
    for channels, count in [(64, 1), (128, 2), (256, 2), (512, 6), (1024, 2)]:
        for i in range(count):
            stride = 2 if i == 0 and channels > 64 else 1
            x = net.conv(net.depthwise(x, stride), channels, RELU6)
    return net.classify(x)


def mobilenet_v2() -> ConvNet:
    net = ConvNet()
    x = net.conv(net.layers[0], 32, RELU6, 3, 2)
    x = net.conv(net.depthwise(x, 1), 16, NONE)
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for channels, count, stride in stages:
        for i in range(count):
            y = net.depthwise(net.conv(x, 6 * x.channels, RELU6), 1 if i else stride)
            y = net.conv(y, channels, NONE, spread=0.5 if i else 1.0)
            x = net.add(x, y, NONE) if i else y
    return net.classify(net.conv(x, 1280, RELU6))


def resnet50() -> ConvNet:
    net = ConvNet()
    x = net.max_pool(net.conv(net.layers[0], 64, RELU, 7, 2))
    for width, count, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(count):
            y = net.conv(net.conv(x, width, RELU), width, RELU, 3, 1 if i else stride)
            y = net.conv(y, 4 * width, NONE, spread=0.5)
            shortcut = x if i else net.conv(x, 4 * width, NONE, 1, stride)
            x = net.add(shortcut, y, RELU)
    return net.classify(x)
