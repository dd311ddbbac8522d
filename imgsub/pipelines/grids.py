"""Between pictures and coarser grids of square cells, quickly enough for every frame of a video."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put
from imgsub.runtime.threads import blocks, for_each

_VALUES_A_BAND = 2**20


def grid_shape(shape: tuple[int, ...], cell: int) -> tuple[int, ...]:
    """How many cells cover `shape`."""
    return tuple(-(-length // cell) for length in shape)


def cell_bands(frame: NDArray[Any], cell: int) -> list[slice]:
    """Runs of rows of cells that are worth a thread, for a frame of (y, x, channel)."""
    return blocks(-(-len(frame) // cell), max(1, _VALUES_A_BAND // (cell * frame[0].size)))


def mixed_means(frame: NDArray[Any], cell: int, mixing: Floats, origin: float) -> Floats:
    """From (y, x, channel), ``mixing @ (mean − origin)`` for each cell, as (channel, y, x)."""
    out: Floats = np.empty((1, len(mixing), *grid_shape(frame.shape[:2], cell)), np.float32)
    rows = frame.reshape(1, len(frame), -1)

    def average(band: slice) -> None:
        _average(rows, cell, mixing, origin, band.start, band.stop, *_scratch(rows, out), out)

    for_each(average, cell_bands(frame, cell))
    return out.reshape(out.shape[1:])


def cell_means(planes: NDArray[Any], cell: int) -> Floats:
    """The means of cells over the last two axes."""
    rows = planes.reshape(-1, *planes.shape[-2:])
    out = np.empty((len(rows), 1, *grid_shape(planes.shape[-2:], cell)), np.float32)
    _average(
        rows, cell, np.ones((1, 1), np.float32), 0.0, 0, out.shape[2], *_scratch(rows, out), out
    )
    return out.reshape(*planes.shape[:-2], *out.shape[2:])


def _scratch(rows: NDArray[Any], out: Floats) -> tuple[Floats, Floats]:
    return np.empty(rows.shape[2], np.float32), np.empty(out.shape[1::2], np.float32)


@jit
def _average(
    frames: NDArray[Any],
    cell: int,
    mixing: Floats,
    origin: float,
    start: int,
    stop: int,
    sums: Floats,
    means: Floats,
    out: Floats,
) -> None:
    channels, zero = len(mixing), np.float32(origin)
    width, columns = len(sums) // channels, out.shape[3]
    for frame in range(len(frames)):
        for row in range(start, stop):
            lines = frames[frame, row * cell : (row + 1) * cell]
            for x in range(len(sums)):
                sums[x] = np.float32(lines[0, x]) - zero
            for line in range(1, len(lines)):
                for x in range(len(sums)):
                    sums[x] += np.float32(lines[line, x]) - zero
            for channel in range(channels):
                for x in range(columns):
                    put(means, (channel, x), at(sums, x * cell * channels + channel))
                for step in range(1, cell):
                    for x in range(columns):
                        # A last cell that is cut short repeats its last column.
                        place = min(x * cell + step, width - 1) * channels + channel
                        put(means, (channel, x), at(means, (channel, x)) + at(sums, place))
            share = np.float32(1 / (cell * len(lines)))
            for mixed in range(channels):
                target = out[frame, mixed, row]
                for x in range(columns):
                    target[x] = 0
                for channel in range(channels):
                    weight = mixing[mixed, channel] * share
                    for x in range(columns):
                        target[x] += weight * means[channel, x]


def stretched(planes: Floats, cell: int, shape: tuple[int, ...], top: int = 0) -> Floats:
    """Cells interpolated linearly to `shape` of the grid that they cover, from row `top` on."""
    stack = planes.reshape(-1, *planes.shape[-2:])
    out = np.empty((len(stack), *shape), np.float32)
    places = np.arange(max(top + shape[0], shape[1]), dtype=np.float32)
    places = np.clip((places + 0.5) / cell - 0.5, 0, None)
    _stretch(stack, places[top:], places, np.empty((stack.shape[1], shape[1]), np.float32), out)
    return out.reshape(*planes.shape[:-2], *shape)


@jit
def _stretch(planes: Floats, heights: Floats, places: Floats, wide: Floats, out: Floats) -> None:
    _, rows, columns = planes.shape
    start, stop = int(heights[0]), min(int(heights[out.shape[1] - 1]) + 2, rows)
    for plane in range(len(planes)):
        for x in range(out.shape[2]):
            left = int(places[x])
            right, share = min(left + 1, columns - 1), places[x] - np.float32(left)
            for row in range(start, stop):
                first = at(planes, (plane, row, left))
                put(wide, (row, x), first + share * (at(planes, (plane, row, right)) - first))
        for y in range(out.shape[1]):
            top = int(heights[y])
            above, below, target = wide[top], wide[min(top + 1, rows - 1)], out[plane, y]
            share = heights[y] - np.float32(top)
            for x in range(len(target)):
                target[x] = above[x] + share * (below[x] - above[x])
