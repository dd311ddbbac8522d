import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from imgsub.files import read_picture


def deep(*values):
    return struct.pack(f">{len(values)}H", *values)


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "chunks", "expected"),
    [
        (1, 0, b"\x40", {}, [0, 255]),
        (2, 0, b"\x60", {}, [85, 170]),
        (4, 0, b"\x1f", {"tRNS": deep(1)}, [[17, 0], [255, 255]]),
        (16, 0, deep(1, 65520), {}, [1, 65520]),
        (16, 0, deep(1, 2), {"tRNS": deep(2)}, [[1, 65535], [2, 0]]),
        (16, 4, deep(300, 7, 40001, 65535), {}, [[300, 7], [40001, 65535]]),
        (16, 2, deep(1000, 30000, 65000) * 2, {}, [[1000, 30000, 65000]] * 2),
        (8, 2, b"\1\2\3\1\2\4", {"tRNS": deep(1, 2, 3)}, [[1, 2, 3, 0], [1, 2, 4, 255]]),
        (8, 3, b"\1\0", {"PLTE": b"\1\2\3\4\5\6", "tRNS": b"\7"}, [[4, 5, 6, 255], [1, 2, 3, 7]]),
    ],
)
def test_every_colour_type_is_read_and_written(
    png_file, copy, depth, colour_type, row, chunks, expected
):
    source = png_file(2, depth, colour_type, [row], **chunks)
    for path in (source, copy(source, "out.png"), copy(source, "out.tif")):
        samples = read_picture(path).samples
        assert samples.dtype == (np.uint16 if depth == 16 else np.uint8)
        assert_array_equal(samples, [expected])


def test_colour_chunks_density_and_credit_survive(png_file, copy):
    source = png_file(
        1,
        8,
        0,
        [b"\x40"],
        gAMA=struct.pack(">I", 45455),
        cHRM=struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000),
        sRGB=b"\1",
        pHYs=struct.pack(">IIB", 11811, 5906, 1),
        tEXt=b"Author\0Ann",
        iTXt=b"XML:com.adobe.xmp\0\0\0\0\0<thumbnail/>",
    )
    with Image.open(copy(source, "out.png")) as result:
        assert result.getpixel((0, 0)) == 0x40
        assert result.info == {
            "gamma": 0.45455,
            "chromaticity": (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
            "srgb": 1,
            "dpi": pytest.approx((300, 150), abs=0.02),
            "Author": "Ann",
        }


def test_exif_as_imagemagick_stores_it(png_file, camera_exif):
    text = f"Raw profile type exif\0\nexif\n{len(camera_exif):8}\n{camera_exif.hex()}\n"
    picture = read_picture(png_file(2, 8, 0, [b"\1\2"], tEXt=text.encode()))
    assert_array_equal(picture.pixels, [[1], [2]])


def test_pixel_limit_is_checked_from_the_header(png_file):
    with pytest.raises(ValueError, match="1,600,000,000 pixels is over the limit"):
        read_picture(png_file(40_000, 8, 0, [b""], height=40_000))
