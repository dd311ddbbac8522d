"""A first guess: the surface through the known pixels that bends least."""

import numpy as np
from numpy.typing import NDArray

from imgsub.patches.pyramid import double, halve
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, put
from imgsub.runtime.threads import for_each

# Some tension keeps the surface from overshooting at edges.
_TENSION, _OVER_RELAXATION, _SWEEPS = 0.5, 1.6, 12


def smooth_fill(planes: Floats, missing: NDArray[np.bool_]) -> Floats:
    """A filled copy of (channel, y, x). Sweeps reach a few pixels, so they go coarse to fine."""
    filled = np.ascontiguousarray(np.where(missing, np.float32(0), planes))
    if missing.all() or not missing.any():
        return filled
    cover = halve((~missing).astype(np.float32))
    coarse = smooth_fill(halve(filled) / np.maximum(cover, 0.25), cover == 0)
    np.copyto(filled, double(coarse, missing.shape), where=missing)
    places = np.flatnonzero(np.pad(missing, 2))

    def relax(plane: Floats) -> None:
        for _ in range(3):
            padded = np.pad(plane, 2, mode="edge")
            _relax(padded.reshape(-1), places, padded.shape[1], _SWEEPS // 3)
            plane[:] = padded[2:-2, 2:-2]

    for_each(relax, filled)
    return filled


@jit
def _relax(values: Floats, places: NDArray[np.intp], row: int, sweeps: int) -> None:
    for _ in range(sweeps):
        for p in places:
            own = at(values, p)
            near = far = diagonal = np.float32(0)
            for step, side in ((1, row), (-1, -row), (row, -1), (-row, 1)):
                near += at(values, p + step) - own
                far += at(values, p + 2 * step) - own
                diagonal += at(values, p + step + side) - own
            pull = (8 + _TENSION) * near - 2 * diagonal - far
            put(values, p, own + pull * (_OVER_RELAXATION / (20 + 4 * _TENSION)))
