"""The caller's frames: checked, read ahead, and put in the form that kernels take."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.patches.pyramid import fill_gaps
from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.runtime.checks import Floats, real_array

_LOOK_AHEAD_BYTES = 400_000_000
_MOST_CHANNELS = 16
# Values from this size on mark gaps.
_HUGE = 1e30


def checked(frames: Iterable[ArrayLike], channel_axis: ChannelAxis) -> Iterator[NDArray[Any]]:
    """The frames as arrays, as long as they are pictures of one shape and dtype."""
    first = None
    for number, given in enumerate(frames):
        frame = real_array(f"frame {number}", given)
        if first is None:
            first, planes = (frame.shape, frame.dtype), channels_first(frame, channel_axis)
            if planes.ndim != 3 or len(planes) > _MOST_CHANNELS:
                raise ValueError(
                    f"frame 0 has shape {frame.shape}; it must be one picture, of at most "
                    f"{_MOST_CHANNELS} channels"
                )
        if (frame.shape, frame.dtype) != first:
            raise ValueError(
                f"frame {number} is {frame.dtype} of shape {frame.shape}, "
                f"but those before are {first[1]} of shape {first[0]}"
            )
        yield frame


def read_ahead(
    source: Iterator[NDArray[Any]], count: int
) -> tuple[deque[NDArray[Any]], Exception | None]:
    """Copies of up to `count` frames, and the error that stopped them, if any."""
    ahead: deque[NDArray[Any]] = deque()
    try:
        for frame in source:
            # A camera may hand over the same buffer every time.
            ahead.append(frame.copy())
            if len(ahead) == count or len(ahead) * frame.nbytes >= _LOOK_AHEAD_BYTES:
                break
    except Exception as error:
        return ahead, error
    return ahead, None


def resumed(
    ahead: deque[NDArray[Any]], error: Exception | None, source: Iterator[NDArray[Any]]
) -> Iterator[NDArray[Any]]:
    """The frames read `ahead`, each let go as it is used, and then the `error` or the rest."""
    while ahead:
        yield ahead.popleft()
    if error:
        raise error
    yield from source


def usable(frame: NDArray[Any], channel_axis: ChannelAxis, plate: Floats | None) -> NDArray[Any]:
    """`frame` as C-ordered (y, x, channel) in a type that kernels take, with its gaps filled."""
    pixels = channels_first(frame, channel_axis).transpose(1, 2, 0)
    if plate is not None and pixels.shape != plate.shape:
        raise ValueError(
            f"the frames' height, width and channels are {pixels.shape}, "
            f"but the model was learnt on {plate.shape}"
        )
    if pixels.dtype in (np.uint8, np.uint16):
        return np.require(pixels, requirements=["C", "W"])
    with np.errstate(over="ignore"):
        pixels = np.array(pixels, np.float32, order="C")
    if not -_HUGE < pixels.min() <= pixels.max() < _HUGE:
        known = np.abs(pixels) < _HUGE
        pixels[~known] = np.nan
        filling = (
            fill_gaps(pixels.transpose(2, 0, 1)).transpose(1, 2, 0) if plate is None else plate
        )
        np.copyto(pixels, filling, where=~known)
    return pixels
