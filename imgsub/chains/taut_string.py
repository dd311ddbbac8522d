"""The total-variation prox of one chain.

x is the solution exactly when every running sum ``u[i] = Σ (x − y)[:i + 1]`` lies between
``−down[i]`` and ``up[i]``, at the upper end where x then rises and at the lower where it falls.
A stretch of a chain can be solved alone once u is known at both its ends.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, choose, put

# How often `_scan` may read each sample, on average, before message passing takes over.
_REREADS = 6
_RECIPROCALS = 1 / np.maximum(np.arange(1024), 1)


class Scratch(NamedTuple):
    """Room for `_pass_messages`. Memory that is never touched costs nothing."""

    knots: Floats  # (position, change of slope)
    ceilings: Floats

    @classmethod
    def for_length(cls, length: int) -> Self:
        """Room for a chain of `length` samples."""
        return cls(np.empty((2 * length + 2, 2)), np.empty(length))


@jit
def solve_rows(
    y: Floats, up: Floats, down: Floats, before: float, after: float, x: Floats, scratch: Scratch
) -> None:
    """Solve each row, given u `before` its first sample and `after` its last.

    The weights have one row or one for each chain, and one column or one for each link.
    """
    for row in range(len(y)):
        ups, downs = up[row if len(up) > 1 else 0], down[row if len(down) > 1 else 0]
        start, carried = _scan(y[row], ups, downs, before, after, x[row])
        if start < y.shape[1]:
            _pass_messages(y[row], ups, downs, start, carried, after, x[row], scratch)


@inline
def _weight(weights: Floats, link: int) -> float:
    return float(at(weights, link if len(weights) > 1 else 0))


@inline
def _scan(
    y: Floats, up: Floats, down: Floats, carried: float, after: float, x: Floats
) -> tuple[int, float]:
    """Extend each flat piece until no level keeps u within bounds, as Condat (2013) does.

    A piece costs one unpredictable branch. But the samples between its end and the one that ended
    it are read again, which takes quadratic time on smooth data. So this gives up when its budget
    is spent, and returns how far it came, with u there.
    """
    last, start, budget = len(y) - 1, 0, 256
    while start <= last and budget > 0:
        # Sums are taken from the first sample, so that a large offset costs no precision.
        base, total, count = float(at(y, start)), -carried, 0
        lowest, highest, low_end, high_end = -math.inf, math.inf, start, start
        sample = start
        while True:
            total += at(y, sample) - base
            count += 1
            share = at(_RECIPROCALS, count) if count < len(_RECIPROCALS) else 1 / count
            if sample < last:
                floor = (total - _weight(down, sample)) * share
                ceiling = (total + _weight(up, sample)) * share
            else:
                floor = ceiling = (total + after) * share
            if (floor > highest) | (ceiling < lowest) | (sample == last):
                break
            low_end = choose(floor >= lowest, sample, low_end)
            high_end = choose(ceiling <= highest, sample, high_end)
            lowest = choose(floor > lowest, floor, lowest)
            highest = choose(ceiling < highest, ceiling, highest)
            sample += 1

        rises = floor > highest
        if sample == start + 1 and sample < last:
            # Common under weak weights. As a branch, it lets the next piece start before this ends.
            put(x, start, base + choose(rises, highest, lowest))
            carried = choose(rises, _weight(up, start), -_weight(down, start))
            start = sample
            continue
        if rises | (ceiling < lowest):
            end = choose(rises, high_end, low_end)
            level = base + choose(rises, highest, lowest)
            carried = choose(rises, _weight(up, end), -_weight(down, end))
        else:
            end, level = last, base + floor
        # Writing past a short piece is harmless, and spares the branch on its length.
        for offset in range(4):
            put(x, min(start + offset, last), level)
        for position in range(start + 4, end + 1):
            put(x, position, level)
        budget += _REREADS * (end + 1 - start) - (sample + 1 - start)
        start = end + 1
    return start, carried


@inline
def _pass_messages(
    y: Floats,
    up: Floats,
    down: Floats,
    start: int,
    before: float,
    after: float,
    x: Floats,
    scratch: Scratch,
) -> None:
    """Dynamic programming (Johnson, 2013), which is linear in time on any data.

    u at a sample is an increasing, piecewise linear function of x there. Its knots lie in a
    double-ended queue, and clipping it to the next link's bounds removes some and adds two.
    """
    knots, ceilings, last, base = scratch.knots, scratch.ceilings, len(y) - 1, float(y[start])
    first, stop = len(y), len(y)
    # u cannot get this far. Larger weights count as infinite, or their knots would swamp the sums.
    spread = 0.0
    for sample in range(start, last + 1):
        spread = max(spread, abs(at(y, sample) - base))
    reach = 2 * (abs(before) + abs(after) + len(y) * spread)
    # The function is slope · x + offset to the left of all knots, and likewise to the right.
    left_slope = right_slope = 0.0
    left_offset = right_offset = before
    for sample in range(start, last + 1):
        value = at(y, sample) - base
        left_slope, left_offset = left_slope + 1, left_offset - value
        right_slope, right_offset = right_slope + 1, right_offset - value
        least = -_weight(down, sample) if sample < last else after
        floor, ceiling = -math.inf, math.inf
        if least >= -reach:
            while first < stop and left_slope * at(knots, (first, 0)) + left_offset < least:
                left_slope += at(knots, (first, 1))
                left_offset -= at(knots, (first, 1)) * at(knots, (first, 0))
                first += 1
            floor = (least - left_offset) / left_slope
        most = _weight(up, sample) if sample < last else math.inf
        if most <= reach:
            while first < stop and right_slope * at(knots, (stop - 1, 0)) + right_offset > most:
                stop -= 1
                right_slope -= at(knots, (stop, 1))
                right_offset += at(knots, (stop, 1)) * at(knots, (stop, 0))
            ceiling = (most - right_offset) / right_slope
            put(knots, (stop, 0), ceiling)
            put(knots, (stop, 1), -right_slope)
            stop, right_slope, right_offset = stop + 1, 0.0, most
        if least >= -reach:
            first -= 1
            put(knots, (first, 0), floor)
            put(knots, (first, 1), left_slope)
            left_slope, left_offset = 0.0, least
        put(x, sample, base + floor)
        put(ceilings, sample, base + ceiling)
    for sample in range(last - 1, start - 1, -1):
        put(x, sample, min(max(at(x, sample + 1), at(x, sample)), at(ceilings, sample)))
