"""The before/after picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files import Metadata, Picture
from imgsub.files.colour import full_scale
from imgsub.pipelines.values import Units

_DIVIDER_WIDTH = 4
_SHOWN_PERCENTILES = (0.1, 99.9)


def side_by_side(before: Picture, after: Picture) -> Picture:
    """Both at full size in 8 bits, the original on the left. A stack shows its middle plane."""
    middle = tuple(length // 2 for length in before.planes.shape[:-3])
    halves = [np.atleast_3d(picture.pixels_with_nan()[middle]) for picture in (before, after)]
    if before.samples.dtype != np.uint8:
        halves = stretch(halves)
    halves = [np.nan_to_num(half).astype(np.uint8, copy=False) for half in halves]
    if before.alpha is not None:
        opacity = before.alpha[middle] / np.float32(full_scale(before.alpha.dtype))
        alpha = np.rint(255 * np.nan_to_num(opacity).clip(0, 1)).astype(np.uint8)
        halves = [np.dstack([half, alpha]) for half in halves]
    left, right = halves
    divider = np.full((len(left), _DIVIDER_WIDTH, left.shape[-1]), 255, np.uint8)
    shown = Metadata(icc=before.metadata.icc, png_chunks=before.metadata.png_chunks)
    return Picture.from_plane(np.hstack([left, divider, right]), shown)


def stretch(halves: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Map the first half's range to 0..255 in both: deep data rarely fills its type's range."""
    halves = [half.astype(np.result_type(half, np.float32)) for half in halves]
    low, high = shown_range(halves[0])
    return [stretched(half, low, high) for half in halves]


def shown_range(values: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white."""
    units = Units.of(values)  # its range leaves out no-data markers that no tag declares
    known = values[(np.float64(units.lowest) < values) & (values < np.float64(units.highest))]
    low, high = np.percentile(known, _SHOWN_PERCENTILES).tolist() if known.size else (0, 1)
    return (low - 1, high + 1) if low == high else (low, high)


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    """Floats from `low` to `high` as whole numbers from 0 to 255."""
    return np.asarray(np.rint((values.clip(low, high) - low) / (high - low) * 255))
