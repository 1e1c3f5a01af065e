"""Prepares all cases in parallel, checks them, then times them in turn."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np

from bench import networks
from bench.case import Case, Result
from bench.export import export
from bench.peers import PEERS, SPAWN, Setting, Worker
from bench.subject import Nnc, NncError
from utils.tflite_writer import Array

# The largest difference allowed, as a share of the expected output's peak.
TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2, "int8": 0.0}

T = TypeVar("T")
Samples = list[Array]
_START = time.monotonic()


def note(message: str) -> None:
    seconds = time.monotonic() - _START
    print(f"[{seconds:3.0f} s] {message}", file=sys.stderr, flush=True)


def _in_process(function: Callable[..., T], *arguments: object) -> T:
    """A process for each call, so that a crash takes no other work with it."""
    with ProcessPoolExecutor(1, SPAWN) as process:
        return process.submit(function, *arguments).result()


def _write_model(case: Case) -> Samples:
    network = networks.build(case.network)
    model = export(network, int8=case.precision == "int8")
    case.model.write_bytes(model.serialize())
    q, samples = model.inputs[0].quantization, networks.samples(network)
    return [q.encode(x, "int8") for x in samples] if q else samples


def _own_models(cases: list[Case]) -> dict[Path, Case]:
    """One case for each file that the benchmark writes."""
    return {case.model: case for case in cases if networks.exists(case.network)}


def write_models(
    cases: list[Case], pool: ThreadPoolExecutor
) -> dict[Path, Future[Samples]]:
    """Starts to write the .tflite files. Each gives its samples as it takes them."""
    return {
        model: pool.submit(_in_process, _write_model, case)
        for model, case in _own_models(cases).items()
    }


def _torch_reference(name: str, setting: Setting) -> Array:
    from bench.torch_peer import reference

    return reference(networks.build(name), setting)


class Measurement:
    """Has a result for each case and each compiler."""

    def __init__(
        self, compilers: list[Nnc], cases: list[Case], setting: Setting
    ) -> None:
        self.compilers, self.cases, self.setting = compilers, cases, setting
        self.results = {
            (case, nnc): Result(case.label, nnc.label if len(compilers) > 1 else "")
            for case in cases
            for nnc in compilers
        }
        self.samples: dict[Path, Future[Samples]] = {}
        self.expected: dict[Path, Future[Array]] = {}
        self.workers: dict[tuple[str, Case], Worker] = {}
        self.rivals: dict[Case, dict[str, Worker]] = {case: {} for case in cases}

    @contextmanager
    def attempt(self, case: Case, nnc: Nnc) -> Iterator[Result]:
        """A failure ends one result, not the benchmark."""
        result = self.results[case, nnc]
        try:
            yield result
        except Exception as error:
            result.failure = str(error) if isinstance(error, NncError) else repr(error)
            note(f"{result.title}: {result.failure}")

    def start_peers(self, names: list[str]) -> None:
        for case, rivals in self.rivals.items():
            for name in names:
                if counterpart := PEERS[name].counterpart(case):
                    if (name, counterpart) not in self.workers:
                        worker = Worker(PEERS[name], counterpart, self.setting)
                        self.workers[name, counterpart] = worker
                    rivals[name] = self.workers[name, counterpart]

    def compile(self, case: Case, nnc: Nnc) -> None:
        with self.attempt(case, nnc) as result:
            if case.model in self.samples:
                self.samples[case.model].result()
            nnc.compile(case)
            summary = nnc.inspect(case)
            result.launches = summary["launches"]
            result.arena_bytes = summary["arena_bytes"]
            note(f"{result.title}: compiled")

    def expect(self, case: Case) -> Array:
        """The right output for each of the model's samples."""
        if case.precision != "int8" and PEERS["cudnn"].installed():
            return _in_process(_torch_reference, case.network, self.setting)
        samples = self.samples[case.model].result()
        return self.compilers[0].fallback(case.model, samples)

    def check(self, case: Case, nnc: Nnc) -> None:
        with self.attempt(case, nnc) as result:
            samples = self.samples[case.model].result()
            inputs = [networks.draw(items, case.batch) for items in samples]
            expected = self.expected[case.model].result()
            want = networks.draw(expected, case.batch).astype(np.float32)
            got = nnc.run(nnc.bundle(case), inputs, nnc.run_flags)
            if got.shape != want.shape:
                raise NncError(f"wrong output: its shape {got.shape}, not {want.shape}")
            result.error = float(np.abs(got - want).max() / np.abs(want).max())
            if not result.error <= TOLERANCES[case.precision]:
                raise NncError(f"wrong output: off by {result.error:.2g} of its peak")

    def prepare(self, peers: list[str], check: bool, jobs: int) -> None:
        """Does all that comes before the timing, and leaves the machine idle."""
        # The pool starts tasks in order, so a task may wait for an earlier one.
        with ThreadPoolExecutor(jobs) as pool:
            self.samples = write_models(self.cases, pool)
            compilations = [pool.submit(self.compile, *key) for key in self.results]
            if check:
                for model, case in _own_models(self.cases).items():
                    self.expected[model] = pool.submit(self.expect, case)
            self.start_peers([name for name in peers if not PEERS[name].reads_file])
            wait(self.samples.values())
            self.start_peers([name for name in peers if PEERS[name].reads_file])
            # The peers finish tuning before nnc uses the device.
            for (name, case), worker in self.workers.items():
                error = worker.ready.exception()
                state = f"left out: {error!r}" if error else "ready"
                note(f"{case.label}: {name} is {state}")
            wait(compilations)
            for (case, nnc), result in self.results.items():
                if case.model in self.expected and not result.failure:
                    pool.submit(self.check, case, nnc)
        note("prepared")

    def time_peers(self, case: Case, seconds: float) -> Iterator[tuple[str, float]]:
        for name, worker in self.rivals[case].items():
            if not worker.ready.exception():
                try:
                    yield name, worker.median_ms(seconds)
                except Exception as error:
                    note(f"{case.label}: {name} is left out: {error!r}")

    def time(self, case: Case, rounds: int, seconds: float) -> None:
        results = {nnc: self.results[case, nnc] for nnc in self.compilers}
        # A bundle that runs is timed, even if its output is wrong.
        figures: dict[Nnc, list[dict[str, float]]] = {
            nnc: []
            for nnc, result in results.items()
            if not result.failure or result.error is not None
        }
        peer_times: dict[str, list[float]] = defaultdict(list)
        for _ in range(rounds):
            for nnc in list(figures):
                earlier = figures.pop(nnc)
                with self.attempt(case, nnc) as result:
                    latest = nnc.bench(case, seconds)
                    result.device, result.target = latest["device"], latest["target"]
                    figures[nnc] = [*earlier, latest]
            for name, ms in self.time_peers(case, seconds):
                peer_times[name].append(ms)
        peers = {name: statistics.median(ms) for name, ms in peer_times.items()}
        for result in results.values():
            result.peers = peers
        for nnc, turns in figures.items():
            result = results[nnc]
            result.host_ms, result.resident_ms = (
                statistics.median(turn[field] for turn in turns)
                for field in ("median_ms", "resident_median_ms")
            )
            others = "".join(f", {name} {ms:.3f}" for name, ms in peers.items())
            note(f"{result.title}: {result.resident_ms:.3f} ms{others}")
