"""Norms that an order defines: of magnitudes, of neighbours, and of singular values."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains import isotonic, tv_chain
from imgsub.prox.groups import finite_weights
from imgsub.prox.penalty import RowNorm, dual_norm_by_prox, float_type
from imgsub.prox.plain import soft_threshold
from imgsub.runtime.checks import Floats, finite_floats, non_negative
from imgsub.runtime.threads import serial_blas

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SortedL1(RowNorm):
    """``Σ weights[i]·(the i-th largest magnitude)``, for weights that never rise.

    It draws magnitudes into equal clusters. Weights that are missing at the end count as 0, so k
    ones give the sum of the k largest magnitudes.

    >>> SortedL1([2, 1]).prox([-4, 4.5, 1], 1)
    array([-2.75,  2.75,  1.  ])
    """

    def __init__(self, weights: ArrayLike) -> None:
        self._weights = finite_weights(weights, np.size(weights))
        if (np.diff(self._weights) > 0).any() or not self._weights.any():
            raise ValueError("weights must start above 0 and never rise; sort them downwards")

    def _work(self, length: int) -> int:
        if length < len(self._weights):
            raise ValueError(f"weights has {len(self._weights)} entries, but x has only {length}")
        return length

    def _padded(self, rows: Floats) -> Floats:
        return np.r_[self._weights, np.zeros(rows.shape[1] - len(self._weights))]  # type: ignore[no-any-return]

    def _value(self, rows: Floats) -> Any:
        return (np.sort(np.abs(rows))[:, ::-1] * self._padded(rows)).sum(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        magnitudes = np.abs(rows)
        order = np.argsort(-magnitudes)
        shifted = np.take_along_axis(magnitudes, order, 1) - step * self._padded(rows)
        np.put_along_axis(out, order, isotonic(shifted, increasing=False).clip(0), 1)
        np.copysign(out, rows, out=out)

    def _dual_bound(self, rows: Floats) -> Any:
        sums = np.sort(np.abs(rows))[:, ::-1].cumsum(axis=1)
        return (sums / self._padded(rows).cumsum()).max(axis=1)


class FusedLasso(RowNorm):
    """``Σ |x[i+1] − x[i]| + l1·‖x‖₁``. Without `l1`, constants are free.

    >>> FusedLasso(l1=1).prox([0, 0, 1, 1], 0.2)
    array([0. , 0. , 0.7, 0.7])
    """

    absolute = False

    def __init__(self, *, l1: float = 0.0) -> None:
        self.l1 = non_negative("l1", l1)

    def dual_norm(self, z: ArrayLike) -> Any:
        """The exact dual norm; without `l1`, that of z less its mean."""
        return dual_norm_by_prox(self, z) if self.l1 else self.dual_bound(z)

    def null_space(self, length: int) -> "csr_array | None":
        """The constant vector, unless `l1` penalises it."""
        from scipy.sparse import csr_array  # slow to import

        return None if self.l1 else csr_array(np.full((1, length), length**-0.5))

    def _value(self, rows: Floats) -> Any:
        return np.abs(np.diff(rows)).sum(axis=1) + self.l1 * np.abs(rows).sum(axis=1)

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        # Thresholding undoes no fusion (Friedman, Hastie, Höfling and Tibshirani, 2007).
        soft_threshold(tv_chain(rows, step), step * self.l1, out)

    def _dual_bound(self, rows: Floats) -> Any:
        means = rows.mean(axis=1)
        bound = np.abs((rows - means[:, None]).cumsum(axis=1)).max(axis=1)
        if not self.l1:
            return bound
        shared = np.maximum(bound, np.abs(means) / self.l1)
        return np.minimum(shared, np.abs(rows).max(axis=1) / self.l1)


class TraceNorm:
    """The sum of the singular values of the matrix on the last two axes. It favours low rank.

    >>> TraceNorm().prox([[3, 0], [0, 0.5]], 1)
    array([[2., 0.],
           [0., 0.]])
    """

    def value(self, x: ArrayLike) -> Any:
        """One sum for each matrix."""
        return self._singular_values(x).sum(axis=-1)

    def dual_norm(self, z: ArrayLike) -> Any:
        """The largest singular value of each matrix."""
        return self._singular_values(z).max(axis=-1, initial=0)

    def prox(self, x: ArrayLike, step: float) -> Floats:
        """Each matrix with `step` taken off its singular values."""
        given, step = np.asarray(x), non_negative("step", step)
        with serial_blas():
            left, values, right = np.linalg.svd(_matrices(given), full_matrices=False)
            values = soft_threshold(values, step)
            rank = np.count_nonzero(values, axis=-1).max(initial=0)
            product = (left[..., :rank] * values[..., None, :rank]) @ right[..., :rank, :]
        return np.asarray(product, float_type(given))

    def _singular_values(self, x: ArrayLike) -> Floats:
        with serial_blas():
            return np.linalg.svdvals(_matrices(x).astype(float, copy=False))


def _matrices(x: ArrayLike) -> Floats:
    array = finite_floats("x", x)
    if array.ndim < 2:
        raise ValueError(f"x must be a matrix or a batch of them, but its shape is {array.shape}")
    return array
