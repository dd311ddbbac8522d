"""Matrices of low rank, from entries that are missing, noisy or grossly wrong."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.prox.penalty import Result, float_type
from imgsub.prox.plain import soft_threshold
from imgsub.prox.spectral import LowRankSolver
from imgsub.runtime.checks import (
    Floats,
    Seed,
    finite_floats,
    non_negative,
    real_array,
    warn_unconverged,
    whole_number,
)
from imgsub.runtime.missing import masked_entries
from imgsub.runtime.threads import serial_blas

_HELD_OUT = 0.1
# Automatic weights fall by this factor, at most to this share of the first.
_FALL, _LEAST = 0.5, 1e-4
# The median magnitude of normal noise of variance 1.
_MEDIAN_SIZE = 0.6745


@dataclass(frozen=True)
class LowRankFit(Result):
    """A `Result` whose x is ``(left * values) @ right``, its singular value decomposition."""

    weight: float
    left: Floats
    values: Floats
    right: Floats

    @property
    def rank(self) -> int:
        """The rank of x."""
        return len(self.values)


@dataclass(frozen=True)
class SplitFit(LowRankFit):
    """A `LowRankFit` with the gross errors, which are 0 at missing entries."""

    sparse: Floats
    sparse_weight: float


def complete_matrix(
    matrix: ArrayLike,
    weight: float | None = None,
    *,
    mask: ArrayLike | None = None,
    tol: float = 1e-4,
    max_iter: int = 2000,
    rng: Seed = 0,
) -> LowRankFit:
    """Minimise ``½Σ(x − matrix)² + weight·‖x‖_trace``, with the sum over the known entries.

    Args:
        matrix: NaN marks a missing entry.
        weight: By default the one that best predicts a tenth of the known entries from the rest.
        mask: Nonzero where further entries are missing.
        tol: It stops once ``gap ≤ tol × objective``.
        max_iter: At this limit for any one weight it stops, and warns if that weight is the last.
        rng: Draws that tenth.

    >>> table = np.outer([1.0, 2, 3, 4], [4, 3, 2, 1])
    >>> complete_matrix(table, 0.01, mask=table == 9).x[2].round(1)
    array([12.,  9.,  6.,  3.])
    """
    task = _Task(matrix, mask, tol, max_iter)
    with serial_blas():
        if weight is None:
            weight, start = _validated_weight(task, np.random.default_rng(rng))
            solver = LowRankSolver(task.y, task.known, start)
        else:
            weight, solver = (
                _positive("weight", weight) / task.unit,
                LowRankSolver(task.y, task.known),
            )
            solver.approach(weight, math.inf, task.max_iter)
        solver.solve(weight, math.inf, task.tol, task.max_iter)
    if not solver.converged:
        warn_unconverged("complete_matrix", solver.n_iter, solver.shortfall, tol)
    return LowRankFit(**task.fields(solver, weight))


def low_rank_plus_sparse(
    matrix: ArrayLike,
    weight: float | None = None,
    sparse_weight: float | None = None,
    *,
    mask: ArrayLike | None = None,
    tol: float = 1e-4,
    max_iter: int = 2000,
) -> SplitFit:
    """Minimise ``½Σ(x + sparse − matrix)² + weight·‖x‖_trace + sparse_weight·‖sparse‖₁``.

    By default `weight` is the spectral norm of noise as large as the typical residual, and
    `sparse_weight` is `weight` over the root of the known entries along the longer side. With
    `sparse_weight` alone, that ratio gives `weight`. The rest is as for `complete_matrix`.

    >>> table = np.ones((20, 20))
    >>> table[3, 5] = 9
    >>> fit = low_rank_plus_sparse(table)
    >>> fit.rank, np.argwhere(fit.sparse).tolist()
    (1, [[3, 5]])
    """
    task = _Task(matrix, mask, tol, max_iter)
    solver = LowRankSolver(task.y, task.known)
    ratio = 1 / math.sqrt(task.known.mean() * max(task.y.shape))
    if sparse_weight is not None:
        sparse_weight = _positive("sparse_weight", sparse_weight)
        weight = sparse_weight / ratio if weight is None else weight
        ratio = sparse_weight / _positive("weight", weight)
    with serial_blas():
        if weight is None:
            weight = _noise_weight(task, solver, ratio)
        else:
            weight = _positive("weight", weight) / task.unit
            solver.approach(weight, ratio, task.max_iter)
        solver.solve(weight, ratio, task.tol, task.max_iter)
    if not solver.converged:
        warn_unconverged("low_rank_plus_sparse", solver.n_iter, solver.shortfall, tol)
    sparse = soft_threshold((task.y - solver.x) * task.known, weight * ratio) * task.unit
    return SplitFit(
        **task.fields(solver, weight),
        sparse=sparse.astype(task.dtype),
        sparse_weight=weight * ratio * task.unit,
    )


class _Task:
    """Checked arguments. `y` is 0 where missing, and in units of its largest magnitude."""

    def __init__(
        self, matrix: ArrayLike, mask: ArrayLike | None, tol: float, max_iter: int
    ) -> None:
        given = real_array("matrix", matrix)
        self.known: NDArray[np.bool_] = ~(np.isnan(given) | masked_entries("matrix", matrix, mask))
        y = finite_floats("matrix", np.where(self.known, given, 0), ndim=2).astype(float)
        if not self.known.any():
            raise ValueError("matrix has no known entry; NaN and a nonzero mask mean missing")
        self.unit, self.dtype = float(np.abs(y).max()) or 1.0, float_type(given)
        self.y = y / self.unit
        self.tol, self.max_iter = non_negative("tol", tol), whole_number("max_iter", max_iter, 1)

    def fields(self, solver: LowRankSolver, weight: float) -> dict[str, Any]:
        """Those of a `LowRankFit`, in the caller's units."""
        left, values, right = solver.factors
        arrays = {
            "x": solver.x * self.unit,
            "left": left,
            "values": values * self.unit,
            "right": right,
        }
        return {name: array.astype(self.dtype) for name, array in arrays.items()} | {
            "objective": solver.objective * self.unit * self.unit,
            "gap": solver.gap * self.unit * self.unit,
            "n_iter": solver.n_iter,
            "converged": solver.converged,
            "weight": weight * self.unit,
        }


