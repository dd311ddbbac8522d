"""Greedy maximisers of submodular functions, each with an upper bound on the optimum."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import Seed, one_of, whole_number
from imgsub.submodular.function import SetFunction, mask_of, set_function
from imgsub.submodular.network import Indices
from imgsub.submodular.polytope import NotSubmodularError, slack

Method = Literal["lazy", "stochastic"]
# Stochastic greedy gives up this much of the guarantee 1 − 1/e, on average.
_SHORTFALL = 0.01
_SEARCH_SWEEPS = 100


@dataclass(frozen=True)
class Maximum:
    """The set found, also as `order` of picks. No allowed set has an F above `bound`."""

    subset: Mask
    order: Indices
    value: float
    bound: float


def maximize(
    F: SetFunction, size: int | None = None, *, method: Method = "lazy", rng: Seed = 0
) -> Maximum:
    """A set with a high F, of at most `size` elements if that is given.

    With a size, it adds the element of largest gain until none is left that does no harm. The
    `"stochastic"` method looks only at a random sample for each pick. Without a size, it runs
    randomised double greedy (Buchbinder et al., 2012) and then a local search.

    >>> from imgsub.submodular import SetCover
    >>> best = maximize(SetCover([[1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 0]]), 2)
    >>> best.order, best.value, best.bound
    (array([1, 0]), 4.0, 4.0)
    """
    set_function(F)
    one_of("method", method, get_args(Method))
    random = np.random.default_rng(rng)
    if size is None:
        order, reach = _local_search(F, _double_greedy(F, random))
    else:
        size = min(whole_number("size", size, 0), F.n)
        sample = math.ceil(-math.log(_SHORTFALL) * F.n / max(size, 1))
        order, reach = _greedy(F, size, F.n if method == "lazy" else sample, random)
    # `reach` bounds F of the best set joined with some of these, which may have lowered it.
    everything, harm = np.ones(F.n, bool), 0.0
    if not F.monotone:
        harm = sum(max(-_flip(F, everything, element), 0) for element in order)
    value = F(order)
    return Maximum(mask_of(order, F.n), order, value, max(F.offset + reach + harm, value))


def _greedy(
    F: SetFunction, size: int, sample: int, random: np.random.Generator
) -> tuple[Indices, float]:
    """Old gains bound new ones (Minoux, 1978), so only those above the best are measured again."""
    growth, left = F._growth(), np.arange(F.n)
    bounds = growth.gains(left).astype(float)
    picks: list[int] = []
    total, reach, scale = 0.0, _top_sum(bounds, size), np.abs(bounds).max(initial=0)

    def refresh(batch: Indices) -> None:
        gains = growth.gains(batch)
        rises = gains - bounds[batch]
        if rises.max(initial=0) > slack(F, scale + abs(total)):
            raise NotSubmodularError(
                f"the gain of element {batch[rises.argmax()]} rose by {rises.max():.3g} "
                f"as the set grew to {np.sort(picks)}"
            )
        bounds[batch] = gains

    for _ in range(size):
        stale = left if sample >= len(left) else random.choice(left, sample, replace=False)
        best, gain, count = -1, -math.inf, 1
        while len(stale):
            # Doubling batches keep calls few, for at most twice the strictly lazy work.
            cutoff = np.partition(bounds[stale], -count)[-count] if count < len(stale) else gain
            batch = stale[bounds[stale] >= cutoff][:count]
            if picks:
                refresh(batch)
            if bounds[top := batch[bounds[batch].argmax()]] > gain:
                best, gain = top, bounds[top]
            stale, count = stale[(bounds[stale] > gain) & ~mask_of(batch, F.n)[stale]], 2 * count
        reach = min(reach, total + _top_sum(bounds[left], size))
        if gain >= 0:
            growth.add(best)
            picks.append(best)
            total, left = total + gain, left[left != best]
        elif sample >= len(left):
            break
    refresh(left)  # tightens the bound
    return np.array(picks, np.intp), float(min(reach, total + _top_sum(bounds[left], size)))


def _top_sum(gains: Doubles, count: int) -> float:
    """The most that `count` elements can add."""
    largest = np.partition(-gains, count)[:count] if count < len(gains) else -gains
    return float(-np.minimum(largest, 0).sum())


def _flip(F: SetFunction, subset: Mask, element: int) -> float:
    """What the element adds to the other members of the set."""
    members = np.flatnonzero(subset)
    return F._gain(members[members != element], element)


def _double_greedy(F: SetFunction, random: np.random.Generator) -> Mask:
    """Each element joins a growing set or leaves a shrinking one, with odds as their gains."""
    growth, upper = F._growth(), np.ones(F.n, bool)
    for element in range(0 if F.monotone else F.n):
        joining = max(growth.gains(np.array([element]))[0], 0)
        leaving = max(-_flip(F, upper, element), 0)
        upper[element] = random.random() * (joining + leaving) <= joining
        if upper[element]:
            growth.add(element)
    return upper


def _local_search(F: SetFunction, subset: Mask) -> tuple[Indices, float]:
    """Flip single elements while that helps."""
    gains, least = np.zeros(F.n), 1e-12 * abs(F(subset))
    for sweep in range(0 if F.monotone else _SEARCH_SWEEPS, 0, -1):
        before = subset.copy()
        for element in range(F.n):
            gains[element] = _flip(F, subset, element)
            # The last sweep changes nothing, so that its gains belong to the final set.
            if sweep > 1 and abs(gains[element]) > least:
                subset[element] = gains[element] > 0
        if (subset == before).all():
            break
    return np.flatnonzero(subset), F(subset) - F.offset + _top_sum(gains[~subset], F.n)
