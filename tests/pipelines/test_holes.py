import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from imgsub.patches.fields import SIZE, Field, Sources, improve, vote
from imgsub.pipelines.inpaint.holes import fill_holes
from imgsub.pipelines.inpaint.holes.seams import hide_seams
from imgsub.pipelines.inpaint.holes.windows import plan
from imgsub.runtime.threads import set_threads

PLACES = {
    "middle": np.s_[50:110, 60:120],
    "border": np.s_[60:110, -40:],
    "corner": np.s_[:45, :45],
    "strip": np.s_[70:90, :],
}


def mask(shape, *places):
    holes = np.zeros(shape, bool)
    for place in places:
        holes[place] = True
    return holes


def filled(picture, holes, junk=0.0, **options):
    planes = np.where(holes, junk, picture).astype(np.float32).reshape(-1, *holes.shape)
    fill_holes(planes, holes, **options)
    return planes.reshape(picture.shape)


def grain(shape, blur=1.0, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return noise / noise.std()


@pytest.mark.parametrize("value", [0.0, 0.25, -40.5, 1e-20, 3e30])
def test_a_constant_stays_constant(value):
    holes = mask((161, 175), *PLACES.values())
    np.testing.assert_allclose(filled(np.full(holes.shape, value), holes, 7), value, rtol=1e-4)


@pytest.mark.parametrize("place", [np.s_[200:800, 200:800], np.s_[:600, :600], np.s_[2:-2, 2:-2]])
def test_a_ramp_goes_on(place):
    y, x = np.mgrid[:1024, :1024]
    ramp = np.stack([x / 4, y / 4, (x + y) / 8])
    assert np.abs(filled(ramp, mask(x.shape, place)) - ramp).max() < 1e-3


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_a_missing_summit_rises_above_its_rim_without_steps(noise):
    y, x = np.mgrid[:300, :300]
    hill = 300 * np.exp(-((x - 150) ** 2 + (y - 140) ** 2) / 2e4) - 900
    holes = mask(hill.shape, np.s_[100:190, 105:195])
    result = filled(hill + noise * grain(hill.shape, 0), holes)
    assert np.abs(result - hill).max() < 0.3 * np.ptp(hill[holes])
    assert result[140, 150] > hill[~holes].max() + 10
    for axis in range(2):
        assert np.abs(np.diff(result, 2, axis)).max() < 0.1 + 15 * noise


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_periodic_pattern_is_restored(place):
    pattern = np.tile(grain((3, 16, 24), (0, 1, 1)), (1, 11, 8))[:, :171, :181]
    holes = mask(pattern.shape[1:], place)
    assert np.abs(filled(pattern, holes) - pattern)[:, holes].mean() < 0.1


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_texture_keeps_its_strength(place):
    texture = grain((170, 180))
    holes = mask(texture.shape, place)
    strengths = [
        np.hypot(*np.gradient(one))[holes].mean() for one in (filled(texture, holes), texture)
    ]
    assert 0.8 < strengths[0] / strengths[1] < 1.2


@pytest.mark.parametrize("slope", [0.0, 0.5])
def test_an_edge_goes_on(slope):
    y, x = np.mgrid[:200, :200]
    above = y - 100 < slope * (x - 100)
    holes = mask(above.shape, np.s_[70:130, 70:130])
    result = filled(above + 0.02 * grain(above.shape), holes)
    assert (np.abs(result - above)[holes] > 0.25).mean() < 0.03


def test_units_do_not_matter():
    texture, holes = grain((120, 120)), mask((120, 120), np.s_[40:80, 40:80])
    np.testing.assert_array_equal(filled(texture * 2**40, holes), filled(texture, holes) * 2**40)
    assert 0.7 < (filled(texture + 1e4, holes)[holes] - 1e4).std() < 1.3


def test_unusable_pixels_are_seldom_copied():
    y, x = np.mgrid[:160, :160]
    holes, unusable = mask(x.shape, np.s_[60:100, 60:100]), x < 80
    # Sources on the left betray themselves in a channel that is too faint to steer the search.
    picture = np.stack([grain(x.shape), grain(x.shape, seed=1), 1e-3 * unusable * (-1) ** (x + y)])
    plain, wary = (
        np.abs(np.diff(filled(picture, holes, unusable=given)[2]))[holes[:, 1:]].mean()
        for given in (None, unusable)
    )
    assert wary < 0.5 * plain
    assert filled(picture, holes, unusable=np.ones_like(holes))[0, holes].std() > 0.7


def test_threads_change_nothing_and_progress_only_rises():
    texture = grain((700, 1000))
    holes = mask(texture.shape, np.s_[30:50, :], np.s_[250:500, 300:550], np.s_[520:560, 500:540])
    results, fractions = [], []
    try:
        for threads in (1, 3):
            set_threads(threads)
            fractions.clear()
            results.append(filled(texture, holes, threads, progress=fractions.append))
    finally:
        set_threads(None)
    np.testing.assert_array_equal(*results)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert results[0][30:50].std(axis=0).min() > 0.1


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3]), st.integers(0, 999))
def test_any_mask_is_filled_from_known_pixels_alone(height, width, channels, seed):
    rng = np.random.default_rng(seed)
    picture = ndimage.gaussian_filter(rng.random((channels, height, width)), rng.choice([0, 9]))
    field = ndimage.gaussian_filter(rng.random((height, width)), rng.choice([1, 4, 12]))
    holes = field > np.quantile(field, rng.random())
    result = filled(picture, holes)
    np.testing.assert_array_equal(result, filled(picture, holes, -1e30))
    np.testing.assert_array_equal(result[:, ~holes], picture[:, ~holes].astype(np.float32))
    assert np.abs(result - 0.5).max() < 2


