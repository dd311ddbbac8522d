import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.sparse import diags_array

import imgsub
from imgsub.chains import tv_chain
from imgsub.cuts import (
    grid_cut,
    isotonic_graph,
    parametric,
    parametric_graph_cut,
    parametric_grid_cut,
    tv_graph,
)

seeds = st.integers(0, 2**32)


@settings(max_examples=300)
@given(
    seeds,
    st.sampled_from([(1,), (6,), (3, 3), (2, 4), (2, 2, 2)]),
    st.sampled_from([[1], [0, 0, 1, 3], [0]]),
)
def test_every_t_matches_brute_force(brute_force, random_grid, seed, shape, rates):
    rng = np.random.default_rng(seed)
    forward, reverse, matrix = random_grid(shape, lambda s: rng.choice([0, 0, 1, 2, 3, np.inf], s))
    unary, slopes = rng.integers(-4, 5, shape), rng.choice(rates, shape)
    on_grid = parametric_grid_cut(unary, forward, slopes, reverse=reverse)
    on_graph = parametric_graph_cut(unary.ravel(), matrix, slopes.ravel())
    breaks = np.unique(np.r_[on_grid.lower.ravel(), on_grid.upper.ravel(), -99, 99])
    for t in np.add.outer(breaks[np.isfinite(breaks)], [-1e-4, 0, 1e-4]).ravel():
        _, smallest, largest = brute_force(unary + t * slopes, matrix.toarray())
        for cuts in on_grid, on_graph:
            np.testing.assert_array_equal(cuts.smallest(t + 1e-11).ravel(), smallest.ravel())
            np.testing.assert_array_equal(cuts.largest(t - 1e-11).ravel(), largest.ravel())


def test_level_sets_of_a_photograph_are_its_cuts_however_the_work_is_shared(grey, rng, monkeypatch):
    unary = -grey[:120, :150] + rng.normal(0, 0.1, (120, 150))
    slopes, weights = rng.choice([0, 1, 2], unary.shape), (0.1, 0.2, 0.05, 0.05)
    cuts = parametric_grid_cut(unary, weights, slopes)
    for t in (0.1, 0.4, 0.8):
        np.testing.assert_array_equal(cuts.smallest(t), grid_cut(unary + t * slopes, weights).mask)
    monkeypatch.setattr(parametric, "_WORK_A_ROUND", 500)
    imgsub.set_threads(3)
    np.testing.assert_array_equal(parametric_grid_cut(unary, weights, slopes).lower, cuts.lower)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tv_on_a_path_is_the_chain_prox(rng, dtype):
    y, up, down = rng.standard_normal(500, dtype), rng.random(499), rng.random(499)
    x = tv_graph(y, diags_array([down, up], offsets=[1, -1]))
    assert x.dtype == dtype
    np.testing.assert_allclose(x, tv_chain(y, up, down=down), atol=100 * np.finfo(dtype).eps)


@given(seeds, st.integers(2, 12))
def test_isotonic_regression_on_a_dag_matches_its_dual(seed, size):
    rng = np.random.default_rng(seed)
    order = np.triu(rng.random((size, size)) < 0.3, 1)
    order[0, 1] = True
    y, weights = rng.standard_normal(size), rng.uniform(0.5, 2, size)
    below, above = np.nonzero(order)
    constraints = (np.eye(size)[below] - np.eye(size)[above]).T / np.sqrt(weights)[:, None]
    pulls = constraints @ nnls(constraints, np.sqrt(weights) * y)[0]
    np.testing.assert_allclose(
        isotonic_graph(y, order, weights), y - pulls / np.sqrt(weights), atol=1e-9
    )


@pytest.mark.parametrize("seed_slope", [0, 1])
@pytest.mark.parametrize("seeds_only", [False, True])
def test_huge_costs_leave_the_other_thresholds_exact(rng, seed_slope, seeds_only):
    unary, slopes = rng.standard_normal((30, 30)) * (not seeds_only), np.ones((30, 30))
    slopes[3, 3:6] = slopes[20, 9] = seed_slope
    results = []
    for size in (100, 1e18):
        unary[3, 3:6], unary[20, 9] = size, -size
        results.append(parametric_grid_cut(unary, 0.3, slopes).lower.clip(-50, 50))
    np.testing.assert_allclose(results[1], results[0], atol=1e-9)


def test_isotonic_regression_pools_a_long_falling_chain():
    order = diags_array(np.ones(199_999), offsets=1)
    np.testing.assert_allclose(isotonic_graph(np.linspace(3, 1, 200_000), order), 2, atol=1e-9)


def test_bad_slopes_and_costs_are_named():
    with pytest.raises(ValueError, match="slopes must not be negative"):
        parametric_grid_cut([1, 2], 1, [1, -1])
    with pytest.raises(ValueError, match="unary holds NaN or infinity"):
        parametric_grid_cut([1, np.inf], 1)
