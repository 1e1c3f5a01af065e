"""Corners of three layers, on the interpreter alone."""

import subprocess

import numpy as np
from cases import NNC, Cases, floats

from utils.armnn_writer import Info, constant

c = Cases("corners")

# A transposed convolution follows --input-shape.
stored = c.network.input(Info((1, 2, 2, 1)))
c.inputs.append(floats(1, 4, 3, 1))
fields = {"weights": constant(np.ones((1, 2, 2, 1))), "layout": 0}
fields |= {"stride_x": 2, "stride_y": 2}
# The file asks for one more row than the filter reaches.
y = c.network.add("TransposeConvolution2d", [stored], Info((1, 5, 4, 1)), **fields)
doubled = c.inputs[0].repeat(2, 1).repeat(2, 2)
c.expect(y, np.pad(doubled, [(0, 0), (0, 1), (0, 0), (0, 0)]))

# A pruned channel keeps its bias.
x = c.input([[[[3]]]], "QAsymmS8", scales=(1.0,))
weights = constant(np.ones((2, 1, 1, 1)), "QSymmS8", scales=(2.0, 0.0))
bias = constant([8, 10], "Signed32", scales=(0.5,))
fields |= {"weights": weights, "bias": bias, "has_bias": True}
c.add("Convolution2d", [x], [[[[10, 5]]]], "QAsymmS8", 1.0, **fields)

# An adjoint with one large eigenvalue, and one of a singular matrix.
WIDE = np.abs(floats(9, 9))
adjoint = np.linalg.inv(np.float64(WIDE)) * np.linalg.det(np.float64(WIDE))
c.add("BatchMatMul", [c.input(np.eye(9)), c.input(WIDE)], adjoint, adjoint_y=True)
singular = [c.input(np.eye(3)), c.input([[0, 1, 2], [0, 3, 4], [0, 5, 7]])]
c.add("BatchMatMul", singular, [[1, 3, -2], [0, 0, 0], [0, 0, 0]], adjoint_y=True)

run = [NNC, "opt", c.write(), "--input-shape=input0=1x4x3x1", "--evaluate"]
subprocess.run([*run, c.folder / "in", "-o", c.folder / "interpreter"], check=True)
c.compare("interpreter")
