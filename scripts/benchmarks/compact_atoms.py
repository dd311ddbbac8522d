"""Three compact atoms on a 20×20 grid, recovered from 250 noisy mixtures."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import Row, Score
from imgsub.sparse import Compact
from imgsub.sparse.estimators import SparsePCA

SHAPE = (20, 20)
WEIGHTS = 2.0 ** np.arange(-9, 4, 0.5)


def mixtures(seed, count):
    """Signals under noise of three times their size, and their correlated atoms."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(SHAPE)
    square = (abs(y - 5) <= 3) & (abs(x - 5) <= 3)
    bar = (abs(y - 14) <= 2) & (abs(x - 8) <= 5)
    diamond = abs(y - 8) + abs(x - 14) <= 5
    atoms = np.reshape([square, bar, diamond], (3, -1)) * rng.uniform(0.2, 1, (3, y.size))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    covariance = [[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]]
    clean = rng.multivariate_normal([0, 0, 0], covariance, count) @ atoms
    return clean + rng.normal(0, 3 * clean.std(), clean.shape), atoms


def matched(found, truth):
    """The atoms that were found, in the order and with the signs of the true ones."""
    found = found[linear_sum_assignment(-abs(truth @ found.T))[1]]
    return found * np.where(np.vecdot(found, truth) < 0, -1, 1)[:, None]


def errors(found, truth):
    """The mean distance between unit atoms, and the share of the supports' union that is wrong."""
    distance = np.linalg.norm(found - truth, axis=1).mean()
    return distance, np.sum((found != 0) != (truth != 0)) / np.sum((found != 0) | (truth != 0))


def recover(seed, penalty, weight):
    X, truth = mixtures(seed, 250)
    if weight is None:
        return matched(np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:3], truth), truth
    return matched(SparsePCA(3, penalty=penalty, weight=weight).fit(X).components_, truth), truth


def tuned(penalty, seeds, weights=WEIGHTS):
    """The weight that recovers atoms best on other draws."""
    with warnings.catch_warnings(action="ignore"):  # of weights that leave nothing
        return min(weights, key=lambda w: sum(errors(*recover(s, penalty, w))[0] for s in seeds))


def recovery() -> Iterator[Row]:
    """Means of 20 draws."""

    def score(penalty, weight):
        distance, wrong = np.mean([errors(*recover(s, penalty, weight)) for s in range(20)], axis=0)
        return Score(f"distance {distance:.2f}, {wrong:.0%} of the support wrong")

    plain = score(None, None)
    for name, penalty in ("ℓ1", None), ("`Compact`", Compact(SHAPE)):
        ours = score(penalty, tuned(penalty, range(100, 103)))
        yield Row(f"`SparsePCA` with {name}, three planted atoms", ours, "PCA", plain)
