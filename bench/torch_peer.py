"""The networks in PyTorch: the float reference, and the cuDNN and compiled peers."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench import networks
from bench.case import Case
from bench.convnet import NONE, RELU, RELU6, ConvNet, Layer
from bench.microbenchmarks import Attention, Products
from bench.peers import Call, Setting
from bench.transformer import (
    Affine,
    Block,
    Transformer,
    VisionTransformer,
    WhisperEncoder,
)
from utils.tflite_writer import Array


def _parameter(array: Array) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(array))


def _load(module: nn.Module, weights: Array, bias: Array | None) -> nn.Module:
    module.weight = _parameter(weights)
    module.bias = None if bias is None else _parameter(bias)
    return module


def _dense(weights: Array, bias: Array | None) -> nn.Module:
    outputs, inputs = weights.shape
    return _load(nn.Linear(inputs, outputs, device="meta"), weights, bias)


def _module(layer: Layer) -> nn.Module:
    window = layer.window, layer.stride, layer.window // 2
    if layer.kind == "max_pool":
        return nn.MaxPool2d(*window)
    if layer.kind == "mean":
        return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    if layer.kind == "dense":
        return _dense(layer.weights, layer.bias)
    if layer.kind == "add":
        return nn.Identity()
    channels, depthwise = layer.inputs[0].channels, layer.kind == "depthwise"
    groups = channels if depthwise else 1
    conv = nn.Conv2d(channels, layer.channels, *window, groups=groups, device="meta")
    order = (3, 0, 1, 2) if depthwise else (0, 3, 1, 2)
    return _load(conv, layer.weights.transpose(order).copy(), layer.bias)


class _ConvNet(nn.Module):
    def __init__(self, network: ConvNet) -> None:
        super().__init__()
        activations = {NONE: nn.Identity, RELU: nn.ReLU, RELU6: nn.ReLU6}
        layers = network.layers
        self.sources = [[layers.index(x) for x in layer.inputs] for layer in layers[1:]]
        self.steps = nn.ModuleList(
            nn.Sequential(_module(layer), activations[layer.activation](inplace=True))
            for layer in layers[1:]
        )

    def forward(self, image: Tensor) -> Tensor:
        values = [image.permute(0, 3, 1, 2)]
        for i, step in enumerate(self.steps):
            x = [values[source] for source in self.sources[i]]
            values.append(step(x[0] + x[1] if len(x) == 2 else x[0]))
        return values[-1]


def _norm(layer: Affine, network: Transformer) -> nn.Module:
    return _load(nn.LayerNorm(network.size.width, network.epsilon), *layer)


class _Block(nn.Module):
    def __init__(self, block: Block, network: Transformer) -> None:
        super().__init__()
        self.heads, self.pre_norm = network.size.heads, network.pre_norm
        self.parts = nn.ModuleDict()
        for name, part in block.items():
            is_norm = part.weights.ndim == 1
            self.parts[name] = _norm(part, network) if is_norm else _dense(*part)

    def attention(self, x: Tensor) -> Tensor:
        q, k, v = (
            self.parts[name](x).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for name in ("query", "key", "value")
        )
        y = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)
        return self.parts["merge"](y.reshape(x.shape))

    def mlp(self, x: Tensor) -> Tensor:
        return self.parts["project"](functional.gelu(self.parts["expand"](x)))

    def forward(self, x: Tensor) -> Tensor:
        for name, branch in ("attention_norm", self.attention), ("mlp_norm", self.mlp):
            norm = self.parts[name]
            x = branch(norm(x)) + x if self.pre_norm else norm(branch(x) + x)
        return x


def _blocks(network: Transformer) -> nn.Module:
    return nn.Sequential(*(_Block(block, network) for block in network.blocks))


def _conv(kind: type[nn.Module], layer: Affine, stride: int, border: int) -> nn.Module:
    weights = np.moveaxis(layer.weights, -1, 1).copy()
    outputs, inputs, *window = weights.shape
    conv = kind(inputs, outputs, tuple(window), stride, border, device="meta")
    return _load(conv, weights, layer.bias)


class _VisionTransformer(nn.Module):
    def __init__(self, network: VisionTransformer) -> None:
        super().__init__()
        self.embedding = _conv(nn.Conv2d, network.embedding, network.patch, 0)
        self.class_token = _parameter(network.class_token)
        self.positions = _parameter(network.positions)
        self.body = nn.Sequential(_blocks(network), _norm(network.final_norm, network))
        self.classifier = _dense(*network.classifier)

    def forward(self, image: Tensor) -> Tensor:
        x = self.embedding(image.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(len(x), -1, -1), x], 1)
        return self.classifier(self.body(x + self.positions)[:, 0])


class _WhisperEncoder(nn.Module):
    def __init__(self, network: WhisperEncoder) -> None:
        super().__init__()
        self.stem = nn.Sequential()
        for layer, stride in network.convolutions:
            self.stem.extend([_conv(nn.Conv1d, layer, stride, 1), nn.GELU()])
        self.positions = _parameter(network.positions)
        self.body = nn.Sequential(_blocks(network), _norm(network.final_norm, network))

    def forward(self, spectrogram: Tensor) -> Tensor:
        # Left transposed, the residual stream would be copied before each layer norm.
        x = self.stem(spectrogram).transpose(1, 2).contiguous()
        return self.body(x + self.positions)


class _Attention(nn.Module):
    def __init__(self, network: Attention) -> None:
        super().__init__()
        self.causal = network.causal

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=self.causal)


def _translate(network: networks.Network) -> nn.Module:
    if isinstance(network, ConvNet):
        return _ConvNet(network)
    if isinstance(network, Products):
        return nn.Sequential(*(_dense(matrix, None) for matrix in network.matrices))
    if isinstance(network, Attention):
        return _Attention(network)
    if isinstance(network, VisionTransformer):
        return _VisionTransformer(network)
    if isinstance(network, WhisperEncoder):
        return _WhisperEncoder(network)
    return _blocks(network)


def reference(network: networks.Network, setting: Setting) -> Array:
    """The network's float32 output for each sample, from the GPU if there is one."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Products, cuDNN's convolutions and fused attention may each round to TF32.
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.enabled = False
    module = _translate(network).eval().to(device)
    samples = [torch.from_numpy(x).to(device) for x in networks.samples(network)]
    with setting.device_lock(), torch.no_grad(), sdpa_kernel(SDPBackend.MATH):
        items = zip(*samples, strict=True)
        return np.stack([module(*item).cpu().numpy() for item in items])


