"""Proximal gradient descent, with or without momentum, stopped by a duality gap."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from imgsub.prox.losses import Square
from imgsub.prox.penalty import Result
from imgsub.prox.regression import Design, Regression
from imgsub.runtime.checks import Floats

# The step keeps trying to grow: on a sparse support the loss is far flatter than its worst.
_GROWTH, _MOST_SHRINKAGE, _MARGIN = 1.2, 0.1, 0.6
# A minimum of 0 leaves no gap a share of it; then this share of the loss at x = 0 counts.
_FLOOR = 1e-6


@dataclass(frozen=True)
class Fit(Result):
    """A `Result` with the intercept of each target, which is 0 if none was fitted.

    `gap` is infinite if the penalty offers no dual. `step` is the last step length.
    """

    intercept: Any
    step: float


class Descent:
    """FISTA (Beck and Teboulle, 2009) with backtracking and restarts (O'Donoghue and Candès, 2015).

    Predictions are carried along with the variables, so an iteration costs two products.
    """

    def __init__(
        self,
        design: Design,
        loss: Square,
        prox: Callable[[Floats, float], Floats],
        x: Floats,
        step: float,
        accelerated: bool,
    ) -> None:
        self.design, self.loss, self.prox, self.accelerated = design, loss, prox, accelerated
        self.x = self._ahead = x
        self.predictions = self._predicted_ahead = design.forward(x)
        self.step = step or self._first_step() / _GROWTH
        self._longest, self._age = 1e12 * self.step, 1.0
        #: The length of the last move over its step, which is 0 only at the optimum.
        self.residual = math.inf

    def _first_step(self) -> float:
        gradient = self.loss.gradient(self.predictions)
        direction = -self.design.adjoint(gradient)
        direction = direction if direction.any() else np.ones_like(direction)
        direction = direction / np.abs(direction).max()
        bend = Square.bend(self.loss, self.predictions, gradient, self.design.forward(direction))
        return float(np.vdot(direction, direction)) / bend if bend > 0 else 1.0

    def advance(self, weight: float) -> None:
        """One iteration."""
        ahead, predicted = self._ahead, self._predicted_ahead
        gradient = self.loss.gradient(predicted)
        slope = self.design.adjoint(gradient)
        step = min(self.step * _GROWTH, self._longest)
        while True:
            x = self.prox(ahead - step * slope, step * weight)
            move = x - ahead
            shift, squares = self.design.forward(move), float(np.vdot(move, move))
            bend = self.loss.bend(predicted, gradient, shift)
            if not math.isfinite(bend):
                raise ValueError("design or penalty gave NaN or infinity; check what they return")
            if step * bend <= squares * (1 + 1e-12):
                break
            step = max(_MARGIN * squares / bend, _MOST_SHRINKAGE * step)
        predictions, progress = predicted + shift, x - self.x
        if not self.accelerated or np.vdot(move, progress) < 0:
            self._ahead, self._predicted_ahead, self._age = x, predictions, 1.0
        else:
            age = (1 + math.sqrt(1 + 4 * self._age**2)) / 2
            momentum, self._age = (self._age - 1) / age, age
            self._ahead = x + momentum * progress
            self._predicted_ahead = predictions + momentum * (predictions - self.predictions)
        self.x, self.predictions, self.residual = x, predictions, math.sqrt(squares) / step
        self.step = step if bend > 0 else self.step

    def refresh(self) -> None:
        """Predict anew, to drop the rounding that has built up."""
        fresh = self.design.forward(self.x)
        self._predicted_ahead = self._predicted_ahead + (fresh - self.predictions)
        self.predictions = fresh


class Certificate:
    """Keeps the best lower bound so far, and tells when to stop."""

    def __init__(self, problem: Regression, weight: float, tol: float) -> None:
        self.problem, self.weight, self.tol = problem, weight, tol
        nothing = np.zeros_like(problem.loss.y)
        self._floor = _FLOOR * problem.loss.value(nothing)
        self._nothing, self._lower, self._scale = nothing, -math.inf, 0.0
        self.objective = self.gap = self.shortfall = math.inf

    @property
    def converged(self) -> bool:
        """Whether the last check met the tolerance."""
        return self.shortfall <= self.tol

    def check(self, x: Floats, predictions: Floats, step: float) -> None:
        """Measure the gap at x, or failing that the size of a proximal step."""
        problem = self.problem
        self.objective = problem.objective(x, predictions, self.weight)
        bound = problem.lower_bound(x, predictions, self.weight, step)
        if bound is not None:
            self._lower = max(self._lower, bound)
            self.gap = max(self.objective - self._lower, 0.0)
            self.shortfall = self.gap / (max(abs(self.objective), self._floor) or 1.0)
            return
        move = self.proximal_step(x, predictions, step) - x
        self._scale = self._scale or float(np.linalg.norm(self._slope(self._nothing))) or 1.0
        self.shortfall = float(np.linalg.norm(move)) / (step * self._scale)

    def proximal_step(self, x: Floats, predictions: Floats, step: float) -> Floats:
        """Where one iteration without momentum leads."""
        target = x - step * self._slope(predictions)
        return np.asarray(self.problem.penalty.prox(target, step * self.weight))

    def fit(self, x: Floats, predictions: Floats, n_iter: int, step: float) -> Fit:
        """The result at the x that was checked last."""
        dtype, batch = self.problem.dtype, self.problem.shape[:-1]
        intercept = np.broadcast_to(self.problem.loss.intercept(predictions), (*batch, 1))[..., 0]
        return Fit(
            np.array(x, dtype, order="C"),
            self.objective,
            self.gap,
            n_iter,
            self.converged,
            intercept.astype(dtype)[()],
            step,
        )

    def _slope(self, predictions: Floats) -> Floats:
        return self.problem.design.adjoint(self.problem.loss.gradient(predictions))
