"""Set functions of information: entropies, and functions of a matrix's principal submatrices."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import finite_floats
from imgsub.runtime.jit import jit
from imgsub.runtime.threads import serial_blas
from imgsub.submodular.arguments import Curve, mapped, vector
from imgsub.submodular.function import Growth, SetFunction, Sum
from imgsub.submodular.network import Indices
from imgsub.submodular.oracle import Evaluated


class Entropy(SetFunction):
    """The joint entropy, in nats, of the columns A of `samples`, whose values are categories.

    `weights` are the rows' probabilities, up to a factor.

    >>> Entropy([[0, 5], [1, 7]]).gains([0, 1]).round(3)
    array([0.693, 0.   ])
    """

    monotone = True

    def __init__(self, samples: ArrayLike, weights: ArrayLike = 1.0) -> None:
        table = np.asarray(samples)
        if table.dtype.kind in "iuSU":  # floats would confuse large integers
            table = np.unique(table, return_inverse=True)[1].reshape(table.shape)
        columns = np.ascontiguousarray(finite_floats("samples", table, ndim=2).T, float)
        self.n, masses = len(columns), vector("weights", weights, columns.shape[1], signed=False)
        if not masses.any():
            raise ValueError("samples needs at least one row whose weight is above 0")
        self._columns, self._sorted = columns, np.argsort(columns)
        self._masses = masses / masses.sum()

    def _entropies(self, order: Indices, cells: Indices) -> Doubles:
        """The entropy after each of these columns has split `cells`."""
        entropies, scratch = np.zeros(len(order)), (np.empty_like(cells), np.empty((2, len(cells))))
        _split_cells(self._columns, self._sorted, self._masses, order, cells, *scratch, entropies)
        return entropies

    def _gains(self, order: Indices, start: int) -> Doubles:
        entropies = self._entropies(order, np.zeros(len(self._masses), np.intp))
        return np.diff(entropies, prepend=0)[start:]

    def _growth(self) -> Growth:
        cells, entropy = np.zeros(len(self._masses), np.intp), 0.0

        def gains(candidates: Indices) -> Doubles:
            after = (self._entropies(np.array([one]), cells.copy())[0] for one in candidates)
            return np.fromiter((value - entropy for value in after), float)

        def add(element: int) -> None:
            nonlocal entropy
            entropy = self._entropies(np.array([element]), cells)[0]

        return Growth(gains, add)


@jit
def _split_cells(
    columns: Doubles,
    sorted_rows: Indices,
    masses: Doubles,
    order: Indices,
    cells: Indices,
    successors: Indices,
    real: Doubles,
    entropies: Doubles,
) -> None:
    """Rows that agree so far share a cell. Each column splits the cells by its values."""
    last_values, shares = real[0], real[1]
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
                entropies[rank] -= shares[cell] * math.log(shares[cell])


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

    @cached_property
    def _inverse(self) -> Doubles:
        """``det K[rest, rest] / det K`` is the determinant of ``K⁻¹[A, A]``."""
        with serial_blas():
            root = np.linalg.inv(_cholesky(self._matrix))
            return np.asarray(root.T @ root, float)

    @cached_property
    def _noise(self) -> float:
        # Conditioning cancels all but this share of a variance.
        return 1e-14 * float(np.sum(self._matrix.diagonal() * self._inverse.diagonal()))

    def _growth(self) -> Growth:
        return _conditioning(self._matrix)

    def _shrinkage(self) -> Growth:
        return _conditioning(self._inverse)


def _conditioning(matrix: Doubles) -> Growth:
    """A Cholesky factor that grows by rows, and the variances that it leaves."""
    variances, factor, count = matrix.diagonal().copy(), np.empty(matrix.shape), 0

    def add(element: int) -> None:
        nonlocal count
        with serial_blas():
            row = matrix[element] - factor[:count, element] @ factor[:count]
        factor[count] = row / math.sqrt(variances[element])
        np.maximum(variances - factor[count] ** 2, 1e-16 * matrix.diagonal(), out=variances)
        count += 1

    return Growth(lambda candidates: np.log(variances[candidates]), add)


class MutualInformation(Sum):
    """The information, in nats, between the variables A of a Gaussian and the others."""

    def __init__(self, covariance: ArrayLike) -> None:
        inside = LogDet(covariance)
        outside = LogDet(inside._inverse)
        outside._inverse = inside._matrix
        super().__init__([(0.5, inside), (0.5, outside)])


class Spectral(Evaluated):
    """``Σ h(eigenvalues of matrix[A, A])``, for a positive semidefinite matrix.

    It is submodular for `np.log1p` and for powers from 0 to 1, but not for every concave h.
    With ``X.T @ X`` and the default, it is the trace norm of the columns A of X.
    """

    def __init__(self, matrix: ArrayLike, h: Curve = np.sqrt) -> None:
        self._matrix, self._h = _symmetric("matrix", matrix), h
        values = np.linalg.eigvalsh(self._matrix)
        # A root would magnify the rounding of eigenvalues that are zero.
        self.n, self._floor = len(values), 4e-16 * len(values) * values.max(initial=0)
        if values.min(initial=0) < -1e-6 * values.max(initial=0):
            raise ValueError(f"matrix must be positive semidefinite, but has {values[0]:g}")

    def _value(self, members: Indices) -> float:
        with serial_blas():
            values = np.linalg.eigvalsh(self._matrix[np.ix_(members, members)]).astype(float)
        values[values < self._floor] = 0
        return float(mapped("h", self._h, values).sum())
