"""From any dtype and range to the levels of an 8-bit picture, which the fills are tuned for."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.inpaint.places import sampled_places
from imgsub.runtime.checks import Floats

# Values this many levels out are markers or faults. Their squares must still fit float32.
_WILD = 1e9
_SAMPLES = 20_000
# A tail lies this many levels out, and holds more than this share and number of distinct values.
_TAIL, _TAIL_SHARE, _TAIL_VALUES = 1e5, 0.1, 4


class Scaling(NamedTuple):
    """An origin and a step with which the known values span about 255 levels."""

    origin: float
    step: float

    @classmethod
    def of(cls, planes: NDArray[Any], missing: Mask) -> Self:
        rows, columns = sampled_places(~missing, _SAMPLES)
        sample = planes[:, rows, columns]
        values = np.unique(sample[np.isfinite(sample)]).astype(float)
        if not len(values):
            return cls(0.0, 1.0)
        low, middle, high = values[len(values) * np.arange(1, 4) // 4].tolist()
        step = (high / 128 - low / 128) or abs(middle) / 128 or 1.0
        return cls(middle, _step_for_tail(values, middle, step))

    def to_working(self, planes: NDArray[Any], missing: Mask) -> tuple[NDArray[Any], Mask]:
        """(channel, y, x) with 0 where it is unknown, and those pixels: missing or wild."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = (planes.astype(float) - self.origin) / self.step
        unknown = missing | ~(np.abs(values) < _WILD).all(axis=0)
        values[:, unknown] = 0
        return values, unknown

    def variance(self, sigma: float) -> float:
        """Of noise with deviation `sigma`, in levels."""
        return min(sigma / self.step, _WILD) ** 2

    def from_working(self, values: Floats) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return np.asarray(values.astype(float) * self.step + self.origin)


def _step_for_tail(values: NDArray[np.float64], origin: float, step: float) -> float:
    """`step`, or a coarser one if it would make a tail of the distinct `values` wild.

    Round a narrow bell curve nearly all values are tiny, and the quartiles say nothing of its peak.
    """
    with np.errstate(over="ignore"):
        distances = np.abs(values - origin)
        tail = np.sort(distances[distances > _TAIL * step])
        # Markers stand apart from it.
        leaps = tail >= _WILD * np.r_[_TAIL * step, tail[:-1]]
    tail = tail[~np.logical_or.accumulate(leaps)]
    if len(tail) <= max(_TAIL_VALUES, _TAIL_SHARE * len(values)):
        return step
    # The sample can miss the very peak.
    return float(tail[-1]) / 128 if tail[-1] > _WILD / 100 * step else step
