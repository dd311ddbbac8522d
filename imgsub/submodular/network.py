"""Set functions in the form that `cuts` solves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from imgsub.chains import tv_chain
from imgsub.cuts import graph_cut, parametric_graph_cut
from imgsub.cuts.edges import Mask
from imgsub.cuts.flow import deciding_cost
from imgsub.cuts.network import Doubles

if TYPE_CHECKING:
    from scipy.sparse import coo_array

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Network:
    """A directed cut, up to a constant. Nodes from `n` on are hidden, and take their best side."""

    n: int
    unary: Doubles
    tails: Indices
    heads: Indices
    weights: Doubles

    def matrix(self, copies: int = 1) -> "coo_array":
        """The arcs of so many separate copies."""
        from scipy.sparse import coo_array  # slow to import

        starts, size = np.arange(copies)[:, None] * len(self.unary), copies * len(self.unary)
        ends = (starts + self.tails).ravel(), (starts + self.heads).ravel()
        return coo_array((np.tile(self.weights, copies), ends), shape=(size, size))

    def least(self) -> Mask:
        """The smallest set of elements whose cut is least."""
        return graph_cut(self.unary, self.matrix()).mask[: self.n]

    def minor(self, kept: Indices, given: Indices) -> "Network":
        """The network of `kept`, with `given` in the set and the other elements outside it."""
        nodes, stages = np.r_[kept, self.n : len(self.unary)], np.full(len(self.unary), 2)
        stages[given], stages[nodes] = 0, 1
        return self._part(len(kept), nodes, stages)

    def _part(self, n: int, nodes: Indices, stages: Indices) -> "Network":
        """The network of `nodes`. Each sees earlier stages in the set, and later ones outside."""
        size = len(self.unary)
        number = np.full(size, -1)
        number[nodes] = np.arange(len(nodes))
        tails, heads = number[self.tails], number[self.heads]
        # No cut pays this much, and parametric cuts need finite costs.
        enough = deciding_cost(np.abs(self.unary).sum() + self.weights[self.weights < np.inf].sum())
        delays = stages[self.heads] - stages[self.tails]
        paid = np.minimum(self.weights, enough) * (delays > 0)
        unary = (
            self.unary + np.bincount(self.tails, paid, size) - np.bincount(self.heads, paid, size)
        )
        stays = (delays == 0) & (tails >= 0) & (heads >= 0)
        return Network(n, unary[nodes], tails[stays], heads[stays], self.weights[stays])

    def steps(self, order: Indices, start: int) -> Doubles:
        """The cut of ``order[:start]``, and then the gain of each further element.

        The best hidden set only grows, so one cut halves the time in which each node may join it.
        """
        never = len(order) - start + 1
        first, last = np.full((2, len(self.unary)), never)
        first[self.n :] = 0
        first[order] = last[order] = (np.arange(len(order)) + 1 - start).clip(0)
        while len(nodes := np.flatnonzero(first < last)):
            middle = (first + last) // 2
            part = self._part(0, nodes, 2 * middle + (first < last))
            is_early = graph_cut(part.unary, part.matrix()).mask
            early, late = nodes[is_early], nodes[~is_early]
            last[early], first[late] = middle[early], middle[late] + 1
        opened, closed = first[self.tails], first[self.heads]
        paid = np.where(opened < closed, self.weights, 0)
        times, changes = np.r_[first, opened, closed], np.r_[self.unary, paid, -paid]
        return np.bincount(times, changes, never)[:never].astype(float)

    def levels(self, costs: Doubles, slopes: Doubles) -> Any:
        """`SetFunction._levels`, by a chain's prox or else one parametric cut for all rows."""
        hidden = len(self.unary) - self.n
        steps = self.heads - self.tails
        if not hidden and (np.abs(steps) == 1).all() and np.ptp(slopes) == 0 < slopes[0, 0]:
            rises, falls = (
                np.bincount(ends[steps == step], self.weights[steps == step], self.n - 1)
                for ends, step in ((self.heads, -1), (self.tails, 1))
            )
            return tv_chain(-costs - self.unary, rises, down=falls) / slopes
        padding = (0, 0), (0, hidden)
        unary, rates = np.pad(costs, padding) + self.unary, np.pad(slopes, padding)
        cut = parametric_graph_cut(unary.ravel(), self.matrix(len(costs)), rates.ravel())
        return cut.lower.reshape(unary.shape)[:, : self.n]


def joined(factors: Sequence[float], parts: Sequence[Network]) -> Network:
    """A weighted sum. The parts share their elements, and keep their hidden nodes apart."""
    n = parts[0].n
    unary, tails, heads, weights = [np.zeros(n)], [], [], []
    shift = 0
    for factor, part in zip(factors, parts, strict=True):
        unary[0] += factor * part.unary[:n]
        unary.append(factor * part.unary[n:])
        tails.append(part.tails + shift * (part.tails >= n))
        heads.append(part.heads + shift * (part.heads >= n))
        weights.append(factor * part.weights)
        shift += len(unary[-1])
    return Network(n, *map(np.concatenate, (unary, tails, heads, weights)))
