"""The benchmark from end to end, on small cases and without peers."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import networks, transformer
from bench.export import export
from bench.microbenchmarks import Attention, Products
from bench.peers import Setting
from bench.subject import Nnc
from nnc._compiler import PROGRAM

SMALL = transformer.Size(blocks=2, width=16, heads=2, hidden=24)
SMALL_NETWORKS = {
    "encoder": (transformer.Encoder(SMALL, tokens=5), (1, 5, 16)),
    "vit": (transformer.VisionTransformer(SMALL, side=32), (1, 1000)),
    "whisper": (transformer.WhisperEncoder(SMALL, frames=10), (1, 5, 16)),
    "products": (Products(12), (12, 12)),
    "attention": (Attention(5), (1, 32, 5, 64)),
    "causal": (Attention(5, causal=True), (1, 32, 5, 64)),
}


def bench(folder, *arguments):
    command = [sys.executable, "-B", "-m", "bench", "--folder", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def measure(folder, *arguments):
    """The exit status and the rows of a short run."""
    results = folder / "results.json"
    quick = ["--rounds", "1", "--seconds", "0.01", "--peers", "--json", results]
    done = bench(folder, *arguments, *quick)
    assert results.exists(), done.stderr
    return done.returncode, json.loads(results.read_text())


def interpret(network, folder):
    """What nnc's interpreter makes of the network's file, for the first sample."""
    model = folder / "model.tflite"
    model.write_bytes(export(network, int8=False).serialize())
    for i, items in enumerate(networks.samples(network)):
        np.save(folder / f"in{i}.npy", items[0])
    nnc = Nnc(str(PROGRAM), folder, [], [], 60)
    nnc.call("opt", model, "--evaluate", folder, "-o", folder / "out")
    return np.load(folder / "out" / "out0.npy")


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


def test_checks_times_and_draws(tmp_path):
    status, (row,) = measure(tmp_path, "mobilenet_v1:int8", "--nnc", PROGRAM)
    assert (status, row["error"], row["failure"]) == (0, 0, "")
    chart = tmp_path / "chart.svg"
    bench(tmp_path, "--load", tmp_path / "results.json", "--chart", chart)
    assert "mobilenet_v1 int8, batch 1" in ElementTree.parse(chart).getroot().itertext()


def test_a_failure_leaves_other_cases_and_compilers_running(tmp_path):
    broken = tmp_path / "broken.tflite"
    broken.write_text("not a model")
    cases = [broken, "attention_causal_5:fp32:2"]
    flags = ["--flags=--target generic", "--flags=--no-such-flag"]
    status, rows = measure(tmp_path, *cases, "--nnc", PROGRAM, *flags)
    assert status == 1
    assert [bool(row["failure"]) for row in rows] == [True, True, False, True]
    assert rows[2]["compiler"].endswith("--target generic")
    assert rows[2]["error"] < 1e-4 and rows[2]["resident_ms"] > 0


def test_a_wrong_output_fails(tmp_path):
    # fp16 kernels cannot meet the tolerance of an fp32 case.
    flags = ["--nnc", PROGRAM, "--flags=--precision fp16", "--backend", "opencl"]
    status, (row,) = measure(tmp_path, "products_16:fp32:2", *flags)
    assert status == 1 and row["failure"].startswith("wrong output: off by")
    assert row["error"] < 2e-2


def test_only_writes_files(tmp_path):
    done = bench(tmp_path, "products_4:fp32,fp16", "attention_3", "--build-only")
    files = [
        tmp_path / f"{name}_float.tflite" for name in ("products_4", "attention_3")
    ]
    assert done.stdout.splitlines() == list(map(str, files))
    assert set(tmp_path.iterdir()) == set(files)


@pytest.mark.parametrize("case", ["attention_N", "attention_0", "vit_b16:int8"])
def test_refuses_unknown_cases(tmp_path, case):
    done = bench(tmp_path, case)
    assert done.returncode == 2 and f"error: {case.partition(':')[0]} " in done.stderr


def test_products_follow_their_definition(tmp_path):
    network = Products(12)
    x = networks.samples(network)[0][0]
    want = np.linalg.multi_dot([x, *(matrix.T for matrix in network.matrices)])
    assert_close(interpret(network, tmp_path), want)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_follows_its_definition(tmp_path, causal):
    network = Attention(5, causal)
    q, k, v = (items[0].astype(float) for items in networks.samples(network))
    weights = np.exp(q @ k.swapaxes(2, 3) / 8)
    weights = np.tril(weights) if causal else weights
    want = weights / weights.sum(3, keepdims=True) @ v
    assert_close(interpret(network, tmp_path), want)


@pytest.mark.parametrize("name", SMALL_NETWORKS)
def test_file_agrees_with_pytorch(tmp_path, name):
    network, shape = SMALL_NETWORKS[name]
    got = interpret(network, tmp_path)
    assert got.shape == shape and np.isfinite(got).all()
    pytest.importorskip(
        "torch", "2", reason="the file runs; PyTorch would check its values"
    )
    from bench.torch_peer import reference

    assert_close(got, reference(network, Setting(1, tmp_path / "lock"))[0])


def test_times_cpp_beside_xnnpack_and_finds_a_wrong_output(tmp_path):
    pytest.importorskip("ai_edge_litert")
    command = [sys.executable, "-B", "-m", "bench.cpu", "examples/digits/digits.tflite"]
    command += ["--folder", tmp_path, "--threads=1,2", "--seconds=0.01"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("1 cases: geometric mean")) == (0, 2)

    expected = tmp_path / "digits.tflite.arrays" / "out0.npy"
    np.save(expected, np.load(expected) + 1)
    done = subprocess.run([*command, "--no-compile"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "output 0 is off by" in done.stdout
