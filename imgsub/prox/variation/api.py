"""Total-variation denoising, stopped by a true duality gap."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.prox.variation.primal_dual import P, iterate_tgv, iterate_tv, measure_tgv, measure_tv
from imgsub.prox.variation.problem import Problem
from imgsub.prox.variation.solver import Solver, Steps, TVResult
from imgsub.runtime.checks import Floats, non_negative, warn_unconverged
from imgsub.runtime.progress import Progress, ignore

# At this tolerance and below, or after this many iterations, parametric cuts are faster.
_EXACT_TOL, _WORTH_ITERATING = 1e-6, 3000
# They start from the flow of a rough solution.
_ROUGH_TOL = 1e-3


def tv(
    y: ArrayLike,
    weight: ArrayLike,
    *,
    isotropic: bool = False,
    tol: float = 1e-4,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    start: TVResult | None = None,
    max_iter: int | None = None,
    progress: Progress | None = None,
) -> TVResult:
    """Minimise ``½‖x − y‖² + Σ weight[p]·|∇x[p]|`` until the gap is at most `tol` × the objective.

    ∇ takes forward differences, over `spacing`, and none across the border. If `isotropic`, |·| is
    their Euclidean length, and otherwise the sum over the axes. Channels share each length, so
    that their edges coincide.

    Args:
        weight: A scalar, or a weight for each pixel.
        tol: At 1e-6 or below, the anisotropic problem of one channel is solved exactly, by cuts,
            whatever `max_iter` is.
        start: The result of a similar problem of the same shape.
        max_iter: At this limit it warns, and `converged` is False. Without one, a problem
            that has an exact solver is given to that if iterating is slow; others stop at 20,000.

    >>> result = tv([[0, 0, 1, 1], [0, 0, 1, 1]], 0.2, tol=0)
    >>> result.x[0], result.converged
    (array([0.1, 0.1, 0.9, 0.9]), True)
    """
    problem = Problem(y, weight, channel_axis, spacing)
    bound = 4 * float(np.sum(problem.scales**2)) or 1.0  # on ‖D‖²
    # Below the true modulus, 1, acceleration is faster in practice.
    convexity = 0.35 if isotropic else 0.2

    def steps(relative_gap: float) -> Steps:
        # A good start is like a late iteration, whose primal steps are short.
        primal = min(max(5 * math.sqrt(relative_gap), 1e-4), 5)
        while True:
            momentum = 1 / math.sqrt(1 + 2 * convexity * primal)
            yield primal / (1 + primal), 1 / (bound * primal), momentum
            primal *= momentum

    solver = Solver(
        problem,
        P + len(problem.scales),
        partial(iterate_tv, bool(isotropic)),
        partial(measure_tv, bool(isotropic)),
        lambda sums: (sums[:, 0].sum(), sums[:, 1].sum()),
        non_negative("tol", tol),
        progress or ignore,
    )
    has_exact = len(problem.signal) == 1 and (not isotropic or problem.n_axes <= 1)
    if has_exact and problem.n_axes <= 1:
        _finish_exactly(solver, None)
    elif has_exact and (tol <= _EXACT_TOL or max_iter is None):
        if tol <= _EXACT_TOL:
            solver.tol = _ROUGH_TOL
        solver.iterate(steps, start, _WORTH_ITERATING)
        if tol <= _EXACT_TOL or not solver.converged:
            _finish_exactly(solver, solver.bands.read(P, problem.n_axes, float))
    else:
        solver.iterate(steps, start, max_iter)
    if not solver.converged:
        warn_unconverged("tv", solver.n_iter, solver.relative_gap, tol)
    return solver.result()


def _finish_exactly(solver: Solver, guess: Floats | None) -> None:
    from imgsub.prox.variation.exact import solve_exactly  # most calls need no cuts

    solver.load(*solve_exactly(solver.problem, guess, solver.progress), np.float64)
    solver.advance([])
    solver.converged = True


def tgv(
    y: ArrayLike,
    weight: ArrayLike,
    *,
    ratio: float = 2.0,
    tol: float = 1e-3,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    start: TVResult | None = None,
    max_iter: int | None = None,
    progress: Progress | None = None,
) -> TVResult:
    """Second-order total variation (Bredies, Kunisch and Pock, 2010), which leaves ramps as ramps.

    It minimises ``½‖x − y‖² + Σ weight[p]·(|∇x − v| + ratio·|Ev|)[p]`` over x and a field v, whose
    symmetrised gradient is Ev. Lengths are Euclidean, and the other arguments are those of `tv`.

    >>> ramp = np.add.outer(np.arange(8.0), np.arange(8.0))
    >>> bool(abs(tgv(ramp, 5).x - ramp).max() < 1e-3)
    True
    """
    problem = Problem(y, weight, channel_axis, spacing)
    if not non_negative("ratio", ratio) or (problem.weights.any() and not problem.weights.all()):
        raise ValueError("tgv needs a ratio above 0, and weights that are all above 0 or all 0")
    axes, reach = len(problem.scales), 2 * max(float(problem.scales.sum()), 1)
    # Diagonal preconditioning (Pock and Chambolle, 2011), with v on a smaller scale than x.
    # The dual variables grow with the weight, and their steps must keep up.
    v_scale, balance = 0.6, float(np.clip(5.5 * problem.strength() ** 0.6, 0.5, 100))
    constant = (
        1 / (1 + balance * reach),
        balance / (2 + v_scale),
        1,
        v_scale / balance / (1 + reach),
        balance / (2 * v_scale),
    )

    def certify(sums: NDArray[np.float64]) -> tuple[float, float]:
        objective, pairing, energy = sums[:, :3].sum(axis=0)
        # q is only a feasible dual point once it is scaled down far enough.
        scale = np.clip(pairing / (energy or 1), 0, 1 / max(sums[:, 3].max(), 1))
        return objective, objective - scale * pairing + scale**2 * energy / 2

    relative = ratio / problem.finest
    solver = Solver(
        problem,
        P + 3 * axes + axes**2,
        partial(iterate_tgv, relative),
        partial(measure_tgv, relative),
        certify,
        non_negative("tol", tol),
        progress or ignore,
        floor=(tol / 10) ** 2,  # on a clean ramp the minimum is 0, and no gap is a share of that
    )
    solver.iterate(lambda _: repeat(constant), start, max_iter)
    if not solver.converged:
        warn_unconverged("tgv", solver.n_iter, solver.relative_gap, tol)
    return solver.result()
