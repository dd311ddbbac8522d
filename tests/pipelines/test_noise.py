"""Noise that nobody describes: found, reported and removed; and clean pictures left alone."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter
from skimage import data

from imgsub import denoise, denoise_with_report, estimate_noise


def through_jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray(np.clip(image, 0, 255).round().astype("u1")).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def page(paper, ink, size):
    image = Image.new("L", (400, 300), paper)
    for y in range(0, 300, size + 2):
        line = "The quick brown fox jumps over the lazy dog, 0123456789 "[y % 17 :] * 3
        ImageDraw.Draw(image).text((0, y), line, ink, ImageFont.load_default(size))
    return np.asarray(image)


def camera_noise(rng, shape):
    """Luma noise that is slightly blurred and chroma noise in blotches; about 4 and 2 levels."""
    luma = gaussian_filter(rng.normal(0, 10, (*shape[:2], 1)), (0.7, 0.7, 0))
    chroma = gaussian_filter(rng.normal(0, 20, shape), (2, 2, 0))
    return luma + chroma - chroma.mean(axis=2, keepdims=True)


def test_white_noise_on_a_ramp(rng, psnr):
    ramp = np.tile(np.linspace(0.2, 0.8, 128), (128, 1))
    noisy = ramp + rng.normal(0, 0.05, ramp.shape)
    result = denoise_with_report(noisy)
    (noise,) = result.noise
    assert noise.sigma == pytest.approx(0.05, rel=0.05)
    assert noise.describe().startswith("white")
    assert psnr(result.image, ramp) > psnr(noisy, ramp) + 15


@pytest.mark.parametrize("picture", ["grey", "colour"])
@pytest.mark.parametrize("sigma", [0.04, 0.1, 0.2])
def test_an_estimated_level_is_as_good_as_the_true_one(request, picture, sigma, rng, psnr):
    clean = request.getfixturevalue(picture)
    noisy = clean + rng.normal(0, sigma, clean.shape)
    assert psnr(denoise(noisy), clean) > psnr(denoise(noisy, sigma=sigma), clean) - 0.1


@pytest.mark.parametrize("quality", [None, 92])
def test_camera_noise_is_found_and_removed(colour, rng, psnr, quality):
    clean = gaussian_filter(colour, (0.8, 0.8, 0)) * 0.8 + 0.1
    noise = camera_noise(rng, clean.shape)
    noisy = through_jpeg(255 * clean + noise, quality) if quality else 255 * clean + noise
    result = denoise_with_report(noisy)
    facts = json.loads(json.dumps(result.noise[0].summary(), allow_nan=False))
    assert facts["correlated"]
    assert facts["luma_sigma"] == pytest.approx(noise.mean(axis=2).std(), rel=0.35)
    assert facts["chroma_sigma"] < facts["luma_sigma"]
    assert psnr(result.image / 255, clean) > psnr(noisy / 255, clean) + 3


def test_clipped_sky_and_black_borders_do_not_hide_camera_noise(colour, rng):
    noisy = gaussian_filter(colour, (0.8, 0.8, 0)) * 200 + 25 + camera_noise(rng, colour.shape)
    framed = np.pad(noisy, [(100, 100), (0, 0), (0, 0)], constant_values=[(255, 0), (0, 0), (0, 0)])
    assert estimate_noise(framed)[0].sigma == pytest.approx(estimate_noise(noisy)[0].sigma, rel=0.2)


def test_chroma_noise_that_jpeg_subsampled_is_removed(colour, rng, psnr):
    noisy = through_jpeg(255 * colour + rng.normal(0, 25, colour.shape), 90)
    given = denoise(noisy, sigma=25)
    assert psnr(denoise(noisy) / 255, colour) > psnr(given / 255, colour) - 0.3


def test_photon_noise_has_the_variance_of_its_mean(grey, rng):
    (noise,) = estimate_noise(rng.poisson(100 * grey) + 500)
    variances = noise.sigma**2 * np.interp([520, 580], noise.brightness, noise.gain)
    np.testing.assert_allclose(variances, [20, 80], rtol=0.15)


@pytest.mark.parametrize("peak", [0.3, 3, 30])
@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_photon_counts_keep_their_mean(grey, rng, peak, dtype):
    counts = rng.poisson(peak * grey).astype(dtype)
    result = denoise(counts)
    assert result.mean() == pytest.approx(counts.mean(), rel=0.01)
    if dtype == np.float32 or peak > 1:
        assert np.var(result - peak * grey) < np.var(counts - peak * grey) / 4


CLEAN = {
    "camera": data.camera,
    "cat": data.chelsea,
    "coffee": data.coffee,
    "grass": data.grass,
    "gravel": data.gravel,
    "stained tissue": data.immunohistochemistry,
    "chessboard": data.checkerboard,
    "blobs": lambda: data.binary_blobs(256, rng=0).astype(np.uint8) * 255,
    "dither": lambda: np.asarray(Image.fromarray(data.camera()).convert("1").convert("L")),
    "print": lambda: page(255, 0, 10),
    "small print in a JPEG": lambda: through_jpeg(page(240, 20, 9), 90),
    "constant": lambda: np.full((40, 40, 3), 9, np.uint8),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_picture_comes_back_practically_unchanged(name, psnr):
    image = CLEAN[name]()
    assert psnr(denoise(image) / 255, image / 255) > 44


def test_pure_noise_becomes_flat(rng):
    assert np.abs(denoise(rng.normal(0, 1, (200, 200)))).max() < 0.5


def test_noise_is_found_between_scattered_gaps(rng):
    image = rng.normal(100, 10, (128, 128))
    image[:, ::7] = image[rng.random(image.shape) < 0.1] = np.nan
    assert estimate_noise(image)[0].sigma == pytest.approx(10, rel=0.1)


def test_noise_is_found_in_a_small_subject_on_a_blank_ground(rng):
    image = np.zeros((4000, 4000), np.float32)
    image[200:400, 200:400] = rng.normal(100, 10, (200, 200))
    assert estimate_noise(image)[0].sigma == pytest.approx(10, rel=0.1)


def test_speckle_is_removed_at_every_brightness(rng):
    clean = np.exp(np.linspace(0, 6, 256)) * np.ones((256, 1))
    errors = denoise(clean * rng.gamma(25, 1 / 25, clean.shape)) / clean - 1
    assert max(quarter.std() for quarter in np.split(errors, 4, axis=1)) < 0.1


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_report_holds_at_any_scale(rng, scale):
    (noise,) = estimate_noise(rng.normal(0, scale, (128, 128)))
    assert noise.sigma / scale == pytest.approx(1, rel=0.1)
