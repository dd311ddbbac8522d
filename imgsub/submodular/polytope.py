"""The greedy algorithm on the base polytope, and tests of submodularity."""

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import Seed, whole_number
from imgsub.submodular.arguments import vector
from imgsub.submodular.function import SetFunction, set_function
from imgsub.submodular.network import Indices


class NotSubmodularError(ValueError):
    """A function's values contradict diminishing returns, so no certificate holds for it."""

    def __str__(self) -> str:
        return f"F is not submodular: {self.args[0]}"


def beyond_rounding(F: SetFunction, excess: float, size: float) -> bool:
    """Whether sums of gains of this size really differ. It allows for oracles in float32."""
    return bool(excess > 1e-6 * size and excess > F.n * F._noise)


def vertex(F: SetFunction, costs: Doubles) -> tuple[Indices, Doubles]:
    """The elements by rising cost, and their gains in that order: the base of least cost."""
    order, base = np.argsort(costs, kind="stable"), np.empty(F.n)
    base[order] = F._gains(order, 0)
    return order, base


def greedy_base(F: SetFunction, x: ArrayLike) -> Doubles:
    """The s that maximises ``s·x`` subject to ``s(A) ≤ F(A) − F(∅)``, with equality for all of F.

    For a `GraphicRank`, it marks a maximum spanning forest.

    >>> from imgsub.submodular import GraphicRank
    >>> greedy_base(GraphicRank([(0, 1), (1, 2), (2, 0)]), [5, 1, 3])
    array([1., 0., 1.])
    """
    return vertex(F, -vector("x", x, set_function(F).n))[1]


def lovasz(F: SetFunction, x: ArrayLike) -> float:
    """The Lovász extension: ``F(A) − F(∅)`` where x marks A, and convex if F is submodular."""
    return float((greedy_base(F, x) * np.asarray(x, float)).sum())


def check_base(F: SetFunction, base: Doubles, order: Indices, gains: Doubles, size: float) -> None:
    """Raise if a mean of greedy vertices exceeds F on a beginning of `order`."""
    excess = np.cumsum(base[order] - gains)
    if beyond_rounding(F, excess.max(initial=0), size):
        members = np.sort(order[: excess.argmax() + 1])
        raise NotSubmodularError(
            f"the set {members} is worth {excess.max():.3g} less than its elements gain elsewhere"
        )


def check_backwards(F: SetFunction, base: Doubles, size: float = 0.0) -> None:
    """Try the order that a search never takes: it may end before any other contradicts its base."""
    order, corner = vertex(F, -base)
    check_base(F, base, order, corner[order], max(size, np.abs(corner).sum()))


def check_submodular(F: SetFunction, *, trials: int = 200, rng: Seed = 0) -> None:
    """Raise `NotSubmodularError` if a random test finds a gain that grows with the set.

    Each trial moves one element to the front of a random order, which tests it against all that
    it overtakes, for two passes of gains. Passing proves nothing.
    """
    random = np.random.default_rng(rng)
    for _ in range(whole_number("trials", trials, 1) if set_function(F).n > 1 else 0):
        order = random.permutation(F.n)
        before, after = F._gains(order, 0)[:-1], F._gains(np.roll(order, 1), 1)
        rank = int(np.argmax(after - before))
        if beyond_rounding(F, after[rank] - before[rank], np.abs([before, after]).sum()):
            raise NotSubmodularError(
                f"element {order[rank]} adds {before[rank]:g} to the set {np.sort(order[:rank])}, "
                f"but {after[rank]:g} once that also holds {order[-1]}"
            )
