"""Alpha that is nearly an affine function of colour in every 3×3 window.

This is the matting Laplacian of Levin, Lischinski and Weiss (2008), on a list of pixels.
"""

import math

import numpy as np

from imgsub.pipelines.segment.matting.band import Band, Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import jit

_ITERATIONS = 10


def follow_colours(
    band: Band, colours: Floats, noise: Floats, target: Floats, weight: Floats
) -> Floats:
    """Descend on ``αᵀLα + Σ weight·(α − target)²`` by conjugate gradients, from `target`.

    Variances of colour below `noise` do not count, and pixels of infinite weight do not move.
    """
    channels, count = colours.shape
    bases = np.empty((count, channels, 9), np.float32)
    _orthonormalise(band.neighbours, colours, noise, bases, np.empty((channels, 9 + channels)))
    preconditioner = 1 / (6 + weight)
    weight = np.where(preconditioner > 0, weight, 0)
    window = np.empty((2, 9), np.float32)
    alpha, residual = target.copy(), np.zeros_like(target)
    _add_laplacian(band.neighbours, bases, -target, residual, window)
    direction, last_size = np.zeros_like(target), 1.0
    for _ in range(_ITERATIONS):
        descent = preconditioner * residual
        if (size := float((descent * residual).sum())) < 1e-8:
            break
        direction, last_size = descent + size / last_size * direction, size
        response = weight * direction
        _add_laplacian(band.neighbours, bases, direction, response, window)
        step = size / float((direction * response).sum())
        alpha += step * direction
        residual -= step * response
    return alpha


@jit
def _orthonormalise(
    neighbours: Indices, colours: Floats, noise: Floats, bases: Floats, columns: Floats
) -> None:
    """Gram–Schmidt on each window's centred colours, with the ridge penalty as further rows."""
    channels, length = columns.shape
    for slot in range(len(neighbours)):
        ridge = math.sqrt(9 * noise[slot])
        for channel in range(channels):
            mean = 0.0
            for way in range(9):
                columns[channel, way] = colours[channel, neighbours[slot, way]]
                mean += columns[channel, way] * (1 / 9)
            for way in range(9):
                columns[channel, way] -= mean
            for other in range(channels):
                columns[channel, 9 + other] = ridge * (other == channel)
            for other in range(channel + 1):
                overlap = 0.0
                for way in range(length):
                    overlap += columns[channel, way] * columns[other, way]
                factor = overlap if other < channel else 1 - 1 / math.sqrt(overlap)
                for way in range(length):
                    columns[channel, way] -= factor * columns[other, way]
            for way in range(9):
                bases[slot, channel, way] = columns[channel, way]


@jit
def _add_laplacian(
    neighbours: Indices, bases: Floats, values: Floats, out: Floats, window: Floats
) -> None:
    """Add what the affine fit of each window leaves of `values`."""
    for slot in range(len(neighbours)):
        total = np.float32(0)
        for way in range(9):
            window[0, way] = values[np.uint32(neighbours[slot, way])]
            total += window[0, way]
        for way in range(9):
            window[1, way] = window[0, way] - total * np.float32(1 / 9)
        for channel in range(bases.shape[1]):
            overlap = np.float32(0)
            for way in range(9):
                overlap += bases[slot, channel, way] * window[0, way]
            for way in range(9):
                window[1, way] -= overlap * bases[slot, channel, way]
        for way in range(9):
            out[np.uint32(neighbours[slot, way])] += window[1, way]
