import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from skimage.restoration import denoise_nl_means

from imgsub import denoise, denoise_with_report
from imgsub.patches.extraction import taper
from imgsub.pipelines.denoise import multiscale
from imgsub.pipelines.denoise.grouped import GroupedPass
from imgsub.runtime.progress import ignore


@pytest.fixture
def noisy_bytes(grey, rng):
    return np.clip(grey[:128, :128] * 255 + rng.normal(0, 15, (128, 128)), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("picture", ["grey", "colour"])
def test_every_recipe_beats_non_local_means_and_the_default_is_best(request, picture, rng, psnr):
    clean = request.getfixturevalue(picture)
    noisy = clean + rng.normal(0, 0.1, clean.shape)
    axis = -1 if clean.ndim == 3 else None
    peer = denoise_nl_means(noisy, 5, 6, h=0.07, sigma=0.1, channel_axis=axis)
    scores = [
        psnr(denoise(noisy, sigma=0.1, method=method, quality=quality), clean)
        for method in ("nonlocal", "dictionary")
        for quality in ("balanced", "fast")
    ]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > psnr(peer, clean)


@pytest.mark.parametrize("mixes_pixels", [True, False])
@pytest.mark.parametrize("uniform", [True, False])
def test_a_grouped_pass_follows_its_formula(rng, mixes_pixels, uniform):
    noisy, guide = rng.standard_normal((2, 1, 20, 20), np.float32)
    gain = np.ones_like(noisy) if uniform else rng.uniform(0.5, 2, noisy.shape).astype(np.float32)
    step = GroupedPass(mixes_pixels, size=6, group=32, step=5, noise_weight=1)
    result = step.estimate(noisy, guide, np.array([0.5]), None if uniform else gain, ignore)

    places = [np.s_[0, y : y + 6, x : x + 6] for y in range(15) for x in range(15)]
    Y, G, V = (np.array([a[p].ravel() for p in places], float) for a in (noisy, guide, gain))
    sums, weights = np.zeros((2, *noisy.shape))
    for reference in [15 * y + x for y in (0, 5, 10, 14) for x in (0, 5, 10, 14)]:
        group = np.argsort(np.sum((G - G[reference]) ** 2, axis=1))[:32]
        group = np.r_[reference, np.sort(group[1:])]
        mean = Y[group].mean()
        y, g, v = (a.T if mixes_pixels else a for a in (Y[group] - mean, G[group] - mean, V[group]))
        N = np.diag(0.5 * v.sum(axis=1))
        cleaned = y - N @ np.linalg.solve(g @ g.T + N, y) + mean
        freedom = np.sum(1 - np.diag(N) / np.diag(np.linalg.cholesky(g @ g.T + N)) ** 2)
        for member, patch in zip(group, cleaned.T if mixes_pixels else cleaned, strict=True):
            weight = taper(6)[:, :6] / (0.3 + freedom)
            sums[places[member]] += weight * patch.reshape(6, 6)
            weights[places[member]] += weight
    np.testing.assert_allclose(result, sums / weights, atol=1e-3)


@pytest.mark.parametrize("sigma", [None, 15])
def test_the_number_type_does_not_change_the_result(noisy_bytes, sigma):
    expected = denoise(noisy_bytes, sigma=sigma)
    assert expected.dtype == np.uint8
    assert np.abs(expected - noisy_bytes.astype(int)).mean() > 5
    for dtype, scale in [
        ("u2", 257),
        (">i4", 1000),
        ("f8", 1 / 255),
        ("f4", 1 / 255),
        ("f4", 1e20),
    ]:
        image = (noisy_bytes.astype(float) * scale).astype(dtype)
        result = denoise(image, sigma=sigma and sigma * scale)
        assert result.dtype == image.dtype
        assert np.abs(np.clip(result / scale, 0, 255) - expected).max() < 0.51


def test_a_large_offset_costs_no_precision(grey, rng):
    noisy = grey[:96, :96] + rng.normal(0, 0.1, (96, 96))
    assert np.abs(denoise(noisy - 1e8) + 1e8 - denoise(noisy)).mean() < 0.005


@pytest.mark.parametrize("option", [{"sigma": 0}, {"strength": 0}])
def test_a_level_of_zero_returns_a_copy_of_the_input(noisy_bytes, option):
    result = denoise(noisy_bytes, **option)
    np.testing.assert_array_equal(result, noisy_bytes)
    assert not np.shares_memory(result, noisy_bytes)


def test_more_strength_removes_more(noisy_bytes):
    image = noisy_bytes / 255
    removed = [np.std(denoise(image, strength=strength) - image) for strength in (0.5, 1, 2)]
    assert removed[0] < removed[1] < removed[2]


def test_integers_saturate_and_floats_do_not(rng):
    squares = np.indices((64, 64)).sum(axis=0) // 16 % 2
    noisy = squares * 255 + rng.normal(0, 30, squares.shape)
    assert denoise(noisy, sigma=30).max() > 255
    result = denoise(np.clip(noisy, 0, 255).astype(np.uint8), sigma=30)
    np.testing.assert_array_equal(result > 127, squares)


@settings(max_examples=120)
@given(st.data(), st.sampled_from([None, 1e-30, 1.0, 1e30]))
def test_any_small_array_keeps_its_shape_type_and_gaps(data, sigma):
    dtype = data.draw(st.sampled_from(["?", "u1", "i2", "u8", "i8", "f2", "f4", "f8"]))
    shape = data.draw(arrays.array_shapes(min_dims=2, max_dims=2, max_side=30))
    image = data.draw(arrays.arrays(dtype, shape + data.draw(st.sampled_from([(), (2,), (3,)]))))
    before = image.copy()
    result = denoise(image, sigma=sigma)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    np.testing.assert_array_equal(image, before)
    np.testing.assert_array_equal(np.isfinite(result), np.isfinite(image))


@pytest.mark.parametrize("marker", [np.nan, np.inf, -3.4e38, -9999, 1e7, -9])
def test_no_data_stays_and_does_not_spread(grey, rng, psnr, marker):
    noisy = (grey + rng.normal(0, 0.05, grey.shape)).astype(np.float32)
    gaps = np.zeros(grey.shape, bool)
    gaps[100:150, :90] = gaps[7, 200] = True
    result = denoise(np.where(gaps, np.float32(marker), noisy))
    np.testing.assert_array_equal(result[gaps], np.float32(marker))
    assert psnr(result[~gaps], grey[~gaps]) > psnr(denoise(noisy)[~gaps], grey[~gaps]) - 1


@pytest.mark.parametrize(("dtype", "marker"), [("u4", 2**32 - 1), ("i8", -(2**63) + 1)])
def test_a_detectors_gaps_stay_and_do_not_spread(rng, dtype, marker):
    counts = rng.poisson(20, (128, 128)).astype(dtype)
    counts[60:70] = marker
    result = denoise(counts)
    assert (result[60:70] == marker).all()
    assert np.abs(result[:60] - 20.0).max() <= 3


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [2, 4, 8])
def test_a_spot_far_above_its_own_tails_is_treated_like_one_on_a_floor(dtype, width):
    spot = np.exp(-(np.hypot(*np.ogrid[-63.7:64, -63.7:64]) ** 2) / (2 * width**2)).astype(dtype)
    assert np.abs(denoise(spot) - spot).max() < 1e-3
    for options in {"sigma": 0.05}, {"method": "tv", "weight": 0.1}:
        expected = denoise(spot.round(4), **options)
        assert np.abs(denoise(spot, **options) - expected).max() < 0.01


