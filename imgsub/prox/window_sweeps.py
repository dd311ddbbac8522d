"""Kernels for the dual of the prox of overlapping ℓ∞ windows.

Each window shares a budget, the step, among its pixels. A pixel that receives r has its channels
clipped at the cap that takes r off their magnitudes in all. At the optimum, a window spends only
on its pixels of the highest cap, which is its level. One update finds the level of one window
given what the others spend; a sweep updates them all. Sweeps alone spread flow over a plateau of
width w in about w² rounds, so each starts from flows extrapolated by Nesterov's momentum.

Pixel (y, ``size·j + phase``) is stored at ``(size·y + phase)·line + j``. Windows of one row and
phase are then disjoint and adjacent in memory, and a block of `LANES` of them is updated at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    LANES,
    Vector,
    at,
    bits,
    full,
    largest,
    load,
    maximum,
    put,
    select,
    store,
    total,
)

Singles = NDArray[np.float32]

#: The fields of a pixel. What is pending is received before the next sweep; magnitudes come last.
RECEIVED, PENDING, _CAP, MAGNITUDES = range(4)
#: Where a block keeps the flows to one of its pixels, without momentum and with it.
FLOW, AHEAD = 0, LANES

# The share of a value that a few float32 operations may leave of it.
_ROUNDING = 2.0**-21
# Newton's method is exact after a few steps. Closer than this, rescaling does as well.
_NEWTON_STEPS, _OVERSPEND = 12, 1.02


class Pace(NamedTuple):
    """The settings of one sweep."""

    number: int
    step: float
    damping: float
    momentum: float
    quiet: float  # a block whose flows all move less than this wakes no others


class Windows(NamedTuple):
    """The state of the dual problem."""

    sides: tuple[int, ...]  # tuples, so that their lengths are known when compiling
    channels: tuple[int, ...]
    line: int
    reach: NDArray[np.int64]  # (phase, pixel of a window): how far on that is stored
    pixels: Singles  # (field, place)
    flows: Singles  # (block, 2·LANES for each pixel of a window), blocks by y, phase and column
    levels: Singles  # (block, lane)
    inside: Singles  # (phase, j): 1 for a full window, 0 for padding
    occupied: NDArray[np.uint8]  # (y, column of blocks): some pixel is not zero
    live: NDArray[np.uint8]  # (y, column): some window has such a pixel
    due: NDArray[np.int32]  # (column, y), with a margin: the last sweep that must visit it


@inline
def _locate(state: Windows, row: int, phase: int, column: int) -> tuple[int, int]:
    """The number of a block, and the place that `reach` counts from."""
    lines = len(state.sides) * row
    return (lines + phase) * state.live.shape[1] + column, lines * state.line + column * LANES


@jit
def read(state: Windows, planes: Singles, start: int, stop: int) -> None:
    """Take the magnitudes of some rows of `planes`."""
    size, width, pixels, line = len(state.sides), planes.shape[2], state.pixels, state.line
    for row in range(start, stop):
        first = size * row * line
        for channel in range(len(state.channels)):
            for j in range(width // size):
                for phase in range(size):
                    value = abs(at(planes, (channel, row, size * j + phase)))
                    put(pixels, (MAGNITUDES + channel, first + phase * line + j), value)
            for phase in range(width % size):
                value = abs(at(planes, (channel, row, width - width % size + phase)))
                put(pixels, (MAGNITUDES + channel, first + phase * line + width // size), value)
        for column in range(state.occupied.shape[1]):
            mass = full(pixels, 0, LANES)
            for channel in range(len(state.channels)):
                for phase in range(size):
                    place = first + phase * line + column * LANES
                    mass += load(pixels, (MAGNITUDES + channel, place), LANES)
            put(state.occupied, (row, column), bits(mass > 0) != 0)


@jit
def restart(state: Windows, rescale: float) -> None:
    """Drop all momentum and the flows of windows of zeros, and multiply the other flows."""
    size, flows, occupied = len(state.sides), state.flows, state.occupied
    for row in range(len(state.live)):
        for column in range(state.live.shape[1]):
            live = 0
            for below in range(row, row + size):
                live |= at(occupied, (below, column)) | at(occupied, (below, column + 1))
            for phase in range(size if live or at(state.live, (row, column)) else 0):
                block = _locate(state, row, phase, column)[0]
                for arc in range(0, 2 * LANES * size * size, 2 * LANES):
                    flow = load(flows, (block, arc + FLOW), LANES) * (rescale if live else 0.0)
                    store(flows, (block, arc + FLOW), flow)
                    store(flows, (block, arc + AHEAD), flow)
            put(state.live, (row, column), live)


@inline
def _add(pixels: Singles, field: int, place: int, amount: Vector) -> None:
    store(pixels, (field, place), load(pixels, (field, place), LANES) + amount)


@jit
def tally(state: Windows, kind: int) -> None:
    """Add the flows of one `kind`, FLOW or AHEAD, to what the pixels received."""
    size = len(state.sides)
    for row in range(len(state.live)):
        for phase in range(size):
            for column in range(state.live.shape[1]):
                block, origin = _locate(state, row, phase, column)
                for index in range(size * size if at(state.live, (row, column)) else 0):
                    flow = load(state.flows, (block, 2 * LANES * index + kind), LANES)
                    _add(state.pixels, RECEIVED, origin + at(state.reach, (phase, index)), flow)


@inline
def _update(state: Windows, row: int, phase: int, column: int, pace: Pace, wanted: Singles) -> bool:
    """Update a block of windows, and tell whether any flow moved."""
    pixels, flows, step, area = (
        state.pixels,
        state.flows,
        pace.step,
        len(state.sides) * len(state.sides),
    )
    block, origin = _locate(state, row, phase, column)
    level = load(state.levels, (block, 0), LANES)
    inside = load(state.inside, (phase, column * LANES), LANES)
    zero = spent = full(flows, 0, LANES)
    for attempt in range(_NEWTON_STEPS + 1):
        spent = slope = zero
        for index in range(area):
            place = origin + at(state.reach, (phase, index))
            surplus, count = load(pixels, (RECEIVED, place), LANES), zero
            for channel in range(len(state.channels)):
                above = load(pixels, (MAGNITUDES + channel, place), LANES) - level
                surplus -= maximum(above, 0)
                count = select(above > 0, count + 1, count)
            flow = load(flows, (block, 2 * LANES * index + AHEAD), LANES) - surplus * pace.damping
            store(wanted, LANES * index, maximum(flow, 0))
            spent += maximum(flow, 0)
            slope = select(flow > 0, slope + count, slope)
        # Spending is convex in the level, so after one step it is never below the budget.
        if attempt == _NEWTON_STEPS or (attempt and not bits(spent * inside > step * _OVERSPEND)):
            break
        # Aiming a little low leaves a flow to rescale, where the step is lost in rounding.
        level += (spent - step) / (slope * pace.damping)
        level = select(slope > 0, maximum(level * (1 - _ROUNDING / 4), 0), 0)
    store(state.levels, (block, 0), level)

    exhausted = select(level > 0, spent, maximum(spent, step))
    factor, moved = select(exhausted > step * _ROUNDING, inside * step / exhausted, 0), zero
    for index in range(area):
        arc, place = 2 * LANES * index, origin + at(state.reach, (phase, index))
        flow = load(wanted, LANES * index, LANES) * factor
        change = flow - load(flows, (block, arc + AHEAD), LANES)
        lead = (flow - load(flows, (block, arc + FLOW), LANES)) * pace.momentum
        store(flows, (block, arc + FLOW), flow)
        store(flows, (block, arc + AHEAD), flow + lead)
        _add(pixels, RECEIVED, place, change)
        _add(pixels, PENDING, place, lead)
        moved = maximum(moved, change * change + lead * lead)
    quiet = level * _ROUNDING + pace.quiet
    return bool(bits(moved > quiet * quiet))


@jit
def sweep(state: Windows, start: int, stop: int, pace: Pace, scratch: Singles) -> int:
    """Update the windows that are due in some rows; return how many blocks moved."""
    size, moving = len(state.sides), 0
    for row in range(start, stop):
        for phase in range(size):
            for column in range(state.live.shape[1]):
                is_due = at(state.due, (column + 1, row + size - 1)) >= pace.number
                if not (is_due and at(state.live, (row, column))):
                    continue
                if _update(state, row, phase, column, pace, scratch):
                    moving += 1
                    for beside in range(3):
                        for near in range(2 * size - 1):
                            put(state.due, (column + beside, row + near), pace.number + 1)
    return moving


@inline
def _cap(state: Windows, place: int) -> Vector:
    """The level at which clipping takes off what the pixels received (Michelot, 1986)."""
    received = load(state.pixels, (RECEIVED, place), LANES)
    zero = cap = full(state.pixels, 0, LANES)
    for _ in range(len(state.channels)):
        mass, count = 0.0 - received, zero
        for channel in range(len(state.channels)):
            value = load(state.pixels, (MAGNITUDES + channel, place), LANES)
            mass = select(value >= cap, mass + value, mass)
            count = select(value >= cap, count + 1, count)
        cap = select(count > 0, maximum(mass / count, cap), cap)
    return select(cap > received * (4 * _ROUNDING), cap, 0)


@jit
def write(
    state: Windows, planes: Singles, out: Singles, caps: Singles, start: int, stop: int
) -> None:
    """Find the caps of some rows, and clip `planes` at them. `caps` is a padded row of scratch."""
    size, pixels, line = len(state.sides), state.pixels, state.line
    for row in range(start, stop):
        first = size * row * line
        for phase in range(size):
            for column in range(state.occupied.shape[1]):
                place, cap = first + phase * line + column * LANES, full(pixels, 0, LANES)
                if at(state.occupied, (row, column)):
                    cap = _cap(state, place)
                store(pixels, (_CAP, place), cap)
        for j in range(line):
            for phase in range(size):
                put(caps, size * j + phase, at(pixels, (_CAP, first + phase * line + j)))
        for channel in range(len(state.channels)):
            for x in range(planes.shape[2]):
                value, limit = at(planes, (channel, row, x)), at(caps, x)
                put(out, (channel, row, x), min(max(value, -limit), limit))


@jit
def measure(state: Windows, step: float) -> tuple[float, float, float]:
    """The objective at the caps, the duality gap, and the worst relative gap of one window."""
    size, pixels, objective, gap = len(state.sides), state.pixels, 0.0, 0.0
    zero = worst = full(pixels, 0, LANES)
    for place in range(0, len(state.occupied) * size * state.line, LANES):
        costs, cap = zero, load(pixels, (_CAP, place), LANES)
        for channel in range(len(state.channels)):
            cut = maximum(load(pixels, (MAGNITUDES + channel, place), LANES) - cap, 0)
            costs += cut * cut
        objective += total(costs) / 2
    for row in range(len(state.live)):
        for phase in range(size):
            for column in range(state.live.shape[1]):
                block, origin = _locate(state, row, phase, column)
                top = slack = zero
                left = load(state.inside, (phase, column * LANES), LANES) * step
                for index in range(size * size):
                    place = origin + at(state.reach, (phase, index))
                    top = maximum(top, load(pixels, (_CAP, place), LANES))
                objective += total(top * left)
                for index in range(size * size):
                    place = origin + at(state.reach, (phase, index))
                    flow = load(state.flows, (block, 2 * LANES * index + FLOW), LANES)
                    slack += flow * (top - load(pixels, (_CAP, place), LANES))
                    left -= flow
                slack += top * maximum(left, 0)
                gap += total(slack)
                worst = maximum(slack / ((top + step) * step), worst)
    return objective, gap, largest(worst)
