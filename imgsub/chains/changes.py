"""Change points in the level of a signal."""

import heapq

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.chains.variation import tv_chain
from imgsub.runtime.checks import Floats, finite_floats, whole_number


def change_points(
    y: ArrayLike, *, weight: ArrayLike | None = None, count: int | None = None
) -> NDArray[np.intp]:
    """The sorted positions at which a new flat piece of `y` starts, as `np.split` takes them.

    With `weight`, they are the jumps of ``tv_chain(y, weight)``. Those tend to come in clusters,
    so with `count` they only serve as candidates, and the pieces whose union adds the least squared
    error are joined until `count` remain. A signal with fewer changes gives fewer.

    >>> change_points([0, 0.1, 0, 5, 5.1, 5, 2, 2], count=2)
    array([3, 6])
    """
    signal = finite_floats("y", y, ndim=1).astype(np.float64)
    if (weight is None) == (count is None):
        raise ValueError("give either weight or count")
    if weight is not None:
        return _jumps(signal, weight)
    wanted = whole_number("count", count, 0)
    if len(signal) < 2:
        return np.zeros(0, np.intp)
    centred = signal - signal.mean()
    # From this weight on, the solution is constant.
    level = np.abs(np.cumsum(centred)).max()
    candidates = _jumps(signal, 0)
    enough = min(16 * wanted + 64, len(candidates))
    for halvings in range(1, 64):
        if len(found := _jumps(signal, level / 2**halvings)) >= enough:
            candidates = found
            break
    return _join_pieces(centred, candidates, wanted)


def _jumps(signal: Floats, weight: ArrayLike) -> NDArray[np.intp]:
    levels = tv_chain(signal, weight)
    rounding = 4 * np.finfo(float).eps * np.abs(signal).max(initial=0)
    return np.flatnonzero(np.abs(np.diff(levels)) > rounding) + 1


def _join_pieces(signal: Floats, candidates: NDArray[np.intp], wanted: int) -> NDArray[np.intp]:
    edges = [0, *candidates.tolist(), len(signal)]
    sums = np.r_[0, np.cumsum(signal)][edges].tolist()
    previous, following = list(range(-1, len(edges))), list(range(1, len(edges) + 1))

    def entry(edge: int) -> tuple[float, int, int, int]:
        left, right = previous[edge], following[edge]
        before, after = edges[edge] - edges[left], edges[right] - edges[edge]
        step = (sums[right] - sums[edge]) / after - (sums[edge] - sums[left]) / before
        return step * step * before * after / (before + after), edge, left, right

    kept = set(range(1, len(edges) - 1))
    queue = sorted(map(entry, kept))
    while len(kept) > wanted:
        _, edge, left, right = heapq.heappop(queue)
        if edge in kept and (left, right) == (previous[edge], following[edge]):
            kept.remove(edge)
            following[left], previous[right] = right, left
            for neighbour in kept.intersection((left, right)):
                heapq.heappush(queue, entry(neighbour))
    return np.array([edges[edge] for edge in sorted(kept)], np.intp)
