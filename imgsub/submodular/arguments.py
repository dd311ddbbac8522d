"""Checks of what set functions are built from and called with."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import finite_floats
from imgsub.submodular.network import Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Curve = Callable[[Doubles], ArrayLike]
NOTHING: Indices = np.zeros(0, np.intp)


def vector(name: str, value: ArrayLike, n: int | None = None, *, signed: bool = True) -> Doubles:
    """A float64 copy of a finite vector. If `n` is given, a scalar stands for n equal values."""
    array = finite_floats(name, value).astype(float)
    if n is not None and not array.ndim:
        array = np.full(n, array)
    if array.ndim != 1 or n not in (None, len(array)):
        wanted = "a vector" if n is None else f"a scalar or {n} numbers"
        raise ValueError(f"{name} must be {wanted}, but its shape is {array.shape}")
    if not signed and array.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative, but holds {array.min()}")
    return array


def elements(name: str, value: ArrayLike, n: int) -> Indices:
    """The members of a set that is given as a boolean mask or as distinct indices."""
    array = np.asarray(sorted(value) if isinstance(value, set | frozenset) else value)
    if array.dtype == bool and array.shape == (n,):
        return np.flatnonzero(array)
    if array.ndim == 1 and (array.dtype.kind in "iu" or not array.size):
        members = array.astype(np.intp)
        if ((members >= 0) & (members < n)).all() and len(np.unique(members)) == len(members):
            return members
    raise ValueError(f"{name} must be {n} booleans or distinct indices below {n}, not {array!r}")


def mask_of(members: ArrayLike, n: int) -> Mask:
    """The boolean form of a list of elements."""
    mask = np.zeros(n, bool)
    mask[np.asarray(members, np.intp)] = True
    return mask


def mapped(name: str, curve: Curve, values: Doubles) -> Doubles:
    """A caller's function of numbers, applied to an array of any shape."""
    try:
        result = curve(values.flatten())
    except TypeError as error:
        raise ValueError(f"{name} must map arrays, as np.sqrt does, but gave {error!r}") from error
    return vector(f"the result of {name}", result, values.size).reshape(values.shape)


def sparse_rows(name: str, matrix: Any) -> "csr_array":
    """A float64 copy of a sparse or dense matrix, whose entries are finite and not negative."""
    from scipy.sparse import csr_array, issparse  # slow to import

    if np.ndim(matrix) != 2:
        raise ValueError(f"{name} must be a matrix, but its shape is {np.shape(matrix)}")
    given: Any = matrix if issparse(matrix) else finite_floats(name, matrix)
    rows = csr_array(given, copy=True)
    rows.data = vector(name, rows.data, signed=False)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows
