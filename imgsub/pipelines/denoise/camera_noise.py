"""Estimating camera noise, which demosaicing and compression have robbed of high frequencies.

It has to be told from texture. Noise is Gaussian, lays an even floor under the whole picture,
stops growing towards low frequencies, and shows in the chroma. The weaker those signs, the less
of the measured power counts as noise.
"""

import numpy as np

from imgsub.pipelines.denoise.blocks import FEWEST, SMOOTH_BANDS, TOP, Blocks, Values, ramp, ratio
from imgsub.pipelines.denoise.noise import NoiseModel

#: The number of scales at which camera noise is measured and removed.
SCALES = 3
# How much its power can grow from each scale to the next.
_LUMA_GROWTH, _CHROMA_GROWTH = (2.5, 1.25), (12.0, 4.5)
# The flattest blocks are also where the noise happens to be weakest.
_UNDERCOUNT = 1.3


def fit_camera(scales: list[Blocks], shares: list[float]) -> list[NoiseModel]:
    """A model for each guess at the share of the blocks that is flat."""
    bins = scales[0].by_brightness(8)
    brightness = np.array([part.brightness.mean() for part in bins])
    logs = np.log(np.maximum([part.floor(0.15) for part in bins], 1e-12))
    # A bin of pure texture looks very noisy, so the curve is bounded, smoothed and damped.
    logs = np.clip(logs - np.quantile(logs, 0.4), -2.0, 0.8)
    gain = np.exp(0.6 * np.convolve(np.pad(logs, 1, "edge"), [0.25, 0.5, 0.25], "valid"))
    scales = [blocks.levelled(brightness, gain) for blocks in scales]
    return [NoiseModel(_credible_power(scales, share), brightness, gain) for share in shares]


def with_coarse_chroma(white: NoiseModel, scales: list[Blocks]) -> NoiseModel:
    """`white`, with the chroma noise that JPEG's subsampling leaves at coarse scales only."""
    if len(white.gain):
        scales = [blocks.levelled(white.brightness, white.gain) for blocks in scales]
    power = _floors(scales, 0.15)
    power[:, 0] = white.power[0, 0]
    _bound_chroma(power)
    power = np.minimum(power, 1.5 * white.power[0, 0])
    return NoiseModel(np.r_[white.power, power], white.brightness, white.gain)


def _floors(scales: list[Blocks], share: float) -> Values:
    """The spectral density in the flattest `share` of each scale; infinite if it is too small."""
    channels = scales[0].power.shape[1]
    power = np.full((len(scales), channels), np.inf)
    for scale, blocks in enumerate(scales):
        if len(blocks) >= FEWEST:
            # JPEG erases chroma noise in places, so the chroma's own flattest blocks show none.
            calm = blocks.flattest(2 * share, SMOOTH_BANDS)
            chroma = [calm.floor(0.7, channel) for channel in range(1, channels)]
            power[scale] = 4**scale * np.array([blocks.floor(share), *chroma])
    return power


def _bound_chroma(power: Values) -> None:
    for scale, growth in enumerate(_CHROMA_GROWTH, 1):
        most = np.maximum(power[scale - 1, 1:] * growth, power[scale, 0] / 3)
        power[scale, 1:] = np.minimum(power[scale, 1:], most)


def _credible_power(scales: list[Blocks], share: float) -> Values:
    """The rows of `NoiseModel.power`, less where they may be texture."""
    finest, power = scales[0], _floors(scales, share)
    channels = range(power.shape[1])
    # A camera's own denoiser leaves faint, patchy, coarse noise. Taking faint texture for that
    # costs little, so the tests below are more lenient with it.
    level, contrast = power[0, 0] ** 0.5, np.ptp(np.quantile(finest.brightness, [0.005, 0.995]))
    lenience = 1 + 0.4 * ramp(ratio(level, contrast), 0.02, 0.008)
    spread = ratio(finest.floor(2 * share), finest.floor(share / 4)) ** 0.5 / lenience**0.5
    redness = ratio(power[1, 0], power[0, 0]) ** 0.5 / lenience

    for scale, growth in enumerate(_LUMA_GROWTH, 1):
        power[scale, 0] = min(power[scale, 0], power[scale - 1, 0] * growth * lenience**2)
    _bound_chroma(power)

    credit = ramp(redness, 2.4, 1.8)
    if len(channels) > 1:
        # Coloured texture passes for chroma noise at the coarsest scale, but not at the finest.
        fine_tint = min(finest.floor(share, channel) for channel in channels[1:])
        tint = min(power[-1, 1:].mean(), fine_tint * np.prod(_CHROMA_GROWTH)) ** 0.5
        credit = max(credit, ramp(ratio(tint, level), 0.6, 1.0) * ramp(redness, 3.0, 2.3))
        # Cameras smooth chroma more than luma, but strong noise seldom leaves it clean.
        allowed = 0.015 + 0.03 * ramp(spread, 1.25, 1.1) * ramp(redness, 1.7, 1.45)
        credit *= ramp(ratio(level, max(1.1 * tint, allowed * contrast)), 2.0, 1.2)
    calm = finest.flattest(2 * share, SMOOTH_BANDS)
    credit *= ramp(spread, 1.7, 1.35) * calm.gaussianity()

    # Whatever is redder than noise is texture that the flattest blocks still hold.
    power[:, 0] *= lenience * min(1, 1.6 / max(redness, 1)) ** 1.5
    top = [calm.mean(TOP, channel) for channel in channels]
    return np.asarray(np.vstack([top, power * _UNDERCOUNT]) * credit**2)
