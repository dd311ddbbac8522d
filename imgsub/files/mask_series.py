"""The masks of a clip, written one at a time as a folder of PNG files or as a TIFF stack."""

import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files import png
from imgsub.files.atomic import atomic_write
from imgsub.files.derived import geometry_of
from imgsub.files.picture import Metadata, Picture

# The mark is the first chunk after the header: past the signature, IHDR and a length.
_MARK_START = 8 + 25 + 4
_CLASSIC_TIFF_BYTES = 2**31  # leaves room for the pages' own descriptions


def write_marked_mask(path: Path, mask: NDArray[np.uint8], *, overwrite: bool) -> None:
    """Write a PNG file by which `is_marked_mask` will know it."""
    metadata = Metadata(png_chunks=((b"tEXt", _mark(path)),))
    with atomic_write(path, overwrite=overwrite, sync=False) as file:
        png.write(file, Picture.from_plane(mask, metadata))


def is_marked_mask(path: Path) -> bool:
    """Whether `write_marked_mask` made this file, under this name. A renamed copy is the user's."""
    if path.suffix != ".png" or path.is_symlink() or not path.is_file():
        return False
    wanted = b"tEXt" + _mark(path)
    with suppress(OSError), path.open("rb") as file:
        return file.read(_MARK_START + len(wanted))[_MARK_START:] == wanted
    return False


def _mark(path: Path) -> bytes:
    return b"Software\0imgsub background %08x" % zlib.crc32(os.fsencode(path.name))


@contextmanager
def mask_stack_writer(
    path: Path, source: Picture, *, overwrite: bool
) -> Iterator[Callable[[NDArray[np.uint8]], None]]:
    """Yield a function that takes a mask. The file gets the pixel sizes of `source`."""
    import tifffile

    sizes: list[int] = []
    # The first page states the number of masks, so they wait on disk, already compressed.
    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        yield lambda mask: sizes.append(waiting.write(zlib.compress(mask.tobytes(), 1)))
        waiting.seek(0)
        shape = (len(sizes), *source.planes.shape[-3:-1])
        metadata = geometry_of(source, np.broadcast_to(np.uint8(0), shape), "TYX")
        options: dict[str, Any] = {"metadata": {"axes": "TYX"}, "resolution": metadata.dpi}
        with (
            atomic_write(path, overwrite=overwrite) as file,
            tifffile.TiffWriter(file, bigtiff=sum(sizes) > _CLASSIC_TIFF_BYTES, ome=False) as tiff,
        ):
            tiff.write(
                map(waiting.read, sizes),
                shape=shape,
                dtype=np.uint8,
                photometric="minisblack",
                compression="zlib",
                rowsperstrip=shape[1],
                software=False,
                **(options | dict(metadata.tiff_options)),
            )
