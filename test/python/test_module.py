import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nnc
from utils.onnx_writer import Graph, Stored

SOURCE = b"""
variable @total: i32[2]

entry @difference(%a: f32[2, 3] as left, %b: f32[2, 3] as right) {
  %y = sub(%a, %b)
  return %y
}

entry @accumulate(%x: i32[2]) {
  %old: i32[2] = read_variable(variable=@total)
  %new = add(%old, %x)
  assign_variable(%new, variable=@total)
  return %new
}

entry @dequantize(%q: u8[1000000]<0.5, 3>) {
  %y: f32 = dequantize(%q)
  return %y
}
"""
A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.ones((2, 3), np.float32)
DIFFERENCE = [[-1, 0, 1], [2, 3, 4]]


@pytest.fixture(scope="module")
def bundle():
    return nnc.compile(SOURCE, targets=["native", "generic"])


@pytest.fixture(scope="module", params=["opencl", "reference"])
def model(bundle, request):
    model = nnc.load(bundle, backend=request.param)
    assert model.backend.name == request.param
    return model


def test_describes_its_entries(model):
    assert [e.name for e in model.entries] == ["difference", "accumulate", "dequantize"]
    (q,) = model.entries[2].inputs
    assert (q.name, q.dtype, q.shape) == ("q", np.uint8, (1000000,))
    assert (q.scales, q.zero_points) == ((0.5,), (3,))


def test_inputs_by_position_and_name(model):
    for (y,) in model(A, B), model(A, b=B), model(b=B, a=A), model(right=B, left=A):
        assert_array_equal(y, DIFFERENCE)


def test_converts_other_layouts_and_types(model):
    for a in np.asfortranarray(A), A.astype(">f8"), A.tolist(), A.repeat(2, 1)[:, ::2]:
        assert_array_equal(model(a, B)[0], DIFFERENCE)


def test_wrong_calls(model):
    for args, named in [
        ((A,), {}),
        ((A, B, B), {}),
        ((A, B), {"a": A}),
        ((A,), {"c": B}),
    ]:
        with pytest.raises(TypeError, match="takes the inputs"):
            model(*args, **named)
    with pytest.raises(ValueError, match=r"'a' has shape \(2, 3\), not \(3, 2\)"):
        model(A.T, B)
    for values in [0.5, 1], [2**40, 1]:
        with pytest.raises(TypeError, match="cannot hold"):
            model.run([values], entry="accumulate")
    with pytest.raises(ValueError, match="no entry 'other'"):
        model.run(entry="other")
    with pytest.raises(ValueError, match="overlaps"):
        model.run([A, B], out=[B])
    with pytest.raises(ValueError, match="is float32"):
        model.run([A, B], out=[np.empty((2, 3), np.int32)])
    with pytest.raises(ValueError, match="contiguous"):
        model.run([A, B], out=[np.empty((3, 2), np.float32).T])


def test_sessions_have_their_own_state(model):
    first, second = model.session(), model.session()
    first.run([[1, 2]], entry="accumulate")
    assert_array_equal(first.run([[1, 2]], entry="accumulate"), [[2, 4]])
    assert_array_equal(second.run([[5, 6]], entry="accumulate"), [[5, 6]])
    first.reset()
    assert_array_equal(first.run([[1, 2]], entry="accumulate"), [[1, 2]])


def test_state_moves_between_sessions(model):
    first, second = model.session(), model.session()
    first.run([[1, 2]], entry="accumulate")
    state = first.get_state()
    assert {name: value.tolist() for name, value in state.items()} == {"total": [1, 2]}
    second.set_state(state)
    assert_array_equal(second.run([[5, 6]], entry="accumulate"), [[6, 8]])
    with pytest.raises(ValueError, match="no variable 'sum'"):
        second.set_state({"sum": [0, 0]})


INHERITED = {}


