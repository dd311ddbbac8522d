"""Set functions of graphs: cuts, flows and forests."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts import GraphFlow
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import non_negative, whole_number
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, choose
from imgsub.submodular.arguments import NOTHING, elements, mask_of, sparse_rows
from imgsub.submodular.function import Growth, SetFunction
from imgsub.submodular.network import Indices, Network


def _arcs(name: str, matrix: Any) -> tuple[int, Indices, Indices, Doubles]:
    """The number of nodes, and the tails, heads and weights of the arcs that are not loops."""
    arcs = sparse_rows(name, matrix).tocoo()
    if arcs.shape[0] != arcs.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {arcs.shape}")
    real = arcs.row != arcs.col
    tails, heads = arcs.row[real].astype(np.intp), arcs.col[real].astype(np.intp)
    return arcs.shape[0], tails, heads, arcs.data[real]


class Cut(SetFunction):
    """``Σ weights[p, q]`` over p in A and q outside it. A symmetric matrix is an undirected graph.

    >>> Cut([[0, 2], [5, 0]]).gains([0, 1])
    array([ 2., -2.])
    """

    def __init__(self, weights: Any) -> None:
        self.n, tails, heads, capacities = _arcs("weights", weights)
        self._graph = Network(self.n, np.zeros(self.n), tails, heads, capacities)
        self._starts = np.searchsorted(tails, np.arange(self.n + 1))

    def _gains(self, order: Indices, start: int) -> Doubles:
        ranks, gains = np.full(self.n, self.n), np.zeros(self.n)
        _cut_gains(self._starts, self._graph.heads, self._graph.weights, order, ranks, gains)
        return gains[order[start:]]

    def _value(self, members: Indices) -> float:
        # In a sum of gains, heavy arcs within the set would cancel, and take digits with them.
        inside, graph = mask_of(members, self.n), self._graph
        return float(graph.weights[inside[graph.tails] & ~inside[graph.heads]].sum())

    def _growth(self) -> Growth:
        matrix = self._graph.matrix().tocsr()
        gains, both = matrix.sum(axis=1), (matrix + matrix.T).tocsr()

        def add(element: int) -> None:
            arcs = slice(*both.indptr[element : element + 2])
            gains[both.indices[arcs]] -= both.data[arcs]

        return Growth(gains.take, add)

    def _shrinkage(self) -> Growth:
        return Cut(self._graph.matrix().T)._growth()

    def _network(self) -> Network:
        return self._graph


@jit
def _cut_gains(
    starts: Indices,
    heads: Indices,
    weights: Doubles,
    order: Indices,
    ranks: Indices,
    gains: Doubles,
) -> None:
    for rank in range(len(order)):
        ranks[order[rank]] = rank
    for rank in range(len(order)):
        tail, opened = order[rank], 0.0
        for arc in range(starts[tail], starts[tail + 1]):
            weight = choose(at(ranks, at(heads, arc)) > rank, at(weights, arc), 0.0)
            opened += weight
            gains[at(heads, arc)] -= weight
        gains[tail] += opened


class _Hidden(SetFunction):
    """The function of a network with hidden nodes."""

    def __init__(self, graph: Network) -> None:
        self._graph, self.n = graph, graph.n

    def _gains(self, order: Indices, start: int) -> Doubles:
        return self._graph.steps(order, start)[1:]

    def _value(self, members: Indices) -> float:
        return float(self._graph.steps(members, len(members))[0])

    def _growth(self) -> Growth:
        unary = np.r_[np.full(self.n, np.inf), self._graph.unary[self.n :]]
        flow = GraphFlow(unary, self._graph.matrix())

        def joined(element: int) -> float:
            trial = unary.copy()
            trial[element] = -np.inf
            return flow.solve(trial).energy

        return Growth(
            lambda those: np.array([joined(one) for one in those]) - flow.solve(unary).energy,
            lambda element: unary.put(element, -np.inf),
        )

    def _network(self) -> Network:
        return self._graph


class HiddenCut(_Hidden):
    """The least `Cut` of a set that holds just A of the first `n` nodes, and any of the rest."""

    def __init__(self, weights: Any, n: int) -> None:
        size, tails, heads, capacities = _arcs("weights", weights)
        if whole_number("n", n, 0) > size:
            raise ValueError(f"n must be at most the {size} nodes of weights, not {n}")
        super().__init__(Network(n, np.zeros(size), tails, heads, capacities))


class NoisyCut(_Hidden):
    """``min over B of Cut(weights)(B) + mismatch·|A Δ B|``: a cut that forgives stray elements.

    >>> NoisyCut([[0, 1, 0], [1, 0, 1], [0, 1, 0]], 0.5)([1])
    0.5
    """

    def __init__(self, weights: Any, mismatch: float) -> None:
        n, tails, heads, capacities = _arcs("weights", weights)
        seen, links = np.arange(n), np.full(2 * n, non_negative("mismatch", mismatch))
        ends = np.r_[tails + n, seen, seen + n], np.r_[heads + n, seen + n, seen]
        super().__init__(Network(n, np.zeros(2 * n), *ends, np.r_[capacities, links]))


class Flow(_Hidden):
    """The largest flow from the node `source` into the nodes ``sinks[A]``.

    >>> Flow([[0, 3, 0], [0, 0, 2], [0, 0, 0]], 0, [1, 2]).gains([1, 0])
    array([2., 1.])
    """

    monotone = True

    def __init__(self, capacities: Any, source: int, sinks: ArrayLike) -> None:
        size, tails, heads, weights = _arcs("capacities", capacities)
        outlets = elements("sinks", sinks, size)
        if whole_number("source", source, 0) >= size or source in outlets:
            raise ValueError(f"source must be a node below {size} that is no sink, not {source}")
        # The hidden set is the sinks' side of a cut. It pays for the arcs that enter it.
        n, fed, inner = len(outlets), tails == source, (tails != source) & (heads != source)
        unary = np.bincount(n + heads[fed], weights[fed], n + size).astype(float)
        ends = np.r_[n + heads[inner], :n], n + np.r_[tails[inner], outlets]
        super().__init__(Network(n, unary, *ends, np.r_[weights[inner], np.full(n, np.inf)]))


class GraphicRank(SetFunction):
    """The size of a largest forest within A, where the elements are `edges`: pairs of nodes.

    >>> GraphicRank([(0, 1), (1, 2), (2, 0)]).gains([0, 1, 2])
    array([1., 1., 0.])
    """

    monotone = True

    def __init__(self, edges: ArrayLike) -> None:
        pairs = np.asarray(edges) if np.size(edges) else NOTHING.reshape(0, 2)
        if pairs.shape[1:] != (2,):
            raise ValueError(f"edges must be pairs of nodes, but its shape is {pairs.shape}")
        nodes, numbers = np.unique(pairs, return_inverse=True)
        self.n, self._nodes, self._ends = len(pairs), len(nodes), numbers.reshape(-1, 2)

    def _join(self, order: Indices, parents: Indices, takes: bool) -> Doubles:
        gains = np.zeros(len(order))
        _join_trees(self._ends[order], parents, takes, gains)
        return gains

    def _gains(self, order: Indices, start: int) -> Doubles:
        return self._join(order, np.arange(self._nodes), True)[start:]

    def _growth(self) -> Growth:
        parents = np.arange(self._nodes)
        return Growth(
            lambda candidates: self._join(candidates, parents, False),
            lambda element: self._join(np.array([element]), parents, True),
        )


@inline
def _root(parents: Indices, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@jit
def _join_trees(ends: Indices, parents: Indices, takes: bool, gains: Doubles) -> None:
    for edge in range(len(ends)):
        first, second = _root(parents, ends[edge, 0]), _root(parents, ends[edge, 1])
        gains[edge] = first != second
        if takes:
            parents[first] = second
