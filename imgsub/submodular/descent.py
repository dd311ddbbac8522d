"""Iterations on the base polytope, and the loop that turns them into a certified minimiser.

Every base s bounds the minimum from below by the sum of its negative entries, and each greedy pass
offers all the beginnings of its order as candidates.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np

from imgsub.cuts.network import Doubles
from imgsub.submodular.arguments import NOTHING
from imgsub.submodular.corral import Corral
from imgsub.submodular.function import Minor, SetFunction
from imgsub.submodular.network import Indices
from imgsub.submodular.polytope import check_base, vertex

#: A base, then an order and its greedy vertex.
Iterates = Iterator[tuple[Doubles, Indices, Doubles]]
EXACT = 1e-13
#: A gap this small, beside the gains, is put down to rounding.
ROUNDING = 1e-11
_IDLE_STEPS = 30


@dataclass
class Search:
    """The best set so far, its value less F(∅), and the best base with its bound."""

    base: Doubles
    members: Indices = field(default_factory=NOTHING.copy)
    least: float = 0.0
    bound: float = -math.inf
    gaps: list[float] = field(default_factory=list)
    #: The largest sum of the magnitudes of a vertex: rounding is relative to it.
    size: float = 0.0

    def run(self, F: SetFunction, iterates: Iterates, tol: float, max_iter: int) -> bool:
        """Whether the gap came within `tol` of the minimum's size."""
        for base, order, corner in islice(iterates, max_iter):
            gains = corner[order]
            self.size = max(self.size, np.abs(gains).sum())
            check_base(F, base, order, gains, self.size)
            values = gains.cumsum()
            if values[last := values.argmin()] < self.least:
                self.members, self.least = order[: last + 1], values[last]
            if (bound := np.minimum(base, 0).sum()) > self.bound:
                self.base, self.bound = base, bound
            self.gaps.append(max(float(self.least - self.bound), 0.0))
            if self.gaps[-1] <= tol * abs(self.least):
                return True
        return False

    def is_done(self, F: SetFunction, tol: float) -> bool:
        """Whether the gap is within `tol` of the minimum's size, or no more than rounding."""
        gap = self.gaps[-1]
        return bool(
            gap <= max(tol * abs(self.least), ROUNDING * self.size) or gap <= F.n * F._noise
        )


def minimum_norm_point(F: SetFunction) -> Iterates:
    """Wolfe's algorithm, as Fujishige applied it. It ends where rounding stops its progress."""
    corral = Corral(vertex(F, np.zeros(F.n))[1])
    shortest, idle = math.inf, 0
    while idle < _IDLE_STEPS:
        base = corral.nearest()
        order, corner = vertex(F, base)
        yield base, order, corner
        length, direction = _length(base), base / (np.abs(base).max() or 1)
        shortest, idle = (length, 0) if length < shortest else (shortest, idle + 1)
        if (direction * (base - corner)).sum() <= 0 or not corral.add(corner):
            return


def _length(values: Doubles) -> float:
    unit = np.abs(values).max() or 1
    return float(unit * math.sqrt(np.square(values / unit).sum()))


def exact_search(F: SetFunction, tol: float = EXACT, max_iter: int | None = None) -> Search:
    """The minimum-norm point, solved again in parts if large values drown the small ones."""
    search, limit = Search(np.zeros(F.n)), max_iter or 1000 + 200 * F.n
    if search.run(F, minimum_norm_point(F), tol, limit) or len(search.gaps) == limit:
        return search
    # The optimal base is tight on its level sets, and the largest entries are already right.
    margin = max(search.gaps[-1], 1e-3 * np.abs(search.base).max())
    sides = np.sign(search.base) * (np.abs(search.base) > margin)
    if np.ptp(sides) and search.gaps[-1] > EXACT * np.abs(search.base).min():
        base = np.empty(F.n)
        for side in np.unique(sides):
            kept = np.flatnonzero(sides == side)
            part = Minor(F, kept, np.flatnonzero(sides < side))
            base[kept] = exact_search(part, tol, limit).base
        search.run(F, iter([(base, *vertex(F, base))]), tol, 1)
    return search


def conditional_gradient(F: SetFunction) -> Iterates:
    """Frank–Wolfe on the squared norm, with exact line search."""
    base = vertex(F, np.zeros(F.n))[1]
    while True:
        order, corner = vertex(F, base)
        yield base, order, corner
        move = corner - base
        length = _length(move) or 1
        base = base + move * np.clip(-(base * (move / length)).sum() / length, 0, 1)


def subgradient(F: SetFunction) -> Iterates:
    """Projected subgradient descent on the unit cube. The mean subgradient is the base."""
    x, base = np.full(F.n, 0.5), np.zeros(F.n)
    for step in count(1):
        order, corner = vertex(F, -x)
        base = base + (corner - base) * 2 / (step + 1)
        yield base, order, corner
        x = np.clip(x - corner * math.sqrt(F.n / step) / (4 * _length(corner) or 1), 0, 1)
