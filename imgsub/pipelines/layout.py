"""Which axes of an array are colour, and the grey or RGB pictures that it holds."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

ChannelAxis = int | Literal["auto"] | None


def channels_first(image: NDArray[Any], channel_axis: ChannelAxis) -> NDArray[Any]:
    """A view of `image` as (..., channel, y, x). With "auto", a last axis up to 4 is colour."""
    if channel_axis == "auto":
        channel_axis = -1 if image.ndim > 2 and image.shape[-1] <= 4 else None
    if image.ndim < 2 + (channel_axis is not None) or not image.size:
        raise ValueError(
            f"image has shape {image.shape}; it needs a height and a width of at least 1, "
            "besides any channel axis"
        )
    if channel_axis is None:
        return image[..., None, :, :]
    if not isinstance(channel_axis, Integral) or not -image.ndim <= channel_axis < image.ndim:
        raise ValueError(
            f'channel_axis must be "auto", None or an axis of shape {image.shape}, '
            f"not {channel_axis!r}"
        )
    return np.moveaxis(image, channel_axis, -3)


def channel_groups(planes: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Split (channel, y, x) into RGB and single channels, as (those to read, those to write).

    The first three of three or four channels are RGB. If they are equal they are one grey picture,
    and if one is blank they are separate stains.
    """
    first = 0
    if len(planes) in (3, 4):
        if _all_equal(planes[0], planes[1]) and _all_equal(planes[0], planes[2]):
            first = 3
            yield slice(1), slice(3)
        elif not any(_all_equal(plane, plane[:1, :1]) for plane in planes[:3]):
            first = 3
            yield slice(3), slice(3)
    for channel in range(first, len(planes)):
        yield slice(channel, channel + 1), slice(channel, channel + 1)


def _all_equal(plane: NDArray[Any], other: NDArray[Any]) -> bool:
    # Row by row, since most pictures differ in the first.
    rows = zip(plane, np.broadcast_to(other, plane.shape), strict=True)
    return all(np.array_equal(row, twin, equal_nan=True) for row, twin in rows)
