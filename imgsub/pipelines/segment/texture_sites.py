"""A bounded grid of sites on a picture, with a patch at each site from every level of a pyramid."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from imgsub.patches.pyramid import fill_gaps, halve
from imgsub.pipelines.grids import stretched
from imgsub.pipelines.masks import places_of
from imgsub.pipelines.segment.hints import FREE, Bytes
from imgsub.pipelines.segment.units import units_of
from imgsub.runtime.checks import Floats
from imgsub.runtime.samples import sample_of
from imgsub.runtime.threads import blocks, for_each

_MOST_SITES = 128**2
_SIDE = 6
# The widest patch spans at most this many sites, or else borders would blur.
_WIDEST = 12
_MOST_CHANNELS = 3


class Sites:
    """The centres of square cells of `stride` pixels.

    `patches` has a matrix for each level, with a row for each site, less its mean colour.
    `colours` has those means for the finest level.
    """

    def __init__(self, planes: NDArray[Any]) -> None:
        self.size = planes.shape[1:]
        self.stride = math.ceil(math.sqrt(math.prod(self.size) / _MOST_SITES))
        self.stride = max(self.stride, math.ceil(max(self.size) / _MOST_SITES), 2)
        centres = [
            np.minimum(np.arange(0, length, self.stride) + self.stride // 2, length - 1)
            for length in self.size
        ]
        self.shape = len(centres[0]), len(centres[1])
        level = units_of(sample_of(planes)).to_working(planes)
        self.known = np.asarray(~np.isnan(level[:, centres[0]][..., centres[1]]).any(axis=0))
        level = _main_channels(fill_gaps(level) if np.isnan(level.min()) else level)
        self.patches: list[Floats] = []
        for halvings in range(int(math.log2(_WIDEST * self.stride / _SIDE)) + 1):
            level = halve(level) if halvings else level
            patches = _patches_at(
                level, [(axis + 2**halvings // 2) >> halvings for axis in centres]
            )
            means = patches.mean(axis=-1, keepdims=True)
            self.patches.append((patches - means).reshape(len(patches), -1))
            if not halvings:
                self.colours: Floats = means[..., 0]

    def marked(self, marks: Bytes, count: int) -> NDArray[np.bool_]:
        """Whether each cell holds a stroke of each label, as (y, x, label)."""
        y, x = places_of(marks != FREE)
        touched = np.zeros((*self.shape, count), bool)
        touched[y // self.stride, x // self.stride, marks[y, x]] = True
        return touched

    def strongest(self, scores: Floats) -> Bytes:
        """For each pixel, the label whose score (label, y, x) is highest when interpolated."""
        labels = np.empty(self.size, np.uint8)

        def choose(rows: slice) -> None:
            labels[rows] = stretched(scores, self.stride, labels[rows].shape, rows.start).argmax(0)

        for_each(choose, blocks(len(labels), max(2**18 // (self.size[1] * len(scores)), 1)))
        return labels


def _main_channels(planes: Floats) -> Floats:
    """The principal components of a picture with many channels."""
    if len(planes) <= _MOST_CHANNELS:
        return planes
    pixels = planes.reshape(len(planes), -1)
    axes = np.linalg.eigh(np.cov(pixels[:, :: pixels.shape[1] >> 16 | 1], bias=True))[1]
    return np.tensordot(axes[:, -_MOST_CHANNELS:].T.astype(np.float32), planes, 1)


def _patches_at(level: Floats, centres: list[NDArray[Any]]) -> Floats:
    """(site, channel, pixel). Patches move inwards at the frame: a mirrored texture is another."""
    if min(level.shape[1:]) < _SIDE:
        lacking = [(0, max(_SIDE - length, 0)) for length in level.shape[1:]]
        level = np.pad(level, [(0, 0), *lacking], mode="symmetric")
    windows = np.moveaxis(sliding_window_view(level, (_SIDE, _SIDE), axis=(1, 2)), 0, 2)
    y, x = (
        (axis - _SIDE // 2).clip(0, n - 1) for axis, n in zip(centres, windows.shape, strict=False)
    )
    return np.asarray(windows[y[:, None], x].reshape(-1, len(level), _SIDE**2))
