"""The grey or RGB pictures and volumes of an input, each with a sample to fit its models on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import fill_gaps
from imgsub.patches.tiles import Sampling, Tile
from imgsub.pipelines.denoise.estimation import fit_noise
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.samples import Request
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats

_CROP, _CROPS, _PLANES = 128, 96, 12
#: In working units, noise outside this range is lost in float32 or overflows it.
WEAKEST, STRONGEST = 1e-3, 1e9


@dataclass(frozen=True)
class Sample:
    """Crops of one picture, as (crop, channel, y, x) in the working units that they suggest."""

    units: Units
    crops: Floats

    @staticmethod
    def requests(extent: tuple[int, ...]) -> list[Request]:
        """What to take from a picture of (z, y, x)."""
        depth, count = extent[0], min(extent[0], _PLANES)
        sampling = Sampling(extent[1:], _CROP, _CROPS // count)
        return [Request((2 * i + 1) * depth // (2 * count), 1, sampling) for i in range(count)]

    @classmethod
    def of(cls, taken: Iterable[NDArray[Any]]) -> Self:
        """From the answers to `requests`."""
        crops = np.concatenate(list(taken))[:, :, 0]
        units = Units.of(crops)
        return cls(units, units.to_working(crops))

    def is_alpha(self) -> bool:
        """Alpha is opaque in good part, or smooth but for rounding noise of deviation 0.29."""
        is_matte = np.mean(self.crops == np.fmax.reduce(self.crops, axis=None)) > 0.05
        return bool(is_matte or self.noise(None).sigma < 0.5)

    def noise(self, sigma: float | None) -> NoiseModel:
        """The noise in working units."""
        if sigma is None:
            return fit_noise(self.crops)
        return NoiseModel.white(self.in_working_units(sigma), self.crops.shape[1], "given")

    def in_working_units(self, amount: float) -> float:
        """Rounded, so that 25 for uint8 and 25 / 255 for floats are the very same amount."""
        return float(f"{min(amount / self.units.step, STRONGEST):.5g}")

    def in_own_units(self, noise: NoiseModel, sigma: float | None) -> NoiseModel:
        """What `noise(sigma)` gave, for the user."""
        if sigma is not None:
            return replace(NoiseModel.white(1, self.crops.shape[1], "given"), unit=sigma)
        return noise.rescaled(self.units.step, self.units.origin)


@dataclass(frozen=True)
class Picture:
    """Views, as (channel, z, y, x), of the input and of the copy of it that becomes the result."""

    source: NDArray[Any]
    target: NDArray[Any]
    units: Units
    #: The `Sample`'s crops; none where all has been fitted already.
    sample: Floats = field(default_factory=lambda: np.zeros((0, 1, 0, 0), np.float32))

    @contextmanager
    def editing(self, tile: Tile) -> Iterator[Floats]:
        """A tile in working units with its gaps filled; changes to it go to the result."""
        region = self.source[:, :, *tile.read]
        edited = fill_gaps(self.units.to_working(region))
        yield edited
        edited -= self.units.to_working(region)  # converted again, which is cheaper than memory
        edited[np.isnan(edited)] = 0
        self.units.add(edited[:, :, *tile.keep], self.target[:, :, *tile.write])
