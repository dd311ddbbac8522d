"""`imgsub segment` with the real pipeline, on a noisy disc."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from imgsub.cli import main
from imgsub.files import Picture, read_picture, write_picture

DISC = np.hypot(*np.ogrid[-40:40, -50:50]) < 22
_NOISE = np.random.default_rng(0).normal(0, 6, (80, 100, 3))
PHOTO = (np.where(DISC[..., None], (200, 140, 60), (60, 110, 130)) + _NOISE).astype(np.uint8)


def segment(line):
    assert main(["segment", *line.split()]) == 0


@pytest.mark.parametrize("hints", ["", "--box 20,10,80,70", "--scribbles s.jpg"])
def test_each_way_in_finds_the_disc(load, hints):
    Image.fromarray(PHOTO).save("a.png")
    painted = PHOTO.copy()
    painted[38:42, 40:60], painted[5:75, 6:10] = (0, 0, 255), (255, 0, 0)
    Image.fromarray(painted).save("s.jpg")
    segment(f"a.png --overlay {hints}")
    assert (load("a_mask.png") == 255 * DISC).mean() > 0.99


def test_cutout_of_a_deep_picture_with_a_ramp_of_alpha():
    alpha = np.tile(np.linspace(-0.5, 1, 100).clip(0) * 65535, (80, 1)).astype(np.uint16)
    write_picture(Path("a.png"), Picture.from_plane(np.dstack([PHOTO * np.uint16(257), alpha])))
    segment("a.png --cutout --box 20,10,80,70")
    cutout = read_picture(Path("a_cutout.png"))
    np.testing.assert_array_equal(cutout.alpha[35:45, 30:60], alpha[35:45, 30:60])
    np.testing.assert_array_equal(cutout.pixels[35:45, 40:60], PHOTO[35:45, 40:60] * np.uint16(257))
    assert not cutout.samples[(alpha == 0) | (np.arange(100) > 80)].any()


@pytest.mark.parametrize("hints", ["--classes 2", "--scribbles s.npy"])
def test_calibrated_volume(hints):
    volume = np.stack([PHOTO[..., 0]] * 5).astype(np.float32)
    notes = {"axes": "ZYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite("v.tif", volume, imagej=True, resolution=(1, 1), metadata=notes)
    scribbles = np.zeros(volume.shape, np.uint8)
    scribbles[2, 40, 40:60], scribbles[2, 5] = 1, 2
    np.save("s.npy", scribbles)
    segment(f"v.tif --overlay {hints}")
    assert ((tifffile.imread("v_mask.tif") > 0) == DISC).mean() > 0.99
