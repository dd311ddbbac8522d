"""Groups of variables: their checked form, and builders for the families that suit grids.

A sum of norms over groups sets whole groups to zero. So a support is what is left when some
groups are taken away, and half-planes as groups leave convex supports (Jenatton, Audibert and
Bach, 2011). Variables are the cells of a grid, in C order.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import finite_floats, weight_array, whole_number

Indices = NDArray[np.int64]
Shape = int | Sequence[int]


def finite_weights(value: ArrayLike, count: int) -> NDArray[np.float64]:
    """`count` weights of at least zero, from a scalar or a vector."""
    weights = weight_array("weights", finite_floats("weights", value), (count,))
    return np.broadcast_to(weights, count).astype(float)


class Groups(NamedTuple):
    """Group g is ``members[starts[g]:starts[g + 1]]``. None is empty or has a weight of zero."""

    starts: Indices
    members: Indices
    weights: NDArray[np.float64]

    @classmethod
    def checked(cls, groups: Iterable[ArrayLike], weights: ArrayLike) -> Self:
        """From lists of variables, or the rows of a matrix."""
        if isinstance(groups, np.ndarray) and groups.ndim == 2:
            sizes, members = np.full(len(groups), groups.shape[1]), groups.ravel()
        else:
            lists = [np.asarray(sorted(g) if isinstance(g, set) else g) for g in groups]
            if any(group.ndim != 1 for group in lists):
                raise ValueError("groups must be lists of variables, such as [[0, 1], [2, 3]]")
            sizes = np.array([len(group) for group in lists], np.int64)
            members = np.concatenate([*filter(len, lists)] or [np.zeros(0, np.int64)])
        if members.dtype.kind not in "iu" or members.min(initial=0) < 0:
            raise ValueError("groups must hold the positions of variables: whole numbers from 0")
        members = members.astype(np.int64)
        owners = np.repeat(np.arange(len(sizes)), sizes)
        keys = np.sort(owners * (members.max(initial=0) + 1) + members)
        if (keys[1:] == keys[:-1]).any():
            raise ValueError("groups names a variable twice in one group; name it once")
        costs = finite_weights(weights, len(sizes))
        kept = (costs > 0) & (sizes > 0)
        return cls(np.r_[0, np.cumsum(sizes[kept])], members[kept[owners]], costs[kept])

    def owners(self) -> Indices:
        """The group of each entry of `members`."""
        return np.repeat(np.arange(len(self.weights)), np.diff(self.starts))


def _cells(shape: Shape) -> Indices:
    lengths = [whole_number("shape", length, 1) for length in np.atleast_1d(shape).tolist()]
    return np.arange(np.prod(lengths)).reshape(lengths)


def half_planes(shape: Shape, directions: ArrayLike) -> list[Indices]:
    """For each direction, the cells before and the cells after every cut across it."""
    cells = _cells(shape)
    normals = finite_floats("directions", directions, ndim=2)
    if normals.shape[1] != cells.ndim:
        raise ValueError(f"directions must have {cells.ndim} columns, not {normals.shape[1]}")
    groups = []
    for heights in (normals @ np.indices(cells.shape).reshape(cells.ndim, -1)).round(9):
        for level in np.unique(heights)[:-1]:
            groups += [np.flatnonzero(heights <= level), np.flatnonzero(heights > level)]
    return groups


def intervals(length: int) -> list[Indices]:
    """The groups whose supports are intervals: all proper prefixes and suffixes.

    >>> [group.tolist() for group in intervals(3)]
    [[0], [1, 2], [0, 1], [2]]
    """
    return rectangles(whole_number("length", length, 1))


def rectangles(shape: Shape) -> list[Indices]:
    """The groups whose supports are boxes with sides along the axes."""
    return half_planes(shape, np.eye(np.size(shape)))


def diamonds(shape: Shape) -> list[Indices]:
    """The groups whose supports have sides along the axes and the diagonals: octagons in 2-D."""
    axes = np.eye(np.size(shape))
    pairs = itertools.combinations(axes, 2)
    return half_planes(shape, [*axes, *(a + sign * b for a, b in pairs for sign in (1, -1))])


def neighbourhoods(shape: Shape, size: Shape = 3, *, cyclic: bool = False) -> Indices:
    """Every full window of `size` (one for all axes, or one an axis), as the rows of a matrix.

    If `cyclic`, windows wrap round the edges, and one starts at every cell.

    >>> neighbourhoods(4, 3).tolist()
    [[0, 1, 2], [1, 2, 3]]
    """
    cells = _cells(shape)
    sides = [size] * cells.ndim if np.ndim(size) == 0 else np.asarray(size).tolist()
    window = [whole_number("size", side, 1) for side in sides]
    if len(window) != cells.ndim or np.greater(window, cells.shape).any():
        raise ValueError(f"size must fit in the shape {cells.shape}, but is {size}")
    if cyclic:
        cells = np.pad(cells, [(0, side - 1) for side in window], mode="wrap")
    return np.array(sliding_window_view(cells, tuple(window)).reshape(-1, np.prod(window)))


def from_labels(labels: ArrayLike) -> list[Indices]:
    """The disjoint groups of variables that share a label.

    >>> [group.tolist() for group in from_labels([7, 2, 7])]
    [[1], [0, 2]]
    """
    _, owners, sizes = np.unique(np.ravel(labels), return_inverse=True, return_counts=True)
    return np.split(np.argsort(owners, kind="stable"), np.cumsum(sizes)[:-1])


def balanced_tree(branching: Sequence[int]) -> Indices:
    """The parents of a tree in which each node at depth d has ``branching[d]`` children.

    >>> balanced_tree([2, 2]).tolist()
    [-1, 0, 0, 1, 1, 2, 2]
    """
    levels, first = [np.array([-1])], 0
    for count in branching:
        nodes = first + np.arange(len(levels[-1]))
        levels.append(np.repeat(nodes, whole_number("branching", count, 1)))
        first += len(nodes)
    return np.concatenate(levels)
