"""The spectra of many 8×8 blocks, in which the flattest blocks show the noise alone."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from imgsub.patches.dictionary import cosines
from imgsub.runtime.checks import Floats

Values = NDArray[np.float64]

SIDE = 8
#: Fewer blocks than this say nothing.
FEWEST = 16
_MOST_BLOCKS = 16000

#: Bands of the cosine transform. The middle one, 0.12 to 0.28 cycles a pixel, comes as two halves
#: whose noise is independent, so that one can choose blocks and the other measure them unbiased.
LOW, MIDDLE_EVEN, MIDDLE_ODD, UPPER, TOP = range(5)
SMOOTH_BANDS = [LOW, MIDDLE_EVEN, MIDDLE_ODD]


def ramp(value: float, zero: float, one: float) -> float:
    """0 at and beyond `zero`, 1 at and beyond `one`, and linear between."""
    return float(np.clip((value - zero) / (one - zero), 0, 1))


def ratio(top: float, bottom: float) -> float:
    """A quotient of powers, either of which may be zero."""
    return float(top / max(bottom, 1e-12))


def _transform_and_bands() -> tuple[Floats, Floats]:
    waves = cosines(SIDE).T
    down, across = np.divmod(np.arange(SIDE * SIDE), SIDE)
    ring, odd = np.digitize(np.hypot(down, across), [1, 2, 4.5, 6.5]), (down + across) % 2 == 1
    bands = np.stack([ring == 1, (ring == 2) & ~odd, (ring == 2) & odd, ring == 3, ring == 4], 1)
    return np.kron(waves, waves).astype(np.float32), (bands / bands.sum(axis=0)).astype(np.float32)


_TRANSFORM, _BANDS = _transform_and_bands()


def _oddness(pixels: Floats) -> Floats:
    """Jarque and Bera's mix of skewness and kurtosis, for each row."""
    scores = pixels - np.einsum("ij->i", pixels)[:, None] / SIDE**2
    scores /= np.sqrt(np.einsum("ij,ij->i", scores, scores) / SIDE**2 + 1e-20)[:, None]
    squares = scores * scores
    skewness, kurtosis = (np.einsum("ij,ij->i", squares, x) / SIDE**2 for x in (scores, squares))
    return np.array(skewness**2 + (kurtosis - 3) ** 2 / 4)


@dataclass(frozen=True)
class Blocks:
    """For each block: its mean luma, and the mean power in each channel and band."""

    brightness: Values
    power: Values  # (block, channel, band)
    clipped: NDArray[np.bool_]
    oddness: Floats  # how far the luma's histogram is from Gaussian: about 0.1 for noise

    @classmethod
    def of(cls, crops: Floats, clipped: Floats) -> Self:
        """Measure (crop, channel, y, x), leaving out blocks that are constant or hold NaN.

        `clipped` is (crop, y, x), and 1 where a pixel lies at an end of the range.
        """
        count, channels, height, width = crops.shape
        if min(height, width) < SIDE:
            return cls(
                np.zeros(0), np.zeros((0, channels, TOP + 1)), np.zeros(0, bool), np.zeros(0)
            )
        # An odd step meets JPEG's own blocks at every offset.
        step = math.ceil(math.sqrt(count * height * width / _MOST_BLOCKS)) | 1

        def windows(planes: Floats) -> Floats:
            views = sliding_window_view(planes, (SIDE, SIDE), axis=(-2, -1))
            return views[..., ::step, ::step, :, :]

        pixels = np.moveaxis(windows(crops), 1, 3).reshape(-1, SIDE * SIDE)
        first = pixels[:, :1]
        spectra = (pixels - first) @ _TRANSFORM  # exactly zero for a constant block
        brightness = (spectra[::channels, 0] / SIDE + first[::channels, 0]).astype(np.float64)
        power = (np.square(spectra, out=spectra) @ _BANDS).reshape(-1, channels, TOP + 1)
        share = np.einsum("cyxij->cyx", windows(clipped)).ravel() / SIDE**2
        usable = np.isfinite(power.sum(axis=(1, 2))) & power[:, 0].any(axis=1)
        every = cls(brightness, power.astype(np.float64), share > 0.1, _oddness(pixels[::channels]))
        return every[usable]

    def __len__(self) -> int:
        return len(self.brightness)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def levelled(self, brightness: Values, gain: Values) -> Self:
        """The blocks as they would be if the noise did not follow this curve."""
        gains = np.interp(self.brightness, brightness, gain)[:, None, None]
        return replace(self, power=self.power / gains)

    def by_brightness(self, count: int) -> list[Self]:
        """Up to `count` equally full bins, cut further where the brightness spans a wide range."""
        edges = np.r_[
            np.quantile(self.brightness, np.linspace(0, 1, count + 1)[1:-1]),
            np.linspace(self.brightness.min(), self.brightness.max(), count // 2 + 1)[1:-1],
        ]
        order = np.argsort(self.brightness, kind="stable")
        cuts = [0]
        for cut in np.searchsorted(self.brightness[order], np.sort(edges)):
            if min(cut - cuts[-1], len(self) - cut) >= 100:
                cuts.append(cut)
        return [self[part] for part in np.split(order, cuts[1:])]

    def flattest(self, share: float, bands: list[int], channel: int = 0) -> Self:
        """The `share` of the blocks with the least power in `bands` of `channel`."""
        power = self.power[:, channel, bands]
        busyness = power @ (1 / np.maximum(np.quantile(power, 0.25, axis=0), 1e-12))
        count = min(max(int(share * len(self)), FEWEST), len(self))
        return self[np.argsort(busyness, kind="stable")[:count]]

    def mean(self, band: int, channel: int = 0) -> float:
        """The mean power of a band, little moved by a few blocks that hold an edge."""
        power = self.power[:, channel, band]
        return float(np.minimum(power, 6 * np.quantile(power, 0.75)).mean())

    def gaussianity(self) -> float:
        """From 0 to 1, how much the typical block's histogram looks like that of noise."""
        return ramp(float(np.median(self.oddness)), 0.7, 0.4)

    def floor(self, share: float, channel: int = 0) -> float:
        """The middle band's power in the flattest `share` of the blocks."""
        halves = (MIDDLE_EVEN, MIDDLE_ODD), (MIDDLE_ODD, MIDDLE_EVEN)
        return sum(
            self.flattest(share, [LOW, chooser, UPPER], channel).mean(measured, channel) / 2
            for chooser, measured in halves
        )
