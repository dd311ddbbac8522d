"""Minimise a network plus concave terms exactly, by a few graph cuts.

Chords lie below a concave curve, and a concave polyline is a network with one hidden node for each
bend. So a cut gives a lower bound, which is the minimum if its set lands on the curve in every
region. Otherwise the sizes of that set become new knots. Ties do not slow this, as they do proxes.
"""

from collections.abc import Iterator

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.cuts.network import Doubles
from imgsub.submodular.concave import Concave
from imgsub.submodular.function import SetFunction, Sum
from imgsub.submodular.network import Indices, Network, joined
from imgsub.submodular.polytope import NotSubmodularError, beyond_rounding

#: A set, how far it may be above the minimum, and the network below F that proves it.
Cuts = Iterator[tuple[Mask, float, Network]]
_ROUNDING = 1e-14


def tightening_cuts(F: SetFunction) -> Cuts | None:
    """Cuts whose last set minimises F. None unless each term is a network or `Concave`."""
    whole = Sum([(1, F)])
    curved = [(factor, term) for factor, term in whole.terms if isinstance(term, Concave)]
    whole.terms = [pair for pair in whole.terms if pair not in curved]
    if (network := whole._network()) is None:
        return None
    return _cuts(network, [(factor, _Chords(term)) for factor, term in curved])


def _cuts(network: Network, curves: list[tuple[float, "_Chords"]]) -> Cuts:
    factors, excess = [1, *(factor for factor, _ in curves)], np.inf
    while excess:
        below = joined(factors, [network, *(chords.network() for _, chords in curves)])
        subset = below.least()
        excess = sum(factor * chords.tighten(subset) for factor, chords in curves)
        yield subset, excess, below


class _Chords:
    """A polyline below each region's curve. Its knots are sorted by region, and then by size."""

    def __init__(self, term: Concave) -> None:
        self._term, self._members = term, np.argsort(term._regions, kind="stable")
        self._counts = np.bincount(term._regions, minlength=len(term._starts))
        totals = self._sizes_of(np.ones(term.n, bool))
        self._regions = np.flatnonzero(totals).repeat(2)
        self._knots = totals[self._regions] * (np.arange(len(self._regions)) % 2)

    def _sizes_of(self, subset: Mask) -> Doubles:
        term = self._term
        return np.bincount(term._regions, term._weights * subset, len(self._counts)).astype(float)

    def _heights(self, regions: Indices, sizes: Doubles) -> Doubles:
        return self._term._curve(self._term._starts[regions] + sizes)

    def network(self) -> Network:
        """The polyline is its last slope times t, plus ``drop·min(t, knot)`` for each bend."""
        term, regions, knots = self._term, self._regions, self._knots
        chords = np.flatnonzero(regions[1:] == regions[:-1])
        slopes = np.diff(self._heights(regions, knots))[chords] / np.diff(knots)[chords]
        goes_on = np.diff(chords, append=-1) == 1
        bends, drops = chords[goes_on] + 1, -np.diff(slopes, append=0)[goes_on]
        if drops.min(initial=0) < 0:
            # Rounding can bend a straight stretch upwards, and no arc may be negative.
            kept = np.delete(np.arange(len(knots)), bends[drops < 0])
            self._regions, self._knots = regions[kept], knots[kept]
            return self.network()
        last_slopes = np.bincount(regions[chords[~goes_on]], slopes[~goes_on], len(self._counts))
        counts = self._counts[regions[bends]]
        hubs = np.arange(len(bends)).repeat(counts)
        shifts = self._counts.cumsum()[regions[bends]] - counts.cumsum()
        tails = self._members[np.arange(len(hubs)) + shifts[hubs]]
        unary = np.r_[last_slopes[term._regions] * term._weights, drops * knots[bends]]
        return Network(term.n, unary, tails, term.n + hubs, drops[hubs] * term._weights[tails])

    def tighten(self, subset: Mask) -> float:
        """Put knots at this set's sizes, and return how far the polylines were below there."""
        regions, knots, sizes = self._regions, self._knots, self._sizes_of(subset)
        inner = sizes[regions[1:]]
        chords = np.flatnonzero((knots[:-1] < inner) & (inner < knots[1:]))
        regions, sizes, heights = regions[chords], inner[chords], self._heights(regions, knots)
        share = (sizes - knots[chords]) / np.diff(knots)[chords]
        curve = self._heights(regions, sizes)
        excess = curve - (1 - share) * heights[chords] - share * heights[chords + 1]
        scale = np.abs([curve, heights[chords], heights[chords + 1]]).sum(axis=0)
        if beyond_rounding(self._term, -excess.min(initial=0), scale.max(initial=0)):
            raise NotSubmodularError(f"g bends up near {sizes[excess.argmin()]:g}")
        is_new = excess > _ROUNDING * scale
        self._regions = np.insert(self._regions, chords[is_new] + 1, regions[is_new])
        self._knots = np.insert(knots, chords[is_new] + 1, sizes[is_new])
        return float(excess[is_new].sum())
