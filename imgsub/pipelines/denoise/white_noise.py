"""Estimating white noise, whose level may follow the brightness.

White noise is flat up to the highest frequencies, where pictures hold little else.
"""

from typing import NamedTuple

import numpy as np

from imgsub.pipelines.denoise.blocks import SMOOTH_BANDS, TOP, UPPER, Blocks, Values, ramp, ratio
from imgsub.pipelines.denoise.noise import NoiseModel

# The root-mean-square error in log variance up to which a simpler brightness curve is preferred.
_GOOD_FIT = 0.15


class WhiteFit(NamedTuple):
    """The best white model, and the power of the upper and middle bands over its prediction."""

    model: NoiseModel
    tilt: float
    excess: float

    def credit(self, blocks: Blocks) -> float:
        """From 0 to 1, how well the picture bears the model out."""
        # Print and line art are not Gaussian. Nor are single photons, but those are truly white.
        gaussian = blocks.flattest(0.3, SMOOTH_BANDS).gaussianity()
        # Dithering and halftones have less in the middle band than at the top.
        flat = ramp(self.tilt, 2.0, 1.35) * ramp(self.excess, 0.4, 0.6)
        return flat * max(gaussian, ramp(self.excess, 1.6, 1.3))

    def doubt(self) -> float:
        """From 0 to 1, how much room the picture leaves for correlated noise."""
        # Rounding puts a white floor under camera noise, so a flat top does not rule that out.
        return max(ramp(self.tilt, 1.35, 2.0), ramp(self.excess, 2.0, 4.0))


def fit_white(blocks: Blocks, brightest: float) -> WhiteFit:
    """Fit white noise to the blocks of a picture whose luma goes up to `brightest`."""
    by_luma = _fit_channel(blocks, 0, brightest)
    if by_luma.excess > 1.2 and blocks.power.shape[1] > 1:
        # Texture covers the luma. Noise that is independent in each colour is as strong in the
        # chroma, where there is next to none.
        by_chroma = _fit_channel(blocks, 1, brightest)
        luma, chroma = by_chroma.model.power[0, :2]
        if by_chroma.excess < 1.4 and chroma > 0.06 * luma:
            by_chroma.model.power[0, 0] = min(luma, chroma)
            return by_chroma
    return by_luma


def _fit_channel(blocks: Blocks, channel: int, brightest: float) -> WhiteFit:
    bins = blocks.by_brightness(10)
    flat = [part.flattest(0.3, SMOOTH_BANDS, channel) for part in bins]
    brightness = np.array([part.brightness.mean() for part in flat])
    variance = np.array([_top_less_texture(part, channel) for part in flat])
    # A bin without flat blocks shows it in the middle band, and counts for less.
    middle = np.array([part.floor(0.3, channel) for part in bins])
    weight = [len(part) for part in flat] * (variance / np.maximum(middle, variance)) ** 4
    brightness, curve = _brightness_curve(brightness, variance, weight, brightest)

    gain = curve / np.interp(np.median(blocks.brightness), brightness, curve)
    level = blocks.levelled(brightness, gain)
    quiet, quietest = (level.flattest(share, SMOOTH_BANDS, channel) for share in (0.3, 0.1))
    power = np.array([[quiet.mean(TOP, each) for each in range(blocks.power.shape[1])]])
    top = quietest.mean(TOP, channel)
    power[0, channel] = min(power[0, channel], 1.1 * top)
    if len(gain) == 1:
        brightness = gain = np.zeros(0)
    tilt = ratio(quietest.mean(UPPER, channel), top)
    excess = ratio(level.floor(0.1, channel), power[0, channel])
    return WhiteFit(NoiseModel(power, brightness, gain), tilt, excess)


def _top_less_texture(blocks: Blocks, channel: int) -> float:
    """Fine texture has about 2.5 times the power in the upper band that it has at the top."""
    top, upper = blocks.mean(TOP, channel), blocks.mean(UPPER, channel)
    return max(top - max(upper - 1.05 * top, 0) / 1.5, top / 2, 1e-12)


def _brightness_curve(
    brightness: Values, variance: Values, weight: Values, brightest: float
) -> tuple[Values, Values]:
    """The simplest of a constant, a line (photon noise) and a free curve that fits the bins."""
    weight = weight / weight.max() + 1e-9

    def misfit(fitted: Values) -> float:
        return float(np.average(np.log(variance / fitted) ** 2, weights=weight) ** 0.5)

    constant = misfit(np.exp(np.average(np.log(variance), weights=weight)))
    above, least = brightness - brightness[0], 0.2 * variance.min()
    if constant > _GOOD_FIT / 2 and len(np.unique(brightness)) > 2:
        design = np.c_[above, np.ones_like(above), variance] * (np.sqrt(weight) / variance)[:, None]
        slope, start = np.linalg.lstsq(design[:, :2], design[:, 2])[0]
        line = misfit(np.maximum(start + slope * above, least))
        if slope > 0 and line < min(_GOOD_FIT, 0.6 * constant):
            # The line holds beyond the flat blocks, for spots far brighter than any of them.
            span = np.array([(least - start) / slope, brightest - brightness[0]])
            return brightness[0] + span, start + slope * span
    if constant < _GOOD_FIT:
        return brightness[:1], variance[:1]
    pure = weight > 0.1
    if pure.mean() > 0.7 and np.all(np.diff(np.log(variance[pure])) > -0.1):
        return brightness[pure], variance[pure]  # a steady rise, as of speckle
    # Fine texture can pass for noise in one bin, but noise does not spare the others.
    return brightness[pure], np.minimum(variance[pure], 3 * np.quantile(variance, 0.2))
