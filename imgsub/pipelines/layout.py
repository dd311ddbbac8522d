"""Which axes of an array are colour, and the grey or RGB pictures that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import axis_index

ChannelAxis = int | Literal["auto"] | None


@dataclass(frozen=True)
class Layout:
    """The roles of an array's axes. Those without one are leading axes, which count places."""

    shape: tuple[int, ...]
    channel: int | None
    depth: int | None
    y: int
    x: int

    @classmethod
    def of(
        cls, shape: tuple[int, ...], channel_axis: ChannelAxis, depth_axis: ChannelAxis = None
    ) -> Self:
        """With "auto", a last axis up to 4 is colour, and depth is the last axis before y."""
        ndim = len(shape)
        if channel_axis == "auto":
            channel_axis = -1 if ndim > 2 and shape[-1] <= 4 else None
        if ndim < 2 + (channel_axis is not None) or 0 in shape:
            raise ValueError(
                f"image has shape {shape}; it needs a height and a width of at least 1, "
                "besides any channel axis"
            )
        channel = None if channel_axis is None else axis_index("channel_axis", channel_axis, ndim)
        *leading, y, x = (axis for axis in range(ndim) if axis != channel)
        if depth_axis == "auto":
            depth_axis = leading[-1] if leading else None
        depth = None if depth_axis is None else axis_index("depth_axis", depth_axis, ndim)
        if depth not in (None, *leading):
            raise ValueError(f"depth_axis is {depth_axis}, which holds rows, columns or channels")
        return cls(shape, channel, depth, y, x)

    @property
    def leading(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self._roles]

    @property
    def channels(self) -> int:
        return 1 if self.channel is None else self.shape[self.channel]

    @property
    def extent(self) -> tuple[int, ...]:
        """The lengths along (z, y, x)."""
        return tuple(1 if axis is None else self.shape[axis] for axis in self._roles[1:])

    def places(self) -> list[tuple[int, ...]]:
        """Every index into the leading axes."""
        return list(np.ndindex(*(self.shape[axis] for axis in self.leading)))

    def view(self, array: NDArray[Any]) -> NDArray[Any]:
        """The array, or any block of it, as (..., channel, z, y, x)."""
        moved = array.transpose(*self.leading, *(a for a in self._roles if a is not None))
        return moved[..., *(None if axis is None else slice(None) for axis in self._roles)]

    def planes(self, block: NDArray[Any]) -> NDArray[Any]:
        """A view of one place's block as (channel, z, y, x)."""
        return self.view(block).squeeze(tuple(range(len(self.leading))))

    def region(self, place: tuple[int, ...], spans: tuple[slice, ...]) -> tuple[slice, ...]:
        """The block of the array that holds all channels of `place` at `spans` along (z, y, x)."""
        parts = dict(zip(self._roles, (slice(0, self.channels), *spans), strict=True))
        parts |= {axis: slice(i, i + 1) for axis, i in zip(self.leading, place, strict=True)}
        return tuple(parts[axis] for axis in range(len(self.shape)))

    @property
    def _roles(self) -> tuple[int | None, ...]:
        return self.channel, self.depth, self.y, self.x


def channels_first(image: NDArray[Any], channel_axis: ChannelAxis) -> NDArray[Any]:
    """A view of `image` as (..., channel, y, x). With "auto", a last axis up to 4 is colour."""
    return Layout.of(image.shape, channel_axis).view(image)[..., 0, :, :]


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
