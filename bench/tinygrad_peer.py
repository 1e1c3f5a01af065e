"""The convolutional networks in tinygrad, on OpenCL, in float32 and untuned."""

from tinygrad import Device, Tensor, TinyJit

from bench import networks
from bench.case import Case
from bench.convnet import RELU, RELU6, ConvNet, Layer
from bench.peers import Call, Setting
from utils.tflite_writer import Array

DEVICE = "CL"


def _resident(array: Array) -> Tensor:
    return Tensor(array.copy(), device=DEVICE).realize()


def _parameters(layer: Layer) -> list[Tensor]:
    order = {"conv": (0, 3, 1, 2), "depthwise": (3, 0, 1, 2), "dense": (1, 0)}
    if layer.kind not in order:
        return []
    return [
        _resident(layer.weights.transpose(order[layer.kind])),
        _resident(layer.bias),
    ]


def _apply(layer: Layer, x: Tensor, *operands: Tensor) -> Tensor:
    window = {"stride": layer.stride, "padding": layer.window // 2}
    if layer.kind == "add":
        y = x + operands[0]
    elif layer.kind == "mean":
        y = x.mean((2, 3))
    elif layer.kind == "dense":
        y = x.linear(*operands)
    elif layer.kind == "max_pool":
        y = x.max_pool2d((layer.window, layer.window), **window)
    else:
        groups = layer.channels if layer.kind == "depthwise" else 1
        y = x.conv2d(*operands, groups=groups, **window)
    if layer.activation == RELU6:
        return y.relu6()
    return y.relu() if layer.activation == RELU else y


def prepare(case: Case, setting: Setting) -> Call:
    network = networks.build(case.network)
    if not isinstance(network, ConvNet):
        raise TypeError("only the convolutional networks are written for tinygrad")
    first, *others = network.layers
    parameters = {layer: _parameters(layer) for layer in others}
    batch = networks.draw(networks.samples(network)[0], case.batch)
    image = _resident(batch.transpose(0, 3, 1, 2))

    def forward(x: Tensor) -> Tensor:
        values = {first: x}
        for layer in others:
            inputs = [values[source] for source in layer.inputs]
            values[layer] = _apply(layer, *inputs, *parameters[layer])
        return values[others[-1]].realize()

    jitted = TinyJit(forward)

    def call() -> None:
        jitted(image)
        Device[DEVICE].synchronize()

    with setting.device_lock():
        for _ in range(3):
            call()
    return call
