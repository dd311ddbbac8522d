"""Set functions in the form that `cuts` solves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from imgsub.chains import tv_chain
from imgsub.cuts import parametric_graph_cut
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

    def minor(self, kept: Indices, given: Indices) -> "Network":
        """The network of `kept`, with `given` in the set and the other elements outside it."""
        size = len(self.unary)
        nodes = np.r_[kept, self.n : size]
        number, inside = np.full(size, -1), np.zeros(size, bool)
        number[nodes], inside[given] = np.arange(len(nodes)), True
        tails, heads = number[self.tails], number[self.heads]
        # No cut pays this much, and parametric cuts need finite costs.
        enough = 1 + 2 * (np.abs(self.unary).sum() + self.weights[self.weights < np.inf].sum())
        weights, unary = np.minimum(self.weights, enough), self.unary[nodes]
        leaving = (tails >= 0) & (heads < 0) & ~inside[self.heads]
        entering = (heads >= 0) & inside[self.tails]
        np.add.at(unary, tails[leaving], weights[leaving])
        np.subtract.at(unary, heads[entering], weights[entering])
        stays = (tails >= 0) & (heads >= 0)
        return Network(len(kept), unary, tails[stays], heads[stays], self.weights[stays])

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
