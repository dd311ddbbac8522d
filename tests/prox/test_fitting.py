import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize, nnls
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import ElasticNet, Lasso, MultiTaskLasso

from imgsub import prox
from imgsub.prox import groups
from imgsub.runtime.checks import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::imgsub.runtime.checks.ConvergenceWarning")

SOLVERS = [prox.ista, prox.fista, prox.active_set]
WINDOWS = groups.neighbourhoods(12, 3)
PENALTIES = {
    "l1": prox.L1(),
    "none": prox.L1(0),
    "elastic": prox.ElasticNet(),
    "ball": prox.L1Ball(),
    "simplex": prox.Simplex(),
    "positive": prox.NonNegative(),
    "some free": prox.GroupL2([[0, 1, 2], [5, 6]]),
    "some free upwards": prox.NonNegative(prox.GroupLinf([[0, 1, 2], [5, 6]])),
    "free root": prox.TreeL2(np.arange(12) // 2 - 1, np.arange(12) > 0),
    "sparse tree": prox.WithL1(prox.TreeLinf(np.arange(12) // 2 - 1), 0.1),
    "overlapping l2": prox.OverlappingL2(WINDOWS),
    "overlapping linf": prox.OverlappingLinf(WINDOWS),
    "windows": prox.WindowLinf(shape=(3, 4)),
    "sorted": prox.SortedL1([2, 1, 1]),
    "chain": prox.FusedLasso(),
    "fused": prox.FusedLasso(l1=0.1),
    "trace": prox.TraceNorm(),
    "shared": prox.AcrossTargets(prox.NonNegative(prox.GroupL2())),
}


def problem(n=60, length=12, targets=(), seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(n, length)) + 0.3
    truth = rng.normal(size=(*targets, length)) * (np.arange(length) < 5)
    return design, truth @ design.T + 1 + 2 * rng.normal(size=(*targets, n))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, sparse.coo_matrix, aslinearoperator]
)
def test_the_lasso_against_scikit_learn(solver, form):
    design, y = problem(length=90)
    masses = np.random.default_rng(1).integers(3, size=60)
    fit = solver(form(design), y, prox.L1(), 20, intercept=True, sample_weight=masses, tol=1e-9)
    other = Lasso(20 / masses.sum(), tol=1e-12, max_iter=10**5).fit(design, y, masses)
    np.testing.assert_allclose(fit.x, other.coef_, atol=1e-5)
    assert fit.intercept == pytest.approx(other.intercept_, abs=1e-5)


def test_other_penalties_against_other_solvers():
    design, y = problem(targets=(3,))
    fit = prox.fista(design, y, prox.ElasticNet(), 30, tol=1e-13)
    other = ElasticNet(alpha=1, l1_ratio=0.5, fit_intercept=False, tol=1e-12).fit(design, y.T)
    np.testing.assert_allclose(fit.x, other.coef_, atol=1e-5)
    fit = prox.active_set(design, y, prox.AcrossTargets(prox.GroupL2()), 60, intercept=True)
    other = MultiTaskLasso(1, tol=1e-12).fit(design, y.T)
    np.testing.assert_allclose(fit.x, other.coef_, atol=1e-4)
    np.testing.assert_allclose(fit.intercept, other.intercept_, atol=1e-4)
    fit = prox.fista(design, y[0], prox.NonNegative(), tol=1e-12)
    np.testing.assert_allclose(fit.x, nnls(design, y[0])[0], atol=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_logistic_regression_against_a_smooth_solver(solver):
    design, y = problem()
    signs = np.sign(y)

    def objective(v):
        margins = signs * (design @ (v[:12] - v[12:24]) + v[24])
        return np.logaddexp(0, -margins).sum() + 2 * v[:24].sum()

    other = minimize(objective, np.zeros(25), bounds=[(0, None)] * 24 + [(None, None)], tol=1e-13)
    for labels, offset in ((signs, 0), (signs > 0, 1000)):
        fit = solver(design + offset, labels, prox.L1(), 2, loss="logistic", intercept=True)
        assert fit.objective == pytest.approx(other.fun, rel=1e-6)
        assert fit.intercept + offset * fit.x.sum() == pytest.approx(other.x[24], abs=1e-3)


@pytest.mark.parametrize("loss", ["square", "logistic"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("name", PENALTIES)
def test_gaps_are_true_bounds_and_close(name, intercept, loss):
    design, y = problem(n=120, targets=(2,))
    y, weight = (y > 1, 2) if loss == "logistic" else (y, 20)
    masses = np.random.default_rng(0).integers(4, size=y.shape) if intercept else None
    options = {"loss": loss, "intercept": intercept, "sample_weight": masses}
    best = prox.fista(design, y, PENALTIES[name], weight, tol=1e-5, **options)
    assert best.gap <= 1e-5 * best.objective
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for limit in (1, 4, 12):
            rough = prox.fista(design, y, PENALTIES[name], weight, max_iter=limit, **options)
            assert rough.objective - rough.gap <= best.objective * (1 + 1e-12)


def test_ista_descends_and_momentum_and_warm_starts_help():
    design, y = problem(length=90)
    values = []

    def note(x):
        values.append(np.sum((design @ x - y) ** 2) / 2 + 3 * np.abs(x).sum())

    slow, fast = (
        prox.ista(design, y, prox.L1(), 3, callback=note),
        prox.fista(design, y, prox.L1(), 3),
    )
    assert len(values) == slow.n_iter > 2 * fast.n_iter
    assert np.diff(values).max() < 1e-10
    assert values[-1] == pytest.approx(slow.objective)
    assert prox.fista(design, y, prox.L1(), 3, start=fast, tol=1e-5).n_iter == 1


class Box:
    def value(self, x):
        return np.where(np.abs(x).max(axis=-1) <= 0.5, 0, np.inf)

    def prox(self, x, step):
        return x.clip(-0.5, 0.5)


class BoxWithDual(Box):
    def conjugate(self, z):
        return 0.5 * np.abs(z).sum(axis=-1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_penalty_of_the_users_own(solver):
    design, y = problem()
    bare, certified = (solver(design, y, box, tol=1e-9) for box in (Box(), BoxWithDual()))
    assert bare.converged
    assert bare.gap == np.inf > 1e-5 > certified.gap
    np.testing.assert_allclose(bare.x, certified.x, atol=1e-6)


@pytest.mark.parametrize("solver", ["fista", "active_set"])
def test_a_path_starts_where_the_first_variable_enters(solver):
    design, y = problem(length=127)
    penalty = prox.TreeL2(groups.balanced_tree([2] * 6))
    path = prox.regularization_path(design, y, penalty, n_weights=6, solver=solver, intercept=True)
    assert np.abs(path[0][1].x).max() < 1e-9
    assert prox.fista(design, y, penalty, 0.999 * path[0][0], intercept=True, tol=1e-10).x.any()
    for weight, fit in path:
        alone = prox.fista(design, y, penalty, weight, intercept=True)
        assert fit.objective == pytest.approx(alone.objective, rel=2e-6)


def test_matrix_completion():
    rng = np.random.default_rng(0)
    truth, seen = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 40)), rng.random((30, 40)) < 0.6
    fit = prox.fista(None, truth * seen, prox.TraceNorm(), 0.05, sample_weight=seen)
    assert np.linalg.norm(fit.x - truth) < 0.02 * np.linalg.norm(truth)


@pytest.mark.parametrize("solver", SOLVERS)
def test_degenerate_problems(solver):
    design, y = problem()
    assert not solver(design, 0 * y, prox.L1()).x.any()
    assert not solver(0 * design, y, prox.L1()).x.any()
    assert solver(design, 0 * y + 0.1, prox.L1(), intercept=True).intercept == pytest.approx(0.1)
    exact = solver(design, design @ np.ones(12), prox.NonNegative())
    np.testing.assert_allclose(exact.x, 1, atol=1e-4)
    usual = solver(design, y, prox.L1(), 20)
    np.testing.assert_allclose(solver(design * 1e9, y, prox.L1(), 2e10).x * 1e9, usual.x, atol=1e-4)
    single = solver(design.astype("f4"), y.astype("f4"), prox.L1(), 20)
    assert single.x.dtype == np.float32


@pytest.mark.parametrize("solver", SOLVERS)
def test_it_warns_at_its_limit(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit = solver(*problem(), prox.L1(), max_iter=2)
    assert (fit.n_iter, fit.converged) == (2, False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.ones(5)}, "5 samples"),
        ({"y": np.full(60, np.nan)}, "NaN"),
        ({"penalty": prox.L1}, "object"),
        ({"weight": 0}, r"L1\(0\)"),
        ({"loss": "hinge"}, "loss"),
        ({"loss": "logistic"}, "labels"),
        ({"loss": "logistic", "y": np.ones(60), "intercept": True}, "one class"),
        ({"start": np.ones(3)}, "start"),
        ({"sample_weight": -1}, "sample_weight"),
        ({"penalty": prox.FusedLasso()}, "use fista"),
        ({"penalty": prox.Simplex()}, "use fista"),
    ],
)
def test_bad_input(changes, message):
    design, y = problem()
    with pytest.raises(ValueError, match=message):
        prox.active_set(**{"design": design, "y": y, "penalty": prox.L1(), **changes})


def test_total_variation_loads_no_penalties():
    code = "import sys; from imgsub.prox import tv; print('imgsub.prox.penalty' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