def in_forked_worker(bundle):
    with pytest.warns(RuntimeWarning, match="forked"):
        loaded = nnc.load(bundle)
    with pytest.raises(nnc.Error, match="forked"):
        nnc.load(bundle, backend="opencl")
    models = loaded, INHERITED.pop("model")
    return [(m(A, B)[0].tolist(), m.backend.name) for m in models]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_pool_answers_in_cpp(bundle):
    INHERITED["model"] = parent = nnc.load(bundle)
    parent(A, B)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answers = pool.apply_async(in_forked_worker, [bundle]).get(timeout=120)
    assert answers == [(DIFFERENCE, "reference")] * 2
    assert (parent(A, B)[0].tolist(), parent.backend.name) == (DIFFERENCE, "opencl")


def test_threads_take_turns_on_one_session(model):
    session = model.session()
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(
            lambda _: session.run([[1, 0]], entry="accumulate")[0][0], range(200)
        )
        assert sorted(totals) == list(range(1, 201))


def test_copies_no_array(model):
    x, y = np.full(10**6, 9, np.uint8), np.empty(10**6, np.float32)
    tracemalloc.start()
    (result,) = model.run([x], entry="dequantize", out=[y])
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is y
    assert (y == 3).all()
    assert most < x.nbytes / 10


def test_a_run_lets_other_threads_in(model):
    """With switching turned off, the other thread runs only if the GIL is released."""
    x, y = np.zeros(10**6, np.uint8), np.empty(10**6, np.float32)
    gate, entered = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: entered.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        # Below the wrapper, since NumPy releases the GIL too.
        assert any(model._session.run(2, [x], [y]) or entered for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_cache_goes_by_content(bundle, cache, tmp_path):
    built = (bundle / "manifest.fb").stat().st_mtime_ns
    (tmp_path / "copy").write_bytes(SOURCE)
    assert nnc.compile(tmp_path / "copy", targets=["native", "generic"]) == bundle
    assert (bundle / "manifest.fb").stat().st_mtime_ns == built
    assert cache in bundle.parents


@pytest.mark.filterwarnings("ignore:nnc. there is no C")
def test_the_cache_evicts_what_was_not_asked_for_longest(monkeypatch, tmp_path):
    def compile_one(name):
        source = b"entry @%s(%%x: f32[1]) { return %%x }" % name
        return nnc.compile(source, targets="generic")

    monkeypatch.setenv("NNC_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    first, second = compile_one(b"a"), compile_one(b"b")
    size = sum(file.stat().st_size for file in first.iterdir())
    monkeypatch.setattr(nnc._compiler, "CACHE_BYTES", size * 5 // 2)
    os.utime(first, (1, 1))
    os.utime(second, (2, 2))
    assert compile_one(b"a") == first
    third = compile_one(b"c")
    assert {path.with_suffix("") for path in first.parent.iterdir()} == {first, third}


NEGATION = b"entry @f(%x: f32[1]) { %y = neg(%x) return %y }"


def negates(bundle):
    return nnc.load(bundle, backend="reference")([2])[0].tolist() == [-2]


def test_the_cache_rebuilds_a_damaged_entry(monkeypatch, tmp_path):
    def replace_by_a_file(bundle):
        shutil.rmtree(bundle)
        bundle.write_text("a file")

    monkeypatch.setenv("NNC_CACHE_DIR", str(tmp_path))
    bundle = nnc.compile(NEGATION, targets="generic")
    for damage in [
        lambda bundle: (bundle / "generic.cl").write_text("edited"),
        lambda bundle: (bundle / "manifest.fb").unlink(),
        replace_by_a_file,
    ]:
        damage(bundle)
        assert nnc.compile(NEGATION, targets="generic") == bundle
        assert negates(bundle)


def test_compiles_without_a_cache(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NNC_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.warns(RuntimeWarning, match="cannot use the cache.*Not a directory"):
        assert negates(nnc.compile(NEGATION, targets="generic"))


def test_the_cache_follows_a_models_file_of_weights(tmp_path):
    def build():
        return nnc.compile(tmp_path / "model.onnx", targets="generic")

    graph = Graph()
    weights = Stored.external(B, location="w.bin")
    graph.output(graph.add("Mul", graph.input("x", "float32", A.shape), weights))
    (tmp_path / "model.onnx").write_bytes(graph.model())
    B.tofile(tmp_path / "w.bin")
    before = build()
    (tmp_path / "unrelated.bin").touch()
    assert build() == before
    (2 * B).tofile(tmp_path / "w.bin")
    assert_array_equal(nnc.load(build(), backend="reference")(A), [2 * A])


def test_notes_become_warnings_also_from_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    for output in tmp_path / "bundle", None, None:
        with pytest.warns(RuntimeWarning, match="nnc: there is no C.. compiler"):
            nnc.compile(NEGATION, output, targets="generic")


def test_flags_reach_the_compiler(tmp_path):
    source = b"entry @f(%x: f32[1, 3]) { %y = neg(%x) return %y }"
    flags = {"targets": ["generic"], "batch": 2, "input_shapes": {"x": (1, 5)}}
    model = nnc.load(
        nnc.compile(source, tmp_path / "bundle", **flags), backend="opencl"
    )
    assert (model.outputs[0].shape, model.backend.target) == ((2, 5), "generic")


def test_open_extents():
    model = nnc.load(nnc.compile(NEGATION, input_shapes={"x": [(1, 4)]}))
    assert (model.inputs[0].min_shape, model.inputs[0].shape) == ((1,), (4,))
    assert model.output_shapes([(3,)]) == [(3,)]
    for x in [1, 2, 3], [4], [5, 6, 7, 8]:
        assert_array_equal(model(x), -np.float32([x]))
    with pytest.raises(ValueError, match=r"has shape \(1,\) to \(4,\), not \(5,\)"):
        model([0] * 5)


def test_dims_fix_an_onnx_model():
    graph = Graph()
    graph.output(graph.add("Neg", graph.input("x", "float32", ("rows", 3))))
    (result,) = nnc.load(nnc.compile(graph.model(), dims={"rows": 2}))(A)
    assert_array_equal(result, -A)


@pytest.mark.parametrize("inputs", [[A, 2], {"x": A}])
def test_examples_fix_an_onnx_model(inputs):
    graph = Graph()
    x = graph.input("x", "float32", ("rows", "columns"))
    graph.output(graph.add("Mul", x, graph.input("gain", "float32", ())))
    (result,) = nnc.load(nnc.compile(graph.model(), inputs=inputs))(A, 2)
    assert_array_equal(result, 2 * A)


def test_keep_fp32_cures_an_overflow():
    source = b"""entry @f(%x: f32[1, 8]) {
        %w: f32[2, 8] = 1
        %y = fully_connected(%x, %w)
        return %y }"""
    x = np.float32([[1e5, 1, 0, 0, 0, 0, 0, 0]])
    flags = {"targets": "generic", "precision": "fp16"}
    with pytest.raises(nnc.Error, match='--keep-fp32 "x"'):
        nnc.load(nnc.compile(source, **flags), backend="opencl")(x)
    model = nnc.load(nnc.compile(source, keep_fp32=["x"], **flags), backend="opencl")
    np.testing.assert_array_equal(np.ravel(model(x)), [100001, 100001])


def test_failures(bundle, tmp_path):
    with pytest.raises(nnc.Error, match="no target"):
        nnc.compile(SOURCE, targets="abacus")
    with pytest.raises(FileNotFoundError):
        nnc.compile(tmp_path / "missing")
    with pytest.raises(nnc.Error, match=str(tmp_path)) as caught:
        nnc.load(tmp_path)
    assert caught.value.status == 2
    with pytest.raises(nnc.Error, match="abacus"):
        nnc.load(bundle, device="abacus")


def test_command():
    command = [sys.executable, "-B", "-m", "nnc"]
    version = subprocess.check_output([*command, "--version"], text=True)
    assert version == f"nnc {nnc.__version__}\n"
    assert subprocess.run(command, capture_output=True).returncode == 2
