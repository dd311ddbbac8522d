"""Classical minimisers of submodular functions, for comparison only.

Like the iterations of `imgsub.submodular.descent`, each yields a base, an order and that order's
greedy vertex, from which `Search` takes the best set and its gap.
"""

from itertools import count

import numpy as np
from scipy.optimize import linprog

from imgsub.submodular.polytope import vertex


def lowest_point(corners):
    """The x of the unit cube with the least ``max(corners @ x)``, and the base that proves it."""
    planes = np.array(corners)
    rows, n = np.c_[planes / (abs(planes).max() or 1), -np.ones(len(planes))], planes.shape[1]
    best = linprog(np.eye(n + 1)[n], rows, np.zeros(len(rows)), bounds=[(0, 1)] * n + [(None,) * 2])
    shares = (-best.ineqlin.marginals).clip(0)
    return best.x[:n], shares @ planes / shares.sum()


def cutting_planes(F):
    """Kelley's method: go to the lowest point of the planes so far."""
    x, corners = np.full(F.n, 0.5), []
    while True:
        order, corner = vertex(F, -x)
        corners.append(corner)
        x, base = lowest_point(corners)
        yield base, order, corner


def ellipsoid(F):
    """Central cuts. They give no base, so a linear programme finds one as their number doubles."""
    x, axes, corners = np.full(F.n, 0.5), np.eye(F.n) * F.n**0.5 / 2, []
    dimension = max(F.n, 2)
    for step in count(1):
        order, corner = vertex(F, -x)
        corners.append(corner)
        if step.bit_count() == 1:
            base = lowest_point(corners)[1]
        yield base, order, corner
        outside = x - x.clip(0, 1)
        normal = (outside if outside.any() else corner) @ axes
        normal /= np.linalg.norm(normal) or 1
        move = axes @ normal
        x = x - move / (dimension + 1)
        axes -= np.outer(move, normal * (1 - np.sqrt((dimension - 1) / (dimension + 1))))
        axes *= dimension / np.sqrt(dimension**2 - 1)


def analytic_centres(F):
    """Go to the centre of the points (x, t) that are above all planes and below the best value."""
    order, corner = vertex(F, np.zeros(F.n))
    unit, point, ceiling = abs(corner).max() or 1, np.r_[np.full(F.n, 0.5), 0], np.inf
    rows = np.eye(F.n + 1)[-1:]
    while True:
        # The margin keeps an interior once the minimum is found.
        ceiling = min(ceiling, corner @ point[:-1] / unit + 1e-9)
        rows = np.vstack([rows, np.r_[corner / unit, -1]])
        point, slacks = _centre(rows, np.r_[ceiling, np.zeros(len(rows) - 1)], point)
        yield unit * np.average(rows[1:, :-1], 0, 1 / slacks[1:]), order, corner
        order, corner = vertex(F, -point[:-1])


def _centre(rows, limits, point):
    """Newton's method for ``rows @ point ≤ limits`` over the cube, from a start that may fail."""
    slacks = limits - rows @ point
    slacks[slacks < 1e-8] = np.median(abs(slacks)) + 1e-8
    for _ in range(50):
        x, excess, scaled = point[:-1], rows @ point + slacks - limits, rows / slacks[:, None]
        hessian = scaled.T @ scaled + np.diag(np.r_[x**-2 + (1 - x) ** -2, 0])
        slope = (1 + excess / slacks) @ scaled + np.r_[1 / (1 - x) - 1 / x, 0]
        hessian[np.diag_indices(len(point))] *= 1 + 1e-14
        move = -np.linalg.solve(hessian, slope)
        change = -excess - rows @ move
        falls = np.r_[-change / slacks, -move[:-1] / x, move[:-1] / (1 - x)]
        step = 0.8 / max(falls.max(), 0.8)
        point, slacks = point + step * move, slacks + step * change
        if abs(falls).max() < 0.2:
            break
    return point, slacks


def iwata_orlin(F):
    """A combinatorial method (Iwata and Orlin, 2009), which levels the base's positive entries.

    The base mixes the vertices of orders, which sort the elements by labels that only rise.
    """
    order, base = vertex(F, np.zeros(F.n))
    orders, labels, shares = [order], np.zeros((1, F.n), int), np.ones(1)
    while True:
        lowest = labels[shares > 0].min(axis=0)
        # No minimiser is lost with the elements beyond the first label that nobody has.
        is_open = lowest < np.setdiff1d(np.arange(F.n + 1), lowest)[0]
        yield base, *vertex(F, np.where(is_open, base, np.inf))
        if not (base[is_open] > 0).any():
            return
        heights = np.sort(np.r_[0, base[is_open & (base > 0)]])
        level = heights[np.diff(heights).argmax() :][:2].mean()
        element = np.where(is_open & (base > level), lowest, F.n).argmin()
        old = np.where(shares > 0, labels[:, element], F.n + 1).argmin()
        moved = is_open & (labels[old] == lowest[element])
        raised = labels[old] + (moved & (base > level))
        order = orders[old][np.argsort(raised[orders[old]], kind="stable")]
        change = np.zeros(F.n)
        change[order] = F.gains(order)
        change[orders[old]] -= F.gains(orders[old])
        nearing = moved & (change * (level - base) > 0)
        share = ((level - base)[nearing] / change[nearing]).min(initial=shares[old])
        shares[old] -= share
        base, shares, labels = base + share * change, np.r_[shares, share], np.r_[labels, [raised]]
        orders.append(order)


METHODS = {
    "cutting planes": cutting_planes,
    "analytic centres": analytic_centres,
    "ellipsoid": ellipsoid,
    "Iwata–Orlin": iwata_orlin,
}
