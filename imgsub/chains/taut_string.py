"""The total-variation prox of one chain.

x is the solution exactly when every running sum ``u[i] = Σ (x − y)[:i + 1]`` lies between
``−down[i]`` and ``up[i]``, at the upper end where x then rises and at the lower where it falls.
A stretch of a chain can be solved alone once u is known at both its ends.
"""

import math
from typing import NamedTuple

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, choose, load, put, store

# How often `_scan` may read each sample, on average, before `_pull_taut` takes over.
_REREADS = 6
_RECIPROCALS = 1 / np.maximum(np.arange(1024), 1)
# The columns of a piece of a hull.
_RUN, _RISE = range(2)


class _Hull(NamedTuple):
    """Where its pieces lie, what has come since the last of them, and u at that one's end."""

    first: int
    stop: int
    run: float
    rise: float
    wall: float


def scratch_for(length: int) -> Floats:
    """Room for the hulls of a chain of `length` samples. Memory that is never touched is free."""
    return np.empty((2, length, 2))


@jit
def solve_rows(
    y: Floats, up: Floats, down: Floats, before: float, after: float, x: Floats, scratch: Floats
) -> None:
    """Solve each row, given u `before` its first sample and `after` its last.

    The weights have one row or one for each chain, and one column or one for each link.
    """
    for row in range(len(y)):
        ups, downs = up[row if len(up) > 1 else 0], down[row if len(down) > 1 else 0]
        start, carried = _scan(y[row], ups, downs, before, after, x[row])
        if start < y.shape[1]:
            _pull_taut(y[row], ups, downs, start, carried, after, x[row], scratch)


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
def _pull_taut(
    y: Floats,
    up: Floats,
    down: Floats,
    start: int,
    before: float,
    after: float,
    x: Floats,
    scratch: Floats,
) -> None:
    """The taut string (Davies and Kovac, 2001), which is linear in time on any data.

    The running sum of x is the shortest path between those of y plus `up` and y less `down`. From
    where it is settled, one hull leads along each of these walls. The lower is held upside down.
    """
    last, base = len(y) - 1, float(y[start])
    # u cannot get this far. Larger weights count as infinite, or they would swamp the sums.
    spread = 0.0
    for sample in range(start, last + 1):
        distance = abs(at(y, sample) - base)
        spread = choose(distance > spread, distance, spread)
    reach = 2 * (abs(before) + abs(after) + len(y) * spread)
    above, below = scratch[0], scratch[1]
    upper, lower = _Hull(0, 0, 0.0, 0.0, before), _Hull(0, 0, 0.0, 0.0, -before)
    for sample in range(start, last + 1):
        value = at(y, sample) - base
        wall = _weight(up, sample) if sample < last else after
        upper, lower, start = _extend(
            upper, above, lower, below, value, wall, reach, x, start, base, 1.0
        )
        if sample < last:
            lower, upper, start = _extend(
                lower,
                below,
                upper,
                above,
                -value,
                _weight(down, sample),
                reach,
                x,
                start,
                base,
                -1.0,
            )
    for piece in range(upper.first, upper.stop):
        start = _settle(above, piece, x, start, base, 1.0)


@inline
def _extend(
    hull: _Hull,
    pieces: Floats,
    facing: _Hull,
    theirs: Floats,
    value: float,
    wall: float,
    reach: float,
    x: Floats,
    settled: int,
    base: float,
    sign: float,
) -> tuple[_Hull, _Hull, int]:
    """Lead a convex hull on to the next sample, and settle the facing pieces that it then cuts."""
    first, stop, run, rise = hull.first, hull.stop, hull.run + 1, hull.rise + value
    if wall > reach:
        return _Hull(first, stop, run, rise, hull.wall), facing, settled
    rise += wall - hull.wall
    while first < stop and at(pieces, (stop - 1, _RISE)) * run >= rise * at(
        pieces, (stop - 1, _RUN)
    ):
        stop -= 1
        run, rise = run + at(pieces, (stop, _RUN)), rise + at(pieces, (stop, _RISE))
    front = facing.first
    if first == stop:
        first = stop = 0
        while front < facing.stop:
            their_run, their_rise = at(theirs, (front, _RUN)), -at(theirs, (front, _RISE))
            if their_run >= run or their_rise * run <= rise * their_run:
                break
            settled = _settle(theirs, front, x, settled, base, -sign)
            front, run, rise = front + 1, run - their_run, rise - their_rise
    elif first > stop - first + 256:
        # Move back to the start, so that a short hull stays in the cache.
        for piece in range(stop - first):
            store(pieces, (piece, 0), load(pieces, (first + piece, 0), 2))
        first, stop = 0, stop - first
    put(pieces, (stop, _RUN), run)
    put(pieces, (stop, _RISE), rise)
    shortened = _Hull(front, facing.stop, facing.run, facing.rise, facing.wall)
    return _Hull(first, stop + 1, 0.0, 0.0, wall), shortened, settled


@inline
def _settle(pieces: Floats, piece: int, x: Floats, start: int, base: float, sign: float) -> int:
    """Write a piece's slope to x from `start` on, and return where it ends."""
    run = at(pieces, (piece, _RUN))
    level = base + sign * at(pieces, (piece, _RISE)) / run
    put(x, start, level)
    for position in range(start + 1, start + int(run)):
        put(x, position, level)
    return start + int(run)
