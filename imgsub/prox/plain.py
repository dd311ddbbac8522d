"""Penalties and constraints that need no groups."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.groups import finite_weights
from imgsub.prox.penalty import RowNorm, RowPenalty, unit_vectors
from imgsub.prox.shrinking import project_on_simplex
from imgsub.runtime.checks import Floats, non_negative

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A point counts as inside a constraint if float32 rounding could have put it outside.
_SLACK = 1 + 1e-6
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def soft_threshold(x: Floats, threshold: float | Floats, out: Floats | None = None) -> Floats:
    """x moved towards zero by `threshold`, and no further. `out` must not be x."""
    if x.dtype == np.float32:
        threshold = np.minimum(threshold, _LARGEST_SINGLE).astype(np.float32)
    out = x.clip(-threshold, threshold, out=out)
    return np.subtract(x, out, out=out)


class L1(RowNorm):
    """``Σ weights·|x|``, with one weight or one for each variable. A weight of 0 leaves it free.

    >>> L1().prox([3, -1.5, 0.5], 1)
    array([ 2. , -0.5,  0. ])
    """

    def __init__(self, weights: ArrayLike = 1.0) -> None:
        self._weights = finite_weights(weights, np.size(weights))
        self._fits_any = np.ndim(weights) == 0
        #: The weight, if there is just one.
        self.uniform_weight = float(self._weights[0]) if self._fits_any else None

    def null_space(self, length: int) -> "csr_array | None":
        """A unit vector for each weight of 0."""
        return unit_vectors(np.broadcast_to(self._weights == 0, self._work(length)))

    def _work(self, length: int) -> int:
        if not self._fits_any and length != len(self._weights):
            raise ValueError(f"weights has {len(self._weights)} entries, but x has {length}")
        return length

    def _value(self, rows: Floats) -> Any:
        return (np.abs(rows) * self._weights).sum(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        soft_threshold(rows, step * (self._weights[0] if self._fits_any else self._weights), out)

    def _dual_bound(self, rows: Floats) -> Any:
        return (np.abs(rows) / np.where(self._weights > 0, self._weights, np.inf)).max(axis=1)


class ElasticNet(RowPenalty):
    """``l1·‖x‖₁ + l2·‖x‖²/2``, with `l2` above 0. With ``l1=0`` it is the ridge penalty.

    >>> ElasticNet(l2=1).prox([3, -0.5], 1)
    array([1., 0.])
    """

    def __init__(self, *, l1: float = 1.0, l2: float = 1.0) -> None:
        self.l1, self.l2 = non_negative("l1", l1), non_negative("l2", l2)
        if not self.l2:
            raise ValueError("l2 must be above 0; without that term, use L1")

    def conjugate(self, z: ArrayLike) -> Any:
        """The largest ``z·x − value(x)``."""
        squares = self._reduce(lambda rows: np.sum(soft_threshold(rows, self.l1) ** 2, axis=1), z)
        return squares / (2 * self.l2)

    def _value(self, rows: Floats) -> Any:
        return self.l1 * np.abs(rows).sum(axis=1) + self.l2 / 2 * np.sum(rows**2, axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        soft_threshold(rows, step * self.l1, out)
        out *= 1 / (1 + step * self.l2)


class _Constraint(RowPenalty):
    """Its value is 0 inside and infinite outside, and its prox projects, whatever the step."""

    def __init__(self, radius: float = 1.0) -> None:
        self.radius = non_negative("radius", radius)

    def conjugate(self, z: ArrayLike) -> Any:
        """The largest ``z·x`` over the set."""
        return self.radius * self._reduce(self._support, z)

    def _value(self, rows: Floats) -> Floats:
        return np.where(self._contains(rows), 0.0, math.inf)

    def _contains(self, rows: Floats) -> Any:
        raise NotImplementedError

    def _support(self, rows: Floats) -> Any:
        raise NotImplementedError


class Simplex(_Constraint):
    """The constraint that x is not negative and sums to `radius`.

    >>> Simplex().prox([0.5, 1, -2], 1)
    array([0.25, 0.75, 0.  ])
    """

    absolute = False

    def _contains(self, rows: Floats) -> Any:
        error = np.abs(rows.sum(axis=1) - self.radius)
        return (rows.min(axis=1) >= 0) & (error <= (_SLACK - 1) * self.radius)

    def _support(self, rows: Floats) -> Any:
        return rows.max(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        project_on_simplex(rows, self.radius, out, np.empty(rows.shape[1]))


class L1Ball(_Constraint):
    """The constraint ``‖x‖₁ ≤ radius``.

    >>> L1Ball().prox([[0.2, -0.3], [0.5, -1]], 1)
    array([[ 0.2 , -0.3 ],
           [ 0.25, -0.75]])
    """

    def _contains(self, rows: Floats) -> Any:
        return np.abs(rows).sum(axis=1) <= _SLACK * self.radius

    def _support(self, rows: Floats) -> Any:
        return np.abs(rows).max(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        magnitudes = np.abs(rows)
        project_on_simplex(magnitudes, self.radius, out, np.empty(rows.shape[1]))
        # From inside the ball, the way to the simplex leads outwards.
        np.copysign(np.minimum(out, magnitudes, out=out), rows, out=out)


class L2Ball(_Constraint):
    """The constraint ``‖x‖₂ ≤ radius``.

    >>> L2Ball().prox([3, 4], 1)
    array([0.6, 0.8])
    """

    def _contains(self, rows: Floats) -> Any:
        return self._support(rows) <= _SLACK * self.radius

    def _support(self, rows: Floats) -> Any:
        return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        lengths = np.maximum(self._support(rows), self.radius or 1.0)
        np.multiply(rows, (self.radius / lengths).astype(out.dtype)[:, None], out=out)
