"""Norms over the subtrees of a tree, under which a variable is used only with its ancestors."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.groups import Indices, finite_weights
from imgsub.prox.penalty import RowNorm, dual_norm_by_prox, unit_vectors
from imgsub.prox.tree_passes import NONE, Forest, Heaps, accumulate, clip, shrink
from imgsub.runtime.checks import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def _nodes(name: str, value: ArrayLike, count: int) -> Indices:
    """A vector of nodes, renumbered so that "none" is node 0."""
    nodes = np.asarray(value)
    is_vector = nodes.ndim == 1 and nodes.dtype.kind in "iu"
    if not is_vector or nodes.min(initial=0) < NONE or nodes.max(initial=0) >= count:
        raise ValueError(f"{name} must be a vector of nodes from 0 to {count - 1}, or −1 for none")
    return nodes.astype(np.int64) + 1


class _Tree(RowNorm):
    _euclidean: ClassVar[bool]

    def __init__(
        self, parents: ArrayLike, weights: ArrayLike = 1.0, *, nodes: ArrayLike | None = None
    ) -> None:
        count = np.size(parents)
        above = np.r_[0, _nodes("parents", parents, count)]
        owners = np.arange(1, count + 1) if nodes is None else _nodes("nodes", nodes, count)
        own = np.r_[0, finite_weights(weights, count)]
        # Pointer doubling sums depths and weights along every path to a root.
        depths, costs, ancestors = np.sign(np.arange(count + 1)), own, above
        for _ in range(count.bit_length()):
            depths, costs = depths + depths[ancestors], costs + costs[ancestors]
            ancestors = ancestors[ancestors]
        if ancestors.any():
            raise ValueError(
                f"parents leads in a circle from node {np.flatnonzero(ancestors)[0] - 1}; "
                "give each root the parent −1"
            )
        order = np.argsort(depths, kind="stable")
        number = np.argsort(order)
        self._forest = Forest(number[above[order]], own[order], number[owners])
        self._unit_costs = np.where(costs > 0, costs, np.inf)[owners]

    def dual_norm(self, z: ArrayLike) -> Any:
        """The exact dual norm, from a few proxes."""
        return dual_norm_by_prox(self, z)

    def null_space(self, length: int) -> "csr_array | None":
        """A unit vector for each variable with no weight on its path to a root."""
        self._work(length)
        return unit_vectors(np.isinf(self._unit_costs))

    def _work(self, length: int) -> int:
        if length != len(self._forest.owners):
            raise ValueError(
                f"the tree has {len(self._forest.owners)} variables, but x has {length}; "
                "give `nodes` unless each node holds one variable"
            )
        return length + len(self._forest.parents)

    def _subtrees(self, rows: Floats, combine_by_maximum: bool) -> Floats:
        out = np.zeros((len(rows), len(self._forest.parents)))
        accumulate(rows, self._forest, combine_by_maximum, out)
        return out

    def _value(self, rows: Floats) -> Any:
        if self._euclidean:
            norms = np.sqrt(self._subtrees(rows**2, False))
        else:
            norms = self._subtrees(np.abs(rows), True)
        return np.einsum("ij,j", norms, self._forest.weights)

    def _dual_bound(self, rows: Floats) -> Any:
        # Split each variable among the nodes above it by their weights.
        power = 2 if self._euclidean else 1
        sums = self._subtrees(np.abs(rows / self._unit_costs) ** power, False)
        return sums.max(axis=1, where=self._forest.weights > 0, initial=0) ** (1 / power)


class TreeL2(_Tree):
    """``Σ weights[n]·‖x[the subtree of n]‖₂``: a variable is nonzero only with its ancestors.

    Args:
        parents: The parent of each node, in any order, or −1 for a root.
        nodes: The node of each variable, or −1 to leave it free. By default variable i is node i.

    >>> TreeL2([-1, 0, 0]).prox([3, 5, 0.5], 1)
    array([2.4, 3.2, 0. ])
    """

    _euclidean = True

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        shrink(rows, self._forest, step, out, np.empty(len(self._forest.parents)))


class TreeLinf(_Tree):
    """``Σ weights[n]·max|x[the subtree of n]|``, with the arguments of `TreeL2`.

    The prox takes O(n log n) time, however deep the tree is.

    >>> TreeLinf([-1, 0, 0]).prox([3, 5, 0.5], 1)
    array([3., 3., 0.])
    """

    _euclidean = False

    def _prox(self, rows: Floats, step: float, out: Floats) -> None:
        size, length = len(self._forest.parents), rows.shape[1]
        heaps = Heaps(np.empty((length, 2)), np.empty((length, 2), np.int64))
        clip(rows, self._forest, step, out, heaps, np.empty(size, np.int64), np.empty(size))