def on_gpu(module: nn.Module, inputs: list[Tensor]) -> tuple[nn.Module, list[Tensor]]:
    """In halves, and with channels last."""
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch sees no CUDA device")
    torch.backends.cudnn.benchmark = True
    torch.set_grad_enabled(False)
    module = module.eval().cuda().half().to(memory_format=torch.channels_last)
    return module, [(x.half() if x.is_floating_point() else x).cuda() for x in inputs]


def _on_gpu(case: Case) -> tuple[nn.Module, list[Tensor]]:
    network = networks.build(case.network)
    batch = [networks.draw(items, case.batch) for items in networks.samples(network)]
    return on_gpu(_translate(network), [torch.from_numpy(x) for x in batch])


def _capture(module: Callable[..., Any], inputs: list[Tensor]) -> Call:
    """Warms `module` up, and returns a replay of it as a CUDA graph."""
    torch.cuda.synchronize()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        for _ in range(3):
            module(*inputs)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        y = module(*inputs)

    # The graph holds only addresses, so their owners must outlive it.
    def replay(_owners: object = (module, inputs, y)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return replay


def cudnn(case: Case, setting: Setting) -> Call:
    module, inputs = _on_gpu(case)
    with setting.device_lock():
        return _capture(module, inputs)


def compile_module(module: nn.Module, inputs: list[Tensor], setting: Setting) -> Call:
    # Several of these compile at once.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "3")
    from torch._inductor.compile_fx import compile_fx

    with ExitStack() as held:

        def inductor(graph: Any, examples: Any) -> Any:
            """The default back end, then a quiet GPU for the first call's tuning."""
            result = compile_fx(graph, examples)
            held.enter_context(setting.device_lock())
            return result

        return _capture(torch.compile(module, backend=inductor, fullgraph=True), inputs)


def compiled(case: Case, setting: Setting) -> Call:
    return compile_module(*_on_gpu(case), setting)
