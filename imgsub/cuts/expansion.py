"""Cuts with any number of labels, by α-expansion (Boykov, Veksler and Zabih, 2001)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.cuts.edges import (
    GraphEdges,
    GridEdges,
    GridWeights,
    Mask,
    graph_edges,
    grid_edges,
    paired_edges,
    strongest_pull,
    whole,
)
from imgsub.cuts.flow import Cut
from imgsub.cuts.graph import graph_cut
from imgsub.cuts.grid import grid_cut
from imgsub.runtime.checks import Floats, cost_array, real_array, whole_number

Labels = NDArray[np.integer[Any]]

# Below this share of the pixels, a graph of them is cut sooner than the whole grid.
_FEW = 0.3


@dataclass(frozen=True)
class Labelling:
    """Labels counted from 0, their energy, and whether no expansion lowers it any further."""

    labels: Labels
    energy: float
    converged: bool


def grid_labels(
    costs: ArrayLike, weights: GridWeights, *, start: ArrayLike | None = None, max_sweeps: int = 20
) -> Labelling:
    """Labels x with a low ``Σ costs[p, x[p]] + Σ weights·[x[p] ≠ x[q]]``.

    Two labels are solved exactly. With more, each label in turn takes over the pixels that lower
    the energy most. Once none can, the energy is at most the optimum's with its edges doubled.

    Args:
        costs: The grid's axes, then one for the labels. The lowest wins; infinity forbids a label.
        weights: As for `grid_cut`, and finite.
        start: The labels to improve on; by default the cheapest at each pixel.
        max_sweeps: How often each label may expand.

    >>> grid_labels([[0, 5, 5], [2, 1, 5], [0, 5, 5], [5, 5, 0]], 1).labels.tolist()
    [0, 0, 0, 2]
    """
    table = _cost_table(costs)
    edges = grid_edges(table.shape[:-1], weights)
    _require_finite(max(part.heaviest for part in edges))
    pairs = [(*part.ends(whole(table.shape[:-1])), part.forward) for part in edges]
    pull = strongest_pull(edges)

    def move(unary: Floats, labels: Labels, label: int) -> Cut:
        others, shared = labels != label, []
        # A pixel stays if moving costs it more than all its edges could save.
        movable = others & (unary < pull)
        if np.count_nonzero(movable) < _FEW * movable.size:
            return _move_few(edges, movable, unary, labels, label)
        for tails, heads, weight in pairs:
            half = weight * unary.dtype.type(0.5)
            across, tail, head = _move_terms(
                labels[tails] != labels[heads], others[tails], others[heads]
            )
            unary[tails] += half * tail
            unary[heads] += half * head
            shared.append(half * across)
        return grid_cut(unary, shared)

    def boundary(labels: Labels) -> float:
        return sum(float(w[labels[a] != labels[b]].sum(dtype=float)) for a, b, w in pairs)

    return _expand(table, start, max_sweeps, move, boundary)


def graph_labels(
    costs: ArrayLike, weights: Any, *, start: ArrayLike | None = None, max_sweeps: int = 20
) -> Labelling:
    """`grid_labels` on a graph. `weights` is a symmetric matrix, and each edge counts once."""
    table = _cost_table(costs)
    if table.ndim != 2:
        raise ValueError(f"costs must have a row a node, but its shape is {table.shape}")
    edges = graph_edges(len(table), weights)
    _require_finite(edges.weights.max(initial=0))
    if not np.array_equal(edges.weights, edges.weights[edges.reverses]):
        raise ValueError("weights must be symmetric; add its transpose")
    half = edges.weights / 2
    pulls = np.bincount(edges.tails, edges.weights, len(table))
    firsts = edges.tails.searchsorted(np.arange(len(table) + 1, dtype=np.int32))

    def move(unary: Floats, labels: Labels, label: int) -> Cut:
        movable = (labels != label) & (unary < pulls)
        if np.count_nonzero(movable) < _FEW * len(movable):
            return _move_few_nodes(edges, firsts, movable, unary, labels, label)
        tails, heads = labels[edges.tails], labels[edges.heads]
        across, tail, _ = _move_terms(tails != heads, tails != label, heads != label)
        pull = np.bincount(edges.tails, half * tail, len(unary))
        return graph_cut(unary + pull, edges._replace(weights=half * across))

    def boundary(labels: Labels) -> float:
        return float(half[labels[edges.tails] != labels[edges.heads]].sum())

    return _expand(table, start, max_sweeps, move, boundary)


def _move_few(
    edges: list[GridEdges], movable: Mask, unary: Floats, labels: Labels, label: int
) -> Cut:
    """An expansion on a grid, as a cut on the graph of its `movable` pixels alone."""
    nodes = np.flatnonzero(movable)
    if not len(nodes):
        return Cut(movable, 0.0)
    places = np.unravel_index(nodes, labels.shape)
    strides = [math.prod(labels.shape[axis + 1 :]) for axis in range(labels.ndim)]
    numbers = np.empty(labels.size, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    costs, ours, joined = unary.take(nodes).astype(float), labels.take(nodes), []
    for part, sign in product([part for part in edges if part.forward.size], (1, -1)):
        # Where each edge's weight lies, and whether the edge exists at all.
        index, exists = list(places), np.ones(len(nodes), bool)
        for axis in np.flatnonzero(part.step):
            index[axis] = places[axis] - (sign * part.step[axis] < 0)
            exists &= index[axis] != (-1, part.forward.shape[axis])[sign * part.step[axis] > 0]
        weight = exists * np.float64(part.heaviest)
        if any(part.forward.strides):
            weight = exists * part.forward[*(exists * along for along in index)].astype(float)
        across = nodes + exists * (sign * np.dot(part.step, strides))
        theirs, shares = labels.take(across), movable.take(across) & exists
        differ = ours != theirs
        costs += weight * _change(differ, theirs != label, shares)
        if sign > 0:
            first = np.flatnonzero(shares)
            joined.append((first, numbers[across[first]], (weight * (1 - 0.5 * differ))[first]))
    columns = map(np.concatenate, zip(*joined or [(nodes[:0],) * 3], strict=True))
    cut = graph_cut(costs, paired_edges(len(nodes), *columns))
    movable.flat[nodes[~cut.mask]] = False
    return Cut(movable, cut.energy)


def _move_few_nodes(
    edges: GraphEdges, firsts: Labels, movable: Mask, unary: Floats, labels: Labels, label: int
) -> Cut:
    """`_move_few` on a graph, where `firsts` gives each node's first arc."""
    nodes = np.flatnonzero(movable)
    if not len(nodes):
        return Cut(movable, 0.0)
    degrees = firsts[nodes + 1] - firsts[nodes]
    ours = np.repeat(np.arange(len(nodes)), degrees)
    arcs = np.arange(len(ours)) + (firsts[nodes + 1] - degrees.cumsum())[ours]
    across, weight = edges.heads[arcs], edges.weights[arcs]
    differ, shares = labels[nodes[ours]] != labels[across], movable[across]
    changes = weight * _change(differ, labels[across] != label, shares)
    first = shares & (nodes[ours] < across)
    joined = ours[first], nodes.searchsorted(across[first]), (weight * (1 - 0.5 * differ))[first]
    costs = unary[nodes] + np.bincount(ours, changes, len(nodes))
    cut = graph_cut(costs, paired_edges(len(nodes), *joined))
    movable[nodes[~cut.mask]] = False
    return Cut(movable, cut.energy)


