"""The loop that runs a total-variation kernel until its gap is small, and what it returns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from imgsub.prox.bands import Bands
from imgsub.prox.primal_dual import P, X
from imgsub.prox.problem import Problem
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
    #: The solver's other variables, which a warm start takes over.
    state: Floats = field(repr=False)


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
    bands: Bands = field(init=False)
    objective: float = math.inf
    gap: float = math.inf
    n_iter: int = 0
    converged: bool = False

    @property
    def relative_gap(self) -> float:
        return self.gap / self.objective if self.objective else 0.0

    def load(self, x: Floats | None, state: Floats | None, dtype: type) -> None:
        self.bands = self.problem.bands(self.variables, dtype, x)
        if state is not None:
            self.bands.write(P, state)

    def advance(self, steps: list[tuple[float, ...]]) -> None:
        rows = np.array(steps).reshape(len(steps), -1 if steps else 5)
        objective, gap = self.certify(self.bands.run(self.kernel, rows, self.measure))
        self.objective, self.gap = float(objective), max(float(gap), 0.0)
        self.n_iter += len(steps)
        self.converged = self.gap <= max(self.tol * self.objective, self._rounding(np.float64))

    def _rounding(self, dtype: type) -> float:
        """About the gap that rounding x to `dtype` leaves in flat regions."""
        return float(np.finfo(dtype).eps * self._total_weight)

    def iterate(
        self, steps_from: Callable[[float], Steps], start: TVResult | None, max_iter: int | None
    ) -> None:
        limit = _MAX_ITER if max_iter is None else whole_number("max_iter", max_iter, 1)
        if start is None:
            self.load(None, None, np.float32)
        else:
            self.load(*self._taken_over(start), np.float32)
            # One iteration makes the dual variables feasible for these weights.
            self.advance([next(steps_from(1e-3))])
        steps = steps_from(1 if start is None else self.relative_gap)
        while not self.converged and self.n_iter < limit:
            count = min(self.bands.depth, limit - self.n_iter)
            if self.n_iter and self.tol:
                # The gap falls a little faster than the square of the iterations.
                needed = self.n_iter * ((self.relative_gap / self.tol) ** 0.45 - 1)
                count = min(count, 4 + int(min(needed, count)))
            self.advance(list(islice(steps, count)))
            is_single = self.bands.dtype == np.float32
            is_limited = self.tol * self.objective < 2 * self._rounding(np.float32)
            if is_single and (self.tol < 1e-6 or is_limited) and self.objective:
                self.load(
                    self.bands.read(X, 1, float),
                    self.bands.read(P, self.variables - P, float),
                    np.float64,
                )
                self.advance([next(steps)][: limit - self.n_iter])
            self.progress(
                min(max(math.sqrt(self.tol / (self.relative_gap or 1)), self.n_iter / limit), 1)
            )

    def _taken_over(self, start: TVResult) -> tuple[Floats, Floats]:
        problem = self.problem
        if start.x.shape != problem.given.shape or start.state.shape != (
            self.variables - P,
            *problem.signal.shape,
        ):
            raise ValueError(
                "start must come from the same function, on an array of the same shape and axes"
            )
        return problem.working(start.x), start.state / problem.unit

    def __post_init__(self) -> None:
        problem = self.problem
        self._total_weight = (
            problem.weights.mean() * problem.signal[0].size * max(problem.n_axes, 1)
        )

    def result(self) -> TVResult:
        problem, dtype = self.problem, self.problem.given.dtype
        x = (
            problem.restored(self.bands.read(X, 1, dtype))
            if self.objective
            else problem.given.copy()
        )
        state = self.bands.read(
            P,
            self.variables - P,
            np.result_type(self.bands.dtype, 0 if 1e-8 < problem.unit < 1e8 else float),
        )
        state *= problem.unit
        area = problem.unit * problem.unit
        return TVResult(
            x, self.objective * area, self.gap * area, self.n_iter, self.converged, state
        )
