"""The band of pixels round a mask's outline: how wide it must be, and its pixels as a list."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import on_borders
from imgsub.pipelines.segment.units import units_of
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit

Indices = NDArray[np.int32]

# The band reaches this share of the picture's side each way, and up to _WIDEST times that in blur.
_SHARE, _LEAST, _WIDEST = 0.005, 3.0, 5
_PROBES, _PROBE_STEPS = 2048, 12
# An edge has ended where doubling the distance across it adds less contrast than this factor.
_LEVELLED = 1.2


def bilinear(maps: Floats, places: Floats) -> Floats:
    """(map, y, x) at the fractional rows and columns `places`, as (map, place)."""
    last = np.array(maps.shape[1:])[:, None] - 1
    places = places.clip(0, last).astype(np.float32)
    (top, left), (down, across) = places.astype(np.intp), places - np.floor(places)
    bottom, right = np.minimum([top + 1, left + 1], last)
    flat, width = maps.reshape(len(maps), -1), maps.shape[2]
    upper, lower = (
        flat.take(row * width + left, 1) * (1 - across) + flat.take(row * width + right, 1) * across
        for row in (top, bottom)
    )
    values: Floats = upper + down * (lower - upper)
    return values


class Widths(NamedTuple):
    """How far the band reaches to each side of the outline, on a grid of square cells."""

    radii: Floats
    softness: Floats  # from 0 where the edge is sharp to 1 where it is blurred
    cell: float
    corner: NDArray[Any]  # (2, 1): where in the grid, in pixels, the picture at hand starts
    halvings: int  # after which the narrowest band is a few pixels wide
    units: Units

    @classmethod
    def measure(cls, planes: NDArray[Any], mask: Mask, outline: Mask) -> Self:
        """Probe across the outline for the distance at which the contrast stops growing."""
        least = max(_LEAST, _SHARE * math.sqrt(mask.size))
        found = np.flatnonzero(outline)
        points = np.array(np.divmod(found[:: len(found) // _PROBES + 1], mask.shape[1]))
        last = np.reshape(mask.shape, (2, 1, 1)) - 1

        def at(offsets: Floats) -> tuple[Any, Any]:
            rows, columns = np.rint(points[:, None] + offsets).astype(np.intp).clip(0, last)
            return rows, columns

        turns = np.arange(16) * (np.pi / 8)
        circle = np.array([np.sin(turns), np.cos(turns)])[..., None]
        inward = (circle * mask[at(least * circle)]).sum(axis=1)
        inward /= np.maximum(np.hypot(*inward), 1e-6)
        distances = _WIDEST * least * 2 ** (0.5 * np.arange(3 - _PROBE_STEPS, 3) - 0.5)
        across = inward[:, None] * distances[:, None]
        probes = np.stack([planes[:, *at(side * across)] for side in (1, -1)])
        units = units_of(probes[:, :, ::3])
        rises = np.nan_to_num(np.subtract(*units.to_working(probes)))

        # Along a stretch of outline, texture cancels and the edge's own profile remains.
        cell = math.ceil(6 * least)
        shape = [length // cell + 2 for length in mask.shape]
        cells, members = np.unique(
            np.ravel_multi_index(tuple((points + cell // 2) // cell), shape), return_inverse=True
        )
        sums = np.array([[np.bincount(members, row) for row in rows] for rows in rises])
        contrast = np.sqrt((sums**2).sum(axis=0))
        excess = contrast[2:] - _LEVELLED * contrast[:-2]
        ended = (excess <= 0) & (contrast[:-2] >= 0.4 * contrast.max(axis=0))
        # A contrast that never levels off is shading, not an edge.
        blur = np.where(ended.any(axis=0), distances[ended.argmax(axis=0)], 0)
        totals = np.zeros((2, *shape))
        weight = contrast.max(axis=0)
        totals.reshape(2, -1)[:, cells] = weight * blur, weight
        for axis in (1, 2):
            lines = totals.swapaxes(0, axis)
            padded = np.pad(lines, [(1, 1), (0, 0), (0, 0)])
            lines += padded[2:] + padded[:-2]
        radii = 1.6 * totals[0] / np.maximum(totals[1], 1e-30)
        softness = (2.5 * radii / least - 1.25).clip(0, 1).astype(np.float32)
        radii = radii.clip(max(_LEAST, 0.7 * least), _WIDEST * least).astype(np.float32)
        halvings = int(math.log2(least / _LEAST) + 0.2)
        return cls(radii, softness, cell, np.zeros((2, 1)), halvings, units)

    def at(self, grid: Floats, positions: NDArray[Any]) -> Floats:
        """`radii` or `softness` at these rows and columns."""
        values: Floats = bilinear(grid[None], (positions + self.corner) / self.cell)[0]
        return values

    def reduced(self) -> Self:
        """The same for the picture after its `halvings`."""
        factor = 2**self.halvings
        return self._replace(
            radii=self.radii / factor, cell=self.cell / factor, corner=self.corner / factor
        )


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
        starts = np.array(np.divmod(np.flatnonzero(outline), outline.shape[1]))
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
