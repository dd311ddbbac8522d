"""All the minimisers of F plus a multiple of a modular function, by divide and conquer."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from imgsub.chains import isotonic
from imgsub.cuts import ParametricCut
from imgsub.cuts.network import Doubles
from imgsub.submodular.arguments import vector
from imgsub.submodular.descent import EXACT, exact_search
from imgsub.submodular.function import Minor, Modular, SetFunction, set_function
from imgsub.submodular.network import Indices
from imgsub.submodular.polytope import check_backwards


def parametric_minimize(F: SetFunction, slopes: ArrayLike = 1.0) -> ParametricCut:
    """Minimise ``F(A) + t·Σ slopes[A]`` for all t, given slopes above 0.

    The sets are `.smallest(t)` and `.largest(t)`. Their thresholds, `.lower`, are the x that
    minimises ``lovasz(F, x) + ½ Σ slopes·x²``, and ``−slopes·x`` is the base s of least
    ``Σ slopes·φ(s / slopes)`` for every convex φ at once (Fujishige, 1980).

    >>> from imgsub.submodular import Cut
    >>> parametric_minimize(Cut([[0, 1], [1, 0]]) + Modular([-5, 0])).lower
    array([4., 1.])
    """
    rates = vector("slopes", slopes, set_function(F).n, signed=False)
    if not rates.all():
        raise ValueError("slopes must be above 0")
    thresholds = levels(F, np.zeros((1, F.n)), rates[None])[0]
    return ParametricCut(thresholds, thresholds)


def is_simple(F: SetFunction) -> bool:
    """Whether `levels` has a quick way for F."""
    ones = np.ones((1, F.n))
    return not F.n or bool(F._network()) or F._levels(ones, ones) is not None


def levels(F: SetFunction, costs: Doubles, slopes: Doubles, floor: float = -np.inf) -> Doubles:
    """`SetFunction._levels` for any F, raised to `floor`.

    Slopes of 0 need a non-decreasing F, and give no level.
    """
    if not costs.size:
        return np.zeros(costs.shape)
    found: Doubles | None = F._levels(costs, slopes)
    if found is None:
        rows = zip(costs, slopes, strict=True)
        return np.array([_in_runs(F, *row, floor) for row in rows])
    return np.maximum(found, floor)


def _in_runs(F: SetFunction, costs: Doubles, slopes: Doubles, floor: float) -> Doubles:
    """Guess that the levels keep the order of the costs, as they nearly do in a prox.

    An isotonic regression cuts that order into runs, which are solved apart. That is the answer
    if each run stays above the next ones. Where it does not, runs merge and are solved again.
    """
    found, order = np.zeros(F.n), np.lexsort((-slopes, costs))
    if not len(order := order[slopes[order] > 0]):
        return found
    found[order] = alone = -(F._gains(order, 0) + costs[order]) / slopes[order]
    is_cut = np.diff(isotonic(alone, slopes[order], increasing=False).clip(floor)) < 0
    solved: set[tuple[int, int]] = set()
    while True:
        runs = set(pairwise([0, *(np.flatnonzero(is_cut) + 1).tolist(), len(order)]))
        for start, stop in sorted(runs - solved):
            if stop - start > 1:
                _divide(F, costs, slopes, floor, order[start:stop], order[:start], found)
        line = np.maximum(found, floor, out=found)[order]
        holds = np.minimum.accumulate(line)[:-1] >= np.maximum.accumulate(line[::-1])[-2::-1]
        if holds[is_cut].all():
            check_backwards(F, -slopes * found - costs)
            return found
        is_cut, solved = is_cut & holds, runs


def _divide(
    F: SetFunction,
    costs: Doubles,
    slopes: Doubles,
    floor: float,
    run: Indices,
    before: Indices,
    found: Doubles,
) -> None:
    """Try one level for a whole part. If a subset does better, it lies above the rest."""
    parts = [(run, before)]
    while parts:
        kept, given = parts.pop()
        part = Minor(F, kept, given)
        gains = part._gains(np.arange(part.n), 0) + costs[kept]
        found[kept] = level = max(-gains.sum() / slopes[kept].sum(), floor)
        if part.n > 1:
            search = exact_search(part + Modular(costs[kept] + level * slopes[kept]))
            if search.least < -EXACT * np.abs(gains).sum() and len(search.members) < part.n:
                above, below = kept[search.members], np.delete(kept, search.members)
                parts.append((above, given))
                if level > floor:
                    parts.append((below, np.concatenate([given, above])))
