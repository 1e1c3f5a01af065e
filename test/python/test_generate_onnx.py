"""Generation with ONNX decoders, against the same decoder in NumPy."""

import numpy as np
import pytest
from decoders import CAPACITY, VOCABULARY, run_nnc, tiny

import nnc
from bench.export_onnx_decoder import OnnxDecoder
from utils.onnx_writer import Graph

IDS = np.random.default_rng(2).integers(VOCABULARY, size=CAPACITY)
QUICK = ["--backend=reference", "--cpu=scalar"]


class FromPyTorch(OnnxDecoder):
    """Attention as Optimum spells it: the positions and the mask follow from shapes."""

    def attend(self, parts, number):
        g, size = self.graph, self.size
        pasts, presents = self.cache(number, size.head_width)

        def extent(x, axis):
            return g.add("Gather", g.add("Shape", x), np.int64(axis))

        def heads(x):
            split = g.add("Reshape", x, np.array([0, 0, -1, size.head_width]))
            return g.add("Transpose", split, perm=[0, 2, 1, 3])

        start, one = extent(pasts[0], 2), np.int64(1)
        end = g.add("Add", start, extent("input_ids", 1))
        places = g.add("Range", start, end, one)
        by_item = g.add("Unsqueeze", places, np.array([0]))
        query, *new = map(heads, parts)
        query, new[0] = (
            g.add("RotaryEmbedding", x, self.cos, self.sin, by_item)
            for x in (query, new[0])
        )
        for past, rows, present in zip(pasts, new, presents, strict=True):
            g.node("Concat", [past, rows], [present], axis=-2)
        group = np.arange(size.heads) // (size.heads // size.groups)
        keys, values = (g.add("Gather", x, group, axis=1) for x in presents)
        scores = g.add("MatMul", query, g.add("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = g.add("Mul", scores, np.float32(size.head_width**-0.5))
        rows = g.add("Unsqueeze", places, np.array([1]))
        causal = g.add("LessOrEqual", g.add("Range", np.int64(0), end, one), rows)
        seen = g.add("And", causal, g.add("Cast", "attention_mask", to=9))
        shares = g.add("Softmax", g.add("Where", seen, scores, np.float32("-inf")))
        shares = g.add("Where", g.add("IsNaN", shares), np.float32(0), shares)
        mixed = g.add("Transpose", g.add("MatMul", shares, values), perm=[0, 2, 1, 3])
        return g.add("Reshape", mixed, np.array([0, 0, -1]))


def write(folder, form, encoding):
    decoder = tiny(encoding)[0]
    form(decoder, CAPACITY).write(folder / "model.onnx")
    return folder / "model.onnx", decoder


def assert_near(logits, expected):
    np.testing.assert_allclose(logits, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("form", "encoding"), [(OnnxDecoder, "int4_b32"), (FromPyTorch, "fp32")]
)
def test_logits(tmp_path, form, encoding):
    """The cache is as long as the tables of angles, and the tokens fill it."""
    model, decoder = write(tmp_path, form, encoding)
    np.save(tmp_path / "prompt.npy", IDS[:50])
    np.save(tmp_path / "next.npy", IDS[50:])
    status, _, errors = run_nnc(
        *("generate", model, *QUICK, "--tokens", tmp_path / "prompt.npy"),
        *("--force", tmp_path / "next.npy", "--logits", tmp_path / "logits.npy"),
    )
    assert status == 0, errors
    assert_near(np.load(tmp_path / "logits.npy"), decoder.logits(IDS)[49:])


def test_a_step_copies_no_cache_and_shares_the_reads_of_a_group(tmp_path):
    model, _ = write(tmp_path, OnnxDecoder, "int4_b32")
    stages = run_nnc("opt", model, "--only-generate", "--print=stages")[1]
    step, prefill = stages.split("entry ")[1:3]
    long = [line for line in step.splitlines() if f":{CAPACITY}" in line]
    wanted = f"attend (i0:1, h0:2, i2:1, h1:2, i3:16) over (r0:{CAPACITY}) {{"
    assert [line.strip() for line in long] == [wanted] * 2
    assert "as_f32(" in step
    assert "+ i2 + 1" in prefill.partition(" below ")[2].splitlines()[0]


def test_a_bundle_with_ranges_also_generates(tmp_path):
    model, decoder = write(tmp_path, OnnxDecoder, "int4_b32")
    dims = {"batch": 1, "new": (1, 8), "past": (0, 12), "total": (1, 20), "width": 16}
    loaded = nnc.load(nnc.compile(model, dims=dims), backend="reference")
    generator = nnc.Generator(loaded)
    assert generator.capacity == 20
    generator.prefill(IDS[:5])
    assert_near(generator.logits(), decoder.logits(IDS[:5])[-1])
    empty = [np.zeros((1, 2, 0, 16), np.float32)] * 4
    outputs = loaded(IDS[None, :5], np.ones((1, 5), np.int64), *empty)
    assert_near(outputs[-1][0], decoder.logits(IDS[:5]))


def test_what_cannot_generate(tmp_path):
    model, _ = write(tmp_path, OnnxDecoder, "fp32")
    status, _, errors = run_nnc("generate", model, "--cache-length=161")
    assert status == 1
    assert "knows 160 positions, too few for a cache of 161 tokens" in errors

    g = Graph()
    g.output(g.add("Cast", g.input("input_ids", "int64", [1, "new"]), to=1))
    for more, cause in [
        (None, "is no language model: it has no input such as past_key_values.0.key"),
        ("past_key_values.0.key", 'has no output "present.0.key" that is its past'),
        ("pixels", 'its input "pixels": nnc cannot make it'),
    ]:
        if more:
            g.input(more, "float32", [1, 2, "past", 4])
        model.write_bytes(g.model())
        status, _, errors = run_nnc("generate", model)
        assert status == 1 and cause in errors
