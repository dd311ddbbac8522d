"""The loop that runs a total-variation kernel until its gap is small, and what it returns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from imgsub.prox.variation.bands import Bands
from imgsub.prox.variation.primal_dual import P, X
from imgsub.prox.variation.problem import Problem
from imgsub.runtime.checks import Floats, whole_number
from imgsub.runtime.progress import Progress

_MAX_ITER = 20_000

Steps = Iterator[tuple[float, ...]]


@dataclass(frozen=True)
class TVResult:
    """A solution with its evidence: `objective` is at most `gap` above the minimum."""

    x: Floats
    objective: float
    gap: float
    n_iter: int
    converged: bool
    _bands: Bands = field(repr=False)
    _unit: float = field(repr=False)

    def state(self) -> NDArray[np.float64]:
        """The dual variables, then any of the second order, as (variable, channel, …).

        Axes of length 1 are left out, and spacing counts relative to the smallest.
        """
        return np.asarray(self._bands.read(P, self._bands.variables - P, float) * self._unit)


@dataclass
class Solver:
    """It works in float32 as long as that can reach the tolerance, and then in float64."""

    problem: Problem
    variables: int
    kernel: Callable[..., None]
    measure: Callable[..., None]
    certify: Callable[[NDArray[np.float64]], tuple[float, float]]
    tol: float
    progress: Progress
    #: A gap for each sample that is small enough whatever the objective, in working units.
    floor: float = 0.0
    bands: Bands = field(init=False)
    objective: float = math.inf
    gap: float = math.inf
    n_iter: int = 0
    converged: bool = False

    def __post_init__(self) -> None:
        # Rounding x in flat regions leaves a gap of about this many times the type's precision.
        self._total_weight = float(self.problem.weights.mean()) * self.problem.signal.size * 2

    @property
    def relative_gap(self) -> float:
        return self.gap / self.objective if self.objective else 0.0

    def load(self, x: Floats | None, state: Floats | None, dtype: type) -> None:
        """Set the variables, in working units."""
        self.bands = self.problem.bands(self.variables, dtype, x)
        if state is not None:
            self.bands.write(P, state)

    def advance(self, steps: list[tuple[float, ...]]) -> None:
        """Do an iteration for each entry of `steps`, and measure the gap."""
        rows = np.array(steps).reshape(len(steps), -1 if steps else 1)
        objective, gap = self.certify(self.bands.run(self.kernel, rows, self.measure))
        self.objective, self.gap = float(objective), max(float(gap), 0.0)
        self.n_iter += len(steps)
        size = self.problem.signal.size
        rounding = min(2e-16 * self._total_weight, 1e-13 * size)
        self.converged = self.gap <= max(self.tol * self.objective, self.floor * size, rounding)

    def iterate(
        self, steps_from: Callable[[float], Steps], start: TVResult | None, max_iter: int | None
    ) -> None:
        """Run until the gap is small; `steps_from` gives step sizes to suit a relative gap."""
        limit = _MAX_ITER if max_iter is None else whole_number("max_iter", max_iter, 1)
        if start is None or not self._total_weight:
            self.load(None, None, self.problem.precision)
            steps = steps_from(1)
        else:
            self.load(*self._taken_over(start), self.problem.precision)
            # One iteration makes the dual variables feasible for these weights.
            self.advance([next(steps_from(1e-3))])
            steps = steps_from(self.relative_gap)
        while not self.converged and self.n_iter < limit:
            count = min(self.bands.depth, limit - self.n_iter)
            if self.n_iter and self.tol:
                # The gap falls a little faster than the square of the iterations.
                needed = self.n_iter * ((self.relative_gap / self.tol) ** 0.45 - 1)
                count = min(count, 4 + int(min(needed, count)))
            self.advance(list(islice(steps, count)))
            is_limited = self.tol < 1e-6 or self.tol * self.objective < 1e-7 * self._total_weight
            if self.bands.dtype == np.float32 and is_limited and self._total_weight:
                x = self.bands.read(X, 1, float)
                self.load(x, self.bands.read(P, self.variables - P, float), np.float64)
                self.advance([next(steps)][: limit - self.n_iter])
            nearness = math.sqrt(self.tol / (self.relative_gap or 1))
            self.progress(min(max(nearness, self.n_iter / limit), 1))

    def _taken_over(self, start: TVResult) -> tuple[Floats, Floats]:
        problem, state = self.problem, start.state()
        wanted = self.variables - P, *problem.signal.shape
        if (start.x.shape, state.shape) != (problem.given.shape, wanted):
            raise ValueError(
                "start must come from the same function, on an array of the same shape and axes"
            )
        return problem.working(start.x), state / problem.unit

    def result(self) -> TVResult:
        """The solution and its evidence, in the caller's units."""
        problem, given = self.problem, self.problem.given
        if self.objective:
            x = problem.restored(self.bands.read(X, 1, np.result_type(given, problem.precision)))
        else:
            x = given.copy()
        objective, gap = (
            value * problem.unit * problem.unit for value in (self.objective, self.gap)
        )
        evidence = objective, gap, self.n_iter, self.converged
        return TVResult(x.astype(given.dtype, copy=False), *evidence, self.bands, problem.unit)
