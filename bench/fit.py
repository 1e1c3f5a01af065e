"""Fits the cost model's weights to the times that bench/sweep.py has measured.

The compiler gives each schedule's features anew, so a change to a feature needs no
device. The fit is non-negative least squares on the relative error, in which a
schedule counts the more the closer it is to its layer's best. Without --write, this
only reports how well the compiler's present weights rank the measured schedules.

It needs SciPy.
"""

import argparse
import fnmatch
import os
import re
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.stats import spearmanr

from bench.layers import Layer, all_layers
from bench.sweep import DEFAULT_TIMES, call_json

FEATURES_FILE = Path(__file__).parents[1] / "include/compiler/Target/CostFeatures.def"
WEIGHTS_FILE = Path(__file__).parents[1] / "lib/Target/CostWeights.def"
# These have features of their own. With the weights of an unfitted target, the
# others already give a fair estimate, which holds far from the measured layers too.
PIPELINED_KINDS = ["MatrixGemm", "AsyncGemm", "Attention", "AsyncAttention"]
OTHER_KINDS = ["RegisterGemm", "PlainGemm", "DirectGemm"]
UNFITTED = {"Bottleneck": 1.0, "Latency": 1.0}
# How much of those weights stays in the fit of the other kinds.
SHRINKAGE = {"generic": 0.1, "nvidia": 0.3}
MIN_SAMPLES = 100
# How much more the differences within a layer count than the times themselves.
RANKING_WEIGHT = 2


class Sample(NamedTuple):
    target: str
    kind: str
    choice: str
    features: list[float]
    # In cycles, without the launch.
    measured: float
    expected: float
    launch: float


def samples_of(layer: Layer, nnc_test: str, times: Path, folder: Path) -> list[Sample]:
    kernels = call_json(nnc_test, "sweep", *layer.write(folder), "--tuning", times)
    return [Sample(*(kernel[field] for field in Sample._fields)) for kernel in kernels]


def collect(nnc_test: str, times: Path, only: str) -> dict[str, list[Sample]]:
    layers = [layer for layer in all_layers() if fnmatch.fnmatch(layer.name, only)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        found = pool.map(
            lambda x: samples_of(x, nnc_test, times, Path(scratch)), layers
        )
        samples = {x.name: own for x, own in zip(layers, found, strict=True)}
    # A changed stage has a new key, and its kind would lose its weights unnoticed.
    if missing := [name for name, own in samples.items() if not own]:
        raise SystemExit(f"{times} has no times for {', '.join(missing)}")
    return samples


def equations_of(samples: list[Sample]) -> NDArray[np.float64]:
    """Rows of features and a time, for one kind of kernel on one layer."""
    rows = np.array([[*s.features, s.measured] for s in samples])
    totals = np.array([s.measured + s.launch for s in samples])
    closeness = (totals.min() / totals) ** 2
    mean = np.average(rows, axis=0, weights=closeness**2)
    scale = (closeness / totals)[:, None]
    return np.concatenate([rows * scale, (rows - mean) * scale * RANKING_WEIGHT])


def fit(layers: dict[str, list[Sample]]) -> dict[tuple[str, str], list[float]]:
    groups = defaultdict(list)
    for samples in layers.values():
        for key in sorted({(s.target, s.kind) for s in samples}):
            groups[key].append([s for s in samples if (s.target, s.kind) == key])
    names = re.findall(
        r"^NNC_FEATURE\((\w+)\)", FEATURES_FILE.read_text(), re.MULTILINE
    )
    unfitted = np.array([UNFITTED.get(name, 0) for name in names])
    weights = {}
    for (target, kind), own in groups.items():
        is_other = kind in OTHER_KINDS and sum(map(len, own)) >= MIN_SAMPLES
        if kind in PIPELINED_KINDS or is_other:
            rows = np.concatenate([equations_of(samples) for samples in own])
            best = nnls(rows[:, :-1], rows[:, -1])[0]
            share = SHRINKAGE[target] * is_other
            weights[target, kind] = list(best * (1 - share) + unfitted * share)
    return dict(sorted(weights.items()))


def rank_correlation(samples: list[Sample]) -> float:
    measured, expected = [s.measured for s in samples], [s.expected for s in samples]
    return float(spearmanr(measured, expected)[0])


def regret(samples: list[Sample]) -> float:
    """The time of the schedule that the model ranks first, over the best one's."""
    chosen = min(samples, key=lambda s: s.expected)
    return (chosen.measured + chosen.launch) / min(
        s.measured + s.launch for s in samples
    )


def write_weights(weights: dict[tuple[str, str], list[float]]) -> None:
    """Replaces the rows of these kinds, and keeps the others."""
    lines = WEIGHTS_FILE.read_text().splitlines()
    heading = [line for line in lines if line.startswith("//")]
    rows = lines[len(heading) :]
    for (target, kind), values in weights.items():
        start = f'NNC_WEIGHTS("{target}", {kind}, '
        rows = [row for row in rows if not row.startswith(start)]
        rows.append(start + ", ".join(f"{value:.3g}" for value in values) + ")")
    WEIGHTS_FILE.write_text("\n".join(heading + sorted(rows)) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.fit", description=__doc__)
    parser.add_argument("--nnc-test", default="build/bin/nnc-test")
    parser.add_argument("--times", type=Path, default=DEFAULT_TIMES)
    parser.add_argument("only", nargs="?", default="*", help="a pattern of layers")
    parser.add_argument(
        "--write", action="store_true", help=f"write {WEIGHTS_FILE.name}"
    )
    args = parser.parse_args()
    layers = collect(args.nnc_test, args.times, args.only)
    if args.write:
        weights = fit(layers)
        write_weights(weights)
        for samples in layers.values():
            for i, s in enumerate(samples):
                if own := weights.get((s.target, s.kind)):
                    samples[i] = s._replace(expected=float(np.dot(own, s.features)))
    print(f"{'layer':<44} samples  correlation  regret")
    for name, samples in layers.items():
        figures = f"{rank_correlation(samples):12.2f} {regret(samples):7.2f}"
        print(f"{name:<44} {len(samples):7} {figures}")
    correlation = np.mean([rank_correlation(s) for s in layers.values()])
    mean_regret = np.mean([regret(s) for s in layers.values()])
    print(f"{'mean':<52} {correlation:12.2f} {mean_regret:7.2f}")


if __name__ == "__main__":
    main()