def test_a_masked_array_keeps_its_mask_and_what_lies_under_it(noisy_bytes):
    mask = np.zeros(noisy_bytes.shape, bool)
    mask[40:60, 30:] = True
    result, other = (
        denoise(np.ma.array(np.where(mask, fill, noisy_bytes), mask=mask)) for fill in (0, 200)
    )
    assert result.dtype == np.uint8
    np.testing.assert_array_equal(result.mask, mask)
    np.testing.assert_array_equal(other.data, np.where(mask, 200, result.data))


def test_masked_photon_counts_keep_their_mean(rng):
    counts = np.ma.array(rng.poisson(0.3, (128, 128)), mask=np.eye(128, dtype=bool))
    assert denoise(counts).mean() == pytest.approx(counts.mean(), rel=0.02)


def test_an_array_like_with_a_mask_method_is_not_a_masked_array(noisy_bytes):
    class Table:
        def __array__(self, dtype=None, copy=None):
            return noisy_bytes

        def mask(self):
            pass

    np.testing.assert_array_equal(denoise(Table()), denoise(noisy_bytes))


@pytest.mark.parametrize("contrast", [1e3, -1e3, 1e5])
def test_a_sharp_object_far_from_its_background_is_not_no_data(rng, contrast):
    disc = np.hypot(*(np.indices((200, 200)) - 100)) < 40
    noisy = disc * contrast + rng.normal(0, 1, disc.shape)
    noisy[:3] = -3.4e38
    result = denoise(noisy, sigma=1)
    np.testing.assert_array_equal(result[:3], noisy[:3])
    assert np.std(result[disc]) < 0.6
    assert np.std(result[3:][~disc[3:]]) < 0.3


