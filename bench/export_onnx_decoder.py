"""A decoder with past keys and values, as ONNX Runtime's GenAI builder writes it."""

from pathlib import Path

import numpy as np

from bench.decoder import EPSILON, Decoder, dequantize
from utils.onnx_writer import Graph, Operand
from utils.tflite_writer import Tensor

# ONNX's int4 codes are unsigned, with their zero at 8.
SIGN_BITS = 0x88


class OnnxDecoder:
    """Weights of int4 in blocks stay packed; any others become float32."""

    def __init__(self, decoder: Decoder, positions: int) -> None:
        self.size, self.graph = decoder.size, Graph()
        self.packs = decoder.encoding.startswith("int4_b")
        g = self.graph
        g.input("input_ids", "int64", ["batch", "new"])
        g.input("attention_mask", "int64", ["batch", "total"])
        angles = np.arange(positions, dtype=np.float32)[:, None] * decoder.frequencies
        self.cos, self.sin = g.operand(np.cos(angles)), g.operand(np.sin(angles))
        x = self.embed(decoder.embedding)
        for number, layer in enumerate(decoder.layers):
            y = self.norm(x, layer["attention_norm"])
            parts = [self.product(y, layer[n]) for n in ("query", "key", "value")]
            y = self.attend(parts, number)
            x = g.add("Add", x, self.product(y, layer["merge"]))
            y = self.norm(x, layer["mlp_norm"])
            gate, up = (self.product(y, layer[n]) for n in ("gate", "up"))
            y = g.add("Mul", g.add("Mul", gate, g.add("Sigmoid", gate)), up)
            x = g.add("Add", x, self.product(y, layer["down"]))
        logits = self.product(self.norm(x, decoder.final_norm), decoder.head)
        g.node("Identity", [logits], ["logits"])
        g.output("logits")

    def packed(self, weights: Tensor) -> tuple[list[Operand], int]:
        """The codes and the scales, and the size of a block."""
        assert weights.data is not None and weights.block_scales
        scales = dequantize(weights.block_scales)
        return [weights.data ^ SIGN_BITS, scales], weights.shape[1] // scales.shape[1]

    def embed(self, table: Tensor) -> str:
        if not self.packs:
            return self.graph.add("Gather", dequantize(table), "input_ids")
        (codes, scales), block = self.packed(table)
        operator = "com.microsoft.GatherBlockQuantized"
        return self.graph.add(operator, codes, "input_ids", scales, block_size=block)

    def product(self, x: str, weights: Tensor) -> str:
        if not self.packs:
            return self.graph.add("MatMul", x, dequantize(weights).T)
        operands, block = self.packed(weights)
        rows, columns = weights.shape
        operator = "com.microsoft.MatMulNBits"
        return self.graph.add(
            operator, x, *operands, N=rows, K=columns, bits=4, block_size=block
        )

    def norm(self, x: str, gains: Tensor) -> str:
        operator = "SimplifiedLayerNormalization"
        return self.graph.add(operator, x, dequantize(gains), epsilon=EPSILON)

    def cache(self, number: int, width: int | str) -> tuple[list[str], list[str]]:
        """Declares a layer's two inputs for the past, and its two outputs."""
        stems = [f"{number}.key", f"{number}.value"]
        shape = ("batch", self.size.groups, "past", width)
        pasts = [
            self.graph.input(f"past_key_values.{s}", "float32", shape) for s in stems
        ]
        presents = [f"present.{stem}" for stem in stems]
        self.graph.output(*presents)
        return pasts, presents

    def attend(self, parts: list[str], number: int) -> str:
        g, one = self.graph, np.array([1])
        seen = g.add("ReduceSum", "attention_mask", one, keepdims=0)
        total = g.add("Gather", g.add("Shape", "attention_mask"), one[0])
        lengths = [g.add("Cast", x, to=6) for x in (g.add("Sub", seen, one), total)]
        (pasts, presents), result = self.cache(number, "width"), g.fresh_name()
        g.node(
            "com.microsoft.GroupQueryAttention",
            [*parts, *pasts, *lengths, self.cos, self.sin],
            [result, *presents],
            num_heads=self.size.heads,
            kv_num_heads=self.size.groups,
            do_rotary=1,
        )
        return result

    def write(self, path: Path) -> None:
        path.write_bytes(self.graph.model(opset=23, domains=["com.microsoft"]))
