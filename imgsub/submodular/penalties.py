"""Convex penalties made from set functions, for the solvers of `prox`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.prox.penalty import RowNorm, dual_norm_by_prox, unit_vectors
from imgsub.runtime.checks import Floats
from imgsub.submodular.function import SetFunction, set_function
from imgsub.submodular.network import Indices
from imgsub.submodular.polytope import beyond_rounding, lovasz
from imgsub.submodular.separable import is_simple, levels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Links of F below about this share of its gains are too faint to give a duality gap.
_FAINT = 1e-8
_DOUBLINGS = 30


class _Extension(RowNorm):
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

    def _extension_prox(self, rows: Floats, step: float, floor: float = -np.inf) -> Floats:
        costs = -rows.astype(float)
        return levels(step * self._function, costs, np.ones(rows.shape), floor) if step else rows

    def dual_norm(self, z: ArrayLike) -> Any:
        """The exact dual norm, from a few proxes."""
        return dual_norm_by_prox(self, z)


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

    def dual_norm(self, z: ArrayLike) -> Any:
        """The dual norm of z less its part in `null_space`; infinite if that is None."""
        return self.dual_bound(z) if self._parts is None else super().dual_norm(z)

    def null_space(self, length: int) -> "csr_array | None":
        """The constants on each part that F does not link to the rest.

        None if a link is one-way, or too faint to measure. Then there is no duality gap.
        """
        from scipy.sparse import csr_array  # slow to import

        self._work(length)
        if (parts := self._parts) is None:
            return None
        return csr_array((np.bincount(parts)[parts] ** -0.5, (parts, np.arange(length))))

    @cached_property
    def _parts(self) -> Indices | None:
        """The prox pools faint noise, of either sign, to one level on each linked part."""
        F, random = self._function, np.random.default_rng(0)
        unit = np.abs(F.gains(random.permutation(F.n))).max(initial=0) or 1
        pooled = self._extension_prox(np.outer([1, -1], _FAINT * unit * random.normal(size=F.n)), 1)
        parts = np.unique(pooled, axis=1, return_inverse=True)[1].ravel()
        for order in np.argsort(parts), np.argsort(-parts):
            if np.abs(np.bincount(parts[order], F._gains(order, 0))).max(initial=0) > F._noise:
                return None
        return parts

    def _dual_bound(self, rows: Floats) -> Any:
        parts = self._parts
        return [np.inf if parts is None else self._flattening_step(row, parts) for row in rows]

    def _flattening_step(self, z: Floats, parts: Indices) -> float:
        """A step at which the prox is flat on each part, at most twice the least one."""
        _, firsts, counts = np.unique(parts, return_index=True, return_counts=True)

        def centred(x: Floats) -> Any:
            x = x - x[firsts][parts]  # leaves exactly 0 of a constant
            return x - (np.bincount(parts, x) / counts)[parts]

        z = left = centred(z)
        if not (size := np.abs(z).max()):
            return 0.0
        for _ in range(_DOUBLINGS):
            left = left / np.abs(left).max()
            if (cost := lovasz(self._function, left)) <= 0:
                break
            step = 2 * float(z @ left) / cost
            left = centred(self._extension_prox(z[None] / step, 1)[0])
            if np.abs(left).max() <= 1e-9 * size / step:
                return step
        return np.inf


class LovaszNorm(_Extension):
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

    def null_space(self, length: int) -> "csr_array | None":
        """The variables whose elements cost nothing."""
        return unit_vectors(np.isinf(self._prices))

    def _value(self, rows: Floats) -> Any:
        return super()._value(np.abs(rows))

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        np.copysign(self._extension_prox(np.abs(rows), step, 0), rows, out=out)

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
