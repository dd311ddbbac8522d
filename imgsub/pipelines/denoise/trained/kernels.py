"""Filters over grids of cells, as (y, x, channel) with a border of one cell of zeros.

Taps are (y, x, source, target), with targets a multiple of 32.
"""

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import LANES, WIDE, at, full, load, maximum, minimum, put, store

#: Neighbouring cells that share each load of a filter.
RUN = 8
#: The channels of a cell of inputs: 2×2 pixels of five layers.
INPUTS = 20
# Inputs level off at this many deviations, so that strong edges cannot cause large corrections.
_SQUASH = np.float32(8)


@jit
def gather(planes: Floats, cells: Floats) -> None:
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
                put(cells, place, value / (deviation + abs(value) / _SQUASH))


@inline
def _filter_run(source: Floats, y: int, x: int, stride: int, taps: Floats, out: Floats) -> None:
    """Filter `RUN` windows, the first with its corner at (y, x), into ``out[0]``."""
    for target in range(0, taps.shape[3], WIDE):
        a = b = c = d = e = f = g = h = full(taps, 0, WIDE)
        for down in range(taps.shape[0]):
            for along in range(taps.shape[1]):
                cells = source[y + down, x + along :]
                for channel in range(taps.shape[2]):
                    weights = load(taps, (down, along, channel, target), WIDE)
                    a += weights * at(cells, (0, channel))
                    b += weights * at(cells, (stride, channel))
                    c += weights * at(cells, (2 * stride, channel))
                    d += weights * at(cells, (3 * stride, channel))
                    e += weights * at(cells, (4 * stride, channel))
                    f += weights * at(cells, (5 * stride, channel))
                    g += weights * at(cells, (6 * stride, channel))
                    h += weights * at(cells, (7 * stride, channel))
        store(out, (0, 0, target), a)
        store(out, (0, 1, target), b)
        store(out, (0, 2, target), c)
        store(out, (0, 3, target), d)
        store(out, (0, 4, target), e)
        store(out, (0, 5, target), f)
        store(out, (0, 6, target), g)
        store(out, (0, 7, target), h)


@jit
def add_filtered(
    source: Floats, taps: Floats, out: Floats, columns: int, start: int, stop: int, scratch: Floats
) -> None:
    """Add filtered `source` to `out`, over `columns` and a range of rows of the coarser of the two.

    3×3 taps keep the scale, and 2×2 taps halve it. 1×1 taps double it: their targets are 2×2 cells.
    """
    side, channels = len(taps), out.shape[2]
    first, stride, spread = int(side < 3), 1 + (side == 2), 1 + (side == 1)
    for y in range(start, stop):
        for x in range(0, columns, RUN):
            _filter_run(source, first + stride * y, first + stride * x, stride, taps, scratch[0])
            for cell in range(min(RUN, columns - x)):
                for part in range(spread * spread):
                    row, column = 1 + spread * y + part // 2, 1 + spread * (x + cell) + part % 2
                    for channel in range(0, channels, LANES):
                        place = row, column, channel
                        change = load(scratch[0], (0, cell, part * channels + channel), LANES)
                        store(out, place, load(out, place, LANES) + change)


@jit
def code(
    codes: Floats,
    overlap: Floats,
    group: Floats,
    offsets: Floats,
    out: Floats,
    columns: int,
    start: int,
    stop: int,
    scratch: Floats,
) -> None:
    """One coding step on a range of rows: add what overlaps change, shrunk by its group's sizes."""
    changes, sizes, shares = scratch[0], scratch[1], scratch[2]
    for y in range(start, stop):
        for x in range(0, columns, RUN):
            _filter_run(codes, y, x, 1, overlap, changes)
            for cell in range(RUN):
                for atom in range(0, len(offsets), LANES):
                    change = load(changes, (0, cell, atom), LANES)
                    store(sizes, (0, cell, atom), maximum(change, 0 - change))
            _filter_run(sizes, 0, 0, 1, group, shares)
            for cell in range(min(RUN, columns - x)):
                for atom in range(0, len(offsets), LANES):
                    share = load(shares, (0, cell, atom), LANES) + load(offsets, atom, LANES)
                    change = load(changes, (0, cell, atom), LANES) * minimum(maximum(share, 0), 1)
                    place = y + 1, x + 1 + cell, atom
                    store(out, place, load(codes, place, LANES) + change)
