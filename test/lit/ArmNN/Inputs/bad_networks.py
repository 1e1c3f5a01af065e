"""Prints what nnc says about each of many bad networks."""

import subprocess

import numpy as np
from cases import FOLDER, NNC

from utils.armnn_schema import LAYERS
from utils.armnn_writer import Constant, Info, Network, Slot, constant

IMAGE = Info((1, 4, 4, 2))
FOLDER.mkdir(parents=True, exist_ok=True)


def report(name, contents):
    path = FOLDER / f"{name}.armnn"
    path.write_bytes(contents)
    run = subprocess.run([NNC, path, "-o", FOLDER / "bundle"], capture_output=True)
    assert run.returncode == 1, (name, run)
    print(run.stderr.decode(), end="")


def small(features=(1, 1, 1)):
    net = Network(features)
    net.output(net.add("Floor", [net.input(IMAGE)], IMAGE))
    return net


def changed(name, layer, **changes):
    net = small()
    vars(net.layers[layer]).update(changes)
    report(name, net.serialize())


report("truncated", small().serialize()[:-40])
report("future", small((1, 2, 1)).serialize())
changed("dangling", 1, inputs=[Slot(7, 0, IMAGE)])
changed("no-slot", 1, inputs=[Slot(0, 1, IMAGE)])
changed("cycle", 1, inputs=[Slot(1, 0, IMAGE)])
changed("same-index", 2, index=1)
changed("huge", 0, outputs=[Info((1 << 20, 1 << 20))])
changed("negative-scale", 0, outputs=[Info((4,), "QAsymmU8", (-1.0,))])
net = small()
net.input(IMAGE, binding=0)
report("same-binding", net.serialize())

net = Network()
x = net.input(IMAGE)
ONES = constant(np.ones((3, 1, 1, 2)))
SHORT = Constant(ONES.info, np.ones(5, "float32"))
LAYERS["Softmax"] = (("beta:f axis:i newer:i",),)
STRIDES = {"stride_x": 1, "stride_y": 1}
for kind, inputs, fields in [
    ("StandIn", [x], {"name": 'my "*/ layer'}),
    ("Merge", [x, x], {}),
    ("Switch", [x, x], {}),
    ("Normalization", [x], {"method": 1}),
    ("ScatterNd", [x, x, x], {"has_axis": True}),
    ("Addition", [x], {}),
    ("Activation", [x], {"function": 13}),
    ("ElementwiseBinary", [x, x], {"operation": 9}),
    ("Convolution2d", [x], STRIDES),
    ("Convolution2d", [x], {"weights": SHORT, **STRIDES}),
    ("Convolution2d", [x], {"weights": ONES, "layout": 0}),
    ("Convolution2d", [x], {"weights": ONES, "layout": 9, **STRIDES}),
    ("Pooling2d", [x], {"layout": 1, **STRIDES}),
    ("Permute", [x], {"mapping": [0, 1, 1, 3]}),
    ("Concat", [x, x], {"origins": [[0, 0, 0, 0], [0, 3, 0, 1]]}),
    ("Pad", [x], {"borders": [1, 2, 3]}),
    ("ChannelShuffle", [x], {"axis": 1, "groups": 3}),
    ("Quantize", [x], {}),
    ("Softmax", [x], {"beta": 1, "newer": 1}),
]:
    net.output(net.add(kind, inputs, IMAGE, **fields))
report("layers", net.serialize())
