"""The folder that holds an output's chunks until all are done, and says which are."""

import io
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import locket
import numpy as np
from numpy.typing import NDArray

from imgsub.files.atomic import atomic_write
from imgsub.files.stores import is_key
from imgsub.scale.work import Facts

_LOCK = "imgsub.lock"  # also the mark of our folders
_RECEIPT = ".done"


def folder_for(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def has_finished_chunks(target: Path) -> bool:
    return any(folder_for(target).glob(f"*/*/*{_RECEIPT}"))


@contextmanager
def workspace(target: Path, key: str) -> Iterator[tuple[Path, bool]]:
    """Yield the folder of the run `key`, and whether another run's work was thrown away.

    It is removed when the block ends, unless an exception leaves finished chunks in it. Each key
    has its own, since workers may still be writing for a client that has died.
    """
    root = folder_for(target)
    if os.path.lexists(root) and (root.is_symlink() or not _is_ours(root)):
        raise ValueError(f"{root} is in the way, and is not imgsub's; move it")
    root.mkdir(exist_ok=True)
    lock = locket.lock_file(root / _LOCK, timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise ValueError(f"another run is writing {target}; wait for it, or stop it") from None
    is_kept = True
    try:
        others = [path for path in root.iterdir() if path.name not in (key, _LOCK)]
        for path in others:
            shutil.rmtree(path, ignore_errors=True)
        (root / key).mkdir(exist_ok=True)
        yield root / key, bool(others)
        is_kept = False
    finally:
        is_kept = is_kept and has_finished_chunks(target)
        if not is_kept:
            shutil.rmtree(root / key, ignore_errors=True)  # the mark goes last
        lock.release()
        if not is_kept:
            shutil.rmtree(root, ignore_errors=True)


def discard(target: Path, key: str) -> None:
    """Remove the workspace of the run `key`, if there is one and it is not in use."""
    if (folder_for(target) / key).is_dir():
        with suppress(OSError, ValueError), workspace(target, key):
            pass


def _is_ours(root: Path) -> bool:
    """A worker that outlives an interrupted run can bring back its folder without the mark."""
    return root.is_dir() and ((root / _LOCK).exists() or all(map(is_key, os.listdir(root))))  # noqa: PTH208


@dataclass(frozen=True)
class Receipt:
    """Says that a chunk is written. Its checksum shows if a crash lost the samples all the same."""

    folder: Path
    name: str

    def write(self, samples: NDArray[Any], facts: Facts) -> None:
        with atomic_write(self._path, overwrite=True, sync=False) as file:
            np.savez(file, allow_pickle=False, checksum=_checksum(samples), **facts)

    def exists(self) -> bool:
        return self._path.exists()

    def facts_if_intact(self, samples: NDArray[Any]) -> Facts | None:
        with suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            facts = dict(np.load(io.BytesIO(self._path.read_bytes()), allow_pickle=False))
            if facts.pop("checksum") == _checksum(samples):
                return facts
        return None

    @property
    def _path(self) -> Path:
        return self.folder / f"{self.name}{_RECEIPT}"


def _checksum(samples: NDArray[Any]) -> int:
    return zlib.crc32(np.ascontiguousarray(samples).data)
