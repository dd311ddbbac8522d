"""Writing TIFF, at once or tile by tile."""

import io
from collections.abc import Callable, Iterator
from itertools import product
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL.ExifTags import Base
from PIL.TiffTags import ASCII, BYTE, SHORT
from tifffile import RESUNIT

from imgsub.files import exif
from imgsub.files.picture import Picture
from imgsub.runtime.threads import blocks, thread_count

_Reader = Callable[[tuple[slice, ...]], NDArray[Any]]

_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_TILE, _BAND = 512, 1024


def write(file: IO[bytes], picture: Picture, read: _Reader | None = None) -> None:
    """With `read`, the picture is an outline, and a tiled BigTIFF is written a part at a time."""
    given = picture
    metadata = picture.metadata
    options: dict[str, Any] = {"iccprofile": metadata.icc, "software": False}
    if "photometric" not in metadata.tiff_options:
        planes = picture.planes
        axes = "".join(axis for axis in picture.axes if axis not in "YXS") + "YX"
        picture = (
            Picture(planes, axes + "S") if planes.shape[-1] > 1 else Picture(planes[..., 0], axes)
        )
        options["photometric"] = "rgb" if picture.channel_axis else "minisblack"
        options["planarconfig"] = "contig" if "S" in picture.axes else None
        options["extrasamples"] = None if picture.alpha is None else ["unassalpha"]
    samples = picture.samples
    # Floats barely compress, and take seconds to try.
    if samples.dtype.kind in "iu" and samples.itemsize <= 4:
        options |= {"compression": "zlib", "compressionargs": {"level": 1}, "predictor": True}
    if metadata.dpi:
        options |= {"resolution": metadata.dpi, "resolutionunit": RESUNIT.INCH}
    options["metadata"] = None if picture.axes in ("YX", "YXS") else {"axes": picture.axes}
    options |= metadata.tiff_options
    big = samples.nbytes > _CLASSIC_TIFF_BYTES or metadata.bigtiff or read is not None
    data: Any = samples
    if read:
        tile = options.get("tile") or (_TILE, _TILE)
        # tifffile would gather half a gigabyte of tiles before it compresses them.
        options |= {
            "tile": tile,
            "shape": samples.shape,
            "dtype": samples.dtype,
            "buffersize": 2**24,
        }
        data = _tiles(given, read, picture.axes, tile)
    with tifffile.TiffWriter(file, bigtiff=big, byteorder="<", ome=False) as writer:
        if metadata.exif:
            header = b"II+\0\x08" + bytes(11) if big else b"II*\0" + bytes(4)
            options = _with_exif(options, exif.parse(io.BytesIO(metadata.exif)), file, header)
        writer.write(data, maxworkers=thread_count(), **options)


def _tiles(outline: Picture, read: _Reader, stored: str, tile: tuple[int, int]) -> Iterator[Any]:
    """The tiles in the file's order, for the axes `stored`. It reads a band of rows at a time."""
    axes, shape = outline.axes, outline.samples.shape
    y, x = axes.index("Y"), axes.index("X")
    if stored == axes:
        inner = list(range(y, len(axes)))
    else:
        inner = [y, x, *([axes.index("S")] if "S" in axes else [])]
    outer = [axis for axis in range(len(axes)) if axis not in inner]
    for place in np.ndindex(*(shape[axis] for axis in outer)):
        for rows in blocks(shape[y], tile[0] * max(_BAND // tile[0], 1)):
            spans = {axis: slice(i, i + 1) for axis, i in zip(outer, place, strict=True)} | {
                y: rows
            }
            band = read(tuple(spans.get(axis, slice(0, n)) for axis, n in enumerate(shape)))
            band = band.transpose(*outer, *inner)[(0,) * len(outer)]
            for part in product(blocks(len(band), tile[0]), blocks(shape[x], tile[1])):
                yield band[part].copy()


def _with_exif(
    options: dict[str, Any], root: exif.Directory, file: IO[bytes], header: bytes
) -> dict[str, Any]:
    """Append the Exif and GPS directories to the file, and return options that refer to them."""
    tags = list(options.get("extratags", ()))
    taken = {*exif.RESOLUTION_TAGS, *(tag[0] for tag in tags)}
    for code, (kind, value) in root.tags.items():
        if code == Base.ImageDescription and kind == ASCII:
            options = {"description": value} | options
        elif code not in taken and kind in (ASCII, BYTE, SHORT):
            tags.append((code, kind, len(value) if kind == BYTE else 1, value, True))
    for code, child in root.children.items():
        # tifffile cannot write these directories, and accepts their pointers only by name.
        offset = child.append_to(file, header, code)
        tags.append((tifffile.TIFF.TAGS[code], "I", 1, offset, True))
    return options | {"extratags": tags}
