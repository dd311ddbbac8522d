"""Cheap estimates of an array's scale, which a few extreme values do not move."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def sample_of(values: NDArray[Any]) -> NDArray[np.float64]:
    """About a thousand values from all over the array, or all of a smaller one."""
    return values.flat[:: values.size // 1024 | 1].astype(np.float64)


def typical_size(values: NDArray[Any]) -> float:
    """The median magnitude of the sampled values that are neither zero nor infinite, or else 0."""
    sizes = np.abs(sample_of(values))
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 0.0
