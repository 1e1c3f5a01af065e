"""The layers on which the cost model is fitted, as .nnir text."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Layer(NamedTuple):
    name: str
    target: str
    text: str

    def write(self, folder: Path) -> list[str]:
        """Gives the model's path and its flags for the compiler."""
        model = folder / f"{self.name}.nnir"
        model.write_text(self.text)
        halves = self.target != "generic" and "f32[" in self.text
        precision = "fp16" if halves else "fp32"
        return [str(model), "--target", self.target, "--precision", precision]


def _types(kind: str, channels: int) -> tuple[str, str, str]:
    """The suffix of an activation's type, and the rest of the weights and the bias."""
    if kind != "i8":
        return "", " = random(1, -0.05, 0.05)", f"{kind}[{channels}]"
    scales = [1e-4 * (1 + channel % 7 / 3) for channel in range(channels)]
    of_bias = [0.05 * scale for scale in scales]
    return (
        "<0.05, 3>",
        f"<{scales}, 0, axis=0> = random(1)",
        f"i32[{channels}]<{of_bias}, 0, axis=0>",
    )


def conv(
    kind: str, batch: int, side: int, inputs: int, outputs: int, window: int = 1
) -> str:
    """With a ReLU and, where it widens its input as ResNet does, a residual."""
    scale, weights, bias = _types(kind, outputs)
    stride = 2 if window == 7 else 1
    image = f"{kind}[{batch}, {side}, {side}, {inputs}]{scale}"
    constants = f"""
  %w: {kind}[{outputs}, {window}, {window}, {inputs}]{weights}
  %b: {bias} = random(2{", -9000, 9000" * (kind == "i8")})"""
    if outputs != 4 * inputs or window > 1:
        return f"""
entry @main(%x: {image}) {{{constants}
  %y = conv(%x, %w, %b, padding=same, stride=[{stride}, {stride}], activation=relu)
  return %y
}}"""
    residual = f"{kind}[{batch}, {side}, {side}, {outputs}]{scale}"
    result = ": i8<0.0731, -128>" * (kind == "i8")
    return f"""
entry @main(%x: {image}, %r: {residual}) {{{constants}
  %y = conv(%x, %w, %b)
  %z{result} = add(%y, %r, activation=relu)
  return %z
}}"""


def shortcut(batch: int, side: int, inputs: int, stride: int) -> str:
    """The end of a ResNet block whose shortcut is a projection.

    The pool makes its result an inner tensor, which is stored as halves.
    """
    outputs, wide = 4 * inputs, side * stride
    image = f"f32[{batch}, {side}, {side}, {inputs}]"
    return f"""
entry @main(%x: {image}, %r: f32[{batch}, {wide}, {wide}, {inputs * stride}]) {{
  %v: f32[{outputs}, 1, 1, {inputs}] = random(1, -0.05, 0.05)
  %w: f32[{outputs}, 1, 1, {inputs * stride}] = random(2, -0.05, 0.05)
  %b: f32[{outputs}] = random(3)
  %y = conv(%x, %v)
  %p = conv(%r, %w, %b, stride=[{stride}, {stride}])
  %z = add(%y, %p, activation=relu)
  %m = max_pool(%z, window=[7, 7], stride=[7, 7])
  return %m
}}"""


def dense(kind: str, rows: int, inputs: int, outputs: int) -> str:
    """With a GELU where it widens its input as a transformer does."""
    has_gelu = outputs == 4 * inputs
    return f"""
entry @main(%x: {kind}[{rows}, {inputs}]) {{
  %w: {kind}[{outputs}, {inputs}] = random(1, -0.05, 0.05)
  %b: {kind}[{outputs}] = random(2)
  %y = fully_connected(%x, %w, %b)
  {"%z = gelu(%y)" * has_gelu}
  return {"%z" if has_gelu else "%y"}
}}"""


def batched(batch: int, rows: int, inputs: int, outputs: int) -> str:
    """The parts of a product that is split along K, or Winograd's products."""
    return f"""
entry @main(%x: f32[{batch}, {rows}, {inputs}]) {{
  %w: f32[{batch}, {inputs}, {outputs}] = random(1, -0.05, 0.05)
  %y = batch_matmul(%x, %w)
  return %y
}}"""


