import numpy as np
import pytest

from imgsub.sparse import ClassDictionaries, omp


def signals(rng, count):
    """Two classes whose strongest direction is the same."""
    labels = rng.integers(2, size=count)
    spreads = np.array([[3, 1.5, 0.3, 1.6], [3, 0.3, 1.5, 1.6]])
    return rng.normal(size=(count, 4)) * spreads[labels], labels


def test_discrimination_helps_where_the_classes_share_their_main_directions():
    rng = np.random.default_rng(0)
    training, (X, labels) = signals(rng, 2000), signals(rng, 4000)
    plain, trained = (
        ClassDictionaries.learn(*training, 2, n_nonzero=2, discrimination=d, n_steps=90)
        for d in (0, 1)
    )
    assert (trained.predict(X) == labels).mean() > (plain.predict(X) == labels).mean() + 0.05


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_errors_are_those_of_pursuit(dtype):
    X, labels = signals(np.random.default_rng(1), 100)
    X[0] = 0
    model = ClassDictionaries.learn(X.astype(dtype), labels, 3, n_nonzero=2, n_steps=4)
    for errors, learner in zip(model.errors(X).T, model.learners, strict=True):
        residuals = X - omp(X, learner.atoms, n_nonzero=2) @ learner.atoms
        np.testing.assert_allclose(errors, (residuals**2).sum(axis=1), atol=1e-6)


@pytest.mark.parametrize("labels", [[0, 1], [0, 0, 0]])
def test_bad_labels(labels):
    with pytest.raises(ValueError, match="labels"):
        ClassDictionaries.learn(np.eye(3), labels, 2)
