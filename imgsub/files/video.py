"""Reading video, through FFmpeg."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from imgsub.files.clip import USUAL_RATE, Clip, Frame
from imgsub.files.picture import Picture, check_size
from imgsub.files.video_length import is_cut_short

# Only containers that hold their own frames: playlists, scripts and patterns of names are not
# here. FFmpeg gets an open file and no protocol, so it can open nothing itself.
_LOCAL_ONLY = {
    "format_whitelist": "apng,asf,avi,cine,dhav,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,"
    "mpeg,mpegts,mpegvideo,mxf,nut,obu,ogg,rm,ser,yuv4mpegpipe",
    "protocol_whitelist": "none",
}
# The EXIF orientation for the signs of a display matrix's two non-zero entries.
_KEEPING_AXES = {(False, False): 1, (True, False): 2, (True, True): 3, (False, True): 4}
_SWAPPING_AXES = {(False, False): 5, (False, True): 6, (True, True): 7, (True, False): 8}


@contextmanager
def open_video(path: Path) -> Iterator[Clip]:
    """The main video track, as grey or RGB; in 16 bits if it has more than 8."""
    with path.open("rb") as file:
        cut_short = is_cut_short(file)
        try:
            container = av.open(file, "r", container_options=_LOCAL_ONLY)
        except (av.FFmpegError, OSError) as error:
            cause = "truncated video" if cut_short else "damaged, or not a video that imgsub reads"
            raise ValueError(f"{cause} ({error.strerror})") from error
        with container:
            stream = _main_track(container)
            rate = _fraction(stream.guessed_rate or stream.average_rate or USUAL_RATE)
            decoded = _decoded(container, stream, cut_short=cut_short)
            aspect = _fraction(stream.sample_aspect_ratio or 1)
            yield Clip("video", _converted(decoded, _Clock(rate, container), aspect), (path,), rate)


def _fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _main_track(container: InputContainer) -> av.VideoStream:
    tracks = [
        track
        for track in container.streams.video
        if track.cctx and not track.disposition & Disposition.attached_pic
    ]
    if not tracks:
        raise ValueError("the file has no video track that imgsub can decode")
    track = max(tracks, key=lambda track: track.cctx.width * track.cctx.height)
    check_size((track.cctx.height, track.cctx.width))
    # With more threads, where a damaged video ends would depend on their number.
    track.cctx.thread_count = 1
    return track


def _decoded(
    container: InputContainer, stream: av.VideoStream, *, cut_short: bool
) -> Iterator[tuple[av.VideoFrame, float]]:
    """The frames up to the first damage, each with the share of the file that has been read."""
    size, position, started = container.size or 1, 0, False
    for packet in container.demux(stream):
        position = (position if packet.pos is None else packet.pos) + packet.size
        # A partial last packet, or the empty one that flushes frames from beyond a gap.
        if cut_short and (packet.is_corrupt or position >= size or not packet.size):
            break
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            if started or packet.is_keyframe:
                raise ValueError("the video is damaged or truncated") from error
            continue  # a recording of a stream begins before its first key frame
        for frame in frames:
            if frame.is_corrupt:
                raise ValueError("the video is damaged or truncated")
            started = True
            yield frame, min(position / size, 1)
    if cut_short:
        raise ValueError("the video is truncated")


def _converted(
    decoded: Iterator[tuple[av.VideoFrame, float]], clock: "_Clock", aspect: Fraction
) -> Iterator[Frame]:
    reformatter = VideoReformatter()
    orientation, format = 1, ""
    for frame, progress in decoded:
        if not format:
            orientation, format = _orientation(frame), _array_format(frame.format)
            aspect = 1 / aspect if orientation >= 5 else aspect
        pixels = reformatter.reformat(frame, format=format, threads=1).to_ndarray()
        upright = np.ascontiguousarray(Picture.from_plane(pixels).upright(orientation).samples)
        yield Frame(upright, progress, clock.time_of(frame), pixel_aspect=aspect)


class _Clock:
    """Times that start at 0 and rise, also where stamps are missing or jump back."""

    def __init__(self, rate: Fraction, container: InputContainer) -> None:
        # AVI stores no presentation times, and those that FFmpeg makes up can be out of order.
        self._stamp = "dts" if container.format.name == "avi" else "pts"
        self._usual_step = 1 / rate
        self._time = -self._usual_step
        self._origin: Fraction | None = None

    def time_of(self, frame: av.VideoFrame) -> Fraction:
        last, stamp = self._time, getattr(frame, self._stamp)
        self._time += self._usual_step
        if stamp is not None and frame.time_base:
            stated = stamp * _fraction(frame.time_base)
            if self._origin is None or stated - self._origin <= last:
                self._origin = stated - self._time
            self._time = stated - self._origin
        return self._time


def _array_format(format: av.VideoFormat) -> str:
    deep = max(component.bits for component in format.components) > 8
    if format.name.startswith(("gray", "mono", "ya")):
        return "gray16le" if deep else "gray"
    return "rgb48le" if deep else "rgb24"


def _orientation(frame: av.VideoFrame) -> int:
    """`frame.rotation` would miss the mirroring of a front camera."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    return _SWAPPING_AXES[b < 0, c < 0] if abs(b) > abs(a) else _KEEPING_AXES[a < 0, d < 0]