def attention(heads: int, tokens: int, width: int) -> str:
    tensor = f"f32[{heads}, {tokens}, {width}]"
    return f"""
entry @main(%q: {tensor}, %k: {tensor}, %v: {tensor}) {{
  %scores = batch_matmul(%q, %k, transpose_right=true)
  %weights = softmax(%scores, beta=0.125)
  %y = batch_matmul(%weights, %v)
  return %y
}}"""


_CONVS = [
    (64, 224, 3, 64, 7),
    (64, 56, 64, 64, 3),
    (64, 56, 64, 256, 1),
    (64, 56, 256, 64, 1),
    (64, 28, 128, 128, 3),
    (64, 28, 128, 512, 1),
    (64, 28, 512, 128, 1),
    (64, 14, 256, 256, 3),
    (64, 14, 256, 1024, 1),
    (64, 14, 1024, 256, 1),
    (64, 7, 512, 512, 3),
    (64, 7, 512, 2048, 1),
    (4, 28, 128, 128, 3),
    (1, 14, 256, 256, 3),
]
# The thin layers of a MobileNet.
_MOBILE = [
    (1, 56, 24, 144, 1),
    (1, 14, 576, 96, 1),
    (1, 7, 160, 960, 1),
    (1, 1, 1280, 1000, 1),
    (64, 28, 192, 32, 1),
    (64, 14, 96, 576, 1),
]
_DENSE = [
    (rows, inputs, outputs)
    for rows in (128, 197, 1500, 4096)
    for inputs, outputs in ((768, 768), (768, 3072), (3072, 768))
] + [(24000, 768, 768), (24000, 768, 3072), (4096, 4096, 4096)]
# ViT-B/16 at batch 16, and the stacked projections of an attention.
_MORE_DENSE = [
    (3152, 768, 768),
    (3152, 768, 3072),
    (3152, 3072, 768),
    (3152, 768, 2304),
    (4096, 768, 2304),
]
_BATCHED = [
    (2, 128, 384, 2304),
    (3, 128, 256, 2304),
    (2, 128, 384, 3072),
    (4, 128, 192, 3072),
    (2, 128, 384, 768),
    (4, 128, 192, 768),
    (4, 128, 768, 768),
    (8, 128, 384, 768),
    (36, 49, 128, 128),
    (16, 49, 256, 256),
    (16, 16, 512, 512),
    (4, 196, 256, 256),
    (8, 49, 256, 512),
]
_SHORTCUTS = [(64, 56, 64, 1), (64, 28, 128, 2), (64, 14, 256, 2), (64, 7, 512, 2)]
_ATTENTION = [
    (12, 128, 64),
    (384, 128, 64),
    (192, 197, 64),
    (12, 1500, 64),
    (32, 1024, 64),
    (32, 4096, 64),
    (16, 2048, 128),
]


def _layer(target: str, write: Callable[..., str], *sizes: object) -> Layer:
    name = "-".join(map(str, (target, write.__name__, *sizes)))
    return Layer(name, target, write(*sizes))


def all_layers() -> list[Layer]:
    """Those for `nvidia` give mma.sync a turn, which on Hopper ranks too low."""
    hopper = "nvidia-hopper"
    return [
        *(_layer(hopper, conv, kind, *c) for kind in ("f16", "i8") for c in _CONVS),
        *(_layer(hopper, shortcut, *shape) for shape in _SHORTCUTS),
        *(_layer(hopper, dense, "f16", *shape) for shape in _DENSE + _MORE_DENSE),
        *(_layer(hopper, attention, *shape) for shape in _ATTENTION),
        *(_layer("nvidia", conv, "f16", *c) for c in _CONVS[1:12:3]),
        *(_layer("nvidia", conv, "i8", *c) for c in _CONVS[2:12:5]),
        *(_layer("nvidia", dense, "f16", *shape) for shape in _DENSE[2::3]),
        *(_layer("nvidia", attention, *shape) for shape in _ATTENTION[1::3]),
        *(_layer("generic", dense, "f32", *s) for s in _DENSE[:9]),
        *(_layer("generic", conv, "f32", 32, *c[1:]) for c in _CONVS[1:12:2]),
        *(_layer("generic", conv, "f32", *c) for c in _MOBILE),
        *(_layer(hopper, conv, kind, *c) for kind in ("f16", "i8") for c in _MOBILE),
        *(_layer("generic", conv, "f32", 1, *c[1:]) for c in _CONVS[:12]),
        *(_layer("generic", batched, *shape) for shape in _BATCHED),
    ]
