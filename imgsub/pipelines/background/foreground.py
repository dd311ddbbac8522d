"""From scores to a mask: the structured prox, a cut, and a test of each piece."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts import grid_cut
from imgsub.cuts.edges import Mask
from imgsub.pipelines.background.blur import blurred
from imgsub.pipelines.background.pieces import convincing, only_lit
from imgsub.pipelines.background.sensor import Sensor
from imgsub.pipelines.masks import grown, with_holes_filled
from imgsub.pipelines.options import Penalty, VideoQuality
from imgsub.prox.window_solver import WindowSolver
from imgsub.runtime.checks import Floats

# In deviations: the weights of ℓ1 and of the windows, and the most that one pixel may count.
_L1, _WINDOWS, _CAP = 2, 1, 8
# The weight of ℓ1 when it stands alone.
_L1_ALONE = 4.5
# Within the support of the prox, scores above this are more object than background.
_EVEN = 4
_LARGEST_HOLE = 100


class Foreground:
    """Masks for consecutive frames on a grid of `shape`. `lit` is where only the light changed."""

    def __init__(
        self, shape: tuple[int, ...], sensor: Sensor, penalty: Penalty, quality: VideoQuality
    ) -> None:
        self.mask, self._glimpsed, self.lit = np.zeros((3, *shape), bool)
        self._is_fast, self._area = quality == "fast", min(sensor.cell, 2) ** 2
        self._windows = None
        if penalty == "structured" and min(shape) >= 3:
            self._windows = WindowSolver((1 if self._is_fast else sensor.channels, *shape))

    def update(
        self,
        scores: Floats,
        strength: Floats,
        planes: Floats,
        background: Floats,
        stillness: Floats,
    ) -> None:
        """Go on to the next frame. `strength` is the norm of the `scores`."""
        if not self._windows:
            self.mask = scores.max(axis=0) > _L1_ALONE
            return
        support, whole = (
            self._support(self._windows, scores, strength),
            np.zeros((3, *strength.shape), bool),
        )
        if support.any():
            # The rest works on the rows and columns that hold anything, and a margin.
            rows, columns = (
                np.flatnonzero(grown(np.asarray(support.any(axis)), 2)) for axis in (1, 0)
            )

            def squeezed(array: NDArray[Any]) -> NDArray[Any]:
                return array.take(rows, -2).take(columns, -1)

            found, strength, planes = map(squeezed, (support, strength, planes))
            if not self._is_fast:
                found = _cut(grown(found, 1), strength, planes)
            before, glimpsed = squeezed(self.mask), squeezed(self._glimpsed)
            kept = convincing(found, strength, squeezed(stillness), before, glimpsed, self._area)
            layers = np.zeros((3, len(rows), support.shape[1]), bool)
            layers[1][:, columns] = found
            if kept.any():
                lit = only_lit(kept, planes, squeezed(background), self._area)
                kept &= ~lit
                kept = with_holes_filled(kept, _LARGEST_HOLE / self._area)
                layers[::2, :, columns] = kept, lit
            whole[:, rows] = layers
        self.mask, self._glimpsed, self.lit = whole

    def _support(self, windows: WindowSolver, scores: Floats, strength: Floats) -> Mask:
        """Where the prox is not zero. That of ℓ1 plus the windows is one after the other."""
        shrunk = (strength[None] if self._is_fast else scores).clip(_L1, _CAP)
        if self._is_fast:
            # A blur stands in for the cut.
            likely = blurred(shrunk[0], 0.7) > _EVEN + 0.2
            if not likely.any():
                return likely
        shrunk -= _L1
        error = windows.run(shrunk, _WINDOWS, sweeps=1 if self._is_fast else 3)
        support: Mask = error.max(axis=0) > 0.1
        return support & likely if self._is_fast else support


def _cut(allowed: Mask, strength: Floats, planes: Floats) -> Mask:
    """Outlines are cheap where the score or the picture has an edge."""
    unary = np.where(allowed, np.maximum(_EVEN - strength, -3), np.inf)
    weights = []
    for axis in (-2, -1):
        steps = np.diff(strength, axis=axis) ** 2 / 3**2
        steps += (np.diff(planes, axis=axis) ** 2).sum(axis=0) / 15**2
        weights.append(1.2 + 4 * np.exp(-np.minimum(steps, 20)))
    return grid_cut(unary, weights).mask
