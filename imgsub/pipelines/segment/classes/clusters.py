"""The centres of a few clusters of weighted samples, however unequal their sizes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.network import Doubles
from imgsub.pipelines.segment.distances import squared_distances

_CELLS, _ROUNDS = 48, 30


class Clusters(NamedTuple):
    """Centres as (cluster, channel), each one's share of the weight, and the deviation within."""

    centres: Doubles
    shares: Doubles
    deviation: float


def least_gap(centres: Doubles) -> float:
    """The distance between the two nearest centres, or 0 for a single one."""
    squares = squared_distances(centres, centres)[np.triu_indices(len(centres), 1)]
    return float(np.sqrt(squares.min())) if len(squares) else 0.0


class Histogram:
    """Samples (rows) gathered into small cells, by halving whichever cell is widest."""

    def __init__(self, samples: Doubles, weights: Doubles, count: int) -> None:
        self.count, self._samples, self._weights = count, samples, weights / weights.sum()
        columns = samples.T.copy()

        def measured(cell: NDArray[np.intp]) -> tuple[float, NDArray[np.intp], NDArray[np.bool_]]:
            values = columns[:, cell]
            low, high = values.min(axis=1), values.max(axis=1)
            axis = (high - low).argmax()
            # Width counts for more than weight, so that small clusters get cells of their own.
            urgency = (high - low)[axis] * len(cell) ** 0.2
            return urgency, cell, values[axis] < (low[axis] + high[axis]) / 2

        cells = [measured(np.arange(len(samples)))]
        while len(cells) < max(_CELLS, 4 * count):
            widest = max(range(len(cells)), key=lambda index: cells[index][0])
            _, cell, below = cells[widest]
            if not below.any():
                break
            cells[widest : widest + 1] = measured(cell[below]), measured(cell[~below])
        members = np.empty(len(samples), np.intp)
        for index, (_, cell, _) in enumerate(cells):
            members[cell] = index
        self._cells = self._pooled(members)
        self.is_exact = len(cells) <= count

    def _pooled(self, members: NDArray[np.intp]) -> tuple[Doubles, Doubles]:
        shares = np.bincount(members, self._weights)
        sums = np.array([np.bincount(members, self._weights * row) for row in self._samples.T])
        return sums.T[shares > 0] / shares[shares > 0, None], shares[shares > 0].astype(float)

    def clusters(self, variance: float) -> Clusters:
        """At most `count` clusters, as of a Gaussian mixture with this variance; 0 gives k-means.

        Cells are merged greedily (Ward, 1963). The mixture rewards each merger by the entropy that
        it saves, so that it would rather keep a small cluster than halve a large one.
        """
        centres, shares = (part.copy() for part in self._cells)
        while len(shares) > self.count:
            joint, entropy = shares[:, None] + shares, shares * np.log(shares)
            costs = shares[:, None] * shares / joint * squared_distances(centres, centres)
            costs -= 2 * variance * (joint * np.log(joint) - entropy[:, None] - entropy)
            np.fill_diagonal(costs, np.inf)
            kept, gone = divmod(int(costs.argmin()), len(costs))
            centres[kept] += (centres[gone] - centres[kept]) * shares[gone] / joint[kept, gone]
            shares[kept] = joint[kept, gone]
            centres, shares = np.delete(centres, gone, axis=0), np.delete(shares, gone)
        for _ in range(_ROUNDS):
            costs = (
                squared_distances(centres, self._samples) - 2 * variance * np.log(shares)[:, None]
            )
            members = costs.argmin(axis=0)
            squares = ((self._samples - centres[members]) ** 2).T @ self._weights
            before, (centres, shares) = centres, self._pooled(members)
            if len(before) > len(centres):
                continue
            if np.abs(centres - before).max() <= 0.003 * least_gap(centres):
                break
        return Clusters(centres, shares, float(np.sqrt(squares.max())))
