"""Data terms, as functions of the predictions, which have a row for each target.

An intercept is not a variable of the solvers: each loss sets it to its best value. That keeps the
loss smooth, and makes the means of the design's columns irrelevant to convergence.
"""

from typing import Any

import numpy as np

from imgsub.runtime.checks import Floats

_INTERCEPT_STEPS, _INTERCEPT_TOL = 100, 1e-9


class Square:
    """``½ Σ weights·(prediction − y)²``. Weights of None are all 1."""

    def __init__(self, y: Floats, weights: Floats | None, has_intercept: bool) -> None:
        self.y, self.weights, self.has_intercept = y, weights, has_intercept
        self._masses = self._weighted(np.ones_like(y)).sum(axis=-1, keepdims=True)

    def intercept(self, predictions: Floats) -> Any:
        """The best one for each target, as a column."""
        return self._mean(self.y - predictions) if self.has_intercept else 0.0

    def value(self, predictions: Floats) -> float:
        """The loss, at the best intercept."""
        errors = predictions + self.intercept(predictions) - self.y
        return float(np.vdot(self._weighted(errors), errors)) / 2

    def gradient(self, predictions: Floats) -> Floats:
        """The derivatives by the predictions."""
        errors = predictions - self.y
        return self._weighted(errors - self._mean(errors) if self.has_intercept else errors)

    def curvature(self, predictions: Floats) -> Floats | None:
        """The second derivatives, or None if all are 1."""
        return self.weights

    def bend(self, predictions: Floats, gradient: Floats, move: Floats) -> float:
        """How much the slope along `move` grows on the way from `predictions`."""
        centred = move - self._mean(move) if self.has_intercept else move
        return float(np.vdot(self._weighted(centred), centred))

    def conjugate(self, duals: Floats) -> float:
        """The largest ``duals·predictions − loss``, with no intercept."""
        return float(np.vdot(duals, self._unweighted(duals) / 2 + self.y))

    def _weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def _unweighted(self, values: Floats) -> Floats:
        if self.weights is None:
            return values
        return values / np.where(self.weights > 0, self.weights, np.inf)

    def _mean(self, values: Floats) -> Any:
        sums = self._weighted(values).sum(axis=-1, keepdims=True)
        return sums / np.maximum(self._masses, np.finfo(float).tiny)


class Logistic(Square):
    """``Σ weights·log(1 + exp(∓prediction))``, with − for the label 1 and + for 0 or −1."""

    def __init__(self, y: Floats, weights: Floats | None, has_intercept: bool) -> None:
        if len(others := y[(y != 0) & (np.abs(y) != 1)]) or (y.min() < 0 and not y.all()):
            found = others[0] if len(others) else "both 0 and −1"
            raise ValueError(f"y must hold the labels 0 and 1, or −1 and 1, but holds {found}")
        super().__init__((y > 0).astype(float), weights, has_intercept)
        self._signs = 1 - 2 * self.y
        self._shares = self._mean(self.y)
        if has_intercept and not (self._shares * self._mean(1 - self.y)).all():
            raise ValueError("y holds one class only, so no intercept is best; give both classes")

    def intercept(self, predictions: Floats) -> Any:
        if not self.has_intercept:
            return 0.0
        # Newton's method, within a bracket that bisection falls back on.
        odds = np.log(self._shares / (1 - self._shares))
        low = odds - predictions.max(axis=-1, keepdims=True)
        high = odds - predictions.min(axis=-1, keepdims=True)
        guess = odds - self._mean(predictions)
        for _ in range(_INTERCEPT_STEPS):
            mistakes = self._mistakes(predictions + guess)
            slope = self._mean(self._signs * mistakes)
            move = slope / np.maximum(self._mean(mistakes * (1 - mistakes)), 1e-300)
            low, high = np.where(slope < 0, guess, low), np.where(slope > 0, guess, high)
            guess = guess - move
            if np.abs(move).max() < _INTERCEPT_TOL:
                break
            guess = np.where((low <= guess) & (guess <= high), guess, (low + high) / 2)
        return guess

    def value(self, predictions: Floats) -> float:
        margins = self._signs * (predictions + self.intercept(predictions))
        return float(self._weighted(np.logaddexp(0, margins)).sum())

    def gradient(self, predictions: Floats) -> Floats:
        mistakes = self._mistakes(predictions + self.intercept(predictions))
        return self._weighted(self._signs * mistakes)

    def curvature(self, predictions: Floats) -> Floats:
        mistakes = self._mistakes(predictions + self.intercept(predictions))
        return self._weighted(mistakes * (1 - mistakes))

    def bend(self, predictions: Floats, gradient: Floats, move: Floats) -> float:
        # The bound on the curvature keeps rounding from passing for it.
        measured = float(np.vdot(self.gradient(predictions + move) - gradient, move))
        return min(measured, super().bend(predictions, gradient, move) / 4)

    def conjugate(self, duals: Floats) -> float:
        mistakes = self._signs * self._unweighted(duals)
        if mistakes.min() < 0 or mistakes.max() > 1:
            return np.inf
        entropy = sum(p * np.log(np.maximum(p, 1e-300)) for p in (mistakes, 1 - mistakes))
        return float(self._weighted(np.asarray(entropy)).sum())

    def _mistakes(self, predictions: Floats) -> Floats:
        """The probability of the wrong label."""
        odds: Floats = np.exp(np.minimum(-self._signs * predictions, 700))
        return 1 / (1 + odds)


LOSSES = {"square": Square, "logistic": Logistic}
