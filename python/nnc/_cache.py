"""The cache of compiled bundles, which processes share.

An entry is a bundle `KEY` with the compiler's notes in `KEY.notes`. The notes are
written last, so an entry without them is incomplete.
"""

import atexit
import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from nnc import _runtime
from nnc._error import Error

PathLike = str | os.PathLike[str]

KEY_DIGITS = 32
MAX_BYTES = 8 << 30

# NNC_BACKEND_REFERENCE and NNC_INVALID_BUNDLE.
_REFERENCE, _INVALID_BUNDLE = 2, 2


def _folder() -> Path:
    if named := os.environ.get("NNC_CACHE_DIR"):
        return Path(named, "bundles")
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nnc/bundles"
    )


@functools.cache
def _temporary_folder() -> Path:
    """Lasts until this process ends; a forked child shares it."""
    folder, owner = tempfile.mkdtemp(prefix="nnc-bundles-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def _notes_if_intact(bundle: Path) -> str | None:
    try:
        notes = bundle.with_suffix(".notes").read_text("utf-8", "replace")
    except OSError:
        return None
    try:
        _runtime.Model(os.fsencode(bundle), _REFERENCE, "")
    except Error as error:
        # A bundle whose C++ fallback is not built is intact all the same.
        if error.status == _INVALID_BUNDLE:
            return None
    # The time of an entry is that of its last use. A cache may be read-only.
    with contextlib.suppress(OSError):
        os.utime(bundle)
    return notes


def _remove(bundle: Path) -> None:
    bundle.with_suffix(".notes").unlink(missing_ok=True)
    if bundle.is_symlink() or not bundle.is_dir():
        bundle.unlink(missing_ok=True)
        return
    # It vanishes whole, and the compiler would remove what a kill left.
    scratch = tempfile.mkdtemp(prefix=".nnc-scratch-", dir=bundle.parent)
    shutil.rmtree(bundle.rename(scratch), ignore_errors=True)


def _evict(newest: Path) -> None:
    """Removes the other bundles that were not asked for longest, beyond the limit."""
    # Another process may be removing them too.
    with contextlib.suppress(OSError):
        bundles = newest.parent.glob("[0-9a-f]" * KEY_DIGITS)
        total = 0
        for bundle in sorted(bundles, key=os.path.getmtime, reverse=True):
            total += sum(file.stat().st_size for file in bundle.glob("*"))
            if total > MAX_BYTES and bundle != newest:
                _remove(bundle)
                bundle.with_suffix(".lock").unlink(missing_ok=True)


def _find_or_build_in(
    folder: Path, key: str, build: Callable[[Path], str]
) -> tuple[Path, str]:
    bundle = folder / key
    if (notes := _notes_if_intact(bundle)) is not None:
        return bundle, notes
    folder.mkdir(parents=True, exist_ok=True)
    with bundle.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if (notes := _notes_if_intact(bundle)) is None:
                _remove(bundle)
                notes = build(bundle)
                bundle.with_suffix(".notes").write_text(notes, "utf-8")
        finally:
            # A child that was forked meanwhile would keep the lock open.
            fcntl.flock(lock, fcntl.LOCK_UN)
    _evict(bundle)
    return bundle, notes


def find_or_build(key: str, build: Callable[[Path], str]) -> tuple[Path, str]:
    """A bundle and its notes. If it is missing or damaged, `build` writes it to the
    path that it is given, and returns the notes.
    """
    try:
        return _find_or_build_in(_folder(), key, build)
    except Error:
        raise
    # RuntimeError says that there is no home directory.
    except (OSError, RuntimeError) as error:
        found = _find_or_build_in(_temporary_folder(), key, build)
        warnings.warn(
            f"nnc: cannot use the cache of bundles ({error}), so this one is "
            "temporary; set NNC_CACHE_DIR to a writable folder",
            RuntimeWarning,
            stacklevel=3,
        )
        return found
