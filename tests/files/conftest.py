import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import GPS, IFD, Base

from imgsub.files import read_picture, write_picture


@pytest.fixture
def noise():
    """Make an array of random samples that uses the type's whole range."""

    def make(shape, dtype="uint8"):
        rng = np.random.default_rng(0)
        if np.dtype(dtype).kind == "f":
            return rng.normal(size=shape).astype(dtype)
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    return make


@pytest.fixture
def copy(tmp_path):
    """Read a file, write its pixels under another name as a command would, and return the path."""

    def run(source, name):
        picture = read_picture(source)
        write_picture(tmp_path / name, picture.with_pixels(picture.pixels_with_nan()))
        return tmp_path / name

    return run


@pytest.fixture
def png_file(tmp_path):
    """Assemble a PNG file from packed rows, without an image library."""

    def make(width, depth, colour_type, rows, *, height=None, **chunks):
        header = struct.pack(">IIBBBBB", width, height or len(rows), depth, colour_type, 0, 0, 0)
        data = zlib.compress(b"".join(b"\0" + row for row in rows))
        parts = [b"\x89PNG\r\n\x1a\n"]
        for name, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items():
            chunk = name.encode() + body
            parts += [struct.pack(">I", len(body)), chunk, struct.pack(">I", zlib.crc32(chunk))]
        (tmp_path / "made.png").write_bytes(b"".join(parts))
        return tmp_path / "made.png"

    return make


@pytest.fixture
def srgb():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def camera_exif():
    exif = Image.Exif()
    exif.update({Base.Make: "Acme", Base.Orientation: 6, Base.Artist: "Zoë".encode()})
    exif.update({Base.ImageDescription: "A harbour", Base.Software: "Firmware 2"})
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2020:01:02 03:04:05",
        Base.LensModel: "Wide",
        Base.ExifImageWidth: 60,
        Base.ExifImageHeight: 40,
        Base.MakerNote: b"SECRET PREVIEW",
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (60.0, 9.0, 30.5)}
    return exif.tobytes()
