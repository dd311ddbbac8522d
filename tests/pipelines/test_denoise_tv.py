import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from imgsub import denoise, denoise_with_report
from imgsub.prox import tv


@pytest.fixture
def ball(rng):
    clean = (np.linalg.norm(np.indices((24, 40, 40)).T - [12, 20, 20], axis=-1).T < 10) * 1.0
    return clean, clean + rng.normal(0, 0.3, clean.shape)


@pytest.mark.parametrize(
    ("picture", "variation"),
    [("grey", "isotropic"), ("grey", "anisotropic"), ("grey", "tgv"), ("colour", "isotropic")],
)
@pytest.mark.parametrize("sigma", [0.05, 0.2])
def test_the_automatic_weight_is_near_the_best(request, picture, variation, sigma, rng, psnr):
    clean = request.getfixturevalue(picture)
    noisy = clean + rng.normal(0, sigma, clean.shape)
    result = denoise_with_report(noisy, method="tv", variation=variation)
    (solve,) = result.solves
    assert solve.converged
    for factor in (0.6, 0.8, 1.25, 1.6):
        other = denoise(noisy, method="tv", variation=variation, weight=solve.weight * factor)
        assert psnr(result.image, clean) > psnr(other, clean) - 0.1


def test_the_weight_is_that_of_the_prox_in_the_images_own_units(grey):
    image = (grey * 60000).astype(np.uint16)
    result = denoise(image, method="tv", weight=2000)
    assert result.dtype == np.uint16
    assert np.std(result - tv(image, 2000, isotropic=True, tol=1e-6).x) < 40


def test_a_checkerboard_stays_in_range():
    board = (np.indices((64, 64)) // 8).sum(axis=0) % 2
    for variation in ("isotropic", "anisotropic", "tgv"):
        result = denoise(board.astype(np.float32), method="tv", weight=0.2, variation=variation)
        assert 0 <= result.min() < result.max() <= 1
        np.testing.assert_array_equal(result > 0.5, board)


def test_a_volume_gains_from_its_depth(ball, psnr):
    clean, noisy = ball
    whole = denoise_with_report(noisy, method="tv")
    planes = denoise_with_report(noisy, method="tv", depth_axis=None)
    assert (len(whole.solves), len(planes.solves)) == (1, 24)
    assert psnr(whole.image, clean) > psnr(planes.image, clean) + 1


def test_spacing_and_the_depth_axis_reach_the_solver(ball):
    noisy = ball[1]
    expected = tv(noisy, 0.2, isotropic=True, spacing=(3, 1, 1)).x
    series = np.stack([noisy, -noisy], axis=1)  # (z, time, y, x)
    result = denoise(series, method="tv", weight=0.2, depth_axis=0, spacing=(0.6, 0.2, 0.2))
    np.testing.assert_allclose(result, np.stack([expected, -expected], axis=1), atol=0.01)


def test_photon_and_camera_noise_need_no_options(grey, rng, psnr):
    counts = rng.poisson(30 * grey)
    result = denoise(counts * 1.0, method="tv")
    assert result.mean() == pytest.approx(counts.mean(), rel=1e-3)
    assert psnr(result / 30, grey) > psnr(counts / 30, grey) + 8
    soft = gaussian_filter(grey, 1)
    blotchy = soft + gaussian_filter(rng.normal(0, 0.06, grey.shape), 0.7)
    assert psnr(denoise(blotchy, method="tv"), soft) > psnr(blotchy, soft) + 3


def test_gaps_stay_and_a_level_of_zero_changes_nothing(ball):
    noisy = ball[1]
    noisy[5] = noisy[:, 3:9, 7] = np.nan
    np.testing.assert_array_equal(np.isnan(denoise(noisy, method="tv")), np.isnan(noisy))
    for option in ("sigma", "weight", "strength"):
        np.testing.assert_array_equal(denoise(noisy, method="tv", **{option: 0}), noisy)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weight": 1}, 'method="tv"'),
        ({"method": "tv", "weight": 1, "sigma": 1}, "not both"),
        ({"method": "tv", "weight": -1}, "weight"),
        ({"method": "tv", "spacing": (1, 1)}, r"\(depth, y, x\)"),
        ({"method": "tv", "depth_axis": 2}, "depth_axis"),
        ({"method": "tv", "variation": "third"}, "variation"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        denoise(np.ones((5, 9, 9)), **options)


@pytest.mark.filterwarnings("ignore:tv stopped")
def test_a_strength_beyond_float32_gives_the_mean(rng):
    noisy = rng.normal(100, 10, (16, 16))
    assert np.allclose(
        denoise(noisy, method="tv", sigma=10, strength=1e40), noisy.mean(), atol=0.01
    )
