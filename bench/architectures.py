"""Public architectures with seeded weights, as their own packages define them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

TOKENS = 128
IMAGE = (3, 224, 224)
# Every model's vocabulary is at least this large.
WORDS = 1000


class Architecture(NamedTuple):
    """A module that gives one tensor, and its inputs by name."""

    module: nn.Module
    inputs: dict[str, Tensor]


class _FirstOutput(nn.Module):
    """Calls a model of `transformers` with positional inputs."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def _text(batch: int) -> dict[str, Tensor]:
    mask = torch.ones(batch, TOKENS, dtype=torch.int64)
    mask[:, -TOKENS // 8 :] = 0
    return {"input_ids": torch.randint(WORDS, mask.shape), "attention_mask": mask}


def _noise(name: str, *shape: int) -> Callable[[int], dict[str, Tensor]]:
    return lambda batch: {name: torch.randn(batch, *shape)}


def _torchvision(name: str, batch: int) -> Architecture:
    return Architecture(torchvision.models.get_model(name), _noise("x", *IMAGE)(batch))


def _timm(name: str, batch: int) -> Architecture:
    module = timm.create_model(name)
    return Architecture(module, _noise("x", *module.default_cfg["input_size"])(batch))


def _transformers(
    name: str, draw: Callable[[int], dict[str, Tensor]], batch: int, **config: object
) -> Architecture:
    kind, inputs = getattr(transformers, name), draw(batch)
    model = kind(kind.config_class(**config))
    return Architecture(_FirstOutput(model, list(inputs)), inputs)


ARCHITECTURES: dict[str, Callable[[int], Architecture]] = {
    "resnet50": partial(_torchvision, "resnet50"),
    "mobilenet_v2": partial(_torchvision, "mobilenet_v2"),
    "bert": partial(_transformers, "BertModel", _text),
    "convnext": partial(_timm, "convnext_tiny"),
    "densenet": partial(_timm, "densenet121"),
    "efficientnet": partial(_timm, "efficientnet_b0"),
    "mobilevit": partial(_timm, "mobilevit_s"),
    "regnet": partial(_timm, "regnety_016"),
    "swin": partial(_timm, "swin_tiny_patch4_window7_224"),
    "gpt2": partial(_transformers, "GPT2Model", _text, use_cache=False),
    "segformer": partial(
        _transformers,
        "SegformerForSemanticSegmentation",
        _noise("pixel_values", 3, 512, 512),
        num_labels=150,
    ),
    "t5_encoder": partial(_transformers, "T5EncoderModel", _text),
    "wav2vec2": partial(_transformers, "Wav2Vec2Model", _noise("input_values", 80000)),
}


def _as_if_trained(module: nn.Module, inputs: dict[str, Tensor]) -> None:
    """Fresh biases and gains are all 0 or 1, which exporters drop or share, and
    fresh batch norms let the signal fade."""
    for parameter in module.parameters():
        if parameter.ndim == 1:
            parameter += 0.1 * torch.randn_like(parameter)
    norms = [part for part in module.modules() if isinstance(part, nn.BatchNorm2d)]
    for norm in norms:
        # Centred on an activation's kink, a random network is chaotic.
        norm.bias += 1
        norm.momentum = 1
        norm.train()
    if norms:
        module(*inputs.values())
    module.eval()


def build(name: str, batch: int) -> Architecture:
    """`name` is one of ARCHITECTURES, or of timm's models."""
    torch.manual_seed(0)
    is_listed = name in ARCHITECTURES
    architecture = ARCHITECTURES[name](batch) if is_listed else _timm(name, batch)
    with torch.no_grad():
        _as_if_trained(architecture.module.eval(), architecture.inputs)
    return architecture
