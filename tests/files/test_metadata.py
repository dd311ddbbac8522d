import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from PIL.ExifTags import GPS, IFD, Base

from imgsub.files import read_picture


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_come_out_upright(tmp_path, noise, copy, suffix, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    source = tmp_path / f"in.{suffix}"
    Image.fromarray(noise((40, 60, 3))).save(source, exif=exif)
    with Image.open(source) as before, Image.open(copy(source, "out.png")) as after:
        assert after.getexif()[Base.Orientation] == 1
        assert_array_equal(after, ImageOps.exif_transpose(before))


@pytest.mark.parametrize("through", ["png", "tif"])
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_and_profile_survive(tmp_path, copy, camera_exif, srgb, through, suffix):
    source = tmp_path / "in.jpg"
    Image.new("RGB", (60, 40)).save(source, exif=camera_exif, icc_profile=srgb, dpi=(300, 150))
    path = copy(copy(source, f"between.{through}"), f"out.{suffix}")
    with Image.open(path) as result:
        exif = result.getexif()
        assert (result.size, result.info["icc_profile"]) == ((40, 60), srgb)
        assert (exif[Base.Make], exif[Base.Orientation]) == ("Acme", 1)
        assert (exif[Base.ImageDescription], exif[Base.Software]) == ("A harbour", "Firmware 2")
        assert exif.get_ifd(IFD.Exif) == {
            Base.DateTimeOriginal: "2020:01:02 03:04:05",
            Base.LensModel: "Wide",
            Base.ExifImageWidth: 40,
            Base.ExifImageHeight: 60,
        }
        assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (60, 9, 30.5)
        if suffix != "webp":
            assert_allclose(np.array(result.info["dpi"], float), (150, 300), atol=0.02)
    assert "Zoë".encode() in path.read_bytes()


def test_exif_survives_in_bigtiff(tmp_path, copy, camera_exif, monkeypatch):
    monkeypatch.setattr("imgsub.files.tiff_writer._CLASSIC_TIFF_BYTES", 0)
    Image.new("L", (60, 40)).save(tmp_path / "in.jpg", exif=camera_exif)
    with tifffile.TiffFile(copy(copy(tmp_path / "in.jpg", "between.tif"), "out.tif")) as result:
        assert result.is_bigtiff
        assert result.pages[0].tags.valueof("ExifTag")["LensModel"] == "Wide"


def test_exif_survives_in_16_bit_png(png_file, copy, camera_exif):
    source = png_file(2, 16, 2, [bytes(range(12))], eXIf=camera_exif[6:])
    path = copy(source, "out.png")
    assert_array_equal(read_picture(path).pixels, [[[1, 515, 1029]], [[1543, 2057, 2571]]])
    with Image.open(path) as result:
        assert result.getexif().get_ifd(IFD.GPSInfo)[GPS.GPSLatitudeRef] == "N"


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_thumbnail_is_not_copied(tmp_path, copy, suffix):
    first = struct.pack("<HHHI4sI", 1, Base.Make, 2, 4, b"Ace\0", 26)
    thumbnail = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 56, 0x202, 4, 1, 6, 0) + b"SECRET"
    block = b"Exif\0\0II*\0\x08\0\0\0" + first + thumbnail
    Image.new("L", (8, 8)).save(tmp_path / "in.jpg", exif=block)
    written = copy(tmp_path / "in.jpg", f"out.{suffix}").read_bytes()
    assert b"Ace\0" in written
    assert b"SECRET" not in written


def test_garbage_exif_does_not_stop_reading(tmp_path):
    Image.new("L", (8, 4)).save(tmp_path / "in.jpg", exif=b"Exif\0\0not a TIFF structure")
    picture = read_picture(tmp_path / "in.jpg")
    assert (picture.pixels.shape, picture.metadata.exif) == ((4, 8), None)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_without_a_profile_is_ideal_ink(tmp_path, copy, suffix):
    Image.new("CMYK", (32, 32), (0, 255, 255, 0)).save(tmp_path / f"in.{suffix}")
    with Image.open(copy(tmp_path / f"in.{suffix}", "out.png")) as result:
        assert result.mode == "RGB"
        assert_allclose(result.getpixel((5, 5)), (255, 0, 0), atol=5)


def profile_of_grey_inks():
    """A CMYK profile that prints L* = 50.2, whatever the coloured inks, unless there is black."""
    ramp = bytes(range(256))
    identity = struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    corners = bytes([128, 128, 128, 0, 128, 128]) * 8
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + corners + ramp * 3
    header = struct.pack(">I4xI12s12x4s", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_goes_through_its_profile_which_is_then_dropped(tmp_path, copy, suffix):
    source = tmp_path / f"in.{suffix}"
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(source, icc_profile=profile_of_grey_inks())
    path = copy(source, "out.tif")
    assert_allclose(tifffile.imread(path), np.full((8, 8, 3), 119), atol=2)
    assert read_picture(path).metadata.icc is None
