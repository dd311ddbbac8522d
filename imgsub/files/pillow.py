"""JPEG, WebP and BMP: the 8-bit formats, which Pillow reads and writes without loss of depth."""

import io
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin

from imgsub.files import colour, exif
from imgsub.files.jpeg_damage import check_intact
from imgsub.files.picture import Metadata, Picture, UnsupportedFileError, check_size

# The plugin classes are called directly: `Image.open` would apply Pillow's process-wide pixel
# limit, and would report a phone JPEG with a gain map as two frames.


def read_jpeg(path: Path) -> Picture:
    file = io.BytesIO(path.read_bytes())
    image = JpegImagePlugin.JpegImageFile(file)
    scan_start = file.tell()  # opening reads the headers and no more
    picture = _read(image)
    check_intact(file.getvalue(), scan_start)
    return picture


def read_bmp(path: Path) -> Picture:
    return _read(BmpImagePlugin.BmpImageFile(path))


def read_webp(path: Path) -> Picture:
    from PIL import WebPImagePlugin

    return _read(WebPImagePlugin.WebPImageFile(path))


def write_jpeg(file: IO[bytes], picture: Picture) -> None:
    _write(file, picture, "JPEG", quality=95, subsampling="4:4:4")


def write_bmp(file: IO[bytes], picture: Picture) -> None:
    _write(file, picture, "BMP")


def write_webp(file: IO[bytes], picture: Picture) -> None:
    # WebP has no grey mode, so a grey profile would not fit what is stored.
    grey_profile = (picture.metadata.icc or b"")[16:20] == b"GRAY"
    override = {"icc_profile": None} if grey_profile else {}
    # In lossless mode `quality` is effort; `exact` keeps the colours under alpha 0.
    _write(file, picture, "WEBP", lossless=True, exact=True, method=0, quality=0, **override)


def _read(image: ImageFile.ImageFile) -> Picture:
    with image:
        check_size(image.size)
        if getattr(image, "is_animated", False):
            raise UnsupportedFileError(
                "animated WebP is not supported; save the frames as a multi-page TIFF"
            )
        mode = {"1": "L", "P": "RGB"}.get(image.mode)
        samples = np.asarray(image.convert(mode) if mode else image)
        icc = image.info.get("icc_profile")
        if image.mode == "CMYK":
            samples, icc = colour.cmyk_to_rgb(samples, icc), None
        block, orientation = exif.clean(image.info.get("exif", b""))
        if block is None and "exif" not in image.info:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)  # from XMP
        x, y = image.info.get("dpi", (0, 0))
        dpi = (float(x), float(y)) if x > 0 and y > 0 else None
    return Picture.from_plane(samples, Metadata(icc=icc, exif=block, dpi=dpi)).upright(orientation)


def _write(file: IO[bytes], picture: Picture, name: str, **options: Any) -> None:
    metadata = picture.metadata
    carried = {
        "icc_profile": metadata.icc,
        "exif": metadata.exif and exif.JPEG_PREFIX + metadata.exif,
        "dpi": metadata.dpi,
    }
    options = {key: value for key, value in (carried | options).items() if value is not None}
    Image.fromarray(picture.samples).save(file, name, **options)
