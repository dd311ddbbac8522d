"""A penalised regression: its design, its objective, and lower bounds on its minimum."""

import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.prox.losses import LOSSES
from imgsub.prox.penalty import Penalty, dual_bound, float_type, null_space, remainder
from imgsub.runtime.checks import Floats, finite_floats, one_of, weight_array
from imgsub.runtime.jit import jit

# The most values in the dense block of the free directions' predictions.
_FREE_VALUES = 2**25


@jit
def _add_columns(columns: Floats, x: Floats, out: Floats, used: NDArray[np.intp]) -> None:
    """Add ``x @ columns`` to `out`, without reading the columns whose variable is zero."""
    count = 0
    for index in range(len(x)):
        used[count] = index
        count += x[index] != 0
    # Four at a time, or storing the sums would cost as much as reading the columns.
    for first in range(0, count - 3, 4):
        i, j, k, m = used[first], used[first + 1], used[first + 2], used[first + 3]
        a, b, c, d = x[i], x[j], x[k], x[m]
        p, q, r, s = columns[i], columns[j], columns[k], columns[m]
        for n in range(len(out)):
            out[n] += (a * p[n] + b * q[n]) + (c * r[n] + d * s[n])
    for index in used[count - count % 4 : count]:
        value, column = x[index], columns[index]
        for n in range(len(out)):
            out[n] += value * column[n]


class Design:
    """A dense or sparse matrix, a SciPy `LinearOperator`, or None for the identity."""

    def __init__(self, matrix: Any, n_samples: int) -> None:
        from scipy import sparse  # slow to import

        self.is_operator = hasattr(matrix, "rmatvec")
        if matrix is None:
            matrix = sparse.eye_array(n_samples, format="csc")
        elif sparse.issparse(matrix):
            matrix = sparse.csc_array(cast(Any, matrix))
            finite_floats("design", matrix.data)
        elif not self.is_operator:
            dense = np.asarray(matrix)
            if dense.ndim == 2 and dense.flags.f_contiguous:
                matrix = finite_floats("design", dense.T).T
            else:
                matrix = finite_floats("design", dense, ndim=2)
        if matrix.shape[0] != n_samples or not matrix.shape[1]:
            raise ValueError(
                f"design has shape {matrix.shape}, but needs a column for each variable and a row "
                f"for each of the {n_samples} samples on the last axis of y"
            )
        self.matrix = matrix if self.is_operator else matrix.astype(float, copy=False)
        self.transposed = self.matrix.T
        self._has_columns = isinstance(self.transposed, np.ndarray) and self.transposed.flags.carray
        self._used = np.empty(matrix.shape[1], np.intp)

    def forward(self, x: Floats) -> Floats:
        """The predictions for a vector of variables, or for rows of them."""
        if self._has_columns and x.size == x.shape[-1]:
            out = np.zeros((*x.shape[:-1], len(self.matrix)))
            _add_columns(self.transposed, x.ravel(), out.ravel(), self._used)
            return out
        return np.asarray(self.matrix @ x.T, float).T

    def adjoint(self, duals: Floats) -> Floats:
        """The transposed product."""
        return np.asarray(self.transposed @ duals.T, float).T

    def along(self, directions: Any) -> Floats:
        """The predictions for the rows of a sparse matrix, as dense columns."""
        product = self.matrix @ (directions.T.toarray() if self.is_operator else directions.T)
        return np.asarray(product.toarray() if hasattr(product, "toarray") else product, float)

    def columns(self, chosen: NDArray[np.intp]) -> Any:
        """The design of these variables alone."""
        if not self.is_operator:
            return self.matrix[:, chosen]
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import aslinearoperator

        return self.matrix @ aslinearoperator(
            eye_array(self.matrix.shape[1], format="csc")[:, chosen]
        )


