"""Greedy maximisers of submodular functions, each with an upper bound on the optimum."""

import heapq
import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import Seed, one_of, whole_number
from imgsub.submodular.arguments import mask_of
from imgsub.submodular.function import Growth, SetFunction, set_function
from imgsub.submodular.network import Indices
from imgsub.submodular.polytope import NotSubmodularError, beyond_rounding

Method = Literal["lazy", "stochastic"]
# Stochastic greedy gives up this much of the guarantee 1 − 1/e, on average.
_SHORTFALL = 0.01
_SEARCH_SWEEPS = 100
# A bound costs a pass over all elements, so a long greedy run takes only this many.
_BOUNDS = 100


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
    if size is None and F.monotone:
        order = np.arange(F.n)
        reach = F(order) - F.offset
    elif size is None:
        order, reach = _local_search(F, _double_greedy(F, random))
    else:
        size = min(whole_number("size", size, 0), F.n)
        sample = math.ceil(-math.log(_SHORTFALL) * F.n / max(size, 1))
        order, reach = _greedy(F, size, F.n if method == "lazy" else sample, random)
    # `reach` bounds F of the best set joined with some of these, which may have lowered it.
    harm = 0.0 if F.monotone else _top_sum(F._shrinkage().gains(order), F.n)
    value = F(order)
    return Maximum(mask_of(order, F.n), order, value, max(F.offset + reach + harm, value))


def _greedy(
    F: SetFunction, size: int, sample: int, random: np.random.Generator
) -> tuple[Indices, float]:
    """Old gains bound new ones (Minoux, 1978), so only those above the best are measured again."""
    growth, left = F._growth(), np.arange(F.n)
    bounds, is_lazy = growth.gains(left).astype(float), sample >= F.n
    #: The number of picks at which each gain was measured.
    ages, picks = [0] * F.n, list[int]()
    total, reach, scale = 0.0, math.inf, np.abs(bounds).max(initial=0)

    def refreshed(batch: Indices) -> Doubles:
        gains = growth.gains(batch)
        rises = gains - bounds[batch]
        if beyond_rounding(F, rises.max(initial=0), scale + abs(total)):
            raise NotSubmodularError(
                f"the gain of element {batch[rises.argmax()]} rose by {rises.max():.3g} "
                f"as the set grew to {np.sort(picks)}"
            )
        bounds[batch] = gains
        return gains

    def best_of(queue: list[tuple[float, int]]) -> int:
        # Doubling batches keep calls few, for at most twice the strictly lazy work.
        count, age = 1, len(picks)
        while ages[queue[0][1]] < age:
            batch: list[int] = []
            while queue and len(batch) < count and ages[queue[0][1]] < age:
                batch.append(heapq.heappop(queue)[1])
            for gain, element in zip(refreshed(np.array(batch)).tolist(), batch, strict=True):
                ages[element] = age
                heapq.heappush(queue, (-gain, element))
            count *= 2
        return heapq.heappop(queue)[1]

    def queue_of(elements: Indices) -> list[tuple[float, int]]:
        return sorted(zip((-bounds[elements]).tolist(), elements.tolist(), strict=True))

    queue, places = queue_of(left) if is_lazy else [], np.arange(F.n)
    for turn in range(size):
        if not is_lazy:
            queue = queue_of(random.choice(left, min(sample, len(left)), replace=False))
        best = best_of(queue)
        if turn % (size // _BOUNDS + 1) == 0:
            reach = min(reach, total + _top_sum(bounds[left], size))
        if bounds[best] >= 0:
            growth.add(best)
            picks.append(best)
            total += bounds[best]
            left[places[best]], places[left[-1]] = left[-1], places[best]
            left = left[:-1]
        elif is_lazy:
            break
    return np.array(picks, np.intp), float(min(reach, total + _top_sum(refreshed(left), size)))


def _top_sum(gains: Doubles, count: int) -> float:
    """The most that `count` elements can add."""
    largest = np.partition(-gains, count)[:count] if count < len(gains) else -gains
    return float(-np.minimum(largest, 0).sum())


def _gain(growth: Growth, element: int) -> float:
    return float(growth.gains(np.array([element]))[0])


def _double_greedy(F: SetFunction, random: np.random.Generator) -> Mask:
    """Each element joins a growing set or leaves a shrinking one, with odds as their gains."""
    lower, upper, subset = F._growth(), F._shrinkage(), np.zeros(F.n, bool)
    scale = np.abs(lower.gains(np.arange(F.n))).sum()
    for element, draw in enumerate(random.random(F.n)):
        joining, leaving = _gain(lower, element), _gain(upper, element)
        if beyond_rounding(F, -joining - leaving, scale):
            raise NotSubmodularError(
                f"element {element} adds {joining:g} to the set {np.flatnonzero(subset)}, "
                f"but {-leaving:g} once that also holds all later elements"
            )
        joining, leaving = max(joining, 0), max(leaving, 0)
        subset[element] = draw * (joining + leaving) <= joining
        (lower if subset[element] else upper).add(element)
    return subset


def _local_search(F: SetFunction, subset: Mask) -> tuple[Indices, float]:
    """Drop single elements and add others, in turn, while that helps."""
    least = 1e-12 * abs(F(subset) - F.offset)
    for _ in range(_SEARCH_SWEEPS):
        before = subset
        subset = ~_extended(F._shrinkage(), ~subset, least)
        subset = _extended(growth := F._growth(), subset, least)
        if (subset == before).all():
            break
    reach = F(subset) - F.offset + _top_sum(growth.gains(np.flatnonzero(~subset)), F.n)
    return np.flatnonzero(subset), reach


def _extended(growth: Growth, subset: Mask, least: float) -> Mask:
    """The set with every element that gains more than `least` when its turn comes."""
    for element in np.flatnonzero(subset).tolist():
        growth.add(element)
    others, subset = np.flatnonzero(~subset), subset.copy()
    for element in others[growth.gains(others) > least].tolist():
        if _gain(growth, element) > least:
            growth.add(element)
            subset[element] = True
    return subset