def test_a_stack_is_its_planes_and_channels_go_anywhere(noisy_bytes):
    planes = np.stack([noisy_bytes, noisy_bytes.T // 2, 255 - noisy_bytes[::-1]])
    stack = denoise_with_report(planes)
    assert len(stack.noise) == 3
    np.testing.assert_array_equal(stack.image, [denoise(plane) for plane in planes])
    last = denoise(np.moveaxis(planes, 0, -1))
    np.testing.assert_array_equal(denoise(planes, channel_axis=0), np.moveaxis(last, -1, 0))


@pytest.mark.parametrize("sigma", [None, 15])
def test_grey_saved_as_rgb_is_grey_and_a_blank_channel_stays_blank(noisy_bytes, sigma):
    expected, blank = denoise(noisy_bytes, sigma=sigma), np.zeros_like(noisy_bytes)
    for pattern in ([1, 1, 1], [0, 1, 0], [1, 1, 0]):
        result = denoise(np.dstack([noisy_bytes if on else blank for on in pattern]), sigma=sigma)
        np.testing.assert_array_equal(result, np.dstack([expected * on for on in pattern]))


@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_kept_but_a_noisy_last_channel_is_cleaned(noisy_bytes, colours):
    planes = [np.rot90(noisy_bytes, turn) for turn in range(colours)]
    alpha = np.hypot(*np.indices(noisy_bytes.shape)).astype(np.uint8)
    np.testing.assert_array_equal(denoise(np.dstack([*planes, alpha]), sigma=15)[..., -1], alpha)
    matte = np.where(alpha > 100, np.uint8(255), noisy_bytes)
    np.testing.assert_array_equal(denoise(np.dstack([*planes, matte]))[..., -1], matte)
    last = denoise(np.dstack([*planes, noisy_bytes]), sigma=15)[..., -1]
    np.testing.assert_array_equal(last, denoise(noisy_bytes, sigma=15))


def test_tiles_leave_no_seam(grey, rng, psnr, monkeypatch):
    clean = np.hstack([grey, grey[:, ::-1]])
    noisy = clean + rng.normal(0, 0.1, clean.shape)
    whole = denoise(noisy, sigma=0.1)
    monkeypatch.setattr(multiscale, "_TILE", 256)
    tiled = denoise(noisy, sigma=0.1)
    assert not np.array_equal(tiled, whole)
    assert psnr(tiled, clean) == pytest.approx(psnr(whole, clean), abs=0.03)
    jumps = np.abs(np.diff(tiled - clean, axis=1)).mean(axis=0)
    assert np.max(jumps / np.abs(np.diff(whole - clean, axis=1)).mean(axis=0)) < 1.15


def test_progress_rises_to_one_and_can_interrupt(noisy_bytes):
    seen = []
    denoise(np.stack([noisy_bytes] * 2), progress=seen.append)
    assert len(seen) > 10
    assert seen == sorted(seen)
    assert seen[-1] == 1

    def interrupt(fraction):
        if fraction > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        denoise(noisy_bytes, progress=interrupt)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
def test_four_megapixels_by_dictionary_fit_a_gigabyte():
    code = (
        "import numpy as np, imgsub\n"
        "image = np.random.default_rng(0).normal(0, 1, (2000, 2000))\n"
        "assert imgsub.denoise(image, method='dictionary').std() < 0.2\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 1e6


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.ones(9), {}, "shape"),
        (np.ones((0, 9)), {}, "shape"),
        (np.ones((9, 9), complex), {}, "real numbers"),
        ("photo.png", {}, "real numbers"),
        (np.ones((9, 9)), {"sigma": -1}, "sigma"),
        (np.ones((9, 9)), {"strength": np.nan}, "strength"),
        (np.ones((9, 9)), {"method": "magic"}, "method.*nonlocal"),
        (np.ones((9, 9)), {"quality": "high"}, "quality.*fast"),
        (np.ones((9, 9, 3)), {"channel_axis": 3}, "channel_axis"),
    ],
)
def test_bad_arguments_are_named(image, options, cause):
    with pytest.raises(ValueError, match=cause):
        denoise(image, **options)
