"""Rectangles, as a slice for each axis."""

import math

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Box, Mask


def bounds(mask: Mask) -> Box:
    """The smallest box round the True pixels; empty if there are none."""
    spans = [np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0)]
    return tuple(slice(span[0], span[-1] + 1) if span else slice(0, 0) for span in spans)


def area(box: Box) -> int:
    """How many pixels `box` holds."""
    return math.prod(max(span.stop - span.start, 0) for span in box)


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """`box` with a margin, within `shape`."""
    spans = zip(box, shape, strict=True)
    return tuple(slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in spans)


def shifted(box: Box, window: Box, sign: int) -> Box:
    """From the picture's coordinates to the window's (`sign` −1), or back (1)."""
    pairs = zip(box, window, strict=True)
    return tuple(slice(s.start + sign * w.start, s.stop + sign * w.start) for s, w in pairs)


def overlap(first: Box, second: Box) -> Box:
    """The part that two boxes share."""
    pairs = zip(first, second, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def clamped(places: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """(axis, neighbour, place) moved to the nearest pixels within `shape`."""
    return places.clip(0, np.reshape(shape, (2, 1, 1)) - 1)


def coarser(box: Box) -> Box:
    """The box that covers `box` in a picture of half the size."""
    return tuple(slice(span.start // 2, -(-span.stop // 2)) for span in box)


def finer(box: Box, halvings: int = 1) -> Box:
    """`box` in the picture as it was before it was halved."""
    return tuple(slice(span.start << halvings, span.stop << halvings) for span in box)
