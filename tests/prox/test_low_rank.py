import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imgsub import prox
from imgsub.runtime.checks import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::imgsub.runtime.checks.ConvergenceWarning")
quick = settings(max_examples=20, deadline=None, derandomize=True)
seeds, sides = st.integers(0, 999), st.integers(1, 50)


def planted(seed, shape, rank=3, noise=0.1, missing=0.4):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    mask = rng.random(shape) < missing
    mask[0, 0] = False
    return truth, truth + noise * rng.normal(size=shape), mask


def error(x, truth):
    return np.linalg.norm(x - truth) / np.linalg.norm(truth)


def assert_trace_optimal(x, descent, weight):
    assert np.linalg.norm(descent, 2) <= weight * 1.001
    assert np.vdot(descent, x) == pytest.approx(weight * np.linalg.norm(x, "nuc"), 1e-3, 1e-9)


@quick
@given(seeds, sides, sides, st.floats(0.3, 20))
def test_completion_brackets_the_minimum_of_full_svds(seed, rows, columns, weight):
    _, y, mask = planted(seed, (rows, columns))
    exact = prox.fista(None, y, prox.TraceNorm(), weight, sample_weight=~mask, tol=1e-8)
    fit = prox.complete_matrix(y, weight, mask=mask)
    value = np.sum((fit.x - y)[~mask] ** 2) / 2 + weight * np.linalg.norm(fit.x, "nuc")
    assert fit.objective == pytest.approx(value)
    assert fit.objective - fit.gap - 1e-9 <= exact.objective <= fit.objective + exact.gap + 1e-9
    assert fit.gap <= 1e-4 * fit.objective
    np.testing.assert_allclose((fit.left * fit.values) @ fit.right, fit.x, atol=1e-10)


@quick
@given(seeds, sides, sides, st.floats(1, 10), st.floats(0.2, 2))
def test_the_split_is_optimal(seed, rows, columns, weight, sparse_weight):
    _, y, mask = planted(seed, (rows, columns), missing=0.2)
    y[::3, ::4] += 20
    fit = prox.low_rank_plus_sparse(y, weight, sparse_weight, mask=mask, tol=1e-7, max_iter=9000)
    descent = (y - fit.x - fit.sparse) * ~mask
    assert_trace_optimal(fit.x, descent, weight)
    used = fit.sparse != 0
    assert np.abs(descent).max() <= sparse_weight + 1e-9
    np.testing.assert_allclose(descent[used], sparse_weight * np.sign(fit.sparse[used]))
    penalties = weight * np.linalg.norm(fit.x, "nuc") + sparse_weight * np.abs(fit.sparse).sum()
    assert fit.objective == pytest.approx(np.sum(descent**2) / 2 + penalties)


@pytest.mark.parametrize("noise", [0.1, 1])
def test_the_automatic_weight_is_near_the_best(noise):
    truth, y, mask = planted(0, (60, 80), noise=noise)
    fit = prox.complete_matrix(y, mask=mask)
    others = [prox.complete_matrix(y, w, mask=mask).x for w in noise * np.geomspace(2, 30, 8)]
    assert error(fit.x, truth) < 1.15 * min(error(x, truth) for x in others)


def test_exact_data_are_recovered_with_no_full_svd(monkeypatch):
    truth, y, mask = planted(1, (150, 200), noise=0)
    svd, ranks = np.linalg.svd, []
    monkeypatch.setattr(np.linalg, "svd", lambda a, **k: ranks.append(min(a.shape)) or svd(a, **k))
    assert error(prox.complete_matrix(y, mask=mask).x, truth) < 1e-3
    spikes = 10.0 * (np.random.default_rng(0).random(y.shape) < 0.05)
    fit = prox.low_rank_plus_sparse(y + spikes)
    assert fit.rank == 3
    np.testing.assert_allclose(fit.sparse, spikes, atol=0.01)
    assert max(ranks) < 75


