"""A picture or volume in working units, and samples of windows from all over it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from imgsub.cuts.network import Doubles
from imgsub.pipelines.segment.units import units_of, with_highlights
from imgsub.pipelines.values import Units

Points = NDArray[np.intp]  # (axis, point)

_POINTS, _FEWEST_POINTS, _GATHERED = 2**15, 2**12, 2**21


class Windows(NamedTuple):
    """Windows' means, flatness from 0 to 1, typical noise, voxels, and own noise variances."""

    means: Doubles
    flatness: Doubles
    noise: float
    size: int
    variances: Doubles


class Volume(NamedTuple):
    """Planes as (channel, *axes), their units, and each axis's voxel size over the smallest."""

    planes: NDArray[Any]
    units: Units
    spacing: Doubles

    @classmethod
    def of(cls, planes: NDArray[Any], spacing: Doubles) -> Self:
        if len(planes) > 1:
            # A blank channel says nothing, and its value could pass for a no-data marker.
            varies = np.array([plane.min() != plane.max() for plane in planes])
            planes = planes[varies] if varies.any() and not varies.all() else planes
        points = _scattered(planes.shape[1:], 2 * _POINTS // len(planes))
        units = units_of(planes[:, *points])
        # Values far above the rest are a saturated class if they form patches, and else hot pixels.
        bright = points[:, (planes[:, *points] > np.float64(units.highest)).any(axis=0)]
        bright[-1] -= 1
        if 2 * (planes[:, *bright] > np.float64(units.highest)).any(axis=0).sum() > bright.shape[1]:
            units = with_highlights(units)
        return cls(planes, units, spacing / spacing.min())

    def values(self, points: Points) -> Doubles:
        """Working values as (point, channel), with NaN for no data."""
        return self.units.to_working(self.planes[:, None, *points])[:, 0].T.astype(float)

    def windows(self, width: int, points: Points | None = None) -> Windows:
        """Windows of about `width` that hold data throughout, at `points` or else all over."""
        shape = np.array(self.planes.shape[1:])
        halves = np.minimum(np.rint(width / 2 / self.spacing).astype(int), shape // 2)
        sides = np.maximum(2 * halves, 1)
        size = int(sides.prod())
        if points is None:
            count = np.clip(_GATHERED // size // len(self.planes), _FEWEST_POINTS, _POINTS)
            corners = _scattered(tuple(shape - sides + 1), int(count))
        else:
            corners = (points.T - halves).clip(0, shape - sides).T
        view = sliding_window_view(self.planes, (len(self.planes), *sides))[0]
        gathered = view[*corners].reshape(-1, len(self.planes), size)
        parts = self.units.to_working(gathered.swapaxes(0, 1))
        # The halves of a window along each axis differ by noise alone, unless it holds an edge.
        octants = sum(
            2**axis * (2 * index // sides[axis]) for axis, index in enumerate(np.indices(sides))
        )
        members = [np.ravel(octants == each) for each in np.unique(octants)]
        parts = np.array([parts[..., voxels].mean(-1) for voxels in members], float)
        parts = parts[..., ~np.isnan(parts).any(axis=(0, 1))]
        means, freedom = parts.mean(axis=0).T, len(parts) - 1
        if not freedom or not len(means):
            return Windows(means, np.ones(len(means)), 0.0, size, np.zeros(len(means)))
        variances = parts.var(axis=0).mean(axis=0) / freedom
        typical = np.median(variances) / (1 - 2 / (9 * freedom * len(self.planes))) ** 3  # of χ²
        limit = 2 * typical + 1e-6
        return Windows(
            means, limit / np.maximum(variances, limit), math.sqrt(typical), size, variances
        )

    def voxels(self) -> Windows:
        """Single voxels, with the noise of 2×2 windows. Far lone spikes count for little."""
        shape = np.array(self.planes.shape[1:])
        points = _scattered(tuple(shape), _POINTS)
        values, pairs = self.values(points), self.windows(2)
        noise, weights = pairs.noise * math.sqrt(pairs.size), np.ones(len(values))
        if noise and shape.prod() > 64:
            steps = np.r_[np.eye(len(shape), dtype=int), -np.eye(len(shape), dtype=int)]
            around = np.array([self.values(((points.T + step) % shape).T) for step in steps])
            jumps = np.fmin.reduce(((around - values) ** 2).max(axis=2))
            weights = 1 / np.fmax(jumps / (5 * noise) ** 2, 1) ** 2
        usable = ~np.isnan(values).any(axis=1)
        return Windows(values[usable], weights[usable], noise, 1, np.zeros(usable.sum()))


def _scattered(shape: tuple[int, ...], count: int) -> Points:
    """All points of a small grid, or else `count` that follow no pattern, in memory order."""
    size = math.prod(shape)
    flat = np.arange(size) if size <= count else np.random.default_rng(0).integers(size, size=count)
    return np.array(np.unravel_index(np.sort(flat), shape))
