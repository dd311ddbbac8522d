"""Morphology of 2-D masks, in a few passes over bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask


def grown(mask: Mask, reach: int) -> Mask:
    """`mask` with every pixel within `reach` of it along both axes."""
    mask = mask.copy()
    for view in (mask, mask.T):
        covered = 0
        while covered < reach:
            step = min(covered + 1, reach - covered)
            view[step:] |= view[:-step]
            view[:-step] |= view[step:]
            covered += step
    return mask


def on_borders(labels: NDArray[Any]) -> Mask:
    """The pixels next to one of another label."""
    mask = np.zeros(labels.shape, bool)
    for view, marked in ((labels, mask), (labels.T, mask.T)):
        differs = view[1:] != view[:-1]
        marked[1:] |= differs
        marked[:-1] |= differs
    return mask


def with_holes_filled(mask: Mask, largest: float = np.inf) -> Mask:
    """`mask` and the gaps that it encloses, up to an area."""
    from scipy import ndimage  # slow to import

    gaps, _ = ndimage.label(~mask)
    is_hole = np.bincount(gaps.ravel()) <= largest
    is_hole[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    filled: Mask = mask | is_hole[gaps]
    return filled
