"""The public functions: arrays of any type and layout in, the same out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.patches.pyramid import fill_gaps
from imgsub.patches.tiles import sample_crops, tiles
from imgsub.pipelines.denoise.estimation import fit_noise
from imgsub.pipelines.denoise.multiscale import RECIPES, Denoiser, Recipe
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.layout import ChannelAxis, channel_groups, channels_first
from imgsub.pipelines.options import Method, Quality
from imgsub.pipelines.values import Units
from imgsub.runtime.checks import Floats, Seed, non_negative, one_of, real_array
from imgsub.runtime.progress import Progress, ignore, stages
from imgsub.runtime.threads import serial_blas

_TILE, _OVERLAP = 2048, 48
_CROP, _CROPS = 128, 96
# In working units, noise outside this range is lost in float32 or overflows it.
_WEAKEST, _STRONGEST = 1e-3, 1e9


@dataclass(frozen=True)
class Denoised:
    """A denoised image, and the noise found in (or given for) each of its grey or RGB planes."""

    image: NDArray[Any]
    noise: list[NoiseModel]


def denoise(
    image: ArrayLike,
    *,
    method: Method = "nonlocal",
    sigma: float | None = None,
    quality: Quality = "balanced",
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Remove noise from a grey or colour image, or from each plane of a stack.

    The result has the input's dtype, shape and scale. Floats are not clipped; integers are rounded
    and saturated. NaN and infinite pixels come back as they were.

    Args:
        method: "nonlocal" filters groups of similar patches, guided by a dictionary's estimate.
            "dictionary" stops at that estimate.
        sigma: The deviation of white noise in each channel, in the image's own units (25 for
            uint8, 0.1 for floats in 0..1). None estimates the noise's level, colour, spectrum and
            dependence on brightness, which is the right choice for photographs.
        quality: "fast" does less work for a little more error.
        strength: Multiplies the noise level, whether given or estimated.
        channel_axis: With "auto", a last axis of length 4 or less is colour, and the last of 2 or
            4 channels is alpha, which is kept, unless it is noisy too. None means grey.
        rng: Seeds the patches that the dictionary is learnt on.
        progress: Called with the fraction done.

    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy).std() < 2)
    True
    """
    return denoise_with_report(
        image,
        method=method,
        sigma=sigma,
        quality=quality,
        strength=strength,
        channel_axis=channel_axis,
        rng=rng,
        progress=progress,
    ).image


def denoise_with_report(
    image: ArrayLike,
    *,
    method: Method = "nonlocal",
    sigma: float | None = None,
    quality: Quality = "balanced",
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Denoised:
    """`denoise`, returning the noise models too, as they were before `strength` scaled them."""
    one_of("method", method, get_args(Method))
    one_of("quality", quality, get_args(Quality))
    level = None if sigma is None else non_negative("sigma", sigma)
    factor = non_negative("strength", strength)
    source = real_array("image", image)
    result = source.copy()
    planes, outputs = channels_first(source, channel_axis), channels_first(result, channel_axis)

    models = []
    places = list(np.ndindex(planes.shape[:-3]))
    with serial_blas():
        for place, report in zip(
            places, stages(progress or ignore, [1] * len(places)), strict=True
        ):
            pictures = list(_pictures(planes[place], channel_axis))
            reports = stages(report, [len(picture.planes) for picture in pictures])
            for picture, picture_report in zip(pictures, reports, strict=True):
                noise = picture.noise(level)
                out = outputs[place][picture.channels]
                picture.clean(RECIPES[method, quality], noise, factor, out, rng, picture_report)
                picture_report(1.0)
                models.append(picture.in_own_units(noise, level))
    return Denoised(result, models)


def estimate_noise(image: ArrayLike, *, channel_axis: ChannelAxis = "auto") -> list[NoiseModel]:
    """The noise that `denoise` would find, one model for each grey or RGB plane.

    >>> noisy = np.random.default_rng(0).normal(100, 10, (128, 128))
    >>> round(estimate_noise(noisy)[0].sigma)
    10
    """
    return denoise_with_report(image, strength=0, channel_axis=channel_axis).noise


@dataclass(frozen=True)
class _Picture:
    """One grey or RGB picture of the input, with the sample that its models are fitted on."""

    planes: NDArray[Any]
    channels: slice
    units: Units
    sample: Floats

    def noise(self, sigma: float | None) -> NoiseModel:
        """The noise in working units."""
        if sigma is None:
            return fit_noise(self.sample)
        # Rounded, so that 25 for uint8 and 25 / 255 for floats are the very same level.
        level = float(f"{min(sigma / self.units.step, _STRONGEST):.5g}")
        return NoiseModel.white(level, len(self.planes), "given")

    def in_own_units(self, noise: NoiseModel, sigma: float | None) -> NoiseModel:
        if sigma is not None:
            return NoiseModel.white(sigma, len(self.planes), "given")
        return noise.rescaled(self.units.step, self.units.origin)

    def clean(
        self,
        recipe: Recipe,
        noise: NoiseModel,
        strength: float,
        out: NDArray[Any],
        rng: Seed,
        progress: Progress,
    ) -> None:
        """Turn `out`, a copy of the picture, into its denoised version, tile by tile."""
        if noise.sigma * strength < _WEAKEST:
            return
        noise = noise.amplified(min(strength, _STRONGEST / noise.sigma))
        parts = tiles(self.planes.shape[1:], _TILE, _OVERLAP)
        learning, *reports = stages(progress, [2e4, *(out[0][part.read].size for part in parts)])
        denoiser = Denoiser.fit(recipe, noise, self.sample, np.random.default_rng(rng), learning)
        for part, report in zip(parts, reports, strict=True):
            noisy = self.units.to_working(self.planes[:, *part.read])
            has_gaps = np.isnan(noisy.min())
            change = denoiser(fill_gaps(noisy) if has_gaps else noisy, report)
            change -= noisy
            if has_gaps:
                np.nan_to_num(change, copy=False)
            self.units.add(change[:, *part.keep], out[:, *part.write])


def _pictures(planes: NDArray[Any], channel_axis: ChannelAxis) -> Iterator[_Picture]:
    """The pictures in (channel, y, x) that are to be denoised."""
    for read, write in channel_groups(planes):
        crops = sample_crops(planes[read], _CROP, _CROPS)
        units = Units.of(crops)
        picture = _Picture(planes[read], write, units, units.to_working(crops))
        may_be_alpha = channel_axis == "auto" and len(planes) in (2, 4) and read.stop == len(planes)
        # Smooth alpha shows rounding noise, of deviation 0.29, and no more.
        if not may_be_alpha or picture.noise(None).sigma > 0.5:
            yield picture
