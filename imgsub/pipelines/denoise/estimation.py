"""Estimating the noise model from the picture itself.

Two explanations compete. White noise is flat up to the highest frequencies, where pictures hold
little else, so it is easy to recognise. Camera noise has lost those frequencies to demosaicing and
compression and has to be told from texture: it lays an even floor under the whole picture, stops
growing towards low frequencies, and shows in the chroma. The weaker those signs, the less is removed.
"""

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import halve
from imgsub.pipelines.denoise.blocks import LOW, MIDDLE_EVEN, MIDDLE_ODD, TOP, UPPER, Blocks
from imgsub.pipelines.denoise.noise import NoiseModel, to_opponent
from imgsub.runtime.checks import Floats

Values = NDArray[np.float64]

_SMOOTH_BANDS = [LOW, MIDDLE_EVEN, MIDDLE_ODD]
_FEWEST_BLOCKS = 16
# How much the power of camera noise can grow from one scale to the next, in luma and in chroma.
_GROWTH = np.array([[2.5, 12.0], [1.25, 4.5]])
# The flattest blocks are also where the noise happens to be weakest, in luma and in chroma.
_UNDERCOUNT = np.array([1.25, 1.6])


def fit_noise(crops: Floats) -> NoiseModel:
    """The noise in grey or RGB crops, as (crop, channel, y, x) with NaN for what is missing."""
    nothing = NoiseModel.white(0, crops.shape[1], "estimated")
    highest, lowest = np.fmax.reduce(crops, axis=None), np.fmin.reduce(crops, axis=None)
    # A saturated colour has one channel at an end of the range, and the others are still noisy.
    clipped = ((crops == highest) | (crops == lowest)).sum(axis=1) > crops.shape[1] // 2
    planes, ends = to_opponent(crops), clipped.astype(np.float32)
    scales = [Blocks.of(planes, ends)]
    if len(scales[0]) < _FEWEST_BLOCKS:
        return nothing

    white, whiteness = _white_noise(scales[0])
    candidates = [nothing, white.amplified(whiteness**0.5)]
    if whiteness < 1:
        for _ in _GROWTH:
            planes, ends = halve(planes), halve(ends)
            scales.append(Blocks.of(planes, ends))
        unclipped = [blocks[~blocks.clipped] for blocks in scales]
        if len(unclipped[0]) >= _FEWEST_BLOCKS:
            candidates.append(_camera_noise(unclipped).amplified((1 - whiteness) ** 0.5))
    return max(candidates, key=lambda model: model.power[0, 0])


def _ramp(value: float, zero: float, one: float) -> float:
    """0 at and beyond `zero`, 1 at and beyond `one`, and linear between."""
    return float(np.clip((value - zero) / (one - zero), 0, 1))


def _ratio(top: float, bottom: float) -> float:
    return top / max(bottom, 1e-12)


def _white_noise(blocks: Blocks) -> tuple[NoiseModel, float]:
    """The best white model, and from 0 to 1 how well the spectrum bears it out."""
    model, tilt, excess = _white_noise_in(blocks, 0)
    if excess > 1.3 and blocks.power.shape[1] > 1:
        # Texture covers the luma. Noise that is independent in each colour is as strong in the
        # chroma, where there is next to none.
        other, other_tilt, other_excess = _white_noise_in(blocks, 1)
        luma, chroma = other.power[0, :2]
        if other_excess < 1.5 and chroma > 0.12 * luma:
            other.power[0, 0] = min(luma, chroma)
            model, tilt = other, other_tilt
    return model, _ramp(tilt, 2.0, 1.35)


def _white_noise_in(blocks: Blocks, channel: int) -> tuple[NoiseModel, float, float]:
    """A white model with one channel's curve, and its upper and middle bands over its top band."""
    flat = [part.flattest(0.3, _SMOOTH_BANDS, channel) for part in blocks.by_brightness(10)]
    brightness = np.array([part.brightness.mean() for part in flat])
    top, upper = np.maximum([[part.mean(b, channel) for part in flat] for b in (TOP, UPPER)], 1e-12)
    # A bin without flat blocks shows it in the band below, and counts for less.
    weight = np.array([len(part) for part in flat]) * np.minimum(top / upper, 1) ** 4
    brightness, curve = _brightness_curve(brightness, top, weight, blocks.brightness)

    gain = curve / np.interp(np.median(blocks.brightness), brightness, curve)
    level = blocks.levelled(brightness, gain)
    quiet, quietest = (level.flattest(share, _SMOOTH_BANDS, channel) for share in (0.3, 0.1))
    power = np.array([[quiet.mean(TOP, each) for each in range(blocks.power.shape[1])]])
    power[0, channel] = min(power[0, channel], 1.1 * quietest.mean(TOP, channel))
    if len(gain) == 1:
        brightness = gain = np.zeros(0)
    tilt = _ratio(quietest.mean(UPPER, channel), quietest.mean(TOP, channel))
    excess = _ratio(level.floor(0.3, channel), power[0, channel])
    return NoiseModel(power, brightness, gain), tilt, excess


