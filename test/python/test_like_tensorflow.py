"""nnc.Interpreter beside tf.lite.Interpreter, on models from TensorFlow's converter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import nnc

tf = pytest.importorskip("tensorflow")


def both(content):
    reference = tf.lite.experimental.OpResolverType.BUILTIN_REF
    arguments = {"model_content": content, "experimental_op_resolver_type": reference}
    # On OpenCL, whose driver must live in one process with TensorFlow's LLVM.
    ours = nnc.Interpreter(**arguments, backend="opencl")
    return ours, tf.lite.Interpreter(**arguments)


def details(interpreter):
    """Without `block_size`, which LiteRT added after TensorFlow 2.19."""
    ends = interpreter.get_input_details(), interpreter.get_output_details()
    for end in ends:
        for tensor in end.values() if isinstance(end, dict) else end:
            tensor["quantization_parameters"].pop("block_size", None)
    return ends


def test_digits():
    with open("examples/digits/digits.tflite", "rb") as file:
        ours, theirs = both(file.read())
    assert_equal(details(ours), details(theirs))
    image = np.random.default_rng(0).integers(256, size=(1, 28, 28, 1), dtype=np.uint8)
    results = []
    for interpreter in ours, theirs:
        interpreter.allocate_tensors()
        (x,), (y,) = details(interpreter)
        interpreter.set_tensor(x["index"], image)
        interpreter.invoke()
        results.append(interpreter.get_tensor(y["index"]))
    assert_equal(*results)


class Tally(tf.Module):
    def __init__(self):
        self.total = tf.Variable(tf.zeros(3))

    @tf.function(input_signature=[tf.TensorSpec((None, 3)), tf.TensorSpec(())])
    def add(self, rows, gain):
        self.total.assign_add(gain * tf.reduce_sum(rows, 0))
        return {"total": self.total + 0, "scaled": gain * rows}

    @tf.function(input_signature=[tf.TensorSpec((3,))])
    def compare(self, limit):
        return {"margin": limit - self.total}


def test_signatures_share_state_and_resize(tmp_path):
    module = Tally()
    signatures = {"add": module.add, "compare": module.compare}
    tf.saved_model.save(module, str(tmp_path), signatures)
    ours, theirs = both(
        tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    )
    assert ours.get_signature_list() == theirs.get_signature_list()
    add = {"rows": np.float32([[1, 2, 3], [4, 5, 6]]), "gain": np.float32(0.5)}
    compare = {"limit": np.float32([9, 8, 7])}
    for key, inputs in [("add", add), ("add", add), ("compare", compare)]:
        runners = [i.get_signature_runner(key) for i in (ours, theirs)]
        got, want = (runner(**inputs) for runner in runners)
        assert list(got) == list(want)
        for name in want:
            assert_allclose(got[name], want[name], rtol=1e-6)
        assert_equal(*map(details, runners))
