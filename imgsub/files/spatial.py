"""A picture as one plane or volume with its channels last, and where it shows nothing."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.picture import Picture


def spatial_pixels(picture: Picture) -> NDArray[Any]:
    """The pixels as (Y, X, channel) or (depth, Y, X, channel), with NaN for no-data.

    Raises ValueError if the picture has further axes, such as time.
    """
    return _spatial(picture, picture.pixels_with_nan())


def hidden_pixels(picture: Picture) -> NDArray[np.bool_]:
    """True where a pixel is transparent or has no data, as (Y, X) or (depth, Y, X)."""
    pixels = spatial_pixels(picture)
    hidden = np.zeros(pixels.shape[:-1], bool)
    if pixels.dtype.kind == "f":
        for channel in np.moveaxis(np.isfinite(pixels), -1, 0):  # `all` is slow on a short axis
            hidden |= ~channel
    if picture.alpha is not None:
        hidden |= ~(_spatial(picture, picture.alpha) > 0).all(axis=-1)
    return hidden


def _spatial(picture: Picture, pixels: NDArray[Any]) -> NDArray[Any]:
    leading = [axis for axis in picture.axes if axis not in "YXS"]
    depth = picture.depth_axis
    for axis, (letter, length) in enumerate(zip(leading, pixels.shape, strict=False)):
        if length > 1 and letter != "C" and axis != depth:
            raise ValueError(
                f"axis {letter} of {picture.axes} counts {length} separate pictures; "
                "save them one to a file, or name it Z (depth) or C (channels) with --axes"
            )
    space = [len(leading), len(leading) + 1]
    if depth is not None and pixels.shape[depth] > 1:
        space.insert(0, depth)
    moved = np.moveaxis(pixels, space, range(len(space)))
    return moved.reshape(*moved.shape[: len(space)], math.prod(moved.shape[len(space) :]))
