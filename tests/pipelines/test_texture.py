import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from imgsub import segment
from imgsub.cli import main
from imgsub.runtime.threads import set_threads

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts/experiments/texture_mosaics.py")


def by_texture(picture, scribbles, **options):
    return segment(picture, scribbles=scribbles, features="texture", **options)


@pytest.fixture
def stripes():
    y, x = np.indices((120, 150))
    truth = np.where(x + 10 * np.sin(y / 15) < 75, 3, 700)
    noise = np.random.default_rng(0).normal(0, 10, x.shape)
    picture = (128 + 50 * np.sin(np.where(truth == 3, x, y)) + noise).astype(np.uint8)
    return picture, truth * ((y == 60) & (abs(abs(x - 75) - 45) < 12)), truth


def test_mosaics_of_equal_mean_and_variance():
    picture, truth, scribbles, _ = SCRIPT["mosaic"](101)
    assert (by_texture(picture, scribbles) == truth).mean() > 0.95


def test_type_scale_and_threads_change_nothing(stripes):
    picture, scribbles, _ = stripes
    labels = by_texture(picture, scribbles)
    set_threads(1)
    try:
        for other in picture * np.uint16(257), picture / 255:
            np.testing.assert_array_equal(by_texture(other, scribbles), labels)
    finally:
        set_threads(None)


@pytest.mark.parametrize("colour", [(1, -1, 0), (0, 1, 0, 2, 1)])
def test_patterns_in_hue_alone_and_with_gaps(stripes, colour):
    picture, scribbles, truth = stripes
    planes = np.multiply.outer(colour, picture - 128.0)
    planes[:, 10:30, 10:30] = np.nan
    assert (by_texture(planes, scribbles, channel_axis=0) == truth).mean() > 0.95


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(1, 30), st.integers(3, 30), st.sampled_from([0, 1, np.nan]), st.integers(0, 2))
def test_marked_pixels_keep_their_labels(height, width, contrast, smoothness):
    rng = np.random.default_rng(width)
    scribbles = np.zeros((height, width), int)
    scribbles.flat[rng.choice(scribbles.size, 3, replace=False)] = 2, 5, 9
    labels = by_texture(
        contrast * rng.random(scribbles.shape), scribbles, smoothness=smoothness, channel_axis=None
    )
    np.testing.assert_array_equal(labels[scribbles > 0], scribbles[scribbles > 0])
    assert set(labels.flat) == {2, 5, 9}


def test_refusals(stripes):
    picture, scribbles, _ = stripes
    for message, options in [
        ("needs scribbles", {"scribbles": None}),
        ("box", {"box": (1, 1, 9, 9)}),
        ("2 to 32 labels, not 1", {"scribbles": scribbles > 0}),
        ("2 to 32 labels", {"scribbles": picture}),
        ("2-D", {"image": np.zeros((9, 9, 9))}),
        ("features", {"features": "color"}),
    ]:
        with pytest.raises(ValueError, match=message):
            segment(**{"image": picture, "scribbles": scribbles, "features": "texture"} | options)


def test_the_command(stripes, tmp_path, monkeypatch):
    picture, scribbles, truth = stripes
    monkeypatch.chdir(tmp_path)
    Image.fromarray(picture).save("a.png")
    Image.fromarray(np.digitize(scribbles, [1, 4]).astype(np.uint8)).save("s.png")
    line = ["segment", "a.png", "--features", "texture"]
    assert main(line) != 0
    assert not Path("a_mask.png").exists()
    assert main([*line, "--scribbles", "s.png"]) == 0
    assert ((np.asarray(Image.open("a_mask.png")) > 0) == (truth == 3)).mean() > 0.95
