"""PNG. libpng codes the samples, because Pillow reads 16-bit colour as 8-bit."""

import logging
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from imgsub.files.picture import Metadata, Picture, UnsupportedFileError, check_size

_SIGNATURE_END = 8
_HEADER_END = 33
_COLOUR_TYPE, _INDEXED = 9, 3  # a place in the header, and its value for a palette
_METRES_PER_INCH = 0.0254
_COLOUR_CHUNKS = {b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"}
_TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
# Other keywords (XMP, raw profiles) can hold thumbnails.
_KEPT_TEXT = tuple(
    keyword + b"\0"
    for keyword in b"Title|Author|Description|Copyright|Creation Time|Disclaimer|Warning|Source|"
    b"Comment".split(b"|")
)
_IMAGEMAGICK_EXIF = (b"Raw profile type exif\0", b"Raw profile type APP1\0")

# libpng remarks on every interlaced file; what matters reaches us as an exception.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(path: Path) -> Picture:
    data = path.read_bytes()
    icc = dpi = exif_block = None
    kept = []
    for name, body in _chunks(data):
        if name == b"IHDR":
            check_size(struct.unpack_from(">II", body))
        elif name == b"acTL":
            raise UnsupportedFileError(
                "animated PNG is not supported; save the frames as a multi-page TIFF"
            )
        elif name == b"iCCP":
            icc = zlib.decompress(body.partition(b"\0")[2][1:])
        elif name == b"eXIf":
            exif_block = body
        elif name == b"pHYs" and body[8] == 1:
            x, y = struct.unpack_from(">II", body)
            dpi = x * _METRES_PER_INCH, y * _METRES_PER_INCH
        elif name in (b"tEXt", b"zTXt") and body.startswith(_IMAGEMAGICK_EXIF):
            text = body.partition(b"\0")[2]
            text = zlib.decompress(text[1:]) if name == b"zTXt" else text
            exif_block = exif_block or bytes.fromhex(text.split(b"\n", 3)[3].decode())
        elif name in {b"pHYs", *_COLOUR_CHUNKS} or (
            name in _TEXT_CHUNKS and body.startswith(_KEPT_TEXT)
        ):
            kept.append((name, body))
    orientation = 1
    if exif_block:
        from imgsub.files import exif  # Pillow's import time is paid only by files with EXIF.

        exif_block, orientation = exif.clean(exif_block)
    metadata = Metadata(icc=icc, exif=exif_block, dpi=dpi, png_chunks=tuple(kept))
    return Picture.from_plane(imagecodecs.png_decode(data), metadata).upright(orientation)


def write(file: IO[bytes], picture: Picture) -> None:
    metadata = picture.metadata
    chunks = list(metadata.png_chunks)
    if metadata.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.dpi:
        x, y = (min(round(dots / _METRES_PER_INCH), 2**31 - 1) for dots in metadata.dpi)
        chunks.append((b"pHYs", struct.pack(">IIB", x, y, 1)))
    data = memoryview(_encode(picture.samples))
    header = bytearray(data[_SIGNATURE_END + 8 : _HEADER_END - 4])
    if metadata.palette:
        # Indices are coded exactly as 8-bit grey is.
        header[_COLOUR_TYPE] = _INDEXED
        chunks.append((b"PLTE", metadata.palette))
    file.write(data[:_SIGNATURE_END])
    for name, body in [(b"IHDR", bytes(header)), *chunks]:
        checksum = zlib.crc32(name + body)
        file.write(struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum))
    file.write(data[_HEADER_END:])


def _encode(samples: NDArray[Any]) -> bytes | bytearray | memoryview:
    # On photographs, run lengths after one fixed filter come close to the default's size, many
    # times faster.
    return imagecodecs.png_encode(
        np.ascontiguousarray(samples),
        level=1,
        strategy=imagecodecs.PNG.STRATEGY.RLE,
        filter=imagecodecs.PNG.FILTER.PAETH,
    )


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and body of every chunk but the image data."""
    start = _SIGNATURE_END
    while start + 12 <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        if name == b"IEND":
            return
        end = start + 12 + length
        if name != b"IDAT" and end <= len(data):
            yield name, data[start + 8 : end - 4]
        start = end
    raise UnsupportedFileError("the PNG file is truncated")
