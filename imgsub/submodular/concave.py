"""Concave functions of a set's size, or of its size within each region."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains import isotonic
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import whole_number
from imgsub.runtime.jit import jit
from imgsub.submodular.arguments import Curve, mapped, vector
from imgsub.submodular.function import Growth, SetFunction
from imgsub.submodular.network import Indices


class Concave(SetFunction):
    """``g(Σ weights[A])`` on `n` elements, for a concave g that maps arrays, such as `np.sqrt`.

    With `regions`, a label for each element, it is the sum of that over the regions.

    >>> Concave(np.sqrt, 5, regions=[0, 0, 0, 0, 1])([0, 1, 2, 3, 4])
    3.0
    """

    def __init__(
        self, g: Curve, n: int, *, weights: ArrayLike = 1.0, regions: ArrayLike = 0
    ) -> None:
        self._g, self.n = g, whole_number("n", n, 0)
        self._weights = vector("weights", weights, n, signed=False)
        labels, self._regions = np.unique(vector("regions", regions, n), return_inverse=True)
        #: Each region's size at ∅, which a contraction raises.
        self._starts = np.zeros(max(len(labels), 1))
        self.offset = float(self._curve(self._starts).sum())
        self._tables = _tables(np.flatnonzero(self._weights), self._regions)
        for table in self._tables:
            sizes = np.linspace(0, self._weights[table].sum(axis=1), table.shape[1] + 1).T
            values = self._curve(sizes)
            if np.diff(values, 2).max(initial=0) > 1e-9 * np.abs(values).max():
                raise ValueError(f"g must be concave, but bends up between 0 and {sizes.max():g}")

    def _curve(self, sizes: Doubles) -> Doubles:
        return mapped("g", self._g, sizes)

    def _rises(self, sizes: Doubles, members: Indices) -> Doubles:
        return self._curve(sizes + self._weights[members]) - self._curve(sizes)

    def _gains(self, order: Indices, start: int) -> Doubles:
        sizes = _sums_before(self._regions[order], self._weights[order], self._starts)
        return self._rises(sizes[start:], order[start:])

    def _minor(self, kept: Indices, given: Indices, keeps_offset: bool) -> SetFunction:
        minor = copy(self)
        minor.n, minor.offset = len(kept), self.offset * keeps_offset
        minor._weights, minor._regions = self._weights[kept], self._regions[kept]
        minor._tables = _tables(np.flatnonzero(minor._weights), minor._regions)
        minor._starts, minor._noise = self._starts.copy(), self._noise
        np.add.at(minor._starts, self._regions[given], self._weights[given])
        return minor

    def _growth(self) -> Growth:
        sizes = self._starts.copy()
        return Growth(
            lambda those: self._rises(sizes[self._regions[those]], those),
            lambda one: np.add.at(sizes, self._regions[one], self._weights[one]),
        )

    def _shrinkage(self) -> Growth:
        sizes = np.bincount(self._regions, self._weights)
        counts = np.bincount(self._regions, self._weights > 0)

        def gains(those: Indices) -> Doubles:
            regions, weights = self._regions[those], self._weights[those]
            # A root would magnify what rounding leaves in an emptied region.
            rest = np.maximum(sizes[regions] - weights, 0) * (counts[regions] > (weights > 0))
            return -self._rises(self._starts[regions] + rest, those)

        def remove(element: int) -> None:
            sizes[self._regions[element]] -= self._weights[element]
            counts[self._regions[element]] -= self._weights[element] > 0

        return Growth(gains, remove)

    def _levels(self, costs: Doubles, slopes: Doubles) -> Any:
        """A minimiser takes a region's elements by rising ``(costs + t·slopes) / weights``.

        Where that order is the same for all t, the levels are an isotonic regression.
        """
        slopes = np.maximum(slopes, 1e-40 * (slopes.max() or 1))
        levels = -costs / slopes
        for table in self._tables:
            weights, starts = self._weights[table], self._starts[self._regions[table[:, :1]]]
            if np.ptp(slopes[:, table] / weights, axis=-1).any():
                arrays = np.broadcast_arrays(costs[:, table], slopes[:, table], weights, starts)
                levels[:, table] = self._sorted_levels(*arrays)
                continue
            members = table[np.arange(len(table))[:, None], np.argsort(costs[:, table] / weights)]
            sizes = starts + self._weights[members].cumsum(axis=-1)
            gains = np.diff(self._curve(sizes) - self._curve(starts), prepend=0)
            places = np.arange(len(costs))[:, None, None], members
            alone = levels[places] - gains / slopes[places]
            levels[places] = isotonic(alone, slopes[places], increasing=False)
        return levels

    def _sorted_levels(
        self, costs: Doubles, slopes: Doubles, weights: Doubles, starts: Doubles
    ) -> Doubles:
        """Divide and conquer along the last axis, where one sort minimises all parts at once."""
        found, left = np.empty(costs.shape), np.arange(costs.size)
        parts, below = left // costs.shape[-1], starts.ravel()
        costs, slopes, weights = costs.ravel(), slopes.ravel(), weights.ravel()
        while len(left):
            firsts = np.flatnonzero(is_first := np.diff(parts, prepend=-1) != 0)
            parts = is_first.cumsum() - 1
            cost, slope, weight = (np.bincount(parts, a[left]) for a in (costs, slopes, weights))
            start = self._curve(below[firsts])
            levels = (start - self._curve(below[firsts] + weight) - cost) / slope
            found.flat[left] = levels[parts]
            prices = costs[left] + levels[parts] * slopes[left]
            order = np.lexsort((prices / weights[left], parts))
            left, prices = left[order], prices[order]
            sizes = _sums_before(parts, weights[left], below[firsts])
            # What each part's beginnings are worth, from ∅ to all but its last element.
            values = self._curve(sizes) - start[parts] + _sums_before(parts, prices, 0 * start)
            is_least = values == np.minimum.reduceat(values, firsts)[parts]
            ranks = np.arange(len(left))
            splits = np.minimum.reduceat(np.where(is_least, ranks, len(left)), firsts)[parts]
            is_late, goes_on = ranks >= splits, splits > firsts[parts]
            parts, below = 2 * parts + is_late, np.where(is_late, sizes[splits], below)
            left, parts, below = left[goes_on], parts[goes_on], below[goes_on]
        return found


def _tables(members: Indices, regions: Indices) -> list[Indices]:
    """The members of each region as a row, in one table for each length of row."""
    lengths = np.bincount(regions[members])[regions[members]]
    order = np.lexsort((regions[members], lengths))
    distinct, firsts = np.unique(lengths[order], return_index=True)
    parts = np.split(members[order], firsts)[1:]
    return [part.reshape(-1, length) for part, length in zip(parts, distinct, strict=True)]


def _sums_before(labels: Indices, values: Doubles, starts: Doubles) -> Doubles:
    """Each label's start, plus its values that came earlier."""
    sums = np.empty(len(labels))
    _accumulate(labels, values, starts.copy(), sums)
    return sums


@jit
def _accumulate(labels: Indices, values: Doubles, totals: Doubles, sums: Doubles) -> None:
    for rank in range(len(labels)):
        sums[rank] = totals[labels[rank]]
        totals[labels[rank]] += values[rank]
