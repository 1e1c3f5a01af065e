"""Compares nnc with ONNX Runtime, with its graph optimizations off."""

import argparse
import fnmatch
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from . import (  # noqa: F401
    attention,
    control,
    elementwise,
    images,
    movement,
    quantized,
    shapes,
)
from .case import RECIPES, Case

TOLERANCE = 1e-4
# How nnc refuses an open extent where it needs to know one.
NEEDS_FIXED = re.compile("fixed|open (shape|axis)|known at compile time|be a constant")


def expected_outputs(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(case.contents(), options)
    return session.run(None, dict(zip(case.inputs, case.values, strict=True)))


def run_nnc(nnc, case, backend, folder):
    model, out = folder / "model.onnx", folder / "out"
    model.write_bytes(case.contents())
    for i, value in enumerate(case.values):
        np.save(folder / f"in{i}.npy", value)
    command = (
        ["opt", model, "--evaluate", folder]
        if backend == "interpreter"
        else ["run", model, folder, "--backend", backend, "--target", "native"]
    )
    subprocess.run(
        [nnc, *command, *case.flags, "-o", out],
        check=True,
        capture_output=True,
        text=True,
    )
    return [np.load(out / f"out{i}.npy") for i in range(len(case.outputs))]


def difference(got, want, steps):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    peak = np.abs(want[np.isfinite(want)]).max(initial=0)
    allowed = TOLERANCE * peak if want.dtype.kind == "f" else steps
    wrong = ~np.isclose(got.astype(float), want.astype(float), 0, allowed, True)
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0].tolist())
    return f"{wrong.sum()} of {want.size} differ; at {at}: {got[at]}, not {want[at]}"


def build(parts):
    case = Case(RECIPES[parts[0][0]].opset)
    for name, seed in parts:
        case.include(name, seed)
    return case


def problems(nnc, parts, backend, is_open, refused):
    """`parts` are recipes' names and seeds, which share one model."""
    case = build(parts)
    if is_open:
        case.open_axes()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            outputs = run_nnc(nnc, case, backend, Path(scratch))
    except subprocess.CalledProcessError as failure:
        if is_open and failure.returncode == 1 and NEEDS_FIXED.search(failure.stderr):
            refused.extend(parts)
            return
        yield f"{parts}, {backend}: exit {failure.returncode}: {failure.stderr.strip()}"
        return
    for (name, seed), got, want in zip(
        case.sources, outputs, expected_outputs(case), strict=True
    ):
        if problem := difference(got, want, RECIPES[name].steps):
            yield f"{name}, seed {seed}, {backend}: {problem}"


def packs(parts, size):
    for opset in sorted({RECIPES[name].opset for name, _ in parts}):
        alike = [part for part in parts if RECIPES[part[0]].opset == opset]
        yield from (alike[i : i + size] for i in range(0, len(alike), size))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nnc", default="build/bin/nnc")
    parser.add_argument("--only", default="*", help="a glob of recipes' names")
    parser.add_argument("--every", type=int, default=1, help="take every Nth recipe")
    parser.add_argument("--seeds", default="0-9", help="FIRST-LAST, or one seed")
    parser.add_argument("--pack", type=int, default=20, help="graphs in one model")
    parser.add_argument(
        "--backend",
        default="interpreter",
        choices=["interpreter", "opencl", "reference"],
    )
    parser.add_argument(
        "--open", action="store_true", help="make an extent of each graph a range"
    )
    parser.add_argument("--write", type=Path, help="only write the models here")
    args = parser.parse_args()
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)

    first, _, last = args.seeds.partition("-")
    names = fnmatch.filter(RECIPES, args.only)[:: args.every]
    if not names:
        parser.error("no recipe matches")
    seeds = range(int(first), int(last or first) + 1)
    parts = [(name, seed) for name in names for seed in seeds]
    if args.write:
        args.write.mkdir(parents=True, exist_ok=True)
        for name, seed in parts:
            contents = build([(name, seed)]).contents()
            (args.write / f"{name}-{seed}.onnx").write_bytes(contents)
        return 0
    count, refused = 0, []
    for pack in packs(parts, 1 if args.open else args.pack):
        for problem in problems(args.nnc, pack, args.backend, args.open, refused):
            print(problem, flush=True)
            count += 1
    print(f"{len(parts)} graphs, {len(refused)} need fixed extents, {count} problems")
    # A compiler that refused every open extent would otherwise pass.
    return int(count > 0 or len(refused) > len(parts) / 2)


sys.exit(main())
