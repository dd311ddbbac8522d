"""Minimum cuts on grids: blocks are solved on threads, and joined in pairs."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.augmenting import Cursor, Forests, gather, plant, revisit
from imgsub.cuts.edges import Box, GridWeights, Mask, grid_edges, strongest_pull, whole
from imgsub.cuts.flow import Cut, Flow, Nodes, energy
from imgsub.cuts.network import Grid
from imgsub.runtime.checks import cost_array
from imgsub.runtime.samples import typical_size
from imgsub.runtime.threads import blocks, for_each, in_order

_BLOCK = 2**16


def grid_cut(
    unary: ArrayLike,
    weights: GridWeights,
    *,
    reverse: GridWeights | None = None,
    largest: bool = False,
) -> Cut:
    """The boolean x that minimises ``Σ unary[p]·x[p] + Σ weights·|x[p] − x[q]|``, exactly.

    Args:
        unary: The cost of True over False at each pixel; −inf forces True and inf forces False.
        weights: A scalar, or for each axis a scalar or an array like ``np.diff(unary, axis=…)``.
            In 2-D, two further entries give 8 neighbours: entry [i, j] of the third joins (i, j)
            to (i + 1, j + 1), and of the fourth (i, j + 1) to (i + 1, j).
        reverse: Makes the edges directed: `weights` is then paid where only the first pixel is
            True, and `reverse` where only the second is.
        largest: Of several minimisers, give the largest instead of the smallest.

    >>> cut = grid_cut([[-2, 1, -2, 3]], 1)
    >>> cut.mask, cut.energy
    (array([[ True,  True,  True, False]]), -2.0)
    """
    return GridFlow(unary, weights, reverse=reverse, copy=False).solve(largest=largest)


class _Seam(NamedTuple):
    """Where a box was halved: the two layers of pixels that face each other along an axis."""

    layers: Box
    axis: int


class GridFlow(Flow):
    """The problem of `grid_cut`, kept so that `solve(new_unary)` costs only what changed.

    With ``copy=False`` the arrays are only borrowed, and `solve` must not get a new unary.

    >>> flow = GridFlow([[-2, 1, -2, 3]], 1)
    >>> flow.solve().energy, flow.solve([[-2, np.inf, -2, 3]]).energy
    (-2.0, -1.0)
    """

    def __init__(
        self,
        unary: ArrayLike,
        weights: GridWeights,
        *,
        reverse: GridWeights | None = None,
        copy: bool = True,
    ) -> None:
        costs = cost_array("unary", unary)
        self._edges = grid_edges(costs.shape, weights, reverse, copy=copy)
        typical = max(typical_size(edges.forward) for edges in self._edges)
        super().__init__(
            costs.astype(float, order="C") if copy else costs, strongest_pull(self._edges), typical
        )
        # Spare pixels spare the kernels all tests for borders. Odd lengths also keep the rows of
        # a block from competing for the same places in the cache.
        self._padded = (costs.shape[0], *(n + 1 | 1 if n > 8 else n for n in costs.shape[1:]))
        self._strides = [math.prod(self._padded[axis + 1 :]) for axis in range(costs.ndim)]
        self._margin = sum(self._strides) + 1
        self.gathering = 2 * np.arange(costs.ndim, dtype=np.int64)[::-1]
        # The energy is kept by bands of rows, so that a local change costs little.
        self._bands = blocks(len(costs), max(_BLOCK // 2 // self._strides[0], len(costs) // 32, 1))
        self._energies, self._mask = np.zeros(len(self._bands)), np.zeros(0, bool)

    def view(self, values: NDArray[Any]) -> NDArray[Any]:
        inner = values[self._margin : -self._margin].reshape(*self._padded, *values.shape[1:])
        return inner[whole(self.unary.shape)]

    def nodes(self, positions: NDArray[np.intp]) -> Nodes:
        indices = np.unravel_index(positions, self.unary.shape)
        return np.asarray(np.ravel_multi_index(indices, self._padded) + self._margin, np.int32)

    def lay_out(self) -> None:
        size = math.prod(self._padded) + 2 * self._margin
        ahead = [int(np.dot(edges.step, self._strides)) for edges in self._edges]
        offsets = tuple(sign * offset for offset in ahead for sign in (1, -1))
        self.network = Grid(np.zeros(size * len(offsets)), offsets, np.array(offsets))
        self.forests = Forests.empty(size, np.int8)
        capacity, everything = self.capacities(), whole(self.unary.shape)

        def fill(rows: slice) -> None:
            for index, edges in enumerate(self._edges):
                tails, heads = edges.ends(everything)
                capacity[tails][rows, ..., 2 * index] = edges.forward[rows]
                capacity[heads][rows, ..., 2 * index + 1] = edges.backward[rows]

        def fill_all(band: slice) -> None:
            for start in range(band.start, band.stop, step):
                fill(slice(start, min(start + step, band.stop)))

        step = max(2**14 // self._strides[0], 1)
        for_each(fill_all, blocks(len(self.unary), 8 * step))

    def _energy(self, mask: Mask, changed: NDArray[np.intp] | None) -> float:
        stale = list(range(len(self._bands)))
        if changed is not None:
            rows = np.concatenate([changed, np.flatnonzero(mask != self._mask)]) // mask[0].size
            # The edges above a row may belong to the band before.
            counts = np.bincount(np.concatenate([rows, (rows - 1).clip(0)]) // self._bands[0].stop)
            stale = np.flatnonzero(counts).tolist()

        def of_band(index: int) -> float:
            rows = self._bands[index]
            edge_costs = (edges.cost(mask, rows) for edges in self._edges)
            return energy(self.unary[rows], [], mask[rows]) + sum(edge_costs)

        is_large = mask.size > 16 * _BLOCK
        self._energies[stale] = list((in_order if is_large else map)(of_band, stale))
        self._mask = mask.copy()
        return float(self._energies.sum())

    def capacities(self) -> NDArray[np.float64]:
        """The residual capacities at each pixel: forward, then backward, for each direction."""
        return self.view(self.network.capacity.reshape(-1, 2 * len(self._edges)))

    def _solve_afresh(self) -> None:
        self.lay_out()
        boxes, rounds = [whole(self.unary.shape)], []
        # Enough blocks for the threads, and beyond that larger ones, since seams cost work too.
        while self.unary.size > (_BLOCK if len(boxes) < 16 else 4 * _BLOCK) * len(boxes):
            seams, halves = zip(*map(_halved, boxes), strict=True)
            rounds.append(seams)
            boxes = [half for pair in halves for half in pair]
            for seam in seams:
                self._flip(seam)

        gathers = typical_size(self.unary) < 0.25 * self.typical_weight

        def start(box: Box, cursor: Cursor) -> None:
            self._excess(self.unary[box], out=self.view(self.forests.excess)[box])
            nodes = self._nodes_in(box)
            for way in self.gathering.tolist() if gathers else ():
                gather(self.network, self.forests, nodes, way)
            plant(self.network, self.forests, cursor, nodes)

        def join(seam: _Seam, cursor: Cursor) -> None:
            self._flip(seam)
            revisit(self.network, self.forests, cursor, self._nodes_in(seam.layers))

        self._saturate(boxes, start)
        for seams in reversed(rounds):
            self._saturate(seams, join)

    def _flip(self, seam: _Seam) -> None:
        """Close or open the arcs across a seam."""
        capacity = self.capacities()
        for index, edges in enumerate(self._edges):
            if edges.step[seam.axis]:
                tails, heads = edges.ends(seam.layers)
                capacity[tails][..., 2 * index] *= -1
                capacity[heads][..., 2 * index + 1] *= -1

    def _nodes_in(self, box: Box) -> Nodes:
        nodes = np.array(self._margin, np.int32)
        for part, stride in zip(box, self._strides, strict=True):
            nodes = np.add.outer(nodes, np.arange(part.start, part.stop, dtype=np.int32) * stride)
        return nodes.ravel()


def _halved(box: Box) -> tuple[_Seam, list[Box]]:
    axis = int(np.argmax([part.stop - part.start for part in box]))
    start, stop = box[axis].start, box[axis].stop
    middle = (start + stop) // 2
    spans = (middle - 1, middle + 1), (start, middle), (middle, stop)
    layers, *halves = ((*box[:axis], slice(*span), *box[axis + 1 :]) for span in spans)
    return _Seam(layers, axis), halves
