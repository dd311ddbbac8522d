"""From frames of any dtype, range and size to the grid and units that the model works in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.grids import mixed_means
from imgsub.runtime.checks import Floats

_LUMA_CHROMA = np.array([[0.3, 0.59, 0.11], [0.5, -0.42, -0.08], [-0.17, -0.33, 0.5]])

#: The range ends at this many times that of the darker nine tenths.
HIGHLIGHTS = 3
# The range holds at least this many steps of rounding or noise.
_STEPS = 64


def thumbnails(frames: Sequence[NDArray[Any]]) -> Floats:
    """The same 2000 or so pixels of each (y, x, channel) frame."""
    stride = max(1, round((math.prod(frames[0].shape[:2]) / 2000) ** 0.5))
    return np.array([frame[::stride, ::stride] for frame in frames], float)


def _step(dtype: np.dtype[Any], sample: Floats) -> float:
    """What the values are multiples of, also if 8-bit ones were widened or divided by 255."""
    if dtype == np.uint8:
        return 1
    for step in (257, 1) if sample.max() > 1 or dtype == np.uint16 else (1 / 255,):
        counts = sample / step
        if np.abs(counts - np.rint(counts)).max() < 1e-3 < np.abs(counts).max():
            return step
    return 0


@dataclass(frozen=True)
class Sensor:
    """Cells of `cell`×`cell` pixels hold luma and chroma of ``(value − origin) · scale``."""

    channels: int
    cell: int
    origin: float
    scale: float
    is_grey: bool  # even if saved as RGB
    dimmest: float  # the least share of the range that rounding leaves usable

    @classmethod
    def suiting(cls, frames: Sequence[NDArray[Any]], most_cells: int) -> Self:
        """Units in which the bulk of these (y, x, channel) frames spans about 255 levels."""
        height, width, channels = frames[0].shape
        sample = thumbnails(frames)
        # A fourth channel that never varies is alpha, and says nothing of the range.
        sample = sample[..., :3] if channels == 4 and not np.ptp(sample[..., 3]) else sample
        low, bulk, high = np.quantile(sample, [0.001, 0.9, 0.999])
        is_grey = np.ptp(sample[..., :3], axis=-1).mean() <= 0.004 * (high - low)
        jitter = np.abs(np.diff(sample, axis=0)) if len(sample) > 1 else 0
        noise, step = float(np.median(jitter)), _step(frames[0].dtype, sample)
        # Lamps and glints must not drown the rest, unless there is nothing else.
        if bulk > low:
            high = min(high, low + max(HIGHLIGHTS * (bulk - low), _STEPS * max(noise, step)))
        # Lighting scales values from their true zero, so that is kept unless the detail of deep
        # data would be lost beside the offset.
        span = max(high - low, _STEPS * noise, 255 * step)
        origin = low if low < 0 else min(max(high - span, 0), low) if span else 0
        high = high if high > origin else max(float(frame.max()) for frame in frames)
        # Without noise to dither it, a single step of a dark clip would pass for an object.
        least_span = step * (_STEPS if noise < step else _STEPS / 4)
        scale = float(255 / (max(high - origin, least_span) or 1))
        cell = math.ceil((height * width / most_cells) ** 0.5)
        return cls(channels, cell, float(origin), scale, bool(is_grey), least_span * scale / 255)

    @property
    def colours(self) -> int:
        """How many channels carry anything."""
        return 1 if self.is_grey else self.channels

    @cached_property
    def mixing(self) -> Floats:
        """From a frame's channels to the grid's."""
        mixing = np.eye(self.channels)
        if self.channels in (3, 4):
            mixing[:3, :3] = _LUMA_CHROMA
        return (mixing * self.scale).astype(np.float32)

    @cached_property
    def unmixing(self) -> Floats:
        """The inverse of `mixing`."""
        return np.linalg.inv(self.mixing)

    def observe(self, frame: NDArray[Any]) -> Floats:
        """A C-ordered frame as (channel, y, x) on the grid."""
        return mixed_means(frame, self.cell, self.mixing, self.origin)

    def to_values(self, planes: Floats) -> Floats:
        """Differences on the grid in the frames' own channels and units."""
        values: Floats = np.einsum("ij,jyx->iyx", self.unmixing, planes)
        return values