def _brightness_curve(
    brightness: Values, variance: Values, weight: Values, seen: Values
) -> tuple[Values, Values]:
    """The simplest of a constant, a line (photon noise) and a free curve that fits the bins."""

    def misfit(fitted: Values) -> float:
        return float(np.average(np.abs(np.log(variance / fitted)), weights=weight))

    if misfit(np.exp(np.average(np.log(variance), weights=weight))) < 0.12:
        return brightness[:1], variance[:1]
    if len(brightness) > 2:
        centred, least = brightness - brightness[0], 0.2 * variance.min()
        slope, start = np.polyfit(centred, variance, 1, w=np.sqrt(weight) / variance)
        if slope > 0 and misfit(np.maximum(start + slope * centred, least)) < 0.12:
            # The line holds beyond the flat blocks, for spots far brighter than any of them.
            span = np.array([(least - start) / slope, 30 * (seen.max() - seen.min())])
            return brightness[0] + span, start + slope * span
    # Fine texture can pass for noise in one bin, but noise does not spare the others.
    return brightness, np.minimum(variance, 3 * np.quantile(variance, 0.2))


def _camera_noise(scales: list[Blocks]) -> NoiseModel:
    """The correlated noise that the flattest blocks of each scale show, as far as it is credible."""
    bins = scales[0].by_brightness(8)
    brightness = np.array([part.brightness.mean() for part in bins])
    logs = np.log(np.maximum([part.floor(0.15) for part in bins], 1e-12))
    # A bin of pure texture looks very noisy, so the curve is bounded, smoothed and damped.
    logs = np.clip(logs - np.quantile(logs, 0.4), -2.0, 0.8)
    gain = np.exp(0.6 * np.convolve(np.pad(logs, 1, "edge"), [0.25, 0.5, 0.25], "valid"))
    scales = [blocks.levelled(brightness, gain) for blocks in scales]

    channels = range(scales[0].power.shape[1])
    kinds = np.minimum(channels, 1)
    seen = np.full((len(scales), len(channels)), np.inf)
    for scale, blocks in enumerate(scales):
        if len(blocks) >= _FEWEST_BLOCKS:
            seen[scale] = [4**scale * blocks.floor(0.15, channel) for channel in channels]
    power = seen.copy()
    for scale, growth in enumerate(_GROWTH, 1):
        power[scale] = np.minimum(seen[scale], power[scale - 1] * growth[kinds])

    spread = _ratio(scales[0].floor(0.3), scales[0].floor(0.04)) ** 0.5
    redness = _ratio(seen[1, 0], seen[0, 0]) ** 0.5
    credit = _ramp(spread, 1.7, 1.35) * _ramp(redness, 2.4, 1.8)
    if len(channels) > 1:
        luma, chroma = np.sqrt([power[0, 0], power[2, 1:].mean()])
        contrast = np.ptp(np.quantile(scales[0].brightness, [0.005, 0.995]))
        coloured = _ramp(_ratio(chroma, luma), 0.6, 1.0) * _ramp(redness, 3.0, 2.3)
        credit = max(credit, _ramp(spread, 1.7, 1.35) * coloured)
        # Cameras smooth chroma more than luma, but strong noise never leaves it clean.
        credit *= _ramp(_ratio(luma, max(1.1 * chroma, 0.025 * contrast)), 2.0, 1.2)
    # Whatever is redder than noise is texture that the flattest blocks still hold.
    power[:, 0] *= min(1, 1.6 / max(redness, 1)) ** 1.5
    return NoiseModel(power * _UNDERCOUNT[kinds] * credit**2, brightness, gain)
