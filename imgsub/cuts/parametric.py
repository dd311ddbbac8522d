"""The minimum cuts for every value of a parameter at once, and what follows from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.augmenting import BUDGET, CURSOR_SIZE, SOLVED, Cursor
from imgsub.cuts.edges import GridWeights, Mask
from imgsub.cuts.flow import Flow
from imgsub.cuts.graph import GraphFlow
from imgsub.cuts.grid import GridFlow
from imgsub.cuts.network import Doubles
from imgsub.cuts.splitting import ROUNDING, START, STOP, Segments, inherit, refine
from imgsub.runtime.checks import Floats, finite_floats, weight_array
from imgsub.runtime.progress import Progress, ignore
from imgsub.runtime.samples import typical_size
from imgsub.runtime.threads import in_order, thread_count

# Threads meet after this much work each, to share out what is left.
_WORK_A_ROUND = 2**19


@dataclass(frozen=True)
class ParametricCut:
    """For each node, the t below which it is in every minimiser, and above which it is in none.

    The two differ only where the slope is zero, and may be infinite there.
    """

    lower: Doubles
    upper: Doubles

    def smallest(self, t: float) -> Mask:
        """The smallest minimiser at `t`."""
        return self.lower > t

    def largest(self, t: float) -> Mask:
        """The largest minimiser at `t`."""
        return self.upper >= t


def parametric_grid_cut(
    unary: ArrayLike,
    weights: GridWeights,
    slopes: ArrayLike = 1.0,
    *,
    reverse: GridWeights | None = None,
) -> ParametricCut:
    """Solve ``grid_cut(unary + t·slopes, weights)`` for all t. Slopes are at least 0.

    With unit slopes, `lower` is the anisotropic total-variation prox of ``−unary``.

    >>> parametric_grid_cut([0, 0, -1, -1], 0.2).lower
    array([0.1, 0.1, 0.9, 0.9])
    """
    flow = GridFlow(finite_floats("unary", unary), weights, reverse=reverse, copy=False)
    return all_cuts(flow, -flow.unary, slopes)


def parametric_graph_cut(unary: ArrayLike, weights: Any, slopes: ArrayLike = 1.0) -> ParametricCut:
    """Solve ``graph_cut(unary + t·slopes, weights)`` for all t. Slopes are at least 0."""
    flow = GraphFlow(finite_floats("unary", unary), weights)
    return all_cuts(flow, -flow.unary, slopes)


def tv_graph(y: ArrayLike, weights: Any) -> Floats:
    """The exact minimiser of ``½‖x − y‖² + Σ weights[p, q]·max(x[p] − x[q], 0)``.

    For a symmetric matrix, that is each edge's weight times ``|x[p] − x[q]|``.

    >>> tv_graph([0, 1], [[0, 0.25], [0.25, 0]])
    array([0.25, 0.75])
    """
    signal = finite_floats("y", y, ndim=1)
    return parametric_graph_cut(-signal, weights).lower.astype(signal.dtype)


def isotonic_graph(y: ArrayLike, order: Any, weights: ArrayLike = 1.0) -> Floats:
    """The x nearest to `y`, in ``Σ weights·(x − y)²``, with x[p] ≤ x[q] where ``order[p, q]`` ≠ 0.

    `order` is the sparse or dense matrix of a directed graph; nodes on a cycle come out equal.

    >>> isotonic_graph([3, 1, 5], [[0, 1, 1], [0, 0, 0], [0, 0, 0]])
    array([2., 2., 5.])
    """
    from scipy.sparse import csr_array  # slow to import, and grids do without it

    signal = finite_floats("y", y, ndim=1)
    masses = weight_array("weights", finite_floats("weights", weights), signal.shape).astype(float)
    if not masses.all():
        raise ValueError("weights must be above 0")
    arcs = csr_array(order)
    arcs = csr_array((np.where(arcs.data, np.inf, 0), arcs.indices, arcs.indptr), arcs.shape)
    return parametric_graph_cut(-masses * signal, arcs, masses).lower.astype(signal.dtype)


def all_cuts(
    flow: Flow, excess: Floats, slopes: ArrayLike, progress: Progress = ignore
) -> ParametricCut:
    """The parametric cut of the network of `flow`, given its excess at t = 0."""
    flow.lay_out()
    network, forests = flow.network, flow.forests
    nodes = flow.nodes(np.arange(excess.size))
    ends, queue = np.zeros((2, len(nodes)), np.int32)
    node_slopes, levels, sizes = np.zeros((3, len(forests.excess)))
    scale = min(filter(None, [typical_size(excess), flow.typical_weight]), default=1e-100)
    segments = Segments(
        nodes.copy(), ends, queue, node_slopes, levels, sizes, scale, flow.gathering
    )
    flow.view(sizes)[...] = np.abs(excess)
    rates = weight_array("slopes", finite_floats("slopes", slopes), excess.shape)
    flow.view(segments.slopes)[...], flow.view(forests.excess)[...] = rates, excess
    segments.ends[:1] = len(nodes)

    def advance(cursor: Cursor) -> int:
        cursor[BUDGET] = _WORK_A_ROUND
        return refine(network, forests, cursor, segments)

    cursors = [_cursor(0, len(nodes))]
    while cursors:
        outcomes = list(in_order(advance, cursors))
        cursors = [c for c, outcome in zip(cursors, outcomes, strict=True) if outcome != SOLVED]
        progress(1 - sum(c[STOP] - c[START] for c in cursors) / max(len(nodes), 1))
        for cursor in cursors[: max(4 * thread_count() - len(cursors), 0)]:
            # Segments are independent, so it changes no result which thread takes one.
            start, stop = cursor[START], cursor[STOP]
            if len(others := start + 1 + np.flatnonzero(segments.ends[start + 1 : stop])):
                cursor[STOP] = others[np.argmin(np.abs(others - (start + stop) // 2))]
                cursors.append(_cursor(cursor[STOP], stop))

    if rates.all():
        thresholds = flow.view(levels).copy()
        return ParametricCut(thresholds, thresholds)
    return ParametricCut(*(_with_flat_nodes(flow, nodes, segments, side) for side in (1, -1)))


def _cursor(start: int, stop: int) -> Cursor:
    cursor = np.zeros(CURSOR_SIZE, np.int64)
    cursor[START], cursor[STOP] = start, stop
    return cursor


def _with_flat_nodes(
    flow: Flow, nodes: NDArray[np.int32], segments: Segments, side: int
) -> Doubles:
    """The lower (side 1) or upper (side −1) thresholds when some slopes are zero.

    The final flow is maximal for every t, so a node is in the smallest minimiser as long as some
    node with excess can reach it, and outside the largest once it can reach one with a deficit.
    """
    rounding = 64 * ROUNDING * segments.scale
    values = np.where(segments.slopes > 0, segments.levels, np.nan)
    values[side * flow.forests.excess > rounding] = side * np.inf
    sources = nodes[~np.isnan(values[nodes])]
    sources = sources[np.argsort(-side * values[sources])]
    inherit(flow.network, sources, side > 0, float(rounding), values, segments.queue)
    return np.where(np.isnan(flow.view(values)), -side * np.inf, flow.view(values))