def _change(differ: Mask, is_other: Mask, may_move: Mask) -> Floats:
    """What a pixel pays to move, in weights of its edge to a neighbour.

    Against one that stays, the change is certain. Otherwise it is as in `_move_terms`.
    """
    return np.where(may_move, -0.5 * differ, is_other.view(np.int8) - differ)


def _move_terms(*flags: NDArray[np.bool_]) -> tuple[NDArray[np.int8], ...]:
    """An edge in an expansion, in half weights: what joins its ends, and what each pays to move.

    The flags say whether the ends differ now, and whether each differs from the expanding label.
    """
    differ, tail, head = (flag.view(np.int8) for flag in flags)
    return tail + head - differ, head - tail - differ, tail - head - differ


def _expand(
    costs: Floats,
    start: ArrayLike | None,
    max_sweeps: int,
    move: Callable[[Floats, Labels, int], Cut],
    boundary: Callable[[Labels], float],
) -> Labelling:
    count = costs.shape[-1]
    labels = _first_labels(costs, start)
    paid = np.take_along_axis(costs, labels[..., None], -1)[..., 0]
    if not np.isfinite(paid).all():
        raise ValueError("every pixel needs a label of finite cost, and start must choose one")
    first, settled = 0, 0
    if count == 2:
        # From label 0 wherever it is allowed, one expansion of label 1 reaches the optimum.
        labels = np.isinf(costs[..., 0]).astype(labels.dtype)
        paid, first = np.where(labels, costs[..., 1], costs[..., 0]), 1
    for step in range(first, whole_number("max_sweeps", max_sweeps, 1) * count):
        label = step % count
        cut = move(costs[..., label] - paid, labels, label)
        moves = cut.energy < 0 and bool(cut.mask.any())
        if moves:
            labels[cut.mask] = label
            np.copyto(paid, costs[..., label], where=cut.mask)
        settled = count if count == 2 else 1 if moves else settled + 1
        if settled >= count:
            break
    return Labelling(labels, float(paid.sum(dtype=float)) + boundary(labels), settled >= count)


def _first_labels(costs: Floats, start: ArrayLike | None) -> Labels:
    labels = costs.argmin(-1) if start is None else real_array("start", start)
    count = costs.shape[-1]
    if labels.shape != costs.shape[:-1] or labels.dtype.kind == "f":
        raise ValueError(f"start must be integers of shape {costs.shape[:-1]}")
    if not 0 <= labels.min(initial=0) <= labels.max(initial=0) < count:
        raise ValueError(f"start must hold labels from 0 to {count - 1}")
    return labels.astype(np.uint8 if count <= 256 else np.int32)


def _cost_table(costs: ArrayLike) -> Floats:
    table = cost_array("costs", costs)
    if table.ndim < 2 or not table.shape[-1]:
        raise ValueError(f"costs has shape {table.shape}; its last axis must list the labels")
    if table.min(initial=0) == -np.inf:
        raise ValueError("costs holds −inf; to force a label, give the others a cost of inf")
    return table if table.dtype == np.float32 else table.astype(float, copy=False)


def _require_finite(heaviest: float) -> None:
    if heaviest == np.inf:
        raise ValueError("weights must be finite; use a large number to tie two pixels together")
