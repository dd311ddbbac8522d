"""Argument checks whose errors name the argument, its value and the cure."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Seed = int | np.random.Generator | None


def real_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """`value` as an array of booleans, integers or floats."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a dense array of real numbers, not of {array.dtype}")
    return array


def finite_floats(name: str, value: ArrayLike, ndim: int | None = None) -> Floats:
    """`value` as a C-ordered array: float32 stays float32, and the rest becomes float64.

    So does float32 so large or small that products of its values would leave its range.
    """
    array = real_array(name, value)
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} axes, but its shape is {array.shape}")
    # The extremes show any NaN or infinity without a temporary array.
    extremes = abs(float(array.min(initial=0))), abs(float(array.max(initial=0)))
    if not all(map(math.isfinite, extremes)):
        raise ValueError(f"{name} holds NaN or infinity; replace or remove those values")
    moderate = not any(extremes) or 1e-8 < max(extremes) < 1e8
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4 and moderate
    return np.asarray(array, np.float32 if single else np.float64, order="C")


def non_negative(name: str, value: object) -> float:
    """`value` as a finite float of at least zero."""
    number = value[()] if isinstance(value, np.ndarray) else value
    if not isinstance(number, Real) or not math.isfinite(number) or number < 0:
        raise ValueError(f"{name} must be a finite number of at least 0, not {value!r}")
    return float(number)


def whole_number(name: str, value: object, least: int) -> int:
    """`value` as an integer of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
