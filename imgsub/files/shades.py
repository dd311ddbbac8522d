"""From values of any range to the shades of a screen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgsub.pipelines.values import Units

_SHOWN_PERCENTILES = (0.1, 99.9)


def shown_range(values: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white."""
    units = Units.of(values)  # its range leaves out no-data markers that no tag declares
    known = values[(np.float64(units.lowest) < values) & (values < np.float64(units.highest))]
    low, high = np.percentile(known, _SHOWN_PERCENTILES).tolist() if known.size else (0, 1)
    return (low - 1, high + 1) if low == high else (low, high)


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[Any]:
    """Floats from `low` to `high` as whole numbers from 0 to 255."""
    return np.asarray(np.rint((values.clip(low, high) - low) / (high - low) * 255))
