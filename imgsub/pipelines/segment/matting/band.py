"""The band of pixels round a mask's outline, as a list."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import on_borders, places_of
from imgsub.pipelines.segment.matting.widths import Widths
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit

Indices = NDArray[np.int32]


class Band(NamedTuple):
    """Pixels near an outline. Those in `fixed` keep the mask's value and show its side's colour."""

    positions: Indices  # (2, pixels): rows and columns
    origins: Indices  # the same for the nearest pixel of the outline
    inside: Mask
    depth: Floats  # the distance from the outline, in pixels
    radius: Floats
    neighbours: Indices  # (pixels, 9); a pixel stands in for its missing neighbours
    fixed: Mask

    @classmethod
    def around(cls, mask: Mask, widths: Widths) -> Self:
        """The band of a mask that holds both values."""
        outline = on_borders(mask)
        slots = np.zeros(outline.shape, np.int32)
        places = np.empty((outline.size, 4), np.int32)
        sizes = np.empty((outline.size, 2), np.float32)
        starts = places_of(outline)
        count = starts.shape[1]
        places[:count] = np.tile(starts.T, 2)
        sizes[:count, 0] = 0.5
        sizes[:count, 1] = widths.at(widths.radii, starts)
        count = _grow(slots, places, sizes, count)
        # In the order of rows, neighbours lie near each other in memory.
        order = slots[slots > 0] - 1
        places, (depth, radius) = places.take(order, axis=0), sizes.take(order, axis=0).T.copy()
        neighbours, fixed = np.empty((count, 9), np.int32), depth > radius
        positions, origins = places.T[:2].copy(), places.T[2:].copy()
        inside = mask[*positions]
        _link(slots, places, inside, depth, neighbours, fixed)
        return cls(positions, origins, inside, depth, radius, neighbours, fixed)

    def smooth(self, values: Floats) -> Floats:
        """Means over 3×3 pixels."""
        means: Floats = np.einsum("pw->p", values.take(self.neighbours)) / 9
        return means

    def spread(self, values: Floats, known: Mask) -> Floats:
        """Fill (rows, pixels) outward from the `known` pixels by means; NaN where none reaches."""
        filled = np.where(known, values, np.float32(np.nan)).T.copy()
        _peel(self.neighbours, filled, known.astype(np.uint8), np.empty(len(known), np.int32))
        return filled.T.copy()


@jit
def _grow(slots: Indices, places: Indices, sizes: Floats, count: int) -> int:
    """Add pixels breadth first to the `count` of the outline, until two beyond their radius."""
    height, width = slots.shape
    for slot in range(count):
        slots[places[slot, 0], places[slot, 1]] = slot + 1
    slot = 0
    while slot < count:
        row, column = places[slot, 0], places[slot, 1]
        origin_y, origin_x = places[slot, 2], places[slot, 3]
        for y in range(max(row - 1, 0), min(row + 2, height)):
            for x in range(max(column - 1, 0), min(column + 2, width)):
                other = slots[y, x] - 1
                if 0 <= other <= slot:
                    continue
                depth = math.sqrt((y - origin_y) ** 2 + (x - origin_x) ** 2) + 0.5
                if other < 0 and depth < sizes[slot, 1] + 2:
                    other, count = count, count + 1
                    slots[y, x] = count
                elif other < 0 or depth >= sizes[other, 0]:
                    continue
                places[other, 0], places[other, 1] = y, x
                places[other, 2], places[other, 3] = origin_y, origin_x
                sizes[other, 0], sizes[other, 1] = depth, sizes[slot, 1]
        slot += 1
    return count


@jit
def _link(
    slots: Indices, places: Indices, inside: Mask, depth: Floats, neighbours: Indices, fixed: Mask
) -> None:
    """Find the neighbours. Fix the band's rims, and the ridges of parts too thin to have a rim."""
    height, width = slots.shape
    for slot in range(len(places)):
        slots[places[slot, 0], places[slot, 1]] = slot + 1
    for slot in range(len(places)):
        is_rim, is_ridge = fixed[slot], True
        for way in range(9):
            y, x = places[slot, 0] + way // 3 - 1, places[slot, 1] + way % 3 - 1
            other = slots[y, x] - 1 if 0 <= y < height and 0 <= x < width else slot
            if other < 0:
                is_rim, other = True, slot
            neighbours[slot, way] = other
            is_ridge &= depth[other] <= depth[slot] or inside[other] != inside[slot]
        fixed[slot] = is_rim or is_ridge


@jit
def _peel(neighbours: Indices, values: Floats, state: NDArray[np.uint8], queue: Indices) -> None:
    """Layer by layer, give each pixel the mean of its filled neighbours."""
    unseen, filled, queued, end = 0, 1, 2, 0
    for slot in range(len(state)):
        if state[slot] == unseen:
            for way in range(9):
                if state[neighbours[slot, way]] == filled:
                    state[slot], queue[end], end = queued, slot, end + 1
                    break
    start = 0
    while start < end:
        stop = end
        for index in range(start, stop):
            slot, count = queue[index], 0
            for row in range(values.shape[1]):
                values[slot, row] = 0
            for way in range(9):
                other = neighbours[slot, way]
                if state[other] == filled:
                    count += 1
                    for row in range(values.shape[1]):
                        values[slot, row] += values[other, row]
                elif state[other] == unseen:
                    state[other], queue[end], end = queued, other, end + 1
            for row in range(values.shape[1]):
                values[slot, row] /= count
        for index in range(start, stop):
            state[queue[index]] = filled
        start = stop
