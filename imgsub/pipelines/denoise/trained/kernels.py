"""Filters over grids of cells, as (y, x, channel) with a border of one cell of zeros.

Grids hold 16-bit integers, which multiply twice as fast as floats.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    add_pairs,
    aligned_zeros,
    at,
    converted,
    full,
    load,
    maximum,
    minimum,
    put,
    store,
)

Grid = NDArray[np.int16]

#: A grid's levels in one noise deviation. Codes stay under about 30 deviations, and saturate at 64.
LEVELS = 512
#: Neighbouring cells that share each load of a filter.
RUN = 8
#: The channels of a cell of inputs: 2×2 pixels of five layers.
INPUTS = 20
# Inputs level off at this many deviations, so that strong edges cannot cause large corrections.
_SQUASH = np.float32(8)
# The targets that are summed at once. Only AVX-512 has the registers for two vectors a cell.
_TARGETS = WIDE if LANES == 16 else LANES


class Filter(NamedTuple):
    """Integer taps, and what a level of each target's taps is worth."""

    taps: NDArray[np.int32]  # (y, x, source / 2, target): two int16 in each; 32 n targets
    units: Floats


class Scratch(NamedTuple):
    """Room for the targets of one run of cells."""

    changes: Floats
    sizes: Grid
    shares: Floats

    @classmethod
    def of(cls, targets: int) -> "Scratch":
        changes, shares = aligned_zeros((2, RUN, targets))
        return cls(changes, aligned_zeros((1, RUN, targets), np.int16), shares)


@jit
def gather(planes: Floats, cells: Grid) -> None:
    """Fill `cells` from the planes noisy, estimate, guide and deviation.

    The layers are what the estimate removed, its gradient and the guide's, in noise deviations.
    """
    _, height, width = planes.shape
    for y in range(height):
        below = min(y + 1, height - 1)
        for x in range(width):
            beside, deviation = min(x + 1, width - 1), at(planes, (3, y, x))
            estimate, guide = at(planes, (1, y, x)), at(planes, (2, y, x))
            down = at(planes, (1, below, x)) - estimate
            along = at(planes, (1, y, beside)) - estimate
            layers = (
                at(planes, (0, y, x)) - estimate,
                down + down,
                along + along,
                at(planes, (2, below, x)) - guide,
                at(planes, (2, y, beside)) - guide,
            )
            for layer, value in enumerate(layers):
                place = y // 2 + 1, x // 2 + 1, 4 * layer + 2 * (y & 1) + (x & 1)
                squashed = value / (deviation + abs(value) / _SQUASH)
                put(cells, place, np.rint(np.float32(LEVELS) * squashed))


@inline
def _filter_run(source: Grid, y: int, x: int, stride: int, by: Filter, out: Floats) -> None:
    """Filter `RUN` windows, the first with its corner at (y, x), into the rows of `out`."""
    taps = by.taps
    for target in range(0, taps.shape[3], _TARGETS):
        a = b = c = d = e = f = g = h = full(taps, 0, _TARGETS)
        for down in range(taps.shape[0]):
            for along in range(taps.shape[1]):
                cells = source[y + down, x + along :]
                for pair in range(taps.shape[2]):
                    weights, channel = load(taps, (down, along, pair, target), _TARGETS), 2 * pair
                    a = add_pairs(a, weights, load(cells, (0, channel), 2))
                    b = add_pairs(b, weights, load(cells, (stride, channel), 2))
                    c = add_pairs(c, weights, load(cells, (2 * stride, channel), 2))
                    d = add_pairs(d, weights, load(cells, (3 * stride, channel), 2))
                    e = add_pairs(e, weights, load(cells, (4 * stride, channel), 2))
                    f = add_pairs(f, weights, load(cells, (5 * stride, channel), 2))
                    g = add_pairs(g, weights, load(cells, (6 * stride, channel), 2))
                    h = add_pairs(h, weights, load(cells, (7 * stride, channel), 2))
        units = load(by.units, target, _TARGETS)
        for cell, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(out, (cell, target), converted(sums, out) * units)


@inline
def _store_levels(grid: Grid, place: tuple[int, int, int], values: Vector) -> None:
    store(grid, place, converted(minimum(maximum(values, -32767), 32767), grid))


@jit
def add_filtered(
    source: Grid, by: Filter, out: Grid, columns: int, start: int, stop: int, scratch: Scratch
) -> None:
    """Add filtered `source` to `out`, over `columns` and a range of rows of the coarser of the two.

    3×3 taps keep the scale, and 2×2 taps halve it. 1×1 taps double it: their targets are 2×2 cells.
    """
    side, channels, changes = len(by.taps), out.shape[2], scratch.changes
    first, stride, spread = int(side < 3), 1 + (side == 2), 1 + (side == 1)
    for y in range(start, stop):
        for x in range(0, columns, RUN):
            _filter_run(source, first + stride * y, first + stride * x, stride, by, changes)
            for cell in range(min(RUN, columns - x)):
                for part in range(spread * spread):
                    row, column = 1 + spread * y + part // 2, 1 + spread * (x + cell) + part % 2
                    for channel in range(0, channels, LANES):
                        place = row, column, channel
                        change = load(changes, (cell, part * channels + channel), LANES)
                        before = converted(load(out, place, LANES), changes)
                        _store_levels(out, place, before + change)


@jit
def code(
    codes: Grid,
    overlap: Filter,
    group: Filter,
    offsets: Floats,
    out: Grid,
    columns: int,
    start: int,
    stop: int,
    scratch: Scratch,
) -> None:
    """One coding step on a range of rows: add what overlaps change, shrunk by its group's sizes."""
    changes, sizes, shares = scratch
    for y in range(start, stop):
        for x in range(0, columns, RUN):
            _filter_run(codes, y, x, 1, overlap, changes)
            for cell in range(RUN):
                for atom in range(0, len(offsets), LANES):
                    change = load(changes, (cell, atom), LANES)
                    _store_levels(sizes, (0, cell, atom), maximum(change, 0 - change))
            _filter_run(sizes, 0, 0, 1, group, shares)
            for cell in range(min(RUN, columns - x)):
                for atom in range(0, len(offsets), LANES):
                    share = load(shares, (cell, atom), LANES) * (1 / LEVELS)
                    share = minimum(maximum(share + load(offsets, atom, LANES), 0), 1)
                    place = y + 1, x + 1 + cell, atom
                    before = converted(load(codes, place, LANES), changes)
                    _store_levels(out, place, before + share * load(changes, (cell, atom), LANES))
