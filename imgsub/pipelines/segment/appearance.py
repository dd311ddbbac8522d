"""Colour models: how much each region looks like the regions that hold each label."""

import numpy as np

from imgsub.pipelines.segment.regions import Regions
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import LANES, bits, count_bits, full, load, round_up, store

_TEXTURE_WEIGHT = 20
# A region's kernel is as wide as the distance to this many others, plus a floor.
_NEIGHBOURS, _NARROWEST = 10, 3
# Regions this near, in picture widths, count up to twice.
_NEARBY = 0.4
_HISTOGRAM_WEIGHT = 0.25
# No look rules a label out altogether.
_DOUBT = 0.01


def label_scores(masses: Floats) -> Floats:
    """The log of each label's (the last axis) share of `masses`."""
    masses = masses + np.float32(1e-12)
    scores: Floats = np.log(masses / masses.sum(axis=-1, keepdims=True) + np.float32(_DOUBT))
    return scores


class Appearance:
    """A kernel density over mean colour, texture and position, and histograms of the pixels.

    Both are linear in the labels, so refitting them is one product.
    """

    def __init__(self, regions: Regions, weights: Floats, usable: Floats) -> None:
        self._regions, self._masses = regions, (regions.areas * usable).astype(np.float32)
        looks = np.c_[regions.colours * weights, regions.textures * _TEXTURE_WEIGHT]
        count = regions.count
        # Spare columns lie far from everything.
        points = np.full((2 + looks.shape[1], round_up(count)), 1e6, np.float32)
        points[:, :count] = np.c_[regions.centres / _NEARBY, looks].T
        kernel = np.empty((count, points.shape[1]), np.float32)
        _fill_kernel(points, np.ones(points.shape[1], np.float32), kernel)
        self._kernel = kernel[:, :count]

    def scores(self, shares: Floats, balance: float = 0.5) -> Floats:
        """Log-likelihoods (region, label), given how much of each region each label holds.

        With `balance` 1, a label's size does not make it likelier; with 0 it does in full.
        """
        weights, palettes = (
            shares.astype(np.float32) * self._masses[:, None],
            self._regions.palettes,
        )
        weights /= (weights.sum(axis=0) + 1e-3) ** balance
        # For so few columns, BLAS multiplies them faster one by one.
        scores = label_scores(np.transpose([self._kernel @ column for column in weights.T.copy()]))
        for palette in palettes:
            by_entry = label_scores(palette.blurred.T @ weights)
            scores += palette.histograms @ by_entry * (_HISTOGRAM_WEIGHT / len(palettes))
        return scores


@jit
def _fill_kernel(points: Floats, sharpness: Floats, kernel: Floats) -> None:
    """Likeness between the columns of `points`, whose first two rows are positions."""
    count, width = kernel.shape
    for row in range(count):
        for start in range(0, width, LANES):
            distance = full(points, 0, LANES)
            for feature in range(2, len(points)):
                difference = load(points, (feature, start), LANES) - points[feature, row]
                distance += difference * difference
            store(kernel, (row, start), distance)
        low, high = 0.25, 16384.0
        for _ in range(6):
            middle, within = np.sqrt(low * high), 0
            for start in range(0, width, LANES):
                within += count_bits(bits(load(kernel, (row, start), LANES) < middle))
            low, high = (low, middle) if within > _NEIGHBOURS else (middle, high)
        sharpness[row] = 1 / np.sqrt(high + _NARROWEST**2)
    for row in range(count):
        for start in range(0, width, LANES):
            scale = load(sharpness, start, LANES) * sharpness[row]
            unlike = 1 + load(kernel, (row, start), LANES) * scale
            down = load(points, (0, start), LANES) - points[0, row]
            along = load(points, (1, start), LANES) - points[1, row]
            apart = 1 + down * down + along * along
            apart *= apart
            store(kernel, (row, start), (1 + 1 / apart) / (unlike * unlike * unlike))
        # A region is no evidence for its own label.
        kernel[row, row] = 0
