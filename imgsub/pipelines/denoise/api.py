"""The public functions: arrays of any type and layout in, the same out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.denoise.dictionary import atoms_of
from imgsub.pipelines.denoise.multiscale import RECIPES, clean_by_patches
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.picture import STRONGEST, WEAKEST, Picture, pictures
from imgsub.pipelines.denoise.variation import Solve, VariationDenoiser
from imgsub.pipelines.layout import ChannelAxis, channels_first, depth_last
from imgsub.pipelines.options import Method, Quality, Variation
from imgsub.runtime.checks import Seed, finite_floats, non_negative, one_of, real_array
from imgsub.runtime.progress import Progress, ignore, stages
from imgsub.runtime.threads import serial_blas


@dataclass(frozen=True)
class Denoised:
    """A denoised image. The lists have an entry for each of its grey or RGB planes or volumes."""

    image: NDArray[Any]
    noise: list[NoiseModel]  # found or given; empty if a weight was given instead
    solves: list[Solve]  # of total variation only


def denoise(
    image: ArrayLike,
    *,
    method: Method = "nonlocal",
    sigma: float | None = None,
    quality: Quality = "balanced",
    strength: float = 1.0,
    dictionary: PatchDictionary | None = None,
    weight: float | None = None,
    variation: Variation = "isotropic",
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    depth_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    progress: Progress | None = None,
) -> NDArray[Any]:
    """Remove noise from a grey or colour image, or from each plane of a stack.

    The result has the input's dtype, shape and scale. Floats are not clipped; integers are rounded
    and saturated. NaN, infinite and masked pixels come back as they were.

    Args:
        method: "nonlocal" filters groups of similar patches, guided by a dictionary's estimate,
            and ends with a trained correction. "dictionary" stops at that first estimate.
            "tv" minimises total variation.
        sigma: The deviation of white noise in each channel, in the image's own units (25 for
            uint8, 0.1 for floats in 0..1). None estimates the noise's level, colour, spectrum and
            dependence on brightness, which is the right choice for photographs.
        quality: "fast" does less work for a little more error, and "best" the reverse.
        strength: Multiplies the noise level, or for "tv" the weight, whether given or estimated.
        dictionary: Atoms from `learn`, in place of the image's own. It implies "dictionary".
        weight: For "tv", w in ``½‖x − image‖² + w·TV(x)``. None picks it to suit the noise.
        variation: For "tv": "isotropic", "anisotropic", or "tgv", which keeps ramps smooth.
        spacing: For "tv", the pixel size along (depth, y, x) or (y, x). Only ratios matter.
        channel_axis: With "auto", a last axis of length 4 or less is colour, and the last of 2 or
            4 channels is alpha, which is kept, unless it is noisy too. None means grey.
        depth_axis: For "tv", the axis that is solved with y and x as a volume. With "auto" it is
            the last axis before y; None means plane by plane, as the other methods always work.
        rng: Seeds the patches that the dictionary is learnt on, and the choice of the weight.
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
        dictionary=dictionary,
        weight=weight,
        variation=variation,
        spacing=spacing,
        channel_axis=channel_axis,
        depth_axis=depth_axis,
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
    dictionary: PatchDictionary | None = None,
    weight: float | None = None,
    variation: Variation = "isotropic",
    spacing: Sequence[float] | None = None,
    channel_axis: ChannelAxis = "auto",
    depth_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    progress: Progress | None = None,
) -> Denoised:
    """`denoise`, returning also the noise, before `strength` scaled it, and any solves."""
    one_of("method", method, get_args(Method))
    one_of("quality", quality, get_args(Quality))
    one_of("variation", variation, get_args(Variation))
    level = None if sigma is None else non_negative("sigma", sigma)
    given_weight = None if weight is None else non_negative("weight", weight)
    factor = non_negative("strength", strength)
    if method != "tv" and (weight is not None or spacing is not None or variation != "isotropic"):
        raise ValueError(f'weight, variation and spacing need method="tv", not {method!r}')
    if weight is not None and sigma is not None:
        raise ValueError("give weight or sigma, not both: sigma only serves to choose the weight")
    atoms = None
    if dictionary is not None:
        if method == "tv":
            raise ValueError('dictionary needs method="dictionary", not "tv"')
        method, atoms = "dictionary", atoms_of(dictionary)

    source = real_array("image", image)
    result: NDArray[Any]
    if isinstance(image, np.ma.MaskedArray):
        result, source = image.copy(), np.where(image.mask, np.float32("nan"), source)
    else:
        result = source.copy()
    models, solves = [], []
    depth = depth_axis if method == "tv" else None
    planes, outputs = (
        depth_last(channels_first(array, channel_axis), array.ndim, channel_axis, depth)
        for array in (source, np.asarray(result))
    )
    sizes = _relative_spacing(spacing, planes.shape[-3] > 1)

    def clean(picture: Picture, report: Progress) -> None:
        noise, generator = None, np.random.default_rng(rng)
        if given_weight is None:
            noise = picture.noise(level)
            models.append(picture.in_own_units(noise, level))
        if method == "tv":
            denoiser = VariationDenoiser(variation, quality, sizes)
            solves.append(denoiser.clean(picture, noise, given_weight, factor, generator, report))
        elif noise and noise.sigma * factor >= WEAKEST:
            scaled = noise.amplified(min(factor, STRONGEST / noise.sigma))
            clean_by_patches(picture, RECIPES[method, quality], scaled, generator, report, atoms)
        report(1.0)

    places = list(np.ndindex(planes.shape[:-4]))
    with serial_blas():
        for place, report in zip(
            places, stages(progress or ignore, [1] * len(places)), strict=True
        ):
            found = list(pictures(planes[place], outputs[place], channel_axis == "auto"))
            for picture, part in zip(
                found, stages(report, [len(p.source) for p in found]), strict=True
            ):
                clean(picture, part)
    return Denoised(result, models, solves)


def estimate_noise(image: ArrayLike, *, channel_axis: ChannelAxis = "auto") -> list[NoiseModel]:
    """The noise that `denoise` would find, one model for each grey or RGB plane.

    >>> noisy = np.random.default_rng(0).normal(100, 10, (128, 128))
    >>> round(estimate_noise(noisy)[0].sigma)
    10
    """
    return denoise_with_report(image, strength=0, channel_axis=channel_axis).noise


def _relative_spacing(spacing: Sequence[float] | None, is_volume: bool) -> list[float]:
    """Along (z, y, x), in units of the finer of y and x."""
    sizes = finite_floats("spacing", (1, 1, 1) if spacing is None else spacing)
    if sizes.shape not in ((3,), (2 + is_volume,)) or sizes.min() <= 0:
        axes = "(depth, y, x)" if is_volume else "(y, x)"
        raise ValueError(f"spacing must be sizes above 0 along {axes}, not {spacing}")
    return [float(size / sizes[-2:].min()) for size in (sizes[0], *sizes[-2:])]
