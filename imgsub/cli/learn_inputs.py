"""The files that `imgsub learn` reads, as a sequence of images that load on demand."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cli import console
from imgsub.cli.targets import FAILURES, cause_of, identity_of
from imgsub.files import read_picture
from imgsub.files.folders import list_pictures
from imgsub.files.stores import is_zarr
from imgsub.scale.pools import Pool, in_order_on

ATOMS_ENDING = "_atoms.png"
_HEAD_BYTES = 2**16


def _read(axes: str | None, path: Path) -> NDArray[Any] | str:
    """The file's image, or the cause why there is none."""
    try:
        picture = read_picture(path, axes=axes)
    except FAILURES as error:
        return cause_of(error)
    pixels = picture.pixels_with_nan()
    if picture.channel_axis is None:
        pixels = pixels[..., None]
    if picture.alpha is None:
        return pixels
    hidden = np.broadcast_to(~(picture.alpha[..., None] > 0), pixels.shape)
    return np.ma.MaskedArray(pixels, hidden)


class _Rehearsal(Sequence[None]):
    """Images that are all skipped. It notes which were asked for."""

    def __init__(self, length: int) -> None:
        self._length, self.asked = length, list[int]()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        self.asked.append(index)


class PictureFiles(Sequence[NDArray[Any] | None]):
    """Each file as (..., y, x, channel), or None if it cannot be read; stderr names those once.

    Folders are listed without `own_picture` and other dictionaries' pictures of atoms.
    """

    def __init__(self, inputs: Sequence[Path], own_picture: Path, axes: str | None) -> None:
        self._axes, self._own_picture = axes, identity_of(own_picture)
        #: Why each file or folder was skipped.
        self.skipped: dict[Path, str] = {}
        self._ahead: Iterator[NDArray[Any] | str] | None = None
        found = (file for path in inputs for file in self._expand(path))
        self.paths = list({path.absolute(): path for path in found}.values())

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        path = self.paths[index]
        if self._ahead:
            image = next(self._ahead)
        elif path not in self.skipped:
            image = _read(self._axes, path)
        if path in self.skipped:
            return None
        if isinstance(image, str):
            self._skip(path, image)
            return None
        return image

    def read_ahead(self, cluster: Pool, reader: Callable[[Sequence[Any]], object]) -> None:
        """Have the cluster decode the files, in the order in which `reader` will ask for them."""
        rehearsal = _Rehearsal(len(self))
        with suppress(ValueError):  # it finds nothing to learn from
            reader(rehearsal)
        paths = [self.paths[index] for index in rehearsal.asked]
        self._ahead = in_order_on(cluster, partial(_read, self._axes), paths)

    def fingerprint(self) -> int:
        """A checksum of the files' sizes and beginnings, which survives moving them."""
        checksum = 0
        for path in self.paths:
            with suppress(OSError), path.open("rb") as file:
                size = str(path.stat().st_size).encode()
                checksum = zlib.crc32(size + file.read(_HEAD_BYTES), checksum)
        return checksum

    def _expand(self, path: Path) -> list[Path]:
        try:
            if not path.is_dir() or is_zarr(path):
                return [path]
            if found := [file for file in list_pictures(path) if not self._shows_atoms(file)]:
                return found
            self._skip(path, "the folder holds no pictures")
        except OSError as error:
            self._skip(path, cause_of(error))
        return []

    def _shows_atoms(self, file: Path) -> bool:
        if not file.name.endswith(ATOMS_ENDING):
            return False
        dictionary = file.with_name(file.name.removesuffix(ATOMS_ENDING) + ".npz")
        return dictionary.exists() or identity_of(file) == self._own_picture

    def _skip(self, path: Path, cause: str) -> None:
        self.skipped[path] = cause
        console.warn(f"skipped {path}: {cause}")
