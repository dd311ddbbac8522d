"""Which parts of a mask are holes. The rest are thin gaps."""

import math

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import grown, pieces_of

# A hole has a pixel that is more than this far from any known one.
_DEPTH = 8
# It takes in the parts joined to it that are deeper than this, and their ragged rim.
_ARM_DEPTH = 4
# Known pixels are strewn if this share of their neighbours is missing.
_STREWN = 0.2


def thick_parts(missing: Mask) -> Mask:
    """The thick parts of the mask. Where little is known anywhere, wide gaps are mere chance."""
    beside = np.count_nonzero(missing[:, 1:] != missing[:, :-1])
    density = beside / (2 * np.count_nonzero(~missing) + 1)
    chance_area = 20 / -math.log(min(max(density, 0.01), 0.999))
    depth = max(_DEPTH, math.ceil(chance_area**0.5 / 2))
    cores = ~grown(~missing, depth)
    if not cores.any():
        return cores
    if density >= _STREWN:
        # Known pixels would stand out from the copied patches, so the hole stops short of them.
        return grown(cores, depth)
    # Where a stroke narrows or tapers, it would otherwise turn from texture to a blur.
    arms, count = pieces_of(~grown(~missing, _ARM_DEPTH), diagonal=True)
    is_joined = np.zeros(count + 1, bool)
    is_joined[arms[cores]] = True
    joined: Mask = is_joined[arms]
    return grown(joined, _ARM_DEPTH + 2) & missing
