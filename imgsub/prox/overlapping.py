"""Sums of norms over groups that overlap in any way."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.edges import GraphEdges, paired_edges
from imgsub.cuts.graph import graph_cut
from imgsub.cuts.parametric import parametric_graph_cut
from imgsub.prox.ascent import GAP, OBJECTIVE, SWEEPS, ascend_rows
from imgsub.prox.grouped import SumOfNorms
from imgsub.prox.groups import Indices
from imgsub.prox.penalty import Result, dual_norm_by_prox
from imgsub.runtime.checks import Floats, non_negative, warn_unconverged, whole_number

# Values that a kernel visits before it returns to Python.
_WORK_A_CALL = 2**25


class OverlappingLinf(SumOfNorms):
    """``Σ weights[g]·max|x[groups[g]]|`` for any lists of variables, with an exact prox.

    The variables whose magnitude ends above t are a minimum cut, in which each gains its own
    magnitude less t and each group that they touch costs its weight. One parametric flow finds
    them for all t (Mairal, Jenatton, Obozinski and Bach, 2011).

    >>> OverlappingLinf([[0, 1], [1, 2]]).prox([3, -3, 0.5], 1)
    array([ 2. , -2. ,  0.5])
    """

    _euclidean = False

    def dual_norm(self, z: ArrayLike) -> Any:
        """The exact dual norm, from a few proxes."""
        return dual_norm_by_prox(self, z)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        groups, (count, length) = self._groups, rows.shape
        out[...] = rows
        if not step or not len(groups.members):
            return
        # All rows lie side by side in one network, with their variables before their groups.
        offsets = np.arange(count)[:, None]
        tails = (offsets * length + groups.members).ravel()
        heads = (rows.size + offsets * len(groups.weights) + groups.owners()).ravel()
        magnitudes = np.abs(rows, dtype=float).ravel()
        costs = np.r_[-magnitudes, np.tile(step * groups.weights, count)]
        # One cut finds the support, which saves the search among negative thresholds.
        arcs = magnitudes[tails] > 0
        support = graph_cut(costs, _implications(len(costs), tails[arcs], heads[arcs])).mask
        caps = np.zeros(len(costs))
        if support.any():
            arcs, number = support[tails], np.cumsum(support) - 1
            edges = _implications(number[-1] + 1, number[tails[arcs]], number[heads[arcs]])
            slopes = np.flatnonzero(support) < rows.size
            caps[support] = parametric_graph_cut(costs[support], edges, slopes).lower
        limits = caps[: rows.size].reshape(rows.shape).clip(0)
        limits[:, np.bincount(groups.members, minlength=length) == 0] = np.inf
        np.clip(rows, -limits, limits, out=out)


def _implications(size: int, tails: Indices, heads: Indices) -> GraphEdges:
    """Arcs that keep each head in the set while its tail is; heads are the later nodes."""
    edges = paired_edges(size, tails, heads, np.full(len(tails), np.inf))
    edges.weights[edges.tails > edges.heads] = 0
    return edges


class OverlappingL2(SumOfNorms):
    """``Σ weights[g]·‖x[groups[g]]‖₂`` for any lists of variables.

    The prox ascends its dual one group at a time, with momentum, until each vector's gap is at
    most `tol` × its objective. It warns after `max_iter` sweeps. `dual_norm` is an upper bound.

    >>> OverlappingL2([[0, 1], [1]]).prox([3, 5], 1).round(4)
    array([2.4, 3.2])
    """

    _euclidean = True

    def __init__(
        self,
        groups: Iterable[ArrayLike],
        weights: ArrayLike = 1.0,
        *,
        tol: float = 1e-7,
        max_iter: int = 20_000,
    ) -> None:
        super().__init__(groups, weights)
        self.tol, self.max_iter = non_negative("tol", tol), whole_number("max_iter", max_iter, 1)
        # With small groups first, one sweep is exact wherever groups are nested.
        self._order = np.argsort(np.diff(self._groups.starts), kind="stable")

    def solve(self, x: ArrayLike, step: float) -> Result:
        """The prox with its evidence: objectives and gaps are summed over the batch."""
        parts: list[Result] = []
        solution = self._map(lambda *block: parts.append(self._ascend(*block)), x, step)
        objective, gap = math.fsum(p.objective for p in parts), math.fsum(p.gap for p in parts)
        n_iter = max((part.n_iter for part in parts), default=0)
        return Result(solution, objective, gap, n_iter, all(part.converged for part in parts))

    def remainder(self, x: ArrayLike, step: float) -> Floats:
        """x less its dual variables: the prox before zero groups are cleared of what is left."""
        return self._map(
            lambda rows, step, out: np.copyto(out, self._ascend(rows, step, out).x), x, step
        )

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        if not (result := self._ascend(rows, step, out)).converged:
            relative = result.gap / result.objective
            warn_unconverged("OverlappingL2.prox", result.n_iter, relative, self.tol)

    def _ascend(self, rows: Floats, step: float, out: Floats) -> Result:
        """Fill `out` with the prox; the result's x is the remainder."""
        y = rows.astype(float)
        left, cleared = y.copy(), y.copy()
        duals = np.zeros((len(y), len(self._groups.members)))
        scores = np.zeros((len(y), 4))
        scores[:, GAP] = np.inf
        state = (y, left, left.copy(), cleared, duals, duals.copy(), scores)
        is_zero = np.zeros(len(self._order), np.uint8)
        limit, converged = 0, False
        while not converged and limit < self.max_iter:
            limit = min(limit + _WORK_A_CALL // (duals.size + y.size) + 1, self.max_iter)
            ascend_rows(state, self._groups, self._order, step, self.tol, limit, is_zero)
            converged = bool((scores[:, GAP] <= self.tol * scores[:, OBJECTIVE]).all())
        out[...] = cleared
        objective, gap = scores[:, [OBJECTIVE, GAP]].sum(axis=0).tolist()
        return Result(left, objective, gap, int(scores[:, SWEEPS].max()), converged)
