"""The kernel that ascends the dual of overlapping Euclidean norms, one group at a time."""

import math
from typing import Any

from imgsub.prox.groups import Groups, Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, put

_SWEEPS_A_GAP, _MOMENTUM_DELAY = 4, 4
# Most vectors converge quickly, so these first sweeps aim at this share of the tolerance.
_CHEAP_SWEEPS, _POLISH = 200, 1e-8
#: A vector's scores. The age counts from the last sweep that made the dual worse.
OBJECTIVE, GAP, SWEEPS, _AGE = range(4)


@jit
def ascend_rows(
    state: tuple[Floats, ...],
    groups: Groups,
    order: Indices,
    step: float,
    tol: float,
    limit: int,
    is_zero: Any,
) -> None:
    """Sweep each row until its gap is small, or it has had `limit` sweeps in all."""
    y, left, last_left, cleared, duals, last_duals, scores = state
    for row in range(len(y)):
        score = scores[row]
        while score[SWEEPS] < limit:
            goal = tol * _POLISH if score[SWEEPS] < _CHEAP_SWEEPS else tol
            if score[GAP] <= goal * score[OBJECTIVE]:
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
            if score[SWEEPS] % _SWEEPS_A_GAP == 0 or score[SWEEPS] == limit - 1:
                score[OBJECTIVE], score[GAP] = _certify(
                    y[row], left[row], cleared[row], duals[row], groups, step, is_zero
                )
            score[SWEEPS] += 1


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
