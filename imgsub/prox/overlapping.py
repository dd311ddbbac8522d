"""Sums of norms over groups that overlap in any way."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.edges import GraphEdges, paired_edges
from imgsub.cuts.graph import graph_cut
from imgsub.cuts.parametric import parametric_graph_cut
from imgsub.prox.grouped import SumOfNorms
from imgsub.prox.groups import Groups, Indices
from imgsub.prox.penalty import Result, dual_norm_by_prox
from imgsub.runtime.checks import Floats, non_negative, warn_unconverged, whole_number
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, put

# Values that a kernel visits before it returns to Python.
_WORK_A_CALL = 2**25
_SWEEPS_A_GAP, _MOMENTUM_DELAY = 4, 4
# Most vectors converge quickly, so these first sweeps aim at this share of the tolerance.
_CHEAP_SWEEPS, _POLISH = 200, 1e-8
# A vector's scores. The age counts from the last sweep that made the dual worse.
_OBJECTIVE, _GAP, _SWEEPS, _AGE = range(4)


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
        scores[:, _GAP] = np.inf
        state = (y, left, left.copy(), cleared, duals, duals.copy(), scores)
        is_zero = np.zeros(len(self._order), np.uint8)
        limit, converged = 0, False
        while not converged and limit < self.max_iter:
            limit = min(limit + _WORK_A_CALL // (duals.size + y.size) + 1, self.max_iter)
            _ascend_rows(state, self._groups, self._order, step, self.tol, limit, is_zero)
            converged = bool((scores[:, _GAP] <= self.tol * scores[:, _OBJECTIVE]).all())
        out[...] = cleared
        objective, gap = scores[:, [_OBJECTIVE, _GAP]].sum(axis=0).tolist()
        return Result(left, objective, gap, int(scores[:, _SWEEPS].max()), converged)


@jit
def _ascend_rows(
    state: tuple[Floats, ...],
    groups: Groups,
    order: Indices,
    step: float,
    tol: float,
    limit: int,
    is_zero: Any,
) -> None:
    y, left, last_left, cleared, duals, last_duals, scores = state
    for row in range(len(y)):
        score = scores[row]
        while score[_SWEEPS] < limit:
            goal = tol * _POLISH if score[_SWEEPS] < _CHEAP_SWEEPS else tol
            if score[_GAP] <= goal * score[_OBJECTIVE]:
                break
            momentum = score[_AGE] / (score[_AGE] + _MOMENTUM_DELAY)
            _extrapolate(left[row], last_left[row], momentum)
            _extrapolate(duals[row], last_duals[row], momentum)
            for group in order:
                share = _project(left[row], duals[row], groups, group, step)
                # Groups that are zero only together approach it without end. The gap checks this.
                is_zero[group] = (1 - share) ** 2 <= tol * _POLISH / 10
            rise = 0.0
            for index in range(left.shape[1]):
                now, before = at(left, (row, index)), at(last_left, (row, index))
                rise += (now - before) * (now + before)
            score[_AGE] = score[_AGE] + 1 if rise < 0 else 0
            if score[_SWEEPS] % _SWEEPS_A_GAP == 0 or score[_SWEEPS] == limit - 1:
                score[_OBJECTIVE], score[_GAP] = _certify(
                    y[row], left[row], cleared[row], duals[row], groups, step, is_zero
                )
            score[_SWEEPS] += 1


@inline
def _extrapolate(values: Floats, last: Floats, momentum: float) -> None:
    for index in range(len(values)):
        value = at(values, index)
        put(values, index, value + momentum * (value - at(last, index)))
        put(last, index, value)


@inline
def _project(left: Floats, duals: Floats, groups: Groups, group: int, step: float) -> float:
    """Let one group take all that it can of what is left; return the share that it took."""
    first, last, squares = at(groups.starts, group), at(groups.starts, group + 1), 0.0
    for entry in range(first, last):
        value = at(left, at(groups.members, entry)) + at(duals, entry)
        put(duals, entry, value)
        squares += value * value
    radius, length = step * at(groups.weights, group), math.sqrt(squares)
    share = radius / length if length > radius else 1.0
    for entry in range(first, last):
        value = at(duals, entry)
        put(duals, entry, value * share)
        put(left, at(groups.members, entry), value - value * share)
    return float(share)


@inline
def _certify(
    y: Floats, left: Floats, x: Floats, duals: Floats, groups: Groups, step: float, is_zero: Any
) -> tuple[float, float]:
    """Make x what is left, with zero groups cleared; return its objective and gap."""
    starts, members, objective, gap = groups.starts, groups.members, 0.0, 0.0
    for index in range(len(x)):
        x[index] = left[index]
    for group in range(len(is_zero)):
        for entry in range(starts[group], starts[group + 1] if is_zero[group] else 0):
            put(x, at(members, entry), 0.0)
    for index in range(len(x)):
        objective += (x[index] - y[index]) ** 2 / 2
        gap += (x[index] - left[index]) ** 2 / 2
    for group in range(len(is_zero)):
        squares = pairing = 0.0
        for entry in range(starts[group], starts[group + 1]):
            value = at(x, at(members, entry))
            squares, pairing = squares + value * value, pairing + value * at(duals, entry)
        cost = step * groups.weights[group] * math.sqrt(squares)
        objective, gap = objective + cost, gap + max(cost - pairing, 0.0)
    return objective, gap
