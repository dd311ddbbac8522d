"""`subtract_background`: frames in, one result a frame out, in constant memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.foreground import Foreground
from imgsub.pipelines.background.frames import checked, read_ahead, resumed, usable
from imgsub.pipelines.background.lighting import Light
from imgsub.pipelines.background.model import BackgroundModel, Knowledge
from imgsub.pipelines.background.plates import relight
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.background.start import first_knowledge
from imgsub.pipelines.background.tracker import Tracker
from imgsub.pipelines.layout import ChannelAxis, channels_first
from imgsub.pipelines.options import Penalty, VideoQuality
from imgsub.runtime.checks import Floats, non_negative, one_of, whole_number

# Larger frames are averaged down to about this many cells.
_CELLS = {"balanced": 250_000, "fast": 60_000}
# How many of the frames that were read ahead are learnt from.
_SAMPLES = {"balanced": 24, "fast": 16}


@dataclass(frozen=True)
class FrameResult:
    """`mask` is True on what moves in `frame`."""

    mask: Mask
    frame: NDArray[Any]
    _render: Callable[[], NDArray[Any]] = field(repr=False)

    @cached_property
    def background(self) -> NDArray[Any]:
        """The empty scene under this frame's light, in the frame's dtype and shape."""
        return self._render()


def subtract_background(
    frames: Iterable[ArrayLike],
    *,
    quality: VideoQuality = "balanced",
    penalty: Penalty = "structured",
    sensitivity: float = 1.0,
    look_ahead: int = 300,
    model: BackgroundModel | None = None,
    frozen: bool = False,
    channel_axis: ChannelAxis = "auto",
) -> Iterator[FrameResult]:
    """One result for each frame of a fixed camera, with `.mask`, `.background` and `.frame`.

    If `frames` raises an error, or a frame has another shape, the results so far come first.

    Args:
        frames: Grey or colour pictures of one shape, dtype and range. NaN is background.
        quality: "fast" works at half the size, and does not finish the mask with a cut.
        penalty: "l1" judges each pixel alone, to show what the structure buys.
        sensitivity: Above 1 finds fainter objects, and more ripples.
        look_ahead: The most frames to read before the first result, to learn the scene from.
        model: Learnt and updated in place. One that knows a scene needs no look ahead.
        frozen: Do not update the model once it has started.
        channel_axis: Of one frame; "auto" takes a last axis of up to 4 for colour.

    >>> frames = np.zeros((10, 40, 60), np.uint8)
    >>> for time, frame in enumerate(frames):
    ...     frame[10:20, 5 * time : 5 * time + 10] = 200
    >>> first = next(subtract_background(frames))
    >>> int(first.mask.sum()), int(first.background.max())
    (100, 0)
    """
    one_of("quality", quality, get_args(VideoQuality))
    one_of("penalty", penalty, get_args(Penalty))
    whole_number("look_ahead", look_ahead, 1)
    non_negative("sensitivity", sensitivity)
    if isinstance(frames, str | bytes) or not isinstance(frames, Iterable):
        raise ValueError(f"frames must be pictures, not {frames!r}; read_frames reads a file")
    kept = model or BackgroundModel()

    def results() -> Iterator[FrameResult]:
        source = checked(frames, channel_axis)
        if kept.knowledge is None:
            ahead, error = read_ahead(source, look_ahead)
            source = resumed(ahead, error, source)
            if ahead:
                picks = np.linspace(0, len(ahead) - 1, min(len(ahead), _SAMPLES[quality])).round()
                samples = [usable(ahead[int(pick)], channel_axis, None) for pick in picks]
                kept.knowledge = first_knowledge(samples, _CELLS[quality])
                del samples
        tracker = None
        for frame in source:
            known = cast(Knowledge, kept.knowledge)
            if tracker is None:
                foreground = Foreground(known.ages.shape, known.sensor, penalty, quality)
                tracker = Tracker(known, foreground, sensitivity, frozen=frozen)
            plate = known.plate
            mask, light = tracker.step(usable(frame, channel_axis, plate))
            if tracker.upset.is_lasting:
                recent, tracker = tracker.upset.frames, None
                kept.knowledge = first_knowledge(recent, _CELLS[quality])
                del recent
            render = partial(_background_like, frame, channel_axis, plate, light, known.sensor)
            yield FrameResult(mask, frame, render)

    return results()


def _background_like(
    frame: NDArray[Any], channel_axis: ChannelAxis, plate: Floats, light: Light, sensor: Sensor
) -> NDArray[Any]:
    background = np.empty(frame.shape, frame.dtype)
    relight(plate, light, sensor, channels_first(background, channel_axis))
    return background
