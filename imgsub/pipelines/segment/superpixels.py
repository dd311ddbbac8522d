"""Small connected patches of like colour, by local k-means (Achanta et al., 2012)."""

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.segment.colours import grain, squared_step
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import LANES, at, load, minimum, put, select, store

Indices = NDArray[np.int32]

# The colour difference that weighs as much as one superpixel's width.
_COMPACTNESS = 12
_ROUNDS = 4
# Below this width, each pixel stands alone. Colour models cost the square of the count.
_NARROWEST = 1.25
_NEW, _ASIDE = -1, -2


def superpixels(colours: Floats, width: float) -> tuple[Indices, int]:
    """For (channel, y, x), each pixel's superpixel of about `width` pixels, and their count."""
    channels, rows, columns = colours.shape
    if width < _NARROWEST:
        return np.arange(rows * columns, dtype=np.int32).reshape(rows, columns), rows * columns
    # Unless position outweighs it, grain shatters the superpixels.
    scale = max(_COMPACTNESS, 2 * grain(colours)) / width
    # Positions are two more channels, and spare columns let vectors run over a row's end.
    points = np.zeros((channels + 2, rows, columns + LANES), np.float32)
    points[0], points[1] = np.arange(rows)[:, None] * scale, np.arange(columns + LANES) * scale
    points[2:, :, :columns] = colours
    down, along = (max(1, round(length / width)) for length in (rows, columns))
    nearest = np.zeros(points.shape[1:], np.float32)
    nearest[:, :columns] = np.add.outer(
        np.arange(rows) * down // rows * along, np.arange(columns) * along // columns
    )
    for _ in range(_ROUNDS):
        sums = np.zeros((down * along, len(points) + 1), np.float32)
        _add_up(points, nearest, columns, 2 if width > 5 else 1, sums)
        _assign(points, sums, scale, round(width), np.full_like(nearest, np.inf), nearest)
    index = np.full((rows, columns), _NEW, np.int32)
    queue = np.empty((rows * columns, 2), np.int32)
    count = _connect(colours, nearest, int(width**2 / 6) + 1, 0, queue, index)
    np.maximum(index, _NEW, out=index)
    return index, _connect(colours, nearest, 0, count, queue, index)


@jit
def _add_up(points: Floats, nearest: Floats, columns: int, stride: int, sums: Floats) -> None:
    for y in range(0, len(nearest), stride):
        for x in range(0, columns, stride):
            centre = int(at(nearest, (y, x)))
            for channel in range(len(points)):
                put(
                    sums,
                    (centre, channel),
                    at(sums, (centre, channel)) + at(points, (channel, y, x)),
                )
            sums[centre, -1] += 1


@jit
def _assign(
    points: Floats, centres: Floats, scale: float, reach: int, least: Floats, nearest: Floats
) -> None:
    rows, columns = nearest.shape[0], nearest.shape[1] - LANES
    for centre in range(len(centres)):
        if centres[centre, -1] == 0:
            continue
        for channel in range(len(points)):
            centres[centre, channel] /= centres[centre, -1]
        row, column = int(centres[centre, 0] / scale), int(centres[centre, 1] / scale)
        for y in range(max(row - reach, 0), min(row + reach + 1, rows)):
            for x in range(max(column - reach, 0), min(column + reach + 1, columns), LANES):
                difference = load(points, (0, y, x), LANES) - at(centres, (centre, 0))
                distance = difference * difference
                for channel in range(1, len(points)):
                    difference = load(points, (channel, y, x), LANES) - at(
                        centres, (centre, channel)
                    )
                    distance += difference * difference
                before = load(least, (y, x), LANES)
                store(
                    nearest, (y, x), select(distance < before, centre, load(nearest, (y, x), LANES))
                )
                store(least, (y, x), minimum(distance, before))


@jit
def _connect(
    colours: Floats, nearest: Floats, smallest: int, count: int, queue: Indices, index: Indices
) -> int:
    """Number the new connected pieces from `count`, and return the next number.

    Pieces under the `smallest` size are set aside. If that is 0, pieces join the neighbour most
    like them instead.
    """
    rows, columns = index.shape
    for row in range(rows):
        for column in range(columns):
            if at(index, (row, column)) != _NEW:
                continue
            centre, size, done = nearest[row, column], 1, 0
            queue[0, 0], queue[0, 1], index[row, column] = row, column, count
            number, least = count, np.float32(np.inf)
            while done < size:
                y, x = at(queue, (done, 0)), at(queue, (done, 1))
                done += 1
                for way in range(4):
                    v, u = y + (way == 0) - (way == 1), x + (way == 2) - (way == 3)
                    if 0 <= v < rows and 0 <= u < columns:
                        theirs = at(index, (v, u))
                        if theirs == _NEW and at(nearest, (v, u)) == centre:
                            put(index, (v, u), count)
                            put(queue, (size, 0), v)
                            put(queue, (size, 1), u)
                            size += 1
                        elif not smallest and 0 <= theirs < count:
                            step = squared_step(colours, row, column, v, u)
                            if step < least:
                                number, least = theirs, step
            if size < smallest:
                number = _ASIDE
            for member in range(size if number != count else 0):
                index[queue[member, 0], queue[member, 1]] = number
            count += number == count
    return count
