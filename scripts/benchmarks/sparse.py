"""The sparse core against SPAMS, on the centred, unit-length 8×8 patches of a photograph."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Array, Row, Score, Setup
from imgsub.runtime.threads import thread_count
from imgsub.sparse import lasso, learn_dictionary, omp

WEIGHT = 0.15


def _score(signals: Array, codes: Array, atoms: Array, weight: float, seconds: float) -> Score:
    error = np.sum((signals.astype(float) - codes @ atoms) ** 2) / 2
    return Score(f"objective {(error + weight * abs(codes).sum()) / len(signals):.5f}", seconds)


def unit_patches(setup: Setup) -> Array:
    picture = max(setup.pictures("set12"), key=np.size) / 255
    patches = sliding_window_view(picture, (8, 8)).reshape(-1, 64)[::3]
    patches = patches - patches.mean(axis=1, keepdims=True)
    patches /= np.maximum(np.linalg.norm(patches, axis=1, keepdims=True), 1e-12)
    return patches


def solvers(setup: Setup) -> Iterator[Row]:
    import spams

    patches = unit_patches(setup)
    threads = {"numThreads": thread_count()}
    for dtype in ("float32", "float64"):
        X = patches.astype(dtype)
        warm = learn_dictionary(X, 8, weight=WEIGHT, n_steps=1)
        omp(X[:9], warm, n_nonzero=1)

        learnt = setup.timed(learn_dictionary, X, 256, weight=WEIGHT, batch_size=512, n_steps=100)
        options = {"K": 256, "lambda1": WEIGHT, "batchsize": 512, "iter": 100, "verbose": False}
        columns, seconds = setup.timed(spams.trainDL, X.T, **options, **threads)
        ours, peer = (
            _score(X, lasso(X, D, WEIGHT), D, WEIGHT, taken)
            for D, taken in (learnt, (columns.T, seconds))
        )
        yield Row(f"`learn_dictionary`, 100 × 512, {dtype}", ours, "SPAMS", peer)

        # SPAMS's OMP needs atoms of exactly unit length.
        D = np.ascontiguousarray(columns.T / np.linalg.norm(columns.T, axis=1, keepdims=True))
        contests = {
            "`omp`, 10 atoms": (0, omp, {"n_nonzero": 10}, spams.omp, {"L": 10, "eps": 0.0}),
            "`lasso`": (WEIGHT, lasso, {"weight": WEIGHT}, spams.lasso, {"lambda1": WEIGHT}),
        }
        for name, (weight, solver, options, other, other_options) in contests.items():
            codes, seconds = setup.timed(solver, X, D, **options)
            ours = _score(X, codes, D, weight, seconds)
            codes, seconds = setup.timed(other, X.T, D=D.T, **other_options, **threads)
            peer = _score(X, codes.T, D, weight, seconds)
            yield Row(f"{name}, {len(X):,} patches, {dtype}", ours, "SPAMS", peer)
