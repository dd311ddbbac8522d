"""The comparison methods and the experiments in scripts/."""

import runpy
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import maximum_flow

from imgsub import submodular as sub
from imgsub.submodular.descent import Search

SCRIPTS = Path(__file__).parents[2] / "scripts"


def script(name):
    return SimpleNamespace(**runpy.run_path(str(SCRIPTS / f"{name}.py")))


METHODS = script("submodular_methods").METHODS


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1, 2, 7, 12])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_comparison_methods_agree_with_brute_force(method, n, seed):
    rng, masks = np.random.default_rng(seed), np.array(list(product([False, True], repeat=n)))
    weights, unary = rng.integers(-3, 4, (n, n)).clip(0), rng.integers(-6, 4, n)
    F = sub.Cut(weights) + sub.Concave(lambda t: t.clip(max=3), n) + sub.Modular(unary)
    values = ((masks @ weights) * ~masks).sum(1) + masks.sum(1).clip(max=3) + masks @ unary
    search, iterates = Search(np.zeros(n)), METHODS[method](F)
    for _ in range(2048):
        search.run(F, iterates, 0, 1)
        assert search.least - search.gaps[-1] <= values.min() + 1e-9
        if search.gaps[-1] < 1e-3:
            break
    assert search.gaps[-1] < 1e-3
    assert F(search.members) == values.min()
    assert (masks @ search.base <= values + 1e-9).all()


@pytest.mark.parametrize(("name", "nodes", "arcs"), [("wide", 432, 1872), ("long", 575, 2390)])
def test_the_minimum_norm_point_equals_max_flow_on_genrmf(name, nodes, arcs, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    s = script("benchmarks/submodular")
    capacities = s.genrmf(*s.GENRMF[name])
    assert (capacities.shape[0], capacities.nnz) == (nodes, arcs)
    best = sub.minimize(s.source_side(capacities), method="min-norm-point")
    flow = maximum_flow(capacities.astype("i4"), 0, nodes - 1).flow_value
    assert best.value + capacities[[0]].sum() == flow
    assert best.gap < 1e-6


def test_information_separates_the_moons():
    s = script("experiments/two_moons")
    data = s.moons(0, count=200)
    assert (s.by_information(*data) == data[1]).all()
    assert (s.by_nearest_label(*data) != data[1]).mean() > 0.05


def test_information_places_sensors_best():
    s = script("experiments/sensor_placement")
    covariance = s.hall(20)[1]
    left = {
        name: s.variances(covariance, at).mean() for name, at in s.placements(covariance).items()
    }
    assert min(left, key=left.get) == "Mutual information"


def test_the_noisy_cut_ignores_outliers():
    s = script("experiments/robust_changes")
    found = s.changes(s.robust(s.signal(0), 1, 0.5))
    assert found == pytest.approx(s.changes(s.TRUTH), abs=2)
    assert s.error(s.robust, (1, 0.5), [0]) < min(s.error(s.plain, [w], [0]) for w in s.WEIGHTS) / 3
