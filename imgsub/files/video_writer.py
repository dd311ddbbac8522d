"""Writing video, through FFmpeg."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from imgsub.files.atomic import atomic_write

_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
_TICKS_A_SECOND = 90_000  # at least: a frame at the usual rate takes a whole number of them
_BT709 = 1
# For each layout of an array: its name in FFmpeg, and the one that FFV1 stores it in.
_PIXEL_FORMATS = {
    ("uint8", ()): ("gray", "gray"),
    ("uint16", ()): ("gray16le", "gray16le"),
    ("uint8", (3,)): ("rgb24", "bgr0"),
    ("uint16", (3,)): ("rgb48le", "gbrp16le"),
}
_VIEWING = {"crf": "18", "preset": "superfast", "tune": "zerolatency"}  # no frames held back
_EXACT = {"qp": "0", "preset": "ultrafast"}


def holds_losslessly(pixels: NDArray[Any]) -> bool:
    """Whether an .mkv or .avi file can hold such frames. The others hold 8-bit grey."""
    return (pixels.dtype.name, pixels.shape[2:]) in _PIXEL_FORMATS


@contextmanager
def video_writer(
    path: Path,
    like: NDArray[Any],
    rate: Fraction,
    *,
    pixel_aspect: Fraction = Fraction(1),
    lossless: bool,
    overwrite: bool,
) -> Iterator[Callable[[NDArray[Any], Fraction], None]]:
    """Yield a function that takes a frame shaped as `like` and its time in seconds.

    The file appears when the block ends. Unless it is `lossless` it is H.264 as any player takes
    it, which needs even sides: an odd one gets its last row or column twice.
    """
    kind = _CONTAINERS[path.suffix.lower()]
    given, stored = _PIXEL_FORMATS[like.dtype.name, like.shape[2:]]
    padding = [(0, 0 if lossless else side % 2) for side in like.shape[:2]] + [(0, 0)]
    # AVI has no timestamps: it counts frames, and marks those that are skipped.
    ticks = rate.numerator * math.ceil(_TICKS_A_SECOND / rate.numerator)
    tick = 1 / Fraction(rate if kind == "avi" else ticks)
    options = {"fflags": "+bitexact"}  # no random identifiers, so that runs give the same bytes
    with (
        _as_os_errors(),
        atomic_write(path, overwrite=overwrite) as file,
        av.open(file, "w", kind, container_options=options) as container,
    ):
        stream: av.VideoStream
        if lossless and kind in ("matroska", "avi"):
            stream = container.add_stream("ffv1", rate, {"level": "1"})  # fits any size
        else:
            stream = container.add_stream("libx264", rate, _EXACT if lossless else _VIEWING)
        codec = stream.cctx
        codec.height, codec.width = (like.shape[axis] + padding[axis][1] for axis in (0, 1))
        codec.pix_fmt = stored if lossless else "yuv420p"
        codec.color_range = ColorRange.JPEG if lossless else ColorRange.MPEG
        if not lossless:
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.time_base, codec.sample_aspect_ratio = tick, pixel_aspect
        codec.thread_count = 1  # the bytes would depend on their number
        reformatter = VideoReformatter()
        last_stamp = -1

        @_as_os_errors()
        def write(pixels: NDArray[Any], time: Fraction) -> None:
            nonlocal last_stamp
            if pixels.shape[:2] != (codec.height, codec.width):
                pixels = np.pad(pixels, padding[: pixels.ndim], "edge")
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), given)
            frame.color_range = ColorRange.JPEG
            frame = reformatter.reformat(
                frame,
                format=codec.pix_fmt,
                dst_colorspace=None if lossless else Colorspace.ITU709,
                dst_color_range=codec.color_range,
                threads=1,
            )
            last_stamp = max(round(time / tick), last_stamp + 1)
            frame.pts, frame.time_base = last_stamp, tick
            mux(stream.encode(frame))

        def mux(packets: list["av.Packet[Any]"]) -> None:
            for packet in packets:
                # Without a duration, the last frame is shown for no time, or dropped.
                packet.duration = max(round(1 / rate / tick), 1)
                container.mux(packet)

        yield write
        mux(stream.encode(None))


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error
