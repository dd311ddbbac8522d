"""A window at each scale: what patches are compared by, and which may be copied."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.patches.fields import SIZE, Sources
from imgsub.patches.pyramid import halve
from imgsub.patches.tiles import Region
from imgsub.pipelines.boxes import bounds, widened
from imgsub.pipelines.inpaint.holes.windows import depths
from imgsub.pipelines.masks import grown, sampled_places
from imgsub.runtime.checks import Floats

# The depth of a hole at its coarsest scale: the aim, and the most that patches can grow through.
_COARSEST_DEPTH, _MOST_DEPTH = 8, 80
# A scale needs this many sources, and this many for each pixel to fill.
_LEAST_SOURCES, _LEAST_SHARE = 32, 0.02
# A cell counts as known if others' holes leave this share of it.
_LEAST_COVER = 0.7
_SAMPLES = 1 << 14
# The weight of texture against colour, and how much of a scale's texture the next one inherits.
_TEXTURE, _INHERITED = 2.5, 0.6
# What a source made of doubtful pixels adds to a cost, as a share of it.
_DOUBT = 3.0
# Votes are blurred, and so match flat sources too well. Costs fall with this power of variance.
_VARIED = 0.1
# A sideways shift of this many cells of the coarsest scale doubles a cost.
_REACH = 16


class Level(NamedTuple):
    """Colour planes, and at all scales but the finest, two of texture.

    `box` holds the patches that touch the hole, and `depths` covers it. Pixels that are `unknown`
    at depth 0 are another window's, and count for nothing.
    """

    planes: Floats
    unknown: Mask
    box: Region
    depths: NDArray[np.int32]
    sources: Sources


def halvings_for(depth: int) -> int:
    return max(0, math.ceil(math.log2(depth / _COARSEST_DEPTH)))


def pyramid(
    planes: Floats,
    unknown: Mask,
    own: Mask,
    doubtful: Mask,
    halvings: int,
    tick: Callable[[], None],
) -> list[Level]:
    """The scales that have enough sources, finest first, or none if patches cannot fill `own`.

    `planes` is 0 where `unknown`, and the finest level shares it.
    """
    levels: list[Level] = []
    channels, doubt, cover = len(planes), doubtful.astype(np.float32), (~unknown).astype(np.float32)
    for scale in range(halvings + 1):
        if scale:
            planes = _halved_with_texture(planes, channels, unknown)
            doubt, cover, own = halve(doubt), halve(cover), halve(own.astype(np.float32)) > 0
            unknown = own | (cover < _LEAST_COVER)
        box = widened(bounds(own), SIZE - 1, own.shape)
        # With a rim of one pixel, a source has all its gradients too.
        allowed = ~over_patches(grown(unknown, 1))
        needed = max(_LEAST_SOURCES, _LEAST_SHARE * np.count_nonzero(own))
        if np.count_nonzero(allowed) < needed or unknown[box].all():
            break
        tick()
        sources = _sources(planes[:channels], allowed, doubt, _REACH * 2.0 ** (halvings - scale))
        tick()
        levels.append(Level(planes, unknown, box, depths(unknown[box]) * own[box], sources))
    return levels if levels and levels[-1].depths.max() <= _MOST_DEPTH else []


def over_patches(plane: NDArray[Any]) -> NDArray[Any]:
    """The sum over the patch at each corner; for a mask, whether any pixel is set."""
    for step in (1, 2, 4):
        plane = plane[step:] + plane[:-step]
        plane = plane[:, step:] + plane[:, :-step]
    return plane


def _sources(colours: Floats, allowed: Mask, doubt: Floats, reach: float) -> Sources:
    grey = colours.mean(axis=0)
    factors = np.maximum(over_patches(grey * grey) - over_patches(grey) ** 2 / SIZE**2, 0)
    factors += 0.1 * factors.mean(where=allowed) + np.float32(1e-12)
    factors **= -_VARIED
    if doubt.any():
        factors *= 1 + over_patches(doubt) * (_DOUBT / SIZE**2)
    factors[~allowed] = np.inf
    samples = sampled_places(allowed, _SAMPLES)
    return Sources(np.ascontiguousarray(factors), np.array(samples, np.int32).T.copy(), reach)


def _halved_with_texture(planes: Floats, channels: int, unknown: Mask) -> Floats:
    """Means of known pixels, and the size of the gradients that they blur (Newson et al. 2014)."""
    known = ~unknown
    cover = np.maximum(halve(known.astype(np.float32)), 0.25)
    halved = np.zeros((channels + 2, *cover.shape), np.float32)
    for small, plane in zip(halved, planes, strict=False):
        small[:] = halve(plane * known) / cover
    grey, is_first = planes[:channels].mean(axis=0), len(planes) == channels
    gain = _TEXTURE * math.sqrt(channels) * (2 if is_first else 2 * (1 - _INHERITED))
    for axis, texture in enumerate(halved[channels:]):
        sizes = np.zeros_like(grey)
        size, values, valid = (array.swapaxes(0, axis) for array in (sizes, grey, known))
        size[:-1:2] = np.abs(values[1::2] - values[:-1:2]) * (valid[1::2] & valid[:-1:2])
        texture *= _INHERITED
        texture += halve(sizes) * gain
    return halved
