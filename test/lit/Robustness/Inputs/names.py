"""Does everything twice, with plain and with awkward names. It is given nnc."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from utils import armnn_writer, tflite_writer

AWKWARD = (
    b"*/ /* \\\n#error \r\" ' </script><!-- ../../up ??/ \xff\xc0 \x1b[2J {0} %s %%"
    b" $LIB $(touch made) `touch made`; &amp; \xe2\x80\xa8\\"
)
COMMENT = re.compile(rb"^ *//[ -~]*[ -\[\]-~]\n", re.MULTILINE)
DOT_STRING = re.compile(r'"(\\.|[^"\\\n])*"')


def nnc(*arguments, status=0):
    done = subprocess.run([sys.argv[1], *arguments], capture_output=True)
    assert done.returncode == status, (arguments, done.returncode, done.stderr)
    # Decoding fails unless it is UTF-8.
    assert not re.search("[\0-\t\v-\x1f]", (done.stdout + done.stderr).decode())
    return done.stdout.decode()


def write_tflite(name):
    def tensor(suffix):
        return tflite_writer.Tensor((1, 4), "float32", name=name + suffix)

    model = tflite_writer.Model()
    x = model.input(tensor(b"x"))
    y = model.add("ADD", [x, x], tensor(b"\0y"))
    model.outputs.append(model.add("SOFTMAX", [y], tensor(b""), beta=1.0))
    return model.serialize()


def write_armnn(name):
    network, info = armnn_writer.Network(), armnn_writer.Info((1, 4))
    x = network.input(info, name=name + b"x")
    y = network.add("Addition", [x, x], info, name=name + b"\0y")
    network.output(network.add("Softmax", [y], info, beta=1.0, name=name), name=name)
    return network.serialize()


def observe(write, name):
    """All that the names should have no effect on."""
    folder = Path(write.__name__, os.fsdecode(name.replace(b"/", b"|")))
    folder.mkdir(parents=True)
    model, bundle, page = (str(folder / n) for n in ("-model", "bundle", "page.html"))
    Path(model).write_bytes(write(name))
    seen = {"compile": nnc(model, "-o", bundle, "--target=generic").count("\n")}
    for path in Path(bundle).iterdir():
        if path.name != "manifest.fb":
            text = path.read_bytes()
            seen[path.name] = COMMENT.sub(b"", text)

    for subject in model, bundle:
        kind = Path(subject).name
        (entry,) = json.loads(nnc("inspect", subject, "--json"))["entries"]
        start = name.split(b"\xff")[0].decode()
        assert entry["inputs"][0]["name"].startswith(start), entry
        seen[kind, "summary"] = nnc("inspect", subject).count("\n")
        seen[kind, "operators"] = nnc("inspect", subject, "--operators").count("\n")
        seen[kind, "dot"] = DOT_STRING.sub("", nnc("inspect", subject, "--dot"))
    (folder / "text").write_text(text := nnc("opt", model))
    assert nnc("opt", folder / "text") == text
    seen["stages"] = nnc("opt", model, "--print=stages").count("\n")

    np.save(folder / "input.npy", np.log([[1, 1, 2, 4]], dtype=np.float32) / 2)
    run = "run", bundle, folder / "input.npy", "--backend=reference"
    seen["run"] = nnc(*run).splitlines()[1:]
    nnc(*run, "-o", folder / "out")
    scores = np.load(folder / "out/out0.npy")
    np.testing.assert_allclose(scores, [[1 / 8, 1 / 8, 1 / 4, 1 / 2]], 1e-5)
    seen["verify"] = nnc("verify", bundle).count("\n")
    nnc("run", folder / "missing", status=1)

    quick = "--seconds=0", "--peak-gops=1", "--peak-gbps=1", "--json"
    files = "--html", page, "--trace", folder / "trace.json"
    seen["profile"] = json.loads(nnc("profile", bundle, *quick, *files)).keys()
    seen["trace"] = len(json.loads((folder / "trace.json").read_text())["traceEvents"])
    seen["tags"] = re.findall("<[!/a-z]+", Path(page).read_text())
    seen["files"] = sorted(p.relative_to(folder) for p in folder.rglob("*"))
    return seen


for write in write_tflite, write_armnn:
    plain, awkward = observe(write, b"plain"), observe(write, AWKWARD)
    assert plain.keys() == awkward.keys()
    for key in plain:
        assert plain[key] == awkward[key], (write, key, plain[key], awkward[key])
    assert len(os.listdir(write.__name__)) == 2
assert sorted(os.listdir()) == ["write_armnn", "write_tflite"]
