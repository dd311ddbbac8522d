"""From values of any range to the shades of a screen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.files.colour import Bytes
from imgsub.pipelines.values import Units
from imgsub.runtime.threads import blocks, for_each

_SHOWN_PERCENTILES = (0.1, 99.9)
_MOST_SAMPLES = 2**19


def shown_range(values: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white."""
    if values.size > _MOST_SAMPLES:  # drawn at random, as a stride could hit one channel or column
        values = values.flat[np.random.default_rng(0).integers(values.size, size=_MOST_SAMPLES)]
    values = _floats(values)
    units = Units.of(values)  # its range leaves out no-data markers that no tag declares
    known = values[(np.float64(units.lowest) < values) & (values < np.float64(units.highest))]
    low, high = np.percentile(known, _SHOWN_PERCENTILES).tolist() if known.size else (0, 1)
    return (low - 1, high + 1) if low == high else (low, high)


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    """Floats from `low` to `high` as whole numbers from 0 to 255."""
    return np.asarray(np.rint((values.clip(low, high) - low) / (high - low) * 255))


def in_bytes(values: NDArray[Any], low: float, high: float) -> Bytes:
    """A picture of any type, `stretched` a few rows at a time. NaN is black."""
    result = np.empty(values.shape, np.uint8)

    def convert(rows: slice) -> None:
        result[rows] = np.fmax(stretched(_floats(values[rows]), low, high), 0)

    for_each(convert, blocks(len(values), max(1, 2**16 // values[0].size)))
    return result


def _floats(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.result_type(values, np.float32), copy=False)
