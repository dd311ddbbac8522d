"""From frames of any dtype, range and size to the grid and units that the model works in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.background.grids import mixed_means
from imgsub.runtime.checks import Floats

_LUMA_CHROMA = np.array([[0.3, 0.59, 0.11], [0.5, -0.42, -0.08], [-0.17, -0.33, 0.5]])


@dataclass(frozen=True)
class Sensor:
    """Cells of `cell`×`cell` pixels hold luma and chroma of ``(value − origin) · scale``."""

    channels: int
    cell: int
    origin: float
    scale: float
    is_grey: bool  # even if saved as RGB

    @classmethod
    def suiting(cls, frames: Sequence[NDArray[Any]], most_cells: int) -> Self:
        """Units in which the range of these (y, x, channel) frames is about 255."""
        height, width, channels = frames[0].shape
        stride = max(1, round((height * width / 2000) ** 0.5))
        sample = np.array([frame[::stride, ::stride] for frame in frames], float)
        low, high = np.quantile(sample, [0.001, 0.999])
        is_grey = np.ptp(sample[..., :3], axis=-1).mean() <= 0.004 * (high - low)
        # Lighting scales values from their true zero, so that is kept unless it is far off.
        origin = low if low < 0 or low > 20 * (high - low) > 0 else 0
        high = high if high > origin else max(float(frame.max()) for frame in frames)
        cell = math.ceil((height * width / most_cells) ** 0.5)
        return cls(channels, cell, float(origin), float(255 / (high - origin or 1)), bool(is_grey))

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
    def _unmixing(self) -> Floats:
        return np.linalg.inv(self.mixing)

    def observe(self, frame: NDArray[Any]) -> Floats:
        """A C-ordered frame as (channel, y, x) on the grid."""
        return mixed_means(frame, self.cell, self.mixing, self.origin)

    def to_values(self, planes: Floats) -> Floats:
        """Differences on the grid in the frames' own channels and units."""
        values: Floats = np.einsum("ij,jyx->iyx", self._unmixing, planes)
        return values
