"""The grey or RGB pictures and volumes of an input, each with a sample to fit its models on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import fill_gaps
from imgsub.patches.tiles import Tile, sample_crops
from imgsub.pipelines.denoise.estimation import fit_noise
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.layout import channel_groups
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats

_CROP, _CROPS, _PLANES = 128, 96, 12
#: In working units, noise outside this range is lost in float32 or overflows it.
WEAKEST, STRONGEST = 1e-3, 1e9


@dataclass(frozen=True)
class Picture:
    """Views, as (channel, z, y, x), of the input and of the copy of it that becomes the result."""

    source: NDArray[Any]
    target: NDArray[Any]
    units: Units
    sample: Floats  # (crop, channel, y, x), in working units

    def noise(self, sigma: float | None) -> NoiseModel:
        """The noise in working units."""
        if sigma is None:
            return fit_noise(self.sample)
        return NoiseModel.white(self.in_working_units(sigma), len(self.source), "given")

    def in_working_units(self, amount: float) -> float:
        """Rounded, so that 25 for uint8 and 25 / 255 for floats are the very same amount."""
        return float(f"{min(amount / self.units.step, STRONGEST):.5g}")

    def in_own_units(self, noise: NoiseModel, sigma: float | None) -> NoiseModel:
        """What `noise(sigma)` gave, for the user."""
        if sigma is not None:
            return replace(NoiseModel.white(1, len(self.source), "given"), unit=sigma)
        return noise.rescaled(self.units.step, self.units.origin)

    @contextmanager
    def editing(self, tile: Tile) -> Iterator[Floats]:
        """A tile in working units with its gaps filled; changes to it go to the result."""
        region = self.source[:, :, *tile.read]
        edited = fill_gaps(self.units.to_working(region))
        yield edited
        edited -= self.units.to_working(region)  # converted again, which is cheaper than memory
        edited[np.isnan(edited)] = 0
        self.units.add(edited[:, :, *tile.keep], self.target[:, :, *tile.write])


def pictures(source: NDArray[Any], target: NDArray[Any], may_have_alpha: bool) -> Iterator[Picture]:
    """The pictures in (channel, z, y, x) that are to be denoised."""
    depth = source.shape[1]
    chosen = (2 * np.arange(min(depth, _PLANES)) + 1) * depth // (2 * min(depth, _PLANES))
    for read, write in channel_groups(source):
        planes = [source[read, z] for z in chosen]
        crops = np.concatenate(
            [sample_crops(plane, _CROP, _CROPS // len(planes)) for plane in planes]
        )
        units = Units.of(crops)
        picture = Picture(source[read], target[write], units, units.to_working(crops))
        if may_have_alpha and len(source) in (2, 4) and read.stop == len(source):
            # Alpha is opaque in good part, or smooth but for rounding noise of deviation 0.29.
            is_matte = np.mean(crops == np.fmax.reduce(crops, axis=None)) > 0.05
            if is_matte or picture.noise(None).sigma < 0.5:
                continue
        yield picture
