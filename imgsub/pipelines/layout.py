"""Which axes of an array are colour, and the grey or RGB pictures that it holds."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import axis_index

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
    return np.moveaxis(image, axis_index("channel_axis", channel_axis, image.ndim), -3)


def depth_last(
    planes: NDArray[Any], ndim: int, channel_axis: ChannelAxis, depth_axis: ChannelAxis
) -> NDArray[Any]:
    """From `channels_first` of an image of `ndim` axes, a view as (..., channel, z, y, x).

    With "auto", depth is the last axis before y. Without a depth axis, z has length 1.
    """
    leading = planes.ndim - 3
    if depth_axis is None or (depth_axis == "auto" and not leading):
        return planes[..., None, :, :]
    depth = leading - 1
    if depth_axis != "auto":
        axes = list(range(ndim))
        if planes.ndim == ndim:
            del axes[-1 if channel_axis in ("auto", None) else int(channel_axis)]
        if (axis := axis_index("depth_axis", depth_axis, ndim)) not in axes[:leading]:
            raise ValueError(f"depth_axis is {depth_axis}, which holds rows, columns or channels")
        depth = axes.index(axis)
    return np.moveaxis(planes, depth, -3)


def channel_groups(planes: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Split (channel, z, y, x) into RGB and single channels, as (those to read, those to write).

    The first three of three or four channels are RGB. If they are equal they are one grey picture,
    and if one is blank they are separate stains.
    """
    first = 0
    if len(planes) in (3, 4):
        if _all_equal(planes[0], planes[1]) and _all_equal(planes[0], planes[2]):
            first = 3
            yield slice(1), slice(3)
        elif not any(_all_equal(plane, plane[:1, :1, :1]) for plane in planes[:3]):
            first = 3
            yield slice(3), slice(3)
    for channel in range(first, len(planes)):
        yield slice(channel, channel + 1), slice(channel, channel + 1)


def _all_equal(plane: NDArray[Any], other: NDArray[Any]) -> bool:
    # Row by row, since most pictures differ in the first.
    twin = np.broadcast_to(other, plane.shape)
    rows = np.ndindex(plane.shape[:-1])
    return all(np.array_equal(plane[row], twin[row], equal_nan=True) for row in rows)
