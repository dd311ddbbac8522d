from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from imgsub.chains import change_points, isotonic, tv_chain


def assert_optimal(x, y, up, down, tolerance=1e-9):
    """Running sums of x − y stay within the weights, and reach them wherever x jumps."""
    sums, jumps = np.cumsum(x - y), np.diff(x)
    up, down = np.broadcast_to(up, jumps.shape), np.broadcast_to(down, jumps.shape)
    assert abs(sums[-1]) <= tolerance
    assert np.all((-down - tolerance <= sums[:-1]) & (sums[:-1] <= up + tolerance))
    rises, falls = jumps > tolerance, jumps < -tolerance
    np.testing.assert_allclose(sums[:-1][rises], up[rises], atol=tolerance)
    np.testing.assert_allclose(sums[:-1][falls], -down[falls], atol=tolerance)


SIGNALS = {
    "noise": lambda rng, n: rng.standard_normal(n),
    "ties": lambda rng, n: rng.integers(0, 3, n) * 1.0,
    "walk": lambda rng, n: rng.standard_normal(n).cumsum() / 10,
    # Rereading is quadratic on these two, so they reach the hulls.
    "wave": lambda rng, n: np.sin(np.arange(n) * (9 / n)),
    "ramp": lambda rng, n: np.arange(n) / n,
}


@settings(max_examples=400)
@given(
    st.integers(0, 2**32),
    st.sampled_from(list(SIGNALS)),
    st.sampled_from([1, 2, 3, 9, 900]),
    st.data(),
)
def test_tv_meets_the_optimality_conditions(seed, kind, length, data):
    rng = np.random.default_rng(seed)
    y = SIGNALS[kind](rng, length)
    choices = [0, 0.05, 1, 20, np.inf, rng.random(length - 1), 5 + rng.random(length - 1)]
    choices.append(rng.choice([0, 1, 7, np.inf], length - 1, p=[0.01, 0.09, 0.6, 0.3]))
    up, down = (choices[data.draw(st.integers(0, len(choices) - 1))] for _ in range(2))
    assert_optimal(tv_chain(y, up, down=down), y, up, down)


@pytest.mark.parametrize("kind", SIGNALS)
def test_a_long_chain_that_is_cut_for_the_threads_is_still_exact(rng, kind):
    y = SIGNALS[kind](rng, 600_000)
    for up, down in (
        (0.3, 0.3),
        (50.0, 20.0),
        (rng.random(len(y) - 1), np.inf),
        (0.1, rng.random(len(y) - 1)),
    ):
        assert_optimal(tv_chain(y, up, down=down), y, up, down, 1e-6)


@pytest.mark.parametrize(
    ("weight", "x"), [(0, [0, 0, 1, 1]), (0.2, [0.1, 0.1, 0.9, 0.9]), (2, [0.5] * 4)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_step(weight, x, dtype):
    result = tv_chain(np.array([0, 0, 1, 1], dtype), weight)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, x, atol=1e-7)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(4, 5, 6), (1, 3, 1), (70, 40, 50)])
def test_every_axis_and_weight_shape_is_a_loop_over_chains(rng, axis, shape):
    y = np.asfortranarray(rng.standard_normal(shape))
    links = np.diff(y, axis=axis).shape
    along = np.moveaxis(y, axis, -1)
    for weight in rng.random(links), rng.random(links[axis]), rng.random(links)[:1]:
        full = (
            weight
            if weight.ndim == 1
            else np.moveaxis(np.broadcast_to(weight, links), axis, -1)
            if weight.size
            else 0
        )
        full = np.broadcast_to(full, (*along.shape[:-1], links[axis]))
        x = np.moveaxis(tv_chain(y, weight, axis=axis), axis, -1)
        for place in list(np.ndindex(along.shape[:-1]))[::37]:
            assert_optimal(x[place], along[place], full[place], full[place])


@pytest.mark.parametrize("huge", [1e12, 1e18, 1e300])
@pytest.mark.parametrize("length", [2000, 300_000])
def test_huge_weights_act_as_infinite_ones(rng, huge, length):
    y, is_huge = np.sin(np.linspace(0, 6, length)), rng.random(length - 1) < 0.1
    np.testing.assert_allclose(tv_chain(y, 0, down=huge), isotonic(y), atol=1e-8)
    expected = tv_chain(y, np.where(is_huge, np.inf, 0.5))
    np.testing.assert_allclose(tv_chain(y, np.where(is_huge, huge, 0.5)), expected, atol=1e-8)


def test_a_large_offset_costs_no_precision(rng):
    y = rng.integers(0, 100, 10**5) / 64
    np.testing.assert_allclose(tv_chain(y + 2**30, 3) - 2**30, tv_chain(y, 3), atol=2e-7)


def test_empty_input_gives_empty_output():
    assert tv_chain(np.zeros((3, 0)), 1).shape == (3, 0)
    assert isotonic([]).shape == (0,)


@given(st.integers(0, 2**32), st.sampled_from(list(SIGNALS)), st.integers(1, 80), st.booleans())
def test_isotonic_agrees_with_scipy_and_with_directed_tv(seed, kind, length, increasing):
    rng = np.random.default_rng(seed)
    y, weights = SIGNALS[kind](rng, length), rng.uniform(0.1, 3, length)
    expected = isotonic_regression(y, weights=weights, increasing=increasing).x
    np.testing.assert_allclose(isotonic(y, weights, increasing=increasing), expected, atol=1e-12)
    columns = np.c_[y, -y].astype(np.float32)
    directed = tv_chain(columns, 0, down=np.inf, axis=0)
    np.testing.assert_allclose(isotonic(columns, axis=0), directed, atol=1e-6)


@pytest.mark.parametrize("levels", [[0, 1, 0, 2], [0, 1, 2, 3]])
def test_change_points_by_count_are_the_true_ones_even_on_a_staircase(rng, levels):
    y = np.repeat(levels, [100, 50, 200, 80]) + rng.normal(0, 0.2, 430)
    np.testing.assert_allclose(change_points(y, count=3), [100, 150, 350], atol=1)


def test_change_points_on_a_short_signal_match_brute_force():
    y = np.array([0.1, 0, 3, 3.2, 2.9, 1, 1.1, 5, 5.2])

    def error(cuts):
        return sum(piece.var() * len(piece) for piece in np.split(y, cuts))

    for count in (0, 1, 3, 8):
        assert tuple(change_points(y, count=count)) == min(
            combinations(range(1, 9), count), key=error
        )


def test_change_points_by_weight_and_of_flat_signals():
    assert change_points([0, 0.1, 0, 4, 4.1, 4], weight=0.5).tolist() == [3]
    assert change_points([0, 0, 1, 1], weight=2).tolist() == []
    assert change_points([7, 7, 7], count=2).tolist() == change_points([1], count=1).tolist() == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tv_chain([1, 2, 3], -1), "weight must not be negative"),
        (lambda: tv_chain([1, 2, 3], 1, down=[1, np.nan]), "down must not be negative or NaN"),
        (lambda: tv_chain([1, 2, 3], [1, 1, 1]), r"\(3,\).*\(2,\)"),
        (lambda: tv_chain([1, np.nan], 1), "y holds NaN"),
        (lambda: tv_chain([1, 2], 1, axis=1), "axis"),
        (lambda: isotonic([1, 2], [1, 0]), "above 0"),
        (lambda: change_points([1, 2]), "weight or count"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
