"""Argument checks whose errors name the argument, its value and the cure."""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Seed = int | np.random.Generator | None


class ConvergenceWarning(UserWarning):
    """A solver reached its limit of iterations before its tolerance."""


def warn_unconverged(solver: str, n_iter: int, relative_gap: float, tol: float) -> None:
    """Tell the caller of `solver` how far it came."""
    message = f"{solver} stopped after {n_iter} iterations at a relative gap of {relative_gap:.2g}"
    warnings.warn(
        f"{message}, above tol = {tol:g}; raise max_iter", ConvergenceWarning, stacklevel=3
    )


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


def cost_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """Real numbers of any sign, which may be infinite."""
    array = real_array(name, value)
    if np.isnan(array.min(initial=0)):
        raise ValueError(f"{name} holds NaN; use 0 for no preference, or infinity to forbid")
    return array


def weight_array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """Weights from 0 to infinity that broadcast to `shape`, with as many axes but not expanded."""
    array = real_array(name, value)
    fits = all(
        have in (1, want) for have, want in zip(array.shape[::-1], shape[::-1], strict=False)
    )
    if array.ndim > len(shape) or not fits:
        raise ValueError(f"{name} has shape {array.shape}, but needs to be a scalar or of {shape}")
    if not (least := array.min(initial=0)) >= 0:
        raise ValueError(f"{name} must not be negative or NaN, but holds {least}")
    return array.reshape((1,) * (len(shape) - array.ndim) + array.shape)


def axis_index(name: str, value: object, ndim: int) -> int:
    """`value` as an axis counted from the front."""
    if not isinstance(value, Integral) or not -ndim <= int(value) < ndim:
        raise ValueError(f"{name} must be one of the array's {ndim} axes, not {value!r}")
    return int(value) % ndim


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
