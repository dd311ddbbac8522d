"""`imgsub inpaint` with the real pipeline."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from skimage import data

from imgsub.cli import main
from imgsub.files import Picture, read_picture, write_picture

PHOTO = data.astronaut()[60:156, 160:270]
MARKS = np.zeros(PHOTO.shape[:2], bool)
MARKS[20:23], MARKS[:, 50], MARKS[70::7, ::9] = True, True, True


def inpaint(line):
    assert main(["inpaint", *line.split()]) == 0


def save(name, samples):
    write_picture(Path(name), Picture.from_plane(samples))


def error(result, truth=PHOTO):
    return np.abs(result - truth.astype(float))[MARKS].mean()


def test_one_pixel_of_a_16_bit_picture():
    ramp, mask = (np.arange(4096, dtype=np.uint16) * 16).reshape(64, 64), np.zeros((64, 64), bool)
    mask[30, 30] = True
    save("a.png", ramp * ~mask)
    Image.fromarray(mask).save("m.png")
    inpaint("a.png --mask m.png")
    result = read_picture(Path("a_inpainted.png")).pixels
    assert result.dtype == np.uint16
    assert_array_equal(result[~mask], ramp[~mask])
    assert abs(int(result[30, 30]) - int(ramp[30, 30])) < 16


@pytest.mark.parametrize("way", ["--mask m.png", "--mask-color lime", ""])
def test_each_way_of_marking_restores_the_photograph(load, way):
    painted = np.where(MARKS[..., None], np.uint8([0, 255, 0]), PHOTO)
    save("a.png", np.dstack([painted, np.uint8(255) * (~MARKS | bool(way))]))
    Image.fromarray(MARKS).save("m.png")
    inpaint(f"a.png {way}")
    result = load("a_inpainted.png")
    assert (result[..., 3] == 255).all()
    assert_array_equal(result[~MARKS, :3], PHOTO[~MARKS])
    assert error(result[..., :3]) < 8


@pytest.mark.parametrize(("dtype", "nodata"), [("f4", "nan"), ("f4", "-9999"), ("i2", "-32768")])
def test_voids_of_a_stack_of_height_maps(dtype, nodata):
    y, x = np.indices(MARKS.shape)
    heights = np.stack([3 * x - 2 * y - 40, x + y]).astype(dtype)
    voids = np.stack([MARKS, (y < 30) & (x < 40)])
    marked = np.where(voids, float(nodata), heights).astype(dtype)
    tifffile.imwrite("a.tif", marked, extratags=[(42113, "s", 0, nodata, False)])
    inpaint("a.tif")
    result = tifffile.imread("a_inpainted.tif")
    assert result.dtype == dtype
    assert_array_equal(result[~voids], heights[~voids])
    assert np.abs(result - heights).max() <= 1


@pytest.mark.parametrize("colour", ["yellow", "red", "darkorange", "blue"])
def test_a_date_stamp_leaves_a_jpeg_and_the_face_stays(load, colour):
    truth = data.astronaut()[30:230, 120:320]
    stamped = Image.fromarray(truth)
    for y in (40, 150):
        ImageDraw.Draw(stamped).text((10, y), "2024 06 01", colour, font_size=28)
    stamped.save("a.jpg", quality=85)
    inpaint(f"a.jpg --mask-color {colour} --grow 2")
    before, after = (load(name).astype(float) for name in ("a.jpg", "a_inpainted.png"))
    stamp = (np.asarray(stamped) != truth).any(axis=2)
    assert np.abs(after - truth)[stamp].mean() < 0.3 * np.abs(before - truth)[stamp].mean()
    assert (after != before).any(axis=2).sum() < 2.5 * stamp.sum()


def test_sigma_and_a_learnt_dictionary(load):
    noisy = (PHOTO + np.random.default_rng(0).normal(0, 15, PHOTO.shape)).clip(0, 255)
    save("a.png", (noisy * ~MARKS[..., None]).astype(np.uint8))
    save("other.png", data.chelsea()[100:200, 100:200])
    Image.fromarray(MARKS).save("m.png")
    assert main(["learn", "other.png", "-o", "d.npz", "--atoms", "32", "--steps", "5"]) == 0
    inpaint("a.png --mask m.png --sigma 15 --dictionary d.npz")
    result = load("a_inpainted.png")
    assert np.abs(result - PHOTO.astype(float)).mean() < 0.5 * np.abs(noisy - PHOTO).mean()
    assert error(result) < 10