@pytest.mark.parametrize("solve", [prox.complete_matrix, prox.low_rank_plus_sparse])
def test_forms_of_the_input(solve):
    _, y, mask = planted(2, (20, 30))
    x, gappy = solve(y, mask=mask).x, np.where(mask, np.nan, y)
    np.testing.assert_array_equal(solve(gappy).x, x)
    np.testing.assert_array_equal(solve(np.ma.array(y, mask=mask)).x, x)
    np.testing.assert_array_equal(np.isnan(gappy), mask)
    np.testing.assert_allclose(solve(gappy * 2.0**-300).x * 2.0**300, x)
    assert solve(gappy.astype("f4")).x.dtype == "f4"
    assert not solve(np.zeros((3, 4), int)).x.any()
    assert solve([[2.0]]).converged
    with pytest.warns(ConvergenceWarning):
        assert not solve(gappy, 0.1, max_iter=1).converged
    for name, arguments in [
        ("no known", {"matrix": [[np.nan]]}),
        ("infinity", {"matrix": [[np.inf]]}),
        ("axes", {"matrix": [1, 2]}),
        ("mask", {"matrix": y, "mask": mask.T}),
        ("weight", {"matrix": y, "weight": 0}),
    ]:
        with pytest.raises(ValueError, match=name):
            solve(**arguments)


@pytest.mark.parametrize("share", ["variables", "subspace"])
def test_multitask_regression_is_optimal(share):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(50, 30))
    y = rng.normal(size=(6, 2)) @ design[:, :2].T + 3 + 0.1 * rng.normal(size=(6, 50))
    y[rng.random(y.shape) < 0.2] = np.nan
    fit = prox.multitask_regression(design, y, 10, share=share, intercept=True, tol=1e-9)
    descent = np.nan_to_num(y - fit.x @ design.T - fit.intercept[:, None]) @ design
    assert fit.gap <= 1e-9 * fit.objective
    if share == "subspace":
        assert_trace_optimal(fit.x, descent, 10)
    else:
        lengths = np.linalg.norm(fit.x, axis=0)
        assert np.flatnonzero(lengths).tolist() == [0, 1]
        assert np.linalg.norm(descent, axis=0).max() <= 10.001
        np.testing.assert_allclose(descent[:, :2], 10 * fit.x[:, :2] / lengths[:2], atol=1e-3)


@quick
@given(seeds)
def test_each_merge_is_the_cheapest_among_neighbours(seed):
    rng = np.random.default_rng(seed)
    images, inside = rng.normal(size=(3, 2, 3, 3)), rng.random((2, 3, 3)) < 0.7
    signals, places = images[:, inside].T, np.argwhere(inside)
    touching = np.abs(places[:, None] - places).sum(axis=-1) == 1
    parcels, tree = {n: [n] for n in range(len(signals))}, prox.spatial_tree(images, inside)

    def scatter(voxels):
        return signals[voxels].var(axis=0).sum() * len(voxels)

    def costs():
        return {
            (a, b): scatter(p + q) - scatter(p) - scatter(q)
            for a, p in parcels.items()
            for b, q in parcels.items()
            if a < b and touching[np.ix_(p, q)].any()
        }

    for node in range(len(signals), len(tree.parents)):
        a, b = min(offers := costs(), key=offers.get)
        assert tree.parents[a] == tree.parents[b] == node
        assert tree.depths[a] == tree.depths[node] + 1
        parcels[node] = parcels.pop(a) + parcels.pop(b)
        np.testing.assert_allclose((tree.means @ signals)[node], signals[parcels[node]].mean(0))
    assert not costs()


def test_a_flat_picture_gives_a_shallow_tree():
    assert prox.spatial_tree(np.zeros((2, 32, 32))).depths.max() < 20


def test_the_spatial_tree_beats_ridge_and_lasso():
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/experiments/brain_regression.py")
    results = script["compare"](0, (7, 12, 12), 120)[2]
    assert results["Spatial tree"]["found"] > 0.65
    for score in "map error", "unexplained":
        assert results["Spatial tree"][score] < min(results[n][score] for n in ("Ridge", "Lasso"))


def test_pure_noise_is_not_fitted():
    _, noise, mask = planted(0, (80, 80), rank=0)
    assert np.linalg.norm(prox.complete_matrix(noise, mask=mask).x) < 0.05 * np.linalg.norm(noise)


def test_masked_targets_are_missing(rng):
    design, y = rng.normal(size=(20, 6)), rng.normal(size=(3, 20))
    masked, holed = np.ma.masked_greater(y, 1), np.where(y > 1, np.nan, y)
    first, second = (prox.multitask_regression(design, rows, 1).x for rows in (masked, holed))
    assert np.array_equal(first, second)
