"""A Gaussian blur that is quick enough for every frame."""

import functools

import numpy as np

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit


def blurred(planes: Floats, deviation: float, out: Floats | None = None) -> Floats:
    """A Gaussian blur over the last two axes, which repeats their borders."""
    taps = _gaussian(deviation)
    out = np.empty_like(planes) if out is None else out
    line, shape = np.empty(planes.shape[-1] + len(taps), np.float32), (-1, *planes.shape[-2:])
    _blur(planes.reshape(shape), taps, line, out.reshape(shape))
    return out


@functools.cache
def _gaussian(deviation: float) -> Floats:
    reach = int(2 * deviation + 0.3)
    taps = np.exp(np.arange(-reach, reach + 1) ** 2 / (-2 * deviation**2))
    return np.array(taps / taps.sum(), np.float32)


@jit
def _blur(planes: Floats, taps: Floats, line: Floats, out: Floats) -> None:
    reach, (_, rows, columns) = len(taps) // 2, planes.shape
    middle = line[reach:]
    for plane in range(len(planes)):
        for y in range(rows):
            centre, target = planes[plane, y], out[plane, y]
            for x in range(columns):
                middle[x] = taps[reach] * centre[x]
            for step in range(1, reach + 1):
                above, below = (
                    planes[plane, max(y - step, 0)],
                    planes[plane, min(y + step, rows - 1)],
                )
                weight = taps[reach + step]
                for x in range(columns):
                    middle[x] += weight * (above[x] + below[x])
            for step in range(reach):
                line[step], middle[columns + step] = middle[0], middle[columns - 1]
            for x in range(columns):
                target[x] = taps[reach] * middle[x]
            for step in range(1, reach + 1):
                left, right, weight = line[reach - step :], line[reach + step :], taps[reach + step]
                for x in range(columns):
                    target[x] += weight * (left[x] + right[x])
