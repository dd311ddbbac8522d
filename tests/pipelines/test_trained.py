"""The trained correction: its kernels, and that it does no harm away from photographs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage import data

from imgsub import denoise
from imgsub.pipelines.denoise import NoiseModel
from imgsub.pipelines.denoise.multiscale import RECIPES
from imgsub.pipelines.denoise.trained import corrected
from imgsub.pipelines.denoise.trained.coding import Coder
from imgsub.pipelines.denoise.trained.views import PARAMETERS
from imgsub.runtime.progress import ignore


def plain_correction(noisy, estimate, guide, deviation, conditions):
    stored = np.load(PARAMETERS)
    model = {name: stored[name] * stored[f"{name}.unit"] for name in stored if "unit" not in name}

    def filtered(cells, taps):
        windows = sliding_window_view(np.pad(cells, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
        return np.einsum("yxcij,ijct->yxt", windows, taps, optimize=True)

    def blocks(grid):
        return grid.reshape(len(grid) // 2, 2, -1, 2, grid.shape[-1]).swapaxes(1, 2)

    def spread(cells):
        rows, columns, _ = cells.shape
        turned = cells.reshape(rows, columns, 2, 2, -1).swapaxes(1, 2)
        return turned.reshape(2 * rows, 2 * columns, -1)

    def coded(codes, scale):
        groups, offsets = model[f"{scale}.groups"], model[f"{scale}.offsets"]
        for step, taps in enumerate(model[f"{scale}.overlaps"]):
            if f"{scale + 1}.analysis" in model and step == len(groups) // 2:
                down, up = model[f"{scale + 1}.analysis"], model[f"{scale + 1}.synthesis"]
                coarse = np.einsum("yxijc,ijct->yxt", blocks(codes), down)
                codes = codes + spread(coded(coarse, scale + 1) @ up[0, 0])
            change = filtered(codes, taps)
            shares = np.abs(change) @ groups[step, 0, 0] + conditions @ offsets[step]
            codes = codes + change * shares.clip(0, 1)
        return codes

    slopes = [
        np.diff(p, axis=a, append=p.take([-1], a)) for p in (2 * estimate, guide) for a in (0, 1)
    ]
    layers = np.dstack([noisy - estimate, *slopes]) / deviation[..., None].astype(float)
    cells = np.moveaxis(blocks(layers / (1 + np.abs(layers) / 8)), -1, 2)
    codes = coded(filtered(cells.reshape(*cells.shape[:2], -1), model["0.analysis"]), 0)
    return spread(filtered(codes, model["0.synthesis"]))[..., 0] * deviation


@pytest.mark.parametrize("shape", [(8, 8), (24, 40), (64, 16), (16, 136)])
def test_the_kernels_compute_the_model(grey, rng, shape):
    estimate, guide = (255 * grey[y : y + shape[0], : shape[1]] for y in (100, 20))
    deviation, conditions = rng.uniform(10, 20, shape), np.append(rng.uniform(-0.5, 1, 6), 1)
    planes = np.float32([rng.normal(estimate, deviation), estimate, guide, deviation])
    coder = Coder.load(PARAMETERS)
    found = coder(planes, conditions)
    # The kernels round to 1/512 of a deviation at every step.
    assert np.abs((found - plain_correction(*planes, conditions)) / deviation).max() < 0.01
    planes[:3] *= -1
    assert np.array_equal(coder(planes, conditions), -found)


@pytest.mark.parametrize("n_views", [1, 8])
def test_every_view_and_tile_comes_back_to_its_place(rng, monkeypatch, n_views):
    # A coder that works pixel by pixel gives the same in every view and tile.
    monkeypatch.setattr(Coder, "__call__", lambda self, planes, conditions: planes[0] - planes[1])
    noisy, estimate = rng.random((2, 3, 61, 601), np.float32)
    noise = NoiseModel.white(0.1, 3, "given")
    change = corrected(noisy, estimate, noise, n_views, ignore) - estimate
    share = change.std() / (noisy - estimate).std()
    assert 0.5 < share < 1.001
    assert np.allclose(change, share * (noisy - estimate), atol=1e-5)


def test_tiles_leave_no_seam(rng, monkeypatch):
    noisy = rng.normal(0, 1, (1, 64, 700)).astype(np.float32)
    estimate, noise = ndimage.gaussian_filter(noisy, (0, 4, 4)), NoiseModel.white(1, 1, "given")
    tiled = corrected(noisy, estimate, noise, 1, ignore)
    monkeypatch.setattr("imgsub.pipelines.denoise.trained.views._TILE", 1000)
    assert np.abs(tiled - corrected(noisy, estimate, noise, 1, ignore)).max() < 0.01


def test_the_parameters_are_small_and_plain():
    assert PARAMETERS.stat().st_size < 3e6
    with np.load(PARAMETERS, allow_pickle=False) as stored:
        assert all(np.isfinite(stored[name]).all() for name in stored)


def test_no_input_can_overflow_a_sum():
    with np.load(PARAMETERS) as stored:
        filters = [stored[name] for name in stored if not name.endswith(("unit", "offsets"))]
    assert max(np.abs(taps.astype(int)).sum((-4, -3, -2)).max() for taps in filters) < 2**31 / 2**15


def chart():
    lines = np.full((192, 192), 240.0)
    lines[::24], lines[:, 5::31], lines[np.eye(192, dtype=bool)] = 20, 60, 20
    return lines


def stars():
    points = np.random.default_rng(1).random((192, 192)) ** 2000
    return 20 + 2000 * ndimage.gaussian_filter(points, 1.2)


SUBJECTS = {
    "text": (lambda: data.page()[:, :192], 15),
    "line art": (chart, 25),
    "microscopy": (lambda: data.microaneurysms(), 8),
    "moon": (lambda: data.moon()[:192, :192], 10),
    "stars": (stars, 10),
    "narrow 16-bit": (lambda: 30000 + data.moon()[200:392, :192] / 4, 2),
    "high contrast": (lambda: 200.0 * data.page()[:, :192], 3),
}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_no_harm_away_from_photographs(subject, rng, monkeypatch):
    make, sigma = SUBJECTS[subject]
    clean = make().astype(float)
    noisy = rng.normal(clean, sigma)
    error = np.std(denoise(noisy, sigma=sigma) - clean)
    key = "nonlocal", "balanced"
    monkeypatch.setitem(RECIPES, key, replace(RECIPES[key], views=0))
    assert error < 1.005 * np.std(denoise(noisy, sigma=sigma) - clean)


@pytest.mark.parametrize("quality", ["balanced", "best"])
def test_pure_noise_comes_out_flat(rng, quality):
    result = denoise(rng.normal(100, 10, (200, 201)), quality=quality)
    assert result.std() < 0.7
    assert np.abs(result - 100).max() < 7


def test_each_quality_beats_the_one_below(grey, rng, psnr):
    noisy = rng.normal(grey, 0.1)
    fast, balanced, best = (
        psnr(denoise(noisy, sigma=0.1, quality=quality), grey)
        for quality in ("fast", "balanced", "best")
    )
    assert fast + 0.1 < balanced < best - 0.03


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_counts_below_one_photon_keep_their_contrast(rng, quality, monkeypatch):
    is_bright = (np.indices((192, 192)) // 12 % 3 == 1).all(axis=0)
    counts = rng.poisson(0.01 + 0.1 * is_bright).astype(float)

    def contrast():
        result = denoise(counts, quality=quality)
        return result[is_bright].mean() - result[~is_bright].mean()

    found, key = contrast(), ("nonlocal", quality)
    monkeypatch.setitem(RECIPES, key, replace(RECIPES[key], views=0))
    assert found > 0.9 * contrast() > 0
