import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from PIL.ExifTags import Base

from imgsub.files import Picture, lossless_format, read_picture, write_picture
from imgsub.files.atomic import atomic_write
from imgsub.files.folders import list_pictures

# Synthetic pictures, encoded losslessly with x265.
DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize(
    ("suffix", "shape"), [("webp", (9, 8, 4)), ("bmp", (9, 8, 3)), ("bmp", (9, 8)), ("png", (9, 3))]
)
def test_lossless_formats_agree_with_pillow(tmp_path, noise, suffix, shape):
    samples = noise(shape)
    samples[0, ..., -1] = 0
    write_picture(path := tmp_path / f"out.{suffix}", Picture.from_plane(samples))
    with Image.open(path) as result:
        assert_array_equal(result, samples)
    assert_array_equal(read_picture(path).samples, samples)


def test_content_decides_the_format(tmp_path):
    Image.new("RGB", (2, 1), (9, 8, 7)).quantize().save(tmp_path / "in.jpg", "BMP")
    assert_array_equal(read_picture(tmp_path / "in.jpg").pixels, [[[9, 8, 7]] * 2])


def test_extra_frames_of_a_phone_jpeg_are_left_out(tmp_path):
    gain_map = Image.new("L", (8, 4))
    Image.new("RGB", (16, 8), "white").save(tmp_path / "in.jpg", "MPO", append_images=[gain_map])
    assert_array_equal(read_picture(tmp_path / "in.jpg").pixels, np.full((8, 16, 3), 255))


def test_ten_bit_heic_keeps_every_level_and_its_colour_space(copy):
    path = copy(DATA / "ramp_10bit.heic", "out.png")
    pixels = read_picture(path).pixels
    assert_array_equal(pixels[0, :, 1] >> 6, np.arange(500, 548))
    assert (pixels[-1] == 65535).all()
    assert b"cICP\x09\x12\0\1" in path.read_bytes()


def test_heic_is_turned_once(copy):
    with Image.open(copy(DATA / "turned.heic", "out.png")) as result:
        assert result.size == (32, 48)
        assert (result.getpixel((31, 0)), result.getpixel((0, 0))) == ((255,) * 3, (0,) * 3)
        assert (result.getexif()[Base.Orientation], result.getexif()[Base.Make]) == (1, "Acme")
        assert result.info["icc_profile"][36:40] == b"acsp"


@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "pixels_shape", "default"),
    [
        ((6, 7), ">u2", None, (6, 7), "PNG"),
        ((6, 7), "float16", None, (6, 7), "TIFF"),
        ((6, 7), "bool", None, (6, 7), "TIFF"),
        ((6, 7, 1), "uint8", None, (1, 6, 7), "PNG"),
        ((6, 7, 2), "uint8", None, (2, 6, 7), "TIFF"),
        ((6, 7, 4), "uint8", None, (6, 7, 3), "PNG"),
        ((6, 7, 4), "uint8", "yxc", (4, 6, 7), "TIFF"),
        ((6, 7, 3), "uint8", "YXC", (3, 6, 7), "PNG"),
        ((3, 6, 7), "uint8", None, (3, 6, 7), "TIFF"),
        ((3, 6, 7), "uint8", "SYX", (6, 7, 3), "PNG"),
        ((2, 5, 6, 7, 3), "int32", None, (2, 5, 6, 7, 3), "TIFF"),
    ],
)
def test_npy_axes(tmp_path, noise, shape, dtype, axes, pixels_shape, default):
    data = noise(shape).astype(dtype)
    np.save(tmp_path / "in.npy", data)
    picture = read_picture(tmp_path / "in.npy", axes=axes)
    assert (picture.pixels.shape, lossless_format(picture).name) == (pixels_shape, default)
    for name in ("out.npy", "out" + lossless_format(picture).suffixes[0]):
        write_picture(tmp_path / name, picture.with_pixels(picture.pixels))
    assert_array_equal(np.load(tmp_path / "out.npy"), data)


@pytest.mark.parametrize(
    ("data", "axes", "message"),
    [
        (np.array([[{}]]), None, "Python objects"),
        (np.zeros((4, 4), complex), None, "complex128"),
        (np.zeros(9), None, "not an image"),
        (np.zeros((0, 9)), None, "not an image"),
        (np.zeros((5, 5)), "ZYX", "do not fit"),
        (np.zeros((5, 5, 5)), "YXS", "use C"),
    ],
)
def test_unfit_arrays_are_refused(tmp_path, data, axes, message):
    np.save(tmp_path / "in.npy", data)
    with pytest.raises(ValueError, match=message):
        read_picture(tmp_path / "in.npy", axes=axes)


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_animations_are_refused(tmp_path, suffix):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(tmp_path / f"in.{suffix}", append_images=[second])
    with pytest.raises(ValueError, match="animated"):
        read_picture(tmp_path / f"in.{suffix}")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "npy", "heic"])
def test_truncated_files_are_refused(tmp_path, noise, suffix):
    whole = DATA / "turned.heic" if suffix == "heic" else tmp_path / f"whole.{suffix}"
    if not whole.exists():
        write_picture(whole, Picture.from_plane(noise((32, 32, 3))))
    data = whole.read_bytes()
    for end in (40, len(data) // 2, len(data) - 30):
        (tmp_path / "cut").write_bytes(data[:end])
        with pytest.raises(ValueError, match="truncated"):
            read_picture(tmp_path / "cut")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.NEF", b"\xff\xd8\xff", "camera RAW"),
        ("a.jpg", b"FUJIFILMCCD-RAW", "camera RAW"),
        ("a.png", b"BMW is not a bitmap at all", "not an image"),
        ("a.png", b"", "empty"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_picture(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "axes", "message"),
    [
        ("a.jpg", (4, 4), "uint16", "YX", "JPEG cannot hold uint16"),
        ("a.png", (4, 4), "float32", "YX", "PNG cannot hold float32"),
        ("a.jpg", (4, 4, 4), "uint8", "YXS", "transparency"),
        ("a.bmp", (4, 4, 2), "uint8", "YXS", "transparency"),
        ("a.png", (3, 4, 4), "uint8", "ZYX", "stack of 3 planes"),
        ("a.webp", (1, 16384), "uint8", "YX", "16383 pixels a side"),
        ("a.heic", (4, 4), "uint8", "YX", "extension must be"),
    ],
)
def test_formats_that_would_lose_samples_are_refused(tmp_path, name, shape, dtype, axes, message):
    with pytest.raises(ValueError, match=message):
        write_picture(tmp_path / name, Picture(np.zeros(shape, dtype), axes))
    assert not list(tmp_path.iterdir())


def test_opaque_alpha_is_no_obstacle_to_jpeg(tmp_path):
    write_picture(tmp_path / "a.jpg", Picture.from_plane(np.full((8, 8, 4), 255, np.uint8)))
    assert_array_equal(read_picture(tmp_path / "a.jpg").samples, np.full((8, 8, 3), 255))


def test_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path, overwrite=True):
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileExistsError), atomic_write(tmp_path / "a", overwrite=False):
        (tmp_path / "a").write_bytes(b"theirs")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"theirs"]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_permissions_are_the_usual_ones_or_those_of_the_replaced_file(tmp_path):
    (tmp_path / "usual").touch()
    (tmp_path / "private").touch(0o600)
    for name in ("new", "private"):
        with atomic_write(tmp_path / name, overwrite=True):
            pass
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_folders_are_listed_in_numeric_order(tmp_path):
    for name in ("10.png", "2.JPG", "1.png", "._1.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_pictures(tmp_path)] == ["1.png", "2.JPG", "10.png"]
