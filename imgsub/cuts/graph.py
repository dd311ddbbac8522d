"""Minimum cuts and maximum flows on any graph."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.augmenting import WIDEST, Forests, gather, plant
from imgsub.cuts.edges import Mask, graph_edges
from imgsub.cuts.flow import Cut, Flow, Nodes, energy
from imgsub.cuts.network import Graph
from imgsub.runtime.checks import cost_array, whole_number
from imgsub.runtime.samples import typical_size


def graph_cut(unary: ArrayLike, weights: Any, *, largest: bool = False) -> Cut:
    """The boolean x that minimises ``Σ unary[p]·x[p] + Σ weights[p, q]·x[p]·(1 − x[q])``, exactly.

    `weights` is a SciPy sparse matrix or a dense one, symmetric for an undirected graph. Infinite
    costs are hard constraints. Of several minimisers this gives the smallest, or the `largest`.

    >>> graph_cut([-3, 1, 3], [[0, 2, 0], [0, 0, 0.5], [0, 0, 0]])
    Cut(mask=array([ True,  True, False]), energy=-1.5)
    """
    return GraphFlow(unary, weights).solve(largest=largest)


def max_flow(capacities: Any, source: int, sink: int) -> Cut:
    """The nodes on the source's side of the smallest minimum cut; its energy is the flow's value.

    >>> max_flow([[0, 3, 0], [0, 0, 2], [0, 0, 0]], 0, 2)
    Cut(mask=array([ True,  True, False]), energy=2.0)
    """
    unary = np.zeros(np.shape(capacities)[:1])
    if max(whole_number("source", source, 0), whole_number("sink", sink, 0)) >= unary.size:
        raise ValueError(f"source and sink must be below {unary.size}, not {source} and {sink}")
    if source == sink:
        raise ValueError(f"source and sink must differ, but both are {source}")
    unary[source], unary[sink] = -np.inf, np.inf
    return graph_cut(unary, capacities)


class GraphFlow(Flow):
    """The problem of `graph_cut`, kept so that `solve(new_unary)` costs only what changed."""

    gathering = np.array([WIDEST], np.int64)

    def __init__(self, unary: ArrayLike, weights: Any) -> None:
        costs = cost_array("unary", unary).astype(float)
        if costs.ndim != 1:
            raise ValueError(f"unary must be a vector, but its shape is {costs.shape}")
        self._edges = edges = graph_edges(len(costs), weights)
        pulls = np.bincount(edges.tails, edges.weights + edges.weights[edges.reverses])
        super().__init__(costs, float(pulls.max(initial=0)), typical_size(edges.weights))

    def view(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[1:]

    def nodes(self, positions: NDArray[np.intp]) -> Nodes:
        return (positions + 1).astype(np.int32)

    def lay_out(self) -> None:
        edges, size = self._edges, len(self.unary) + 1
        starts = np.r_[0, np.cumsum(np.bincount(edges.tails + 1, minlength=size))]
        reverses = (edges.reverses - starts[edges.heads + 1]).astype(np.int32)
        bookmarks = np.zeros(size, np.int32)
        self.network = Graph(edges.weights.copy(), starts, edges.heads + 1, reverses, bookmarks)
        self.forests = Forests.empty(size, np.int32)

    def _energy(self, mask: Mask, changed: NDArray[np.intp] | None) -> float:
        return energy(self.unary, [self._edges], mask)

    def _solve_afresh(self) -> None:
        self.lay_out()
        self._excess(self.unary, out=self.view(self.forests.excess))
        nodes = self.nodes(np.arange(len(self.unary)))
        gather(self.network, self.forests, nodes, WIDEST)
        self._saturate(
            [nodes], lambda part, cursor: plant(self.network, self.forests, cursor, part)
        )
