"""Solvers for penalised regression and classification, with any penalty."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.prox.descent import Certificate, Descent, Fit
from imgsub.prox.penalty import Penalty
from imgsub.prox.regression import Design, Regression
from imgsub.runtime.checks import (
    Floats,
    finite_floats,
    non_negative,
    one_of,
    warn_unconverged,
    whole_number,
)
from imgsub.runtime.threads import serial_blas

_FIRST_VARIABLES, _FIRST_CHECK = 32, 30
# Each restricted problem is solved until its residual has fallen by this factor.
_INNER_PROGRESS = 0.03


class Options(TypedDict, total=False):
    """The keywords that all the solvers take; `fista` describes them."""

    loss: str
    intercept: bool
    sample_weight: ArrayLike | None
    start: Fit | ArrayLike | None
    tol: float
    max_iter: int
    callback: Callable[[Floats], object] | None


def fista(
    design: Any, y: ArrayLike, penalty: Penalty, weight: float = 1.0, **options: Unpack[Options]
) -> Fit:
    """Minimise ``loss(design @ x + intercept, y) + weight·penalty.value(x)`` with momentum.

    Args:
        design: (samples, variables): a dense or sparse matrix, a SciPy `LinearOperator`, or None
            for the identity.
        y: (samples,), or (targets, samples) for an x of (targets, variables).
        loss: "square", ``½Σ(prediction − y)²``, or "logistic", summed over labels 0/1 or ±1.
        intercept: Whether each target has an unpenalised intercept. By default none has.
        sample_weight: Multiplies each term of the loss; it broadcasts to `y`, and 0 means missing.
        start: An earlier result, or an x.
        tol: It stops once ``gap ≤ tol × objective``; 1e-6 by default. If the penalty offers no
            dual, it stops once a proximal step is `tol` times the gradient step at x = 0.
        max_iter: At this limit, 10,000 by default, it warns and `converged` is False.
        callback: Is given each iterate, and must not change it.

    >>> from imgsub.prox import L1
    >>> fista(np.eye(3), [3, -1, 0], L1(), 1.0).x.round(4)
    array([2., 0., 0.])
    """
    return _Job(design, y, penalty, **options).solve("fista", weight)


def ista(
    design: Any, y: ArrayLike, penalty: Penalty, weight: float = 1.0, **options: Unpack[Options]
) -> Fit:
    """`fista` without momentum: slower, but no iteration raises the objective."""
    return _Job(design, y, penalty, **options).solve("ista", weight)


def active_set(
    design: Any, y: ArrayLike, penalty: Penalty, weight: float = 1.0, **options: Unpack[Options]
) -> Fit:
    """`fista` on a growing set of variables, which is faster when few of very many are needed.

    The gap is that of the whole problem. The penalty's prox must leave zeros at zero.
    """
    return _Job(design, y, penalty, **options).solve("active_set", weight)


def largest_weight(
    design: Any, y: ArrayLike, penalty: Penalty, **options: Unpack[Options]
) -> float:
    """The weight from which on all that a norm penalises is zero.

    It is an upper bound if `dual_norm` is. With free variables and either the logistic loss or
    non-negativity, it is an estimate.
    """
    return _Job(design, y, penalty, **options).largest_weight()


def regularization_path(
    design: Any,
    y: ArrayLike,
    penalty: Penalty,
    weights: ArrayLike | None = None,
    *,
    n_weights: int = 20,
    ratio: float = 0.01,
    solver: str = "fista",
    **options: Unpack[Options],
) -> list[tuple[float, Fit]]:
    """Pairs of a weight and its result, each started from the one before.

    Without `weights`, `n_weights` fall geometrically from `largest_weight` to `ratio` times that.
    `solver` is "fista", "ista" or "active_set".

    >>> from imgsub.prox import L1
    >>> path = regularization_path(None, [4, 2], L1(), n_weights=3, ratio=0.25)
    >>> [(round(weight), fit.x.round(2).tolist()) for weight, fit in path]
    [(4, [0.0, 0.0]), (2, [2.0, 0.0]), (1, [3.0, 1.0])]
    """
    one_of("solver", solver, ["fista", "ista", "active_set"])
    job = _Job(design, y, penalty, **options)
    if weights is None:
        if not 0 < non_negative("ratio", ratio) <= 1:
            raise ValueError(f"ratio must be above 0 and at most 1, not {ratio}")
        shares = np.geomspace(1, ratio, whole_number("n_weights", n_weights, 1))
        weights = (job.largest_weight() or 1.0) * shares
    ladder = finite_floats("weights", weights, ndim=1).tolist()
    return [(weight, job.solve(solver, weight)) for weight in ladder]


class _Job:
    """A problem with its settings, and the point that the next solve starts from."""

    def __init__(
        self,
        design: Any,
        y: ArrayLike,
        penalty: Penalty,
        *,
        loss: str = "square",
        intercept: bool = False,
        sample_weight: ArrayLike | None = None,
        start: Fit | ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        callback: Callable[[Floats], object] | None = None,
    ) -> None:
        self.problem = Regression(design, y, penalty, loss, intercept, sample_weight)
        self.tol, self.max_iter = non_negative("tol", tol), whole_number("max_iter", max_iter, 1)
        self.callback, self.step = callback, 0.0
        self.x: Floats = np.zeros(self.problem.shape)
        if start is not None:
            self.x = finite_floats("start", start.x if isinstance(start, Fit) else start).astype(
                float
            )
        if self.x.shape != self.problem.shape:
            raise ValueError(f"start has shape {self.x.shape}, but x has {self.problem.shape}")

    def largest_weight(self) -> float:
        problem = self.problem
        with serial_blas():
            duals = problem.balanced_gradient(
                np.zeros(problem.shape), np.zeros_like(problem.loss.y)
            )
            if duals is None or not hasattr(problem.penalty, "dual_norm"):
                raise ValueError(
                    f"{type(problem.penalty).__name__} has no dual norm, or too many free "
                    "variables, to find a largest weight from; choose the weights yourself"
                )
            return float(np.max(problem.penalty.dual_norm(-problem.design.adjoint(duals))))

    def solve(self, solver: str, weight: float) -> Fit:
        if not (weight := non_negative("weight", weight)):
            raise ValueError("weight must be above 0; for no penalty, use L1(0)")
        certificate = Certificate(self.problem, weight, self.tol)
        with serial_blas():
            if solver == "active_set":
                descent, n_iter = self._grow(certificate)
            else:
                descent, n_iter = self._descend(certificate, accelerated=solver == "fista")
        if not certificate.converged:
            warn_unconverged(solver, n_iter, certificate.shortfall, self.tol)
        return certificate.fit(self.x, descent.predictions, n_iter, descent.step)

    def _descend(self, certificate: Certificate, accelerated: bool) -> tuple[Descent, int]:
        # Only a warm start is likely to be the answer already.
        problem, due = self.problem, 1 if self.x.any() else _FIRST_CHECK
        descent = Descent(
            problem.design, problem.loss, problem.penalty.prox, self.x, self.step, accelerated
        )
        worth_checking = 0.0
        for n_iter in range(1, self.max_iter + 1):
            descent.advance(certificate.weight)
            if n_iter == 1:
                worth_checking = descent.residual * min(self.tol**0.5, 0.5)
            if self.callback:
                self.callback(descent.x)
            if n_iter >= due or descent.residual <= worth_checking or n_iter == self.max_iter:
                descent.refresh()
                certificate.check(descent.x, descent.predictions, descent.step)
                if certificate.converged:
                    break
                # Gaps cost a few iterations each, and fall about as fast as the residual.
                worth_checking = descent.residual * min(self.tol / certificate.shortfall, 0.5)
                due = n_iter + 10 + n_iter // 2
        self.x, self.step = descent.x, descent.step
        return descent, n_iter

    def _grow(self, certificate: Certificate) -> tuple[Descent, int]:
        problem, weight, n_iter = self.problem, certificate.weight, 0
        length = problem.shape[-1]
        probe = np.broadcast_to(np.arange(length) % 2 / length, problem.shape).copy()
        if np.abs(problem.penalty.prox(probe, 0.1 / length)[..., ::2]).max() > 1e-9 / length:
            raise ValueError(
                f"the prox of {type(problem.penalty).__name__} moves zeros, so active_set cannot "
                "leave variables out; use fista"
            )
        descent = Descent(
            problem.design, problem.loss, problem.penalty.prox, self.x, self.step, True
        )
        chosen, design = np.flatnonzero(_sizes(self.x)), None
        while not certificate.converged and n_iter < self.max_iter:
            proposal = certificate.proximal_step(self.x, descent.predictions, descent.step)
            goal = _INNER_PROGRESS * float(np.linalg.norm(proposal - self.x)) / descent.step
            wishes = _sizes(proposal)
            wishes[chosen] = 0
            room = max(_FIRST_VARIABLES, np.count_nonzero(_sizes(self.x)), len(chosen) // 4)
            added = np.argsort(-wishes, kind="stable")[: min(room, np.count_nonzero(wishes))]
            if design is None or len(added):
                chosen = np.union1d(chosen, added if len(added) or len(chosen) else [0])
                design = Design(problem.design.columns(chosen), problem.loss.y.shape[-1])
                prox = partial(self._restricted_prox, chosen)
                descent = Descent(
                    design, problem.loss, prox, self.x[..., chosen], descent.step, True
                )
            for _ in range(min(50 + n_iter, self.max_iter - n_iter)):
                descent.advance(weight)
                n_iter += 1
                if self.callback:
                    self.callback(self._spread(chosen, descent.x))
                if descent.residual <= goal:
                    break
            descent.refresh()
            self.x, self.step = self._spread(chosen, descent.x), descent.step
            certificate.check(self.x, descent.predictions, descent.step)
        return descent, n_iter

    def _spread(self, chosen: NDArray[np.intp], part: Floats) -> Floats:
        whole = np.zeros(self.problem.shape)
        whole[..., chosen] = part
        return whole

    def _restricted_prox(self, chosen: NDArray[np.intp], part: Floats, step: float) -> Any:
        return self.problem.penalty.prox(self._spread(chosen, part), step)[..., chosen]


def _sizes(x: Floats) -> Any:
    """The largest magnitude of each variable over the targets."""
    return np.abs(x).reshape(-1, x.shape[-1]).max(axis=0)
