"""Exact anisotropic total variation of one channel, with the dual variables that certify it."""

import numpy as np

from imgsub.chains import tv_chain
from imgsub.cuts.grid import GridFlow
from imgsub.cuts.parametric import all_cuts
from imgsub.prox.problem import Problem
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress


def solve_exactly(problem: Problem, progress: Progress) -> tuple[Floats, Floats]:
    """x and p in working units, as variables of a band: by a chain, or by parametric cuts."""
    y = problem.working(problem.given.astype(float, copy=False))[0, 0]
    tails = [(*[slice(None)] * axis, slice(-1)) for axis in range(y.ndim)]
    weights = np.broadcast_to(problem.weights, y.shape)
    edges = [weights[tail] * scale for tail, scale in zip(tails, problem.scales, strict=True)]
    p = np.zeros((y.ndim, 1, *y.shape))
    if problem.n_axes <= 1:
        x = tv_chain(y, edges[-1])
        p[-1, 0][tails[-1]] = np.cumsum(x - y, axis=-1)[tails[-1]]
    else:
        flow = GridFlow(y, edges, copy=False)
        flow.lay_out()
        x = all_cuts(flow, y, 1.0, progress).lower
        for axis, tail in enumerate(tails):
            # Flow runs from high values to low, and leaves less capacity behind it.
            left = np.abs(flow.capacities()[tail][..., 2 * axis])
            p[axis, 0][tail] = (left - edges[axis]) / problem.scales[axis]
    return x[None, None], np.clip(p, -weights, weights)
