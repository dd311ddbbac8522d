import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, decomposition
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

from imgsub import prox
from imgsub.sparse.estimators import NMF, DictionaryLearning, SparsePCA

each_kind = pytest.mark.parametrize("kind", [DictionaryLearning, SparsePCA, NMF])


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X[:600] / 16, y[:600]


@each_kind
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(n_steps=10), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@each_kind
def test_a_grid_search_over_a_pipeline_finds_enough_components(kind, digits):
    steps = [("codes", kind(weight=0.01, n_steps=20)), ("label", KNeighborsClassifier())]
    search = GridSearchCV(Pipeline(steps), {"codes__n_components": [2, 16]}, cv=2).fit(*digits)
    assert search.best_params_ == {"codes__n_components": 16}
    assert search.best_score_ > 0.75


@each_kind
def test_sparse_rows_streams_and_gaps_do_about_as_well(kind, digits, rng):
    X, options = digits[0], {"n_components": 8, "weight": 0.01, "n_steps": 60}
    whole, stream = kind(**options).fit(X), kind(**options)
    error = np.sum((X - whole.inverse_transform(whole.transform(X))) ** 2) / 2 / len(X)
    assert whole.score(sparse.csr_array(X)) == pytest.approx(-error, rel=1e-4)
    for batch in np.split(X, 6) * 8:
        stream.partial_fit(batch)
    gaps = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    for other in stream, kind(**options).fit(sparse.csc_matrix(X)), kind(**options).fit(gaps):
        assert -other.score(X) < 1.1 * error


@each_kind
def test_sparse_rows_are_never_made_dense(kind):
    X = sparse.random_array((4000, 20_000), density=5e-4, random_state=0)
    kind(2, n_steps=2).fit_transform(X.tocsr()[:9])  # loads the kernels
    tracemalloc.start()
    kind(2, weight=1e-5, n_steps=2).fit(X).score(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 4000 * 20_000 / 50


@each_kind
def test_a_weight_that_leaves_nothing_is_reported(kind, digits):
    with pytest.warns(UserWarning, match="lower it"):
        kind(4, weight=1e3, n_steps=20).fit(digits[0])


def test_atoms_that_a_stream_zeroes_at_first_come_back(digits):
    X, model = digits[0], SparsePCA(4, weight=0.01)
    for batch in np.split(X[:60] / 1000, 2) + np.split(X, 20) * 3:
        model.partial_fit(batch - batch.mean(axis=0))
    assert model.components_.any(axis=1).all()


def test_without_a_penalty_sparse_pca_is_pca(digits):
    X, peer = digits[0], decomposition.PCA(5).fit(digits[0])
    model = SparsePCA(5, weight=0, tol=1e-12).fit(X)
    expected = peer.inverse_transform(peer.transform(X))
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), expected, atol=1e-3)


def test_nmf_is_as_close_as_scikit_learns(digits):
    X, peer = digits[0], decomposition.NMF(8, max_iter=2000).fit(digits[0])
    model = NMF(8).fit(X)
    assert min(model.components_.min(), model.transform(X).min()) >= 0
    assert -model.score(X) < 1.03 * peer.reconstruction_err_**2 / 2 / len(X)


def test_only_the_estimators_need_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import imgsub.sparse; print('fine');"
    command = [sys.executable, "-c", code + "import imgsub.sparse.estimators"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "fine\n"
    assert 'pip install ".[estimators]" in a clone' in result.stderr


@each_kind
def test_masked_entries_are_missing(kind, digits, rng):
    X = digits[0][:100]
    gaps = rng.random(X.shape) < 0.2
    masked, holed = np.ma.masked_array(X + 99 * gaps, gaps), np.where(gaps, np.nan, X)
    first, second = (kind(4, n_steps=5).fit_transform(rows) for rows in (masked, holed))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("kind", [SparsePCA, NMF])
def test_too_few_known_entries_bring_a_warning(kind, digits, rng):
    X = np.where(rng.random((300, 64)) < 0.8, np.nan, 16 * digits[0][:300])
    with pytest.warns(UserWarning, match="too few entries"):
        kind(8, n_steps=50).fit(X)


@each_kind
def test_slips_are_named(kind, digits):
    X = digits[0][:20]
    for penalty in "l1", prox.L1:
        with pytest.raises(ValueError, match="penalty must be one like"):
            kind(3, penalty=penalty).fit(X)
    with pytest.raises(ValueError, match="make X dense"):
        kind(3).fit(sparse.csr_array(np.where(X == 1, np.nan, X)))
    with pytest.raises(ValueError, match="n_components is 4, but was 3"):
        kind(3).partial_fit(X).set_params(n_components=4).partial_fit(X)


def test_nmf_takes_a_penalty_that_is_already_non_negative(digits):
    first, second = (
        NMF(4, penalty=penalty, weight=0.1, n_steps=5).fit(digits[0]).components_
        for penalty in (prox.L1(), prox.NonNegative(prox.L1()))
    )
    assert np.array_equal(first, second)
