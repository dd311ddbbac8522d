"""All the minimisers of F plus a multiple of a modular function, by divide and conquer."""

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts import ParametricCut
from imgsub.cuts.network import Doubles
from imgsub.submodular.arguments import NOTHING, vector
from imgsub.submodular.descent import EXACT, exact_search
from imgsub.submodular.function import Minor, Modular, SetFunction, set_function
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


def levels(F: SetFunction, costs: Doubles, slopes: Doubles) -> Doubles:
    """`SetFunction._levels` for any F. Slopes of 0 need a non-decreasing F, and give no level."""
    if not costs.size:
        return np.zeros(costs.shape)
    found: Doubles | None = F._levels(costs, slopes)
    if found is None:
        return np.array([_divide(F + Modular(c), s) for c, s in zip(costs, slopes, strict=True)])
    return found


def _divide(F: SetFunction, slopes: Doubles) -> Doubles:
    """Try one level for a whole part. If a subset does better, it lies above the rest."""
    found = np.zeros(F.n)
    parts = [(np.flatnonzero(slopes), NOTHING)] if slopes.any() else []
    while parts:
        kept, given = parts.pop()
        part = Minor(F, kept, given)
        gains = part._gains(np.arange(part.n), 0)
        found[kept] = level = -gains.sum() / slopes[kept].sum()
        if part.n > 1:
            search = exact_search(part + Modular(level * slopes[kept]))
            if search.least < -EXACT * np.abs(gains).sum() and len(search.members) < part.n:
                above = kept[search.members]
                parts += [(above, given), (np.delete(kept, search.members), np.r_[given, above])]
    check_backwards(F, -slopes * found)
    return found
