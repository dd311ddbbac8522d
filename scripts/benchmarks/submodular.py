"""Minimum-norm-point against plain NumPy, and greedy facility location against two libraries."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.spatial.distance import cdist

from benchmarks.harness import Array, Row, Score, Setup
from imgsub.cuts import max_flow
from imgsub.runtime.threads import serial_blas
from imgsub.submodular import Cut, FacilityLocation, maximize, minimize

# A frame's side and the number of frames. The sizes that are usually quoted count differently:
# the 430 nodes of the wide one leave out source and sink, and the 575 of the long one do not.
GENRMF = {"wide": (12, 3), "long": (5, 23)}


def genrmf(side: int, frames: int) -> csr_array:
    """Goldfarb and Grigoriadis's networks, from the first node to the last.

    Frames are grids of wide arcs. A random matching of narrow arcs joins each to the next.
    """
    rng, cells = np.random.default_rng(0), side * side
    nodes = np.arange(frames * cells).reshape(frames, side, side)
    first = np.r_[nodes[:, :-1].ravel(), nodes[:, :, :-1].ravel()]
    second = np.r_[nodes[:, 1:].ravel(), nodes[:, :, 1:].ravel()]
    matched = rng.permuted(nodes[1:].reshape(-1, cells), axis=1).ravel()
    ends = np.r_[first, second, nodes[:-1].ravel()], np.r_[second, first, matched]
    capacities = np.r_[np.full(2 * len(first), 100.0 * cells), rng.integers(1, 101, len(matched))]
    return csr_array((capacities, ends), shape=(nodes.size, nodes.size))


def source_side(capacities: csr_array):
    """The cut of the source with a set of inner nodes, less that of the source alone."""
    return Cut(capacities).contract([0]).restrict(np.arange(capacities.shape[0] - 2))


def plain_minimum_norm_point(capacities: csr_array) -> tuple[float, int]:
    """The baseline: Wolfe's algorithm in whole-array NumPy, with a dense solve in each cycle."""
    arcs, size = coo_array(capacities), capacities.shape[0]

    def greedy(x: Array) -> tuple[Array, float]:
        order, rank = np.argsort(np.r_[-np.inf, x, np.inf], kind="stable"), np.empty(size, int)
        rank[order] = np.arange(size)
        cut = arcs.data * (rank[arcs.row] < rank[arcs.col])
        gains = np.bincount(arcs.row, cut, size) - np.bincount(arcs.col, cut, size)
        return gains[1:-1], min(gains[order[1:-1]].cumsum().min(), 0)

    x, least = greedy(np.zeros(size - 2))
    points, weights = x[None], np.ones(1)
    for iteration in range(1, 100_000):
        corner, value = greedy(x)
        least = min(least, value)
        if least - x.clip(max=0).sum() <= 1e-10 * abs(least) or x @ (x - corner) <= 1e-12 * x @ x:
            return least, iteration
        points, weights = np.vstack([points, corner]), np.append(weights, 0)
        while True:
            affine = np.linalg.solve(points @ points.T + corner @ corner, np.ones(len(points)))
            affine /= affine.sum()
            if not len(falling := np.flatnonzero(affine < 0)):
                break
            steps = weights[falling] / (weights - affine)[falling]
            weights = np.delete(weights + steps.min() * (affine - weights), falling[steps.argmin()])
            points = np.delete(points, falling[steps.argmin()], axis=0)
        weights, x = affine, affine @ points
    raise RuntimeError("the baseline did not converge")


def minimisation(setup: Setup) -> Iterator[Row]:
    minimize(source_side(genrmf(2, 2)), method="min-norm-point")
    for name, shape in GENRMF.items():
        capacities = genrmf(*shape)
        F, start = source_side(capacities), capacities[[0]].sum()
        flow = max_flow(capacities, 0, F.n + 1).energy
        best, seconds = setup.timed(minimize, F, method="min-norm-point")
        ours = f"cut {start + best.value:g}, gap {best.gap:.0e}, {best.n_iter} iterations"
        with serial_blas():
            (least, count), taken = Setup(setup.data, 1).timed(plain_minimum_norm_point, capacities)
        theirs = Score(f"cut {start + least:g}, {count} iterations", taken)
        work = f"Minimum-norm-point, Genrmf-{name}, {F.n} inner nodes, max-flow {flow:g}"
        yield Row(work, Score(ours, seconds), "Plain NumPy", theirs)


def facilities(setup: Setup, count: int = 10_000, picks: int = 100) -> Iterator[Row]:
    """Everyone starts from the same float32 similarities, and the time includes setting up."""
    from apricot import FacilityLocationSelection
    from submodlib import FacilityLocationFunction

    def apricot(similarity: Array, size: int) -> Array:
        return FacilityLocationSelection(size, metric="precomputed").fit(similarity).ranking

    def submodlib(similarity: Array, size: int) -> list[int]:
        F = FacilityLocationFunction(len(similarity), "dense", separate_rep=False, sijs=similarity)
        return [pick for pick, _ in F.maximize(size, "LazyGreedy", show_progress=False)]

    def imgsub(similarity: Array, size: int) -> Array:
        return maximize(FacilityLocation(similarity), size).order

    def score(select, timer: Setup) -> Score:
        select(similarity[:50, :50].copy(), 2)
        chosen, seconds = timer.timed(select, similarity, picks)
        return Score(f"value {similarity[chosen].max(axis=0).sum(dtype=float):.3f}", seconds)

    rng = np.random.default_rng(0)
    points = rng.normal(size=(count, 16)) + rng.normal(size=(20, 16))[rng.integers(20, size=count)]
    similarity = np.empty((count, count), "f4")
    for rows, block in zip(np.split(similarity, 20), np.split(points, 20), strict=True):
        rows[...] = np.exp(-cdist(block, points, "sqeuclidean") / 32)
    ours, work = score(imgsub, setup), f"Facility location, {count:,} points, {picks} picks"
    for name, select in {"apricot-select": apricot, "submodlib-py": submodlib}.items():
        yield Row(work, ours, name, score(select, Setup(setup.data, 1)))


def optimisers(setup: Setup) -> Iterator[Row]:
    yield from minimisation(setup)
    yield from facilities(setup)
