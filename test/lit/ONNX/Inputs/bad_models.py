"""Writes models that nnc must refuse, and prints what it says of each."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from utils.onnx_writer import Graph, Stored


def model(build, dtype=None, **options):
    g = Graph()
    g.output(build(g, g.input("x", "float32", (2, 3))), dtype=dtype)
    return g.model(**options)


def single(operator, *more, **attributes):
    return model(lambda g, x: g.add(operator, x, *more, **attributes))


def branch(operator, x):
    g = Graph()
    g.output(g.add(operator, x))
    return g


def unsupported(g, x):
    x = g.add("Relu", g.add("Optional", x))
    for _ in range(3):
        x = g.add("my.Op", x)
    text = branch("StringSplit", x)
    return g.add("If", x, then_branch=text, else_branch=text)


def branches(g, x):
    sides = {"then_branch": branch("Neg", x), "else_branch": branch("Shape", x)}
    return g.add("If", g.input("which", "bool", ()), **sides)


def cycle(g, x):
    g.node("Add", [x, g.add("Neg", "sum")], ["sum"])
    return "sum"


def recursive():
    g = Graph()
    g.output(g.add("my.Self", g.input("x", "float32", None)))
    return g.function("my.Self", {"my": 1})


MODELS = {
    "unsupported": model(unsupported, domains=["my"]),
    "truncated": single("Relu")[:-12],
    "old": model(lambda g, x: x, opset=6),
    "domain": single("other.Op"),
    "attribute": single("Relu", alpha=0.5),
    "kind": single("LeakyRelu", alpha="half"),
    "missing": single("Add", None),
    "undefined": single("Add", "nothing"),
    "short": single("Add", Stored.of("float32", [2], (9, b"abc"))),
    "shapes": single("Add", np.float32([1, 2])),
    "run-time": model(lambda g, x: g.add("Unsqueeze", x, g.input("to", "int64", (1,)))),
    "divisor": model(
        lambda g, x: g.add(
            "AveragePool",
            g.input("signal", "float32", (1, 1, 4)),
            kernel_shape=[2],
            strides=[2],
            dilations=[2],
            ceil_mode=1,
            count_include_pad=1,
        )
    ),
    "bits": model(
        lambda g, x: g.add(
            "Unpack", g.input("words", "uint8", (1 << 30,)), np.int64(3), bits=3
        )
    ),
    "huge": single("Expand", np.int64([1 << 30, 2, 3])),
    "table": single("Resize", None, np.float32([1, 1e8])),
    "double": model(lambda g, x: g.input("wide", "float64", ())),
    "declared": model(lambda g, x: g.add("Relu", x), dtype="int32"),
    "sequence": model(lambda g, x: g.add("Relu", g.add("SequenceConstruct", x))),
    "branches": model(branches),
    "cycle": model(cycle),
    "recursion": model(
        lambda g, x: g.add("my.Self", x), domains=["my"], functions=[recursive()]
    ),
}
for name, contents in MODELS.items():
    Path(name).write_bytes(contents)
    done = subprocess.run([sys.argv[1], name, "-o", "bundle"], stderr=subprocess.STDOUT)
    assert done.returncode == 1, name
