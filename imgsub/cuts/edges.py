"""The weighted edges of a grid or a graph, checked, and the cost of cutting them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import weight_array
from imgsub.runtime.jit import jit

Box = tuple[slice, ...]
Mask = NDArray[np.bool_]
GridWeights = ArrayLike | Sequence[ArrayLike]


class GridEdges(NamedTuple):
    """All edges from a pixel p to ``p + step``. The weights are broadcast to one for each."""

    step: tuple[int, ...]
    forward: NDArray[Any]  # paid when p is in the set and its neighbour is not
    backward: NDArray[Any]
    heaviest: float

    def ends(self, box: Box) -> tuple[Box, Box]:
        """Where in `box` the edges that lie within it start, and where they end."""
        pairs = list(zip(box, self.step, strict=True))
        tails = tuple(slice(part.start + (s < 0), part.stop - (s > 0)) for part, s in pairs)
        heads = tuple(slice(part.start + (s > 0), part.stop - (s < 0)) for part, s in pairs)
        return tails, heads

    def cost(self, mask: Mask, rows: slice = slice(None)) -> float:
        """The weight of the edges that leave `mask`, of those in `rows` of the weights."""
        tails, heads = (mask[box][rows] for box in self.ends(whole(mask.shape)))
        cut = np.flatnonzero(tails != heads)
        paid = np.where(
            tails.flat[cut], self.forward[rows].flat[cut], self.backward[rows].flat[cut]
        )
        return float(paid.sum(dtype=float))


def strongest_pull(edges: list[GridEdges]) -> float:
    """A bound on what the edges of one pixel weigh together."""
    return 2 * sum(part.heaviest for part in edges)


def whole(shape: tuple[int, ...]) -> Box:
    """The box that covers an array."""
    return tuple(slice(0, length) for length in shape)


def grid_edges(
    shape: tuple[int, ...],
    weights: GridWeights,
    reverse: GridWeights | None = None,
    *,
    copy: bool = False,
) -> list[GridEdges]:
    """The edges along each axis and, if there are weights for them, along both diagonals."""
    if not shape or 0 in shape:
        raise ValueError(f"the grid has shape {shape}; it needs an axis, and none may be empty")
    forward = _by_direction("weights", weights, len(shape))
    backward = forward if reverse is None else _by_direction("reverse", reverse, len(shape))
    if len(backward) != len(forward):
        raise ValueError(f"weights has {len(forward)} entries, but reverse has {len(backward)}")
    steps = [*map(tuple, np.eye(len(shape), dtype=int).tolist()), (1, 1), (1, -1)]
    edges = []
    for index, step in enumerate(steps[: len(forward)]):
        extent = tuple(length - abs(s) for length, s in zip(shape, step, strict=True))
        there = weight_array(f"weights[{index}]", forward[index], extent)
        heaviest, back = float(there.max(initial=0)), there
        if reverse is not None:
            back = weight_array(f"reverse[{index}]", backward[index], extent)
            heaviest = max(heaviest, float(back.max(initial=0)))
        if copy:
            there, back = (there.copy(),) * 2 if back is there else (there.copy(), back.copy())
        edges.append(
            GridEdges(step, np.broadcast_to(there, extent), np.broadcast_to(back, extent), heaviest)
        )
    return edges


def _by_direction(name: str, weights: Any, ndim: int) -> Sequence[ArrayLike]:
    if not isinstance(weights, list | tuple):
        if np.ndim(weights) == 0 or ndim == 1:
            return [weights] * ndim
        if np.ndim(weights) > 1:
            raise ValueError(
                f"{name} is one array of shape {np.shape(weights)}; give a scalar, or a list with "
                "one array an axis, shaped like np.diff(unary, axis=axis)"
            )
    if len(weights) != ndim and (ndim, len(weights)) != (2, 4):
        raise ValueError(
            f"{name} has {len(weights)} entries, but the grid has {ndim} axes; give one an axis "
            "(in 2-D, two more for the diagonals)"
        )
    return list(weights)


class GraphEdges(NamedTuple):
    """Arcs in the order of their tails, each paired with one that runs back."""

    tails: NDArray[np.int32]
    heads: NDArray[np.int32]
    weights: NDArray[np.float64]
    reverses: NDArray[np.intp]

    def cost(self, mask: Mask) -> float:
        """The weight of the arcs that leave `mask`."""
        return float(self.weights[mask[self.tails] > mask[self.heads]].sum())


def paired_edges(
    size: int, first: NDArray[Any], second: NDArray[Any], weights: NDArray[Any]
) -> GraphEdges:
    """Undirected edges between ``first[i]`` and ``second[i]``, unchecked, in linear time."""
    counts = np.bincount(first, minlength=size) + np.bincount(second, minlength=size)
    tails = np.repeat(np.arange(size, dtype=np.int32), counts)
    edges = GraphEdges(
        tails, np.empty_like(tails), np.empty(len(tails)), np.empty(len(tails), np.intp)
    )
    first, second = (np.ascontiguousarray(nodes, np.int32) for nodes in (first, second))
    _place(first, second, np.ascontiguousarray(weights, float), np.cumsum(counts) - counts, edges)
    return edges


@jit
def _place(
    first: NDArray[np.int32],
    second: NDArray[np.int32],
    weights: NDArray[np.float64],
    free: NDArray[np.intp],
    edges: GraphEdges,
) -> None:
    for index in range(len(first)):
        tail, head = first[index], second[index]
        there, back = free[tail], free[head]
        free[tail], free[head] = there + 1, back + 1
        edges.heads[there], edges.heads[back] = head, tail
        edges.weights[there] = edges.weights[back] = weights[index]
        edges.reverses[there], edges.reverses[back] = back, there


def graph_edges(size: int, weights: Any) -> GraphEdges:
    """The arcs of a sparse or dense matrix; repeated entries add up, and loops do not count."""
    if isinstance(weights, GraphEdges):
        return weights
    from scipy.sparse import coo_array  # slow to import, and grids do without it

    matrix = coo_array(weights)
    if matrix.shape != (size, size):
        raise ValueError(f"weights has shape {matrix.shape}, but {size} nodes need {(size, size)}")
    values = weight_array("weights", matrix.data, matrix.data.shape)
    kept = (matrix.row != matrix.col) & (values > 0)
    tails, heads = matrix.row[kept], matrix.col[kept]
    # Sums keep entries that are zero, so the arcs that are missing stay in the pattern.
    both = np.r_[values[kept], np.zeros(len(tails))], (np.r_[tails, heads], np.r_[heads, tails])
    paired = coo_array(both, shape=(size, size)).tocsr()
    paired.sum_duplicates()
    capacities, paired.data = paired.data, np.arange(paired.nnz)
    tails = np.repeat(np.arange(size, dtype=np.int32), np.diff(paired.indptr))
    return GraphEdges(tails, paired.indices.astype(np.int32), capacities, paired.tocsc().data)
