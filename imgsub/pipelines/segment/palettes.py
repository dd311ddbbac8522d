"""A picture's colours reduced to a few, and their histogram in each superpixel."""

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.segment.distances import squared_distances
from imgsub.pipelines.segment.superpixels import Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import WIDE, full, load, minimum, round_up, select, store

_SIZE = 96
_BLUR = 5


class Palette:
    """The picture's colours in a few entries, and each region's histogram over them."""

    def __init__(self, colours: Floats, index: Indices, count: int, weights: Floats) -> None:
        # A third of the pixels are plenty, unless regions are tiny.
        stride = 3 if index.size > 60 * count else 1
        points = colours.reshape(len(colours), -1)[:, ::stride] * weights[:, None]
        entries = _fitted(points)
        bins = index.ravel()[::stride] * _SIZE + _nearest_entries(points, entries)
        counts = np.bincount(bins, minlength=count * _SIZE).reshape(count, -1)
        self.histograms = (counts / counts.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
        blur = np.exp(squared_distances(entries, entries) / (-2 * _BLUR**2))
        blur[blur < 1e-6] = 0  # subnormal numbers are slow
        self.blurred: Floats = self.histograms @ (blur / blur.sum(axis=1, keepdims=True))


def _fitted(points: Floats) -> Floats:
    """A few rounds of k-means on (channel, point); returns (entry, channel)."""
    rng = np.random.default_rng(0)
    sample = points[:, rng.integers(points.shape[1], size=32 * _SIZE)]
    palette = sample[:, :_SIZE].T.copy()
    for _ in range(5):
        entries = _nearest_entries(sample, palette)
        counts = np.bincount(entries, minlength=_SIZE)
        for channel, values in enumerate(sample):
            sums = np.bincount(entries, values, _SIZE)
            np.divide(sums, counts, out=palette[:, channel], where=counts > 0, casting="unsafe")
    return palette


def _nearest_entries(points: Floats, palette: Floats) -> NDArray[np.intp]:
    """For each of (channel, point), the index of the nearest entry."""
    count = points.shape[1]
    padded = np.zeros((len(points), round_up(count)), np.float32)
    padded[:, :count] = points
    entries = np.empty(padded.shape[1], np.float32)
    _nearest(padded, palette, entries)
    return entries[:count].astype(np.intp)


@jit
def _nearest(points: Floats, palette: Floats, entries: Floats) -> None:
    for start in range(0, len(entries), WIDE):
        least, chosen = full(points, np.inf, WIDE), full(points, 0, WIDE)
        for entry in range(len(palette)):
            distance = full(points, 0, WIDE)
            for channel in range(len(points)):
                difference = load(points, (channel, start), WIDE) - palette[entry, channel]
                distance += difference * difference
            chosen = select(distance < least, entry, chosen)
            least = minimum(distance, least)
        store(entries, start, chosen)
