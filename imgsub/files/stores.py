"""What can be told about Zarr stores and large files without opening them for real."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

#: The attribute by which a Zarr store is known as our output.
MARK = "imgsub"
ZARR_REFUSAL = "only imgsub denoise and imgsub inpaint read Zarr; save it as a TIFF file"
_HEADERS = ("zarr.json", ".zarray", ".zgroup")


def is_zarr(path: Path) -> bool:
    """Whether the path is a Zarr array or group, whatever its name."""
    return any(os.path.isfile(path / name) for name in _HEADERS)  # noqa: PTH113 (never raises)


def names_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def run_that_wrote(store: Path) -> str | None:
    """The key of the run whose output the store is; None for any other path."""
    return _mark_of(store).get("run")


def members_of(store: Path, groups: Iterable[str]) -> dict[str, list[str]]:
    """The names of what each of these groups holds, less headers and hidden files."""
    return {
        group: sorted(
            path.name for path in (store / group).glob("[!.]*") if path.name not in _HEADERS
        )
        for group in groups
    }


def added_later(store: Path) -> list[Path]:
    """What was put into a store after imgsub wrote it, such as a viewer's labels."""
    written = _mark_of(store).get("members", {})
    present = members_of(store, written).items()
    return [store / at / name for at, names in present for name in names if name not in written[at]]


def _mark_of(store: Path) -> dict[str, Any]:
    for name in ("zarr.json", ".zattrs"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            header = json.loads((store / name).read_bytes())
            return dict((header["attributes"] if name == "zarr.json" else header)[MARK])
    return {}


def fingerprint(path: Path) -> str:
    """It changes when the file, or any file in the folder, is written, added or removed."""
    digest, files = hashlib.sha256(), [str(path)]
    if path.is_dir():
        walk = os.walk(path, followlinks=True)
        files = sorted(os.path.join(top, name) for top, _, names in walk for name in names)  # noqa: PTH118
    for file in files:
        status = os.stat(file)  # noqa: PTH116 (a store can hold millions)
        name = file.removeprefix(str(path))
        digest.update(os.fsencode(f"{name}\0{status.st_size}\0{status.st_mtime_ns}\0"))
    return digest.hexdigest()


def is_key(name: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{24}", name))


def key_of(*parts: object) -> str:
    """A short name for plain values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]
