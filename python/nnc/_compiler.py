"""Calls the compiler's library, nnc/compiler.h."""

import ctypes
import functools
import json
import os
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nnc._error import Error

PathLike = str | os.PathLike[str]
Precision = Literal["fp32", "fp16"]
# An extent, or the least and the greatest that a run may give it.
Extent = int | tuple[int, int]

PROGRAM = Path(__file__).parent / "bin" / "nnc"
LIBRARIES = Path(__file__).parent / "lib"

# nnc_compile_options.cache_bytes, where zero is the library's default.
CACHE_BYTES = 0
_TO_CACHE, _TO_FOLDER = 0, 1


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("flags", POINTER(c_char_p)),
        ("flag_count", c_size_t),
        ("device", c_char_p),
        ("destination", c_int),
        ("output", c_char_p),
        ("cache_directory", c_char_p),
        ("cache_bytes", c_uint64),
    )


class _Result(ctypes.Structure):
    """The fields of nnc_compile_result up to the last one that is read here."""

    _fields_ = (
        ("status", c_int),
        ("error", c_char_p),
        ("path", c_char_p),
        ("was_cached", c_int),
        ("file_count", c_size_t),
        ("files", c_void_p),
        ("note_count", c_size_t),
        ("notes", POINTER(c_char_p)),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARIES / "libnnc_compiler.so"))
    library.nnc_compile.restype = library.nnc_compile_file.restype = POINTER(_Result)
    return library


@functools.cache
def _native_target() -> str:
    """Asks another process: once this one opens OpenCL, its forked children cannot."""
    done = subprocess.run([PROGRAM, "devices", "--json"], capture_output=True)
    if done.returncode:
        raise Error(f"`nnc devices` ended with status {done.returncode}")
    return str(json.loads(done.stdout)["native_target"])


def _resolve(targets: str | Sequence[str]) -> str:
    names = targets if isinstance(targets, str) else ",".join(targets)
    return ",".join(
        _native_target() if name == "native" else name
        for name in (names or "native,generic").split(",")
    )


def _spell(extent: Extent) -> str:
    return "..".join(map(str, extent)) if isinstance(extent, tuple) else str(extent)


def _shapes_of(
    inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike],
) -> Mapping[str, Sequence[Extent]]:
    """By the names that --input-shape takes. A scalar has nothing to set."""
    if isinstance(inputs, np.ndarray):
        raise TypeError("inputs must be a list or a dict of arrays, not one array")
    if not isinstance(inputs, Mapping):
        inputs = {f"#{i}": x for i, x in enumerate(inputs)}
    return {name: np.shape(x) for name, x in inputs.items() if np.ndim(x)}


def _c_text(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null byte")
    return encoded


def _call(
    model: PathLike | bytes, output: PathLike | None, flags: list[str]
) -> tuple[Path, list[str]]:
    """Returns the bundle and the compiler's notes."""
    options = _Options(
        size=ctypes.sizeof(_Options),
        flags=(c_char_p * len(flags))(*map(_c_text, flags)),
        flag_count=len(flags),
        destination=_TO_CACHE if output is None else _TO_FOLDER,
        output=None if output is None else _c_text(output),
        cache_bytes=CACHE_BYTES,
    )
    library, given = _library(), ctypes.byref(options)
    if isinstance(model, bytes):
        answer = library.nnc_compile(model, c_size_t(len(model)), given)
    else:
        if output is None:
            os.stat(model)  # A missing file raises FileNotFoundError.
        answer = library.nnc_compile_file(_c_text(model), given)
    if not answer:
        raise MemoryError
    try:
        result = answer.contents
        if result.status:
            raise Error(result.error.decode(errors="replace"))
        notes = result.notes[: result.note_count]
        bundle = Path(os.fsdecode(result.path))
        return bundle, [note.decode(errors="replace") for note in notes]
    finally:
        library.nnc_compile_release(answer)


def compile(
    model: PathLike | bytes,
    output: PathLike | None = None,
    *,
    targets: str | Sequence[str] = (),
    precision: Precision | None = None,
    keep_fp32: str | Sequence[str] = (),
    batch: int | None = None,
    input_shapes: Mapping[str, Sequence[Extent]] | None = None,
    dims: Mapping[str, Extent] | None = None,
    inputs: Sequence[ArrayLike] | Mapping[str, ArrayLike] = (),
    max_extent: int | None = None,
    cache_length: int | None = None,
    tuning: PathLike | None = None,
) -> Path:
    """Compiles a model, given by path or as bytes, and returns the bundle's folder.

    Without `output` the bundle goes to a cache, and the next call finds it there.
    `inputs`, by position or by name, are examples whose shapes the model takes. The
    other arguments are the flags of `nnc compile`. Each of the compiler's notes is a
    `RuntimeWarning`, also when the bundle comes from the cache.
    """
    options = {
        "target": _resolve(targets),
        "precision": precision,
        "batch": batch,
        "max-extent": max_extent,
        "cache-length": cache_length,
        "tuning": tuning and os.fspath(tuning),
    }
    flags = [
        f"--{name}={value}" for name, value in options.items() if value is not None
    ]
    for name in [keep_fp32] if isinstance(keep_fp32, str) else keep_fp32:
        flags.append(f"--keep-fp32={name}")
    examples = _shapes_of(inputs)
    if examples and (input_shapes or dims):
        raise ValueError("give either inputs, or input_shapes and dims")
    for name, shape in (input_shapes or examples).items():
        flags.append(f"--input-shape={name}={'x'.join(map(_spell, shape))}")
    flags += [f"--dim={name}={_spell(extent)}" for name, extent in (dims or {}).items()]
    bundle, notes = _call(model, output, flags)
    for note in notes:
        warnings.warn(f"nnc: {note}", RuntimeWarning, stacklevel=2)
    return bundle
