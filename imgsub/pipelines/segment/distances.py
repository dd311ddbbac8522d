"""Distances between points of a few channels."""

import numpy as np

from imgsub.runtime.checks import Floats


def squared_distances(first: Floats, second: Floats) -> Floats:
    """From each row of `first` to each of `second`."""
    squares: Floats = np.zeros((len(first), len(second)), np.result_type(first, second))
    for ours, theirs in zip(first.T, second.T, strict=True):
        squares += (ours[:, None] - theirs) ** 2
    return squares
