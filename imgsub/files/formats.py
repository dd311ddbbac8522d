"""The table of formats: which one a file is, what each can hold, and reading and writing."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from imgsub.files.atomic import atomic_write
from imgsub.files.colour import full_scale
from imgsub.files.picture import Picture, UnsupportedFileError
from imgsub.files.raw import RAW_REFUSAL, RAW_SIGNATURE, RAW_SUFFIXES
from imgsub.files.stores import ZARR_REFUSAL, is_zarr


@dataclass(frozen=True)
class Format:
    """A file format. Its reader and writer are named, not imported, to keep start-up short."""

    name: str
    suffixes: tuple[str, ...]
    signature: bytes
    reader: str
    writer: str | None = None
    #: The sample types of a format that holds one plane; None for any array.
    plane_types: tuple[str, ...] | None = None
    max_side: int = 1_000_000
    has_alpha: bool = True
    has_icc_and_exif: bool = True
    #: True if the writer alters samples.
    lossy: bool = False

    def fit(self, picture: Picture) -> Picture:
        """The picture as the writer takes it. Raises ValueError if samples would be lost."""
        if self.plane_types is None:
            return picture
        if picture.axes == "YXC" and len(picture.planes) == 3:
            picture = replace(picture, axes="YXS")  # three channels fit where R, G and B go
        planes = picture.planes
        if (n_planes := math.prod(planes.shape[:-3])) > 1:
            raise self._cannot_hold(f"a stack of {n_planes} planes")
        if planes.dtype.name not in self.plane_types:
            raise self._cannot_hold(f"{planes.dtype.name} samples")
        if max(planes.shape[-3:-1]) > self.max_side:
            raise self._cannot_hold(f"more than {self.max_side} pixels a side")
        if picture.alpha is not None and not self.has_alpha:
            if picture.alpha.min() < full_scale(planes.dtype):
                raise self._cannot_hold("transparency")
            planes = planes[..., :-1]
        plane = planes[(0,) * (planes.ndim - 3)]
        return Picture.from_plane(plane if plane.shape[-1] > 1 else plane[..., 0], picture.metadata)

    def metadata_lost(self, picture: Picture) -> list[str]:
        """The names of the picture's metadata that this format has no place for."""
        metadata = picture.metadata
        colour_chunks = {b"gAMA", b"cICP"} & {name for name, _ in metadata.png_chunks}
        lost = {
            "ICC profile": metadata.icc and not self.has_icc_and_exif,
            "EXIF": metadata.exif and not self.has_icc_and_exif,
            "calibration": metadata.calibrated and self is not TIFF,
            "gamma and primaries": colour_chunks and not metadata.icc and self is not PNG,
        }
        return [name for name, is_lost in lost.items() if is_lost]

    def _cannot_hold(self, what: str) -> ValueError:
        return ValueError(f"{self.name} cannot hold {what}; write a .tif file instead")


PNG = Format("PNG", (".png",), rb"\x89PNG\r\n\x1a\n", "png:read", "png:write", ("uint8", "uint16"))
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", "tiff:read", "tiff_writer:write")
FORMATS = (
    PNG,
    TIFF,
    Format(
        "JPEG",
        (".jpg", ".jpeg", ".jpe", ".jfif"),
        rb"\xff\xd8\xff",
        "pillow:read_jpeg",
        "pillow:write_jpeg",
        ("uint8",),
        max_side=65500,
        has_alpha=False,
        lossy=True,
    ),
    Format(
        "WebP",
        (".webp",),
        rb"RIFF....WEBP",
        "pillow:read_webp",
        "pillow:write_webp",
        ("uint8",),
        max_side=16383,
    ),
    Format(
        "BMP",
        (".bmp",),
        rb"BM.{12}[\x0c-\x7c]\0\0\0",
        "pillow:read_bmp",
        "pillow:write_bmp",
        ("uint8",),
        has_alpha=False,
        has_icc_and_exif=False,
    ),
    Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(he[iv][cxms]|m[is]f1)", "heic:read"),
    Format("NumPy", (".npy",), rb"\x93NUMPY", "npy:read", "npy:write", has_icc_and_exif=False),
)
SUFFIXES = {suffix: format for format in FORMATS for suffix in format.suffixes}


def read_picture(path: Path, *, axes: str | None = None) -> Picture:
    """Read a file, whatever its extension says, upright and at its full depth.

    `axes` replaces the axes the file declares. Raises OSError if the file cannot be opened, and
    ValueError, naming the cause, if it cannot be read whole.
    """
    format = format_of_content(path)
    reader = resolve_name(f"{__package__}.{format.reader}")
    with naming_damage(format.name):
        picture: Picture = reader(path)
    if axes is not None:
        picture = picture.with_axes(axes.upper())
    picture.check()
    return picture


@contextmanager
def naming_damage(format_name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into a ValueError for the user."""
    try:
        yield
    except (UnsupportedFileError, MemoryError):
        raise
    except Exception as error:  # decoders raise a dozen unrelated types on damaged data
        raise ValueError(
            f"damaged, truncated or unsupported {format_name} file ({error})"
        ) from error


def write_picture(path: Path, picture: Picture, *, overwrite: bool = False) -> None:
    """Write atomically, in the format that the extension names."""
    format = output_format(path)
    fitted = format.fit(picture)
    with atomic_write(path, overwrite=overwrite) as file:
        resolve_name(f"{__package__}.{format.writer}")(file, fitted)


def output_format(path: Path) -> Format:
    """The writable format that the extension names."""
    format = SUFFIXES.get(path.suffix.lower())
    if format is None or format.writer is None:
        choices = ", ".join(format.suffixes[0] for format in FORMATS if format.writer)
        raise ValueError(f"cannot write {path}: the extension must be one of {choices}")
    return format


def lossless_format(picture: Picture) -> Format:
    """PNG, or TIFF where PNG cannot hold the samples or their calibration."""
    try:
        PNG.fit(picture)
    except ValueError:
        return TIFF
    return TIFF if PNG.metadata_lost(picture) else PNG


def format_of_content(path: Path) -> Format:
    """The format that the file's first bytes name."""
    if is_zarr(path):
        raise UnsupportedFileError(ZARR_REFUSAL)
    with path.open("rb") as file:
        head = file.read(32)
    if path.suffix.lower() in RAW_SUFFIXES or re.match(RAW_SIGNATURE, head, re.DOTALL):
        raise UnsupportedFileError(RAW_REFUSAL)
    for format in FORMATS:
        if re.match(format.signature, head, re.DOTALL):
            return format
    names = ", ".join(format.name for format in FORMATS)
    raise ValueError(
        f"not an image in a supported format ({names})" if head else "the file is empty"
    )
