"""What is timed, and what a timing gives."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """`network` is one of the benchmark's own, or the path of a .tflite file."""

    network: str
    precision: str
    batch: int
    model: Path

    @property
    def label(self) -> str:
        # A file has its own types, which only fp16 changes.
        is_file = self.model == Path(self.network)
        kind = "" if is_file and self.precision == "fp32" else f" {self.precision}"
        return f"{self.network}{kind}, batch {self.batch}"


@dataclass
class Result:
    """One row of the report. Times are medians in milliseconds."""

    label: str
    # The program and its flags, if the run compares several.
    compiler: str = ""
    device: str = ""
    target: str = ""
    launches: int | None = None
    arena_bytes: int | None = None
    host_ms: float | None = None
    resident_ms: float | None = None
    # The largest difference from the expected output, as a share of its peak.
    error: float | None = None
    failure: str = ""
    peers: dict[str, float] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.label} ({self.compiler})" if self.compiler else self.label
