"""Noticing that the model no longer describes what the camera sees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.runtime.checks import Floats

# For how many looks the view may be upset before it is learnt anew, and the room for their frames.
_LOOKS, _BYTES = 15, 200_000_000
_DARK = 10


class Upset:
    """A view that is blocked or moved, or a switch between infrared and colour.

    `frames` are samples from the time that it has lasted.
    """

    def __init__(self, scene: Floats) -> None:
        self.frames: list[NDArray[Any]] = []
        self._looks, self._colour = 0, _colourfulness(scene)

    @property
    def is_lasting(self) -> bool:
        """Whether this is the new view."""
        return self._looks > _LOOKS

    def look(self, frame: NDArray[Any], planes: Floats, mask: Mask) -> None:
        """Note a frame, with its `planes` and objects on the grid."""
        colour = _colourfulness(planes)
        less, more = np.sort([colour, self._colour])
        has_switched = more > 0.03 + 5 * less
        if has_switched or np.count_nonzero(mask) > (0.2 if self._looks else 0.8) * mask.size:
            self._looks += 1
            if self._looks % (1 + _LOOKS * frame.nbytes // _BYTES) == 0 or self.is_lasting:
                self.frames.append(frame.copy())
        else:
            self.frames, self._looks = [], 0
            self._colour = self._colour if np.isnan(colour) else colour


def _colourfulness(planes: Floats) -> float:
    """The median saturation, or NaN where it is too dark to tell."""
    if len(planes) not in (3, 4):
        return 0.0
    luma, red, blue = np.abs(planes[:3, ::8, ::8])
    if luma.mean() < _DARK:
        return np.nan
    return float(np.sort((red + blue) / (luma + _DARK), axis=None)[luma.size // 2])
