"""A window at each scale: what patches are compared by, and which may be copied."""

import math
from typing import NamedTuple

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.patches.fields import SIZE, Sources
from imgsub.patches.pyramid import halve
from imgsub.pipelines.masks import grown
from imgsub.runtime.checks import Floats

# At the coarsest scale a hole is at most this deep, so that patches reach most of it from the rim.
_COARSEST_DEPTH = 9
# A scale needs this many sources, and this many for each pixel to fill.
_LEAST_SOURCES, _LEAST_SHARE = 32, 0.02
_MOST_SAMPLES = 1 << 14
# The weight of texture against colour, and how much of a scale's texture the next one inherits.
_TEXTURE, _INHERITED = 1.5, 0.6
# What a source made of doubtful pixels adds to a cost, as a share of it.
_DOUBT = 3.0
# A shift of this many depths doubles a cost.
_REACH_DEPTHS = 12


class Level(NamedTuple):
    """Colour planes, and at all scales but the finest, two of texture.

    Pixels that are `unknown` but not `own` are another window's, and count for nothing.
    """

    planes: Floats
    unknown: Mask
    own: Mask
    sources: Sources


def halvings_for(depth: int) -> int:
    return max(0, math.ceil(math.log2(depth / _COARSEST_DEPTH)))


def pyramid(planes: Floats, unknown: Mask, own: Mask, doubtful: Mask, halvings: int) -> list[Level]:
    """The scales that have enough sources, finest first. A cell is unknown if any part of it is."""
    levels: list[Level] = []
    channels, doubt = len(planes), doubtful.astype(np.float32)
    for scale in range(halvings + 1):
        if scale:
            planes, doubt = _halved_with_texture(planes, channels, unknown), halve(doubt)
            unknown, own = (halve(mask.astype(np.float32)) > 0 for mask in (unknown, own))
        if min(unknown.shape) < SIZE:
            break
        # With a rim of one pixel, a source has all its gradients too.
        allowed = ~over_patches(grown(unknown, 1))
        places = np.flatnonzero(allowed)
        if len(places) < max(_LEAST_SOURCES, _LEAST_SHARE * np.count_nonzero(own)):
            break
        samples = np.unravel_index(places[:: len(places) // _MOST_SAMPLES | 1], allowed.shape)
        factors = 1 + over_patches(doubt) * np.float32(_DOUBT / SIZE**2)
        factors[~allowed] = np.inf
        reach = float(_REACH_DEPTHS * _COARSEST_DEPTH * 2 ** (halvings - scale))
        sources = Sources(factors, np.stack(samples, axis=1).astype(np.int32), reach)
        levels.append(Level(np.ascontiguousarray(planes), unknown, own, sources))
    return levels


def over_patches(plane: np.ndarray) -> np.ndarray:
    """The sum over the patch at each corner; for a mask, whether any pixel is set."""
    for step in (1, 2, 4):
        plane = plane[step:] + plane[:-step]
        plane = plane[:, step:] + plane[:, :-step]
    return plane


def _halved_with_texture(planes: Floats, channels: int, unknown: Mask) -> Floats:
    """Halving blurs texture away, so the size of the gradients is kept (Newson et al. 2014)."""
    grey = planes[:channels].mean(axis=0)
    texture = np.zeros((2, *grey.shape), np.float32)
    for size, values, gone in ((texture[0], grey, unknown), (texture[1].T, grey.T, unknown.T)):
        # Differences stay within a 2×2 cell, which is known or unknown as a whole.
        size[:-1:2] = np.abs(values[1::2] - values[:-1:2])
    halved = halve(texture) * np.float32(2 * _TEXTURE * math.sqrt(channels))
    if len(planes) > channels:
        halved = halved * np.float32(1 - _INHERITED) + halve(planes[channels:]) * np.float32(
            _INHERITED
        )
    return np.concatenate([halve(planes[:channels]), halved])
