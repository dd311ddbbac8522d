"""The before/after picture."""

import numpy as np

from imgsub.files import Metadata, Picture
from imgsub.files.colour import opacity_of
from imgsub.files.shades import in_bytes, shown_range

_DIVIDER_WIDTH = 4


def side_by_side(before: Picture, after: Picture) -> Picture:
    """Both at full size in 8 bits, the original on the left. A stack shows its middle plane."""
    middle = tuple(length // 2 for length in before.planes.shape[:-3])
    halves = [np.atleast_3d(picture.pixels_with_nan()[middle]) for picture in (before, after)]
    if any(half.dtype != np.uint8 for half in halves):
        # Deep data rarely fills its type's range.
        shown = (0, 255) if before.samples.dtype == np.uint8 else shown_range(halves[0])
        halves = [in_bytes(half, *shown) for half in halves]
    if before.alpha is not None:
        alpha = np.rint(255 * opacity_of(before.alpha[middle])).astype(np.uint8)
        halves = [np.dstack([half, alpha]) for half in halves]
    left, right = halves
    divider = np.full((len(left), _DIVIDER_WIDTH, left.shape[-1]), 255, np.uint8)
    look = Metadata(icc=before.metadata.icc, png_chunks=before.metadata.png_chunks)
    return Picture.from_plane(np.hstack([left, divider, right]), look)
