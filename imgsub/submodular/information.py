"""Set functions of information: entropies, and functions of a matrix's principal submatrices."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import finite_floats
from imgsub.runtime.jit import jit
from imgsub.runtime.threads import serial_blas
from imgsub.submodular.function import Growth, SetFunction, Sum, vector
from imgsub.submodular.network import Indices


class Entropy(SetFunction):
    """The joint entropy, in nats, of the columns A of `samples`, whose values are categories.

    `weights` are the rows' probabilities, up to a factor.

    >>> Entropy([[0, 5], [1, 7]]).gains([0, 1]).round(3)
    array([0.693, 0.   ])
    """

    monotone = True

    def __init__(self, samples: ArrayLike, weights: ArrayLike = 1.0) -> None:
        columns = np.ascontiguousarray(finite_floats("samples", samples, ndim=2).T, float)
        self.n, masses = len(columns), vector("weights", weights, columns.shape[1], signed=False)
        if not masses.any():
            raise ValueError("samples needs at least one row whose weight is above 0")
        self._columns, self._sorted = columns, np.argsort(columns)
        self._masses = masses / masses.sum()

    def _gains(self, order: Indices, start: int) -> Doubles:
        entropies, rows = np.zeros(len(order) + 1), len(self._masses)
        scratch = np.zeros((2, rows), np.intp), np.zeros((2, rows))
        _split_cells(self._columns, self._sorted, self._masses, order, *scratch, entropies)
        return np.diff(entropies)[start:]


@jit
def _split_cells(
    columns: Doubles,
    sorted_rows: Indices,
    masses: Doubles,
    order: Indices,
    whole: Indices,
    real: Doubles,
    entropies: Doubles,
) -> None:
    """Rows that agree so far share a cell. Each column splits the cells by its values."""
    cells, successors, last_values, shares = whole[0], whole[1], real[0], real[1]
    for rank in range(len(order)):
        column, count = order[rank], 0
        for cell in range(len(masses)):
            last_values[cell], shares[cell] = np.nan, 0
        for row in sorted_rows[column]:
            cell = cells[row]
            if last_values[cell] != columns[column, row]:
                last_values[cell], successors[cell] = columns[column, row], count
                count += 1
            cells[row] = successors[cell]
            shares[cells[row]] += masses[row]
        for cell in range(count):
            if shares[cell]:
                entropies[rank + 1] -= shares[cell] * math.log(shares[cell])


def _symmetric(name: str, value: ArrayLike) -> Doubles:
    matrix = finite_floats(name, value, ndim=2).astype(float)
    limit = 1e-6 * np.abs(matrix).max(initial=0)
    if matrix.shape != matrix.T.shape or not np.allclose(matrix, matrix.T, rtol=0, atol=limit):
        raise ValueError(f"{name} must be symmetric, but this one of {matrix.shape} is not")
    return np.asarray((matrix + matrix.T) / 2, float)


def _cholesky(matrix: Doubles) -> Doubles:
    try:
        with serial_blas():
            return np.asarray(np.linalg.cholesky(matrix), float)
    except np.linalg.LinAlgError:
        raise ValueError("covariance must be positive definite; add to its diagonal") from None


class LogDet(SetFunction):
    """``log det covariance[A, A]``. A Gaussian's entropy is ``0.5 * LogDet(2πe·covariance)``."""

    def __init__(self, covariance: ArrayLike) -> None:
        self._matrix = _symmetric("covariance", covariance)
        self.n = len(_cholesky(self._matrix))

    def _gains(self, order: Indices, start: int) -> Doubles:
        return 2 * np.log(_cholesky(self._matrix[np.ix_(order, order)]).diagonal()[start:])

    def _growth(self) -> Growth:
        variances, factor = self._matrix.diagonal().copy(), np.zeros((0, self.n))

        def add(element: int) -> None:
            nonlocal factor, variances
            with serial_blas():
                row = self._matrix[element] - factor[:, element] @ factor
            row /= math.sqrt(variances[element])
            factor = np.vstack([factor, row])
            variances = np.maximum(variances - row**2, 1e-16 * self._matrix.diagonal())

        return Growth(lambda candidates: np.log(variances[candidates]), add)


class MutualInformation(Sum):
    """The information, in nats, between the variables A of a Gaussian and the others."""

    def __init__(self, covariance: ArrayLike) -> None:
        # det K[rest, rest] / det K is the determinant of K⁻¹[A, A].
        inside = LogDet(covariance)
        with serial_blas():
            root = np.linalg.inv(_cholesky(inside._matrix))
            super().__init__([(0.5, inside), (0.5, LogDet(root.T @ root))])


class Spectral(SetFunction):
    """``Σ h(eigenvalues of matrix[A, A])``, for a positive semidefinite matrix.

    It is submodular for `np.log1p` and for powers from 0 to 1, but not for every concave h.
    With ``X.T @ X`` and the default, it is the trace norm of the columns A of X.
    """

    def __init__(self, matrix: ArrayLike, h: Callable[[Doubles], ArrayLike] = np.sqrt) -> None:
        self._matrix, self._h = _symmetric("matrix", matrix), h
        values = np.linalg.eigvalsh(self._matrix)
        # A root would magnify the rounding of eigenvalues that are zero.
        self.n, self._noise = len(values), 4e-16 * len(values) * values.max(initial=0)
        if values.min(initial=0) < -1e-6 * values.max(initial=0):
            raise ValueError(f"matrix must be positive semidefinite, but has {values[0]:g}")

    def _value(self, members: Indices) -> float:
        with serial_blas():
            values = np.linalg.eigvalsh(self._matrix[np.ix_(members, members)]).astype(float)
        values[values < self._noise] = 0
        return float(vector("the result of h", self._h(values), len(values)).sum())

    def _gains(self, order: Indices, start: int) -> Doubles:
        return np.diff([self._value(order[:size]) for size in range(start, len(order) + 1)])
