"""Set functions of saturation: concave functions of a size, covers and facilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains import isotonic
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import Floats, finite_floats, whole_number
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put
from imgsub.runtime.threads import blocks, for_each
from imgsub.submodular.function import Growth, SetFunction, vector
from imgsub.submodular.graphs import sparse_rows
from imgsub.submodular.network import Indices, Network

_LANES, _VALUES_A_TASK = 256, 2**20


class Concave(SetFunction):
    """``g(Σ weights[A])`` on `n` elements, for a concave g that maps arrays, such as `np.sqrt`.

    With `regions`, a label for each element, it is the sum of that over the regions.

    >>> Concave(np.sqrt, 5, regions=[0, 0, 0, 0, 1])([0, 1, 2, 3, 4])
    3.0
    """

    def __init__(
        self,
        g: Callable[[Doubles], ArrayLike],
        n: int,
        *,
        weights: ArrayLike = 1.0,
        regions: ArrayLike = 0,
    ) -> None:
        self._g, self.n = g, whole_number("n", n, 0)
        self._weights = vector("weights", weights, n, signed=False)
        labels, self._regions = np.unique(vector("regions", regions, n), return_inverse=True)
        self._count = max(len(labels), 1)
        self._members = [part for part in self._by_region(np.arange(n)) if len(part)]
        self.offset = self._count * float(self._curve(np.zeros(1))[0])
        for members in self._members:
            sizes = np.linspace(0, self._weights[members].sum(), len(members) + 1)
            values = self._curve(sizes)
            if np.diff(values, 2).max(initial=0) > 1e-9 * np.abs(values).max():
                raise ValueError(f"g must be concave, but bends up between 0 and {sizes[-1]:g}")

    def _curve(self, sizes: Doubles) -> Doubles:
        return vector("the result of g", self._g(sizes), len(sizes))

    def _by_region(self, order: Indices) -> list[Indices]:
        """The positions in `order` of each region's elements."""
        if self._count == 1:
            return [np.arange(len(order))]
        regions = self._regions[order]
        return np.split(np.argsort(regions, kind="stable"), np.cumsum(np.bincount(regions))[:-1])

    def _steps(self, members: Indices) -> Doubles:
        return np.diff(self._curve(np.append(0.0, self._weights[members].cumsum())))

    def _gains(self, order: Indices, start: int) -> Doubles:
        gains = np.empty(len(order))
        for part in self._by_region(order):
            gains[part] = self._steps(order[part])
        return gains[start:]

    def _growth(self) -> Growth:
        totals = np.zeros(self._count)

        def gains(candidates: Indices) -> Doubles:
            before = totals[self._regions[candidates]]
            return self._curve(before + self._weights[candidates]) - self._curve(before)

        return Growth(gains, lambda one: np.add.at(totals, self._regions[one], self._weights[one]))

    def _levels(self, costs: Doubles, slopes: Doubles) -> Any:
        if np.ptp(slopes) or not slopes.all():
            return None
        levels = -costs
        for region in self._members:
            if len(members := region[self._weights[region] > 0]):
                if np.ptp(self._weights[members]):
                    return None
                # Elements that F cannot tell apart keep the order of their costs.
                places = np.arange(len(costs))[:, None], members[np.argsort(costs[:, members])]
                levels[places] = isotonic(levels[places] - self._steps(members), increasing=False)
        return levels / slopes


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
        self._similarity = finite_floats("similarity", similarity, ndim=2)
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
