"""The trained correction: its kernels, and that it does no harm away from photographs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage import data

from imgsub import denoise
from imgsub.pipelines.denoise import trained
from imgsub.pipelines.denoise.multiscale import RECIPES
from imgsub.runtime.progress import ignore


def plain_correction(noisy, estimate, deviation, kind):
    def filtered(cells, taps):
        windows = sliding_window_view(np.pad(cells, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
        return np.einsum("yxcij,ijct->yxt", windows, taps, optimize=True)

    model, (rows, columns) = np.load(trained.PARAMETERS), np.array(noisy.shape) // 2
    slopes = [2 * np.diff(estimate, axis=a, append=estimate.take([-1], a)) for a in (0, 1)]
    layers = np.array([noisy - estimate, *slopes], float) / deviation
    layers /= 1 + np.abs(layers) / 8
    cells = layers.reshape(3, rows, 2, columns, 2).transpose(1, 3, 0, 2, 4)
    codes = filtered(cells.reshape(rows, columns, 12), model["analysis"])
    for taps, group, offsets in zip(
        model["overlaps"], model["groups"], model["offsets"], strict=True
    ):
        change = filtered(codes, taps)
        codes += change * (np.abs(change) @ group[0, 0] + offsets[kind]).clip(0, 1)
    blocks = filtered(codes, model["synthesis"]).reshape(rows, columns, 2, 2)
    return blocks.swapaxes(1, 2).reshape(noisy.shape) * deviation


@pytest.mark.parametrize(("shape", "kind"), [((2, 2), 0), ((22, 38), 1), ((64, 16), 3)])
def test_the_kernels_compute_the_model(grey, rng, shape, kind):
    estimate = (255 * grey[100 : 100 + shape[0], : shape[1]]).astype(np.float32)
    deviation = rng.uniform(10, 20, shape).astype(np.float32)
    noisy = estimate + deviation * rng.standard_normal(shape, np.float32)
    found = trained.correction(noisy, estimate, deviation, kind, 1, ignore)
    assert np.allclose(found, plain_correction(noisy, estimate, deviation, kind), atol=5e-3)
    assert np.array_equal(trained.correction(-noisy, -estimate, deviation, kind, 1, ignore), -found)


def test_the_parameters_are_small_and_plain():
    assert trained.PARAMETERS.stat().st_size < 3e6
    with np.load(trained.PARAMETERS, allow_pickle=False) as stored:
        assert all(np.isfinite(stored[name]).all() for name in stored)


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
    # The smallest and smoothest picture loses 0.1 dB.
    assert error < (1.015 if subject == "microscopy" else 1.005) * np.std(
        denoise(noisy, sigma=sigma) - clean
    )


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
