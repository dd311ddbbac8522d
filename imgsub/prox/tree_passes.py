"""Kernels for tree-structured norms, whose prox is one pass from the leaves to the roots.

Nested groups can be shrunk in turn, each after those within it (Jenatton, Mairal, Obozinski and
Bach, 2011). The kernels only note what each node does, and apply it on the way back down.
"""

import math
from typing import NamedTuple

import numpy as np

from imgsub.prox.groups import Indices
from imgsub.runtime.checks import Floats
from imgsub.runtime.jit import inline, jit
from imgsub.runtime.simd import at, choose, put

NONE = -1
# The columns of a heap's entries, and those of its links.
_MAGNITUDE, _COUNT = _CHILD, _SIBLING = 0, 1


class Forest(NamedTuple):
    """Parents come before their children. Node 0, of weight 0, stands above all the roots."""

    parents: Indices
    weights: Floats
    owners: Indices  # the node of each variable


@jit
def accumulate(values: Floats, forest: Forest, by_maximum: bool, out: Floats) -> None:
    """Fill the zeros of `out` with the sum, or the maximum, of the values in each subtree."""
    for row in range(len(values)):
        for variable, node in enumerate(forest.owners):
            held, value = at(out, (row, node)), at(values, (row, variable))
            put(out, (row, node), max(held, value) if by_maximum else held + value)
        for node in range(len(forest.parents) - 1, 0, -1):
            parent = at(forest.parents, node)
            held, value = at(out, (row, parent)), at(out, (row, node))
            put(out, (row, parent), max(held, value) if by_maximum else held + value)


@jit
def shrink(x: Floats, forest: Forest, step: float, out: Floats, notes: Floats) -> None:
    """The prox of the Euclidean norms. A node's note is its subtree's energy, then its factor."""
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
    if first == NONE or second == NONE:
        return max(first, second)
    wins = at(heaps.entries, (first, _MAGNITUDE)) > at(heaps.entries, (second, _MAGNITUDE))
    top = choose(wins, first, second)
    below = first + second - top
    put(heaps.links, (below, _SIBLING), at(heaps.links, (top, _CHILD)))
    put(heaps.links, (top, _CHILD), below)
    return int(top)


@inline
def _without_top(heaps: Heaps, top: int) -> int:
    child, pairs = at(heaps.links, (top, _CHILD)), NONE
    while child != NONE:
        partner = at(heaps.links, (child, _SIBLING))
        following = partner if partner == NONE else at(heaps.links, (partner, _SIBLING))
        pair = _meld(heaps, child, partner)
        put(heaps.links, (pair, _SIBLING), pairs)
        child, pairs = following, pair
    heap = NONE
    while pairs != NONE:
        following = at(heaps.links, (pairs, _SIBLING))
        heap, pairs = _meld(heaps, heap, pairs), following
    return int(heap)


@inline
def _level_top(heaps: Heaps, top: int, budget: float) -> float:
    """Take `budget` off the largest magnitudes, which become one entry; return their level."""
    count = at(heaps.entries, (top, _COUNT))
    mass = count * at(heaps.entries, (top, _MAGNITUDE)) - budget
    rest = _without_top(heaps, top)
    while rest != NONE and at(heaps.entries, (rest, _MAGNITUDE)) * count > mass:
        mass += at(heaps.entries, (rest, _MAGNITUDE)) * at(heaps.entries, (rest, _COUNT))
        count += at(heaps.entries, (rest, _COUNT))
        rest = _without_top(heaps, rest)
    level = max(mass / count, 0.0)
    put(heaps.entries, (top, _MAGNITUDE), level)
    put(heaps.entries, (top, _COUNT), count)
    put(heaps.links, (top, _CHILD), rest)
    if rest != NONE:
        put(heaps.links, (rest, _SIBLING), NONE)
    return float(level)


@jit
def clip(
    x: Floats, forest: Forest, step: float, out: Floats, heaps: Heaps, tops: Indices, caps: Floats
) -> None:
    """The prox of the maximum norms. Each node caps the magnitudes in its subtree's heap."""
    parents, weights, owners = forest
    for row in range(len(x)):
        for node in range(len(tops)):
            put(tops, node, NONE)
        for variable in range(len(owners)):
            node = at(owners, variable)
            put(heaps.entries, (variable, _MAGNITUDE), abs(at(x, (row, variable))))
            put(heaps.entries, (variable, _COUNT), 1.0)
            put(heaps.links, (variable, _CHILD), NONE)
            put(tops, node, _meld(heaps, at(tops, node), variable))
        for node in range(len(tops) - 1, 0, -1):
            top, parent = at(tops, node), at(parents, node)
            cap = 0.0 if top == NONE else _level_top(heaps, top, step * at(weights, node))
            put(caps, node, cap)
            put(tops, parent, _meld(heaps, at(tops, parent), top if cap > 0 else NONE))
        put(caps, 0, math.inf)
        for node in range(1, len(caps)):
            put(caps, node, min(at(caps, node), at(caps, at(parents, node))))
        for variable in range(len(owners)):
            cap, value = at(caps, at(owners, variable)), np.float64(at(x, (row, variable)))
            put(out, (row, variable), min(max(value, -cap), cap))
