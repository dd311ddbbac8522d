"""Dask arrays against the same arrays in memory."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

import imgsub
from imgsub.patches.tiles import grid_tiles
from imgsub.pipelines.inpaint import model
from imgsub.prox import tv
from imgsub.scale.work import earlier_neighbours, turn_of


@pytest.fixture(autouse=True)
def _small_chunks():
    with dask.config.set({"imgsub.chunk": 128, "scheduler": "sync"}):
        yield


def jumps(error, axis):
    """The mean step of the error from each line to the next."""
    return np.abs(np.diff(error, axis=axis)).mean(axis=1 - axis)


@pytest.mark.parametrize(
    "options", [{"quality": "fast"}, {"method": "dictionary", "quality": "fast"}, {"method": "tv"}]
)
def test_chunks_score_as_the_whole_does_and_leave_no_seam(noisy, clean, psnr, options):
    image = noisy / 255
    whole = imgsub.denoise(image, **options)
    chunked = imgsub.denoise(da.from_array(image, 77), **options).compute(scheduler="threads")
    assert psnr(chunked, clean) == pytest.approx(psnr(whole, clean), abs=0.03)
    for axis in (0, 1):
        assert np.max(jumps(chunked - clean, axis) / jumps(whole - clean, axis)) < 1.15


@pytest.mark.parametrize("bright", [0.3, 3000])
def test_all_chunks_dither_or_none_does(rng, bright):
    light = np.full((100, 384), 0.3)
    light[:, 256:] = bright
    counts = rng.poisson(light).astype("u2")
    whole = imgsub.denoise(counts, method="tv", weight=3)
    chunked = imgsub.denoise(da.from_array(counts), method="tv", weight=3).compute()
    assert chunked[:, :128].mean() == pytest.approx(whole[:, :128].mean(), abs=0.01)
    assert (whole[:, :128].mean() > 0.25) == (bright < 1)


def test_nothing_is_computed_until_it_is_asked_for(noisy):
    def refuse(*_, **__):
        raise AssertionError

    image = da.from_array(noisy.astype("f4"), (100, 150))
    with dask.config.set(scheduler=refuse):
        results = [imgsub.denoise(image), imgsub.inpaint(image, image > 250, sigma=3)]
        results.append(imgsub.denoise_with_report(image, method="tv").image)
    for result in results:
        assert (result.chunks, result.dtype) == (image.chunks, image.dtype)


@pytest.mark.parametrize("chunks", [-1, (7, 200, 1), ((1, 0, 149), (130, 70), (2, 1))])
def test_the_input_chunks_make_no_difference(colour, rng, chunks):
    image = (colour[:150, :200] + rng.normal(0, 0.05, (150, 200, 3))).astype("f4")
    image[120:140, 120:135] = np.nan
    expected = imgsub.denoise(da.from_array(image, 64), method="tv", weight=0.05).compute()
    result = imgsub.denoise(da.from_array(image, chunks), method="tv", weight=0.05).compute()
    assert_array_equal(result, expected)
    whole = imgsub.denoise(image, method="tv", weight=0.05)
    np.testing.assert_allclose(result, whole, atol=0.01)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((40, 50), "u1", {}),
        ((40, 50, 4), "u2", {}),
        ((3, 40, 50), "i2", {"channel_axis": 0}),
        ((40, 6, 50), "f8", {"channel_axis": 1}),
        ((2, 3, 40, 50), ">f4", {}),
        ((5, 2, 30, 40), "f4", {"method": "tv", "depth_axis": 0, "spacing": (2, 1, 1)}),
        ((1, 9), "f2", {}),
    ],
)
def test_one_chunk_is_the_same_as_in_memory(rng, shape, dtype, options):
    image = rng.normal(100, 10, shape).astype(dtype)
    result = imgsub.denoise(da.from_array(image, 16), quality="fast", **options).compute()
    assert_array_equal(result, imgsub.denoise(image, quality="fast", **options))


def test_masked_pixels_stay_masked_or_are_filled(noisy):
    image = np.ma.MaskedArray(noisy[:100], noisy[:100] % 50 == 0)
    lazy = da.from_array(image, 60, asarray=False)
    result = imgsub.denoise(lazy, method="tv", weight=9).compute()
    assert_array_equal(result.mask, image.mask)
    assert np.abs(result - imgsub.denoise(image, method="tv", weight=9).astype(int)).max() <= 1
    filled = imgsub.inpaint(lazy).compute()
    assert type(filled) is np.ndarray
    assert np.abs(filled - imgsub.inpaint(image).astype(int))[image.mask].mean() < 3


def test_the_sample_is_that_of_the_whole_even_if_most_is_blank(rng):
    image = np.zeros((2200, 2300), "f4")
    image[1900:, 1900:] = rng.normal(100, 10, (300, 400))
    (found,) = imgsub.estimate_noise(da.from_array(image, 1000))
    assert found.sigma == imgsub.estimate_noise(image)[0].sigma == pytest.approx(10, rel=0.1)


def test_many_chunks_are_read_only_after_the_fit(rng):
    image, loaded = rng.normal(0, 1, (640, 640)).astype("f4"), []

    def load(block):
        loaded.append(1)
        return block

    lazy = da.from_array(image, 128).map_blocks(load, meta=image[:0, :0])
    result = imgsub.denoise(lazy, method="tv", weight=0.5).compute()
    assert len(loaded) == 2 * 25  # for the sample, and again
    np.testing.assert_allclose(result, imgsub.denoise(image, method="tv", weight=0.5), atol=0.03)


@pytest.mark.parametrize(
    ("shape", "weight", "variation", "spacing"),
    [
        ((200, 300), 20, "isotropic", (1, 1)),
        ((40, 300), 1000, "isotropic", (1, 2)),
        ((140, 200), 600, "anisotropic", (1, 1)),
        ((40, 50, 60), 20, "isotropic", (0.5, 1, 1)),
        ((1, 300), 3000, "isotropic", (1, 1)),
    ],
)
def test_tv_bounds_its_distance_from_the_global_solution(noisy, shape, weight, variation, spacing):
    image = (noisy.reshape(shape) if len(shape) == 3 else noisy[: shape[0], : shape[1]]) * 1.0
    options = {"weight": weight, "variation": variation, "spacing": spacing}
    report = imgsub.denoise_with_report(da.from_array(image), method="tv", **options)
    result, (solve,) = dask.compute(report.image, report.solves)
    isotropic = variation == "isotropic"
    best = tv(image, weight, isotropic=isotropic, spacing=spacing, tol=5e-5)
    slopes = np.array(
        [np.diff(result, axis=a, append=result.take([-1], a)) / s for a, s in enumerate(spacing)]
    )
    lengths = np.linalg.norm(slopes, 2 if isotropic else 1, axis=0)
    objective = np.sum((result - image) ** 2) / 2 + weight * lengths.sum()
    assert objective / best.objective - 1 <= 1.1 * solve.relative_gap
    assert np.sqrt(np.mean((result - best.x) ** 2)) <= solve.distance
    assert (solve.relative_gap < 0.01) == (weight == 20)


def test_tgv_reports_its_seams_only(noisy):
    options = {"method": "tv", "variation": "tgv", "weight": 10}
    report = imgsub.denoise_with_report(da.from_array(noisy[:60]), **options)
    (solve,) = report.solves.compute()
    assert solve.distance is None
    assert solve.seam < 1
    assert report.noise.compute() == []


def test_scattered_gaps_are_filled_as_well_as_in_memory(clean, rng, psnr):
    image, mask = clean[:200, :250], rng.random((200, 250)) < 0.3
    whole = imgsub.inpaint(image, mask)
    chunked = imgsub.inpaint(da.from_array(np.where(mask, 9, image), 90), mask).compute()
    assert_array_equal(chunked[~mask], image[~mask])
    assert psnr(chunked, image) == pytest.approx(psnr(whole, image), abs=0.1)


def test_chunks_share_atoms_and_patches_with_the_whole(clean, rng, monkeypatch):
    learnt, learn = [], model.learn_atoms
    monkeypatch.setattr(model, "_WORTH_LEARNING", 100)
    monkeypatch.setattr(model, "learn_atoms", lambda *a: learnt.append(learn(*a)) or learnt[-1])
    image = np.hstack([clean[:60]] * 3).astype("f4")
    mask = rng.random(image.shape) < 0.1
    whole = imgsub.inpaint(image, mask)
    chunked = imgsub.inpaint(da.from_array(image), mask).compute()
    in_memory, for_all_chunks = learnt
    assert_array_equal(for_all_chunks, in_memory)
    assert np.abs(chunked - whole).mean() < 0.05 * np.abs(whole - image).mean()


def test_a_hole_larger_than_a_chunk_has_no_seam():
    grass = data.grass()[:300, :300].astype("f4")
    grass = ndimage.gaussian_filter(grass, 1)  # so that a cut would stand out
    damaged, hole = grass.copy(), np.s_[110:270, 110:270]
    damaged[hole] = np.nan
    filled = imgsub.inpaint(da.from_array(damaged, 100)).compute()
    assert filled[hole].std() > 0.7 * grass[hole].std()
    for axis in (0, 1):
        steps = jumps(filled[hole], axis)
        assert steps[[127 - 110, 255 - 110]].max() < 1.5 * jumps(grass[hole], axis).mean()


def test_a_hole_beyond_the_context_is_refused():
    image = np.ones((20, 1400), "f4")
    image[:, 100:1300] = np.nan
    with pytest.raises(ValueError, match="more than 512 pixels from any known"):
        imgsub.inpaint(da.from_array(image)).compute()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda a: imgsub.denoise(a, sigma=-1), "sigma"),
        (lambda a: imgsub.denoise(a[0]), "height and a width"),
        (lambda a: imgsub.denoise(a * 1j), "real numbers"),
        (lambda a: imgsub.denoise(a[a[:, 0] > 0]), "compute_chunk_sizes"),
        (lambda a: imgsub.denoise(a, progress=print), "progress"),
        (lambda a: imgsub.denoise(a, method="tv", spacing=[1]), "spacing"),
        (lambda a: imgsub.inpaint(a), "give a mask"),
        (lambda a: imgsub.inpaint(a, a[1:]), "mask has shape"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(da.ones((9, 9), dtype="u1"))


def test_ordinary_use_imports_no_dask_and_the_functions_still_pickle():
    script = "import imgsub, sys; imgsub.inpaint([[1.0]]); print('dask' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert pickle.loads(pickle.dumps(imgsub.denoise)) is imgsub.denoise


@given(st.integers(1, 60), st.integers(1, 60), st.integers(4, 30), st.integers(1, 12))
def test_tiles_cover_once_and_neighbours_take_turns(height, width, side, overlap):
    tiles = grid_tiles((1, height, width), (1, side, side), (0, overlap, overlap))
    turns = np.full((1, height, width), -1)
    for tile in tiles:
        assert (turns[tile.write] == -1).all()
        turns[tile.write] = turn_of(tile, tiles[0])
        assert tile.read[1].start % overlap == tile.read[2].start % overlap == 0
    assert turns.min() == 0
    for tile in tiles:
        earlier = np.zeros(turns.shape, bool)
        for part in earlier_neighbours(tile, tiles[0]):
            earlier[part] = True
        assert_array_equal(earlier[tile.read], turns[tile.read] < turn_of(tile, tiles[0]))
