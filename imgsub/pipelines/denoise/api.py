"""The public functions: arrays of any type and layout in, the same out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.patches.dictionary import PatchDictionary
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.settings import Settings
from imgsub.pipelines.denoise.variation import Solve
from imgsub.pipelines.layout import ChannelAxis
from imgsub.pipelines.options import Method, Quality, Variation
from imgsub.pipelines.values import with_nan
from imgsub.runtime.checks import Seed, real_array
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
    and saturated. NaN, infinite and masked pixels come back as they were. A Dask array gives a
    lazy Dask array.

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

    >>> import numpy as np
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
    settings = Settings.checked(
        method, sigma, quality, strength, dictionary, weight, variation, spacing, rng
    )
    source = real_array("image", image)
    result: NDArray[Any] = image.copy() if isinstance(image, np.ma.MaskedArray) else source.copy()
    source = with_nan(image if isinstance(image, np.ma.MaskedArray) else source)
    layout = settings.layout(source.shape, channel_axis, depth_axis)
    planes, outputs, places = layout.view(source), layout.view(np.asarray(result)), layout.places()
    models, solves = [], []
    with serial_blas():
        for place, report in zip(
            places, stages(progress or ignore, [1] * len(places)), strict=True
        ):
            for noise, solve in settings.clean_whole(
                planes[place], outputs[place], channel_axis == "auto", report
            ):
                models += [noise] if noise else []
                solves += [solve] if solve else []
    return Denoised(result, models, solves)


def estimate_noise(image: ArrayLike, *, channel_axis: ChannelAxis = "auto") -> list[NoiseModel]:
    """The noise that `denoise` would find, one model for each grey or RGB plane.

    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(100, 10, (128, 128))
    >>> round(estimate_noise(noisy)[0].sigma)
    10
    """
    return denoise_with_report(image, strength=0, channel_axis=channel_axis).noise