def test_a_full_mask_is_refused():
    with pytest.raises(ValueError, match="whole picture"):
        filled(np.zeros((20, 20)), np.ones((20, 20), bool))


def test_windows_keep_each_pixel_once_and_stay_small():
    y, x = np.ogrid[:2000, :2100]
    holes = (np.abs(y - x) < 15) | mask((2000, 2100), np.s_[100:130, 300:340])
    kept = np.zeros(holes.shape, int)
    for window in plan(holes):
        kept[window.read] += window.members(window.keep)
        assert max(kept[window.read].shape) < 1000
    assert (kept[holes] == 1).all()


def test_seams_vanish_given_the_true_gradients():
    truth = 0.01 * grain((1, 70, 90), (0, 3, 3)).astype(np.float32)
    hole = mask((70, 90), np.s_[5:60, 20:])
    gradients = np.stack([np.diff(truth, axis=axis, append=np.float32(0)) for axis in (1, 2)])
    broken = truth + hole * np.where(np.arange(90) < 50, 0.02, -0.01).astype(np.float32)
    hide_seams(broken, gradients, hole, ~hole, 10**4, lambda _: None)
    assert np.abs(broken - truth).max() < 1e-3


def test_the_search_finds_what_brute_force_finds_and_votes_copy_it():
    planes = grain((2, 30, 70), (0, 2, 2)).astype(np.float32)
    planes[:, 4:24, 45:65] = planes[:, 7:27, 3:23] + 0.01 * grain((2, 20, 20), 0)
    rows, columns = np.arange(4, 17, 2, dtype=np.int32), np.arange(45, 58, 2, dtype=np.int32)
    shifts, costs = np.zeros((7, 7, 2), np.int32), np.full((7, 7), np.inf, np.float32)
    field = Field(rows, columns, np.ones((7, 7), bool), shifts, costs)
    patches = sliding_window_view(planes, (SIZE, SIZE), axis=(1, 2))
    factors = np.ones(patches.shape[1:3], np.float32)
    factors[:, 30:] = np.inf
    sources = Sources(factors, np.argwhere(factors == 1).astype(np.int32, order="C"), np.inf)
    for seed in range(12):
        improve(field, planes, np.ones((30, 70), np.float32), sources, 8, seed, lambda: None)
    for i, j in np.ndindex(7, 7):
        target = patches[:, rows[i], columns[j], None, None]
        distances = np.square(patches[:, :, :30] - target).sum(axis=(0, 3, 4))
        assert costs[i, j] == pytest.approx(distances.min() / SIZE**2, rel=1e-3)
    for sharp in (False, True):
        voted = vote(field, np.ones_like(costs), planes, sharp=sharp)
        np.testing.assert_allclose(voted, planes[:, 7:27, 3:23], atol=1e-5)
