"""Writes .onnx files with nothing but NumPy.

graph = Graph()
x = graph.input("x", "float32", ("batch", 8))
graph.output(graph.add("Softmax", x, axis=1))
Path("softmax.onnx").write_bytes(graph.model(opset=21))
"""

import itertools
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

DATA_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint4": 21,
    "int4": 22,
}
IR_VERSION = 10


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    return (
        bytes([number])
        if number < 128
        else bytes([number & 127 | 128]) + _varint(number >> 7)
    )


def message(*fields: tuple[int, Any]) -> bytes:
    """A protobuf message, from pairs of a field's number and its value or values."""
    encoded = []
    for number, values in fields:
        for value in values if isinstance(values, list | tuple) else [values]:
            if isinstance(value, int | np.integer):
                encoded += [_varint(number << 3), _varint(int(value))]
            elif isinstance(value, float):
                encoded += [_varint(number << 3 | 5), struct.pack("<f", value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                encoded += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(encoded)


@dataclass
class Stored:
    """The fields of a tensor, for one that `raw` cannot write."""

    fields: bytes

    @staticmethod
    def raw(array: Array) -> "Stored":
        return Stored.of(array.dtype.name, array.shape, (9, array.tobytes()))

    @staticmethod
    def of(dtype: str, shape: Sequence[int], *data: tuple[int, Any]) -> "Stored":
        return Stored(message((1, shape), (2, DATA_TYPES[dtype]), *data))

    @staticmethod
    def external(like: Array, **properties: object) -> "Stored":
        pairs = [message((1, key), (2, str(text))) for key, text in properties.items()]
        return Stored.of(like.dtype.name, like.shape, (13, pairs), (14, 1))

    @staticmethod
    def nibbles(codes: Array) -> "Stored":
        """int8 or uint8 codes as int4 or uint4."""
        flat = np.append(codes.astype("uint8") & 15, np.uint8(0))
        packed = flat[:-1:2] | flat[1::2] << 4
        dtype = codes.dtype.name.replace("8", "4")
        return Stored.of(dtype, codes.shape, (9, packed.tobytes()))


@dataclass
class Reference:
    """In a function's body, the call's attribute `name`, of ONNX's type `kind`."""

    name: str
    kind: int


def _attribute(name: str, value: Any) -> bytes:
    if isinstance(value, Reference):
        return message((1, name), (20, value.kind), (21, value.name))
    if isinstance(value, np.ndarray):
        return message((1, name), (5, Stored.raw(value).fields), (20, 4))
    if isinstance(value, Graph):
        return message((1, name), (6, value.serialize()), (20, 5))
    is_list = isinstance(value, list | tuple)
    first = value[0] if is_list else value
    kind = 1 if isinstance(first, float) else 3 if isinstance(first, str) else 2
    kind += 5 * is_list
    return message((1, name), (kind + 1, value), (20, kind))


def _opsets(versions: Mapping[str, int]) -> list[bytes]:
    return [message((1, domain), (2, number)) for domain, number in versions.items()]


# A tensor's name, an array or stored tensor that becomes an initializer, or None for
# an input that is left out.
Operand = str | Array | np.generic | Stored | None


class Graph:
    _numbers = itertools.count()

    def __init__(self) -> None:
        self.nodes: list[bytes] = []
        self.initializers: list[bytes] = []
        self.inputs: dict[str, bytes] = {}
        self.outputs: dict[str, bytes] = {}

    def fresh_name(self) -> str:
        return f"t{next(self._numbers)}"

    @staticmethod
    def _info(
        name: str, dtype: DTypeLike, shape: Iterable[int | str | None] | None
    ) -> bytes:
        fields: list[tuple[int, Any]] = [(1, DATA_TYPES[np.dtype(dtype).name])]
        if shape is not None:
            dims = [
                b"" if d is None else message((2 if isinstance(d, str) else 1, d))
                for d in shape
            ]
            fields.append((2, message((1, dims))))
        return message((1, name), (2, message((1, message(*fields)))))

    def input(
        self, name: str, dtype: DTypeLike, shape: Iterable[int | str | None] | None
    ) -> str:
        """An extent may be a name, or None where it is open and has none."""
        self.inputs[name] = self._info(name, dtype, shape)
        return name

    def output(self, *names: str, dtype: DTypeLike | None = None) -> None:
        for name in names:
            self.outputs[name] = (
                message((1, name)) if dtype is None else self._info(name, dtype, None)
            )

    def operand(self, value: Operand) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        stored = value if isinstance(value, Stored) else Stored.raw(np.asarray(value))
        name = self.fresh_name()
        self.initializers.append(stored.fields + message((8, name)))
        return name

    def node(
        self,
        operator: str,
        inputs: Sequence[Operand],
        outputs: Sequence[str],
        **attributes: Any,
    ) -> None:
        """`operator` may start with its domain and a dot."""
        domain, _, kind = operator.rpartition(".")
        self.nodes.append(
            message(
                (1, [self.operand(value) for value in inputs]),
                (2, list(outputs)),
                (4, kind),
                (5, [_attribute(*pair) for pair in attributes.items()]),
                (7, domain),
            )
        )

    def add_many(
        self, count: int, operator: str, *inputs: Operand, **attributes: Any
    ) -> list[str]:
        outputs = [self.fresh_name() for _ in range(count)]
        self.node(operator, inputs, outputs, **attributes)
        return outputs

    def add(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def serialize(self) -> bytes:
        return message(
            (1, self.nodes),
            (2, "graph"),
            (5, self.initializers),
            (11, list(self.inputs.values())),
            (12, list(self.outputs.values())),
        )

    def function(
        self, name: str, versions: Mapping[str, int], **defaults: Any
    ) -> bytes:
        """This graph as the local function `name`, which starts with its domain."""
        domain, _, kind = name.rpartition(".")
        return message(
            (1, kind),
            (4, list(self.inputs)),
            (5, list(self.outputs)),
            (7, self.nodes),
            (9, _opsets(versions)),
            (10, domain),
            (11, [_attribute(*pair) for pair in defaults.items()]),
        )

    def model(
        self,
        opset: int = 21,
        domains: Iterable[str] = (),
        functions: Sequence[bytes] = (),
    ) -> bytes:
        return message(
            (1, IR_VERSION),
            (7, self.serialize()),
            (8, _opsets({"": opset, **dict.fromkeys(domains, 1)})),
            (25, list(functions)),
        )