class Regression:
    """``loss(design·x + intercept) + weight·penalty(x)``, in float64."""

    def __init__(
        self,
        design: Any,
        y: ArrayLike,
        penalty: Penalty,
        loss: str,
        intercept: bool,
        sample_weight: ArrayLike | None,
    ) -> None:
        one_of("loss", loss, list(LOSSES))
        if not (hasattr(penalty, "prox") and hasattr(penalty, "value")) or isinstance(
            penalty, type
        ):
            raise ValueError(f"penalty must be an object such as L1(), not {penalty!r}")
        targets = finite_floats("y", y).astype(float)
        if targets.ndim not in (1, 2) or not targets.size:
            raise ValueError(f"y must be (samples,) or (targets, samples), not {targets.shape}")
        weights = None
        if sample_weight is not None:
            weights = finite_floats("sample_weight", sample_weight).astype(float)
            weights = weight_array("sample_weight", weights, targets.shape)
        self.dtype = float_type(np.asarray(y))
        self.design = Design(design, targets.shape[-1])
        self.loss = LOSSES[loss](targets, weights, bool(intercept))
        self.penalty: Any = penalty
        self.shape = (*targets.shape[:-1], self.design.matrix.shape[1])
        self._free = null_space(penalty, self.shape[-1])
        self._one_sided = getattr(penalty, "one_sided", False)
        self._free_columns: Floats = np.zeros((targets.shape[-1], 0))
        if self._free is not None and self._free.shape[0] * targets.shape[-1] <= _FREE_VALUES:
            self._free_columns = self.design.along(self._free)

    def objective(self, x: Floats, predictions: Floats, weight: float) -> float:
        """Its value at x, whose predictions are known."""
        return self.loss.value(predictions) + weight * float(np.sum(self.penalty.value(x)))

    def lower_bound(
        self, x: Floats, predictions: Floats, weight: float, step: float
    ) -> float | None:
        """The dual objective at a feasible point near the loss's gradient, if the penalty has one.

        Fenchel's dual is ``−loss*(θ) − (weight·penalty)*(−designᵀθ)``.
        """
        if (duals := self.balanced_gradient(x, predictions)) is None:
            return None
        descent = -self.design.adjoint(duals)
        if hasattr(self.penalty, "conjugate"):
            conjugate = weight * float(np.sum(self.penalty.conjugate(descent / weight)))
            return -self.loss.conjugate(duals) - conjugate
        # A proximal step parts the descent into a point of the dual ball and a move that vanishes
        # at the optimum. So even a loose bound on the dual norm of that move closes the gap.
        move = remainder(self.penalty, x + step * descent, step * weight) - x
        excess = np.asarray(dual_bound(self.penalty, move)) / (step * weight)
        if np.isinf(excess).any():
            return None
        return -self.loss.conjugate(duals / (1 + excess[..., None]))

    def balanced_gradient(self, x: Floats, predictions: Floats) -> Floats | None:
        """The loss's gradient after a Newton step in the directions that cost nothing.

        A dual point must be orthogonal to those. None if there are too many of them.
        """
        gradient, columns = self.loss.gradient(predictions), self._free_columns
        if self._free is None:
            return gradient
        if not columns.size:
            return None
        curvature = self.loss.curvature(predictions)
        if curvature is None and not self._one_sided:
            return self._without(gradient, columns, np.ones(len(columns)))
        curvatures = np.broadcast_to(1.0 if curvature is None else curvature, gradient.shape)
        for target in np.ndindex(self.shape[:-1]):
            # A variable that rests at its bound of 0 needs no balance unless it is pulled up.
            held = self._free @ x[target] > (0 if self._one_sided else -math.inf)
            while True:
                duals = self._without(gradient[target], columns[:, held], curvatures[target])
                if not (pulled := ~held & (duals @ columns < 0)).any():
                    break
                held |= pulled
            gradient[target] = duals
        return gradient

    def _without(self, gradient: Floats, columns: Floats, curvature: Floats) -> Floats:
        if self.loss.has_intercept:
            columns = np.c_[columns, np.ones(len(columns))]
        roots = np.sqrt(curvature)
        basis, scaled = columns * roots[:, None], gradient / np.where(roots > 0, roots, np.inf)
        # Columns of one length, so that a short one is not taken for rounding.
        basis /= np.maximum(np.linalg.norm(basis, axis=0), 1e-300)
        fitted = basis @ np.linalg.lstsq(basis, scaled.T)[0]
        return np.asarray((scaled - fitted.T) * roots)
