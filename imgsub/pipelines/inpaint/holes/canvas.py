"""One scale of a hole while it is being filled."""

from collections.abc import Callable
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.fields import SIZE, Field, improve, vote
from imgsub.patches.pyramid import local_mean
from imgsub.pipelines.inpaint.holes.levels import Level, over_patches
from imgsub.runtime.checks import Floats

_STRIDE = 2
# Against a known pixel, what a filled one counts for in a match.
_FILLED_WEIGHT = 0.2
# A patch's vote falls by this factor with each pixel of depth, as far as float32 has room.
_DECAY, _DEEPEST = 3.0, 20
_RING_SWEEPS, _RING_RADIUS = 6, 32


class Canvas:
    """Paints over the hole in the planes of `level`. `tick` is called between short steps."""

    def __init__(self, level: Level, tick: Callable[[], None]) -> None:
        self.level, self.box, self.hole = level, level.box, level.depths > 0
        self._tick, self._seeds = tick, count()
        rows, columns = (
            np.r_[axis.start : axis.stop - SIZE : _STRIDE, axis.stop - SIZE].astype(np.int32)
            for axis in self.box
        )
        self._grid = np.ix_(rows - rows[0], columns - columns[0])
        wanted = self._means(self.hole) > 0
        shifts = np.zeros((*wanted.shape, 2), np.int32)
        self.field = Field(rows, columns, wanted, shifts, np.full(wanted.shape, np.inf, np.float32))
        self.trust: Floats = np.float32(_DECAY) ** -self._means(np.minimum(level.depths, _DEEPEST))
        self._weights = (~level.unknown).astype(np.float32)

    def grow_inwards(self) -> None:
        """Start from nothing, matching ring after ring to what lies outside it."""
        weights, depths = self._weights[self.box], self.level.depths
        step = 2 + int(depths.max()) // 16
        for reached in range(step, depths.max() + step, step):
            for _ in range(_RING_SWEEPS):
                self._search(_RING_RADIUS)
            self.paint(self.trust * self._means(weights) ** 2)
            weights[self.hole & (depths <= reached)] = _FILLED_WEIGHT

    def inherit(self, coarse: Self) -> None:
        """Start from the doubled shifts of the coarser patches that are centred on these."""
        field, parent, factors = self.field, coarse.field, self.level.sources.factors
        nearest = np.ix_(
            *(
                np.searchsorted(theirs, (ours - SIZE // 2) // 2).clip(max=len(theirs) - 1)
                for ours, theirs in zip(field[:2], parent[:2], strict=True)
            )
        )
        corners = np.stack(np.meshgrid(field.rows, field.columns, indexing="ij"), axis=-1)
        sources = (corners + 2 * parent.shifts[nearest]).clip(0, np.array(factors.shape) - 1)
        field.shifts[:] = sources - corners
        field.costs[:] = parent.costs[nearest]
        field.costs[np.isinf(factors[sources[..., 0], sources[..., 1]])] = np.inf
        self.paint(self.trust)
        self._weights[self.box][self.hole] = _FILLED_WEIGHT

    def refine(self, rounds: int, radius: int) -> None:
        for _ in range(rounds):
            self._search(radius)
            self.paint(self.trust)

    def adopt_better(self, rival: Self) -> None:
        """Take the sources of another attempt at this level, wherever they match better."""
        ours, theirs = (np.where(one.field.wanted, one.field.costs, 0) for one in (self, rival))
        better = local_mean(np.sqrt(theirs) - np.sqrt(ours), 3) < 0
        self.field.shifts[better] = rival.field.shifts[better]
        self.paint(self.trust)

    def paint(self, trust: Floats, sharp: bool = False) -> None:
        voted = vote(self.field, trust, self.level.planes, sharp=sharp)
        np.copyto(self.level.planes[:, *self.box], voted, where=self.hole)
        self._tick()

    def _search(self, radius: int) -> None:
        planes, sources = self.level.planes, self.level.sources
        improve(self.field, planes, self._weights, sources, radius, next(self._seeds), self._tick)

    def _means(self, plane: NDArray[Any]) -> Floats:
        """Over each patch of the grid, of a plane that covers the box."""
        return np.ascontiguousarray(over_patches(plane.astype(np.float32))[self._grid] / SIZE**2)
