"""Tree-structured norms, whose prox is one pass from the leaves to the roots.

Nested groups can be shrunk in turn, each after those within it (Jenatton, Mairal, Obozinski and
Bach, 2011). The kernels only note what each node does, and apply it on the way back down.
"""

import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.groups import Indices, finite_weights
from imgsub.prox.penalty import RowNorm, dual_norm_by_prox, unit_vectors
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, choose, put

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NONE = -1
# The columns of a heap's entries, and those of its links.
_MAGNITUDE, _COUNT = _CHILD, _SIBLING = 0, 1


class Forest(NamedTuple):
    """Parents come before their children. Node 0, of weight 0, stands above all the roots."""

    parents: Indices
    weights: Floats
    owners: Indices  # the node of each variable


def _nodes(name: str, value: ArrayLike, count: int) -> Indices:
    """A vector of nodes, renumbered so that "none" is node 0."""
    nodes = np.asarray(value)
    is_vector = nodes.ndim == 1 and nodes.dtype.kind in "iu"
    if not is_vector or nodes.min(initial=0) < _NONE or nodes.max(initial=0) >= count:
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
        _accumulate(rows, self._forest, combine_by_maximum, out)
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
        _shrink(rows, self._forest, step, out, np.empty(len(self._forest.parents)))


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
        _clip(rows, self._forest, step, out, heaps, np.empty(size, np.int64), np.empty(size))


@jit
def _accumulate(values: Floats, forest: Forest, by_maximum: bool, out: Floats) -> None:
    for row in range(len(values)):
        for variable, node in enumerate(forest.owners):
            held, value = at(out, (row, node)), at(values, (row, variable))
            put(out, (row, node), max(held, value) if by_maximum else held + value)
        for node in range(len(forest.parents) - 1, 0, -1):
            parent = at(forest.parents, node)
            held, value = at(out, (row, parent)), at(out, (row, node))
            put(out, (row, parent), max(held, value) if by_maximum else held + value)


@jit
def _shrink(x: Floats, forest: Forest, step: float, out: Floats, notes: Floats) -> None:
    """A node's note is first the squared length of its subtree, and then its factor."""
    parents, weights, owners = forest
    for row in range(len(x)):
        for node in range(len(notes)):
            put(notes, node, 1e-300)
        for variable in range(len(owners)):
            node, value = at(owners, variable), np.float64(at(x, (row, variable)))
            put(notes, node, at(notes, node) + value * value)
        for node in range(len(notes) - 1, 0, -1):
            length, parent = math.sqrt(at(notes, node)), at(parents, node)
            kept = max(length - step * at(weights, node), 0.0)
            put(notes, node, kept / length)
            put(notes, parent, at(notes, parent) + kept * kept)
        put(notes, 0, 1.0)
        for node in range(1, len(notes)):
            put(notes, node, at(notes, node) * at(notes, at(parents, node)))
        for variable in range(len(owners)):
            factor = at(notes, at(owners, variable))
            put(out, (row, variable), factor * at(x, (row, variable)))


class Heaps(NamedTuple):
    """Pairing heaps with the largest magnitude on top. An entry stands for `_COUNT` equal ones."""

    entries: Floats
    links: Indices


@inline
def _meld(heaps: Heaps, first: int, second: int) -> int:
    if first == _NONE or second == _NONE:
        return max(first, second)
    wins = at(heaps.entries, (first, _MAGNITUDE)) > at(heaps.entries, (second, _MAGNITUDE))
    top = choose(wins, first, second)
    below = first + second - top
    put(heaps.links, (below, _SIBLING), at(heaps.links, (top, _CHILD)))
    put(heaps.links, (top, _CHILD), below)
    return int(top)


@inline
def _without_top(heaps: Heaps, top: int) -> int:
    child, pairs = at(heaps.links, (top, _CHILD)), _NONE
    while child != _NONE:
        partner = at(heaps.links, (child, _SIBLING))
        following = partner if partner == _NONE else at(heaps.links, (partner, _SIBLING))
        pair = _meld(heaps, child, partner)
        put(heaps.links, (pair, _SIBLING), pairs)
        child, pairs = following, pair
    heap = _NONE
    while pairs != _NONE:
        following = at(heaps.links, (pairs, _SIBLING))
        heap, pairs = _meld(heaps, heap, pairs), following
    return int(heap)


@inline
def _level_top(heaps: Heaps, top: int, budget: float) -> float:
    """Take `budget` off the largest magnitudes, which become one entry; return their level."""
    count = at(heaps.entries, (top, _COUNT))
    mass = count * at(heaps.entries, (top, _MAGNITUDE)) - budget
    rest = _without_top(heaps, top)
    while rest != _NONE and at(heaps.entries, (rest, _MAGNITUDE)) * count > mass:
        mass += at(heaps.entries, (rest, _MAGNITUDE)) * at(heaps.entries, (rest, _COUNT))
        count += at(heaps.entries, (rest, _COUNT))
        rest = _without_top(heaps, rest)
    level = max(mass / count, 0.0)
    put(heaps.entries, (top, _MAGNITUDE), level)
    put(heaps.entries, (top, _COUNT), count)
    put(heaps.links, (top, _CHILD), rest)
    if rest != _NONE:
        put(heaps.links, (rest, _SIBLING), _NONE)
    return float(level)


@jit
def _clip(
    x: Floats, forest: Forest, step: float, out: Floats, heaps: Heaps, tops: Indices, caps: Floats
) -> None:
    parents, weights, owners = forest
    for row in range(len(x)):
        for node in range(len(tops)):
            put(tops, node, _NONE)
        for variable in range(len(owners)):
            node = at(owners, variable)
            put(heaps.entries, (variable, _MAGNITUDE), abs(at(x, (row, variable))))
            put(heaps.entries, (variable, _COUNT), 1.0)
            put(heaps.links, (variable, _CHILD), _NONE)
            put(tops, node, _meld(heaps, at(tops, node), variable))
        for node in range(len(tops) - 1, 0, -1):
            top, parent = at(tops, node), at(parents, node)
            cap = 0.0 if top == _NONE else _level_top(heaps, top, step * at(weights, node))
            put(caps, node, cap)
            put(tops, parent, _meld(heaps, at(tops, parent), top if cap > 0 else _NONE))
        put(caps, 0, math.inf)
        for node in range(1, len(caps)):
            put(caps, node, min(at(caps, node), at(caps, at(parents, node))))
        for variable in range(len(owners)):
            cap, value = at(caps, at(owners, variable)), np.float64(at(x, (row, variable)))
            put(out, (row, variable), min(max(value, -cap), cap))
