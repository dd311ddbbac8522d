"""Searching for sources and voting in turn, coarse to fine (Wexler et al. 2007)."""

from itertools import count

import numpy as np

from imgsub.patches.fields import SIZE, Field, improve, vote
from imgsub.patches.tiles import Region
from imgsub.pipelines.inpaint.holes.levels import Level, over_patches
from imgsub.pipelines.inpaint.holes.seams import without_seams
from imgsub.pipelines.inpaint.holes.trend import SMOOTH, roughness
from imgsub.pipelines.inpaint.holes.windows import bounds, depths, widened
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress, stages

_STRIDE = 2
# Rounds of search and vote at the finest scale, the next, and so on.
_ROUNDS = (2, 4, 8, 10)
_RADII = (2, 8, 32, 32)
_FIRST_SWEEPS = 6
# Against a known pixel, what a filled one counts for in a match.
_FILLED_WEIGHT = 0.3
_DECAY = 1.3


class _Canvas:
    """A level while its hole is being filled."""

    def __init__(self, level: Level) -> None:
        self.level, self.seeds = level, count()
        self.box = widened(bounds(level.own), SIZE - 2, level.own.shape)
        self.box = tuple(
            slice(
                min(axis.start, axis.stop - SIZE) if axis.stop >= SIZE else 0, max(axis.stop, SIZE)
            )
            for axis in self.box
        )
        rows, columns = (
            np.append(np.arange(axis.start, axis.stop - SIZE, _STRIDE), axis.stop - SIZE).astype(
                np.int32
            )
            for axis in self.box
        )
        self.grid = np.ix_(rows - rows[0], columns - columns[0])
        self.hole = level.own[self.box]
        wanted = np.ascontiguousarray(over_patches(self.hole)[self.grid])
        shifts = np.zeros((*wanted.shape, 2), np.int32)
        self.field = Field(rows, columns, wanted, shifts, np.full(wanted.shape, np.inf, np.float32))
        self.weights = (~level.unknown).astype(np.float32)
        self.depths = depths(level.unknown[self.box]) * self.hole
        depth = over_patches(np.minimum(self.depths, 20).astype(np.float32))[self.grid] / SIZE**2
        self.nearness = np.ascontiguousarray(_DECAY**-depth, np.float32)

    def search(self, radius: int) -> None:
        planes, sources = self.level.planes, self.level.sources
        improve(self.field, planes, self.weights, sources, radius=radius, seed=next(self.seeds))

    def trust(self) -> Floats:
        """Patches count more near the rim, and when they match well."""
        costs = self.field.costs
        typical = costs[np.isfinite(costs)].mean()
        return np.asarray(self.nearness / (costs / typical + np.float32(0.1)))

    def paint(self, trust: Floats, sharp: bool = False) -> None:
        planes = self.level.planes
        np.copyto(
            planes[:, *self.box], vote(self.field, trust, planes, sharp=sharp), where=self.hole
        )

    def grow_inwards(self, progress: Progress) -> None:
        """Start from nothing, matching ring after ring to what lies outside it."""
        weights, deepest = self.weights[self.box], int(self.depths.max())
        step = 2 + deepest // 16
        for reached in range(step, deepest + step, step):
            for _ in range(_FIRST_SWEEPS):
                self.search(_RADII[-1])
                progress(0.0)
            support = over_patches(weights)[self.grid] / SIZE**2
            self.paint(np.ascontiguousarray(self.trust() * support**2))
            weights[self.hole & (self.depths <= reached)] = _FILLED_WEIGHT

    def inherit(self, coarse: "_Canvas") -> None:
        """Start from the doubled shifts of the coarser patches that are centred on these."""
        field, parent = self.field, coarse.field
        nearest = np.ix_(
            *(
                np.searchsorted(theirs, (ours - SIZE // 2) // 2).clip(max=len(theirs) - 1)
                for ours, theirs in zip(field[:2], parent[:2], strict=True)
            )
        )
        corners = np.stack(np.meshgrid(field.rows, field.columns, indexing="ij"), axis=-1)
        factors = self.level.sources.factors
        sources = (corners + 2 * parent.shifts[nearest]).clip(0, np.array(factors.shape) - 1)
        field.shifts[:] = sources - corners
        field.costs[:] = parent.costs[nearest]
        field.costs[np.isinf(factors[sources[..., 0], sources[..., 1]])] = np.inf
        self.paint(self.trust())
        self.weights[self.box][self.hole] = _FILLED_WEIGHT


def synthesise(levels: list[Level], progress: Progress) -> tuple[Floats, Region]:
    """The finest level's planes in a box round its hole, filled, and that box."""
    scales = range(len(levels))[::-1]
    reports = stages(progress, [*(2.0**-scale for scale in scales), 1.5])
    canvas = None
    for scale, report in zip(scales, reports, strict=False):
        coarse, canvas = canvas, _Canvas(levels[scale])
        schedule = min(scale, len(_ROUNDS) - 1)
        if coarse is None:
            canvas.grow_inwards(report)
        else:
            canvas.inherit(coarse)
        for done in range(_ROUNDS[schedule]):
            report(done / _ROUNDS[schedule])
            canvas.search(_RADII[schedule])
            canvas.paint(canvas.trust())
    assert canvas is not None
    return _finish(canvas, next(reports)), canvas.box


def _finish(canvas: _Canvas, progress: Progress) -> Floats:
    """Take each pixel and its gradients from one patch, unless the picture itself is a blur."""
    planes, unknown = canvas.level[:2]
    box, hole, trust = canvas.box, canvas.hole, canvas.trust()
    known = ~unknown[box]
    sharp = roughness(planes[:, *box], known & grown(hole, SIZE)) > SMOOTH / 2
    canvas.paint(trust, sharp)
    gradients = np.empty((2, len(planes), *hole.shape), np.float32)
    for channel, plane in enumerate(planes):
        steps = np.zeros((2, *plane.shape), np.float32)
        np.subtract(plane[1:], plane[:-1], out=steps[0, :-1])
        np.subtract(plane[:, 1:], plane[:, :-1], out=steps[1, :, :-1])
        gradients[:, channel] = vote(canvas.field, trust, steps, sharp=sharp)
        progress(0.1 * channel)
    return without_seams(
        planes[:, *box], gradients, hole, known, int(canvas.depths.max()), progress
    )
