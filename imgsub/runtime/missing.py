"""Which entries of an array its caller has marked as missing."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import real_array


def masked_entries(name: str, value: ArrayLike, mask: ArrayLike | None = None) -> NDArray[np.bool_]:
    """True where `value` is a masked array that hides its entry, or where `mask` is nonzero."""
    hidden = np.ma.getmaskarray(np.ma.asarray(value))
    if mask is None:
        return hidden
    if (marks := real_array("mask", mask)).shape != hidden.shape:
        raise ValueError(f"mask has shape {marks.shape}, but {name} has shape {hidden.shape}")
    return np.asarray(hidden | (marks != 0))
