"""Convex penalties made from set functions, for the solvers of `prox`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.prox.penalty import RowNorm, RowPenalty, dual_norm_by_prox, unit_vectors
from imgsub.runtime.checks import Floats
from imgsub.submodular.function import SetFunction, set_function
from imgsub.submodular.polytope import beyond_rounding, lovasz
from imgsub.submodular.separable import is_simple, levels

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class _Extension(RowPenalty):
    """The Lovász extension of F."""

    def __init__(self, F: SetFunction) -> None:
        self._function = set_function(F)
        self._is_simple = is_simple(F)

    def _work(self, length: int) -> int:
        if length != self._function.n:
            raise ValueError(f"F has {self._function.n} elements, but x has {length} variables")
        # The general prox holds the GIL. Off the pool it hears Ctrl-C, and oracles need no locks.
        return 16 * length if self._is_simple else 1

    def _value(self, rows: Floats) -> Any:
        return np.array([lovasz(self._function, row) for row in rows])

    def _extension_prox(self, rows: Floats, step: float) -> Floats:
        costs = -rows.astype(float)
        return levels(step * self._function, costs, np.ones(rows.shape)) if step else rows


class ShapingPenalty(_Extension):
    """``lovasz(F, x)`` for an F that is least at ∅ and at the whole set, as symmetric ones are.

    It draws values into level sets that F finds cheap. A `Cut` gives total variation.

    >>> from imgsub.submodular import Cut
    >>> ShapingPenalty(Cut([[0, 1], [1, 0]])).prox([0, 1], 0.25)
    array([0.25, 0.75])
    """

    absolute = False

    def __init__(self, F: SetFunction) -> None:
        super().__init__(F)
        gains = F.gains(np.arange(F.n))
        if beyond_rounding(F, abs(whole := gains.sum()), np.abs(gains).max(initial=0)):
            raise ValueError(
                f"F must be symmetric, but the whole set is worth {whole:g} more than ∅; "
                "for a non-decreasing F, use LovaszNorm"
            )

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        out[...] = self._extension_prox(rows, step)


class LovaszNorm(_Extension, RowNorm):
    """``lovasz(F, |x|)`` for a non-decreasing F: the convex envelope of F(support) on the cube.

    >>> from imgsub.submodular import SetCover
    >>> LovaszNorm(SetCover([[1], [1]])).prox([3, -1], 1)
    array([ 2., -1.])
    """

    def __init__(self, F: SetFunction) -> None:
        super().__init__(F)
        singles = F._growth().gains(np.arange(F.n))
        # A submodular function's gains are least when the element comes last.
        lasts = singles if F.monotone else -F._shrinkage().gains(np.arange(F.n))
        if beyond_rounding(F, -lasts.min(initial=0), np.abs(singles).max(initial=0)):
            raise ValueError(
                f"F must be non-decreasing, but element {lasts.argmin()} can add {lasts.min():g}; "
                "for a symmetric F, use ShapingPenalty"
            )
        self._prices = np.where(singles > 0, singles, np.inf)

    def dual_norm(self, z: ArrayLike) -> Any:
        """The exact dual norm, from a few proxes."""
        return dual_norm_by_prox(self, z)

    def null_space(self, length: int) -> "csr_array | None":
        """The variables whose elements cost nothing."""
        return unit_vectors(np.isinf(self._prices))

    def _value(self, rows: Floats) -> Any:
        return super()._value(np.abs(rows))

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        np.copysign(self._extension_prox(np.abs(rows), step).clip(0), rows, out=out)

    def _dual_bound(self, rows: Floats) -> Any:
        return (np.abs(rows) / self._prices).sum(axis=1)


class L2Relaxation(LovaszNorm):
    """The norm whose dual is the largest ``‖z[A]‖₂ / √F(A)``, for a non-decreasing F.

    It favours the same supports as `LovaszNorm`, without drawing magnitudes together (Obozinski
    and Bach, 2012). Disjoint groups give the group lasso. It works on squares, so magnitudes
    below about 1e-7 of the largest may be lost in rounding.

    >>> from imgsub.submodular import SetCover
    >>> L2Relaxation(SetCover([[1], [1]])).prox([3, -4], 1)
    array([ 2.4, -3.2])
    """

    def _thresholds(self, rows: Floats) -> Doubles:
        """The roots of the base s that maximises ``Σ |x|·√s``."""
        largest = np.abs(rows, dtype=float).max(axis=1, keepdims=True)
        slopes = np.square(rows / np.where(largest, largest, 1))
        slopes[slopes < 1e-32] = 0  # below the rounding of the largest
        found = levels(self._function, np.zeros(rows.shape), slopes)
        roots: Doubles = np.sqrt(slopes * np.where(slopes, -found, 0).clip(0))
        return roots

    def _value(self, rows: Floats) -> Any:
        return (np.abs(rows) * self._thresholds(rows)).sum(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        np.copysign((np.abs(rows) - step * self._thresholds(rows)).clip(0), rows, out=out)

    def _dual_bound(self, rows: Floats) -> Any:
        return np.sqrt((rows**2 / self._prices).sum(axis=1))
