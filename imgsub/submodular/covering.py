"""Set functions of saturation: covers and facilities."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import Floats, finite_floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put
from imgsub.runtime.threads import blocks, for_each
from imgsub.submodular.arguments import sparse_rows, vector
from imgsub.submodular.function import Growth, SetFunction
from imgsub.submodular.network import Indices, Network

_LANES, _VALUES_A_TASK = 256, 2**20


class SetCover(SetFunction):
    """The total weight of the items that A covers; p covers i where ``covers[p, i]`` is not 0.

    >>> SetCover([[1, 1, 0], [0, 1, 1]], [1, 2, 4]).gains([0, 1])
    array([3., 4.])
    """

    monotone = True

    def __init__(self, covers: Any, weights: ArrayLike = 1.0) -> None:
        rows = sparse_rows("covers", covers)
        self.n, self._weights = (
            rows.shape[0],
            vector("weights", weights, rows.shape[1], signed=False),
        )
        self._starts, self._items = rows.indptr.astype(np.intp), rows.indices.astype(np.intp)

    def _cover(self, order: Indices, left: Doubles, takes: bool) -> Doubles:
        gains = np.zeros(len(order))
        _cover(self._starts, self._items, order, left, takes, gains)
        return gains

    def _gains(self, order: Indices, start: int) -> Doubles:
        return self._cover(order, self._weights.copy(), True)[start:]

    def _growth(self) -> Growth:
        left = self._weights.copy()
        return Growth(
            lambda candidates: self._cover(candidates, left, False),
            lambda element: self._cover(np.array([element]), left, True),
        )

    def _shrinkage(self) -> Growth:
        counts = np.bincount(self._items, minlength=len(self._weights))
        at_stake = -self._weights * (counts == 1)

        def remove(element: int) -> None:
            items = self._items[self._starts[element] : self._starts[element + 1]]
            counts[items] -= 1
            at_stake[items] = -self._weights[items] * (counts[items] == 1)

        return Growth(lambda candidates: self._cover(candidates, at_stake, False), remove)

    def _network(self) -> Network:
        tails = np.repeat(np.arange(self.n), np.diff(self._starts))
        unary = np.r_[np.zeros(self.n), self._weights]
        return Network(self.n, unary, tails, self.n + self._items, np.full(len(tails), np.inf))


@jit
def _cover(
    starts: Indices, items: Indices, order: Indices, left: Doubles, takes: bool, gains: Doubles
) -> None:
    for rank in range(len(order)):
        for entry in range(starts[order[rank]], starts[order[rank] + 1]):
            gains[rank] += left[items[entry]]
            if takes:
                left[items[entry]] = 0


class FacilityLocation(SetFunction):
    """``Σ over customers c of the largest similarity[p, c] with p in A``, or 0 if that is more.

    A C-ordered matrix of floats is not copied, so leave it unchanged while the function is in use.

    >>> FacilityLocation([[3, 1], [2, 2]]).gains([0, 1])
    array([4., 1.])
    """

    monotone = True

    def __init__(self, similarity: ArrayLike) -> None:
        self._similarity = finite_floats("similarity", similarity, ndim=2).view()
        self._similarity.flags.writeable = False  # one compilation, also for memory maps
        self.n, self._customers = self._similarity.shape

    def _gains(self, order: Indices, start: int) -> Doubles:
        gains = np.empty(len(order))
        _serve(self._similarity, order, np.zeros(self._customers), True, np.empty(_LANES), gains)
        return gains[start:]

    def _growth(self) -> Growth:
        similarity, best = self._similarity, np.zeros(self._customers)

        def gains(those: Indices) -> Doubles:
            out = np.empty(len(those))
            for_each(
                lambda part: _serve(
                    similarity, those[part], best, False, np.empty(_LANES), out[part]
                ),
                blocks(len(those), _VALUES_A_TASK // (self._customers + 1) + 1),
            )
            return out

        return Growth(gains, lambda element: np.maximum(best, similarity[element], out=best))

    def _shrinkage(self) -> Growth:
        inside, second = np.ones(self.n, bool), np.zeros(self._customers)

        def rank(customers: Indices) -> None:
            members = np.flatnonzero(inside)
            for part in blocks(len(customers), _VALUES_A_TASK // (self.n + 1) + 1):
                those = customers[part]
                offers = np.pad(self._similarity[np.ix_(members, those)], [(0, 2), (0, 0)])
                second[those] = np.partition(offers, -2, axis=0)[-2]

        def remove(element: int) -> None:
            inside[element], offers = False, self._similarity[element]
            rank(np.flatnonzero((offers >= second) & (offers > 0)))

        def gains(those: Indices) -> Doubles:
            # Only a customer's best facility offers more than the second best.
            return -np.array([(self._similarity[one] - second).clip(0).sum() for one in those])

        rank(np.arange(self._customers))
        return Growth(gains, remove)


@jit
def _serve(
    similarity: Floats, order: Indices, best: Doubles, takes: bool, lanes: Doubles, gains: Doubles
) -> None:
    for rank in range(len(order)):
        row = similarity[order[rank]]
        # Separate sums vectorise without reordering, and are float64 for any input.
        for lane in range(_LANES):
            lanes[lane] = 0
        for first in range(0, len(best), _LANES):
            for lane in range(min(_LANES, len(best) - first)):
                rise = at(row, first + lane) - at(best, first + lane)
                put(lanes, lane, at(lanes, lane) + max(rise, 0.0))
        gain = 0.0
        for lane in range(min(_LANES, len(best))):
            gain += lanes[lane]
        gains[rank] = gain
        if takes:
            for customer in range(len(best)):
                best[customer] = max(best[customer], row[customer])
