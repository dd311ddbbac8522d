"""The command with the real denoiser."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image


@pytest.fixture
def ramp():
    """A clean 96×96 ramp, and a copy with noise of deviation 10."""
    clean = np.tile(np.linspace(60, 190, 96), (96, 1))
    return clean, np.rint(clean + np.random.default_rng(0).normal(0, 10, clean.shape))


def test_noise_is_measured_and_removed_and_alpha_kept(run, load, ramp):
    clean, noisy = ramp
    alpha = np.broadcast_to(np.linspace(0, 255, 96).astype(np.uint8), clean.shape)
    Image.fromarray(np.dstack([noisy.astype(np.uint8), alpha])).save("a.png")
    (report,) = json.loads(run("a.png", "--json").out)
    result = load(report["output"])
    assert report["noise"][0]["sigma"] == pytest.approx(10, rel=0.15)
    assert np.std(result[..., 0] - clean) < 4
    assert_array_equal(result[..., 1], alpha)


def test_sigma_zero_returns_the_same_pixels(run, load, ramp):
    Image.fromarray(ramp[1].astype(np.uint8)).save("a.png")
    assert run("a.png", "--sigma", "0").status == 0
    assert_array_equal(load("a_denoised.png"), ramp[1])


def test_16_bit_colour_keeps_its_values(run):
    flat = np.full((32, 32, 3), (1000, 30000, 65000), np.uint16)
    imagecodecs.imwrite("a.png", flat)
    assert run("a.png").status == 0
    assert_allclose(imagecodecs.imread("a_denoised.png"), flat, atol=1)


def test_every_plane_is_denoised_and_gaps_do_not_bleed(run, ramp):
    clean, noisy = ramp
    stack = np.stack([noisy, noisy + 500]).astype(np.int16)
    stack[:, 40:50, 40:50] = -32768
    tifffile.imwrite("a.tif", stack, extratags=[(42113, "s", 0, "-32768")])
    assert "2 planes" in run("a.tif", "--sigma", "10").out
    result, known = tifffile.imread("a_denoised.tif"), stack != -32768
    assert_array_equal(result != -32768, known)
    assert np.std((result - np.stack([clean, clean + 500]))[known]) < 4


def test_tv_solves_a_stack_as_a_volume(run):
    # Every plane is flat, so only depth can move it: by the weight over the 4 planes of its half.
    step = np.repeat(np.float32([0, 100]), 4)[:, None, None] + np.zeros((16, 16), np.float32)
    tifffile.imwrite("a.tif", step, metadata=None)
    (report,) = json.loads(run("a.tif", "--method", "tv", "--weight", "20", "--json").out)
    assert [(solve["weight"], solve["converged"]) for solve in report["solves"]] == [(20, True)]
    assert_allclose(tifffile.imread(report["output"]), np.where(step, 95, 5), atol=0.7)
