"""From any dtype and range to the levels of an 8-bit picture, which the fills are tuned for."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.pipelines.masks import sampled_places
from imgsub.pipelines.values import centre_and_spread
from imgsub.runtime.checks import Floats

# Values this many levels out are markers or faults. Their squares must still fit float32.
_WILD = 1e9
_SAMPLES = 20_000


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
        centre, spread = centre_and_spread(values)
        return cls(centre, (spread or abs(centre) or 128) / 128)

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
