"""Morphology and places of masks, in a few passes over bytes."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask

Bits = TypeVar("Bits", np.bool_, np.uint32)


def grown(mask: NDArray[Bits], reach: int | Sequence[int]) -> NDArray[Bits]:
    """`mask` with every pixel within `reach` of it along each axis. Integers are sets of bits."""
    mask = mask.copy()
    for axis, length in enumerate(reach if isinstance(reach, Sequence) else [reach] * mask.ndim):
        view, covered = mask.swapaxes(0, axis), 0
        while covered < length:
            step = min(covered + 1, length - covered)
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


def places_of(mask: Mask) -> NDArray[np.intp]:
    """The rows and columns of the True pixels, several times as fast as `np.nonzero`."""
    return np.array(np.divmod(np.flatnonzero(mask), mask.shape[1]))


def sampled_places(mask: Mask, count: int) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of roughly `count` True pixels, or of all if they are fewer."""
    places = np.flatnonzero(mask)
    # An even stride could keep to a few columns of a picture of even width.
    return np.unravel_index(places[:: len(places) // count | 1], mask.shape)


def pieces_of(mask: Mask, *, diagonal: bool = False) -> tuple[NDArray[np.integer[Any]], int]:
    """The connected pieces, numbered from 1, and their count."""
    from scipy import ndimage  # slow to import

    pieces, count = ndimage.label(mask, np.ones((3,) * mask.ndim) if diagonal else None)
    return pieces, count


def with_holes_filled(mask: Mask, largest: float = np.inf) -> Mask:
    """`mask` and the gaps that it encloses, up to an area."""
    gaps, _ = pieces_of(~mask)
    is_hole = np.bincount(gaps.ravel()) <= largest
    is_hole[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    filled: Mask = mask | is_hole[gaps]
    return filled
