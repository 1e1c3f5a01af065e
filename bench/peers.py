"""The peers, each timed in a process of its own.

They all get ready at once, which is most of the wait, and are then timed in turn.
"""

import fcntl
import importlib
import importlib.metadata
import importlib.util
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from bench import networks
from bench.case import Case

Call = Callable[[], object]
SPAWN = multiprocessing.get_context("spawn")


@dataclass
class Setting:
    threads: int
    lock_file: Path

    @contextmanager
    def device_lock(self) -> Iterator[None]:
        """Held while using the device, so that a peer can tune itself undisturbed.

        It is a file's lock because a process that crashes must release it.
        """
        with self.lock_file.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


class Peer(NamedTuple):
    """`function` of `module` readies a case and returns one blocking inference."""

    package: str
    module: str
    function: str
    # The one precision that it is timed in; None if it runs nnc's own file.
    precision: str | None
    # An older major version counts as missing.
    least_version: int = 0

    @property
    def reads_file(self) -> bool:
        return self.precision is None

    def installed(self) -> bool:
        if importlib.util.find_spec(self.package) is None:
            return False
        return not self.least_version or self.major_version() >= self.least_version

    def major_version(self) -> int:
        return int(importlib.metadata.version(self.package).partition(".")[0])

    def counterpart(self, case: Case) -> Case | None:
        """What this peer runs for comparison with `case`, if anything."""
        if self.precision is None:
            return case
        if not networks.exists(case.network):
            return None
        return replace(case, precision=self.precision, model=Path())


PEERS = {
    "cudnn": Peer("torch", "bench.torch_peer", "cudnn", "fp16", 2),
    "torch.compile": Peer("torch", "bench.torch_peer", "compiled", "fp16", 2),
    "xnnpack": Peer("tensorflow", "bench.xnnpack_peer", "prepare", None),
    "tinygrad": Peer("tinygrad", "bench.tinygrad_peer", "prepare", "fp32"),
}

# The state of a worker process.
_call: Call


def _prepare(peer: Peer, case: Case, setting: Setting) -> None:
    global _call
    _call = getattr(importlib.import_module(peer.module), peer.function)(case, setting)


def median_ms(call: Call, seconds: float) -> float:
    times: list[float] = []
    call()
    deadline = time.perf_counter() + seconds
    while len(times) < 10 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _median_ms(seconds: float) -> float:
    return median_ms(_call, seconds)


class Worker:
    def __init__(self, peer: Peer, case: Case, setting: Setting) -> None:
        self.process = ProcessPoolExecutor(1, SPAWN)
        self.ready = self.process.submit(_prepare, peer, case, setting)

    def median_ms(self, seconds: float) -> float:
        return self.process.submit(_median_ms, seconds).result()
