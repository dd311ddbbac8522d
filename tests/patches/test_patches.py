import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from imgsub.patches.averaging import OUTSIDE, average_patches
from imgsub.patches.extraction import accumulate, extract, taper
from imgsub.patches.matching import match
from imgsub.patches.pyramid import double, fill_gaps, halve
from imgsub.patches.tiles import Sampling, tiles
from imgsub.runtime.progress import ignore


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([6, 8, 10]),
    search=st.sampled_from([32, 64]),
    kind=st.sampled_from(["noise", "ties", "flat", "corner", "wide range"]),
)
def test_match_finds_the_nearest_patches(seed, size, search, kind):
    plane = np.random.default_rng(seed).standard_normal((80, 80), np.float32)
    if kind == "corner":
        plane[:34] = plane[:, :34] = OUTSIDE
    elif kind != "noise":
        plane = {"ties": plane > 2, "flat": plane * 0, "wide range": 10 ** (2 * plane)}[kind]
    plane, found = plane.astype(np.float32), np.zeros((32, 2), np.int64)
    match(plane[None], 34, 34, size, np.zeros((search, search), np.float32), found)

    patches = sliding_window_view(plane.astype(float), (size, size))
    distances = np.sum((patches - patches[34, 34]) ** 2, axis=(2, 3))
    window = slice(34 - search // 2, 34 + search // 2)
    assert found[0].tolist() == [34, 34]
    assert len(np.unique(found, axis=0)) == 32
    best = np.sort(distances[window, window].ravel())[:32]
    np.testing.assert_allclose(np.sort(distances[*found.T]), best, rtol=1e-4)


@pytest.mark.parametrize(("size", "step", "reach"), [(6, 3, 16), (8, 1, 0), (10, 7, 32)])
@pytest.mark.parametrize("shape", [(10, 10), (37, 401)])
def test_averaging_untouched_patches_gives_the_image_back(rng, size, step, reach, shape):
    image = rng.random((1, *shape), np.float32)

    def copy(layers, corners, sums, weights):
        patches = np.zeros((len(corners), 128), np.float32)
        extract(layers[0][0], corners, size, patches)
        assert not patches[:, size * size :].any()
        trust = np.arange(1, len(corners) + 1, dtype=np.float32)
        accumulate(patches, corners, trust, taper(size), sums[0], weights[0])

    result = average_patches([image], copy, size=size, step=step, reach=reach, progress=ignore)
    np.testing.assert_allclose(result, image, rtol=1e-5)


@given(st.integers(1, 700), st.integers(1, 700))
def test_tiles_write_each_pixel_once_from_its_own_place(height, width):
    image = np.arange(1, height * width + 1).reshape(height, width)
    out = np.zeros_like(image)
    for tile in tiles(image.shape, 200, 48):
        out[tile.write] += image[tile.read][tile.keep]
        assert max(image[tile.read].shape) <= 200 + 3 * 48
    np.testing.assert_array_equal(out, image)


@pytest.mark.parametrize("shape", [(900, 1000), (3, 90000), (90000, 20)])
def test_a_sample_is_bounded_and_spans_the_image(shape):
    image = np.arange(np.prod(shape)).reshape(1, *shape)
    crops = Sampling(image.shape[1:], 32, 20).gather(lambda crop: image[:, *crop])
    assert 0.7 <= crops.size / (20 * 32**2) <= 1
    assert crops.min() == 0
    assert crops.max() > 0.9 * image.max()


def test_halving_and_doubling_keep_a_ramp():
    ramp = np.add.outer(np.arange(21.0), 2 * np.arange(30.0))
    np.testing.assert_allclose(double(halve(ramp), ramp.shape)[2:-3, 2:-2], ramp[2:-3, 2:-2])


def test_gaps_take_the_value_around_them():
    planes = np.full((2, 33, 50), 7, np.float32)
    planes[0, :20, 5:] = planes[1] = np.nan
    filled = fill_gaps(planes)
    np.testing.assert_allclose(filled[0], 7, rtol=1e-6)
    assert not filled[1].any()


@pytest.mark.parametrize("shape", [(1, 1), (3, 701, 400), (2, 1, 5, 8)])
def test_doubling_samples_a_quadratic_spline(rng, shape):
    half = rng.random((*shape[:-2], *((length + 1) // 2 for length in shape[-2:])))
    places = np.indices(shape[-2:]) / 2 - 0.25
    expected = [
        ndimage.map_coordinates(plane, places, order=2, mode="reflect", prefilter=False)
        for plane in half.reshape(-1, *half.shape[-2:])
    ]
    np.testing.assert_allclose(double(half, shape), np.reshape(expected, shape))
