"""`imgsub background` with the real pipeline."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import imgsub
from imgsub.cli import main

SAMPLE = Path(__file__).parents[2] / "sample_images" / "coffee_clip.mp4"


def run(line):
    return main(["background", "-q", *line.split()])


def test_the_sample_gives_its_badge_and_a_table_without_it(load):
    assert main(["background", str(SAMPLE), "-o", "m.mkv", "--background", "b.png"]) == 0
    masks = np.stack(list(imgsub.read_frames("m.mkv"))) == 255
    share = np.linspace(0, 1, 75)[:, None, None]
    y, x = np.mgrid[:200, :300]
    badge = np.hypot(x - 29.5 - 240 * share, y - 159.5 - 12 * np.sin(7 * share)) < 21
    assert 2 * (masks & badge).sum() / (masks.sum() + badge.sum()) > 0.8
    red, _, blue = np.moveaxis(load("b.png").astype(int), -1, 0)
    assert (blue > red + 40).sum() < 20  # only the badge is blue


def test_numbered_frames_match_their_own_outputs(save):
    for k in range(1, 13):
        save(f"in/{k}.png", 10 * k)
    assert run("in --overlay o.mp4") == 0
    assert {path.name for path in Path("in_mask").iterdir()} == {f"{k}.png" for k in range(1, 13)}
    shown = [frame.mean() for frame in imgsub.read_frames("o.mp4")]
    assert shown == pytest.approx(range(10, 130, 10), abs=3)


def test_a_saved_model_gives_what_the_library_gives(capsys):
    stack = np.random.default_rng(0).normal(9000, 100, (20, 48, 64)).astype("u2")
    for index, frame in enumerate(stack):
        frame[20:30, 2 * index : 2 * index + 10] += 20000
    tifffile.imwrite("s.tif", stack)
    assert run("s.tif --save-model m.npz") == 0
    expected = [result.mask for result in imgsub.subtract_background(stack)]
    assert np.any(expected)
    np.testing.assert_array_equal(tifffile.imread("s_mask.tif") == 255, expected)

    assert run("s.tif --model m.npz --freeze -o frozen.tif --save-model again.npz") == 0
    assert Path("again.npz").read_bytes() == Path("m.npz").read_bytes()
    results = imgsub.subtract_background(stack, model=imgsub.load_background("m.npz"), frozen=True)
    np.testing.assert_array_equal(tifffile.imread("frozen.tif") == 255, [r.mask for r in results])

    tifffile.imwrite("small.tif", stack[:, :30])
    capsys.readouterr()
    assert run("small.tif --model m.npz") == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not Path("small_mask.tif").exists()
