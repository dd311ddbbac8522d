"""Copy EXIF without its thumbnail, keeping each tag's type and text bytes.

Pillow's `Image.Exif` guesses the types again and turns non-ASCII text into question marks, so this
module works on its directories instead.
"""

import io
import struct
from dataclasses import dataclass, field
from typing import IO, Any

from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, LONG

JPEG_PREFIX = b"Exif\0\0"
RESOLUTION_TAGS = {Base.XResolution, Base.YResolution, Base.ResolutionUnit}
# The rest of the first directory describes how the source stored its pixels, or holds previews.
_DESCRIPTIVE_TAGS = RESOLUTION_TAGS | {
    Base[name]
    for name in """DocumentName ImageDescription Make Model Orientation Software DateTime Artist
        HostComputer Copyright Rating RatingPercent XPTitle XPComment XPAuthor XPKeywords XPSubject
        DateTimeOriginal""".split()  # noqa: SIM905
}
_CHILDREN: dict[int | None, tuple[int, ...]] = {
    None: (IFD.Exif, IFD.GPSInfo),
    IFD.Exif: (IFD.Interop,),
}
_X_AND_Y_TAGS = (
    (Base.XResolution, Base.YResolution),
    (Base.ExifImageWidth, Base.ExifImageHeight),
    (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution),
)
_SWAPPED: dict[int, int] = {a: b for pair in _X_AND_Y_TAGS for a, b in (pair, pair[::-1])}


@dataclass
class Directory:
    """Tags as code -> (TIFF type, value), and the directories that pointer tags lead to."""

    tags: dict[int, tuple[int, Any]] = field(default_factory=dict)
    children: dict[int, "Directory"] = field(default_factory=dict)

    def append_to(self, file: IO[bytes], header: bytes, group: int | None = None) -> int:
        """Write at the end of a TIFF structure that starts with `header`; return the offset."""
        pointers = {
            code: (LONG, child.append_to(file, header, code))
            for code, child in self.children.items()
        }
        encoder = ImageFileDirectory_v2(header, group=group)
        for code, (kind, value) in (self.tags | pointers).items():
            encoder.tagtype[code] = kind
            encoder[code] = value
        offset = file.tell()
        file.write(encoder.tobytes(offset))
        return offset


def parse(file: IO[bytes]) -> Directory:
    """The tags worth keeping from a TIFF file or an EXIF block."""
    header = _read_header(file)

    def load(offset: int, group: int | None) -> Directory:
        source = ImageFileDirectory_v2(header, group=group)
        file.seek(offset)
        source.load(file)
        directory = Directory()
        for code, value in source.items():
            kind = source.tagtype[code]
            if code in _CHILDREN.get(group, ()):
                if isinstance(value, int) and value:
                    directory.children[code] = load(value, code)
            # Maker notes can hold a preview, and their offsets break when they move.
            elif code in _DESCRIPTIVE_TAGS if group is None else code != Base.MakerNote:
                # Text comes as a string for tags Pillow knows, and in a tuple for the others.
                text = "".join(value).encode("latin-1") if kind == ASCII else None
                directory.tags[code] = kind, value if text is None else text
        return directory

    return load(ImageFileDirectory_v2(header).next, None)


def clean(source: bytes | IO[bytes], *, without: int | None = None) -> tuple[bytes | None, int]:
    """Return the EXIF block for the upright picture, and the orientation the source had."""
    file = io.BytesIO(source.removeprefix(JPEG_PREFIX)) if isinstance(source, bytes) else source
    orientation = 1
    try:
        root = parse(file)
        root.tags = {code: tag for code, tag in root.tags.items() if code != without}
        if Base.Orientation in root.tags:
            kind, orientation = root.tags[Base.Orientation]
            root.tags[Base.Orientation] = kind, 1
        if orientation in (5, 6, 7, 8):
            for part in (root, *root.children.values()):
                part.tags = {_SWAPPED.get(code, code): tag for code, tag in part.tags.items()}
        # Unicode comments follow the block's byte order, so it must not change.
        order, magic = ("<", b"II*\0") if _read_header(file)[:2] == b"II" else (">", b"MM\0*")
        block = io.BytesIO()
        block.write(header := magic + bytes(4))
        offset = root.append_to(block, header)
    except (SyntaxError, ValueError, TypeError, struct.error):
        # Viewers show a picture whose EXIF is garbage, so we read it too.
        return None, orientation
    return magic + struct.pack(order + "I", offset) + block.getvalue()[8:], orientation


def _read_header(file: IO[bytes]) -> bytes:
    file.seek(0)
    header = file.read(16)
    return header if header.startswith(b"II+") else header[:8]
