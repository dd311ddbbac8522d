from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from imgsub import prox
from imgsub.sparse import (
    Compact,
    Factor,
    Nearest,
    OnlineLearner,
    Topographic,
    factorise,
    penalised_codes,
)

PARENTS = prox.groups.balanced_tree([2, 2])
PENALTIES = [
    prox.L1(),
    prox.L1(np.arange(1, 8)),
    prox.NonNegative(),
    prox.NonNegative(prox.TreeL2(PARENTS)),
    prox.TreeLinf(PARENTS),
    prox.ElasticNet(),
    prox.FusedLasso(l1=0.5),
    prox.Simplex(),
]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(PENALTIES), st.booleans())
def test_codes_are_fixed_points_of_the_proximal_step(seed, penalty, has_gaps):
    rng = np.random.default_rng(seed)
    X, D = rng.normal(size=(5, 20)), rng.normal(size=(7, 20))
    mask = rng.random(X.shape) < 0.3 * has_gaps
    gaps = {"mask": mask} if has_gaps else {}
    A = penalised_codes(np.where(mask, np.nan, X), D, penalty, 0.7, tol=1e-10, **gaps)
    np.testing.assert_allclose(penalty.prox(A + ((X - A @ D) * ~mask) @ D.T, 0.7), A, atol=1e-6)


@pytest.mark.parametrize("penalty", [*PENALTIES, prox.AcrossTargets(prox.GroupL2())])
def test_penalised_atoms_end_at_a_stationary_point(rng, penalty):
    X = rng.normal(size=(60, 7)) * np.arange(1, 8)
    factor = Factor(penalty, 0.05)
    learner = factorise(X, 3, atoms=factor, n_steps=1500, tol=1e-13)
    D, count = learner.atoms, learner.n_signals
    moved = penalty.prox(D + 0.01 * (learner.code_signal - learner.code_gram @ D) / count, 0.0005)
    if factor.shrinks:
        assert learner.code_gram.diagonal() / count == pytest.approx(1, rel=1e-3)
    elif not factor.is_set:
        moved /= np.linalg.norm(moved, axis=1, keepdims=True).clip(1)
    assert D.any()
    np.testing.assert_allclose(moved, D, atol=1e-4)


def test_ridge_on_both_factors_shrinks_the_singular_values(rng):
    X, ridge = rng.normal(size=(25, 8)), prox.ElasticNet(l1=0)
    factors = {"codes": Factor(ridge, 2), "atoms": Factor(ridge, 2 / 25)}
    D = factorise(X, 8, **factors, tol=1e-12, n_steps=500).atoms
    left, values, right = np.linalg.svd(X, full_matrices=False)
    expected = left * (values - 2).clip(0) @ right
    np.testing.assert_allclose(penalised_codes(X, D, ridge, 2) @ D, expected, atol=1e-3)


@pytest.mark.parametrize("batch_size", [None, 100])
def test_missing_entries_of_a_low_rank_matrix_are_filled(rng, batch_size):
    X = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 30))
    mask = rng.random(X.shape) < 0.4
    D = factorise(np.where(mask, np.nan, X), 3, mask=mask, batch_size=batch_size).atoms
    np.testing.assert_allclose(penalised_codes(X, D, None, mask=mask) @ D, X, atol=0.02)


def test_one_hot_codes_give_lloyds_algorithm(rng):
    X, free = rng.normal(5, 1, size=(200, 3)), Factor(radius=np.inf)
    centres = factorise(X, 4, codes=Nearest(), atoms=free, n_steps=0).atoms
    for _ in range(5):
        labels = np.linalg.norm(X[:, None] - centres, axis=2).argmin(axis=1)
        centres = np.array([X[labels == label].mean(axis=0) for label in range(4)])
    found = factorise(X, 4, codes=Nearest(), atoms=free, n_steps=5).atoms
    np.testing.assert_allclose(found, centres)


def test_a_run_with_penalised_atoms_resumes_exactly(rng):
    batches, atoms = rng.normal(size=(4, 30, 6)), Factor(prox.L1(), 0.05)
    learner = OnlineLearner.from_signals(batches[0], 3, atoms=atoms)
    for batch in batches:
        resumed = OnlineLearner(**asdict(learner))
        for run in learner, resumed:
            run.step(batch, Factor(), atoms=atoms)
        np.testing.assert_array_equal(resumed.atoms, learner.atoms)


def test_the_compact_penalty_is_its_formula_and_lies_below_its_parabola(rng):
    atoms, (y, x) = rng.normal(size=(2, 12)), np.indices((3, 4)).reshape(2, -1)
    penalty = Compact((3, 4), shared=2, decay=0.6)
    norms = [
        np.linalg.norm(atoms * (heights >= edge) * 0.6 ** (heights - edge))
        for heights in (y, -y, x, -x, y + x, -y - x, y - x, x - y)
        for edge in np.unique(heights)
    ]
    value = penalty.value(atoms).sum()
    assert value == pytest.approx(np.mean(np.sqrt(norms)) ** 2)
    for other in atoms + rng.normal(0, 0.3, (20, 2, 12)):
        rise = np.sum(penalty.curvature(atoms) * (other**2 - atoms**2)) / 2
        assert penalty.value(other).sum() <= value + rise


def test_topographic_codes_are_those_of_overlapping_groups(rng):
    X, D = rng.normal(size=(4, 30)), rng.normal(size=(20, 30))
    exact = prox.OverlappingL2(prox.groups.neighbourhoods((4, 5), 3, cyclic=True))
    found, expected = (penalised_codes(X, D, p, 1.0) for p in (Topographic((4, 5)), exact))
    assert expected.any()
    np.testing.assert_allclose(Topographic((4, 5)).value(found), exact.value(found))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_atoms_share_their_supports(rng):
    truth = np.kron([[1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1]], np.ones(10))
    X = rng.normal(size=(200, 4)) @ (truth * rng.choice([-1, 1], truth.shape))
    X += rng.normal(0, 0.1, X.shape)
    factor = Factor(Compact([30], shared=2), 1.0)
    runs = (factorise(X, 4, atoms=factor, rng=seed).atoms for seed in range(4))
    used = min(runs, key=factor.cost) != 0
    assert sorted(used.tolist()) == sorted((truth != 0).tolist())


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda X: factorise(X, 2, atoms=Factor(Compact([5]))), "shape"),
        (lambda X: factorise(X, 3, atoms=Factor(Compact([4], shared=2))), "shared"),
        (lambda X: factorise(X, 2, codes=Factor(Compact([2], shared=2))), "on the atoms"),
        (lambda X: factorise(csr_array(X), 2, mask=X), "mask"),
        (lambda X: factorise(csr_array(X) * np.nan, 2), "NaN"),
        (lambda X: penalised_codes(X, np.eye(3), None), "columns"),
        (lambda X: factorise(X, 2, codes=Factor(prox.TraceNorm())), "on the atoms"),
        (lambda X: Factor("l1"), "penalty"),
        (lambda X: Factor(radius=0), "radius"),
        (lambda X: Compact([4], power=2), "power"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=name):
        call(np.eye(4))
