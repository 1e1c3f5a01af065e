"""Runs the compiler, and keeps a cache of its bundles."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from nnc._error import Error

PathLike = str | os.PathLike[str]
Precision = Literal["fp32", "fp16"]

PROGRAM = Path(__file__).parent / "bin" / "nnc"
MAX_CACHE_BYTES = 8 << 30


def _cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("NNC_CACHE_DIR") or caches / "nnc") / "bundles"


def _cache_key(content: bytes, flags: list[str], tuning: PathLike | None) -> str:
    """Covers all that goes into a bundle, the very build of the compiler included."""
    build = PROGRAM.stat()
    recipe = repr((flags, os.environ.get("CXX"), build.st_size, build.st_mtime_ns))
    parts = [content, recipe.encode(), Path(tuning).read_bytes() if tuning else b""]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:32]


def _evict(newest: Path) -> None:
    """Removes the other bundles that were not asked for longest, beyond the limit."""
    # Another process may be removing them too.
    with contextlib.suppress(FileNotFoundError):
        bundles = newest.parent.glob("[0-9a-f]" * len(newest.name))
        total = 0
        for bundle in sorted(bundles, key=os.path.getmtime, reverse=True):
            total += sum(file.stat().st_size for file in bundle.iterdir())
            if total > MAX_CACHE_BYTES and bundle != newest:
                # It vanishes whole, and the compiler would remove what a kill left.
                shutil.rmtree(
                    bundle.rename(bundle.with_name(f".nnc-scratch-{bundle.name}"))
                )
                bundle.with_suffix(".lock").unlink(missing_ok=True)


def _run(model: PathLike | bytes, bundle: Path, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model") if isinstance(model, bytes) else Path(model)
        if isinstance(model, bytes):
            path.write_bytes(model)
        done = subprocess.run(
            [PROGRAM, "compile", path.absolute(), "-o", bundle.absolute(), *flags],
            capture_output=True,
            text=True,
            errors="replace",
        )
    if done.returncode:
        message = done.stderr.strip().removeprefix("nnc: error: ")
        raise Error(message or f"the compiler ended with status {done.returncode}")


def compile(
    model: PathLike | bytes,
    output: PathLike | None = None,
    *,
    targets: str | Sequence[str] = (),
    precision: Precision | None = None,
    keep_fp32: str | Sequence[str] = (),
    batch: int | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    tuning: PathLike | None = None,
) -> Path:
    """Compiles a model, given by path or as bytes, and returns the bundle's folder.

    Without `output` the bundle goes to a cache, and the next call finds it there. The
    other arguments are the flags of `nnc compile`.
    """
    options = {
        "target": (targets if isinstance(targets, str) else ",".join(targets)) or None,
        "precision": precision,
        "batch": batch,
        "tuning": tuning and os.fspath(tuning),
    }
    flags = [
        f"--{name}={value}" for name, value in options.items() if value is not None
    ]
    for name in [keep_fp32] if isinstance(keep_fp32, str) else keep_fp32:
        flags.append(f"--keep-fp32={name}")
    for name, shape in (input_shapes or {}).items():
        flags.append(f"--input-shape={name}={'x'.join(map(str, shape))}")
    if output is not None:
        _run(model, Path(output), flags)
        return Path(output)

    content = model if isinstance(model, bytes) else Path(model).read_bytes()
    bundle = _cache_folder() / _cache_key(content, flags, tuning)
    # A bundle appears whole or not at all; the lock only saves a second compilation.
    if not bundle.exists():
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with bundle.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not bundle.exists():
                _run(model, bundle, flags)
        _evict(bundle)
    # A cache may be read-only.
    with contextlib.suppress(OSError):
        os.utime(bundle)
    return bundle
