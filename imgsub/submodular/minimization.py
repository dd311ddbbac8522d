"""Minimisers of submodular functions, each with a certificate."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, Literal, get_args

import numpy as np

from imgsub.chains import isotonic
from imgsub.cuts.decomposition import accelerated
from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import non_negative, one_of, warn_unconverged, whole_number
from imgsub.submodular import descent
from imgsub.submodular.arguments import NOTHING, mask_of
from imgsub.submodular.chords import Cuts, tightening_cuts
from imgsub.submodular.function import Minor, SetFunction, Sum, set_function
from imgsub.submodular.network import Network
from imgsub.submodular.polytope import check_backwards, vertex
from imgsub.submodular.separable import levels, parametric_minimize

Method = Literal["auto", "min-norm-point", "conditional-gradient", "subgradient", "decomposition"]
#: A set, how far it may be above the minimum, and the base or network that proves it.
Offers = Iterator[tuple[Mask, float, Doubles | Network]]
_CUTS_ALONE = 6


@dataclass(frozen=True)
class Minimum:
    """The best set found. `value` is F(subset), F(∅) included, and at most `gap` too high."""

    subset: Mask
    value: float
    gap: float
    n_iter: int
    converged: bool
    gaps: list[float] = field(repr=False)  # after each iteration
    _function: SetFunction = field(repr=False)
    _proof: Doubles | Network = field(repr=False)

    @cached_property
    def base(self) -> Doubles:
        """The certificate: ``F(A) ≥ F(∅) + Σ base[A]`` for all A. A cut finds it on first use."""
        if not isinstance(self._proof, Network):
            return self._proof
        slopes = np.ones((1, self._proof.n))
        return -np.asarray(self._proof.levels(0 * slopes, slopes)[0], float)

    @cached_property
    def levels(self) -> Doubles:
        """An estimate of `parametric_minimize`'s thresholds, better than ``−base``.

        It is the best one that keeps the order of `base`, which is an isotonic regression.
        """
        order, corner = vertex(self._function, self.base)
        corner[order] = isotonic(corner[order])
        return -corner


def minimize(
    F: SetFunction,
    *,
    method: Method = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
) -> Minimum:
    """The set of least F. By default it is exact: by cuts if F allows, else the minimum-norm point.

    The other methods stop at ``gap ≤ tol × |value − F(∅)|``, by default 1e-6, or warn after
    `max_iter` iterations, by default 10,000. Evidence against submodularity raises
    `NotSubmodularError`.

    >>> from imgsub.submodular import Oracle
    >>> best = minimize(Oracle(lambda mask: 10 + 2 * mask.any() - mask @ [3, 1, -1], 3))
    >>> best.subset, best.value, best.gap
    (array([ True,  True, False]), 8.0, 0.0)
    """
    set_function(F)
    one_of("method", method, get_args(Method))
    is_exact = method in ("auto", "min-norm-point")
    tol = (descent.EXACT if is_exact else 1e-6) if tol is None else non_negative("tol", tol)
    limit = None if max_iter is None else whole_number("max_iter", max_iter, 1)
    if not F.n:
        return Minimum(np.zeros(0, bool), F.offset, 0.0, 0, True, [], F, np.zeros(0))
    if method == "auto" and (cuts := tightening_cuts(F)):
        return _best_of(F, islice(_with_decomposition(F, cuts), limit), tol)
    if is_exact:
        search = descent.exact_search(F, tol, limit)
    else:
        search = descent.Search(np.zeros(F.n))
        search.run(F, _ITERATIONS[method](F), max(tol, descent.EXACT), limit or 10_000)
    check_backwards(F, search.base, search.size)
    gaps, members = search.gaps, search.members
    if (value := F(members)) >= F.offset:  # only rounding preferred it
        members, value = NOTHING, F.offset
    if not (converged := search.is_done(F, tol)):
        warn_unconverged("minimize", len(gaps), gaps[-1] / (F.offset - value or search.size), tol)
    subset = mask_of(members, F.n)
    return Minimum(subset, value, gaps[-1], len(gaps), converged, gaps, F, search.base)


def _with_decomposition(F: SetFunction, cuts: Cuts) -> Offers:
    """Ties slow proxes, and nearly flat curves slow cuts, so the two take turns."""
    steps = _decomposition(F)
    # One prox solves a single term. Later cuts cost more, and earn the proxes longer turns.
    first = 1 if len(Sum([(1, F)]).terms) == 1 else 1 - _CUTS_ALONE
    for turn, cut in enumerate(cuts, first):
        yield cut
        for base, order, corner in islice(steps, max(turn, 0)):
            subset = mask_of(order[: np.append(0, corner[order].cumsum()).argmin()], F.n)
            excess = float(corner[subset].sum() - np.minimum(base, 0).sum())
            rounding = 1e-14 * F.n * np.median(np.abs(corner))
            yield subset, excess if excess > rounding else 0.0, base


def _best_of(F: SetFunction, offers: Offers, tol: float) -> Minimum:
    best, least, gap, gaps = np.zeros(F.n, bool), F.offset, np.inf, []
    for subset, excess, offered in offers:
        if (value := F(subset)) < least:
            best, least, gap = subset, value, gap - (least - value)
        if least - value + excess <= gap or not excess:
            gap, proof = least - value + excess, offered
        gaps.append(max(gap, 0.0))
        if converged := gap <= tol * (F.offset - least):
            break
    else:
        warn_unconverged("minimize", len(gaps), gap / (F.offset - least or gap), tol)
    return Minimum(best, least, gaps[-1], len(gaps), bool(converged), gaps, F, proof)


def _decomposition(F: SetFunction) -> descent.Iterates:
    """Seek the shortest sum of one base from each term, using only the terms' proxes."""

    def prox(term: SetFunction, y: Any) -> Any:
        return levels(term, -y[None], np.ones((1, F.n)))[0]

    whole = Sum([(1, F)])
    proxes = [partial(prox, factor * term) for factor, term in whole.terms or [(0, F)]]
    for residual, _ in accelerated(-whole.unary, proxes):
        base = -np.asarray(residual, float)
        yield base, *vertex(F, base)


