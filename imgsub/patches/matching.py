"""Block matching: the patches most like a given one, within a window around it."""

import math

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import (
    WIDE,
    at,
    bits,
    count_bits,
    full,
    largest,
    load,
    lowest_bit,
    maximum,
    store,
)


@jit
def match(
    planes: Floats, y: int, x: int, size: int, distances: Floats, found: NDArray[np.int64]
) -> None:
    """Fill `found` with the corners (y, x) of the patches nearest the one at (y, x), itself first.

    `distances` is scratch space in the shape of the search window, which is centred on the patch:
    a multiple of 4 high, and of `ROW_MULTIPLE` wide. The window must lie inside `planes`.
    """
    rows, columns = distances.shape
    top, left = y - rows // 2, x - columns // 2
    for row in range(0, rows, 4):
        for column in range(0, columns, WIDE):
            a = b = c = d = full(planes, 0, WIDE)
            for channel in range(len(planes)):
                for j in range(size):
                    # Four rows of candidates slide down one column, so each load serves all four.
                    first = load(planes, (channel, top + row, left + column + j), WIDE)
                    second = load(planes, (channel, top + row + 1, left + column + j), WIDE)
                    third = load(planes, (channel, top + row + 2, left + column + j), WIDE)
                    for i in range(size):
                        fourth = load(planes, (channel, top + row + i + 3, left + column + j), WIDE)
                        pixel = at(planes, (channel, y + i, x + j))
                        a += (first - pixel) * (first - pixel)
                        b += (second - pixel) * (second - pixel)
                        c += (third - pixel) * (third - pixel)
                        d += (fourth - pixel) * (fourth - pixel)
                        first, second, third = second, third, fourth
            store(distances, (row, column), a)
            store(distances, (row + 1, column), b)
            store(distances, (row + 2, column), c)
            store(distances, (row + 3, column), d)

    found[0, 0], found[0, 1] = y, x
    distances[rows // 2, columns // 2] = math.inf
    low, high = _bracket(distances, len(found) - 1)
    count = _collect(distances, -1.0, low, top, left, found, 1)
    if count < len(found):
        _collect(distances, low, high, top, left, found, count)


@inline
def _bracket(distances: Floats, wanted: int) -> tuple[float, float]:
    """Bounds with at most `wanted` distances up to the lower, and at least that up to the upper.

    Counting is branch-free and vectorised, so bisection beats a heap or a partial sort.
    """
    nearest = full(distances, -math.inf, WIDE)
    for row in range(len(distances)):
        for column in range(0, distances.shape[1], WIDE):
            nearest = maximum(0 - load(distances, (row, column), WIDE), nearest)
    least = -float(largest(nearest))
    low, high, probe, growth = -1.0, math.inf, least, 1.5
    for _ in range(40):
        count = 0
        for row in range(len(distances)):
            for column in range(0, distances.shape[1], WIDE):
                count += count_bits(bits(load(distances, (row, column), WIDE) <= probe))
        if count <= wanted:
            low = probe
        if count >= wanted:
            high = probe
        if count == wanted or high <= max(least, low * (1 + 1e-6)):
            break
        # Distances span many orders of magnitude, so the search runs on their logarithms.
        floor = max(low, 1e-12)
        probe = min(floor * growth, 3e38) if high == math.inf else math.sqrt(floor * high)
        growth = min(growth * growth, 1e20)
    return low, high


@inline
def _collect(
    distances: Floats,
    above: float,
    up_to: float,
    top: int,
    left: int,
    found: NDArray[np.int64],
    count: int,
) -> int:
    """Append to `found`, while it has room, the corners whose distance lies in the range."""
    for row in range(len(distances)):
        for column in range(0, distances.shape[1], WIDE):
            values = load(distances, (row, column), WIDE)
            hits = bits(values > above) & bits(values <= up_to)
            while hits and count < len(found):
                found[count, 0], found[count, 1] = top + row, left + column + lowest_bit(hits)
                hits &= hits - 1
                count += 1
    return count
