"""How far to each side of a mask's outline pixels may be mixed."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import places_of
from imgsub.pipelines.segment.units import units_of
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats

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
        found = places_of(outline)
        points = found[:, :: found.shape[1] // _PROBES + 1]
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
