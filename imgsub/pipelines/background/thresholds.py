"""How far each pixel strays when nothing is there, and how unusual a residual is against that."""

from itertools import pairwise
from typing import Self

import numpy as np

from imgsub.pipelines.background.blur import blurred
from imgsub.pipelines.background.sensor import HIGHLIGHTS, Sensor
from imgsub.pipelines.grids import cell_means, stretched
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit

#: Statistics are kept for squares of this many of the grid's cells.
CELL = 4
# The least deviations of luma and chroma, in levels.
_LUMA_FLOOR, _CHROMA_FLOOR = 2, 1.4
# The share of them that is left in the dark.
_LOWEST_FLOOR = 0.25
# A place's variance is at most this many times that of its calm moments, or else crowds would
# raise the thresholds until they vanish.
_ROUGHEST = 15
# Residuals are clipped at this many deviations, and this many measurements are remembered.
_CLIP, _MEMORY = np.float32(4), 50


def two_scales(residual: Floats, sensor: Sensor) -> Floats:
    """A residual of (channel, y, x), blurred a little and more. Ripples cancel in the second."""
    scales = np.empty((2, *residual.shape), np.float32)
    for deviation, out in zip((0.6, 1.6), scales, strict=True):
        blurred(residual, deviation / min(sensor.cell, 2), out)
    return scales


def calmest(changes: Floats, count: int) -> Floats:
    """The least of `count` changes. Of very few, all may be an object's; then space decides."""
    if count > 3:
        return changes
    return np.asarray(np.minimum(changes, 2 * np.median(changes, axis=(-2, -1), keepdims=True)))


class Thresholds:
    """Weighted sums of squared residuals, as (sign, scale, channel, y, x), for a grid of `shape`.

    Brighter and darker are kept apart: foam and glints are never dark. `calm` is a low quantile
    of the squares over time, for both signs.
    """

    def __init__(
        self, squares: Floats, weights: Floats, calm: Floats, shape: tuple[int, ...]
    ) -> None:
        self.squares, self.weights, self.calm, self._shape = squares, weights, calm, shape
        self._floor_share = 1.0
        self.refresh()

    @classmethod
    def from_differences(cls, samples: list[Floats]) -> Self:
        """A first guess from the changes between samples, which objects at rest leave alone."""
        pairs = list(pairwise(samples)) or [(samples[0], samples[0])]
        steps = np.stack([cell_means((b - a) ** 2, CELL) for a, b in pairs], axis=-1)
        calm = calmest(np.sort(steps)[..., int(0.15 * len(pairs))].copy(), len(pairs))
        weights = np.ones(calm.shape[-2:], np.float32)
        return cls(np.array([calm, calm]), weights, calm, samples[0].shape[-2:])

    def suit_light(self, brightness: float, sensor: Sensor) -> None:
        """Lower the least deviations in a scene that has grown dark, and raise them in glare."""
        share = brightness / 255
        share = max(share, min(HIGHLIGHTS * share, 1), sensor.dimmest, _LOWEST_FLOOR)
        if not 0.75 < share / self._floor_share < 1.33:
            self._floor_share = share
            self.refresh()

    def refresh(self) -> None:
        """Turn the statistics into thresholds. Water is water a little further on as well."""
        near, far = (
            blurred(self.squares, reach) / (blurred(self.weights, reach) + 1e-6)
            for reach in (0.5, 3.5)
        )
        ceiling = _ROUGHEST * (np.maximum(self.calm, blurred(self.calm, 2)) + 1)
        variances = np.minimum(np.maximum(near, 1.5 * far), ceiling)
        variances += 0.2 * (variances[::-1] - variances)
        floors = np.full((variances.shape[2], 1, 1), _LUMA_FLOOR**2, np.float32)
        if len(floors) in (3, 4):
            floors[1:3] = _CHROMA_FLOOR**2
        floors *= self._floor_share**2
        self._inverses = stretched(1 / np.sqrt(variances + floors), CELL, self._shape)
        #: 1 where nothing stirs, and less on water and leaves.
        self.stillness: Floats = floors[0, 0, 0] ** 0.5 * self._inverses[:, 0, 0].min(axis=0)

    def scores(self, scales: Floats, sensor: Sensor, sensitivity: float) -> tuple[Floats, Floats]:
        """Each channel's residual in deviations, over both scales; and their norm."""
        scores = np.empty(scales.shape[1:], np.float32)
        unit = np.float32(sensitivity / (2 * sensor.colours) ** 0.25)
        _score(scales.reshape(2, -1), self._inverses.reshape(2, 2, -1), unit, scores.reshape(-1))
        return scores, np.sqrt(np.einsum("cyx,cyx->yx", scores, scores))

    def measure(self, scales: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """One frame's squares and weights."""
        squares, count = np.empty_like(self._inverses), weights.size
        _clipped_squares(
            scales.reshape(-1, count),
            self._inverses.reshape(2, -1, count),
            weights.reshape(count),
            squares.reshape(2, -1, count),
        )
        return cell_means(squares, CELL), cell_means(weights, CELL)

    def add(self, squares: Floats, weights: Floats) -> None:
        """Take in what `measure` returned. Under objects, nothing is forgotten."""
        is_rougher = squares[0] + squares[1] > 2 * weights * self.calm
        drift = np.float32(0.13) * is_rougher - np.float32(0.08)
        self.calm = np.maximum(self.calm, 0.1) * (1 + weights * drift)
        kept = 1 - weights / _MEMORY
        self.squares, self.weights = kept * self.squares + squares, kept * self.weights + weights


@jit
def _score(scales: Floats, inverses: Floats, unit: np.float32, scores: Floats) -> None:
    for i in range(len(scores)):
        fine = max(scales[0, i] * inverses[0, 0, i], -scales[0, i] * inverses[1, 0, i])
        coarse = max(scales[1, i] * inverses[0, 1, i], -scales[1, i] * inverses[1, 1, i])
        # The blur must not spread an object over pixels that show nothing themselves.
        coarse = min(coarse, fine + fine + np.float32(1))
        scores[i] = unit * np.sqrt(fine * fine + coarse * coarse)


@jit
def _clipped_squares(scales: Floats, inverses: Floats, weights: Floats, squares: Floats) -> None:
    for side in range(2):
        sign = np.float32(1 - 2 * side)
        for plane in range(len(scales)):
            for i in range(len(weights)):
                part = max(sign * scales[plane, i], np.float32(0))
                part = min(part, _CLIP / inverses[side, plane, i])
                # Each side has half of the residuals.
                squares[side, plane, i] = np.float32(2) * weights[i] * part * part
