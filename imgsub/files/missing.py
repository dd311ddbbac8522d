"""Which pixels of a picture are missing: by their colour or their transparency.

Masks are boolean (..., Y, X), and broadcast over the picture's planes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.picture import Picture

Mask = NDArray[np.bool_]

# Editors and codecs leave opaque areas a level or two short.
_NEARLY_OPAQUE = 0.98
# How far JPEG moves the channels of broad paint, and the share of chroma that thin strokes lose.
_JPEG_TOLERANCE, _CHROMA_LOST = 48, 0.55
_JPEG_REACH = 16
_LUMA = (0.299, 0.587, 0.114)


def erased(alpha: NDArray[Any]) -> Mask:
    """Where a picture is more transparent than at its most opaque.

    Partly transparent pixels count: a soft eraser leaves the edge of what it removed in them.
    """
    return np.asarray(~(alpha > _NEARLY_OPAQUE * np.nan_to_num(alpha).max()))


def coloured(picture: Picture, colour: Sequence[float], tolerance: float) -> Mask:
    """Where every channel is within `tolerance` of `colour`: one value, or R, G and B."""
    planes = picture.planes[..., : 3 if picture.channel_axis else 1]
    mask = np.ones(planes.shape[:-1], bool)
    for channel in range(3):
        values, wanted = planes[..., channel % planes.shape[-1]], colour[channel % len(colour)]
        with np.errstate(over="ignore"):  # floats compare in their own precision
            mask &= (wanted - tolerance <= values) & (values <= wanted + tolerance)
    return mask


def coloured_in_jpeg(picture: Picture, colour: Sequence[float]) -> Mask:
    """Like `coloured`, for 8-bit paint that went through JPEG.

    That blurs colour far more than brightness. So near clear paint, pixels also count that are as
    bright as it and have about half its chroma or more.
    """
    mask = coloured(picture, colour, _JPEG_TOLERANCE)
    if picture.channel_axis:
        near, paint = with_discs(mask, _JPEG_REACH) & ~mask, np.resize(colour, 3).astype("f4")
        errors = picture.planes[near][:, :3] - paint
        is_as_bright = np.abs(errors @ _LUMA) <= _JPEG_TOLERANCE
        # The deviation over the channels measures chroma.
        mask[near] = is_as_bright & (errors.std(axis=1) < _CHROMA_LOST * paint.std())
    return mask


def with_discs(mask: Mask, radius: int) -> Mask:
    """The mask with a disc round each pixel, in its own plane. Radius 1 takes all 8 neighbours.

    >>> int(with_discs(np.pad([[True]], 3), 2).sum())
    21
    """
    height, width = mask.shape[-2:]
    result, rows, reach = mask.copy(), mask.copy(), 0
    for down in range(min(radius, height - 1), -1, -1):
        while reach < min(math.isqrt(radius * (radius + 1) - down**2), width):
            rows[..., 1:] |= rows[..., :-1].copy()
            rows[..., :-1] |= rows[..., 1:].copy()
            reach += 1
        result[..., down:, :] |= rows[..., : height - down, :]
        result[..., : height - down, :] |= rows[..., down:, :]
    return result
