"""FISTA under the trace norm, with a prox that follows the leading singular vectors only."""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray

from imgsub.prox.descent import Descent
from imgsub.prox.losses import Square
from imgsub.prox.regression import Design
from imgsub.runtime.checks import Floats

# Directions that are followed beyond the rank, so that new ones can rise above the threshold.
_SPARE = 8
# A rough solution has a residual of this share of the weight.
_ROUGH = 0.05
# Weights on the way to a small one fall by this factor: from afar, iterates have a high rank.
_APPROACH = 0.25


def spectral_norm(matrix: Floats) -> float:
    """The largest singular value, from the smaller Gram matrix: much cheaper than an SVD."""
    wide = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    return math.sqrt(max(np.linalg.eigvalsh(wide @ wide.T)[-1], 0))


class _Identity:
    @staticmethod
    def forward(x: Floats) -> Floats:
        return x

    adjoint = forward


class _Huber(Square):
    """The square loss at its best sparse correction: errors beyond `limit` count linearly."""

    def __init__(self, y: Floats, weights: Floats, limit: float) -> None:
        super().__init__(y, weights, has_intercept=False)
        self.limit = limit

    def value(self, predictions: Floats) -> float:
        slopes = self.gradient(predictions)
        return float(np.vdot(slopes, predictions - self.y - slopes / 2))

    def gradient(self, predictions: Floats) -> Floats:
        return super().gradient(predictions).clip(-self.limit, self.limit)

    def bend(self, predictions: Floats, gradient: Floats, move: Floats) -> float:
        measured = float(np.vdot(self.gradient(predictions + move) - gradient, move))
        return min(measured, super().bend(predictions, gradient, move))


class LowRankSolver:
    """``Σ huber(x − y) + weight·‖x‖_trace`` over the known entries, for one weight after another.

    Errors count linearly beyond ``ratio × weight``, so an infinite ratio gives the square loss.
    """

    def __init__(self, y: Floats, known: NDArray[np.bool_], start: Floats | None = None) -> None:
        self._y, self._known = y, known.astype(float)
        self.x: Floats = np.zeros_like(y) if start is None else start
        self.factors = np.zeros((len(y), 0)), np.zeros(0), np.zeros((0, y.shape[1]))
        self._directions, self._generator = self.factors[2], np.random.default_rng(0)
        self.objective = self.gap = self.shortfall = math.inf
        self.n_iter, self.converged = 0, False

    def largest_weight(self) -> float:
        """A weight from which on x is zero."""
        return spectral_norm(self._y * self._known)

    def approach(self, weight: float, ratio: float, max_iter: int) -> None:
        """Pass through larger weights on the way to this one."""
        larger = self.largest_weight()
        for _ in range(20):
            if (larger := larger * _APPROACH) > weight:
                self.sketch(larger, ratio, max_iter)

    def sketch(self, weight: float, ratio: float, max_iter: int) -> None:
        """Solve roughly, without measuring a gap."""
        descent = self._descent(weight * ratio)
        for _ in range(max_iter):
            self._advance(descent, weight)
            if descent.residual <= _ROUGH * weight:
                break

    def solve(self, weight: float, ratio: float, tol: float, max_iter: int) -> None:
        """Iterate until the gap is `tol` of the objective."""
        descent, worth_checking, due = self._descent(weight * ratio), 3 * tol * weight, 50
        for n_iter in range(1, max_iter + 1):
            self._advance(descent, weight)
            if descent.residual <= worth_checking or n_iter in (due, max_iter):
                self._check(descent.loss, weight)
                self.converged = self.shortfall <= tol
                if self.converged:
                    break
                worth_checking = descent.residual * min(tol / self.shortfall, 0.5)
                due = 2 * n_iter + 10

    def _descent(self, limit: float) -> Descent:
        y, known = self._y, self._known
        loss = _Huber(y, known, limit) if limit < math.inf else Square(y, known, False)
        return Descent(cast(Design, _Identity), loss, self._prox, self.x, 1.0, True)

    def _advance(self, descent: Descent, weight: float) -> None:
        descent.advance(weight)
        self.x, self.n_iter = descent.x, self.n_iter + 1

    def _check(self, loss: Square, weight: float) -> None:
        """The gradient, scaled into the dual ball, bounds the minimum however rough the prox is."""
        self.objective = loss.value(self.x) + weight * float(self.factors[1].sum())
        duals = loss.gradient(self.x)
        lower = -loss.conjugate(duals * (weight / max(spectral_norm(duals), weight)))
        self.gap = max(self.objective - lower, 0.0)
        self.shortfall = self.gap / (self.objective or 1.0)

    def _prox(self, matrix: Floats, threshold: float) -> Floats:
        """Shrink the singular values, after one power step from the directions of the last call."""
        directions, side = self._directions, min(matrix.shape)
        count = len(self.factors[1]) + _SPARE
        while True:
            if 2 * count > side:
                left, values, directions = np.linalg.svd(matrix, full_matrices=False)
                break
            directions = directions[:count]
            if lacking := count - len(directions):
                fresh = self._generator.standard_normal((lacking, len(matrix))) @ matrix
                directions = np.vstack([directions, fresh])
            basis = np.linalg.qr(matrix @ directions.T)[0]
            columns, values, turn = np.linalg.svd(matrix.T @ basis, full_matrices=False)
            left, directions = basis @ turn.T, columns.T
            if values[-1] <= threshold:
                break
            count += max(_SPARE, count // 2)
        rank = np.count_nonzero(values > threshold)
        left, values, right = left[:, :rank], values[:rank] - threshold, directions[:rank]
        self._directions, self.factors = directions, (left, values, right)
        return np.asarray((left * values) @ right)
