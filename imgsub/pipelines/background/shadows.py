"""Pixels that are only darker: the same colour and texture under less light."""

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at

_DARKEST = 0.45
# Texture and colour that are strong enough to recognise, in levels.
_TEXTURE, _COLOUR = 4, 8
# What a pixel's score keeps if it has a shadow's hue but nothing more, and if it is surely shadow.
_DOUBT, _HARMLESS = 0.7, 2.5
_SUSPECT = 3
_NOT, _POSSIBLE, _SURE = range(3)


def discount_shadows(
    scores: Floats, strength: Floats, planes: Floats, background: Floats, is_grey: bool
) -> None:
    """Lower the `scores` of shadows, and their norm, `strength`."""
    kinds = np.zeros(strength.shape, np.uint8)
    _classify(planes, background, strength, kinds)
    _discount(kinds, 1.0 if is_grey else _DOUBT, scores, strength)


@jit
def _classify(
    planes: Floats, background: Floats, strength: Floats, kinds: NDArray[np.uint8]
) -> None:
    channels, rows, columns = planes.shape
    for y in range(rows):
        for x in range(columns):
            if strength[y, x] < _SUSPECT:
                continue
            luma = background[0, y, x] + 2
            ratio = (planes[0, y, x] + 2) / luma
            if not _DARKEST < ratio < 1:
                continue
            shift = saturation = 0.0
            for channel in range(1, min(channels, 3)):
                shift += (planes[channel, y, x] - ratio * background[channel, y, x]) ** 2
                saturation += background[channel, y, x] ** 2
            if shift > 10 + (0.03 * luma * ratio) ** 2 + 0.01 * saturation:
                continue
            # An object of one colour would hide the texture that a shadow keeps.
            kept = lost = 0.0
            for v in range(max(y - 2, 0), min(y + 3, rows)):
                for u in range(max(x - 2, 0), min(x + 3, columns)):
                    detail = ratio * (at(background, (0, v, u)) - background[0, y, x])
                    kept += detail * detail
                    lost += (at(planes, (0, v, u)) - planes[0, y, x] - detail) ** 2
            has_texture = kept > 25 * _TEXTURE**2 and lost < kept / 4
            has_colour = saturation * ratio**2 > _COLOUR**2 and lost < 25 * _TEXTURE**2 + kept / 4
            kinds[y, x] = _SURE if has_texture or has_colour else _POSSIBLE


@jit
def _discount(kinds: NDArray[np.uint8], doubt: float, scores: Floats, strength: Floats) -> None:
    rows, columns = kinds.shape
    for y in range(rows):
        for x in range(columns):
            if kinds[y, x] == _NOT:
                continue
            sure = 0
            for v in range(max(y - 2, 0), min(y + 3, rows)):
                for u in range(max(x - 2, 0), min(x + 3, columns)):
                    sure += at(kinds, (v, u)) == _SURE
            factor = min(doubt, _HARMLESS / strength[y, x]) if sure > 2 else doubt
            strength[y, x] *= factor
            for channel in range(len(scores)):
                scores[channel, y, x] *= factor
