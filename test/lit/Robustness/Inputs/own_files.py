"""Output flags that are aimed at a user's own files."""

import os
import shutil
from pathlib import Path

import numpy as np
from harness import nnc

os.umask(0o022)
os.environ["CXX"] = "none"
MODEL = Path("model.nnir").absolute()
MODEL.write_text("""
entry @two(%x: i32[2]) { %y = add(%x, %x) %z = add(%y, %x) return %y, %z }
entry @one(%x: i32[2]) { return %x }
""")


def compile_to(folder, *flags, status=0):
    return nnc(MODEL, "-o", folder, "--target=generic", *flags, status=status)


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes()
        for p in Path(folder).rglob("*")
        if p.is_file()
    }


def refuses_to_compile(folder, message):
    before = contents(folder)
    assert message in compile_to(folder, status=1)
    assert contents(folder) == before


def mode(path):
    return os.stat(path).st_mode & 0o7777


# A folder stays the same one, with its mode, and private files stay private.
os.mkdir("private", 0o700)
identity = os.stat("private").st_ino
for flags in [], ["--target=cpu", "--embed"], []:
    compile_to("private", *flags)
    assert (mode("private"), os.stat("private").st_ino) == (0o700, identity)
assert "cpu.cl" not in contents("private") and mode("private/generic.cl") & 0o044
os.chmod("private/manifest.fb", 0o640)
compile_to("private", "--target=cpu")
assert {mode(p) & 0o047 for p in Path("private").iterdir()} == {0o040}

os.mkdir("here")
os.chdir("here")
for _ in range(2):
    compile_to(".")
    assert "manifest.fb" in os.listdir(".") and os.getcwd().endswith("here")
os.chdir("..")

# An edit to any source stops a recompile, until the file is gone.
for name in "generic.cl", "reference.cpp", "model.h":
    compile_to("edited", "--embed")
    source = Path("edited", name)
    text = source.read_text()
    source.unlink()
    source.write_text(text + "// mine\n")
    refuses_to_compile("edited", f'{name}" was edited')
    source.unlink()

# A damaged manifest cannot say which files are nnc's.
for name in "main.cpp", "mine.cl", "data.bin", "libmine.so", "generic.cl":
    shutil.rmtree("damaged", ignore_errors=True)
    compile_to("damaged")
    for path, text in (Path("damaged/manifest.fb"), ""), (Path("damaged", name), "x"):
        path.unlink(missing_ok=True)
        path.write_text(text)
    refuses_to_compile("damaged", f'"{name}" may be a file of yours')
    Path("damaged", name).unlink()
    compile_to("damaged")
    assert contents("damaged") == contents("here")

# A flag replaces only a file of the kind that it writes.
profile = "profile", "here", "--seconds=0", "--peak-gops=1", "--peak-gbps=1"
nnc(*profile, "--html=page.html", "--trace=trace.json")
os.chmod("page.html", 0o600)
nnc(*profile, "--html=page.html", "--trace=trace.json")
assert mode("page.html") == 0o600
Path("photo.png").write_bytes(b"\x89PNG mine")
Path("index.html").write_text("<!DOCTYPE html><title>mine</title>")
Path("link").symlink_to("photo.png")
os.mkdir("taken")
Path("taken/out1.npy").write_text("mine")
before = contents(".")
for path in "photo.png", "index.html", "link", MODEL, "here/generic.cl":
    for flag in "--html", "--trace":
        assert "it was left as it is" in nnc(*profile, flag, path, status=1)
    nnc("tune", MODEL, "--budget=0", "-o", path, status=1)
    nnc("run", "here", "--seed=1", "-o", path, status=1)
    compile_to(path, status=1)
nnc(*profile, "--html=trace.json", status=1)
nnc(*profile, "--trace=page.html", status=1)
assert "out1.npy: exists and is not" in nnc(
    "run", "here", "--seed=1", "-o", "taken", status=1
)
assert contents(".") == before

# A run leaves none of an earlier run's outputs, and all other files.
for step in "", "step1", "step2", "step3":
    Path("calls", step).mkdir()
    np.save(Path("calls", step, "in0.npy"), [1, 2])
for command in ["run", "here"], ["opt", MODEL, "--evaluate"]:
    nnc("run", "here", "calls", "-o", "out")
    Path("out/step2/notes.txt").write_text("mine")
    nnc(*command, "calls/step1", "--entry=one", "-o", "out")
    assert sorted(contents("out")) == ["out0.npy", "step2/notes.txt"]
    assert sorted(os.listdir("out")) == ["out0.npy", "step2"]
    assert np.load("out/out0.npy").tolist() == [1, 2]
