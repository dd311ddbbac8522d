"""Minimum cuts by decomposition into chains (Jegelka, Bach and Sra, 2013).

The cut function of a grid is a sum over its axes of functions that are chains, so its base
polytope is the sum of theirs, B₁ + … + Bᵣ. The point of that sum nearest to ``y = −unary`` leaves
the total-variation prox of y as its residual, whose positive part is the minimum cut. Projecting z
on one polytope is ``z − prox(z)``. The iterations below see only those proxes, so they serve any
sum of submodular functions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains import tv_chain
from imgsub.cuts.edges import GridEdges, GridWeights, Mask, grid_edges, strongest_pull, whole
from imgsub.cuts.flow import deciding_cost, energy
from imgsub.runtime.checks import (
    Floats,
    finite_floats,
    non_negative,
    one_of,
    warn_unconverged,
    whole_number,
)

Method = Literal["douglas-rachford", "accelerated", "coordinate", "subgradient"]
Prox = Callable[[Floats], Floats]
#: A vector whose level sets are candidates, and a lower bound on the minimum.
Iterates = Iterator[tuple[Floats, float]]


@dataclass(frozen=True)
class CertifiedCut:
    """The best set found. Its energy is at most `gap` above the minimum."""

    mask: Mask
    energy: float
    gap: float
    n_iter: int
    converged: bool
    gaps: list[float]  # after each iteration


def decomposed_cut(
    unary: ArrayLike,
    weights: GridWeights,
    *,
    reverse: GridWeights | None = None,
    method: Method = "accelerated",
    tol: float = 1e-9,
    max_iter: int = 1000,
) -> CertifiedCut:
    """The problem of `grid_cut`, without diagonals or infinities, solved by chain proxes.

    It stops once the discrete duality gap is at most `tol` times the energy's size.

    >>> cut = decomposed_cut([[-2, 1], [-2, 3]], 0.75)
    >>> cut.mask.tolist(), cut.energy, cut.converged
    ([[True, False], [True, False]], -2.5, True)
    """
    given = finite_floats("unary", unary).astype(np.float64, copy=False)
    edges = grid_edges(given.shape, weights, reverse)
    one_of("method", method, get_args(Method))
    non_negative("tol", tol)
    if len(edges) > given.ndim or any(np.isinf(part.heaviest) for part in edges):
        raise ValueError("decomposed_cut takes no diagonal or infinite weights; grid_cut does")
    # Larger costs would swamp the gap.
    cap = deciding_cost(strongest_pull(edges))
    costs = given.clip(-cap, cap)
    proxes = [
        partial(tv_chain, weight=part.backward, down=part.forward, axis=axis)
        for axis, part in enumerate(edges)
    ]
    iterates = ITERATIONS[method](-costs, proxes)
    best, bound, gaps = given < -cap, -np.inf, []
    least = energy(costs, edges, best)
    for x, lower in islice(iterates, whole_number("max_iter", max_iter, 1)):
        mask = np.where(costs == given, _best_level_set(x, costs, edges), given < 0)
        if (value := energy(costs, edges, mask)) < least:
            best, least = mask, value
        bound = max(bound, lower)
        gaps.append(max(least - bound, 0.0))
        if converged := gaps[-1] <= max(tol * abs(least), 1e-14 * np.abs(costs).sum()):
            break
    else:
        warn_unconverged("decomposed_cut", max_iter, gaps[-1] / (abs(least) or 1), tol)
    return CertifiedCut(
        best, energy(given, edges, best), gaps[-1], len(gaps), bool(converged), gaps
    )


def _best_level_set(x: Floats, unary: Floats, edges: list[GridEdges]) -> Mask:
    """Of the sets that take pixels in decreasing order of x, the one of least energy."""
    order = np.argsort(-x, axis=None)
    rank = np.empty(x.shape, np.intp)
    rank.ravel()[order] = np.arange(x.size)
    gains = unary.copy()
    for part in edges:
        tails, heads = part.ends(whole(x.shape))
        # An edge is cut when its first pixel joins, and whole again when its second does.
        change = np.where(
            rank[tails] < rank[heads], part.forward, np.negative(part.backward, dtype=float)
        )
        gains[tails] += change
        gains[heads] -= change
    return rank <= np.argmin(np.cumsum(gains.ravel()[order]))


def _certified(residual: Floats) -> tuple[Floats, float]:
    """y less a point of the polytope: no set has an energy below minus its positive part."""
    return residual, -float(np.maximum(residual, 0).sum())


def coordinate(y: Floats, proxes: Sequence[Prox]) -> Iterates:
    """Block-coordinate descent: project on each polytope in turn."""
    residual, bases = y, [np.zeros_like(y) for _ in proxes]
    while True:
        for index, prox in enumerate(proxes):
            freed = residual + bases[index]
            residual = prox(freed)
            bases[index] = freed - residual
        yield _certified(residual)


def accelerated(y: Floats, proxes: Sequence[Prox]) -> Iterates:
    """Accelerated gradient on all blocks but the last, which is minimised exactly."""
    *others, last = proxes
    bases = ahead = np.zeros((len(others), *y.shape))
    for step in count():
        freed = y - ahead.sum(axis=0)
        residual = last(freed)
        previous, bases = bases, ahead + residual / max(len(others), 1)
        for base, prox in zip(bases, others, strict=True):
            base -= prox(base)
        ahead = bases + step / (step + 3) * (bases - previous)
        yield _certified(y - bases.sum(axis=0) - (freed - residual))


def douglas_rachford(y: Floats, proxes: Sequence[Prox]) -> Iterates:
    """Reflections between the polytopes' product and the blocks that sum to y.

    The two sets do not meet, so the iterate drifts off, but its projection converges. With two
    polytopes, the sets are the first and y less the second, which is faster.
    """
    if len(proxes) == 2:
        point = np.zeros_like(y)
        while True:
            base = point - proxes[0](point)
            freed = y - (2 * base - point)
            other = freed - proxes[1](freed)
            residual = y - base - other
            point = point + residual
            yield _certified(residual)
    points = np.zeros((len(proxes), *y.shape))
    while True:
        bases = points - np.stack([prox(point) for prox, point in zip(proxes, points, strict=True)])
        points = bases + (y - (2 * bases - points).sum(axis=0)) / len(proxes)
        yield _certified(y - bases.sum(axis=0))


def subgradient(y: Floats, proxes: Sequence[Prox]) -> Iterates:
    """The baseline (Komodakis et al., 2011): share y out, and shift it where the sets disagree."""
    shares = np.stack([y / len(proxes)] * len(proxes))
    for step in count(1):
        levels = np.stack([prox(share) for prox, share in zip(proxes, shares, strict=True)])
        votes = (levels > 0).mean(axis=0)
        yield votes, _certified(levels)[1]
        shares -= np.abs(y).mean() / step**0.5 * ((levels > 0) - votes)


ITERATIONS: dict[Method, Callable[[Floats, Sequence[Prox]], Iterates]] = {
    "douglas-rachford": douglas_rachford,
    "accelerated": accelerated,
    "coordinate": coordinate,
    "subgradient": subgradient,
}
