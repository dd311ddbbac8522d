"""The first intensity models: class means and the noise, from windows all over a volume."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.network import Doubles
from imgsub.pipelines.segment.classes.clusters import Histogram, least_gap
from imgsub.pipelines.segment.classes.windows import Points, Volume
from imgsub.pipelines.segment.distances import squared_distances

_WIDTHS, _LARGEST_WINDOW = (1, 2, 4, 6, 8, 12, 16, 24), 2000
# Gaps between means in deviations: enough to stop looking, and too much for a halved Gaussian.
_DISTINCT, _GENUINE = 5.5, 4.2
_MOST_MODES, _FEW_MARKS = 3, 24


class Models(NamedTuple):
    """Means as (class, channel), and the deviation of white noise that would hide them as well."""

    means: Doubles
    noise: float
    is_distinct: bool = True  # False if the intensities form a continuum


def find_models(volume: Volume, count: int) -> Models:
    """At most `count` classes, from the narrowest windows whose means fall into distinct clusters.

    If none do, as in a photograph, the classes are those of k-means, at the narrowest windows whose
    noise is small against the gaps between them.
    """
    best, best_score, best_width = None, _GENUINE, 1
    plain, plain_score = Models(np.zeros((1, len(volume.planes))), 0.0), -1.0
    voxels, plain_contrast = volume.planes[0].size, 0.0
    for width in _WIDTHS:
        windows = volume.voxels() if width == 1 else volume.windows(width)
        largest = min(_LARGEST_WINDOW, voxels / (8 * count))
        if (width > 1 and windows.size > largest) or not len(windows.means):
            break
        histogram = Histogram(windows.means, windows.flatness, count)
        even = histogram.clusters(0)
        if histogram.is_exact and width == 1:
            return Models(even.centres, 0.0)
        mixture = histogram.clusters(min(windows.noise, 2 * even.deviation) ** 2)
        # Rounding makes a few photons look like distinct classes.
        rounding = volume.units.quantised * 0.3 / windows.size
        score = least_gap(mixture.centres) / max(mixture.deviation, rounding, 1e-9)
        # A tiny cluster that is not far out is the tail of another.
        is_tail = score < 8 and mixture.shares.min() < max(0.0015, 2 * windows.size / voxels)
        if score > best_score and len(mixture.centres) == count and not is_tail:
            noise = min(mixture.deviation, windows.noise) * math.sqrt(windows.size)
            best, best_score, best_width = Models(mixture.centres, noise), score, width
        # Noise alone gives k-means a gap of about its deviation, at any width.
        score = min(least_gap(even.centres) / max(windows.noise, rounding, 1e-9), _DISTINCT)
        contrast = least_gap(even.centres) / max(even.deviation, rounding, 1e-9)
        is_better = score > plain_score or contrast > 1.07 * plain_contrast
        if is_better and len(even.centres) >= len(plain.means):
            noise = min(1.5 * even.deviation, windows.noise) * math.sqrt(windows.size)
            plain, plain_score, plain_contrast = Models(even.centres, noise, False), score, contrast
        # Noise that is correlated between neighbours shows only in wider windows.
        is_quiet = windows.noise < (0.4 if width > 2 else 0.15) * even.deviation
        if best_score > _DISTINCT or is_quiet or (width > 8 and score < 0.7 * plain_score):
            break
    return _for_noisiest(volume, best, best_width) if best else plain


def _for_noisiest(volume: Volume, models: Models, width: int) -> Models:
    """Raise the noise if a large class has more than most, against the gap to its neighbour."""
    windows = volume.windows(max(width, 2))
    if not windows.noise:
        return models
    members = squared_distances(models.means, windows.means).argmin(axis=0)
    gaps = np.sort(squared_distances(models.means, models.means))[:, 1]
    factors = [
        np.median(windows.variances[members == index]) * gaps.min() / gap
        for index, gap in enumerate(gaps)
        if np.mean(members == index) > 0.15
    ]
    factor = max(factors, default=0) / np.median(windows.variances)
    return models._replace(noise=models.noise * math.sqrt(np.clip(factor, 1, 9)))


def marked_models(volume: Volume, strokes: list[Points]) -> tuple[Models, NDArray[np.bool_]]:
    """Classes for the intensities under each label's strokes, and (label, class) who owns which.

    A label that crosses distinct intensities owns several classes, and labels that are alike share.
    """
    broad = volume.windows(4)
    noise = min(broad.noise * math.sqrt(broad.size), 3 * volume.voxels().noise)
    modes = [
        (label, *mode)
        for label, points in enumerate(strokes)
        for mode in _modes(volume, points, noise)
    ]
    if not modes:
        raise ValueError("every stroke lies on NaN or no-data; mark voxels that hold measurements")
    labels, means, sizes, slack = map(np.array, zip(*modes, strict=True))
    owners = np.arange(len(strokes))[:, None] == labels
    least = 0.03**2 * squared_distances(means, means).max() + (0.25 * noise) ** 2 + 1e-12
    while len(means) > 1:
        # The squared distance that chance, or the shading under a stroke, could explain.
        chance = (2.5 * noise) ** 2 * (1 / sizes[:, None] + 1 / sizes)
        ratios = squared_distances(means, means) / np.maximum(
            chance + slack[:, None] + slack, least
        )
        np.fill_diagonal(ratios, np.inf)
        kept, gone = divmod(int(ratios.argmin()), len(means))
        if ratios[kept, gone] > 1:
            break
        sizes[kept] += sizes[gone]
        means[kept] += (means[gone] - means[kept]) * sizes[gone] / sizes[kept]
        owners[:, kept] |= owners[:, gone]
        others = np.arange(len(means)) != gone
        means, sizes, slack, owners = means[others], sizes[others], slack[others], owners[:, others]
    return Models(means, noise), owners


def _modes(volume: Volume, points: Points, noise: float) -> list[tuple[Doubles, float, float]]:
    """For each distinct intensity at `points`: its mean, voxels, and variance beyond the noise."""
    single, broad = volume.windows(1, points), volume.windows(4, points)
    marked = len(single.means)
    for windows in (single, broad):
        floor = max(noise / math.sqrt(windows.size), 1e-9)
        for count in range(min(_MOST_MODES, len(windows.means) // 4), 1, -1):
            found = Histogram(windows.means, windows.flatness, count).clusters(0)
            is_distinct = least_gap(found.centres) > _DISTINCT * max(found.deviation, floor)
            if is_distinct and found.shares.min() > 0.1:
                return [(mean, share * marked, 0.0) for mean, share in zip(*found[:2], strict=True)]
    if not marked:
        return []
    mean = single.means.mean(axis=0)
    slack = max(single.means.var(axis=0).max() - 2 * noise**2, 0) / 2
    broad = volume.windows(8 if len(points) == 2 else 4, points[:, :_FEW_MARKS])
    if marked < min(broad.size, _FEW_MARKS) and len(broad.means):
        # A few voxels borrow from those around them, if these look the same.
        around = broad.means.mean(axis=0)
        if np.abs(around - mean).max() < 3 * noise / math.sqrt(marked):
            return [(around, broad.size, 0.0)]
    return [(mean, marked, slack)]
