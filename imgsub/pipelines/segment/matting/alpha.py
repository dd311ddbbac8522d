"""Alpha and the object's own colour in the band round an outline.

There a pixel is ``α·F + (1 − α)·B``. The colours F and B are carried in from the band's rims, each
with a variance. They give a first α, which counts as far as they tell the sides apart, and the
matting Laplacian refines it. A wide band starts from the answer for a smaller copy of the picture.
"""

from typing import NamedTuple, Self

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.pyramid import halve
from imgsub.pipelines.segment.matting.band import Band
from imgsub.pipelines.segment.matting.laplacian import follow_colours
from imgsub.pipelines.segment.matting.widths import Widths, bilinear
from imgsub.runtime.checks import Floats

# Alpha this near to 0 or 1 is noise.
_SNAP = 0.02
# The sides count as alike, and as distinct, at these ratios of squared contrast to variance.
_ALIKE, _DISTINCT = 2, 8
_TINY = 1e-6


class _Belief(NamedTuple):
    """Alpha, the variance that colours leave it, and how far they count at all, from 0 to 1."""

    alpha: Floats
    doubt: Floats
    trust: Floats


class _Sides(NamedTuple):
    """A band's colours, and those of each side with their variance as a last row."""

    colours: Floats
    usable: Mask
    front: Floats
    back: Floats

    @classmethod
    def of(cls, band: Band, planes: Floats, mask: Mask) -> Self:
        colours = planes[:, *band.positions].copy("C")
        usable = ~np.isnan(colours).any(axis=0)
        colours[:, ~usable] = 0
        known = band.fixed & usable
        # Colour changes about as much from a rim to the outline as from the rim to as far beyond.
        beyond = 2 * band.positions[:, known] - band.origins[:, known]
        beyond = beyond.clip(0, np.array(mask.shape)[:, None] - 1)
        change = np.nan_to_num(_square(planes[:, *beyond] - colours[:, known]))
        samples = np.vstack([colours, np.zeros_like(band.depth)])
        samples[-1, known] = change * (mask[*beyond] == band.inside[known])
        front, back = (band.spread(samples, known & side) for side in (band.inside, ~band.inside))
        usable &= band.fixed | ~np.isnan(front[0] + back[0])
        return cls(colours, usable, np.nan_to_num(front), np.nan_to_num(back))


def unmix(planes: Floats, mask: Mask, widths: Widths) -> tuple[Band, Floats, Floats]:
    """The band round `mask`, its alpha and the object's colours there. NaN follows the mask."""
    band = Band.around(mask, widths)
    sides = _Sides.of(band, planes, mask)
    prior = _from_smaller(band, planes, mask, widths) if widths.halvings else None
    alpha = _estimate(band, sides, prior).alpha
    return band, alpha, _foreground(band, sides, alpha)


def _from_smaller(band: Band, planes: Floats, mask: Mask, widths: Widths) -> _Belief | None:
    cover = mask.astype(np.float32)
    for _ in range(widths.halvings):
        planes, cover = halve(planes), halve(cover)
    small = cover > 0.5
    if small.all() or not small.any():
        return None
    coarse = Band.around(small, widths.reduced())
    found = _estimate(coarse, _Sides.of(coarse, planes, small), None)
    maps = np.zeros((4, *small.shape), np.float32)
    maps[0], maps[3] = small, 1
    maps[:, *coarse.positions] = found.alpha, np.abs(found.alpha - coarse.inside), *found[1:]
    places = (band.positions + np.float32(0.5)) / 2**widths.halvings - 0.5
    alpha, change, doubt, trust = bilinear(maps, places)
    # At sharp edges, and where the small copy kept to its mask, the full mask knows better.
    share = np.minimum(20 * change, widths.at(widths.softness, band.origins))
    return _Belief(band.inside + share * (alpha - band.inside), doubt, trust)


def _estimate(band: Band, sides: _Sides, prior: _Belief | None) -> _Belief:
    colours, usable, front, back = sides
    span, offset = front[:-1] - back[:-1], colours - back[:-1]
    contrast = _square(span) + _TINY
    mixed = ((offset * span).sum(axis=0) / contrast).clip(0, 1)
    misfit = _square(offset - mixed * span)
    distinct = band.smooth(contrast) / (band.smooth(front[-1] + back[-1] + misfit) + 100 * _TINY)
    trust = ((distinct - _ALIKE) / (_DISTINCT - _ALIKE)).clip(0, 1)
    # The variance of `mixed`, overstated towards the rims, where the mask is surely right.
    outward = np.minimum(band.depth / band.radius, 1)
    texture = np.where(band.inside, front[-1], back[-1])
    doubt = np.minimum(2 * outward * band.smooth(texture + misfit), contrast) / contrast

    hard, free = band.inside.astype(np.float32), usable & ~band.fixed
    start = 0.5 * (hard + band.smooth(hard))
    anchor, stiffness = hard, 60 * (0.6 - distinct).clip(0)
    if prior:
        anchor = np.where(free, prior.alpha, hard)
        start = 0.5 * (anchor + band.smooth(anchor))
        doubt, trust = np.maximum(doubt, prior.doubt), np.minimum(trust, prior.trust)
    target = np.where(free, start + trust * _shrink(mixed - start, 0.7 * doubt), hard)
    weight = 0.002 / (doubt + 0.003) + (1 - trust) * outward + stiffness
    noise = 0.02 * np.minimum(front[-1], back[-1]) + 1e-4 * contrast
    alpha = follow_colours(band, colours, noise, target, np.where(free, weight, np.float32(np.inf)))
    # Faint departures from what was believed before are more often texture than hair.
    haze = _SNAP + 0.4 * np.minimum(np.sqrt(doubt), 0.3)
    alpha = anchor + _shrink(alpha.clip(0, 1) - anchor, haze**2)
    if prior:
        alpha = hard + _shrink(alpha - hard, (haze * outward) ** 2)
    alpha[alpha < _SNAP], alpha[alpha > 1 - _SNAP] = 0, 1
    return _Belief(alpha, doubt, trust)


def _foreground(band: Band, sides: _Sides, alpha: Floats) -> Floats:
    """The object's colours, from the pure pixels that are nearest now that alpha is known."""
    colours, usable = sides.colours, sides.usable
    if not usable.any():
        return colours
    front, back = (
        np.nan_to_num(band.spread(np.vstack([colours, side[-1]]), usable & (alpha == pure)))
        for side, pure in ((sides.front, 1), (sides.back, 0))
    )
    # What the mixture leaves unexplained goes to each side by its share of the variance.
    floor = 0.1 * (front[-1] + back[-1]) + _TINY
    ours, theirs = front[-1] + floor, back[-1] + floor
    residual = colours - back[:-1] - alpha * (front[:-1] - back[:-1])
    gain = alpha * ours / (alpha**2 * ours + (1 - alpha) ** 2 * theirs)
    estimate: Floats = front[:-1] + np.minimum(gain, 2) * residual
    seen = colours[:, usable]
    return estimate.clip(seen.min(), seen.max())


def _square(vectors: Floats) -> Floats:
    lengths: Floats = np.einsum("cp,cp->p", vectors, vectors)
    return lengths


def _shrink(change: Floats, variance: Floats) -> Floats:
    """Nothing of a change within its deviation, and nearly all of a far larger one."""
    share: Floats = np.maximum(1 - variance / (change**2 + 1e-12), 0)
    return change * share
