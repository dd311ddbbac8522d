"""Exact anisotropic total variation of one channel, with the dual variables that certify it."""

import numpy as np

from imgsub.chains import tv_chain
from imgsub.cuts.grid import GridFlow
from imgsub.cuts.parametric import all_cuts
from imgsub.prox.variation.problem import Problem
from imgsub.runtime.checks import Floats
from imgsub.runtime.progress import Progress


def solve_exactly(
    problem: Problem, guess: Floats | None, progress: Progress
) -> tuple[Floats, Floats]:
    """x and p in working units, as variables of a band.

    Without a `guess` at p the problem is a chain. Otherwise parametric cuts start from that flow.
    """
    y = problem.working(problem.given.astype(float, copy=False))[0, 0]
    weights = np.broadcast_to(np.minimum(problem.weights, problem.enough), y.shape)
    tails = [(*[slice(None)] * axis, slice(-1)) for axis in range(y.ndim)]
    edges = [weights[tail] * scale for tail, scale in zip(tails, problem.scales, strict=True)]
    if guess is None:
        x, p = tv_chain(y, edges[-1]), np.zeros((y.ndim, 1, *y.shape))
        p[-1, 0][tails[-1]] = np.cumsum(x - y, axis=-1)[tails[-1]]
        return x[None, None], np.clip(p, -weights, weights)

    # Flow runs from high values to low, against p, and leaves less capacity behind it.
    flows = [
        -p[0].clip(-weights, weights) * scale
        for p, scale in zip(guess, problem.scales, strict=True)
    ]
    excess = y - sum(np.diff(flow, axis=axis, prepend=0) for axis, flow in enumerate(flows))
    forward, backward = (
        [edge + sign * flow[tail] for edge, flow, tail in zip(edges, flows, tails, strict=True)]
        for sign in (-1, 1)
    )
    network = GridFlow(y, forward, reverse=backward, copy=False)
    x = all_cuts(network, excess, 1.0, progress).lower
    for axis, tail in enumerate(tails):
        left = np.abs(network.capacities()[tail][..., 2 * axis])
        guess[axis, 0][tail] = (left - edges[axis]) / problem.scales[axis]
    return x[None, None], np.clip(guess, -weights, weights)
