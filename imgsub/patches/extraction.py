"""Copying square patches out of a plane, and adding estimates of them back.

The lines of a patch move in vectors of `PIECE` pixels, so planes and rows of patches need up to
that many spare columns unless the size is a multiple of it.
"""

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import at, full, load, round_up, store

Corners = NDArray[np.int64]

PIECE = 8


def taper(size: int) -> Floats:
    """Averaging weights that fall towards a patch's edges, so that the edges do not show."""
    weights = np.zeros((size, round_up(size, PIECE)), np.float32)
    weights[:, :size] = np.outer(np.kaiser(size, 2.0), np.kaiser(size, 2.0))
    return weights


@jit
def extract(plane: Floats, corners: Corners, size: int, patches: Floats) -> None:
    """Write one flattened patch a row. Spare columns that were zero stay zero."""
    for patch in range(len(corners)):
        y, x = at(corners, (patch, 0)), at(corners, (patch, 1))
        for line in range(size):
            store(patches, (patch, line * size), load(plane, (y + line, x), PIECE))
            if size > PIECE:
                store(
                    patches, (patch, line * size + PIECE), load(plane, (y + line, x + PIECE), PIECE)
                )
        if size % PIECE:
            store(patches, (patch, size * size), full(patches, 0, PIECE))


@jit
def accumulate(
    patches: Floats, corners: Corners, trust: Floats, window: Floats, sums: Floats, weights: Floats
) -> None:
    """Add each patch to `sums`, and its weight (its `trust` times the `taper`) to `weights`."""
    size = len(window)
    for start in range(0, size, PIECE):
        for patch in range(len(corners)):
            y, x = at(corners, (patch, 0)), at(corners, (patch, 1)) + start
            for line in range(size):
                weight = load(window, (line, start), PIECE) * at(trust, patch)
                values = load(patches, (patch, line * size + start), PIECE)
                store(sums, (y + line, x), load(sums, (y + line, x), PIECE) + values * weight)
                store(weights, (y + line, x), load(weights, (y + line, x), PIECE) + weight)
