"""The noise model: a level for each scale and channel, times a curve over brightness."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import double, halve
from imgsub.runtime.checks import Floats

# Red, green and blue to luma and two chroma channels. The rows are orthogonal and equally long,
# so white noise stays white, with a third of its variance.
_OPPONENT = np.array(
    [np.array([1, 1, 1]) / 3, np.array([1, 0, -1]) / 6**0.5, np.array([1, -2, 1]) / 18**0.5],
    np.float32,
)


def to_opponent(planes: Floats) -> Floats:
    """Turn (..., channel, y, x) from RGB to luma and chroma; one channel stays as it is."""
    return _mixed(_OPPONENT, planes)


def from_opponent(planes: Floats) -> Floats:
    """The inverse of `to_opponent`."""
    return _mixed(3 * _OPPONENT.T, planes)


def _mixed(matrix: Floats, planes: Floats) -> Floats:
    if planes.shape[-3] == 1:
        return planes
    mixed: Floats = matrix @ planes.reshape(*planes.shape[:-2], -1)
    return mixed.reshape(planes.shape)


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Noise of one grey or colour plane; `power` counts in squares of `unit`.

    The columns of `power` are luma and any two chroma channels. Its rows are spectral densities:
    at the highest frequencies, then in the octave that each scale of the pyramid cleans. White
    noise has one row, its variance. Where the luma is ``brightness[i]``, all of it is multiplied
    by ``gain[i]``.
    """

    power: NDArray[np.float64]
    brightness: NDArray[np.float64]
    gain: NDArray[np.float64]
    origin: Literal["given", "estimated"] = "estimated"
    unit: float = 1.0

    @classmethod
    def white(cls, sigma: float, channels: int, origin: Literal["given", "estimated"]) -> Self:
        """Independent noise of deviation `sigma` in each of 1 or 3 channels."""
        return cls(np.full((1, channels), sigma**2 / channels), np.zeros(0), np.zeros(0), origin)

    @property
    def is_correlated(self) -> bool:
        """Whether neighbouring pixels share noise."""
        return len(self.power) > 1

    @property
    def sigma(self) -> float:
        """The deviation of one pixel in one channel, at a typical brightness."""
        return self.unit * math.sqrt(self._pixel_variances().sum())

    def _pixel_variances(self) -> NDArray[np.float64]:
        # The finest octave stands for 0.3 of the spectrum, and the next for a quarter of that.
        areas = 0.3 * 0.25 ** np.arange(len(self.power) - 1)
        return np.array(np.r_[1 - areas.sum(), areas] @ self.power)

    def amplified(self, factor: float) -> Self:
        """The same noise, with `factor` times the deviation."""
        return replace(self, power=self.power * factor**2)

    def variances(self, scale: int) -> NDArray[np.float64]:
        """Each channel's variance after `scale` halvings; never zero, so that it can divide."""
        power = self.power[min(scale + 1, len(self.power) - 1)]
        return np.array(np.maximum(power, 1e-6 * self.power.max()) / 4**scale)

    def rescaled(self, factor: float, offset: float) -> Self:
        """The model for ``factor * image + offset``."""
        return replace(self, unit=self.unit * factor, brightness=self.brightness * factor + offset)

    def gain_map(self, luma: Floats) -> Floats | None:
        """The gain at each pixel of (..., y, x), or None if it is 1 everywhere."""
        if not len(self.gain):
            return None
        coarse = np.interp(halve(luma), self.brightness, self.gain).astype(np.float32)
        return double(coarse, luma.shape)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """Such noise at a gain of 1, as grey or RGB of shape (..., channel, y, x)."""
        noise = rng.standard_normal(shape, np.float32)
        if not self.is_correlated:
            return from_opponent(noise * np.sqrt(self.power, dtype=np.float32).reshape(-1, 1, 1))
        radius = np.hypot(np.fft.fftfreq(shape[-2])[:, None], np.fft.rfftfreq(shape[-1]))
        centres = [0.05, 0.1, 0.2, 0.45]  # of the bands, in cycles a pixel
        gains = [np.interp(radius, centres, np.sqrt(column[::-1])) for column in self.power.T]
        shaped = np.fft.irfft2(np.fft.rfft2(noise) * np.array(gains), shape[-2:])
        return from_opponent(shaped.astype(np.float32))

    def summary(self) -> dict[str, Any]:
        """The model as plain values, for JSON."""
        luma, *chroma = self._pixel_variances()
        return {
            "origin": self.origin,
            "sigma": self.sigma,
            "luma_sigma": self.unit * math.sqrt(luma),
            "chroma_sigma": self.unit * math.sqrt(np.mean(chroma)) if chroma else None,
            "correlated": self.is_correlated,
            "sigma_by_band": (self.unit * np.sqrt(self.power)).tolist(),
            "sigma_by_brightness": np.c_[self.brightness, self.sigma * np.sqrt(self.gain)].tolist(),
        }

    def describe(self) -> str:
        """The model in one line."""
        if self.origin == "given":
            return f"white, σ = {self.sigma:.4g} (given)"
        if not self.sigma:
            return "none found"
        facts = self.summary()
        line = f"{'correlated' if self.is_correlated else 'white'}, σ = {self.sigma:.3g}"
        if facts["chroma_sigma"] is not None:
            line += f" (luma {facts['luma_sigma']:.3g}, chroma {facts['chroma_sigma']:.3g})"
        if len(self.gain):
            low, high = self.sigma * np.sqrt([self.gain.min(), self.gain.max()])
            line += f", from {low:.2g} to {high:.3g} with brightness"
        return line
