"""NumPy's .npy files, which declare no axes."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.picture import Picture, check_size


def read(path: Path) -> Picture:
    mapped, axes = open_mapped(path)
    check_size(mapped.shape, axes)
    return Picture(np.array(mapped, dtype=mapped.dtype.newbyteorder("="), order="C"), axes)


def open_mapped(path: Path) -> tuple[NDArray[Any], str]:
    """The array, still on disk, and its likely axes."""
    # Mapping reads only the header, and cannot unpickle.
    mapped = np.lib.format.open_memmap(path, mode="r")
    return mapped, likely_axes(mapped.shape)


def likely_axes(shape: tuple[int, ...]) -> str:
    axes = "YX"
    if len(shape) > 2 and shape[-1] <= 4:
        axes += "S" if shape[-1] >= 3 else "C"
    return axes.rjust(len(shape), "Q")[: len(shape)]


def write(file: IO[bytes], picture: Picture) -> None:
    np.save(file, picture.samples, allow_pickle=False)
