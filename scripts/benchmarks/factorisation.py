"""The estimators against SPAMS and scikit-learn, to an equal objective.

Each peer runs for a fixed budget. Ours gets the fewest steps, from a ladder, that do as well.
Every result is scored by one factor, with the other solved for it. The peers' sparse PCA gives
codes and ours gives atoms, so ours is scored half a step later.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from PIL import Image

from benchmarks.harness import Array, Row, Score, Setup
from benchmarks.sparse import WEIGHT, unit_patches
from imgsub.prox import NonNegative
from imgsub.runtime.threads import thread_count
from imgsub.sparse import Factor, lasso, penalised_codes
from imgsub.sparse.penalised import rough_codes
from imgsub.sparse.signals import Signals

LADDER = np.unique(np.geomspace(3, 1000, 32).astype(int)).tolist()
N_PARTS = 49
# Rough codes make scikit-learn ten times as fast as its defaults, at about the same objective.
FASTEST = {"fit_algorithm": "cd", "transform_max_iter": 5, "batch_size": 256, "random_state": 0}
FASTEST |= {"tol": 0, "max_no_improvement": None}
Fit = Callable[[], Array]


def _race(
    setup: Setup, work: str, ours: Callable, score: Callable, peers: dict[str, tuple[Fit, Callable]]
) -> Iterator[Row]:
    reached = cache(lambda steps: score(ours(steps)))
    for name, (fit, peer_score) in peers.items():
        with warnings.catch_warnings(action="ignore"):  # of their budgets
            result, seconds = setup.timed(fit)
        goal = peer_score(result)
        steps = next((steps for steps in LADDER if reached(steps) <= goal), LADDER[-1])
        own = Score(f"objective {reached(steps):.5f}", setup.timed(ours, steps)[1])
        yield Row(f"{work}, {steps} steps", own, name, Score(f"objective {goal:.5f}", seconds))


def _lasso_objective(X: Array, weight: float, atoms: Array) -> float:
    codes = lasso(X, atoms, weight)
    return (np.sum((X - codes @ atoms) ** 2, dtype=float) / 2 + weight * abs(codes).sum()) / len(X)


def faces(setup: Setup) -> Array:
    """The 400 faces at half size, as rows of unit length."""
    paths = sorted((setup.data / "orl").glob("*/*.png"))
    X = np.array([np.ravel(Image.open(path).reduce(2)) for path in paths], np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _spams(X: Array, **options: object) -> Array:
    import spams

    return spams.trainDL(X.T, numThreads=thread_count(), verbose=False, **options).T


def _dictionary(setup: Setup) -> Iterator[Row]:
    from sklearn.decomposition import MiniBatchDictionaryLearning

    from imgsub.sparse.estimators import DictionaryLearning

    X = np.random.default_rng(0).permutation(unit_patches(setup).astype(np.float32))[:20480]
    score = partial(_lasso_objective, X[:8192], WEIGHT)
    peer = MiniBatchDictionaryLearning(256, alpha=WEIGHT, max_iter=2, **FASTEST)
    yield from _race(
        setup,
        "`DictionaryLearning`, 256 atoms of 8×8",
        lambda steps: DictionaryLearning(256, weight=WEIGHT, n_steps=steps).fit(X).components_,
        score,
        {
            "SPAMS": (partial(_spams, X, K=256, lambda1=WEIGHT, batchsize=512, iter=100), score),
            "`MiniBatchDictionaryLearning`": (lambda: peer.fit(X).components_, score),
        },
    )


def _sparse_pca(setup: Setup) -> Iterator[Row]:
    from sklearn.decomposition import MiniBatchDictionaryLearning

    from imgsub.sparse.estimators import SparsePCA

    X = faces(setup)
    X -= X.mean(axis=0)
    X /= np.sqrt(np.mean(X**2) * len(X))
    # The peers learn a dictionary of the pixels, whose atoms are our codes.
    pixels, root, weight = np.ascontiguousarray(X.T), len(X) ** 0.5, 0.1
    by_codes = partial(_lasso_objective, pixels, weight)

    def by_atoms(atoms: Array) -> float:
        codes = rough_codes(Factor(radius=1), Signals(X), atoms, None)
        return by_codes(codes.T / root)

    # This is all that MiniBatchSparsePCA does, but that keeps only one factor, and rescales it.
    peer = MiniBatchDictionaryLearning(N_PARTS, alpha=weight, max_iter=20, **FASTEST)
    options = {"K": N_PARTS, "lambda1": weight, "batchsize": 512, "iter": 100}
    yield from _race(
        setup,
        f"`SparsePCA`, {N_PARTS} atoms of 400 faces",
        lambda steps: (
            SparsePCA(N_PARTS, weight=weight / root, n_steps=steps, tol=0).fit(X).learner_.atoms
        ),
        by_atoms,
        {
            "SPAMS": (partial(_spams, pixels, **options), by_codes),
            "`MiniBatchSparsePCA`": (lambda: peer.fit(pixels).components_, by_codes),
        },
    )


def _nmf(setup: Setup) -> Iterator[Row]:
    import spams
    from sklearn import decomposition

    from imgsub.sparse.estimators import NMF

    X = faces(setup)

    def score(atoms: Array) -> float:
        atoms = atoms / np.linalg.norm(atoms, axis=1, keepdims=True).clip(1e-12)
        codes = penalised_codes(X, atoms, NonNegative(), tol=1e-5)
        return np.sum((X - codes @ atoms) ** 2, dtype=float) / 2 / len(X)

    peer = decomposition.NMF(N_PARTS, solver="cd", max_iter=200, random_state=0)
    options = {"K": N_PARTS, "batchsize": 100, "iter": 100, "numThreads": thread_count()}
    yield from _race(
        setup,
        f"`NMF`, {N_PARTS} atoms of 400 faces",
        lambda steps: NMF(N_PARTS, n_steps=steps, tol=0).fit(X).components_,
        score,
        {
            "SPAMS": (lambda: spams.nmf(X.T, **options).T, score),
            "`NMF`, coordinate descent": (lambda: peer.fit(X).components_, score),
        },
    )


def estimators(setup: Setup) -> Iterator[Row]:
    from benchmarks.compact_atoms import recovery

    for contest in _dictionary, _sparse_pca, _nmf:
        yield from contest(setup)
    yield from recovery()
