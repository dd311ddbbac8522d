"""How far a fill may leave the range of the known values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.cuts.edges import Mask
from imgsub.runtime.checks import Floats
from imgsub.runtime.threads import in_order

# On a surface, neighbours differ by at most this share of the range. Fewer pairs prove nothing.
_STEEPEST, _LEAST_PAIRS = 0.125, 100


def limits(planes: NDArray[Any], known: Mask, bands: list[slice]) -> tuple[Floats, Floats]:
    """The least and the most that each channel's fill may be, as columns that fit the dtype.

    Beyond the known range, a photograph's fill could only be ringing. A surface has summits and
    slopes that go on, and gets as much again each way. `bands` cover the rows.
    """

    def extremes(rows: slice) -> list[NDArray[Any]]:
        values = planes[:, rows].reshape(len(planes), -1).compress(known[rows].ravel(), axis=1)
        return [values.min(axis=1), values.max(axis=1)] if values.size else []

    ends = np.array([end for pair in in_order(extremes, bands) for end in pair], float)
    low, high = ends.min(axis=0), ends.max(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        spans = high - low
        for channel, plane in enumerate(planes):
            if not _is_surface(plane, known, bands, _STEEPEST * spans[channel]):
                spans[channel] = 0
        low, high = np.clip([low - spans, high + spans], *_range_of(planes.dtype))
    return low[:, None], high[:, None]


def _is_surface(plane: NDArray[Any], known: Mask, bands: list[slice], steepest: float) -> bool:
    """Whether known neighbours are many, and never differ by more than `steepest`."""
    count = 0
    for band in bands:
        rows = slice(band.start, band.stop + 1)
        part = plane[rows].astype(float)
        for values, seen in ((part, known[rows]), (part.T, known[rows].T)):
            steps = (values[1:] - values[:-1])[seen[1:] & seen[:-1]]
            if np.abs(steps).max(initial=0) > steepest:
                return False
            count += len(steps)
    return count >= _LEAST_PAIRS


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    # The largest 64-bit integer would round up, and wrap.
    return float(np.iinfo(dtype).min), float(np.nextafter(float(np.iinfo(dtype).max), 0))
