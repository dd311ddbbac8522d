"""One window of a picture, labelled from its superpixels down to its pixels."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Box, Mask, whole
from imgsub.pipelines.boxes import bounds, clamped, coarser, finer, widened
from imgsub.pipelines.masks import places_of
from imgsub.pipelines.segment.backdrop import Backdrop
from imgsub.pipelines.segment.clues import UNMARKED, Clues
from imgsub.pipelines.segment.colours import colour_pyramid
from imgsub.pipelines.segment.hints import FREE, Bytes
from imgsub.pipelines.segment.outline import WAYS, recut
from imgsub.pipelines.segment.regions import Regions
from imgsub.pipelines.segment.sketch import Sketch
from imgsub.pipelines.segment.superpixels import Indices

# Superpixels are found on the first level of the pyramid with at most this many pixels.
_COARSEST = 160_000
# A mark belongs to a region beside its own if it is this many times nearer to that in colour.
_ASTRAY = 3
_CHILDREN = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[..., None]


def _halved(marks: Bytes) -> Bytes:
    """A block is marked if any of its pixels is."""
    half = marks[::2, ::2].copy()
    for part in (marks[1::2, ::2], marks[::2, 1::2], marks[1::2, 1::2]):
        target = half[whole(part.shape)]
        np.minimum(target, part, out=target)
    return half


class Scene:
    """Labels for (channel, y, x), given `marks` that hold labels from 0 to `count` − 1, or FREE.

    Beyond `box` and where there is no data, unmarked pixels are `background`. If that is None, the
    label that surrounds the others, if one does, serves as the background. Pieces of `kept` start
    as label 1, unless they hold a higher label's mark.
    """

    def __init__(
        self,
        planes: NDArray[Any],
        marks: Bytes,
        box: Box | None,
        *,
        count: int,
        background: int | None,
        smoothness: float,
        kept: Mask | None = None,
    ) -> None:
        self._count, self._smoothness = count, smoothness
        self._colours, missing = colour_pyramid(planes, _COARSEST)
        self._regions = regions = Regions(self._colours[-1])
        halvings = len(self._colours) - 1
        self._strokes = [marks.copy()]
        for _ in range(halvings):
            self._strokes.append(_halved(self._strokes[-1]))
        seeds = self._seeds()
        if kept is not None:
            is_kept = regions.share_of(kept[:: 2**halvings, :: 2**halvings]) > 0.5
            pieces = regions.pieces(is_kept)
            seeds[is_kept & (seeds == UNMARKED) & ~np.isin(pieces, pieces[seeds > 1])] = 1

        excluded = np.zeros(marks.shape, bool) if box is None else np.ones(marks.shape, bool)
        excluded[box or whole(marks.shape)] = False
        usable = np.ones(regions.count)
        if missing is not None:
            excluded |= missing
            usable -= regions.share_of(missing[:: 2**halvings, :: 2**halvings])
        self._excluded = [excluded[:: 2**level, :: 2**level] for level in range(halvings + 1)]
        spans = [(span.start, span.stop) for span in box or whole(marks.shape)]
        corners = np.transpose(spans) / (regions.unit * 2**halvings)
        outside = regions.share_of(self._excluded[-1]) > 0.5
        clues = Clues(seeds, count, background, outside, corners, box is not None)
        self._sketch = Sketch(regions, clues, usable, smoothness)
        self.background = self._sketch.background
        self._backdrop: Backdrop | None = None
        self._levels = [np.empty(level.shape[1:], np.uint8) for level in self._colours]

    @property
    def labels(self) -> Bytes:
        """At full resolution, once `trace` has run."""
        return self._levels[0]

    def extent(self) -> Box:
        """The box round all superpixels and strokes that are not background."""
        is_object = (self._sketch.labels != self.background)[self._regions.index]
        is_object |= (self._strokes[-1] != FREE) & (self._strokes[-1] != self.background)
        return finer(bounds(is_object), len(self._colours) - 1)

    def _seeds(self) -> NDArray[np.int16]:
        """For each region, the label with the most marks in it."""
        regions, marks = self._regions, self._strokes[-1]
        places = places_of(marks != FREE)
        bins = self._homes(places) * self._count + marks[*places]
        votes = np.bincount(bins, minlength=regions.count * self._count).reshape(-1, self._count)
        return np.where(votes.any(axis=1), votes.argmax(axis=1), UNMARKED).astype(np.int16)

    def _homes(self, places: NDArray[np.intp]) -> Indices:
        """The regions that the marks at these (axis, place) of the coarsest level belong to.

        A block on an outline may lie in a region on the other side from its marked pixels.
        """
        regions, labels, pixels = self._regions, self._strokes[-1][*places], places
        homes: Indices = regions.index[*places]
        if len(self._strokes) == 1:
            return homes
        each = np.arange(len(labels))
        for marks in self._strokes[-2::-1]:
            children = clamped(2 * pixels[:, None] + _CHILDREN, marks.shape)
            pixels = children[:, (marks[*children] == labels).argmax(axis=0), each]
        around = regions.index[
            *clamped(places[:, None] + 2 * WAYS.T[..., None], regions.index.shape)
        ]
        colours = self._colours[0][:, *pixels].T
        own, others = (
            np.linalg.norm(regions.colours[r] - colours, axis=-1) for r in (homes, around)
        )
        is_astray = own > _ASTRAY * (others.min(axis=0) + 2)
        return np.where(is_astray, around[others.argmin(axis=0), each], homes)

    def mark(self, window: Box, stroke: Mask, label: int) -> Box:
        """Add a `stroke`, given within `window`, and return the box in which labels may change."""
        self._strokes[0][window][stroke] = label
        for fine, coarse in pairwise(self._strokes):
            window = coarser(window)
            coarse[window] = _halved(fine[finer(window)])
        regions, before = self._regions, self._sketch.labels
        touched = np.zeros(regions.count, bool)
        places = np.argwhere(self._strokes[-1][window] == label) + [span.start for span in window]
        touched[self._homes(places.T)] = True
        self._sketch.add_seeds(self._seeds(), label, touched)
        changed = (self._sketch.labels != before)[regions.index]
        changed[window] = True
        return self.trace(widened(bounds(changed), round(regions.width) + 2, changed.shape))

    def trace(self, window: Box | None = None) -> Box:
        """Label the pixels under a `window` of the coarsest level, and return their box."""
        regions, coarsest = self._regions, len(self._colours) - 1
        is_first = window is None
        window = window or whole(regions.index.shape)
        for level in range(coarsest, -1, -1):
            labels = self._levels[level]
            if level == coarsest:
                labels[window] = self._sketch.labels[regions.index[window]]
            else:
                coarse = self._levels[level + 1][window]
                window = widened(finer(window), 0, labels.shape)
                part = labels[window]
                part[:] = coarse.repeat(2, axis=1).repeat(2, axis=0)[whole(part.shape)]
            marks = self._strokes[level][window].copy()
            marks[self._excluded[level][window] & (marks == FREE)] = self.background or 0
            width = regions.width if level == coarsest else 0
            recut(
                self._colours[level],
                labels,
                marks,
                window,
                count=self._count,
                reach=max(2, round(width / 2)),
                stride=max(2, round(width / 3)),
                smoothness=self._smoothness,
            )
        if is_first and self.background is not None:
            self._backdrop = Backdrop.find(self._colours[0], self.labels, self.background)
        if self._backdrop:
            self._backdrop.settle(
                self._colours[0], self.labels, self._strokes[0], self._excluded[0], window
            )
        return window
