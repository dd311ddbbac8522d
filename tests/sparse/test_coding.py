import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.linear_model import Lasso

from imgsub.prox import L1
from imgsub.sparse import lasso, omp, penalised_codes


@st.composite
def problems(draw, tied):
    """Signals and atoms; small integers make ties, zero atoms and repeated atoms."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    features, atoms = draw(st.integers(1, 40)), draw(st.integers(1, 70))
    if tied:
        features = 1 + features % 7
        return rng.integers(-2, 3, (35, features)) * 1.0, rng.integers(
            -1, 2, (atoms, features)
        ) * 1.0
    return rng.standard_normal((5, features)), rng.standard_normal((atoms, features))


def residual_after_refit(signal, atoms):
    return np.sum((signal - np.linalg.lstsq(atoms.T, signal)[0] @ atoms) ** 2)


@given(problems(tied=False), st.integers(1, 6))
def test_omp_adds_the_atom_that_leaves_the_least_after_refitting(problem, count):
    X, D = problem
    for signal, code in zip(X, omp(X, D, n_nonzero=count).toarray(), strict=True):
        chosen = []
        for _ in range(min(count, *D.shape)):
            errors = [residual_after_refit(signal, D[[*chosen, atom]]) for atom in range(len(D))]
            chosen.append(np.argmin(errors))
        assert np.count_nonzero(code) <= count
        assert np.sum((signal - code @ D) ** 2) == pytest.approx(min(errors), abs=1e-8)


@given(problems(tied=True), st.sampled_from([np.float32, np.float64]))
def test_omp_without_limits_reaches_least_squares(problem, dtype):
    X, D = problem
    errors = np.sum((X - omp(X.astype(dtype), D, max_residual=0) @ D) ** 2, axis=1)
    np.testing.assert_allclose(errors, [residual_after_refit(x, D) for x in X], atol=1e-5)


def test_omp_stops_as_soon_as_the_squared_residual_is_within_the_bound(rng):
    X, D = rng.standard_normal((100, 16)), rng.standard_normal((40, 16))
    codes = omp(X, D, max_residual=12.0)
    counts = np.diff(codes.indptr)
    assert counts.min() == 0 < counts.max()
    assert np.sum((X - codes @ D) ** 2, axis=1).max() <= 12
    for signal, count in zip(X[counts > 0], counts[counts > 0], strict=True):
        assert np.sum((signal - omp(signal, D, n_nonzero=count - 1) @ D) ** 2) > 12


def test_omp_caps_the_count_at_the_number_of_atoms(rng):
    X, D = rng.standard_normal((3, 8)), rng.standard_normal((5, 8))
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    np.testing.assert_allclose(omp(X, D, n_nonzero=10).toarray(), np.linalg.lstsq(D.T, X.T)[0].T)


@given(
    st.booleans().flatmap(problems),
    st.sampled_from([0.0, 0.01, 0.5, 1.0, 2.0]),
    st.sampled_from([(np.float32, 2e-3), (np.float64, 1e-8)]),
)
def test_lasso_meets_the_optimality_conditions(problem, weight, precision):
    (X, D), (dtype, tolerance) = problem, precision
    codes = lasso(X.astype(dtype), D, weight).toarray()
    slopes = (X - codes @ D) @ D.T
    assert codes.dtype == dtype
    assert np.abs(slopes).max() <= weight + tolerance
    used = np.abs(codes) > tolerance
    np.testing.assert_allclose(slopes[used], weight * np.sign(codes[used]), atol=tolerance)


def test_lasso_agrees_with_coordinate_descent(rng):
    X, D = rng.standard_normal((4, 20)), rng.standard_normal((50, 20))
    other = Lasso(0.3 / 20, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(D.T, X.T)
    np.testing.assert_allclose(lasso(X, D, 0.3).toarray(), other.coef_, atol=1e-6)


@pytest.mark.parametrize("dtype", [int, np.uint8, np.float32, ">f8"])
def test_lasso_takes_any_number_type_and_layout(dtype):
    signal = np.array([[3, 1, 0]], dtype)
    signal.flags.writeable = False
    codes = lasso(signal, np.eye(3).T, 1)
    assert isinstance(codes, csr_array)
    assert codes.toarray().tolist() == [[2, 0, 0]]
    assert lasso([3, -1, 0], np.eye(3), 1).toarray().tolist() == [[2, 0, 0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("signals", "atoms"), [(1e-25, 1), (1e25, 1), (1, 1e-25), (1e10, 1e20)])
def test_codes_follow_the_scale_of_the_data(rng, dtype, signals, atoms):
    X, D = rng.standard_normal((9, 12), dtype), rng.standard_normal((20, 12), dtype)
    for solver in (lambda x, d, s: omp(x, d, n_nonzero=4), lambda x, d, s: lasso(x, d, 0.5 * s)):
        scaled = solver(X * signals, D * atoms, signals * atoms).toarray() * (atoms / signals)
        np.testing.assert_allclose(scaled, solver(X, D, 1).toarray(), atol=1e-3)


@pytest.mark.parametrize("code", [partial(omp, n_nonzero=4), partial(lasso, weight=1.0)])
def test_one_signal_among_many_atoms_gets_its_code_without_their_gram_matrix(rng, code):
    X, D = rng.standard_normal((200, 8)), rng.standard_normal((2000, 8))
    expected = code(X, D)[:1].toarray()
    tracemalloc.start()
    alone = code(X[:1], D)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(alone.toarray(), expected, atol=1e-12)
    assert peak < len(D) ** 2


def test_proximal_codes_on_many_atoms_are_those_of_the_lasso(rng):
    X, D = rng.standard_normal((5, 4)), rng.standard_normal((30, 4))
    codes = penalised_codes(X, D, L1(np.ones(30)), 0.5, tol=1e-10, max_iter=10**5)
    np.testing.assert_allclose(codes, lasso(X, D, 0.5).toarray(), atol=1e-6)


def test_no_signals_give_no_codes():
    assert lasso(np.zeros((0, 3)), np.eye(3), 1).shape == (0, 3)
    assert omp(np.zeros((2, 3)), np.eye(3), n_nonzero=2).nnz == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: omp(np.ones((2, 3)), np.eye(3)), "n_nonzero, max_residual"),
        (lambda: omp(np.ones((2, 3)), np.eye(3), n_nonzero=-1), "n_nonzero"),
        (lambda: omp(np.ones((2, 3)), np.eye(3), max_residual=np.nan), "max_residual"),
        (lambda: lasso(np.ones((2, 3)), np.eye(4), 1), r"\(2, 3\).*\(4, 4\)"),
        (lambda: lasso([[np.nan, 1]], np.eye(2), 1), "X holds NaN"),
        (lambda: lasso([[1e160, 1]], np.eye(2), 1), "X reaches"),
        (lambda: lasso([[1j, 1]], np.eye(2), 1), "real numbers"),
        (lambda: lasso([[1, 1]], np.eye(2), -1), "weight"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
