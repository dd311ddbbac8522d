"""Nearest-neighbour fields: a source for each patch of a grid, and the picture that they vote for.

The search is PatchMatch (Barnes et al. 2009). Bands of the grid see each other as they were before
a sweep, and random numbers are hashes of the place, so threads change nothing.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.extraction import PIECE
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, full, load, maximum, select, store, total
from imgsub.runtime.threads import blocks, for_each, in_order

Indices = NDArray[np.int32]

#: The side of a patch.
SIZE = PIECE
# What each of four neighbours with another shift adds to a cost, as a share of it.
_DISCORD = 0.15
_LEAST_COST = 1e-9
_TARGETS_PER_BAND = 8192
_TAPER = np.outer(*[np.hanning(SIZE + 2)[1:-1]] * 2).astype(np.float32)


class Field(NamedTuple):
    """Target (i, j) has its corner at ``rows[i], columns[j]``, and its source `shifts` away.

    Only `wanted` targets count. `costs` holds the mean squared difference from the source, times
    the factors against that source, or infinity where none is known.
    """

    rows: Indices
    columns: Indices
    wanted: NDArray[np.bool_]
    shifts: Indices
    costs: Floats


class Sources(NamedTuple):
    """A factor on the cost of the patch at each corner, and a list of some (y, x) that are allowed.

    Infinity forbids a patch. A sideways shift of `reach` doubles a cost. So does half that up or
    down, because scenes tend to lie in level bands.
    """

    factors: Floats
    samples: Indices
    reach: float


def improve(
    field: Field,
    planes: Floats,
    weights: Floats,
    sources: Sources,
    radius: int,
    seed: int,
    tick: Callable[[], None],
) -> None:
    """Sweep once, trying neighbours' shifts, any source, and shifts within `radius` of the best.

    `weights` says how much each pixel of a target counts. Odd seeds sweep backwards. `tick` is
    called after each band.
    """
    before = field.shifts.copy()

    def sweep(band: slice) -> None:
        _sweep(*field, before, planes, weights, *sources, band.start, band.stop, radius, seed)

    for _ in in_order(sweep, blocks(len(field.rows), _band_height(field))):
        tick()


def vote(field: Field, trust: Floats, planes: Floats, *, sharp: bool = False) -> Floats:
    """What the sources make of `planes` over the extent of the grid; 0 where no patch lies.

    A pixel is the mean of its patches, weighted by `trust` and a taper, or if `sharp`, the value
    of the one with most weight.
    """
    height, width = (int(corners[-1] - corners[0]) + SIZE for corners in field[:2])
    sums = np.zeros((len(planes), height, width), np.float32)
    shares = np.full((height, width), 1e-30, np.float32)

    def collect(band: slice) -> None:
        _collect(*field, trust, _TAPER, planes, sharp, band.start, band.stop, sums, shares)

    for_each(collect, blocks(height, 4 * _band_height(field)))
    if not sharp:
        sums /= shares
    return sums


def _band_height(field: Field) -> int:
    return max(16, _TARGETS_PER_BAND // len(field.columns))


@inline
def _scrambled(state: int) -> int:
    state = (state ^ (state >> 16)) * 0x45D9F3B & 0xFFFFFFFF
    state = (state ^ (state >> 16)) * 0x45D9F3B & 0xFFFFFFFF
    return (state ^ (state >> 16)) + 1


@inline
def _difference(
    planes: Floats, weights: Floats, y: int, x: int, dy: int, dx: int, bound: float
) -> float:
    """The weighted sum of squares between two patches, or some part of it above `bound`."""
    result = 0.0
    for plane in range(len(planes)):
        squares = full(planes, 0, SIZE)
        for line in range(SIZE):
            gap = load(planes, (plane, y + line, x), SIZE)
            gap -= load(planes, (plane, y + dy + line, x + dx), SIZE)
            squares += gap * load(weights, (y + line, x), SIZE) * gap
        result += total(squares)
        if result > bound:
            break
    return result


@jit
def _sweep(
    rows: Indices,
    columns: Indices,
    wanted: NDArray[np.bool_],
    shifts: Indices,
    costs: Floats,
    before: Indices,
    planes: Floats,
    weights: Floats,
    factors: Floats,
    samples: Indices,
    reach: float,
    start: int,
    stop: int,
    radius: int,
    seed: int,
) -> None:
    width = len(columns)
    for step in range((stop - start) * width):
        place = stop * width - 1 - step if seed % 2 else start * width + step
        i, j = place // width, place % width
        if not wanted[i, j]:
            continue
        y, x = int(at(rows, i)), int(at(columns, j))
        lanes = full(weights, 0, SIZE)
        for line in range(SIZE):
            lanes += load(weights, (y + line, x), SIZE)
        mass = total(lanes)
        if mass == 0:
            continue
        up, down = max(i - 1, 0), min(i + 1, len(rows) - 1)
        neighbours = (
            _shift(shifts if up >= start else before, up, j),
            _shift(shifts if down < stop else before, down, j),
            _shift(shifts, i, max(j - 1, 0)),
            _shift(shifts, i, min(j + 1, width - 1)),
        )
        best, least, cost = _shift(shifts, i, j), math.inf, math.inf
        state, span, attempt = _scrambled(place * 1009 + seed), radius, -1
        while span:
            attempt += 1
            state = _scrambled(state)
            if attempt == 0:
                dy, dx = best
            elif attempt <= 4:
                dy, dx = neighbours[attempt - 1]
            elif attempt == 5:
                pick = state % len(samples)
                dy, dx = at(samples, (pick, 0)) - y, at(samples, (pick, 1)) - x
            else:
                dy = best[0] + ((state & 0xFFFF) * (2 * span + 1) >> 16) - span
                dx = best[1] + ((state >> 16 & 0xFFFF) * (2 * span + 1) >> 16) - span
                span //= 2
            inside = 0 <= y + dy < factors.shape[0] and 0 <= x + dx < factors.shape[1]
            if not inside or (attempt and dy == best[0] and dx == best[1]):
                continue
            factor = float(at(factors, (y + dy, x + dx)))
            if factor == math.inf:
                continue
            discord = 0
            for other in neighbours:
                discord += (other[0] != dy) | (other[1] != dx)
            factor *= (1 + _DISCORD * discord) * (1 + (2 * abs(dy) + abs(dx)) / reach)
            found = _difference(planes, weights, y, x, dy, dx, least / factor) + _LEAST_COST
            if found * factor < least:
                best, least, cost = (dy, dx), found * factor, found * factor / mass
        shifts[i, j, 0], shifts[i, j, 1] = best
        costs[i, j] = cost


@inline
def _shift(shifts: Indices, i: int, j: int) -> tuple[int, int]:
    return np.int64(at(shifts, (i, j, 0))), np.int64(at(shifts, (i, j, 1)))  # type: ignore[return-value]


@jit
def _collect(
    rows: Indices,
    columns: Indices,
    wanted: NDArray[np.bool_],
    shifts: Indices,
    costs: Floats,
    trust: Floats,
    taper: Floats,
    planes: Floats,
    sharp: bool,
    start: int,
    stop: int,
    sums: Floats,
    shares: Floats,
) -> None:
    for i in range(len(rows)):
        top = rows[i] - rows[0]
        for y in range(max(top, start), min(top + SIZE, stop)):
            for j in range(len(columns)):
                if not wanted[i, j] or at(costs, (i, j)) == math.inf:
                    continue
                x = at(columns, j) - at(columns, 0)
                dy, dx = _shift(shifts, i, j)
                weight = load(taper, (y - top, 0), SIZE) * at(trust, (i, j))
                held = load(shares, (y, x), SIZE)
                store(shares, (y, x), maximum(weight, held) if sharp else weight + held)
                for plane in range(len(planes)):
                    new = load(planes, (plane, y + at(rows, 0) + dy, at(columns, j) + dx), SIZE)
                    old = load(sums, (plane, y, x), SIZE)
                    new = select(weight > held, new, old) if sharp else old + new * weight
                    store(sums, (plane, y, x), new)