def _positive(name: str, value: float) -> float:
    if not non_negative(name, value):
        raise ValueError(f"{name} must be above 0; leave it out to have it chosen")
    return float(value)


def _validated_weight(task: _Task, generator: np.random.Generator) -> tuple[float, Floats]:
    """The weight that predicts held-out entries best, and its solution."""
    places = np.flatnonzero(task.known)
    held = generator.choice(places, math.ceil(_HELD_OUT * len(places)), replace=False)
    training = task.known.copy()
    training.flat[held] = False
    solver, truth = LowRankSolver(task.y, training), task.y.flat[held]
    weight = first = solver.largest_weight() or 1.0
    least, best, misses = float(np.linalg.norm(truth)), (weight, solver.x), 0
    # The first weights shrink so much that one miss among them proves little.
    while weight > _LEAST * first and misses < 1 + (best[0] > first * _FALL**2):
        weight *= _FALL
        solver.sketch(weight, math.inf, task.max_iter)
        error = float(np.linalg.norm(solver.x.flat[held] - truth))
        # A gain of a hundredth is not worth the higher rank that comes with it.
        if error <= 0.99 * least:
            least, best, misses = error, (weight, solver.x), 0
        else:
            misses += 1
    return best[0] / math.sqrt(1 - _HELD_OUT), best[1]


def _noise_weight(task: _Task, solver: LowRankSolver, ratio: float) -> float:
    """Lower the weight until it is the spectral norm of noise like the residuals."""
    edge = sum(map(math.sqrt, task.y.shape)) * math.sqrt(task.known.mean()) / _MEDIAN_SIZE
    sizes = np.abs(task.y[task.y != 0])
    weight = edge * float(np.median(sizes)) if len(sizes) else 1.0
    least = _LEAST * weight
    while True:
        solver.sketch(weight, ratio, task.max_iter)
        noise = edge * float(np.median(np.abs(task.y - solver.x)[task.known]))
        # While nothing is fitted, the residuals are the data and say nothing of the noise.
        lower = max(noise if solver.x.any() else 0, _FALL * weight, least)
        if lower > 0.9 * weight:
            return weight
        weight = lower