_ITERATIONS = {
    "conditional-gradient": descent.conditional_gradient,
    "subgradient": descent.subgradient,
    "decomposition": _decomposition,
}


def minimize_with_size(F: SetFunction, size: int, *, at_most: bool = False) -> Minimum:
    """A set of `size` elements, or `at_most` so many, with a low F. That problem is NP-hard.

    The gap is zero if the chain of `parametric_minimize` has a set of that size. Otherwise the
    next smaller one is filled up greedily from the next larger one.
    """
    if whole_number("size", size, 0) > set_function(F).n and not at_most:
        raise ValueError(f"size must be at most the {F.n} elements of F, not {size}")
    base = -parametric_minimize(F).lower
    lowest = np.sort(base[base < 0] if at_most else base)[:size]
    level = lowest[-1] if len(lowest) else -np.inf
    given, tied = np.flatnonzero(base < level), np.flatnonzero(base == level)
    growth, left, order = Minor(F, tied, given)._growth(), np.arange(len(tied)), given
    while len(order) < len(lowest):
        pick = growth.gains(left).argmin()
        growth.add(left[pick])
        order, left = np.append(order, tied[left[pick]]), np.delete(left, pick)
    if at_most:
        order = order[: np.append(0, F._gains(order, 0).cumsum()).argmin()]
    value = F(order)
    gap = max(value - F.offset - float(lowest.sum()), 0.0)
    is_best = bool(gap <= descent.ROUNDING * (np.abs(base).sum() + abs(value)))
    return Minimum(mask_of(order, F.n), value, gap, 1, is_best, [gap], F, base)
